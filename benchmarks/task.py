"""One split of one corpus, and one score for the topics of any library."""

import argparse
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass
class Task:
    """Training documents, and held-out ones whose tokens are split into seen and scored."""

    vocabulary: list[str]
    counts: sp.csr_matrix
    period: np.ndarray
    links: np.ndarray
    seen: sp.csr_matrix
    scored: sp.csr_matrix
    held_out_period: np.ndarray

    def token_lists(self):
        words = np.array(self.vocabulary, object)
        return [words[np.repeat(row.indices, row.data)].tolist() for row in self.counts]

    def corpus(self):
        import pyrotopics as pt

        references = [[] for _ in self.period]
        for citing, cited in self.links.tolist():
            references[citing].append(cited)
        options = {"times": 2000 + self.period, "period": 1, "references": references}
        return pt.Corpus.from_counts(self.counts, self.vocabulary, **options)


def add_arguments(parser: argparse.ArgumentParser):
    parser.add_argument("file", nargs="?", help="a corpus; default: the State of the Union")
    parser.add_argument("--period", type=int, help="years in a period")
    parser.add_argument("--since", type=int, help="leave out earlier years")
    parser.add_argument("--min-df", type=int, default=10)


def load(arguments):
    import pyrotopics as pt

    if arguments.file:
        corpus = pt.read_corpus(arguments.file, period=arguments.period, min_df=arguments.min_df)
    else:
        corpus = pt.datasets.state_of_the_union()
    if arguments.since:
        corpus = corpus.split(after=arguments.since - 1)[1]
    train, test = corpus.split(0.2)
    # Some peers know no word that training lacks, and no period without documents.
    known = np.flatnonzero(train.counts.getnnz(axis=0))
    filled = np.unique(train.period_index)
    held_out, seen = test.counts[:, known], test.counts[:, known]
    seen.data = np.random.default_rng(0).binomial(seen.data, 0.5)
    scored = held_out - seen
    seen.eliminate_zeros()
    return Task(
        vocabulary=[corpus.vocabulary[word] for word in known],
        counts=train.counts[:, known],
        period=np.searchsorted(filled, train.period_index),
        links=train.links,
        seen=seen,
        scored=scored,
        held_out_period=np.searchsorted(filled, test.period_index).clip(max=len(filled) - 1),
    )


def perplexity(task, topics):
    """Document completion under the best of three symmetric priors, so only the topics count."""
    import torch

    from pyrotopics.distributions import BagOfWords
    from pyrotopics.shares.batch import Documents
    from pyrotopics.shares.dirichlet import DirichletShares
    from pyrotopics.shares.prior import infer_shares

    topics = torch.tensor(topics).float().reshape(-1, *topics.shape[-2:]).clamp(min=1e-30)
    seen, scored = (Documents(part, task.held_out_period) for part in (task.seen, task.scored))
    batch = scored.batch(np.arange(len(scored)), torch.device("cpu"))
    values = []
    for total in (1, 3, 8):
        alpha = torch.full((task.period.max() + 1, topics.shape[1]), total / topics.shape[1])
        shares = torch.tensor(infer_shares(DirichletShares(alpha), topics, seen)[0])
        words = BagOfWords(shares, topics, batch.lengths, batch.period)
        values.append(torch.exp(-words.token_log_prob(batch.words).sum() / batch.lengths.sum()))
    return min(values).item()
