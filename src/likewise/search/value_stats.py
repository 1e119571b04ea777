"""The survey: one look at a matrix's values, before the heavy work."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, fetch_rows, indptr_if_sparse
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import Matrix, stored_values
from likewise.arrays.ragged import reduce_rows
from likewise.errors import LikewiseError
from likewise.kernels.dense import pairs
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext


class ValueStats(NamedTuple):
    """Whether values are missing, and bounds on the rows' peaks, which are their largest magnitudes."""

    has_gaps: bool = False
    largest: float = 1.0
    smallest: float = 1.0  # rows of zeros aside

    @property
    def is_extreme(self) -> bool:
        """Whether some row's squares could leave the range of floats."""
        return self.largest > pairs.LARGEST or self.smallest < pairs.SMALLEST

    def joined(self, other: ValueStats) -> ValueStats:
        """Return the statistics of both matrices together."""
        has_gaps = self.has_gaps or other.has_gaps
        return ValueStats(has_gaps, max(self.largest, other.largest), min(self.smallest, other.smallest))


def as_floats(rows: Array) -> Array:
    """Return the rows in the kernels' layout, as the narrowest floats that hold their values."""
    widest_in_float32 = 4 if rows.dtype.kind == "f" else 2
    return frozen(rows, np.float32 if rows.dtype.itemsize <= widest_in_float32 else np.float64)


def value_stats(rows: AnyMatrix, context: ExecutionContext) -> ValueStats:
    """Return the statistics of a matrix, or raise if it holds infinity."""
    if isinstance(rows, np.ndarray):
        return _dense_stats(rows, context)
    if isinstance(rows, CsrMatrix):
        return _sparse_stats(rows)
    return reduce(ValueStats.joined, rows.each(_block_stats))


def _block_stats(rows: Matrix) -> ValueStats:
    return value_stats(rows, ExecutionContext(threads=1))


def _sparse_stats(rows: CsrMatrix) -> ValueStats:
    if not len(rows.data):
        return ValueStats()
    sizes = np.abs(rows.data)
    smallest = float(sizes.min())
    largest = float(sizes.max())
    if smallest >= pairs.SMALLEST and largest < np.inf:
        return ValueStats(False, largest, smallest)
    return _stats_of_peaks(reduce_rows(np.fmax, rows.indptr, sizes), has_gaps=bool(np.isnan(sizes).any()))


def _dense_stats(rows: Array, context: ExecutionContext) -> ValueStats:
    if rows.dtype.kind != "f":
        return ValueStats()
    if rows.size < 10**5 and pairs.are_plain(as_floats(rows)):
        return ValueStats(largest=pairs.PLAIN)
    count, width = rows.shape
    peaks = np.empty(count)
    has_gaps = False

    def find_peaks(block: slice) -> None:
        nonlocal has_gaps
        pairs.row_max_abs(as_floats(rows[block]), peaks[block])
        if np.isnan(peaks[block]).any():
            has_gaps = True
            peaks[block] = np.fmax.reduce(np.abs(rows[block]), axis=1)

    context.quiet().each(context.blocks(count, 2 + width / 12, most=context.rows_within(16 * width)), find_peaks)
    return _stats_of_peaks(peaks, has_gaps)


def _stats_of_peaks(peaks: Array, has_gaps: bool) -> ValueStats:
    sizes = peaks[peaks > 0]
    largest = float(sizes.max(initial=1.0))
    if largest == np.inf:
        row = np.isinf(peaks).argmax()
        raise LikewiseError(f"Row {row}, counted from 0, holds infinity. Use NaN for a missing value.")
    return ValueStats(has_gaps, largest, float(sizes.min(initial=1.0)))


def density(rows: AnyMatrix) -> float:
    """Return the share of entries that are not zero; for dense rows, in a sample."""
    count, width = rows.shape
    indptr = indptr_if_sparse(rows)
    if indptr is not None:
        return int(indptr[-1]) / max(count * width, 1)
    sample = stored_values(fetch_rows(rows, slice(0, count, count // 16 + 1)))
    return np.count_nonzero(sample != 0) / sample.size
