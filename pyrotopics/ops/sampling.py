"""The operations of the samplers: draw each token's topic, count, and draw random numbers.

A draw depends on its `key` and its place alone, so threads change no result. The sweep and its
counts need compiled code, which `devices.has_kernels` tells of.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyrotopics.ops import devices, reference
from pyrotopics.ops.counts import SparseCounts, Tokens
from pyrotopics.ops.devices import CPU, backend, kernels_of
from pyrotopics.ops.workers import ALONE, Workers

# Under fixed topics a document forgets its start within a few sweeps.
_WARMUP, _THIN = 8, 2
_OVERWHELMING = 1e9  # a concentration beside which a document's own tokens count for nothing
_MIN_PROBABILITY = 1e-12  # so that every word has some topic


def new_key(rng: np.random.Generator) -> np.uint64:
    """A key from which an operation derives its random numbers."""
    return rng.integers(2**64, dtype=np.uint64)


def sweep(
    tokens: Tokens,
    table: Tensor,
    alpha: Tensor,
    alpha_row: Tensor,
    key: Any,
    tilts: Tensor | None = None,
    counts: Tensor | None = None,
    workers: Workers = ALONE,
) -> None:
    """Draw each token's topic in turn, given the topics, with the shares integrated out.

    Its weights are `table[word] * (alpha[alpha_row[d]] + the other tokens of d) * tilts[d]`.

    Args:
        tokens: only the documents in their `order` are swept.
        alpha: the Dirichlet priors of the shares, (priors, K).
        alpha_row: which of them each document has, int32.
        tilts: further factors, (documents, K).
        counts: the result of `word_counts`, which is kept up to date.
    """
    kernels, num_topics = kernels_of(table.device), alpha.shape[1]
    width = kernels.table_width(num_topics)
    table, alpha = _padded(table, width), _padded(alpha, width)
    tilts = None if tilts is None else _padded(tilts, width)
    kernels.sweep(tokens, table, alpha, alpha_row, key, tilts, counts, num_topics, workers)


def word_counts(tokens: Tokens, num_words: int, num_topics: int) -> Tensor:
    """Tokens by word and topic, int32. Past column K come the zeros that `sweep` wants."""
    width = kernels_of(tokens.word.device).table_width(num_topics)
    return pair_counts(tokens.word, tokens.topic, (num_words, width))


def pair_counts(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Tensor:
    """How often each pair of row and column comes up, int32."""
    return kernels_of(rows.device).pair_counts(rows, columns, shape)


def topic_counts(tokens: Tokens, num_topics: int) -> Tensor:
    """Tokens by document and topic, float32."""
    return kernels_of(tokens.word.device).topic_counts(tokens, num_topics)


def table_counts(tokens: Tokens, alpha: Tensor, alpha_row: Tensor, key: Any) -> Tensor:
    """Draws of `CRT(n[d, k], alpha[alpha_row[d], k])`, summed by row of `alpha`: int32.

    CRT(n, a) counts the tables that n customers open in a Chinese restaurant of concentration a.
    """
    kernels, num_topics = kernels_of(alpha.device), alpha.shape[1]
    alpha = _padded(alpha, kernels.table_width(num_topics))
    return kernels.table_counts(tokens, alpha, alpha_row, key)[:, :num_topics]


def restaurant_tables(customers: np.ndarray, concentration: np.ndarray, key: Any) -> np.ndarray:
    """A draw of `CRT(customers, concentration)` for each entry of two small arrays on the host."""
    tables = kernels_of(CPU).counting.restaurant_tables(
        customers.ravel(), concentration.ravel(), key
    )
    return tables.reshape(customers.shape)


def tokens_under(
    counts: SparseCounts, table: Tensor, shares: Tensor, row: Tensor, rng: np.random.Generator
) -> Tokens:
    """The tokens, each in a topic drawn in proportion to `table[word] * shares[row[d]]`."""
    tokens = counts.tokens()
    sweep(tokens, table, shares * _OVERWHELMING, row, new_key(rng))
    return tokens


def draw_shares(
    counts: SparseCounts,
    table: Tensor,
    alpha: Tensor,
    start: Tensor,
    num_draws: int,
    rng: np.random.Generator,
) -> Tensor:
    """Posterior draws of Dirichlet shares under fixed topics, (draws, documents, K).

    Args:
        alpha: each document's prior, (documents, K).
        start: shares from which the tokens' first topics are drawn, (documents, K).
    """
    device, num_topics = table.device, alpha.shape[1]
    if not devices.has_kernels(device):
        on_host = table.cpu(), alpha.cpu(), start.cpu()
        return draw_shares(counts.to(CPU), *on_host, num_draws, rng).to(device)
    width = kernels_of(device).table_width(num_topics)
    table = _padded(table.clamp(min=_MIN_PROBABILITY), width)
    row = torch.arange(len(counts), dtype=torch.int32, device=device)
    tokens = tokens_under(counts, table, start, row, rng)
    draws = alpha.new_empty(num_draws, *alpha.shape)
    for number, draw in enumerate(draws):
        for _ in range(_THIN if number else _WARMUP):
            sweep(tokens, table, alpha, row, new_key(rng))
        concentration = alpha + topic_counts(tokens, num_topics)
        weights = gamma(concentration, new_key(rng)) * (concentration > 0)
        draw.copy_(weights / weights.sum(1, keepdim=True).clamp(min=reference.MIN_GAMMA))
    return draws


def gamma(shapes: Tensor, key: Any, workers: Workers = ALONE) -> Tensor:
    """Draws of Gamma(shape, 1), which are at least `reference.MIN_GAMMA`."""
    return backend(shapes).gamma(shapes, key, workers)


def uniform(shape: tuple[int, ...], rng: np.random.Generator, device: torch.device) -> Tensor:
    """float32 draws in [0, 1)."""
    if devices.is_gpu(device):
        return reference.uniform(shape, rng, device)
    return torch.from_numpy(rng.random(shape, np.float32))


def binomial(count: Tensor, chance: float, rng: np.random.Generator) -> Tensor:
    """How many of each `count` tokens are kept if each is with this chance, as float32."""
    if devices.is_gpu(count.device):
        return reference.binomial(count, chance, rng)
    return torch.from_numpy(rng.binomial(count.long().numpy(), chance)).float()


def _padded(values: Tensor, width: int) -> Tensor:
    """Contiguous, with columns of zeros up to `width`."""
    if values.shape[1] < width:
        values = torch.nn.functional.pad(values, (0, width - values.shape[1]))
    return values.contiguous()
