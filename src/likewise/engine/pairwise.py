"""Products that score each pair on its own: small inputs, few queries, and rows with missing values."""

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.driver import Product, ScoreBlock
from likewise.engine.sparse import count_work
from likewise.kernels.dense import incomplete, matrices, narrow, pairs
from likewise.kernels.formulas import CORRELATION, DISTANCE, HAMMING, MANHATTAN, Formula
from likewise.runtime.context import ExecutionContext, slices


def is_narrow(formula: Formula, width: int) -> bool:
    """Return whether rows are scored across the targets, by a kernel that takes their values on trust."""
    return formula.own_loop in (MANHATTAN, HAMMING) and not formula.gaps and width <= narrow.WIDEST


class PairwiseProduct(Product):
    """Dense rows, scored pair by pair.

    `met_unusual_rows` is set once it has scored a row with NaN, an infinity or a magnitude that needs care.
    """

    splits_targets = True

    def __init__(self, queries: Array, targets: Array, formula: Formula, dtype: DTypeLike) -> None:
        self.queries = queries
        self.targets = targets
        self.formula = formula
        self.dtype = dtype
        self.shape = (len(queries), len(targets))
        self.met_unusual_rows = False

    def work(self) -> float:
        rows, targets = self.shape
        width = self.targets.shape[1]
        if is_narrow(self.formula, width):
            return targets * (1 + width / 8)
        if self.formula.gaps or self.formula.kind in (CORRELATION, DISTANCE):
            return targets * (12 + width * (0.12 if not self.formula.ranked else 25 if self.formula.own_loop else 4))
        return targets * (2 + width / 40 + (1 + width * self.targets.itemsize / 30) / min(rows, 16))

    def block_scorer(self) -> ScoreBlock:
        width = self.targets.shape[1]

        def score(rows: slice, part: slice, out: Array) -> Array:
            operands = (self.queries[rows], self.targets[part], self.formula)
            if self.formula.ranked:
                shared = np.empty((2, width + 1))
                counts = incomplete.counters(width)
                incomplete.score_reranked(*operands, shared, counts, out)
            elif is_narrow(self.formula, width):
                narrow.score_narrow(*operands, out)
            elif pairs.score_pairs(*operands, out):
                self.met_unusual_rows = True
            return out

        return score

    def fill(self, out: Array, context: ExecutionContext) -> None:
        is_symmetric = self.queries is self.targets and self.formula.alpha == self.formula.beta
        if not is_symmetric or len(out) <= 64 or is_narrow(self.formula, self.targets.shape[1]):
            super().fill(out, context)
            return
        score = self.block_scorer()

        def fill_and_mirror(tile: tuple[slice, slice]) -> None:
            rows, part = tile
            out[tile] = score(rows, part, np.empty_like(out[tile]))
            matrices.mirror_tile(out, rows.start, rows.stop, part.start, part.stop)

        spans = slices(len(out), 64)
        context.each([(rows, part) for at, rows in enumerate(spans) for part in spans[at:]], fill_and_mirror)


class CoratedTargets:
    """Sparse rows in which an absent entry is missing, not zero."""

    def __init__(self, rows: CsrMatrix) -> None:
        self.by_column = rows.T

    def against(self, queries: CsrMatrix, formula: Formula, dtype: DTypeLike) -> Product:
        """Return the product of some queries with these targets."""
        return CoratedProduct(queries, self.by_column, formula, dtype)


class CoratedProduct(Product):
    """Sparse rows, each pair scored on the columns that both have."""

    def __init__(self, queries: CsrMatrix, by_column: CsrMatrix, formula: Formula, dtype: DTypeLike) -> None:
        self.queries = queries
        self.by_column = by_column
        self.formula = formula
        self.dtype = dtype
        self.shape = (queries.shape[0], by_column.width)
        self.products = count_work(queries, by_column)

    def work(self) -> Array:
        return 4 * self.products + 8 * self.shape[1]

    def block_scorer(self) -> ScoreBlock:
        ends = np.empty(self.shape[1], np.int64)
        shared = np.empty((2, self.products.max(initial=0)))
        counts = incomplete.counters(self.queries.width)
        operands = (self.by_column, self.formula, ends, shared, counts)

        def score(rows: slice, _: slice, out: Array) -> Array:
            incomplete.score_corated(self.queries, rows.start, *operands, out)
            return out

        return score
