"""What the intrinsics share: short sequences of LLVM's IR, and the glue to Numba's calling convention.

An intrinsic is called at compile time with the types of its arguments. It returns its signature, and a function that
emits its instructions given the arguments' values.
"""

from collections.abc import Callable, Sequence

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))

type Generate = Callable[[BaseContext, IRBuilder, Signature, Sequence[Value]], Value | None]
type Definition = tuple[Signature, Generate]
type ArrayStruct = cgutils.Structure
"""An array in generated code, whose fields `data`, `shape` and `nitems` are values."""


def unpacked(emit: Callable[..., Value | None]) -> Generate:
    """Adapt `emit(builder, *arguments)` for Numba. Each array among the arguments arrives as an `ArrayStruct`."""

    def generate(context: BaseContext, builder: IRBuilder, signature: Signature, args: Sequence[Value]) -> Value | None:
        arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, args, strict=True)
        ]
        return emit(builder, *arguments)

    return generate


def extent(builder: IRBuilder, array: ArrayStruct, axis: int) -> Value:
    """Return array.shape[axis]."""
    return builder.extract_value(array.shape, axis)


def flat_index(builder: IRBuilder, row: Value | int, stride: Value | int, column: Value | int) -> Value:
    """Return row * stride + column."""
    row, stride, column = (I64(value) if isinstance(value, int) else value for value in (row, stride, column))
    return builder.add(builder.mul(row, stride), column)


def clamped_index(builder: IRBuilder, start: Value, offset: int, count: Value) -> Value:
    """Return min(start + offset, count - 1)."""
    return call(builder, "llvm.smin.i64", I64, builder.add(start, I64(offset)), builder.sub(count, I64(1)))


def load_element(builder: IRBuilder, base: Value, position: Value) -> Value:
    """Return base[position]."""
    return builder.load(builder.gep(base, [position]))


def load_vector(builder: IRBuilder, base: Value, position: Value, lanes: int) -> Value:
    """Return base[position:position + lanes], which need not be aligned."""
    address = builder.bitcast(builder.gep(base, [position]), ir.VectorType(base.type.pointee, lanes).as_pointer())
    return builder.load(address, align=4)


def store_vector(builder: IRBuilder, vector: Value, base: Value, position: Value, align: int = 4) -> None:
    """Store a vector from base[position] on."""
    builder.store(vector, builder.bitcast(builder.gep(base, [position]), vector.type.as_pointer()), align=align)


def splat(builder: IRBuilder, value: Value, lanes: int) -> Value:
    """Return a vector with the value in every lane."""
    vector = builder.insert_element(ir.Constant(ir.VectorType(value.type, lanes), None), value, I32(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(I32, lanes), None))


def multiply_add(builder: IRBuilder, total: Value, a: Value, b: Value) -> Value:
    """Return total + a * b, fused where the CPU can."""
    return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])


def call(builder: IRBuilder, name: str, result: ir.Type, *args: Value) -> Value:
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def prefetch_address(builder: IRBuilder, address: Value) -> None:
    """Start loading the cache line at an address."""
    read, keep, data = (I32(flag) for flag in (0, 3, 1))
    call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.bitcast(address, cgutils.voidptr_t), read, keep, data)


def flip_negatives(builder: IRBuilder, bits: Value) -> Value:
    """Return floats' bits as integers that sort as the floats do, or the reverse: the mapping is its own inverse."""
    lane = getattr(bits.type, "element", bits.type)
    sign = builder.ashr(bits, bits.type(lane.width - 1))
    return builder.xor(bits, builder.lshr(sign, bits.type(1)))
