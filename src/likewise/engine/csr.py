"""Light sparse matrices for the kernels: making a SciPy one costs more than a small search."""

from typing import Any

import numpy as np

from likewise.engine.run import Run
from likewise.kernels import products
from likewise.kernels.jit import Array, Csr, frozen

NO_VALUES = frozen(np.empty(0, np.float32))


def csr(indptr: Any, indices: Any, data: Any, width: int) -> Csr:
    indices = np.asarray(indices)
    indices = indices.view(np.uint32) if indices.dtype == np.int32 else indices
    return Csr(frozen(indptr, np.int64), frozen(indices, np.uint32), frozen(data), int(width))


def from_scipy(matrix: Any) -> Csr:
    """From a CSR array in canonical form."""
    return csr(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])


def to_scipy(rows: Csr) -> Any:
    from scipy import sparse

    indptr = rows.indptr.astype(np.int32) if rows.indptr[-1] < 2**31 else rows.indptr
    stored = slice(rows.indptr[0], rows.indptr[-1])
    arrays = (rows.data[stored], rows.indices[stored].view(np.int32), indptr - indptr[0])
    return sparse.csr_array(arrays, shape=(height(rows), rows.width))


def from_dense(rows: Array, present: Array | None = None) -> Csr:
    present = rows != 0 if present is None else present
    return csr(starts(present.sum(axis=1)), np.flatnonzero(present) % rows.shape[1], rows[present], rows.shape[1])


def to_dense(rows: Csr, absent: float = 0) -> Array:
    dense = np.full((height(rows), rows.width), absent, rows.data.dtype)
    dense[row_numbers(rows.indptr), rows.indices] = rows.data
    return dense


def move_columns(rows: Csr, places: Array, width: int) -> Csr:
    """Column j becomes column places[j]. No two may share a place."""
    moved = csr(rows.indptr, places[rows.indices], rows.data, width)
    return moved if (np.diff(places) > 0).all() else transpose(transpose(moved))


def pattern(indptr: Any, indices: Any, width: int) -> Csr:
    """Positions without values, such as exclusions."""
    return csr(indptr, indices, NO_VALUES, width)


def starts(counts: Array) -> Array:
    """The index pointer of rows with these lengths."""
    indptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=indptr[1:])
    return indptr


def height(rows: Csr | Array) -> int:
    return len(rows.indptr) - 1 if isinstance(rows, Csr) else len(rows)


def row_numbers(indptr: Array) -> Array:
    """The row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))


def positions(indptr: Array, chosen: Array) -> tuple[Array, Array]:
    """The index pointer of the chosen rows alone, and where their entries lie now."""
    counts = indptr[chosen + 1] - indptr[chosen]
    taken = starts(counts)
    return taken, np.repeat(indptr[chosen] - taken[:-1], counts) + np.arange(taken[-1])


def take(rows: Any, chosen: slice | Array) -> Any:
    """Some rows of a dense or sparse matrix; a view, for a slice."""
    if not isinstance(rows, Csr):
        return rows[chosen]
    where: slice | Array
    if isinstance(chosen, slice):
        indptr = rows.indptr[chosen.start : chosen.stop + 1]
        where, indptr = slice(indptr[0], indptr[-1]), indptr - indptr[0]
    else:
        indptr, where = positions(rows.indptr, chosen)
    return csr(indptr, rows.indices[where], rows.data[where] if len(rows.data) else rows.data, rows.width)


def stack(parts: list[Csr]) -> Csr:
    indptr = starts(np.concatenate([np.diff(part.indptr) for part in parts]))
    indices, data = np.concatenate([part.indices for part in parts]), np.concatenate([part.data for part in parts])
    return csr(indptr, indices, data, parts[0].width)


def keep(rows: Csr, kept: Array) -> Csr:
    """The entries that a mask marks."""
    return csr(starts(kept)[rows.indptr], rows.indices[kept], rows.data[kept] if len(rows.data) else rows.data, rows.width)


def with_values(rows: Csr, data: Array) -> Csr:
    return rows._replace(data=frozen(data))


def transpose(rows: Csr) -> Csr:
    indptr, indices, data = np.zeros(rows.width + 2, np.int64), np.empty_like(rows.indices), np.empty_like(rows.data)
    products.transpose(rows, indptr, indices, data)
    return csr(indptr[:-1], indices, data, height(rows))


def multiply(rows: Csr, dense: Array, run: Run) -> Array:
    """rows @ dense, on the run's threads."""
    dense, count = frozen(dense), height(rows)
    rows = with_values(rows, rows.data.astype(dense.dtype, copy=False))
    out = np.zeros((count, dense.shape[1]), dense.dtype)
    work = (np.diff(rows.indptr) + 4) * (1 + dense.shape[1] / 16)
    run.each(run.blocks(count, work), lambda block: products.add_sparse_times_dense(rows, block.start, dense, out[block]))
    return out
