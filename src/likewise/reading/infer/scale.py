"""The scale of a column of ratings."""

import numpy as np

from likewise.checks import real_number
from likewise.data.scale import Scale, ValueCounts
from likewise.errors import LikewiseError


def rating_scale(ratings: ValueCounts, stated: tuple[float, float] | None, liked: float | None, asks: bool) -> Scale:
    """The stated scale, checked, or the usual one that holds the ratings. With `asks`, a likely code is an error."""
    if not len(ratings.values):
        raise LikewiseError("There are no ratings: every value is missing.")
    least, most = float(ratings.values[0]), float(ratings.values[-1])
    if stated is None:
        if asks:
            _refuse_code(ratings)
        # Few people use the whole range, so a file of 4s and 5s is still out of five.
        high = next((top for top in (1, 5, 6, 7, 10, 20, 100) if most <= top), most)
        low, high = (min(least, -most), max(-least, most)) if least < 0 else (0 if high == 1 else min(least, 1), high)
    else:
        if np.shape(stated) != (2,) or real_number("scale", stated[0]) >= real_number("scale", stated[1]):
            raise LikewiseError(f"scale must be (low, high), not {stated!r}.")
        low, high = stated
        if least < low or most > high:
            raise LikewiseError(
                f"The rating {least if least < low else most:g} lies outside the scale {low:g} to {high:g}. "
                "If it means unrated, pass it as missing=."
            )
    return Scale(float(low), float(high), (low + high) / 2 if liked is None else real_number("liked", liked))


def _refuse_code(ratings: ValueCounts) -> None:
    values, counts = ratings
    for at in dict.fromkeys([int(counts.argmax()), 0, len(values) - 1]):
        value, others, is_most = values[at], np.delete(values, at), 2 * counts[at] > counts.sum()
        could_be_code = at == counts.argmax() or (len(others) > 1 and np.abs(others).max() <= 10)
        is_far = could_be_code and len(others) > 0 and np.abs(others - value).min() > max(2 * np.ptp(others), 10)
        is_lone_negative = value < 0 and at == 0 and len(others) > 0 and others[0] >= 0 and others[-1] > 1 - value
        if is_far or (is_most and (value == 0 or is_lone_negative)):
            raise LikewiseError(
                f"The rating {value:g} looks like a code for unrated. If it is, pass missing={value:g}; "
                "if it is a real rating, state the scale with scale=(low, high)."
            )
