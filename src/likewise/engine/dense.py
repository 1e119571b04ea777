"""Dense queries against dense targets, with no missing values."""

import math
import threading
from collections.abc import Callable
from functools import singledispatch
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.engine.centering import choose_centering, is_plain_cosine
from likewise.engine.driver import TopKSpec
from likewise.engine.filling import fill_by_tiles
from likewise.engine.multiplying import TILES
from likewise.engine.pairwise import PairwiseProduct
from likewise.engine.prefiltering import PrefilteredProduct
from likewise.engine.prefilters import (
    BY_ID,
    BytePrefilter,
    FloatPrefilter,
    PackedRows,
    Prefilter,
    pack_rows,
    packing_order,
)
from likewise.engine.shortlisting import ShortlistProduct, working_size
from likewise.kernels.cpu import LEVEL
from likewise.kernels.formulas import CORRELATION, COSINE, DISTANCE, Formula
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext

WIDEST_FOR_BYTES = 100_000  # wider rows could overflow the tile's 32-bit sums
FEW_QUERIES = 8  # up to here, reading the targets costs more than a matrix product saves
SMALL_WORK = 300_000
# The methods of ranking.
PAIRS = "every pair"
SHORTLIST = "shortlist"
PREFILTER = "prefilter"


def is_small(queries: int, targets: int, width: int) -> bool:
    """Return whether scoring every pair ends before a cleverer method has set up."""
    return queries * targets * (8 + width / 12) < SMALL_WORK


def can_shortlist(formula: Formula) -> bool:
    """Return whether a formula's error in float32 is the same for every pair."""
    return formula.kind == COSINE and is_plain_cosine(formula)


def cheapest_method(
    rows: int, targets: Array, k: int, formula: Formula, context: ExecutionContext, is_prepared: bool = False
) -> str:
    """Return the method that takes the fewest rough nanoseconds on one thread. All give the same answer."""
    count, width = targets.shape
    is_product = formula.kind not in (CORRELATION, DISTANCE)
    reading = targets.nbytes / 25
    if is_product:
        per_pair = 2.5 + width / LEVEL.pair_speed
        rescoring = 12 + width / 12
    else:
        per_pair = 12 + width / 8
        rescoring = 25 + width / 6
    costs = {PAIRS: reading + rows * count * per_pair}
    if can_shortlist(formula) and 2 * working_size(rows, targets) < context.memory:
        setup = 60_000 + 3 * count + reading * 4
        costs[SHORTLIST] = setup + rows * (count * (0.2 + width / LEVEL.float_speed) + 200 + k * rescoring)
    if 3 * k < count and not formula.own_loop:
        # The bound is the same whatever the width, while the spread of cosines shrinks with its root.
        bound = 0.007 * (1 + 127 / TILES[0].query_levels) if TILES else 0
        listed = (k + 1) * math.exp(bound * math.sqrt(2 * math.log(count / k) * width))
        setup = 25_000 if is_prepared else 600_000 + 50 * count + 4.5 * reading + LEVEL.packing * targets.size
        sweep = count * (width / TILES[0].speed + 0.05 if TILES else width / LEVEL.float_speed + 0.3)
        offers = 20 * min(listed * (1 + math.log(count / k)) * (1 + 30 / width), count)
        costs[PREFILTER] = setup + rows * (sweep + 1500 + offers + min(listed, count) * 1.2 * rescoring)
    return min(costs, key=costs.__getitem__)


class DenseTargets:
    """Dense rows to search, with the encodings that have been made of them. Threads may share it."""

    def __init__(self, rows: Array, formula: Formula, reused: bool = False) -> None:
        self.rows = rows
        self.formula = formula
        self.reused = reused
        self._lock = threading.Lock()
        self._encodings: dict[str, object] = {}
        self.packed: PackedRows | None = None  # from a file, so that it need not be made

    def prepare(self, context: ExecutionContext) -> None:
        """Encode the rows now as searches in this context will need them, so that the first need not wait."""
        prepare_targets(context, self)

    def encoded[Encoding](self, device: str, encode: Callable[[], Encoding]) -> Encoding:
        """Return the rows as a device searches them. Only the first caller's `encode` is run."""
        with self._lock:
            if device not in self._encodings:
                self._encodings[device] = encode()
            return cast("Encoding", self._encodings[device])

    def prefilters(self, context: ExecutionContext) -> list[Prefilter]:
        """Return the CPU's prefilters, from the cheapest to the finest."""
        return self.encoded("cpu", lambda: self._make_prefilters(context))

    def _make_prefilters(self, context: ExecutionContext) -> list[Prefilter]:
        centering = choose_centering(self.rows, self.formula) if self.packed is None else self.packed.centering
        has_bytes = bool(TILES) and self.rows.shape[1] <= WIDEST_FOR_BYTES
        order = packing_order(self.rows, self.formula) if has_bytes and self.packed is None else BY_ID
        floats = [FloatPrefilter(self.rows, self.formula, centering, kind, order) for kind in (np.float32, np.float64)]
        if not has_bytes:
            return [*floats]
        slots = order if len(order) else None
        packed = self.packed or pack_rows(self.rows, self.formula, centering, TILES[0], context.quiet(), slots)
        return [BytePrefilter(packed, self.formula, TILES[0], order), *floats]

    def against(self, queries: Array, formula: Formula, dtype: DTypeLike) -> DenseProduct:
        """Return the product of some queries with these targets."""
        return DenseProduct(queries, self, formula, dtype)


class DenseProduct(PairwiseProduct):
    """Dense rows without missing values, ranked or filled by whichever method is cheapest."""

    def __init__(self, queries: Array, targets: DenseTargets, formula: Formula, dtype: DTypeLike) -> None:
        super().__init__(queries, targets.rows, formula, dtype)
        self.prepared = targets

    def best(self, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        return dense_top_k(context, self, spec)

    def best_on_cpu(self, spec: TopKSpec, context: ExecutionContext) -> tuple[Array, Array]:
        """Return `best`, computed on the context's threads whatever its back end."""
        operands = (self.queries, self.targets, self.formula, self.dtype)
        method = cheapest_method(self.shape[0], self.targets, spec.k, self.formula, context, self.prepared.reused)
        if method == SHORTLIST:
            product = shortlisting(*operands, context)
            if product is not None:
                return product.best(spec, context)
        if method == PAIRS:
            return super().best(spec, context)
        prefilters = self.prepared.prefilters(context)
        if len(spec.allowed):
            order = prefilters[0].order
            allowed = spec.allowed.take(order) if len(order) else spec.allowed
            prefilters = [each.allowing(allowed) for each in prefilters]
        return PrefilteredProduct(*operands, prefilters).best(spec, context)

    def fill(self, out: Array, context: ExecutionContext) -> None:
        if min(self.shape) <= FEW_QUERIES or is_small(*self.shape, self.targets.shape[1]):
            super().fill(out, context)
            return
        with serial_blas():
            fill_by_tiles(self.queries, self.targets, self.formula, out, context)


@singledispatch
def prepare_targets(context: ExecutionContext, targets: DenseTargets) -> None:
    """Encode dense targets as the context's back end searches them."""
    targets.prefilters(context)


@singledispatch
def dense_top_k(context: ExecutionContext, product: DenseProduct, spec: TopKSpec) -> tuple[Array, Array]:
    """Return the padded ranking of a dense product. Every back end gives the same one, to the last bit."""
    return product.best_on_cpu(spec, context)


def shortlisting(
    queries: Array, targets: Array, formula: Formula, dtype: DTypeLike, context: ExecutionContext
) -> ShortlistProduct | None:
    """Return a product that ranks by shortlists, or None for rows that float32 cannot tell apart.

    Only a prefilter with a central origin can separate those.
    """
    is_large = len(queries) * len(targets) * (10 + targets.shape[1]) > 1e9
    if is_large and len(choose_centering(targets, formula).origin):
        return None
    product = ShortlistProduct(queries, targets, formula, dtype, context)
    return None if product.met_unusual_rows else product
