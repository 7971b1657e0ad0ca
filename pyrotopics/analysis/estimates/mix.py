"""Trends that come from a changing mix of sources, as when one venue fills only the first years.

Each source gets a level of its own in a regression of the shares on period and source. The trend
at a fixed mix is that of the periods' coefficients.
"""

from collections.abc import Hashable, Iterator

import numpy as np
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import Estimate
from pyrotopics.analysis.estimates.estimator import Statistic
from pyrotopics.analysis.estimates.groups import categories, is_only_time
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.corpus.matrices import sum_by

_MAX_SOURCES = 12  # the largest; all others are one
_MIN_COVERED = 0.5  # of the documents, by those sources
_MIN_PART = 1 / 3  # of a change, which the mix must explain
_MIN_Z = 3


class Mix:
    """The regression of the shares on the cells of `means` and on each document's source."""

    def __init__(self, means: PeriodMeans, name: Hashable, source: np.ndarray) -> None:
        self.means, self.name, self.source = means, name, source
        self.by_source = sum_by(source, source.max() + 1, means.weight)
        self.parts = (means.average @ (self.by_source > 0).T).toarray()  # (cells, sources)
        total = np.bincount(source, means.weight)
        gram = np.diag(total) - self.parts.T @ (means.weights.reshape(-1, 1) * self.parts)
        values, vectors = np.linalg.eigh(gram)
        kept = values > 1e-9 * total.sum()
        self.inverse = vectors[:, kept] / values[kept] @ vectors[:, kept].T

    def levels(self, shares: np.ndarray) -> np.ndarray:
        """The coefficient of each source, (sources, K)."""
        totals = self.means.weights.reshape(-1, 1) * (self.means.average @ shares)
        return self.inverse @ (self.by_source @ shares - self.parts.T @ totals)

    def explained(self, weights: sp.csr_matrix, topic: np.ndarray) -> np.ndarray:
        """How much of each of these topics' contrasts the mix gives, or zero if that is unclear."""
        shifts, means = weights @ self.parts, self.means
        value = np.einsum("ms,sm->m", shifts, self.levels(means.shares)[:, topic])
        spread = np.einsum("ms,ms->m", shifts @ self.inverse, shifts) * means.weight.mean()
        return value * (value**2 > _MIN_Z**2 * spread * means.bootstrap.pooled[topic])


class FixedMix(Statistic):
    """Contrasts of the periods' coefficients in a `Mix`, each for one topic."""

    def __init__(self, mix: Mix, weights: sp.csr_matrix, topic: np.ndarray) -> None:
        self.mix, self.weights, self.topic = mix, weights, topic
        self.rows, self.shares = mix.means.rows, mix.means.shares

    def value(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        values = self.weights @ self._coefficients(shares)
        return np.take_along_axis(values, self.topic[:, None], 1)

    def scores(self) -> Iterator[np.ndarray]:
        mix, means = self.mix, self.mix.means
        cells, levels = self._coefficients(self.shares), mix.levels(self.shares)
        for weights, topic in zip(self.weights, self.topic, strict=True):
            tilt = (weights @ mix.parts @ mix.inverse)[0]
            through_levels = means.weight * (tilt[mix.source] - (mix.parts @ tilt)[means.cell])
            residual = self.shares[:, topic] - cells[means.cell, topic] - levels[mix.source, topic]
            yield (((weights @ means.average).toarray()[0] - through_levels) * residual)[:, None]

    def _coefficients(self, shares: np.ndarray) -> np.ndarray:
        return self.mix.means.average @ shares - self.mix.parts @ self.mix.levels(shares)


def mix_columns(
    means: PeriodMeans, claims: dict[str, sp.csr_matrix], is_clear: np.ndarray
) -> dict[str, np.ndarray]:
    """The column whose mix explains most of each row's trend, and its `claims` at a fixed mix.

    Args:
        claims: by a prefix for their columns, the weights on the cells for each group and topic.
        is_clear: which of the claims have a verdict, (claims, groups * K).
    """
    size, estimator = is_clear.shape[1], means.estimator
    topic, cells = (
        np.arange(size) % means.shares.shape[1],
        means.share.reshape(means.sizes.size, -1),
    )
    changes = [weights.multiply(cells.T[topic]).sum(1).A1 for weights in claims.values()]
    names, most, mixes = np.full(size, None), np.full(size, _MIN_PART), {}
    for mix in _mixes(means) if is_clear.any() else []:
        explained = [mix.explained(weights, topic) for weights in claims.values()]
        part = np.divide(explained, changes, out=np.zeros(is_clear.shape), where=is_clear).max(0)
        if (is_best := part > most * 1.01).any():
            names[is_best], most[is_best], mixes[mix.name] = mix.name, part[is_best], mix
    columns = {"mix_column": names}
    for prefix, weights in claims.items():
        values = np.full((3, size), np.nan)
        for name, mix in mixes.items():
            if len(rows := np.flatnonzero([own == name for own in names])):
                fixed: Estimate = estimator.estimate(FixedMix(mix, weights[rows], topic[rows]))[
                    :, 0
                ]
                values[:, rows] = fixed.value, *fixed.bounds(estimator.prob)
        for end, value in zip(["change", "lower", "upper"], values, strict=True):
            columns[f"{prefix}_{end}"] = value
    return columns


def _mixes(means: PeriodMeans) -> Iterator[Mix]:
    """The metadata columns in which a few values have most of the documents."""
    corpus, cluster = means.estimator.corpus, means.estimator.units[0].name
    for name, codes in categories(corpus):
        sizes = np.bincount(codes[means.rows] + 1)
        largest = np.argsort(-sizes, kind="stable")[:_MAX_SOURCES]
        is_few = sizes[largest].sum() >= _MIN_COVERED * sizes.sum() and sizes.max() < sizes.sum()
        if is_few and name != cluster and not is_only_time(corpus, name):
            source = np.full(len(sizes), len(largest))
            source[largest] = np.arange(len(largest))
            yield Mix(means, name, source[codes[means.rows] + 1])
