"""Dense top-k that reads only the cells nearest each query. What it finds is scored exactly."""

import math

import numpy as np

from likewise.aliases import Array
from likewise.arrays.ragged import indptr_of, stable_order
from likewise.engine.clustering import Centers
from likewise.engine.dense import DenseProduct
from likewise.engine.driver import RankBlock, TopKSpec
from likewise.engine.prefiltering import PrefilteredProduct
from likewise.engine.prefilters import BytePrefilter
from likewise.kernels import selection
from likewise.kernels.dense import cells
from likewise.kernels.dense.bounds import ERROR
from likewise.kernels.dense.prefilter import pool_capacity
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices

MOST_QUERIES = 4096  # in a block; the more, the fuller the tiles


def lay_out(homes: Array, count: int, width: int) -> tuple[Array, Array]:
    """Return each cell's first panel of this width, and the row at each place of the panels, or -1 for padding."""
    cell_of = homes.ravel().astype(np.int64)
    sizes = np.bincount(cell_of, minlength=count)
    starts = indptr_of(-(-sizes // width))
    slots = np.full(starts[-1] * width, -1, np.int32)
    shifts = starts[:-1] * width - indptr_of(sizes)[:-1]
    slots[np.arange(len(cell_of)) + np.repeat(shifts, sizes)] = stable_order(cell_of) // homes.shape[1]
    return frozen(starts), frozen(slots)


def likely_share(width: int) -> float:
    """Return the share of its bound that a row's rounding error keeps within: three standard deviations.

    The bound is for errors that all point one way, but they add up at random. With both rows' shares, the margin is
    over four deviations.
    """
    return min(1.0, 3 / math.sqrt(width))


class CellTargets:
    """Rows that are packed cell by cell, as `lay_out` has them."""

    def __init__(self, centers: Centers, starts: Array, slots: Array, prefilter: BytePrefilter) -> None:
        self.centers = centers
        self.starts = starts
        self.slots = slots
        self.prefilter = prefilter


class CellProduct(PrefilteredProduct):
    """Ranks the rows of each query's `probes` nearest cells. A query whose list falls short is searched exactly."""

    def __init__(self, exact: DenseProduct, targets: CellTargets, probes: int) -> None:
        super().__init__(exact.queries, exact.targets, exact.formula, exact.dtype, [targets.prefilter])
        self.exact = exact
        self.cells = targets
        self.probes = probes

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        rows, targets = self.shape
        most = min(MOST_QUERIES, context.rows_within(20 * pool_capacity(k) + 8 * self.targets.shape[1]))
        blocks = context.threads * math.ceil(rows / (most * context.threads))
        return slices(rows, math.ceil(rows / blocks)), [slice(0, targets)]

    def block_ranker(self, spec: TopKSpec) -> RankBlock:
        own = self.cells
        prefilter = own.prefilter
        tile = prefilter.tile
        found = selection.candidates(own.centers.count + selection.STRIDE, np.float32)
        layout = (own.starts, own.slots, frozen(spec.allowed))
        packed = (prefilter.panels, prefilter.offsets, prefilter.terms, prefilter.row_stats)

        def rank(rows: slice, _: slice, scores: Array, ids: Array) -> None:
            count = rows.stop - rows.start
            encoded = prefilter.encode(self.queries[rows], apart=True)
            encoded.row_stats[:, ERROR] *= likely_share(self.targets.shape[1])
            marks = np.zeros((2, -(-count // 64), own.centers.count + selection.STRIDE), np.int64)
            for part, closeness in own.centers.rated(encoded):
                cells.mark_cells(closeness, part.start, self.probes, found, marks)
            height = tile.rows if count * self.probes > 2 * own.centers.count else 1
            visitors = np.empty(count + height, np.int64)
            scratch = (visitors, *prefilter.tile_scratch(height))
            block = self.query_block(rows, prefilter, encoded, spec, scores, ids)
            cells.search_cells(block, tile.tag(height), encoded.codes, marks, *layout, *packed, *scratch)

        return rank

    def best(self, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        scores, ids = super().best(spec, context)
        short = (ids[:, -1] < 0).nonzero()[0]
        if len(short):
            again = self.exact.prepared.against(frozen(self.queries[short]), self.formula, self.dtype)
            excluded = spec.excluded.take_rows(short)
            scores[short], ids[short] = again.best(spec._replace(excluded=excluded), context.quiet())
        return scores, ids
