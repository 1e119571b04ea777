"""How many columns each score rests on, and what that makes of a correlation."""

import numpy as np
lazy from scipy.special import betainc

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import stored_values
from likewise.errors import LikewiseError, Option
from likewise.kernels.formulas import CORRELATION
from likewise.runtime.context import ExecutionContext, slices
from likewise.search.measures import Comparison
from likewise.search.searcher import Searcher


class Overlaps:
    """With missing values, the columns both rows have. Without, all columns, or those where both are nonzero.

    Whichever is sparse is marked with ones: what the rows have, or what they lack. An overlap then follows from the
    dot product of two rows' marks.
    """

    def __init__(self, searcher: Searcher, queries: AnyMatrix, context: ExecutionContext) -> None:
        has_gaps = searcher.plan(queries, context).has_gaps
        self.corated = searcher.corated
        self.marks_gaps = not self.corated and (has_gaps or not searcher.comparison.counts_common_columns)
        self.width = searcher.width
        self.queries = self._marks(queries)
        self.targets = self._marks(searcher.targets)

    def _marks(self, matrix: AnyMatrix) -> CsrMatrix:
        rows = fetch_rows(matrix, slice(0, matrix.shape[0]))
        values = stored_values(rows)
        if self.marks_gaps:
            is_marked = np.isnan(values)
        elif self.corated:
            is_marked = ~np.isnan(values)
        else:
            is_marked = values != 0
        marks = rows.compress(is_marked) if isinstance(rows, CsrMatrix) else CsrMatrix.from_dense(is_marked)
        return marks.with_data(np.ones(marks.nnz, np.float32))

    def matrix(self, context: ExecutionContext) -> Array:
        """Return the overlap of every pair."""
        common = np.empty((self.queries.shape[0], self.targets.shape[0]))
        Searcher(self.targets, Comparison("dot")).fill(self.queries, common, context)
        if self.marks_gaps:
            common += self.width - np.diff(self.queries.indptr)[:, None] - np.diff(self.targets.indptr)
        return common.astype(np.int64)

    def pairs(self, rows: Array, targets: Array) -> Array:
        """Return the overlap of each of some queries with the target beside it."""
        a = self.queries.to_scipy()
        b = self.targets.to_scipy()
        common = np.zeros(len(rows), np.int64)
        longest = max(np.diff(a.indptr).max(), np.diff(b.indptr).max(), 1)
        for block in slices(len(rows), 1 + 2**23 // longest):
            common[block] = np.diff(a[rows[block]].multiply(b[targets[block]]).indptr)
        if self.marks_gaps:
            common += self.width - np.diff(self.queries.indptr)[rows] - np.diff(self.targets.indptr)[targets]
        return common


def require_correlation(comparison: Comparison) -> None:
    """Raise unless the comparison's scores have p-values."""
    if comparison.kind != CORRELATION or comparison.shrink:
        raise LikewiseError(t'P-values need {Option("measure", "pearson")} or "spearman", without {Option("shrink")}.')


def correlation_pvalues(scores: Array, overlaps: Array) -> Array:
    """Return two-sided p-values, from Student's t with two degrees of freedom fewer than the overlap."""
    size = np.abs(scores, dtype=np.float64)
    freedom = np.maximum(overlaps - 2, 1)
    pvalues = betainc(freedom / 2, 0.5, (1 - size) * (1 + size))
    return np.where((overlaps > 2) | np.isnan(size), pvalues, 1.0)
