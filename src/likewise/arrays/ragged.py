"""Index arithmetic for ragged rows, in which row i is the entries from indptr[i] to indptr[i + 1]."""

import numpy as np

from likewise.aliases import Array


def indptr_of(lengths: Array) -> Array:
    """Return the index pointer of rows with these lengths."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=indptr[1:])
    return indptr


def row_numbers(indptr: Array) -> Array:
    """Return the row of each entry."""
    return np.arange(len(indptr) - 1, dtype=np.int32).repeat(indptr[1:] - indptr[:-1])


def longest_row(indptr: Array) -> int:
    """Return the most entries that a row has."""
    return int((indptr[1:] - indptr[:-1]).max(initial=0))


def row_positions(indptr: Array, rows: Array) -> tuple[Array, Array]:
    """Return the index pointer of these rows alone, and the positions of their entries."""
    if len(rows) == 1:  # serving asks for one row at a time
        start = indptr.item(rows[0])
        stop = indptr.item(rows[0] + 1)
        return np.array([0, stop - start]), np.arange(start, stop)
    firsts = indptr[rows]
    lengths = indptr[rows + 1] - firsts
    taken = indptr_of(lengths)
    return taken, (firsts - taken[:-1]).repeat(lengths) + np.arange(taken[-1])


def rows_or_none(indptr: Array, rows: Array) -> tuple[Array, slice | Array]:
    """Return the index pointer of some ragged rows, of which -1 is empty, and where their entries lie."""
    if len(rows) == 1 and rows.item() >= 0:  # a served request needs no copy
        row = rows.item()
        where = slice(*indptr[row : row + 2].tolist())
        return np.array((0, where.stop - where.start)), where
    is_known = rows >= 0
    taken, positions = row_positions(indptr, rows[is_known])
    return taken[indptr_of(is_known)], positions


def reduce_rows(combine: np.ufunc, indptr: Array, values: Array) -> Array:
    """Return each row's values combined in float64, or 0 for an empty row."""
    results = np.zeros(len(indptr) - 1)
    filled = (indptr[1:] > indptr[:-1]).nonzero()[0]
    results[filled] = combine.reduceat(values, indptr[filled], dtype=np.float64)
    return results


def stable_order(keys: Array) -> Array:
    """Return the stable argsort of non-negative int64 keys. Sorting keys that carry their position is faster."""
    shift = len(keys).bit_length()
    if len(keys) < 256 or int(keys.max()).bit_length() + shift > 63:
        return np.argsort(keys, kind="stable")
    packed = keys << shift | np.arange(len(keys))
    packed.sort()
    packed &= (1 << shift) - 1
    return packed


def sortable_keys(bits: Array) -> Array:
    """Return keys that sort as float32 values do, given their bits as signed integers. A tensor will do too."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def descending_by_row(rows: Array, values: Array) -> Array:
    """Return the order by row and then by falling float32 value, ties as they come. It is a quicker `lexsort`."""
    bits = (values + np.float32(0)).view(np.int32)  # the sum turns -0 into 0
    order = stable_order(2**31 - 1 - sortable_keys(bits).astype(np.int64))
    return order[stable_order(rows[order].astype(np.int64))]
