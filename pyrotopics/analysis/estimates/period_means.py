"""The mean shares of groups of documents in each period, and weighted sums of those means.

Over texts, the variance of a mean is that of a Bayesian bootstrap with three pseudo-documents from
the whole corpus, so that a thin period is not overconfident. Over clusters it is CR2 (Bell and
McCaffrey, 2002). Both have closed forms, so nothing is simulated.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import Estimate, satterthwaite
from pyrotopics.analysis.estimates.estimator import Estimator, Statistic, Variance
from pyrotopics.analysis.estimates.units import MIN_CLUSTERS, Units, bell_mccaffrey
from pyrotopics.corpus.matrices import sum_by

_PSEUDO_DOCUMENTS, _PSEUDO_CLUSTERS = 3, 0.3
_MIN_DOF = 8  # of the variance of one cell, which borrows what it lacks from the others
_CHUNK_SIZE = 2**23  # scores that are held at once


class PeriodMeans:
    """The mean shares in each cell, where a cell is one period of one group.

    Attributes:
        rows, cell: the groups' documents, and the cell of each.
        sizes, weights: the documents and their total weight by (group, period).
        average: the matrix that takes the mean of each cell.
        share: those means, (group, period, K), with zeros in an empty cell.
    """

    def __init__(
        self, estimator: Estimator, groups: list[np.ndarray], shares: np.ndarray | None = None
    ) -> None:
        self.estimator, corpus = estimator, estimator.corpus
        self.rows, shape = np.concatenate(groups), (len(groups), len(corpus.timeline))
        self.group = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        self.cell = self.group * shape[1] + corpus.period_index[self.rows]
        self.weight, size = estimator.weights[self.rows], shape[0] * shape[1]
        self.sizes = np.bincount(self.cell, minlength=size).reshape(shape)
        self.weights = np.bincount(self.cell, self.weight, size).reshape(shape)
        self.average = sum_by(self.cell, size, self.weight / self.weights.ravel()[self.cell])
        self.shares = (estimator.sample.shares if shares is None else shares)[self.rows]
        self.share = (self.average @ self.shares).reshape(*shape, -1)

    def estimate(self, weights: Any) -> Estimate:
        """Of `weights @ the cells' means`. It is NaN if it has no cell, or an empty one."""
        weights = sp.csr_matrix(weights)
        estimate = self.estimator.estimate(Contrast(self, weights))
        if self.estimator.named_cluster is not None:
            self._check_clusters(estimate, weights)
        return estimate

    def window(self, group: int, periods: np.ndarray) -> np.ndarray:
        """The weights on a group's periods that give the mean of its documents in some of them."""
        weights = np.zeros(self.sizes.shape[1])
        weights[periods] = self.weights[group, periods] / self.weights[group, periods].sum()
        return weights

    @cached_property
    def bootstrap(self) -> "Bootstrap":
        return Bootstrap.of(self)

    def _check_clusters(self, estimate: Estimate, weights: sp.csr_matrix) -> None:
        """Tell of the groups that have too few of the clusters that the user named."""
        is_lost = np.isnan(estimate.variance[:, 0]) & np.isfinite(estimate.value[:, 0])
        if not is_lost.any():
            return
        lost = len(np.unique(weights[is_lost].indices // self.sizes.shape[1]))
        subject = f"{lost:,} of {len(self.sizes):,} groups have"
        message = (
            f"{subject if len(self.sizes) > 1 else 'These documents have'} fewer than "
            f"{MIN_CLUSTERS} clusters, or never two in one period, and so get no interval."
        )
        if np.isnan(estimate.variance).all():
            raise ValueError(f"{message} Cluster by smaller units, or use longer periods.")
        self.estimator.notes.append(message)


@dataclass(frozen=True)
class UnitMeans:
    """A row for each unit in each cell.

    Attributes:
        weight: its documents or tokens.
        leverage: its part of its cell's weight.
        residual: its mean shares less its cell's, (rows, K).
    """

    unit: np.ndarray
    cell: np.ndarray
    weight: np.ndarray
    leverage: np.ndarray
    residual: np.ndarray

    @classmethod
    def of(cls, means: PeriodMeans, units: Units) -> Self:
        size = int(units.codes.max()) + 1
        row, keys = pd.factorize(means.cell * size + units.codes[means.rows])
        (cell, unit), weight = np.divmod(keys, size), np.bincount(row, means.weight)
        residual = sum_by(row, len(keys), (means.weight / weight[row]).astype("f4")) @ means.shares
        residual -= means.share.reshape(means.sizes.size, -1).astype(np.float32)[cell]
        return cls(unit, cell, weight, weight / np.bincount(cell, weight)[cell], residual)

    def summed(self, weights: sp.csr_matrix, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sum of the units' squared scores for each contrast, and its degrees of freedom.

        A unit's score sums `weights[cell] * scale * residual` over its rows.
        """
        spread = sum_by(self.cell, weights.shape[1], scale)
        spread.eliminate_zeros()
        work = np.cumsum((weights != 0) @ np.diff(spread.indptr)) * self.residual.shape[1]
        cuts = np.flatnonzero(np.diff(work // _CHUNK_SIZE)) + 1
        chunks = np.split(np.arange(weights.shape[0]), cuts)
        parts = [self._summed((weights[chunk] @ spread).tocoo()) for chunk in chunks]
        variance, dof = map(np.concatenate, zip(*parts, strict=True))
        return variance, dof[:, None]

    def _summed(self, terms: sp.coo_matrix) -> tuple[np.ndarray, np.ndarray]:
        size, row, value = terms.shape[0], terms.col, terms.data
        score, of_score = _pairs(terms.row, self.unit[row])
        column, of_column = _pairs(terms.row, self.cell[row])
        sums = sp.csr_matrix((np.float32(value), (score, row)), (len(of_score), terms.shape[1]))
        variance = sum_by(of_score, size) @ np.square(sums @ self.residual, dtype=float)
        shared = value * np.sqrt(self.leverage[row] / self.weight[row])
        matrix = sp.csr_matrix((shared, (score, column)), (len(of_score), len(of_column)))
        cross = np.bincount(of_column, (matrix.T @ matrix).power(2) @ np.ones(len(of_column)), size)
        own, lost = np.bincount(score, value**2 / self.weight[row]), np.bincount(score, shared**2)
        return variance, bell_mccaffrey(own, lost, cross, of_score)


def _pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each distinct pair, and the first member of each of those."""
    size = int(second.max(initial=0)) + 1
    number, keys = pd.factorize(first.astype(np.int64) * size + second)
    return number, keys // size


@dataclass(frozen=True)
class Bootstrap:
    """The Bayesian bootstrap over the texts of each cell.

    Attributes:
        size: the effective number of texts, which is small if one outweighs the rest, (cells, 1).
        pull: how far the pseudo-documents move each mean, (cells, K).
        pooled: the variance of a text's shares in the whole corpus, (K,).
    """

    texts: UnitMeans
    size: np.ndarray
    pull: np.ndarray
    pooled: np.ndarray

    @classmethod
    def of(cls, means: PeriodMeans) -> Self:
        estimator, cells = means.estimator, means.sizes.size
        texts, unit = UnitMeans.of(means, estimator.texts), estimator.texts.codes
        size = 1 / np.bincount(texts.cell, texts.leverage**2, cells).clip(min=1e-30)[:, None]
        size[means.sizes.ravel() == 0] = 1
        whole = sum_by(unit, unit.max() + 1, 1 / np.bincount(unit).astype("f4")[unit])
        whole = whole @ estimator.sample.shares
        gap = whole.mean(0, dtype=float) - means.share.reshape(cells, -1)
        pull = gap * _PSEUDO_DOCUMENTS / (size + _PSEUDO_DOCUMENTS)
        return cls(texts, size, pull, whole.var(0, dtype=float))

    def variance(self, weights: sp.csr_matrix) -> np.ndarray:
        """The mean squared error of each contrast. Copies in several cells vary together."""
        texts, size, extra = self.texts, self.size, _PSEUDO_DOCUMENTS
        divisor = (size + extra) * (size + extra + 1)
        scale = texts.leverage * (size / np.sqrt(divisor))[texts.cell, 0]
        is_shared = np.bincount(texts.unit)[texts.unit] > 1
        own = sum_by(texts.cell, len(size), (scale * ~is_shared) ** 2) @ np.square(texts.residual)
        own += (extra * self.pooled + self.pull**2 * size * (size + extra) / extra) / divisor
        return weights.power(2) @ (own + self._error) + texts.summed(weights, scale * is_shared)[0]

    @property
    def small_sample_variance(self) -> np.ndarray:
        """What guards a cell of a few texts where clusters give the variance, (cells, K)."""
        return self._error * _PSEUDO_DOCUMENTS / (self.size + _PSEUDO_DOCUMENTS)

    @property
    def _error(self) -> np.ndarray:
        """What the pseudo-documents add by being drawn, and by moving the centre off the mean."""
        extra = _PSEUDO_DOCUMENTS
        return extra * self.pooled / (self.size + extra) ** 2 + self.pull**2


class Contrast(Statistic):
    """`weights @ the cells' means`, for weights of shape (m, cells)."""

    follows_prevalence = True

    def __init__(self, means: PeriodMeans, weights: sp.csr_matrix) -> None:
        self.means, self.weights = means, weights
        self.rows, self.shares = means.rows, means.shares
        sizes = abs(weights) @ np.c_[means.sizes.ravel() > 0, means.sizes.ravel() == 0]
        self.unknown = np.where((sizes[:, 0] > 0) & (sizes[:, 1] == 0), 0, np.nan)[:, None]

    def value(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return self.weights @ (self.means.average @ shares) + self.unknown

    def sampling_variance(self, units: Units) -> Variance:
        """A cluster that fills a cell alone is taken to vary as much as the others do.

        For the mean of a single cell, so in part are a few clusters, whose own variance would give
        an interval of any width at all.
        """
        weights, bootstrap = self.weights, self.means.bootstrap
        if not units.are_clusters:
            return bootstrap.variance(weights), np.inf
        clusters, squares = UnitMeans.of(self.means, units), weights.power(2)
        if (is_alone := clusters.leverage == 1).all():
            return self.unknown * np.nan, np.inf
        rest = np.where(is_alone, np.inf, 1 - clusters.leverage)
        between, dof = clusters.summed(weights, clusters.leverage / np.sqrt(rest))
        usual = (np.square(clusters.residual) / rest[:, None]).sum(0) / (~is_alone).sum()
        usual_dof = (~is_alone).sum() - len(np.unique(clusters.cell[~is_alone]))
        alone, part = (
            squares @ np.bincount(clusters.cell, values, weights.shape[1])[:, None]
            for values in (is_alone, clusters.leverage**2 / rest)
        )
        variance, dof = between + alone * usual, satterthwaite((part, dof), (alone, usual_dof))
        if (np.diff(weights.indptr) == 1).all():  # otherwise clusters may span the cells
            usual_dof = min(usual_dof, len(np.unique(clusters.unit[~is_alone])) - 1)
            least = np.where(alone > 0, usual_dof, min(_MIN_DOF, usual_dof))
            own_dof, dof = np.where(alone > 0, 0, dof), np.where(alone > 0, least, dof.clip(least))
            own = np.minimum(own_dof, least) / least
            variance = own * between + (1 - own) * (squares @ self._expected(clusters, rest))
        variance += squares @ bootstrap.small_sample_variance
        variance[~self._has_enough(clusters, units.least)] = np.nan
        return variance, dof

    def _expected(self, clusters: UnitMeans, rest: np.ndarray) -> np.ndarray:
        """The variance of each cell's mean, if clusters around a share m vary as m (1 - m) does.

        The m of a cell leans toward the overall share, as a few clusters can all lack a topic.
        """
        share, cell = self.means.share.reshape(self.weights.shape[1], -1).clip(0, 1), clusters.cell
        size = 1 / np.bincount(cell, clusters.leverage**2, len(share)).clip(min=1e-30)[:, None]
        share = (size * share + _PSEUDO_CLUSTERS * share[cell].mean(0)) / (size + _PSEUDO_CLUSTERS)
        spread = share * (1 - share)
        squares = (np.square(clusters.residual) / rest[:, None]).sum(0)
        return squares / spread[cell[np.isfinite(rest)]].sum(0).clip(min=1e-30) * spread / size

    def _has_enough(self, clusters: UnitMeans, least: int) -> np.ndarray:
        """Whether each contrast's groups have two clusters each, and `least` between them."""
        num_groups, num_periods = self.means.sizes.shape
        is_used = abs(self.weights).T @ np.ones(self.weights.shape[0]) > 0
        kept = is_used[clusters.cell]
        of_group = _pairs(clusters.cell[kept] // num_periods, clusters.unit[kept])[1]
        count = np.bincount(of_group, minlength=num_groups)
        groups = sum_by(np.arange(len(is_used)) // num_periods, num_groups)
        touched = (abs(self.weights) @ groups.T > 0).astype(int)
        return (touched @ count >= least) & (touched @ (count < 2) == 0)
