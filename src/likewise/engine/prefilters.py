"""The screens of a dense search, from the cheapest and coarsest to the finest: bytes, float32, float64."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from likewise.aliases import Array
from likewise.engine.driver import ALLOW_ALL
from likewise.kernels.dense import bounds, prefilter
from likewise.kernels.dense.bounds import ERROR, LENGTH, SIZE, Centering
from likewise.kernels.dense.prefilter import Search
from likewise.kernels.dense.tiles import SPAN, Tile
from likewise.kernels.formulas import CORRELATION, COSINE, DISTANCE, Formula
from likewise.kernels.jit import frozen
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import aligned

NO_ORIGIN = frozen(np.empty(0))
BLOCK_TARGETS = 2048


def directions(rows: Array, formula: Formula, space: Centering, weight: float, out: Array) -> Array:
    """Write the rows' directions, and return their facts."""
    width = rows.shape[1]
    # Each side's half of the worst case for a sum of `width` rounded products, in any order.
    error = (width + 16) * float(np.finfo(out.dtype).eps) / 4 * (1 + width * 1e-7) + space.slack
    facts = np.empty((len(rows), 4))
    bounds.describe_floats(rows, formula, space, weight, error, np.empty(width), out, facts)
    return facts


def is_plain_cosine(formula: Formula) -> bool:
    return formula.kind == CORRELATION or (formula.kind == COSINE and formula.alpha == 0.5 and not formula.shrink)


def bare_space(width: int) -> Centering:
    return Centering(NO_ORIGIN, False, 1.0, 1.0, (width + 64) * 2.0**-46)


def choose_space(targets: Array, formula: Formula) -> Centering:
    """Centre and scale the screen on a sample. Any choice is exact; a good one is fast."""
    sample = frozen(targets[:: len(targets) // 64 + 1])
    space, vectors = bare_space(targets.shape[1]), np.empty(sample.shape)
    facts = directions(sample, formula, space, formula.beta, vectors)
    is_central = formula.kind == DISTANCE or (is_plain_cosine(formula) and not formula.absolute)
    if is_central and (middle := vectors.mean(axis=0)) @ middle > 0.2:  # otherwise it gains less than it costs
        origin = sample.mean(axis=0, dtype=np.float64) if formula.kind == DISTANCE else middle
        space = space._replace(origin=frozen(origin), on_sphere=formula.kind != DISTANCE)
        facts = directions(sample, formula, space, formula.beta, vectors)
    typical = facts[np.argsort(facts[:, SIZE])[np.count_nonzero(facts[:, SIZE] >= 0) // 2]]
    size = float(typical[SIZE]) if typical[SIZE] > 0 else 1.0
    is_ratio = formula.kind in (COSINE, CORRELATION) and not space.on_sphere
    return space._replace(length=float(typical[LENGTH]), weight=size**0.5 if is_ratio else size)


def _terms(facts: Array, formula: Formula, space: Centering, dtype: Any) -> Array:
    terms = aligned((4, -(-len(facts) // SPAN) * SPAN), dtype)
    bounds.describe_targets(facts, formula, space, terms)
    return terms


def _rule_out(terms: Array, allowed: Array) -> Array:
    if len(allowed):
        terms[1, : len(allowed)][~allowed] = -np.inf
    return terms


class FloatScreen:
    """Blocked BLAS. Targets are prepared block by block, which costs little beside the product and no memory."""

    def __init__(
        self, targets: Array, formula: Formula, space: Centering, dtype: Any, allowed: Array = ALLOW_ALL
    ) -> None:
        self.targets, self.formula, self.space, self.dtype, self.allowed = targets, formula, space, dtype, allowed
        self.pair_work = targets.shape[1] * np.dtype(dtype).itemsize / 400 + 0.3

    def allowing(self, allowed: Array) -> FloatScreen:
        return FloatScreen(self.targets, self.formula, self.space, self.dtype, allowed)

    def describe(self, queries: Array) -> tuple[Array, Array, Array]:
        """The queries' directions, facts and lines."""
        vectors = np.empty(queries.shape, self.dtype)
        facts = directions(queries, self.formula, self.space, self.formula.alpha, vectors)
        return vectors, facts, np.empty(facts.shape, self.dtype)

    def sweep(self, search: Search, vectors: Array, part: slice) -> Iterator[int]:
        """Screen the targets in `part`, yielding how many have passed by so far."""
        count, width = part.stop - part.start, vectors.shape[1]
        step = min(BLOCK_TARGETS, -(-count // SPAN) * SPAN)
        buffer, block = np.empty((step, width), self.dtype), np.zeros((len(vectors), step), self.dtype)
        with serial_blas():
            for span in slices(count, step):
                chosen, length = slice(part.start + span.start, part.start + span.stop), span.stop - span.start
                facts = directions(self.targets[chosen], self.formula, self.space, self.formula.beta, buffer)
                terms = _rule_out(_terms(facts, self.formula, self.space, self.dtype), self.allowed[chosen])
                np.matmul(vectors, buffer[:length].T, out=block[:, :length])
                prefilter.screen_floats(search, block, terms, facts, chosen.start, span.start == 0, span.stop == count)
                yield span.stop


class ByteScreen:
    """Targets as packed bytes, a quarter of their float32 size, for a register tile."""

    def __init__(
        self, targets: Array, formula: Formula, space: Centering, tile: Tile, context: ExecutionContext
    ) -> None:
        self.formula, self.space, self.tile = formula, space, tile
        count, width = targets.shape
        self.pair_work = width / (7 * tile.width if tile.query_levels > 63 else 150) + 0.05
        padded = -(-count // SPAN) * SPAN
        self.panels = aligned((padded // tile.width, -(-width // 4), tile.width), np.int32)
        self.offsets, self.facts = aligned((padded,), np.int32), np.empty((count, 4))

        def pack(spans: slice) -> None:
            rows = slice(spans.start * SPAN, spans.stop * SPAN)
            outputs = (self.panels[rows.start // tile.width :], self.offsets[rows], self.facts[rows])
            self._pack(targets[rows], formula.beta, 127, 0, *outputs)

        context.each(context.blocks(padded // SPAN, SPAN * (30 + width / 2)), pack)
        self.offsets *= -(tile.query_levels + 1)  # undoes the bias that makes queries unsigned
        self.terms = _terms(self.facts, formula, space, np.float32)
        self.worst_error = float(self.facts[:, ERROR].max())

    def _pack(self, rows: Array, weight: float, levels: int, bias: int, *outputs: Array) -> None:
        vector, codes = np.empty(rows.shape[1]), np.zeros((outputs[0].shape[2], 4 * self.panels.shape[1]), np.uint8)
        bounds.describe_bytes(
            rows, self.formula, self.space, weight, levels, bias, vector, codes, codes.view(np.int32), *outputs
        )

    def allowing(self, allowed: Array) -> ByteScreen:
        narrowed = object.__new__(ByteScreen)
        vars(narrowed).update(vars(self), terms=_rule_out(self.terms.copy(), allowed))
        return narrowed

    def describe(self, queries: Array) -> tuple[Array, Array, Array]:
        rows, levels = self.tile.rows if len(queries) > 1 else 1, self.tile.query_levels
        tiles = -(-len(queries) // rows)
        codes, facts = np.zeros((tiles, self.panels.shape[1], rows), np.int32), np.empty((len(queries), 4))
        self._pack(queries, self.formula.alpha, levels, levels + 1, codes, np.empty(len(queries), np.int32), facts)
        facts[:, ERROR] *= 1 + self.worst_error
        lines = np.zeros((tiles * rows, 4), np.float32)
        lines[len(queries) :, 3] = np.inf
        return codes, facts, lines

    def sweep(self, search: Search, codes: Array, part: slice) -> Iterator[int]:
        tile, rows = self.tile, codes.shape[2]
        scratch = (np.empty((rows, tile.width), np.float32), np.zeros(rows, np.int64))
        operands = (tile.tag(rows), codes, self.panels, self.offsets, self.terms, self.facts)
        begin, end = part.start // tile.width, -(-part.stop // tile.width)
        first, step = begin, max(BLOCK_TARGETS, 2**18 // len(search.queries)) // tile.width
        while first < end:
            last = min(first + step, end)
            prefilter.screen_bytes(search, *operands, first, last, first == begin, last == end, *scratch)
            yield (last - begin) * tile.width
            first, step = last, 2 * step
