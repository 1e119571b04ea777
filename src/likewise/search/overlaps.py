"""How many columns each score rests on, and what that makes of a correlation."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import stored_values
from likewise.runtime.context import ExecutionContext, slices
from likewise.search.measures import Comparison
from likewise.search.searcher import CORATED, Rows, Searcher


class Overlaps:
    """With missing values, the columns both rows have. Without, all columns, or those where both are non-zero."""

    def __init__(self, searcher: Searcher, queries: Rows, context: ExecutionContext) -> None:
        plan = searcher.plan(queries, context)
        # Whichever is sparse is marked: what the rows have, or what they lack.
        self.marks_gaps = plan.storage != CORATED and (plan.has_gaps or not searcher.comparison.counts_common_columns)
        self.width = searcher.width

        def marks(rows: Rows) -> CsrMatrix:
            values = stored_values(rows)
            marked = (
                np.isnan(values) if self.marks_gaps else ~np.isnan(values) if plan.storage == CORATED else values != 0
            )
            kept = rows.compress(marked) if isinstance(rows, CsrMatrix) else CsrMatrix.from_dense(marked)
            return kept.with_data(np.ones(len(kept.indices), np.float32))

        self.queries, self.targets = marks(queries), marks(searcher.targets)

    def _counted(self, common: Array, rows: Any, targets: Any) -> Array:
        if self.marks_gaps:
            common += self.width - np.diff(self.queries.indptr)[rows] - np.diff(self.targets.indptr)[targets]
        return common.astype(np.int64)

    def matrix(self, context: ExecutionContext) -> Array:
        common = np.empty((self.queries.shape[0], self.targets.shape[0]))
        Searcher(self.targets, Comparison("dot")).fill(self.queries, common, context)
        return self._counted(common, (slice(None), None), slice(None))

    def pairs(self, rows: Array, targets: Array) -> Array:
        a, b, common = self.queries.to_scipy(), self.targets.to_scipy(), np.zeros(len(rows))
        longest = max(np.diff(a.indptr).max(), np.diff(b.indptr).max(), 1)
        for block in slices(len(rows), 1 + 2**23 // longest):
            common[block] = np.diff(a[rows[block]].multiply(b[targets[block]]).indptr)
        return self._counted(common, rows, targets)


def correlation_pvalues(scores: Array, overlaps: Array) -> Array:
    """Two-sided, from Student's t with two degrees of freedom fewer than the overlap."""
    from scipy.special import betainc

    size, freedom = np.abs(scores, dtype=np.float64), np.maximum(overlaps - 2, 1)
    return np.where((overlaps > 2) | np.isnan(size), betainc(freedom / 2, 0.5, (1 - size) * (1 + size)), 1.0)
