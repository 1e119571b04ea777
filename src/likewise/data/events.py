"""The lines of a log before they are merged, and the rules that merge them."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix, vstack
from likewise.arrays.matrix import max_abs
from likewise.arrays.ragged import stable_order
from likewise.checks import real_number
from likewise.errors import LikewiseError
from likewise.kernels.jit import frozen
from likewise.kernels.sparse import merging, products
from likewise.runtime.context import ExecutionContext


class Events(NamedTuple):
    rows: Array
    columns: Array
    values: Array
    times: Array | None = None  # seconds since 1970

    def take(self, chosen: Array) -> Events:
        if chosen.dtype == bool and chosen.all():
            return self
        times = None if self.times is None else self.times[chosen]
        return Events(self.rows[chosen], self.columns[chosen], self.values[chosen], times)


def concatenate(*pieces: Events) -> Events:
    return Events(*(None if parts[0] is None else np.concatenate(parts) for parts in zip(*pieces, strict=True)))  # type: ignore[arg-type]


class Scale(NamedTuple):
    """The range of a rating, and the least rating that is a liking."""

    low: float
    high: float
    liked: float


def are_likings(values: Array, scale: Scale | None) -> Array:
    return values >= values.dtype.type(scale.liked) if scale else values > 0


class ValueCounts(NamedTuple):
    """Distinct values, ascending, and how often each comes. It can be gathered a block at a time."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, values: Array) -> ValueCounts:
        return cls(*np.unique(values, return_counts=True))

    def joined(self, other: ValueCounts) -> ValueCounts:
        values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        return ValueCounts(values, np.bincount(places, np.append(self.counts, other.counts)).astype(np.int64))

    def median(self) -> float:
        ends = np.cumsum(self.counts)
        return float(self.values[ends.searchsorted([(ends[-1] - 1) // 2, ends[-1] // 2], "right")].mean())


class Merged(NamedTuple):
    entries: CsrMatrix
    times: Array | None  # of each entry's last event
    repeats: int
    cancelled: int


def merge(
    events: Events, shape: tuple[int, int], are_ratings: bool, dtype: type = np.float32, threads: int | None = None
) -> Merged:
    """Weights add up, and a sum of zero is no entry. Of ratings the latest stands, else the last."""
    if len(events.rows) < 2**17:
        return _merge_block(events, shape, are_ratings, dtype)
    # One pass deals the events out by row, and each hand is then small enough to be sorted in cache.
    shift = max((shape[0] - 1).bit_length() - min(len(events.rows).bit_length() - 14, 8), 0)
    hands = (events.rows >> shift).astype(np.uint8)
    order, edges, parts = np.empty(len(hands), np.uint32), np.zeros(257, np.int64), {}
    products.counting_sort(hands, edges, order)

    def merge_hand(hand: int) -> None:
        own, first = events.take(order[edges[hand] : edges[hand + 1]].astype(np.intp)), hand << shift
        size = min(1 << shift, shape[0] - first), shape[1]
        parts[hand] = _merge_block(own._replace(rows=own.rows - first), size, are_ratings, dtype)

    ExecutionContext(threads).each(range(((shape[0] - 1) >> shift) + 1), merge_hand)
    entries, times, repeats, cancelled = zip(*(parts[hand] for hand in sorted(parts)), strict=True)
    joined = None if events.times is None else np.concatenate(times)
    return Merged(vstack(list(entries)), joined, sum(repeats), sum(cancelled))


def _merge_block(events: Events, shape: tuple[int, int], are_ratings: bool, dtype: type) -> Merged:
    pairs, count = frozen(events.rows * np.int64(shape[1]) + events.columns), len(events.rows)
    lines = frozen(events.values, np.float64), frozen(() if events.times is None else events.times, np.float64)
    indptr, indices = np.empty(shape[0] + 1, np.int64), np.empty(count, np.uint32)
    values, times = np.empty(count), np.empty(count)
    distinct = merging.fold_pairs(
        pairs, stable_order(pairs), *lines, shape[1], are_ratings, indptr, indices, values, times
    )
    values = values[: (kept := int(indptr[-1]))]
    if (peak := max_abs(values)) > float(np.finfo(dtype).max):
        raise LikewiseError(f"A pair's value of {peak:g} is too large to store. Rescale the column.")
    entries = CsrMatrix.from_arrays(indptr, indices[:kept].copy(), values.astype(dtype), shape[1])
    return Merged(entries, None if events.times is None else times[:kept].copy(), count - distinct, distinct - kept)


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
