"""Portable vector operations that the compiler would not find by itself. None of them tests its arrays' bounds."""

import itertools
from collections.abc import Sequence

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
    flip_negatives,
    load_element,
    load_vector,
    multiply_add,
    splat,
    store_vector,
    unpacked,
)


@intrinsic
def mask_reaching(typing: Context, values: Type, start: Type, threshold: Type) -> Definition:
    """Return values[start:start + 64] >= threshold, a bit for each."""

    def emit(builder: IRBuilder, values: ArrayStruct, start: Value, threshold: Value) -> Value:
        vector = load_vector(builder, values.data, start, 64)
        return builder.bitcast(builder.fcmp_ordered(">=", vector, splat(builder, threshold, 64)), I64)

    return types.int64(values, types.int64, values.dtype), unpacked(emit)


@intrinsic
def column_maxima(typing: Context, values: Type, start: Type, step: Type, keys: Type) -> Definition:
    """Set keys[start + i] to the key of the greatest of values[start + i::step], for i up to 64.

    NaN is passed over, and so is a last run of fewer than 64 values.
    """

    def emit(builder: IRBuilder, values: ArrayStruct, start: Value, step: Value, keys: ArrayStruct) -> None:
        floats = ir.VectorType(values.data.type.pointee, 64)
        maxima = cgutils.alloca_once_value(builder, floats([float("-inf")] * 64))
        stop = builder.sub(values.nitems, I64(63))
        with cgutils.for_range_slice(builder, start, stop, step) as (at, _):
            new = load_vector(builder, values.data, at, 64)
            old = builder.load(maxima)
            builder.store(builder.select(builder.fcmp_ordered(">", new, old), new, old), maxima)
        bits = builder.bitcast(builder.load(maxima), ir.VectorType(keys.data.type.pointee, 64))
        store_vector(builder, flip_negatives(builder, bits), keys.data, start)

    return types.void(values, types.int64, types.int64, keys), unpacked(emit)


def _compress_by_table(
    builder: IRBuilder, mask: Value, vectors: list[Value], bases: list[Value], place: Value
) -> Value:
    """Store the marked lanes of vectors of sixteen 32-bit integers from `place` on, and return the next position.

    AVX2 permutes eight lanes at a time, in an order that is looked up by their mask.
    """
    eight = ir.VectorType(I32, 8)
    orders = [sorted(range(8), key=lambda lane: -(bits >> lane & 1)) for bits in range(256)]
    constant = ir.ArrayType(I8, 8 * 256)(list(itertools.chain(*orders)))
    table = builder.bitcast(
        cgutils.global_constant(builder, builder.module.get_unique_name("orders"), constant), I8.as_pointer()
    )
    for first in (0, 8):
        half = eight(list(range(first, first + 8)))
        bits = builder.zext(builder.bitcast(builder.shuffle_vector(mask, mask, half), I8), I64)
        order = builder.zext(load_vector(builder, table, builder.mul(bits, I64(8)), 8), eight)
        for base, vector in zip(bases, vectors, strict=True):
            packed = call(builder, "llvm.x86.avx2.permd", eight, builder.shuffle_vector(vector, vector, half), order)
            store_vector(builder, packed, base, place)
        place = builder.add(place, builder.ctpop(bits))
    return place


@intrinsic
def keep_reaching(typing: Context, keys: Type, ids: Type, start: Type, kept: Type, cutoff: Type) -> Definition:
    """Move those of 16 keys from `start` that reach the cutoff, and their ids, to `kept`. Return the next position."""

    def emit(
        builder: IRBuilder, keys: ArrayStruct, ids: ArrayStruct, start: Value, kept: Value, cutoff: Value
    ) -> Value:
        bases = [keys.data, ids.data]
        vectors = [load_vector(builder, base, start, 16) for base in bases]
        mask = builder.icmp_signed(">=", vectors[0], splat(builder, cutoff, 16))
        moved = builder.zext(builder.ctpop(builder.bitcast(mask, I16)), I64)
        if "avx512f" in cpu.LEVEL.features:
            for base, vector in zip(bases, vectors, strict=True):
                name = f"llvm.masked.compressstore.v16i{vector.type.element.width}"
                call(builder, name, ir.VoidType(), vector, builder.gep(base, [kept]), mask)
            return builder.add(kept, moved)
        if "avx2" in cpu.LEVEL.features and keys.data.type.pointee == I32:
            return _compress_by_table(builder, mask, vectors, bases, kept)
        # Elsewhere that would be a branch for each lane. So every lane is stored, and the next overwrites a reject.
        with builder.if_then(builder.icmp_signed(">", moved, I64(0))):
            place = kept
            for lane in range(16):
                key, id = (load_element(builder, base, builder.add(start, I64(lane))) for base in bases)
                builder.store(key, builder.gep(keys.data, [place]))
                builder.store(id, builder.gep(ids.data, [place]))
                place = builder.add(place, builder.zext(builder.icmp_signed(">=", key, cutoff), I64))
        return builder.add(kept, moved)

    return types.int64(keys, ids, types.int64, types.int64, keys.dtype), unpacked(emit)


@intrinsic
def count_ahead(typing: Context, keys: Type, ids: Type, count: Type, start: Type, ranks: Type) -> Definition:
    """Write the ranks of 32 entries from `start` among the first `count`, by falling key and then by rising id."""

    def emit(
        builder: IRBuilder, keys: ArrayStruct, ids: ArrayStruct, count: Value, start: Value, ranks: ArrayStruct
    ) -> None:
        own_keys = load_vector(builder, keys.data, start, 32)
        own_ids = load_vector(builder, ids.data, start, 32)
        ahead = cgutils.alloca_once_value(builder, own_ids.type(None))
        with cgutils.for_range(builder, count) as loop:
            other_key = splat(builder, load_element(builder, keys.data, loop.index), 32)
            other_id = splat(builder, load_element(builder, ids.data, loop.index), 32)
            wins_ties = builder.icmp_signed("<", other_id, own_ids)
            to_beat = builder.add(own_keys, builder.sext(wins_ties, own_keys.type))  # true extends to -1
            beats = builder.zext(builder.icmp_signed(">", other_key, to_beat), own_ids.type)
            builder.store(builder.add(builder.load(ahead), beats), ahead)
        store_vector(builder, builder.load(ahead), ranks.data, I64(0))

    return types.void(keys, ids, types.int64, types.int64, ranks), unpacked(emit)


@intrinsic(prefer_literal=True)
def add_strip(
    typing: Context, columns: Type, values: Type, dense: Type, start: Type, total: Type, lanes: Type
) -> Definition:
    """Add values @ dense[columns, start:start + lanes] to total[start:start + lanes], summing in registers."""

    def emit(
        builder: IRBuilder,
        columns: ArrayStruct,
        values: ArrayStruct,
        dense: ArrayStruct,
        start: Value,
        total: ArrayStruct,
        _: Value,
    ) -> None:
        length = lanes.literal_value
        width = extent(builder, dense, 1)
        strip = cgutils.alloca_once_value(builder, load_vector(builder, total.data, start, length))
        with cgutils.for_range(builder, extent(builder, columns, 0)) as loop:
            row = builder.zext(load_element(builder, columns.data, loop.index), I64)
            weight = splat(builder, load_element(builder, values.data, loop.index), length)
            vector = load_vector(builder, dense.data, flat_index(builder, row, width, start), length)
            builder.store(multiply_add(builder, builder.load(strip), weight, vector), strip)
        store_vector(builder, builder.load(strip), total.data, start)

    return types.void(columns, values, dense, types.int64, total, lanes), unpacked(emit)


@intrinsic
def four_products(typing: Context, rows: Type, start: Type, dense: Type, vector: Type, out: Type) -> Definition:
    """Set out[start + i] to dense[rows[start + i]] @ vector, for i up to 4. Past the end, the last row repeats.

    The width must be a multiple of 16.
    """

    def emit(
        builder: IRBuilder, rows: ArrayStruct, start: Value, dense: ArrayStruct, vector: ArrayStruct, out: ArrayStruct
    ) -> None:
        width = extent(builder, dense, 1)
        numbers = (load_element(builder, rows.data, clamped_index(builder, start, i, rows.nitems)) for i in range(4))
        lines = [builder.gep(dense.data, [builder.mul(builder.zext(number, I64), width)]) for number in numbers]
        sums = [cgutils.alloca_once_value(builder, ir.VectorType(out.data.type.pointee, 16)(None)) for _ in lines]
        with cgutils.for_range_slice(builder, I64(0), width, I64(16)) as (at, _):
            shared = load_vector(builder, vector.data, at, 16)
            for total, line in zip(sums, lines, strict=True):
                builder.store(
                    multiply_add(builder, builder.load(total), shared, load_vector(builder, line, at, 16)), total
                )

        def folded(a: Value, b: Value, *orders: Sequence[int]) -> Value:
            return builder.fadd(*(builder.shuffle_vector(a, b, ir.VectorType(I32, len(o))(list(o))) for o in orders))

        totals = [builder.load(total) for total in sums]
        for lanes in (8, 4):
            totals = [folded(total, total, range(lanes), range(lanes, 2 * lanes)) for total in totals]
        while len(totals) > 1:
            totals = [folded(a, b, (0, 2, 4, 6), (1, 3, 5, 7)) for a, b in itertools.batched(totals, 2, strict=True)]
        store_vector(builder, totals[0], out.data, start)

    return types.void(rows, types.int64, dense, vector, out), unpacked(emit)


@intrinsic
def add_square_transposed(typing: Context, source: Type, out: Type, row: Type, column: Type) -> Definition:
    """Add to out[row:row + 16, column:column + 16] the matching square of source.T, transposed in registers."""
    is_float = isinstance(out.dtype, types.Float)

    def emit(builder: IRBuilder, source: ArrayStruct, out: ArrayStruct, row: Value, column: Value) -> None:
        def square(array: ArrayStruct, top: Value, left: Value) -> list[Value]:
            width = extent(builder, array, 1)
            return [flat_index(builder, builder.add(top, I64(i)), width, left) for i in range(16)]

        add = builder.fadd if is_float else builder.add
        vectors = [load_vector(builder, source.data, at, 16) for at in square(source, column, row)]
        order = ir.VectorType(I32, 16)
        halves = [order([first + i // 2 + 16 * (i % 2) for i in range(16)]) for first in (0, 8)]
        for _ in range(4):  # four perfect shuffles transpose a square of 16
            vectors = [builder.shuffle_vector(vectors[i], vectors[i + 8], half) for i in range(8) for half in halves]
        for at, vector in zip(square(out, row, column), vectors, strict=True):
            store_vector(builder, add(load_vector(builder, out.data, at, 16), vector), out.data, at)

    return types.void(source, out, types.int64, types.int64), unpacked(emit)
