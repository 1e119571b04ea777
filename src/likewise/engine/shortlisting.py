"""Dense cosines through one float32 product of the rows as they are: for narrow rows, or a large k."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.driver import RankBlock, TopKSpec
from likewise.engine.multiplying import Multiplier
from likewise.engine.pairwise import PairwiseProduct
from likewise.kernels import selection
from likewise.kernels.dense import shortlists
from likewise.kernels.dense.tiles import SPAN
from likewise.kernels.formulas import Formula
from likewise.kernels.jit import frozen
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import LONGEST_BLOCK, SHORTEST_BLOCK, ExecutionContext, slices
from likewise.runtime.memory import aligned


def repays_packing(rows: int, targets: Array) -> bool:
    """Otherwise the queries are few enough for all their products to be held."""
    return rows > min(400, targets.shape[1] - 64)


def working_size(rows: int, targets: Array) -> int:
    return 8 * targets.size if repays_packing(rows, targets) else 4 * rows * len(targets)


class ShortlistProduct(PairwiseProduct):
    """It cannot rank once it has `met_unusual_rows`."""

    def __init__(self, queries: Array, targets: Array, formula: Formula, dtype: Any, context: ExecutionContext) -> None:
        super().__init__(queries, targets, formula, dtype)
        self.multiplier: Multiplier | None = None
        self.scales = self._inverse_lengths(queries, context), self._inverse_lengths(targets, context)

    def _inverse_lengths(self, rows: Array, context: ExecutionContext) -> Array:
        """Padded to whole tiles with NaN, which rules a row out."""
        scales = np.empty(-(-len(rows) // SPAN) * SPAN, np.float32)
        scales[len(rows) :] = np.nan

        def measure(block: slice) -> None:
            if shortlists.inverse_lengths(rows[block], scales[block]):
                self.met_unusual_rows = True

        context.each(context.blocks(len(rows), 1 + rows[0].nbytes / 30), measure)
        return scales

    def best(self, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        if len(spec.allowed):
            self.scales[1][: len(spec.allowed)][~spec.allowed] = np.nan
        if self.shape[0] * self.work_for(spec.k) < 2 * SHORTEST_BLOCK:
            context = context.at_most(1)
        if not repays_packing(self.shape[0], self.targets):
            self.products = self._all_products(context)
            return super().best(spec, context)
        self.multiplier = Multiplier(frozen(self.targets, np.float32), context)
        with serial_blas() if self.multiplier.panels is None else nullcontext():
            return super().best(spec, context)

    def _all_products(self, context: ExecutionContext) -> Array:
        """Threads share out the targets, so that each is read once."""
        (rows, count), queries = self.shape, frozen(self.queries, np.float32)
        products = aligned((rows, len(self.scales[1])), np.float32, np.empty)
        products[:, count:] = 0

        def multiply(part: slice) -> None:
            np.matmul(queries, frozen(self.targets[part], np.float32).T, out=products[:, part])

        most = None if self.targets.itemsize == 4 else max(2**17 // queries.shape[1], 256)
        with serial_blas():
            context.each(context.blocks(count, (rows + 20) * queries.shape[1] / 87, most), multiply)
        return products

    def work_for(self, k: int) -> float:
        targets, width = self.targets.shape
        return targets * (0.2 + width / 87) + k * (30 + width / 15) + 200

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        (rows, targets), width = self.shape, self.targets.shape[1]
        work = self.work_for(k)
        # The products of narrow rows should stay in cache. Wide ones need many queries to repay reading the targets.
        most = min(max(200_000 // targets, 6 + width // 2), context.rows_within(16 * targets), 3 * LONGEST_BLOCK / work)
        rounds = math.ceil(rows / (max(most, 6) * context.threads))
        parts = max(min(rounds * context.threads, int(rows * work / SHORTEST_BLOCK)), math.ceil(rows / max(most, 6)))
        return slices(rows, 6 * math.ceil(rows / (6 * parts))), [slice(0, targets)]

    def ranker(self, spec: TopKSpec) -> RankBlock:
        targets, width = len(self.scales[1]), self.targets.shape[1]
        # Rounding the rows, summing their products in any order, and scaling.
        error = (width + 24) * 2.0**-24 * (1 + width * 1e-7)
        scratch = np.empty(targets + 128, np.int32), selection.candidates(targets, self.dtype)
        buffer = exact = np.empty((0, targets))

        def rank(rows: slice, part: slice, scores: Array, ids: Array) -> None:
            nonlocal buffer, exact
            queries = self.queries[rows]
            if (lines := -(-len(queries) // 6) * 6) > len(exact):
                exact = np.empty((lines, targets), self.dtype)
                buffer = aligned(exact.shape, np.float32, np.empty) if self.multiplier else buffer
            if self.multiplier:
                # Whole tiles are faster than ragged ones, and the padding has room for them.
                height, right = (len(queries), part.stop) if self.multiplier.panels is None else (lines, targets)
                self.multiplier.write(frozen(queries, np.float32), buffer, slice(0, height), slice(0, right))
            products = buffer if self.multiplier else self.products[rows]
            estimates = products, products.view(np.int32), (self.scales[0][rows], self.scales[1])
            rules = self.formula, CsrMatrix(spec.excluded.indptr[rows.start :], *spec.excluded[1:]), spec.floor, error
            notes = np.empty((4, len(queries)))
            if not shortlists.best_of_estimates(
                *estimates, queries, self.targets, *rules, exact, notes, *scratch, scores[rows], ids[rows]
            ):
                PairwiseProduct.ranker(self, spec)(rows, part, scores, ids)

        return rank
