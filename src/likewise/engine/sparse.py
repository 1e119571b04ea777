"""Sparse queries against sparse targets."""

import threading
from typing import Any, Self

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.driver import Product, RankBlock, ScoreBlock, TopKSpec
from likewise.kernels import selection
from likewise.kernels.formulas import CORRELATION, DISTANCE, Formula
from likewise.kernels.jit import Csr, frozen
from likewise.kernels.sparse import accumulate
from likewise.kernels.sparse.accumulate import SparseRows
from likewise.runtime.context import ExecutionContext


def measured(rows: CsrMatrix, formula: Formula, weight: float) -> SparseRows:
    if formula.kind == CORRELATION:
        # Only a row without zeros can have an offset large enough to cancel, and shifting it keeps its pattern.
        counts = np.diff(rows.indptr)
        if (full := counts == rows.width).any():
            shifts = np.where(full, rows.data[np.minimum(rows.indptr[:-1], len(rows.data) - 1)], 0).astype(np.float64)
            rows = rows.with_data(rows.data - np.repeat(shifts, counts))
    sizes, sums = np.empty((2, rows.shape[0]))
    accumulate.measure_rows(rows, formula, weight, sizes, sums)
    return SparseRows(rows, frozen(sizes), frozen(sums))


def count_work(rows: Csr, by_column: CsrMatrix) -> Array:
    work = np.empty(len(rows.indptr) - 1, np.int64)
    accumulate.count_work(rows, by_column, work)
    return work


class SparseTargets:
    def __init__(self, targets: SparseRows, by_column: CsrMatrix) -> None:
        self.targets, self.by_column = targets, by_column
        self.kept = threading.local()  # scratch for single rows, which take less time than making it would

    @classmethod
    def from_rows(cls, rows: CsrMatrix, formula: Formula) -> Self:
        targets = measured(rows, formula, formula.beta)
        return cls(targets, CsrMatrix(*targets.rows).T)

    @classmethod
    def from_weights(cls, weights: CsrMatrix) -> Self:
        """The right-hand side of a plain matrix product, whose columns are the targets."""
        zeros = frozen(np.zeros(weights.width))
        return cls(SparseRows(weights, zeros, zeros), weights)

    def against(self, queries: CsrMatrix, formula: Formula, dtype: Any) -> Product:
        return SparseProduct(measured(queries, formula, formula.alpha), self, formula, dtype)


class SparseProduct(Product):
    def __init__(self, queries: SparseRows, targets: SparseTargets, formula: Formula, dtype: Any) -> None:
        self.queries, self.targets, self.by_column = queries, targets.targets, targets.by_column
        self.formula, self.dtype, self.kept = formula, dtype, targets.kept
        self.shape = (len(queries.sizes), self.by_column.width)
        self.products = count_work(queries.rows, self.by_column)

    def work(self) -> Array:
        return self.products + self.shape[1]

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        if not k:
            return super().tasks(k, context)
        work = self.work() if self.formula.kind in (CORRELATION, DISTANCE) else self.products + (4 * k + 200)
        return context.blocks(self.shape[0], work), [slice(0, self.shape[1])]

    def scorer(self) -> ScoreBlock:
        operands = (self.targets, self.by_column, self.formula, accumulate.accumulator(self.shape[1]))

        def score(rows: slice, _: slice, out: Array) -> Array:
            accumulate.all_targets(self.queries, rows.start, *operands, out)
            return out

        return score

    def ranker(self, spec: TopKSpec) -> RankBlock:
        targets = self.targets
        if len(spec.allowed):
            targets = targets._replace(sizes=frozen(np.where(spec.allowed, targets.sizes, np.nan)))
        operands = (self.products, targets, self.by_column, self.formula, spec.excluded, spec.floor)
        kept, kind = vars(self.kept) if self.shape[0] == 1 else {}, np.dtype(self.dtype).char
        if (scratch := kept.get(kind)) is None:
            scratch = kept[kind] = (
                accumulate.accumulator(self.shape[1]),
                selection.candidates(self.shape[1], self.dtype),
            )
        return lambda rows, _, *out: accumulate.best_targets(
            self.queries, rows.start, rows.stop, *operands, *scratch, *out
        )
