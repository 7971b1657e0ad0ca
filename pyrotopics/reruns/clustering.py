"""The topics on which the reruns agree: spherical k-means on the square roots of all of theirs."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from pyrotopics.corpus.matrices import sum_by
from pyrotopics.runtime.threads import Map

_MAX_STEPS, _MAX_STARTS = 30, 32
_BLOCK_ROWS = 256  # the same for any number of threads, so that none changes a sum


def cluster(
    roots: np.ndarray, tokens: np.ndarray, num_named: int, mapped: Map
) -> tuple[np.ndarray, np.ndarray]:
    """The means (K, V) and the sizes of the best clusters, from one rerun's topics after another.

    Args:
        roots: the square roots of the word probabilities, (reruns, K, V), which are overwritten.
        tokens: the weight of each topic, (reruns, K).
        num_named: how many of the first topics of every rerun stay together.
        mapped: a `map`, which may use threads.
    """
    (num_reruns, num_topics), weights = tokens.shape, tokens.ravel()
    roots = roots.reshape(len(weights), -1)
    starts = np.split(np.arange(len(weights)), num_reruns)[:_MAX_STARTS]
    found = mapped(partial(_k_means, _overlaps(roots, mapped), weights, num_named), starts)
    labels = max(found, key=lambda fit: fit[0])[1]
    totals = sum_by(labels, num_topics, weights) @ np.square(roots, out=roots)
    return totals / totals.sum(1, keepdims=True), totals.sum(1) / totals.sum()


def _overlaps(roots: np.ndarray, mapped: Map) -> np.ndarray:
    """`roots @ roots.T`, of which one half is computed."""
    overlap = np.empty((len(roots), len(roots)), np.float32)

    def fill(first: int) -> None:
        rows = slice(first, first + _BLOCK_ROWS)
        overlap[rows, first:] = block = roots[rows] @ roots[first:].T
        overlap[first:, rows] = block.T

    list(mapped(fill, range(0, len(roots), _BLOCK_ROWS)))
    return overlap


def _k_means(
    overlap: np.ndarray, weights: np.ndarray, num_named: int, start: np.ndarray
) -> tuple[float, np.ndarray]:
    """The objective, which adds the lengths of the clusters' sums, and each topic's cluster."""
    num_topics, points = len(start), np.arange(len(weights))
    is_named, first_free = points % num_topics < num_named, min(num_named, num_topics - 1)
    similarity, labels = overlap[start], np.full(len(points), -1)
    sums = np.zeros(similarity.shape)  # the weighted overlaps of each cluster with each point
    for _ in range(_MAX_STEPS):
        nearest = similarity[first_free:].argmax(0) + first_free
        previous, labels = labels, np.where(is_named, points % num_topics, nearest)
        if not np.bincount(labels, minlength=num_topics).all():
            labels[start] = np.arange(num_topics)  # each keeps the topic that it started from
        if (labels == previous).all():
            break
        sums += _moves(previous, labels, weights, num_topics) @ overlap
        lengths = np.sqrt(np.bincount(labels, weights * sums[labels, points]))
        similarity = sums / lengths[:, None]
    return lengths.sum(), labels


def _moves(old: np.ndarray, new: np.ndarray, weights: np.ndarray, size: int) -> sp.csr_matrix:
    """The weight that each cluster gains or loses by each point, of which few move in a step."""
    moved = np.flatnonzero(old != new)
    left = moved[old[moved] >= 0]
    cells = np.r_[new[moved], old[left]], np.r_[moved, left]
    return sp.csr_matrix((np.r_[weights[moved], -weights[left]], cells), (size, len(new)))
