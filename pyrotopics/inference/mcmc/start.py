"""A good first topic for every token.

A chain usually starts under the topics of the consensus. Without one it starts at random, and
then often spends two topics on one theme and one topic on two themes, and never leaves that mode.
So the first sweeps of the warm-up use half as many topics again, and then merge the most alike. A
large corpus does that on a sample, and can afford to split the largest topics and merge again.
"""

import numpy as np
import scipy.sparse as sp

from pyrotopics.inference.mcmc.interleaved import InterleavedSweep
from pyrotopics.inference.mcmc.sweeps import Block, Tokens, Topics, sweep
from pyrotopics.inference.mcmc.word_groups import WordGroups
from pyrotopics.ops import new_key
from pyrotopics.ops.cpu import lanes
from pyrotopics.ops.cpu.counting import add_pairs

_MAX_TOKENS = 2_000_000
_MAX_SPARE_TOPICS = 50
_ROUNDS_ON_A_SAMPLE = 3
_SWEEPS_UNDER_TOPICS = 4
_FIXED_TOKENS = 1e9  # in each fixed topic
_ALPHA = 0.1
_ETA = 0.3  # well above what is learned later, so that words settle slowly and into better topics


def random_tokens(
    counts: sp.csr_matrix, period: np.ndarray, num_topics: int, rng: np.random.Generator
) -> Tokens:
    """One entry for each token of `counts`, in a random topic."""
    offsets = np.concatenate([[0], np.asarray(counts.sum(1)).ravel().cumsum()]).astype(np.int64)
    word = np.repeat(counts.indices.astype(np.uint32), counts.data)
    topic = rng.integers(num_topics, size=len(word), dtype=np.uint16)
    return Tokens(offsets, np.array(period, dtype=np.int64), word, topic)


def count_words(word: np.ndarray, topic: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Tokens by word and topic, padded for the sweeps."""
    table = lanes.zeros(shape, np.int32)
    add_pairs(table, word, topic)
    return table


def seeded_topics(counts: sp.csr_matrix, seeds: sp.coo_matrix) -> np.ndarray:
    """The corpus's word frequencies for each topic, with its keywords' pseudo-counts added."""
    weights = (counts.sum(0).A + 1) / seeds.shape[0] + seeds.toarray()
    return weights / weights.sum(1, keepdims=True)


def tokens_under(
    topics: np.ndarray, counts: sp.csr_matrix, period: np.ndarray, rng: np.random.Generator
) -> Tokens:
    """Tokens after a few sweeps in which the topics, (K, V), are held fixed."""
    size = len(topics)
    tokens = random_tokens(counts, np.zeros(len(period)), size, rng)
    # As pseudo-counts that outweigh the tokens, so that no further sweep has to be compiled.
    table = count_words(tokens.word, tokens.topic, topics.T.shape)
    table[:, :size] += (topics.T * _FIXED_TOKENS).astype(np.int32)
    if InterleavedSweep.suits(tokens, size):
        interleaved = InterleavedSweep(tokens, WordGroups.of(tokens, len(table)), table[:, :size])
        for _ in range(_SWEEPS_UNDER_TOPICS):
            interleaved(np.full((1, size), _ALPHA), tokens.period, None, _ETA, rng)
    else:
        word_counts = count_words(tokens.word, tokens.topic, topics.T.shape)
        _run(tokens, table, word_counts, size, _SWEEPS_UNDER_TOPICS, rng)
    return tokens._replace(period=period.copy())


def settled_tokens(
    counts: sp.csr_matrix,
    period: np.ndarray,
    num_topics: int,
    sweeps: int,
    rng: np.random.Generator,
) -> Tokens:
    """Tokens after `sweeps` sweeps of plain LDA. A large corpus learns its topics from a sample."""
    fraction = _MAX_TOKENS / counts.sum()
    if not sweeps:
        return random_tokens(counts, period, num_topics, rng)
    if fraction >= 1:
        return _overshoot_and_merge(counts, num_topics, sweeps, rng)._replace(period=period.copy())

    size = counts.shape[0]
    rows = np.sort(rng.choice(size, int(np.ceil(fraction * size)), replace=False))
    sample = _overshoot_and_merge(counts[rows], num_topics, sweeps, rng, _ROUNDS_ON_A_SAMPLE)
    shape = counts.shape[1], num_topics
    table = count_words(sample.word, sample.topic, shape)
    tokens = random_tokens(counts, np.zeros(size), num_topics, rng)
    _run(tokens, table, count_words(tokens.word, tokens.topic, shape), num_topics, 2, rng)
    return tokens._replace(period=period.copy())


def _overshoot_and_merge(
    counts: sp.csr_matrix, num_topics: int, sweeps: int, rng: np.random.Generator, rounds: int = 1
) -> Tokens:
    more = num_topics + min(max(num_topics // 2, 4), _MAX_SPARE_TOPICS)
    tokens = random_tokens(counts, np.zeros(counts.shape[0]), more, rng)
    for number in range(rounds):
        if number:
            _split_largest(tokens, num_topics, more - num_topics, rng)
        table = count_words(tokens.word, tokens.topic, (counts.shape[1], more))
        _run(tokens, table, table, more, sweeps, rng)
        tokens = tokens._replace(topic=_merge(table[:, :more].T, num_topics)[tokens.topic])
    return tokens


def _split_largest(tokens: Tokens, num_topics: int, spare: int, rng: np.random.Generator) -> None:
    """In half of the documents, move the tokens of the largest topics to spare ones."""
    largest = np.argsort(-np.bincount(tokens.topic, minlength=num_topics), kind="stable")[:spare]
    renamed = np.arange(num_topics, dtype=np.uint16)
    renamed[largest] = num_topics + np.arange(len(largest))
    is_moved = np.repeat(rng.random(len(tokens.period)) < 0.5, np.diff(tokens.offsets))
    tokens.topic[is_moved] = renamed[tokens.topic[is_moved]]


def _run(
    tokens: Tokens,
    table: np.ndarray,
    word_counts: np.ndarray,
    num_topics: int,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    alpha = np.full((1, num_topics), _ALPHA, np.float32)
    for _ in range(sweeps):
        totals = table.sum(0)[:num_topics] + len(table) * _ETA
        topics = Topics(table, _ETA, totals, np.ones(num_topics), table is word_counts)
        sweep(tokens, topics, word_counts, alpha, True, Block.whole(tokens), new_key(rng), None)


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
    return np.unique(group, return_inverse=True)[1].astype(np.uint16)
