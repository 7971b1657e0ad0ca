"""Citations as evidence on the documents' shares, and the training state that they need."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.special import entr

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.distributions.citations import Citable, CitationCache, is_counted, link_likelihood
from pyrotopics.shares.batch import Batch, Documents
from pyrotopics.shares.logistic_normal import LogisticNormalShares
from pyrotopics.shares.prior import SharePrior, map_documents

_FILLING_STEPS = 4
# The power falls by this times the cube of the nats that a document tells of its topic. That leaves
# planted attention nearly whole, and makes two fits of real abstracts agree.
_TEMPERING = 0.03
_MIN_POWER = 0.8
_SAMPLED = 2000  # documents, from which those nats are counted


class Links(nn.Module):
    """A corpus's citations of earlier periods, given as rows of citing and cited document.

    Attributes:
        cache: the shares of the cited side.
        latest: the rows and the mean logits of the guide's latest batch.
    """

    def __init__(self, links: np.ndarray, corpus: Corpus, num_topics: int) -> None:
        super().__init__()
        cells = (np.ones(len(links), np.int8), tuple(links.T))
        matrix = sp.csr_matrix(cells, shape=(len(corpus), len(corpus)))
        self.references = ops.SparseCounts.of(matrix)
        self.citers = ops.SparseCounts.of(matrix.T.tocsr())
        self.count, self.num_references = len(links), np.diff(matrix.indptr).astype(np.int64)
        self.cache = CitationCache(corpus.period_index, len(corpus.timeline), num_topics)
        self.latest: tuple[Tensor, Tensor] | None = None

    def of(self, rows: np.ndarray, device: torch.device) -> dict[str, Tensor]:
        """The extras of a batch of these rows."""
        links = _links(self.references, rows, device)
        return {"links": links, "num_links": ops.send(self.num_references[rows], device)}

    @torch.no_grad()
    def evidence(self, batch: Batch, attention: Tensor) -> ops.Evidence:
        """A reference tells of its document's shares just as a word does."""
        links = batch.extras["links"]
        evidence = _evidence(links, batch, attention, self.cache.citable())
        return evidence._replace(repeats=is_counted(links, batch.extras["num_links"]))

    def entropy(self, attention: Tensor, batch: Batch) -> Tensor:
        """A reward, for each reference, on the Rényi entropy of the attention that it follows.

        Without it, a source gets no attention unless it is the best explanation of some citations.
        With it, the best weights are in proportion to `citations ** power`, where each citation is
        split among the sources that could explain it.
        """
        power = self.power()
        by_topic = -power * attention.pow(1 / power).sum((2, 3)).clamp(min=1e-30).log()
        shares = self.cache.shares.index_select(0, batch.indices)
        return batch.extras["num_links"] * (shares * by_topic.index_select(0, batch.period)).sum(-1)

    def power(self) -> Tensor:
        """Near one where documents mix many topics, as any source then explains a citation."""
        sample = self.cache.shares[:: 1 + len(self.cache.shares) // _SAMPLED]
        information = entr(sample.mean(0)).sum() - entr(sample).sum(1).mean()
        return (1 - _TEMPERING * information**3).clamp(_MIN_POWER, 1)

    def update_cache(self, gather: Callable[[Tensor], Tensor]) -> None:
        if self.latest is not None:
            rows, logits = map(gather, self.latest)
            self.cache.update(rows, logits.softmax(-1))
            self.latest = None

    def fill_cache(self, prior: LogisticNormalShares, topics: Tensor, documents: Documents) -> None:
        def shares(batch: Batch, topics: Tensor) -> Tensor:
            return prior.logits(batch, topics, _FILLING_STEPS).shares

        self.cache.fill(ops.send(map_documents(shares, topics, documents), topics.device))

    def added_to(self, prior: SharePrior, attention: Tensor) -> "LinkedShares":
        """A prior under which a document is also known by what it cites and by what cites it."""
        assert isinstance(prior, LogisticNormalShares)
        cited = self.cache.citable()
        weights = ops.send(self.num_references, attention.device).unsqueeze(-1)
        references = torch.zeros_like(prior.eta).index_add(0, cited.period, cited.shares * weights)
        # By Bayes' rule, where the citations of each source topic come from.
        flow = (attention * references[..., None, None]).permute(0, 3, 2, 1)
        flow = torch.stack([part.roll(-1 - lag, 0) for lag, part in enumerate(flow.unbind(2))], 2)
        influence = (flow / flow.sum((2, 3), keepdim=True)).nan_to_num()
        citing = replace(cited, totals=references)
        sides = [(self.references, attention, cited), (self.citers, influence, citing)]
        return LinkedShares(prior.eta, prior.covariance, sides)


@dataclass(frozen=True)
class LinkedShares(LogisticNormalShares):
    """Infers the shares of the corpus's own documents with their links in each direction."""

    sides: list[tuple[ops.SparseCounts, Tensor, Citable]]

    def evidence(self, batch: Batch, topics: Tensor) -> list[ops.Evidence]:
        rows = batch.indices.cpu().numpy()
        return super().evidence(batch, topics) + [
            _evidence(_links(links, rows, topics.device), batch, attention, others)
            for links, attention, others in self.sides
        ]


def _links(matrix: ops.SparseCounts, rows: np.ndarray, device: torch.device) -> Tensor:
    """Those of these documents, (2, links): a place among `rows`, and a row of the corpus."""
    return matrix.take(rows).cells()[:2].to(device, non_blocking=True)


def _evidence(links: Tensor, batch: Batch, attention: Tensor, others: Citable) -> ops.Evidence:
    likelihood = link_likelihood(links, batch.period, attention, others)
    return ops.Evidence(links[0], torch.ones_like(links[0]), likelihood)
