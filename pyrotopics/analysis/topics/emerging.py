"""The words that far more documents use in the last periods than in those before them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import Variance
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.periods import (
    filled_periods,
    period_labels,
    period_mask,
    window_labels,
)
from pyrotopics.analysis.estimates.statistic import Statistic
from pyrotopics.analysis.estimates.units import Units, effective_number
from pyrotopics.analysis.estimates.verdicts import CHANGES, estimate_table, laid_out
from pyrotopics.analysis.topics.word_uses import (
    MIN_TEXTS,
    MIN_USES,
    Uses,
    moderated,
    strongest,
)
from pyrotopics.checks import check_count

MIN_RATIO = 1.5  # by which a word's rate must clearly have grown. Most words drift by less

_EARLIER_WINDOWS = 3  # give a baseline that is steadier than the last window, and still recent


class Emerging(Statistic):
    """The change in the part of the documents that use each word, and how far it passes the ratio.

    Longer documents use more words, so the ratio grows with them. Topics play no part.

    Attributes:
        counted, rates: the documents of each side that use each of `words`, and their part of it.
        topic: the one that has most of each word's tokens on the later side.
    """

    reads_topics = False

    def __init__(self, estimator: Estimator, windows: np.ndarray) -> None:
        corpus = estimator.corpus
        sample = estimator.sample
        self.rows = estimator.counted(np.flatnonzero(windows.max(0)[corpus.period_index]))
        self.shares = np.empty((len(self.rows), 0))
        side = windows[1, corpus.period_index[self.rows]].astype(int)
        weights = estimator.weights[self.rows]
        counts = corpus.counts[self.rows]
        cell_side = side.repeat(np.diff(counts.indptr))
        counted = np.bincount(
            cell_side * counts.shape[1] + counts.indices, minlength=2 * counts.shape[1]
        )
        counted = counted.reshape(2, -1)
        self.words = np.flatnonzero(counted.sum(0) >= MIN_USES)
        self.counted = counted[:, self.words]

        sizes = np.bincount(side, weights, 2).clip(min=1e-30)
        before, after = np.bincount(side, weights * np.diff(counts.indptr), 2) / sizes
        growth = max(after / max(before, 1e-9), 1)
        self.signs = np.array([[-1, 1], [-MIN_RATIO * growth, 1]])
        counts = counts[:, self.words]
        cells = (
            weights.astype(np.float32).repeat(np.diff(counts.indptr)),
            counts.indices,
            counts.indptr,
        )
        self.uses = Uses(self.rows, side, sp.csr_matrix(cells, counts.shape), weights)
        self.rates = (self.uses.counts.T @ np.eye(2)[side] / sizes).T
        self.least = [self.uses.pooled(estimator.texts, signs)[0] for signs in self.signs]

        in_topics = (
            counts[side == 1].astype(np.float32).T @ sample.posterior.shares[self.rows[side == 1]]
        )
        self.topic = (in_topics * sample.topics[:, self.words].T).argmax(1)

    def value(self, sums: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return self.signs @ self.rates

    def value_without(self, is_even: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return self.signs @ self.rates * ~is_even[self.topic]

    def sampling_variance(self, units: Units) -> Variance:
        variances, dofs = [], []
        for signs, least in zip(self.signs, self.least, strict=True):
            variance, dof = self.uses.variance(units, signs)
            dof = np.full(len(variance), dof)
            if units.are_clusters:
                variance, dof = moderated(variance, dof, least)
            variances.append(np.maximum(variance, least))
            dofs.append(dof)
        return np.array(variances), np.array(dofs)


def emerging_table(estimator: Estimator, window: int | None, n: int | None) -> pd.DataFrame:
    corpus = estimator.corpus
    periods = filled_periods(corpus, None, None, least=2)
    if window is None:
        window = _shortest_window(estimator, periods)
    check_count("window, a number of periods,", window, most=len(periods) - 1)
    early = period_mask(corpus, periods[:-window][-_EARLIER_WINDOWS * window :])
    late = period_mask(corpus, periods[-window:])
    found = Emerging(estimator, np.array([early, late]))
    estimate = estimator.estimate(found)
    tested = replace(estimate[1], value=estimate.value[1].clip(min=0))
    table = estimate_table(estimate[0], "change", estimator.prob, CHANGES, tested=tested)

    keys = {"word": np.array(corpus.vocabulary, object)[found.words], "topic": found.topic}
    keys |= {"label": estimator.sample.labels[found.topic]}
    keys |= {"before": found.rates[0], "after": found.rates[1]}
    first = (corpus.period_counts[:, found.words] > 0).toarray().argmax(0)
    counts = {"before_count": found.counted[0], "after_count": found.counted[1]}
    table = laid_out(keys, table, **counts, first_period=period_labels(corpus, first))
    order = np.argsort(-estimate.value[1] / estimate.sd[1], kind="stable")
    table = table.iloc[order[np.isfinite(estimate.variance[1, order])]]
    if not (num_tested := len(table)):
        estimator.notes.append(
            "No word could be tested for emerging, since the last periods or those before them "
            "have too few texts."
        )
    windows = window_labels(corpus, early=early, late=late)
    table = strongest(table.assign(**windows), n, ["verdict"])
    table.attrs |= {"num_tested": num_tested, "windows": windows}
    return table


def _shortest_window(estimator: Estimator, periods: np.ndarray) -> int:
    """The fewest last periods that hold enough texts for a test, if up to half of them do."""
    for window in range(1, len(periods) // 2 + 1):
        rows = np.flatnonzero(estimator.corpus.period_index >= periods[-window])
        if effective_number(estimator.texts.summer(rows)(estimator.weights[rows])) >= MIN_TEXTS:
            return window
    return 1
