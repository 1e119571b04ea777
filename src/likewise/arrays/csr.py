"""The sparse matrix that kernels take. It has SciPy's names, and is far cheaper to make than one of SciPy's."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
lazy from scipy import sparse

from likewise.aliases import Array, SparseArray
from likewise.arrays.ragged import indptr_of, reduce_rows, row_numbers, row_positions, stable_order
from likewise.kernels.jit import Csr, frozen
from likewise.kernels.sparse import products
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import aligned

NO_VALUES = frozen(np.empty(0, np.float32))


class CsrMatrix(Csr):
    """Compressed sparse rows over read-only arrays. Without `data` it is a pattern of positions."""

    __slots__ = ()

    @staticmethod
    def from_arrays(indptr: ArrayLike, indices: ArrayLike, data: ArrayLike, width: int) -> CsrMatrix:
        """Return a matrix over these arrays, converted to the kernels' types where they differ."""
        columns = np.asarray(indices)
        if columns.dtype == np.int32:
            columns = columns.view(np.uint32)
        return CsrMatrix(frozen(indptr, np.int64), frozen(columns, np.uint32), frozen(data), int(width))

    @staticmethod
    def pattern(indptr: ArrayLike, indices: ArrayLike, width: int) -> CsrMatrix:
        """Return positions without values, such as exclusions."""
        return CsrMatrix.from_arrays(indptr, indices, NO_VALUES, width)

    @staticmethod
    def one_hot(columns: Array, width: int) -> CsrMatrix:
        """Return a row for each column number, with a 1 there."""
        return CsrMatrix.from_arrays(np.arange(len(columns) + 1), columns, np.ones(len(columns), np.float32), width)

    @staticmethod
    def from_scipy(matrix: SparseArray) -> CsrMatrix:
        """Return a view of a SciPy CSR array in canonical form."""
        return CsrMatrix.from_arrays(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])

    @staticmethod
    def from_dense(rows: Array, present: Array | None = None) -> CsrMatrix:
        """Return the entries that a mask marks, by default the nonzeros."""
        mask = rows != 0 if present is None else present
        width = rows.shape[1]
        return CsrMatrix.from_arrays(indptr_of(mask.sum(axis=1)), np.flatnonzero(mask) % width, rows[mask], width)

    @staticmethod
    def from_coo(rows: Array, columns: Array, shape: tuple[int, int], values: Array | None = None) -> CsrMatrix:
        """Return a matrix of entries given in any order. Of repeated entries the first is kept."""
        keys = rows * np.int64(shape[1]) + columns
        order = stable_order(keys)
        order = order[np.diff(keys[order], prepend=-1) > 0]
        indptr = indptr_of(np.bincount(rows[order], minlength=shape[0]))
        return CsrMatrix.from_arrays(indptr, columns[order], NO_VALUES if values is None else values[order], shape[1])

    @staticmethod
    def from_padded(ids: Array, width: int, scores: Array | None = None) -> CsrMatrix:
        """Return the entries of a padded ranking. Of a repeated id the first is kept."""
        keys = ids.astype(np.int64)
        keys <<= 32
        keys |= np.arange(ids.shape[1])
        keys.sort()
        values = frozen(np.empty((0, 0)) if scores is None else scores, np.float32)
        return _written(len(ids), ids.size, width, scores is not None, products.gather_sorted, keys, values)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, self.width

    @property
    def nnz(self) -> int:
        return len(self.indices)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    @property
    def T(self) -> CsrMatrix:
        """The transpose, as a new matrix."""
        indptr = np.zeros(self.width + 2, np.int64)
        indices = np.empty_like(self.indices)
        data = np.empty_like(self.data)
        products.transpose(self, indptr, indices, data)
        return CsrMatrix.from_arrays(indptr[:-1], indices, data, self.shape[0])

    def copy(self) -> CsrMatrix:
        return CsrMatrix.from_arrays(self.indptr.copy(), self.indices.copy(), self.data.copy(), self.width)

    def to_scipy(self) -> SparseArray:
        """Return a SciPy CSR array that shares these read-only arrays."""
        indptr = self.indptr.astype(np.int32) if self.indptr[-1] < 2**31 else self.indptr
        stored = slice(self.indptr[0], self.indptr[-1])
        arrays = (self.data[stored], self.indices[stored].view(np.int32), indptr - indptr[0])
        return sparse.csr_array(arrays, shape=self.shape)

    def toarray(self, absent: float = 0) -> Array:
        """Return the dense matrix, with `absent` where nothing is stored."""
        dense = np.full(self.shape, absent, self.dtype)
        dense[row_numbers(self.indptr), self.indices] = self.data
        return dense

    def peaks(self) -> Array:
        """Return each row's largest entry, or 0 for an empty row."""
        return reduce_rows(np.maximum, self.indptr, self.data)

    def plus(self, other: CsrMatrix) -> CsrMatrix:
        """Return the sum of two float32 matrices of one shape, with an entry wherever either has one."""
        return _written(self.shape[0], self.nnz + other.nnz, self.width, True, products.add_rows, self, other)

    def sum(self, axis: Literal[0, 1]) -> Array:
        """Return the sums of the columns (axis 0) or of the rows (axis 1), in float64."""
        if axis == 1:
            return reduce_rows(np.add, self.indptr, self.data)
        sums = np.zeros(self.width)
        products.add_by_column(frozen(self.indices), frozen(self.data, np.result_type(self.data, np.float32)), sums)
        return sums

    def dot(self, dense: Array, context: ExecutionContext) -> Array:
        """Return self @ dense, computed on the context's threads."""
        dense = frozen(dense)
        count = len(self.indptr) - 1
        rows = self if self.data.dtype == dense.dtype else self.with_data(self.data.astype(dense.dtype))
        out = aligned((count, dense.shape[1]), dense.dtype)
        if count == 1 or context.threads == 1:
            products.add_sparse_times_dense(rows, 0, dense, out)
        else:
            blocks = context.blocks(count, (np.diff(rows.indptr) + 4) * (1 + dense.shape[1] / 24))
            context.each(blocks, lambda block: products.add_sparse_times_dense(rows, block.start, dense, out[block]))
        return out

    def with_data(self, data: Array) -> CsrMatrix:
        """Return the same positions with other values."""
        return CsrMatrix(self.indptr, self.indices, frozen(data), self.width)

    def with_width(self, width: int) -> CsrMatrix:
        """Return the matrix with exactly this many columns: later ones are dropped, or empty ones added."""
        rows = self.compress(self.indices < width) if width < self.width else self
        return CsrMatrix(rows.indptr, rows.indices, rows.data, width)

    def scaled(self, by_row: Array | None = None, by_column: Array | None = None) -> CsrMatrix:
        """Return diag(by_row) @ self @ diag(by_column), in float32."""
        values = self.data
        if by_row is not None:
            values = values * np.repeat(by_row, np.diff(self.indptr))
        if by_column is not None:
            values = values * by_column[self.indices]
        return self.with_data(values.astype(np.float32))

    def normalized(self, power: int = 2, dtype: DTypeLike = np.float32) -> CsrMatrix:
        """Return each row over its 2-norm or 1-norm, or for a power of 0 over its peak. NaN stays, and adds nothing."""
        values = np.empty(len(self.data), dtype)
        products.normalize_rows(self, power, values)
        return self.with_data(values)

    def compress(self, kept: Array) -> CsrMatrix:
        """Return the entries that a mask marks."""
        places = np.flatnonzero(kept)
        data = self.data.take(places) if len(self.data) else self.data
        return CsrMatrix.from_arrays(places.searchsorted(self.indptr), self.indices.take(places), data, self.width)

    def take_rows(self, rows: slice | Array) -> CsrMatrix:
        """Return some rows; a view, for a slice."""
        where: slice | Array
        if isinstance(rows, slice):
            indptr = self.indptr[rows.start : rows.stop + 1]
            where = slice(indptr[0], indptr[-1])
            indptr = indptr - indptr[0]
        else:
            indptr, where = row_positions(self.indptr, rows)
        data = self.data[where] if len(self.data) else self.data
        return CsrMatrix.from_arrays(indptr, self.indices[where], data, self.width)

    def replace_rows(self, count: int, places: Array, new: CsrMatrix) -> CsrMatrix:
        """Return `count` rows: the new ones at their places, and elsewhere the old ones, or empty ones past them."""
        is_old_row = np.ones(count, bool)
        is_old_row[places] = False
        lengths = np.zeros(count, np.int64)
        lengths[: self.shape[0]] = np.diff(self.indptr)
        is_kept = np.repeat(is_old_row, lengths)
        lengths[places] = np.diff(new.indptr)
        is_old = np.repeat(is_old_row, lengths)
        new = new.take_rows(np.argsort(places))
        indices = np.empty(len(is_old), np.uint32)
        data = np.empty(len(is_old), self.dtype)
        for out, old, fresh in ((indices, self.indices, new.indices), (data, self.data, new.data)):
            out[is_old] = old[is_kept]
            out[~is_old] = fresh
        return CsrMatrix.from_arrays(indptr_of(lengths), indices, data, self.width)

    def move_columns(self, places: Array, width: int) -> CsrMatrix:
        """Return the matrix with column j at places[j]. No two columns may share a place."""
        moved = CsrMatrix.from_arrays(self.indptr, places[self.indices], self.data, width)
        return moved if (np.diff(places) > 0).all() else moved.sorted_indices(ExecutionContext(threads=1))

    def sorted_indices(self, context: ExecutionContext) -> CsrMatrix:
        """Return the matrix with each row's entries in order of column."""
        indices = np.empty_like(self.indices)
        data = np.empty_like(self.data)

        def sort(block: slice) -> None:
            part = self.take_rows(block)
            order = stable_order(row_numbers(part.indptr) * np.int64(part.width) + part.indices)
            place = slice(self.indptr[block.start], self.indptr[block.stop])
            indices[place] = part.indices[order]
            data[place] = part.data[order]

        context.quiet().each(row_spans(self.indptr, 2**16), sort)
        return CsrMatrix.from_arrays(self.indptr, indices, data, self.width)

    def union(self, indptr: Array, columns: Array) -> CsrMatrix:
        """Return the pattern of these positions together with those of some ragged rows."""
        if not len(columns):
            return self
        rows = np.concatenate([row_numbers(self.indptr), row_numbers(indptr)])
        return CsrMatrix.from_coo(rows, np.concatenate([self.indices, columns]), self.shape)

    def find(self, rows: Array, columns: Array) -> Array:
        """Return where each (row, column) is stored, or -1."""
        places = np.empty(len(rows), np.int64)
        products.find_entries(self.with_data(NO_VALUES), frozen(rows, np.int64), frozen(columns, np.int64), places)
        return places

    def values_at(self, rows: Array, columns: Array) -> Array:
        """Return the value at each (row, column), or 0."""
        if not len(self.data):
            return np.zeros(len(rows), self.dtype)
        places = self.find(rows, columns)
        return np.where(places >= 0, self.data[places], 0)


def _written(
    n_rows: int, most: int, width: int, is_valued: bool, kernel: Callable[..., None], *inputs: object
) -> CsrMatrix:
    """Return the matrix of at most so many entries that a kernel writes, given its inputs and then the three arrays."""
    indptr = np.empty(n_rows + 1, np.int64)
    indices = np.empty(most, np.uint32)
    data = np.empty(most if is_valued else 0, np.float32)
    kernel(*inputs, indptr, indices, data)
    nnz = indptr.item(-1)
    return CsrMatrix(frozen(indptr), frozen(indices[:nnz]), frozen(data[:nnz]), width)


def row_spans(indptr: Array, nnz: int = 2**22) -> list[slice]:
    """Return blocks of sparse rows with about this many entries each."""
    count = len(indptr) - 1
    return slices(count, max(nnz * count // max(int(indptr[-1]), 1), 1))


def vstack(parts: Sequence[CsrMatrix]) -> CsrMatrix:
    """Return the parts' rows, one part after another."""
    indptr = indptr_of(np.concatenate([np.diff(part.indptr) for part in parts]))
    indices = np.concatenate([part.indices for part in parts])
    data = np.concatenate([part.data for part in parts])
    return CsrMatrix.from_arrays(indptr, indices, data, parts[0].width)


def hstack(parts: Sequence[CsrMatrix]) -> CsrMatrix:
    """Return the parts side by side. They have the same rows."""
    lengths = [np.diff(part.indptr) for part in parts]
    indptr = indptr_of(np.sum(lengths, axis=0))
    indices = np.empty(indptr[-1], np.uint32)
    data = np.empty(indptr[-1], parts[0].dtype)
    ends = indptr[:-1]
    width = 0
    for part, counts in zip(parts, lengths, strict=True):
        places = np.repeat(ends - part.indptr[:-1], counts) + np.arange(len(part.data))
        indices[places] = part.indices + np.uint32(width)
        data[places] = part.data
        ends = ends + counts
        width += part.width
    return CsrMatrix.from_arrays(indptr, indices, data, width)


def side_by_side(parts: Sequence[CsrMatrix], rows: int) -> CsrMatrix:
    """Return `hstack` in float32, or one empty column if there are no parts."""
    if not parts:
        return CsrMatrix.pattern(np.zeros(rows + 1), [], 1)
    return hstack([part.with_data(part.data.astype(np.float32)) for part in parts])
