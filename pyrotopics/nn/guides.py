"""Free variational parameters. Each module gives the arguments of a distribution."""

import math

import torch
from torch import Tensor, nn

_START_LOG_SCALE = -3.0


class MeanField(nn.Module):
    """A mean and a standard deviation for each number, of a Normal or of a LogNormal's log."""

    def __init__(self, start: float, shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.loc = nn.Parameter(torch.full(shape, float(start)))
        self.log_scale = nn.Parameter(torch.full(shape, _START_LOG_SCALE))

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.loc, self.log_scale.exp()

    def log_normal_mean(self) -> Tensor:
        return (self.loc + (2 * self.log_scale).exp() / 2).exp()

    def match(self, draws: Tensor) -> None:
        """Give the LogNormal the mean and the variance of these draws."""
        variance = (draws.var(0) / draws.mean(0).square()).log1p()
        self.loc.copy_(draws.mean(0).log() - variance / 2)
        self.log_scale.copy_(variance.log() / 2)


class TopicMeanField(nn.Module):
    """D-ETM's guide for alpha: a free mean and log standard deviation, (periods, K, size)."""

    def __init__(self, num_periods: int, num_topics: int, size: int) -> None:
        super().__init__()
        self.locs = nn.Parameter(torch.randn(num_periods, num_topics, size))
        self.log_scales = nn.Parameter(torch.randn(num_periods, num_topics, size) / 2)

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.locs, self.log_scales

    def zero_initialise(self) -> None:
        nn.init.zeros_(self.locs)
        nn.init.zeros_(self.log_scales)


class TrendMeanField(nn.Module):
    """A guide for eta, (periods, K): a level for all periods, and an offset for each.

    Both hold the means, and then the log standard deviations.
    """

    def __init__(self, num_periods: int, num_topics: int) -> None:
        super().__init__()
        self.level = nn.Parameter(torch.tensor([0, math.log(0.08)]).repeat_interleave(num_topics))
        self.offsets = nn.Parameter(torch.zeros(num_periods, 2 * num_topics))

    def forward(self) -> tuple[Tensor, None]:
        """As `PeriodEncoder` gives them, without any feedback."""
        return self.level + self.offsets, None

    def initialise(self, eta: Tensor) -> None:
        self.level[: eta.shape[-1]] = eta.mean(0)
        self.offsets[:, : eta.shape[-1]] = eta - eta.mean(0)


class DirichletRows(nn.Module):
    """The concentrations of a Dirichlet for each row of B, by its mean's logits and its precision.

    They are float64, since float32 cannot hold draws at the concentrations off the diagonal.
    """

    def __init__(self, prior: Tensor, num_periods: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(prior.log().repeat(num_periods, 1, 1))
        self.log_precision = nn.Parameter(prior.sum(-1, True).log().repeat(num_periods, 1, 1))

    def forward(self) -> Tensor:
        return (self.logits.log_softmax(-1) + self.log_precision).exp()

    def match(self, draws: Tensor) -> None:
        """Give each row the mean of these draws, and their variance summed over the row."""
        mean = draws.double().mean(0).clamp(min=torch.finfo(draws.dtype).tiny)
        ratio = (mean * (1 - mean)).sum(-1, True) / draws.var(0).sum(-1, True)
        self.logits.copy_(mean.log())
        self.log_precision.copy_((ratio - 1).clamp(min=1).log())
