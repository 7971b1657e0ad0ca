"""Tables of pairs of topics: with all periods pooled, for each period, or as a change over time."""

from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.estimate import (
    CHANGES,
    LEVELS,
    Estimate,
    estimate_table,
    laid_out,
)
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.periods import filled_periods, line_ends, period_labels
from pyrotopics.checks import check_choice

MAX_ROWS = 20_000_000  # periods times pairs of topics


class PairsOverTime:
    """How a statistic of pairs groups the documents by period, and what it makes of the groups.

    Attributes:
        periods: those in question.
        group: each document's group, or -1 outside of them. Pooled periods are one group.
    """

    def __init__(self, estimator: Estimator, start: Any, end: Any, of: str) -> None:
        check_choice("of", of, ("pooled", "periods", "trends"))
        self.estimator, self.of, corpus = estimator, of, estimator.corpus
        self.periods = filled_periods(corpus, start, end, 2 if of == "trends" else 1)
        self.num_groups = 1 if of == "pooled" else len(self.periods)
        if (size := self.num_groups * estimator.sample.num_topics**2) > MAX_ROWS and of != "pooled":
            raise ValueError(
                f"The periods times the pairs of topics are {size:,}, and the limit is "
                f"{MAX_ROWS:,}. Pool the periods, or take fewer with `start` and `end`."
            )
        groups = np.full(len(corpus.timeline), -1)
        groups[self.periods] = np.arange(len(self.periods)) % self.num_groups
        self.group = groups[corpus.period_index]

    def members(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each group, the places among `rows` of its documents."""
        order = np.argsort(self.group[rows], kind="stable")
        return np.split(order, np.searchsorted(self.group[rows][order], range(self.num_groups)))[1:]

    def weights(self, sizes: np.ndarray) -> np.ndarray:
        """The weights on the groups' values, by topic, from their `sizes` (groups, K).

        A group of size zero has no weight. For a trend they give the change along a line.
        """
        if self.of != "trends":
            return (sizes > 0).astype(float)
        whole = np.zeros((sizes.shape[1], len(self.estimator.corpus.timeline)))
        whole[:, self.periods] = sizes.T
        lines = [np.diff(line_ends(self.estimator.corpus, own), axis=0)[0] for own in whole]
        return np.transpose(lines)[self.periods]

    @property
    def parts(self) -> list[np.ndarray]:
        """The groups that each table of K by K values is made of."""
        groups = np.arange(self.num_groups)
        return [groups] if self.of == "trends" else list(groups[:, None])

    def weighted(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """From values by (group, topic, other topic) to those tables, (parts * K, K)."""
        terms, is_known = weights[..., None] * values, weights[..., None] != 0
        if self.of == "trends":
            terms, is_known = terms.sum(0), is_known.any(0)
        return np.where(is_known, terms, np.nan).reshape(-1, values.shape[-1])

    def table(
        self,
        estimate: Estimate,
        levels: dict[str, np.ndarray],
        sizes: np.ndarray,
        other: str,
        is_shown: np.ndarray,
    ) -> pd.DataFrame:
        """A row for each pair that `is_shown`, with the verdict on its excess or on the change.

        Args:
            levels: values by (group, topic, other topic), among them the "excess". Beside a change
                they are averaged over the periods, by the groups' `sizes`.
            other: what the second topic is called.
        """
        estimator, labels, is_trend = (
            self.estimator,
            self.estimator.sample.labels,
            self.of == "trends",
        )
        part, topic, second = np.nonzero(
            np.broadcast_to(is_shown, (len(self.parts), *is_shown.shape))
        )
        place = part * len(labels) + topic, second
        weights = sizes / sizes.sum(0).clip(min=1e-30) if is_trend else self.weights(sizes)
        keys = {"period": period_labels(estimator.corpus, self.periods[part])}
        keys = keys if self.of == "periods" else {}
        keys |= {"topic": topic, "label": labels[topic]}
        keys |= {f"{other}_topic": second, f"{other}_label": labels[second]}
        keys |= {name: self.weighted(weights, values)[place] for name, values in levels.items()}
        estimate = estimate[place] if is_trend else estimate[place].rescaled(keys.pop("excess"))
        name, verdicts = ("change", CHANGES) if is_trend else ("excess", LEVELS)
        return laid_out(keys, estimate_table(estimate, name, estimator.prob, verdicts, limit=2))


def products_by_group(left: np.ndarray, right: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    """`left.T @ right` over the rows of each group."""
    return np.array([left[rows].T @ right[rows] for rows in members], float)
