"""Posterior means lean toward the prior, so an effect that the prior does not know shrinks.

With Dirichlet shares and distinct topics, a document of N tokens keeps the part R = N / (N + sum
of alpha) of its distance from the prior's mean. Dividing that distance by R makes a mean over any
group of documents unbiased, and its sampling variance then includes the doubt about the shares.
This is one step of fitting the prior again with the group in it, for all groups at once. R is the
reliability of the shares, and comes from their spread and their posterior variance.
"""

import numpy as np

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.posterior import Posterior

_MIN_RELIABILITY = 0.25  # or a text of one word would add more noise than it takes bias away
_BINS_PER_DOUBLING = 3  # of a document's length, within which R varies by a few per cent


class Shrinkage:
    """How far a fit's shares were drawn toward their prior.

    Attributes:
        factor: 1 / R for each document, from all those of about its length.
    """

    def __init__(self, posterior: Posterior, corpus: Corpus, provenance: Provenance) -> None:
        num_added = sum(record["documents"] for record in provenance.extensions or [])
        self._shares = posterior.shares
        self._first = slice(len(corpus) - num_added)
        if provenance.over_time:
            self._group = corpus.period_index
            self._fitted = slice(None)
        else:  # a static prior was fitted to the first documents alone, and `extend` leaves it so
            self._group = np.zeros(len(corpus), np.int64)
            self._fitted = self._first
        self._period = corpus.period_index
        self._prior_mean = posterior.prior.mean().numpy()
        features = posterior.features
        self._covariates = None if features is None else features.fitted_covariates()
        if self._covariates is not None:
            self._covariates = self._centred(self._covariates.astype(np.float32))
        self.factor = self._factor(posterior.uncertainty, corpus.lengths)
        if features is not None and features.formula and self._covariates is None:
            self.factor[:] = 1  # the prior's mean is not known if its covariates were refused

    def undone(self) -> np.ndarray:
        """Shares whose means over groups are unbiased. A single one may lie below zero.

        Whatever the prior follows, such as the periods' means in UTM, stays as it is.
        """
        correction = self._residuals()
        correction *= self.factor[:, None] - 1
        correction = self._unexplained(correction)
        correction *= self._shares.any(0)
        correction += self._shares
        return correction

    def _factor(self, uncertainty: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """R is one less the posterior variance over the whole variance, summed over the topics."""
        impurity = (1 - np.einsum("dk,dk->d", self._shares, self._shares)).clip(min=0)
        posterior_variance = uncertainty * impurity
        residuals = self._residuals()[self._first]
        of_means = np.einsum("dk,dk->d", residuals, residuals).mean()
        total = of_means + posterior_variance[self._first].mean() + 1e-30
        size = (_BINS_PER_DOUBLING * np.log2(1 + lengths)).astype(np.int64)
        weights = np.full(len(size), 1e-9)  # added documents count only for a new length
        weights[self._first] = 1
        at_length = np.bincount(size, weights * posterior_variance)[size]
        at_length /= np.bincount(size, weights)[size]
        return 1 / (1 - at_length / total).clip(_MIN_RELIABILITY, 1).astype(np.float32)

    def _residuals(self) -> np.ndarray:
        distances = (-self._prior_mean).astype(np.float32)[self._period]
        distances += self._shares
        return self._unexplained(distances)

    def _unexplained(self, values: np.ndarray) -> np.ndarray:
        """The residuals of a regression on all that the prior follows. `values` are overwritten."""
        values = self._centred(values)
        if self._covariates is not None:
            terms = self._covariates[self._fitted].astype(float)
            slopes = np.linalg.pinv(terms.T @ terms, 1e-8, True) @ (terms.T @ values[self._fitted])
            values -= self._covariates @ slopes.astype(np.float32)
        return values

    def _centred(self, values: np.ndarray) -> np.ndarray:
        """`values` less their group's mean, in place."""
        group = self._group[self._fitted]
        sizes = np.bincount(group)
        sums = sum_by(group, len(sizes)) @ values[self._fitted]
        values -= (sums / sizes.clip(min=1)[:, None]).astype(np.float32)[self._group]
        return values
