"""The parts of a posterior, each of which says how its arrays follow the topics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

_TOPIC_AXES = ("topic", "source_topic")


class Grouping(NamedTuple):
    """How topics are combined. Both matrices are (old topics, new topics).

    Attributes:
        members: one where an old topic belongs to a new one.
        weights: each old topic's part of the new one's tokens.
    """

    members: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Variable:
    """The axes of an array, and its rules.

    Attributes:
        dims: the name of each axis.
        reduce: for an axis of topics, the function of `(values, axis)` that makes several topics
            one. Along any other axis of topics they are averaged.
        fill: the value for a topic or a word that is added.
        new_period: whether an added period repeats the last, "edge", or is the "mean" of all.
        diagonal: in a matrix of topics by topics, gives an added topic's entry for itself.
    """

    dims: tuple[Any, ...]
    reduce: Mapping[str, Callable[..., np.ndarray]] = field(default_factory=dict)
    fill: Any = 0
    new_period: str = "edge"
    diagonal: Callable[[np.ndarray], float] | None = None

    def renumbered(self, values: np.ndarray, order: np.ndarray) -> np.ndarray:
        for axis in self._topic_axes():
            values = values.take(order, axis)
        return values

    def combined(self, values: np.ndarray, grouping: Grouping) -> np.ndarray:
        for axis in self._topic_axes():
            reduce, topics = self.reduce.get(self.dims[axis]), []
            for is_member, weights in zip(grouping.members.T > 0, grouping.weights.T, strict=True):
                own = values.compress(is_member, axis)
                topics.append(
                    reduce(own, axis) if reduce else np.average(own, axis, weights[is_member])
                )
            values = np.stack(topics, axis)
        return values

    def padded(self, values: np.ndarray, sizes: Mapping[str, int]) -> np.ndarray:
        shape, fill = values.shape, {"constant_values": np.array(self.fill, values.dtype)}
        for axis, dim in enumerate(self.dims):
            widths = np.zeros((values.ndim, 2), int)
            widths[axis, 1] = sizes.get(dim, shape[axis]) - shape[axis]
            options: Any = {"mode": self.new_period} if dim == "period" else fill
            values = np.pad(values, widths, **options)
        if self.diagonal:
            added = np.arange(shape[-1], values.shape[-1])
            values[..., added, added] = self.diagonal(values)
        return values

    def _topic_axes(self) -> list[int]:
        return [axis for axis, dim in enumerate(self.dims) if dim in _TOPIC_AXES]


@dataclass(frozen=True)
class Part:
    """A frozen dataclass of arrays and plain values, which a fit keeps and saves.

    Attributes:
        variables: the rules of each field that has an axis of topics, periods or words.
    """

    variables: ClassVar[dict[str, Variable]] = {}

    def renumbered(self, order: np.ndarray) -> Self:
        """The same part, in which topic k is the old topic `order[k]`."""
        return self.mapped(lambda variable, values: variable.renumbered(values, order))

    def combined(self, grouping: Grouping) -> Self:
        """The same part, in which the topics of each group are one."""
        return self.mapped(lambda variable, values: variable.combined(values, grouping))

    def padded(self, sizes: Mapping[str, int]) -> Self:
        """The same part, whose axes have grown to these sizes."""
        return self.mapped(lambda variable, values: variable.padded(values, sizes))

    def averaged(self, chains: Sequence[Self]) -> Self:
        """The part for several aligned chains, of which this is the most typical.

        By default it stays as it is, since few values mean the same in every chain.
        """
        return self

    def state(self) -> dict[str, Any]:
        """The fields as arrays and plain values, for saving."""
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def mapped(self, function: Callable[[Variable, np.ndarray], np.ndarray]) -> Self:
        """The part with `function(variable, values)` in place of each of its variables."""
        state = self.state()
        present = [name for name in self.variables if state.get(name) is not None]
        return self.from_state(
            state | {name: function(self.variables[name], state[name]) for name in present}
        )
