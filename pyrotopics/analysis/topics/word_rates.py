"""How a topic's words differ between two sets of documents.

A document's count of a word is divided among the topics in proportion to `theta[k] * phi[k, word]`.
A word's rate in a topic is then a ratio of sums over documents, so it rests on the word's real uses
in any model. Words come in bursts, so the units are texts or clusters, and never tokens.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import CHANGES, LEVELS, estimate_table, laid_out
from pyrotopics.analysis.estimates.estimator import Estimator, Statistic, Variance
from pyrotopics.analysis.estimates.groups import two_groups
from pyrotopics.analysis.estimates.periods import early_and_late, filled_periods, window_labels
from pyrotopics.analysis.estimates.units import MIN_CLUSTERS, Units
from pyrotopics.analysis.topics.usage import count_ratios
from pyrotopics.checks import check_count

MIN_USES = 10  # independent ones, for a word to be tested

_MIN_TOKENS = 20  # of a word in a topic; rarer ones only cost the others their power
_MIN_TEXTS = 5  # effective ones that use a topic, on each side
_MAX_DOCUMENTS = 100_000  # on each side, past which they are sampled
_NEGLIGIBLE = 0.01  # tokens of a word in a document, which add nothing to a variance


@dataclass(frozen=True)
class Uses:
    """Counts of some words in documents that lie on two sides.

    Attributes:
        counts: (documents, words).
        totals: what a document's counts are a part of, in the column of its side, (documents, 2).
    """

    rows: np.ndarray
    counts: sp.csr_matrix
    totals: np.ndarray

    @classmethod
    def of(cls, sides: list[np.ndarray], counts: sp.csr_matrix, totals: np.ndarray) -> Self:
        side = np.arange(2).repeat(list(map(len, sides)))
        return cls(np.concatenate(sides), counts, np.eye(2)[side] * totals[:, None])

    def variance(self, units: Units, signs: np.ndarray) -> Variance:
        """The sandwich variance of `signs @ the two rates`."""
        sizes, by_unit = self.totals.sum(0).clip(min=1e-30), units.sums(self.rows)
        rates = (self.counts.T @ (self.totals > 0)) / sizes
        scale = (self.totals > 0) @ (signs / sizes)
        counts, totals = by_unit.multiply(scale).tocsr() @ self.counts, by_unit @ self.totals
        number = (sizes**2 / np.square(totals).sum(0).clip(min=1e-30)).min()
        variance = _squared_residuals(counts, totals * signs / sizes, rates)
        if number < (MIN_CLUSTERS / 2 if units.are_clusters else _MIN_TEXTS):
            return variance * np.nan, np.inf
        return variance * number / (number - 1), number - 1

    def pooled(self, texts: Units, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variance if the texts were dealt to the sides at random, and the independent uses."""
        by_text, sizes = texts.sums(self.rows), self.totals.sum(0).clip(min=1e-30)
        counts, totals = by_text @ self.counts, by_text @ self.totals.sum(1, keepdims=True)
        sums = np.asarray(counts.sum(0), float).T
        variance = _squared_residuals(counts, totals, sums / sizes.sum()) / sizes.sum()
        uses = sums[:, 0] ** 2 / counts.power(2).sum(0).A1.clip(min=1e-30)
        return variance * (signs**2 / sizes).sum(), uses


def _squared_residuals(counts: sp.csr_matrix, totals: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The column sums of `(counts - totals @ rates.T) ** 2`, without a dense table."""
    products = rates @ (totals.T @ totals) - 2 * (counts.T @ totals)
    return (counts.power(2).sum(0).A1 + np.einsum("wj,wj->w", products, rates)).clip(min=0)


class WordRates(Statistic):
    """The rate on the second side less that on the first, for each tested topic and word."""

    _SIGNS = np.array([-1, 1])

    def __init__(self, estimator: Estimator, sides: list[np.ndarray]) -> None:
        sample = estimator.sample.from_words
        self.sides = [estimator.sampled(rows, _MAX_DOCUMENTS) for rows in sides]
        self.rows, self.topics = np.concatenate(self.sides), sample.topics
        self.shares = sample.posterior.shares[self.rows]
        self.counts = [sample.corpus.counts[rows] for rows in self.sides]
        tokens = self.tokens(self.shares, self.topics)
        self.uses, self.least, tested = [], [], []
        for words, uses in self._uses(tokens.sum(0) >= _MIN_TOKENS):
            variance, number = uses.pooled(estimator.texts, self._SIGNS)
            self.least.append(variance[is_tested := number >= MIN_USES])
            self.uses.append(replace(uses, counts=uses.counts[:, is_tested]))
            tested.append(words[is_tested])
        self.topic, self.word = (
            np.arange(len(tested)).repeat(list(map(len, tested))),
            np.concatenate(tested),
        )
        self.counted, self.rates = tokens[:, self.topic, self.word], self._rates(tokens)

    def value(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return np.diff(self._rates(self.tokens(shares, topics)), axis=0)

    def tokens(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """Each side's tokens by topic and word, (2, K, V)."""
        parts = zip(self.counts, np.split(shares.clip(min=1e-6), [len(self.sides[0])]), strict=True)
        return np.array([topics * (count_ratios(c, own, topics).T @ own).T for c, own in parts])

    def sampling_variance(self, units: Units) -> Variance:
        """The larger of the sandwich and the permutation variance, as a side may lack the word."""
        parts = [uses.variance(units, self._SIGNS) for uses in self.uses]
        variance = np.maximum(np.concatenate([v for v, _ in parts]), np.concatenate(self.least))
        return variance[None], np.array([dof for _, dof in parts])[self.topic]

    def _rates(self, tokens: np.ndarray) -> np.ndarray:
        return tokens[:, self.topic, self.word] / tokens.sum(2).clip(min=1e-9)[:, self.topic]

    def _uses(self, is_common: np.ndarray) -> Iterator[tuple[np.ndarray, Uses]]:
        """For each topic, its common words and the documents' tokens of them."""
        shares = self.shares.clip(min=1e-6)
        ratios = count_ratios(sp.vstack(self.counts, "csr"), shares, self.topics)
        totals, by_word = shares * (ratios @ self.topics.T), ratios.tocsc()
        for topic, words in enumerate(map(np.flatnonzero, is_common)):
            counts = by_word[:, words]
            counts.data *= shares[counts.indices, topic]
            counts.data *= self.topics[topic, words].repeat(np.diff(counts.indptr))
            counts.data *= counts.data > _NEGLIGIBLE
            counts.eliminate_zeros()
            yield words, Uses.of(self.sides, counts.tocsr(), totals[:, topic])


def word_changes_table(
    estimator: Estimator, topic: int | None, start: Any, end: Any, n: int | None
) -> pd.DataFrame:
    corpus = estimator.corpus
    sizes = np.bincount(corpus.period_index)
    sizes *= np.isin(np.arange(len(sizes)), filled_periods(corpus, start, end, least=2))
    early, late = early_and_late(sizes)
    sides = [np.flatnonzero(np.isin(corpus.period_index, periods)) for periods in (early, late)]
    table = _table(estimator, sides, ("before", "after", "change"), topic, n)
    return table.assign(**window_labels(corpus, early, late))


def word_differences_table(
    estimator: Estimator, by: Hashable, first: Any, second: Any, topic: int | None, n: int | None
) -> pd.DataFrame:
    sides = two_groups(estimator.corpus, by, first, second)[::-1]
    table = _table(estimator, sides, ("second", "first", "difference"), topic, n)
    for column in ("", "_count"):
        table.insert(
            list(table).index(f"second{column}"), f"first{column}", table.pop(f"first{column}")
        )
    return table.rename(columns={"first": "first_rate", "second": "second_rate"})


def _table(
    estimator: Estimator,
    sides: list[np.ndarray],
    names: tuple[str, str, str],
    topic: int | None,
    n: int | None,
) -> pd.DataFrame:
    """All topics are tested together, so a word's verdict is the same in every table."""
    found = WordRates(estimator, sides)
    estimate, verdicts = estimator.estimate(found)[0], CHANGES if names[2] == "change" else LEVELS
    table = estimate_table(estimate, names[2], estimator.prob, verdicts, are_many=True)
    keys = {"topic": found.topic, "word": np.array(estimator.corpus.vocabulary, object)[found.word]}
    keys |= dict(zip(names[:2], found.rates, strict=True))
    counts = {f"{name}_count": own for name, own in zip(names[:2], found.counted, strict=True)}
    table = laid_out(keys, table, **counts, label=estimator.sample.labels[found.topic])
    order = np.lexsort((estimate.with_reruns().p_values(), estimate.value < 0, found.topic))
    table = table.iloc[order[np.isfinite(estimate.variance[order])]]
    table = table if topic is None else table[table["topic"] == topic]
    return strongest(table, n, ["topic", "verdict"])


def strongest(table: pd.DataFrame, n: int | None, keys: list[str]) -> pd.DataFrame:
    """The first `n` rows with a verdict for each of the `keys`, or all rows."""
    if n is not None:
        check_count("n", n)
        table = table[table["verdict"] != "unclear"].groupby(keys).head(n)
    return table.reset_index(drop=True)
