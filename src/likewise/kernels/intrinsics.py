"""Single operations that Numba does not offer. Each docstring describes the call as a kernel makes it."""

from collections.abc import Sequence

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Context, Signature
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from likewise.kernels.codegen import (
    I8,
    I32,
    I64,
    ArrayStruct,
    Definition,
    flip_negatives,
    load_element,
    prefetch_address,
    unpacked,
)


@intrinsic
def add_product(typing: Context, total: Type, a: Type, b: Type) -> Definition:
    """Return total + a * b, in a sum that may be split into vector lanes. Nothing else in the loop is reordered."""

    def emit(builder: IRBuilder, total: Value, a: Value, b: Value) -> Value:
        return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract", "reassoc"])

    return total(total, total, total), unpacked(emit)


@intrinsic
def to_key(typing: Context, score: Type) -> Definition:
    """Return an integer of the same width that sorts as the float does. NaN sorts first, and -0 as 0."""
    key = types.int32 if score == types.float32 else types.int64
    integer = ir.IntType(key.bitwidth)

    def emit(builder: IRBuilder, score: Value) -> Value:
        bits = builder.bitcast(builder.fadd(score, score.type(0)), integer)
        is_nan = builder.fcmp_unordered("uno", score, score)
        return builder.select(is_nan, integer(key.minval), flip_negatives(builder, bits))

    return key(score), unpacked(emit)


@intrinsic
def from_key(typing: Context, key: Type) -> Definition:
    """Return the float that `to_key` maps to this key."""
    score = types.float32 if key == types.int32 else types.float64

    def emit(builder: IRBuilder, key: Value) -> Value:
        return builder.bitcast(flip_negatives(builder, key), ir.FloatType() if key.type == I32 else ir.DoubleType())

    return score(key), unpacked(emit)


@intrinsic
def float_bits(typing: Context, value: Type) -> Definition:
    """Return a float's bits as a signed integer of the same width."""
    bits = types.int32 if value == types.float32 else types.int64

    def emit(builder: IRBuilder, value: Value) -> Value:
        return builder.bitcast(value, ir.IntType(bits.bitwidth))

    return bits(value), unpacked(emit)


@intrinsic
def like(typing: Context, array: Type, value: Type) -> Definition:
    """Return the value, converted to the array's element type."""

    def generate(context: BaseContext, builder: IRBuilder, signature: Signature, args: Sequence[Value]) -> Value:
        return context.cast(builder, args[1], signature.args[1], array.dtype)

    return array.dtype(array, value), generate


@intrinsic
def lowest_bit(typing: Context, mask: Type) -> Definition:
    """Return the position of the lowest set bit. The mask must not be 0."""

    def emit(builder: IRBuilder, mask: Value) -> Value:
        return builder.cttz(mask, cgutils.true_bit)

    return types.int64(types.int64), unpacked(emit)


@intrinsic
def prefetch(typing: Context, array: Type, position: Type) -> Definition:
    """Start loading the cache line at a flat position."""

    def emit(builder: IRBuilder, array: ArrayStruct, position: Value) -> None:
        prefetch_address(builder, builder.gep(array.data, [position]))

    return types.void(array, types.intp), unpacked(emit)


@intrinsic
def word_at(typing: Context, text: Type, position: Type) -> Definition:
    """Return the eight bytes from any position, as one integer."""

    def emit(builder: IRBuilder, text: ArrayStruct, position: Value) -> Value:
        return builder.load(builder.bitcast(builder.gep(text.data, [position]), I64.as_pointer()), align=1)

    return types.uint64(text, types.intp), unpacked(emit)


@intrinsic
def on_stack(typing: Context, example: Type, shape: Type) -> Definition:
    """Return scratch space with the example's type. Its shape must be constant, and small."""
    kind = types.Array(example, len(shape), "C")

    def generate(context: BaseContext, builder: IRBuilder, signature: Signature, args: Sequence[Value]) -> Value:
        sides = cgutils.unpack_tuple(builder, args[1])
        item = context.get_data_type(example)
        sizes = [sides[0].type(context.get_abi_sizeof(item))]  # the bytes of the whole, then the strides
        for side in reversed(sides):
            sizes.insert(0, builder.mul(side, sizes[0]))
        data = builder.alloca(I8, sizes[0])
        data.align = 64
        array = context.make_array(kind)(context, builder)
        populate_array(array, builder.bitcast(data, item.as_pointer()), sides, sizes[1:], sizes[-1], None)
        return array._getvalue()

    return kind(example, shape), generate


def _row_view(matrix: Type, field: str) -> Definition:
    """Define a view of one row's part of a `Csr` field. A helper could not return it, and a slice tests its bounds."""
    position = matrix.fields.index(field)

    def generate(context: BaseContext, builder: IRBuilder, signature: Signature, args: Sequence[Value]) -> Value:
        fields, row = args
        indptr = context.make_array(matrix[0])(context, builder, builder.extract_value(fields, 0)).data
        start = load_element(builder, indptr, row)
        stop = load_element(builder, indptr, builder.add(row, row.type(1)))
        view = context.make_array(matrix[position])(context, builder, builder.extract_value(fields, position))
        view.data = builder.gep(view.data, [start])
        view.nitems = builder.sub(stop, start)
        view.shape = cgutils.pack_array(builder, [view.nitems])
        return view._getvalue()

    return matrix[position](matrix, types.intp), generate


@intrinsic
def indices_of(typing: Context, matrix: Type, row: Type) -> Definition:
    """Return the columns of a sparse row's entries."""
    return _row_view(matrix, "indices")


@intrinsic
def values_of(typing: Context, matrix: Type, row: Type) -> Definition:
    """Return the values of a sparse row's entries."""
    return _row_view(matrix, "data")
