"""Weighted least squares of all topics' shares on the metadata.

The variance is CR2 (Bell and McCaffrey, 2002) over the clusters, or else over the texts, for which
it is HC2.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics import formulas
from pyrotopics.analysis.estimates.estimate import Estimate
from pyrotopics.analysis.estimates.estimator import Estimator, Statistic, Variance
from pyrotopics.analysis.estimates.units import Units, bell_mccaffrey, check_enough
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.messages import counted, some

_TOLERANCE = 1e-7
_MAX_LOST = 0.05  # of an estimate's weight, in directions in which no residual can vary
_MAX_LEVERAGE = 1 / 3  # past it, one long text could make an effect of its own
_MAX_EXACT_CLUSTERS = 2000  # past them, the degrees of freedom leave out the cross terms


class Regression:
    """The design of one formula, as an orthonormal `basis` of its weighted `rows`."""

    def __init__(self, estimator: Estimator, formula: str, weights: Any) -> None:
        self.estimator, corpus = estimator, estimator.corpus
        self.frame = formulas.corpus_variables(corpus)
        weights = _weights(corpus, weights)
        kept = np.flatnonzero(weights > 0)
        self.design = formulas.Design(formula, self.frame.iloc[kept])
        self.rows = kept[self.design.rows]
        self._note_missing(len(kept) - len(self.rows), int(np.isnan(weights).sum()))
        self.root = np.sqrt(weights[self.rows])[:, None]

        weighted = self.design.matrix * self.root
        self.lengths = np.linalg.norm(weighted, axis=0).clip(min=1e-300)
        left, values, right = np.linalg.svd(weighted / self.lengths, full_matrices=False)
        rank = int((values > _TOLERANCE * values[0]).sum())
        if len(self.rows) <= rank:
            raise ValueError(f"{formula!r} has as many terms as there are documents. Use fewer.")
        self.basis, self.values, self.right = left[:, :rank], values[:rank], right[:rank]

    def estimate(self, contrasts: np.ndarray, names: list[str]) -> Estimate:
        """Of `contrasts @ coefficients`, (m, K). What the data cannot say is NaN, and is named."""
        estimator, scaled = self.estimator, contrasts / self.lengths
        inside = scaled @ self.right.T
        is_collinear = np.abs(scaled - inside @ self.right).max(1) > 1e-5 * np.abs(scaled).max(1)
        if is_collinear.any():
            named = some([names[row] for row in np.flatnonzero(is_collinear)], 8)
            message = f"These terms are collinear, so the data cannot tell them apart: {named}."
            if is_collinear.all():
                raise ValueError(f"{message} Leave out one that the others determine.")
            estimator.notes.append(f"{message} They get NaN.")
        if estimator.named_cluster is not None:
            check_enough(estimator.units[0].of(self.rows).max() + 1, "These documents have")
        loadings = inside / self.values * np.where(is_collinear, np.nan, 1)[:, None]
        estimate = estimator.estimate(Coefficients(self, loadings))
        if len(lone := np.flatnonzero(np.isnan(estimate.variance[:, 0]) & ~is_collinear)):
            estimator.notes.append(
                "These terms, or the category that they are compared with, rest on a single "
                f"{'text' if estimator.named_cluster is None else 'cluster'}, and so get no "
                f"interval: {some([names[row] for row in lone], 8)}. Other terms are not affected."
            )
        return estimate

    def _note_missing(self, lacking_values: int, lacking_weights: int) -> None:
        if left_out := lacking_values + lacking_weights:
            missing = self.design.left_out.items()
            listed = [f"{name}: {n:,}" for name, n in [*missing, ("weights", lacking_weights)] if n]
            documents = counted(left_out, "document")
            is_missing = self.design.left_out.keys() <= set(self.design.used)
            values = "missing values" if is_missing else "missing values or other levels"
            self.estimator.notes += [f"Left out {documents} with {values} ({'; '.join(listed)})."]


class Coefficients(Statistic):
    """Sums of a regression's coefficients, by their `loadings` on its basis, (m, rank)."""

    follows_prevalence = True

    def __init__(self, regression: Regression, loadings: np.ndarray) -> None:
        self.basis, self.root, self.loadings = regression.basis, regression.root, loadings
        self.rows = regression.rows
        self.shares = regression.estimator.sample.shares[self.rows]

    def value(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return self.loadings @ (self.basis.T @ (shares * self.root))

    def sampling_variance(self, units: Units) -> Variance:
        residuals, unit = self.shares * self.root, units.of(self.rows)
        residuals -= self.basis @ (self.basis.T @ residuals)
        size, known = unit.max() + 1, np.nan_to_num(self.loadings)
        adjusted, lost = _cr2(self.basis, unit, 1 if units.are_clusters else _MAX_LEVERAGE)
        variance, dof = np.empty((len(known), residuals.shape[1])), np.empty((len(known), 1))
        for row, loading in enumerate(known):
            weights = adjusted @ loading
            by_unit, own = sum_by(unit, size, weights), np.bincount(unit, weights**2)
            variance[row] = np.square(by_unit @ residuals).sum(0)
            shared = by_unit @ self.basis[:, : None if size <= _MAX_EXACT_CLUSTERS else 0]
            cross = np.square(shared.T @ shared).sum(keepdims=True)[0]
            dof[row] = bell_mccaffrey(own, np.square(shared).sum(1), cross, np.zeros(size, int))
        is_lost = np.einsum("mp,pq,mq->m", known, lost, known) > _MAX_LOST * (known**2).sum(1)
        variance[is_lost] = np.nan
        return variance, dof


def _cr2(basis: np.ndarray, cluster: np.ndarray, most: float) -> tuple[np.ndarray, np.ndarray]:
    """The orthonormal `basis` with `(I - H) ** -0.5` applied within each cluster.

    Also returns the projection on the directions that lie wholly inside one cluster, as those of
    its own dummy do. There the residuals are zero, whatever the variance. In a direction
    whose leverage is above `most`, the power is -1, as in the jackknife.
    """
    adjusted, rank = np.empty_like(basis), basis.shape[1]
    lost, sizes = np.zeros((rank, rank)), np.bincount(cluster)
    order = np.lexsort((cluster, sizes[cluster]))
    for size in np.unique(sizes):
        rows = order[sizes[cluster[order]] == size].reshape(-1, size)
        blocks = basis[rows]
        if size == 1:
            values = np.linalg.norm(blocks, axis=2)
            left, right = np.ones((len(rows), 1, 1)), blocks / values.clip(min=1e-300)[..., None]
        else:
            left, values, right = np.linalg.svd(blocks, full_matrices=False)
        is_lost = values**2 > 1 - 1e-8
        power = np.where(values**2 > most, -1, -0.5)
        factor = np.where(is_lost, 0, values * (1 - values**2).clip(min=1e-8) ** power)
        adjusted[rows] = left * factor[:, None] @ right
        lost += right[is_lost].T @ right[is_lost]
    return adjusted, lost


def _weights(corpus: Corpus, weights: Any) -> np.ndarray:
    if weights is None:
        return np.ones(len(corpus))
    if isinstance(weights, Hashable) and weights in corpus.metadata:
        weights = corpus.metadata[weights]
    elif isinstance(weights, str) and weights in ("tokens", "documents"):
        return corpus.lengths.astype(float) ** (weights == "tokens")
    elif isinstance(weights, pd.Series) and set(weights.index) >= set(corpus.ids):
        weights = weights.reindex(corpus.metadata.index)
    try:
        values = pd.Series(weights).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if (
        len(values) != len(corpus)
        or (values < 0).any()
        or np.isinf(values).any()
        or not (values > 0).any()
    ):
        raise ValueError(
            "weights must be 'tokens', a metadata column or a number for each document, of which "
            "none is negative or infinite."
        )
    return values
