"""Walks down ranked candidates: for a varied list, for a fallback, and for a rating's neighbors."""

from typing import NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import indices_of, values_of
from likewise.kernels.jit import Csr, helper, kernel
from likewise.kernels.sparse.products import find_entry


class CosineCache(NamedTuple):
    """One thread's scratch space. The costliest pairs are of popular items, which come up for user after user."""

    dense: Array  # zeros, as wide as the vectors
    pairs: Array  # a cache in which each pair has one place
    values: Array


def cosines(width: int, lookups: int) -> CosineCache:
    """Return scratch space for vectors of this width, and about this many lookups."""
    size = 2 ** min(lookups.bit_length(), 20)
    return CosineCache(np.zeros(width), np.full(size, -1), np.empty(size))


@helper
def _update_redundancy(vectors: Csr, picked: int, ids: Array, cache: CosineCache, redundancy: Array) -> None:
    """Raise each open candidate's redundancy to its cosine with the newest pick."""
    dense = cache.dense
    is_scattered = False
    for place in range(len(ids)):
        if redundancy[place] >= 0:
            pair = np.int64(min(picked, ids[place])) << 32 | max(picked, ids[place])
            slot = (pair * 0x1E3779B97F4A7C15 >> 40) & (len(cache.pairs) - 1)
            if cache.pairs[slot] != pair:
                if not is_scattered:
                    for at, column in enumerate(indices_of(vectors, picked)):
                        dense[column] = values_of(vectors, picked)[at]
                cosine = 0.0
                columns = indices_of(vectors, ids[place])
                values = values_of(vectors, ids[place])
                for at in range(len(columns)):
                    cosine += dense[columns[at]] * values[at]
                cache.pairs[slot] = pair
                cache.values[slot] = cosine
                is_scattered = True
            redundancy[place] = max(redundancy[place], cache.values[slot])
    if is_scattered:
        for column in indices_of(vectors, picked):
            dense[column] = 0


@kernel
def pick(
    ids: Array,
    relevance: Array,
    groups: Csr,
    capacity: Array,
    vectors: Csr,
    diversity: float,
    cache: CosineCache,
    redundancy: Array,
    picks: Array,
) -> None:
    """Greedily take the candidate with the most relevance, less `diversity` times its cosine with the nearest taken.

    This is maximal marginal relevance: Carbonell and Goldstein, "The Use of MMR, Diversity-Based Reranking for
    Reordering Documents and Producing Summaries", 1998.

    Candidates come best first, padded with -1. `capacity` holds each group's cap, and is restored. `picks` receives
    positions among the candidates, and starts as -1.
    """
    closed = -1.0  # the redundancy of a candidate that can no longer be taken
    for row in range(len(ids)):
        for place in range(ids.shape[1]):
            redundancy[place] = 0.0 if ids[row, place] >= 0 else closed
        for turn in range(picks.shape[1]):
            best = -1
            best_value = -np.inf
            for place in range(ids.shape[1]):
                value = relevance[row, place] - diversity * redundancy[place]
                if redundancy[place] >= 0 and value > best_value:
                    for group in indices_of(groups, ids[row, place]):
                        redundancy[place] = redundancy[place] if capacity[group] else closed
                    if redundancy[place] >= 0:
                        best = place
                        best_value = value
            if best < 0:
                break
            picks[row, turn] = best
            redundancy[best] = closed
            for group in indices_of(groups, ids[row, best]):
                capacity[group] -= 1
            if diversity > 0:
                _update_redundancy(vectors, ids[row, best], ids[row], cache, redundancy)
        for place in picks[row]:
            if place >= 0:
                for group in indices_of(groups, ids[row, place]):
                    capacity[group] += 1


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
def neighbor_votes(
    residuals: Csr, similar: Csr, k: int, damping: float, users: Array, items: Array, own: Array, out: Array
) -> None:
    """Write the weighted mean of each user's residuals on the first k similar items that they rated.

    `own` is scratch for one user's residuals, and starts as NaN. See Sarwar, Karypis, Konstan and Riedl, "Item-Based
    Collaborative Filtering Recommendation Algorithms", 2001.
    """
    for at in range(len(out)):
        if at == 0 or users[at] != users[at - 1]:
            for item in indices_of(residuals, users[max(at - 1, 0)]):
                own[item] = np.nan
            for entry, item in enumerate(indices_of(residuals, users[at])):
                own[item] = values_of(residuals, users[at])[entry]
        total = 0.0
        weight = damping
        votes = 0
        for entry, item in enumerate(indices_of(similar, items[at])):
            if own[item] == own[item] and votes < k:
                similarity = values_of(similar, items[at])[entry]
                total += similarity * own[item]
                weight += similarity
                votes += 1
        out[at] = total / weight
