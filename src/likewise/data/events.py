"""The event table: a line for each thing that happened."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.ragged import row_numbers

DAY = 86_400.0


class Position(NamedTuple):
    """A place in a live service's journal."""

    journal: str  # its identity
    seq: int  # of the last write that is included


class Events(NamedTuple):
    """Columns of one length, in the order in which the lines were written. A column that the log lacks is None."""

    users: Array  # positions among a relation's rows; -1 on an anonymous line of a basket
    items: Array  # positions among its columns
    values: Array | None = None  # without them, each event counts 1
    times: Array | None = None  # seconds since 1970
    baskets: Array | None = None  # positions among its baskets' labels, or -1
    types: Array | None = None  # positions among the schema's event weights, or -1
    rejections: Array | None = None  # a mask of the events whose type is worth less than nothing

    @classmethod
    def of_matrix(cls, matrix: CsrMatrix, times: Array | None = None) -> Events:
        """Return one event for each entry."""
        return cls(row_numbers(matrix.indptr), matrix.indices.view(np.int32), matrix.data, times)

    @property
    def size(self) -> int:
        return len(self.users)

    def weights(self) -> Array:
        """Return each event's value, which is 1 where the log has none."""
        return np.broadcast_to(1.0, self.size) if self.values is None else self.values

    def take(self, chosen: Array) -> Events:
        """Return the events that a mask marks, or those at some positions."""
        if chosen.dtype == bool:
            if chosen.all():
                return self
            chosen = np.flatnonzero(chosen)
        return Events._make(None if column is None else column[chosen] for column in self)

    def identified(self) -> Events:
        """Return the events that have a user."""
        return self if self.baskets is None else self.take(self.users >= 0)

    def compacted(self) -> Events:
        """Return the events with float32 values if that changes none, as with counts and stars."""
        if self.values is None:
            return self
        with np.errstate(over="ignore"):
            narrow = self.values.astype(np.float32, copy=False)
        return self._replace(values=narrow) if np.array_equal(narrow, self.values) else self


def concatenate_events(*parts: Events) -> Events:
    """Return one part's events after another's. They have the same columns."""
    columns = zip(*parts, strict=True)
    return Events._make(None if column[0] is None else np.concatenate(column) for column in columns)
