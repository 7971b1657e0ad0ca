"""The loops over the cells of documents, each fused into one pass."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, int64, uint64

from pyrotopics.ops.cpu.compiling import compiled, inlined
from pyrotopics.ops.cpu.lanes import WIDTH, lane, load, running_sum, splat, store
from pyrotopics.ops.cpu.tables import Table, invert_totals, maximum, total, zero_row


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
    sums: Table,
    places: np.ndarray,
    multiples: np.ndarray,
    steps: int,
    step_size: float,
) -> None:
    """The steps of `ops.responsibilities`, whose weights are held for one document at a time.

    `alpha` has one row, or one for each document. `by_document` brings the guess at the shares,
    and gets the expected counts. Unless `places` is empty, each cell adds its multiple of its
    probabilities to that row of `sums`.
    """
    size = np.diff(words.offsets).max(initial=0) + 8  # their totals are taken eight at a time
    weights, earlier = (Table(size, alpha.values.shape[1]) for _ in range(2))
    _cvb0(
        *words, likelihood, alpha, len(alpha.values) > 1, by_document, sums, places, multiples,
        steps, float32(step_size), weights, earlier, np.empty(size, float32),
    )  # fmt: skip


@compiled
def _cvb0(
    offsets: np.ndarray,
    count: np.ndarray,
    row: np.ndarray,
    likelihood: Table,
    alpha: Table,
    is_alpha_by_document: bool,
    by_document: Table,
    sums: Table,
    places: np.ndarray,
    multiples: np.ndarray,
    steps: int,
    step_size: float,
    weights: Table,
    earlier: Table,
    scale: np.ndarray,
) -> None:
    """A cell's probabilities are `scale[cell] * weights[cell]`.

    Each loop is kept short, since the CPU overlaps only a few turns of a long one.
    """
    for document in range(len(offsets) - 1):
        first, size = uint64(offsets[document]), uint64(offsets[document + 1] - offsets[document])
        prior, guess = alpha[document if is_alpha_by_document else 0], by_document[document]
        counts = zero_row(likelihood)
        for step in range(steps + 1):
            is_damped = step > 0 and step_size < 1
            if is_damped:
                for cell in range(size):
                    earlier[cell] = (float32(1) - step_size) * scale[cell] * weights[cell]
            if step == 0:
                for cell in range(size):
                    weights[cell] = guess * likelihood[row[first + cell]]
            else:
                for cell in range(size):
                    others = maximum(guess - scale[cell] * weights[cell], prior)
                    weights[cell] = others * likelihood[row[first + cell]]
            for eight in range(0, int64(size), 8):
                invert_totals(weights, eight, step_size if is_damped else float32(1), scale)
            if is_damped:
                for cell in range(size):
                    weights[cell], scale[cell] = scale[cell] * weights[cell] + earlier[cell], 1
            counts = zero_row(likelihood)
            for cell in range(size):
                counts += count[first + cell] * scale[cell] * weights[cell]
            guess = counts + prior
        by_document[document] = counts
        if len(places):
            for cell in range(size):
                sums[places[first + cell]] += multiples[first + cell] * scale[cell] * weights[cell]


def logit_steps(words: Words, tables: list[Table], constants: np.ndarray, steps: int) -> None:
    """The steps of `ops.logit_steps`, one document at a time.

    Args:
        words: the documents' observations.
        tables: their likelihoods; the contrast; and by document the pull at zero, the log shares,
            which are updated, and the shares at the start, which give way to the counts' variance.
        constants: the precision's diagonal and the sums of its absolute rows, (2, K).
        steps: how many to take.
    """
    size = constants.shape[1]
    by_topic, weights = Table(3, size), Table(np.diff(words.offsets).max(initial=0), size)
    by_topic.padded[:] = 1  # so that the padding divides by no zero
    by_topic.values[:2] = constants
    _logit_steps(*words, *tables, by_topic, weights, size, steps)


@compiled
def _logit_steps(
    offsets: np.ndarray,
    count: np.ndarray,
    row: np.ndarray,
    likelihood: Table,
    contrast: Table,
    pull_at_mean: Table,
    log_shares: Table,
    by_document: Table,
    by_topic: Table,
    weights: Table,
    num_topics: int,
    steps: int,
) -> None:
    """The last row of `by_topic` serves to read a row's single values."""
    for document in range(len(offsets) - 1):
        first, size = offsets[document], offsets[document + 1] - offsets[document]
        shares, length = by_document[document], float32(0)
        for cell in range(size):
            weights[cell], length = zero_row(weights), length + count[uint64(first + cell)]
        for _ in range(steps):
            expected, counts = length * shares, zero_row(weights)
            variance = 1 / (by_topic[0] + expected)
            for cell in range(size):
                factor = _exp_of_minus(weights[cell] * variance)
                weights[cell] = factor * shares * likelihood[row[uint64(first + cell)]]
            for cell in range(size):
                weights[cell] = weights[cell] * (float32(1) / total(weights[cell]))
                counts += count[uint64(first + cell)] * weights[cell]
            pull, by_topic[2] = pull_at_mean[document] * -1, log_shares[document] - 0.5 * variance
            for k in range(num_topics):
                pull += by_topic[2, k] * contrast[k]
            damping = by_topic[1] * (1 + 0.5 * variance * variance * expected) + maximum(pull, 0)
            by_topic[2] = ratio = (counts - pull + damping) / (expected + damping)
            for k in range(num_topics):
                log_shares[document, k] += math.log(by_topic[2, k])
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
