"""The loops over a batch's cells, each fused into one pass for the CPU.

Every function here has a twin in tensor operations, which other devices and precisions use, and
to which a test holds it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from pyrotopics.compiled import compiled, inlined
from pyrotopics.compiled.lanes import WIDTH, lane, load, running_sum, splat, store
from pyrotopics.compiled.tables import Table, maximum, total, zero_row


class Words(NamedTuple):
    """Document d has the cells from `offsets[d]` to `offsets[d + 1]`.

    Attributes:
        offsets: int64.
        count: each cell's tokens, float32.
        row: each cell's row in a table of likelihoods, int32.
    """

    offsets: np.ndarray
    count: np.ndarray  # type: ignore[assignment]  # it hides a method of tuples
    row: np.ndarray


def products(
    shares: np.ndarray, document: np.ndarray, table: np.ndarray, row: np.ndarray
) -> np.ndarray:
    """`(shares[document] * table[row]).sum(-1)`."""
    result = np.empty(len(row), float32)
    _products(shares, document, table, row, result)
    return result


@compiled
def _products(
    shares: np.ndarray, document: np.ndarray, table: np.ndarray, row: np.ndarray, result: np.ndarray
) -> None:
    size = table.shape[1]
    whole = size - size % WIDTH
    for cell in range(len(row)):
        d, r, sums = document[cell], row[cell], splat(0)
        for block in range(0, whole, WIDTH):
            sums = sums + load(shares, d * size + block) * load(table, r * size + block)
        product = lane(running_sum(sums), WIDTH - 1)
        for k in range(whole, size):
            product += shares[uint64(d), uint64(k)] * table[uint64(r), uint64(k)]
        result[cell] = product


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
        for step in range(steps + 1):
            rate, counts = step_size if step else float32(1), zero_row(likelihood)
            for cell in range(size):
                others = maximum(guess - weights[cell], prior) if step else guess
                joint = others * likelihood[row[uint64(first + cell)]]
                weight = joint * (rate / total(joint))
                if rate < 1:
                    weight += (float32(1) - rate) * weights[cell]
                weights[cell] = weight
                counts += count[uint64(first + cell)] * weight
            guess = counts + prior
        by_document[document] = counts
        for cell in range(size):
            by_row[row[uint64(first + cell)]] += multiple[uint64(first + cell)] * weights[cell]


def logit_steps(words: Words, tables: list[Table], constants: np.ndarray, steps: int) -> None:
    """The steps of `shares.logistic_normal.infer_logits`, one document at a time.

    Args:
        words: the documents' observations.
        tables: their likelihoods; the contrast; and by document the pull at zero, the log shares,
            which are updated, and the shares at the start, which give way to the counts' variance.
        constants: the precision's diagonal and the sums of its absolute rows, (2, K).
        steps: how many to take.
    """
    size = constants.shape[1]
    own, weights = Table(3, size), Table(np.diff(words.offsets).max(initial=0), size)
    own.padded[:] = 1  # so that the padding divides by no zero
    own.values[:2] = constants
    _logit_steps(*words, *tables, own, weights, size, steps)


@compiled
def _logit_steps(
    offsets: np.ndarray,
    count: np.ndarray,
    row: np.ndarray,
    likelihood: Table,
    contrast: Table,
    at_eta: Table,
    log_shares: Table,
    by_document: Table,
    own: Table,
    weights: Table,
    num_topics: int,
    steps: int,
) -> None:
    """The last row of `own` serves to read a row's single values."""
    for document in range(len(offsets) - 1):
        first, size = offsets[document], offsets[document + 1] - offsets[document]
        shares, length = by_document[document], float32(0)
        for cell in range(size):
            weights[cell], length = zero_row(weights), length + count[uint64(first + cell)]
        for _ in range(steps):
            expected, counts = length * shares, zero_row(weights)
            variance = 1 / (own[0] + expected)
            for cell in range(size):
                factor = _exp_of_minus(weights[cell] * variance)
                weights[cell] = factor * shares * likelihood[row[uint64(first + cell)]]
            for cell in range(size):
                weights[cell] = weights[cell] * (float32(1) / total(weights[cell]))
                counts += count[uint64(first + cell)] * weights[cell]
            pull, own[2] = at_eta[document] * -1, log_shares[document] - 0.5 * variance
            for k in range(num_topics):
                pull += own[2, k] * contrast[k]
            damping = own[1] * (1 + 0.5 * variance * variance * expected) + maximum(pull, 0)
            own[2] = ratio = (counts - pull + damping) / (expected + damping)
            for k in range(num_topics):
                log_shares[document, k] += math.log(own[2, k])
            shares = shares * ratio / total(shares * ratio)
        spread = zero_row(weights)
        for cell in range(size):
            spread += count[uint64(first + cell)] * weights[cell] * (1 - weights[cell])
        by_document[document] = spread


@inlined
def _exp_of_minus(row):  # type: ignore[no-untyped-def]
    """Five terms of the series at a 32nd of the value, squared five times. It stops at exp(-30)."""
    x = maximum(row * (-1 / 32), -30 / 32)
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24))))
    for _ in range(5):
        value = value * value
    return value
