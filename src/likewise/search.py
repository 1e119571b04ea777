"""Which rows are alike: `similarity`, `neighbors` and `Index`."""

import inspect
from collections.abc import Iterator
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from likewise.data import writing
from likewise.data.labels import Labels
from likewise.data.operands import Operand, align, operand
from likewise.data.ranking import Ranking
from likewise.engine import csr, driver
from likewise.engine.driver import Hits
from likewise.engine.memory import require_memory
from likewise.engine.progress import Progress
from likewise.engine.run import Memory, Run, slices
from likewise.engine.shards import Shards
from likewise.errors import LikewiseError, listing, real_number, whole_number
from likewise.kernels.formulas import CORRELATION
from likewise.kernels.jit import Array
from likewise.measures import small
from likewise.measures.overlaps import Overlaps, correlation_pvalues
from likewise.measures.searcher import DENSE, Searcher
from likewise.measures.table import Comparison

DEFAULT_K = 10
Out = str | Path | None
_comparison = lru_cache(typed=True)(Comparison)


def compare_by(measure: str, options: dict[str, Any]) -> Comparison:
    try:
        return _comparison(measure, **options)
    except TypeError:
        known = inspect.signature(Comparison).parameters
        if unknown := [name for name in options if name not in known]:
            raise LikewiseError(
                f"There is no option {listing(unknown)}. A measure takes {listing(known, 20)}."
            ) from None
        return Comparison(measure, **options)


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
        run = Run(threads, memory, device=device, client=client)
        targets = operand(B, "B", columns, run.cluster)
        if run.cluster:
            targets = targets._replace(values=Shards.of(targets.values, run.cluster))
        elif not isinstance(B, np.memmap | str | Path):
            targets = targets.mapped(csr.copied)
        self._search = Search(targets, compare_by(measure, options), columns, keep=True)
        self._threads, self._memory, self._device, self._cluster = threads, memory, device, run.cluster
        self._search.prepare(run)

    def _run(
        self, threads: int | None, memory: Memory, progress: Progress, label: str, device: Any, client: Any
    ) -> Run:
        threads, client = self._threads if threads is None else threads, self._cluster if client is None else client
        return Run(threads, memory or self._memory, progress, label, device or self._device, client)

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
        with self._run(threads, memory, progress, "Searching", device, client) as run:
            return self._search.neighbors(A, k, threshold, overlap, pvalues, out, run)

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
        with self._run(threads, memory, progress, "Comparing", device, client) as run:
            return self._search.similarity(A, out, run)


class Search:
    """Labelled targets and a comparison. Queries of None are the targets themselves."""

    def __init__(self, targets: Operand, comparison: Comparison, columns: Any = None, keep: bool = False) -> None:
        self.targets, self.comparison, self.columns = targets, comparison, columns
        self.labels, self.allowed = targets.row_labels(), driver.ALLOW_ALL
        self._searcher = Searcher(targets.values, comparison, self._is_corated(targets), keep)

    def _is_corated(self, rows: Operand) -> bool:
        """Under cosine and its kin an unrated item adds nothing already; under the others a zero would be a rating."""
        stated = self.comparison.corated
        return rows.are_ratings and not self.comparison.counts_common_columns if stated is None else bool(stated)

    def prepare(self, run: Run) -> None:
        plan = self._searcher.plan(self.targets.values, run)
        if not run.cluster and len(panels := self._searcher.panels(plan, run)) == 1:
            prepared = self._searcher.prepared(plan, panels[0])
            if plan.storage == DENSE and not plan.has_gaps and not run.card:
                prepared.prepare(run)

    def _sides(self, A: Any, run: Run) -> tuple[Operand, Searcher, Any]:
        if A is None:
            return self.targets, self._searcher, self.targets.dtype
        queries, targets = align(operand(A, "A", self.columns, run.cluster), self.targets)
        searcher, corated = self._searcher, self._searcher.corated or self._is_corated(queries)
        if targets is not self.targets or corated != searcher.corated:
            searcher = Searcher(targets.values, self.comparison, corated)
        return queries, searcher, np.promote_types(queries.dtype, targets.dtype)

    def _labelled(self, matrix: Array, queries: Operand) -> Any:
        if queries.rows is None and self.targets.rows is None:
            return matrix
        import pandas as pd

        return pd.DataFrame(matrix, queries.row_labels().tolist(), self.labels.tolist(), copy=False)

    def _require_room(self, rows: int, size: int) -> tuple[int, int]:
        shape = (rows, self.targets.shape[0])
        remedy = "Keep the best of each row with neighbors, or stream the matrix to a file with out=."
        require_memory(shape[0] * shape[1] * size, f"A matrix of {shape[0]:,} x {shape[1]:,}", remedy)
        return shape

    def similarity(self, A: Any, out: Out, run: Run) -> Any:
        if out is not None:
            return self._write_matrix(A, out, run)
        queries, searcher, dtype = self._sides(A, run)
        matrix = np.empty(self._require_room(queries.shape[0], dtype.itemsize), dtype)
        searcher.fill(queries.values, matrix, run)
        return self._labelled(matrix, queries)

    def _blocks(self, queries: Operand, searcher: Searcher, dtype: Any, run: Run) -> Iterator[tuple[slice, Array]]:
        searcher.plan(queries.values, run)
        for rows in run.steps(slices(queries.shape[0], max(1, run.memory // (8 * dtype.itemsize * searcher.count)))):
            block = np.empty((rows.stop - rows.start, searcher.count), dtype)
            searcher.fill(csr.take(queries.values, rows), block, run)
            yield rows, block

    def matrix_tables(self, A: Any, run: Run) -> Iterator[Any]:
        """The whole matrix as Arrow tables, a block of rows at a time."""
        queries, searcher, dtype = self._sides(A, run)
        rows, columns = queries.row_labels(), self.labels
        for block, values in self._blocks(queries, searcher, dtype, run):
            yield writing.wide_table(values, rows.arrow[block], columns)

    def _write_matrix(self, A: Any, out: str | Path, run: Run) -> Path:
        if writing.format_of(out, (".npy", *writing.FORMATS)) != ".npy":
            writing.write_tables(self.matrix_tables(A, run), out)
        else:
            queries, searcher, dtype = self._sides(A, run)
            blocks = (values for _, values in self._blocks(queries, searcher, dtype, run))
            writing.write_npy(blocks, (queries.shape[0], searcher.count), dtype, out)
        return Path(out)

    def overlap(self, A: Any, run: Run) -> Any:
        queries, searcher, _ = self._sides(A, run)
        self._require_room(queries.shape[0], 16)
        return self._labelled(Overlaps(searcher, queries.values, run).matrix(run), queries)

    def require_correlation(self) -> None:
        if self.comparison.kind != CORRELATION or self.comparison.shrink:
            raise LikewiseError('P-values need measure="pearson" or "spearman", without shrink=.')

    def rankings(
        self,
        A: Any,
        k: int | None,
        threshold: float | None,
        overlap: bool,
        pvalues: bool,
        run: Run,
        whole: bool = False,
        own: Array | None = None,
    ) -> Iterator[Ranking]:
        """Neighbours for a chunk of rows at a time, or with `whole` for all at once.

        `own` places A's rows among the targets.
        """
        threshold = None if threshold is None else real_number("threshold", threshold)
        k = whole_number("k", k) if k is not None else DEFAULT_K if threshold is None else None
        if pvalues:
            self.require_correlation()
        if run.cluster and (overlap or pvalues):
            raise LikewiseError("Overlaps and p-values are counted on one machine. Leave out client=.")
        queries, searcher, dtype = self._sides(A, run)
        count, remedy = queries.shape[0], "Ask for fewer neighbours, or stream them to a file with out=."
        if (
            whole
            and k
            and threshold is None
            and not (csr.is_sparse(searcher.targets) and self.comparison.counts_common_columns)
        ):
            require_memory(
                count * min(k, searcher.count) * (4 + dtype.itemsize), f"{k:,} neighbours for {count:,} rows", remedy
            )
        chunks: Any = searcher.rank(
            queries.values, k, dtype, run, threshold, np.arange(count) if A is None else own, self.allowed
        )
        overlaps = Overlaps(searcher, queries.values, run) if overlap or pvalues else None
        rows, targets, start = queries.row_labels(), self.labels, 0
        hits: Hits
        for hits in [driver.collect(chunks, remedy)] if whole else chunks:
            extras, stop = {}, start + len(hits.indptr) - 1
            if overlaps:
                extras["overlap"] = overlaps.pairs(start + csr.row_numbers(hits.indptr), hits.ids)
                if pvalues:
                    extras["pvalue"] = correlation_pvalues(hits.scores, extras["overlap"])
            yield Ranking(rows if whole else rows.part(start, stop), targets, hits, extras=extras)
            start = stop

    def neighbors(
        self, A: Any, k: int | None, threshold: float | None, overlap: bool, pvalues: bool, out: Out, run: Run
    ) -> Any:
        rankings = self.rankings(A, k, threshold, overlap, pvalues, run, whole=out is None)
        if out is None:
            return next(rankings)
        writing.write_tables((ranking.to_arrow() for ranking in rankings), out)
        return Path(out)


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
    with Run(threads, memory, progress, "Comparing", device, client) as run:
        search, queries = _search(A, B, comparison, columns, run.cluster)
        return search.similarity(queries, out, run)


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
    with Run(threads, memory, progress, "Searching", device, client) as run:
        search, queries = _search(A, B, comparison, columns, run.cluster)
        return search.neighbors(queries, k, threshold, overlap, pvalues, out, run)


def overlap(
    A: Any, B: Any = None, measure: str = "cosine", *, columns: Any = None, threads: int | None = None, **options: Any
) -> Any:
    """The number of columns that each score of `similarity` rests on."""
    search, queries = _search(A, B, compare_by(measure, options), columns)
    return search.overlap(queries, Run(threads))


def pvalues(
    A: Any, B: Any = None, measure: str = "pearson", *, columns: Any = None, threads: int | None = None, **options: Any
) -> Any:
    """The two-sided p-value of each correlation that `similarity` gives."""
    search, queries = _search(A, B, compare_by(measure, options), columns)
    search.require_correlation()
    scores, overlaps = search.similarity(queries, None, Run(threads)), search.overlap(queries, Run(threads))
    return 0 * overlaps + correlation_pvalues(np.asarray(scores), np.asarray(overlaps))
