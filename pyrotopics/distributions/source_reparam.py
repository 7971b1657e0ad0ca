"""What lets Pyro's autoguides and NUTS work on a `CorrelatedDirichlet` site."""

from typing import Any

import pyro
from pyro.distributions import Delta, constraints
from pyro.infer.reparam.reparam import Reparam
from torch import Tensor
from torch.distributions import biject_to, transform_to
from torch.distributions.transforms import ComposeTransform, StickBreakingTransform, Transform

from pyrotopics.distributions.correlated_dirichlet import ConvexHull, CorrelatedDirichlet


class SourceReparam(Reparam):
    """Samples `source ~ Dirichlet` at the site "<name>_source", and computes `source @ mixing`.

    The support of a `CorrelatedDirichlet` moves with its mixing matrix, so no fixed transform
    reaches it. That of the source is the simplex. Use it as in
    `poutine.reparam(config={"theta": SourceReparam()})`. The site "theta" is then deterministic:
    a guide, `condition` and `replay` address "theta_source".
    """

    def apply(self, msg: Any) -> Any:
        fn, value = msg["fn"], msg["value"]
        if msg["is_observed"]:
            return msg
        if not getattr(value, "_pyro_custom_init", True):
            value = None  # a stock init strategy, which will also serve the source
        start = None if value is None else fn.unmix(value)  # from `init_to_value`
        infer: Any = {"is_observed": False}
        source = pyro.sample(f"{msg['name']}_source", fn.source, obs=start, infer=infer)
        value = fn.mix(source) if value is None else value
        return {"fn": Delta(value, event_dim=1).mask(False), "value": value, "is_observed": True}


class _Mixing(Transform):
    """From a source on the simplex to its mixture, with the Jacobian of their first K - 1 parts."""

    domain = constraints.simplex
    bijective = True

    def __init__(self, distribution: CorrelatedDirichlet) -> None:
        super().__init__()
        self.distribution, self.codomain = distribution, distribution.support

    def _call(self, source: Tensor) -> Tensor:
        return self.distribution.mix(source)

    def _inverse(self, value: Tensor) -> Tensor:
        return self.distribution.unmix(value)

    def log_abs_det_jacobian(self, source: Tensor, value: Tensor) -> Tensor:
        return self.distribution.log_determinant() + source.new_zeros(source.shape[:-1])


@biject_to.register(ConvexHull)
@transform_to.register(ConvexHull)
def _onto_the_hull(hull: ConvexHull) -> Transform:
    return ComposeTransform([StickBreakingTransform(), _Mixing(hull.distribution)])
