"""Tables of pairs of topics: with all periods pooled, for each period, or as a change over time."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.estimate import Estimate
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.periods import filled_periods, line_change, period_labels
from pyrotopics.analysis.estimates.statistic import Statistic, take
from pyrotopics.analysis.estimates.verdicts import CHANGES, LEVELS, estimate_table, laid_out
from pyrotopics.checks import check_choice

MAX_ROWS = 20_000_000  # periods times pairs of topics

Keys = dict[str, np.ndarray]


class PairsOverTime:
    """How a statistic of pairs divides the documents into spans of time, and what it makes of them.

    Attributes:
        periods: those in question.
        span: each document's span, or -1 if it is left out. Pooled periods are one span, and
            otherwise each period is one.
        tables: the spans that each table of K by K values is made of.
    """

    def __init__(self, estimator: Estimator, start: Any, end: Any, of: str) -> None:
        check_choice("of", of, ("pooled", "periods", "trends"))
        corpus = estimator.corpus
        self.estimator = estimator
        self.of = of
        self.periods = filled_periods(corpus, start, end, 2 if of == "trends" else 1)
        self.num_spans = 1 if of == "pooled" else len(self.periods)
        self.check_size(1)
        of_period = np.full(len(corpus.timeline), -1)
        of_period[self.periods] = np.arange(len(self.periods)) % self.num_spans
        self.span = np.where(estimator.weights > 0, of_period[corpus.period_index], -1)
        spans = np.arange(self.num_spans)
        self.tables = [spans] if of == "trends" else list(spans[:, None])

    def check_size(self, num_groups: int) -> None:
        num_tables = num_groups * self.num_spans
        size = num_tables * self.estimator.sample.num_topics**2
        if size > MAX_ROWS and num_tables > 1:
            raise ValueError(
                f"The periods and groups times the pairs of topics are {size:,}, and the limit is "
                f"{MAX_ROWS:,}. Pool the periods, or take fewer with `start` and `end`."
            )

    def members(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each span, the places among `rows` of its documents."""
        order = np.argsort(self.span[rows], kind="stable")
        return np.split(order, np.searchsorted(self.span[rows][order], range(self.num_spans)))[1:]

    def weights(self, sizes: np.ndarray) -> np.ndarray:
        """The weights on the spans' values, by topic, from their `sizes` (spans, K).

        A span of size zero has no weight. For a trend they give the change along a line.
        """
        if self.of != "trends":
            return (sizes > 0).astype(float)
        corpus = self.estimator.corpus
        by_period = np.zeros((sizes.shape[1], len(corpus.timeline)))
        by_period[:, self.periods] = sizes.T
        return np.transpose([line_change(corpus, row) for row in by_period])[self.periods]

    def weighted(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """From values by (span, topic, other topic) to the tables, (tables * K, K)."""
        terms = weights[..., None] * values
        is_known = weights[..., None] != 0
        if self.of == "trends":
            terms = terms.sum(0)
            is_known = is_known.any(0)
        return np.where(is_known, terms, np.nan).reshape(-1, values.shape[-1])


class PairStatistic(Statistic):
    """The excess of a value over chance for each pair of topics, with a row for each topic.

    Attributes:
        sizes: how much each span has to go on for each topic, or zero if too little, (spans, K).
        weights: those that `over` makes of them.
    """

    over: PairsOverTime
    sizes: np.ndarray
    weights: np.ndarray

    @abstractmethod
    def excess(self, shares: np.ndarray) -> np.ndarray:
        """By (span, topic, other topic)."""

    def value(self, sums: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return self.over.weighted(self.weights, self.excess(sums))

    def value_in(self, is_kept: np.ndarray) -> np.ndarray | None:
        if self.over.of != "trends":
            return None
        weights = self.over.weights(self.sizes * is_kept[self.over.periods, None])
        return np.nan_to_num(self.over.weighted(weights, self.excess(self.shares)))

    def shown(self, levels: Keys, other: str, is_shown: np.ndarray) -> tuple[Keys, Estimate]:
        """What names each pair that `is_shown`, with its `levels`, and its estimate.

        Args:
            levels: values by (span, topic, other topic), among them the "excess". Beside a change
                they are averaged over the periods.
            other: what the second topic is called.
        """
        over = self.over
        labels = over.estimator.sample.labels
        table, topic, second = np.nonzero(
            np.broadcast_to(is_shown, (len(over.tables), *is_shown.shape))
        )
        place = table * len(labels) + topic, second
        keys = {}
        if over.of == "periods":
            keys["period"] = period_labels(over.estimator.corpus, over.periods[table])
        keys |= {"topic": topic, "label": labels[topic]}
        keys |= {f"{other}_topic": second, f"{other}_label": labels[second]}
        weights = self.weights
        if over.of == "trends":
            weights = self.sizes / self.sizes.sum(0).clip(min=1e-30)
        keys |= {name: over.weighted(weights, values)[place] for name, values in levels.items()}
        estimate = over.estimator.estimate(self)[place]
        return keys, estimate if over.of == "trends" else estimate.rescaled(keys.pop("excess"))


def pairs_table(over: PairsOverTime, parts: list[tuple[Keys, Estimate]]) -> pd.DataFrame:
    """What some statistics have `shown`, with verdicts that allow for all of them."""
    keys = {name: np.concatenate([part[name] for part, _ in parts]) for name in parts[0][0]}
    estimate = Estimate.joined([estimate for _, estimate in parts])
    name, verdicts = ("change", CHANGES) if over.of == "trends" else ("excess", LEVELS)
    return laid_out(keys, estimate_table(estimate, name, over.estimator.prob, verdicts, limit=2))


def products_by_span(left: np.ndarray, right: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    """`left.T @ right` over the rows of each span."""
    return np.array([take(left, rows).T @ take(right, rows) for rows in members], float)
