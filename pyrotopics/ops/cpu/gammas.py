"""Gamma draws by the method of Marsaglia and Tsang (2000), in loops that compile to vector code.

A loop that calls the C library's `log` or `exp` stays scalar. So those are series here, which are
exact to more digits than a float32 has.
"""

import math
from typing import Any

import numpy as np
from numpy import float64, int32, int64, uint64

from pyrotopics.ops.cpu.compiling import compiled, inlined, substream
from pyrotopics.ops.reference import MIN_GAMMA

_BLOCK = 1024  # draws that are attempted together, within the fastest cache
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023  # of a float64
_ROOT_OF_HALF = float64(math.sqrt(0.5)).view(int64)
_LOG_2 = math.log(2)
_MIN_EXPONENT = -600.0  # far below MIN_GAMMA, and within a float64


def draw_gammas(shapes: np.ndarray, key: Any, start: int, stop: int, result: np.ndarray) -> None:
    """Fill `result[start:stop]`. A draw depends only on `key`, its shape and its place."""
    scratch = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    _draw(shapes, key, start, stop, result, *scratch)


@inlined
def _log(x: float) -> float:
    """Of `x = 2 ** exponent * rest`, by the series of artanh for a rest near one."""
    bits = float64(x).view(int64)
    exponent = (bits - _ROOT_OF_HALF) >> _MANTISSA_BITS
    rest = int64(bits - (exponent << _MANTISSA_BITS)).view(float64)
    s = (rest - 1) / (rest + 1)
    q = s * s
    return int32(exponent) * _LOG_2 + s * (
        2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9))))
    )


@inlined
def _exp(x: float) -> float:
    """For `x <= 0`, as a power of two times Taylor's series of the rest."""
    exponent = int32(x / _LOG_2 - 0.5)
    r = x - exponent * _LOG_2
    tail = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))
    power = int64((int64(exponent) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(float64)
    return power * (1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * tail))))


@inlined
def _sine(x: float) -> float:
    """Within a right angle of zero."""
    q = -x * x
    tail = 1 / 5040 + q * (1 / 362_880 + q * (1 / 39_916_800))
    return x * (1 + q * (1 / 6 + q * (1 / 120 + q * tail)))


@inlined
def _open_uniform(bits: Any) -> float:
    """From the lowest 32 bits, strictly between 0 and 1."""
    return (float64(int32(bits)) + 0.5) * 2.0**-32 + 0.5


@inlined
def _attempt(shape: float, key: Any, number: int) -> float:
    """A draw, or -1 if it is rejected. A shape below 1 is raised by 1, and its draw scaled down."""
    first, second = substream(key, 2 * number), substream(key, 2 * number + 1)
    radius = math.sqrt(-2 * _log(_open_uniform(first)))
    normal = radius * _sine(math.pi * (_open_uniform(first >> uint64(32)) - 0.5))
    d = shape - 1 / 3 + (1.0 if shape < 1 else 0.0)
    root = 1 + normal / math.sqrt(9 * d)
    v = root * root * root
    bound = normal * normal / 2 + d * (1 - v + _log(v))
    is_accepted = (v > 0) & (_log(_open_uniform(second)) < bound)
    exponent = _log(_open_uniform(second >> uint64(32))) / shape
    scale = _exp(exponent if exponent > _MIN_EXPONENT else _MIN_EXPONENT)
    draw = d * v * (scale if shape < 1 else 1.0) + MIN_GAMMA
    return draw if is_accepted else -1.0


@compiled
def _draw(
    shapes: np.ndarray,
    key: Any,
    start: int,
    stop: int,
    result: np.ndarray,
    places: np.ndarray,
    waiting: np.ndarray,
    attempts: np.ndarray,
) -> None:
    """The last three are scratch: the places and shapes of the draws that are left, and tries."""
    for first in range(start, stop, _BLOCK):
        size = 0
        for place in range(uint64(first), uint64(min(first + _BLOCK, stop))):
            places[uint64(size)], waiting[uint64(size)] = place, shapes[place]
            size += 1
        turn = 0
        while size:
            stream = substream(key, turn)
            for i in range(uint64(size)):
                attempts[i] = _attempt(float64(waiting[i]), stream, places[i])
            rejected = 0
            for i in range(uint64(size)):
                result[uint64(places[i])] = attempts[i]
                places[uint64(rejected)], waiting[uint64(rejected)] = places[i], waiting[i]
                rejected += (attempts[i] < 0) & (0 <= waiting[i] < math.inf)  # no endless NaN
            size, turn = rejected, turn + 1
