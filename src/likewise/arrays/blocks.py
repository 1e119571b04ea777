"""A matrix whose rows are held elsewhere, in blocks."""

from collections.abc import Callable, Iterator
from typing import Literal, Protocol, Self

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix
from likewise.runtime.context import ExecutionContext


class RowBlocks(Protocol):
    """Blocks of rows that a back end holds, under the names of `CsrMatrix`. Only sparse ones have an `indptr`."""

    @property
    def indptr(self) -> Array: ...

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def T(self) -> Self: ...

    def scaled(self, by_row: Array | None = None, by_column: Array | None = None) -> Self: ...

    def sum(self, axis: Literal[0, 1]) -> Array: ...

    @property
    def dtype(self) -> np.dtype: ...

    def map(self, function: Callable[..., object], **constants: object) -> Self:
        """Return the blocks that a function makes of these, held in the same place."""

    def each[Result](self, function: Callable[..., Result], **constants: object) -> Iterator[Result]:
        """Yield what a function makes of each block, in order, in this process."""

    def on_blocks[Result](
        self, function: Callable[..., Result], shared: tuple[object, ...], by_row: tuple[Array, ...]
    ) -> Iterator[tuple[slice, Result]]:
        """Do as the function of this name does, where the blocks are held."""

    def collect(self) -> CsrMatrix:
        """Return the whole sparse matrix, mapped from temporary files."""

    def take_rows(self, rows: slice | Array) -> Matrix:
        """Return some rows, fetched into this process."""


type AnySparse = CsrMatrix | RowBlocks
"""Code that uses only what the two have in common runs here or on a cluster."""
type AnyMatrix = Matrix | RowBlocks
"""A dense or sparse matrix, here or in blocks. To the functions below, one that is here is a single block."""


def map_blocks(matrix: AnyMatrix, function: Callable[..., Matrix], **constants: object) -> AnyMatrix:
    """Return the matrix that a function makes of each block of rows, held where this one is."""
    if isinstance(matrix, (np.ndarray, CsrMatrix)):
        return function(matrix, **constants)
    return matrix.map(function, **constants)


def each_block[Result](matrix: AnyMatrix, function: Callable[..., Result]) -> Iterator[Result]:
    """Yield what a function makes of each block of rows."""
    if isinstance(matrix, (np.ndarray, CsrMatrix)):
        return iter([function(matrix)])
    return matrix.each(function)


def on_blocks[Result](
    matrix: AnyMatrix,
    function: Callable[..., Result],
    context: ExecutionContext,
    shared: tuple[object, ...],
    by_row: tuple[Array, ...],
) -> Iterator[tuple[slice, Result]]:
    """Yield each block's rows, with `function(block, context, *shared, *by_row)` for those rows' part of `by_row`.

    The function may work in place on that part, and return it.
    """
    if isinstance(matrix, (np.ndarray, CsrMatrix)):
        return iter([(slice(0, matrix.shape[0]), function(matrix, context, *shared, *by_row))])
    return matrix.on_blocks(function, shared, by_row)


def fetch_rows(matrix: AnyMatrix, rows: slice | Array) -> Matrix:
    """Return some rows in this process; a view, for a slice of a matrix that is here."""
    return matrix[rows] if isinstance(matrix, np.ndarray) else matrix.take_rows(rows)


def indptr_if_sparse(matrix: AnyMatrix) -> Array | None:
    """Return where each row's entries start, or None for a dense matrix."""
    return getattr(matrix, "indptr", None)


def row_sizes(matrix: AnyMatrix) -> Array:
    """Return about how many bytes each row takes."""
    indptr = indptr_if_sparse(matrix)
    if indptr is None:
        return np.full(matrix.shape[0], matrix.shape[1] * matrix.dtype.itemsize)
    return 8 * np.diff(indptr)
