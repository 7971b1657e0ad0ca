"""A multivariate normal whose density needs no matrix to be inverted."""

import math
from collections.abc import Sequence
from typing import ClassVar

import torch
from pyro.distributions import TorchDistribution, constraints
from torch import Tensor
from torch.distributions import Independent, Normal, register_kl


class PrecisionNormal(TorchDistribution):
    """`x ~ MultivariateNormal(loc, inverse(root @ root.T))`, with one matrix for the whole batch.

    Torch's own class inverts its factor for a KL term, and checks the result on the host.

    Args:
        loc: (..., K).
        root: the lower-triangular factor of the precision, (K, K).
    """

    arg_constraints: ClassVar = {}  # type: ignore[misc]
    support = constraints.real_vector
    has_rsample = True

    def __init__(self, loc: Tensor, root: Tensor) -> None:
        self.loc, self.root = loc, root
        super().__init__(loc.shape[:-1], loc.shape[-1:], validate_args=False)

    def expand(self, batch_shape: Sequence[int], _instance: object = None) -> "PrecisionNormal":
        return PrecisionNormal(self.loc.expand(*batch_shape, -1), self.root)

    def rsample(self, sample_shape: torch.Size = torch.Size()) -> Tensor:  # type: ignore[override]  # noqa: B008
        noise = self.loc.new_empty(self.shape(sample_shape)).normal_().reshape(-1, len(self.root))
        offsets = torch.linalg.solve_triangular(self.root, noise, upper=False, left=False)
        return self.loc + offsets.reshape(self.shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        squares = ((value - self.loc) @ self.root).square().sum(-1)
        return (
            self.root.diagonal().log().sum() - (squares + len(self.root) * math.log(math.tau)) / 2
        )


@register_kl(Independent, PrecisionNormal)
def _mean_field_divergence(guide: Independent, prior: PrecisionNormal) -> Tensor:
    normal = guide.base_dist
    if not isinstance(normal, Normal):
        raise NotImplementedError
    root, offsets = prior.root, (normal.loc - prior.loc) @ prior.root
    squares = offsets.square().addcmul(normal.variance, root.square().sum(-1))
    return (0.5 * (squares - 1) - (normal.scale * root.diagonal()).log()).sum(-1)
