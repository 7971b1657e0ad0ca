"""The loss that SVI minimises."""

from typing import Any

from pyro import poutine
from pyro.distributions.util import scale_and_mask
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import kl_divergence

from pyrotopics.inference.protocol import Program
from pyrotopics.shares.batch import Batch


def negative_elbo(program: Program, batch: Batch) -> Tensor:
    """One draw's estimate of minus the ELBO of the whole corpus.

    It is the value of Pyro's `TraceMeanField_ELBO`: a site's KL term is analytic where torch has
    it and sampled elsewhere. Unlike that class, it reads nothing back from the device.
    """
    guide_trace = poutine.trace(program.guide).get_trace(batch)
    model_trace = poutine.trace(poutine.replay(program.model, guide_trace)).get_trace(batch)
    _check_parameters(program, guide_trace, model_trace)
    guide, model = _sample_sites(guide_trace), _sample_sites(model_trace)

    terms = [_total(site, _log_prob(site)) for name, site in guide.items() if name not in model]
    for name, site in model.items():
        if site["is_observed"]:
            terms.append(-_total(site, _log_prob(site)))
        elif name in guide:
            terms.append(_total(site, _divergence(guide[name], site)))
        else:
            raise ValueError(f"The guide has no site {name!r}, which the model samples.")
    return sum(terms[1:], terms[0])


def _check_parameters(program: Program, *traces: poutine.Trace) -> None:
    """A `pyro.param` that the program does not own would stay at its start, unnoticed."""
    values = {name: trace.nodes[name]["value"] for trace in traces for name in trace.param_nodes}
    own = set(map(id, program.parameters())) if values else set()
    for name, value in values.items():
        if id(getattr(value, "unconstrained", lambda: None)()) not in own and id(value) not in own:
            raise ValueError(
                f"fit trains only the program's own parameters, and pyro.param({name!r}) is not "
                "one. Make it an nn.Parameter in the program's __init__."
            )


def _sample_sites(trace: poutine.Trace) -> dict[str, Any]:
    sites = trace.nodes.items()
    return {name: s for name, s in sites if s["type"] == "sample" and not site_is_subsample(s)}


def _divergence(guide_site: Any, model_site: Any) -> Tensor:
    if not guide_site["fn"].has_rsample:
        raise ValueError(f"The guide's site {guide_site['name']!r} must be reparameterised.")
    try:
        return kl_divergence(guide_site["fn"], model_site["fn"])
    except NotImplementedError:
        return _log_prob(guide_site) - _log_prob(model_site)


def _log_prob(site: Any) -> Tensor:
    return site["fn"].log_prob(site["value"])


def _total(site: Any, term: Tensor) -> Tensor:
    return scale_and_mask(term, site["scale"], site["mask"]).sum()
