"""Exact dense top-k: prefilter every pair cheaply, pool those that may belong, and rescore as few as possible.

A query's pool holds a lower and an upper bound for each candidate, and the k-th best lower bound is the threshold that
later targets must reach. Rescoring waits until the pool is crowded or the search ends.

Targets arrive by id or, for a dot product, longest first. A query then stops where the rest are too short to reach its
threshold, as in Teflioudi, Gemulla and Mykytiuk, "LEMP: Fast Retrieval of Large Entries in a Matrix Product", 2015.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.kernels.cpu import TileTag
from likewise.kernels.dense.bounds import Centering, score_bounds, set_query_terms
from likewise.kernels.dense.pairs import BATCH, score_chosen
from likewise.kernels.dense.sums import ordered_square
from likewise.kernels.dense.tiles import SPAN, prefilter_span, prefilter_tile
from likewise.kernels.formulas import Formula
from likewise.kernels.intrinsics import from_key, like, lowest_bit, on_stack, to_key
from likewise.kernels.jit import Csr, helper, inline, kernel
from likewise.kernels.selection import CandidateBuffer, candidates, find_cutoff, keep_best, no_key
from likewise.kernels.sparse.products import find_entry

# A pool's state: its size, the size at which to prune, and the threshold as a key.
COUNT, LIMIT, NEEDED = range(3)


class Pools(NamedTuple):
    """One thread's scratch space for a block of queries."""

    lows: Array  # bounds on each candidate's score, as keys; equal once it is exact
    highs: Array
    ids: Array
    state: Array
    found: CandidateBuffer
    rescored: Array  # one counter, by which the engine judges the prefilter


class QueryBlock(NamedTuple):
    """A block of queries in progress."""

    queries: Array
    query_stats: Array
    query_terms: Array
    targets: Array
    excluded: Csr
    formula: Formula
    centering: Centering
    floor: float
    lead: int  # by how many keys a later target must win: 1 where they arrive by id, since it then loses ties
    pools: Pools
    best_scores: Array
    best_ids: Array


def pool_capacity(k: int) -> int:
    """Return the most candidates that one query's pool holds."""
    return 6 * k + 256


def pools(rows: int, k: int, dtype: DTypeLike) -> Pools:
    """Return scratch space for this many queries."""
    found = candidates(pool_capacity(k), dtype)
    bounds = np.empty((2, rows, pool_capacity(k)), found.keys.dtype)
    ids = np.empty(bounds.shape[1:], np.int32)
    state = np.empty((rows, 3), np.int64)
    return Pools(bounds[0], bounds[1], ids, state, found, np.zeros(1, np.int64))


@helper
def _prune(pools: Pools, row: int, k: int, floor: int, lead: int) -> int:
    """Drop the candidates that k others surely beat, and return the bound that says so."""
    lows = pools.lows[row]
    highs = pools.highs[row]
    ids = pools.ids[row]
    state = pools.state[row]
    count = state[COUNT]
    keys = pools.found.keys
    for at in range(count):
        keys[at] = lows[at]
    cutoff = find_cutoff(keys, count, k, k + k // 16, floor)
    kept = np.uint64(0)
    for at in range(count):
        high = highs[at]
        lows[kept], highs[kept], ids[kept] = lows[at], high, ids[at]
        kept += np.uint64(high >= cutoff)
    state[COUNT] = kept
    if cutoff > floor:
        state[NEEDED] = max(state[NEEDED], cutoff + lead)
    return cutoff


@helper
def _rescore(block: QueryBlock, row: int, least: int) -> None:
    """Make exact the candidates whose lower bound reaches `least`."""
    pools = block.pools
    sums = on_stack(0.0, (2, BATCH))
    count = 0
    lows = pools.lows[row]
    highs = pools.highs[row]
    waiting = pools.found.ids
    chosen = pools.found.spare_ids
    for at in range(pools.state[row, COUNT]):
        waiting[count], chosen[count] = at, pools.ids[row, at]
        count += (lows[at] >= least) & (lows[at] < highs[at])
    pools.rescored[0] += count
    square = ordered_square(block.queries[row]) if count else 0.0
    for first in range(0, count, BATCH):
        size = min(BATCH, count - first)
        score_chosen(block.formula, block.queries, row, square, block.targets, chosen[first:count], size, sums)
        for at in range(size):
            lows[waiting[first + at]] = highs[waiting[first + at]] = to_key(like(block.best_scores, sums[0, at]))


@helper
def _tighten(block: QueryBlock, row: int, finish: bool) -> None:
    """Raise a query's threshold. A crowded or finished pool is rescored and cut to the best k."""
    pools = block.pools
    best_scores = block.best_scores[row]
    best_ids = block.best_ids[row]
    k = len(best_ids)
    state = pools.state[row]
    capacity = pools.ids.shape[1]
    floor = to_key(like(best_scores, block.floor))
    cutoff = _prune(pools, row, k, floor, block.lead)
    if finish or state[COUNT] > capacity * 2 // 3:
        _rescore(block, row, cutoff)  # the likeliest first: their exact scores rule out most of the rest
        _prune(pools, row, k, floor, block.lead)
        _rescore(block, row, no_key(pools.lows))
        for at in range(state[COUNT]):
            pools.found.keys[at], pools.found.ids[at] = pools.lows[row, at], pools.ids[row, at]
        state[COUNT] = keep_best(pools.found, state[COUNT], block.floor, best_scores, best_ids)
        for at in range(state[COUNT]):
            pools.lows[row, at] = pools.highs[row, at] = to_key(best_scores[at])
            pools.ids[row, at] = best_ids[at]
        if state[COUNT] == k:
            state[NEEDED] = max(state[NEEDED], to_key(best_scores[k - 1]) + block.lead)
    state[LIMIT] = min(state[COUNT] + state[COUNT] // 2 + k // 2 + 32, capacity)
    # The least real score that rounds to the needed key.
    below = from_key(like(pools.lows, state[NEEDED] - 1))
    needed = from_key(like(pools.lows, state[NEEDED]))
    threshold = 0.5 * (np.float64(below) + np.float64(needed)) if np.isfinite(below) else -np.inf
    width = float(block.queries.shape[1])
    set_query_terms(block.formula, block.centering, block.query_stats[row], width, threshold, block.query_terms[row])


@inline
def _offer(block: QueryBlock, row: int, order: Array, slot: int, target_stats: Array, estimate: float) -> None:
    """Pool a target that passed the test, unless it is excluded."""
    target = np.int64(order[slot]) if len(order) else slot
    if find_entry(block.excluded, row, target) < 0:
        add_to_pool(block, row, target, target_stats, estimate)


@inline
def add_to_pool(block: QueryBlock, row: int, target: int, target_stats: Array, estimate: float) -> None:
    """Add a target to a query's pool, unless its upper bound falls short."""
    pools = block.pools
    state = pools.state[row]
    width = float(block.queries.shape[1])
    low, high = score_bounds(block.formula, block.centering, block.query_stats[row], target_stats, estimate, width)
    at = np.uint64(state[COUNT])
    high_key = to_key(like(block.best_scores, high))
    pools.lows[row, at] = to_key(like(block.best_scores, low))
    pools.highs[row, at] = high_key
    pools.ids[row, at] = target
    state[COUNT] += high_key >= state[NEEDED]
    if state[COUNT] >= state[LIMIT]:
        _tighten(block, row, np.bool_(False))


@helper
def tighten_all(block: QueryBlock, finish: bool) -> None:
    """Start every query's pool, or finish it and write its ranking."""
    for row in range(len(block.queries)):
        if not finish:
            state = block.pools.state[row]
            state[COUNT] = 0
            state[NEEDED] = to_key(like(block.best_scores, block.floor))
        _tighten(block, row, finish)


@inline
def _are_settled(query_terms: Array, reach: float) -> bool:
    """Return whether no target of at least this reach can pass for any of these queries, even at a cosine of 1."""
    are_settled = True
    for row in range(len(query_terms)):
        are_settled &= (query_terms[row, 2] * reach < -1.001) | (query_terms[row, 3] == np.inf)
    return are_settled


@kernel
def prefilter_bytes(
    block: QueryBlock,
    tag: TileTag,
    codes: Array,
    panels: Array,
    offsets: Array,
    target_terms: Array,
    target_stats: Array,
    order: Array,
    reaches: Array,
    first: int,
    last: int,
    is_first: bool,
    is_last: bool,
    estimates: Array,
    masks: Array,
) -> None:
    """Test the panels from `first` to `last` against every query, and pool the pairs that pass.

    A panel stays in the nearest cache meanwhile. `estimates` and `masks` are scratch for one tile. The first call of a
    search starts the pools, and the last writes the rankings. Targets that are packed by length have their ids in
    `order`, and in `reaches` the least reach from each panel on. Otherwise both are empty.
    """
    tile_rows, width = estimates.shape
    if is_first:
        tighten_all(block, not is_first)
    for panel in range(first, last):
        start = panel * width
        if len(reaches) and panel % 16 == 0 and _are_settled(block.query_terms, reaches[panel]):
            break
        if len(reaches) and start >= 256 and panel & (panel - 1) == 0:  # few pass, so thresholds would grow stale
            for row in range(len(block.queries)):
                _tighten(block, row, np.bool_(False))
        for tile in range(len(codes)):
            top = tile * tile_rows
            if len(reaches) and _are_settled(block.query_terms[top : top + tile_rows], reaches[panel]):
                continue
            any_passed = prefilter_tile(
                tag,
                codes[tile],
                panels[panel],
                offsets,
                target_terms,
                block.query_terms,
                top,
                start,
                block.formula.absolute,
                estimates,
                masks,
            )
            if any_passed:
                for row in range(min(tile_rows, len(block.queries) - top)):
                    mask = masks[row]
                    while mask:
                        lane = lowest_bit(mask)
                        mask &= mask - 1
                        slot = start + lane
                        if target_terms[1, slot] >= 0:
                            _offer(block, top + row, order, slot, target_stats[slot], estimates[row, lane])
    if is_last:
        tighten_all(block, is_last)


@kernel
def prefilter_floats(
    block: QueryBlock,
    cosines: Array,
    target_terms: Array,
    target_stats: Array,
    order: Array,
    first: int,
    is_first: bool,
    is_last: bool,
) -> None:
    """Do as `prefilter_bytes` does, for cosines from BLAS with the targets from `first` on."""
    if is_first:
        tighten_all(block, not is_first)
    for row in range(len(cosines)):
        for start in range(0, target_terms.shape[1], SPAN):
            mask = prefilter_span(cosines[row], target_terms, block.query_terms, row, start, block.formula.absolute)
            while mask:
                at = start + lowest_bit(mask)
                mask &= mask - 1
                if target_terms[1, at] >= 0:
                    _offer(block, row, order, first + at, target_stats[at], cosines[row, at])
    if is_last:
        tighten_all(block, is_last)
