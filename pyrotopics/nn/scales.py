"""The scales of the priors, each either fixed or learned under a weak prior of its own."""

import math

import torch
from torch import Tensor, nn

_LOG_SCALE_SPREAD = 1.0
_DEPENDENCE_SPREAD = 0.1
_FIRST_SHARE_VARIANCE = 4.0


class StepScale(nn.Module):
    """The standard deviation of a random walk's steps.

    Args:
        variance: its square, or None to learn it.
        guess: the variance at which learning starts, and the mode of its inverse-gamma prior.
        weight: how many steps of that size the prior is worth.
    """

    def __init__(self, variance: float | None, guess: float, weight: float) -> None:
        super().__init__()
        self.center, self.weight = math.log(variance or guess) / 2, weight
        self.log_scale = (nn.Buffer if variance else nn.Parameter)(torch.tensor(self.center))

    def forward(self) -> Tensor:
        return self.log_scale.exp()

    def log_prior(self) -> Tensor:
        """The log density of `log_scale`, less its highest value."""
        excess = self.log_scale - self.center
        return -self.weight * excess.add((-2 * excess).expm1(), alpha=0.5)


class SharePrecision(nn.Module):
    """The precision matrix of a document's logits around eta, as its lower Cholesky factor.

    The factor is `(I + dependence) / scale[:, None]`, with `dependence` below the diagonal.

    Args:
        num_topics: K.
        variance: of each logit, which makes them independent. None learns the whole matrix, with
            `log(scale) ~ Normal(log(2), 1)` and `dependence ~ Normal(0, 0.1)`.
    """

    def __init__(self, num_topics: int, variance: float | None) -> None:
        super().__init__()
        self.center = math.log(variance or _FIRST_SHARE_VARIANCE) / 2
        hold = nn.Buffer if variance else nn.Parameter
        self.log_scale = hold(torch.full((num_topics,), self.center))
        self.dependence = hold(torch.zeros(num_topics, num_topics))

    def forward(self) -> Tensor:
        unit = self.dependence.tril(-1) + torch.ones_like(self.log_scale).diag()
        return unit * self.log_scale.neg().exp().unsqueeze(-1)

    def covariance(self) -> Tensor:
        root = self()
        return torch.cholesky_inverse(root.double()).to(root.dtype)

    def log_prior(self) -> Tensor:
        scales = (self.log_scale - self.center).square().sum() * (-0.5 / _LOG_SCALE_SPREAD**2)
        return scales.add(self.dependence.square().sum(), alpha=-0.5 / _DEPENDENCE_SPREAD**2)
