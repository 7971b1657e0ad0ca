"""Compiling with numba, and random numbers inside compiled code."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and cache the result if a folder allows it.

    numba checks only the function's own file for changes: after editing a function that others
    call, delete `__pycache__`.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return dispatcher
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """A small function that becomes part of its compiled callers."""
    return numba.njit(inline="always", error_model="numpy")(function)


def new_key(rng: np.random.Generator) -> np.uint64:
    """A key from which compiled code derives its streams."""
    return rng.integers(2**64, dtype=np.uint64)


@inlined
def _mix(bits: Any) -> Any:
    """The output function of SplitMix64 (Steele, Lea and Flood)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def substream(key: Any, number: int) -> Any:
    """The key of a stream of its own for each `number`."""
    return _mix(key + np.uint64(number) * _GOLDEN)


@compiled
def uniform(key: Any, counter: int) -> float:
    """Number `counter` of the stream `key`, in [0, 1), with the 24 bits of a float32.

    There is no state, so work can be split among threads in any way without changing a result.
    """
    bits = substream(key, counter) >> np.uint64(40)
    return np.float32(np.int32(bits)) * np.float32(2.0**-24)  # type: ignore[return-value]
