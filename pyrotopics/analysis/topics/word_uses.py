"""The variance of the difference between a word's rates in two sets of documents.

A rate is a ratio of sums over documents. Words come in bursts, so the units are texts or clusters,
and never tokens.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import digamma, polygamma

from pyrotopics.analysis.estimates.estimate import Variance, satterthwaite
from pyrotopics.analysis.estimates.units import Units, effective_number
from pyrotopics.checks import check_count

MIN_USES = 10  # independent ones, for a word to be tested. With fewer, the normal test is unsafe
MIN_TEXTS = 5  # effective ones on each side, for any word to be tested

_MIN_MODERATED = 100  # words, from which the spread of their variances can be estimated
_PRIOR_DOFS = np.geomspace(0.1, 30, 200)  # more than the last would hardly narrow an interval


@dataclass(frozen=True)
class Uses:
    """Weighted counts of some words in documents that lie on two sides.

    Attributes:
        rows: the documents.
        side: that of each, 0 or 1.
        counts: (documents, words).
        totals: what each document's counts are a part of.
    """

    rows: np.ndarray
    side: np.ndarray
    counts: sp.csr_matrix
    totals: np.ndarray

    def variance(self, units: Units, signs: np.ndarray) -> Variance:
        """The sandwich variance of `signs @ the two rates`, or NaN if the units are too few."""
        is_on_side = np.eye(2)[self.side]
        sizes = (self.totals @ is_on_side).clip(min=1e-30)
        by_unit = units.summer(self.rows)
        parts = by_unit(is_on_side * self.totals[:, None]) / sizes
        numbers = effective_number(parts)
        if numbers.min() < (2 if units.are_clusters else MIN_TEXTS) or numbers.sum() < units.least:
            return np.full(self.counts.shape[1], np.nan), np.inf
        rates = self.counts.T @ is_on_side / sizes
        signed = by_unit(sp.diags((signs / sizes)[self.side]) @ self.counts)
        variance = _squared_residuals(signed, parts * signs, rates)
        # Welch's degrees of freedom, but no more than the units have if they lie on both sides.
        welch = satterthwaite(*((1 / number, number - 1) for number in numbers))
        dof = min(welch, effective_number(parts.sum(1)) - 1)
        return variance * numbers.min() / (numbers.min() - 1), float(dof)

    def pooled(self, texts: Units, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variance if the texts were dealt to the sides at random, and the independent uses."""
        by_text = texts.summer(self.rows)
        sizes = np.bincount(self.side, self.totals, 2).clip(min=1e-30)
        counts = by_text(self.counts)
        sums = counts.T @ np.ones((counts.shape[0], 1))
        squares = _squared_residuals(counts, by_text(self.totals[:, None]), sums / sizes.sum())
        uses = sums[:, 0] ** 2 / _column_squares(counts).clip(min=1e-30)
        return squares / sizes.sum() * (signs**2 / sizes).sum(), uses


def moderated(variance: np.ndarray, dof: np.ndarray, reference: np.ndarray) -> Variance:
    """Many words' variances over a few clusters, which borrow from each other (Smyth, 2004).

    Each is its `reference` times a ratio, and the ratios have a scaled inverse chi-square prior.
    Its degrees of freedom come from how much more they differ than chance explains, and add to
    theirs. No variance is lowered, since that of a word which one cluster favours is rightly large.
    """
    is_known = (variance > 0) & (reference > 0)
    if is_known.sum() < _MIN_MODERATED:
        return variance, dof
    halves = dof[is_known] / 2
    logs = np.log(variance[is_known] / reference[is_known]) - digamma(halves) + np.log(halves)
    excess = logs.var() - polygamma(1, halves).mean()
    prior_dof = _PRIOR_DOFS[np.abs(polygamma(1, _PRIOR_DOFS / 2) - excess).argmin()]
    ratio = np.exp(logs.mean() + digamma(prior_dof / 2) - np.log(prior_dof / 2))
    prior_weight = prior_dof / (prior_dof + dof)
    posterior = prior_weight * ratio * reference + (1 - prior_weight) * variance
    return np.maximum(posterior, variance), dof + prior_dof


def _column_squares(counts: sp.csr_matrix) -> np.ndarray:
    return np.bincount(counts.indices, np.square(counts.data), counts.shape[1])


def _squared_residuals(counts: sp.csr_matrix, totals: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The column sums of `(counts - totals @ rates.T) ** 2`, without a dense table."""
    products = rates @ (totals.T @ totals) - 2 * (counts.T @ totals)
    return (_column_squares(counts) + np.einsum("wj,wj->w", products, rates)).clip(min=0)


def strongest(table: pd.DataFrame, n: int | None, keys: list[str]) -> pd.DataFrame:
    """The first `n` rows with a verdict for each of the `keys`, or all rows."""
    if n is not None:
        check_count("n", n)
        table = table[table["verdict"] != "unclear"].groupby(keys).head(n)
    return table.reset_index(drop=True)
