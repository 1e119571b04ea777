"""Light sparse matrices for the kernels: making a SciPy one costs more than a small search."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from likewise.engine.memory import aligned
from likewise.engine.run import Run, slices
from likewise.kernels import products
from likewise.kernels.jit import Array, Csr, frozen

NO_VALUES = frozen(np.empty(0, np.float32))


def csr(indptr: Any, indices: Any, data: Any, width: int) -> Csr:
    indices = np.asarray(indices)
    indices = indices.view(np.uint32) if indices.dtype == np.int32 else indices
    return Csr(frozen(indptr, np.int64), frozen(indices, np.uint32), frozen(data), int(width))


def copied(rows: Any) -> Any:
    if not isinstance(rows, Csr):
        return rows.copy()
    return csr(rows.indptr.copy(), rows.indices.copy(), rows.data.copy(), rows.width)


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


def as_dense(rows: Csr | Array) -> Array:
    return to_dense(rows) if isinstance(rows, Csr) else rows


def move_columns(rows: Csr, places: Array, width: int) -> Csr:
    """Column j becomes column places[j]. No two may share a place."""
    moved = csr(rows.indptr, places[rows.indices], rows.data, width)
    return moved if (np.diff(places) > 0).all() else sorted_rows(moved, Run(threads=1))


def stable_order(keys: Array) -> Array:
    """An argsort of non-negative integers. Sorting keys that carry their position is several times faster."""
    shift = len(keys).bit_length()
    if len(keys) < 256 or int(keys.max()).bit_length() + shift > 63:
        return np.argsort(keys, kind="stable")
    packed = keys << shift | np.arange(len(keys))
    packed.sort()
    packed &= (1 << shift) - 1
    return packed


def largest_first(rows: Array, values: Array) -> Array:
    """The order by row and then by falling float32 value, ties as they come. It is a quicker `lexsort`."""
    bits = (values + np.float32(0)).view(np.int32)
    order = stable_order(2**31 - 1 - (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64))
    return order[stable_order(rows[order].astype(np.int64))]


def sorted_rows(rows: Csr, run: Run) -> Csr:
    """With each row's entries in order of column."""
    indices, data = np.empty_like(rows.indices), np.empty_like(rows.data)

    def sort(block: slice) -> None:
        part, place = take(rows, block), slice(rows.indptr[block.start], rows.indptr[block.stop])
        order = stable_order(flat_keys(part))
        indices[place], data[place] = part.indices[order], part.data[order]

    run.quiet().each(spans(rows, 2**16), sort)
    return csr(rows.indptr, indices, data, rows.width)


def one_hot(columns: Array, width: int) -> Csr:
    return csr(np.arange(len(columns) + 1), columns, np.ones(len(columns), np.float32), width)


def replace_rows(rows: Csr, count: int, places: Array, new: Csr) -> Csr:
    """`count` rows: the new ones at their places, and elsewhere the old ones, or empty ones past their end."""
    lengths, is_new = np.zeros(count, np.int64), np.zeros(count, bool)
    lengths[: height(rows)] = np.diff(rows.indptr)
    is_new[places] = True
    is_kept = np.repeat(~is_new, lengths)
    lengths[places] = np.diff(new.indptr)
    new, is_old = take(new, np.argsort(places)), np.repeat(~is_new, lengths)
    indices, data = np.empty(len(is_old), np.uint32), np.empty(len(is_old), rows.data.dtype)
    indices[is_old], indices[~is_old], data[is_old], data[~is_old] = (
        rows.indices[is_kept],
        new.indices,
        rows.data[is_kept],
        new.data,
    )
    return csr(starts(lengths), indices, data, rows.width)


def pattern(indptr: Any, indices: Any, width: int) -> Csr:
    """Positions without values, such as exclusions."""
    return csr(indptr, indices, NO_VALUES, width)


def starts(counts: Array) -> Array:
    """The index pointer of rows with these lengths."""
    indptr = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=indptr[1:])
    return indptr


def height(rows: Csr | Array) -> int:
    return len(rows.indptr) - 1 if isinstance(rows, Csr) else len(rows)


def width(rows: Csr | Array) -> int:
    return rows.width if isinstance(rows, Csr) else rows.shape[1]


def values(rows: Csr | Array) -> Array:
    return rows.data if isinstance(rows, Csr) else rows


def peak_of(rows: Csr | Array) -> float:
    return float(max(values(rows).max(initial=0), -values(rows).min(initial=0)))


def is_sparse(rows: Any) -> bool:
    """Here or on a cluster."""
    return hasattr(rows, "indptr")


def spans(rows: Any, entries: int = 2**22) -> list[slice]:
    """Blocks of sparse rows with about this many entries each."""
    return slices(height(rows), max(entries * height(rows) // max(int(rows.indptr[-1]), 1), 1))


def row_numbers(indptr: Array) -> Array:
    """The row of each entry."""
    return np.arange(len(indptr) - 1, dtype=np.int32).repeat(indptr[1:] - indptr[:-1])


def positions(indptr: Array, chosen: Array) -> tuple[Array, Array]:
    """The index pointer of the chosen rows alone, and where their entries lie now."""
    if len(chosen) == 1:
        start, stop = indptr.item(chosen[0]), indptr.item(chosen[0] + 1)
        return np.array([0, stop - start]), np.arange(start, stop)
    firsts = indptr[chosen]
    taken = starts(counts := indptr[chosen + 1] - firsts)
    return taken, (firsts - taken[:-1]).repeat(counts) + np.arange(taken[-1])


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


def hstack(parts: Sequence[Csr]) -> Csr:
    """Each part holds the same rows, and the next columns."""
    lengths = [np.diff(part.indptr) for part in parts]
    indptr = starts(np.sum(lengths, axis=0))
    indices, data = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], parts[0].data.dtype)
    ends, width = indptr[:-1], 0
    for part, counts in zip(parts, lengths, strict=True):
        places = np.repeat(ends - part.indptr[:-1], counts) + np.arange(len(part.data))
        indices[places], data[places] = part.indices + np.uint32(width), part.data
        ends, width = ends + counts, width + part.width
    return csr(indptr, indices, data, width)


def side_by_side(parts: list[Csr], rows: int) -> Csr:
    """`hstack` in float32, of any number of parts."""
    singles = [with_values(part, part.data.astype(np.float32)) for part in parts]
    return hstack(singles) if parts else csr(np.zeros(rows + 1), [], NO_VALUES, 1)


def keep(rows: Csr, kept: Array) -> Csr:
    """The entries that a mask marks."""
    places = np.flatnonzero(kept)
    data = rows.data.take(places) if len(rows.data) else rows.data
    return csr(places.searchsorted(rows.indptr), rows.indices.take(places), data, rows.width)


def with_values(rows: Csr, data: Array) -> Csr:
    return Csr(rows.indptr, rows.indices, frozen(data), rows.width)


@singledispatch
def transpose(rows: Any) -> Any:
    if not isinstance(rows, Csr):
        return rows.T
    indptr, indices, data = np.zeros(rows.width + 2, np.int64), np.empty_like(rows.indices), np.empty_like(rows.data)
    products.transpose(rows, indptr, indices, data)
    return csr(indptr[:-1], indices, data, height(rows))


def multiply(rows: Csr, dense: Array, run: Run) -> Array:
    """rows @ dense, on the run's threads."""
    dense, count = frozen(dense), height(rows)
    rows = rows if rows.data.dtype == dense.dtype else with_values(rows, rows.data.astype(dense.dtype))
    out = aligned((count, dense.shape[1]), dense.dtype)
    if count == 1 or run.threads == 1:
        products.add_sparse_times_dense(rows, 0, dense, out)
    else:
        blocks = run.blocks(count, (np.diff(rows.indptr) + 4) * (1 + dense.shape[1] / 24))
        run.each(blocks, lambda block: products.add_sparse_times_dense(rows, block.start, dense, out[block]))
    return out


@singledispatch
def scaled(rows: Any, by_row: Array | None = None, by_column: Array | None = None) -> Any:
    """In float32."""
    values = rows.data if by_row is None else rows.data * np.repeat(by_row, np.diff(rows.indptr))
    return with_values(rows, (values if by_column is None else values * by_column[rows.indices]).astype(np.float32))


def reduced_rows(combine: np.ufunc, indptr: Array, values: Array) -> Array:
    """In float64, and 0 for an empty row."""
    results, filled = np.zeros(len(indptr) - 1), np.flatnonzero(np.diff(indptr))
    results[filled] = combine.reduceat(values, indptr[filled], dtype=np.float64)
    return results


@singledispatch
def row_sums(rows: Any) -> Array:
    return reduced_rows(np.add, rows.indptr, rows.data)


@singledispatch
def column_sums(rows: Any) -> Array:
    sums = np.zeros(rows.width)
    products.add_by_column(frozen(rows.indices), frozen(rows.data, np.result_type(rows.data, np.float32)), sums)
    return sums


def unit_rows(rows: Csr, power: int = 2, dtype: Any = np.float32) -> Csr:
    """Each row over its 2-norm or 1-norm, or for a power of 0 over its peak. NaN stays, and adds nothing."""
    products.normalize_rows(rows, power, values := np.empty(len(rows.data), dtype))
    return with_values(rows, values)


def narrowed(rows: Csr, width: int) -> Csr:
    """With exactly `width` columns: later ones are dropped, or empty ones added."""
    return (keep(rows, rows.indices < width) if width < rows.width else rows)._replace(width=width)


def flat_keys(rows: Csr) -> Array:
    """One ascending number for each entry."""
    return row_numbers(rows.indptr) * np.int64(rows.width) + rows.indices


def from_pairs(rows: Array, columns: Array, shape: tuple[int, int], values: Array | None = None) -> Csr:
    """From entries in any order. Of repeated ones the first stands."""
    keys = rows * np.int64(shape[1]) + columns
    order = stable_order(keys)
    order = order[np.diff(keys[order], prepend=-1) > 0]
    data = NO_VALUES if values is None else values[order]
    return csr(starts(np.bincount(rows[order], minlength=shape[0])), columns[order], data, shape[1])


def union(a: Csr, indptr: Array, columns: Array) -> Csr:
    """The positions of `a` and of some ragged rows."""
    if not len(columns):
        return a
    rows = np.concatenate([row_numbers(a.indptr), row_numbers(indptr)])
    return from_pairs(rows, np.concatenate([a.indices, columns]), (height(a), a.width))


def find(rows: Csr, row: Array, column: Array) -> Array:
    """Where each (row, column) is stored, or -1."""
    places = np.empty(len(row), np.int64)
    products.find_entries(rows._replace(data=NO_VALUES), frozen(row, np.int64), frozen(column, np.int64), places)
    return places


def values_at(rows: Csr, row: Array, column: Array) -> Array:
    places = find(rows, row, column)
    return np.where(places >= 0, rows.data[places], 0) if len(rows.data) else np.zeros(len(row), rows.data.dtype)
