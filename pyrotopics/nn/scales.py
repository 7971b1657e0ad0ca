"""The scales of the priors, each either fixed or learned under a prior of its own."""

import math

import pyro
import torch
from pyro.distributions import Delta
from torch import Tensor, nn

from pyrotopics.distributions.scaled_inverse_chi import ScaledInverseChi

_LOG_SCALE_SPREAD = 1.0
_DEPENDENCE_SPREAD = 0.1
_FIRST_SHARE_VARIANCE = 4.0


class StepScale(nn.Module):
    """The standard deviation of a random walk's steps.

    Args:
        variance: its square, or None to learn it.
        guess: the variance at which learning starts, and the centre of its inverse-gamma prior.
        weight: how many steps of that size the prior is worth. That is 1 for delta, but for sigma
            half as many as the walk has, which makes its prior a firm one.
    """

    def __init__(self, variance: float | None, guess: float, weight: float) -> None:
        super().__init__()
        self.center, self.weight = math.log(variance or guess) / 2, weight
        self.is_learned = variance is None
        self.log_scale = (nn.Buffer if variance else nn.Parameter)(torch.tensor(self.center))

    def forward(self) -> Tensor:
        return self.log_scale.exp()

    def sample(self, site: str) -> Tensor:
        """In a model: the scale, which is a site of this name if it is learned."""
        if not self.is_learned:
            return self()
        prior = ScaledInverseChi(self.weight, self.log_scale.new_full((), math.exp(self.center)))
        return pyro.sample(site, prior).reshape(())

    def guide(self, site: str) -> None:
        """In a guide: a point for that site, which is the mode in the basis of its log."""
        if self.is_learned:
            pyro.sample(site, Delta(self(), log_density=-self.log_scale))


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
