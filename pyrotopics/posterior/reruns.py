"""What a fit keeps of its reruns, so that an interval can allow for other topics."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.parts import Part, Variable

LEVELS = 127  # a deviation of one, as an int8


def _root_of_squares(roots: np.ndarray, axis: int) -> np.ndarray:
    return np.sqrt(np.square(roots, dtype=np.float32).sum(axis)).astype(np.float16)


def _clipped_sum(deviations: np.ndarray, axis: int) -> np.ndarray:
    return deviations.sum(axis, np.int16).clip(-LEVELS, LEVELS).astype(np.int8)


@dataclass(frozen=True)
class Reruns(Part):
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

    variables: ClassVar = {
        "topics": Variable(("rerun", "topic", "word"), {"topic": _root_of_squares}),
        "deviations": Variable(("document", "rerun", "topic"), {"topic": _clipped_sum}),
    }

    def with_documents(self, rows: np.ndarray) -> Self:
        return replace(self, deviations=self.deviations[rows], block=self.block[rows])


def quantised(deviations: Tensor, rng: np.random.Generator) -> Tensor:
    """Rounded at random, so that the mean of many small ones is kept."""
    noise = ops.uniform(deviations.shape, rng, deviations.device)
    return noise.add_(deviations, alpha=LEVELS).floor_().clamp_(-LEVELS, LEVELS).to(torch.int8)
