"""Posterior means lean toward the prior, so an effect that the prior does not know shrinks.

With Dirichlet shares and distinct topics, a document of N tokens keeps the part R = N / (N + sum
of alpha) of its distance from the prior's mean. Dividing that distance by R makes a mean over any
group of documents unbiased, and its sampling variance then includes the doubt about the shares.
This is one step of fitting the prior again with the group in it, for all groups at once. R is the
reliability of the shares, and comes from their spread and their posterior variance.
"""

import numpy as np

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import group_means
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.posterior import Posterior

_MIN_RELIABILITY = 0.25
_BINS_PER_DOUBLING = 3  # of a document's length


class Shrinkage:
    """How far a fit's shares were drawn toward their prior.

    Attributes:
        factor: 1 / R for each document, from all those of about its length.
    """

    def __init__(self, posterior: Posterior, corpus: Corpus, provenance: Provenance) -> None:
        added = sum(record["documents"] for record in provenance.extensions or [])
        # A static prior was fitted to the first documents alone, and `extend` leaves it so.
        self._first = slice(len(corpus) - added)
        self._fitted = slice(None) if provenance.over_time else self._first
        self._period = corpus.period_index
        self._group = self._period if provenance.over_time else np.zeros(len(corpus), np.int64)
        self._prior_mean = posterior.prior.mean().numpy()
        features = posterior.features
        self._covariates = None if features is None else features.fitted_covariates()
        if self._covariates is not None:
            self._covariates = self._centred(self._covariates)
        self.factor = self._factor(posterior, corpus.lengths)
        if features is not None and features.formula and self._covariates is None:
            self.factor[:] = 1  # the prior's mean is not known if its covariates were refused

    def undone(self, shares: np.ndarray) -> np.ndarray:
        """Shares whose means over groups are unbiased. A single one may lie below zero.

        Whatever the prior follows, such as the periods' means in UTM, stays as it is.
        """
        correction = self._unexplained((self.factor[:, None] - 1) * self._residuals(shares))
        return shares + correction * shares.any(0)

    def _factor(self, posterior: Posterior, lengths: np.ndarray) -> np.ndarray:
        shares, residuals = posterior.shares, self._residuals(posterior.shares)[self._first]
        noise = posterior.uncertainty * (1 - np.einsum("dk,dk->d", shares, shares)).clip(min=0)
        total = np.einsum("dk,dk->d", residuals, residuals).mean() + noise[self._first].mean()
        size = (_BINS_PER_DOUBLING * np.log2(1 + lengths)).astype(np.int64)
        weights = np.full(len(noise), 1e-9)  # added documents count only for a new length
        weights[self._first] = 1
        usual = np.bincount(size, weights * noise)[size] / np.bincount(size, weights)[size]
        return 1 / (1 - usual / (total + 1e-30)).clip(_MIN_RELIABILITY, 1).astype(np.float32)

    def _residuals(self, shares: np.ndarray) -> np.ndarray:
        return self._unexplained(shares - self._prior_mean[self._period])

    def _unexplained(self, values: np.ndarray) -> np.ndarray:
        """The residuals of a regression on all that the prior follows."""
        values, terms = self._centred(values), self._covariates
        if terms is None:
            return values
        own = terms[self._fitted].astype(float)
        slopes = np.linalg.pinv(own.T @ own, 1e-8, True) @ (own.T @ values[self._fitted])
        return values - terms @ slopes.astype(np.float32)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        means = group_means(self._group[self._fitted], values[self._fitted])
        return (values - means.astype(np.float32)[self._group]).astype(np.float32, copy=False)
