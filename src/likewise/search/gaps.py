"""How much overlap a score needs where values are missing."""

import math

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, each_block
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix
from likewise.arrays.ragged import row_numbers
from likewise.engine.driver import ScoreBlock
from likewise.engine.pairwise import PairwiseProduct
from likewise.kernels.formulas import Formula
from likewise.runtime.context import slices


def default_min_overlap(targets: AnyMatrix, corated: bool) -> int:
    """Return the overlap that keeps chance from filling a ranking of correlations: any two columns correlate fully.

    It is half of what the median row holds, at least 3 and at most 10, but never more than all the columns.
    """
    width = targets.shape[1]
    held = np.concatenate(list(each_block(targets, _count_stored if corated else _count_present)))
    half = math.ceil(np.median(held) / 2)
    return min(max(half, 3), 10, max(width, 2))


def _count_present(rows: Matrix) -> Array:
    """Return how many of each row's values are not NaN."""
    count, width = rows.shape
    if isinstance(rows, CsrMatrix):
        return width - np.bincount(row_numbers(rows.indptr)[np.isnan(rows.data)], minlength=count)
    return np.concatenate([width - np.isnan(rows[span]).sum(axis=1) for span in slices(count, 1 + 2**22 // width)])


def _count_stored(rows: Matrix) -> Array:
    """Return the same where what a sparse row lacks is missing too."""
    if not isinstance(rows, CsrMatrix):
        return _count_present(rows)
    return _count_present(rows) - (rows.width - np.diff(rows.indptr))


class MixedProduct(PairwiseProduct):
    """Dense rows of which some have gaps, under a `min_overlap` that for complete rows counts common nonzeros.

    The kernel counts the columns that both rows have. So a pair of complete rows is judged again, as it would be alone.
    """

    def __init__(self, queries: Array, targets: Array, formula: Formula, dtype: DTypeLike) -> None:
        super().__init__(queries, targets, formula, dtype)
        self.complete_queries = ~np.isnan(queries).any(axis=1)
        self.complete_targets = ~np.isnan(targets).any(axis=1)
        self.nonzero_targets = (targets != 0).astype(np.float32)

    def block_scorer(self) -> ScoreBlock:
        score_shared = super().block_scorer()

        def score(rows: slice, part: slice, out: Array) -> Array:
            out = score_shared(rows, part, out)
            complete = np.flatnonzero(self.complete_queries[rows])
            common = (self.queries[rows][complete] != 0).astype(np.float32) @ self.nonzero_targets[part].T
            falls_short = (common < self.formula.min_overlap) & self.complete_targets[part]
            verdict = np.where(common == 0, self.formula.disjoint, np.nan)
            out[complete] = np.where(falls_short, verdict, out[complete])
            return out

        return score
