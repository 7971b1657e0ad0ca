"""The links from documents to those that they draw on: citations, or likeness in words."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics import ops
from pyrotopics.analysis.estimates.periods import period_labels
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.lineage.neighbours import nearest
from pyrotopics.analysis.topics.words import describe_documents
from pyrotopics.checks import check_choice
from pyrotopics.corpus.matrices import row_sums
from pyrotopics.reruns.quick_fit import fold_in

# From so many citations, in all and for each topic, they say more than words do.
_MIN_CITATIONS = 100
_MIN_FOR_A_TOPIC = 5
# Past so many products of cells, only a sample gets its neighbours, though never a smaller one than
# the second, which gives each of 50 topics 200 links.
_MAX_PRODUCTS = 4e9
_MIN_SEARCHED = 2000
# For a trend, at most so many documents each search at most so many earlier ones. The search begins
# where a tenth of them have been written.
_MAX_FOR_A_TREND = 20_000
_MAX_POOL = 2000
_MIN_POOL_PART = 0.1
_MIN_PERIOD = 20  # documents, for a period's mean length to be the one that others are cut to


def kind_of_links(sample: Sample, kind: str | None) -> str:
    """What `links=` stands for in this fit."""
    check_choice("links", kind, (None, "citations", "words"))
    count = len(sample.corpus.links)
    if kind == "citations" and not count:
        raise ValueError(
            "No document of the corpus cites another. Give it references, or use links='words'."
        )
    is_enough = count >= max(_MIN_CITATIONS, _MIN_FOR_A_TOPIC * sample.num_topics)
    return kind or ("citations" if is_enough or sample.fitted.uses_citations else "words")


@dataclass(frozen=True)
class Links:
    """Pairs of documents.

    Attributes:
        sample: with the shares that the words alone give, which the links cannot have shaped.
        kind: "citations" or "words".
        pairs: the citing and the cited row of each link, (L, 2).
        rows: the documents that could have been linked, in order.
        shares: theirs.
        note: how the citing documents were sampled, if they were.
        edges: those that `merges` or `branches` found, by their options, for the other to use.
    """

    sample: Sample
    kind: str
    pairs: np.ndarray
    rows: np.ndarray
    shares: np.ndarray
    note: str | None = None
    edges: dict[Any, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: Sample, kind: str, is_for_trends: bool = False) -> Self:
        sample = sample.from_words
        corpus = sample.corpus
        everything = np.arange(len(corpus))
        if kind == "citations":
            return cls(sample, kind, corpus.links, everything, sample.shares)
        if is_for_trends:
            return cls._on_equal_terms(sample)
        later = np.flatnonzero(corpus.period_index > corpus.period_index.min())
        rows, note = _sampled(later, max(int(_MAX_PRODUCTS / corpus.counts.nnz), _MIN_SEARCHED))
        order = np.argsort(corpus.period_index, kind="stable")
        stops = np.searchsorted(corpus.period_index[order], corpus.period_index[rows])
        ranges = np.column_stack([np.zeros_like(stops), stops])
        device = ops.device_for(sample.fitted.device, corpus.counts.nnz)
        pairs = nearest(corpus.counts, order, rows, ranges, device)
        return cls(sample, kind, pairs, everything, sample.shares, note)

    @classmethod
    def _on_equal_terms(cls, sample: Sample) -> Self:
        """Links by words that can be compared over time.

        A document finds closer neighbours if more were written before it, or if texts are longer.
        So every period searches the same number of its latest forerunners, and all periods' texts
        are thinned to the same mean length, once the tokens of any footer are gone.
        """
        corpus = sample.corpus
        rng = np.random.default_rng(0)
        rows, note = _sampled(np.arange(len(corpus)), _MAX_FOR_A_TREND)
        period = corpus.period_index[rows]
        counts = _without_form(sample, rows, rng)
        _thin_alike(counts, period, rng)
        order = np.lexsort((rng.random(len(rows)), period))
        stops = np.searchsorted(period[order], period)
        enough = stops[stops >= _MIN_POOL_PART * len(rows)]
        pool = min(enough.min(initial=stops.max()), _MAX_POOL)
        citing = np.flatnonzero(stops >= max(pool, 1))
        ranges = np.column_stack([stops[citing] - pool, stops[citing]])
        device = ops.device_for(sample.fitted.device, counts.nnz)
        pairs = rows[nearest(counts, order, citing, ranges, device)]
        with ops.computing_on(device):
            topics = ops.as_tensor(sample.topics, device)
            shares = ops.to_numpy(fold_in(ops.SparseCounts.of(counts, device), topics))
        return cls(sample, "words", pairs, rows, shares * sample.topics_in_use, note)

    @cached_property
    def periods(self) -> np.ndarray:
        """The period at each end, (L, 2)."""
        return self.sample.corpus.period_index[self.pairs]

    @cached_property
    def topics(self) -> np.ndarray:
        """The main topic at each end, (L, 2)."""
        return self.sample.posterior.shares.argmax(1)[self.pairs]

    def table(self) -> pd.DataFrame:
        """All links, by their pair of topics."""
        corpus = self.sample.corpus
        order = self._typical_first(np.arange(len(self.pairs)))
        periods = period_labels(corpus, self.periods[order])
        topics = self.topics[order]
        citing, cited = (corpus.metadata.index.take(rows) for rows in self.pairs[order].T)
        source = {"source_period": periods[:, 1], "source_topic": topics[:, 1]}
        target = {"period": periods[:, 0], "topic": topics[:, 0]}
        return pd.DataFrame(source | target | {"citing": citing, "cited": cited})

    def behind(self, topics: tuple[int, int], periods: tuple[int | None, ...]) -> pd.DataFrame:
        """Both documents of each link with these topics and periods at its citing and cited end."""
        is_behind = (self.topics == topics).all(1)
        for end, period in enumerate(periods):
            is_behind &= period is None or self.periods[:, end] == period
        pairs = self.pairs[self._typical_first(np.flatnonzero(is_behind))]
        sides = [
            describe_documents(self.sample.corpus, rows).add_prefix(f"{side}_")
            for side, rows in zip(("citing", "cited"), pairs.T, strict=True)
        ]
        table = pd.concat(sides, axis=1).rename(
            columns={"citing_id": "citing", "cited_id": "cited"}
        )
        return table.assign(**{name: table.pop(name) for name in ("citing_doi", "cited_doi")})

    def _typical_first(self, links: np.ndarray) -> np.ndarray:
        weight = self.sample.posterior.shares.max(1)[self.pairs[links]].prod(1)
        return links[np.lexsort((-weight, *self.topics[links].T[::-1]))]


def _sampled(rows: np.ndarray, most: int) -> tuple[np.ndarray, str | None]:
    """At most so many of these documents, and a note if some are left out."""
    if len(rows) <= most:
        return rows, None
    note = f"Links by words start from a random {most:,} of {len(rows):,} documents."
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False)), note


def _without_form(sample: Sample, rows: np.ndarray, rng: np.random.Generator) -> sp.csr_matrix:
    """These documents without a posterior draw of the tokens of any evenly spread topics."""
    counts = sample.corpus.counts[rows]
    if sample.is_even.any():
        cells = ops.SparseCounts.of(counts)
        table = ops.as_tensor(sample.topics.T, ops.CPU)
        shares = sample.posterior.shares[rows]
        of_form, of_all = (
            ops.to_numpy(ops.products(cells, ops.as_tensor(part, ops.CPU), table))
            for part in (shares * sample.is_even, shares)
        )
        counts.data -= rng.binomial(counts.data, (of_form / of_all.clip(min=1e-30)).clip(max=1))
    return counts


def _thin_alike(counts: sp.csr_matrix, period: np.ndarray, rng: np.random.Generator) -> None:
    """Keep each token at the rate that gives its period the least mean length."""
    sizes = np.bincount(period)
    lengths = (np.bincount(period, row_sums(counts)) / sizes.clip(min=1)).clip(min=1e-9)
    shortest = lengths[sizes >= min(_MIN_PERIOD, sizes.max())].min()
    rates = (shortest / lengths).clip(max=1)[period]
    counts.data[:] = rng.binomial(counts.data, rates.repeat(np.diff(counts.indptr)))
    counts.eliminate_zeros()
