"""Each user's events in order, for the tasks in which order matters."""

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import indptr_of, longest_row, row_numbers, row_positions, stable_order
from likewise.data.events import Events, concatenate_events
from likewise.kernels.jit import frozen
from likewise.kernels.sparse.sequences import Ordered


def _changes(values: Array) -> Array:
    """Return a mask of the first value, and of those that differ from the one before."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes


def in_steps(events: Events, by_moment: bool) -> tuple[Array, Array]:
    """Return the order of the events by user and then by time, and in that order a mask of those that start a step.

    A step is a basket, which lies where its first line does. Without baskets it is one event or, with `by_moment`,
    all of a user's events at one time. Ties keep the order in which they were written.
    """
    users = events.users.astype(np.int64)
    times = events.times
    order = stable_order(users) if times is None else np.lexsort((times, users))
    users = users[order]
    baskets = None if events.baskets is None or not len(order) else events.baskets[order]
    if baskets is not None and baskets[0] >= 0 and (baskets[1:] >= baskets[:-1]).all():  # each lies together already
        return order, _changes(users) | _changes(baskets)
    starts = _changes(users) | _changes(times[order]) if by_moment and times is not None else np.ones(len(order), bool)
    if baskets is None:
        return order, starts
    loose = baskets.max() + np.cumsum(starts)  # a line without a basket keeps the step that it has
    keys = users * (loose[-1] + 2) + np.where(baskets >= 0, baskets, loose + 1)
    _, firsts, steps = np.unique(keys, return_index=True, return_inverse=True)
    regrouped = stable_order(firsts[steps])
    return order[regrouped], _changes(steps[regrouped])


def steps_from_ends(users: Array, starts: Array) -> tuple[Array, Array]:
    """Return how many of its user's steps come before each event's, and how many after. Events are `in_steps`."""
    steps = np.cumsum(starts)
    sizes = np.diff(np.flatnonzero(np.diff(users, prepend=-2, append=-2)))
    ends = np.cumsum(sizes)
    return steps - steps[ends - sizes].repeat(sizes), steps[ends - 1].repeat(sizes) - steps


class Sequences(Ordered):
    """Each history's likings, oldest first. An undated log's times run from -1 to 0."""

    __slots__ = ()

    @staticmethod
    def from_arrays(indptr: Array, items: Array, values: Array, times: Array, starts: Array) -> Sequences:
        """Return the sequences over these arrays, converted to the kernels' types where they differ."""
        return Sequences(
            frozen(indptr, np.int64),
            frozen(items, np.uint32),
            frozen(values, np.float32),
            frozen(times, np.float64),
            frozen(starts),
        )

    @staticmethod
    def of(events: Events, n_users: int, by_moment: bool) -> Sequences:
        """Return the sequences of some events. Undated ones happen at the time 0."""
        order, starts = in_steps(events, by_moment)
        indptr = indptr_of(np.bincount(events.users, minlength=n_users))
        times = np.zeros(len(order)) if events.times is None else events.times[order]
        return Sequences.from_arrays(indptr, events.items[order], events.weights()[order], times, starts)

    @staticmethod
    def of_log(events: Events, n_users: int, by_moment: bool) -> Sequences:
        """Return the sequences of a whole log. In an undated one, the order of the lines stands in for time.

        Customers' baskets, unlike visits, run side by side. So where those are written one customer after another,
        each history is taken to span the whole period.
        """
        if events.times is not None:
            return Sequences.of(events, n_users, by_moment)
        sequences = Sequences.of(events._replace(times=np.linspace(-1, 0, events.size)), n_users, by_moment)
        runs = np.count_nonzero(np.diff(events.users)) + 1
        if not by_moment or runs > np.count_nonzero(np.diff(sequences.indptr)):
            return sequences
        before, after = steps_from_ends(row_numbers(sequences.indptr), sequences.starts)
        return sequences._replace(times=frozen(-after / (before + after + 1)))

    @property
    def size(self) -> int:
        return len(self.indptr) - 1

    def to_events(self) -> Events:
        """Return the events, with each step as a basket."""
        users = row_numbers(self.indptr)
        return Events(users, self.items.view(np.int32), self.values, self.times, np.cumsum(self.starts) - 1)

    def followed_by(self, fresh: Events) -> Events:
        """Return its events and then some fresh ones, whose baskets are not among its own."""
        own = self.to_events()
        times = np.zeros(fresh.size) if fresh.times is None else fresh.times
        baskets = np.full(fresh.size, -1) if fresh.baskets is None else fresh.baskets
        later = Events(fresh.users, fresh.items, fresh.weights(), times, np.where(baskets >= 0, baskets + own.size, -1))
        return concatenate_events(own, later)

    def at(self, indptr: Array, where: slice | Array) -> Sequences:
        """Return the events at some positions, as the histories that an index pointer makes of them."""
        return Sequences.from_arrays(indptr, *(column[where] for column in self[1:]))

    def take_rows(self, rows: slice | Array) -> Sequences:
        """Return some histories; a view, for a slice."""
        if not isinstance(rows, slice):
            return self.at(*row_positions(self.indptr, rows))
        indptr = self.indptr[rows.start : rows.stop + 1]
        return self.at(indptr - indptr[0], slice(indptr[0], indptr[-1]))

    def prefixes(self, rows: Array, stops: Array) -> Sequences:
        """Return each of these histories up to a position among all the events."""
        lengths = stops - self.indptr[rows]
        indptr = indptr_of(lengths)
        return self.at(indptr, (self.indptr[rows] - indptr[:-1]).repeat(lengths) + np.arange(indptr[-1]))

    def replace_rows(self, n_users: int, rows: Array, fresh: Sequences) -> Sequences:
        """Return `n_users` histories: these, with those at some rows replaced, and empty ones past them."""
        sources = np.minimum(np.arange(n_users), self.size)  # the row between the two parts is empty
        sources[rows] = self.size + 1 + np.arange(len(rows))
        indptr = np.concatenate([self.indptr, self.indptr[-1] + fresh.indptr])
        columns = map(np.concatenate, zip(self[1:], fresh[1:], strict=True))
        return Sequences.from_arrays(indptr, *columns).take_rows(sources)

    def scratch(self, n_likings: int) -> tuple[Array, Array]:
        """Return the scratch space of `locate_events`, for histories with no more likings than this."""
        longest = longest_row(self.indptr)
        return np.empty(longest, np.int64), np.empty(longest + n_likings, np.int64)
