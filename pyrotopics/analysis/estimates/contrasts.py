"""Weighted sums of the periods' shares, such as a change, with each kind of variance."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from pyrotopics.analysis.estimates import clusters
from pyrotopics.analysis.estimates.clusters import ClusterMeans, TooFewClusters
from pyrotopics.analysis.estimates.estimate import Estimate, satterthwaite
from pyrotopics.analysis.estimates.prevalence import Prevalence, Shares
from pyrotopics.analysis.estimates.rerun_variance import rerun_variance
from pyrotopics.checks import check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.formulas import corpus_variables
from pyrotopics.messages import warn
from pyrotopics.posterior.posterior import Posterior

_GROUPS_TO_CHECK = 5  # the largest, for clusters that were not named


@dataclass(frozen=True)
class Contrast:
    """`weights @ shares.share[periods]`, where `weights` is a matrix. Without periods it is NaN."""

    shares: Shares
    periods: np.ndarray
    weights: Any

    @classmethod
    def each_period(cls, shares: Shares) -> Self:
        return cls(shares, np.arange(len(shares.sizes)), sp.identity(len(shares.sizes)))

    @cached_property
    def matrix(self) -> sp.csr_matrix:
        """The weights on all periods."""
        weights = sp.csr_matrix(self.weights)
        shape = weights.shape[0], len(self.shares.sizes)
        return sp.csr_matrix((weights.data, self.periods[weights.indices], weights.indptr), shape)

    def of_draws(self, draws: np.ndarray) -> np.ndarray:
        """(draws, m, K) from (draws, periods, K)."""
        summed = self.matrix @ draws.swapaxes(0, 1).reshape(draws.shape[1], -1)
        return summed.reshape(len(summed), len(draws), -1).swapaxes(0, 1)


class Estimator:
    """Estimates contrasts of one fit, under one choice of weights and clusters.

    Args:
        warns: whether to look for metadata columns that should have been named as `cluster`.
    """

    def __init__(
        self,
        posterior: Posterior,
        corpus: Corpus,
        prob: float = 0.9,
        weight: str = "documents",
        cluster: Hashable | None = None,
        *,
        warns: bool = True,
    ) -> None:
        check_positive("prob", prob, below=1)
        self.posterior, self.corpus, self.prob, self.weight = posterior, corpus, prob, weight
        self.prevalence, self.warns = Prevalence(posterior, corpus, weight), warns
        self.is_clustered = cluster is not None
        self.codes = clusters.cluster_codes(corpus, cluster) if self.is_clustered else None

    def all_of(self, contrasts: list[Contrast]) -> list[Estimate]:
        """The estimates of one table, with a contrast for each group."""
        if self.codes is None:
            estimates = list(map(self.of, contrasts))
            if self.warns:
                self._look_for_clusters(contrasts, estimates)
            return estimates
        if len(contrasts) == 1:
            return [self._clustered(contrasts[0], self._plain(contrasts[0]), self.codes)]
        estimates = list(map(self.of, contrasts))
        lost = [np.isfinite(e.value).any() and np.isnan(e.variance).all() for e in estimates]
        if any(lost):
            message = (
                f"{sum(lost):,} of {len(lost):,} groups have fewer than {clusters.MIN_CLUSTERS} "
                "clusters, or never two in one period, and so get no interval."
            )
            if all(lost):
                raise TooFewClusters(f"{message} Cluster by smaller units, or use larger groups.")
            warn(message)
        return estimates

    def of(self, contrast: Contrast) -> Estimate:
        """One estimate. With too few clusters, its variance is NaN."""
        plain = self._plain(contrast)
        return plain if self.codes is None else self._or_unknown(contrast, plain, self.codes)

    def _or_unknown(self, contrast: Contrast, plain: Estimate, codes: np.ndarray) -> Estimate:
        try:
            return self._clustered(contrast, plain, codes)
        except TooFewClusters:
            return replace(plain, variance=plain.variance * np.nan)

    def _plain(self, contrast: Contrast) -> Estimate:
        shares, matrix = contrast.shares, contrast.matrix
        value = matrix @ shares.share if len(contrast.periods) else shares.share[:1] * np.nan
        variance = matrix.power(2) @ shares.error + contrast.of_draws(shares.deviations).var(0)
        if (reruns := self.prevalence.reruns) is None:
            return Estimate(value, variance)
        rows, period = np.concatenate(shares.groups), self.corpus.period_index
        parts = []
        for sign, own in zip((1, -1), shares.groups, strict=False):
            weights = self.prevalence.weights[own]
            parts.append(sign * weights / np.bincount(period[own], weights)[period[own]])
        cells = np.concatenate(parts), period[rows], np.arange(len(rows) + 1)
        sums, noise = reruns.of(sp.csc_matrix(cells, (len(shares.sizes), len(rows))), rows)
        added = rerun_variance(contrast.of_draws(sums), matrix.power(2) @ noise, reruns.scale)
        return Estimate(value, variance, np.inf, added, len(sums) - 1)

    def _clustered(self, contrast: Contrast, plain: Estimate, codes: np.ndarray) -> Estimate:
        shares, squares = contrast.shares, contrast.matrix.power(2)
        period, weights = self.corpus.period_index, self.prevalence.weights
        is_used = np.isin(np.arange(len(shares.sizes)), contrast.periods)
        groups = [rows[is_used[period[rows]]] for rows in shares.groups]
        if not len(contrast.periods):
            return plain
        clusters.check_enough(len(np.unique(codes[np.concatenate(groups)])), "These documents have")
        means = ClusterMeans.of(groups, codes, period, weights, self.posterior.shares)
        between, freedom = means.variance(contrast.matrix)
        # Shares are drawn toward their prior's mean. Where that mean follows the contrast, this
        # leaves the estimate as it is but shrinks the residuals, which is undone here.
        inflation = 1 + self._group_in_prior(shares) * (1 / self.prevalence.reliability - 1)
        between, noise = between * inflation**2, inflation * (squares @ shares.noise)
        common = (contrast.of_draws(shares.deviations).var(0) - noise).clip(min=0)
        variance = between + common + squares @ shares.thinness
        # The pseudo-documents only guard a thin period, and lend no degrees of freedom.
        freedom = satterthwaite((variance - common, freedom), (common, np.inf))
        return replace(plain, variance=variance, freedom=freedom)

    def part_in_prior(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How far the prior of the shares follows each sum of these documents, from 0 to 1."""
        period = self.corpus.period_index[rows] * self._prior_follows_time
        mean = sum_by(period, period.max() + 1, 1 / np.bincount(period)[period])
        rest = weights.T - (mean @ weights.T)[period]
        if self._covariates is not None:
            terms = self._covariates[rows] - (mean @ self._covariates[rows])[period]
            rest -= terms @ (np.linalg.pinv(terms.T @ terms, 1e-10, True) @ (terms.T @ rest))
        return 1 - np.square(rest).sum(0) / np.square(weights).sum(1).clip(min=1e-300)

    def _group_in_prior(self, shares: Shares) -> float:
        """The same for a change over time, or for the gap between two groups."""
        if len(shares.groups) == 1 or self._covariates is None:
            return float(len(shares.groups) == 1 and self._prior_follows_time)
        signs = np.concatenate(
            [np.full(len(g), s / len(g)) for s, g in zip((1, -1), shares.groups, strict=True)]
        )
        return float(self.part_in_prior(signs[None], np.concatenate(shares.groups))[0])

    @cached_property
    def _covariates(self) -> np.ndarray | None:
        features = self.posterior.features
        if features is None or features.formula is None:
            return None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the fit has told of missing values
            values = features.covariates(corpus_variables(self.corpus), self.corpus)
        return features.standardised(values).astype(float)

    @cached_property
    def _prior_follows_time(self) -> bool:
        return bool(np.ptp(self.posterior.prior.mean().numpy(), axis=0).max() > 1e-6)

    def _look_for_clusters(self, contrasts: list[Contrast], estimates: list[Estimate]) -> None:
        pairs = sorted(
            zip(contrasts, estimates, strict=True), key=lambda p: -p[0].shares.sizes.sum()
        )
        pairs = pairs[:_GROUPS_TO_CHECK]

        def clustered(codes: np.ndarray) -> Estimate:
            return Estimate.joined([self._or_unknown(*pair, codes) for pair in pairs])

        plain = Estimate.joined([estimate for _, estimate in pairs])
        clusters.warn_if_clustered(self.corpus, plain, clustered, self.prob)
