"""python -m tools.rehearsal: make the ordinary calls on synthetic data, and declare the kernels that they use.

Run it on AVX2 without VNNI, which has the most kinds of tile. With --check it only lists what is undeclared.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import likewise as lw
from tools import signatures

random = np.random.default_rng(0)


def comparing(dtype):
    rows = (random.normal(size=(40, 96))[random.integers(40, size=9000)] + random.normal(size=(9000, 96))).astype(dtype)
    gapped = np.where(rows[:80] > 2, np.nan, rows[:80])
    thin = sparse.random_array((300, 200), density=0.02, rng=0, dtype=dtype)
    for measure in ("cosine", "pearson", "euclidean"):
        for some in (rows[:3, :3], rows[:400], gapped, thin):
            lw.similarity(some, measure=measure)
            lw.neighbors(some, some, measure=measure)
        lw.neighbors(rows[:2000], rows, measure=measure)
    lw.neighbors(rows[:9], rows)
    lw.neighbors(rows[0].tolist(), rows)
    lw.similarity(rows[:80, :9], measure="manhattan")
    index = lw.Index(rows, recall=0.9 if dtype == np.float32 else None)
    index.add(rows[:1])
    for queries in (rows[0], rows[:200]):
        index.neighbors(queries)
        index.neighbors(queries, recall=1)
    index.neighbors(rows[0].tolist(), recall=1)
    lw.correlate(gapped[:, :9], measure="spearman")
    lw.svd(sparse.random_array((1500, 900), density=0.01, rng=0, dtype=dtype), 4, center=True)


def matching():
    names = [f"Name {number} of {number**2}" for number in range(300)]
    lw.match(pd.DataFrame({"name": names, "more": names}), pd.DataFrame({"name": names, "more": names[::-1]}))
    lw.duplicates(names)
    lw.neighbors(names[:1], names)
    lw.similarity(names[:1], names)
    lw.correlate(random.random((30, 3)), measure="spearman")


def recommending(folder):
    users = random.integers(1500, size=30_000)
    items = 10 * (90 * random.random(30_000) ** 2).astype(int) + users % 10
    log = pd.DataFrame({"user": [f"u{user}" for user in users], "item": items, "time": 1.7e9 + 600 * np.arange(30_000)})
    log.to_csv(folder / "log.csv", index=False)
    pd.concat([log] * 30).to_csv(folder / "long.csv", index=False)
    lw.read(folder / "long.csv")
    data = lw.read(folder / "log.csv")
    table = pd.DataFrame({"id": range(901), "title": [f"Item {item}" for item in range(901)], "kind": "a"})
    cheap = lw.ItemKNN(20)
    models = [cheap, lw.EASE(), lw.ALS(8, 2), lw.SVD(8), lw.Spectral(8), lw.UserKNN(), lw.Transitions()]
    models += [lw.Blend([cheap, lw.SVD(8)], trees=5), lw.Sequential(lessons=2000, epochs=1, embeddings=1)]
    for model in models:
        model.fit(data, items=table).save(folder / "model.likewise")
        for each in (model, lw.load(folder / "model.likewise")):
            each.recommend()
            each.recommend("u1", where={"kind": "a"}, diversity=0.2)
            each.explain(each.recommend(history=[10, 20]))
            each.similar_items(10)
    lw.fit(log[:3000])
    lw.fit(log[:3000].assign(rating=1 + users[:3000] % 5).drop(columns="time")).recommend()
    lw.EASE().fit(log[users < 100]).recommend()
    lw.RatingPredictor().fit(log.assign(rating=1 + users % 5)).predict(["u1"], [10])
    train, test = lw.split(data)
    lw.evaluate(cheap.fit(train), test)
    cheap.update(log[:5]).recommend()
    lw.neighbors(data, by="columns")
    lw.similarity(data, by="columns")


def main():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        recommending(Path(folder))
    matching()
    for dtype in (np.float32, np.float64):
        comparing(dtype)
    lw.similarity(random.random((400, 40), np.float32))
    lw.neighbors(random.random((900, 8), np.float32))
    if "--check" in sys.argv:
        sys.exit("\n".join(signatures.undeclared()) or 0)
    signatures.DECLARED.write_text("".join(f"{line}\n" for line in sorted(signatures.in_use())))


if __name__ == "__main__":
    main()
