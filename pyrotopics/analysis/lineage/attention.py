"""Where topics came from: attention, each topic's parents, and the citations behind them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.topics.words import describe_documents
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.posterior.attention import Attention, source_periods
from pyrotopics.posterior.posterior import Posterior

WEAK_EVIDENCE = (
    "This fit used no citations, so its lineage is weak evidence: attention that is learned from "
    "words alone predicts real citations badly."
)

# A topic is a parent of a later one if it draws more attention than its size explains, a fair
# part of what the main parent draws, and, where the fit has citations, several real ones.
PARENT_LIFT = 1.25
_PARENT_PART = 1 / 3
_PARENT_CITATIONS = 3

_EM_STEPS = 5
_PSEUDO_CITATIONS = 50


def extended_attention(fitted: Attention, shares: np.ndarray, corpus: Corpus) -> Attention:
    """The attention, with that of the new periods of an extended `corpus`, which has `shares`.

    A new period starts from the attention of the last old one, and its own citations then move it
    by EM steps on Eq. 33.
    """
    old, size, num_periods = fitted.weights, shares.shape[1], len(corpus.timeline)
    window = num_periods - 1 if old.shape[2] == len(old) - 1 else old.shape[2]
    widths = np.subtract((num_periods, size, window, size), old.shape)
    attention = np.pad(old, [(0, width) for width in widths])
    mass = sum_by(corpus.period_index, num_periods) @ shares
    periods = corpus.period_index[corpus.links]
    for period, source in list(enumerate(source_periods(num_periods, window)))[len(old) :]:
        chance = mass[source] * (source >= 0)[:, None]
        start = attention[len(old) - 1] * (chance > 0) + 0.1 * chance / max(chance.sum(), 1e-30)
        weights = start = start / start.sum((1, 2), keepdims=True).clip(min=1e-30)
        for _ in range(_EM_STEPS if fitted.num_citations else 0):
            counts = _PSEUDO_CITATIONS * start
            for lag in np.flatnonzero(chance.any(1)):
                citing, cited = shares[corpus.links[(periods == (period, source[lag])).all(1)].T]
                cited = cited / chance[lag].clip(min=1e-30)
                total = ((citing @ weights[:, lag]) * cited).sum(1, keepdims=True)
                counts[:, lag] += weights[:, lag] * (citing.T @ (cited / total.clip(min=1e-30)))
            weights = counts / counts.sum((1, 2), keepdims=True).clip(min=1e-30)
        attention[period] = weights
    return replace(fitted, weights=attention)


class Lineage:
    """Arrays over (period, topic, lag, source_topic), and tables of them."""

    def __init__(self, posterior: Posterior, corpus: Corpus) -> None:
        self.posterior, self.corpus = posterior, corpus
        self.labels = np.array(corpus.timeline.labels, object)
        assert posterior.attention is not None
        self.attention = posterior.attention.weights.astype(float)
        self.mass = sum_by(corpus.period_index, len(self.labels)) @ posterior.shares.astype(float)
        self.main_topic = posterior.shares.argmax(1)
        period = corpus.period_index[corpus.links]
        self.links = corpus.links[period[:, 0] > period[:, 1]]

        is_filled = self.mass.any(1)
        self.source = source_periods(len(self.labels), posterior.attention.window).clip(min=-1)
        self.is_earlier = (self.source >= 0) & is_filled[:, None] & is_filled[self.source]
        earlier = self.is_earlier[:, :, None] * self.mass[self.source]
        self.chance = earlier / earlier.sum((1, 2), keepdims=True).clip(min=1e-30)

    def parents(self) -> pd.DataFrame:
        """Each topic's parents in each period, with a source topic's earlier periods summed."""
        attention, citations = self.attention.sum(2), self._citation_counts().sum(2)
        lift = attention / self.chance.sum(1)[:, None].clip(min=1e-30)
        is_parent = (lift >= PARENT_LIFT) & self.is_earlier.any(1)[:, None, None]
        is_parent &= attention >= _PARENT_PART * (attention * is_parent).max(-1, keepdims=True)
        if self.posterior.uses_citations:
            is_parent &= citations >= _PARENT_CITATIONS
        period, topic, source_topic = where = np.nonzero(is_parent)
        return pd.DataFrame(
            {
                "period": self.labels[period],
                "topic": topic,
                "source_topic": source_topic,
                "attention": attention[where],
                "lift": lift[where],
                "num_citations": citations[where],
            }
        )

    def junctions(self, shared: str) -> pd.DataFrame:
        """The parent edges that have their period and their `shared` end in common with another."""
        edges = self.parents()
        edges = edges[edges.duplicated(["period", shared], keep=False)]
        period = pd.Index(self.labels).get_indexer(edges["period"])
        order = np.lexsort((-edges["attention"], edges[shared], period))
        return edges.iloc[order].reset_index(drop=True)

    def citations(
        self, source_period: int | None, source_topic: int, period: int, topic: int
    ) -> pd.DataFrame:
        """The real citations behind an edge, those between the most typical documents first."""
        periods, topics = self.corpus.period_index[self.links], self.main_topic[self.links]
        is_behind = (topics == (topic, source_topic)).all(1) & (periods[:, 0] == period)
        if source_period is not None:
            is_behind &= periods[:, 1] == source_period
        citing, cited = self.links[is_behind].T
        weight = self.posterior.shares[citing, topic] * self.posterior.shares[cited, source_topic]
        order = np.argsort(-weight, kind="stable")
        sides = [
            describe_documents(self.corpus, rows[order]).add_prefix(f"{side}_")
            for side, rows in (("citing", citing), ("cited", cited))
        ]
        return pd.concat(sides, axis=1).rename(columns={"citing_id": "citing", "cited_id": "cited"})

    def _citation_counts(self) -> np.ndarray:
        """Citations by the period and main topic of both documents."""
        counts = np.zeros(self.attention.shape, np.int32)
        period, topic = self.corpus.period_index[self.links].T, self.main_topic[self.links].T
        cells: Any = np.stack([period[0], topic[0], period[0] - 1 - period[1], topic[1]])
        np.add.at(counts, tuple(cells[:, cells[2] < self.source.shape[1]]), 1)
        return counts
