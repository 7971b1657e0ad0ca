"""From document vectors to features for the prior of the shares: memberships in K clusters.

Vectors are centred, averaged over their nearest neighbours several times, and clustered. A sample
of the documents, the anchors, is kept, so that any new vector gets its features in the same way.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by

_MAX_ANCHORS = 10_000
_NEIGHBOURS = 10
_SMOOTHING_STEPS = 10
_MAX_COORDINATES = 64
_SHARPNESS = 15.0
_RESTARTS = 30
_MAX_STEPS = 30
_POOLED_DOCUMENTS = 20  # by which a thin period's offset is drawn toward zero
_CHUNK_ROWS = 2000

# Where vectors lead, one counts as this many tokens. From 20 to 100, the topics of coded speeches
# follow their codes about equally well. The 7 that the words would choose do far worse.
VECTOR_TOKENS = 40.0
# Added to each membership where vectors lead, so that words can still bring in any other topic.
_LEAST_MEMBERSHIP = 0.005
# Whether vectors lead is judged on at most this many clusters, so that it does not depend on K.
_JUDGED_CLUSTERS = 20
# The least agreement of words and vectors, beyond chance. On coded speeches and headlines it is
# about 0.4, and below 0.2 once so much noise is added that the words alone find the codes better.
_MIN_KAPPA = 0.25
_WORD_PRIOR = 0.1  # pseudo-counts in the classifier that predicts a cluster from words


@dataclass(frozen=True)
class VectorClusters:
    """What turns a vector into features.

    Attributes:
        offsets: what the vectors of each period have in common, whatever their cluster. Without it,
            a drift of style over time would pass for a change of topics. (periods, size).
        anchors: centred vectors of length one, (anchors, size).
        positions: their smoothed coordinates, (anchors, coordinates).
        centres: those of the clusters, (K, coordinates).
        lead: whether cluster k is topic k, so that a document's memberships are the mean of the
            prior of its shares. Otherwise they are covariates, whose coefficients are learned.
    """

    offsets: np.ndarray
    anchors: np.ndarray
    positions: np.ndarray
    centres: np.ndarray
    lead: bool = False

    @classmethod
    def of(cls, corpus: Corpus, num_clusters: int) -> Self:
        """These do not depend on a fit's seed."""
        assert corpus.document_vectors is not None
        rng = np.random.default_rng(0)
        rows = np.sort(rng.permutation(len(corpus))[:_MAX_ANCHORS])
        vectors, period = _unit(corpus.document_vectors[rows]), corpus.period_index[rows]
        offsets = _offsets(vectors, period, len(corpus.timeline), num_clusters, rng)
        anchors = smoothed = _unit(vectors - offsets[period]).astype(np.float16)
        graph = _neighbours(anchors, anchors)
        graph = graph + graph.T
        for _ in range(_SMOOTHING_STEPS):
            smoothed = _unit(graph @ smoothed.astype(np.float32))
        smoothed -= smoothed.mean(0)
        axes = np.linalg.eigh(smoothed.T @ smoothed)[1][:, -max(_MAX_COORDINATES, num_clusters) :]
        positions = _unit(smoothed @ axes)
        return cls(offsets, anchors, positions, k_means(positions, num_clusters, _RESTARTS, rng))

    def coordinates(self, vectors: np.ndarray, period: np.ndarray) -> np.ndarray:
        """The mean position of each vector's nearest anchors. A period of -1 is an average one."""
        offsets = np.vstack([self.offsets, self.offsets.mean(0)])
        period = period.clip(max=len(self.offsets) - 1)
        chunks = [
            slice(row, row + 10 * _CHUNK_ROWS) for row in range(0, len(period), 10 * _CHUNK_ROWS)
        ]
        graphs = (_neighbours(_unit(vectors[c]) - offsets[period[c]], self.anchors) for c in chunks)
        return np.concatenate([_unit(graph @ self.positions) for graph in graphs])

    def features(self, coordinates: np.ndarray) -> np.ndarray:
        """The memberships, or where vectors lead their logs, (documents, K)."""
        values = memberships(coordinates, self.centres)
        return np.log(values + _LEAST_MEMBERSHIP) if self.lead else values


def know_more_than_words(coordinates: np.ndarray, corpus: Corpus, num_topics: int) -> bool:
    """Whether the vectors measure a document's subject more reliably than half of its words do.

    Naive Bayes learns the clusters from the words of every other text. The words of each remaining
    document are then split in two halves, and each predicts its cluster. The better of two
    measures agrees more often with a third, so one half should agree with the vector more often
    than with the other half.
    """
    rng = np.random.default_rng(0)
    size = min(num_topics, _JUDGED_CLUSTERS)
    rows = rng.permutation(len(corpus))[:_MAX_ANCHORS]
    points, counts = coordinates[rows], corpus.counts[rows]
    labels = (points @ k_means(points, size, 3, rng).T).argmax(1)

    is_learned = corpus.text_index[rows] % 2 == 0
    words = (sum_by(labels[is_learned], size) @ counts[is_learned]).toarray() + _WORD_PRIOR
    log_probabilities = np.log(words / words.sum(1, keepdims=True)).T

    first = counts[~is_learned]
    first.data *= rng.random(first.nnz) < 0.5
    first.eliminate_zeros()
    second = counts[~is_learned] - first
    has_both = (first.getnnz(1) > 0) & (second.getnnz(1) > 0)
    if size < 2 or not has_both.any():
        return False
    guesses = np.array([(half[has_both] @ log_probabilities).argmax(1) for half in (first, second)])
    with_vectors = np.mean(guesses == labels[~is_learned][has_both])
    with_each_other = np.mean(guesses[0] == guesses[1])
    kappa = (with_vectors - 1 / size) / (1 - 1 / size)
    return bool(with_vectors > with_each_other and kappa >= _MIN_KAPPA)


def memberships(coordinates: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return softmax(_SHARPNESS * coordinates @ centres.T, axis=1)


def k_means(points: np.ndarray, size: int, restarts: int, rng: np.random.Generator) -> np.ndarray:
    """The centres of spherical k-means, as the best of several starts by k-means++."""

    def cluster() -> tuple[float, np.ndarray]:
        chosen, distance = [], np.full(len(points), 2.0)
        for _ in range(size):
            chosen.append(points[rng.choice(len(points), p=distance / distance.sum())])
            distance = np.minimum(distance, (1 - points @ chosen[-1]).clip(min=1e-6))
        centres, labels = np.stack(chosen), np.zeros(0)
        for _ in range(_MAX_STEPS):
            previous, labels = labels, (points @ centres.T).argmax(1)
            sums = sum_by(labels, size) @ points
            centres = _unit(sums + 1e-3 * centres)
            if np.array_equal(previous, labels):
                break
        return float((sums * centres).sum()), centres

    return max((cluster() for _ in range(restarts)), key=lambda found: found[0])[1]


def _offsets(
    vectors: np.ndarray, period: np.ndarray, num_periods: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Each period's part of `vector = cluster's mean + period's offset`, by alternation."""
    mean, by_period = vectors.mean(0), sum_by(period, num_periods)
    sizes = by_period.getnnz(1)[:, None].astype(np.float32) + _POOLED_DOCUMENTS
    offsets = by_period @ (vectors - mean) / sizes
    for _ in range(3 * (len(np.unique(period)) > 1)):
        centred = vectors - mean - offsets[period]
        labels = (centred @ k_means(_unit(centred), size, 2, rng).T).argmax(1)
        by_cluster = sum_by(labels, size)
        for _ in range(5):
            centred = vectors - mean - offsets[period]
            means = (
                by_cluster @ centred / by_cluster.getnnz(1)[:, None].clip(min=1).astype(np.float32)
            )
            offsets = by_period @ (vectors - mean - means[labels]) / sizes
    return mean + offsets


def _neighbours(vectors: np.ndarray, anchors: np.ndarray) -> sp.csr_matrix:
    """A one for each vector's nearest anchors, (vectors, anchors)."""
    count, table = min(_NEIGHBOURS, max(len(anchors) // 10, 1)), anchors.astype(np.float32).T
    parts = np.split(vectors, range(_CHUNK_ROWS, len(vectors), _CHUNK_ROWS))
    nearest = [
        np.argpartition(p.astype(np.float32) @ table, -count)[:, -count:].copy() for p in parts
    ]
    columns = np.concatenate(nearest).ravel()
    cells = np.ones(len(columns), np.float32), columns, np.arange(0, len(columns) + 1, count)
    return sp.csr_matrix(cells, (len(vectors), len(anchors)))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)
