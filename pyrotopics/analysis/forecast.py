"""Topics and shares of the periods to come."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from pyrotopics.analysis.estimates.groups import by_period_and_topic
from pyrotopics.analysis.estimates.prevalence import Prevalence, beta_interval
from pyrotopics.analysis.estimates.trends import line_ends
from pyrotopics.analysis.topics.words import rank_words, word_counts
from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus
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

    def __init__(self, posterior: Posterior, corpus: Corpus, steps: int) -> None:
        check_count("steps", steps, most=FUTURE_STEPS)
        if len(np.unique(corpus.period_index)) < 2:
            raise ValueError("A forecast needs documents in two periods. Give the corpus times.")
        self._posterior, self._corpus = posterior, corpus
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
        shares = Prevalence(self._posterior, self._corpus).of()
        filled = np.flatnonzero(shares.sizes)
        share, variance = shares.share[filled], shares.error[filled]
        noise, gaps = variance[1:] + variance[:-1], np.diff(filled)[:, None]
        weights = 1 / (1 / shares.sizes[filled[1:]] + 1 / shares.sizes[filled[:-1]])
        step = np.average((np.diff(share, axis=0) ** 2 - noise) / gaps, 0, weights)
        first, last = line_ends(self._corpus, filled, shares.sizes) @ share
        step = np.maximum(step, (last - first) ** 2 / gaps.sum())
        ahead = np.arange(len(self._labels))[:, None] + len(shares.sizes) - filled[-1]
        now = variance[-1] + shares.deviations[:, filled[-1]].var(0)
        lower, upper = beta_interval(share[-1], now + ahead * step, prob)
        lower, upper = np.minimum(lower, share[-1]), np.maximum(upper, share[-1])
        return by_period_and_topic(self._labels, share=share[-1], lower=lower, upper=upper)
