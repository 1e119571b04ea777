"""Inner products in float64 and in one order: eight lanes of columns, then a fixed tree.

A pair's sum is the same whichever tile it is part of, which keeps rankings independent of k, threads and blocks.
"""

from collections.abc import Callable, Sequence
from functools import cache

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.types import Type
from numba.core.typing import Context
from numba.extending import intrinsic

from likewise.kernels import cpu
from likewise.kernels.codegen import (
    I32,
    I64,
    ArrayStruct,
    Definition,
    call,
    clamped_index,
    flat_index,
    load_element,
    load_vector,
    prefetch_address,
    splat,
    store_vector,
    unpacked,
)

GROUP = 8  # lanes of a sum, and targets in a tile
SUMS = ir.VectorType(ir.DoubleType(), GROUP)


def _lane_sums(
    builder: IRBuilder, rows: Sequence[Value], pairs: Sequence[tuple[int, int]], width: Value, coming: Sequence[Value]
) -> list[Value]:
    """Return a vector of partial sums for each pair of positions among `rows`. `coming` rows are prefetched."""
    sums = [cgutils.alloca_once_value(builder, SUMS(None)) for _ in pairs]

    def add_columns(load: Callable[[Value], Value]) -> None:
        @cache
        def widened(row: int) -> Value:
            vector = load(rows[row])
            return vector if vector.type == SUMS else builder.fpext(vector, SUMS)

        # Each target is finished with before the next is loaded, or the registers would not suffice.
        for total, (a, b) in sorted(zip(sums, pairs, strict=True), key=lambda each: each[1][1]):
            builder.store(call(builder, "llvm.fmuladd.v8f64", SUMS, widened(a), widened(b), builder.load(total)), total)

    whole = builder.and_(width, I64(-GROUP))
    with cgutils.for_range_slice(builder, I64(0), whole, I64(GROUP)) as (column, _):
        for row in coming:
            prefetch_address(builder, builder.gep(row, [column]))
        add_columns(lambda row: load_vector(builder, row, column, GROUP))
    with builder.if_then(builder.icmp_signed("<", whole, width)):
        rest = splat(builder, builder.trunc(builder.sub(width, whole), I32), GROUP)
        mask = builder.icmp_signed("<", rest.type(list(range(GROUP))), rest)
        add_columns(lambda row: _masked_load(builder, builder.gep(row, [whole]), mask))
    return [builder.load(total) for total in sums]


def _masked_load(builder: IRBuilder, address: Value, mask: Value) -> Value:
    """Return the lanes that the mask marks, and zeros in the others, which are not read."""
    kind = ir.VectorType(address.type.pointee, GROUP)
    name = f"llvm.masked.load.v8{address.type.pointee.intrinsic_name}.p0"
    return call(builder, name, kind, address, mask, kind(None))


def _totals(builder: IRBuilder, vectors: list[Value]) -> Value:
    """Return one vector with the totals of eight."""
    for step in (1, 2, 4):
        low = [lane if not lane & step else GROUP + lane - step for lane in range(GROUP)]
        orders = [ir.VectorType(I32, GROUP)([lane + shift for lane in low]) for shift in (0, step)]
        vectors = [
            builder.fadd(*(builder.shuffle_vector(a, b, order) for order in orders))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


@intrinsic(prefer_literal=True)
def sum_tile(typing: Context, height: Type, a: Type, row: Type, b: Type, ids: Type, at: Type, out: Type) -> Definition:
    """Set out[r, at + i] to a[row + r] @ b[ids[at + i]], for `height` rows and eight ids; the last of either repeats.

    A tile lower than two is bound by reading `b`, so it also puts those rows' squares in the last line of `out`.
    """
    rows = height.literal_value

    def emit(
        builder: IRBuilder,
        _: Value,
        a: ArrayStruct,
        row: Value,
        b: ArrayStruct,
        ids: ArrayStruct,
        at: Value,
        out: ArrayStruct,
    ) -> None:
        count, width = cgutils.unpack_tuple(builder, a.shape)
        out_rows, stride = cgutils.unpack_tuple(builder, out.shape)

        def target(offset: int) -> Value:
            number = load_element(builder, ids.data, clamped_index(builder, at, offset, ids.nitems))
            return builder.gep(b.data, [builder.mul(builder.sext(number, I64), width)])

        def query(offset: int) -> Value:
            return builder.gep(a.data, [builder.mul(clamped_index(builder, row, offset, count), width)])

        queries = [query(r) for r in range(rows)]
        pairs = [(GROUP + r, i) for r in range(rows) for i in range(GROUP)]
        lines = [I64(r) for r in range(rows)]
        coming = []
        if rows < 2:
            pairs += [(i, i) for i in range(GROUP)]
            lines.append(builder.sub(out_rows, I64(1)))
            coming = [target(GROUP + i) for i in range(GROUP)]
        # As many targets at a time as the registers have sums for.
        together = min(GROUP, 1 << max(cpu.LEVEL.sums // len(lines), 1).bit_length() - 1)
        operands = [*map(target, range(GROUP)), *queries]
        sums: dict[tuple[int, int], Value] = {}
        for first in range(0, GROUP, together):
            own = [pair for pair in pairs if first <= pair[1] < first + together]
            sums |= dict(zip(own, _lane_sums(builder, operands, own, width, coming[first:][:together]), strict=True))
        lanes = [sums[pair] for pair in pairs]
        for number, line in enumerate(lines):
            position = flat_index(builder, line, stride, at)
            store_vector(builder, _totals(builder, lanes[number * GROUP :][:GROUP]), out.data, position, align=8)

    return types.void(height, a, types.int64, b, ids, types.int64, out), unpacked(emit)


@intrinsic
def ordered_square(typing: Context, row: Type) -> Definition:
    """Return one row's sum of squares, as a tile would give it."""

    def emit(builder: IRBuilder, row: ArrayStruct) -> Value:
        lanes = _lane_sums(builder, [row.data], [(0, 0)], row.nitems, coming=[])
        return builder.extract_element(_totals(builder, lanes * GROUP), I32(0))

    return types.float64(row), unpacked(emit)
