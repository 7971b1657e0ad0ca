"""What a fit keeps of its topics' prior and of their embeddings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from pyrotopics.parts import Grouping, Part, Variable

FUTURE_STEPS = 24  # the periods that a fit keeps for its forecasts


@dataclass(frozen=True)
class Hyperparameters(Part):
    """The scalars of a model, whether fixed or learned. Those that it lacks are None.

    Attributes:
        eta: the concentration of Dirichlet topics.
        topic_variance, trend_variance: of a step of the topics, and of the shares' logits.
        anchoring: the weight of the penalty on words that pass between topics.
    """

    eta: float | None = None
    topic_variance: float | None = None
    trend_variance: float | None = None
    anchoring: float | None = None

    def averaged(self, chains: Sequence[Self]) -> Self:
        etas = [chain.eta for chain in chains if chain.eta is not None]
        return replace(self, eta=sum(etas) / len(etas) if etas else None)


@dataclass(frozen=True)
class Embeddings(Part):
    """The vectors of a model in which `beta = softmax(words @ alpha)`.

    Attributes:
        words: rho, (V, L).
        num_missing: how many words had none among the user's vectors, if any were given.
        future_topics: alpha of the coming periods, if the model predicts it, (steps, K, L).
            Combined or added topics have none, so that their forecast repeats the last period.
    """

    words: np.ndarray
    num_missing: int | None = None
    future_topics: np.ndarray | None = None

    variables: ClassVar = {
        "words": Variable(("word", "embedding")),
        "future_topics": Variable(("step", "topic", "embedding")),
    }

    def combined(self, grouping: Grouping) -> Self:
        return replace(self, future_topics=None)

    def padded(self, sizes: Mapping[str, int]) -> Self:
        return replace(super().padded(sizes), future_topics=None)
