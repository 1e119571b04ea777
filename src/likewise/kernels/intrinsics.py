"""Single operations that Numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


@intrinsic
def add_product(typing: Any, total: Any, a: Any, b: Any) -> Any:
    """total + a * b, in a sum that may be split into vector lanes. Nothing else in the loop is reordered."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[1], args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract", "reassoc"])

    return total(total, total, total), generate


def _flip_negatives(builder: Any, bits: Any) -> Any:
    sign = builder.ashr(bits, bits.type(getattr(bits.type, "element", bits.type).width - 1))
    return builder.xor(bits, builder.lshr(sign, bits.type(1)))


@intrinsic
def to_key(typing: Any, score: Any) -> Any:
    """An integer of the same width that sorts as the float does. NaN sorts first, and -0 as 0."""
    key = types.int32 if score == types.float32 else types.int64

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, integer = args[0], context.get_value_type(key)
        bits = builder.bitcast(builder.fadd(value, value.type(0)), integer)
        is_nan = builder.fcmp_unordered("uno", value, value)
        return builder.select(is_nan, integer(key.minval), _flip_negatives(builder, bits))

    return key(score), generate


@intrinsic
def from_key(typing: Any, key: Any) -> Any:
    score = types.float32 if key == types.int32 else types.float64

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(_flip_negatives(builder, args[0]), context.get_value_type(score))

    return score(key), generate


@intrinsic
def float_bits(typing: Any, value: Any) -> Any:
    bits = types.int32 if value == types.float32 else types.int64

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(bits))

    return bits(value), generate


@intrinsic
def like(typing: Any, array: Any, value: Any) -> Any:
    """The value, converted to the array's element type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.cast(builder, args[1], signature.args[1], array.dtype)

    return array.dtype(array, value), generate


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


def first_element(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def load_vector(builder: Any, base: Any, position: Any, lanes: int) -> Any:
    address = builder.bitcast(builder.gep(base, [position]), ir.VectorType(base.type.pointee, lanes).as_pointer())
    return builder.load(address, align=4)


def splat(builder: Any, value: Any, lanes: int) -> Any:
    vector = builder.insert_element(ir.Constant(ir.VectorType(value.type, lanes), None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), lanes), None))


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def start_loading(builder: Any, address: Any) -> None:
    read, keep, data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
    call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.bitcast(address, cgutils.voidptr_t), read, keep, data)


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start loading the cache line at a flat position."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start_loading(builder, builder.gep(first_element(context, builder, array, args[0]), [args[1]]))

    return types.void(array, types.intp), generate


@intrinsic
def word_at(typing: Any, text: Any, position: Any) -> Any:
    """Eight bytes from any position."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.gep(first_element(context, builder, text, args[0]), [args[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(text, types.intp), generate


@intrinsic
def on_stack(typing: Any, example: Any, shape: Any) -> Any:
    """Scratch space with the example's type. Its shape must be constant, and small."""
    kind = types.Array(example, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sides, item = cgutils.unpack_tuple(builder, args[1]), context.get_data_type(example)
        strides = [sides[0].type(context.get_abi_sizeof(item))]
        for side in reversed(sides):
            strides.insert(0, builder.mul(side, strides[0]))
        data = builder.alloca(ir.IntType(8), strides[0])
        data.align = 64
        array = context.make_array(kind)(context, builder)
        populate_array(array, builder.bitcast(data, item.as_pointer()), sides, strides[1:], strides[-1], None)
        return array._getvalue()

    return kind(example, shape), generate


@intrinsic
def mask_reaching(typing: Any, values: Any, start: Any, bar: Any) -> Any:
    """A bit for each of 64 floats from `start`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = load_vector(builder, first_element(context, builder, values, args[0]), args[1], 64)
        return builder.bitcast(builder.fcmp_ordered(">=", vector, splat(builder, args[2], 64)), ir.IntType(64))

    return types.int64(values, types.int64, values.dtype), generate


@intrinsic
def column_peaks(typing: Any, values: Any, start: Any, step: Any, keys: Any) -> Any:
    """keys[start + i] = the greatest of values[start + i::step], NaN aside, for 64 columns that whole rows hold."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(values)(context, builder, args[0])
        floats = ir.VectorType(array.data.type.pointee, 64)
        peaks = cgutils.alloca_once_value(builder, floats([float("-inf")] * 64))
        stop = builder.sub(array.nitems, args[1].type(63))
        with cgutils.for_range_slice(builder, args[1], stop, args[2]) as (at, _):
            new, old = load_vector(builder, array.data, at, 64), builder.load(peaks)
            builder.store(builder.select(builder.fcmp_ordered(">", new, old), new, old), peaks)
        out = builder.gep(first_element(context, builder, keys, args[3]), [args[1]])
        bits = builder.bitcast(builder.load(peaks), ir.VectorType(out.type.pointee, 64))
        builder.store(_flip_negatives(builder, bits), builder.bitcast(out, bits.type.as_pointer()), align=4)

    return types.void(values, types.int64, types.int64, keys), generate


def _row_view(matrix: Any, field: str) -> Any:
    """One row's part of a `Csr` field. A helper could not return it, and a slice would test its bounds."""
    position = matrix.fields.index(field)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        indptr = first_element(context, builder, matrix[0], builder.extract_value(args[0], 0))
        start, stop = (builder.load(builder.gep(indptr, [builder.add(args[1], args[1].type(i))])) for i in (0, 1))
        view = context.make_array(matrix[position])(context, builder, builder.extract_value(args[0], position))
        view.data, view.nitems = builder.gep(view.data, [start]), builder.sub(stop, start)
        view.shape = cgutils.pack_array(builder, [view.nitems])
        return view._getvalue()

    return matrix[position](matrix, types.intp), generate


@intrinsic
def indices_of(typing: Any, matrix: Any, row: Any) -> Any:
    return _row_view(matrix, "indices")


@intrinsic
def values_of(typing: Any, matrix: Any, row: Any) -> Any:
    return _row_view(matrix, "data")


@intrinsic
def keep_reaching(typing: Any, keys: Any, ids: Any, start: Any, kept: Any, cut: Any) -> Any:
    """Move those of 16 keys from `start` that reach `cut`, and their ids, to position `kept`; return the next one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bases = [first_element(context, builder, signature.args[i], args[i]) for i in (0, 1)]
        vectors = [load_vector(builder, base, args[2], 16) for base in bases]
        mask = builder.icmp_signed(">=", vectors[0], splat(builder, args[4], 16))
        for base, vector in zip(bases, vectors, strict=True):
            name = f"llvm.masked.compressstore.v16i{vector.type.element.width}"
            call(builder, name, ir.VoidType(), vector, builder.gep(base, [args[3]]), mask)
        return builder.add(args[3], builder.zext(builder.ctpop(builder.bitcast(mask, ir.IntType(16))), args[3].type))

    return types.int64(keys, ids, types.int64, types.int64, keys.dtype), generate


@intrinsic
def count_ahead(typing: Any, keys: Any, ids: Any, count: Any, start: Any, ranks: Any) -> Any:
    """For 32 entries from `start`, count those of the first `count` with a greater key, or an equal key and a
    lower id.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        key_data, id_data, out = (first_element(context, builder, signature.args[i], args[i]) for i in (0, 1, 4))
        own_keys, own_ids = (load_vector(builder, base, args[3], 32) for base in (key_data, id_data))
        ahead = cgutils.alloca_once_value(builder, own_ids.type(None))
        with cgutils.for_range(builder, args[2]) as loop:
            key, other = (
                splat(builder, builder.load(builder.gep(base, [loop.index])), 32) for base in (key_data, id_data)
            )
            to_beat = builder.add(own_keys, builder.sext(builder.icmp_signed("<", other, own_ids), key.type))
            beats = builder.zext(builder.icmp_signed(">", key, to_beat), own_ids.type)
            builder.store(builder.add(builder.load(ahead), beats), ahead)
        builder.store(builder.load(ahead), builder.bitcast(out, ahead.type), align=4)

    return types.void(keys, ids, types.int64, types.int64, ranks), generate


@intrinsic(prefer_literal=True)
def add_strip(typing: Any, columns: Any, values: Any, dense: Any, start: Any, total: Any, lanes: Any) -> Any:
    """total[start:start + lanes] += values @ dense[columns, start:start + lanes], summed in registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        where, weights, rows, out = (first_element(context, builder, signature.args[i], args[i]) for i in (0, 1, 2, 4))
        count, width = (
            builder.extract_value(context.make_array(signature.args[i])(context, builder, args[i]).shape, axis)
            for i, axis in ((0, 0), (2, 1))
        )
        strip = cgutils.alloca_once_value(builder, load_vector(builder, out, args[3], lanes.literal_value))
        with cgutils.for_range(builder, count) as loop:
            row, weight = (builder.load(builder.gep(base, [loop.index])) for base in (where, weights))
            at = builder.add(builder.mul(builder.zext(row, width.type), width), args[3])
            factors = (splat(builder, weight, lanes.literal_value), load_vector(builder, rows, at, lanes.literal_value))
            builder.store(
                builder.fadd(builder.load(strip), builder.fmul(*factors, flags=["contract"]), flags=["contract"]), strip
            )
        builder.store(builder.load(strip), builder.bitcast(builder.gep(out, [args[3]]), strip.type), align=4)

    return types.void(columns, values, dense, types.int64, total, lanes), generate


@intrinsic
def add_square_transposed(typing: Any, source: Any, out: Any, row: Any, column: Any) -> Any:
    """out[row:row + 16, column:column + 16] += the matching square of source.T, turned in registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def lines(which: int, top: Any, left: Any) -> list[Any]:
            array = context.make_array(signature.args[which])(context, builder, args[which])
            width = builder.extract_value(array.shape, 1)
            return [
                builder.gep(array.data, [builder.add(builder.mul(builder.add(top, top.type(i)), width), left)])
                for i in range(16)
            ]

        add = builder.fadd if isinstance(out.dtype, types.Float) else builder.add
        zero, order = args[2].type(0), ir.VectorType(ir.IntType(32), 16)
        vectors = [load_vector(builder, line, zero, 16) for line in lines(0, args[3], args[2])]
        halves = [order([first + i // 2 + 16 * (i % 2) for i in range(16)]) for first in (0, 8)]
        for _ in range(4):  # four perfect shuffles transpose a square of 16
            vectors = [builder.shuffle_vector(vectors[i], vectors[i + 8], half) for i in range(8) for half in halves]
        for line, vector in zip(lines(1, args[2], args[3]), vectors, strict=True):
            total = add(load_vector(builder, line, zero, 16), vector)
            builder.store(total, builder.bitcast(line, vector.type.as_pointer()), align=4)

    return types.void(source, out, types.int64, types.int64), generate
