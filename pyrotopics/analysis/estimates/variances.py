"""The two variances over units: the sandwich for any statistic, and CR2 for linear ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.units import Units
from pyrotopics.corpus.matrices import sum_by

_CHUNK_SIZE = 2**21  # loadings that are held at once
_MAX_CROSS_WORK = 1e6  # products for one estimate's exact degrees of freedom


def sandwich(scores: np.ndarray, units: Units) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the sum of the units' scores (units, n), and its degrees of freedom.

    Those are what a normal sample with the scores' kurtosis would have, so a few large scores leave
    few of them.
    """
    squares = np.square(scores)
    by_unit = squares @ np.ones(squares.shape[1], squares.dtype)  # NumPy sums short rows slowly
    num_units = int(np.count_nonzero(by_unit))
    variance = squares.sum(0, dtype=float)
    squares /= variance.clip(min=1e-30).astype(squares.dtype)
    dof = 3 / np.einsum("uk,uk->k", squares, squares).clip(min=1e-30)
    return corrected(variance, num_units, units), np.minimum(dof, num_units - 1).clip(min=1)


def corrected(squared_scores: np.ndarray, num_units: float, units: Units) -> np.ndarray:
    """The variance from a sum of squared scores, or NaN if the units are too few."""
    if num_units < units.least:
        return np.full(np.shape(squared_scores), np.nan)
    return squared_scores * num_units / (num_units - 1)


@dataclass(frozen=True)
class Residuals:
    """The residuals of a weighted least-squares fit, in the terms of Bell and McCaffrey (2002).

    Each unit's block of the hat matrix has some eigenvectors. There is a row for each of those,
    and the rows of a unit follow one another.

    Attributes:
        unit: the unit of each row.
        leverage: its eigenvalue.
        basis: its part of an orthonormal basis of the design, (rows, terms), dense or sparse. A
            row's squared length is its leverage.
        values: the residuals along it, (rows, K).
    """

    unit: np.ndarray
    leverage: np.ndarray
    basis: Any
    values: np.ndarray

    def variance(self, contrasts: Any, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variance (m, K) of contrasts of the basis's coefficients, and its dof (m, 1).

        Args:
            contrasts: (m, terms).
            scale: of each row's residual. For CR2 it is `(1 - leverage) ** -0.5`.
        """
        if sp.issparse(self.basis):
            num_loadings = (contrasts != 0) @ self.basis.getnnz(0)
        else:
            num_loadings = np.full(contrasts.shape[0], len(self.unit))
        chunk = np.cumsum(num_loadings) // _CHUNK_SIZE
        squares = np.square(self.values)
        variances, dofs = [], []
        for rows in np.split(np.arange(len(chunk)), np.flatnonzero(np.diff(chunk)) + 1):
            loadings = sp.csr_matrix(contrasts[rows] @ self.basis.T)
            loadings.sort_indices()
            loadings.data *= scale[loadings.indices]
            scores, estimate = self._scores(loadings)
            variances.append(self._squared_scores(scores, estimate, len(rows), squares))
            dofs.append(self._dof(scores, estimate, len(rows)))
        return np.concatenate(variances), np.concatenate(dofs)[:, None]

    def _scores(self, loadings: sp.csr_matrix) -> tuple[sp.csr_matrix, np.ndarray]:
        """The loadings cut into a row for each estimate and unit, and the estimate of each."""
        estimate = np.repeat(np.arange(loadings.shape[0]), np.diff(loadings.indptr))
        unit = self.unit[loadings.indices]
        is_first = (np.diff(estimate, prepend=-1) != 0) | (np.diff(unit, prepend=-1) != 0)
        offsets = np.append(np.flatnonzero(is_first), loadings.nnz)
        shape = len(offsets) - 1, loadings.shape[1]
        return sp.csr_matrix((loadings.data, loadings.indices, offsets), shape), estimate[is_first]

    def _squared_scores(
        self, scores: sp.csr_matrix, estimate: np.ndarray, size: int, squares: np.ndarray
    ) -> np.ndarray:
        """Most texts have a single row, whose score need not be formed to be squared."""
        is_single = np.diff(scores.indptr) == 1
        first = scores.indptr[:-1][is_single]
        offsets = np.searchsorted(estimate[is_single], np.arange(size + 1))
        parts = np.square(scores.data[first]), scores.indices[first], offsets
        of_single = sp.csr_matrix(parts, (size, len(squares))) @ squares
        others = scores[~is_single] @ self.values
        return of_single + sum_by(estimate[~is_single], size) @ np.square(others)

    def _dof(self, scores: sp.csr_matrix, estimate: np.ndarray, size: int) -> np.ndarray:
        """Satterthwaite's, from the covariance `diag(total) - S S'` of independent errors' scores.

        S is the scores' projection on the basis. Where `S S'` is too costly, the square of its
        trace bounds its sum of squares, which gives a few degrees of freedom less.
        """
        squared = scores.power(2)
        total = squared @ np.ones(len(self.leverage))
        projected = squared @ self.leverage
        cross = np.bincount(estimate, projected, size) ** 2
        terms_in_a_row = self.basis.size / max(len(self.unit), 1)
        terms = np.diff(scores.indptr) * terms_in_a_row
        work = np.bincount(estimate, terms + np.minimum(terms, self.basis.shape[1]) ** 2, size)
        if (is_exact := work <= _MAX_CROSS_WORK).any():
            is_kept = is_exact[estimate]
            projections = sp.coo_matrix(scores[is_kept] @ self.basis)
            cross[is_exact] = _squared_grams(projections, estimate[is_kept], size)[is_exact]
        mean = np.bincount(estimate, total - projected, size)
        spread = np.bincount(estimate, total * (total - 2 * projected), size) + cross
        return np.divide(mean**2, spread, out=np.ones(size), where=spread > 0).clip(min=1)


def _squared_grams(matrix: sp.coo_matrix, block: np.ndarray, num_blocks: int) -> np.ndarray:
    """For each block of rows M, the sum of the squares of `M' M`."""
    column, keys = pd.factorize(block[matrix.row] * matrix.shape[1] + matrix.col)
    apart = sp.csr_matrix((matrix.data, (matrix.row, column)), (matrix.shape[0], len(keys)))
    squares = (apart.T @ apart).power(2) @ np.ones(len(keys))
    return np.bincount(keys // matrix.shape[1], squares, num_blocks)
