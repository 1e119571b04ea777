"""What a prefilter records of each row, and how an estimated cosine bounds a score.

A row is a length times a direction, and a prefilter estimates the cosine of two directions to within the sum of their
errors. Every formula grows with the inner product, and "score >= threshold" is linear in one weight per target:

    product >= slope(query, threshold) * weight(target) + offset(query, threshold)

So one test, in `tiles`, serves every measure.
"""

import math
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense.pairs import max_abs
from likewise.kernels.formulas import CORRELATION, COSINE, DISTANCE, DOT, TVERSKY, Formula, size, to_score
from likewise.kernels.intrinsics import add_product, like
from likewise.kernels.jit import helper, inline, kernel
from likewise.kernels.sparse.products import add_transpose

LENGTH, SIZE, SCALE, ERROR = range(4)  # the columns of `row_stats`, which has a line for each row


class Centering(NamedTuple):
    """Where directions are measured from. A central origin spreads clustered rows out, which sharpens the prefilter."""

    origin: Array
    on_sphere: bool  # rows are first given unit length, and a cosine is read off the chord between them
    length: float  # typical values, which keep the test's terms near 1
    weight: float
    slack: float  # covers all float64 rounding, here and in `pair_score`


@helper
def _square(row: Array) -> float:
    total = 0.0
    for at in range(len(row)):
        total = add_product(total, np.float64(row[at]), np.float64(row[at]))
    return total


@inline
def _is_uncentered(formula: Formula, centering: Centering) -> bool:
    """Return whether rows point in their directions as they are."""
    return formula.kind != CORRELATION and len(centering.origin) == 0


@inline
def _record_stats(
    square: float, is_void: bool, formula: Formula, centering: Centering, weight: float, row_stats: Array
) -> float:
    """Record a row's length and size, and return the factor that makes it a direction."""
    row_stats[LENGTH] = math.sqrt(square) if square > 0 else centering.length
    row_stats[SIZE] = np.nan if is_void else size(formula, square, weight)
    return 1 / row_stats[LENGTH]


@helper
def _center_row(
    row: Array, formula: Formula, centering: Centering, weight: float, vector: Array, row_stats: Array
) -> float:
    """Put a row in `vector` as the prefilter sees it, record its stats, and return the factor of its direction."""
    first = np.float64(row[0]) if formula.kind == CORRELATION else 0.0
    for at in range(len(vector)):
        vector[at] = row[at] - first
    if formula.kind == CORRELATION:
        total = 0.0
        for at in range(len(vector)):
            total = add_product(total, vector[at], 1.0)
        mean = total / len(vector)
        for at in range(len(vector)):
            vector[at] -= mean
    square = _square(vector)
    is_void = square == 0 and formula.kind != DISTANCE
    if len(centering.origin) and not is_void:
        factor = 1 / math.sqrt(square) if centering.on_sphere else 1.0
        origin = centering.origin
        for at in range(len(vector)):
            vector[at] = vector[at] * factor - origin[at]
        square = _square(vector)
    return _record_stats(square, is_void, formula, centering, weight, row_stats)


@kernel
def encode_floats(
    rows: Array,
    formula: Formula,
    centering: Centering,
    weight: float,
    error: float,
    vector: Array,
    out: Array,
    row_stats: Array,
) -> None:
    """Write the rows' directions as floats, for BLAS, and their stats. `vector` is scratch for one row."""
    for row in range(len(rows)):
        factor = _center_row(rows[row], formula, centering, weight, vector, row_stats[row])
        for at in range(len(vector)):
            out[row, at] = vector[at] * factor
        row_stats[row, SCALE] = 1.0
        row_stats[row, ERROR] = error


@inline
def _quantize(
    row: Array, top: float, factor: float, limits: tuple[int, float], bias: int, codes: Array, row_stats: Array
) -> int:
    """Write a row's bytes, scale and error, working in its own precision. Return the sum of its levels."""
    levels = min(limits[0], limits[1] * top * factor) if top > 0 else 1.0
    to_levels = like(row, levels / top if top > 0 else 0.0)
    shift = like(row, bias)  # added as an integer, it would widen every lane to 64 bits
    total = np.int32(0)
    residual = like(row, 0)
    for at in range(len(row)):
        exact = row[at] * to_levels
        level = np.rint(exact)
        residual = add_product(residual, exact - level, exact - level)
        codes[at] = np.int32(level + shift)
        total = np.int32(total + np.int32(level))
    row_stats[SCALE] = top * factor / levels
    # The margins are for float32's rounding, here and in the test.
    row_stats[ERROR] = math.sqrt(residual) * row_stats[SCALE] * (1 + 1e-7 * (len(row) + 9)) + 1.5e-6
    return int(total)


@kernel
def encode_bytes(
    rows: Array,
    formula: Formula,
    centering: Centering,
    weight: float,
    limits: tuple[int, float],
    bias: int,
    vector: Array,
    codes: Array,
    words: Array,
    packed: Array,
    sums: Array,
    row_stats: Array,
) -> None:
    """Write the rows' directions as bytes, plus `bias`, with their sums and stats.

    `limits` are the largest level, and the greatest length of a row's levels before they are rounded.
    `packed` is (panel, four columns, row in the panel), and starts as zeros. `vector` is scratch for one row, and
    `codes` for one panel. `words` is `codes` seen as 32-bit integers.
    """
    for first in range(0, len(rows), len(codes)):
        count = min(len(codes), len(rows) - first)
        for lane in range(count):
            row = rows[first + lane]
            stats = row_stats[first + lane]
            top = max_abs(row)
            if _is_uncentered(formula, centering) and top > 1e-30:
                factor = _record_stats(_square(row), np.bool_(False), formula, centering, weight, stats)
                sums[first + lane] = _quantize(row, top, factor, limits, bias, codes[lane], stats)
            else:
                factor = _center_row(row, formula, centering, weight, vector, stats)
                sums[first + lane] = _quantize(vector, max_abs(vector), factor, limits, bias, codes[lane], stats)
        add_transpose(words[:count], packed[first // len(codes)])


@inline
def target_weight(formula: Formula, centering: Centering, size_b: float) -> float:
    """Return the quantity of a target in which the test is linear."""
    if formula.kind == DOT:
        return 0.0
    is_ratio = formula.kind == COSINE or formula.kind == CORRELATION
    return math.sqrt(size_b) if is_ratio and not centering.on_sphere else size_b


@inline
def _in_range(terms: Array, value: float) -> float:
    """Return the value, or NaN, which always passes, if its products could overflow."""
    return value if abs(value) < (1e18 if terms.itemsize == 4 else 1e150) else np.nan


@kernel
def set_target_terms(row_stats: Array, formula: Formula, centering: Centering, terms: Array) -> None:
    """Fill the test's scale, error, weight and reach. An error of -inf never passes: it marks padding and void rows."""
    for target in range(terms.shape[1]):
        if target < len(row_stats) and not np.isnan(row_stats[target, SIZE]):
            reach = centering.length / row_stats[target, LENGTH]
            weight = target_weight(formula, centering, row_stats[target, SIZE]) / centering.weight * reach
            terms[0, target], terms[1, target] = row_stats[target, SCALE], row_stats[target, ERROR]
            terms[2, target], terms[3, target] = _in_range(terms, weight), _in_range(terms, reach)
        else:
            terms[0, target] = 0
            terms[1, target] = -np.inf
            terms[2, target] = 0
            terms[3, target] = 0


@inline
def _gain(formula: Formula, width: float) -> float:
    """Return the factor by which shrinkage scales a correlation, and 1 for other scores."""
    return width / (width + formula.shrink) if formula.kind == CORRELATION else 1.0


@helper
def set_query_terms(
    formula: Formula, centering: Centering, row_stats: Array, width: float, threshold: float, terms: Array
) -> None:
    """Fill the test's scale, slope, offset and limit, so that only targets that may reach the threshold pass."""
    size_a = row_stats[SIZE]
    less = 1 - centering.slack
    more = 1 + centering.slack
    threshold /= _gain(formula, width)
    if centering.on_sphere:
        slope = 0.5
        offset = 0.5 * size_a - (1 - threshold) - 4 * centering.slack
    elif formula.kind == DISTANCE:
        slope = 0.5 * less
        offset = 0.5 * (size_a * less - threshold * threshold * more)
    elif formula.kind == DOT:
        slope = 0.0
        offset = threshold
    elif formula.kind == TVERSKY:
        share = threshold / max(1 - threshold * (1 - formula.alpha - formula.beta), 0.0)
        slope = share * formula.beta
        offset = share * (formula.alpha * size_a + formula.shrink)
    else:
        slope = threshold * math.sqrt(size_a)
        offset = threshold * formula.shrink if formula.kind == COSINE else 0.0
    rounding = 1e-6 if terms.itemsize == 4 else centering.slack
    unit = centering.length * row_stats[LENGTH]
    slope = slope * centering.weight / unit
    offset = offset / unit
    terms[0], terms[3] = row_stats[SCALE], -row_stats[ERROR]
    terms[1] = _in_range(terms, rounding * abs(slope) - slope)
    terms[2] = _in_range(terms, rounding * abs(offset) - offset)
    if threshold == -np.inf:  # every target passes
        terms[1], terms[2], terms[3] = 0, 0, -4
    if np.isnan(size_a):  # none does
        terms[1], terms[2], terms[3] = 0, 0, like(terms, np.inf)


@inline
def _score_bound(
    formula: Formula, centering: Centering, product: float, size_a: float, size_b: float, width: float, side: float
) -> float:
    """Return the score of a bound on the product, widened for rounding: down for a side of -1, and up for 1."""
    if centering.on_sphere:
        return min(1 - 0.5 * (size_a + size_b) + product + side * 4 * centering.slack, 1.0) * _gain(formula, width)
    if formula.kind == DISTANCE:
        product += side * centering.slack * (size_a + size_b)
    elif formula.kind == TVERSKY:
        product = max(min(product, size_a, size_b), 0.0)
    return to_score(formula, product, size_a, size_b, width)


@inline
def score_bounds(
    formula: Formula, centering: Centering, a: Array, b: Array, estimate: float, width: float
) -> tuple[float, float]:
    """Return the least and the most that rows with these stats can score; the least is NaN if they may be disjoint."""
    cosine = estimate * a[SCALE]
    error = a[ERROR] + b[ERROR]
    lengths = a[LENGTH] * b[LENGTH]
    least = max(abs(cosine) - error, 0.0) if formula.absolute else cosine - error
    most = (abs(cosine) if formula.absolute else cosine) + error
    low = _score_bound(formula, centering, least * lengths, a[SIZE], b[SIZE], width, -1.0)
    high = _score_bound(formula, centering, most * lengths, a[SIZE], b[SIZE], width, 1.0)
    may_be_disjoint = formula.kind != DISTANCE and low <= 0 <= high
    return np.nan if may_be_disjoint else low, high
