"""Exact top-k by cosine from whole rows of float32 products, whose error is the same for every pair.

A row's shortlist holds the targets within that error of its k-th best estimate, and only they are scored exactly.
"""

import math

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense.pairs import BATCH, is_plain, score_chosen
from likewise.kernels.dense.sums import GROUP, ordered_square, sum_tile
from likewise.kernels.formulas import Formula
from likewise.kernels.intrinsics import like, on_stack, to_key
from likewise.kernels.jit import Csr, kernel
from likewise.kernels.selection import CandidateBuffer, estimate_threshold, keep_best, list_reaching, rule_out
from likewise.kernels.sparse.products import find_entry

CACHED = 4 * 2**20  # bytes of targets that every row's rescoring takes from at one time


@kernel
def inverse_lengths(rows: Array, out: Array) -> int:
    """Write 1 / length of each row, or NaN for zeros. Return how many are unfit for float32 products.

    Those are rows that are too long, too short or incomplete.
    """
    ids = on_stack(np.int32(0), (BATCH + GROUP,))
    squares = on_stack(0.0, (1, BATCH))
    unusual = 0
    for first in range(0, len(rows), BATCH):
        count = min(BATCH, len(rows) - first)
        suspects = 0
        for at in range(len(ids)):
            ids[at] = min(first + at, len(rows) - 1)
        for at in range(0, count, GROUP):
            sum_tile(0, rows, 0, rows, ids, at, squares)
        place = out[first:]
        for at in range(count):
            is_usual = (squares[0, at] > 1e-28) & (squares[0, at] < 1e28)
            place[at] = np.float32(1) / math.sqrt(np.float32(squares[0, at])) if is_usual else np.nan
            suspects += not is_usual
        if suspects:
            for at in range(count):
                unusual += np.isnan(place[at]) and not (squares[0, at] == 0 and is_plain(rows[first + at]))
    return unusual


@kernel
def best_of_estimates(
    products: Array,
    lists: Array,
    scales: tuple[Array, Array],
    queries: Array,
    targets: Array,
    formula: Formula,
    excluded: Csr,
    floor: float,
    error: float,
    exact: Array,
    progress: Array,
    maxima: Array,
    found: CandidateBuffer,
    best_scores: Array,
    best_ids: Array,
) -> bool:
    """Rank a block, given the `products` of rows that `scales` make unit. Return whether the result is certain.

    `lists` is `products` seen as integers: a row's shortlist overwrites it. `exact`, `progress` and `maxima` are
    scratch.
    """
    by_query, by_target = scales
    k = best_ids.shape[1]
    total = len(targets)
    sums = on_stack(0.0, (2, BATCH))
    needed = progress[0]
    counts = progress[1]
    done = progress[2]
    squares = progress[3]
    for row in range(len(queries)):
        line = products[row]
        scale = by_query[row]
        for at in range(len(line)):
            estimate = line[at] * (by_target[at] * scale)
            line[at] = abs(estimate) if formula.absolute else estimate
        rule_out(line, excluded, row, 0)
        needed[row] = max(estimate_threshold(line, k, maxima) - error, floor)
        counts[row] = list_reaching(line, like(line, needed[row] - error), lists[row])
        done[row] = 0
        squares[row] = ordered_square(queries[row])
    # All rows rescore their share of one range of targets before any moves on, so that the range stays in cache.
    step = max(CACHED // targets[0].nbytes, 16 * GROUP * total // k)
    for end in range(step, total + step, step):
        for row in range(len(queries)):
            start = int(done[row])
            count = int(counts[row])
            ids = lists[row]
            stop = start if end < total else count
            while stop < count and ids[stop] < end:
                stop = min(stop + GROUP, count)
            for first in range(start, stop, BATCH):
                size = min(BATCH, stop - first)
                scores = exact[row, first:]
                score_chosen(formula, queries, row, squares[row], targets, ids[first:stop], size, sums)
                for at in range(size):
                    scores[at] = sums[0, at]
            done[row] = stop
    is_certain = True
    for row in range(len(queries)):
        for at in range(int(counts[row])):
            found.keys[at], found.ids[at] = to_key(exact[row, at]), lists[row, at]
        keep_best(found, int(counts[row]), floor, best_scores[row], best_ids[row])
        # A pair that shares no column has an estimate, but is no neighbor, so it may have set the threshold too high.
        is_certain &= needed[row] <= floor or best_scores[row, k - 1] >= needed[row]
    return is_certain


@kernel
def best_of_listed(
    start: int,
    stop: int,
    queries: Array,
    targets: Array,
    formula: Formula,
    indptr: Array,
    listed: Array,
    excluded: Csr,
    floor: float,
    found: CandidateBuffer,
    best_scores: Array,
    best_ids: Array,
) -> None:
    """Rank shortlists that were drawn up elsewhere, under any formula."""
    sums = on_stack(0.0, (2, BATCH))
    for row in range(start, stop):
        count = 0
        square = ordered_square(queries[row])
        for at in range(indptr[row], indptr[row + 1]):
            found.ids[count] = listed[at]
            count += find_entry(excluded, row, listed[at]) < 0
        for first in range(0, count, BATCH):
            size = min(BATCH, count - first)
            score_chosen(formula, queries, row, square, targets, found.ids[first:count], size, sums)
            for at in range(size):
                found.keys[first + at] = to_key(like(best_scores, sums[0, at]))
        keep_best(found, count, floor, best_scores[row], best_ids[row])
