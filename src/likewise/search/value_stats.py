"""One look at a matrix's values, before the heavy work."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import is_sparse
from likewise.arrays.ragged import reduce_rows
from likewise.backends.dask.blocks import DaskRowBlocks
from likewise.errors import LikewiseError
from likewise.kernels.dense import pairs
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext


class ValueStats(NamedTuple):
    has_gaps: bool = False
    largest: float = 1.0
    smallest: float = 1.0  # the least of the rows' largest magnitudes, zero aside

    @property
    def is_extreme(self) -> bool:
        return self.largest > pairs.LARGEST or self.smallest < pairs.SMALLEST

    def joined(self, other: ValueStats) -> ValueStats:
        return ValueStats(
            self.has_gaps or other.has_gaps, max(self.largest, other.largest), min(self.smallest, other.smallest)
        )


def as_floats(rows: Array) -> Array:
    """The narrowest floats that hold the values, in the kernels' layout."""
    return frozen(rows, np.float32 if rows.dtype.itemsize <= (4 if rows.dtype.kind == "f" else 2) else np.float64)


def _survey_alone(rows: CsrMatrix | Array) -> ValueStats:
    return value_stats(rows, ExecutionContext(threads=1))


def value_stats(rows: CsrMatrix | Array | DaskRowBlocks, context: ExecutionContext) -> ValueStats:
    if isinstance(rows, DaskRowBlocks):
        return reduce(ValueStats.joined, rows.each(_survey_alone))
    if isinstance(rows, CsrMatrix):
        if not len(rows.data):
            return ValueStats()
        sizes = np.abs(rows.data)
        if sizes.min() >= pairs.SMALLEST * np.float64(1) and sizes.max() < np.inf:
            return ValueStats(False, float(sizes.max()), float(sizes.min()))
        peaks, has_gaps = reduce_rows(np.fmax, rows.indptr, sizes), bool(np.isnan(sizes).any())
    elif rows.dtype.kind != "f":
        return ValueStats()
    elif rows.size < 10**5 and pairs.are_plain(as_floats(rows)):
        return ValueStats(largest=pairs.PLAIN)
    else:
        peaks, gaps = np.empty(len(rows)), []

        def look(block: slice) -> None:
            pairs.row_peaks(as_floats(rows[block]), peaks[block])
            if np.isnan(peaks[block]).any():
                gaps.append(True)
                peaks[block] = np.fmax.reduce(np.abs(rows[block]), axis=1)

        width = rows.shape[1]
        context.quiet().each(context.blocks(len(rows), 2 + width / 12, most=context.rows_within(16 * width)), look)
        has_gaps = bool(gaps)
    sizes = peaks[peaks > 0]
    if (largest := float(sizes.max(initial=1.0))) == np.inf:
        raise LikewiseError(
            f"Row {np.isinf(peaks).argmax()}, counted from 0, holds infinity. Use NaN for a missing value."
        )
    return ValueStats(has_gaps, largest, float(sizes.min(initial=1.0)))


def density(rows: Any) -> float:
    """The share of entries that are not zero; for dense rows, in a sample."""
    if is_sparse(rows):
        return int(rows.indptr[-1]) / max(rows.shape[0] * rows.width, 1)
    sample = rows[:: len(rows) // 16 + 1]
    return np.count_nonzero(sample != 0) / sample.size
