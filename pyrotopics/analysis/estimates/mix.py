"""Trends that come from a changing mix of sources, as when one venue fills only the first years.

Each source gets a level of its own in a regression of the shares on period and source. The trend
at a fixed mix is that of the periods' coefficients.
"""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import Variance
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.analysis.estimates.statistic import LinearStatistic, times
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.analysis.estimates.variances import sandwich

_MAX_SOURCES = 12  # the largest; all others are one
_MIN_COVERED = 0.5  # of the documents, by those sources, or "all others" would be most of the mix
_MIN_PART = 1 / 3  # of a change, which the mix must explain to be worth a remark
_MIN_Z = 3  # of what it explains, since every column is tried on every trend
_BETTER = 1.01  # a later column must explain so much more, or it only restates an earlier one


class Mix:
    """The regression of the shares on the strata of `means` and on each document's source.

    Attributes:
        summing: the matrix that sums the weighted shares of each source in each stratum.
        parts: each source's part of each stratum, (strata, sources).
    """

    def __init__(self, means: PeriodMeans, name: Hashable, source: np.ndarray) -> None:
        strata = means.strata
        self.means = means
        self.name = name
        self.source = source
        self._shape = len(strata.means), source.max() + 1
        pair = np.ravel_multi_index((strata.stratum, source), self._shape)
        entries = strata.weight, pair, np.arange(len(pair) + 1)
        self.summing = sp.csc_matrix(entries, (np.prod(self._shape), len(pair)))
        self.sums = times(self.summing, means.shares)
        weights = self.summing.sum(1).A.reshape(self._shape)
        self._totals = weights.sum(1, keepdims=True).clip(min=1e-300)
        self.parts = weights / self._totals
        self._gram = np.diag(weights.sum(0)) - self.parts.T @ weights
        values, vectors = np.linalg.eigh(self._gram)
        is_kept = values > 1e-9 * weights.sum()
        self.inverse = vectors[:, is_kept] / values[is_kept] @ vectors[:, is_kept].T

    def coefficients(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the strata, (strata, K), and those of the sources, (sources, K)."""
        sums = sums.reshape(*self._shape, -1)
        by_stratum = sums.sum(1)
        of_sources = self.inverse @ (sums.sum(0) - self.parts.T @ by_stratum)
        return by_stratum / self._totals - self.parts @ of_sources, of_sources

    def explained(self, weights: sp.csr_matrix, topic: np.ndarray) -> np.ndarray:
        """How much of each of these topics' contrasts the mix gives, or zero if that is unclear."""
        shifts = weights @ self.parts
        value = np.einsum("ms,sm->m", shifts, self.coefficients(self.sums)[1][:, topic])
        tilts = shifts @ self.inverse
        variance = np.einsum("ms,ms->m", tilts, shifts) * self.means.strata.weight.mean()
        variance *= self.means.bootstrap.pooled_variance[topic]
        is_identified = (
            np.abs(tilts @ self._gram - shifts).max(1) < 1e-6
        )  # else no period links them
        return value * (is_identified & (value**2 > _MIN_Z**2 * variance))


class FixedMix(LinearStatistic):
    """Contrasts of the strata's coefficients in a `Mix`, each for one topic, (m, 1)."""

    def __init__(self, mix: Mix, weights: sp.csr_matrix, topic: np.ndarray) -> None:
        self.mix = mix
        self.weights = weights
        self.topic = topic
        self.rows = mix.means.rows
        self.shares = mix.means.shares
        self.summing = mix.summing
        self.sums = mix.sums
        num_strata, num_sources = mix.parts.shape
        self.sum_period = (np.arange(num_strata) % mix.means.sizes.shape[1]).repeat(num_sources)

    def value(self, sums: np.ndarray, topics: np.ndarray) -> np.ndarray:
        values = self.weights @ self.mix.coefficients(sums)[0]
        return np.take_along_axis(values, self.topic[:, None], 1)

    def sampling_variance(self, units: Units) -> Variance:
        by_unit = units.summer(self.rows)
        variance, dof = np.swapaxes([sandwich(by_unit(s), units) for s in self._scores()], 0, 1)
        return variance, dof

    def _scores(self) -> Iterator[np.ndarray]:
        """For each contrast, what each document adds to its error, (rows, 1)."""
        mix = self.mix
        strata = mix.means.strata
        of_strata, of_sources = mix.coefficients(self.sums)
        for weights, topic in zip(self.weights, self.topic, strict=True):
            tilt = (weights @ mix.parts @ mix.inverse)[0]
            through_mean = mix.means.average.T @ weights.toarray()[0]
            through_sources = tilt[mix.source] - (mix.parts @ tilt)[strata.stratum]
            fitted = of_strata[strata.stratum, topic] + of_sources[mix.source, topic]
            loadings = through_mean - strata.weight * through_sources
            yield (loadings * (self.shares[:, topic] - fitted))[:, None]


def mix_columns(
    means: PeriodMeans, claims: dict[str, sp.csr_matrix], is_clear: np.ndarray
) -> dict[str, np.ndarray]:
    """The column whose mix explains most of each row's trend, and its `claims` at a fixed mix.

    Args:
        claims: by a prefix for their columns, the weights on the strata for each group and topic.
        is_clear: which of the claims have a verdict, (claims, groups * K).
    """
    estimator = means.estimator
    num_rows = is_clear.shape[1]
    topic = np.arange(num_rows) % means.shares.shape[1]
    changes = [
        weights.multiply(means.strata.means.T[topic]).sum(1).A1 for weights in claims.values()
    ]
    mixes: list[Mix] = []
    chosen = np.full(num_rows, -1)
    best_part = np.full(num_rows, _MIN_PART)
    for mix in _mixes(means) if is_clear.any() else []:
        explained = [mix.explained(weights, topic) for weights in claims.values()]
        part = np.divide(explained, changes, out=np.zeros(is_clear.shape), where=is_clear).max(0)
        if (is_better := part > _BETTER * best_part).any():
            chosen[is_better] = len(mixes)
            best_part[is_better] = part[is_better]
            mixes.append(mix)

    names = pd.Series([*(mix.name for mix in mixes), None], dtype=object).to_numpy()
    columns = {"mix_column": names[chosen]}
    for prefix, weights in claims.items():
        values = np.full((3, num_rows), np.nan)
        for number in np.unique(chosen[chosen >= 0]):
            rows = np.flatnonzero(chosen == number)
            statistic = FixedMix(mixes[number], weights[rows], topic[rows])
            fixed = estimator.estimate(statistic, readings=())[:, 0]
            values[:, rows] = fixed.value, *fixed.bounds(estimator.prob)
        for suffix, column in zip(["change", "lower", "upper"], values, strict=True):
            columns[f"{prefix}_{suffix}"] = column
    return columns


def _mixes(means: PeriodMeans) -> Iterator[Mix]:
    """The sources in which a few values have most of the documents."""
    estimator = means.estimator
    for column in estimator.sample.columns:
        if column.name == estimator.units[0].name or estimator.is_weight(column.name):
            continue
        codes = column.codes[means.rows] + 1
        sizes = np.bincount(codes)
        largest = np.argsort(-sizes, kind="stable")[:_MAX_SOURCES]
        are_few = sizes[largest].sum() >= _MIN_COVERED * len(codes) and sizes.max() < len(codes)
        if are_few and column.is_source:
            source = np.full(len(sizes), len(largest))
            source[largest] = np.arange(len(largest))
            yield Mix(means, column.name, source[codes])
