"""What a model remembers of its users."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array, Id
from likewise.arrays.csr import CsrMatrix, row_spans
from likewise.arrays.ragged import indptr_of, row_positions, rows_or_none
from likewise.data.event_types import as_sets, sets_of_entries
from likewise.data.events import Events
from likewise.data.labels import Labels
from likewise.data.merging import Merged
from likewise.data.relation import Relation
from likewise.data.scale import Scale, are_likings
from likewise.data.schema import Schema
from likewise.data.sequences import Sequences
from likewise.kernels.jit import frozen
from likewise.persist.validation import Stored, require, require_array, require_offsets


class Histories(NamedTuple):
    """Some people's events, merged as in training and not yet weighted."""

    labels: Labels
    entries: CsrMatrix
    times: Array | None  # of each entry's last event
    users: Array  # each one's position among the model's users, or -1
    types: Array | None = None  # of each entry's events, as a set
    sequences: Sequences | None = None
    unknown: Sequence[Id] = ()  # items that were left out, since the model has never met them
    segments: CsrMatrix | None = None  # where attributes were stated, the groups that each one belongs to

    @property
    def size(self) -> int:
        return len(self.users)

    def latest(self, scale: Scale | None) -> Array:
        """Return the items that its one person likes: the latest first, or without any order the strongest."""
        keys = self.entries.data if self.times is None else self.times
        if self.sequences is not None:
            keys = np.zeros(self.entries.nnz + 1)
            items = self.sequences.items
            np.maximum.at(keys, self.entries.find(np.zeros(len(items)), items), np.arange(len(items)))
        liked = np.flatnonzero(are_likings(self.entries.data, scale))
        return self.entries.indices[liked[np.argsort(-keys[liked], kind="stable")]]

    def with_rows(self, rows: Array, others: Sequence[Histories]) -> Histories:
        """Return the histories with those at some rows replaced, each by a history of one person."""
        if self.size == 1:
            return others[0]._replace(labels=self.labels)
        parts = [self, *others]
        sources = np.arange(self.size)
        sources[rows] = self.size + np.arange(len(rows))

        def picked(indptrs: list[Array], columns: Iterable[Sequence[Any]]) -> tuple[Array, list[Any]]:
            lengths = np.append(np.diff(indptrs[0]), [indptr.item(1) for indptr in indptrs[1:]])
            indptr, where = row_positions(indptr_of(lengths), sources)
            return indptr, [None if column[0] is None else np.concatenate(column)[where] for column in columns]

        stored = zip(*((*part.entries[1:3], part.times, part.types) for part in parts), strict=True)
        indptr, (indices, data, times, types) = picked([part.entries.indptr for part in parts], stored)
        entries = CsrMatrix.from_arrays(indptr, indices, data, self.entries.width)
        sequences = None
        if each := [part.sequences for part in parts if part.sequences is not None]:
            indptr, events = picked([own.indptr for own in each], zip(*(own[1:] for own in each), strict=True))
            sequences = Sequences.from_arrays(indptr, *events)
        users = np.concatenate([part.users for part in parts])[sources]
        return Histories(self.labels, entries, times, users, types, sequences)

    def take(self, rows: slice) -> Histories:
        stored = slice(self.entries.indptr[rows.start], self.entries.indptr[rows.stop])
        return Histories(
            self.labels.part(rows.start, rows.stop),
            self.entries.take_rows(rows),
            _part(self.times, stored),
            self.users[rows],
            _part(self.types, stored),
            self.sequences and self.sequences.take_rows(rows),
            self.unknown,
            self.segments and self.segments.take_rows(rows),
        )


def _part(column: Array | None, where: slice | Array) -> Array | None:
    return None if column is None else column[where]


@dataclass(eq=False)
class HistoryStore(Stored):
    users: Labels
    items: Labels
    entries: CsrMatrix
    times: Array | None
    baskets: CsrMatrix | None
    types: Array | None = None
    sequences: Sequences | None = None  # kept only for a model that heeds order

    def __post_init__(self) -> None:
        require(self.entries.shape == (len(self.users), len(self.items)), "labels that do not fit")
        require(self.baskets is None or self.baskets.width <= len(self.items), "baskets that do not fit")
        if self.times is not None:
            require_array(self.times, self.entries.nnz, dtype=np.float64)
        if self.types is not None:
            require_array(self.types, self.entries.nnz, dtype=np.uint32)
        if self.sequences is not None:
            indptr, items, *columns = self.sequences
            for column, dtype in zip((items, *columns), (np.uint32, np.float32, np.float64, bool), strict=True):
                require_array(column, items.size, dtype=dtype)
            require_offsets(indptr, len(items))
            require(len(indptr) == len(self.users) + 1, "sequences that do not fit")

    @classmethod
    def of(cls, data: Relation) -> HistoryStore:
        """Return a relation's histories, less any missing values."""
        entries = data.entries
        if np.isnan(entries.data.min(initial=0)):
            entries = entries.compress(~np.isnan(entries.data))
        types = None
        if data.log is not None and data.log.types is not None:
            types = sets_of_entries(entries, as_sets(data.log.identified(), data.schema, data.schema))
        return cls(data.rows, data.columns, entries, data.times, data.baskets, types)

    def to_relation(self, schema: Schema) -> Relation:
        """Return the histories as a log with one event for each entry."""
        events = Events.of_matrix(self.entries, self.times)
        return Relation(self.users, self.items, schema, events, Merged(self.entries, self.times))

    def with_items(self, items: Labels) -> HistoryStore:
        """Return the store with more items after the present ones."""
        return replace(self, items=items, entries=self.entries.with_width(len(items)))

    def with_histories(self, users: Labels, rows: Array, new: Histories) -> HistoryStore:
        """Return the store with more users after the present ones, and with these histories at some rows."""

        def replaced(old: Array | None, fresh: Array | None) -> Array | None:
            if old is None or fresh is None:
                return None
            return self.entries.with_data(old).replace_rows(len(users), rows, new.entries.with_data(fresh)).data

        return replace(
            self,
            users=users,
            entries=self.entries.replace_rows(len(users), rows, new.entries),
            times=replaced(self.times, new.times),
            types=replaced(self.types, new.types),
            sequences=self.sequences and new.sequences and self.sequences.replace_rows(len(users), rows, new.sequences),
        )

    def with_users(self, users: Labels) -> HistoryStore:
        """Return the store with more users after the present ones, who have done nothing yet."""
        return self.with_histories(users, np.empty(0, int), self.everyone().take(slice(0, 0)))

    def with_guests(self, popularity: Array) -> Array:
        """Return the items' popularity, in which those that only guests have bought follow all that a user likes."""
        if self.baskets is None:
            return popularity
        sales = np.bincount(self.baskets.indices, minlength=len(self.items))
        least = popularity[popularity > 0].min(initial=1)
        return np.where(popularity > 0, popularity, least * sales / (sales.max() + 1)).astype(np.float32)

    def everyone(self) -> Histories:
        return Histories(self.users, self.entries, self.times, np.arange(len(self.users)), self.types, self.sequences)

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
        taken, where = rows_or_none(indptr, users)
        entries = CsrMatrix(frozen(taken), frozen(indices[where]), frozen(data[where]), width)
        sequences = self.sequences and self.sequences.at(*rows_or_none(self.sequences.indptr, users))
        return Histories(labels, entries, _part(self.times, where), users, _part(self.types, where), sequences)
