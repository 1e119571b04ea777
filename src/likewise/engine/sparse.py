"""Sparse queries against sparse targets."""

import threading
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.driver import Product, RankBlock, ScoreBlock, TopKSpec
from likewise.kernels import selection
from likewise.kernels.formulas import CORRELATION, DISTANCE, Formula
from likewise.kernels.jit import Csr, frozen
from likewise.kernels.selection import CandidateBuffer
from likewise.kernels.sparse import accumulate
from likewise.kernels.sparse.accumulate import Accumulator, SparseRows
from likewise.runtime.context import ExecutionContext


def with_stats(rows: CsrMatrix, formula: Formula, weight: float) -> SparseRows:
    """Return the rows with what the formula needs of each. `weight` is its alpha or its beta."""
    if formula.kind == CORRELATION:
        # Only a row without zeros can have an offset large enough to cancel, and shifting it keeps its pattern.
        counts = np.diff(rows.indptr)
        is_full = counts == rows.width
        if is_full.any():
            firsts = rows.data[np.minimum(rows.indptr[:-1], len(rows.data) - 1)]
            shifts = np.where(is_full, firsts, 0).astype(np.float64)
            rows = rows.with_data(rows.data - np.repeat(shifts, counts))
    sizes, sums = np.empty((2, rows.shape[0]))
    accumulate.summarize_rows(rows, formula, weight, sizes, sums)
    return SparseRows(rows, frozen(sizes), frozen(sums))


def count_work(rows: Csr, by_column: CsrMatrix) -> Array:
    """Return the number of multiplications that each row needs."""
    work = np.empty(len(rows.indptr) - 1, np.int64)
    accumulate.count_work(rows, by_column, work)
    return work


class SparseTargets:
    """Sparse rows to search, with their transpose, which is an inverted index."""

    def __init__(self, targets: SparseRows, by_column: CsrMatrix) -> None:
        self.targets = targets
        self.by_column = by_column
        self.kept = threading.local()  # scratch for single rows, which take less time than making it would

    @classmethod
    def from_rows(cls, rows: CsrMatrix, formula: Formula) -> Self:
        """Return targets that are compared under a formula."""
        targets = with_stats(rows, formula, formula.beta)
        return cls(targets, CsrMatrix(*targets.rows).T)

    @classmethod
    def from_weights(cls, weights: CsrMatrix) -> Self:
        """Return the right-hand side of a plain matrix product, whose columns are the targets."""
        zeros = frozen(np.zeros(weights.width))
        return cls(SparseRows(weights, zeros, zeros), weights)

    def against(self, queries: CsrMatrix, formula: Formula, dtype: DTypeLike) -> Product:
        """Return the product of some queries with these targets."""
        return SparseProduct(with_stats(queries, formula, formula.alpha), self, formula, dtype)


class SparseProduct(Product):
    """Sparse rows, of which only the pairs that share a column cost any work."""

    def __init__(self, queries: SparseRows, targets: SparseTargets, formula: Formula, dtype: DTypeLike) -> None:
        self.queries = queries
        self.targets = targets.targets
        self.by_column = targets.by_column
        self.formula = formula
        self.dtype = dtype
        self.kept = targets.kept
        self.shape = (len(queries.sizes), self.by_column.width)
        self.products = count_work(queries.rows, self.by_column)

    def work(self) -> Array:
        return self.products + self.shape[1]

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        if not k:
            return super().tasks(k, context)
        work = self.work() if self.formula.kind in (CORRELATION, DISTANCE) else self.products + (4 * k + 200)
        return context.blocks(self.shape[0], work), [slice(0, self.shape[1])]

    def block_scorer(self) -> ScoreBlock:
        operands = (self.targets, self.by_column, self.formula, accumulate.accumulator(self.shape[1]))

        def score(rows: slice, _: slice, out: Array) -> Array:
            accumulate.all_targets(self.queries, rows.start, *operands, out)
            return out

        return score

    def block_ranker(self, spec: TopKSpec) -> RankBlock:
        targets = self.targets
        if len(spec.allowed):
            targets = targets._replace(sizes=frozen(np.where(spec.allowed, targets.sizes, np.nan)))
        operands = (self.products, targets, self.by_column, self.formula, spec.excluded, spec.floor)
        scratch = self._scratch()

        def rank(rows: slice, _: slice, scores: Array, ids: Array) -> None:
            accumulate.best_targets(self.queries, rows.start, rows.stop, *operands, *scratch, scores, ids)

        return rank

    def _scratch(self) -> tuple[Accumulator, CandidateBuffer]:
        """Return scratch space for this thread. That of a single query is kept for the next."""
        kept = vars(self.kept) if self.shape[0] == 1 else {}
        kind = np.dtype(self.dtype).char
        if kind not in kept:
            kept[kind] = accumulate.accumulator(self.shape[1]), selection.candidates(self.shape[1], self.dtype)
        return kept[kind]
