"""The loops of record matching. Lists are padded: a line for each query, best first, ending in ids of -1."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import indices_of, on_stack, prefetch, values_of
from likewise.kernels.jit import Csr, helper, kernel

LONGEST_SPELLED = 64  # bytes: one machine word has a bit for each
MOST_SLIPS = 5
SLIP = 1.5  # how many characters a slip counts as
TELLING_LENGTH = 16  # in a longer text a slip costs no less, since the rest may be boilerplate
RESPACED = 0.95  # the score of texts that differ only in their spaces, as "coca cola" and "cocacola" do
SLIPS_SHARE = 0.8  # of the way from the cosine to the score by slips


@kernel
def listed_products(queries: Csr, targets: Csr, ids: Array, spread: Array, out: Array) -> None:
    """Write each query's dot product with every target in its list. `spread` is a row of zeros, and stays so."""
    for row in range(len(ids)):
        values = values_of(queries, row)
        for at, column in enumerate(indices_of(queries, row)):
            spread[column] = values[at]
        for target in ids[row]:
            start = targets.indptr[max(target, 0)]
            for ahead in range(start, start + 32, 16):
                prefetch(targets.indices, ahead)
                prefetch(targets.data, ahead)
        for place, target in enumerate(ids[row]):
            total = 0.0
            if target >= 0:
                weights = values_of(targets, target)
                for at, column in enumerate(indices_of(targets, target)):
                    total += np.float64(spread[column]) * weights[at]
            out[row, place] = total
        for column in indices_of(queries, row):
            spread[column] = 0


@helper
def _digits(text: Array) -> int:
    """Return a hash of a text's digits."""
    state = 0
    for byte in text:
        state = state * 1_000_003 + byte if 48 <= byte < 58 else state
    return state


@helper
def _unspaced(text: Array) -> int:
    """Return a hash of a text without its spaces, but for those between digits."""
    state = 0
    for at, byte in enumerate(text):
        if byte != 32 or (0 < at < len(text) - 1 and 48 <= text[at - 1] < 58 and 48 <= text[at + 1] < 58):
            state = state * 1_000_003 + byte
    return state


@helper
def _edit_distance(masks: Array, length: int, text: Array) -> int:
    """Return the insertions, deletions, changes and swaps between a text and the one whose bytes `masks` places.

    Hyyrö, "A Bit-Vector Algorithm for Computing Levenshtein and Damerau Edit Distances", 2003.
    """
    rises = -1
    falls = 0
    level = 0
    matches_before = 0
    distance = length
    for byte in text:
        matches = masks[byte]
        swaps = ((~level & matches) << 1) & matches_before
        level = (((matches & rises) + rises) ^ rises) | matches | falls | swaps
        up = falls | ~(level | rises)
        down = level & rises
        distance += ((up >> (length - 1)) & 1) - ((down >> (length - 1)) & 1)
        up = up << 1 | 1
        rises = down << 1 | ~(level | up)
        falls = up & level
        matches_before = matches
    return distance


@kernel
def raise_for_slips(queries: Array, starts: Array, targets: Array, offsets: Array, ids: Array, out: Array) -> None:
    """Raise the scores of short texts that have the same digits and are a few slips apart. A slip spoils four terms."""
    masks = on_stack(0, (256,))
    for row in range(len(ids)):
        query = queries[starts[row] : starts[row + 1]]
        if not 0 < len(query) <= LONGEST_SPELLED:
            continue
        for byte in range(256):
            masks[byte] = 0
        for at, byte in enumerate(query):
            masks[byte] |= 1 << at
        digits = _digits(query)
        for place, target in enumerate(ids[row]):
            if target >= 0 and 0 < offsets[target + 1] - offsets[target] <= LONGEST_SPELLED:
                text = targets[offsets[target] : offsets[target + 1]]
                length = min(max(len(query), len(text)), TELLING_LENGTH)
                if abs(len(query) - len(text)) <= MOST_SLIPS:
                    slips = _edit_distance(masks, len(query), text)
                    if slips <= MOST_SLIPS and _digits(text) == digits:
                        out[row, place] += SLIPS_SHARE * max(1 - SLIP * slips / length - out[row, place], 0.0)
                        if slips and _unspaced(text) == _unspaced(query):
                            out[row, place] = max(out[row, place], RESPACED)


@kernel
def insert(more_scores: Array, more_ids: Array, scores: Array, ids: Array) -> None:
    """Put each positive score, capped at 1, in its place in its query's list. Ties go to the lower id."""
    for row in range(len(ids)):
        for place, target in enumerate(more_ids[row]):
            score = min(more_scores[row, place], np.float32(1))
            at = ids.shape[1]
            while at and (
                score > scores[row, at - 1] or (0 < score == scores[row, at - 1] and target < ids[row, at - 1])
            ):
                at -= 1
                if at + 1 < ids.shape[1]:
                    scores[row, at + 1], ids[row, at + 1] = scores[row, at], ids[row, at]
                scores[row, at], ids[row, at] = score, target


@kernel
def best_by_target(scores: Array, ids: Array, best: Array) -> None:
    """Keep in each target's line of `best`, which starts as zeros, the highest scores that it has in any list."""
    for row in range(len(ids)):
        for place, target in enumerate(ids[row]):
            score = scores[row, place]
            for at in range(best.shape[1] if target >= 0 else 0):
                best[target, at], score = max(score, best[target, at]), min(score, best[target, at])


@kernel
def assign(order: Array, ids: Array, free_queries: Array, free_targets: Array, taken: Array) -> None:
    """Go through flat places in the lists, and write how many copies each pairs of those that both rows have free."""
    k = ids.shape[1]
    for place in order:
        row = place // k
        at = place % k
        if free_queries[row] and ids[row, at] >= 0:
            count = min(free_queries[row], free_targets[ids[row, at]])
            taken[row, at] = count
            free_queries[row] -= count
            free_targets[ids[row, at]] -= count
