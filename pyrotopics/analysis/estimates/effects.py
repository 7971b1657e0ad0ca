"""Regressions of each topic's share on the metadata.

The variance is CR2 over the clusters, or else over the texts, for which it is HC2. The doubt about
the shares themselves and the rerun variance are added to it.
"""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics import formulas
from pyrotopics.analysis.estimates import clusters
from pyrotopics.analysis.estimates.contrasts import Estimator
from pyrotopics.analysis.estimates.estimate import RERUN_COLUMNS, Estimate, judged, moved_last
from pyrotopics.analysis.estimates.prevalence import reliability
from pyrotopics.analysis.estimates.rerun_variance import rerun_variance
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.messages import counted, some, warn

SHORT_TEXT = 40  # tokens, as the median

_TOLERANCE = 1e-7
_MAX_LOST = 0.05  # of an estimate's weight, in directions in which no residual can vary
_MAX_EXACT_CLUSTERS = 2000  # past them, the degrees of freedom leave out the cross terms
_IN_PRIOR_FROM = 0.9
_MAX_POINTS, _MAX_AVERAGED_ROWS = 25, 2000


class Regression:
    """Weighted least squares of all topics' shares on one design."""

    def __init__(self, estimator: Estimator, formula: str, weights: Any) -> None:
        self.estimator, corpus = estimator, estimator.corpus
        self.frame = formulas.corpus_variables(corpus)
        weights = _weights(corpus, weights)
        self.kept = np.flatnonzero(weights > 0)
        self.design = formulas.Design(formula, self.frame.iloc[self.kept])
        self.rows = self.kept[self.design.rows]
        self._warn_of_missing(np.isnan(weights))
        self.root = np.sqrt(weights[self.rows])

        weighted = self.design.matrix * self.root[:, None]
        self.lengths = np.linalg.norm(weighted, axis=0).clip(min=1e-300)
        left, values, right = np.linalg.svd(weighted / self.lengths, full_matrices=False)
        rank = int((values > _TOLERANCE * values[0]).sum())
        if len(self.rows) <= rank:
            raise ValueError(f"{formula!r} has as many terms as there are documents. Use fewer.")
        self.basis, self.values, self.right = left[:, :rank], values[:rank], right[:rank]
        self.shares = estimator.posterior.shares[self.rows].astype(float)
        self.scores = self.basis.T @ (self.shares * self.root[:, None])
        self.residuals = self.shares * self.root[:, None] - self.basis @ self.scores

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
            warn(f"{message} They get NaN.")
        loadings = inside / self.values * np.where(is_collinear, np.nan, 1)[:, None]
        codes = estimator.corpus.text_index if estimator.codes is None else estimator.codes
        if estimator.codes is not None:
            clusters.check_enough(len(np.unique(codes[self.rows])), "These documents have")
        estimate = self._with_variance(loadings, codes)
        if lone := [
            names[r] for r in np.flatnonzero(np.isnan(estimate.variance[:, 0]) & ~is_collinear)
        ]:
            unit = "text" if estimator.codes is None else "cluster"
            warn(
                f"These terms, or the category that they are compared with, rest on a single "
                f"{unit}, and so get no interval: {some(lone, 8)}. Other terms are not affected."
            )
        if estimator.codes is None and estimator.warns:
            others = [r for r, name in enumerate(names) if "period" not in name][:10] or [0]
            first = Estimate(
                *(part[others] for part in np.broadcast_arrays(*vars(estimate).values()))
            )
            clusters.warn_if_clustered(
                estimator.corpus,
                first,
                lambda c: self._with_variance(loadings[others], c),
                estimator.prob,
            )
        if (reruns := estimator.prevalence.reruns) is None:
            return estimate
        sums, noise = reruns.of(self._on_documents(np.nan_to_num(loadings)), self.rows)
        added = rerun_variance(sums, noise, reruns.scale)
        return Estimate(estimate.value, estimate.variance, estimate.freedom, added, len(sums) - 1)

    def warn_if_shrunk(self, contrasts: np.ndarray, names: list[str]) -> None:
        length = np.median(self.estimator.corpus.lengths)
        weights = self._on_documents(contrasts / self.lengths @ self.right.T / self.values)
        parts = self.estimator.part_in_prior(weights, self.rows)
        outside = [name for name, part in zip(names, parts, strict=True) if part < _IN_PRIOR_FROM]
        if length < SHORT_TEXT and outside:
            warn(
                f"The texts are short ({length:.0f} tokens at the median), so their shares lean on "
                f"the prior, and effects that are not in it shrink toward zero: {some(outside)}. "
                f"Fit LDA or UTM with covariates={self.design.formula!r}."
            )

    def _on_documents(self, loadings: np.ndarray) -> np.ndarray:
        """The weights (m, documents) by which these estimates sum the shares."""
        return loadings @ self.basis.T * self.root

    @cached_property
    def _noise(self) -> np.ndarray:
        """The posterior variance of each share."""
        uncertainty = self.estimator.posterior.uncertainty[self.rows, None]
        return uncertainty * self.shares * (1 - self.shares)

    def _with_variance(self, loadings: np.ndarray, codes: np.ndarray) -> Estimate:
        cluster = np.unique(codes[self.rows], return_inverse=True)[1]
        size, known = cluster.max() + 1, np.nan_to_num(loadings)
        adjusted, lost = _cr2(self.basis, cluster)
        variances, freedoms = [], []
        for loading in known:
            weights = adjusted @ loading
            by_cluster, own = sum_by(cluster, size, weights), np.bincount(cluster, weights**2)
            variances.append(np.square(by_cluster @ self.residuals).sum(0))
            if size <= _MAX_EXACT_CLUSTERS:
                freedoms.append(clusters.bell_mccaffrey(own, by_cluster @ self.basis))
            else:
                freedoms.append(max(own.sum() ** 2 / max(own @ own, 1e-300), 1))
        # Shares are drawn toward their prior's mean. Where that mean follows a term, this leaves
        # the estimate as it is but shrinks the residuals, which is undone here.
        weights = self._on_documents(known)
        in_prior = self.estimator.part_in_prior(weights, self.rows)[:, None]
        kept = reliability(np.square(self.residuals).sum(0), self.root**2 @ self._noise)
        variance = np.array(variances) * (1 + in_prior * (1 / kept - 1)) ** 2
        variance += (1 - in_prior) * (weights**2 @ self._noise)
        is_lost = ~(
            np.einsum("mp,pq,mq->m", loadings, lost, loadings) <= _MAX_LOST * (known**2).sum(1)
        )
        variance[is_lost] = np.nan
        return Estimate(loadings @ self.scores, variance, np.outer(freedoms, np.ones(len(kept))))

    def _warn_of_missing(self, lacks_weight: np.ndarray) -> None:
        missing = self.frame[self.design.used].isna().sum()
        listed = [
            f"{name}: {n:,}" for name, n in [*missing.items(), ("weights", lacks_weight.sum())] if n
        ]
        if left_out := len(self.kept) - len(self.rows) + int(lacks_weight.sum()):
            documents = counted(left_out, "document")
            warn(f"Left out {documents} with missing values ({'; '.join(listed)}).")


def _cr2(basis: np.ndarray, cluster: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The orthonormal `basis` with `(I - H) ** -0.5` applied within each cluster.

    Also returns the projection on the directions that lie wholly inside one cluster, as those of
    its own dummy do. There the residuals are zero, whatever the variance.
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
        factor = np.where(is_lost, 0, values / np.sqrt((1 - values**2).clip(min=1e-8)))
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


def effects_table(regression: Regression, labels: list[str]) -> pd.DataFrame:
    names = regression.design.terms
    shown = [place for place, name in enumerate(names) if name != "Intercept"]
    if not shown:
        raise ValueError("The formula has no term. Name a column, as in 'party + time'.")
    contrasts, names = np.eye(len(names))[shown], [names[place] for place in shown]
    estimate = regression.estimate(contrasts, names)
    regression.warn_if_shrunk(contrasts, names)
    table = judged(estimate, "effect", regression.estimator.prob, limit=np.inf, in_each_row=True)
    table.insert(1, "label", np.array(labels, object)[table["topic"]])
    table.insert(2, "term", np.repeat(np.array(names, object), len(labels)))
    table.insert(4, "std_error", np.sqrt(estimate.variance).ravel())
    return moved_last(table.assign(num_documents=len(regression.rows)), RERUN_COLUMNS)


def predicted_table(regression: Regression, along: str, labels: list[str]) -> pd.DataFrame:
    """The mean predicted shares, if every document had each value of the column `along`."""
    design = regression.design
    if along not in design.used:
        raise ValueError(
            f"along={along!r} must be a column of the formula: {some(design.used, 20)}."
        )
    frame = regression.frame.iloc[regression.rows]
    values = pd.Index(frame[along].unique()).sort_values()
    if len(values) > _MAX_POINTS and pd.api.types.is_numeric_dtype(values):
        values = pd.Index(np.linspace(values[0], values[-1], _MAX_POINTS))
    rows = np.random.default_rng(0).permutation(len(frame))[:_MAX_AVERAGED_ROWS]
    # What does not involve `along` is averaged over all documents, and the rest over a sample.
    weights = regression.root**2
    shift = np.average(design.matrix, 0, weights) - np.average(
        design.matrix[rows], 0, weights[rows]
    )
    matrices = (design.of(frame.iloc[rows].assign(**{along: value})) for value in values)
    contrasts = np.stack([np.average(matrix, 0, weights[rows]) for matrix in matrices])
    contrasts += shift * (np.ptp(contrasts, axis=0) < 1e-12)
    estimate = regression.estimate(contrasts, [f"{along}={value}" for value in values])
    table = judged(estimate, "share", regression.estimator.prob)
    bounds = ["lower", "upper", "rerun_lower", "rerun_upper"]
    table = table[["topic"]].join(table[["share", *bounds]].clip(0, 1))
    table.insert(1, "label", np.array(labels, object)[table["topic"]])
    table.insert(0, "value" if along in table else along, values.repeat(len(labels)))
    return table
