"""The edges of a lineage a few at a time, since a long series has millions of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pyrotopics.analysis.lineage.attention import PARENT_LIFT, Lineage
from pyrotopics.analysis.topics.words import top_columns


class Edges:
    """An edge is known by its key: its flat place in (period, topic, lag, source_topic).

    Attributes:
        links: the citing and cited row of each citation behind an edge, by edge, and within an
            edge those between the most typical documents first.
        link_keys: the edge of each.
    """

    def __init__(self, lineage: Lineage) -> None:
        self.lineage, corpus = lineage, lineage.corpus
        self.shape = lineage.attention.shape
        self.outflow = np.zeros(lineage.mass.shape)
        inflow = np.einsum("tklj,tk->tlj", lineage.attention, lineage.mass)  # Eq. 43
        np.add.at(self.outflow, lineage.source, inflow * lineage.is_earlier[..., None])

        links = lineage.links[-np.diff(corpus.period_index[lineage.links])[:, 0] <= self.window]
        period, topic = corpus.period_index[links].T, lineage.main_topic[links].T
        places = period[0], topic[0], period[0] - 1 - period[1], topic[1]
        keys = np.ravel_multi_index(places, self.shape) if len(links) else np.zeros(0, int)
        weight = lineage.posterior.shares.max(1)[links].prod(1)
        order = np.lexsort((-weight, keys))
        self.links, self.link_keys = links[order], keys[order]

    @property
    def window(self) -> int:
        """How many earlier periods a topic attends to."""
        return self.shape[2]

    def table(self, keys: np.ndarray) -> pd.DataFrame:
        """These rows of `Fit.lineage`, indexed by key."""
        period, topic, lag, source_topic = np.unravel_index(keys, np.maximum(self.shape, 1))
        first, last = (np.searchsorted(self.link_keys, keys, side) for side in ("left", "right"))
        labels = pd.array(self.lineage.labels, "str")
        columns = {
            "source_period": labels.take(period - 1 - lag),
            "source_topic": source_topic,
            "period": labels.take(period),
            "topic": topic,
            **self._measures(period, topic, lag, source_topic),
            "num_citations": last - first,
        }
        return pd.DataFrame(columns, index=keys)

    def by_period(self, min_lift: float) -> Iterator[pd.DataFrame]:
        """`Fit.lineage(min_lift)`, in a part for each period."""
        for period in range(self.shape[0]):
            keys, measures = self._around(period, "attention")
            lift = measures["lift"].reshape(len(keys), -1)
            topic, place = np.nonzero(lift >= min_lift)
            order = np.lexsort((-(place // len(keys)), -lift[topic, place], topic))
            yield self.table(keys.reshape(lift.shape)[topic, place][order])

    def strongest(self, measure: str, most: int) -> np.ndarray:
        """The keys of each topic's main sources by "attention", or descendants by "influence".

        In each period these are its `most` strongest edges. As those often lead to one topic in
        several periods, the strongest with each of `most` topics join them, if chance does not
        explain them.
        """
        found = [np.zeros(0, int)]
        for period in range(self.shape[0]):
            keys, measures = self._around(period, measure)
            if keys.size:
                values = measures[measure] * (self.lineage.mass[period] > 0)[:, None, None]
                notable = values * (measures["lift"] >= PARENT_LIFT)
                lag = notable.argmax(1, keepdims=True)
                main, sizes = (np.take_along_axis(array, lag, 1) for array in (keys, notable))
                found += [_largest(keys, values, most), _largest(main, sizes, most)]
        return np.unique(np.concatenate(found))

    def _around(self, period: int, measure: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The edges into a period, or for "influence" out of it, by (topic, lag, other topic)."""
        lags, topics = np.arange(self.window), np.arange(self.shape[1])
        is_inward = measure == "attention"
        later = np.full(len(lags), period) if is_inward else period + 1 + lags
        lags, later = lags[later < self.shape[0]], later[later < self.shape[0]]
        exists = self.lineage.is_earlier[later, lags]
        own, lag, other = np.ix_(topics, lags[exists], topics)
        topic, source_topic = (own, other) if is_inward else (other, own)
        places = np.broadcast_arrays(later[exists, None], topic, lag, source_topic)
        return np.ravel_multi_index(places, np.maximum(self.shape, 1)), self._measures(*places)

    def _measures(
        self, period: np.ndarray, topic: np.ndarray, lag: np.ndarray, source_topic: np.ndarray
    ) -> dict[str, np.ndarray]:
        lineage = self.lineage
        attention = lineage.attention[period, topic, lag, source_topic]
        outflow = self.outflow[period - 1 - lag, source_topic]
        return {
            "attention": attention,
            "lift": attention / lineage.chance[period, lag, source_topic].clip(min=1e-30),
            "influence": attention
            * lineage.mass[period, topic]
            / outflow.clip(min=1e-30),  # Eq. 44
        }


def _largest(keys: np.ndarray, values: np.ndarray, most: int) -> np.ndarray:
    """The keys of each topic's `most` largest values, as far as they are above zero."""
    keys, values = (array.reshape(len(array), -1) for array in (keys, values))
    best = top_columns(values, most)
    return np.take_along_axis(keys, best, 1)[np.take_along_axis(values, best, 1) > 0]
