"""A matrix X as the SVD needs it: tall, safely scaled, and able to apply its Gram operator X.T @ X."""

from functools import singledispatch
from typing import cast

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, each_block, fetch_rows, indptr_if_sparse, map_blocks
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, as_dense, is_sparse, max_abs, stored_values
from likewise.runtime.context import ExecutionContext, slices


def gram_of(rows: Matrix) -> Array:
    """Return rows.T @ rows, dense and in float64."""
    if isinstance(rows, CsrMatrix):
        matrix = rows.to_scipy().astype(np.float64)
        return (matrix.T @ matrix).toarray()
    block = rows.astype(np.float64)
    return block.T @ block


def product(rows: Matrix, block: Array, context: ExecutionContext) -> Array:
    """Return rows @ block, computed on the context's threads."""
    if isinstance(rows, CsrMatrix):
        return rows.dot(block, context)
    out = np.empty((len(rows), block.shape[1]), block.dtype)
    spans = slices(len(rows), max(64, 2**21 // rows.shape[1]))
    context.each(spans, lambda span: np.matmul(rows[span], block, out=out[span]))
    return out


def _safe_scale(peak: float) -> float:
    """Return a power of two to divide by, so that squares stay in range."""
    return 1.0 if peak == 0 or 1e-4 < peak < 1e4 else 2.0 ** np.frexp(peak)[1]


def _divided(rows: Matrix, scale: float) -> Matrix:
    values = (stored_values(rows) / np.float64(scale)).astype(rows.dtype)
    return rows.with_data(values) if isinstance(rows, CsrMatrix) else values


class GramOperator:
    """X is the matrix over `scale`, or if it `is_flipped` the transpose of that, so that it is never wide.

    `forward` is X and `backward` is X.T. A back end's subclass multiplies by them in its own way.
    """

    def __init__(self, matrix: AnyMatrix, context: ExecutionContext) -> None:
        self.context = context.quiet()
        self.dtype = matrix.dtype
        self.is_sparse = is_sparse(matrix)
        self.scale = _safe_scale(max(each_block(matrix, max_abs)))
        if self.scale != 1:
            matrix = map_blocks(matrix, _divided, scale=self.scale)
        self.is_flipped = matrix.shape[0] < matrix.shape[1]
        self.forward: AnyMatrix = matrix.T if self.is_flipped else matrix
        self.backward: AnyMatrix = matrix if self.is_flipped else matrix.T
        self.rows: int = max(matrix.shape)
        self.columns: int = min(matrix.shape)
        indptr = indptr_if_sparse(matrix)
        self.nnz = self.rows * self.columns if indptr is None else int(indptr[-1] - indptr[0])

    def times(self, block: Array) -> Array:
        """Return X @ block."""
        return product(cast("Matrix", self.forward), block, self.context)

    def gram_times(self, block: Array) -> Array:
        """Return X.T @ X @ block."""
        return product(cast("Matrix", self.backward), self.times(block), self.context)

    def gram(self) -> Array:
        """Return X.T @ X, in float64."""
        if isinstance(self.forward, CsrMatrix):
            return gram_of(self.forward)
        total = np.zeros((self.columns, self.columns))
        for rows in slices(self.rows, max(256, 2**22 // self.columns)):
            total += gram_of(fetch_rows(self.forward, rows))
        return total

    def whole(self) -> Array:
        """Return X, dense and in float64."""
        return as_dense(fetch_rows(self.forward, slice(0, self.rows))).astype(np.float64)


class CenteredGram(GramOperator):
    """X is a sparse matrix less its columns' means. They are taken off each product, so that it stays sparse."""

    def __init__(self, matrix: AnyMatrix, means: Array, context: ExecutionContext) -> None:
        super().__init__(matrix, context)
        outer: tuple[Array, Array] = (np.ones(matrix.shape[0]), means / self.scale)
        self.long, self.short = (outer[1], outer[0]) if self.is_flipped else outer

    def times(self, block: Array) -> Array:
        image = super().times(block)
        weights = (self.short @ block).astype(image.dtype)
        for rows in slices(self.rows, 4096):
            image[rows] -= np.outer(self.long[rows].astype(image.dtype), weights)
        return image

    def gram_times(self, block: Array) -> Array:
        image = self.times(block)
        back = product(cast("Matrix", self.backward), image, self.context)
        back -= np.outer(self.short, np.einsum("i,ij->j", self.long, image))
        return back

    def gram(self) -> Array:
        mixed = np.outer(cast("CsrMatrix", self.backward).to_scipy() @ self.long, self.short)
        return super().gram() - mixed - mixed.T + (self.long @ self.long) * np.outer(self.short, self.short)

    def whole(self) -> Array:
        return super().whole() - np.outer(self.long, self.short)


@singledispatch
def gram_operator(context: ExecutionContext, matrix: AnyMatrix) -> GramOperator:
    """Return a matrix's operator, which multiplies where the context says."""
    return GramOperator(matrix, context)


class DeflatedGram:
    """The Gram operator of what a matrix holds beyond some known right singular vectors."""

    dtype = np.dtype(np.float64)

    def __init__(self, operator: GramOperator, known: Array) -> None:
        self.operator = operator
        self.known = known
        self.is_sparse = operator.is_sparse
        self.columns = operator.columns

    def _deflated(self, block: Array) -> Array:
        return block - self.known @ (self.known.T @ block)

    def gram_times(self, block: Array) -> Array:
        """Return the operator's image of a block."""
        image = self.operator.gram_times(self._deflated(block))
        return self._deflated(self._deflated(image))  # once would leave rounding as large as the faint values

    def gram(self) -> Array:
        """Return the operator as a matrix."""
        identity_bands = (
            np.eye(self.columns, band.stop - band.start, -band.start) for band in slices(self.columns, 64)
        )
        return np.hstack([self.gram_times(band) for band in identity_bands])
