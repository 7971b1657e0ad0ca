"""DSNTM's guides for the topics. Equation numbers are those of Miyamoto et al. (2023).

Each gives the mean and the log standard deviation of alpha, (periods, K, L), and its attention.
That has shape (periods, K, window, K): entry `[t, k, lag, j]` is the weight of topic k in period t
on topic j in period `t - 1 - lag`, as the mean over the heads.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_PRIOR_STEP_VARIANCE = 0.005
_MASKED = -1e9

TopicPosterior = tuple[Tensor, Tensor, Tensor | None]


class TopicStates(nn.Module):
    """A state for each topic and period, with the maps f_mu and f_sigma from it to alpha (Eq. 14).

    The first state is learned. Eq. 21 starts it at variance 0.005, but LayerNorm gives all later
    states variance one, and so does the start here: otherwise the first period's topics begin all
    alike, and most of them die.
    """

    def __init__(self, num_periods: int, num_topics: int, size: int, state_size: int) -> None:
        super().__init__()
        self.num_periods, self.num_topics = num_periods, num_topics
        self.first = nn.Parameter(torch.randn(num_topics, state_size))
        self.loc, self.log_variance = nn.Linear(state_size, size), nn.Linear(state_size, size)
        # From a variance of one, the KL term would swamp the words, and make all topics the same.
        nn.init.zeros_(self.log_variance.weight)
        nn.init.constant_(self.log_variance.bias, math.log(_PRIOR_STEP_VARIANCE))

    def zero_initialise(self) -> None:
        """Make the mean and the log standard deviation zero everywhere."""
        for parameter in [*self.loc.parameters(), *self.log_variance.parameters()]:
            nn.init.zeros_(parameter)

    def initialise_from_topics(self, alpha: Tensor) -> None:
        """Set the first state to a random projection of each topic's embedding."""
        projection = torch.randn(alpha.shape[-1], self.first.shape[-1], device=alpha.device)
        state = (alpha - alpha.mean(0)) @ projection
        self.first.copy_(nn.functional.layer_norm(state, state.shape[-1:]))

    def posterior(self, states: Tensor, attention: Tensor | None = None) -> TopicPosterior:
        return self.loc(states), self.log_variance(states) / 2, attention


class LinearRecurrence(TopicStates):
    """The ablation without attention, Eq. 22: `state[t] = W @ state[t - 1]`, where W is K x K."""

    def __init__(self, num_periods: int, num_topics: int, size: int, state_size: int) -> None:
        super().__init__(num_periods, num_topics, size, state_size)
        self.mixing = nn.Parameter(torch.eye(num_topics))

    def forward(self, extra: int = 0) -> TopicPosterior:
        states: list[Tensor] = [self.first]
        for _ in range(1, self.num_periods + extra):
            states.append(self.mixing @ states[-1])
        return self.posterior(torch.stack(states))


class SelfAttention(TopicStates):
    """Eq. 13 to 20: `state[t] = LayerNorm(state[t - 1] + attend(state[t - 1], state[:t]))`.

    Args:
        has_documents: for each period, whether it has any. The others are never attended to.
        num_topics, size, state_size: K, L and the size of a state, a multiple of `num_heads`.
        num_heads: how many attend side by side.
        window: how many earlier periods a topic can attend to.
        is_extended: adds two things that the paper lacks. Each head learns a bias for how far back
            a source lies, and each state gets a free innovation, which is zero in the future.
    """

    mask: Tensor

    def __init__(
        self,
        has_documents: Sequence[bool],
        num_topics: int,
        size: int,
        state_size: int,
        num_heads: int,
        window: int,
        *,
        is_extended: bool,
    ) -> None:
        super().__init__(len(has_documents), num_topics, size, state_size)
        self.num_heads, self.window = num_heads, window
        mask = torch.where(torch.tensor(has_documents), 0, _MASKED)
        self.register_buffer("mask", mask, persistent=False)
        self.query_key_value = nn.Linear(state_size, 3 * state_size)  # Eq. 15 to 17
        self.output = nn.Linear(state_size, state_size)
        self.norm = nn.LayerNorm(state_size)
        hold = nn.Parameter if is_extended else nn.Buffer
        self.lag_bias = hold(torch.zeros(num_heads, self.num_periods))
        self.innovations = hold(torch.zeros(self.num_periods - 1, num_topics, state_size))

    def forward(self, extra: int = 0) -> TopicPosterior:
        """The posterior of all periods, and of `extra` periods to come."""
        states: list[Tensor] = [self.first]
        keys: list[Tensor] = []
        values: list[Tensor] = []
        attention = [self.first.new_zeros(self.num_topics, self.window, self.num_topics)]
        for bias, innovation in zip(self._biases(extra), self._innovations(extra), strict=True):
            query, key, value = self._heads(states[-1])
            keys, values = [key, *keys][: self.window], [value, *values][: self.window]
            sources = torch.cat(keys, -2), torch.cat(values, -2)
            change, weights = self._attend(query, *sources, bias[:, : len(keys)])
            states.append(self.norm(states[-1] + change + innovation))  # Eq. 20
            attention.append(pad(weights, (0, 0, 0, self.window - len(keys))))
        return self.posterior(torch.stack(states), torch.stack(attention[: self.num_periods]))

    def zero_initialise(self) -> None:
        """States then stay as they are, and a topic attends to the states that are like its own."""
        super().zero_initialise()
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        for matrix in self.query_key_value.weight.detach().chunk(3)[:2]:
            nn.init.eye_(matrix)

    def _heads(self, state: Tensor) -> tuple[Tensor, ...]:
        """Query, key and value, each (..., heads, K, head size)."""
        stacked = self.query_key_value(state).unflatten(-1, (3, self.num_heads, -1))
        return stacked.transpose(-4, -2).unbind(-3)

    def _attend(
        self, query: Tensor, keys: Tensor, values: Tensor, bias: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The change of the states, and the attention. `bias` is (..., heads, lags)."""
        scores = (query * query.shape[-1] ** -0.5 @ keys.mT).unflatten(-1, (-1, self.num_topics))
        weights = (scores + bias[..., None, :, None]).flatten(-2).softmax(-1)  # Eq. 18
        weights = weights * (bias.amax(-1) > _MASKED / 2)[..., None, None]  # is there any source?
        change = self.output((weights @ values).transpose(-3, -2).flatten(-2))  # Eq. 19
        return change, weights.mean(-3).unflatten(-1, (-1, self.num_topics))

    def _biases(self, extra: int) -> Tensor:
        """For each period from the second on, the bias on each earlier one: (_, heads, window)."""
        mask = pad(pad(self.mask, (0, extra)), (self.window - 1, 0), value=_MASKED)
        by_lag = mask[:-1].unfold(0, self.window, 1).flip(-1)
        return by_lag.unsqueeze(1) + self.lag_bias[:, : self.window]

    def _innovations(self, extra: int) -> Tensor:
        return pad(self.innovations, (0, 0, 0, 0, 0, extra))


class ParallelAttention(SelfAttention):
    """Not in the paper: the same layer, computed for all periods at once.

    Queries, keys and values come from the sum of the innovations so far, and not from the layer's
    own earlier output. A step then needs no loop over the periods.
    """

    def forward(self, extra: int = 0) -> TopicPosterior:
        innovations = self._innovations(extra)
        steps = torch.cat([self.first[None], innovations[:-1]])
        so_far = steps.new_ones(len(steps), len(steps)).tril()  # cumsum is not repeatable on CUDA
        earlier = self.norm(torch.tensordot(so_far, steps, 1))
        query, keys, values = self._heads(earlier)
        keys, values = self._by_lag(keys), self._by_lag(values)
        change, weights = self._attend(query, keys, values, self._biases(extra))
        states = torch.cat([self.first[None], self.norm(earlier + change + innovations)])
        return self.posterior(states, pad(weights[: self.num_periods - 1], (0,) * 6 + (1, 0)))

    def _by_lag(self, rows: Tensor) -> Tensor:
        """(periods, heads, window x K, head size) from (periods, heads, K, head size)."""
        period = torch.arange(len(rows), device=rows.device)
        source = (period.unsqueeze(-1) - period[: self.window]).clamp(min=0)
        stacked = rows.transpose(0, 1).index_select(1, source.flatten())
        return stacked.view(self.num_heads, len(rows), -1, rows.shape[-1]).transpose(0, 1)
