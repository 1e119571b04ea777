"""Dense top-k of products to which other scores are added. The 8-bit tile bounds the products, so few are computed."""

from collections.abc import Callable

import numpy as np

from likewise.aliases import Array
from likewise.engine.centering import choose_centering
from likewise.engine.driver import Product, RankBlock, TopKSpec
from likewise.engine.prefilters import BytePrefilter, pack_rows
from likewise.kernels import selection
from likewise.kernels.cpu import Tile
from likewise.kernels.dense.bounds import ERROR, LENGTH, SCALE, SIZE
from likewise.kernels.dense.estimates import best_of_sums
from likewise.kernels.formulas import Formula
from likewise.kernels.jit import frozen
from likewise.runtime.context import LONGEST_BLOCK, ExecutionContext, slices

BLOCK_ROWS = 32  # whose scores should stay in cache


def _lengths(row_stats: Array) -> Array:
    """Return the rows' lengths. The stats of a row of zeros hold a typical one instead."""
    return np.where(np.isnan(row_stats[:, SIZE]), 0, row_stats[:, LENGTH])


class SumTargets:
    """Dense float32 rows, with their bytes. Threads may share it."""

    def __init__(self, rows: Array, tile: Tile, context: ExecutionContext) -> None:
        formula = Formula()
        packed = pack_rows(rows, formula, choose_centering(rows, formula), tile, context)
        self.rows = rows
        self.prefilter = BytePrefilter(packed, formula, tile)
        self.lengths = frozen(_lengths(packed.row_stats), np.float32)
        self.errors = frozen(packed.row_stats[:, ERROR], np.float32)
        self.no_biases = np.zeros(len(packed.offsets), np.float32)


class SumProduct(Product):
    """queries @ targets.T, plus the block of scores that `add` adds to zeros. A sum of exactly 0 is unscored."""

    def __init__(
        self, queries: Array, targets: SumTargets, add: Callable[[slice, Array], None], adding_work: float
    ) -> None:
        self.queries = queries
        self.targets = targets
        self.add = add
        self.adding_work = adding_work
        self.shape = (len(queries), len(targets.rows))
        self.dtype = np.float32

    def work(self) -> float:
        return self.adding_work + self.shape[1] * (1 + self.targets.prefilter.pair_work)

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        rows, count = self.shape
        brief_share = min(-(-rows // context.threads), int(3 * LONGEST_BLOCK / self.work()))
        most = min(BLOCK_ROWS, context.rows_within(16 * count), max(brief_share, 8))
        return slices(rows, most), [slice(0, count)]

    def block_ranker(self, spec: TopKSpec) -> RankBlock:
        targets = self.targets
        count = self.shape[1]
        lengths = frozen(np.where(spec.allowed, targets.lengths, np.nan)) if len(spec.allowed) else targets.lengths
        scratch = (np.empty(count, np.float32), selection.candidates(count, np.float32))
        addends = cosines = np.empty((0, count), np.float32)

        def rank(rows: slice, _: slice, scores: Array, ids: Array) -> None:
            nonlocal addends, cosines
            queries = self.queries[rows]
            if len(queries) > len(addends):
                addends = np.empty((len(queries), count), np.float32)
                cosines = np.empty((len(queries), len(targets.no_biases)), np.float32)
            addends.fill(0)
            self.add(rows, addends[: len(queries)])
            encoded = targets.prefilter.encode(queries, apart=True)
            stats = encoded.row_stats
            factors = stats[:, SCALE].astype(np.float32)
            targets.prefilter.estimate(encoded, slice(None), factors, targets.no_biases, cosines)
            stats[:, LENGTH] = _lengths(stats)
            operands = (queries, stats, targets.rows, lengths, targets.errors, spec.excluded_from(rows.start))
            best_of_sums(addends, cosines, *operands, spec.floor, *scratch, scores[rows], ids[rows])

        return rank
