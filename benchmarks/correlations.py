"""`correlate` and the measures that have their own loops, beside NumPy and SciPy, on synthetic tables.

python -m benchmarks.correlations screen [COLUMNS] | measures
"""

import resource
import sys
import time
import timeit

import numpy as np
from scipy import special, stats
from scipy.spatial.distance import cdist

import likewise as lw


def screen(columns=20_000, rows=500):
    random = np.random.default_rng(0)
    table = random.normal(size=(rows, int(columns)))
    table[:, :400] += random.normal(size=(rows, 1)) * random.random(400)
    lw.correlate(table[:, :200])
    start = time.perf_counter()
    found = lw.correlate(table, fdr=0.05)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"likewise {time.perf_counter() - start:.1f} s, {len(found):,} pairs, {peak:.0f} MB in all", flush=True)
    start = time.perf_counter()
    matrix = np.corrcoef(table, rowvar=False)
    r = np.concatenate([line[at + 1 :] for at, line in enumerate(matrix)])
    del matrix
    p = special.betainc(rows / 2 - 1, 0.5, 1 - r * r)
    del r
    q = stats.false_discovery_control(p)
    print(f"NumPy and SciPy {time.perf_counter() - start:.1f} s, {np.count_nonzero(q <= 0.05):,} pairs")
    np.testing.assert_allclose(np.sort(found.q), np.sort(q[q <= 0.05]), rtol=1e-6)


def measures():
    peers = {
        "manhattan": lambda a, b: cdist(a, b, "cityblock"),
        "hamming": lambda a, b: cdist(a, b, "hamming"),
        "kendall": lambda a, b: [[stats.kendalltau(x, y).statistic for y in b] for x in a],
    }
    shapes = [(2000, 2000, 3), (2000, 2000, 20), (1000, 1000, 200), (200, 200, 5000), (1, 100_000, 100)]
    for measure, peer in peers.items():
        for queries, targets, width in [(30, 30, 500), (3, 3, 100_000)] if measure == "kendall" else shapes:
            a, b = (np.random.default_rng(count).normal(size=(count, width)).round(2) for count in (queries, targets))
            np.testing.assert_allclose(lw.similarity(a, b, measure), peer(a, b), atol=1e-9)
            calls = (lambda: lw.similarity(a, b, measure), lambda: peer(a, b))
            ours, theirs = (min(timeit.repeat(call, number=1, repeat=3)) for call in calls)
            print(f"{measure:10} {queries} x {targets} x {width}: {theirs / ours:.1f}x")


if __name__ == "__main__":
    {"screen": screen, "measures": measures}[sys.argv[1]](*sys.argv[2:])
