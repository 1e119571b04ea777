"""Row transforms. Each takes and returns dense or sparse rows, and keeps NaN for a missing value."""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, stored_values
from likewise.arrays.ragged import reduce_rows, row_numbers
from likewise.features.entrywise import per_row, row_sums, with_values


def binary[Rows: Matrix](rows: Rows) -> Rows:
    """Return the rows with 1 for each nonzero."""
    return with_values(rows, np.abs(np.sign(stored_values(rows))).astype(np.float32, copy=False))


def rescaled(rows: Matrix) -> Matrix:
    """Return each row times a power of two, which is exact, so that its largest value is near 1."""
    values = stored_values(rows)
    sizes = np.nan_to_num(np.abs(values))
    peaks = reduce_rows(np.maximum, rows.indptr, sizes) if isinstance(rows, CsrMatrix) else sizes.max(axis=1)
    _, exponents = np.frexp(peaks)
    return with_values(rows, np.ldexp(values, per_row(rows, -exponents)))


def ranks(rows: Matrix, absent_is_zero: bool = True) -> Matrix:
    """Return twice each value's rank in its row, with ties averaged. Doubling keeps them whole numbers.

    With `absent_is_zero`, sparse rows are ranked among their zeros too, and shifted so that zero stays zero.
    """
    values = stored_values(rows)
    if not isinstance(rows, CsrMatrix):
        count, width = rows.shape
        indptr = np.arange(count + 1) * width
        order = (np.argsort(values, axis=1) + indptr[:-1, None]).ravel()
        return _doubled_ranks(values, indptr, order, np.float32 if width < 2**22 else np.float64)

    order = np.lexsort((values, row_numbers(rows.indptr)))
    doubled = _doubled_ranks(values, rows.indptr, order, np.float64)
    if absent_is_zero:
        zeros = rows.width - np.diff(rows.indptr)
        rank_of_zero = 2 * row_sums(rows, values < 0) + zeros + 1
        doubled += np.where(values > 0, per_row(rows, 2 * zeros), 0) - per_row(rows, rank_of_zero)
    return rows.with_data(doubled)


def _doubled_ranks(values: Array, indptr: Array, order: Array, dtype: type[np.floating]) -> Array:
    """Return twice each value's rank among its row's stored ones, given the order that sorts every row."""
    ordered = values.ravel()[order]
    starts_tie = np.ones(len(ordered) + 1, bool)
    starts_tie[1:-1] = ordered[1:] != ordered[:-1]
    starts_tie[indptr] = True
    edges = np.flatnonzero(starts_tie)
    doubled = np.empty(len(order), dtype)
    doubled[order] = np.repeat(edges[:-1] + edges[1:] + 1, np.diff(edges)) - np.repeat(2 * indptr[:-1], np.diff(indptr))
    return np.where(np.isnan(values), np.nan, doubled.reshape(values.shape))
