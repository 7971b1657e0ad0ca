"""Gibbs draws with which a fit by SVI ends, for sites that no guide gets right."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import Gibbs
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.runtime.run import Run
from pyrotopics.shares.hyperpriors import Priors

if TYPE_CHECKING:
    from pyrotopics.inference.mcmc.gibbs import GibbsKernel

MAX_TOKENS = 2_000_000


def draw_exactly(
    kernel: type["GibbsKernel"],
    priors: Priors,
    corpus: Corpus,
    topics: np.ndarray,
    shares: np.ndarray,
    run: Run,
) -> Posterior:
    """A default chain that starts under `topics` (K, V), with the periods' mean `shares` (T, K).

    The topics are integrated out and not held fixed, since they have absorbed a part of what the
    guide missed. A large corpus is represented by a sample of each period. The tokens outside it
    then hold the topics in place, as pseudo-counts.
    """
    from pyrotopics.inference.mcmc.sampler import completed, sample

    if corpus.lengths.sum() > MAX_TOKENS:
        is_taken = _sample_of_each_period(corpus, run.generator(2))
        outside = np.bincount(corpus.period_index, corpus.lengths * ~is_taken, len(shares)) @ shares
        seeds = sp.csr_matrix(run.generator(3).poisson(outside[:, None] * topics).astype(np.int32))
        priors = replace(priors, seeds=seeds if priors.seeds is None else seeds + priors.seeds)
        rows, whole = np.flatnonzero(is_taken), run.counts(corpus.counts)
        corpus = corpus.take(rows)
        if ops.is_gpu(whole.device):
            run = replace(run, resident=[(corpus.counts, whole.take(rows))])
    new = kernel(priors, len(corpus.vocabulary), {})
    lengths = completed(Gibbs(), new, corpus, run, has_topics=True)
    return sample(new, corpus, lengths, True, [run], topics, {})[0][0]


def _sample_of_each_period(corpus: Corpus, rng: np.random.Generator) -> np.ndarray:
    """Which documents are taken: about as many tokens of each period, or else all that it has."""
    period, tokens = corpus.period_index, np.bincount(corpus.period_index, corpus.lengths)
    is_taken = rng.random(len(corpus)) * tokens[period] < MAX_TOKENS / np.count_nonzero(tokens)
    is_taken[np.unique(period, return_index=True)[1]] = True
    return is_taken


def with_exact_draws(posterior: Posterior, exact: Posterior) -> Posterior:
    """The guide's draws of each site give way to those of the chain, as do its statistics."""
    size = min(posterior.draws.sizes["draw"], exact.draws.sizes["draw"])
    kept = {"draw": np.linspace(0, exact.draws.sizes["draw"] - 1, size).round().astype(int)}
    sites = [name for name in posterior.draws if name != "share"]
    draws = posterior.draws.isel(draw=slice(size)).assign(exact.draws[sites].isel(kept).data_vars)
    return replace(posterior, draws=draws, stats=exact.stats.isel(kept))
