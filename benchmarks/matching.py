"""Matching: F1 on the Leipzig tables, and time on synthetic names beside scikit-learn and RapidFuzz.

python -m benchmarks.matching accuracy FOLDER | names [COUNT] | alone COUNT
"""

import sys
import time
import tracemalloc

import numpy as np
import pandas as pd

import likewise as lw

TABLES = ("abt-buy", "amazon-google", "dblp-acm")


def f1_curve(pairs, truth):
    """Return the F1 of each number of leading pairs."""
    found = np.cumsum([pair in truth for pair in zip(pairs.left, pairs.right, strict=True)])
    return 2 * found / (np.arange(1, len(found) + 1) + len(truth))


def accuracy(folder):
    for name in TABLES:
        left, right, matches = (pd.read_csv(f"{folder}/{name}/{part}.csv.gz") for part in ("left", "right", "matches"))
        gone = matches.sample(frac=0.8, random_state=7)
        cases = {"whole": (left, right), "left": (left.drop(gone.left), right), "right": (left, right.drop(gone.right))}
        for case, (a, b) in cases.items():
            truth = {(i, j) for i, j in matches.to_numpy().tolist() if i in a.index and j in b.index}
            own = f1_curve(lw.match(a, b), truth)[-1]
            best = f1_curve(lw.match(a, b, min_score=0).sort_values("score", ascending=False), truth).max()
            print(f"{name:14} {case:6} F1 {own:.3f}, at the best min_score {best:.3f}")


def synthetic_names(count):
    """Return distinct people's names, and the same shuffled with up to two slips each, and where each went."""
    from faker import Faker

    random = np.random.default_rng(0)
    faker = Faker(["en_US", "de_DE", "fr_FR", "es_ES", "it_IT", "nl_NL", "pl_PL"], use_weighting=False)
    Faker.seed(0)
    first = [faker.first_name() for _ in range(30_000)]
    last = [faker.last_name() for _ in range(30_000)]
    drawn = random.integers(30_000, size=(2 * count, 2)).tolist()
    names = list(dict.fromkeys(f"{first[a]} {last[b]}" for a, b in drawn))[:count]

    def slipped(name):
        for _ in range(random.integers(3)):
            at = random.integers(len(name) - 1)
            letter = chr(97 + random.integers(26))
            name = name[:at] + ["", letter, letter + name[at]][random.integers(3)] + name[at + 1 :]
        return name

    order = random.permutation(count)
    return names, [slipped(names[at]) for at in order], np.argsort(order)


def by_likewise(left, right):
    return lw.match(left, right, keep="left").right.fillna(-1).to_numpy()


def by_tfidf(left, right):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sparse_dot_topn import sp_matmul_topn

    rows = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), strip_accents="unicode", dtype=np.float32)
    rows = rows.fit_transform(left + right)
    best = sp_matmul_topn(rows[: len(left)], rows[len(left) :].T.tocsr(), top_n=1, n_threads=lw.usable_cores())
    return np.where(np.diff(best.indptr) > 0, best.indices[best.indptr[:-1].clip(max=best.nnz - 1)], -1)


def by_rapidfuzz(left, right):
    from rapidfuzz import fuzz, process, utils

    left, right = ([utils.default_process(name) for name in names] for names in (left, right))
    blocks = (left[start : start + 2000] for start in range(0, len(left), 2000))
    scores = (process.cdist(block, right, scorer=fuzz.ratio, dtype=np.uint8, workers=-1) for block in blocks)
    return np.concatenate([each.argmax(axis=1) for each in scores])


def names(count=100_000, ways=(by_likewise, by_tfidf, by_rapidfuzz)):
    left, right, truth = synthetic_names(int(count))
    for way in ways:
        way(left[:500], right[:500])
        start = time.perf_counter()
        found = way(left, right)
        print(
            f"{way.__name__:14} {time.perf_counter() - start:6.1f} s, {np.mean(found == truth):.4f} right", flush=True
        )


def alone(count):
    left, right, truth = synthetic_names(int(count))
    by_likewise(left[:500], right[:500])
    tracemalloc.start()
    found = by_likewise(left, right)
    print(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at most, {np.mean(found == truth):.4f} right")


if __name__ == "__main__":
    {"accuracy": accuracy, "names": names, "alone": alone}[sys.argv[1]](*sys.argv[2:])
