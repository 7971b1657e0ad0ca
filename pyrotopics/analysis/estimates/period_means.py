"""The mean shares of groups of documents in each period, and weighted sums of those means.

A stratum is one period of one group. Over texts, the variance of its mean is that of a Bayesian
bootstrap, and over clusters it is CR2. Both have closed forms, so nothing is simulated.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import Estimate, Variance
from pyrotopics.analysis.estimates.estimator import READINGS, Estimator
from pyrotopics.analysis.estimates.statistic import LinearStatistic, take, times
from pyrotopics.analysis.estimates.strata import Bootstrap, ClusterMeans, Strata
from pyrotopics.analysis.estimates.units import MIN_CLUSTERS, Units

# The weights (m, strata) of some contrasts, from a mask of the periods that they may use.
WeightsIn = Callable[[np.ndarray], Any]


class PeriodMeans:
    """The mean shares in each period of some groups of documents, which do not overlap.

    Attributes:
        rows: the groups' documents, in order.
        sizes, weights: the documents and their total weight by (group, period).
        average: the matrix that takes the mean of each stratum.
        share: those means, (group, period, K), with zeros in an empty stratum.
    """

    def __init__(
        self, estimator: Estimator, groups: list[np.ndarray], shares: np.ndarray | None = None
    ) -> None:
        corpus = estimator.corpus
        shape = len(groups), len(corpus.timeline)
        group = np.full(len(corpus), -1)
        for number, rows in enumerate(groups):
            group[rows] = number
        self.estimator = estimator
        self.rows = np.flatnonzero((group >= 0) & (estimator.weights > 0))
        self.shares = take(estimator.sample.shares if shares is None else shares, self.rows)

        stratum = group[self.rows] * shape[1] + corpus.period_index[self.rows]
        weight = estimator.weights[self.rows]
        totals = np.bincount(stratum, weight, shape[0] * shape[1])
        self.sizes = np.bincount(stratum, minlength=len(totals)).reshape(shape)
        self.weights = totals.reshape(shape)
        entries = weight / totals[stratum], stratum, np.arange(len(stratum) + 1)
        self.average = sp.csc_matrix(entries, (len(totals), len(stratum)))
        means = times(self.average, self.shares)
        self.share = means.reshape(*shape, -1)
        self.strata = Strata(self.rows, stratum, weight, self.shares, means, shape[1])

    def estimate(self, weights: Any) -> Estimate:
        """Of `weights @ the strata's means`. It is NaN if it has no stratum, or an empty one."""
        return self.compare(lambda is_kept: weights, readings=())

    def compare(self, weights_in: WeightsIn, readings: Iterable[str] = READINGS) -> Estimate:
        """The same for claims, which must also hold under other readings."""
        return self.checked(Contrast(self, weights_in), readings)

    def checked(self, contrast: "Contrast", readings: Iterable[str] = READINGS) -> Estimate:
        """Its estimate, with a word on groups that have too few of the clusters that were named."""
        estimate = self.estimator.estimate(contrast, readings)
        is_lost = np.isnan(estimate.variance[:, 0]) & np.isfinite(estimate.value[:, 0])
        if self.estimator.named_cluster is None or not is_lost.any():
            return estimate
        num_groups, num_periods = self.sizes.shape
        subject = "These documents have"
        if num_groups > 1:
            num_lost = len(np.unique(contrast.weights[is_lost].indices // num_periods))
            subject = f"{num_lost:,} of {num_groups:,} groups have"
        message = (
            f"{subject} fewer than {MIN_CLUSTERS} clusters, or never two in one period, and so get "
            "no interval."
        )
        if np.isnan(estimate.variance).all():
            raise ValueError(f"{message} Cluster by smaller units, or use longer periods.")
        self.estimator.notes.append(message)
        return estimate

    def window(self, group: int, masks: np.ndarray) -> np.ndarray:
        """The weights on a group's periods that give its mean in each mask of them, or zeros."""
        weights = masks * self.weights[group]
        return weights / weights.sum(-1, keepdims=True).clip(min=1e-300)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.strata, self.estimator.texts, self.estimator.sample.shares)


class Contrast(LinearStatistic):
    """`weights @ the strata's means`, for weights of shape (m, strata).

    Args:
        is_trend: whether it is about all periods, so that it is zero if too few are kept.
    """

    def __init__(self, means: PeriodMeans, weights_in: WeightsIn, is_trend: bool = False) -> None:
        num_groups, num_periods = means.sizes.shape
        self.means = means
        self.rows = means.rows
        self.shares = means.shares
        self.summing = means.average
        self.sums = means.strata.means
        self.sum_period = np.tile(np.arange(num_periods), num_groups)
        self._weights_in = weights_in
        self._is_trend = is_trend
        self.weights = sp.csr_matrix(weights_in(np.ones(num_periods, bool)))
        self._unknown = self._nan_if_unknown(self.weights)

    def value(self, sums: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return self.weights @ sums + self._unknown

    def value_in(self, is_kept: np.ndarray) -> np.ndarray:
        weights = sp.csr_matrix(self._weights_in(is_kept))
        return weights @ self.sums + (0 if self._is_trend else self._nan_if_unknown(weights))

    def sampling_variance(self, units: Units) -> Variance:
        bootstrap = self.means.bootstrap
        if not units.are_clusters:
            return bootstrap.variance(self.weights), np.inf
        variance, dof = ClusterMeans(self.means.strata, units).variance(self.weights)
        return variance + self.weights.power(2) @ bootstrap.small_sample_variance, dof

    def _nan_if_unknown(self, weights: sp.csr_matrix) -> np.ndarray:
        is_empty = self.means.sizes.ravel() == 0
        is_known = (abs(weights) @ ~is_empty > 0) & (abs(weights) @ is_empty == 0)
        return np.where(is_known, 0, np.nan)[:, None]
