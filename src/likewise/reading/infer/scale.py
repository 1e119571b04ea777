"""The scale of a column of ratings."""

import numpy as np

from likewise.checks import real_number
from likewise.data.scale import Scale, ValueCounts
from likewise.errors import LikewiseError, Option, Placeholder

USUAL_TOPS = (1, 5, 6, 7, 10, 20, 100)


def rating_scale(ratings: ValueCounts, stated: tuple[float, float] | None, liked: float | None, asks: bool) -> Scale:
    """Return the stated scale, checked, or the usual one that holds the ratings.

    With `asks`, and no stated scale, a rating that looks like a code for unrated is an error.
    """
    if not len(ratings.values):
        raise LikewiseError("There are no ratings: every value is missing.")
    least = float(ratings.values[0])
    most = float(ratings.values[-1])
    if stated is None and asks:
        _refuse_code(ratings)
    low, high = _usual_range(least, most) if stated is None else _checked_range(stated, least, most)
    return Scale(float(low), float(high), (low + high) / 2 if liked is None else real_number("liked", liked))


def _usual_range(least: float, most: float) -> tuple[float, float]:
    if least < 0:
        return min(least, -most), max(-least, most)
    # Few people use the whole range, so a file of 4s and 5s is still out of five.
    high = next((top for top in USUAL_TOPS if most <= top), most)
    return 0 if high == 1 else min(least, 1), high


def _checked_range(stated: tuple[float, float], least: float, most: float) -> tuple[float, float]:
    if np.shape(stated) != (2,) or real_number("scale", stated[0]) >= real_number("scale", stated[1]):
        raise LikewiseError(t"{Option('scale', bare=True)} must be (low, high), not {stated!r}.")
    low, high = stated
    if least < low or most > high:
        raise LikewiseError(
            t"The rating {least if least < low else most:g} lies outside the scale {low:g} to {high:g}. "
            t"If it means unrated, pass it as {Option('missing')}."
        )
    return low, high


def _refuse_code(ratings: ValueCounts) -> None:
    commonest = int(ratings.counts.argmax())
    for at in dict.fromkeys([commonest, 0, len(ratings.values) - 1]):
        if _looks_like_code(ratings, at, is_commonest=at == commonest):
            shown = float(f"{ratings.values[at]:g}")
            code = int(shown) if shown.is_integer() else shown
            raise LikewiseError(
                t"The rating {code} looks like a code for unrated. If it is, pass {Option('missing', code)}; "
                t"if it is a real rating, state the scale with {Option('scale', Placeholder('(low, high)'))}."
            )


def _looks_like_code(ratings: ValueCounts, at: int, is_commonest: bool) -> bool:
    """Return whether a rating lies far from the others, or is a zero or a lone negative that most lines have."""
    value = ratings.values[at]
    others = np.delete(ratings.values, at)
    is_majority = 2 * ratings.counts[at] > ratings.counts.sum()
    if is_majority and value == 0:
        return True
    if not len(others):
        return False
    if is_majority and value < 0 <= others[0] and others[-1] > 1 - value:
        return True
    others_are_stars = len(others) > 1 and np.abs(others).max() <= 10
    is_far = np.abs(others - value).min() > max(2 * np.ptp(others), 10)
    return bool(is_far and (is_commonest or others_are_stars))
