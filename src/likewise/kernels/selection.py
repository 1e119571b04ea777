"""Keep the best k of a row of scores, ordered by score and then by id.

Scores become integer keys. Bisection finds the cut, and the survivors are placed by counting how many beat each:
both are branch-free passes that vectorise, where a heap would mispredict on every step.
"""

from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import (
    column_peaks,
    count_ahead,
    from_key,
    indices_of,
    keep_reaching,
    like,
    lowest_bit,
    mask_reaching,
    to_key,
)
from likewise.kernels.jit import Csr, helper, inline, kernel

STRIDE = 64  # passes run over whole strides, so that no scalar tail is left
RUN = 128  # the longest run that is placed by counting; longer lists merge such runs


class Candidates(NamedTuple):
    """One thread's scratch space."""

    keys: Array
    ids: Array
    spare_keys: Array
    spare_ids: Array
    ranks: Array


def candidates(count: int, dtype: Any) -> Candidates:
    keys = np.empty((2, count + 2 * STRIDE), np.int32 if dtype == np.float32 else np.int64)
    ids = np.empty(keys.shape, np.int32)
    return Candidates(keys[0], ids[0], keys[1], ids[1], np.empty(32, np.uint32))


@inline
def no_key(keys: Array) -> int:
    return like(keys, -1 << (8 * keys.itemsize - 1))


@inline
def _pad(keys: Array, count: int) -> int:
    tail = keys[count:]
    for at in range(STRIDE):
        tail[at] = no_key(keys)
    return (count + STRIDE - 1) // STRIDE * STRIDE


@helper
def _split(keys: Array, padded: int, pivot: int) -> tuple[int, int, int]:
    """How many keys reach the pivot, the least of those, and the greatest of the rest."""
    reached, least, greatest = np.int32(0), like(keys, ~no_key(keys)), no_key(keys)
    for at in range(padded):
        key = keys[at]
        reaches = key >= pivot
        reached = np.int32(reached + reaches)
        least = min(least, key if reaches else like(keys, ~no_key(keys)))
        greatest = max(greatest, no_key(keys) if reaches else key)
    return int(reached), least, greatest


@helper
def find_cut(keys: Array, count: int, k: int, enough: int, floor: int) -> int:
    """A key from `floor` up that at least k reach, and at most `enough` unless they tie; or `floor`, if few
    reach it.
    """
    padded = _pad(keys, count)
    reached, low, _ = _split(keys, padded, floor)
    if reached < k:
        return floor
    high = _split(keys, padded, like(keys, ~no_key(keys)))[2] if reached > enough else low
    while reached > enough and low < high and k > 1:
        above, least, greatest = _split(keys, padded, like(keys, (low | high) - ((low ^ high) >> 1)))
        if above >= k:
            reached, low = above, least
        else:
            high = greatest
    return high if k == 1 else low


@helper
def _keep(keys: Array, ids: Array, count: int, cut: int) -> int:
    kept = np.int64(0)
    for start in range(0, _pad(keys, count), 16):
        kept = keep_reaching(keys, ids, start, kept, cut)
    return int(kept)


@helper
def _break_ties(found: Candidates, count: int, k: int, enough: int, cut: int) -> int:
    """Of the keys that tie at the cut, drop those with late ids."""
    keys, ids, order = found.keys, found.ids, found.spare_keys
    for at in range(count):
        order[at] = 1 if keys[at] > cut else -ids[at]
    last = find_cut(order, count, k, enough, like(keys, no_key(keys) + 1))
    for at in range(count):
        keys[at] = keys[at] if order[at] >= last else no_key(keys)
    return _keep(keys, ids, count, cut)


@helper
def _place(keys: Array, ids: Array, count: int, ranks: Array, placed_keys: Array, placed_ids: Array) -> None:
    """Sort one run."""
    for start in range(0, count, len(ranks)):
        count_ahead(keys, ids, count, start, ranks)
        for lane in range(min(len(ranks), count - start)):
            at = np.uint64(start + lane)
            placed_keys[ranks[lane]], placed_ids[ranks[lane]] = keys[at], ids[at]


@helper
def _merge(keys: Array, ids: Array, count: int, run: int, merged_keys: Array, merged_ids: Array) -> None:
    for start in range(0, count, 2 * run):
        middle, stop = min(start + run, count), min(start + 2 * run, count)
        left, right = start, middle
        for at in range(start, stop):
            a, b = np.uint64(left), np.uint64(right)
            ahead = (keys[b] > keys[a]) | ((keys[b] == keys[a]) & (ids[b] < ids[a]))
            take_right = (left == middle) | ((right < stop) & ahead)
            source = np.uint64(left + take_right * (right - left))
            merged_keys[np.uint64(at)], merged_ids[np.uint64(at)] = keys[source], ids[source]
            left, right = left + 1 - take_right, right + take_right


@helper
def keep_best(found: Candidates, count: int, floor: float, best_scores: Array, best_ids: Array) -> int:
    """Write the best of `count` candidates with distinct ids that reach `floor`; pad with NaN and return how many."""
    keys, ids, spare_keys, spare_ids, ranks = found
    k = len(best_ids)
    enough = k + 12 + k // 16
    cut = to_key(like(best_scores, floor))
    if count > 64 * k + 2048:  # the k-th best of a part is a bar that most of the whole fails
        for at in range(count // 16):
            spare_keys[at] = keys[at]
        cut = find_cut(spare_keys, count // 16, k, 2 * k, cut)
        count = _keep(keys, ids, count, cut)
    cut = find_cut(keys, count, k, enough, cut)
    count = _keep(keys, ids, count, cut)
    if count > enough + 16:
        count = _break_ties(found, count, k, enough, cut)
    for start in range(0, count, RUN):
        _place(keys[start:], ids[start:], min(RUN, count - start), ranks, spare_keys[start:], spare_ids[start:])
    run = np.int64(RUN)  # as a literal it would have `_merge` compiled twice
    while run < count:
        _merge(spare_keys, spare_ids, count, int(run), keys, ids)
        keys, ids, spare_keys, spare_ids, run = spare_keys, spare_ids, keys, ids, 2 * run
    count = min(count, k)
    for at in range(count):
        best_scores[at], best_ids[at] = from_key(spare_keys[at]), spare_ids[at]
    for at in range(count, k):
        best_scores[at], best_ids[at] = np.nan, -1
    return count


@inline
def rule_out(scores: Array, excluded: Csr, row: int, first_id: int) -> None:
    for target in indices_of(excluded, row):
        if first_id <= target < first_id + len(scores):
            scores[target - first_id] = np.nan


@helper
def reached_by(scores: Array, k: int, keys: Array) -> float:
    """A bar that k scores reach, and seldom many more: the k-th best of the peaks of interleaved groups."""
    groups = min((8 * k + STRIDE - 1) // STRIDE, len(scores) // STRIDE) * STRIDE
    for start in range(0, groups, STRIDE):
        column_peaks(scores, start, groups, keys)
    return from_key(like(keys, find_cut(keys, groups, k, k + k // 16, to_key(like(scores, -np.inf)))))


@helper
def list_reaching(scores: Array, bar: float, ids: Array) -> int:
    """Write the positions of the scores that reach the bar. `ids` may share the scores' memory."""
    count, whole = np.uint64(0), len(scores) // STRIDE * STRIDE
    for start in range(0, whole, STRIDE):
        mask = mask_reaching(scores, start, bar)
        while mask:
            ids[count], mask = start + lowest_bit(mask), mask & (mask - 1)
            count += np.uint64(1)
    for at in range(whole, len(scores)):
        if scores[at] >= bar:
            ids[count] = at
            count += np.uint64(1)
    return int(np.int64(count))


@kernel
def best_of_block(
    scores: Array,
    first_row: int,
    first_id: int,
    excluded: Csr,
    allowed: Array,
    floor: float,
    found: Candidates,
    best_scores: Array,
    best_ids: Array,
) -> None:
    """Rank, and spoil, a block of scores whose corner is (`first_row`, `first_id`). An empty `allowed` allows all."""
    keys, ids, k = found.keys, found.ids, best_ids.shape[1]
    allowed = allowed[first_id : first_id + scores.shape[1]]
    for row in range(len(scores)):
        line, count = scores[row], scores.shape[1]
        for at in range(len(allowed)):
            line[at] = line[at] if allowed[at] else np.nan
        rule_out(line, excluded, first_row + row, first_id)
        if count > 16 * k:
            count = list_reaching(line, max(reached_by(line, k, keys), like(line, floor)), ids)
            for at in range(count):
                keys[at], ids[at] = to_key(line[np.uint32(ids[at])]), first_id + ids[at]
        else:
            for at in range(count):
                keys[at], ids[at] = to_key(line[at]), first_id + at
        keep_best(found, count, floor, best_scores[first_row + row], best_ids[first_row + row])


@kernel
def best_of_parts(scores: Array, ids: Array, found: Candidates, best_scores: Array, best_ids: Array) -> None:
    """Merge rankings over separate targets, given as (part, row, rank)."""
    parts, rows, k = scores.shape
    for row in range(rows):
        for part in range(parts):
            for at in range(k):
                found.keys[part * k + at], found.ids[part * k + at] = to_key(scores[part, row, at]), ids[part, row, at]
        keep_best(found, parts * k, -np.inf, best_scores[row], best_ids[row])


@kernel
def close_gaps(scores: Array, ids: Array, k: int, indptr: Array) -> None:
    """Turn flat, padded rows of length k into ragged ones, in place."""
    end = indptr[0] = 0
    for row in range(len(indptr) - 1):
        start, count = row * k, k
        while count and ids[start + count - 1] < 0:
            count -= 1
        if end < start:
            for at in range(count):
                scores[np.uint64(end + at)] = scores[np.uint64(start + at)]
                ids[np.uint64(end + at)] = ids[np.uint64(start + at)]
        end += count
        indptr[row + 1] = end
