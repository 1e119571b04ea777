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
    HAMMING,
    MANHATTAN,
    UNTOUCHED,
    Formula,
    centered,
    needs_common_column,
    size,
    to_score,
    to_scores,
)
from likewise.kernels.intrinsics import add_product, float_bits, from_key, like, on_stack, prefetch
from likewise.kernels.jit import helper, inline, kernel, sealed

# Within these magnitudes a product of two sums of squares stays inside float64.
SMALLEST = 1e-60
LARGEST = 1e60
PLAIN = 1e14  # up to here, a sum of products stays inside float32
BATCH = 256  # the most targets that are scored at one time
HEIGHT = 3  # the queries in a tile


@helper
def _shared_moments(a: Array, b: Array, origin_a: float, origin_b: float) -> tuple[float, ...]:
    """Return the count, the two sums, the product and the two squares, over the columns that both rows have."""
    shared = 0
    sum_a = 0.0
    sum_b = 0.0
    ab = 0.0
    aa = 0.0
    bb = 0.0
    for at in range(len(a)):
        present = (a[at] == a[at]) & (b[at] == b[at])
        x = a[at] - origin_a if present else 0.0
        y = b[at] - origin_b if present else 0.0
        shared += present
        sum_a = add_product(sum_a, x, 1.0)
        sum_b = add_product(sum_b, y, 1.0)
        ab = add_product(ab, x, y)
        aa = add_product(aa, x, x)
        bb = add_product(bb, y, y)
    return float(shared), sum_a, sum_b, ab, aa, bb


@helper
def _shared_distance(a: Array, b: Array) -> tuple[float, float]:
    """Return how many columns both rows have, and the squared distance over them."""
    shared = 0
    square = 0.0
    for at in range(len(a)):
        difference = np.float64(a[at]) - np.float64(b[at])
        present = difference == difference
        counted = difference if present else 0.0
        shared += present
        square = add_product(square, counted, counted)
    return float(shared), square


@inline
def _shared_differences(own_loop: int, a: Array, b: Array) -> tuple[float, float]:
    """Return how many columns both rows have, and the sum of their differences' sizes or the number that are not 0."""
    shared = 0.0
    total = 0.0
    for at in range(len(a)):
        difference = abs(np.float64(a[at]) - np.float64(b[at]))
        size = difference if own_loop == MANHATTAN else 1.0
        shared = add_product(shared, 1.0 if difference >= 0 else 0.0, 1.0)
        total = add_product(total, size if difference > 0 else 0.0, 1.0)
    return shared, total


@helper
def _are_disjoint(a: Array, b: Array) -> bool:
    common = 0
    for at in range(len(a)):
        common += (abs(a[at]) > 0) & (abs(b[at]) > 0)
    return common == 0


@sealed
def pair_score(formula: Formula, a: Array, b: Array, full_width: int) -> float:
    """Return the score of two rows on the columns where neither is NaN, out of `full_width` in all."""
    if formula.kind == DISTANCE:
        if formula.own_loop == MANHATTAN:
            shared, total = _shared_differences(np.int64(MANHATTAN), a, b)
            distance = total * (full_width / shared)
        elif formula.own_loop == HAMMING:
            shared, total = _shared_differences(np.int64(HAMMING), a, b)
            distance = total / shared
        else:
            shared, total = _shared_distance(a, b)
            distance = math.sqrt(total * (full_width / shared))
        distance = distance if shared >= formula.min_overlap else np.nan
        return distance if formula.absolute else -distance
    if formula.kind == CORRELATION:
        # Measured from one of its own values, a row loses any large offset, and a constant row is exactly zero.
        first = 0
        while first < len(a) - 1 and (a[first] != a[first] or b[first] != b[first]):
            first += 1
        shared, sum_a, sum_b, ab, aa, bb = _shared_moments(a, b, np.float64(a[first]), np.float64(b[first]))
        ab = centered(ab, sum_a, sum_b, shared)
        aa = centered(aa, sum_a, sum_a, shared)
        bb = centered(bb, sum_b, sum_b, shared)
    else:
        shared, _, _, ab, aa, bb = _shared_moments(a, b, 0.0, 0.0)
    if shared < formula.min_overlap:
        return np.nan
    if ab == 0 and needs_common_column(formula) and _are_disjoint(a, b):
        return formula.disjoint
    return to_score(formula, ab, size(formula, aa, formula.alpha), size(formula, bb, formula.beta), shared)


@inline
def _is_product(formula: Formula) -> bool:
    """Return whether a score needs only the product and the squares of whole rows, which tiles give."""
    return needs_common_column(formula) and not formula.gaps


@helper
def _score_products(
    formula: Formula, a: Array, square_a: float, targets: Array, ids: Array, count: int, sizes: Array, products: Array
) -> None:
    """Replace one query's products with scores, telling disjoint rows from sums that cancel."""
    zeros = 0
    for at in range(count):
        zeros += products[at] == 0
    if zeros:
        for at in range(count):
            if products[at] == 0:
                products[at] = UNTOUCHED if _are_disjoint(a, targets[ids[at]]) else 0.0
    to_scores(formula, count, size(formula, square_a, formula.alpha), sizes, float(len(a)), products)


@helper
def score_chosen(
    formula: Formula, queries: Array, row: int, square: float, targets: Array, ids: Array, count: int, sums: Array
) -> int:
    """Put one query's scores against the first `count` ids in `sums[0]`. Later ids are fetched for the next call.

    Returns how many of those targets may not be plain. After a product, `sums[-1]` holds their sizes.
    """
    a = queries[row]
    width = targets.shape[1]
    sizes = sums[len(sums) - 1]
    suspects = 0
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
    if formula.beta != 0.5:
        for at in range(count):
            sizes[at] = size(formula, sizes[at], formula.beta)
    _score_products(formula, a, square, targets, ids, count, sizes, sums[0])
    return suspects


@helper
def max_abs(row: Array) -> float:
    """Return the largest magnitude in a row, or NaN if it holds one. Comparing bit patterns vectorizes."""
    top = float_bits(like(row, 0))
    for at in range(len(row)):
        top = max(top, float_bits(abs(row[at])))
    return np.float64(from_key(top))


@kernel
def row_max_abs(rows: Array, peaks: Array) -> None:
    """Write each row's largest magnitude."""
    for row in range(len(rows)):
        peaks[row] = max_abs(rows[row])


@helper
def is_plain(row: Array) -> bool:
    """Return whether a row is free of NaN, of infinity, and of magnitudes that need care."""
    top = max_abs(row)
    return top == 0 or SMALLEST <= top <= PLAIN


@kernel
def are_plain(rows: Array) -> bool:
    """Return whether every row `is_plain`."""
    plain = True
    for row in range(len(rows)):
        plain &= is_plain(rows[row])
    return plain


@kernel
def score_pairs(queries: Array, targets: Array, formula: Formula, out: Array) -> int:
    """Write every pair's score, and return a count of the rows that are not plain.

    With few queries, reading the rows is the whole cost, so a separate check would double it.
    """
    ids = on_stack(np.int32(0), (BATCH + GROUP,))
    sums = on_stack(0.0, (HEIGHT + 1, BATCH))
    squares = on_stack(0.0, (BATCH,))
    unusual = 0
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
                line = 0
                square = squares[row - top]
                if row == top or not _is_product(formula):
                    suspects = score_chosen(formula, queries, row, square, targets, ids[: count + GROUP], count, sums)
                    if suspects and row == 0:
                        for at in range(count):
                            unusual += not is_plain(targets[first + at])
                else:
                    line = (row - top - 1) % HEIGHT
                    if line == 0:
                        for at in range(0, count, GROUP):
                            sum_tile(HEIGHT, queries, row, targets, ids, at, sums)
                    _score_products(
                        formula, queries[row], square, targets, ids[:count], count, sums[HEIGHT], sums[line]
                    )
                scores = out[row, first:]
                for at in range(count):
                    scores[at] = sums[line, at]
    return unusual
