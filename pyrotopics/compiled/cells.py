"""The loops over a batch's cells, each fused into one pass for the CPU.

Every function here has a twin in tensor operations, which other devices and precisions use, and
to which a test holds it.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from pyrotopics.compiled import compiled, inlined
from pyrotopics.compiled.lanes import WIDTH, lane, load, running_sum, splat, store
from pyrotopics.compiled.lanes import maximum as lanes_maximum
from pyrotopics.compiled.tables import Table, maximum, total, zero_row


class Words(NamedTuple):
    """Document d has the cells from `offsets[d]` to `offsets[d + 1]`.

    Attributes:
        offsets: int64.
        count: each cell's tokens, float32.
        row: each cell's row in a table of likelihoods, int32.
    """

    offsets: np.ndarray
    count: np.ndarray
    row: np.ndarray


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
        product = _total(sums)
        for k in range(whole, size):
            product += shares[uint64(d), uint64(k)] * table[uint64(r), uint64(k)]
        result[cell] = product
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


def cvb0(
    words: Words,
    likelihood: Table,
    alpha: Table,
    by_document: Table,
    by_row: Table,
    multiple: np.ndarray,
    steps: int,
    step_size: float,
) -> None:
    """The steps of `shares.cvb0.responsibilities`, which are held for one document at a time.

    `alpha` has one row, or one for each document. `by_document` brings the guess at the shares,
    and gets the expected counts. A cell adds `multiple` times its probabilities to `by_row`.
    """
    weights = Table(np.diff(words.offsets).max(initial=0), alpha.values.shape[1])
    tables = likelihood, alpha, by_document, by_row, weights
    _cvb0(*words, *tables, len(alpha.values) > 1, multiple, steps, float32(step_size))


@compiled
def _cvb0(
    offsets: np.ndarray,
    count: np.ndarray,
    row: np.ndarray,
    likelihood: Table,
    alpha: Table,
    by_document: Table,
    by_row: Table,
    weights: Table,
    has_own_alpha: bool,
    multiple: np.ndarray,
    steps: int,
    step_size: float,
) -> None:
    for document in range(len(offsets) - 1):
        first, size = offsets[document], offsets[document + 1] - offsets[document]
        prior, guess = alpha[document if has_own_alpha else 0], by_document[document]
        counts = zero_row(likelihood)
        for cell in range(size):
            joint = guess * likelihood[row[uint64(first + cell)]]
            weights[cell] = joint * (float32(1) / total(joint))
            counts += count[uint64(first + cell)] * weights[cell]
        for _ in range(steps):
            before, counts = counts, zero_row(likelihood)
            for cell in range(size):
                others = maximum(before - weights[cell], 0)
                joint = (others + prior) * likelihood[row[uint64(first + cell)]]
                weights[cell] = (1 - step_size) * weights[cell] + joint * (step_size / total(joint))
                counts += count[uint64(first + cell)] * weights[cell]
        by_document[document] = counts
        for cell in range(size):
            by_row[row[uint64(first + cell)]] += multiple[uint64(first + cell)] * weights[cell]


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
    x, one = lanes_maximum(lanes * splat(-1 / 32), splat(-30 / 32)), splat(1)
    value = one + x * (one + x * (splat(1 / 2) + x * (splat(1 / 6) + x * splat(1 / 24))))
    for _ in range(5):
        value = value * value
    return value
