"""Keep the best k of a row of scores, ordered by score and then by id.

Scores become integer keys. Bisection finds the cutoff, and the survivors are placed by counting how many beat each:
both are branch-free passes that vectorize, where a heap would mispredict on every step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.kernels.intrinsics import from_key, indices_of, like, lowest_bit, to_key, values_of
from likewise.kernels.jit import Csr, helper, inline, kernel
from likewise.kernels.simd import column_maxima, count_ahead, keep_reaching, mask_reaching

STRIDE = 64  # passes run over whole strides, so that no scalar tail is left
RUN = 128  # the longest run that is placed by counting; longer lists merge such runs


class CandidateBuffer(NamedTuple):
    """One thread's scratch space, in which callers put the keys and ids for `keep_best`."""

    keys: Array
    ids: Array
    spare_keys: Array
    spare_ids: Array
    ranks: Array


def candidates(count: int, dtype: DTypeLike) -> CandidateBuffer:
    """Return scratch space for this many scores of this type."""
    keys = np.empty((2, count + 2 * STRIDE), np.int32 if dtype == np.float32 else np.int64)
    ids = np.empty(keys.shape, np.int32)
    return CandidateBuffer(keys[0], ids[0], keys[1], ids[1], np.empty(32, np.uint32))


@inline
def no_key(keys: Array) -> int:
    """Return the lowest key, which is that of NaN."""
    return like(keys, -1 << (8 * keys.itemsize - 1))


@inline
def _pad(keys: Array, count: int) -> int:
    """Pad the keys to whole strides, and return the padded length."""
    tail = keys[count:]
    for at in range(STRIDE):
        tail[at] = no_key(keys)
    return (count + STRIDE - 1) // STRIDE * STRIDE


@helper
def _split(keys: Array, padded: int, pivot: int) -> tuple[int, int, int]:
    """Return how many keys reach the pivot, the least of those, and the greatest of the rest."""
    reached = np.int32(0)
    least = like(keys, ~no_key(keys))
    greatest = no_key(keys)
    for at in range(padded):
        key = keys[at]
        reaches = key >= pivot
        reached = np.int32(reached + reaches)
        least = min(least, key if reaches else like(keys, ~no_key(keys)))
        greatest = max(greatest, no_key(keys) if reaches else key)
    return int(reached), least, greatest


@helper
def find_cutoff(keys: Array, count: int, k: int, enough: int, floor: int) -> int:
    """Return a key that at least k reach, and at most `enough` unless they tie; `floor` if fewer than k reach that."""
    padded = _pad(keys, count)
    reached, low, _ = _split(keys, padded, floor)
    if reached < k:
        return floor
    high = _split(keys, padded, like(keys, ~no_key(keys)))[2] if reached > enough else low
    while reached > enough and low < high and k > 1:
        middle = like(keys, (low | high) - ((low ^ high) >> 1))  # their mean, rounded up, without overflow
        above, least, greatest = _split(keys, padded, middle)
        if above >= k:
            reached = above
            low = least
        else:
            high = greatest
    return high if k == 1 else low


@helper
def _keep(keys: Array, ids: Array, count: int, cutoff: int) -> int:
    """Move the candidates that reach the cutoff to the front, and return their number."""
    kept = np.int64(0)
    for start in range(0, _pad(keys, count), 16):
        kept = keep_reaching(keys, ids, start, kept, cutoff)
    return int(kept)


@helper
def _break_ties(found: CandidateBuffer, count: int, k: int, enough: int, cutoff: int) -> int:
    """Of the keys that tie at the cutoff, drop those with late ids. Return how many candidates remain."""
    keys = found.keys
    ids = found.ids
    order = found.spare_keys
    for at in range(count):
        order[at] = 1 if keys[at] > cutoff else -ids[at]
    last = find_cutoff(order, count, k, enough, like(keys, no_key(keys) + 1))
    for at in range(count):
        keys[at] = keys[at] if order[at] >= last else no_key(keys)
    return _keep(keys, ids, count, cutoff)


@helper
def _place(keys: Array, ids: Array, count: int, ranks: Array, placed_keys: Array, placed_ids: Array) -> None:
    """Sort one run, by counting how many beat each entry."""
    for start in range(0, count, len(ranks)):
        count_ahead(keys, ids, count, start, ranks)
        for lane in range(min(len(ranks), count - start)):
            at = np.uint64(start + lane)
            placed_keys[ranks[lane]], placed_ids[ranks[lane]] = keys[at], ids[at]


@helper
def _merge(keys: Array, ids: Array, count: int, run: int, merged_keys: Array, merged_ids: Array) -> None:
    """Merge each two sorted runs of this length into one."""
    for start in range(0, count, 2 * run):
        middle = min(start + run, count)
        stop = min(start + 2 * run, count)
        left = start
        right = middle
        for at in range(start, stop):
            a = np.uint64(left)
            b = np.uint64(right)
            ahead = (keys[b] > keys[a]) | ((keys[b] == keys[a]) & (ids[b] < ids[a]))
            take_right = (left == middle) | ((right < stop) & ahead)
            source = np.uint64(left + take_right * (right - left))
            merged_keys[np.uint64(at)], merged_ids[np.uint64(at)] = keys[source], ids[source]
            left = left + 1 - take_right
            right += take_right


@helper
def keep_best(found: CandidateBuffer, count: int, floor: float, best_scores: Array, best_ids: Array) -> int:
    """Write the best of `count` candidates with distinct ids that reach `floor`; pad with NaN and return how many."""
    keys, ids, spare_keys, spare_ids, ranks = found
    k = len(best_ids)
    enough = k + 12 + k // 16
    cutoff = to_key(like(best_scores, floor))
    if count > 64 * k + 2048:  # the k-th best of a part is a threshold that most of the whole fails
        for at in range(count // 16):
            spare_keys[at] = keys[at]
        cutoff = find_cutoff(spare_keys, count // 16, k, 2 * k, cutoff)
        count = _keep(keys, ids, count, cutoff)
    cutoff = find_cutoff(keys, count, k, enough, cutoff)
    count = _keep(keys, ids, count, cutoff)
    if count > enough + 16:
        count = _break_ties(found, count, k, enough, cutoff)
    for start in range(0, count, RUN):
        _place(keys[start:], ids[start:], min(RUN, count - start), ranks, spare_keys[start:], spare_ids[start:])
    run = np.int64(RUN)  # as a literal it would have `_merge` compiled twice
    while run < count:
        _merge(spare_keys, spare_ids, count, int(run), keys, ids)
        keys, spare_keys = spare_keys, keys
        ids, spare_ids = spare_ids, ids
        run *= 2
    count = min(count, k)
    for at in range(count):
        best_scores[at], best_ids[at] = from_key(spare_keys[at]), spare_ids[at]
    for at in range(count, k):
        best_scores[at], best_ids[at] = np.nan, -1
    return count


@inline
def rule_out(scores: Array, excluded: Csr, row: int, first_id: int) -> None:
    """Set to NaN the scores, of the targets from `first_id` on, that are excluded for a row."""
    for target in indices_of(excluded, row):
        if first_id <= target < first_id + len(scores):
            scores[target - first_id] = np.nan


@helper
def estimate_threshold(scores: Array, k: int, keys: Array) -> float:
    """Return a score that k reach, and seldom many more: the k-th best of the maxima of interleaved groups."""
    groups = min((8 * k + STRIDE - 1) // STRIDE, len(scores) // STRIDE) * STRIDE
    for start in range(0, groups, STRIDE):
        column_maxima(scores, start, groups, keys)
    return from_key(like(keys, find_cutoff(keys, groups, k, k + k // 16, to_key(like(scores, -np.inf)))))


@helper
def list_reaching(scores: Array, threshold: float, ids: Array) -> int:
    """Write the positions of the scores that reach the threshold, and return their number.

    `ids` may share the scores' memory.
    """
    count = np.uint64(0)
    whole = len(scores) // STRIDE * STRIDE
    for start in range(0, whole, STRIDE):
        mask = mask_reaching(scores, start, threshold)
        while mask:
            ids[count] = start + lowest_bit(mask)
            mask &= mask - 1
            count += np.uint64(1)
    for at in range(whole, len(scores)):
        if scores[at] >= threshold:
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
    found: CandidateBuffer,
    best_scores: Array,
    best_ids: Array,
) -> None:
    """Write the padded ranking of a block of scores whose corner is (`first_row`, `first_id`).

    The scores are overwritten. An empty `allowed` allows all.
    """
    keys = found.keys
    ids = found.ids
    k = best_ids.shape[1]
    allowed = allowed[first_id : first_id + scores.shape[1]]
    for row in range(len(scores)):
        line = scores[row]
        count = scores.shape[1]
        for at in range(len(allowed)):
            line[at] = line[at] if allowed[at] else np.nan
        rule_out(line, excluded, first_row + row, first_id)
        if count > 16 * k:
            threshold = max(estimate_threshold(line, k, keys), like(line, floor))
            count = list_reaching(line, threshold, ids)
            for at in range(count):
                keys[at], ids[at] = to_key(line[np.uint32(ids[at])]), first_id + ids[at]
        else:
            for at in range(count):
                keys[at], ids[at] = to_key(line[at]), first_id + at
        keep_best(found, count, floor, best_scores[first_row + row], best_ids[first_row + row])


@kernel
def best_of_rows(
    scores: Csr, excluded: Csr, allowed: Array, found: CandidateBuffer, best_scores: Array, best_ids: Array
) -> None:
    """Write the padded ranking of each sparse row's entries. A zero is unscored, and an empty `allowed` allows all."""
    for row in range(len(best_ids)):
        values = values_of(scores, row)
        barred = indices_of(excluded, row)
        passed = 0
        for at, target in enumerate(indices_of(scores, row)):
            while passed < len(barred) and barred[passed] < target:
                passed += 1
            is_out = (passed < len(barred) and barred[passed] == target) or (len(allowed) > 0 and not allowed[target])
            found.keys[at] = no_key(found.keys) if is_out or values[at] == 0 else to_key(values[at])
            found.ids[at] = target
        keep_best(found, len(values), -np.inf, best_scores[row], best_ids[row])


@kernel
def best_of_parts(scores: Array, ids: Array, found: CandidateBuffer, best_scores: Array, best_ids: Array) -> None:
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
        start = row * k
        count = k
        while count and ids[start + count - 1] < 0:
            count -= 1
        if end < start:
            for at in range(count):
                scores[np.uint64(end + at)] = scores[np.uint64(start + at)]
                ids[np.uint64(end + at)] = ids[np.uint64(start + at)]
        end += count
        indptr[row + 1] = end
