"""Exact dense top-k: the card screens every pair in float16, and the CPU's own routine scores the few that remain.

The best target of each of a query's best groups gives a bar that k real neighbours reach. Then every target whose
bound reaches that bar is scored. So the result is the CPU's, to the last bit.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.arrays.matrix import take_rows
from likewise.arrays.ragged import indptr_of
from likewise.backends.cuda import tiles
from likewise.backends.cuda.device import CudaDevice, as_keys
from likewise.engine.driver import TopKSpec
from likewise.kernels import selection
from likewise.kernels.dense import shortlists
from likewise.kernels.formulas import CORRELATION, DISTANCE, DOT, Formula
from likewise.kernels.jit import frozen
from likewise.runtime.context import ExecutionContext, slices

UNIT = 1024.0  # the length of a row in float16, so that small entries keep their digits
WIDEST_GROUP = 128


class Halves(NamedTuple):
    directions: Any  # padded to whole tiles
    lengths: Array


class CardTargets:
    def __init__(self, rows: Array, formula: Formula, card: CudaDevice) -> None:
        self.rows, self.formula, self.card = rows, formula, card
        self.origin = card.hold(rows[:: len(rows) // 256 + 1].mean(axis=0, dtype=np.float64))
        self.panels = card.panels(
            len(rows), 2 * rows.shape[1] + 128, lambda part: self.halves(rows[part]), WIDEST_GROUP
        )
        self.lengths = np.concatenate([panel.lengths for _, panel in self.panels])

    def halves(self, rows: Array) -> Halves:
        count, width = rows.shape
        shape = (-(-count // WIDEST_GROUP) * WIDEST_GROUP, -(-width // tiles.STEP) * tiles.STEP)
        directions, lengths = torch.zeros(shape, dtype=torch.float16, device=self.card.device), np.empty(count)
        for block in slices(count, max(min(self.card.room() // 16, 2**29) // (24 * width), 1)):
            vectors = self.card.hold(rows[block]).double()
            if self.formula.kind == CORRELATION:
                vectors = vectors - vectors[:, :1]
                vectors -= vectors.mean(dim=1, keepdim=True)
            elif self.formula.kind == DISTANCE:
                vectors -= self.origin
            sizes = torch.linalg.vector_norm(vectors, dim=1, keepdim=True)
            directions[block, :width] = vectors * torch.where(sizes > 0, UNIT / sizes, 0)
            lengths[block] = self.card.fetch(sizes[:, 0])
        return Halves(directions, lengths)


class _Bounds:
    """Each measure as gain(query) * scale(target) * cosine + bias(target), which grows with the score."""

    def __init__(self, targets: CardTargets, lengths: Array, allowed: Array) -> None:
        self.formula, self.width, self.lengths = targets.formula, targets.rows.shape[1], lengths
        kind, own = self.formula.kind, targets.lengths
        self.unit = max(own.max(), lengths.max() if kind == DISTANCE else 0) or 1.0
        self.gains = lengths / self.unit if kind == DISTANCE else np.ones(len(lengths))
        self.scales = own / self.unit if kind in (DOT, DISTANCE) else np.ones(len(own))
        biases = 1e-30 - (kind == DISTANCE) * 0.5 * (1 - 1e-6) * self.scales**2  # with room for float32's rounding
        is_eligible = (own > 0) | (kind == DISTANCE)
        self.biases = np.where(is_eligible & allowed if len(allowed) else is_eligible, biases, -np.inf)
        # Rounding both rows to 11 bits, and a tensor core's sum, which truncates.
        self.error = 2.0**-10 * 1.001 + (self.width + 64) * 2.0**-22

    def of(self, scores: Array) -> Array:
        """The least bound of a pair that may score this much."""
        scores = scores.astype(np.float64)
        with np.errstate(all="ignore"):
            if self.formula.kind == DISTANCE:
                bars = 0.5 * ((1 - 1e-6) * self.gains**2 - (1 + 1e-6) * (np.minimum(scores, 0) / self.unit) ** 2)
            elif self.formula.kind == DOT:
                bars = np.where(self.lengths > 0, scores / self.lengths / self.unit, np.inf)
            else:
                bars = np.where(self.lengths > 0, scores * (1 + self.formula.shrink / self.width), np.inf)
            return np.clip(bars - 1e-6 * np.minimum(np.abs(bars), 1e30), -3e38, 3e38).astype(np.float32)


def _padded(card: CudaDevice, values: Array, count: int, filler: float = 0.0) -> Any:
    return card.hold(np.pad(values, (0, count - len(values)), constant_values=filler).astype(np.float32))


def _screened(targets: CardTargets, queries: Halves, bounds: _Bounds, group: int) -> Any:
    """The two greatest keys of each query in each group of targets."""
    card, count = targets.card, -(-len(targets.rows) // WIDEST_GROUP) * WIDEST_GROUP
    keys = torch.empty((2, len(queries.directions), count // group), dtype=torch.int32, device=card.device)
    gains = _padded(card, bounds.gains / UNIT**2, len(queries.directions))
    scales, biases = _padded(card, bounds.scales, count), _padded(card, bounds.biases, count, -np.inf)
    options = {"error": bounds.error * UNIT**2, "group": group, "absolute": targets.formula.absolute}
    with card.selected():
        for part, panel in targets.panels:
            terms = (gains, scales[part.start :], biases[part.start :], *keys[:, :, part.start // group :])
            tiles.screen(queries.directions, panel.directions, *terms, **options)
    return keys[:, : len(queries.lengths)]


def _scored(
    queries: Array, targets: CardTargets, rows: Array, ids: Array, cut: TopKSpec, dtype: Any, context: ExecutionContext
) -> tuple[Array, Array]:
    """The best of some pairs, given in order of row."""
    is_real = ids < len(targets.rows)
    is_real[is_real] = cut.allowed[ids[is_real]] if len(cut.allowed) else True
    counts = np.bincount(rows[is_real], minlength=len(queries))
    lists = (frozen(indptr_of(counts)), ids[is_real].astype(np.int32))
    best = np.empty((len(queries), cut.k), dtype), np.empty((len(queries), cut.k), np.int32)

    def worker(blocks: Iterator[slice]) -> None:
        operands = (queries, targets.rows, targets.formula, *lists, cut.excluded, cut.floor)
        found = selection.candidates(int(counts.max()), dtype)
        for block in blocks:
            shortlists.best_of_listed(block.start, block.stop, *operands, found, *best)

    context.quiet().share(context.blocks(len(queries), (counts + 4) * (20 + queries.shape[1] / 4)), worker)
    return best


def best(
    queries: Array,
    targets: CardTargets,
    cut: TopKSpec,
    dtype: Any,
    context: ExecutionContext,
    on_cpu: Callable[[Array, TopKSpec], Any],
) -> tuple[Array, Array]:
    """`on_cpu` ranks the queries for which the bound prunes too little."""
    card, count = targets.card, len(targets.rows)
    group = next((size for size in (WIDEST_GROUP, 64, 32) if count >= 16 * size * cut.k), 16)
    step = tiles.ROWS * int(np.clip(card.room() / (64 * count / group + 64 * queries.shape[1]) // tiles.ROWS, 1, 64))
    scores, ids = np.empty((len(queries), cut.k), dtype), np.empty((len(queries), cut.k), np.int32)
    for block in context.steps(slices(len(queries), step)):
        own, halves = cut._replace(excluded=take_rows(cut.excluded, block)), targets.halves(queries[block])
        bounds = _Bounds(targets, halves.lengths, cut.allowed)
        tops, seconds = _screened(targets, halves, bounds, group)

        spare = int(np.quantile(np.diff(own.excluded.indptr), 0.99)) + 2
        keys, groups = map(card.fetch, tops.topk(min(cut.k + spare, tops.shape[1]), sorted=False))
        rows = np.repeat(np.arange(len(keys)), keys.shape[1])
        likeliest = _scored(queries[block], targets, rows, (groups * group + keys % group).ravel(), own, dtype, context)

        bars = as_keys(card.hold(bounds.of(np.fmax(likeliest[0][:, -1], cut.floor))))[:, None] & -group
        is_open, is_whole = tops >= bars, seconds >= bars
        is_hard = is_open.sum(dim=1) + (group - 1) * is_whole.sum(dim=1) > 32 * cut.k + 2048
        places = (is_open & ~is_hard[:, None]).nonzero(as_tuple=True)
        rows, groups, keys, whole = map(card.fetch, (*places, tops[places], is_whole[places]))
        sizes = np.where(whole, group, 1)
        lanes = np.arange(sizes.sum()) - np.repeat(indptr_of(sizes)[:-1], sizes)
        listed = np.repeat(groups * group + np.where(whole, 0, keys % group), sizes) + lanes
        scores[block], ids[block] = _scored(
            queries[block], targets, np.repeat(rows, sizes), listed, own, dtype, context
        )

        if len(hard := np.flatnonzero(card.fetch(is_hard))):
            rest: CsrMatrix = take_rows(own.excluded, hard)
            scores[block][hard], ids[block][hard] = on_cpu(frozen(queries[block][hard]), cut._replace(excluded=rest))
    return scores, ids
