"""Row transforms. Each takes and returns dense or sparse rows, and keeps NaN for a missing value."""

from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import stored_values
from likewise.arrays.ragged import reduce_rows, row_numbers
from likewise.features.entrywise import per_row, row_sums, with_values


def binary(rows: Any) -> Any:
    return with_values(rows, np.abs(np.sign(stored_values(rows))).astype(np.float32, copy=False))


def rescaled(rows: Any) -> Any:
    """Each row times a power of two, which is exact, so that its largest value is near 1."""
    sizes = np.nan_to_num(np.abs(stored_values(rows)))
    peaks = reduce_rows(np.maximum, rows.indptr, sizes) if isinstance(rows, CsrMatrix) else sizes.max(axis=1)
    return with_values(rows, np.ldexp(stored_values(rows), per_row(rows, -np.frexp(peaks)[1])))


def ranks(rows: Any, absent_is_zero: bool = True) -> Any:
    """Twice each value's rank in its row, ties averaged. Sparse rows are shifted so that zero stays zero."""
    values, count = stored_values(rows), rows.shape[0]
    if isinstance(rows, CsrMatrix):
        indptr, order = rows.indptr, np.lexsort((values, row_numbers(rows.indptr)))
    else:
        indptr = np.arange(count + 1) * values.shape[1]
        order = (np.argsort(values, axis=1) + indptr[:-1, None]).ravel()
    ordered, lengths = values.ravel()[order], np.diff(indptr)
    begins = np.append(True, np.append(ordered[1:] != ordered[:-1], True))[: len(ordered) + 1]
    begins[indptr] = True
    edges = np.flatnonzero(begins)
    doubled: Array = np.empty(
        len(order), np.float32 if lengths.max() < 2**22 and not isinstance(rows, CsrMatrix) else np.float64
    )
    doubled[order] = np.repeat(edges[:-1] + edges[1:] + 1, np.diff(edges)) - np.repeat(2 * indptr[:-1], lengths)
    doubled = np.where(np.isnan(values), np.nan, doubled.reshape(values.shape))
    if isinstance(rows, CsrMatrix) and absent_is_zero:
        zeros = rows.width - lengths
        doubled += (values > 0) * per_row(rows, 2 * zeros) - per_row(rows, 2 * row_sums(rows, values < 0) + zeros + 1)
    return with_values(rows, doubled)
