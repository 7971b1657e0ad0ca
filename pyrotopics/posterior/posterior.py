"""What an engine hands back: plain arrays that answer every question about a fit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import xarray as xr

from pyrotopics.parts import Part, Variable
from pyrotopics.posterior.additions import Calibration, UnknownWords
from pyrotopics.posterior.attention import Attention
from pyrotopics.posterior.keywords import Keywords
from pyrotopics.posterior.parameters import Embeddings, Hyperparameters
from pyrotopics.posterior.reruns import Reruns
from pyrotopics.shares.dirichlet import DirichletShares
from pyrotopics.shares.features import Features
from pyrotopics.shares.logistic_normal import LogisticNormalShares
from pyrotopics.shares.prior import SharePrior

FAMILIES: dict[str, type[SharePrior]] = {
    "dirichlet": DirichletShares,
    "logistic_normal": LogisticNormalShares,
}

# The most numbers that one chain's kept draws may hold. Past it they are thinned evenly.
DRAW_BUDGET = 2**25
MIN_DRAWS = 20  # by which to judge a chain; a sampler keeps these even past the budget

_STALLED_BELOW = 0.05


@dataclass(frozen=True)
class Posterior:
    """One chain, or several once they are aligned. Datasets have named axes and no coordinates.

    Attributes:
        topics: the mean word distributions, (1, K, V) or (periods, K, V).
        shares: the mean shares of each document, (documents, K).
        uncertainty: u of each document, such that a share s has variance about u * s * (1 - s).
        prior: the prior of the shares at its mean parameters, on the CPU.
        draws: global variables by chain and draw. "share" is the mean of a period's documents.
        history: the training trace.
        stats: the sampler's statistics, by chain and draw.
        topic_counts: from a sampler, the tokens of each word in each topic, as a sparse matrix
            of (chain, draw, topic) by word. That draw's topics are Dirichlet(counts + eta).
        stability: each topic's mean overlap with its match in the reruns, or else in other chains.
        is_averaged: with several chains, whether each one is behind the means.
        time_range: in ToT, the seconds that the times 0 and 1 stand for.
        extras: whatever else a user's program gave in `estimates()`.
        device: where it was fitted. Answers go over many cells there too: see `ops.device_for`.
    """

    topics: np.ndarray
    shares: np.ndarray
    uncertainty: np.ndarray
    prior: SharePrior
    draws: xr.Dataset
    history: pd.DataFrame
    stats: xr.Dataset = field(default_factory=xr.Dataset)
    topic_counts: sp.csr_matrix | None = None
    stability: np.ndarray | None = None
    is_averaged: np.ndarray | None = None
    time_range: np.ndarray | None = None
    extras: xr.Dataset = field(default_factory=xr.Dataset)
    hyperparameters: Hyperparameters = field(default_factory=Hyperparameters)
    embeddings: Embeddings | None = None
    features: Features | None = None
    keywords: Keywords | None = None
    attention: Attention | None = None
    reruns: Reruns | None = None
    calibration: Calibration | None = None
    unknown_words: UnknownWords | None = None
    device: str = "cpu"

    @property
    def num_topics(self) -> int:
        return self.shares.shape[1]

    @property
    def parts(self) -> dict[str, Part]:
        """The fields that bring their own rules."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Part)}

    @property
    def confusability(self) -> np.ndarray | None:
        """The mean of B by (period, source_topic, topic), if the prior has one."""
        return self.prior.state().get("confusability")

    @property
    def uses_vectors(self) -> bool:
        return self.features is not None and self.features.clusters is not None

    @property
    def uses_citations(self) -> bool:
        return self.attention is not None and self.attention.num_citations > 0

    def with_documents(self, rows: np.ndarray) -> Self:
        """The same posterior with these of its documents, in this order."""
        reruns = self.reruns and self.reruns.with_documents(rows)
        features = self.features and self.features.with_documents(rows)
        own = {"shares": self.shares[rows], "uncertainty": self.uncertainty[rows]}
        return replace(self, **own, reruns=reruns, features=features)

    def renumbered(self, order: np.ndarray) -> Self:
        """The same posterior, in which topic k is the old topic `order[k]`."""
        counts = self.topic_counts
        if counts is not None:
            counts = counts[np.arange(counts.shape[0]).reshape(-1, len(order))[:, order].ravel()]
        return replace(
            self.changed(lambda part: part.renumbered(order)),
            topics=self.topics.take(order, axis=1),
            shares=self.shares.take(order, axis=1),
            topic_counts=counts,
        )

    def changed(self, change: Callable[[Part], Any]) -> Self:
        """With `change` applied to each part, and to the draws, the extras and the stability."""
        others = change(_Others(self.draws, self.extras, self.stability, self.prior.variables))
        parts: dict[str, Any] = {name: change(part) for name, part in self.parts.items()}
        parts |= {"draws": others.draws, "extras": others.extras, "stability": others.stability}
        return replace(self, **parts)


@dataclass(frozen=True)
class _Others(Part):
    """A site follows the `rules` of the prior's parameter of the same name."""

    draws: xr.Dataset
    extras: xr.Dataset
    stability: np.ndarray | None
    rules: dict[Any, Variable]

    def mapped(self, function: Callable[[Variable, np.ndarray], np.ndarray]) -> Self:
        rules = self.rules | {"share": Variable((), {"topic": np.sum})}

        def changed(array: xr.DataArray) -> xr.DataArray:
            variable = replace(rules.get(array.name, Variable(())), dims=array.dims)
            return xr.DataArray(function(variable, array.values), dims=array.dims)

        draws, extras = (
            xr.Dataset({name: changed(array) for name, array in dataset.items()})
            for dataset in (self.draws, self.extras)
        )
        stability = self.stability
        stability = None if stability is None else function(Variable(("topic",)), stability)
        return replace(self, draws=draws, extras=extras, stability=stability)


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
