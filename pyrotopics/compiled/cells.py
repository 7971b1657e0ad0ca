"""The loops over a batch's cells, each fused into one pass for the CPU.

Every function here has a twin in tensor operations, which other devices and precisions use, and
to which a test holds it.
"""

import numpy as np
from numpy import float32, uint64

from pyrotopics.compiled import compiled, inlined
from pyrotopics.compiled.lanes import WIDTH, lane, load, maximum, running_sum, splat, store


@compiled
def products(
    shares: np.ndarray, document: np.ndarray, table: np.ndarray, row: np.ndarray
) -> np.ndarray:
    """`(shares[document] * table[row]).sum(-1)`."""
    size, result = table.shape[1], np.empty(len(row), float32)
    whole = size - size % WIDTH
    for cell in range(len(row)):
        d, r, sums = document[cell], row[cell], splat(0)
        for block in range(0, whole, WIDTH):
            sums = sums + load(shares, d * size + block) * load(table, r * size + block)
        total = _total(sums)
        for k in range(whole, size):
            total += shares[uint64(d), uint64(k)] * table[uint64(r), uint64(k)]
        result[cell] = total
    return result


@compiled
def add_rows(
    target: np.ndarray, to: np.ndarray, source: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> None:
    """`target[to] += weights[:, None] * source[rows]`, in order."""
    size = target.shape[1]
    whole = size - size % WIDTH
    for cell in range(len(rows)):
        t, r, weight = to[cell], rows[cell], weights[cell]
        for block in range(0, whole, WIDTH):
            added = splat(weight) * load(source, r * size + block)
            store(target, t * size + block, load(target, t * size + block) + added)
        for k in range(whole, size):
            target[uint64(t), uint64(k)] += weight * source[uint64(r), uint64(k)]


@compiled
def dirichlet_steps(
    offsets: np.ndarray,
    count: np.ndarray,
    likelihood: np.ndarray,
    weights: np.ndarray,
    alpha: np.ndarray,
    steps: int,
    step_size: float,
    least: float,
) -> None:
    """The steps of `DirichletShares.responsibilities`. Tables are padded to whole lanes."""
    width = alpha.shape[1]
    total, update = np.zeros(width, float32), np.zeros(width, float32)
    for document in range(len(alpha)):
        cells = range(offsets[document], offsets[document + 1])
        for _ in range(steps):
            for block in range(0, width, WIDTH):
                sums = load(alpha, document * width + block)
                for cell in cells:
                    sums = sums + splat(count[uint64(cell)]) * load(weights, cell * width + block)
                store(total, block, sums)
            for cell in cells:
                sums = splat(0)
                for block in range(0, width, WIDTH):
                    others = load(total, block) - load(weights, cell * width + block)
                    joint = maximum(others, splat(least)) * load(likelihood, cell * width + block)
                    store(update, block, joint)
                    sums = sums + joint
                scale = splat(float32(step_size) / _total(sums))
                for block in range(0, width, WIDTH):
                    kept = splat(1 - step_size) * load(weights, cell * width + block)
                    store(weights, cell * width + block, kept + scale * load(update, block))


@compiled
def logistic_step(
    offsets: np.ndarray,
    count: np.ndarray,
    likelihood: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    variance: np.ndarray,
) -> np.ndarray:
    """One update of the weights in `infer_logits`, and its counts. Tables are padded likewise."""
    width, counts = shares.shape[1], np.zeros(shares.shape, float32)
    for document in range(len(shares)):
        own = document * width
        for cell in range(offsets[document], offsets[document + 1]):
            first, sums = cell * width, splat(0)
            for block in range(0, width, WIDTH):
                factor = _exp_of_minus(load(weights, first + block) * load(variance, own + block))
                joint = factor * load(shares, own + block) * load(likelihood, first + block)
                store(weights, first + block, joint)
                sums = sums + joint
            scale, tokens = splat(float32(1) / _total(sums)), splat(count[uint64(cell)])
            for block in range(0, width, WIDTH):
                weight = load(weights, first + block) * scale
                store(weights, first + block, weight)
                store(counts, own + block, load(counts, own + block) + tokens * weight)
    return counts


@inlined
def _total(lanes):  # type: ignore[no-untyped-def]
    return lane(running_sum(lanes), WIDTH - 1)


@inlined
def _exp_of_minus(lanes):  # type: ignore[no-untyped-def]
    """Five terms of the series at a 32nd of the value, squared five times. It stops at exp(-30)."""
    x, one = maximum(lanes * splat(-1 / 32), splat(-30 / 32)), splat(1)
    value = one + x * (one + x * (splat(1 / 2) + x * (splat(1 / 6) + x * splat(1 / 24))))
    for _ in range(5):
        value = value * value
    return value
