"""python -m benchmarks.grid: exact dense cosine top-k over many shapes, against whichever peer is fastest at each."""

import itertools
import math
import time

import numpy as np

import likewise as lw
from benchmarks.datasets import synthetic
from benchmarks.harness import best_time, close, describe_machine, show
from benchmarks.similarity_races import faiss_cosine, simsimd_cosine

SIZES = [(1, 2000), (1, 100_000), (10, 30_000), (100, 2000), (100, 30_000), (2000, 20_000), (100_000, 1000)]
WIDTHS, KS = (3, 32, 384, 1536), (1, 10, 100, 1000)


def top(scores, k):
    if k == 1:
        return np.take_along_axis(scores, scores.argmax(axis=1)[:, None], 1)
    best = np.take_along_axis(scores, np.argpartition(scores, -k, axis=1)[:, -k:], 1)
    return np.take_along_axis(best, np.argsort(-best, axis=1), 1)


def numpy_cosine(A, B, k):
    a, b = (1 / np.sqrt(np.einsum("ij,ij->i", M, M)) for M in (A, B))
    if len(A) > A.shape[1]:
        B, b = B * b[:, None], 1
    blocks = (A[at : at + 1024] @ B.T for at in range(0, len(A), 1024))
    return np.vstack([top(block if np.isscalar(b) else block * b, k) for block in blocks]) * a[:, None]


def peers(A, B, k):
    yield "NumPy", lambda: numpy_cosine(A, B, k)
    if A.dtype == np.float32:  # Faiss has no float64
        yield "Faiss", lambda: faiss_cosine(A, B, k)
    if len(A) <= 10:
        yield "SimSIMD", lambda: top(simsimd_cosine(A, B), k)


def timed(call):
    start, result = time.perf_counter(), call()
    first = time.perf_counter() - start
    return first if first > 0.3 else best_time(call, seconds=0.03, least=3), result


def cell(A, B, k):
    time.sleep(0.1)  # the last peer's threads are still spinning
    our_time, ours = timed(lambda: lw.neighbors(A, B, k=k))
    their_time, name = min((timed(call)[0], name) for name, call in peers(A, B, k))
    assert close(ours.scores[: 20 * k], numpy_cosine(A[:20], B, k).ravel())
    is_brief = max(our_time, their_time) < 50e-6
    return math.inf if is_brief else their_time / our_time, f"{show(our_time)} against {name} {show(their_time)}"


def main():
    describe_machine()
    print("\nRatios for k = " + ", ".join(map(str, KS)))
    print(
        "\n| Queries x targets | Floats | "
        + " | ".join(f"{width} columns" for width in WIDTHS)
        + " |\n"
        + "|---" * (2 + len(WIDTHS))
        + "|"
    )
    slower = []
    for dtype, queries, width in itertools.product((np.float32, np.float64), (1, 500), (3, 384)):
        lw.neighbors(synthetic(queries, width, dtype), synthetic(30_000, width, dtype))  # no cell pays for compiling
    for (queries, targets), dtype in itertools.product(SIZES, (np.float32, np.float64)):
        line = []
        for width in WIDTHS:
            A, B = synthetic(queries, width, dtype), synthetic(targets, width, dtype, seed=1)
            cells = {k: cell(A, B, k) for k in KS if k < targets}
            line.append(" ".join(f"{ratio:.1f}".replace("inf", "-") for ratio, _ in cells.values()))
            slower += [
                f"{queries} x {targets} x {width} {dtype.__name__} k={k}: {text}"
                for k, (ratio, text) in cells.items()
                if ratio < 1
            ]
        print(f"| {queries:,} x {targets:,} | {dtype.__name__} | {' | '.join(line)} |", flush=True)
    print(f"\nSlower than a peer in {len(slower)} cells", *slower, sep="\n")


if __name__ == "__main__":
    main()
