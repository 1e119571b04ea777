"""The fixed-order routines that score dense rows, in float64.

Every dense ranking takes its scores from here, so they do not depend on k, threads or block size.
"""

import math

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense.sums import GROUP, ordered_square, sum_tile
from likewise.kernels.formulas import (
    CORRELATION,
    DISTANCE,
    UNTOUCHED,
    Formula,
    centred,
    close,
    close_all,
    needs_common_column,
    size,
)
from likewise.kernels.intrinsics import add_product, float_bits, from_key, like, on_stack, prefetch
from likewise.kernels.jit import helper, inline, kernel, sealed

# Within these magnitudes a product of two sums of squares stays inside float64.
SMALLEST, LARGEST = 1e-60, 1e60
PLAIN = 1e14  # up to here, a sum of products stays inside float32
BATCH = 256  # the most targets that are scored at one time
HEIGHT = 3  # the queries in a tile: its 24 sums and its operands fill AVX-512's registers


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


@sealed
def pair_score(formula: Formula, a: Array, b: Array, full_width: int) -> float:
    """Score two rows on the columns where neither is NaN, out of `full_width` in all."""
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
    else:
        shared, _, _, ab, aa, bb = _shared_moments(a, b, 0.0, 0.0)
    if shared < formula.min_overlap:
        return np.nan
    if ab == 0 and needs_common_column(formula) and _are_disjoint(a, b):
        return formula.disjoint
    return close(formula, ab, size(formula, aa, formula.alpha), size(formula, bb, formula.beta), shared)


@inline
def _is_product(formula: Formula) -> bool:
    """Whether a score needs only the product and the squares of whole rows, which tiles give."""
    return needs_common_column(formula) and not formula.gaps


@helper
def _close_products(
    formula: Formula, a: Array, square_a: float, targets: Array, ids: Array, count: int, sizes: Array, products: Array
) -> None:
    zeros = 0
    for at in range(count):
        zeros += products[at] == 0
    for at in range(count if zeros else 0):
        if products[at] == 0:
            products[at] = UNTOUCHED if _are_disjoint(a, targets[ids[at]]) else 0.0
    close_all(formula, count, size(formula, square_a, formula.alpha), sizes, float(len(a)), products)


@helper
def score_chosen(
    formula: Formula, queries: Array, row: int, square: float, targets: Array, ids: Array, count: int, sums: Array
) -> int:
    """Put one query's scores against the first `count` ids in `sums[0]`. Later ids are fetched for the next call.

    Returns how many of those targets may not be plain. After a product, `sums[-1]` holds their sizes.
    """
    a, width, sizes, suspects = queries[row], targets.shape[1], sums[len(sums) - 1], 0
    if not _is_product(formula):
        for at in range(count):
            for column in range(0, min(width, 512), 64 // targets.itemsize):
                prefetch(targets, ids[min(at + 4, len(ids) - 1)] * width + column)
            sums[0, at] = pair_score(formula, a, targets[ids[at]], width)
        return 0 if formula.gaps else count
    for at in range(0, count, GROUP):
        sum_tile(1, queries, row, targets, ids, at, sums)
    for at in range(count):
        suspects += not ((sizes[at] > 1e-100) & (sizes[at] < PLAIN**2))
    for at in range(count if formula.beta != 0.5 else 0):
        sizes[at] = size(formula, sizes[at], formula.beta)
    _close_products(formula, a, square, targets, ids, count, sizes, sums[0])
    return suspects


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


@helper
def is_plain(row: Array) -> bool:
    """Free of NaN, of infinity, and of magnitudes that need care."""
    top = peak(row)
    return top == 0 or SMALLEST <= top <= PLAIN


@kernel
def are_plain(rows: Array) -> bool:
    plain = True
    for row in range(len(rows)):
        plain &= is_plain(rows[row])
    return plain


@kernel
def score_pairs(queries: Array, targets: Array, formula: Formula, out: Array) -> int:
    """Score every pair, and count unusual rows on the way: with few queries, reading them is the whole cost."""
    ids, sums = on_stack(np.int32(0), (BATCH + GROUP,)), on_stack(0.0, (HEIGHT + 1, BATCH))
    squares, unusual = on_stack(0.0, (BATCH,)), 0
    step = min(BATCH, GROUP * (1 + 2**14 // targets[0].nbytes))  # targets that stay in cache while every query passes
    for top in range(0, len(queries), BATCH):
        bottom = min(top + BATCH, len(queries))
        for row in range(top, bottom):
            squares[row - top] = ordered_square(queries[row])
            unusual += not is_plain(queries[row])
        for first in range(0, len(targets), step):
            count = min(step, len(targets) - first)
            for at in range(count + GROUP):
                ids[at] = min(first + at, len(targets) - 1)
            for row in range(top, bottom):
                line, square = 0, squares[row - top]
                if row == top or not _is_product(formula):
                    suspects = score_chosen(formula, queries, row, square, targets, ids[: count + GROUP], count, sums)
                    for at in range(count if suspects and row == 0 else 0):
                        unusual += not is_plain(targets[first + at])
                else:
                    line = (row - top - 1) % HEIGHT
                    for at in range(0, count if line == 0 else 0, GROUP):
                        sum_tile(HEIGHT, queries, row, targets, ids, at, sums)
                    _close_products(
                        formula, queries[row], square, targets, ids[:count], count, sums[HEIGHT], sums[line]
                    )
                scores = out[row, first:]
                for at in range(count):
                    scores[at] = sums[line, at]
    return unusual
