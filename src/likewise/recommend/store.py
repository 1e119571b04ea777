"""What a model remembers of its users."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from likewise.aliases import Array, Id
from likewise.arrays.csr import CsrMatrix, row_spans
from likewise.arrays.ragged import indptr_of, row_positions
from likewise.data.events import Events
from likewise.data.labels import Labels
from likewise.data.merging import Merged
from likewise.data.relation import Relation
from likewise.data.schema import Schema
from likewise.kernels.jit import frozen
from likewise.persist.validation import Stored, require, require_array


class Histories(NamedTuple):
    """Some people's events, merged as in training and not yet weighted."""

    labels: Labels
    entries: CsrMatrix
    times: Array | None  # of each entry's last event
    users: Array  # each one's position among the model's users, or -1
    unknown: Sequence[Id] = ()  # items that were left out, since the model has never met them

    @property
    def size(self) -> int:
        return len(self.users)

    def take(self, rows: slice) -> Histories:
        stored = slice(self.entries.indptr[rows.start], self.entries.indptr[rows.stop])
        times = None if self.times is None else self.times[stored]
        labels = self.labels.part(rows.start, rows.stop)
        return Histories(labels, self.entries.take_rows(rows), times, self.users[rows], self.unknown)


@dataclass(eq=False)
class HistoryStore(Stored):
    users: Labels
    items: Labels
    entries: CsrMatrix
    times: Array | None
    baskets: CsrMatrix | None

    def __post_init__(self) -> None:
        require(self.entries.shape == (len(self.users), len(self.items)), "labels that do not fit")
        require(self.baskets is None or self.baskets.width <= len(self.items), "baskets that do not fit")
        if self.times is not None:
            require_array(self.times, self.entries.nnz, dtype=np.float64)

    @classmethod
    def of(cls, data: Relation) -> HistoryStore:
        """Return a relation's histories, less any missing values."""
        entries = data.entries
        if np.isnan(entries.data.min(initial=0)):
            entries = entries.compress(~np.isnan(entries.data))
        return cls(data.rows, data.columns, entries, data.times, data.baskets)

    def to_relation(self, schema: Schema) -> Relation:
        """Return the histories as a log with one event for each entry."""
        events = Events.of_matrix(self.entries, self.times)
        return Relation(self.users, self.items, schema, events, Merged(self.entries, self.times))

    def with_items(self, items: Labels) -> HistoryStore:
        """Return the store with more items after the present ones."""
        return replace(self, items=items, entries=self.entries.with_width(len(items)))

    def with_guests(self, popularity: Array) -> Array:
        """Return the items' popularity, in which those that only guests have bought follow all that a user likes."""
        if self.baskets is None:
            return popularity
        sales = np.bincount(self.baskets.indices, minlength=len(self.items))
        least = popularity[popularity > 0].min(initial=1)
        return np.where(popularity > 0, popularity, least * sales / (sales.max() + 1)).astype(np.float32)

    def everyone(self) -> Histories:
        return Histories(self.users, self.entries, self.times, np.arange(len(self.users)))

    def in_blocks(self) -> Iterator[Histories]:
        """Yield everyone's histories a few at a time, since they may be mapped from a file larger than memory."""
        everyone = self.everyone()._replace(labels=Labels.counting(len(self.users)))
        return (everyone.take(rows) for rows in row_spans(self.entries.indptr))

    def of_users(self, labels: Labels) -> Histories:
        """Return these users' histories. An unknown user's is empty."""
        return self.at(labels, self.users.find(labels))

    def at(self, labels: Labels, users: Array) -> Histories:
        """Return the histories at these positions, of which -1 is empty."""
        indptr, indices, data, width = self.entries
        where: slice | Array
        if len(users) == 1 and users.item() >= 0:  # a served request needs no copy
            user = users.item()
            where = slice(*indptr[user : user + 2].tolist())
            entries = CsrMatrix(frozen((0, where.stop - where.start), np.int64), indices[where], data[where], width)
        else:
            is_known = users >= 0
            taken, where = row_positions(indptr, users[is_known])
            entries = CsrMatrix.from_arrays(taken[indptr_of(is_known)], indices[where], data[where], width)
        return Histories(labels, entries, None if self.times is None else self.times[where], users)
