"""Dense queries against dense targets, with no missing values."""

import math
import threading
from typing import Any

import numpy as np

from likewise.engine.blas import serial_blas
from likewise.engine.driver import Cut, Rank
from likewise.engine.multiplying import TILES, Multiplier
from likewise.engine.pairwise import PairwiseProduct
from likewise.engine.run import LONGEST_BLOCK, SHORTEST_BLOCK, Run, slices
from likewise.engine.screens import ByteScreen, FloatScreen, bare_space, choose_space, directions, is_plain_cosine
from likewise.kernels import matrices, screen
from likewise.kernels.bounds import SIZE
from likewise.kernels.formulas import CORRELATION, DISTANCE, DOT, Formula
from likewise.kernels.jit import Array, Csr, frozen
from likewise.kernels.tiles import SPAN

WIDEST_FOR_BYTES = 100_000  # wider rows could overflow the tile's 32-bit sums
FEW_QUERIES = 4  # preparing a target costs about as much as scoring it against this many queries
SMALL_WORK = 300_000


def is_small(queries: int, targets: int, width: int) -> bool:
    """Whether scoring pair by pair ends before a cleverer method has set up."""
    return queries * targets * (8 + width / 10) < SMALL_WORK


class DenseTargets:
    def __init__(self, rows: Array, formula: Formula, reused: bool = False) -> None:
        self.rows, self.formula, self.reused = rows, formula, reused
        self.screens: list[ByteScreen | FloatScreen] = []
        self._lock = threading.Lock()

    def prepare(self, run: Run) -> None:
        with self._lock:
            if not self.screens:
                space = choose_space(self.rows, self.formula)
                tiles = TILES[:1] if self.rows.shape[1] <= WIDEST_FOR_BYTES else []
                self.screens = [
                    *(ByteScreen(self.rows, self.formula, space, tile, run.quiet()) for tile in tiles),
                    *(FloatScreen(self.rows, self.formula, space, dtype) for dtype in (np.float32, np.float64)),
                ]

    def against(self, queries: Array, formula: Formula, dtype: Any) -> "DenseProduct":
        return DenseProduct(queries, self, formula, dtype)


class DenseProduct(PairwiseProduct):
    def __init__(self, queries: Array, targets: DenseTargets, formula: Formula, dtype: Any) -> None:
        super().__init__(queries, targets.rows, formula, dtype)
        self.prepared = targets
        self.screens: list[ByteScreen | FloatScreen] = []

    def best(self, cut: Cut, run: Run) -> tuple[Array, Array]:
        rows, targets = self.shape
        if self.prepared.reused and TILES:
            is_worthwhile = rows * targets > 2000
        else:
            is_worthwhile = rows > FEW_QUERIES and not is_small(rows - FEW_QUERIES, targets, self.targets.shape[1])
        if is_worthwhile and 3 * cut.k < targets:
            self.prepared.prepare(run)
            self.screens = [each.allowing(cut.allowed) for each in self.prepared.screens]
        return super().best(cut, run)

    def tasks(self, k: int, run: Run) -> tuple[list[slice], list[slice]]:
        if not self.screens:
            return super().tasks(k, run)
        (rows, targets), width = self.shape, self.targets.shape[1]
        if rows == 1 and targets * width < 1.6e7:
            return [slice(0, 1)], [slice(0, targets)]
        # Many queries a block spread the cost of reading the targets; their pools and codes should stay in cache.
        most = min(480, run.rows_within(20 * screen.pool_capacity(k) + 8 * width + 16_384), 24 + 40_000 // k)
        rounds = math.ceil(rows / (most * run.threads))
        even = rows / (rounds * run.threads) if rows >= 48 * run.threads else rows
        block = min(12 * math.ceil(even / 12), most)  # a multiple of every tile's height
        work = max(block, 16) * targets * self.screens[0].pair_work
        idle_threads = run.threads // math.ceil(rows / block) if work > 2 * SHORTEST_BLOCK else 1
        parts = min(max(idle_threads, int(work / (2 * LONGEST_BLOCK))), targets // (3 * k))
        return slices(rows, block), slices(targets, SPAN * math.ceil(targets / (SPAN * max(parts, 1))))

    def ranker(self, cut: Cut) -> Rank:
        if not self.screens:
            return super().ranker(cut)
        screens, rescoring_work = list(self.screens), 25 + self.targets.shape[1] / 12

        def rank(rows: slice, part: slice, scores: Array, ids: Array) -> None:
            queries, excluded = self.queries[rows], Csr(cut.excluded.indptr[rows.start :], *cut.excluded[1:])
            while True:
                current, pools = screens[0], screen.pools(len(queries), cut.k, self.dtype)
                codes, facts, lines = current.describe(queries)
                rules = (excluded, self.formula, current.space, cut.floor)
                search = screen.Search(queries, facts, lines, self.targets, *rules, pools, scores[rows], ids[rows])
                for passed in current.sweep(search, codes, part):
                    # Where the bound prunes too little, the next screen is cheaper than the rescoring it saves.
                    if passed < part.stop - part.start and len(screens) > 1:
                        surplus = pools.rescored[0] / len(queries) - 2 * screen.pool_capacity(cut.k)
                        if surplus * rescoring_work > passed * screens[1].pair_work:
                            break
                else:
                    return
                del screens[0]

        return rank

    def fill(self, out: Array, run: Run) -> None:
        width = self.targets.shape[1]
        if min(self.shape) <= FEW_QUERIES or is_small(*self.shape, width):
            return super().fill(out, run)
        with serial_blas():
            return self._fill_tiles(out, run)

    def _fill_tiles(self, out: Array, run: Run) -> None:
        formula, (rows, targets) = self.formula, self.shape
        is_symmetric = self.queries is self.targets and formula.alpha == formula.beta
        needs_closing = formula.kind != DOT and not (is_plain_cosine(formula) and not formula.shrink)
        a, facts_a = self._directions(self.queries, formula.alpha, run)
        b, facts_b = (a, facts_a) if is_symmetric else self._directions(self.targets, formula.beta, run)
        closing = formula._replace(disjoint=np.nan) if formula.kind == CORRELATION else formula
        multiplier = Multiplier(b, run.quiet(), reused=rows >= 48)

        def fill_tile(tile: tuple[slice, slice]) -> None:
            corners = (tile[0].start, tile[0].stop, tile[1].start, tile[1].stop)
            multiplier.write(a, out, *tile, clipped=formula.kind != DOT)
            if needs_closing:
                scratch = np.empty(tile[1].stop - tile[1].start)
                matrices.close_tile(out, *corners, closing, self.queries, facts_a, self.targets, facts_b, scratch)
            elif formula.absolute:
                np.abs(out[tile], out=out[tile])
            if is_symmetric:
                matrices.mirror_tile(out, *corners)

        def spans(count: int, most: float, parts: int) -> list[slice]:
            return slices(count, SPAN * max(1, int(min(most, count / parts + SPAN - 1) // SPAN)))

        side = min((5e9 / self.targets.shape[1]) ** 0.5, 1024 if multiplier.panels is None else 384)
        heights = spans(rows, side, 2 * run.threads if is_symmetric or rows >= targets else 1)
        widths = heights if is_symmetric else spans(targets, 24 * side, 1 if rows >= targets else 2 * run.threads)
        run.each([(r, t) for at, r in enumerate(heights) for t in widths[at if is_symmetric else 0 :]], fill_tile)
        if is_symmetric and not needs_closing and formula.kind != DOT:
            np.fill_diagonal(out, np.where(np.isnan(facts_a[SIZE]), out.diagonal(), 1))

    def _directions(self, rows: Array, weight: float, run: Run) -> tuple[Array, Array]:
        if self.formula.kind == DOT:
            return rows.astype(self.dtype, copy=False), rows[:0]
        space = choose_space(self.targets, self.formula) if self.formula.kind == DISTANCE else bare_space(rows.shape[1])
        vectors, facts = np.empty(rows.shape, self.dtype), np.empty((4, len(rows)))

        def describe(block: slice) -> None:
            facts[:, block] = directions(rows[block], self.formula, space, weight, vectors[block]).T

        run.quiet().each(run.blocks(len(rows), 20 + rows.shape[1] / 2), describe)
        if self.formula.kind == CORRELATION:
            vectors[np.isnan(facts[SIZE])] = np.nan
        return vectors, frozen(facts)
