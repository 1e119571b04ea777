"""Positions and ids across the segments of an index. A position counts the rows that remain."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from likewise.aliases import Array, Id
from likewise.data.labels import Labels, Reduced, Selection, as_ids
from likewise.search.segments import Segment, joined_ids


class JoinedIds(Labels):
    """The ids of several segments' remaining rows. They are put end to end only if someone looks at them all."""

    def __init__(self, segments: Sequence[Segment], starts: Array) -> None:
        self._segments = segments
        self._starts = starts

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __reduce__(self) -> Reduced:
        return Labels, (self.values,)

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        return joined_ids(self._segments).values

    def _one(self, position: int | np.integer) -> Id:
        return self._several([range(len(self))[position]]).item(0)

    def _several(self, where: Selection) -> Array:
        wanted = np.asarray(where)
        if wanted.dtype.kind != "i" or not 0 < len(wanted) < len(self) or wanted.min() < 0:
            return self.values[where]
        ids = np.empty(len(wanted), object)
        for segment, own, places in located(self._segments, self._starts, wanted):
            ids[own] = segment.labels[places].values
        return Labels(ids).values

    def pandas_at(self, places: Array) -> Array:
        return self._several(places)

    def find(self, labels: Iterable[object]) -> Array:
        ids = as_ids(labels if isinstance(labels, Labels) else list(labels))
        found = np.full(len(ids), -1)
        for segment, start in zip(self._segments, self._starts, strict=False):
            places = segment.find(ids)
            found[places >= 0] = start + segment.positions_at(places[places >= 0])
        return found

    def repeated(self) -> list[Id]:
        return []  # an index with repeated ids cannot be changed


def located(segments: Sequence[Segment], starts: Array, positions: Array) -> Iterator[tuple[Segment, Array, Array]]:
    """Yield each segment that holds some of the positions, a mask of those, and their places in it."""
    owners = starts.searchsorted(positions, "right") - 1
    for at in np.unique(owners).tolist():
        own = owners == at
        yield segments[at], own, segments[at].places_at(positions[own] - starts[at])
