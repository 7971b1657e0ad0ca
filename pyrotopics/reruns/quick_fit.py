"""A quick fit of one subsample: NMF on tf-idf, and then a few EM steps of LDA."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch

from pyrotopics.corpus.matrices import best_matching, row_sums
from pyrotopics.reruns.on_device import CPU, block_diagonal, steps_on
from pyrotopics.shares.vector_clusters import k_means, memberships

ALPHA, ETA = 0.1, 0.05  # the priors of a quick fit

_NMF_STEPS = 12
_EM_STEPS = 5
_LOCAL_STEPS = 3
_FOLD_IN_STEPS = 6
_VECTOR_CONCENTRATION = 5.0


@dataclass(frozen=True)
class SideInformation:
    """What a model knows of its topics besides the words of the documents.

    Attributes:
        seeds: the pseudo-counts of keywords for the first topics, (K, V).
        coordinates: the documents' smoothed vectors, (documents, any).
    """

    seeds: sp.csr_matrix | None = None
    coordinates: np.ndarray | None = None

    @property
    def num_named(self) -> int:
        return 0 if self.seeds is None else int((self.seeds.getnnz(1) > 0).sum())


class Subsample(NamedTuple):
    """What one rerun sees, and its random stream."""

    counts: sp.csr_matrix
    hints: SideInformation
    rng: np.random.Generator


def as_probabilities(counts: np.ndarray) -> np.ndarray:
    """Word probabilities from the tokens by topic and word, under the quick fits' prior."""
    smoothed = counts + ETA
    return (smoothed / smoothed.sum(-1, keepdims=True)).astype(np.float32, copy=False)


def as_tokens(root_counts: np.ndarray) -> np.ndarray:
    """The squares of one rerun's float16 roots, from a table, as NumPy converts those slowly."""
    return _squares().take(np.asarray(root_counts, np.float16).view(np.uint16))


@cache
def _squares() -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.square(np.arange(2**16, dtype=np.uint16).view(np.float16), dtype=np.float32)


def as_topics(root_counts: np.ndarray) -> np.ndarray:
    """One rerun's word probabilities, (K, V)."""
    return as_probabilities(as_tokens(root_counts))


def fold_in(counts: sp.csr_matrix, topics: np.ndarray, device: torch.device = CPU) -> np.ndarray:
    """The documents' shares under fixed topics and the quick fits' prior, (documents, K)."""
    alpha = np.full((1, len(topics)), ALPHA, np.float32)
    start = np.zeros((counts.shape[0], len(topics)), np.float32)
    tokens = steps_on(device).e_step(counts, topics, alpha, start, _FOLD_IN_STEPS)[0] + alpha
    return tokens / tokens.sum(1, keepdims=True)


def tf_idf(counts: sp.csr_matrix, frequency: np.ndarray | None = None) -> sp.csr_matrix:
    """Sublinear tf-idf, with rows of length one.

    Args:
        frequency: the part of the documents that have each word, if not that in `counts`.
    """
    size, words = counts.shape[0], counts.indices.astype(np.intp)
    if frequency is None:
        frequency = (1 + np.bincount(words, minlength=counts.shape[1])) / (1 + size)
    idf = 1 - np.log(frequency)
    values = (1 + np.log(counts.data, dtype=np.float32)) * idf.astype(np.float32).take(words)
    filled = np.flatnonzero(sizes := np.diff(counts.indptr))
    lengths = np.sqrt(np.add.reduceat(np.square(values), counts.indptr[filled]))
    values /= np.repeat(lengths, sizes[filled])
    return sp.csr_matrix((values, counts.indices.copy(), counts.indptr.copy()), counts.shape)


def quick_fits(samples: list[Subsample], num_topics: int, device: torch.device) -> np.ndarray:
    """The expected tokens by topic and word in each subsample, (subsamples, K, V).

    The EM steps take them all as one corpus, in which each has words of its own.
    """
    hints, shape = samples[0].hints, (num_topics, len(samples), -1)
    starts = _factors(samples, num_topics, device)
    topics, alpha, by_document = (
        np.concatenate(parts) for parts in zip(*map(_em_start, samples, starts), strict=True)
    )
    topics, counts = topics.T.reshape(shape), block_diagonal([sample.counts for sample in samples])
    seeds = None if hints.seeds is None else sp.hstack([s.hints.seeds for s in samples]).toarray()
    for step in range(3 * _EM_STEPS if hints.num_named else _EM_STEPS):
        by_document, by_word = steps_on(device).e_step(
            counts, topics, alpha, by_document, _LOCAL_STEPS, ETA if step else 0
        )
        topics = (by_word if seeds is None else by_word + seeds).reshape(shape)
    return topics.swapaxes(0, 1)


def _factors(
    samples: list[Subsample], num_topics: int, device: torch.device
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each subsample, the weight of each topic in each document, and of each word in it."""
    if samples[0].hints.coordinates is not None:
        return [_vector_clusters(sample, num_topics) for sample in samples]
    matrices, rngs = [tf_idf(s.counts) for s in samples], [s.rng for s in samples]
    found = steps_on(device).factorise(matrices, num_topics, _NMF_STEPS, rngs)
    return [(weights * parts.sum(1), parts) for weights, parts in found]


def _vector_clusters(sample: Subsample, num_topics: int) -> tuple[np.ndarray, np.ndarray]:
    points = sample.hints.coordinates
    assert points is not None
    shares = memberships(points, k_means(points, num_topics, 1, sample.rng))
    return shares, (sample.counts.T @ shares).T


def _em_start(sample: Subsample, factors: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
    """The topics as (V, K), and each document's prior and tokens by topic, (documents, K)."""
    (counts, hints, rng), (shares, parts) = sample, factors
    alpha = np.full(shares.shape, ALPHA, np.float32)
    if hints.coordinates is not None:
        alpha = ALPHA / 10 + _VECTOR_CONCENTRATION * shares
    if hints.seeds is not None and hints.num_named:
        seeds = hints.seeds[: hints.num_named].toarray()
        order = _named_first(parts, seeds)
        parts, shares, alpha = parts[order], shares * 0, alpha[:, order]
        parts[: hints.num_named] = (counts @ (seeds > 0).T).clip(max=1).T @ counts
    noise = (0.5 + rng.random(parts.T.shape, np.float32)) * (0.01 / parts.shape[1])
    topics = parts.T / parts.sum(1).clip(min=1e-9) + noise
    lengths = row_sums(counts).astype(np.float32)[:, None]
    return topics, alpha, shares * (lengths / shares.sum(1, keepdims=True).clip(min=1e-9))


def _named_first(parts: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """An order of the topics that begins with the one most like each set of keywords."""
    likeness = (seeds > 0) @ (parts / parts.sum(1, keepdims=True).clip(min=1e-9)).T
    named = best_matching(likeness)[1]
    return np.concatenate([named, np.setdiff1d(np.arange(len(parts)), named)])
