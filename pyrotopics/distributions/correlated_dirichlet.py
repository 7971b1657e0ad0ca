"""The Correlated Dirichlet distribution of Haley, Hall and Rodgers."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from pyro.distributions import Dirichlet, TorchDistribution, constraints
from torch import Tensor
from torch.distributions import kl_divergence, register_kl

# A drawn tensor carries the Dirichlet draw behind it under this attribute.
_ORIGIN = "_correlated_dirichlet_origin"


class _MixingMatrix(constraints.Constraint):
    """Square, row-stochastic and invertible."""

    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        value = value.detach()
        stochastic = ((value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < 1e-5)).all(-1)
        rank = torch.linalg.matrix_rank(value.nan_to_num())
        return stochastic & (rank == value.shape[-1])

    def __repr__(self) -> str:
        return "a matrix that is row-stochastic and not singular"


class ConvexHull(constraints.Constraint):
    """The convex hull of the rows of a distribution's mixing matrix, up to rounding."""

    event_dim = 1

    def __init__(self, distribution: "CorrelatedDirichlet") -> None:
        self.distribution = distribution

    def check(self, value: Tensor) -> Tensor:
        return self.distribution._unmix(value)[1]

    def __repr__(self) -> str:
        return "the convex hull of the mixing matrix's rows"


class CorrelatedDirichlet(TorchDistribution):
    """`theta = source @ mixing`, where `source ~ Dirichlet(concentration)`.

    The density is `Dirichlet(theta @ inverse(mixing)) / |det mixing|` on the convex hull of the
    rows of `mixing`, and zero outside. At a small concentration, parts of `source` lie far below
    the rounding error of `theta`. A draw therefore remembers its source, and any instance with
    the same mixing matrix scores it exactly. For any other value, such as a copy of a draw, parts
    of the source below rounding error are taken to be of that size.

    Args:
        concentration: alpha, of shape (..., K).
        mixing: B, of shape (..., K, K), row-stochastic and invertible.
        index: if given, `mixing` has shape (groups, K, K) and the batch uses `mixing[index]`,
            without a copy of the matrix for each member.
    """

    arg_constraints: ClassVar = {  # type: ignore[misc]
        "concentration": constraints.independent(constraints.positive, 1),
        "mixing": _MixingMatrix(),
    }
    has_rsample = True

    def __init__(
        self,
        concentration: Tensor,
        mixing: Tensor,
        validate_args: bool | None = None,
        *,
        index: Tensor | None = None,
    ) -> None:
        event_shape = concentration.shape[-1:]
        if not event_shape or mixing.shape[-2:] != event_shape * 2:
            raise ValueError(
                f"concentration must have shape (..., K) and mixing (..., K, K), not "
                f"{tuple(concentration.shape)} and {tuple(mixing.shape)}."
            )
        mixing_batch = mixing.shape[:-2] if index is None else index.shape
        # torch.broadcast_shapes would import SymPy.
        batch_shape = torch.Size(np.broadcast_shapes(concentration.shape[:-1], mixing_batch))
        self.concentration = concentration.expand(batch_shape + event_shape)
        self.mixing, self.index = mixing, index
        super().__init__(batch_shape, event_shape, validate_args)

    def expand(self, batch_shape: Any, _instance: Self | None = None) -> Self:
        new = self._get_checked_instance(CorrelatedDirichlet, _instance)
        concentration = self.concentration.expand(torch.Size(batch_shape) + self.event_shape)
        CorrelatedDirichlet.__init__(new, concentration, self.mixing, False, index=self.index)
        new._validate_args = self._validate_args
        return new

    @constraints.dependent_property(is_discrete=False, event_dim=1)
    def support(self) -> constraints.Constraint:  # type: ignore[override]
        return ConvexHull(self)

    @property
    def source(self) -> Dirichlet:
        """The distribution before the mixing."""
        return Dirichlet(self.concentration, validate_args=False)

    @property
    def mean(self) -> Tensor:
        return self.mix(self.source.mean)

    @property
    def variance(self) -> Tensor:
        second_moment = self._times(self.source.mean, self.mixing.square())
        spread = (second_moment - self.mean.square()).clamp(min=0)
        return spread / (self.concentration.sum(-1, keepdim=True) + 1)

    def entropy(self) -> Tensor:
        return self.source.entropy() + self.log_determinant()

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        # CUDA computes a draw's gradient in the draw's own precision, and float32 is too coarse.
        alpha = self.concentration
        exact = Dirichlet(alpha.double() if alpha.requires_grad else alpha, False)
        source = (
            exact.rsample(sample_shape).to(alpha.dtype).clamp(min=torch.finfo(alpha.dtype).tiny)
        )
        value = self.mix(source)
        setattr(value, _ORIGIN, (source, self))
        return value

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        source, inside = self._unmix(value)
        log_density = self.source.log_prob(source) - self.log_determinant()
        return log_density.masked_fill(~inside, -torch.inf)

    def mix(self, source: Tensor) -> Tensor:
        """`source @ mixing`."""
        return self._times(source, self.mixing)

    def unmix(self, value: Tensor) -> Tensor:
        """The source behind `value`."""
        return self._unmix(value)[0]

    def _unmix(self, value: Tensor) -> tuple[Tensor, Tensor]:
        """The source behind `value`, and whether `value` is in the support."""
        origin: Any = getattr(value, _ORIGIN, (None, None))
        source, drawn_by = origin
        if source is not None and self._shares_mixing_with(drawn_by):
            moves_with_mixing = value.requires_grad and drawn_by.mixing is self.mixing
            if self.mixing.requires_grad and not moves_with_mixing:
                # The remembered value, with the gradient of a source that is solved for.
                solved = self._solve(value).to(source.dtype)
                source = source.detach() + (solved - solved.detach())
            return source, torch.ones_like(source[..., 0], dtype=torch.bool)

        source = self._solve(value)
        precision = torch.finfo(value.dtype)
        rounding = precision.eps * self._times(value.double(), self._inverse().abs()).detach().abs()
        slack = 16 * rounding.sum(-1, keepdim=True)
        inside = (source >= -slack).all(-1) & ((source.sum(-1) - 1).abs() < 1e-5 + slack[..., 0])
        return source.maximum(rounding + precision.tiny).to(value.dtype), inside

    def _solve(self, value: Tensor) -> Tensor:
        return self._times(value.double(), self._inverse())

    def _inverse(self) -> Tensor:
        """No error if it is singular, as the uniform matrix is from which autoguides start."""
        return torch.linalg.inv_ex(self.mixing.double()).inverse

    def log_determinant(self) -> Tensor:
        """`log |det mixing|`, by which the mixing shrinks volumes on the simplex."""
        value = torch.linalg.slogdet(self.mixing).logabsdet.to(self.concentration.dtype)
        return value if self.index is None else value[self.index]

    def _times(self, rows: Tensor, matrix: Tensor) -> Tensor:
        """Each row times its own matrix, where `matrix` is batched as `mixing` is."""
        matrix = matrix.to(rows.dtype)
        if self.index is None:
            return (rows.unsqueeze(-2) @ matrix).squeeze(-2)
        return times_own_matrix(rows, matrix, self.index)

    def _shares_mixing_with(self, other: Any) -> bool:
        return _same(self.mixing, other.mixing) and _same(self.index, other.index)


def times_own_matrix(rows: Tensor, matrices: Tensor, index: Tensor) -> Tensor:
    """`rows[i] @ matrices[index[i]]` for each i, without a copy of a matrix for each row."""
    size = rows.shape[-1]
    bags = index.unsqueeze(-1) * size + torch.arange(size, device=rows.device)
    bags, rows = torch.broadcast_tensors(bags, rows)
    product = torch.nn.functional.embedding_bag(
        bags.reshape(-1, size),
        matrices.reshape(-1, size),
        per_sample_weights=rows.reshape(-1, size),
        mode="sum",
    )
    return product.view(rows.shape)


def _same(first: Tensor | None, second: Tensor | None) -> bool:
    if first is second or first is None or second is None:
        return first is second
    try:
        return torch.equal(*torch.broadcast_tensors(first, second))
    except RuntimeError:  # the shapes do not broadcast
        return False


@register_kl(CorrelatedDirichlet, CorrelatedDirichlet)
def _kl_with_shared_mixing(p: CorrelatedDirichlet, q: CorrelatedDirichlet) -> Tensor:
    if not p._shares_mixing_with(q):
        raise NotImplementedError("The KL divergence has a closed form only for a shared mixing.")
    return kl_divergence(p.source, q.source)
