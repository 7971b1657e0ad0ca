"""The prior of a standard deviation."""

import math
from typing import Any, ClassVar

import torch
from pyro.distributions import Gamma, TorchDistribution, constraints
from torch import Tensor


class ScaledInverseChi(TorchDistribution):
    """A scalar whose square is `InverseGamma(dof / 2, dof * scale**2 / 2)`.

    That is the conjugate prior which is worth `dof` normal observations of the size `scale`. Its
    density is written around `scale`, so that it stays exact in float32 for any `dof`.
    """

    arg_constraints: ClassVar = {}  # type: ignore[misc]
    support = constraints.positive
    has_rsample = True

    def __init__(self, dof: float, scale: Tensor) -> None:
        self.dof, self.scale = dof, scale
        super().__init__(scale.shape, validate_args=False)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        half = torch.full_like(self.scale, self.dof / 2)
        return self.scale * Gamma(half, half).rsample(sample_shape).rsqrt()

    def log_prob(self, value: Tensor) -> Tensor:
        half, excess = self.dof / 2, (value / self.scale).log()
        peak = math.log(2) + half * (math.log(half) - 1) - math.lgamma(half)
        return peak - self.dof * excess.add((-2 * excess).expm1(), alpha=0.5) - value.log()
