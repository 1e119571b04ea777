"""Inner products in float64 and in one order: eight lanes of columns, then a fixed tree.

A pair's sum is the same whichever tile it is part of, which keeps rankings independent of k, threads and blocks.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from likewise.kernels.intrinsics import call, first_element, load_vector, splat, start_loading

GROUP = 8  # lanes of a sum, and targets in a tile
I32, I64, SUMS = ir.IntType(32), ir.IntType(64), ir.VectorType(ir.DoubleType(), GROUP)


def _lane_sums(builder: Any, lines: Sequence[Any], pairs: Sequence[Any], width: Any, coming: Any = ()) -> list[Any]:
    """For each pair of positions among `lines`, a vector of partial sums. `coming` lines are fetched meanwhile."""
    sums = [cgutils.alloca_once_value(builder, SUMS(None)) for _ in pairs]

    def add(load: Any) -> None:
        @cache
        def wide(line: int) -> Any:
            vector = load(lines[line])
            return vector if vector.type == SUMS else builder.fpext(vector, SUMS)

        # Each target is finished with before the next is loaded, or the registers would not suffice.
        for total, (a, b) in sorted(zip(sums, pairs, strict=True), key=lambda each: each[1][1]):
            builder.store(call(builder, "llvm.fmuladd.v8f64", SUMS, wide(a), wide(b), builder.load(total)), total)

    whole = builder.and_(width, I64(-GROUP))
    with cgutils.for_range_slice(builder, I64(0), whole, I64(GROUP)) as (column, _):
        for line in coming:
            start_loading(builder, builder.gep(line, [column]))
        add(lambda line: load_vector(builder, line, column, GROUP))
    with builder.if_then(builder.icmp_signed("<", whole, width)):
        rest = splat(builder, builder.trunc(builder.sub(width, whole), I32), GROUP)
        mask = builder.icmp_signed("<", rest.type(list(range(GROUP))), rest)
        add(lambda line: _load_some(builder, builder.gep(line, [whole]), mask))
    return [builder.load(total) for total in sums]


def _load_some(builder: Any, address: Any, mask: Any) -> Any:
    kind = ir.VectorType(address.type.pointee, GROUP)
    name = f"llvm.masked.load.v8{address.type.pointee.intrinsic_name}.p0"
    return call(builder, name, kind, address, mask, kind(None))


def _totals(builder: Any, vectors: list[Any]) -> Any:
    """One vector with the totals of eight."""
    for step in (1, 2, 4):
        low = [lane if not lane & step else GROUP + lane - step for lane in range(GROUP)]
        orders = [ir.VectorType(I32, GROUP)([lane + shift for lane in low]) for shift in (0, step)]
        vectors = [
            builder.fadd(*(builder.shuffle_vector(a, b, order) for order in orders))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


def _clamped(builder: Any, start: Any, offset: int, count: Any) -> Any:
    return call(builder, "llvm.smin.i64", I64, builder.add(start, I64(offset)), builder.sub(count, I64(1)))


@intrinsic(prefer_literal=True)
def sum_tile(typing: Any, height: Any, a: Any, row: Any, b: Any, ids: Any, at: Any, out: Any) -> Any:
    """out[r, at + i] = a[row + r] @ b[ids[at + i]], for `height` rows and eight ids; the last of either repeats.

    A tile lower than two is bound by reading `b`, so it also puts those rows' squares in the last line of `out`.
    """
    rows = height.literal_value

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right, chosen, sums = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (1, 3, 4, 6)
        )
        (count, width), (lines, stride) = (cgutils.unpack_tuple(builder, each.shape) for each in (left, sums))

        def target(offset: int) -> Any:
            number = builder.load(builder.gep(chosen.data, [_clamped(builder, args[5], offset, chosen.nitems)]))
            return builder.gep(right.data, [builder.mul(builder.sext(number, I64), width)])

        queries = [
            builder.gep(left.data, [builder.mul(_clamped(builder, args[2], r, count), width)]) for r in range(rows)
        ]
        pairs, places = [(GROUP + r, i) for r in range(rows) for i in range(GROUP)], [I64(r) for r in range(rows)]
        coming = []
        if rows < 2:
            pairs += [(i, i) for i in range(GROUP)]
            places.append(builder.sub(lines, I64(1)))
            coming = [target(GROUP + i) for i in range(GROUP)]
        lanes = _lane_sums(builder, [*map(target, range(GROUP)), *queries], pairs, width, coming)
        for number, place in enumerate(places):
            address = builder.gep(sums.data, [builder.add(builder.mul(place, stride), args[5])])
            total = _totals(builder, lanes[number * GROUP :][:GROUP])
            builder.store(total, builder.bitcast(address, SUMS.as_pointer()), align=8)

    return types.void(height, a, types.int64, b, ids, types.int64, out), generate


@intrinsic
def ordered_square(typing: Any, row: Any) -> Any:
    """One row's sum of squares, as a tile would give it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = context.make_array(row)(context, builder, args[0]).nitems
        lanes = _lane_sums(builder, [first_element(context, builder, row, args[0])], [(0, 0)], width)
        return builder.extract_element(_totals(builder, lanes * GROUP), I32(0))

    return types.float64(row), generate
