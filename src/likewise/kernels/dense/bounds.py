"""What a screen knows of each row, and how an estimated cosine bounds a score.

A row is a length times a direction, and a screen estimates the cosine of two directions to within the sum of their
errors. Every closing formula grows with the inner product, and "score >= bar" is linear in one weight per target:

    product >= slope(query, bar) * weight(target) + offset(query, bar)

So one test, in `tiles`, serves every measure.
"""

import math
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense.pairs import peak
from likewise.kernels.formulas import CORRELATION, COSINE, DISTANCE, DOT, TVERSKY, Formula, close, size
from likewise.kernels.intrinsics import add_product, like
from likewise.kernels.jit import helper, inline, kernel
from likewise.kernels.sparse.products import add_transposed

LENGTH, SIZE, SCALE, ERROR = range(4)  # the columns of `facts`, which has a line for each row


class Centering(NamedTuple):
    """Where directions are measured from. A central origin spreads clustered rows out, which sharpens the screen."""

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
def _is_bare(formula: Formula, space: Centering) -> bool:
    """Whether rows point in their directions as they are."""
    return formula.kind != CORRELATION and len(space.origin) == 0


@inline
def _note(square: float, is_void: bool, formula: Formula, space: Centering, weight: float, facts: Array) -> float:
    """Record a row's length and size, and return the factor that makes it a direction."""
    facts[LENGTH] = math.sqrt(square) if square > 0 else space.length
    facts[SIZE] = np.nan if is_void else size(formula, square, weight)
    return 1 / facts[LENGTH]


@helper
def _place_row(row: Array, formula: Formula, space: Centering, weight: float, vector: Array, facts: Array) -> float:
    """Put a row in `vector` as the screen sees it, and `_note` it."""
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
    if len(space.origin) and not is_void:
        factor, origin = 1 / math.sqrt(square) if space.on_sphere else 1.0, space.origin
        for at in range(len(vector)):
            vector[at] = vector[at] * factor - origin[at]
        square = _square(vector)
    return _note(square, is_void, formula, space, weight, facts)


@kernel
def describe_floats(
    rows: Array,
    formula: Formula,
    space: Centering,
    weight: float,
    error: float,
    vector: Array,
    out: Array,
    facts: Array,
) -> None:
    """Directions as floats, for BLAS."""
    for row in range(len(rows)):
        factor = _place_row(rows[row], formula, space, weight, vector, facts[row])
        for at in range(len(vector)):
            out[row, at] = vector[at] * factor
        facts[row, SCALE], facts[row, ERROR] = 1.0, error


@inline
def _quantise(row: Array, top: float, factor: float, levels: int, bias: int, codes: Array, facts: Array) -> int:
    """In the row's own precision. Returns the sum of the levels."""
    to_levels, total, residual = like(row, levels / top if top > 0 else 0.0), np.int32(0), like(row, 0)
    for at in range(len(row)):
        exact = row[at] * to_levels
        level = np.rint(exact)
        residual = add_product(residual, exact - level, exact - level)
        codes[at] = np.int32(level) + bias
        total = np.int32(total + np.int32(level))
    facts[SCALE] = top * factor / levels
    facts[ERROR] = (
        math.sqrt(residual) * facts[SCALE] * (1 + 1e-7 * (len(row) + 9)) + 1.5e-6
    )  # for float32, here and in the test
    return int(total)


@kernel
def describe_bytes(
    rows: Array,
    formula: Formula,
    space: Centering,
    weight: float,
    levels: int,
    bias: int,
    vector: Array,
    codes: Array,
    words: Array,
    packed: Array,
    sums: Array,
    facts: Array,
) -> None:
    """Directions as bytes from -levels to levels, plus `bias`, packed as (panel, four columns, row in the panel).

    `packed` starts as zeros. `words` is `codes`, one panel of scratch, seen as 32-bit integers.
    """
    for first in range(0, len(rows), len(codes)):
        count = min(len(codes), len(rows) - first)
        for lane in range(count):
            row, known = rows[first + lane], facts[first + lane]
            top = peak(row)
            if _is_bare(formula, space) and top > 1e-30:
                factor = _note(_square(row), np.bool_(False), formula, space, weight, known)
                sums[first + lane] = _quantise(row, top, factor, levels, bias, codes[lane], known)
            else:
                factor = _place_row(row, formula, space, weight, vector, known)
                sums[first + lane] = _quantise(vector, peak(vector), factor, levels, bias, codes[lane], known)
        add_transposed(words[:count], packed[first // len(codes)])


@inline
def target_weight(formula: Formula, space: Centering, size_b: float) -> float:
    if formula.kind == DOT:
        return 0.0
    is_ratio = formula.kind == COSINE or formula.kind == CORRELATION
    return math.sqrt(size_b) if is_ratio and not space.on_sphere else size_b


@inline
def _in_range(terms: Array, value: float) -> float:
    """NaN, which always passes, for a value whose products could overflow."""
    return value if abs(value) < (1e18 if terms.itemsize == 4 else 1e150) else np.nan


@kernel
def describe_targets(facts: Array, formula: Formula, space: Centering, terms: Array) -> None:
    """Fill the test's scale, error, weight and reach. An error of -inf never passes: it marks padding and void rows."""
    for target in range(terms.shape[1]):
        if target < len(facts) and not np.isnan(facts[target, SIZE]):
            reach = space.length / facts[target, LENGTH]
            weight = target_weight(formula, space, facts[target, SIZE]) / space.weight * reach
            terms[0, target], terms[1, target] = facts[target, SCALE], facts[target, ERROR]
            terms[2, target], terms[3, target] = _in_range(terms, weight), _in_range(terms, reach)
        else:
            terms[0, target], terms[1, target], terms[2, target], terms[3, target] = 0, -np.inf, 0, 0


@inline
def _gain(formula: Formula, width: float) -> float:
    return width / (width + formula.shrink) if formula.kind == CORRELATION else 1.0


@helper
def draw_line(formula: Formula, space: Centering, facts: Array, width: float, bar: float, line: Array) -> None:
    """Set a query's half of the test, so that only targets that may score `bar` pass."""
    size_a, less, more = facts[SIZE], 1 - space.slack, 1 + space.slack
    bar /= _gain(formula, width)
    if space.on_sphere:
        slope, offset = 0.5, 0.5 * size_a - (1 - bar) - 4 * space.slack
    elif formula.kind == DISTANCE:
        slope, offset = 0.5 * less, 0.5 * (size_a * less - bar * bar * more)
    elif formula.kind == DOT:
        slope, offset = 0.0, bar
    elif formula.kind == TVERSKY:
        share = bar / max(1 - bar * (1 - formula.alpha - formula.beta), 0.0)
        slope, offset = share * formula.beta, share * (formula.alpha * size_a + formula.shrink)
    else:
        slope, offset = bar * math.sqrt(size_a), bar * formula.shrink if formula.kind == COSINE else 0.0
    rounding, unit = 1e-6 if line.itemsize == 4 else space.slack, space.length * facts[LENGTH]
    slope, offset = slope * space.weight / unit, offset / unit
    line[0], line[3] = facts[SCALE], -facts[ERROR]
    line[1], line[2] = _in_range(line, rounding * abs(slope) - slope), _in_range(line, rounding * abs(offset) - offset)
    if bar == -np.inf:
        line[1], line[2], line[3] = 0, 0, -4
    if np.isnan(size_a):
        line[1], line[2], line[3] = 0, 0, like(line, np.inf)


@inline
def _edge(
    formula: Formula, space: Centering, product: float, size_a: float, size_b: float, width: float, side: float
) -> float:
    if space.on_sphere:
        return min(1 - 0.5 * (size_a + size_b) + product + side * 4 * space.slack, 1.0) * _gain(formula, width)
    if formula.kind == DISTANCE:
        product += side * space.slack * (size_a + size_b)
    elif formula.kind == TVERSKY:
        product = max(min(product, size_a, size_b), 0.0)
    return close(formula, product, size_a, size_b, width)


@inline
def score_bounds(
    formula: Formula, space: Centering, a: Array, b: Array, estimate: float, width: float
) -> tuple[float, float]:
    """The least and the most that the pair with these facts can score. The least is NaN if it may be no neighbour."""
    cosine, error, lengths = estimate * a[SCALE], a[ERROR] + b[ERROR], a[LENGTH] * b[LENGTH]
    least = max(abs(cosine) - error, 0.0) if formula.absolute else cosine - error
    most = (abs(cosine) if formula.absolute else cosine) + error
    low = _edge(formula, space, least * lengths, a[SIZE], b[SIZE], width, -1.0)
    high = _edge(formula, space, most * lengths, a[SIZE], b[SIZE], width, 1.0)
    may_be_disjoint = formula.kind != DISTANCE and low <= 0 <= high
    return np.nan if may_be_disjoint else low, high
