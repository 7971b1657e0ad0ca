"""Where topics came from: attention as edges, with the citations behind them."""

import numpy as np
import pandas as pd

from pyrotopics.analysis.words import describe_documents, sum_by
from pyrotopics.corpus import Corpus
from pyrotopics.inference.posterior import Posterior

WEAK_EVIDENCE = (
    "This fit used no citations, so its lineage is weak evidence: attention that is learned from "
    "words alone predicts real citations badly."
)

# A topic is a parent of a later one if it draws more attention than its size explains, a fair
# part of what the main parent draws, and, where the fit has citations, several real ones.
PARENT_LIFT = 1.25
_PARENT_PART = 1 / 3
_PARENT_CITATIONS = 3


def uses_citations(posterior: Posterior) -> bool:
    return bool(posterior.estimates.get("num_citations_used", 0))


class Lineage:
    """Arrays over (period, topic, source_period, source_topic), and tables of them."""

    def __init__(self, posterior: Posterior, corpus: Corpus) -> None:
        self.posterior, self.corpus = posterior, corpus
        self.labels = np.array(corpus.timeline.labels, object)
        self.attention = posterior.estimates["attention"].values.astype(float)
        self.mass = sum_by(corpus.period_index, len(self.labels)) @ posterior.shares.astype(float)
        self.main_topic = posterior.shares.argmax(1)
        period = corpus.period_index[corpus.links]
        self.links = corpus.links[period[:, 0] > period[:, 1]]

        is_filled, numbers = self.mass.any(1), np.arange(len(self.labels))
        self.is_earlier = (numbers[:, None] > numbers) & is_filled[:, None] & is_filled
        earlier = self.is_earlier[:, :, None] * self.mass
        self.chance = earlier / earlier.sum((1, 2), keepdims=True).clip(min=1e-30)

    def edges(self, min_lift: float) -> pd.DataFrame:
        lift = self.attention / self.chance[:, None].clip(min=1e-30)
        inflow = self.attention * self.mass[:, :, None, None]  # Eq. 43
        influence = inflow / inflow.sum((0, 1)).clip(min=1e-30)  # Eq. 44
        where = np.nonzero(self.is_earlier[:, None, :, None] & (lift >= min_lift))
        order = np.lexsort((-lift[where], where[1], where[0]))
        period, topic, source_period, source_topic = where = tuple(axis[order] for axis in where)
        return pd.DataFrame(
            {
                "source_period": self.labels[source_period],
                "source_topic": source_topic,
                "period": self.labels[period],
                "topic": topic,
                "attention": self.attention[where],
                "lift": lift[where],
                "influence": influence[where],
                "num_citations": self._citation_counts()[where],
            }
        )

    def parents(self) -> pd.DataFrame:
        """Each topic's parents in each period, with a source topic's earlier periods summed."""
        attention, citations = self.attention.sum(2), self._citation_counts().sum(2)
        lift = attention / self.chance.sum(1)[:, None].clip(min=1e-30)
        is_parent = (lift >= PARENT_LIFT) & self.is_earlier.any(1)[:, None, None]
        is_parent &= attention >= _PARENT_PART * (attention * is_parent).max(-1, keepdims=True)
        if uses_citations(self.posterior):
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
        counts = np.zeros(self.attention.shape, np.int64)
        period, topic = self.corpus.period_index[self.links].T, self.main_topic[self.links].T
        np.add.at(counts, (period[0], topic[0], period[1], topic[1]), 1)
        return counts
