"""Exact dense top-k: screen every pair cheaply, pool those that may belong, and rescore as few as possible.

Targets arrive in order. A query's pool holds a lower and an upper bound for each candidate, and the k-th best lower
bound is the bar that later targets must beat. Rescoring waits until the pool is crowded or the search ends.
"""

from typing import Any, NamedTuple

import numpy as np

from likewise.aliases import Array
from likewise.kernels.dense.bounds import Centering, draw_line, score_bounds
from likewise.kernels.dense.pairs import BATCH, score_chosen
from likewise.kernels.dense.sums import ordered_square
from likewise.kernels.dense.tiles import SPAN, screen_span, screen_tile
from likewise.kernels.formulas import Formula
from likewise.kernels.intrinsics import from_key, like, lowest_bit, on_stack, to_key
from likewise.kernels.jit import Csr, helper, inline, kernel
from likewise.kernels.selection import Candidates, candidates, find_cut, keep_best, no_key

COUNT, LIMIT, CURSOR, NEEDED = range(4)  # a pool's state: its size, when to prune, the next exclusion, the bar as a key


class Pools(NamedTuple):
    """One thread's scratch space for a block of queries."""

    lows: Array
    highs: Array
    ids: Array
    state: Array
    found: Candidates
    rescored: Array


class Search(NamedTuple):
    """A block of queries in progress."""

    queries: Array
    facts: Array
    lines: Array
    targets: Array
    excluded: Csr
    formula: Formula
    space: Centering
    floor: float
    pools: Pools
    best_scores: Array
    best_ids: Array


def pool_capacity(k: int) -> int:
    return 6 * k + 256


def pools(rows: int, k: int, dtype: Any) -> Pools:
    found = candidates(pool_capacity(k), dtype)
    bounds = np.empty((2, rows, pool_capacity(k)), found.keys.dtype)
    ids, state = np.empty(bounds.shape[1:], np.int32), np.empty((rows, 4), np.int64)
    return Pools(bounds[0], bounds[1], ids, state, found, np.zeros(1, np.int64))


@helper
def _prune(pools: Pools, row: int, k: int, floor: int) -> int:
    """Drop the candidates that k others surely beat, and return the bound that says so."""
    lows, highs, ids, state = pools.lows[row], pools.highs[row], pools.ids[row], pools.state[row]
    count, keys = state[COUNT], pools.found.keys
    for at in range(count):
        keys[at] = lows[at]
    cut = find_cut(keys, count, k, k + k // 16, floor)
    kept = np.uint64(0)
    for at in range(count):
        high = highs[at]
        lows[kept], highs[kept], ids[kept] = lows[at], high, ids[at]
        kept += np.uint64(high >= cut)
    state[COUNT] = kept
    if cut > floor:  # later targets lose ties, so they must do better
        state[NEEDED] = max(state[NEEDED], cut + 1)
    return cut


@helper
def _rescore(search: Search, row: int, least: int) -> None:
    """Make exact the candidates whose lower bound reaches `least`."""
    pools, sums, count = search.pools, on_stack(0.0, (2, BATCH)), 0
    lows, highs, waiting, chosen = pools.lows[row], pools.highs[row], pools.found.ids, pools.found.spare_ids
    for at in range(pools.state[row, COUNT]):
        waiting[count], chosen[count] = at, pools.ids[row, at]
        count += (lows[at] >= least) & (lows[at] < highs[at])
    pools.rescored[0] += count
    square = ordered_square(search.queries[row]) if count else 0.0
    for first in range(0, count, BATCH):
        size = min(BATCH, count - first)
        score_chosen(search.formula, search.queries, row, square, search.targets, chosen[first:count], size, sums)
        for at in range(size):
            lows[waiting[first + at]] = highs[waiting[first + at]] = to_key(like(search.best_scores, sums[0, at]))


@helper
def _tighten(search: Search, row: int, finish: bool) -> None:
    """Raise a query's bar. A crowded or finished pool is rescored and cut to the best k."""
    pools, best_scores, best_ids = search.pools, search.best_scores[row], search.best_ids[row]
    k, state, capacity = len(best_ids), pools.state[row], pools.ids.shape[1]
    floor = to_key(like(best_scores, search.floor))
    cut = _prune(pools, row, k, floor)
    if finish or state[COUNT] > capacity * 2 // 3:
        _rescore(search, row, cut)  # the likeliest first: their exact scores rule out most of the rest
        _prune(pools, row, k, floor)
        _rescore(search, row, no_key(pools.lows))
        for at in range(state[COUNT]):
            pools.found.keys[at], pools.found.ids[at] = pools.lows[row, at], pools.ids[row, at]
        state[COUNT] = keep_best(pools.found, state[COUNT], search.floor, best_scores, best_ids)
        for at in range(state[COUNT]):
            pools.lows[row, at] = pools.highs[row, at] = to_key(best_scores[at])
            pools.ids[row, at] = best_ids[at]
        if state[COUNT] == k:
            state[NEEDED] = max(state[NEEDED], to_key(best_scores[k - 1]) + 1)
    state[LIMIT] = min(state[COUNT] + state[COUNT] // 2 + k // 2 + 32, capacity)
    # The least real score that rounds to the needed key.
    below, needed = (from_key(like(pools.lows, state[NEEDED] - 1)), from_key(like(pools.lows, state[NEEDED])))
    bar = 0.5 * (np.float64(below) + np.float64(needed)) if np.isfinite(below) else -np.inf
    draw_line(search.formula, search.space, search.facts[row], float(search.queries.shape[1]), bar, search.lines[row])


@inline
def _offer(search: Search, row: int, target: int, facts: Array, estimate: float) -> None:
    pools, excluded, state = search.pools, search.excluded, search.pools.state[row]
    while state[CURSOR] < excluded.indptr[row + 1] and excluded.indices[state[CURSOR]] <= target:
        state[CURSOR] += 1
        if excluded.indices[state[CURSOR] - 1] == target:
            return
    width = float(search.queries.shape[1])
    low, high = score_bounds(search.formula, search.space, search.facts[row], facts, estimate, width)
    at, high_key = np.uint64(state[COUNT]), to_key(like(search.best_scores, high))
    pools.lows[row, at], pools.highs[row, at], pools.ids[row, at] = (
        to_key(like(search.best_scores, low)),
        high_key,
        target,
    )
    state[COUNT] += high_key >= state[NEEDED]
    if state[COUNT] >= state[LIMIT]:
        _tighten(search, row, np.bool_(False))


@helper
def _tighten_all(search: Search, finish: bool) -> None:
    for row in range(len(search.queries)):
        if not finish:
            state = search.pools.state[row]
            state[COUNT], state[CURSOR] = 0, search.excluded.indptr[row]
            state[NEEDED] = to_key(like(search.best_scores, search.floor))
        _tighten(search, row, finish)


@kernel
def screen_bytes(
    search: Search,
    tag: Any,
    codes: Array,
    panels: Array,
    offsets: Array,
    terms: Array,
    facts: Array,
    first: int,
    last: int,
    opening: bool,
    closing: bool,
    estimates: Array,
    masks: Array,
) -> None:
    """Pass the panels from `first` to `last` by every query. A panel stays in the nearest cache meanwhile."""
    tile_rows, width = estimates.shape
    if opening:
        _tighten_all(search, not opening)
    for panel in range(first, last):
        start = panel * width
        for tile in range(len(codes)):
            top, absolute = tile * tile_rows, search.formula.absolute
            if screen_tile(
                tag, codes[tile], panels[panel], offsets, terms, search.lines, top, start, absolute, estimates, masks
            ):
                for row in range(min(tile_rows, len(search.queries) - top)):
                    mask = masks[row]
                    while mask:
                        lane, mask = lowest_bit(mask), mask & (mask - 1)
                        if terms[1, start + lane] >= 0:
                            _offer(search, top + row, start + lane, facts[start + lane], estimates[row, lane])
    if closing:
        _tighten_all(search, closing)


@kernel
def screen_floats(
    search: Search, block: Array, terms: Array, facts: Array, first: int, opening: bool, closing: bool
) -> None:
    """The same for a block of cosines from BLAS, with the terms and facts of its targets, which begin at `first`."""
    if opening:
        _tighten_all(search, not opening)
    for row in range(len(block)):
        for start in range(0, terms.shape[1], SPAN):
            mask = screen_span(block[row], terms, search.lines, row, start, search.formula.absolute)
            while mask:
                at, mask = start + lowest_bit(mask), mask & (mask - 1)
                if terms[1, at] >= 0:
                    _offer(search, row, first + at, facts[at], block[row, at])
    if closing:
        _tighten_all(search, closing)
