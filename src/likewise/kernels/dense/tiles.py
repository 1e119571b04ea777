"""Register tiles, as vector instructions: 8-bit products with the screen's test after them, and float32 products."""

from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic

from likewise.kernels.intrinsics import call, first_element, load_vector, splat

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
SPAN = 64  # the targets that one test of a BLAS block covers


class Tile(NamedTuple):
    """Queries by targets whose sums stay in registers. Each 32-bit lane takes four columns a step."""

    name: str
    features: tuple[str, ...]
    rows: int
    vectors: int
    lanes: int
    query_levels: int  # AVX2's pairwise sums saturate unless one side gives up a bit

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    def tag(self, rows: int) -> tuple[tuple[int, ...], ...]:
        """Stands for the tile, at this height, in a kernel call: Numba compiles by type, and a tuple's holds
        its length.
        """
        return ((0,) * (TILES.index(self) + 1),) * rows


TILES = (
    Tile("avx512-vnni", ("avx512vnni", "avx512bw"), rows=6, vectors=4, lanes=16, query_levels=127),
    Tile("avx-vnni", ("avxvnni",), rows=6, vectors=2, lanes=8, query_levels=127),
    Tile("avx2", ("avx2", "fma"), rows=4, vectors=2, lanes=8, query_levels=63),
)


def usable_tiles() -> list[Tile]:
    """The tiles that Numba's target CPU can run, fastest first."""
    features = config.CPU_FEATURES
    if features is None:
        features = llvm.get_host_cpu_features().flatten() if config.ENABLE_AVX else ""
    return [tile for tile in TILES if all(f"+{name}" in features.split(",") for name in tile.features)]


def _add_products(builder: Any, tile: Tile, sums: Any, unsigned: Any, signed: Any) -> Any:
    as_bytes = [builder.bitcast(side, ir.VectorType(I8, 4 * tile.lanes)) for side in (unsigned, signed)]
    if tile.name == "avx2":
        pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(I16, 16), *as_bytes)
        return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, pairs.type([1] * 16)))
    return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * tile.lanes}", sums.type, sums, *as_bytes)


def _add_floats(builder: Any, tile: Tile, sums: Any, a: Any, b: Any) -> Any:
    return builder.fadd(sums, builder.fmul(a, b, flags=["contract"]), flags=["contract"])


def _at(builder: Any, line: Any, stride: Any, column: Any) -> Any:
    line, stride, column = (I64(value) if isinstance(value, int) else value for value in (line, stride, column))
    return builder.add(builder.mul(line, stride), column)


def _sweep(
    builder: Any, tile: Tile, steps: Any, first: list[Any], panel: Any, query_at: Any, add: Any
) -> list[list[Any]]:
    """The loop over columns. Returns the sums, by row and vector."""
    sums = [[cgutils.alloca_once_value(builder, start) for start in first] for _ in range(tile.rows)]
    with cgutils.for_range(builder, steps) as loop:
        places = (_at(builder, loop.index, tile.width, v * tile.lanes) for v in range(tile.vectors))
        columns = [load_vector(builder, panel, place, tile.lanes) for place in places]
        for r, row_sums in enumerate(sums):
            query = splat(builder, builder.load(query_at(loop.index, r)), tile.lanes)
            for total, column in zip(row_sums, columns, strict=True):
                builder.store(add(builder, tile, builder.load(total), query, column), total)
    return [[builder.load(total) for total in row_sums] for row_sums in sums]


@intrinsic
def multiply_tile(
    typing: Any, queries: Any, row: Any, panel: Any, limit: Any, out: Any, top: Any, left: Any, adding: Any
) -> Any:
    """The widest tile, in float32: rows of `queries` times a panel, for `out` at (top, left).

    The products are added to what is there, or replace it, kept within the limit.
    """
    tile = TILES[0]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, c = (context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2, 4))
        (count, steps), stride = cgutils.unpack_tuple(builder, a.shape), builder.extract_value(c.shape, 1)
        rows = [
            call(builder, "llvm.smin.i64", I64, builder.add(args[1], I64(r)), builder.sub(count, I64(1)))
            for r in range(tile.rows)
        ]
        zeros = [ir.VectorType(ir.FloatType(), tile.lanes)(None)] * tile.vectors
        sums = _sweep(
            builder,
            tile,
            steps,
            zeros,
            b.data,
            lambda step, r: builder.gep(a.data, [_at(builder, rows[r], steps, step)]),
            _add_floats,
        )
        high, low = (splat(builder, edge, tile.lanes) for edge in (args[3], builder.fneg(args[3])))

        def store(finish: Any) -> None:
            for r, row_sums in enumerate(sums):
                for v, total in enumerate(row_sums):
                    place = _at(
                        builder, builder.add(args[5], I64(r)), stride, builder.add(args[6], I64(v * tile.lanes))
                    )
                    address = builder.bitcast(builder.gep(c.data, [place]), total.type.as_pointer())
                    builder.store(finish(total, address), address, align=4)

        def clip(total: Any, _: Any) -> Any:
            for test, edge in ((">", high), ("<", low)):
                total = builder.select(builder.fcmp_ordered(test, total, edge), edge, total)
            return total

        with builder.if_else(args[7]) as (add, replace):
            with add:
                store(lambda total, address: builder.fadd(total, builder.load(address, align=4)))
            with replace:
                store(clip)

    return types.void(
        queries, types.int64, panel, types.float32, out, types.int64, types.int64, types.boolean
    ), generate


class _Test:
    """Emits: |estimate| * scale + error + slope * weight + offset * reach >= limit, as `bounds` lays them out."""

    def __init__(self, context: Any, builder: Any, terms_type: Any, terms: Any, lines: Any, absolute: Any) -> None:
        self.builder, self.lines = builder, lines
        self.terms = first_element(context, builder, terms_type, terms)
        self.stride = builder.extract_value(context.make_array(terms_type)(context, builder, terms).shape, 1)
        integer = ir.IntType(terms_type.dtype.bitwidth)
        self.kept_bits = builder.select(absolute, integer(2 ** (integer.width - 1) - 1), integer(-1))

    def term(self, which: int, target: Any, lanes: int) -> Any:
        builder = self.builder
        return load_vector(builder, self.terms, builder.add(builder.mul(self.stride, I64(which)), target), lanes)

    def passing(self, estimate: Any, row: Any, target: Any) -> Any:
        """One bit a lane. NaN passes, so a term out of range costs time and never an answer."""
        builder, lanes = self.builder, estimate.type.count
        line = builder.gep(self.lines, [builder.mul(row, I64(4))])
        scale, slope, offset, limit = (
            splat(builder, builder.load(builder.gep(line, [I64(i)])), lanes) for i in range(4)
        )
        kept = splat(builder, self.kept_bits, lanes)
        estimate = builder.bitcast(builder.and_(builder.bitcast(estimate, kept.type), kept), estimate.type)
        error, weight, reach = (self.term(which, target, lanes) for which in (1, 2, 3))
        total = error
        for a, b in ((slope, weight), (offset, reach), (scale, estimate)):
            total = _add_floats(builder, TILES[0], total, a, b)
        return builder.bitcast(builder.fcmp_unordered(">=", total, limit), ir.IntType(lanes))


@intrinsic
def screen_tile(
    typing: Any,
    tag: Any,
    queries: Any,
    panel: Any,
    offsets: Any,
    terms: Any,
    lines: Any,
    row: Any,
    target: Any,
    absolute: Any,
    estimates: Any,
    masks: Any,
) -> Any:
    """Screen packed queries from `row` against a packed panel from `target`; say whether any pair passed."""
    tile = TILES[len(tag[0]) - 1]._replace(rows=len(tag))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, starts, line_data, out, bits = (
            first_element(context, builder, signature.args[i], args[i]) for i in (1, 2, 3, 5, 9, 10)
        )
        steps = builder.extract_value(context.make_array(panel)(context, builder, args[2]).shape, 0)
        targets = [builder.add(args[7], I64(v * tile.lanes)) for v in range(tile.vectors)]
        first = [load_vector(builder, starts, at, tile.lanes) for at in targets]
        sums = _sweep(
            builder,
            tile,
            steps,
            first,
            b,
            lambda step, r: builder.gep(a, [_at(builder, step, tile.rows, r)]),
            _add_products,
        )

        test, floats = (
            _Test(context, builder, terms, args[4], line_data, args[8]),
            ir.VectorType(ir.FloatType(), tile.lanes),
        )
        passed = ir.IntType(tile.lanes)(0)
        for r, row_sums in enumerate(sums):
            row_bits = builder.bitcast(builder.gep(bits, [I64(r)]), passed.type.as_pointer())
            for v, total in enumerate(row_sums):
                estimate = builder.fmul(builder.sitofp(total, floats), test.term(0, targets[v], tile.lanes))
                slot = builder.gep(out, [I64(r * tile.width + v * tile.lanes)])
                builder.store(estimate, builder.bitcast(slot, floats.as_pointer()), align=4)
                mask = test.passing(estimate, builder.add(args[6], I64(r)), targets[v])
                builder.store(mask, builder.gep(row_bits, [I64(v)]))
                passed = builder.or_(passed, mask)
        return builder.icmp_unsigned("!=", passed, passed.type(0))

    arrays = (tag, queries, panel, offsets, terms, lines)
    return types.boolean(*arrays, types.int64, types.int64, types.boolean, estimates, masks), generate


@intrinsic
def screen_span(typing: Any, estimates: Any, terms: Any, lines: Any, row: Any, target: Any, absolute: Any) -> Any:
    """The same test on SPAN estimates of one row from `target` on, in portable code. Returns a bit for each."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        test = _Test(context, builder, terms, args[1], first_element(context, builder, lines, args[2]), args[5])
        return test.passing(
            load_vector(builder, first_element(context, builder, estimates, args[0]), args[4], SPAN), *args[3:5]
        )

    return types.int64(estimates, terms, lines, types.int64, types.int64, types.boolean), generate
