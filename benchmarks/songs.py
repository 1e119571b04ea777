"""python -m benchmarks.songs FOLDER [--share 0.1] [CONTENDER ...]: from a synthetic log to a list for every listener.

The log is written to FOLDER if it is not there. Each contender has a process of its own.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import likewise as lw
from benchmarks import listeners
from benchmarks.harness import in_new_process
from likewise.writing.tables import write_tables

MEMORY, RANK, ALPHA, L2 = "6GB", 64, 10.0, 50.0
OURS = {
    "itemknn": lambda plays: lw.ItemKNN(100).fit(plays, memory=MEMORY),
    "als": lambda plays: lw.ALS(RANK, 10, L2, ALPHA).fit(plays, memory=MEMORY),
    "userknn": lambda plays: lw.UserKNN(50, rank=RANK).fit(plays, memory=MEMORY),
    "fit": lambda plays: lw.fit(plays, memory=MEMORY),
}


def files(folder, share):
    """The log, and a fifth of the first listeners' plays, which it lacks."""
    log, test = folder / f"plays-{share:g}.tsv", folder / f"test-{share:g}.tsv"

    def tables():
        first = next(parts := listeners.tables(share))
        is_held = (np.random.default_rng(0).random(len(first)) < 0.2) & (np.arange(len(first)) < len(first) // 4)
        write_tables([first.filter(is_held)], test)
        yield first.filter(~is_held)
        yield from parts

    if not log.exists():
        write_tables(tables(), log)
    return log, test


class Laps(list):
    def __init__(self):
        self._last = time.perf_counter()

    def mark(self, times=1):
        self.append((time.perf_counter() - self._last) * times)
        self._last = time.perf_counter()


def ours(name, log, test):
    warnings.simplefilter("always", lw.LikewiseWarning)
    laps, plays = Laps(), lw.read(log)
    laps.mark()
    model = OURS[name](plays)
    model.save(log.with_name(f"{name}.likewise"))
    laps.mark()
    model.recommend(k=10, out=log.with_name("lists.parquet"), memory=MEMORY)
    laps.mark()
    for _ in range(2):  # the first builds the index of songs
        laps.mark(0)
        model.recommend(history=plays.columns[:20])
    laps.mark()
    remark = f"{model!r}, {len(plays.entries.data):,} plays; a newcomer takes {1000 * laps[-1]:.1f} ms"
    return laps[:3], lw.evaluate(model, test, k=10)["ndcg"], remark


def theirs(name, log, test):
    """Its listing is timed on the test's listeners and scaled up, and its lists are not written."""
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import CosineRecommender
    from scipy import sparse
    from threadpoolctl import threadpool_limits

    laps, plays = Laps(), pd.read_csv(log, sep="\t")
    (rows, users), (columns, songs) = pd.factorize(plays.user), pd.factorize(plays.song)
    matrix = sparse.csr_matrix((np.ones(len(rows), np.float32 if name == "als" else np.float64), (rows, columns)))
    del plays, rows, columns
    laps.mark()
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(RANK, L2, 1 + ALPHA, iterations=10) if name == "als" else CosineRecommender(101)
        model.fit(matrix, show_progress=False)
    model.save(log.with_name("implicit.npz"))
    laps.mark()
    asked = users.get_indexer(pd.read_csv(test, sep="\t").user.unique())
    asked = asked[asked >= 0]
    laps.mark(0)
    ids = np.vstack([model.recommend(part, matrix[part], 10)[0] for part in np.array_split(asked, len(asked) // 500)])
    laps.mark(len(users) / len(asked))
    lists = {"user": users[asked].repeat(10), "item": songs[ids.ravel()], "rank": np.tile(np.arange(1, 11), len(ids))}
    return [*laps[:2], laps[3]], lw.evaluate(pd.DataFrame(lists), test, k=10)["ndcg"], ""


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("contenders", nargs="*", default=[*OURS, "implicit-itemknn", "implicit-als"])
    parser.add_argument("--share", type=float, default=1.0)
    arguments = parser.parse_intermixed_args()
    paths = files(arguments.folder, arguments.share)
    print("| Contender | Read | Fit and save | List | In all | Peak GB | NDCG@10 |\n|---|---|---|---|---|---|---|")
    for name in arguments.contenders:
        with open(paths[0], "rb") as log:  # so that no contender pays for a cold disk
            while log.read(2**24):
                pass
        (laps, ndcg, remark), _, peak = in_new_process(ours if name in OURS else theirs, name.split("-")[-1], *paths)
        seconds = " | ".join(f"{lap:,.1f} s" for lap in (*laps, sum(laps)))
        print(f"| {name} | {seconds} | {peak / 1000:.1f} | {ndcg:.4f} | {remark}", flush=True)


if __name__ == "__main__":
    main()
