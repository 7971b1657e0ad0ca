"""Sixteen floats at a time, for numba.

LLVM maps a `Lanes` value to whatever vector registers the CPU has. Every operation is plain IEEE
arithmetic in a fixed order, so the width of those registers does not change a result.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from pyrotopics.ops.cpu.compiling import intrinsic

WIDTH = 16

_CACHE_LINE = 64  # bytes
_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_INT, WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def padded(size: int) -> int:
    """The next multiple of `WIDTH`."""
    return -(-size // WIDTH) * WIDTH


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    memory: np.ndarray = np.zeros(size + WIDTH, dtype)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + size].reshape(shape)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), WIDTH)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def repeated(builder: Any, value: Any, width: int = WIDTH) -> Any:
    """The code for a vector that holds `value` in every lane."""
    vector = builder.insert_element(ir.VectorType(value.type, width)(None), value, _INT(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, width)(None))


def fetch(builder: Any, address: Any) -> None:
    """The code that starts to bring an address into the cache."""
    address = builder.bitcast(address, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # read, keep, data


def shifted(builder: Any, vector: Any, shift: int) -> Any:
    """The code for a vector whose lanes have moved up, with zeros below them."""
    source = _INTS([i - shift if i >= shift else WIDTH for i in range(WIDTH)])
    return builder.shuffle_vector(vector, _FLOATS(None), source)


def accumulated(builder: Any, vector: Any) -> Any:
    """The code for the cumulative sum along the lanes."""
    for shift in (1, 2, 4, 8):
        vector = builder.fadd(vector, shifted(builder, vector, shift))
    return vector


def transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """The code that transposes eight vectors, in each square of eight lanes by itself."""
    rows, width = list(rows), rows[0].type.count
    for bit in (4, 2, 1):  # this bit of a row's number changes places with that of a lane's
        masks = [
            ir.VectorType(_INT, width)(
                [(i & ~bit | half) + (width if i & bit else 0) for i in range(width)]
            )
            for half in (0, bit)
        ]
        for first in (i for i in range(8) if not i & bit):
            pair = rows[first], rows[first + bit]
            rows[first], rows[first + bit] = (builder.shuffle_vector(*pair, m) for m in masks)
    return rows


@intrinsic
def gather_columns(_: Any, target: Any, source: Any, starts: Any, at: Any, column: Any) -> Any:
    """`target[k, lane] = source.flat[starts[at + lane] + k]`, for eight k from `column` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = arguments[4]
        places = context.make_array(starts)(context, builder, arguments[2]).data
        places = builder.gep(places, [arguments[3]])

        def eight_floats(number: int) -> Any:
            start = builder.add(builder.load(builder.gep(places, [_INT(number)])), first)
            address = _address(context, builder, source, arguments[1], start)
            eight = ir.VectorType(ir.FloatType(), 8)
            return builder.load(builder.bitcast(address, eight.as_pointer()), align=4)

        joined = _INTS(list(range(WIDTH)))
        rows = [
            builder.shuffle_vector(eight_floats(i), eight_floats(i + 8), joined) for i in range(8)
        ]
        for k, values in enumerate(transposed(builder, rows)):
            offset = builder.mul(builder.add(first, first.type(k)), first.type(WIDTH))
            builder.store(values, _address(context, builder, target, arguments[0], offset), align=4)

    return types.void(target, source, starts, types.intp, types.intp), generate


@intrinsic
def is_at_most(_: Any, value: Any, limit: Any) -> Any:
    """One in each lane where `value` is at most `limit`, and zero elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.fcmp_ordered("<=", *arguments)
        return builder.select(mask, _FLOATS([1.0] * WIDTH), _FLOATS(None))

    return _LANES(_LANES, _LANES), generate


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset : offset + WIDTH]` of float32 or int32, as floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(_address(context, builder, array, *arguments), align=4)
        return builder.sitofp(value, _FLOATS) if array.dtype == types.int32 else value

    return _LANES(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """`array.flat[offset : offset + WIDTH] = value`, for float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring `array.flat[offset]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        fetch(builder, _address(context, builder, array, *arguments))

    return types.void(array, types.intp), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _LANES(types.float32), lambda context, builder, _, args: repeated(builder, args[0])


@intrinsic
def without(_: Any, value: Any, lane: Any) -> Any:
    """`value` with zero in that lane, if there is such a lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = _INTS(list(range(WIDTH)))
        keep = builder.icmp_signed("!=", numbers, repeated(builder, arguments[1]))
        return builder.select(keep, arguments[0], _FLOATS(None))

    return _LANES(_LANES, types.int32), generate


@intrinsic
def running_sum(_: Any, value: Any) -> Any:
    """The cumulative sum along the lanes."""
    return _LANES(_LANES), lambda context, builder, _, args: accumulated(builder, args[0])


@intrinsic
def lane(_: Any, value: Any, number: Any) -> Any:
    """The float in one lane."""
    signature = types.float32(_LANES, types.int32)
    return signature, lambda context, builder, _, args: builder.extract_element(*args)


@intrinsic
def count_up_to(_: Any, value: Any, limit: Any) -> Any:
    """How many lanes are at most `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.fcmp_ordered("<=", arguments[0], repeated(builder, arguments[1]))
        return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64)))

    return types.int64(_LANES, types.float32), generate


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        signature = _LANES(_LANES, _LANES)
        return signature, lambda context, builder, _, args: getattr(builder, instruction)(*args)

    @overload(symbol)
    def on_lanes(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures
        if isinstance(left, Lanes) and isinstance(right, Lanes):
            return lambda left, right: apply(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
