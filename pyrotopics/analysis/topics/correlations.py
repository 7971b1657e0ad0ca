"""Which topics go together in documents.

Two topics' shares are correlated within periods, so that common trends do not count. Shares sum to
one, so independent topics with the mean shares m have the correlation
`chance = -sqrt(m[k] * m[l] / ((1 - m[k]) * (1 - m[l])))`.

The shares are posterior draws under a prior of independent topics. Posterior means would make any
two topics with words in common seem to go together.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.estimator import Estimator, Statistic, Variance, sandwich
from pyrotopics.analysis.estimates.pairs import PairsOverTime, products_by_group
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.corpus.matrices import group_means

_MIN_DOCUMENTS = 10  # for a correlation
_MIN_VARIANCE = 0.5  # as a part of 1 / n, which any two independent variables have
_MAX_SHARES = 2_000_000  # documents times topics, past which documents are sampled


class Correlations(Statistic):
    """The excess of `correlation` over `chance`, with a row for each topic.

    A document's draws lean toward the prior, in which there is no excess. They keep the square of
    their reliability of it, which is undone.
    """

    # A rerun's deviations are those of posterior means, whose correlations move more than draws'.
    rerun_scale = 0.5

    def __init__(self, sample: Sample, rows: np.ndarray, over: PairsOverTime) -> None:
        self.rows, self.over, self.members = rows, over, over.members(rows)
        self.period, self.draws = sample.corpus.period_index[rows], sample.share_draws(rows)
        self.shares = self.draws.mean(0)
        errors = (draw - self.shares for draw in self.draws)
        self.doubt = sum(products_by_group(e, e, self.members) for e in errors) / len(self.draws)
        kept = sample.shrinkage.factor[rows] ** -2.0
        self.kept = np.array([kept[own].sum() / max(len(own), 1) for own in self.members]).clip(
            1e-6
        )
        self.counts = np.array(list(map(len, self.members)))
        self.sizes = np.outer(self.counts * (self.counts >= _MIN_DOCUMENTS), self.shares.any(0))
        self.weights = over.weights(self.sizes)

    def value(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        excess = self.over.weighted(self.weights, self.levels(shares)["excess"])
        return np.where(self.sizes.any(0), excess, np.nan)

    def levels(self, shares: np.ndarray) -> dict[str, np.ndarray]:
        """`correlation`, `chance` and `excess`, each (groups, K, K)."""
        scatter, by_chance = self._scatters(shares)
        chance = _as_correlation(by_chance)
        correlation = (
            chance + (_as_correlation(scatter) - chance) / self.kept[:, None, None]
        ).clip(-1, 1)
        return {"correlation": correlation, "chance": chance, "excess": correlation - chance}

    def sampling_variance(self, units: Units) -> Variance:
        parts = []
        for groups in self.over.parts:
            by_unit = units.sums(self.rows[np.concatenate([self.members[g] for g in groups])])
            by_topic = zip(*map(self._scores, groups), strict=True)
            parts += [sandwich(by_unit @ np.concatenate(scores), units) for scores in by_topic]
        variance, dof = np.swapaxes(parts, 0, 1)
        # In a small sample two rare topics may never meet, and then their scores say too little.
        least = self.weights**2 / (self.sizes.clip(min=1) * self.kept[:, None])
        least = least.sum(0) if self.over.of == "trends" else least
        return np.maximum(variance, _MIN_VARIANCE * least.reshape(-1, 1)), dof

    def _scatters(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums of products within periods, and what independent topics would have in shape."""
        means = group_means(self.period, shares).astype(np.float32)[self.period]
        weighted = means * (1 - 1 / np.bincount(self.period)[self.period, None]).astype(np.float32)
        by_chance = -products_by_group(weighted, means, self.members)
        np.einsum("gkk->gk", by_chance)[:] += [weighted[own].sum(0) for own in self.members]
        centred = shares - means
        return products_by_group(centred, centred, self.members) + self.doubt, by_chance

    def _scores(self, group: int) -> Iterator[np.ndarray]:
        """The influence functions of Pearson's correlation and of `chance`, for each topic."""
        own, (scatter, by_chance, means) = self.members[group], self._fitted
        r, chance = (_as_correlation(m[group]).astype(np.float32) for m in (scatter, by_chance))
        z = self.draws.take(own, axis=1)
        z -= means[own]
        tilt = z.mean(0) / np.float32(by_chance[group].diagonal().clip(min=1e-12))
        z /= np.sqrt(scatter[group].diagonal().clip(min=1e-12), dtype=np.float32)
        squares = np.einsum("sdk,sdk->dk", z, z) / len(z)
        for k, weight in enumerate(self.weights[group] / self.kept[group]):
            products = np.einsum("sd,sdl->dl", z[..., k], z) / len(z)
            of_r = products - r[k] / 2 * (squares + squares[:, [k]])
            yield np.float32(weight) * (of_r - chance[k] / 2 * (tilt + tilt[:, [k]]))

    @cached_property
    def _fitted(self) -> tuple[np.ndarray, ...]:
        means = group_means(self.period, self.shares).astype(np.float32)[self.period]
        return *self._scatters(self.shares), means


def _as_correlation(scatter: np.ndarray) -> np.ndarray:
    sd = np.sqrt(np.einsum("...kk->...k", scatter).clip(min=1e-12))
    return scatter / sd[..., None] / sd[..., None, :]


def correlations_table(estimator: Estimator, start: Any, end: Any, of: str) -> pd.DataFrame:
    over, size = PairsOverTime(estimator, start, end, of), estimator.sample.num_topics
    rows = estimator.sampled(np.flatnonzero(over.group >= 0), max(_MAX_SHARES // size, 10_000))
    found = Correlations(estimator.sample.from_words, rows, over)
    is_shown = np.triu(np.ones((size, size), bool), 1)
    table = over.table(
        estimator.estimate(found), found.levels(found.shares), found.sizes, "other", is_shown
    )
    counts = [found.counts[groups].sum() for groups in over.parts]
    return table.assign(num_documents=np.repeat(counts, is_shown.sum()))
