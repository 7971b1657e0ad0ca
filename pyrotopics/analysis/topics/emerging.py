"""The words that far more documents use in the last periods than in those before them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import CHANGES, estimate_table, laid_out
from pyrotopics.analysis.estimates.estimator import Estimator, Statistic, Variance
from pyrotopics.analysis.estimates.periods import filled_periods, period_labels, window_labels
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.analysis.topics.word_rates import MIN_USES, Uses, strongest
from pyrotopics.checks import check_count

MIN_RATIO = 1.5  # by which a word's rate must clearly have grown

_EARLIER_WINDOWS = 3


class Emerging(Statistic):
    """The change in the part of the documents that use each word, and how far it passes the ratio.

    Longer documents use more words, so the ratio grows with them. Topics play no part.
    """

    def __init__(self, estimator: Estimator, sides: list[np.ndarray]) -> None:
        self.rows = np.concatenate(sides)
        self.shares = estimator.sample.posterior.shares[self.rows]
        occurs = [(estimator.corpus.counts[rows] > 0).astype(np.float32) for rows in sides]
        counts, sizes = np.array([part.sum(0).A1 for part in occurs], float), list(map(len, sides))
        before, after = counts.sum(1) / sizes
        self.signs = np.array([[-1, 1], [-MIN_RATIO * max(after / max(before, 1e-9), 1), 1]])
        self.words = np.flatnonzero(counts.sum(0) >= MIN_USES)
        self.uses = Uses.of(sides, sp.vstack(occurs, "csr")[:, self.words], np.ones(len(self.rows)))
        self.counted, self.rates = counts[:, self.words], counts[:, self.words] / np.c_[sizes]
        self.least = [self.uses.pooled(estimator.texts, signs)[0] for signs in self.signs]

    def value(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return self.signs @ self.rates

    def sampling_variance(self, units: Units) -> Variance:
        (change, dof), (margin, _) = (self.uses.variance(units, signs) for signs in self.signs)
        return np.maximum([change, margin], self.least), dof


def emerging_table(estimator: Estimator, window: int, n: int | None) -> pd.DataFrame:
    corpus, sample = estimator.corpus, estimator.sample
    periods = filled_periods(corpus, None, None, least=2)
    check_count("window, a number of periods,", window, most=len(periods) - 1)
    early, late = periods[:-window][-_EARLIER_WINDOWS * window :], periods[-window:]
    sides = [np.flatnonzero(np.isin(corpus.period_index, part)) for part in (early, late)]
    found = Emerging(estimator, sides)
    estimate = estimator.estimate(found)
    tested = replace(estimate[1], value=estimate.value[1].clip(min=0))
    table = estimate_table(estimate[0], "change", estimator.prob, CHANGES, tested=tested)

    in_topics = corpus.counts[sides[1]][:, found.words].T @ sample.posterior.shares[sides[1]]
    topic = (in_topics * sample.topics[:, found.words].T).argmax(1)
    first = (corpus.period_counts[:, found.words] > 0).toarray().argmax(0)
    keys = {"word": np.array(corpus.vocabulary, object)[found.words], "topic": topic}
    keys |= {"label": sample.labels[topic], "before": found.rates[0], "after": found.rates[1]}
    counts = dict(zip(["before_count", "after_count"], found.counted.astype(int), strict=True))
    table = laid_out(keys, table, **counts, first_period=period_labels(corpus, first))
    order = np.argsort(-estimate.value[1] / np.sqrt(estimate.variance[1] + 1e-30), kind="stable")
    return strongest(table.iloc[order].assign(**window_labels(corpus, early, late)), n, ["verdict"])
