"""Dense queries against dense targets, with no missing values."""

import math
import threading
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.driver import Rank, TopKSpec
from likewise.engine.filling import fill_by_tiles
from likewise.engine.multiplying import TILES
from likewise.engine.pairwise import PairwiseProduct
from likewise.engine.prefilters import ByteScreen, FloatScreen, choose_space, is_plain_cosine
from likewise.engine.shortlisting import ShortlistProduct, working_size
from likewise.kernels.dense import prefilter
from likewise.kernels.dense.tiles import SPAN
from likewise.kernels.formulas import CORRELATION, COSINE, DISTANCE, DOT, Formula
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import LONGEST_BLOCK, SHORTEST_BLOCK, ExecutionContext, slices

WIDEST_FOR_BYTES = 100_000  # wider rows could overflow the tile's 32-bit sums
FEW_QUERIES = 8  # up to here, reading the targets costs more than a matrix product saves
SMALL_WORK = 300_000
PAIRS, SHORTLIST, SCREEN = "every pair", "shortlist", "screen"


def is_small(queries: int, targets: int, width: int) -> bool:
    """Whether scoring every pair ends before a cleverer method has set up."""
    return queries * targets * (8 + width / 12) < SMALL_WORK


def can_shortlist(formula: Formula) -> bool:
    return formula.kind == COSINE and is_plain_cosine(formula)


def cheapest_method(
    rows: int, targets: Array, k: int, formula: Formula, context: ExecutionContext, is_prepared: bool = False
) -> str:
    """By rough nanoseconds on one thread. All give the same answer."""
    count, width = targets.shape
    is_product, reading = formula.kind not in (CORRELATION, DISTANCE), targets.nbytes / 25
    per_pair, rescoring = (2.5 + width / 30, 12 + width / 12) if is_product else (12 + width / 8, 25 + width / 6)
    costs = {PAIRS: reading + rows * count * per_pair}
    if can_shortlist(formula) and 2 * working_size(rows, targets) < context.memory:
        setup = 60_000 + 3 * count + reading * 4
        costs[SHORTLIST] = setup + rows * (count * (0.2 + width / 80) + 200 + k * rescoring)
    if 3 * k < count:
        # The bound is about 0.017 whatever the width, while the spread of cosines shrinks with its root.
        listed = (k + 1) * math.exp(0.014 * math.sqrt(2 * math.log(count / k) * width)) if TILES else k
        setup = 25_000 if is_prepared else 600_000 + 50 * count + 4.5 * reading
        sweep = count * (width / 330 + 0.05 if TILES else width / 80 + 0.3)
        offers = 20 * min(listed * (1 + math.log(count / k)) * (1 + 30 / width), count)
        costs[SCREEN] = setup + rows * (sweep + 1500 + offers + min(listed, count) * 1.2 * rescoring)
    return min(costs, key=costs.__getitem__)


class DenseTargets:
    def __init__(self, rows: Array, formula: Formula, reused: bool = False) -> None:
        self.rows, self.formula, self.reused = rows, formula, reused
        self.screens: list[ByteScreen | FloatScreen] = []
        self._lock, self._on_cards = threading.Lock(), dict[str, Any]()

    def prepare(self, context: ExecutionContext) -> None:
        with self._lock:
            if not self.screens:
                space = choose_space(self.rows, self.formula)
                tiles = TILES[:1] if self.rows.shape[1] <= WIDEST_FOR_BYTES else []
                self.screens = [
                    *(ByteScreen(self.rows, self.formula, space, tile, context.quiet()) for tile in tiles),
                    *(FloatScreen(self.rows, self.formula, space, dtype) for dtype in (np.float32, np.float64)),
                ]

    def on_card(self, card: Any) -> Any:
        from likewise.backends.cuda.ranking import CardTargets

        with self._lock:
            if card.name not in self._on_cards:
                self._on_cards[card.name] = CardTargets(self.rows, self.formula, card)
            return self._on_cards[card.name]

    def against(self, queries: Array, formula: Formula, dtype: Any) -> DenseProduct:
        return DenseProduct(queries, self, formula, dtype)


class DenseProduct(PairwiseProduct):
    def __init__(self, queries: Array, targets: DenseTargets, formula: Formula, dtype: Any) -> None:
        super().__init__(queries, targets.rows, formula, dtype)
        self.prepared = targets

    def best(self, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        if not context.card or not (self.formula.kind in (DOT, DISTANCE) or is_plain_cosine(self.formula)):
            return self._best_on_cpu(cut, context)
        from likewise.backends.cuda import ranking

        def on_cpu(queries: Array, rest: TopKSpec) -> tuple[Array, Array]:
            return self.prepared.against(queries, self.formula, self.dtype)._best_on_cpu(
                rest, ExecutionContext(context.threads, context.memory)
            )

        return ranking.best(self.queries, self.prepared.on_card(context.card), cut, self.dtype, context, on_cpu)

    def _best_on_cpu(self, cut: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        operands = (self.queries, self.targets, self.formula, self.dtype)
        method = cheapest_method(self.shape[0], self.targets, cut.k, self.formula, context, self.prepared.reused)
        if method == SHORTLIST and (product := shortlisting(*operands, context)):
            return product.best(cut, context)
        if method == PAIRS:
            return super().best(cut, context)
        self.prepared.prepare(context)
        screens = self.prepared.screens
        if len(cut.allowed):
            screens = [each.allowing(cut.allowed) for each in screens]
        return ScreenedProduct(*operands, screens).best(cut, context)

    def fill(self, out: Array, context: ExecutionContext) -> None:
        if min(self.shape) <= FEW_QUERIES or is_small(*self.shape, self.targets.shape[1]):
            return super().fill(out, context)
        with serial_blas():
            return fill_by_tiles(self.queries, self.targets, self.formula, out, context)


def shortlisting(
    queries: Array, targets: Array, formula: Formula, dtype: Any, context: ExecutionContext
) -> ShortlistProduct | None:
    """None for rows that float32 cannot tell apart, which only a screen with a central origin can."""
    if len(queries) * len(targets) * (10 + targets.shape[1]) > 1e9 and len(choose_space(targets, formula).origin):
        return None
    product = ShortlistProduct(queries, targets, formula, dtype, context)
    return None if product.met_unusual_rows else product


class ScreenedProduct(PairwiseProduct):
    def __init__(self, queries: Array, targets: Array, formula: Formula, dtype: Any, screens: list[Any]) -> None:
        super().__init__(queries, targets, formula, dtype)
        self.screens = screens

    def tasks(self, k: int, context: ExecutionContext) -> tuple[list[slice], list[slice]]:
        (rows, targets), width = self.shape, self.targets.shape[1]
        if rows == 1 and targets * width < 1.6e7:
            return [slice(0, 1)], [slice(0, targets)]
        # Many queries a block spread the cost of reading the targets; their pools and codes should stay in cache.
        most = min(480, context.rows_within(20 * prefilter.pool_capacity(k) + 8 * width + 16_384), 24 + 40_000 // k)
        rounds = math.ceil(rows / (most * context.threads))
        even = rows / (rounds * context.threads) if rows >= 48 * context.threads else rows
        block = min(12 * math.ceil(even / 12), most)  # a multiple of every tile's height
        work = max(block, 16) * targets * self.screens[0].pair_work
        idle_threads = context.threads // math.ceil(rows / block) if work > 2 * SHORTEST_BLOCK else 1
        parts = min(max(idle_threads, int(work / (2 * LONGEST_BLOCK))), targets // (3 * k))
        return slices(rows, block), slices(targets, SPAN * math.ceil(targets / (SPAN * max(parts, 1))))

    def ranker(self, cut: TopKSpec) -> Rank:
        screens, rescoring_work = list(self.screens), 25 + self.targets.shape[1] / 12

        def rank(rows: slice, part: slice, scores: Array, ids: Array) -> None:
            queries, excluded = self.queries[rows], CsrMatrix(cut.excluded.indptr[rows.start :], *cut.excluded[1:])
            while True:
                current, pools = screens[0], prefilter.pools(len(queries), cut.k, self.dtype)
                codes, facts, lines = current.describe(queries)
                rules = (excluded, self.formula, current.space, cut.floor)
                search = prefilter.Search(queries, facts, lines, self.targets, *rules, pools, scores[rows], ids[rows])
                for passed in current.sweep(search, codes, part):
                    # Where the bound prunes too little, the next screen is cheaper than the rescoring it saves.
                    if passed < part.stop - part.start and len(screens) > 1:
                        surplus = pools.rescored[0] / len(queries) - 2 * prefilter.pool_capacity(cut.k)
                        if surplus * rescoring_work > passed * screens[1].pair_work:
                            break
                else:
                    return
                del screens[0]

        return rank
