"""Walks along histories that keep their order."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import indices_of, to_key, values_of
from likewise.kernels.jit import Csr, helper, kernel
from likewise.kernels.selection import CandidateBuffer, keep_best
from likewise.kernels.sparse.products import find_entry

MOST_PARTNERS = 256  # on each side of an event, so that huge baskets cost no more than their size


class Ordered(NamedTuple):
    """Each history's events, oldest first. The events of one basket make one step."""

    indptr: Array
    items: Array
    values: Array
    times: Array
    starts: Array  # whether the event is the first of its step


@helper
def locate_events(likings: Csr, sequences: Ordered, row: int, entries: Array, ages: Array) -> int:
    """Write a history's events, latest first, as their items' places in its row of likings and their ages in steps.

    An event gets the place -1 if its item is not liked, or has come already in that step. Return the number of steps.
    `ages` has room for the events, and after them scratch for the likings.
    """
    first = sequences.indptr[row]
    count = sequences.indptr[row + 1] - first
    last_ages = ages[count:]
    for at in range(likings.indptr[row + 1] - likings.indptr[row]):
        last_ages[at] = -1
    age = 0
    is_filled = False
    for back in range(count):
        event = first + count - 1 - back
        place = find_entry(likings, row, sequences.items[event]) - likings.indptr[row]
        entries[back] = -1
        if place >= 0 and last_ages[place] != age:
            entries[back] = place
            ages[back] = age
            last_ages[place] = age
            is_filled = True
        if sequences.starts[event] and is_filled:
            age += 1
            is_filled = False
    return age + is_filled


@kernel
def recency_weights(likings: Csr, sequences: Ordered, power: float, entries: Array, ages: Array, out: Array) -> None:
    """Add to each liking's weight (1 + age) ** -power for each step that holds it."""
    for row in range(len(likings.indptr) - 1):
        locate_events(likings, sequences, row, entries, ages)
        for back in range(sequences.indptr[row + 1] - sequences.indptr[row]):
            if entries[back] >= 0:
                out[likings.indptr[row] + entries[back]] += (1.0 + ages[back]) ** -power


@helper
def _add_steps(contents: Csr, steps: range, lags: Array, weight: float, sums: Array, touched: Array, count: int) -> int:
    """Add some steps' items to the sums, each step under its lag's weight. Return how many sums are not zero."""
    room = MOST_PARTNERS
    for lag, step in enumerate(steps):
        items = indices_of(contents, step)[:room]
        values = values_of(contents, step)
        for at in range(len(items) if lags[lag] > 0 else 0):
            touched[count] = items[at]
            count += sums[items[at]] == 0
            sums[items[at]] += max(weight * lags[lag] * values[at], 1e-30)
        room -= len(items)
        if not room:
            break
    return count


@kernel
def best_transitions(
    occurrences: Csr,
    contents: Csr,
    bounds: Array,
    after: Array,
    before: Array,
    by_item: Array,
    start: int,
    sums: Array,
    found: CandidateBuffer,
    best_scores: Array,
    best_ids: Array,
) -> None:
    """Write, for the items from `start` on, the padded ranking of the other items that come near them.

    `contents` is steps by items and `occurrences` its transpose. `bounds` has, for each step, its history's first step
    and the one past its last. `after` weighs the step itself and those that follow, and `before` those that precede.
    """
    for row in range(len(best_ids)):
        item = start + row
        weights = values_of(occurrences, item)
        count = np.int64(0)
        for at, unsigned in enumerate(indices_of(occurrences, item)):
            step = np.int64(unsigned)
            own = range(step, step + 1)
            later = range(step + 1, min(step + len(after), bounds[step, 1]))
            earlier = range(step - 1, max(step - len(before), bounds[step, 0]) - 1, -1)
            count = _add_steps(contents, own, after, weights[at], sums, found.ids, count)
            count = _add_steps(contents, later, after[1:], weights[at], sums, found.ids, count)
            count = _add_steps(contents, earlier, before, weights[at], sums, found.ids, count)
        for at in range(count):
            other = found.ids[at]
            found.keys[at] = to_key(np.float32(np.nan if other == item else sums[other] * by_item[other]))
            sums[other] = 0
        keep_best(found, count, 1e-30, best_scores[row], best_ids[row])
