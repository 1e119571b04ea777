"""python -m benchmarks.index VECTORS.npy [PART ...]: search at recall .95 and k = 10, beside the approximate peers.

"minilm" in place of a file is MiniLM's token table. Parts: likewise, hnsw, ivf, usearch, pynndescent and lasting.
Queries are rows that are held out. Each peer gets the least effort that reaches the recall on those very queries.
"""

import bisect
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import likewise as lw
from benchmarks import datasets

K, RECALL = 10, 0.95


def timed(work, times=1):
    """The least seconds, and the result."""
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


class Task:
    def __init__(self, name):
        rows = datasets.embeddings() if name == "minilm" else np.load(name)
        rows = np.random.default_rng(0).permutation(rows[rows.any(axis=1)])
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        self.queries, self.rows = np.split(rows, [min(10_000, len(rows) // 10)])
        self.judged = self.queries[:2000]
        self.last = lw.neighbors(self.judged, self.rows).scores[K - 1 :: K]

    def recall(self, ids, queries=None, last=None):
        """A row that ties with the last true neighbor counts."""
        queries, last = (self.judged, self.last) if queries is None else (queries, last)
        scores = np.einsum("qd,qkd->qk", queries, self.rows[ids[: len(queries)].astype(int)])
        return float(np.mean((scores >= last[:, None] - 1e-6) & (ids[: len(queries)] >= 0)))

    def report(self, name, building, search, efforts=(None,)):
        """`search(queries, effort)` returns ids."""
        at = bisect.bisect_left(efforts, True, key=lambda effort: self.recall(search(self.judged, effort)) >= RECALL)
        effort = efforts[min(at, len(efforts) - 1)]
        batch, ids = timed(lambda: search(self.queries, effort), 2)
        one = timed(lambda: [search(query[None], effort) for query in self.queries[:500]], 2)[0] / 500
        figures = f"{self.recall(ids):.3f} | {building:.2f} s | {len(ids) / batch:,.0f} | {1000 * one:.2f} ms"
        print(f"| {name}, effort {effort} | {figures} |", flush=True)

    def report_graph(self, name, seconds, ids):
        last = lw.neighbors(self.rows, rows=range(2000)).scores[K - 1 :: K]
        print(f"| A graph by {name} | {self.recall(ids, self.rows[:2000], last):.3f} | {seconds:.1f} s |", flush=True)


def steps(low, high):
    return np.unique(np.geomspace(low, high, 48).astype(int)).tolist()


def likewise(task):
    lw.Index(task.rows[:9000], recall=RECALL).neighbors(task.queries[:300], recall=0.5)  # compiles
    building, index = timed(lambda: lw.Index(task.rows, recall=RECALL))
    task.report("likewise", building, lambda queries, _: index.neighbors(queries).ids.reshape(-1, K))
    building, index = timed(lambda: lw.Index(task.rows))
    task.report("likewise, exact", building, lambda queries, _: index.neighbors(queries).ids.reshape(-1, K))
    seconds, graph = timed(lambda: lw.neighbors(task.rows, recall=RECALL))
    task.report_graph("likewise", seconds, graph.ids.reshape(-1, K))


def hnsw(task):
    import faiss

    index = faiss.IndexHNSWFlat(task.rows.shape[1], 32, faiss.METRIC_INNER_PRODUCT)
    building = timed(lambda: index.add(task.rows))[0]

    def search(queries, effort):
        index.hnsw.efSearch = effort
        return index.search(queries, K)[1]

    task.report("Faiss HNSW32", building, search, steps(10, 1000))


def ivf(task):
    import faiss

    count, width = task.rows.shape
    for cells in (2 ** round(np.log2(factor * count**0.5)) for factor in (2, 4)):
        recipe = f"IVF{cells},PQ{width // 2}x4fs,RFlat"
        index = faiss.index_factory(width, recipe, faiss.METRIC_INNER_PRODUCT)
        building = timed(lambda: (index.train(task.rows[: 64 * cells]), index.add(task.rows)))[0]
        for index.k_factor in (3, 8):

            def search(queries, effort):
                faiss.extract_index_ivf(index).nprobe = effort
                return index.search(queries, K)[1]

            task.report(f"Faiss {recipe} x{index.k_factor:g}", building, search, steps(4, cells // 3))


def usearch(task):
    from usearch.index import Index

    index = Index(ndim=task.rows.shape[1], metric="cos", dtype="f16")
    building = timed(lambda: index.add(None, task.rows))[0]

    def search(queries, effort):
        index.expansion_search = effort
        return index.search(queries, K).keys.reshape(len(queries), -1)

    task.report("usearch", building, search, steps(10, 1000))


def pynndescent(task):
    from pynndescent import NNDescent

    NNDescent(task.rows[:2000], "dot")  # compiles
    for size in (20, 30, 45):
        seconds, ids = timed(lambda: NNDescent(task.rows, "dot", n_neighbors=size, n_jobs=-1).neighbor_graph[0])
        others = np.array([[each for each in line if each != row][:K] for row, line in enumerate(ids[:2000])])
        task.report_graph(f"pynndescent, {size} neighbors", seconds, others)


def lasting(task):
    """Synthetic rows, each the mean of two real ones."""
    random = np.random.default_rng(0)
    for count in (10_000, 1_000_000):
        rows = sum(task.rows[random.integers(len(task.rows), size=count), :128] for _ in range(2))
        building, index = timed(lambda: lw.Index(rows, attributes={"shelf": np.arange(count) % 100}, recall=RECALL))
        with tempfile.TemporaryDirectory() as folder:
            index.save(Path(folder, "a.likewise"))
            loading = timed(lambda: lw.load(Path(folder, "a.likewise")).neighbors(rows[0]), 2)[0]
        plain, narrow = (
            timed(lambda: index.neighbors(rows[0], recall=1, **rule), 20)[0] for rule in ({}, {"where": {"shelf": 7}})
        )
        adding = np.median([timed(lambda: index.add(row, attributes={"shelf": [7]}))[0] for row in rows[:200]])
        print(
            f"{count:,} rows: building {building:.2f} s, loading and one search {loading:.2f} s, adding one row "
            f"{1000 * adding:.2f} ms, an exact search {1000 * plain:.2f} ms, and among 1% {1000 * narrow:.2f} ms"
        )


def main(name, *parts):
    task = Task(name)
    for part in (likewise, hnsw, ivf, usearch, pynndescent, lasting):
        if part.__name__ in parts or not parts:
            part(task)


if __name__ == "__main__":
    main(*sys.argv[1:])
