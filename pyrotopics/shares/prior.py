"""The prior of a document's topic shares, which is all a fit needs for new documents."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from pyrotopics import ops
from pyrotopics.parts import Part
from pyrotopics.shares.batch import Batch, Documents


@dataclass(frozen=True)
class SharePrior(Part, ABC):
    """A family of priors for theta, with its parameters for every period.

    In each method `topics` has shape (1, K, V) or (periods, K, V). Answers depend on the
    document alone, not on its neighbours in the batch or on any global random state.

    Attributes:
        location: the name of the field, by period and topic, that sets the mean shares.
    """

    location: ClassVar[str]

    @abstractmethod
    def mean(self) -> Tensor:
        """The mean share of each topic, (periods, K)."""

    @abstractmethod
    def tilted(self, ratio: Tensor) -> Self:
        """The prior whose mean shares are about `ratio` times these, (periods, K)."""

    @abstractmethod
    def sample(self, period: Tensor) -> Tensor:
        """Shares for new documents of these periods, from torch's generator: (documents, K)."""

    @abstractmethod
    def infer(self, batch: Batch, topics: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior mean and variance of the documents' shares, each (documents, K)."""

    @abstractmethod
    def elbo(self, batch: Batch, topics: Tensor) -> Tensor:
        """A variational lower bound on `log_likelihood`, (documents,)."""

    @abstractmethod
    def log_likelihood(self, batch: Batch, topics: Tensor) -> Tensor:
        """An estimate of log p(tokens), in one fixed order, with theta integrated out."""

    def to(self, device: torch.device) -> Self:
        return replace(self, **{name: value.to(device) for name, value in self._tensors().items()})

    def given(self, draw: xr.Dataset) -> Self:
        """The prior in one draw: a field takes the value of the site of the same name."""
        state = self.state()
        for name in state.keys() & draw.keys():
            values = draw[name].transpose(*self.variables[name].dims, missing_dims="ignore").values
            state[name] = np.broadcast_to(values, state[name].shape)
        return self.from_state(state)

    def averaged(self, chains: Sequence[Self]) -> Self:
        states = [chain.state() for chain in chains]
        return self.from_state({n: np.mean([state[n] for state in states], 0) for n in states[0]})

    def state(self) -> dict[str, Any]:
        return {name: value.detach().cpu().numpy() for name, value in self._tensors().items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**{name: torch.tensor(v, dtype=torch.float32) for name, v in state.items()})

    def _tensors(self) -> dict[str, Tensor]:
        values = {name: getattr(self, name) for name in self.variables}
        return {name: value for name, value in values.items() if value is not None}


def infer_shares(
    prior: SharePrior, topics: Tensor, documents: Documents
) -> tuple[np.ndarray, np.ndarray]:
    """Each document's mean shares (documents, K), and its uncertainty (documents,).

    Uncertainty u runs from 0 to 1: the posterior variance of a share s is about u * s * (1 - s).
    """

    summary = map_documents(partial(shares_and_uncertainty, prior), topics, documents)
    return summary[:, :-1], summary[:, -1]


def shares_and_uncertainty(prior: SharePrior, batch: Batch, topics: Tensor) -> Tensor:
    """Both side by side, (documents, K + 1)."""
    mean, variance = prior.infer(batch, topics)
    uncertainty = variance.sum(-1, keepdim=True) / (mean * (1 - mean)).sum(-1, keepdim=True)
    return torch.cat([mean, uncertainty.nan_to_num(0, 0).clamp(0, 1)], -1)


@torch.no_grad()
def map_documents(
    function: Callable[[Batch, Tensor], Tensor], topics: Tensor, documents: Documents
) -> np.ndarray:
    """`function(batch, topics)` for all documents, a chunk at a time."""
    topics = topics.mT.contiguous().mT
    result = None
    for run in documents.counts.row_runs(ops.chunk_cells(topics.shape[-2], topics.device)):
        part = function(documents.batch(np.arange(run.start, run.stop), topics.device), topics)
        if result is None:
            result = part.new_empty(len(documents), *part.shape[1:])
        result[run] = part
    assert result is not None
    return ops.to_numpy(result)
