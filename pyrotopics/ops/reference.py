"""Every operation in plain torch, for any device and precision. The others are held to these.

`ops` documents them. Each sum is taken in one order, so that a GPU repeats its results.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from pyrotopics.ops import devices
from pyrotopics.ops.counts import SparseCounts
from pyrotopics.ops.workers import Workers

MIN_GAMMA = 1e-20  # too small a weight to be drawn; smaller ones lead to slow subnormal floats
MIN_CURVATURE = 1e-12  # of a component in NMF, which is zero past the matrix's rank

Also = Literal["cells", "words"] | None  # what `cvb0` returns beside each document's tokens


class Evidence(NamedTuple):
    """Observations, each of which is explained by one topic drawn from its document's shares.

    Attributes:
        document: the document of each, in rising order, (cells,).
        repeats: how often it was made, (cells,).
        likelihood: its probability under each topic, (cells, K).
    """

    document: Tensor
    repeats: Tensor
    likelihood: Tensor


class LogitPrior(NamedTuple):
    """A normal prior of the logits, in the terms that their steps need.

    Attributes:
        diagonal: of the precision, (K,).
        stiffness: the sums of the precision's absolute rows, (K,).
        contrast: the precision without its part on the logits' common level, (K, K).
        pull_at_mean: each document's prior mean times the contrast, (documents, K).
    """

    diagonal: Tensor
    stiffness: Tensor
    contrast: Tensor
    pull_at_mean: Tensor


def times(counts: SparseCounts, table: Tensor) -> Tensor:
    return _bags(counts.word, counts.offsets, counts.count, table)


def _bags(rows: Tensor, offsets: Tensor, weights: Tensor, table: Tensor) -> Tensor:
    """The weighted sum of `table[rows]` from each offset to the next."""
    if not len(rows):
        return table.new_zeros(len(offsets) - 1, table.shape[1])
    starts, weights = offsets[:-1].to(rows.dtype), weights.to(table.dtype)
    return embedding_bag(rows, table.contiguous(), starts, mode="sum", per_sample_weights=weights)


def products(shares: Tensor, document: Tensor, table: Tensor, row: Tensor) -> Tensor:
    parts = [
        table.index_select(0, rows).mul_(shares.index_select(0, documents)).sum(-1)
        for documents, rows in _in_chunks(table.shape[-1], document, row)
    ]
    return torch.cat(parts)


def add_rows(target: Tensor, to: Tensor, source: Tensor, rows: Tensor, weights: Tensor) -> None:
    """`target[to] += weights[:, None] * source[rows]`."""
    for places, taken, factors in _in_chunks(source.shape[-1], to, rows, weights.unsqueeze(-1)):
        target.index_add_(0, places, source.index_select(0, taken).mul_(factors))


def _in_chunks(num_topics: int, *by_cell: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Views of the same run of cells in each tensor, run after run."""
    size = devices.chunk_cells(num_topics, by_cell[0].device)
    return zip(*(tensor.split(size) for tensor in by_cell), strict=True)


def gram(values: Tensor, mapped: Callable[..., Any]) -> Tensor:
    return values.mT @ values


def weighted_grams(features: Tensor, weights: Tensor) -> Tensor:
    features = features.double()
    return torch.stack([features.T @ (features * column[:, None]) for column in weights.T])


def hals(factor: Tensor, gram: Tensor, target: Tensor, step_size: float) -> Tensor:
    rates = step_size / gram.diagonal(dim1=-2, dim2=-1).clamp(min=MIN_CURVATURE).unsqueeze(-1)
    columns = factor.mT.contiguous()
    gram = rates * gram
    target = rates * target.mT
    for k in range(gram.shape[-1]):
        line = slice(k, k + 1)
        columns[:, line].add_(target[:, line].baddbmm(gram[:, line], columns, alpha=-1)).relu_()
    return columns.mT


def cell_weights(
    counts: SparseCounts, table: Tensor, alpha: Tensor, guess: Tensor, steps: int, step_size: float
) -> tuple[Tensor, Tensor]:
    """The steps of CVB0: each cell's topic probabilities, and each document's tokens by topic."""
    document = counts.document
    likelihood = table.index_select(0, counts.word)
    prior = alpha if len(alpha) == 1 else alpha.index_select(0, document)
    weights = _normalised(guess.index_select(0, document).mul_(likelihood))
    for _ in range(steps):
        others = document_sums(counts, weights).index_select(0, document).sub_(weights).relu_()
        weights.lerp_(_normalised(others.add_(prior).mul_(likelihood)), step_size)
    return weights, document_sums(counts, weights)


def cvb0(
    counts: SparseCounts,
    table: Tensor,
    alpha: Tensor,
    guess: Tensor,
    steps: int,
    step_size: float,
    also: Also,
    cell_weights: Callable[..., tuple[Tensor, Tensor]] = cell_weights,
) -> tuple[Tensor, Tensor | None]:
    """`cell_weights` on runs of documents, so that no table has a row for every cell."""
    if also == "cells":
        weights, by_document = cell_weights(counts, table, alpha, guess, steps, step_size)
        return by_document, weights
    by_document = guess.new_empty(guess.shape)
    by_word = table.new_zeros(table.shape) if also == "words" else None
    runs = counts.row_runs(devices.chunk_cells(table.shape[1], table.device))
    for rows in runs:
        part = counts if len(runs) == 1 else counts.run(rows)
        prior = alpha if len(alpha) == 1 else alpha[rows]
        weights, by_document[rows] = cell_weights(part, table, prior, guess[rows], steps, step_size)
        if by_word is not None:
            words = part.transposed
            by_word += _bags(part.cells_by_word, words.offsets, words.count, weights)
    return by_document, by_word


def document_sums(counts: SparseCounts, values: Tensor) -> Tensor:
    cells = torch.arange(len(values), device=values.device)
    return _bags(cells, counts.offsets, counts.count, values)


def _normalised(weights: Tensor) -> Tensor:
    return weights.mul_(weights.sum(-1, keepdim=True).reciprocal_())


def logit_steps(
    evidence: list[Evidence], prior: LogitPrior, log_shares: Tensor, lengths: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    parts = [_Responsibilities(part, len(log_shares)) for part in evidence]
    for _ in range(steps):
        shares = log_shares.softmax(-1)
        expected = lengths * shares
        variance = (prior.diagonal + expected).reciprocal()
        counts = _summed([part.update(shares, variance) for part in parts])
        logits = log_shares.sub(variance, alpha=0.5)
        pull = torch.addmm(prior.pull_at_mean, logits, prior.contrast, beta=-1)
        damping = prior.stiffness.addcmul(
            prior.stiffness * variance, variance * expected, value=0.5
        )
        # A pull toward the prior adds to one side of the ratio, so that both stay positive.
        damping += pull.relu()
        log_shares = log_shares + ((counts - pull + damping) / (expected + damping)).log()
    return log_shares, _summed([part.count_variance() for part in parts])


class _Responsibilities:
    """The topic probabilities of each observation."""

    def __init__(self, evidence: Evidence, num_documents: int) -> None:
        self.document, repeats, self.likelihood = evidence
        repeats = repeats.to(self.likelihood.dtype)
        self.counts = SparseCounts.with_own_words(self.document, repeats, num_documents)
        self.weights = torch.zeros_like(self.likelihood)

    def update(self, shares: Tensor, variance: Tensor) -> Tensor:
        """Update them, and return each document's expected counts, (documents, K).

        A token raised a logit by about its weight times the logit's variance, which is undone.
        """
        by_cell = self.weights, self.likelihood, self.document
        both = torch.stack([shares.log(), variance], 1)
        for weights, likelihood, document in _in_chunks(shares.shape[-1], *by_cell):
            log_shares, spread = both.index_select(0, document).unbind(1)
            joint = log_shares.addcmul(weights, spread, value=-1).exp_().mul_(likelihood)
            torch.div(joint, joint.sum(-1, keepdim=True), out=weights)
        return times(self.counts, self.weights)

    def count_variance(self) -> Tensor:
        """The variance of each document's counts, (documents, K)."""
        return times(self.counts, self.weights.addcmul(self.weights, self.weights, value=-1))


def _summed(parts: list[Tensor]) -> Tensor:
    return sum(parts[1:], parts[0])


def pair_counts(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Tensor:
    size = shape[0] * shape[1]
    kind = torch.int32 if size < 2**31 else torch.int64  # this has an entry for every token
    pairs = (rows.to(kind) * shape[1]).add_(columns)
    counts = pairs.new_zeros(size, dtype=torch.int32)
    with devices.in_any_order():  # `bincount` would make a GPU wait, for the largest of the pairs
        counts.index_add_(0, pairs, counts.new_ones(1).expand(len(pairs)))
    return counts.view(shape)


def gamma(shapes: Tensor, key: Any, workers: Workers) -> Tensor:
    draws = torch._standard_gamma(shapes, devices.generator(shapes.device, key))
    return draws.clamp_(min=MIN_GAMMA)


def uniform(shape: tuple[int, ...], rng: np.random.Generator, device: torch.device) -> Tensor:
    stream = devices.generator(device, rng.integers(2**63))
    return torch.rand(shape, generator=stream, dtype=torch.float32, device=device)


def binomial(count: Tensor, chance: float, rng: np.random.Generator) -> Tensor:
    stream = devices.generator(count.device, rng.integers(2**63))
    count = count.float()
    return torch.binomial(count, torch.full_like(count, chance), generator=stream)
