"""Dense queries against dense targets, with no missing values."""

import math
import threading
from collections.abc import Callable
from functools import singledispatch
from typing import Any, cast

import numpy as np

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.engine.driver import RankBlock, TopKSpec
from likewise.engine.filling import fill_by_tiles
from likewise.engine.multiplying import TILES
from likewise.engine.pairwise import PairwiseProduct
from likewise.engine.prefilters import ByteScreen, FloatScreen, choose_space, is_plain_cosine
from likewise.engine.shortlisting import ShortlistProduct, working_size
from likewise.kernels.dense import prefilter
from likewise.kernels.dense.tiles import SPAN
from likewise.kernels.formulas import CORRELATION, COSINE, DISTANCE, Formula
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
    """Dense rows to search, with the encodings that have been made of them. Threads may share it."""

    def __init__(self, rows: Array, formula: Formula, reused: bool = False) -> None:
        self.rows = rows
        self.formula = formula
        self.reused = reused
        self._lock = threading.Lock()
        self._encodings: dict[str, object] = {}

    def prepare(self, context: ExecutionContext) -> None:
        """Encode the rows now as searches in this context will need them, so that the first need not wait."""
        prepare_targets(context, self)

    def encoded[Encoding](self, device: str, encode: Callable[[], Encoding]) -> Encoding:
        """Return the rows as a device searches them. Only the first caller's `encode` is run."""
        with self._lock:
            if device not in self._encodings:
                self._encodings[device] = encode()
            return cast("Encoding", self._encodings[device])

    def prefilters(self, context: ExecutionContext) -> list[ByteScreen | FloatScreen]:
        """Return the CPU's prefilters, from the cheapest to the finest."""
        return self.encoded("cpu", lambda: self._make_prefilters(context))

    def _make_prefilters(self, context: ExecutionContext) -> list[ByteScreen | FloatScreen]:
        space = choose_space(self.rows, self.formula)
        floats = [FloatScreen(self.rows, self.formula, space, dtype) for dtype in (np.float32, np.float64)]
        if not TILES or self.rows.shape[1] > WIDEST_FOR_BYTES:
            return [*floats]
        return [ByteScreen(self.rows, self.formula, space, TILES[0], context.quiet()), *floats]

    def against(self, queries: Array, formula: Formula, dtype: Any) -> DenseProduct:
        """Return the product of some queries with these targets."""
        return DenseProduct(queries, self, formula, dtype)


class DenseProduct(PairwiseProduct):
    """Dense rows without missing values, ranked or filled by whichever method is cheapest."""

    def __init__(self, queries: Array, targets: DenseTargets, formula: Formula, dtype: Any) -> None:
        super().__init__(queries, targets.rows, formula, dtype)
        self.prepared = targets

    def best(self, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return dense_top_k(context, self, spec)

    def best_on_cpu(self, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        """Return `best`, computed on the context's threads whatever its back end."""
        operands = (self.queries, self.targets, self.formula, self.dtype)
        method = cheapest_method(self.shape[0], self.targets, spec.k, self.formula, context, self.prepared.reused)
        if method == SHORTLIST and (product := shortlisting(*operands, context)):
            return product.best(spec, context)
        if method == PAIRS:
            return super().best(spec, context)
        screens = self.prepared.prefilters(context)
        if len(spec.allowed):
            screens = [each.allowing(spec.allowed) for each in screens]
        return ScreenedProduct(*operands, screens).best(spec, context)

    def fill(self, out: Array, context: ExecutionContext) -> None:
        if min(self.shape) <= FEW_QUERIES or is_small(*self.shape, self.targets.shape[1]):
            return super().fill(out, context)
        with serial_blas():
            return fill_by_tiles(self.queries, self.targets, self.formula, out, context)


@singledispatch
def prepare_targets(context: ExecutionContext, targets: DenseTargets) -> None:
    """Encode dense targets as the context's back end searches them."""
    targets.prefilters(context)


@singledispatch
def dense_top_k(context: ExecutionContext, product: DenseProduct, spec: TopKSpec) -> tuple[Array, Array]:
    """Return the padded ranking of a dense product. Every back end gives the same one, to the last bit."""
    return product.best_on_cpu(spec, context)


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

    def ranker(self, spec: TopKSpec) -> RankBlock:
        screens, rescoring_work = list(self.screens), 25 + self.targets.shape[1] / 12

        def rank(rows: slice, part: slice, scores: Array, ids: Array) -> None:
            queries, excluded = self.queries[rows], CsrMatrix(spec.excluded.indptr[rows.start :], *spec.excluded[1:])
            while True:
                current, pools = screens[0], prefilter.pools(len(queries), spec.k, self.dtype)
                codes, facts, lines = current.describe(queries)
                rules = (excluded, self.formula, current.space, spec.floor)
                search = prefilter.Search(queries, facts, lines, self.targets, *rules, pools, scores[rows], ids[rows])
                for passed in current.sweep(search, codes, part):
                    # Where the bound prunes too little, the next screen is cheaper than the rescoring it saves.
                    if passed < part.stop - part.start and len(screens) > 1:
                        surplus = pools.rescored[0] / len(queries) - 2 * prefilter.pool_capacity(spec.k)
                        if surplus * rescoring_work > passed * screens[1].pair_work:
                            break
                else:
                    return
                del screens[0]

        return rank
