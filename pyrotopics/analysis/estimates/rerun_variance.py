"""What other topics would add to the variance of a statistic."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components

from pyrotopics.posterior.alignment import overlap
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.posterior.reruns import LEVELS
from pyrotopics.reruns.quick_fit import as_topics

Change = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of a statistic, by shares and topics


class RerunVariance:
    """Computes a statistic again under each rerun's topics.

    In a large corpus each block of documents has the deviations of only a few reruns. Those that
    it lacks are predicted from its shares, and the residuals of the block that has them are scaled
    up (the regression estimator of survey sampling).
    """

    def __init__(self, posterior: Posterior, topics: np.ndarray) -> None:
        assert posterior.reruns is not None
        self.shares, self.topics, self.reruns = posterior.shares, topics, posterior.reruns
        self.dof, self.each = len(self.reruns.topics) - 1, self.reruns.deviations.shape[1]
        self.num_blocks = len(self.reruns.topics) // self.each
        self.pooling = _pooling(topics, self.reruns.topics, self.shares.sum(0, dtype=float))
        if self.num_blocks > 1:
            self.slopes = [self._slopes(number) for number in range(self.dof + 1)]

    def variance(self, change: Change, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """From the mean absolute change, which one badly matched topic cannot take over."""
        distance, noise = np.zeros(1), np.zeros(1)
        for number in range(self.dof + 1):
            if self.num_blocks == 1:
                topics = as_topics(self.reruns.topics[number])
                moved = change(shares + self._deviations(rows, number), topics)
            else:
                moved, error = self._estimated(change, rows, shares, number)
                noise = noise + error
            distance = distance + np.abs(moved)
        spread = np.pi / 2 * (distance / (self.dof + 1)) ** 2 - noise / (self.dof + 1)
        return self.reruns.scale * spread.clip(min=0)

    def _estimated(
        self, change: Change, rows: np.ndarray, shares: np.ndarray, number: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The change under a rerun, and its squared error, from two halves of the rerun's block.

        Each half moves by its own residuals and all else by a step as small as the half is, so
        the change times the number of such halves estimates the whole.
        """
        parts, predicted = 2 * self.num_blocks, self.shares[rows] @ self.slopes[number]
        topics = self.topics + (as_topics(self.reruns.topics[number]) - self.topics) / parts
        own = np.flatnonzero(self.reruns.block[rows] == number // self.each)
        changes = []
        for half in (own[::2], own[1::2]):
            moved = shares + predicted / np.float32(parts)
            moved[half] += self._deviations(rows[half], number) - predicted[half]
            changes.append(parts * change(moved, topics))
        first, second = changes
        return (first + second) / 2, (1 - 1 / self.num_blocks) * (first - second) ** 2 / 4

    def _deviations(self, rows: np.ndarray, number: int) -> np.ndarray:
        deviations = self.reruns.deviations[rows, number % self.each] / np.float32(LEVELS)
        return deviations if self.pooling is None else deviations + self.shares[rows] @ self.pooling

    def _slopes(self, number: int) -> np.ndarray:
        rows = np.flatnonzero(self.reruns.block == number // self.each)
        shares = self.shares[rows]
        gram = shares.T @ shares + 1e-3 * np.eye(shares.shape[1], dtype=np.float32)
        return np.linalg.solve(gram, shares.T @ self._deviations(rows, number))


def _pooling(topics: np.ndarray, reruns: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """How shares change if spare topics and their originals divide all documents in one ratio.

    A topic is spare if most reruns have nothing more like it than their match for another topic.
    The words then hardly say which of the two a document has. The prior decides, and may decide
    otherwise in each period.
    """
    own = np.arange(len(topics))
    nearest = np.array([overlap(topics, as_topics(rerun)).argmax(1) for rerun in reruns])
    spare = np.flatnonzero(((nearest != own).mean(0) > 0.5) & (sizes > 0))
    if not len(spare):
        return None
    links = np.zeros((len(own), len(own)), bool)
    for topic in spare:
        links[topic, np.bincount(nearest[nearest[:, topic] != topic, topic]).argmax()] = True
    family = connected_components(links, directed=False)[1]
    ratios = (family[:, None] == family) * (sizes + 1e-12)
    return (ratios / ratios.sum(1, keepdims=True) - np.eye(len(own))).astype(np.float32)
