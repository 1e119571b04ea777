"""Dense top-k among the rows of each query's nearest cells, which are the inverted file of Sivic and Zisserman, 2003.

A block's queries are grouped by cell, so that a cell is read once and the tile stays full. `marks` holds a bit for each
query in each cell, in two rounds: the nearest cells come first, and leave a threshold that little else passes.
"""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.cpu import TileTag
from likewise.kernels.dense.prefilter import COUNT, QueryBlock, add_to_pool, tighten_all
from likewise.kernels.dense.tiles import prefilter_tile
from likewise.kernels.intrinsics import add_product, indices_of, like, lowest_bit, to_key
from likewise.kernels.jit import inline, kernel
from likewise.kernels.selection import CandidateBuffer, estimate_threshold, find_cutoff, list_reaching, no_key

CONTENDERS = 16  # the nearest cells, among which a row's second is chosen


@kernel
def choose_homes(closeness: Array, points: Array, centers: Array, found: CandidateBuffer, homes: Array) -> None:
    """Write each point's nearest center, and a second that errs in another direction.

    A query that the first center misleads then seldom misses the second. This is from Sun et al., "SOAR: Improved
    Indexing for Approximate Nearest Neighbor Search", 2023.
    """
    for row in range(len(points)):
        line = closeness[row]
        count = list_reaching(line, estimate_threshold(line, CONTENDERS, found.keys), found.ids)
        first = found.ids[0]
        for cell in found.ids[:count]:
            first = cell if line[cell] > line[first] else first
        point = points[row]
        nearest = centers[first]
        residual = like(point, 1e-30)
        for at in range(len(point)):
            residual = add_product(residual, point[at] - nearest[at], point[at] - nearest[at])
        homes[row, 0] = homes[row, 1] = first
        least = np.inf
        for cell in found.ids[: min(count, 4 * CONTENDERS)]:
            center = centers[cell]
            square = like(point, 0)
            along = like(point, 0)
            for at in range(len(point)):
                square = add_product(square, point[at] - center[at], point[at] - center[at])
                along = add_product(along, point[at] - center[at], point[at] - nearest[at])
            loss = square + along / residual * along
            if loss < least and cell != first:
                least = loss
                homes[row, 1] = cell


@kernel
def mark_cells(closeness: Array, first_row: int, probes: int, found: CandidateBuffer, marks: Array) -> None:
    """Mark at least `probes` of the nearest cells for each query from `first_row` on."""
    for row in range(len(closeness)):
        line = closeness[row]
        count = list_reaching(line, estimate_threshold(line, probes, found.keys), found.ids)
        for at in range(count):
            found.keys[at] = to_key(line[found.ids[at]])
        needed = find_cutoff(found.keys, count, probes, probes, no_key(found.keys))
        nearest = find_cutoff(found.keys, count, 1 + probes // 24, 2 + probes // 16, needed)
        word, bit = divmod(first_row + row, 64)
        for at in range(count):
            key = found.keys[at]
            marks[np.int64(key < nearest), word, found.ids[at]] |= np.int64(key >= needed) << bit


@inline
def _is_barred(block: QueryBlock, allowed: Array, row: int, target: int) -> bool:
    """Return whether a target may not be listed, or is in the pool already from its other cell."""
    barred = len(allowed) > 0 and not allowed[target]
    for excluded in indices_of(block.excluded, row):
        barred |= excluded == target
    pooled = block.pools.ids[row]
    for at in range(block.pools.state[row, COUNT]):
        barred |= pooled[at] == target
    return barred


@kernel
def search_cells(
    block: QueryBlock,
    tag: TileTag,
    codes: Array,
    marks: Array,
    starts: Array,
    slots: Array,
    allowed: Array,
    panels: Array,
    offsets: Array,
    terms: Array,
    slot_stats: Array,
    visitors: Array,
    estimates: Array,
    masks: Array,
) -> None:
    """Write each query's ranking of the rows in its marked cells.

    A cell is the panels from `starts[cell]`, and `slots` says which row lies at each place. `visitors` is scratch.
    """
    height, width = estimates.shape
    tighten_all(block, np.bool_(False))
    for round_marks in marks:
        for cell in range(len(starts) - 1):
            count = 0
            for word in range(len(round_marks)):
                bits = round_marks[word, cell]
                while bits:
                    visitors[count] = 64 * word + lowest_bit(bits)
                    bits &= bits - 1
                    count += 1
            if not count:
                continue
            for at in range(height):
                visitors[count + at] = visitors[count - 1]
            for top in range(0, count, height):
                chosen = visitors[top:]
                for panel in range(starts[cell], starts[cell + 1]):
                    start = panel * width
                    queries = block.query_terms
                    if not prefilter_tile(
                        tag, codes, panels[panel], offsets, terms, queries, chosen, start, False, estimates, masks
                    ):
                        continue
                    for at in range(min(height, count - top)):
                        mask = masks[at]
                        while mask:
                            lane = lowest_bit(mask)
                            mask &= mask - 1
                            slot = start + lane
                            if terms[1, slot] >= 0 and not _is_barred(block, allowed, chosen[at], slots[slot]):
                                add_to_pool(block, chosen[at], slots[slot], slot_stats[slot], estimates[at, lane])
    tighten_all(block, np.bool_(True))
