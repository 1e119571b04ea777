"""Products that score each pair on its own: small inputs, few queries, and rows with missing values."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.driver import Product, ScoreBlock
from likewise.engine.sparse import count_work
from likewise.kernels.dense import incomplete, matrices, pairs
from likewise.kernels.formulas import CORRELATION, DISTANCE, Formula
from likewise.runtime.context import ExecutionContext, slices


class PairwiseProduct(Product):
    splits_targets = True

    def __init__(self, queries: Array, targets: Array, formula: Formula, dtype: Any) -> None:
        self.queries, self.targets, self.formula, self.dtype = queries, targets, formula, dtype
        self.shape = (len(queries), len(targets))
        self.met_unusual_rows = False

    def work(self) -> float:
        (rows, targets), width = self.shape, self.targets.shape[1]
        if self.formula.gaps or self.formula.kind in (CORRELATION, DISTANCE):
            return targets * (12 + width * (4 if self.formula.ranked else 0.12))
        return targets * (2 + width / 40 + (1 + width * self.targets.itemsize / 30) / min(rows, 16))

    def scorer(self) -> ScoreBlock:
        width = self.targets.shape[1]

        def score(rows: slice, part: slice, out: Array) -> Array:
            operands = (self.queries[rows], self.targets[part], self.formula)
            if self.formula.ranked:
                incomplete.score_reranked(*operands, np.empty((2, width + 1)), np.zeros(2 * width + 2, np.int64), out)
            elif pairs.score_pairs(*operands, out):
                self.met_unusual_rows = True
            return out

        return score

    def fill(self, out: Array, context: ExecutionContext) -> None:
        if self.queries is not self.targets or self.formula.alpha != self.formula.beta or len(out) <= 64:
            return super().fill(out, context)
        score = self.scorer()

        def fill_twice(tile: tuple[slice, slice]) -> None:
            out[tile] = score(*tile, np.empty_like(out[tile]))
            matrices.mirror_tile(out, tile[0].start, tile[0].stop, tile[1].start, tile[1].stop)

        spans = slices(len(out), 64)
        return context.each([(rows, part) for at, rows in enumerate(spans) for part in spans[at:]], fill_twice)


class CoratedTargets:
    """Sparse rows in which an absent entry is missing, not zero."""

    def __init__(self, rows: CsrMatrix) -> None:
        self.by_column = rows.T

    def against(self, queries: CsrMatrix, formula: Formula, dtype: Any) -> Product:
        return CoratedProduct(queries, self.by_column, formula, dtype)


class CoratedProduct(Product):
    def __init__(self, queries: CsrMatrix, by_column: CsrMatrix, formula: Formula, dtype: Any) -> None:
        self.queries, self.by_column, self.formula, self.dtype = queries, by_column, formula, dtype
        self.shape = (queries.shape[0], by_column.width)
        self.products = count_work(queries, by_column)

    def work(self) -> Array:
        return 4 * self.products + 8 * self.shape[1]

    def scorer(self) -> ScoreBlock:
        ends, shared = np.empty(self.shape[1], np.int64), np.empty((2, self.products.max(initial=0)))
        tally = np.zeros(2 * self.queries.width + 2, np.int64)
        operands = (self.by_column, self.formula, ends, shared, tally)

        def score(rows: slice, _: slice, out: Array) -> Array:
            incomplete.score_corated(self.queries, rows.start, *operands, out)
            return out

        return score
