"""A search between labelled operands: align them, label the results, and stream them to files."""

import inspect
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from likewise.data import writing
from likewise.data.operands import Operand, align, operand
from likewise.data.ranking import Ranking
from likewise.engine import csr, driver
from likewise.engine.driver import Hits
from likewise.engine.memory import require_memory
from likewise.engine.run import Run, slices
from likewise.errors import LikewiseError, listing, real_number, whole_number
from likewise.kernels.formulas import CORRELATION
from likewise.kernels.jit import Array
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
