"""Walks down ranked candidates: for a varied list, for a fallback, and for a rating's neighbours."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import indices_of, values_of
from likewise.kernels.jit import Csr, helper, kernel
from likewise.kernels.sparse.products import find_entry


class Cosines(NamedTuple):
    """One thread's scratch space. The dearest pairs are of popular items, which come up for user after user."""

    spread: Array  # zeros, as wide as the vectors
    pairs: Array  # a cache in which each pair has one place
    values: Array


def cosines(width: int, lookups: int) -> Cosines:
    size = 2 ** min(lookups.bit_length(), 20)
    return Cosines(np.zeros(width), np.full(size, -1), np.empty(size))


@helper
def _note_likeness(vectors: Csr, picked: int, ids: Array, known: Cosines, likeness: Array) -> None:
    """Raise each open candidate's likeness to the list to its cosine with the newest pick."""
    spread, is_spread = known.spread, False
    for place in range(len(ids)):
        if likeness[place] >= 0:
            pair = np.int64(min(picked, ids[place])) << 32 | max(picked, ids[place])
            slot = (pair * 0x1E3779B97F4A7C15 >> 40) & (len(known.pairs) - 1)
            if known.pairs[slot] != pair:
                if not is_spread:
                    for at, column in enumerate(indices_of(vectors, picked)):
                        spread[column] = values_of(vectors, picked)[at]
                cosine, columns, values = 0.0, indices_of(vectors, ids[place]), values_of(vectors, ids[place])
                for at in range(len(columns)):
                    cosine += spread[columns[at]] * values[at]
                known.pairs[slot], known.values[slot], is_spread = pair, cosine, True
            likeness[place] = max(likeness[place], known.values[slot])
    if is_spread:
        for column in indices_of(vectors, picked):
            spread[column] = 0


@kernel
def pick(
    ids: Array,
    merits: Array,
    groups: Csr,
    room: Array,
    vectors: Csr,
    diversity: float,
    known: Cosines,
    likeness: Array,
    picks: Array,
) -> None:
    """Greedily take the candidate with the most merit, less `diversity` times its likeness to those taken.

    Candidates come best first, padded with -1. `room` holds each group's cap, and is restored.
    `picks` receives positions among the candidates, and starts as -1.
    """
    closed = -1.0
    for row in range(len(ids)):
        for place in range(ids.shape[1]):
            likeness[place] = 0.0 if ids[row, place] >= 0 else closed
        for turn in range(picks.shape[1]):
            best, best_value = -1, -np.inf
            for place in range(ids.shape[1]):
                value = merits[row, place] - diversity * likeness[place]
                if likeness[place] >= 0 and value > best_value:
                    for group in indices_of(groups, ids[row, place]):
                        likeness[place] = likeness[place] if room[group] else closed
                    if likeness[place] >= 0:
                        best, best_value = place, value
            if best < 0:
                break
            picks[row, turn], likeness[best] = best, closed
            for group in indices_of(groups, ids[row, best]):
                room[group] -= 1
            if diversity > 0:
                _note_likeness(vectors, ids[row, best], ids[row], known, likeness)
        for place in picks[row]:
            if place >= 0:
                for group in indices_of(groups, ids[row, place]):
                    room[group] += 1


@kernel
def first_eligible(order: Array, excluded: Csr, ids: Array) -> None:
    """Give each row the first items of one order that it does not exclude. `ids` starts as -1."""
    for row in range(len(ids)):
        count = 0
        for item in order:
            if count == ids.shape[1]:
                break
            if find_entry(excluded, row, item) < 0:
                ids[row, count] = item
                count += 1


@kernel
def neighbour_votes(
    residuals: Csr, similar: Csr, k: int, damping: float, users: Array, items: Array, own: Array, out: Array
) -> None:
    """The weighted mean of each user's residuals on the first k similar items that they rated. `own` starts as NaN."""
    for at in range(len(out)):
        if at == 0 or users[at] != users[at - 1]:
            for item in indices_of(residuals, users[max(at - 1, 0)]):
                own[item] = np.nan
            for entry, item in enumerate(indices_of(residuals, users[at])):
                own[item] = values_of(residuals, users[at])[entry]
        total, weight, votes = 0.0, damping, 0
        for entry, item in enumerate(indices_of(similar, items[at])):
            if own[item] == own[item] and votes < k:
                likeness = values_of(similar, items[at])[entry]
                total, weight, votes = total + likeness * own[item], weight + likeness, votes + 1
        out[at] = total / weight
