"""What a fit keeps of the topics that the user named by keywords."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pyrotopics.parts import Part, Variable


@dataclass(frozen=True)
class Keywords(Part):
    """The keywords in one corpus.

    Attributes:
        names: each topic's name, which is empty for a free topic, (K,).
        is_supported: whether a topic's keywords occur in like documents, (K,). If not, its
            pseudo-counts are so large that it takes no other words, and becomes no other theme.
        counts: the pseudo-counts, (K, V).
    """

    names: np.ndarray
    is_supported: np.ndarray
    counts: np.ndarray

    variables: ClassVar = {
        "names": Variable(("topic",), {"topic": lambda names, axis: max(names)}, fill=""),
        "is_supported": Variable(("topic",), {"topic": np.any}, fill=True),
        "counts": Variable(("topic", "word"), {"topic": np.sum}),
    }

    @property
    def labels(self) -> dict[int, str]:
        """The name of each named topic, by its number."""
        return {topic: name for topic, name in enumerate(self.names.tolist()) if name}
