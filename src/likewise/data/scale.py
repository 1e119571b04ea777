"""The scale of ratings, and which values are likings."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array


class Scale(NamedTuple):
    """The range of a rating, and the least rating that is a liking."""

    low: float
    high: float
    liked: float


def are_likings(values: Array, scale: Scale | None) -> Array:
    """Return a mask of the ratings that reach `scale.liked` or, without a scale, of the positive values."""
    return values >= values.dtype.type(scale.liked) if scale else values > 0


class ValueCounts(NamedTuple):
    """Distinct values, ascending, and how often each comes. They can be gathered a block at a time."""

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
        middle = ends.searchsorted([(ends[-1] - 1) // 2, ends[-1] // 2], "right")
        return float(self.values[middle].mean())
