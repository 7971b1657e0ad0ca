"""Topics and shares of the periods to come."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import xarray as xr
from scipy.special import softmax

from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.analysis.estimates.periods import line_ends
from pyrotopics.analysis.estimates.prevalence import beta_interval
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.topics.words import rank_words, word_counts
from pyrotopics.checks import check_choice, check_count
from pyrotopics.posterior.parameters import FUTURE_STEPS
from pyrotopics.posterior.posterior import Posterior


def future_topics(posterior: Posterior, steps: int) -> np.ndarray:
    """(steps, K, V): further steps of attention if the model has it, else the last period."""
    embeddings = posterior.embeddings
    if embeddings is None or embeddings.future_topics is None:
        return np.broadcast_to(posterior.topics[-1], (steps, *posterior.topics.shape[1:]))
    return softmax(embeddings.future_topics[:steps] @ embeddings.words.T, axis=-1)


class Forecast:
    """The coming periods of a fit. Use `pt.backtest` to see whether to believe it.

    Attributes:
        periods: label, start and end of each.
    """

    def __init__(self, sample: Sample, steps: int) -> None:
        corpus = sample.corpus
        check_count("steps", steps, most=FUTURE_STEPS)
        if len(np.unique(corpus.period_index)) < 2:
            raise ValueError("A forecast needs documents in two periods. Give the corpus times.")
        self._sample, self._posterior, self._corpus = sample, sample.posterior, corpus
        self.periods = corpus.timeline.following(steps)
        self._labels = self.periods["label"].tolist()

    def __repr__(self) -> str:
        return f"Forecast of {self._posterior.num_topics} topics for {', '.join(self._labels)}"

    def topic_word(self) -> xr.DataArray:
        """Word probabilities by (period, topic, word)."""
        topics = future_topics(self._posterior, len(self._labels))
        topic, word = np.arange(topics.shape[1]), np.array(self._corpus.vocabulary, object)
        return xr.DataArray(topics, {"period": self._labels, "topic": topic, "word": word})

    def top_words(self, n: int = 10, period: Any = None, rank: str = "probability") -> pd.DataFrame:
        """As `Fit.top_words`, with a period column: for one coming period, or for each."""
        if period is not None:
            check_choice("period", str(period), self._labels)
        corpus, weights = self._corpus, self._posterior.shares.sum(0)
        seen = word_counts(corpus) > 0
        tables = {
            label: rank_words(topics, weights, corpus.vocabulary, seen, n, rank)
            for label, topics in zip(self._labels, self.topic_word().values, strict=True)
            if period is None or label == str(period)
        }
        return pd.concat(tables, names=["period"]).reset_index("period").reset_index(drop=True)

    def prevalence(self, prob: float = 0.9) -> pd.DataFrame:
        """period, topic, share, lower, upper.

        Every model's shares are a random walk or independent over time, so the forecast is the
        last period's share. The interval widens by the steps that the shares took in the past, or
        by their net change if that says more, as it does for a slow and steady rise.
        """
        means = PeriodMeans(Estimator(self._sample, prob), [np.arange(len(self._corpus))])
        sizes, filled = means.sizes[0], np.flatnonzero(means.sizes[0])
        estimate = means.estimate(sp.identity(len(sizes)))[filled]
        share, variance = estimate.value.clip(0, 1), estimate.variance
        noise, gaps = variance[1:] + variance[:-1], np.diff(filled)[:, None]
        weights = 1 / (1 / sizes[filled[1:]] + 1 / sizes[filled[:-1]])
        step = np.average((np.diff(share, axis=0) ** 2 - noise) / gaps, 0, weights)
        first, last = line_ends(self._corpus, sizes)[:, filled] @ share
        step = np.maximum(step, (last - first) ** 2 / gaps.sum())
        period, topic = np.indices((len(self._labels), share.shape[1])).reshape(2, -1)
        ahead, now = period + len(sizes) - filled[-1], share[-1, topic]
        lower, upper = beta_interval(now, variance[-1, topic] + ahead * step[topic], prob)
        columns = {"period": np.array(self._labels, object)[period], "topic": topic, "share": now}
        return pd.DataFrame(columns).assign(
            lower=np.minimum(lower, now), upper=np.maximum(upper, now)
        )
