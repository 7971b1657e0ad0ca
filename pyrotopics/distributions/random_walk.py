"""Paths over periods: the random-walk prior, and a guide that follows its own last step."""

import math
from typing import ClassVar

import torch
from pyro.distributions import Normal, TorchDistribution, constraints
from torch import Tensor
from torch.distributions import Independent, register_kl

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class RandomWalk(TorchDistribution):
    """`x[0] ~ Normal(start, start_scale)`, then `x[t] ~ Normal(x[t - 1], step_scale)`.

    The whole path, of shape (periods, *start.shape), is one event.

    Args:
        start: the mean of the first period.
        start_scale: its standard deviation, a scalar tensor.
        step_scale: the standard deviation of each later step, likewise.
        num_periods: the length of the path.
    """

    arg_constraints: ClassVar = {}  # type: ignore[misc]
    has_rsample = True

    def __init__(
        self, start: Tensor, start_scale: Tensor, step_scale: Tensor, num_periods: int
    ) -> None:
        self.start, self.start_scale, self.step_scale = start, start_scale, step_scale
        super().__init__(torch.Size(), torch.Size([num_periods, *start.shape]), validate_args=False)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.independent(constraints.real, self.event_dim)

    def rsample(self, sample_shape: torch.Size = torch.Size()) -> Tensor:  # type: ignore[override]  # noqa: B008
        first, steps = self._split(self.start.new_empty(self.shape(sample_shape)).normal_())
        moves = [self.start + self.start_scale * first, self.step_scale * steps]
        return torch.cat(moves, -self.event_dim).cumsum(-self.event_dim)

    def log_prob(self, value: Tensor) -> Tensor:
        first, _ = self._split(value)
        steps = value.diff(dim=-self.event_dim)
        return self._log_density(self._sum((first - self.start) ** 2), self._sum(steps**2))

    def _log_density(self, first_squares: Tensor, step_squares: Tensor) -> Tensor:
        """The density depends on a path only through these two sums of squares."""
        size, num_steps = self.start.numel(), self.event_shape[0] - 1
        squares = (first_squares * self.start_scale**-2).addcmul(step_squares, self.step_scale**-2)
        log_scales = self.start_scale.log().add(self.step_scale.log(), alpha=num_steps)
        return (-0.5 * squares).sub(
            log_scales, alpha=size
        ) - self.event_shape.numel() * _LOG_ROOT_TWO_PI

    def _split(self, path: Tensor) -> tuple[Tensor, ...]:
        """The first period, and the others."""
        return path.split([1, self.event_shape[0] - 1], -self.event_dim)

    def _sum(self, values: Tensor) -> Tensor:
        return values.flatten(-self.event_dim).sum(-1)


@register_kl(Independent, RandomWalk)
def _mean_field_divergence(guide: Independent, walk: RandomWalk) -> Tensor:
    """The exact divergence of independent normals from a random walk."""
    normal = guide.base_dist
    if not isinstance(normal, torch.distributions.Normal) or guide.batch_shape:
        raise NotImplementedError
    variance = normal.variance.flatten(1).sum(-1)
    first_squares = (normal.loc[0] - walk.start).square().sum() + variance[0]
    step_squares = normal.loc.diff(dim=0).square().sum() + (variance[1:] + variance[:-1]).sum()
    entropy = normal.scale.log().sum() + walk.event_shape.numel() * (0.5 + _LOG_ROOT_TWO_PI)
    return -(entropy + walk._log_density(first_squares, step_squares))


def normal_path(drive: Tensor, feedback: Tensor | None) -> TorchDistribution:
    """`AutoregressiveNormal`, or without feedback the independent normals that it then is."""
    if feedback is not None:
        return AutoregressiveNormal(drive, feedback)
    loc, log_scale = drive.chunk(2, -1)
    return Normal(loc, log_scale.exp()).to_event(2)


class AutoregressiveNormal(TorchDistribution):
    """`x[t] ~ Normal(loc, exp(log_scale))`, with `loc, log_scale = drive[t] + x[t-1] @ feedback`.

    The path before the first period is zero. The whole path, (periods, K), is one event.

    Args:
        drive: (periods, 2K).
        feedback: (K, 2K).
    """

    arg_constraints: ClassVar = {}  # type: ignore[misc]
    support = constraints.independent(constraints.real, 2)
    has_rsample = True

    def __init__(self, drive: Tensor, feedback: Tensor) -> None:
        self.drive, self.feedback = drive, feedback
        super().__init__(torch.Size(), torch.Size([len(drive), len(feedback)]), validate_args=False)

    @property
    def mean(self) -> Tensor:
        return self._follow(self.drive.new_zeros(self.event_shape))

    def rsample(self, sample_shape: torch.Size = torch.Size()) -> Tensor:  # type: ignore[override]  # noqa: B008
        return self._follow(self.drive.new_empty(self.shape(sample_shape)).normal_())

    def log_prob(self, value: Tensor) -> Tensor:
        previous = torch.nn.functional.pad(value[..., :-1, :], (0, 0, 1, 0))
        loc, log_scale = (self.drive + previous @ self.feedback).chunk(2, -1)
        squares = ((value - loc) / log_scale.exp()).square()
        return -(squares / 2 + log_scale + _LOG_ROOT_TWO_PI).sum((-2, -1))

    def _follow(self, noise: Tensor) -> Tensor:
        path = [torch.zeros_like(noise[..., 0, :])]
        for drive, shock in zip(self.drive.unbind(), noise.unbind(-2), strict=True):
            loc, log_scale = (drive + path[-1] @ self.feedback).chunk(2, -1)
            path.append(loc.addcmul(log_scale.exp(), shock))
        return torch.stack(path[1:], -2)
