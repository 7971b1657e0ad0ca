"""One way from a statistic of the documents' shares to its estimate and its variances."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np

from pyrotopics.analysis.estimates.estimate import Estimate, satterthwaite
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.estimates.units import MIN_CLUSTERS, Units, named_clusters
from pyrotopics.checks import check_choice, check_positive
from pyrotopics.messages import counted

Variance = tuple[np.ndarray, np.ndarray | float]  # with its degrees of freedom


class Statistic(ABC):
    """A table of numbers, and how it is computed from the shares of some documents.

    A statistic gives its `value`, and either its `scores` or a `sampling_variance` of its own.

    Attributes:
        rows: the documents that it reads.
        shares: their shares, (rows, K).
        follows_prevalence: whether doubt about the periods' mean shares moves it.
        rerun_scale: how its spread over reruns must be scaled, beside that of a trend.
    """

    rows: np.ndarray
    shares: np.ndarray
    follows_prevalence = False
    rerun_scale = 1.0

    @abstractmethod
    def value(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """The table (m, n), if the documents had these shares of these topics (K, V)."""

    def scores(self) -> Iterator[np.ndarray]:
        """For each row of the table, what each document adds to its error, (rows, n)."""
        raise NotImplementedError

    def sampling_variance(self, units: Units) -> Variance:
        """What other units would have changed. It is NaN where these are too few to say."""
        by_unit = units.sums(self.rows)
        parts = [sandwich(by_unit @ scores, units) for scores in self.scores()]
        return np.array([variance for variance, _ in parts]), np.array([dof for _, dof in parts])


def sandwich(scores: np.ndarray, units: Units) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the sum of the units' scores. A few large ones leave it few dof."""
    squares = np.square(scores, dtype=float)
    variance, count = squares.sum(0), np.count_nonzero(squares.any(1))
    dof = np.minimum(3 * variance**2 / np.square(squares).sum(0).clip(min=1e-300), count - 1)
    is_known = count >= (MIN_CLUSTERS if units.are_clusters else 2)
    return variance * count / (count - 1) if is_known else variance * np.nan, dof.clip(min=1)


class Estimator:
    """Estimates the statistics of one call, and keeps what the user should be told of them.

    Args:
        prob: the probability of the intervals.
        cluster: a metadata column, None to choose one, or False for independent texts.
        weight: whether "documents" or "tokens" weigh equally in a mean.

    Attributes:
        units: what is taken as independent. An estimate uses the first that is enough for it.
        notes: what was left out, or has no interval.
    """

    def __init__(
        self, sample: Sample, prob: float = 0.9, cluster: Hashable = None, weight: str = "documents"
    ) -> None:
        check_positive("prob", prob, below=1)
        check_choice("weight", weight, ("documents", "tokens"))
        self.sample, self.corpus, self.prob, self.weight = sample, sample.corpus, prob, weight
        self.cluster = cluster
        self.notes: list[str] = []
        if cluster is None:
            self.units = [*sample.clusters, sample.texts]
        elif cluster is False:
            self.units = [Units(self.corpus.text_index)]
        else:
            self.units = [named_clusters(self.corpus, cluster, sample.texts)]
            if missing := int(self.corpus.metadata[cluster].isna().sum()):
                documents = counted(missing, "document")
                self.notes += [
                    f"{cluster!r} is missing for {documents}, which count as independent."
                ]
        self.texts = self.units[0] if cluster is False else sample.texts

    @cached_property
    def weights(self) -> np.ndarray:
        """The weight of each document in a mean."""
        lengths = self.corpus.lengths  # a text with a vector may have no token
        return np.maximum(lengths, 1e-9) if self.weight == "tokens" else np.ones(len(lengths))

    @property
    def named_cluster(self) -> Hashable:
        """The column that the user named as the cluster, if any."""
        return self.units[-1].name

    def sampled(self, rows: np.ndarray, most: int) -> np.ndarray:
        """These documents, or a random `most` of them, which a note then tells of."""
        if len(rows) <= most:
            return rows
        self.notes.append(f"This is estimated from a random {most:,} of {len(rows):,} documents.")
        return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))

    def estimate(self, statistic: Statistic) -> Estimate:
        """Its value, with the sampling of units, the posterior's doubt and the rerun variance."""
        sample = self.sample
        value = statistic.value(statistic.shares, sample.topics)
        variance, dof, cluster = self._sampling(statistic, value)

        def change(shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
            return statistic.value(shares, topics) - value

        if statistic.follows_prevalence:
            draws = sample.draws(statistic.rows, statistic.shares)
            doubt = sum(change(shares, sample.topics) ** 2 for shares in draws) / sample.num_draws
            variance, dof = variance + doubt, satterthwaite((variance, dof), (doubt, np.inf))
        if sample.reruns is None:
            return Estimate(value, variance, dof, cluster=cluster)
        added = statistic.rerun_scale * sample.reruns.variance(
            change, statistic.rows, statistic.shares
        )
        return Estimate(value, variance, dof, added, sample.reruns.dof, cluster)

    def _sampling(self, statistic: Statistic, value: np.ndarray) -> tuple[np.ndarray, ...]:
        variance, dof = np.full(value.shape, np.nan), np.full(value.shape, np.inf)
        cluster, is_open = np.full(value.shape, None), np.ones(value.shape, bool)
        for units in self.units:
            own = np.broadcast_arrays(*statistic.sampling_variance(units), value)
            variance[is_open], dof[is_open] = own[0][is_open], own[1][is_open]
            cluster[is_open] = units.name
            if not (is_open := np.isnan(variance) & np.isfinite(value)).any():
                break
        return np.where(np.isnan(value), np.nan, variance), dof, cluster
