"""DSNTM's programs: D-ETM under a structured guide, and the same with citations observed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyro
import scipy.sparse as sp
import torch
import xarray as xr
from numpy.typing import ArrayLike
from pyro.distributions import Normal
from torch import Tensor

from pyrotopics.corpus import Corpus
from pyrotopics.distributions.citations import Citable, Citations, link_likelihood
from pyrotopics.inference.batch import Batch, SparseRows, send
from pyrotopics.inference.logistic_normal_shares import Evidence, LogisticNormalShares
from pyrotopics.inference.posterior import FUTURE_STEPS
from pyrotopics.inference.share_prior import SharePrior, infer_shares, map_documents
from pyrotopics.models.logistic_normal import LogisticNormalProgram, Topics
from pyrotopics.models.options import DynamicModel
from pyrotopics.nn.attention import Recurrence
from pyrotopics.nn.citation_cache import CitationCache
from pyrotopics.nn.decoders import Decoder

_FILLING_STEPS = 4


class StructuredProgram(LogisticNormalProgram):
    """D-ETM under a guide that computes each period from those before, and so can look ahead."""

    num_links = 0

    @torch.no_grad()
    def estimates(self) -> xr.Dataset:
        alpha, attention = self.topic_walk.estimate(extra=FUTURE_STEPS)
        future = alpha[self.num_periods :].cpu().numpy()
        estimates = super().estimates()
        estimates["future_topic_embeddings"] = ("step", "topic", "embedding"), future
        estimates["num_citations_used"] = self.num_links
        if attention is not None:
            axes = ("period", "topic", "source_period", "source_topic")
            estimates["attention"] = axes, attention.cpu().numpy()
        return estimates


class CitingProgram(StructuredProgram):
    """The same, with each document's references as one more observed site.

    The cited documents' shares come from a cache, which `after_step` keeps up to date.

    Args:
        links: rows of citing and cited document, each to an earlier period.
    """

    def __init__(
        self,
        options: DynamicModel,
        corpus: Corpus,
        rho: Decoder,
        network: Recurrence,
        links: np.ndarray,
    ) -> None:
        super().__init__(options, corpus, rho, network)
        self.num_links = len(links)
        cells = (np.ones(len(links), np.int8), tuple(links.T))
        matrix = sp.csr_matrix(cells, shape=(len(corpus), len(corpus)))
        self.references, self.citers = SparseRows(matrix), SparseRows(matrix.T.tocsr())
        self.num_references = np.diff(matrix.indptr).astype(np.int64)
        self.cache = CitationCache(corpus.period_index, self.num_periods, self.num_topics)
        self._latest: tuple[Tensor, Tensor] | None = None

    def batch(self, indices: ArrayLike | None = None) -> Batch:
        """The extras are "links", as `Citations` takes them, and each document's "num_links"."""
        batch, size = super().batch(indices), len(self.documents)
        rows = np.arange(size) if indices is None else torch.as_tensor(indices).cpu().numpy()
        links = self.references.take(rows, self.device)[:2]
        num_links = send(self.num_references[rows], self.device)
        return replace(batch, extras={"links": links, "num_links": num_links})

    def observe(self, batch: Batch, shares: Tensor, topics: Topics) -> None:
        super().observe(batch, shares, topics)
        assert topics.attention is not None
        num_links, citable = batch.extras["num_links"], self.cache.citable()
        citations = Citations(shares, batch.period, num_links, topics.attention, citable)
        pyro.sample("citations", citations, obs=batch.extras["links"])

    def encode(self, batch: Batch, topics: Topics, eta: Tensor) -> Normal:
        logits = super().encode(batch, topics, eta)
        self._latest = batch.indices, logits.loc.detach().softmax(-1)
        return logits

    def evidence(self, batch: Batch, topics: Topics) -> list[Evidence]:
        """A reference tells of its document's shares just as a word does."""
        assert topics.attention is not None
        links, citable = batch.extras["links"], self.cache.citable()
        return [
            *super().evidence(batch, topics),
            _evidence(links, batch, topics.attention, citable),
        ]

    def after_step(self, gather: Callable[[Tensor], Tensor] = lambda values: values) -> None:
        """Put the shares of the guide's latest batch in the cache."""
        if self._latest is not None:
            self.cache.update(*map(gather, self._latest))

    def initialise(self, counts: Tensor, shares: Tensor) -> None:
        super().initialise(counts, shares)
        prior = self.share_prior()

        def read(batch: Batch, topics: Tensor) -> Tensor:
            return prior.read(batch, topics, _FILLING_STEPS).shares

        self.cache.fill(send(map_documents(read, self.topics(), self.documents), self.device))

    @torch.no_grad()
    def read_corpus(self, prior: SharePrior, topics: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """A fitted document is known by its words, by what it cites, and by what cites it."""
        _, attention = self.topic_walk.estimate()
        assert attention is not None and isinstance(prior, LogisticNormalShares)
        cited = self.cache.citable()
        weights = send(self.num_references, self.device).unsqueeze(-1)
        references = torch.zeros_like(attention[..., 0, 0]).index_add(
            0, cited.period, cited.shares * weights
        )
        # By Bayes' rule, where the citations of each source topic come from.
        flow = (attention * references[..., None, None]).permute(2, 3, 0, 1)
        influence = (flow / flow.sum((2, 3), keepdim=True)).nan_to_num().contiguous()
        citing = replace(cited, totals=references)
        sides = [(self.references, attention, cited), (self.citers, influence, citing)]
        return infer_shares(
            _LinkedShares(prior.eta, prior.covariance, sides), topics, self.documents
        )


@dataclass(frozen=True)
class _LinkedShares(LogisticNormalShares):
    """Reads the corpus's own documents together with their links in each direction."""

    sides: list[tuple[SparseRows, Tensor, Citable]]

    def evidence(self, batch: Batch, topics: Tensor) -> list[Evidence]:
        rows = batch.indices.cpu().numpy()
        return super().evidence(batch, topics) + [
            _evidence(links.take(rows, topics.device)[:2], batch, attention, others)
            for links, attention, others in self.sides
        ]


def _evidence(links: Tensor, batch: Batch, attention: Tensor, others: Citable) -> Evidence:
    likelihood = link_likelihood(links, batch.period, attention, others)
    return Evidence(links[0], torch.ones_like(links[0]), likelihood)
