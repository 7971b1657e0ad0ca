"""The sampling variance of the mean shares in strata, each of which is one period of a group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import Variance, satterthwaite
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.analysis.estimates.variances import Residuals
from pyrotopics.corpus.matrices import sum_by

# A plain bootstrap of 5 texts covered 51% at a nominal 90%. With this many more from the whole
# corpus, it covers 88% or more at any size.
_PSEUDO_DOCUMENTS = 3
_PSEUDO_CLUSTERS = 0.3  # just enough that a topic which a few clusters all lack has some variance
# A single mean over few clusters borrows from the other strata up to so many degrees of freedom,
# at which Student's t is 13% wider than the normal distribution.
_MIN_DOF = 8


@dataclass(frozen=True)
class Strata:
    """Some documents, each with its stratum, weight and shares.

    Attributes:
        means: the weighted mean shares of each stratum, (strata, K).
        num_periods: the strata of a group, which are numbered one after another.
    """

    rows: np.ndarray
    stratum: np.ndarray
    weight: np.ndarray
    shares: np.ndarray
    means: np.ndarray
    num_periods: int


class UnitMeans:
    """A row for each unit in each stratum.

    Attributes:
        weight: its documents' weights, summed.
        leverage: its part of its stratum's weight.
        residual: its mean shares less its stratum's, (rows, K).
    """

    def __init__(self, strata: Strata, units: Units) -> None:
        self.strata = strata
        self.num_strata = len(strata.means)
        row, keys = pd.factorize(units.codes[strata.rows] * self.num_strata + strata.stratum)
        self.unit, self.stratum = np.divmod(keys, self.num_strata)
        self.weight = np.bincount(row, strata.weight)
        self.leverage = self.weight / self.by_stratum(self.weight)[self.stratum]
        means = strata.shares
        if len(keys) < len(row):
            parts = (strata.weight / self.weight[row]).astype(np.float32)
            means = sum_by(row, len(keys), parts) @ means
        self.residual = (-strata.means).astype(np.float32)[self.stratum]
        self.residual += means

    def by_stratum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.stratum, values, self.num_strata)

    @property
    def effective_sizes(self) -> np.ndarray:
        """Kish's number of units in each stratum, or 1 in an empty one, (strata, 1)."""
        squares = self.by_stratum(self.leverage**2)
        return 1 / np.where(squares > 0, squares, 1)[:, None]

    def squared_scores(self, weights: sp.csr_matrix, scale: np.ndarray) -> Variance:
        """For each contrast of the strata, the sum of the units' squared scores, and its dof.

        A unit's score sums `weights[stratum] * leverage * scale * residual` over its rows.
        """
        rows = np.flatnonzero(scale)
        rows = rows[np.argsort(self.unit[rows], kind="stable")]
        leverage = self.leverage[rows]
        entries = np.sqrt(leverage), self.stratum[rows], np.arange(len(rows) + 1)
        basis = sp.csr_matrix(entries, (len(rows), self.num_strata))
        values = self.residual[rows] * np.sqrt(self.weight[rows])[:, None]
        per_coefficient = sp.diags(self.by_stratum(self.weight).clip(min=1e-300) ** -0.5)
        residuals = Residuals(self.unit[rows], leverage, basis, values)
        return residuals.variance(sp.csr_matrix(weights @ per_coefficient), scale[rows])


class Bootstrap:
    """The Bayesian bootstrap over the texts of each stratum, and a few from the whole corpus.

    Args:
        all_shares: those of the whole corpus.

    Attributes:
        pull: how far those pseudo-documents move each mean, (strata, K).
        pooled_variance: that of a text's shares in the whole corpus, (K,).
    """

    def __init__(self, strata: Strata, texts: Units, all_shares: np.ndarray) -> None:
        self._texts = UnitMeans(strata, texts)
        self._sizes = self._texts.effective_sizes
        if not texts.are_documents:
            parts = 1 / np.bincount(texts.codes).astype(np.float32)[texts.codes]
            all_shares = sum_by(texts.codes, texts.codes.max() + 1, parts) @ all_shares
        mean = np.einsum("dk->k", all_shares, dtype=float) / len(all_shares)
        squares = np.einsum("dk,dk->k", all_shares, all_shares, dtype=float) / len(all_shares)
        self.pooled_variance = (squares - mean**2).clip(min=0)
        self.pull = (mean - strata.means) * _PSEUDO_DOCUMENTS / (self._sizes + _PSEUDO_DOCUMENTS)

    def variance(self, weights: sp.csr_matrix) -> np.ndarray:
        """The mean squared error of each contrast. Copies in several strata vary together.

        A mean of n values with Dirichlet(1) weights has the variance `sum of squares / n (n + 1)`.
        """
        texts = self._texts
        number = self._sizes + _PSEUDO_DOCUMENTS
        divisor = number * (number + 1)
        scale = (self._sizes / np.sqrt(divisor))[texts.stratum, 0]
        is_shared = np.bincount(texts.unit)[texts.unit] > 1
        factors = np.where(is_shared, 0, texts.leverage * scale) ** 2
        by_stratum = sum_by(texts.stratum, texts.num_strata, factors.astype(np.float32))
        of_texts = by_stratum @ np.square(texts.residual)
        between = self.pull**2 * self._sizes * number / _PSEUDO_DOCUMENTS
        of_pseudo_documents = (_PSEUDO_DOCUMENTS * self.pooled_variance + between) / divisor
        variance = weights.power(2) @ (of_texts + of_pseudo_documents + self._error)
        if is_shared.any():
            variance += texts.squared_scores(weights, scale * is_shared)[0]
        return variance

    @property
    def small_sample_variance(self) -> np.ndarray:
        """What guards a stratum of a few texts where clusters give the variance, (strata, K)."""
        return self._error * _PSEUDO_DOCUMENTS / (self._sizes + _PSEUDO_DOCUMENTS)

    @property
    def _error(self) -> np.ndarray:
        """What the pseudo-documents add by being drawn, and by moving the centre off the mean."""
        number = self._sizes + _PSEUDO_DOCUMENTS
        return _PSEUDO_DOCUMENTS * self.pooled_variance / number**2 + self.pull**2


class ClusterMeans(UnitMeans):
    """CR2 over clusters. One that fills a stratum alone is taken to vary as much as others do."""

    def __init__(self, strata: Strata, units: Units) -> None:
        super().__init__(strata, units)
        self._least = units.least
        self._is_alone = self.leverage == 1
        self._inflation = 1 / np.where(self._is_alone, np.inf, 1 - self.leverage)
        self._sum_of_squares = self._inflation @ np.square(self.residual)

    def variance(self, weights: sp.csr_matrix) -> Variance:
        """Of each contrast of the strata. It is NaN if that has too few clusters."""
        has_company = ~self._is_alone
        if not has_company.any():
            return np.full((weights.shape[0], 1), np.nan), np.inf
        cr2, cr2_dof = self.squared_scores(weights, np.sqrt(self._inflation))
        pooled = self._sum_of_squares / has_company.sum()
        pooled_dof = has_company.sum() - len(np.unique(self.stratum[has_company]))
        squares = weights.power(2)
        # What each kind of stratum would add if every cluster's mean had a variance of one.
        of_lone = squares @ self.by_stratum(self._is_alone)[:, None]
        of_others = squares @ self.by_stratum(self.leverage**2 * self._inflation)[:, None]
        variance = cr2 + of_lone * pooled
        dof = satterthwaite((of_others, cr2_dof), (of_lone, pooled_dof))

        if (np.diff(weights.indptr) == 1).all():  # single means, in which no cluster can cancel
            pooled_dof = min(pooled_dof, len(np.unique(self.unit[has_company])) - 1)
            is_lone = of_lone > 0
            least_dof = min(_MIN_DOF, pooled_dof)
            trust = np.where(is_lone, 0, np.minimum(dof / least_dof, 1))
            variance = trust * cr2 + (1 - trust) * (squares @ self._expected_variance())
            dof = np.where(is_lone, pooled_dof, np.maximum(dof, least_dof))
        variance[~self._has_enough(weights)] = np.nan
        return variance, dof

    def _expected_variance(self) -> np.ndarray:
        """That of each stratum's mean, if clusters around a share m vary as m (1 - m) does."""
        sizes = self.effective_sizes
        means = self.strata.means.clip(0, 1)
        overall = means[self.stratum].mean(0)
        means = (sizes * means + _PSEUDO_CLUSTERS * overall) / (sizes + _PSEUDO_CLUSTERS)
        shape = means * (1 - means)
        factor = self._sum_of_squares / shape[self.stratum[~self._is_alone]].sum(0).clip(min=1e-30)
        return factor * shape / sizes

    def _has_enough(self, weights: sp.csr_matrix) -> np.ndarray:
        """Whether each contrast's groups have two clusters each, and enough between them."""
        group = np.arange(self.num_strata) // self.strata.num_periods
        is_used = abs(weights).T @ np.ones(weights.shape[0]) > 0
        is_kept = is_used[self.stratum]
        pairs = pd.DataFrame({"group": group[self.stratum[is_kept]], "unit": self.unit[is_kept]})
        num_clusters = np.bincount(pairs.drop_duplicates()["group"], minlength=group[-1] + 1)
        uses_group = (abs(weights) @ sum_by(group, len(num_clusters)).T > 0).astype(int)
        return (uses_group @ num_clusters >= self._least) & (uses_group @ (num_clusters < 2) == 0)
