"""Documents that are not independent, such as the speeches of one country.

Variances are then summed over whole clusters, with the small-sample correction and the degrees of
freedom of Bell and McCaffrey (2002), known as CR2.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import chdtri

from pyrotopics.analysis.estimates.estimate import Estimate
from pyrotopics.analysis.estimates.groups import column_codes
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.messages import counted, warn

MIN_CLUSTERS = 5

_WIDENING = 1.25  # of the typical interval, from which a column is named
_BY_CHANCE = 0.01
_MAX_CANDIDATES = 30


class TooFewClusters(ValueError):
    """The clusters say nothing of the variance."""


class ClusterWarning(UserWarning):
    """Documents resemble each other within the values of a column that was not named."""


def cluster_codes(corpus: Corpus, cluster: Hashable) -> np.ndarray:
    """The number of each document's cluster. A text without a value is a cluster of its own."""
    codes, values = column_codes(corpus, cluster, "cluster")
    check_enough(len(values), f"cluster={cluster!r} has")
    if missing := int((codes < 0).sum()):
        documents = counted(missing, "document")
        warn(f"{cluster!r} is missing for {documents}, which count as independent.")
    return _with_singletons(codes, corpus)


def check_enough(number: int, subject: str) -> None:
    if number < MIN_CLUSTERS:
        raise TooFewClusters(
            f"{subject} {counted(number, 'cluster')}, and an interval needs at least "
            f"{MIN_CLUSTERS}. Cluster by smaller units, or leave `cluster` out."
        )


def warn_if_clustered(
    corpus: Corpus, plain: Estimate, clustered: Callable[[np.ndarray], Estimate], prob: float
) -> None:
    """Name the metadata columns by which clustering would make these intervals much wider."""
    widening = {}
    for name, codes in _candidates(corpus):
        try:
            other = clustered(codes)
        except TooFewClusters:
            continue
        is_known = np.isfinite(other.variance) & (plain.variance > 0)
        if not is_known.any():
            continue
        ratio = np.median((other.half_width(prob) / plain.half_width(prob))[is_known])
        excess = np.median(other.variance[is_known] / plain.variance[is_known])
        # A few clusters give a wider interval by chance too, and that is no reason to use them.
        freedom = np.median(np.minimum(other.freedom, 1e6)[is_known]) * is_known.sum() / 3
        if ratio >= _WIDENING and excess > chdtri(freedom, _BY_CHANCE) / freedom:
            widening[name] = ratio
    if widening:
        first, *others = sorted(widening, key=lambda name: -widening[name])
        also = f" The same goes for {', '.join(map(repr, others))}." if others else ""
        warn(
            f"Documents with the same {first!r} resemble each other, so these intervals may be "
            f"too narrow. With cluster={first!r} the typical one is {widening[first]:.1f} times as "
            f"wide.{also}",
            ClusterWarning,
        )


def _candidates(corpus: Corpus) -> Iterator[tuple[Hashable, np.ndarray]]:
    """The columns whose values could name units with several texts each."""
    found, texts = 0, corpus.text_index.max() + 1
    for name, column in corpus.metadata.items():
        if column.dtype.kind == "f" and (column.dropna() % 1).any():
            continue
        try:
            codes, values = pd.factorize(column)
        except (TypeError, NotImplementedError):  # lists
            continue
        if MIN_CLUSTERS <= len(values) <= 0.8 * texts and found < _MAX_CANDIDATES:
            found += 1
            yield name, _with_singletons(codes, corpus)


def _with_singletons(codes: np.ndarray, corpus: Corpus) -> np.ndarray:
    return np.where(codes < 0, codes.max() + 1 + corpus.text_index, codes)


def bell_mccaffrey(own: np.ndarray, shared: Any) -> float:
    """The degrees of freedom of a sum of the clusters' squared scores.

    If documents were independent, the scores would have covariance `diag(own) - shared @ shared.T`.
    """
    square = (lambda matrix: matrix.power(2)) if sp.issparse(shared) else np.square
    lost = np.asarray(square(shared).sum(1)).ravel()
    spread = own @ own - 2 * own @ lost + square(shared.T @ shared).sum()
    return max((own.sum() - lost.sum()) ** 2 / spread, 1) if spread > 0 else 1


@dataclass(frozen=True)
class ClusterMeans:
    """A row for each cluster in each cell, where a cell is one period of one group.

    Attributes:
        cluster, period, cell: the numbers of each row's own.
        sign: that of its group in the comparison.
        weight: its documents or tokens.
        leverage: its part of its cell's weight.
        residual: its mean shares less its cell's, (rows, K).
    """

    cluster: np.ndarray
    period: np.ndarray
    cell: np.ndarray
    sign: np.ndarray
    weight: np.ndarray
    leverage: np.ndarray
    residual: np.ndarray

    @classmethod
    def of(
        cls,
        groups: list[np.ndarray],
        codes: np.ndarray,
        period: np.ndarray,
        weights: np.ndarray,
        shares: np.ndarray,
    ) -> "ClusterMeans":
        """For one group of rows, or for the first of two less the second."""
        if min(len(np.unique(codes[rows])) for rows in groups) < 2:
            raise TooFewClusters(
                "A group has all of its documents in one cluster, so the two cannot be told "
                "apart. Cluster by units of which each group has several."
            )
        rows, size = np.concatenate(groups), codes.max() + 1
        cells = 2 * period[rows] + np.repeat(np.arange(len(groups)), list(map(len, groups)))
        keys, row = np.unique(cells * size + codes[rows], return_inverse=True)
        cell, cluster = np.divmod(keys, size)
        weight = np.bincount(row, weights[rows])
        leverage = weight / np.bincount(cell, weight)[cell]
        if (leverage == 1).all():
            raise TooFewClusters(
                "No period has documents of two clusters, so clusters and periods cannot be told "
                "apart. Use longer periods, or cluster by something that does not follow the time."
            )
        parts = (weights[rows] / weight[row]).astype(np.float32)
        means = sp.csr_matrix((parts, (row, rows)), (len(keys), len(shares))) @ shares
        residual = means - (sum_by(cell, cell.max() + 1, leverage) @ means)[cell]
        return cls(cluster, cell // 2, cell, 1 - 2 * (cell % 2), weight, leverage, residual)

    def variance(self, contrasts: sp.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        """Of `contrasts @ the periods' shares`, (m, K), and its degrees of freedom, (m, 1).

        A cluster that fills a cell alone is taken to vary as much as the others do.
        """
        is_alone = self.leverage == 1
        adjusted = (
            self.sign * self.leverage / np.sqrt(np.where(is_alone, np.inf, 1 - self.leverage))
        )
        usual = (self.residual[~is_alone] ** 2 / (1 - self.leverage[~is_alone, None])).mean(0)
        usual_freedom = (~is_alone).sum() - len(np.unique(self.cell[~is_alone]))
        variances, freedoms = [], []
        for contrast in contrasts[:, self.period]:
            rows, coefficient = contrast.indices, contrast.data
            cluster = np.unique(self.cluster[rows], return_inverse=True)[1]
            scale, size = coefficient * adjusted[rows], cluster.max(initial=0) + 1
            scores = sum_by(cluster, size, scale) @ self.residual[rows]
            alone = np.square(coefficient[is_alone[rows]]).sum()
            variances.append(np.square(scores).sum(0) + alone * usual)
            shared = scale * np.sqrt(self.leverage[rows] / self.weight[rows])
            shared = sp.csr_matrix(
                (shared, (cluster, self.cell[rows])), (size, self.cell.max() + 1)
            )
            own = np.bincount(cluster, scale**2 / self.weight[rows], size)
            freedom, part = bell_mccaffrey(own, shared), np.square(scale).sum()
            spread = part**2 / freedom + alone**2 / usual_freedom
            freedoms.append((part + alone) ** 2 / spread if spread else 1)
        return np.array(variances), np.array(freedoms)[:, None]
