"""Sparse queries against sparse targets."""

import threading
from typing import Any, Self

import numpy as np

from likewise.engine import csr
from likewise.engine.driver import Cut, Product, Rank, Scorer
from likewise.engine.run import Run
from likewise.kernels import selection, sparse
from likewise.kernels.formulas import CORRELATION, DISTANCE, Formula
from likewise.kernels.jit import Array, Csr, frozen
from likewise.kernels.sparse import SparseRows


def measured(rows: Csr, formula: Formula, weight: float) -> SparseRows:
    if formula.kind == CORRELATION:
        # Only a row without zeros can have an offset large enough to cancel, and shifting it keeps its pattern.
        counts = np.diff(rows.indptr)
        if (full := counts == rows.width).any():
            shifts = np.where(full, rows.data[np.minimum(rows.indptr[:-1], len(rows.data) - 1)], 0).astype(np.float64)
            rows = csr.with_values(rows, rows.data - np.repeat(shifts, counts))
    sizes, sums = np.empty((2, csr.height(rows)))
    sparse.measure_rows(rows, formula, weight, sizes, sums)
    return SparseRows(rows, frozen(sizes), frozen(sums))


def count_work(rows: Csr, by_column: Csr) -> Array:
    work = np.empty(csr.height(rows), np.int64)
    sparse.count_work(rows, by_column, work)
    return work


class SparseTargets:
    def __init__(self, targets: SparseRows, by_column: Csr) -> None:
        self.targets, self.by_column = targets, by_column
        self.kept = threading.local()  # scratch for single rows, which take less time than making it would

    @classmethod
    def from_rows(cls, rows: Csr, formula: Formula) -> Self:
        targets = measured(rows, formula, formula.beta)
        return cls(targets, csr.transpose(targets.rows))

    @classmethod
    def from_weights(cls, weights: Csr) -> Self:
        """The right-hand side of a plain matrix product, whose columns are the targets."""
        zeros = frozen(np.zeros(weights.width))
        return cls(SparseRows(weights, zeros, zeros), weights)

    def against(self, queries: Csr, formula: Formula, dtype: Any) -> Product:
        return SparseProduct(measured(queries, formula, formula.alpha), self, formula, dtype)


class SparseProduct(Product):
    def __init__(self, queries: SparseRows, targets: SparseTargets, formula: Formula, dtype: Any) -> None:
        self.queries, self.targets, self.by_column = queries, targets.targets, targets.by_column
        self.formula, self.dtype, self.kept = formula, dtype, targets.kept
        self.shape = (csr.height(queries.rows), self.by_column.width)
        self.products = count_work(queries.rows, self.by_column)

    def work(self) -> Array:
        return self.products + self.shape[1]

    def tasks(self, k: int, run: Run) -> tuple[list[slice], list[slice]]:
        if not k:
            return super().tasks(k, run)
        work = self.work() if self.formula.kind in (CORRELATION, DISTANCE) else self.products + (4 * k + 200)
        return run.blocks(self.shape[0], work), [slice(0, self.shape[1])]

    def scorer(self) -> Scorer:
        operands = (self.targets, self.by_column, self.formula, sparse.accumulator(self.shape[1]))

        def score(rows: slice, _: slice, out: Array) -> Array:
            sparse.all_targets(self.queries, rows.start, *operands, out)
            return out

        return score

    def ranker(self, cut: Cut) -> Rank:
        targets = self.targets
        if len(cut.allowed):
            targets = targets._replace(sizes=frozen(np.where(cut.allowed, targets.sizes, np.nan)))
        operands = (self.products, targets, self.by_column, self.formula, cut.excluded, cut.floor)
        kept, kind = vars(self.kept) if self.shape[0] == 1 else {}, np.dtype(self.dtype).char
        if (scratch := kept.get(kind)) is None:
            scratch = kept[kind] = sparse.accumulator(self.shape[1]), selection.candidates(self.shape[1], self.dtype)
        return lambda rows, _, *out: sparse.best_targets(self.queries, rows.start, rows.stop, *operands, *scratch, *out)
