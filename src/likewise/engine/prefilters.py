"""The prefilters of a dense search, from the cheapest and coarsest to the finest: bytes, float32, float64.

All those of one search take the targets in the same `order`, so that any of them can stand in for a part of it.
"""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.engine.centering import write_directions
from likewise.engine.driver import ALLOW_ALL
from likewise.kernels.cpu import Tile
from likewise.kernels.dense import bounds
from likewise.kernels.dense.bounds import ERROR, SIZE, Centering
from likewise.kernels.dense.estimates import estimate_all
from likewise.kernels.dense.prefilter import QueryBlock, prefilter_bytes, prefilter_floats
from likewise.kernels.dense.tiles import LONGEST_COARSE, SPAN
from likewise.kernels.formulas import DOT, Formula
from likewise.kernels.jit import frozen
from likewise.runtime.blas import serial_blas
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import aligned

BLOCK_TARGETS = 2048
BY_ID = frozen(np.empty(0, np.int32))
_NO_REACHES = frozen(np.empty(0, np.float32))

type Prefilter = BytePrefilter | FloatPrefilter


class EncodedQueries(NamedTuple):
    """A block of queries as one prefilter takes them."""

    codes: Array  # their directions
    row_stats: Array
    terms: Array  # room for their half of the test, which the kernels keep up to date


def _target_terms(row_stats: Array, formula: Formula, centering: Centering, dtype: DTypeLike) -> Array:
    """Return the targets' half of the test, padded to whole spans."""
    terms = aligned((4, -(-len(row_stats) // SPAN) * SPAN), dtype)
    bounds.set_target_terms(frozen(row_stats), formula, centering, terms)
    return terms


def _rule_out(terms: Array, allowed: Array) -> None:
    """Give the targets that are not allowed an error of -inf, which never passes."""
    if len(allowed):
        terms[1, : len(allowed)][~allowed] = -np.inf


class FloatPrefilter:
    """Blocked BLAS. Targets are encoded block by block, which costs little beside the product and no memory."""

    def __init__(
        self, targets: Array, formula: Formula, centering: Centering, dtype: DTypeLike, order: Array = BY_ID
    ) -> None:
        self.targets = targets
        self.formula = formula
        self.centering = centering
        self.dtype = dtype
        self.order = order
        self.allowed = ALLOW_ALL
        self.pair_work = targets.shape[1] * np.dtype(dtype).itemsize / 400 + 0.3

    def allowing(self, allowed: Array) -> FloatPrefilter:
        """Return a prefilter that passes only the targets that a mask marks, in their `order`."""
        narrowed = copy.copy(self)
        narrowed.allowed = allowed
        return narrowed

    def encode(self, queries: Array) -> EncodedQueries:
        """Return the queries as unit vectors."""
        vectors = np.empty(queries.shape, self.dtype)
        row_stats = write_directions(queries, self.formula, self.centering, self.formula.alpha, vectors)
        return EncodedQueries(vectors, row_stats, np.empty(row_stats.shape, self.dtype))

    def sweep(self, block: QueryBlock, vectors: Array, part: slice) -> Iterator[int]:
        """Test the targets in `part` against the block, yielding now and then how many have been tested."""
        count = part.stop - part.start
        step = min(BLOCK_TARGETS, -(-count // SPAN) * SPAN)
        directions = np.empty((step, vectors.shape[1]), self.dtype)
        cosines = np.zeros((len(vectors), step), self.dtype)
        with serial_blas():
            for span in slices(count, step):
                chosen = slice(part.start + span.start, part.start + span.stop)
                targets = frozen(self.targets[self.order[chosen] if len(self.order) else chosen])
                row_stats = write_directions(targets, self.formula, self.centering, self.formula.beta, directions)
                terms = _target_terms(row_stats, self.formula, self.centering, self.dtype)
                _rule_out(terms, self.allowed[chosen])
                np.matmul(vectors, directions[: len(targets)].T, out=cosines[:, : len(targets)])
                ends = (span.start == 0, span.stop == count)
                prefilter_floats(block, cosines, terms, row_stats, self.order, chosen.start, *ends)
                yield span.stop


class PackedRows(NamedTuple):
    """Rows quantized to bytes, a quarter of their float32 size, and packed for one register tile."""

    tile: str
    centering: Centering
    panels: Array
    offsets: Array
    row_stats: Array


def _quantize(
    rows: Array, formula: Formula, centering: Centering, tile: Tile, out: tuple[Array, ...], are_queries: bool = False
) -> None:
    """Write to `out` the rows' packed bytes, the sums of their levels, and their stats."""
    _, steps, panel_rows = out[0].shape
    width = rows.shape[1]
    weight, levels, bias = (
        (formula.alpha, tile.query_levels, tile.query_bias) if are_queries else (formula.beta, 127, 0)
    )
    longest = LONGEST_COARSE - math.sqrt(width) / 2 if tile.is_coarse else math.inf
    codes = np.zeros((panel_rows, 4 * steps), np.uint8)
    scratch = (np.empty(width), codes, codes.view(np.int32))
    bounds.encode_bytes(rows, formula, centering, weight, (levels, longest), bias, *scratch, *out)


def packed_shapes(count: int, width: int, tile: Tile) -> tuple[tuple[int, ...], ...]:
    """Return the shapes of the panels, the offsets and the stats of so many rows."""
    padded = -(-count // SPAN) * SPAN
    return (padded // tile.width, -(-width // 4), tile.width), (padded,), (count, 4)


def pack_rows(
    targets: Array,
    formula: Formula,
    centering: Centering,
    tile: Tile,
    context: ExecutionContext,
    order: Array | None = None,
) -> PackedRows:
    """Return the targets as bytes. With `order`, they are those at its positions, and -1 leaves a void row."""
    width = targets.shape[1]
    shapes = packed_shapes(len(targets if order is None else order), width, tile)
    panels, offsets = (aligned(shape, np.int32) for shape in shapes[:2])
    row_stats = np.empty(shapes[2])

    def pack(spans: slice) -> None:
        rows = slice(spans.start * SPAN, spans.stop * SPAN)
        out = (panels[rows.start // tile.width :], offsets[rows], row_stats[rows])
        chosen = targets[rows] if order is None else frozen(targets[order[rows]])
        _quantize(chosen, formula, centering, tile, out)

    context.each(context.blocks(len(offsets) // SPAN, SPAN * (30 + width / 2), None if order is None else 64), pack)
    offsets *= -tile.query_bias
    if order is not None:
        row_stats[order < 0, SIZE] = np.nan
    return PackedRows(tile.name, centering, frozen(panels), frozen(offsets), frozen(row_stats))


def packing_order(targets: Array, formula: Formula) -> Array:
    """Return the targets' ids from the longest to the shortest if a search could then stop early, or else `BY_ID`."""
    if formula.kind != DOT or len(targets) < 2048:
        return BY_ID
    sample = targets[:: len(targets) // 256]
    with np.errstate(over="ignore"):
        squares = np.sort(np.einsum("ij,ij->i", sample, sample))
        if not squares[-8] > 3 * squares[len(squares) // 4]:
            return BY_ID
        return frozen(np.argsort(-np.einsum("ij,ij->i", targets, targets)), np.int32)


def _least_reaches(terms: Array, width: int) -> Array:
    """Return for each panel the least reach from there on, which is that of the longest row."""
    reaches = np.where(terms[1] >= 0, terms[3], np.inf).reshape(-1, width).min(axis=1)
    return frozen(np.minimum.accumulate(reaches[::-1])[::-1])


class BytePrefilter:
    """Packed targets, and their half of the test."""

    def __init__(self, packed: PackedRows, formula: Formula, tile: Tile, order: Array = BY_ID) -> None:
        self.packed = packed
        self.order = order
        self.formula = formula
        self.tile = tile
        _, self.centering, self.panels, self.offsets, self.row_stats = packed
        self.pair_work = 4 * self.panels.shape[1] / tile.speed + 0.05
        self.terms = _target_terms(self.row_stats, formula, self.centering, np.float32)
        self.worst_error = float(self.row_stats[:, ERROR].max())
        self.reaches = _least_reaches(self.terms, tile.width) if len(order) else _NO_REACHES

    def stats_by_id(self) -> Array:
        """Return the targets' stats in the order of their ids, however they were packed."""
        return self.row_stats[np.argsort(self.order)] if len(self.order) else self.row_stats

    def allowing(self, allowed: Array) -> BytePrefilter:
        """Return a prefilter that does as `FloatPrefilter.allowing` says, and shares the packed bytes."""
        narrowed = copy.copy(self)
        narrowed.terms = self.terms.copy()
        _rule_out(narrowed.terms, allowed)
        return narrowed

    def encode(self, queries: Array, apart: bool = False) -> EncodedQueries:
        """Return the queries as bytes, packed in whole tiles or each on its own."""
        count = len(queries)
        height = self.tile.rows if count > 1 and not apart else 1
        tiles = -(-count // height)
        codes = np.zeros((tiles, self.panels.shape[1], height), np.int32)
        row_stats = np.empty((count, 4))
        out = (codes, np.empty(count, np.int32), row_stats)
        _quantize(queries, self.formula, self.centering, self.tile, out, are_queries=True)
        row_stats[:, ERROR] *= 1 + self.worst_error
        terms = np.zeros((tiles * height, 4), np.float32)
        terms[count:, 3] = np.inf  # a limit that nothing reaches, for the padding
        return EncodedQueries(codes, row_stats, terms)

    def tile_scratch(self, height: int) -> tuple[Array, Array]:
        """Return room for the estimates and the masks of one tile of this height."""
        return np.empty((height, self.tile.width), np.float32), np.zeros(height, np.int64)

    def estimate(self, queries: EncodedQueries, rows: slice, factors: Array, biases: Array, out: Array) -> None:
        """Write the estimates of some queries that were encoded apart, each times its factor, plus the biases."""
        height = self.tile.rows if len(queries.codes) > 1 else 1
        operands = (self.panels, self.offsets, self.terms, biases, *self.tile_scratch(height), out)
        estimate_all(self.tile.tag(height), queries.codes[rows], queries.terms, factors[rows], *operands)

    def sweep(self, block: QueryBlock, codes: Array, part: slice) -> Iterator[int]:
        """Test the targets in `part` against the block, yielding now and then how many have been tested."""
        tile = self.tile
        height = codes.shape[2]
        scratch = self.tile_scratch(height)
        operands = (tile.tag(height), codes, self.panels, self.offsets, self.terms, self.row_stats)
        by_length = (self.order, self.reaches)
        begin = part.start // tile.width
        end = -(-part.stop // tile.width)
        step = max(BLOCK_TARGETS, 2**18 // len(block.queries)) // tile.width
        first = begin
        while first < end:
            last = min(first + step, end)
            prefilter_bytes(block, *operands, *by_length, first, last, first == begin, last == end, *scratch)
            yield (last - begin) * tile.width
            first = last
            step *= 2
