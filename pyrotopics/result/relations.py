"""What a fit says of which topics go together, and of which draw on which."""

import warnings
from collections.abc import Hashable
from typing import Any

import pandas as pd
import xarray as xr

from pyrotopics.analysis.lineage.attention import WEAK_EVIDENCE, lineage_table
from pyrotopics.analysis.lineage.flows import flows_table, junctions_table
from pyrotopics.analysis.lineage.pioneers import pioneers_table
from pyrotopics.analysis.topics import confusability
from pyrotopics.analysis.topics.correlations import correlations_table
from pyrotopics.posterior.alignment import averaged_draws
from pyrotopics.posterior.attention import Attention
from pyrotopics.result.base import FitBase, Topic


class RelationAnswers(FitBase):
    def correlations(
        self,
        start: Any = None,
        end: Any = None,
        *,
        of: str = "pooled",
        by: Hashable | None = None,
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """How far each `topic` and `other_topic` go together in the documents of one period.

        Shares sum to one, so even independent topics have a `correlation`, which is `chance`.
        The `excess` over it has intervals, a verdict and `robust`, as in `trends`.

        Args:
            of: "pooled" for all periods from `start` to `end` together, "periods" for a row for
                each of them, or "trends" for the `change` of the excess along a line.
            by: a metadata column, to get the pairs within each of its groups.
        """
        return self._ask(correlations_table, (prob, cluster, weight), start, end, of, by)

    def confusability(self, prob: float | None = None) -> Any:
        """B by (period, source_topic, topic). With `prob`, a Dataset of mean, lower and upper."""
        mean = self._confusability()
        if prob is None:
            return mean
        lower, upper = confusability.interval(
            averaged_draws(self._posterior, "confusability"), prob
        )
        return xr.Dataset({"mean": mean, "lower": (mean.dims, lower), "upper": (mean.dims, upper)})

    def confusability_changes(self, prob: float = 0.9) -> pd.DataFrame:
        """The entries of B that clearly differ, in some period, from their usual level.

        Columns are period, source_topic, topic, confusability, change, lower and upper. The chance
        of listing any entry that does not change is at most about `1 - prob`.
        """
        self._confusability()
        if self.details.confusability_is_understated:
            warnings.warn(confusability.UNDERSTATED, stacklevel=2)
        return confusability.changes(self._posterior, self.corpus, prob)

    def flows(
        self,
        start: Any = None,
        end: Any = None,
        *,
        links: str | None = None,
        of: str = "pooled",
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """How far each `topic` draws on each `source_topic`, itself included.

        `share` is the source's part of the documents that the topic cites, and `chance` its part of
        all documents of their periods. The `excess` has intervals, a verdict and `robust`, as in
        `trends`. `num_citations` counts the links between documents whose main topics these are,
        and `is_edge` marks a clear flow with enough of them. `attention` is DSNTM's own reading.

        Args:
            start, end: the periods of the citing documents.
            links: "citations", or "words" to link each document to the five earlier ones most like
                it. That shows likeness, and is no proof of influence. By default citations, if the
                corpus has enough.
            of: as in `correlations`.
        """
        found = self._links(links, is_for_trends=of == "trends")
        return self._ask(flows_table, (prob, cluster, weight), found, start, end, of)

    def merges(
        self,
        *,
        links: str | None = None,
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The edges of `flows` into each topic that has several parents in one period.

        `lift` is the flow's share over chance. The arguments are those of `flows`.
        """
        return self._ask(junctions_table, (prob, cluster, weight), self._links(links), "topic")

    def branches(
        self,
        *,
        links: str | None = None,
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The edges out of each source topic that is a parent of several topics in one period."""
        return self._ask(
            junctions_table, (prob, cluster, weight), self._links(links), "source_topic"
        )

    def edge_citations(
        self,
        source_period: Any,
        source_topic: Topic,
        period: Any,
        topic: Topic,
        *,
        links: str | None = None,
    ) -> pd.DataFrame:
        """The citing and cited documents behind a flow, the most typical first.

        A period of None takes all. With `links="words"` they are the links by likeness.
        """
        topics = self._topic(topic), self._topic(source_topic)
        return self._links(links).behind(
            topics, (self._period(period), self._period(source_period))
        )

    def flow_links(self, links: str | None = None) -> pd.DataFrame:
        """Every link behind `flows`: the period, the main topic and the id at each end."""
        return self._links(links).table()

    def pioneers(
        self, topic: Topic | None = None, n: int | None = 10, rank: str = "ahead"
    ) -> pd.DataFrame:
        """The `n` documents of each main topic that are furthest "ahead", or most "cited".

        `ahead` is high for a document whose words became commoner after it than they were before.
        It is missing in the first and the last period. `n=None` gives all documents.
        """
        return pioneers_table(self._sample, self._any_topic(topic), n, rank)

    def attention(self) -> xr.DataArray:
        """Attention by (period, topic, source_period, source_topic), on earlier periods only."""
        return self._labelled(self._attention().by_period())

    def lineage(self, min_lift: float = 0.0) -> pd.DataFrame:
        """The attention as an edge from each earlier topic to each later one. It is not tested.

        `lift` is the attention over the source's share of all earlier documents. `influence` is
        the part of all that flows from the source which goes here. `num_citations` counts real
        citations between documents whose main topics these are.
        """
        if not self._attention().num_citations:
            warnings.warn(WEAK_EVIDENCE, stacklevel=2)
        return lineage_table(self._posterior, self.corpus, min_lift)

    def _confusability(self) -> xr.DataArray:
        if self._posterior.confusability is None:
            raise self._lacks("confusability", "CUTM")
        mean, dims = (
            self._posterior.confusability.astype(float),
            ("period", "source_topic", "topic"),
        )
        return self._labelled(xr.DataArray(mean, dims=dims, name="confusability"))

    def _attention(self) -> Attention:
        if self._posterior.attention is None:
            raise self._lacks("attention", "DSNTM with attention")
        return self._posterior.attention
