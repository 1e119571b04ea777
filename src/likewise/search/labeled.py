"""A search between labelled operands: align them, label the results, and stream them to files."""

import inspect
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.matrix import is_sparse, take_rows
from likewise.arrays.ragged import row_numbers
from likewise.arrays.topk import RaggedTopK, collect_lists
from likewise.checks import real_number, whole_number
from likewise.data.operands import Operand
from likewise.data.ranking import Ranking
from likewise.engine import driver
from likewise.errors import LikewiseError, listing
from likewise.kernels.formulas import CORRELATION
from likewise.reading.matrices import result_type
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import require_memory
from likewise.search.measures import Comparison
from likewise.search.operands import align, operand
from likewise.search.overlaps import Overlaps, correlation_pvalues
from likewise.search.searcher import Searcher
from likewise.writing import tables as writing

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

    def _sides(self, A: Any, context: ExecutionContext) -> tuple[Operand, Searcher, Any]:
        if A is None:
            return self.targets, self._searcher, result_type(self.targets.values.dtype)
        queries, targets = align(operand(A, "A", self.columns, context.cluster), self.targets)
        searcher, corated = self._searcher, self._searcher.corated or self._is_corated(queries)
        if targets is not self.targets or corated != searcher.corated:
            searcher = Searcher(targets.values, self.comparison, corated)
        return queries, searcher, np.promote_types(*(result_type(each.values.dtype) for each in (queries, targets)))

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

    def similarity(self, A: Any, out: Out, context: ExecutionContext) -> Any:
        if out is not None:
            return self._write_matrix(A, out, context)
        queries, searcher, dtype = self._sides(A, context)
        matrix = np.empty(self._require_room(queries.shape[0], dtype.itemsize), dtype)
        searcher.fill(queries.values, matrix, context)
        return self._labelled(matrix, queries)

    def _blocks(
        self, queries: Operand, searcher: Searcher, dtype: Any, context: ExecutionContext
    ) -> Iterator[tuple[slice, Array]]:
        searcher.plan(queries.values, context)
        for rows in context.steps(
            slices(queries.shape[0], max(1, context.memory // (8 * dtype.itemsize * searcher.count)))
        ):
            block = np.empty((rows.stop - rows.start, searcher.count), dtype)
            searcher.fill(take_rows(queries.values, rows), block, context)
            yield rows, block

    def matrix_tables(self, A: Any, context: ExecutionContext) -> Iterator[Any]:
        """The whole matrix as Arrow tables, a block of rows at a time."""
        queries, searcher, dtype = self._sides(A, context)
        rows, columns = queries.row_labels(), self.labels
        for block, values in self._blocks(queries, searcher, dtype, context):
            yield writing.wide_table(values, rows.arrow[block], columns)

    def _write_matrix(self, A: Any, out: str | Path, context: ExecutionContext) -> Path:
        if writing.format_of(out, (".npy", *writing.FORMATS)) != ".npy":
            writing.write_tables(self.matrix_tables(A, context), out)
        else:
            queries, searcher, dtype = self._sides(A, context)
            blocks = (values for _, values in self._blocks(queries, searcher, dtype, context))
            writing.write_npy(blocks, (queries.shape[0], searcher.count), dtype, out)
        return Path(out)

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
        context: ExecutionContext,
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
        if context.cluster and (overlap or pvalues):
            raise LikewiseError("Overlaps and p-values are counted on one machine. Leave out client=.")
        queries, searcher, dtype = self._sides(A, context)
        count, remedy = queries.shape[0], "Ask for fewer neighbours, or stream them to a file with out=."
        if (
            whole
            and k
            and threshold is None
            and not (is_sparse(searcher.targets) and self.comparison.counts_common_columns)
        ):
            require_memory(
                count * min(k, searcher.count) * (4 + dtype.itemsize), f"{k:,} neighbours for {count:,} rows", remedy
            )
        chunks: Any = searcher.rank(
            queries.values, k, dtype, context, threshold, np.arange(count) if A is None else own, self.allowed
        )
        overlaps = Overlaps(searcher, queries.values, context) if overlap or pvalues else None
        rows, targets, start = queries.row_labels(), self.labels, 0
        hits: RaggedTopK
        for hits in [collect_lists(chunks, remedy)] if whole else chunks:
            extras, stop = {}, start + len(hits.indptr) - 1
            if overlaps:
                extras["overlap"] = overlaps.pairs(start + row_numbers(hits.indptr), hits.ids)
                if pvalues:
                    extras["pvalue"] = correlation_pvalues(hits.scores, extras["overlap"])
            yield Ranking(rows if whole else rows.part(start, stop), targets, hits, extras=extras)
            start = stop
