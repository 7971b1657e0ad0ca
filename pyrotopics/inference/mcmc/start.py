"""A good first topic for every token.

A chain usually starts under the topics of the consensus. Without one it starts at random, and
then often spends two topics on one theme and one topic on two themes, and never leaves that mode.
So the first sweeps of the warm-up use half as many topics again, and then merge the most alike. A
large corpus does that on a sample, and can afford to split the largest topics and merge again.
"""

import numpy as np
import scipy.sparse as sp
import torch

from pyrotopics import ops
from pyrotopics.ops.workers import ALONE

_MAX_TOKENS = 2_000_000  # of the sample
_MAX_SPARE_TOPICS = 50  # more cost time, and merge into the same topics
_ROUNDS_ON_A_SAMPLE = 3
_SWEEPS_UNDER_TOPICS = 4  # in which a document's tokens gather in its few topics
_MIN_PROBABILITY = 1e-12  # so that every word has some topic
_ALPHA = 0.1
_ETA = 0.3  # well above what is learned later, so that words settle slowly and into better topics


def seeded_topics(counts: sp.csr_matrix, seeds: sp.coo_matrix) -> np.ndarray:
    """The corpus's word frequencies for each topic, with its keywords' pseudo-counts added."""
    weights = (counts.sum(0).A + 1) / seeds.shape[0] + seeds.toarray()
    return weights / weights.sum(1, keepdims=True)


def tokens_under(
    topics: np.ndarray,
    counts: ops.SparseCounts,
    rng: np.random.Generator,
    workers: ops.Workers = ALONE,
) -> ops.Tokens:
    """Tokens after a few sweeps in which the topics, (K, V), are held fixed."""
    table = ops.as_tensor(topics.T.clip(min=_MIN_PROBABILITY), counts.device)
    alpha, row = _flat_prior(len(counts), len(topics), counts.device)
    tokens = ops.tokens_under(counts, table, alpha, row, rng)
    for _ in range(_SWEEPS_UNDER_TOPICS):
        ops.sweep(tokens, table, alpha, row, ops.new_key(rng), workers=workers)
    return tokens


def settled_tokens(
    matrix: sp.csr_matrix,
    counts: ops.SparseCounts,
    num_topics: int,
    sweeps: int,
    rng: np.random.Generator,
) -> ops.Tokens:
    """Tokens after `sweeps` sweeps of plain LDA. A large corpus learns its topics from a sample.

    These sweeps are collapsed, as those find better topics from nothing. So they take the host's
    `matrix`, wherever the same `counts` lie.
    """
    fraction, size = _MAX_TOKENS / matrix.sum(), len(counts)
    if fraction < 1 and sweeps:
        rows = np.sort(rng.choice(size, int(np.ceil(fraction * size)), replace=False))
        sample = _overshoot_and_merge(matrix[rows], num_topics, sweeps, rng, _ROUNDS_ON_A_SAMPLE)
        weights = ops.pair_counts(sample.word, sample.topic, (counts.num_words, num_topics)) + _ETA
        return tokens_under((weights / weights.sum(0)).T.numpy(), counts, rng)
    tokens = counts.tokens()
    if sweeps:
        tokens.topic.copy_(_overshoot_and_merge(matrix, num_topics, sweeps, rng).topic)
    else:
        tokens.topic.copy_(_random_topics(len(tokens.topic), num_topics, rng))
    return tokens


def _random_topics(size: int, num_topics: int, rng: np.random.Generator) -> torch.Tensor:
    return torch.from_numpy(rng.integers(num_topics, size=size, dtype=np.int16))


def _flat_prior(size: int, num_topics: int, device: torch.device) -> tuple[torch.Tensor, ...]:
    """One alpha, and its row for each of so many documents."""
    alpha = torch.full((1, num_topics), _ALPHA, dtype=torch.float32, device=device)
    return alpha, torch.zeros(size, dtype=torch.int32, device=device)


def _overshoot_and_merge(
    matrix: sp.csr_matrix, num_topics: int, sweeps: int, rng: np.random.Generator, rounds: int = 1
) -> ops.Tokens:
    from pyrotopics.inference.mcmc.collapsed import CollapsedSweep  # it imports numba

    more = num_topics + min(max(num_topics // 2, 4), _MAX_SPARE_TOPICS)
    tokens = ops.SparseCounts.of(matrix).tokens()
    tokens.topic.copy_(_random_topics(len(tokens.topic), more, rng))
    topic = tokens.topic.numpy()
    alpha, row = _flat_prior(matrix.shape[0], more, ops.CPU)
    for number in range(rounds):
        if number:
            _split_largest(topic, tokens.offsets.diff().numpy(), num_topics, more - num_topics, rng)
        table = ops.word_counts(tokens, matrix.shape[1], more)
        collapsed = CollapsedSweep(tokens, table)
        for _ in range(sweeps):
            collapsed.sweep(alpha, row, None, _ETA, rng)
        topic[:] = _merge(table.numpy()[:, :more].T, num_topics)[topic]
    return tokens


def _split_largest(
    topic: np.ndarray, lengths: np.ndarray, num_topics: int, spare: int, rng: np.random.Generator
) -> None:
    """In half of the documents, move the tokens of the largest topics to spare ones."""
    largest = np.argsort(-np.bincount(topic, minlength=num_topics), kind="stable")[:spare]
    renamed = np.arange(num_topics, dtype=np.int16)
    renamed[largest] = num_topics + np.arange(len(largest))
    is_moved = np.repeat(rng.random(len(lengths)) < 0.5, lengths)
    topic[is_moved] = renamed[topic[is_moved]]


def _merge(counts: np.ndarray, num_topics: int) -> np.ndarray:
    """The new number of each topic, after Ward's merges on the Hellinger distance."""
    sizes = counts.sum(1) + 1.0
    roots = np.sqrt(counts / sizes[:, None], dtype=np.float32)
    overlap = (roots @ roots.T).astype(float)
    np.fill_diagonal(overlap, -np.inf)
    group = np.arange(len(counts))
    for _ in range(len(counts) - num_topics):
        cost = (1 - overlap) / (1 / sizes[:, None] + 1 / sizes)
        kept, gone = divmod(int(cost.argmin()), len(counts))
        group[group == gone] = kept
        sizes[kept] += sizes[gone]
        roots[kept] = np.sqrt(counts[group == kept].sum(0) / sizes[kept])
        merged = np.where(np.isfinite(overlap[kept]), roots @ roots[kept], -np.inf)
        overlap[kept] = overlap[:, kept] = merged
        overlap[gone] = overlap[:, gone] = -np.inf
    return np.unique(group, return_inverse=True)[1].astype(np.int16)
