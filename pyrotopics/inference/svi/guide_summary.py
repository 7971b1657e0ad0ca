"""From a trained guide to a `Posterior`."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from pyro import poutine
from pyro.poutine import NonlocalExit

from pyrotopics.inference.protocol import Program
from pyrotopics.messages import method_option
from pyrotopics.posterior.posterior import DRAW_BUDGET, FAMILIES, Posterior, family_of
from pyrotopics.runtime.distributed import ProcessGroup
from pyrotopics.shares.period_shares import PeriodShares

_DRAWS = 100


@torch.no_grad()
def summarise(
    program: Program, history: pd.DataFrame, processes: ProcessGroup, rng: np.random.Generator
) -> Posterior:
    """Infer every document's shares under the fitted topics, and draw the global sites."""
    topics, prior = program.topics().float(), program.share_prior()
    topics = topics.reshape(-1, program.num_topics, program.num_words)
    shares, uncertainty = program.infer_shares(prior, topics)
    if processes.size > 1:  # the other processes' documents are empty here
        rows = np.arange(len(shares))
        own = (
            torch.tensor(part[processes.owns(rows)], device=program.device)
            for part in (shares, uncertainty)
        )
        shares, uncertainty = (processes.gather(rows, part).cpu().numpy() for part in own)
    if not (topics.isfinite().all() and np.isfinite(shares).all()):
        raise FloatingPointError(
            "Training ended with topics or shares that are not finite. Pass a smaller learning "
            f"rate, as in {method_option('SVI', learning_rate=0.001)}."
        )

    draws = _draw_sites(program)
    num_draws = draws.sizes.get("draw", _DRAWS)
    variance = uncertainty * (1 - np.einsum("dk,dk->d", shares, shares))
    period_shares = PeriodShares(program.documents.period, program.num_periods)
    moments = period_shares.moments(shares, variance, prior.mean().cpu().numpy())
    share = np.stack([period_shares.draw(*moments, rng) for _ in range(num_draws)])
    draws["share"] = ("draw", "period", "topic"), share.astype(np.float32)
    return Posterior(
        topics=topics.cpu().numpy(),
        shares=shares,
        uncertainty=uncertainty,
        prior=FAMILIES[family_of(prior)].from_state(prior.state()),
        draws=draws.expand_dims("chain"),
        history=history,
        **program.parts(),
    )


def _draw_sites(program: Program) -> xr.Dataset:
    batch = program.batch([0])

    def draw() -> dict[str, np.ndarray]:
        """The guide is left once it has drawn these sites, since the documents cost the most."""
        with poutine.trace() as tracer, suppress(NonlocalExit):
            sites: Any = tracer.trace.nodes
            poutine.escape(program.guide, lambda _: sites.keys() >= program.site_dims.keys())(batch)
        return {name: sites[name]["value"].float().cpu().numpy() for name in program.site_dims}

    size = sum(value.size for value in draw().values())
    draws = [draw() for _ in range(min(_DRAWS, max(DRAW_BUDGET // size, 4)) if size else 0)]
    return xr.Dataset(
        {
            name: (("draw", *dims), np.stack([values[name] for values in draws]))
            for name, dims in program.site_dims.items()
        }
    )
