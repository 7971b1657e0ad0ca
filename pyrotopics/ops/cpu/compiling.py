"""Compiling with numba, and random numbers inside compiled code."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from llvmlite import ir
from numba import types

from pyrotopics.ops.cpu.cache import CodeCache

intrinsic: Any = numba.extending.intrinsic  # its stubs count the typing context as an argument

_WORD = ir.IntType(64)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and cache the result if a folder allows it.

    Allocating an array takes numba half a second to compile, so let the caller do that if it can.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher._cache = CodeCache(function)
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """A small function that becomes part of its compiled callers."""
    return numba.njit(inline="always", error_model="numpy")(function)


@intrinsic
def substream(_: Any, key: Any, number: Any) -> Any:
    """The key of a stream of its own for each `number`."""
    signature = types.uint64(types.uint64, types.uint64)
    return signature, lambda context, builder, _, arguments: _split_mix(builder, *arguments)


@intrinsic
def uniform(_: Any, key: Any, counter: Any) -> Any:
    """Number `counter` of the stream `key`, in [0, 1), with the 24 bits of a float32.

    There is no state, so work can be split among threads in any way without changing a result.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.lshr(_split_mix(builder, *arguments), _WORD(40))
        return builder.fmul(builder.sitofp(bits, ir.FloatType()), ir.FloatType()(2.0**-24))

    return types.float32(types.uint64, types.uint64), generate


def _split_mix(builder: Any, key: Any, number: Any) -> Any:
    """The code for SplitMix64 (Steele, Lea and Flood), which as Python would compile slowly."""
    bits = builder.add(key, builder.mul(number, _WORD(0x9E3779B97F4A7C15)))
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, _WORD(shift))), _WORD(factor))
    return bits
