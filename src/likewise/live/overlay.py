"""Users' histories with their events since the fit, within a bound on memory."""

import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.data.event_types import as_sets
from likewise.data.labels import Labels
from likewise.data.sequences import Sequences
from likewise.kernels.jit import frozen
from likewise.reading.records import valued_events
from likewise.recommend.joining import as_stored, joined
from likewise.recommend.state import ModelState
from likewise.recommend.store import Histories, HistoryStore

BUCKETS = 2**20
_NOBODY = Labels.counting(1)
ENTRY_BYTES = 1200  # of Python's objects around each history


class _Entry(NamedTuple):
    history: Histories
    seq: int  # it has every event up to here
    size: int


def _apart(histories: Histories) -> Iterator[tuple[Histories, int]]:
    """Yield each history in memory of its own, so that it keeps no batch alive, and its size in bytes."""
    _, indices, data, width = histories.entries

    def rows(indptr: Array, *columns: Array | None) -> Iterator[list[Any]]:
        for start, stop in itertools.pairwise(indptr.tolist()):
            own = (None if column is None else frozen(column[start:stop].copy()) for column in columns)
            yield [frozen((0, stop - start), np.int64), *own]

    entries = rows(histories.entries.indptr, indices, data, histories.times, histories.types)
    events = rows(*histories.sequences) if histories.sequences else itertools.repeat([])
    for user, (indptr, own_indices, own_data, times, types), own in zip(
        histories.users.tolist(), entries, events, strict=False
    ):
        matrix = CsrMatrix(indptr, own_indices, own_data, width)
        history = Histories(_NOBODY, matrix, times, np.array([user]), types, Sequences(*own) if own else None)
        yield history, ENTRY_BYTES + 20 * len(own_indices) + (17 * len(own[1]) if own else 0)


class Overlay:
    """It keeps the histories that were last asked for, and knows by a table of fixed size whose may be out of date."""

    def __init__(self, memory: int) -> None:
        self.forgotten: set[str] = set()  # since the fit
        self.size = 0
        self._memory = memory
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._last_writes = np.zeros(BUCKETS, np.int64)  # by the hash of a user

    @staticmethod
    def _buckets(users: Sequence[str]) -> Array:
        return np.fromiter(map(hash, users), np.int64, len(users)) & (BUCKETS - 1)

    def touch(self, users: Sequence[str], seq: int) -> None:
        """Note that these users' histories have changed, by writes up to this number."""
        self._last_writes[self._buckets(users)] = seq

    def forget(self, users: Iterable[str], seq: int) -> None:
        for user in users:
            self.forgotten.add(user)
            self.touch([user], seq)
            self._drop(user)

    def _drop(self, user: str) -> None:
        if entry := self._entries.pop(user, None):
            self.size -= entry.size

    def over(
        self, state: ModelState, stored: Histories, seq: int, fetch: Callable[[list[str]], list[Any] | None]
    ) -> Histories:
        """Return the stored histories with their events. If `fetch` has none to give, what is known of them stands."""
        users = list(map(str, stored.labels))
        last_writes = self._last_writes[self._buckets(users)]
        rows = last_writes.nonzero()[0]
        if not len(rows):
            return stored
        found: dict[str, Histories] = {}
        wanted = {}
        for row, last_write in zip(rows.tolist(), last_writes[rows].tolist(), strict=True):
            user = users[row]
            entry = self._entries.get(user)
            if entry is not None and entry.history.entries.width == state.n_items:
                found[user] = entry.history
                self._entries.move_to_end(user)
            if user not in found or entry is None or entry.seq < last_write:
                wanted[user] = -1 if user in self.forgotten else stored.users.item(row)
        if wanted:
            lines = fetch(list(wanted))
            histories = _with_events(state, wanted, lines or [])
            for user, (history, size) in zip(wanted, _apart(histories), strict=True):
                if lines is not None:
                    self._keep(user, _Entry(history, seq, size))
                if lines is not None or user not in found:
                    found[user] = history
        return stored.with_rows(rows, [found[users[row]] for row in rows.tolist()])

    def _keep(self, user: str, entry: _Entry) -> None:
        self._drop(user)
        self._entries[user] = entry
        self.size += entry.size
        while self.size > self._memory:
            self._drop(next(iter(self._entries)))


def _with_events(state: ModelState, users: dict[str, int], lines: list[Any]) -> Histories:
    """Return the histories at some positions, with a journal's lines. An item that the model lacks is passed over."""
    store = state.histories
    stored = store.at(Labels.counting(len(users)), np.array(list(users.values())))
    if not lines:
        return stored
    owners, items, *details = zip(*lines, strict=True)
    numbers = {user: at for at, user in enumerate(users)}
    rows = np.array([numbers[owner] for owner in owners])
    places = store.items.find(store.items.typed(items))
    events, own = valued_events(rows, places, details, state.schema, state.encoder.typical_value)
    return joined(state, stored, as_stored(state, as_sets(events, own, state.schema).take(events.items >= 0)))


@dataclass(eq=False)
class OverlaidStore(HistoryStore):
    """A store whose users, when asked for by id, have their live events."""

    overlay: Callable[[Histories], Histories] | None = None

    def of_users(self, labels: Labels) -> Histories:
        stored = super().of_users(labels)
        return stored if self.overlay is None else self.overlay(stored)
