"""DSNTM's likelihood of citations: Eq. 28 to 33 of Miyamoto et al. (2023)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from pyro.distributions import TorchDistribution, constraints
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

_MIN_SHARE = 1e-12  # a citation of a document must never be impossible
_MAX_GATHERED = 2**22  # numbers


@dataclass(frozen=True)
class Citable:
    """Every document that could be cited.

    Attributes:
        shares: theta of each, (corpus, K).
        period: the period of each, (corpus,).
        totals: the sum of `shares` in each period, (periods, K).
    """

    shares: Tensor
    period: Tensor
    totals: Tensor

    def paper_shares(self, rows: Tensor) -> Tensor:
        """Eq. 32: the chance that each topic of a document's period picks it, (rows, K)."""
        totals = self.totals.index_select(0, self.period.index_select(0, rows))
        return self.shares.index_select(0, rows) / totals.to(self.shares.dtype)


class CitationCache(nn.Module):
    """The latest shares of every document, so that a step needs only its own batch's.

    They start even, are up to an epoch old, and pass no gradient to the cited side.
    """

    period: Tensor

    def __init__(self, period: np.ndarray, num_periods: int, num_topics: int) -> None:
        super().__init__()
        self.register_buffer("period", torch.tensor(period, dtype=torch.int64), persistent=False)
        self.shares = nn.Buffer(torch.full((len(period), num_topics), 1 / num_topics))
        # Updated by differences, whose rounding errors would pile up in single precision.
        sizes = torch.bincount(self.period, minlength=num_periods)
        self.totals = nn.Buffer(sizes.double().outer(self.shares[0].double()))

    def citable(self) -> Citable:
        return Citable(self.shares, self.period, self.totals)

    def update(self, rows: Tensor, shares: Tensor) -> None:
        """Replace the shares of these distinct rows."""
        shares = shares.detach().clamp(min=_MIN_SHARE)
        change = shares.double() - self.shares.index_select(0, rows).double()
        self.totals.index_add_(0, self.period.index_select(0, rows), change)
        self.shares.index_copy_(0, rows, shares)

    def fill(self, shares: Tensor) -> None:
        """Replace the shares of all documents."""
        for rows in torch.arange(len(shares), device=shares.device).split(2**16):
            self.update(rows, shares.index_select(0, rows))


class Citations(TorchDistribution):
    """Each reference of document d is drawn in three steps.

        topic ~ Categorical(shares[d])
        source_period, source_topic ~ Categorical(attention[period[d], topic])
        cited ~ Categorical(phi[source_period, source_topic])

    A value is an integer tensor of shape (2, links): the citing document's position among
    `shares`, in rising order, and the cited document's row in the corpus. The cost grows with the
    links, not with the pairs of documents.

    Args:
        shares: theta of the citing documents, (documents, K).
        period: their periods, (documents,).
        num_links: how many references each has, (documents,).
        attention: (periods, K, window, K), by the number of periods that lie between.
        citable: the documents that they can cite.
    """

    arg_constraints: ClassVar = {}  # type: ignore[misc]
    support = constraints.nonnegative_integer

    def __init__(
        self, shares: Tensor, period: Tensor, num_links: Tensor, attention: Tensor, citable: Citable
    ) -> None:
        self.shares, self.period, self.num_links = shares, period, num_links
        self.attention, self.citable = attention, citable
        super().__init__(period.shape, citable.period.shape, validate_args=False)

    def expand(self, batch_shape: Sequence[int], _instance: object = None) -> Self:
        """A plate asks for this even when nothing changes. A sparse value has no further axes."""
        if tuple(batch_shape) != self.batch_shape:
            raise ValueError(
                f"Citations has one axis, of documents, and cannot expand to {tuple(batch_shape)}. "
                "Draw particles one at a time: vectorize_particles=False, or parallel=False."
            )
        return self

    def log_prob(self, value: Tensor) -> Tensor:
        """The log probability of each document's references, in one fixed order."""
        citing = value[0]
        likelihood = link_likelihood(value, self.period, self.attention, self.citable)
        probability = (likelihood * self.shares.index_select(0, citing)).sum(-1)
        terms = probability.log() * is_counted(value, self.num_links)
        return probability.new_zeros(self.batch_shape).index_add(0, citing, terms)

    @torch.no_grad()
    def sample(self, sample_shape: torch.Size = torch.Size()) -> Tensor:  # type: ignore[override]  # noqa: B008
        if sample_shape:
            draws = [self.sample() for _ in range(torch.Size(sample_shape).numel())]
            return torch.stack(draws).unflatten(0, sample_shape)
        citing = torch.repeat_interleave(self.num_links)
        topic = self.shares[citing].multinomial(1).squeeze(-1)
        sources = self.attention[self.period[citing], topic].flatten(1).multinomial(1).squeeze(-1)
        cited, size = torch.empty_like(citing), self.shares.shape[-1]
        sources = (self.period[citing] - 1 - sources // size) * size + sources % size
        for source in sources.unique():
            source_period, source_topic = divmod(int(source), size)
            weights = self.citable.shares[:, source_topic] * (self.citable.period == source_period)
            is_chosen = sources == source
            cited[is_chosen] = weights.multinomial(int(is_chosen.sum()), replacement=True)
        return torch.stack([citing, cited])


def is_counted(links: Tensor, num_links: Tensor) -> Tensor:
    """False for the links after each document's own, which only pad a batch."""
    citing = links[0].contiguous()
    place = torch.arange(len(citing), device=links.device) - torch.searchsorted(citing, citing)
    return place < num_links.index_select(0, citing)


def link_likelihood(links: Tensor, period: Tensor, attention: Tensor, citable: Citable) -> Tensor:
    """Eq. 33 for each citing topic: the probability of each link's cited document, (links, K)."""
    citing, cited = links
    num_topics, window = attention.shape[1:3]
    own = period.index_select(0, citing)
    pair = own * window + (own - citable.period.index_select(0, cited)).abs() - 1
    by_source, paper_shares = attention.permute(0, 2, 3, 1), citable.paper_shares(cited)
    if len(pair) * num_topics**2 <= _MAX_GATHERED:  # whose gradient needs no sort
        blocks = by_source.flatten(0, 1).index_select(0, pair)
        return (paper_shares.unsqueeze(1) @ blocks).squeeze(1)
    rows = pair.unsqueeze(-1) * num_topics + torch.arange(num_topics, device=pair.device)
    table = by_source.reshape(-1, num_topics)
    return embedding_bag(rows, table, per_sample_weights=paper_shares, mode="sum")
