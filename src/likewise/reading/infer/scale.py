"""The scale of a column of ratings."""

from collections.abc import Callable

import numpy as np

from likewise.checks import real_number
from likewise.data.scale import Scale, ValueCounts
from likewise.errors import LikewiseError, Option, Placeholder

USUAL_TOPS = (1, 5, 6, 7, 10, 20, 100)
RARE = 0.05  # as a share of the ratings
LEAST_RATINGS = 10  # among fewer, none is unlike the others
MOST_LEVELS = 30
MOST_STRAY_LEVELS = 8
CLIFF = 100  # the next level is this many times commoner than a stray that adjoins it

type Place = Callable[[float], str]
"""Returns where a person finds the first of a rating."""


def rating_scale(
    ratings: ValueCounts,
    stated: tuple[float, float] | None,
    liked: float | None,
    asks: bool,
    place: Place | None = None,
) -> Scale:
    """Return the stated scale, checked, or the usual one that holds the ratings.

    Without a stated scale, a few odd ratings that would decide which of the others are likings are an error. With
    `asks`, so is a rating that looks like a code for unrated.
    """
    if not len(ratings.values):
        raise LikewiseError("There are no ratings: every value is missing.")
    least = float(ratings.values[0])
    most = float(ratings.values[-1])
    if stated is None and asks:
        _refuse_code(ratings, place)
    if stated is None and liked is None:
        _refuse_strays(ratings, place)
    low, high = _usual_range(least, most) if stated is None else _checked_range(stated, least, most, place)
    return Scale(float(low), float(high), (low + high) / 2 if liked is None else real_number("liked", liked))


def _usual_range(least: float, most: float) -> tuple[float, float]:
    if least < 0:
        return min(least, -most), max(-least, most)
    # Few people use the whole range, so a file of 4s and 5s is still out of five.
    high = next((top for top in USUAL_TOPS if most <= top), most)
    return 0 if high == 1 else min(least, 1), high


def _checked_range(stated: tuple[float, float], least: float, most: float, place: Place | None) -> tuple[float, float]:
    if np.shape(stated) != (2,) or real_number("scale", stated[0]) >= real_number("scale", stated[1]):
        raise LikewiseError(t"{Option('scale', bare=True)} must be (low, high), not {stated!r}.")
    low, high = stated
    if least < low or most > high:
        outside = least if least < low else most
        raise LikewiseError(
            t"{_subject(outside, place)} lies outside the scale {low:g} to {high:g}. "
            t"If it means unrated, pass it as {Option('missing')}."
        )
    return low, high


def _plain(rating: float) -> float:
    """Return a rating as a person would type it."""
    return int(rating) if float(rating).is_integer() else float(str(rating))


def _subject(rating: float, place: Place | None) -> str:
    return f"The rating {rating:g}" if place is None else f"On {place(rating)}, the rating {rating:g}"


def _refuse_strays(ratings: ValueCounts, place: Place | None) -> None:
    levels = len(ratings.values)
    for count in range(1, min(levels, MOST_STRAY_LEVELS + 1)):
        for rest, nearest in ((slice(count, levels), count - 1), (slice(0, levels - count), levels - count)):
            others = ValueCounts(ratings.values[rest], ratings.counts[rest])
            if _are_strays(ratings, others, nearest):
                stray = ratings.values[nearest]
                whole = _usual_range(ratings.values[0], ratings.values[-1])
                raise LikewiseError(
                    t"{_subject(stray, place)} is unlike the others, which run from {others.values[0]:g} to "
                    t"{others.values[-1]:g}, and would change which of them are likings. Correct it, or leave it out "
                    t"with {Option('missing', _plain(stray))}; if it is real, pass "
                    t"{Option('scale', (_plain(whole[0]), _plain(whole[1])))}."
                )


def _are_strays(ratings: ValueCounts, others: ValueCounts, nearest: int) -> bool:
    """Return whether the ratings at one end, from the one at `nearest` on, stand apart and move the middle."""
    total = ratings.counts.sum()
    count = total - others.counts.sum()
    middles = sorted(sum(_usual_range(each.values[0], each.values[-1])) / 2 for each in (ratings, others))
    first, last = others.values.searchsorted(middles)
    moved = others.counts[first:last].sum()
    is_continuous = len(others.values) > MOST_LEVELS  # then any extreme moves a few
    if total < LEAST_RATINGS or 2 * count > total or moved <= (RARE * total if is_continuous else 0):
        return False
    edge = 0 if ratings.values[nearest] < others.values[0] else -1
    gap = abs(ratings.values[nearest] - others.values[edge])
    step = np.diff(others.values).max(initial=0)
    if count <= max(RARE * total, 1):
        return bool(gap > 1.5 * step or others.counts[edge] >= CLIFF * count)
    # A survey's 9 for "don't know" is common, but alone beyond a full scale.
    is_alone = len(others.values) == len(ratings.values) - 1
    return bool(is_alone and len(others.values) >= 4 and gap >= 3 * step)


def _refuse_code(ratings: ValueCounts, place: Place | None) -> None:
    commonest = int(ratings.counts.argmax())
    for at in dict.fromkeys([commonest, 0, len(ratings.values) - 1]):
        if _looks_like_code(ratings, at, is_commonest=at == commonest):
            code = ratings.values[at]
            raise LikewiseError(
                t"{_subject(code, place)} looks like a code for unrated. If it is, pass "
                t"{Option('missing', _plain(code))}; "
                t"if it is a real rating, state the scale with {Option('scale', Placeholder('(low, high)'))}."
            )


def _looks_like_code(ratings: ValueCounts, at: int, is_commonest: bool) -> bool:
    """Return whether a rating lies far from the others, is a zero that is too common, or is a lone negative."""
    value = ratings.values[at]
    others = np.delete(ratings.values, at)
    is_majority = 2 * ratings.counts[at] > ratings.counts.sum()
    if is_majority and value == 0:
        return True
    if not len(others):
        return False
    if value == 0 and others.tolist() == [1, 2, 3, 4, 5]:  # a real 0 would be about as rare as a 1
        zeros, ones, twos, _, fours, fives = ratings.counts.tolist()
        return bool(zeros >= max(2 * ones, LEAST_RATINGS) and fours + fives > 2 * (ones + twos))
    if (is_majority or value == -1) and value < 0 <= others[0] and others[-1] > 1 - value:
        return True
    others_are_stars = len(others) > 1 and np.abs(others).max() <= 10
    is_far = np.abs(others - value).min() > max(2 * np.ptp(others), 10)
    return bool(is_far and (is_commonest or others_are_stars))
