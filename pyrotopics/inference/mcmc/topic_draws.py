"""Compiled draws of phi, for the sampler that lets threads share one chain."""

import math
from typing import Any

import numpy as np

from pyrotopics.ops.cpu.compiling import compiled, substream, uniform

MIN_WEIGHT = 1e-20  # too small to be drawn; smaller ones lead to slow subnormal floats


@compiled
def draw_weights(
    counts: np.ndarray,
    eta: float,
    weights: np.ndarray,
    totals: np.ndarray,
    blocks: np.ndarray,
    key: Any,
) -> None:
    """Set `weights` to Gamma(counts + eta) draws, in the words of these blocks.

    The words are cut into as many blocks as `totals` has rows, and each row gets its block's sums.
    """
    num_blocks, num_topics = totals.shape
    for block in blocks:
        sums = np.zeros(num_topics)
        for word in range(
            block * len(counts) // num_blocks, (block + 1) * len(counts) // num_blocks
        ):
            for k in range(num_topics):
                shape, stream = counts[word, k] + eta, substream(key, word * num_topics + k)
                drawn = _small_gamma(shape, stream) if shape < 1 else _large_gamma(shape, stream)
                weights[word, k] = drawn + MIN_WEIGHT
                sums[k] += drawn + MIN_WEIGHT
        for k in range(num_topics):
            totals[block, k] = sums[k]


@compiled
def _open_uniform(stream: Any, counter: int) -> float:
    return np.float64(uniform(stream, counter)) + 2.0**-25


@compiled
def _small_gamma(shape: float, stream: Any) -> float:
    """Algorithm GS of Ahrens and Dieter, for a shape below 1."""
    bound, counter = 1 + shape / math.e, 0
    while True:
        p, u = bound * _open_uniform(stream, counter), _open_uniform(stream, counter + 1)
        if p <= 1:
            x = math.exp(math.log(p) / shape)
            if u <= 1 - x or u <= math.exp(-x):
                return x
        else:
            x = -math.log((bound - p) / shape)
            if u <= x ** (shape - 1):
                return x
        counter += 2


@compiled
def _large_gamma(shape: float, stream: Any) -> float:
    """The method of Marsaglia and Tsang, for a shape of 1 or more."""
    d, counter = shape - 1 / 3, 0
    while True:
        radius = math.sqrt(-2 * math.log(_open_uniform(stream, counter)))
        normal = radius * math.cos(2 * math.pi * _open_uniform(stream, counter + 1))
        v, u = (1 + normal / math.sqrt(9 * d)) ** 3, _open_uniform(stream, counter + 2)
        if v > 0 and math.log(u) < normal**2 / 2 + d * (1 - v + math.log(v)):
            return d * v
        counter += 3
