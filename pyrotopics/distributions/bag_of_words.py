"""The likelihood that every model shares."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import torch
from pyro.distributions import TorchDistribution, constraints
from torch import Tensor

from pyrotopics import ops


class BagOfWords(TorchDistribution):
    """`words[d] ~ Multinomial(lengths[d], shares[d] @ topics[period[d]])`, over sparse counts.

    A value is an integer tensor of shape (3, cells) whose rows are document, word and count.
    Only those cells are touched: no tensor of documents by words is ever formed.

    Args:
        shares: theta, of shape (documents, K).
        topics: beta, of shape (K, V), or (periods, K, V) if words change over time. It is
            fastest as the transpose of a contiguous (..., V, K) tensor.
        lengths: tokens in each document, of shape (documents,).
        period: each document's index into the first axis of changing `topics`.
    """

    arg_constraints: ClassVar = {}  # type: ignore[misc]
    support = constraints.nonnegative_integer

    def __init__(
        self, shares: Tensor, topics: Tensor, lengths: Tensor, period: Tensor | None = None
    ) -> None:
        if topics.dim() == 3 and len(topics) > 1 and period is None:
            raise ValueError("Topics that change over time need each document's period.")
        self.shares, self.topics, self.lengths, self.period = shares, topics, lengths, period
        super().__init__(lengths.shape, topics.shape[-1:], validate_args=False)

    def expand(self, batch_shape: Sequence[int], _instance: object = None) -> Self:
        """A plate asks for this even when nothing changes. A sparse value has no further axes."""
        if tuple(batch_shape) != self.batch_shape:
            raise ValueError(
                f"BagOfWords has one axis, documents, and cannot expand to {tuple(batch_shape)}. "
                "Draw particles one at a time: vectorize_particles=False, or parallel=False."
            )
        return self

    def log_prob(self, value: Tensor) -> Tensor:
        """Each document's multinomial log probability, the coefficient included."""
        return self.token_log_prob(value) + log_orderings(value, self.lengths)

    def token_log_prob(self, value: Tensor) -> Tensor:
        """The log probability of each document's tokens in one fixed order."""
        document, _, count = value
        table, row = _word_rows(self.topics, value, self.period)
        probability = ops.cell_products(self.shares, document, table, row)
        totals = probability.new_zeros(self.batch_shape)
        return totals.index_add(0, document, torch.xlogy(count, probability))

    @torch.no_grad()
    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Draw counts. There is a cell for each token; spare cells have count 0."""
        if sample_shape:
            draws = [self.sample() for _ in range(torch.Size(sample_shape).numel())]
            return torch.stack(draws).unflatten(0, sample_shape)
        document = torch.repeat_interleave(self.lengths.long())
        row = _draw_from_rows(self.shares, document)
        if self.period is not None and self.topics.dim() == 3 and len(self.topics) > 1:
            row += self.period[document] * self.shares.shape[-1]
        word = _draw_from_rows(self.topics.flatten(0, -2), row)

        num_words = self.event_shape[0]
        cell, count = torch.unique(document * num_words + word, return_counts=True)
        value = torch.stack([cell // num_words, cell % num_words, count])
        return torch.nn.functional.pad(value, (0, len(document) - len(cell)))


def cell_likelihood(topics: Tensor, words: Tensor, period: Tensor | None = None) -> Tensor:
    """The probability of each cell's word under each topic, of shape (cells, K)."""
    table, row = _word_rows(topics, words, period)
    return table.index_select(0, row)


def log_orderings(words: Tensor, lengths: Tensor) -> Tensor:
    """The log of each document's multinomial coefficient."""
    document, _, count = words
    repeats = torch.lgamma(count.to(lengths.dtype) + 1)
    return torch.lgamma(lengths + 1).index_add(0, document, -repeats)


def _word_rows(topics: Tensor, words: Tensor, period: Tensor | None) -> tuple[Tensor, Tensor]:
    """The topics as a table of (periods x V, K), and each cell's row in it."""
    document, row, _ = words
    if period is not None and topics.dim() == 3 and len(topics) > 1:
        row = row + period.index_select(0, document) * topics.shape[-1]
    return topics.mT.reshape(-1, topics.shape[-2]).contiguous(), row


def _draw_from_rows(weights: Tensor, rows: Tensor) -> Tensor:
    """One categorical draw from `weights[row]` for each row, by one search of stacked CDFs."""
    cumulative = weights.double().cumsum(-1)
    stacked = cumulative / cumulative[:, -1:] + torch.arange(len(weights)).to(cumulative)[:, None]
    target = rows + torch.rand(len(rows), dtype=torch.float64, device=rows.device)
    width = weights.shape[-1]
    found = torch.searchsorted(stacked.flatten(), target, right=True)
    return (found - rows * width).clamp(max=width - 1)
