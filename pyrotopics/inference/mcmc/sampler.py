"""Running a sampler's chains together, until they are long enough."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.inference.mcmc.base import Kernel
from pyrotopics.inference.mcmc.chain import Chain, later_stages
from pyrotopics.inference.mcmc.gibbs import GibbsKernel
from pyrotopics.inference.mcmc.lengths import (
    Stage,
    default_settings,
    has_room,
    longer_stage,
    next_stage,
    precision_budget,
    settling_stage,
    sweep_budget,
)
from pyrotopics.inference.methods import Gibbs, Sampling
from pyrotopics.inference.protocol import TopicModel
from pyrotopics.messages import option, warn
from pyrotopics.posterior.posterior import Posterior, stalled_proposals
from pyrotopics.runtime.checkpoint import Checkpoint
from pyrotopics.runtime.isolation import own_random_state
from pyrotopics.runtime.run import Run
from pyrotopics.shares.hyperpriors import MANY_TOPICS

MAX_TOKENS = 2**31 - 1

Map = Callable[[Callable[[int], Posterior], Iterable[int]], Iterable[Posterior]]
# It adds the reruns to a chain's posterior, and says whether its Monte Carlo error is then small.
Judge = Callable[[Posterior], tuple[Posterior, bool]]


def run_sampler(
    model: TopicModel,
    corpus: Corpus,
    method: Sampling,
    runs: list[Run],
    topics: np.ndarray | None = None,
    map_chains: Map = map,
    judge: Judge | None = None,
) -> tuple[list[Posterior], Sampling]:
    """Run a chain for each of `runs`. Returns their posteriors and the settings that were used.

    Args:
        topics: those under which the chains start, (K, V).
        map_chains: like `map`, and free to make its calls side by side.
        judge: of a lone chain whose length adapts.
    """
    if corpus.lengths.sum() > MAX_TOKENS:
        raise ValueError(
            f"The samplers take up to {MAX_TOKENS:,} tokens; use {option('method', 'svi')}."
        )
    with own_random_state():
        program = model.build(corpus)
    kernel, parts = program.kernel(method.name), program.parts()
    del program
    used = completed(method, kernel, corpus, runs[0], topics is not None)
    posteriors, last = sample(
        kernel, corpus, used, method.is_adaptive, runs, topics, parts, map_chains, judge
    )
    _warn_if_stalled(posteriors)
    return posteriors, replace(used, **last._asdict())


def completed(
    method: Sampling, kernel: Kernel, corpus: Corpus, run: Run, has_topics: bool
) -> Sampling:
    """`method` with all of its settings, of which `kernel` is given its own."""
    on_gpu = ops.is_gpu(run.device)
    is_started = has_topics and kernel.num_topics <= MANY_TOPICS
    method = default_settings(method, corpus, is_started, on_gpu)
    if isinstance(method, Gibbs) and isinstance(kernel, GibbsKernel):
        method = method.completed_by(Gibbs(parallel=on_gpu or kernel.gains_by_drawing(corpus)))
        kernel.parallel = bool(method.parallel)
    return method


def sample(
    kernel: Kernel,
    corpus: Corpus,
    lengths: Sampling,
    is_adaptive: bool,
    runs: list[Run],
    topics: np.ndarray | None,
    parts: dict[str, Any],
    map_chains: Map = map,
    judge: Judge | None = None,
) -> tuple[list[Posterior], Stage]:
    """Take copies of a new `kernel` through `lengths`, and on if `is_adaptive`.

    Returns their posteriors and the last stage. Whether to go on is decided when all chains have
    ended a stage, from their draws alone. So a resumed fit first brings each chain to the end of
    the last stage that any of them had entered.
    """
    assert lengths.warmup is not None and lengths.draws and lengths.thin
    first, saved = Stage(lengths.warmup, lengths.draws, lengths.thin), [r.resume() for r in runs]
    stages = [first, *max(map(later_stages, saved), key=len)]
    budget = sweep_budget(first, corpus, len(runs)) if is_adaptive else 0
    for_precision = precision_budget(budget, corpus, ops.is_gpu(runs[0].device))
    expected = budget if len(runs) > 1 else 0  # a lone chain seldom goes on
    if len(runs) > 1 and topics is not None and not all(saved):
        topics = _settled_topics(kernel, corpus, settling_stage(first, budget), runs[0], topics)
    chains: dict[int, Chain] = {}

    def advance(number: int) -> Posterior:
        if number not in chains:
            own, run = copy.copy(kernel), runs[number]
            chains[number] = Chain(own, corpus, first, run, saved[number], topics, expected)
            saved[number] = None
        # A chain of fixed length frees its memory as it ends.
        chain = chains[number] if is_adaptive else chains.pop(number)
        chain.run_through(stages)
        return chain.posterior(parts)

    while True:
        posteriors = list(map_chains(advance, range(len(runs))))
        stage = next_stage(stages[-1], budget, posteriors, corpus)
        if stage is None and judge and len(runs) == 1 and has_room(stages[-1], for_precision):
            posteriors[0], is_precise = judge(posteriors[0])
            stage = None if is_precise else longer_stage(stages[-1], for_precision, posteriors)
        if stage is None:
            break
        stages.append(stage)
        del posteriors
    for chain in chains.values():
        chain.close()
    return posteriors, stages[-1]


def _settled_topics(
    kernel: Kernel, corpus: Corpus, stage: Stage, run: Run, topics: np.ndarray
) -> np.ndarray:
    """The mean topics of one chain from `topics`, as the start of several.

    The consensus is no mode of the posterior. Chains that leave it each by itself hand small themes
    to different topics, and no affordable length undoes that. R-hat is to judge the sampler within
    one mode, while the reruns judge what would change in another.
    """
    parent, checkpoint = run.checkpoint, None
    if parent is not None:
        if "settled_topics" in parent.parts:
            return parent.parts["settled_topics"]
        checkpoint = Checkpoint(
            {"state": parent.parts.pop("settling", None)},
            lambda tree: parent.save(lambda: tree["state"], "settling", force=True),
        )
    seed = np.random.SeedSequence(int(run.generator(2).integers(2**63)))
    # It is shown as the first tenth of the first chain's progress.
    own, expected = replace(run, seed=seed, checkpoint=checkpoint), 10 * stage.sweeps
    chain = Chain(copy.copy(kernel), corpus, stage, own, own.resume(), topics, expected)
    chain.run_through([stage])
    topics = chain.posterior({}).topics[0]
    if parent is not None:
        parent.parts["settled_topics"] = topics
    return topics


def _warn_if_stalled(posteriors: list[Posterior]) -> None:
    rates = {n: rate for chain in posteriors for n, rate in stalled_proposals(chain.stats).items()}
    for name, rate in rates.items():
        warn(
            f"The Metropolis-Hastings proposal for {name} has stalled: {rate:.1%} were accepted, "
            f"so the chain may mix too slowly. Use {option('method', 'gibbs')}, which has the same "
            "posterior."
        )
