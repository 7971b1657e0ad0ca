"""What an engine hands back: plain arrays that answer every question about a fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import xarray as xr

from pyrotopics.shares.dirichlet import DirichletShares
from pyrotopics.shares.logistic_normal import LogisticNormalShares
from pyrotopics.shares.prior import SharePrior

FAMILIES: dict[str, type[SharePrior]] = {
    "dirichlet": DirichletShares,
    "logistic_normal": LogisticNormalShares,
}

# The most numbers that one chain's kept draws may hold. Past it they are thinned evenly.
DRAW_BUDGET = 2**25
MIN_DRAWS = 20  # by which to judge a chain; a sampler keeps these even past the budget
FUTURE_STEPS = 24  # the periods that a fit keeps for its forecasts

_STALLED_BELOW = 0.05


@dataclass(frozen=True)
class Reruns:
    """Quick fits on subsamples, with their topics in the order of the fit's.

    Attributes:
        topics: the square roots of their tokens by topic and word, (R, K, V).
        deviations: a document's shares under a rerun's topics less those under the fit's, in
            127ths, (documents, m, K). m divides R.
        block: which m reruns a document has: those from `m * block` on, (documents,).
        scale: the part of a rerun's variance that counts as the fit's own.
    """

    topics: np.ndarray
    deviations: np.ndarray
    block: np.ndarray
    scale: float


@dataclass(frozen=True)
class Posterior:
    """One chain, or several once they are aligned. Datasets have named axes and no coordinates.

    Attributes:
        topics: the mean word distributions, (1, K, V) or (periods, K, V).
        shares: the mean shares of each document, (documents, K).
        uncertainty: u of each document, such that a share s has variance about u * s * (1 - s).
        family: the name in `FAMILIES` of the prior of the shares.
        estimates: the mean parameters of that prior, and whatever else the program keeps.
        draws: global variables by chain and draw. "share" is the mean of a period's documents.
        stats: the sampler's statistics, by chain and draw.
        history: the training trace.
        topic_counts: from a sampler, the tokens of each word in each topic, as a sparse matrix
            of (chain, draw, topic) by word. That draw's topics are Dirichlet(counts + eta).
        reruns: what the intervals need to allow for other topics, if the fit had reruns.
    """

    topics: np.ndarray
    shares: np.ndarray
    uncertainty: np.ndarray
    family: str
    estimates: xr.Dataset
    draws: xr.Dataset
    stats: xr.Dataset
    history: pd.DataFrame
    topic_counts: sp.csr_matrix | None = None
    reruns: Reruns | None = None

    @property
    def num_topics(self) -> int:
        return self.shares.shape[1]

    def prior(self, values: xr.Dataset | None = None) -> SharePrior:
        """The prior of the shares, at the estimates or with some of them replaced by `values`."""
        estimates = self.estimates if values is None else self.estimates.assign(values.data_vars)
        return FAMILIES[self.family].from_dataset(estimates, self.draws.sizes["period"])

    def with_documents(self, rows: np.ndarray) -> Self:
        """The same posterior with its documents in another order."""
        reruns = self.reruns and replace(
            self.reruns, deviations=self.reruns.deviations[rows], block=self.reruns.block[rows]
        )
        shares, uncertainty = self.shares[rows], self.uncertainty[rows]
        return replace(self, shares=shares, uncertainty=uncertainty, reruns=reruns)

    def renumbered(self, order: np.ndarray) -> Self:
        """The same posterior, in which topic k is the old topic `order[k]`."""
        axes = {"topic": order, "source_topic": order}
        counts = self.topic_counts
        if counts is not None:
            counts = counts[np.arange(counts.shape[0]).reshape(-1, len(order))[:, order].ravel()]
        return replace(
            self,
            topics=self.topics.take(order, axis=1),
            shares=self.shares.take(order, axis=1),
            estimates=self.estimates.isel(axes, missing_dims="ignore"),
            draws=self.draws.isel(axes, missing_dims="ignore"),
            topic_counts=counts,
        )


def family_of(prior: SharePrior) -> str:
    for name, kind in FAMILIES.items():
        if type(prior) is kind:
            return name
    kinds = " or ".join(kind.__name__ for kind in FAMILIES.values())
    raise TypeError(f"share_prior() must return {kinds}, not {type(prior).__name__}.")


def stalled_proposals(stats: xr.Dataset) -> dict[str, float]:
    """The acceptance rate of each Metropolis-Hastings proposal that hardly ever moves."""
    names = [str(name) for name in stats if str(name).endswith("_acceptance")]
    rates = {name.removesuffix("_acceptance"): float(stats[name].mean()) for name in names}
    return {name: rate for name, rate in rates.items() if rate < _STALLED_BELOW}
