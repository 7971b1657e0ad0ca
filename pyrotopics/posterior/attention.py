"""The attention of each topic on the topics of earlier periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import xarray as xr

from pyrotopics.parts import Part, Variable


@dataclass(frozen=True)
class Attention(Part):
    """Eq. 18 of Miyamoto et al. (2023), or whatever a user's model gives in its place.

    Attributes:
        weights: by (period, topic, lag, source_topic), where a lag of 0 is the period before.
        num_citations: how many citations it was learned from.
        power: below one if the weights were tempered, as `Links.entropy` describes.
    """

    weights: np.ndarray
    num_citations: int
    power: float = 1.0

    variables: ClassVar = {
        "weights": Variable(("period", "topic", "lag", "source_topic"), {"source_topic": np.sum})
    }

    @classmethod
    def from_periods(cls, weights: np.ndarray, num_citations: int) -> Self:
        """From weights by (period, topic, source_period, source_topic)."""
        source = source_periods(len(weights), len(weights) - 1)
        by_lag = weights[np.arange(len(weights))[:, None], :, source]
        return cls((by_lag * (source >= 0)[..., None, None]).swapaxes(1, 2), num_citations)

    @property
    def window(self) -> int:
        """How many earlier periods a topic attends to."""
        return self.weights.shape[2]

    def by_period(self) -> xr.DataArray:
        """The weights by (period, topic, source_period, source_topic)."""
        size, topics = self.weights.shape[:2]
        whole = np.zeros((size, topics, size, topics), self.weights.dtype)
        period, lag = np.nonzero(source_periods(size, self.window) >= 0)
        whole[period, :, period - 1 - lag] = self.weights[period, :, lag]
        return xr.DataArray(whole, dims=("period", "topic", "source_period", "source_topic"))

    def averaged(self, chains: Sequence[Self]) -> Self:
        return replace(self, weights=np.mean([chain.weights for chain in chains], 0))


def source_periods(num_periods: int, window: int) -> np.ndarray:
    """The source period by (period, lag), which is negative if there is none."""
    return np.arange(num_periods)[:, None] - 1 - np.arange(window)
