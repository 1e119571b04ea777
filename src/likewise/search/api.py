"""Which rows are alike: `similarity`, `neighbors` and `Index`."""

from dataclasses import asdict
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np

from likewise.aliases import Memory, Progress
from likewise.backends.dask.blocks import DaskRowBlocks
from likewise.checks import whole_number
from likewise.data.labels import Labels
from likewise.data.ranking import Ranking
from likewise.runtime.context import ExecutionContext, open_context
from likewise.search import small
from likewise.search.labeled import DEFAULT_K, Out, Search, compare_by
from likewise.search.measures import Comparison
from likewise.search.operands import operand
from likewise.search.overlaps import correlation_pvalues


class Index:
    """The rows of B, prepared once to be searched often. It never changes, so any number of threads may query it.

    It takes the measure and options of `similarity`, and copies B unless B is a memory-mapped file.
    """

    def __init__(
        self,
        B: Any,
        measure: str = "cosine",
        *,
        columns: Any = None,
        threads: int | None = None,
        memory: Memory = None,
        device: str | None = None,
        client: Any = None,
        **options: Any,
    ) -> None:
        context = open_context("Preparing", threads, memory, False, device, client)
        targets = operand(B, "B", columns, context.cluster)
        if context.cluster:
            targets = targets._replace(values=DaskRowBlocks.of(targets.values, context.cluster))
        elif not isinstance(B, np.memmap | str | Path):
            targets = targets.mapped(methodcaller("copy"))
        self._search = Search(targets, compare_by(measure, options), columns, keep=True)
        self._threads, self._memory, self._device, self._cluster = threads, memory, device, context.cluster
        self._search.prepare(context)

    def _run(
        self, threads: int | None, memory: Memory, progress: Progress, label: str, device: Any, client: Any
    ) -> ExecutionContext:
        threads, client = self._threads if threads is None else threads, self._cluster if client is None else client
        return open_context(label, threads, memory or self._memory, progress, device or self._device, client)

    def __reduce__(self) -> tuple[Any, ...]:
        """What was prepared suits this CPU alone, so it is made again."""
        search = self._search
        options: dict[str, Any] = asdict(search.comparison) | {
            "columns": search.columns,
            "threads": self._threads,
            "memory": self._memory,
        }
        return partial(Index, **options), (search.targets,)

    def __len__(self) -> int:
        return self._search.targets.shape[0]

    def __repr__(self) -> str:
        return "Index({:,} rows x {:,} columns, {})".format(
            *self._search.targets.shape, self._search.comparison.measure
        )

    def neighbors(
        self,
        A: Any = None,
        k: int | None = None,
        *,
        threshold: float | None = None,
        overlap: bool = False,
        pvalues: bool = False,
        out: Out = None,
        threads: int | None = None,
        memory: Memory = None,
        progress: Progress = None,
        device: str | None = None,
        client: Any = None,
    ) -> Any:
        """As `likewise.neighbors`. Without A, each row of the index against the others."""
        with self._run(threads, memory, progress, "Searching", device, client) as context:
            return self._search.neighbors(A, k, threshold, overlap, pvalues, out, context)

    def similarity(
        self,
        A: Any = None,
        *,
        out: Out = None,
        threads: int | None = None,
        memory: Memory = None,
        progress: Progress = None,
        device: str | None = None,
        client: Any = None,
    ) -> Any:
        """As `likewise.similarity`."""
        with self._run(threads, memory, progress, "Comparing", device, client) as context:
            return self._search.similarity(A, out, context)


def _search(A: Any, B: Any, comparison: Comparison, columns: Any, cluster: Any = None) -> tuple[Search, Any]:
    queries = operand(A, "A", columns, cluster)
    if B is None:
        return Search(queries, comparison, columns), None
    return Search(operand(B, "B", columns, cluster), comparison, columns), queries


def similarity(
    A: Any,
    B: Any = None,
    measure: str = "cosine",
    *,
    columns: Any = None,
    out: Out = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = None,
    device: str | None = None,
    client: Any = None,
    **options: Any,
) -> Any:
    """The score of every row of A against every row of B, or of A: an array, or a DataFrame for labelled input.

    Args:
        A, B: arrays, sparse matrices, wide tables, relations or paths. NaN is a missing value.
        measure: "cosine", "pearson", "spearman", "dot", "euclidean" (a distance), "jaccard", "dice", "tversky" or
            "asymmetric_cosine".
        columns: the features to take from a table.
        out: a .npy, .parquet or .csv file to stream the matrix to. Its path is then returned.
        threads, memory, progress: the cores, the working memory (512 MB) and a progress bar or callback.
        device, client: "cuda" for a GPU; or a Dask client.
        absolute: treat opposite directions as alike.
        shrink: pull scores that rest on little evidence towards zero.
        alpha, beta: the weights of A's and of B's row, for "tversky"; alpha alone for "asymmetric_cosine".
        weighting: "binary", "log", "tfidf" or "bm25", with column statistics from B.
        standardize: give each column mean 0 and deviation 1 first, by B's statistics.
        min_overlap: the fewest columns that a score may rest on.
        corated: compare on the columns that both rows have an entry in. For ratings it is the default under
            correlations and distances.
    """
    comparison = compare_by(measure, options)
    is_plain = columns is out is threads is memory is progress is device is client is None
    if is_plain and (matrix := small.scores(A, A if B is None else B, comparison, comparison.for_matrix)) is not None:
        return matrix
    with open_context("Comparing", threads, memory, progress, device, client) as context:
        search, queries = _search(A, B, comparison, columns, context.cluster)
        return search.similarity(queries, out, context)


def neighbors(
    A: Any,
    B: Any = None,
    k: int | None = None,
    measure: str = "cosine",
    *,
    threshold: float | None = None,
    overlap: bool = False,
    pvalues: bool = False,
    columns: Any = None,
    out: Out = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = None,
    device: str | None = None,
    client: Any = None,
    **options: Any,
) -> Any:
    """A `Ranking` of the rows of B most like each row of A. Without B, of the other rows of A.

    Args:
        k: the most neighbours a row gets: 10, unless there is a threshold.
        threshold: the least score, or the greatest distance, of a neighbour.
        overlap, pvalues: add the number of columns behind each score, and a correlation's two-sided p-value.
        out: a .parquet or .csv file to stream the ranking to. Its path is then returned.

    The other arguments are those of `similarity`.
    """
    comparison, k = compare_by(measure, options), k if k is None else whole_number("k", k)
    is_plain = threshold is columns is out is threads is memory is progress is device is client is None and not (
        overlap or pvalues
    )
    if is_plain and (hits := small.best(A, B, k or DEFAULT_K, comparison)):
        return Ranking(Labels.counting(len(A)), Labels.counting(len(B)), hits)
    with open_context("Searching", threads, memory, progress, device, client) as context:
        search, queries = _search(A, B, comparison, columns, context.cluster)
        return search.neighbors(queries, k, threshold, overlap, pvalues, out, context)


def overlap(
    A: Any, B: Any = None, measure: str = "cosine", *, columns: Any = None, threads: int | None = None, **options: Any
) -> Any:
    """The number of columns that each score of `similarity` rests on."""
    search, queries = _search(A, B, compare_by(measure, options), columns)
    return search.overlap(queries, ExecutionContext(threads))


def pvalues(
    A: Any, B: Any = None, measure: str = "pearson", *, columns: Any = None, threads: int | None = None, **options: Any
) -> Any:
    """The two-sided p-value of each correlation that `similarity` gives."""
    search, queries = _search(A, B, compare_by(measure, options), columns)
    search.require_correlation()
    scores, overlaps = (
        search.similarity(queries, None, ExecutionContext(threads)),
        search.overlap(queries, ExecutionContext(threads)),
    )
    return 0 * overlaps + correlation_pvalues(np.asarray(scores), np.asarray(overlaps))
