"""The pieces of an index. Rows that came together stay together until a merge, as in a log-structured tree."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Self, cast

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array, Frame
from likewise.arrays.csr import CsrMatrix, vstack
from likewise.arrays.matrix import Matrix, take_rows
from likewise.data.attributes import AttributeTable
from likewise.data.labels import Labels
from likewise.data.operands import Operand
from likewise.kernels.jit import frozen
from likewise.options import Where
from likewise.search.pairing import LabeledTargets
lazy from likewise.data.changes import kinds_of
lazy from likewise.data.conditions import MaskCache

_DERIVED = ("alive", "places")


class Segment:
    """Prepared rows with their attributes, less those that have been removed. It never changes."""

    def __init__(self, targets: LabeledTargets, attributes: AttributeTable | None) -> None:
        self.targets = targets
        self.attributes = attributes
        self.labels = targets.labels
        self.size = self.count = len(self.labels)  # the count is of those that remain
        self._removed: Array | None = None  # a bit for each row, so that a removal copies little
        self._masks = MaskCache(attributes) if attributes else None

    def without(self, places: Array) -> Self:
        """Return the segment less the rows at some distinct places, which it still has."""
        rest = copy.copy(self)
        for name in _DERIVED:
            vars(rest).pop(name, None)
        rest._removed = np.zeros(-(-self.size // 8), np.uint8) if self._removed is None else self._removed.copy()
        np.bitwise_or.at(rest._removed, places >> 3, (1 << (places & 7)).astype(np.uint8))
        rest.count -= len(places)
        return rest

    def find(self, ids: Labels) -> Array:
        """Return each id's place among all its rows, or -1 if it lacks the id or has lost it."""
        places = self.labels.find(ids)
        if self._removed is not None:
            places[self._removed[places >> 3] >> (places & 7) & 1 == 1] = -1
        return places

    @cached_property
    def alive(self) -> Array | None:
        """A mask of the rows that remain, or None if all do."""
        return (
            None
            if self._removed is None
            else frozen(np.unpackbits(self._removed, count=self.size, bitorder="little") == 0)
        )

    @cached_property
    def places(self) -> Array:
        """The places of the rows that remain."""
        return np.arange(self.size) if self.alive is None else np.flatnonzero(self.alive)

    def positions_at(self, places: Array) -> Array:
        """Return how many remaining rows come before each of these."""
        return places if self.alive is None else self.places.searchsorted(places)

    def places_at(self, positions: Array) -> Array:
        """Return the reverse of `positions_at`."""
        return positions if self.alive is None else self.places[positions]

    @cached_property
    def kinds(self) -> dict[str, str | None]:
        """What each attribute holds."""
        return {} if self.attributes is None else kinds_of(self.attributes.frame)

    def meeting(self, where: Where, remarks: list[str] | None) -> Array:
        """Return a mask of the remaining rows that meet the conditions, as `matching` does."""
        assert self._masks is not None
        mask = self._masks.mask(where, remarks)[:-1]
        return mask if self.alive is None else mask[self.alive]

    def rows(self) -> Matrix:
        """Return the remaining rows as they were given."""
        values = self.targets.given.values
        return cast("Matrix", values if self.alive is None else take_rows(values, self.places))

    def frame(self) -> Frame:
        """Return the attributes of the remaining rows."""
        frame = pd.DataFrame(index=range(self.size)) if self.attributes is None else self.attributes.frame
        return frame if self.alive is None else frame[self.alive]


def stacked(blocks: Sequence[Matrix]) -> Matrix:
    """Return matrices of one kind and width, one below another."""
    if isinstance(blocks[0], CsrMatrix):
        return vstack(cast("Sequence[CsrMatrix]", blocks))
    return np.concatenate(cast("Sequence[Array]", blocks))


def joined_ids(segments: Sequence[Segment]) -> Labels:
    """Return the ids of the segments' remaining rows."""
    parts = [each.labels.values if each.alive is None else each.labels.values[each.alive] for each in segments]
    return Labels(np.concatenate(parts))


def joined_table(segments: Sequence[Segment], ids: Labels) -> AttributeTable | None:
    """Return the attributes of the segments' remaining rows, which have these ids."""
    if all(each.attributes is None for each in segments):
        return None
    frames = [each.frame() for each in segments]
    # A blank column says nothing of its type, and would turn numbers or times into objects.
    names = list(dict.fromkeys(name for frame in frames for name in frame))
    joined = pd.concat([frame.dropna(axis=1, how="all") for frame in frames], ignore_index=True)
    return AttributeTable.of(ids, joined.reindex(range(len(ids)), columns=names))


def merged_rows(segments: Sequence[Segment]) -> tuple[Operand, AttributeTable | None]:
    """Return the segments' remaining rows as one operand, and their attributes."""
    first = segments[0].targets.given
    ids = joined_ids(segments)
    is_counting = first.rows is None and np.array_equal(ids.values, np.arange(len(ids)))
    values = stacked([each.rows() for each in segments])
    return first._replace(values=values, rows=None if is_counting else ids), joined_table(segments, ids)
