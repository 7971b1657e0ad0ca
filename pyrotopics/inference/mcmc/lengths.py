"""How long chains run when the user does not say."""

from typing import Any, NamedTuple

import numpy as np

from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import Gibbs, Sampling
from pyrotopics.posterior.alignment import combine_chains
from pyrotopics.posterior.convergence import TARGET_ESS, Convergence, still_climbing
from pyrotopics.posterior.posterior import MIN_DRAWS, Posterior

_TOKEN_VISITS = 3e8  # the work of a default chain, within the limits on its sweeps
_STARTED_TOKEN_VISITS = 4e7
_MAX_METROPOLIS_SWEEPS = 4000  # its B moves about a third as fast as that of Gibbs
# A GPU gets through these in a second or two, and through so many sweeps of any smaller corpus.
_GPU_TOKEN_VISITS, _GPU_SWEEPS = 1e10, 320

# The budget of a chain, as a multiple of its first stage. The two limits cut it to the least.
_BUDGET_ALONE, _BUDGET_TOGETHER, _LEAST_BUDGET = 8, 15, 4
_MAX_SWEEPS, _MAX_TOKEN_VISITS = 20_000, 2e10
# For a smaller Monte Carlo error alone, a lone chain goes on for a few seconds at most.
_PRECISION_TOKEN_VISITS, _GPU_PRECISION_TOKEN_VISITS = 4e8, 5e9
_LATER_DRAWS = 150
_SETTLING_SWEEPS = 2000


class Stage(NamedTuple):
    """The lengths of a chain that would end with this stage."""

    warmup: int
    draws: int
    thin: int

    @property
    def sweeps(self) -> int:
        return self.warmup + self.draws * self.thin


def default_settings(
    method: Sampling, corpus: Corpus, is_started: bool, on_gpu: bool = False
) -> Sampling:
    """Fill in `method`: a small corpus gets many sweeps, and a large one enough.

    A chain that `is_started` from the consensus has found its topics, and needs fewer.
    """
    tokens = int(corpus.lengths.sum())
    if is_started and isinstance(method, Gibbs):
        sweeps = int(np.clip(_STARTED_TOKEN_VISITS / tokens, 120, 1500))
    else:
        most = 1500 if isinstance(method, Gibbs) else _MAX_METROPOLIS_SWEEPS
        sweeps = int(np.clip(_TOKEN_VISITS / tokens, 200 if tokens > 2e7 else 400, most))
    if on_gpu:
        sweeps = max(sweeps, min(int(_GPU_TOKEN_VISITS / tokens), _GPU_SWEEPS))
    draws = int(np.clip(sweeps // 8, 40, 250))
    thin = round(0.7 * sweeps / draws)
    lengths: dict[str, Any] = {"warmup": int(0.3 * sweeps), "draws": draws, "thin": thin}
    return method.completed_by(type(method)(**lengths))


def settling_stage(first: Stage, budget: int) -> Stage:
    """Of the one chain whose last fifth gives several chains their start."""
    sweeps = min(_SETTLING_SWEEPS, max(first.sweeps, budget // 3))
    draws = min(max(sweeps // 5, 1), MIN_DRAWS)
    thin = max(sweeps // (5 * draws), 1)
    return Stage(sweeps - draws * thin, draws, thin)


def sweep_budget(first: Stage, corpus: Corpus, chains: int) -> int:
    """The most sweeps that each chain may take."""
    wanted = first.sweeps * (_BUDGET_ALONE if chains == 1 else _BUDGET_TOGETHER)
    limit = min(_MAX_SWEEPS, int(_MAX_TOKEN_VISITS / corpus.lengths.sum()))
    return max(min(wanted, limit), _LEAST_BUDGET * first.sweeps)


def precision_budget(budget: int, corpus: Corpus, on_gpu: bool) -> int:
    """The part of a lone chain's `budget` that it may spend on its Monte Carlo error."""
    visits = _GPU_PRECISION_TOKEN_VISITS if on_gpu else _PRECISION_TOKEN_VISITS
    return min(budget, int(visits / corpus.lengths.sum()))


def next_stage(last: Stage, budget: int, chains: list[Posterior], corpus: Corpus) -> Stage | None:
    """The stage that should follow `last`, or None if the chains are done or out of budget."""
    if not has_room(last, budget) or not (shortfall := _shortfall(last, chains, corpus)):
        return None
    return longer_stage(last, budget, chains, shortfall)


def has_room(last: Stage, budget: int) -> bool:
    return budget - last.sweeps >= last.draws * last.thin


def longer_stage(last: Stage, budget: int, chains: list[Posterior], shortfall: float = 1) -> Stage:
    """A stage for draws that were too few by the factor `shortfall`.

    A stage drops the draws before it. So it at least doubles them, and takes all that is left of
    the budget unless one of twice its length could follow. But a lone chain's short warm-up often
    leaves a small rise, so its first draws are just taken again, unless it has a slow B.
    """
    left, sampled = budget - last.sweeps, last.draws * last.thin
    is_first_alone = len(chains) == 1 and last.warmup < sampled
    has_b = "confusability" in chains[0].draws
    wanted = sampled if is_first_alone and not has_b else int(2 * shortfall * sampled)
    sweeps = wanted if 3 * wanted <= left else left
    draws = min(sweeps, max(last.draws, _LATER_DRAWS) if len(chains) > 1 else last.draws)
    return Stage(last.sweeps, draws, sweeps // draws)


def _shortfall(last: Stage, chains: list[Posterior], corpus: Corpus) -> float:
    """By about what factor the draws are too few: at least 1, or else 0 if they suffice."""
    if len(chains) == 1:
        return 1.0 if still_climbing(chains[0]) else 0.0
    found = Convergence.of(combine_chains(chains, corpus), corpus.period_index)
    kept = chains[0].draws.sizes["draw"]  # a large model has memory for few, however long it runs
    target = len(chains) * (min(TARGET_ESS, 2 / 3 * kept) if kept < last.draws else TARGET_ESS)
    return 0.0 if found.meets_target(target) else max(target / float(np.median(found.ess)), 1.0)
