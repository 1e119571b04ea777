"""Whole rows of cosines as the 8-bit tile estimates them, and an exact ranking of sums that have them for a term."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.cpu import TileTag
from likewise.kernels.dense.bounds import ERROR, LENGTH
from likewise.kernels.dense.tiles import prefilter_tile
from likewise.kernels.intrinsics import from_key, like, on_stack, prefetch, to_key
from likewise.kernels.jit import Csr, helper, kernel
from likewise.kernels.selection import (
    CandidateBuffer,
    estimate_threshold,
    find_cutoff,
    keep_best,
    list_reaching,
    no_key,
    rule_out,
)
from likewise.kernels.sparse.least_squares import dot

TALLEST = 8  # no tile has more rows


@kernel
def estimate_all(
    tag: TileTag,
    codes: Array,
    query_terms: Array,
    factors: Array,
    panels: Array,
    offsets: Array,
    terms: Array,
    biases: Array,
    estimates: Array,
    masks: Array,
    out: Array,
) -> None:
    """Write for each query and target the tile's estimate, times the query's factor, plus the target's bias."""
    height, width = estimates.shape
    chosen = on_stack(0, (TALLEST,))
    for panel in range(len(panels)):
        start = panel * width
        own_biases = biases[start:]
        for top in range(0, len(codes), height):
            for row in range(height):
                chosen[row] = min(top + row, len(codes) - 1)
            prefilter_tile(
                tag, codes, panels[panel], offsets, terms, query_terms, chosen, start, False, estimates, masks
            )
            for row in range(min(height, len(codes) - top)):
                line = out[top + row, start:]
                factor = factors[top + row]
                for lane in range(width):
                    line[lane] = estimates[row, lane] * factor + own_biases[lane]


@helper
def _rescore(
    bounds: Array, threshold: float, known: Array, query: Array, targets: Array, found: CandidateBuffer
) -> int:
    """Make candidates of the targets whose bound reaches the threshold, and return their number."""
    listed = list_reaching(bounds, threshold, found.ids)
    width = len(query)
    for at in range(listed):
        for column in range(0, min(width, 128), 16):
            prefetch(targets, np.int64(found.ids[min(at + 2, listed - 1)]) * width + column)
        target = np.uint32(found.ids[at])
        score = known[target] + dot(query, targets[target])
        found.keys[at] = to_key(score) if score else no_key(found.keys)
    return listed


@kernel
def best_of_sums(
    addends: Array,
    cosines: Array,
    queries: Array,
    query_stats: Array,
    targets: Array,
    lengths: Array,
    errors: Array,
    excluded: Csr,
    floor: float,
    lows: Array,
    found: CandidateBuffer,
    best_scores: Array,
    best_ids: Array,
) -> None:
    """Write the padded ranking of addends + queries @ targets.T, in which a sum of exactly 0 is unscored.

    `cosines` are estimates, and are overwritten. Of the targets' `lengths`, NaN rules one out. `lows` is scratch.
    """
    count, width = targets.shape
    k = best_ids.shape[1]
    for row in range(len(queries)):
        known = addends[row]
        highs = cosines[row, :count]
        length = np.float32(query_stats[row, LENGTH])
        error = np.float32(query_stats[row, ERROR] + width * 1.2e-7)  # with the rounding of the exact product
        for at in range(count):
            scale = length * lengths[at]
            middle = known[at] + highs[at] * scale
            margin = (error + errors[at]) * scale + abs(known[at]) * np.float32(1e-6)
            highs[at] = middle + margin
            lows[at] = middle - margin if abs(middle) > margin else np.float32(np.nan)  # else it may be unscored
        rule_out(lows, excluded, row, 0)
        rule_out(highs, excluded, row, 0)
        threshold = estimate_threshold(lows, k, found.keys)
        # The likeliest come first, since their exact scores rule out most of the rest.
        listed = _rescore(lows, threshold, known, queries[row], targets, found)
        if listed >= k:
            cutoff = find_cutoff(found.keys, listed, k, k, to_key(threshold))
            threshold = from_key(like(found.keys, cutoff))
        listed = _rescore(highs, max(threshold, np.float32(floor)), known, queries[row], targets, found)
        keep_best(found, listed, floor, best_scores[row], best_ids[row])
