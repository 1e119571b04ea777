"""Register tiles, as vector instructions: 8-bit products with the prefilter's test after them, and float32 products.

A tile is the micro-kernel of Goto and van de Geijn, "Anatomy of High-Performance Matrix Multiplication", 2008.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.types import Type
from numba.core.typing import Context
from numba.extending import intrinsic

from likewise.kernels import cpu
from likewise.kernels.codegen import (
    I8,
    I16,
    I32,
    I64,
    ArrayStruct,
    Definition,
    call,
    clamped_index,
    extent,
    flat_index,
    load_element,
    load_vector,
    multiply_add,
    splat,
    store_vector,
    unpacked,
)
from likewise.kernels.cpu import ALL_TILES, Tile

SPAN = 64  # the targets that one test of a BLAS block covers
_PAIRS = ir.VectorType(I16, 16)
LONGEST_COARSE = 181  # two rows of bytes of this length have a product that fits in 16 bits


def _add_pairs(builder: IRBuilder, pairs: Value) -> Value:
    """Return the sum of each two 16-bit lanes, in 32 bits."""
    return call(builder, "llvm.x86.avx2.pmadd.wd", ir.VectorType(I32, 8), pairs, pairs.type([1] * 16))


def _unwrapped(builder: IRBuilder, pairs: Value, offsets: Value) -> Value:
    """Return a coarse tile's totals. Its sums may wrap around, but the true total fits in their low 16 bits."""
    total = builder.add(_add_pairs(builder, pairs), offsets)
    return builder.ashr(builder.shl(total, total.type([16] * 8)), total.type([16] * 8))


def _add_signed_products(builder: IRBuilder, sums: Value, queries: Value, targets: Value) -> Value:
    """Do as `_add_byte_products` does with ARM's `sdot`, which takes four of the eight lanes at a time."""
    quarter = ir.VectorType(I32, 4)
    halves = []
    for lanes in (quarter([0, 1, 2, 3]), quarter([4, 5, 6, 7])):
        total, *sides = (builder.shuffle_vector(each, each, lanes) for each in (sums, targets, queries))
        as_bytes = [builder.bitcast(side, ir.VectorType(I8, 16)) for side in sides]
        halves.append(call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", quarter, total, *as_bytes))
    return builder.shuffle_vector(*halves, sums.type(list(range(8))))


def _add_byte_products(builder: IRBuilder, sums: Value, queries: Value, targets: Value, tile: Tile) -> Value:
    """Return the sums plus, in each 32-bit lane, the four products of its bytes."""
    if "dotprod" in tile.features:
        return _add_signed_products(builder, sums, queries, targets)
    as_bytes = [builder.bitcast(side, ir.VectorType(I8, 4 * tile.lanes)) for side in (queries, targets)]
    if "avx2" in tile.features:
        pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", _PAIRS, *as_bytes)
        return builder.add(sums, pairs if tile.is_coarse else _add_pairs(builder, pairs))
    return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * tile.lanes}", sums.type, sums, *as_bytes)


def _sum_columns(
    builder: IRBuilder,
    tile: Tile,
    panel: Value,
    steps: Value,
    initial: list[Value],
    load_query: Callable[[Value, int], Value],
    add: Callable[[IRBuilder, Value, Value, Value], Value],
) -> list[list[Value]]:
    """Emit the loop over columns, and return its sums by row and vector. `load_query` takes a step and a row."""
    sums = [[cgutils.alloca_once_value(builder, start) for start in initial] for _ in range(tile.rows)]
    with cgutils.for_range(builder, steps) as loop:
        places = (flat_index(builder, loop.index, tile.width, v * tile.lanes) for v in range(tile.vectors))
        columns = [load_vector(builder, panel, place, tile.lanes) for place in places]
        for r, row_sums in enumerate(sums):
            query = splat(builder, load_query(loop.index, r), tile.lanes)
            for total, column in zip(row_sums, columns, strict=True):
                builder.store(add(builder, builder.load(total), query, column), total)
    return [[builder.load(total) for total in row_sums] for row_sums in sums]


@intrinsic
def multiply_tile(
    typing: Context, queries: Type, row: Type, panel: Type, limit: Type, out: Type, top: Type, left: Type, adding: Type
) -> Definition:
    """Multiply the queries from `row` by a float32 panel, for `out` at (top, left).

    The products are added to what is there, or replace it, kept within the limit.
    """
    tile = cpu.LEVEL.float_tile

    def emit(
        builder: IRBuilder,
        queries: ArrayStruct,
        row: Value,
        panel: ArrayStruct,
        limit: Value,
        out: ArrayStruct,
        top: Value,
        left: Value,
        adding: Value,
    ) -> None:
        count, steps = cgutils.unpack_tuple(builder, queries.shape)
        stride = extent(builder, out, 1)
        rows = [clamped_index(builder, row, r, count) for r in range(tile.rows)]

        def load_query(step: Value, r: int) -> Value:
            return load_element(builder, queries.data, flat_index(builder, rows[r], steps, step))

        zeros = [ir.VectorType(ir.FloatType(), tile.lanes)(None)] * tile.vectors
        sums = _sum_columns(builder, tile, panel.data, steps, zeros, load_query, multiply_add)
        high = splat(builder, limit, tile.lanes)
        low = splat(builder, builder.fneg(limit), tile.lanes)

        def added(total: Value, place: Value) -> Value:
            return builder.fadd(total, load_vector(builder, out.data, place, tile.lanes))

        def clipped(total: Value, _: Value) -> Value:
            for test, edge in ((">", high), ("<", low)):
                total = builder.select(builder.fcmp_ordered(test, total, edge), edge, total)
            return total

        def store(finish: Callable[[Value, Value], Value]) -> None:
            for r, row_sums in enumerate(sums):
                for v, total in enumerate(row_sums):
                    line = builder.add(top, I64(r))
                    place = flat_index(builder, line, stride, builder.add(left, I64(v * tile.lanes)))
                    store_vector(builder, finish(total, place), out.data, place)

        with builder.if_else(adding) as (add, replace):
            with add:
                store(added)
            with replace:
                store(clipped)

    signature = types.void(queries, types.int64, panel, types.float32, out, types.int64, types.int64, types.boolean)
    return signature, unpacked(emit)


class _BoundTest:
    """Emits estimate * scale + error + slope * weight + offset * reach >= limit, as `bounds` lays the terms out."""

    def __init__(
        self, builder: IRBuilder, target_terms: ArrayStruct, query_terms: ArrayStruct, absolute: Value
    ) -> None:
        self.builder = builder
        self.query_terms = query_terms.data
        self.target_terms = target_terms.data
        self.stride = extent(builder, target_terms, 1)
        integer = ir.IntType(32 if self.target_terms.type.pointee == ir.FloatType() else 64)
        all_but_sign = integer(2 ** (integer.width - 1) - 1)
        self.kept_bits = builder.select(absolute, all_but_sign, integer(-1))

    def target_term(self, which: int, target: Value, lanes: int) -> Value:
        """Return one of the four terms of the targets from `target` on."""
        position = flat_index(self.builder, self.stride, which, target)
        return load_vector(self.builder, self.target_terms, position, lanes)

    def passing(self, estimate: Value, row: Value, target: Value) -> Value:
        """Return a bit for each lane. NaN passes, so a term out of range costs time and never an answer."""
        builder = self.builder
        lanes = estimate.type.count
        own = builder.gep(self.query_terms, [builder.mul(row, I64(4))])
        scale, slope, offset, limit = (splat(builder, load_element(builder, own, I64(i)), lanes) for i in range(4))
        kept = splat(builder, self.kept_bits, lanes)
        estimate = builder.bitcast(builder.and_(builder.bitcast(estimate, kept.type), kept), estimate.type)
        error, weight, reach = (self.target_term(which, target, lanes) for which in (1, 2, 3))
        total = error
        for a, b in ((slope, weight), (offset, reach), (scale, estimate)):
            total = multiply_add(builder, total, a, b)
        return builder.bitcast(builder.fcmp_unordered(">=", total, limit), ir.IntType(lanes))


def _test_tile(
    builder: IRBuilder,
    tile: Tile,
    load_query: Callable[[Value, int], Value],
    rows: list[Value],
    panel: ArrayStruct,
    offsets: ArrayStruct,
    test: _BoundTest,
    target: Value,
    estimates: ArrayStruct,
    masks: ArrayStruct,
) -> Value:
    """Emit a tile's products and their test, and return whether any pair passed."""
    targets = [builder.add(target, I64(v * tile.lanes)) for v in range(tile.vectors)]
    initial = [load_vector(builder, offsets.data, at, tile.lanes) for at in targets]
    add = partial(_add_byte_products, tile=tile)
    starts = [_PAIRS(None)] * tile.vectors if tile.is_coarse else initial
    sums = _sum_columns(builder, tile, panel.data, extent(builder, panel, 0), starts, load_query, add)
    if tile.is_coarse:
        sums = [[_unwrapped(builder, *pair) for pair in zip(line, initial, strict=True)] for line in sums]

    floats = ir.VectorType(ir.FloatType(), tile.lanes)
    passed = ir.IntType(tile.lanes)(0)
    for r, row_sums in enumerate(sums):
        row_mask = builder.bitcast(builder.gep(masks.data, [I64(r)]), passed.type.as_pointer())
        for v, total in enumerate(row_sums):
            estimate = builder.fmul(builder.sitofp(total, floats), test.target_term(0, targets[v], tile.lanes))
            store_vector(builder, estimate, estimates.data, I64(r * tile.width + v * tile.lanes))
            mask = test.passing(estimate, rows[r], targets[v])
            builder.store(mask, builder.gep(row_mask, [I64(v)]))
            passed = builder.or_(passed, mask)
    return builder.icmp_unsigned("!=", passed, passed.type(0))


@intrinsic
def prefilter_tile(
    typing: Context,
    tag: Type,
    queries: Type,
    panel: Type,
    offsets: Type,
    target_terms: Type,
    query_terms: Type,
    rows: Type,
    target: Type,
    absolute: Type,
    estimates: Type,
    masks: Type,
) -> Definition:
    """Test packed queries against a packed panel from `target`, and return whether any pair passed.

    `rows` is the first of a packed tile of queries, or an array that picks among queries that are each packed alone.
    `estimates` receives the tile's estimates, and `masks` a bit for each pair that passed.
    """
    tile = ALL_TILES[len(tag[0]) - 1]._replace(rows=len(tag))
    are_apart = isinstance(rows, types.Array)

    def emit(
        builder: IRBuilder,
        _: Value,
        queries: ArrayStruct,
        panel: ArrayStruct,
        offsets: ArrayStruct,
        target_terms: ArrayStruct,
        query_terms: ArrayStruct,
        chosen: Any,
        target: Value,
        absolute: Value,
        estimates: ArrayStruct,
        masks: ArrayStruct,
    ) -> Value:
        if are_apart:
            numbers = [load_element(builder, chosen.data, I64(r)) for r in range(tile.rows)]
            starts = [builder.mul(number, extent(builder, queries, 1)) for number in numbers]
        else:
            numbers = [builder.add(chosen, I64(r)) for r in range(tile.rows)]
            starts = [I64(r) for r in range(tile.rows)]
        own = [builder.gep(queries.data, [start]) for start in starts]

        def load_query(step: Value, r: int) -> Value:
            return load_element(builder, own[r], builder.mul(step, I64(1 if are_apart else tile.rows)))

        test = _BoundTest(builder, target_terms, query_terms, absolute)
        return _test_tile(builder, tile, load_query, numbers, panel, offsets, test, target, estimates, masks)

    arrays = (tag, queries, panel, offsets, target_terms, query_terms, rows if are_apart else types.int64)
    return types.boolean(*arrays, types.int64, types.boolean, estimates, masks), unpacked(emit)


@intrinsic
def prefilter_span(
    typing: Context, estimates: Type, target_terms: Type, query_terms: Type, row: Type, target: Type, absolute: Type
) -> Definition:
    """Return a bit for each of one row's SPAN estimates, from `target` on, that passes. This is portable code."""

    def emit(
        builder: IRBuilder,
        estimates: ArrayStruct,
        target_terms: ArrayStruct,
        query_terms: ArrayStruct,
        row: Value,
        target: Value,
        absolute: Value,
    ) -> Value:
        test = _BoundTest(builder, target_terms, query_terms, absolute)
        return test.passing(load_vector(builder, estimates.data, target, SPAN), row, target)

    return types.int64(estimates, target_terms, query_terms, types.int64, types.int64, types.boolean), unpacked(emit)
