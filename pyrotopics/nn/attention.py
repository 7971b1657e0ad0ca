"""DSNTM's guides, in which each period's topics are computed from those before."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pyrotopics.nn.scales import hold
from pyrotopics.nn.topic_guides import Network, Path

_FIRST_STATE_VARIANCE = 0.005


class Recurrence(Network):
    """A state for each topic that passes from period to period, and linear maps from it to alpha.

    Args:
        num_periods: T.
        num_topics: K.
        size: L, of alpha.
        state_size: of the state.
    """

    def __init__(self, num_periods: int, num_topics: int, size: int, state_size: int) -> None:
        super().__init__(num_periods, num_topics)
        first = math.sqrt(_FIRST_STATE_VARIANCE) * torch.randn(num_topics, state_size)
        self.first = nn.Parameter(first)
        self.loc, self.log_variance = nn.Linear(state_size, size), nn.Linear(state_size, size)
        # From a variance of one, the KL term would swamp the words, and make all topics the same.
        nn.init.zeros_(self.log_variance.weight)
        nn.init.constant_(self.log_variance.bias, math.log(_FIRST_STATE_VARIANCE))

    def silence(self) -> None:
        nn.init.normal_(self.first)
        for parameter in [*self.loc.parameters(), *self.log_variance.parameters()]:
            nn.init.zeros_(parameter)

    def _path(self, states: list[Tensor], attention: Tensor | None = None) -> Path:
        stacked = torch.stack(states)
        return Path(self.loc(stacked), self.log_variance(stacked) / 2, attention)


class LinearRecurrence(Recurrence):
    """The ablation without attention: `state[t] = mixing @ state[t - 1]`, with a K x K matrix."""

    def __init__(self, num_periods: int, num_topics: int, size: int, state_size: int) -> None:
        super().__init__(num_periods, num_topics, size, state_size)
        self.mixing = nn.Parameter(torch.eye(num_topics))

    def forward(self, extra: int = 0) -> Path:
        states: list[Tensor] = [self.first]
        for _ in range(1, self.num_periods + extra):
            states.append(self.mixing @ states[-1])
        return self._path(states)


class SelfAttention(Recurrence):
    """`state[t] = LayerNorm(state[t - 1] + attend(state[t - 1], state[:t]))`.

    Each topic's last state is the query, and the states of all topics in all earlier periods are
    the keys and values. The attention that is reported is the mean over the heads.

    Args:
        has_documents: for each period, whether it has any. The others are never attended to.
        num_topics: K.
        size: L, of alpha.
        state_size: of the state; a multiple of `num_heads`.
        num_heads: how many attend side by side.
        knows_time: adds two things that the paper lacks. Each head learns a bias for how far back
            a source lies, and each state gets a free innovation, which is zero in the future.
    """

    lag_bias: Tensor
    innovations: Tensor
    mask: Tensor

    def __init__(
        self,
        has_documents: Sequence[bool],
        num_topics: int,
        size: int,
        state_size: int,
        num_heads: int,
        *,
        knows_time: bool,
    ) -> None:
        super().__init__(len(has_documents), num_topics, size, state_size)
        self.first_source, self.num_heads = has_documents.index(True), num_heads
        self.register_buffer("mask", torch.tensor(has_documents).log(), persistent=False)
        self.query_key_value = nn.Linear(state_size, 3 * state_size)
        self.output = nn.Linear(state_size, state_size)
        self.norm = nn.LayerNorm(state_size)
        hold(self, "lag_bias", torch.zeros(num_heads, self.num_periods), learned=knows_time)
        shape = (self.num_periods - 1, num_topics, state_size)
        hold(self, "innovations", torch.zeros(shape), learned=knows_time)

    def forward(self, extra: int = 0) -> Path:
        states: list[Tensor] = [self.first]
        keys, values = [], []
        rows = [self.first.new_zeros(self.num_topics, self.num_periods, self.num_topics)]
        for period, innovation in enumerate([*self.innovations.unbind(), *[0] * extra], start=1):
            query, key, value = self._heads(states[-1])
            keys.append(key)
            values.append(value)
            weights = self._weights(query, torch.cat(keys, 1), period)
            change = self.output((weights @ torch.cat(values, 1)).transpose(0, 1).flatten(1))
            states.append(self.norm(states[-1] + change + innovation))
            if period < self.num_periods:
                mean = weights.mean(0).unflatten(-1, (period, self.num_topics))
                rows.append(pad(mean, (0, 0, 0, self.num_periods - period)))
        return self._path(states, torch.stack(rows))

    def silence(self) -> None:
        """States then stay as they are, and a topic attends to the states that are like its own."""
        super().silence()
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        for matrix in self.query_key_value.weight.detach().chunk(3)[:2]:
            nn.init.eye_(matrix)

    def recognise(self, origin: Tensor) -> None:
        """Like topics get like states."""
        projection = torch.randn(origin.shape[-1], self.first.shape[-1], device=origin.device)
        self.first.copy_(self.norm((origin - origin.mean(0)) @ projection))

    def _heads(self, state: Tensor) -> tuple[Tensor, ...]:
        """Query, key and value, each (heads, K, head size)."""
        stacked = self.query_key_value(state).unflatten(-1, (3, self.num_heads, -1))
        return stacked.permute(1, 2, 0, 3).unbind()

    def _weights(self, query: Tensor, keys: Tensor, period: int) -> Tensor:
        """Each head's weights on the topics of all earlier periods, (heads, K, period x K)."""
        if period <= self.first_source:
            return query.new_zeros(*query.shape[:2], keys.shape[1])
        longest = max(self.num_periods - 2, 0)  # the last lag that training meets
        lags = torch.arange(period - 1, -1, -1, device=query.device).clamp(max=longest)
        bias = self.lag_bias.index_select(1, lags) + pad(self.mask, (0, period - self.num_periods))
        bias = bias.repeat_interleave(self.num_topics, 1).unsqueeze(1)
        return torch.baddbmm(bias, query, keys.mT, alpha=query.shape[-1] ** -0.5).softmax(-1)
