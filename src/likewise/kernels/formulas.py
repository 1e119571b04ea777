"""The formulas that turn an inner product into a score. Dense, sparse and incomplete rows share them.

The set measures are Tversky's index (Tversky, "Features of Similarity", 1977), and the cosine with an exponent is that
of Aiolli, "Efficient Top-N Recommendation for Very Large Scale Binary Rated Datasets", 2013.
"""

import math
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import float_bits
from likewise.kernels.jit import helper, inline

DOT, COSINE, CORRELATION, TVERSKY, DISTANCE = range(5)
# Measures that no inner product gives. Each is a distance or a correlation, but has its own loop over a pair.
MANHATTAN, HAMMING, KENDALL = range(1, 4)
KENDALL_Z = 4  # the size of tau's z-score, with a minus sign if neither row has ties
# No sum of products is ever -0, so it marks a pair that shares no column, even where real sums cancel.
UNTOUCHED = -0.0


class Formula(NamedTuple):
    """A measure, as the kernels compute it."""

    kind: int = DOT
    alpha: float = 0.5  # the weight of the query's own size: Tversky's alpha, or the asymmetric cosine's exponent
    beta: float = 0.5  # the same for the target
    shrink: float = 0.0
    absolute: bool = False
    disjoint: float = math.nan  # the score of rows with no non-zero column in common
    min_overlap: int = 0
    gaps: bool = False  # whether NaN, for a missing value, is expected
    ranked: bool = False  # whether each pair is ranked anew on the columns it shares
    own_loop: int = 0


@inline
def needs_common_column(formula: Formula) -> bool:
    """Return whether rows with no nonzero column in common get the `disjoint` score."""
    return formula.kind != CORRELATION and formula.kind != DISTANCE


@inline
def size(formula: Formula, square: float, weight: float) -> float:
    """Return what a row with this sum of squares brings to `to_score`."""
    return square ** (2 * weight) if formula.kind == COSINE and weight != 0.5 else square


@inline
def centered(product: float, sum_a: float, sum_b: float, width: float) -> float:
    """Return the product of two rows less their means, times their width: exact for whole numbers."""
    return width * product - sum_a * sum_b


@inline
def clip(score: float, limit: float) -> float:
    return limit if score > limit else -limit if score < -limit else score


@inline
def _to_score(kind: int, formula: Formula, product: float, size_a: float, size_b: float, width: float) -> float:
    if kind == DOT:
        score = product + 0.0 * size_b  # a size of NaN carries over
    elif kind == COSINE:
        # One root of the product makes equal rows score exactly 1.
        score = product / (math.sqrt(size_a * size_b) + formula.shrink)
        score = clip(score, 1.0 if formula.alpha == 0.5 else math.inf)
    elif kind == CORRELATION:
        score = clip(product / math.sqrt(size_a * size_b), 1.0) * (width / (width + formula.shrink))
    elif kind == TVERSKY:
        apart = formula.alpha * (size_a - product) + formula.beta * (size_b - product)
        score = product / (product + apart + formula.shrink)
    else:
        square = size_a + size_b - 2 * product
        score = -math.sqrt(0.0 if square < 0 else square)
    return abs(score) if formula.absolute else score


@inline
def to_score(formula: Formula, product: float, size_a: float, size_b: float, width: float) -> float:
    """Return the score of a pair. A size of NaN rules its row out."""
    return _to_score(formula.kind, formula, product, size_a, size_b, width)


@inline
def is_untouched(product: float) -> bool:
    """Return whether a product is still UNTOUCHED, which `==` cannot tell from 0."""
    return float_bits(product) == -(1 << 63)


@inline
def _each_to_score(
    kind: int, formula: Formula, count: int, size_a: float, sizes: Array, width: float, products: Array
) -> None:
    spares_disjoint = needs_common_column(formula)
    for at in range(count):
        product = products[at]
        score = _to_score(kind, formula, product, size_a, sizes[at], width)
        products[at] = formula.disjoint if spares_disjoint & is_untouched(product) else score


@helper
def to_scores(formula: Formula, count: int, size_a: float, sizes: Array, width: float, products: Array) -> None:
    """Replace one query's products with scores. A loop vectorizes only where its kind is a constant."""
    if formula.kind == DOT:
        _each_to_score(np.int64(DOT), formula, count, size_a, sizes, width, products)
    elif formula.kind == COSINE:
        _each_to_score(np.int64(COSINE), formula, count, size_a, sizes, width, products)
    elif formula.kind == CORRELATION:
        _each_to_score(np.int64(CORRELATION), formula, count, size_a, sizes, width, products)
    elif formula.kind == TVERSKY:
        _each_to_score(np.int64(TVERSKY), formula, count, size_a, sizes, width, products)
    else:
        _each_to_score(np.int64(DISTANCE), formula, count, size_a, sizes, width, products)
