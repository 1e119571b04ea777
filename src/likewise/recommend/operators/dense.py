"""Weights that are stored whole, and a diagonal."""

from dataclasses import dataclass
from functools import partial

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, as_dense
from likewise.engine.driver import TopKSpec, top_k_of_weights
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import products
from likewise.persist.validation import require_array
from likewise.recommend.operators.base import SERIAL, Operator
from likewise.runtime.context import ExecutionContext


@dataclass(eq=False)
class Dense(Operator):
    matrix: Array
    block_rows = 2  # each history reads its own rows of W, so a larger block would only leave the cache

    def __post_init__(self) -> None:
        require_array(self.matrix, None, None)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def T(self) -> Dense:
        return Dense(self.matrix.T)

    @property
    def work(self) -> float:
        return self.matrix.size / 100

    def apply(self, block: Matrix) -> Array:
        if isinstance(block, CsrMatrix) and self.matrix.flags.c_contiguous:
            return block.dot(self.matrix, SERIAL)
        return as_dense(block) @ self.matrix

    def add(self, rows: CsrMatrix, out: Array) -> None:
        products.add_sparse_times_dense(rows, 0, frozen(self.matrix), out)

    def top_k(self, rows: CsrMatrix, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return top_k_of_weights(context, rows, self.matrix, spec, partial(super().top_k, rows, spec, context))

    def values_at(self, sources: Array, targets: Array, context: ExecutionContext) -> Array:
        return self.matrix[sources, targets]


@dataclass(eq=False)
class Diagonal(Operator):
    values: Array

    def __post_init__(self) -> None:
        require_array(self.values, None)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), len(self.values)

    @property
    def T(self) -> Diagonal:
        return self

    @property
    def work(self) -> float:
        return len(self.values) / 4

    def apply(self, block: Matrix) -> Matrix:
        return block.scaled(by_column=self.values) if isinstance(block, CsrMatrix) else block * self.values
