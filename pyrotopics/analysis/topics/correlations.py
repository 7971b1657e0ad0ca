"""Which topics go together in documents.

Two topics' shares are correlated within periods, so that common trends do not count. Shares sum to
one, so independent topics have a correlation too. It lies between that of equally bursty topics
and that of topics with their own margins, and `chance` is the nearest value in that range. The
first alone would pair topics that are in nearly every text. The second alone would pair bystanders
of a real pair, since that widens its members' margins.

The shares are posterior draws under a prior of independent topics. Posterior means would make any
two topics with words in common seem to go together.
"""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.estimate import Variance
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.groups import with_groups
from pyrotopics.analysis.estimates.pairs import (
    PairsOverTime,
    PairStatistic,
    pairs_table,
    products_by_span,
)
from pyrotopics.analysis.estimates.statistic import evened_out
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.analysis.estimates.variances import sandwich
from pyrotopics.analysis.topics.independence import equally_bursty, with_margins, with_row_sums
from pyrotopics.corpus.matrices import sum_by

_MIN_DOCUMENTS = 10  # for a correlation
_MIN_VARIANCE = 0.5  # as a part of 1 / n, which any two independent variables have
# Past so many documents times topics they are sampled. With 50 topics that leaves a standard error
# of 0.007, which is less than other topics add.
_MAX_SHARES = 1_000_000
_MIN_SAMPLE = 10_000


class Correlations(PairStatistic):
    """The excess of `correlation` over `chance`.

    A document's draws lean toward the prior, in which there is no excess. They keep the square of
    their reliability of it, which is undone.
    """

    # A rerun's deviations are those of posterior means, whose correlations move more than draws'.
    rerun_scale = 0.5

    def __init__(self, over: PairsOverTime, rows: np.ndarray) -> None:
        sample = over.estimator.sample.from_words
        self.over = over
        self.rows = rows
        self.members = over.members(rows)
        self.draws = sample.share_draws(rows)
        self.shares = self.draws.mean(0)
        self.weight = over.estimator.weights[rows].astype(np.float32)[:, None]
        self.counts = np.array(list(map(len, self.members)))
        self.is_used = self.shares.any(0)
        self.sizes = np.outer(self.counts * (self.counts >= _MIN_DOCUMENTS), self.is_used)
        self.weights = over.weights(self.sizes)

        self.period, periods = pd.factorize(sample.corpus.period_index[rows])
        totals = np.bincount(self.period, self.weight[:, 0])
        parts = (self.weight[:, 0] / totals[self.period]).astype(np.float32)
        self._period_means = sum_by(self.period, len(periods), parts)
        # What each period adds to its span, less the one degree of freedom that its mean takes.
        free = totals - np.bincount(self.period, self.weight[:, 0] * parts)
        span = np.zeros(len(periods), int)
        span[self.period] = over.span[rows]
        self._over_periods = sum_by(span, over.num_spans, free)

        errors = (draw - self.shares for draw in self.draws)
        squares = (products_by_span(self.weight * error, error, self.members) for error in errors)
        self._posterior_scatter = sum(squares) / len(self.draws)
        reliability = 1 / sample.shrinkage.factor[rows]
        kept = np.bincount(over.span[rows], reliability**2, over.num_spans)
        self._kept = (kept / self.counts.clip(min=1)).clip(min=1e-6)

    def excess(self, shares: np.ndarray) -> np.ndarray:
        return np.where(self.is_used, self.levels(shares)["excess"], np.nan)

    def value_without(self, is_even: np.ndarray, topics: np.ndarray) -> np.ndarray:
        are_subjects = np.tile(np.outer(~is_even, ~is_even), (len(self.over.tables), 1))
        rest = evened_out(self.shares, is_even)
        return self.value(rest / rest.sum(1).mean(), topics) * are_subjects

    def levels(self, shares: np.ndarray) -> dict[str, np.ndarray]:
        """`correlation`, `chance` and `excess`, each (spans, K, K)."""
        means = self._period_means @ shares
        scatter, dirichlet_scatter = self._scatters(shares, means)
        mean = self._over_periods @ means / self._over_periods.sum(1).A.clip(min=1e-30)
        relative_variance = _diagonal(scatter) / _diagonal(dirichlet_scatter)
        dirichlet = _correlation(dirichlet_scatter)
        # The margins are those of the pooled periods, so only what they change is carried over.
        by_margins = dirichlet + _correlation(with_margins(mean, relative_variance))
        by_margins -= _correlation(equally_bursty(mean))
        sd = np.sqrt(_diagonal(scatter))
        by_margins *= sd[..., None] * sd[..., None, :]
        by_margins = _correlation(with_row_sums(by_margins, mean, scatter.sum(-1)))

        kept = self._kept[:, None, None]
        correlation = (dirichlet + (_correlation(scatter) - dirichlet) / kept).clip(-1, 1)
        own_margins = dirichlet + (by_margins - dirichlet) / kept
        chance = correlation.clip(
            np.minimum(dirichlet, own_margins), np.maximum(dirichlet, own_margins)
        )
        return {"correlation": correlation, "chance": chance, "excess": correlation - chance}

    def sampling_variance(self, units: Units) -> Variance:
        num_topics = self.shares.shape[1]
        means = self._period_means @ self.shares
        scatters = self._scatters(self.shares, means)
        result = np.ones((2, len(self.over.tables), num_topics, num_topics))
        for table, spans in enumerate(self.over.tables):
            by_unit = units.summer(self.rows[np.concatenate([self.members[s] for s in spans])])
            by_span = [self._scores(span, means, *scatters) for span in spans.tolist()]
            for topic, scores in enumerate(zip(*by_span, strict=True)):
                found = sandwich(by_unit(np.hstack(scores).T), units)
                result[:, table, topic, topic + 1 :] = result[:, table, topic + 1 :, topic] = found
        variance, dof = result.reshape(2, -1, num_topics)
        # In a small sample two rare topics may never meet, and then their scores say too little.
        least = self.weights**2 / (self.sizes.clip(min=1) * self._kept[:, None])
        if self.over.of == "trends":
            least = least.sum(0)
        return np.maximum(variance, _MIN_VARIANCE * least.reshape(-1, 1)), dof

    def _scatters(self, shares: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums of products within periods, and what Dirichlet shares would have in shape."""
        centred = shares - means[self.period]
        scatter = products_by_span(self.weight * centred, centred, self.members)
        weights = self._over_periods
        dirichlet = np.eye(means.shape[1]) * (weights @ means)[..., None]
        for span in range(len(dirichlet)):
            entries = slice(*weights.indptr[span : span + 2])
            of_span = means[weights.indices[entries]]
            dirichlet[span] -= of_span.T * weights.data[entries] @ of_span
        return scatter + self._posterior_scatter, dirichlet

    def _scores(
        self, span: int, means: np.ndarray, scatters: np.ndarray, dirichlet_scatters: np.ndarray
    ) -> Iterator[np.ndarray]:
        """For each topic but the last, each document's influence on its pairs with later topics.

        That on Pearson's r is `z[k] z[l] - r (z[k]**2 + z[l]**2) / 2`, for standardised shares z.
        Through the mean shares, it also has one on the correlation of Dirichlet shares.
        """
        rows = self.members[span]
        r = _correlation(scatters[span]).astype(np.float32)
        chance = _correlation(dirichlet_scatters[span]).astype(np.float32)
        centred = self.draws[:, rows] - means[self.period[rows]]
        z = np.ascontiguousarray(centred.transpose(2, 0, 1))  # (K, draws, documents)
        weight = self.weight[rows, 0]
        on_odds = (
            z.mean(1) * weight / _diagonal(dirichlet_scatters[span])[:, None].astype(np.float32)
        )
        z *= np.sqrt(weight / len(self.draws))
        z /= np.sqrt(_diagonal(scatters[span]), dtype=np.float32)[:, None, None]
        squares = np.einsum("ksd,ksd->kd", z, z)
        factors = (self.weights[span] / self._kept[span]).astype(np.float32)
        for k in range(len(z) - 1):
            later = slice(k + 1, None)
            scores = np.einsum("sd,lsd->ld", z[k], z[later])
            scores -= r[k, later, None] / 2 * (squares[k] + squares[later])
            scores -= chance[k, later, None] / 2 * (on_odds[k] + on_odds[later])
            yield factors[k] * scores


def _diagonal(scatter: np.ndarray) -> np.ndarray:
    return np.einsum("...kk->...k", scatter).clip(min=1e-12)


def _correlation(scatter: np.ndarray) -> np.ndarray:
    sd = np.sqrt(_diagonal(scatter))
    return scatter / sd[..., None] / sd[..., None, :]


def correlations_table(
    estimator: Estimator, start: Any, end: Any, of: str, by: Hashable
) -> pd.DataFrame:
    groups = estimator.groups(by)
    num_topics = estimator.sample.num_topics
    over = PairsOverTime(estimator, start, end, of)
    over.check_size(len(groups))
    is_shown = np.triu(np.ones((num_topics, num_topics), bool), 1)
    parts, counts = [], []
    for rows in groups.values():
        most = max(_MAX_SHARES // num_topics, _MIN_SAMPLE)
        found = Correlations(over, estimator.sampled(rows[over.span[rows] >= 0], most))
        parts.append(found.shown(found.levels(found.shares), "other", is_shown))
        counts += [found.counts[spans].sum() for spans in over.tables]
    table = pairs_table(over, parts).assign(num_documents=np.repeat(counts, is_shown.sum()))
    return with_groups(table, list(groups), by)
