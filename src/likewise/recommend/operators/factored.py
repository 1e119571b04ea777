"""Weights of low rank."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix
from likewise.engine.dense import DenseTargets
from likewise.engine.driver import Product, TopKSpec
from likewise.engine.multiplying import TILES, Multiplier
from likewise.engine.sums import SumProduct, SumTargets
from likewise.kernels.formulas import Formula
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import products
from likewise.persist.validation import require, require_array
from likewise.recommend.operators.base import SERIAL, Operator, Signals
from likewise.recommend.operators.dense import Dense
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned_copy

_DOT = Formula()
_BANDS = ("score", "first_half", "first_quarter", "first_eighth", "first_sixteenth")


@dataclass(eq=False)
class Factored(Operator):
    """W = sources @ targets.T."""

    sources: Array
    targets: Array
    is_projection = True
    least_similarity = 1e-6  # smoothing leaves rounding noise where there is no likeness at all

    def __post_init__(self) -> None:
        require_array(self.sources, None, None)
        require_array(self.targets, None, self.sources.shape[1])
        require(self.sources.shape[1], "factors of rank 0")

    @classmethod
    def of(cls, sources: Array, targets: Array) -> Factored:
        """Return the operator of any two matrices, copied into the kernels' layout."""
        return cls(frozen(aligned_copy(sources, np.float32)), frozen(targets, np.float32))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sources), len(self.targets)

    @property
    def T(self) -> Factored:
        return Factored(self.targets, self.sources)

    @property
    def work(self) -> float:
        return self.targets.size / 100

    @property
    def embedding(self) -> Array:
        """The leading factors. The later half of a long spectrum is mostly noise."""
        return self.targets[:, : max(self.targets.shape[1] // 2, 64)]

    @cached_property
    def _columns(self) -> DenseTargets:
        return DenseTargets(frozen(self.targets), _DOT, reused=True)

    @cached_property
    def _rows(self) -> DenseTargets:
        return DenseTargets(frozen(self.sources), _DOT, reused=True)

    @cached_property
    def _bytes(self) -> SumTargets:
        return SumTargets(frozen(self.targets), TILES[0], SERIAL)

    @cached_property
    def _multiplier(self) -> Multiplier:
        return Multiplier(self.targets, SERIAL)

    def apply(self, block: Matrix) -> Matrix:
        return Dense(self.sources).apply(block) @ self.targets.T

    def write(self, rows: CsrMatrix, out: Array) -> None:
        vectors = rows.dot(self.sources, SERIAL)
        self._multiplier.write(vectors, out, slice(0, len(out)), slice(0, len(self.targets)))

    def top_k(self, rows: CsrMatrix, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return self.scores_of(rows.dot(self.sources, context)).best(spec, context)

    def top_k_plus(
        self, rest: Operator, rows: CsrMatrix, spec: TopKSpec, context: ExecutionContext
    ) -> tuple[Array, Array] | None:
        if not TILES:
            return None

        def add(block: slice, out: Array) -> None:
            rest.add(rows.take_rows(block), out)

        vectors = frozen(rows.dot(self.sources, context.quiet()))
        with serial_blas():
            return SumProduct(vectors, self._bytes, add, rest.work).best(spec, context)

    def scores_of(self, vectors: Array) -> Product:
        """Return vectors @ targets.T."""
        return self._columns.against(frozen(vectors), _DOT, np.float32)

    def similarity_to_rows(self, queries: CsrMatrix, context: ExecutionContext) -> Product:
        """Return the products of the queries, at unit length, with W's rows."""
        return self._rows.against(frozen(queries.normalized().dot(self.targets, context)), _DOT, np.float32)

    def signals(self, histories: CsrMatrix, rows: Array, items: Array, context: ExecutionContext) -> Signals:
        """Return the score, and what the first half, quarter, eighth and sixteenth of the factors make of it."""
        vectors = histories.dot(self.sources, context)
        edges = [0, *(self.sources.shape[1] >> shift for shift in reversed(range(len(_BANDS))))]
        bands = [pair_products(vectors, rows, self.targets, items, context, band) for band in itertools.pairwise(edges)]
        return dict(zip(_BANDS, np.cumsum(bands, axis=0)[::-1], strict=True))

    def values_at(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
        return pair_products(self.sources, sources, self.targets, targets, context)


def pair_products(
    a: Array, rows_a: Array, b: Array, rows_b: Array, context: ExecutionContext, band: tuple[int, int] | None = None
) -> Array:
    """Return the inner product of a[rows_a[p]] and b[rows_b[p]] for each p, over a band of columns or all."""
    first, last = band or (0, a.shape[1])
    a, b = frozen(a), frozen(b)
    rows_a, rows_b = frozen(rows_a, np.int64), frozen(rows_b, np.int64)
    out = np.empty(len(rows_a), np.float32)

    def multiply(pairs: slice) -> None:
        products.pair_products(a, rows_a[pairs], b, rows_b[pairs], first, last, out[pairs])

    context.each(context.blocks(len(out), 5 + (last - first) / 6), multiply)
    return out
