"""Weighted least squares of all topics' shares on the metadata.

The variance is CR2 (Bell and McCaffrey, 2002) over the clusters, or else over the texts, for which
it is HC2.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics import formulas
from pyrotopics.analysis.estimates.estimate import Estimate, Variance
from pyrotopics.analysis.estimates.estimator import READINGS, Estimator
from pyrotopics.analysis.estimates.statistic import LinearStatistic, take
from pyrotopics.analysis.estimates.units import Units, check_enough
from pyrotopics.analysis.estimates.variances import Residuals
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.messages import counted, some

_TOLERANCE = 1e-7  # of the largest singular value, below which terms are collinear, as in R's lm
_FULL_LEVERAGE = 1 - 1e-8  # one, but for rounding
_MAX_LOST = 0.05  # of an estimate's weight, in directions in which no residual can vary
_MAX_LEVERAGE = 1 / 3  # past it, one long text could make an effect of its own


class Regression:
    """The design of one formula.

    Attributes:
        rows: the documents that have a weight and a value for every term.
        root: the square root of their weights, (rows, 1).
        weighted: the design times that, as a sparse matrix, since most terms are indicators.
        to_basis: what turns that into an orthonormal basis, (terms, rank).
    """

    def __init__(self, estimator: Estimator, formula: str) -> None:
        corpus = estimator.corpus
        self.estimator = estimator
        self.frame = formulas.corpus_variables(corpus)
        kept = np.flatnonzero(estimator.weights)
        self.design = formulas.Design(formula, self.frame.iloc[kept])
        self.rows = kept[self.design.rows]
        self._note_missing(len(kept) - len(self.rows))
        estimator.compare(*(name for name in self.design.used if name in corpus.metadata))

        self.root = np.sqrt(estimator.weights[self.rows])[:, None]
        self.weighted = sp.csr_matrix(self.design.matrix).multiply(self.root).tocsr()
        self._lengths = np.sqrt(self.weighted.power(2).sum(0).A1).clip(min=1e-300)
        values, self._directions = _singular_directions(self.weighted.multiply(1 / self._lengths))
        if len(self.rows) <= len(values):
            raise ValueError(f"{formula!r} has as many terms as there are documents. Use fewer.")
        self.to_basis = self._directions.T / values / self._lengths[:, None]
        self.basis = self.weighted @ self.to_basis

    def estimate(
        self, contrasts: np.ndarray, names: list[str], readings: Iterable[str] = READINGS
    ) -> Estimate:
        """Of `contrasts @ coefficients`, (m, K). What the data cannot say is NaN, and is named."""
        estimator = self.estimator
        is_collinear = _lies_outside(contrasts / self._lengths, self._directions)
        if is_collinear.any():
            named = some([names[row] for row in np.flatnonzero(is_collinear)], 8)
            message = f"These terms are collinear, so the data cannot tell them apart: {named}."
            if is_collinear.all():
                raise ValueError(f"{message} Leave out one that the others determine.")
            estimator.notes.append(f"{message} They get NaN.")
        if estimator.named_cluster is not None:
            check_enough(estimator.units[0].of(self.rows).max() + 1, "These documents have")
        loadings = contrasts @ self.to_basis
        loadings[is_collinear] = np.nan
        estimate = estimator.estimate(Coefficients(self, loadings), readings)
        if len(lone := np.flatnonzero(np.isnan(estimate.variance[:, 0]) & ~is_collinear)):
            estimator.notes.append(
                "These terms, or the category that they are compared with, rest on a single "
                f"{'text' if estimator.named_cluster is None else 'cluster'}, and so get no "
                f"interval: {some([names[row] for row in lone], 8)}. Other terms are not affected."
            )
        return estimate

    def _note_missing(self, num_left_out: int) -> None:
        if not num_left_out:
            return
        reasons = self.design.left_out
        listed = "; ".join(f"{name}: {number:,}" for name, number in reasons.items() if number)
        are_missing = reasons.keys() <= set(self.design.used)
        values = "missing values" if are_missing else "missing values or other levels"
        documents = counted(num_left_out, "document")
        self.estimator.notes.append(f"Left out {documents} with {values} ({listed}).")


class Coefficients(LinearStatistic):
    """Sums of a regression's coefficients, by their `loadings` on its basis, (m, rank)."""

    def __init__(self, regression: Regression, loadings: np.ndarray) -> None:
        estimator = regression.estimator
        self.regression = regression
        self.loadings = loadings
        self.rows = regression.rows
        self.shares = take(estimator.sample.shares, self.rows)
        self._period = estimator.corpus.period_index[self.rows].astype(np.int64)

        # There is a sum for each term in each period.
        entries = regression.weighted.multiply(regression.root).tocoo()
        num_terms = entries.shape[1]
        number, pairs = pd.factorize(self._period[entries.row] * num_terms + entries.col)
        self.sum_period, term = np.divmod(pairs, num_terms)
        shape = len(pairs), len(self.rows)
        self.summing = sp.csc_matrix((entries.data, (number, entries.row)), shape)
        self._by_term = sum_by(term, num_terms)

    def value(self, sums: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return self.loadings @ self._projected(sums)

    def value_in(self, is_kept: np.ndarray) -> np.ndarray:
        left_out = self.regression.basis[~is_kept[self._period]]
        values, vectors = np.linalg.eigh(np.eye(left_out.shape[1]) - left_out.T @ left_out)
        is_known = values > 1 - _FULL_LEVERAGE
        directions = vectors[:, is_known].T
        projected = directions @ self._projected(self.sums * is_kept[self.sum_period, None])
        value = self.loadings @ directions.T @ (projected / values[is_known, None])
        value[_lies_outside(self.loadings, directions)] = np.nan
        return value

    def sampling_variance(self, units: Units) -> Variance:
        """In a direction whose leverage is one, the residuals are zero whatever the variance.

        That is so for a cluster's indicator. A text of high leverage counts as in the jackknife.
        """
        regression = self.regression
        fitted = regression.basis @ self._projected(self.sums)
        residuals = _by_unit(
            regression.basis, self.shares * regression.root - fitted, units.of(self.rows)
        )
        is_lost = residuals.leverage > _FULL_LEVERAGE
        rest = np.where(is_lost, np.inf, 1 - residuals.leverage)
        scale = rest**-0.5
        if not units.are_clusters:
            scale = np.where(residuals.leverage > _MAX_LEVERAGE, 1 / rest, scale)
        loadings = np.nan_to_num(self.loadings)
        variance, dof = residuals.variance(loadings, scale)
        lost = np.square(loadings @ residuals.basis[is_lost].T).sum(1)
        variance[lost > _MAX_LOST * np.square(loadings).sum(1)] = np.nan
        return variance, dof

    def _projected(self, sums: np.ndarray) -> np.ndarray:
        """The weighted shares in the orthonormal basis, (rank, K)."""
        return self.regression.to_basis.T @ (self._by_term @ sums)


def _singular_directions(matrix: sp.spmatrix) -> tuple[np.ndarray, np.ndarray]:
    """The singular values that are not zero, and their right vectors, (rank, columns).

    The Gram matrix is quick, but squares the condition number. So an ill-conditioned design, such
    as one with powers of the year, is decomposed itself.
    """
    squares, vectors = np.linalg.eigh((matrix.T @ matrix).toarray())
    if squares[0] > _TOLERANCE * squares[-1]:
        return np.sqrt(squares), vectors.T
    _, values, right = np.linalg.svd(np.linalg.qr(matrix.toarray(), "r"), full_matrices=False)
    is_kept = values > _TOLERANCE * values[0]
    return values[is_kept], right[is_kept]


def _lies_outside(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Whether each vector has a part that these orthonormal directions do not span."""
    outside = vectors - vectors @ directions.T @ directions
    return np.abs(outside).max(1) > 100 * _TOLERANCE * np.abs(vectors).max(1)


def _by_unit(basis: np.ndarray, residuals: np.ndarray, unit: np.ndarray) -> Residuals:
    """The basis and the residuals along the eigenvectors of each unit's block of the hat matrix."""
    sizes = np.bincount(unit)
    order = np.lexsort((unit, sizes[unit]))
    parts = []
    for rows in np.split(order, np.flatnonzero(np.diff(sizes[unit[order]])) + 1):
        rows = rows.reshape(-1, sizes[unit[rows[0]]])  # all units of one size are done together
        blocks = basis[rows]
        values = residuals[rows]
        if rows.shape[1] > 1:
            vectors = _left_singular_vectors(blocks).mT
            blocks = vectors @ blocks
            values = vectors @ values
        units = unit[rows[:, 0]].repeat(blocks.shape[1])
        parts.append((units, blocks.reshape(len(units), -1), values.reshape(len(units), -1)))
    unit, basis, residuals = map(np.concatenate, zip(*parts, strict=True))
    return Residuals(unit, np.einsum("rp,rp->r", basis, basis), basis, residuals)


def _left_singular_vectors(blocks: np.ndarray) -> np.ndarray:
    """Those of wide blocks come from their small Gram matrices."""
    if blocks.shape[1] < blocks.shape[2]:
        return np.linalg.eigh(blocks @ blocks.mT)[1]
    return np.linalg.svd(blocks, full_matrices=False)[0]
