"""The one fixed-order routine that scores two dense rows, in float64.

Every dense ranking takes its scores from here, so they do not depend on k, threads or block size.
"""

import math

import numpy as np

from likewise.kernels.formulas import CORRELATION, DISTANCE, Formula, centred, close, needs_common_column, size
from likewise.kernels.intrinsics import add_product, float_bits, from_key, like, prefetch
from likewise.kernels.jit import Array, helper, inline, kernel

# Within these magnitudes a product of two sums of squares stays inside float64.
SMALLEST, LARGEST = 1e-60, 1e60
PLAIN = 1e14  # up to here, a sum of products stays inside float32


@helper
def _product_and_square(a: Array, b: Array) -> tuple[float, float]:
    ab = bb = 0.0
    for at in range(len(a)):
        y = np.float64(b[at])
        ab, bb = add_product(ab, np.float64(a[at]), y), add_product(bb, y, y)
    return ab, bb


@helper
def _shared_moments(a: Array, b: Array, origin_a: float, origin_b: float) -> tuple[float, ...]:
    """Sums over the columns that both rows have."""
    shared, sum_a, sum_b, ab, aa, bb = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for at in range(len(a)):
        present = (a[at] == a[at]) & (b[at] == b[at])
        x, y = a[at] - origin_a if present else 0.0, b[at] - origin_b if present else 0.0
        shared += present
        sum_a, sum_b = add_product(sum_a, x, 1.0), add_product(sum_b, y, 1.0)
        ab, aa, bb = add_product(ab, x, y), add_product(aa, x, x), add_product(bb, y, y)
    return float(shared), sum_a, sum_b, ab, aa, bb


@helper
def _shared_distance(a: Array, b: Array) -> tuple[float, float]:
    shared, square = 0, 0.0
    for at in range(len(a)):
        difference = np.float64(a[at]) - np.float64(b[at])
        present = difference == difference
        counted = difference if present else 0.0
        shared += present
        square = add_product(square, counted, counted)
    return float(shared), square


@helper
def _are_disjoint(a: Array, b: Array) -> bool:
    common = 0
    for at in range(len(a)):
        common += (abs(a[at]) > 0) & (abs(b[at]) > 0)
    return common == 0


@inline
def _finish(formula: Formula, a: Array, b: Array, ab: float, aa: float, bb: float, shared: float) -> float:
    if shared < formula.min_overlap:
        return np.nan
    if ab == 0 and needs_common_column(formula) and _are_disjoint(a, b):
        return formula.disjoint
    return close(formula, ab, size(formula, aa, formula.alpha), size(formula, bb, formula.beta), shared)


@helper
def square_of(row: Array) -> float:
    return _product_and_square(row, row)[1]


@helper
def pair_score(formula: Formula, a: Array, square_a: float, b: Array, full_width: int) -> float:
    """Score two rows on the columns where neither is NaN, out of `full_width` in all.

    Only complete rows use `square_a`.
    """
    if formula.kind == DISTANCE:
        shared, square = _shared_distance(a, b)
        distance = math.sqrt(square * (full_width / shared)) if shared >= formula.min_overlap else np.nan
        return distance if formula.absolute else -distance
    if formula.kind == CORRELATION:
        # Measured from one of its own values, a row loses any large offset, and a constant row is exactly zero.
        first = 0
        while first < len(a) - 1 and (a[first] != a[first] or b[first] != b[first]):
            first += 1
        shared, sum_a, sum_b, ab, aa, bb = _shared_moments(a, b, np.float64(a[first]), np.float64(b[first]))
        ab, aa, bb = (
            centred(ab, sum_a, sum_b, shared),
            centred(aa, sum_a, sum_a, shared),
            centred(bb, sum_b, sum_b, shared),
        )
    elif formula.gaps:
        shared, _, _, ab, aa, bb = _shared_moments(a, b, 0.0, 0.0)
    else:
        shared, aa = float(len(a)), square_a
        ab, bb = _product_and_square(a, b)
    return _finish(formula, a, b, ab, aa, bb, shared)


@helper
def peak(row: Array) -> float:
    """The largest magnitude in a row, or NaN if it holds one. Comparing bit patterns vectorises."""
    top = float_bits(like(row, 0))
    for at in range(len(row)):
        top = max(top, float_bits(abs(row[at])))
    return np.float64(from_key(top))


@kernel
def row_peaks(rows: Array, peaks: Array) -> None:
    for row in range(len(rows)):
        peaks[row] = peak(rows[row])


@inline
def _is_plain(row: Array) -> bool:
    """Free of NaN, of infinity, and of magnitudes that need care."""
    top = peak(row)
    return top == 0 or SMALLEST <= top <= PLAIN


@kernel
def are_plain(rows: Array) -> bool:
    plain = True
    for row in range(len(rows)):
        plain &= _is_plain(rows[row])
    return plain


@kernel
def score_pairs(queries: Array, targets: Array, formula: Formula, out: Array) -> int:
    """Score every pair, and count unusual rows on the way: with few queries, reading them is the whole cost."""
    unusual, width = 0, targets.shape[1]
    step = 8 + 4096 // width  # targets that stay in the nearest cache while every query passes
    is_product = needs_common_column(formula) and not formula.gaps
    for first in range(0, len(targets), step):
        last = min(first + step, len(targets))
        for row in range(len(queries)):
            a, square_a = queries[row], square_of(queries[row]) if is_product else 0.0
            for target in range(first, last):
                b = targets[target]
                for column in range(0, width if row == 0 else 0, 64 // targets.itemsize):
                    prefetch(targets, target * width + column + 4096 // targets.itemsize)
                if is_product:  # the square that it needs anyway vouches for nearly every row
                    ab, bb = _product_and_square(a, b)
                    out[row, target] = _finish(formula, a, b, ab, square_a, bb, float(width))
                    unusual += not 1e-100 < bb < PLAIN**2 and not _is_plain(b)
                else:
                    out[row, target] = pair_score(formula, a, square_a, b, width)
                    unusual += row == 0 and not formula.gaps and not _is_plain(b)
    for row in range(len(queries)):
        unusual += not _is_plain(queries[row])
    return unusual
