"""Dense cosines through one float32 product of the rows as they are: for narrow rows, or a large k."""

import math
from contextlib import nullcontext

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.engine.driver import RankBlock, TopKSpec
from likewise.engine.multiplying import Multiplier
from likewise.engine.pairwise import PairwiseProduct
from likewise.kernels import selection
from likewise.kernels.cpu import LEVEL
from likewise.kernels.dense import shortlists
from likewise.kernels.dense.tiles import SPAN
from likewise.kernels.formulas import Formula
from likewise.kernels.jit import frozen
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import LONGEST_BLOCK, SHORTEST_BLOCK, ExecutionContext, slices
from likewise.runtime.memory import aligned

TILE_ROWS = LEVEL.float_tile.rows


def repays_packing(rows: int, targets: Array) -> bool:
    """Return whether to pack the targets. If not, the queries are few enough for all their products to be held."""
    width = targets.shape[1]
    return rows > max(min(400, width - 64), min(width, 32))


def working_size(rows: int, targets: Array) -> int:
    """Return the bytes that shortlisting needs."""
    return 8 * targets.size if repays_packing(rows, targets) else 4 * rows * len(targets)


class ShortlistProduct(PairwiseProduct):
    """Estimates every cosine, and scores those near the top exactly. It cannot rank once it has `met_unusual_rows`."""

    def __init__(
        self, queries: Array, targets: Array, formula: Formula, dtype: DTypeLike, context: ExecutionContext
    ) -> None:
        super().__init__(queries, targets, formula, dtype)
        self.multiplier: Multiplier | None = None
        self.query_scales = self._inverse_lengths(queries, context)
        self.target_scales = self._inverse_lengths(targets, context)

    def _inverse_lengths(self, rows: Array, context: ExecutionContext) -> Array:
        """Return 1 / length of each row, padded to whole tiles with NaN, which rules a row out."""
        scales = np.empty(-(-len(rows) // SPAN) * SPAN, np.float32)
        scales[len(rows) :] = np.nan

        def measure(block: slice) -> None:
            if shortlists.inverse_lengths(rows[block], scales[block]):
                self.met_unusual_rows = True

        context.each(context.blocks(len(rows), 1 + rows[0].nbytes / 30), measure)
        return scales

    def best(self, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        if len(spec.allowed):
            self.target_scales[: len(spec.allowed)][~spec.allowed] = np.nan
        if self.shape[0] * self.work_for(spec.k) < 2 * SHORTEST_BLOCK:
            context = context.at_most(1)
        if not repays_packing(self.shape[0], self.targets):
            self.products = self._all_products(context)
            return super().best(spec, context)
        self.multiplier = Multiplier(frozen(self.targets, np.float32), context)
        with serial_blas() if self.multiplier.panels is None else nullcontext():
            return super().best(spec, context)

    def _all_products(self, context: ExecutionContext) -> Array:
        """Return every float32 product. Threads share out the targets, so that each is read once."""
        rows, count = self.shape
        queries = frozen(self.queries, np.float32)
        products = aligned((rows, len(self.target_scales)), np.float32, np.empty)
        products[:, count:] = 0

        def multiply(part: slice) -> None:
            np.matmul(queries, frozen(self.targets[part], np.float32).T, out=products[:, part])

        most = None if self.targets.itemsize == 4 else max(2**17 // queries.shape[1], 256)
        with serial_blas():
            context.each(context.blocks(count, (rows + 20) * queries.shape[1] / LEVEL.float_speed, most), multiply)
        return products

    def work_for(self, k: int) -> float:
        """Return the rough nanoseconds that ranking one query takes."""
        targets, width = self.targets.shape
        return targets * (0.2 + width / LEVEL.float_speed) + k * (30 + width / 15) + 200

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        rows, targets = self.shape
        width = self.targets.shape[1]
        work = self.work_for(k)
        # The products of narrow rows should stay in cache. Wide ones need many queries to repay reading the targets.
        most = min(max(200_000 // targets, 6 + width // 2), context.rows_within(16 * targets), 3 * LONGEST_BLOCK / work)
        most = max(most, TILE_ROWS)
        rounds = math.ceil(rows / (most * context.threads))
        worthwhile = min(rounds * context.threads, int(rows * work / SHORTEST_BLOCK))
        parts = max(worthwhile, math.ceil(rows / most))
        return slices(rows, TILE_ROWS * math.ceil(rows / (TILE_ROWS * parts))), [slice(0, targets)]

    def block_ranker(self, spec: TopKSpec) -> RankBlock:
        targets = len(self.target_scales)
        width = self.targets.shape[1]
        # Rounding the rows, summing their products in any order, and scaling.
        error = (width + 24) * 2.0**-24 * (1 + width * 1e-7)
        maxima = np.empty(targets + 128, np.int32)
        found = selection.candidates(targets, self.dtype)
        buffer = exact = np.empty((0, targets))

        def rank(rows: slice, part: slice, scores: Array, ids: Array) -> None:
            nonlocal buffer, exact
            queries = self.queries[rows]
            lines = -(-len(queries) // TILE_ROWS) * TILE_ROWS
            if lines > len(exact):
                exact = np.empty((lines, targets), self.dtype)
                if self.multiplier:
                    buffer = aligned(exact.shape, np.float32, np.empty)
            if self.multiplier:
                # Whole tiles are faster than ragged ones, and the padding has room for them.
                height, right = (len(queries), part.stop) if self.multiplier.panels is None else (lines, targets)
                self.multiplier.write(frozen(queries, np.float32), buffer, slice(0, height), slice(0, right))
                products = buffer
            else:
                products = self.products[rows]
            estimates = (products, products.view(np.int32), (self.query_scales[rows], self.target_scales))
            rules = (self.formula, spec.excluded_from(rows.start), spec.floor, error)
            scratch = (exact, np.empty((4, len(queries))), maxima, found)
            is_certain = shortlists.best_of_estimates(
                *estimates, queries, self.targets, *rules, *scratch, scores[rows], ids[rows]
            )
            if not is_certain:
                PairwiseProduct.block_ranker(self, spec)(rows, part, scores, ids)

        return rank
