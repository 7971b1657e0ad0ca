"""The starting point of the logistic-normal models: a short Gibbs run of static LDA."""

import numpy as np
import torch
from torch import Tensor

from pyrotopics.corpus import Corpus
from pyrotopics.inference.mcmc.sampler import run_sampler
from pyrotopics.inference.methods import Gibbs
from pyrotopics.models.lda import LDA
from pyrotopics.reruns.consensus import period_means
from pyrotopics.runtime.run import Run

MAX_TOKENS = 3_000_000
_SWEEPS = Gibbs(warmup=200, draws=10, thin=4)


def sample_start(
    corpus: Corpus, num_topics: int, rng: np.random.Generator, threads: int
) -> tuple[Tensor, Tensor]:
    """The arguments of `Program.initialise`.

    A large corpus is represented by a random sample of its documents.
    """
    tokens = int(corpus.lengths.sum())
    if tokens > MAX_TOKENS:
        size = int(np.ceil(len(corpus) * MAX_TOKENS / tokens))
        corpus = corpus.take(np.sort(rng.choice(len(corpus), size, replace=False)))
    run = Run(np.random.SeedSequence(int(rng.integers(2**63))), threads)
    (posterior,), _ = run_sampler(LDA(num_topics), corpus, _SWEEPS, [run])

    topic_tokens = corpus.lengths @ posterior.shares * (tokens / corpus.lengths.sum())
    counts = posterior.topics[0] * topic_tokens[:, None]
    shares = period_means(posterior.shares, corpus.period_index, len(corpus.timeline))
    return torch.tensor(counts, dtype=torch.float32), torch.tensor(shares, dtype=torch.float32)
