"""What other topics would add to the variance of a statistic."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from pyrotopics.analysis.estimates.estimate import Variance
from pyrotopics.analysis.estimates.statistic import LinearStatistic, Statistic, take
from pyrotopics.posterior.alignment import overlap
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.posterior.reruns import LEVELS
from pyrotopics.reruns.quick_fit import as_topics

_RIDGE = 1e-3  # for a topic that no document of a block uses


class RerunVariance:
    """Computes a statistic again under each rerun's topics.

    In a large corpus each block of documents has the deviations of only a few reruns. Those that
    it lacks are predicted from its shares, and the residuals of the block that has them are scaled
    up (the regression estimator of survey sampling).
    """

    def __init__(self, posterior: Posterior, topics: np.ndarray) -> None:
        assert posterior.reruns is not None
        self.shares = posterior.shares
        self.topics = topics
        self.reruns = posterior.reruns
        self.reruns_in_a_block = self.reruns.deviations.shape[1]
        self.num_blocks = len(self.reruns.topics) // self.reruns_in_a_block
        self.pooling = _pooling(topics, self.reruns.topics, self.shares.sum(0, dtype=float))
        if self.num_blocks > 1:
            self.slopes = [self._slopes(number) for number in range(len(self.reruns.topics))]

    def variance(self, statistic: Statistic, value: np.ndarray) -> Variance:
        """From the mean absolute change, which one badly matched topic cannot take over."""
        if not statistic.reads_topics:
            return np.zeros(value.shape), np.inf
        num_reruns = len(self.reruns.topics)
        if statistic.max_values is not None:
            values_for_one = 1 if self.num_blocks == 1 else 2
            num_reruns = min(statistic.max_values // values_for_one, num_reruns)
        fitted_sums = statistic.summed(take(self.shares, statistic.rows))
        distance = np.zeros(value.shape)
        noise = np.zeros(value.shape)
        for number in range(num_reruns):
            if self.num_blocks == 1:
                change = self._exact_value(statistic, fitted_sums, number) - value
            else:
                first, second = self._changes_by_halves(statistic, fitted_sums, number, value)
                change = (first + second) / 2
                noise += (1 - 1 / self.num_blocks) * (first - second) ** 2 / 4
            distance += np.abs(change)
        spread = np.pi / 2 * (distance / num_reruns) ** 2 - noise / num_reruns
        return statistic.rerun_scale * self.reruns.scale * spread.clip(min=0), num_reruns - 1

    def _exact_value(
        self, statistic: Statistic, fitted_sums: np.ndarray, number: int
    ) -> np.ndarray:
        sums = statistic.sums + statistic.summed(self._deviations(statistic.rows, number))
        if self.pooling is not None:
            sums += fitted_sums @ self.pooling
        return statistic.value(sums, self._topics(statistic, number, 1))

    def _changes_by_halves(
        self, statistic: Statistic, fitted_sums: np.ndarray, number: int, value: np.ndarray
    ) -> list[np.ndarray]:
        """Two independent estimates of the change under a rerun, from the halves of its block.

        Each half moves by its own residuals and all else by a step as small as the half is, so
        the change times the number of such halves estimates the whole.
        """
        num_halves = 2 * self.num_blocks
        slopes = self.slopes[number]
        predicted = fitted_sums @ (slopes if self.pooling is None else slopes + self.pooling)
        sums = statistic.sums + predicted / np.float32(num_halves)
        topics = self._topics(statistic, number, 1 / num_halves)
        block = number // self.reruns_in_a_block
        places = np.flatnonzero(take(self.reruns.block, statistic.rows) == block)
        changes = []
        for half in (places[::2], places[1::2]):
            rows = statistic.rows[half]
            residuals = self._deviations(rows, number) - self.shares[rows] @ slopes
            moved = statistic.value(sums + statistic.summed(residuals, half), topics)
            changes.append(num_halves * (moved - value))
        return changes

    def _topics(self, statistic: Statistic, number: int, step: float) -> np.ndarray:
        """The fit's topics, moved by this part of the way to a rerun's."""
        if isinstance(statistic, LinearStatistic):  # which does not read them
            return self.topics
        return self.topics + np.float32(step) * (
            as_topics(self.reruns.topics[number]) - self.topics
        )

    def _deviations(self, rows: np.ndarray, number: int) -> np.ndarray:
        deviations = self.reruns.deviations[:, number % self.reruns_in_a_block]
        return take(deviations, rows) * np.float32(1 / LEVELS)

    def _slopes(self, number: int) -> np.ndarray:
        """The regression of a rerun's deviations on the shares, (K, K)."""
        rows = np.flatnonzero(self.reruns.block == number // self.reruns_in_a_block)
        shares = self.shares[rows]
        gram = shares.T @ shares + _RIDGE * np.eye(shares.shape[1], dtype=np.float32)
        return np.linalg.solve(gram, shares.T @ self._deviations(rows, number))


def _pooling(topics: np.ndarray, reruns: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """How shares change if spare topics and their originals divide all documents in one ratio.

    A topic is spare if most reruns have nothing more like it than their match for another topic.
    The words then hardly say which of the two a document has. The prior decides, and may decide
    otherwise in each period.
    """
    num_topics = len(topics)
    nearest = np.array([overlap(topics, as_topics(rerun)).argmax(1) for rerun in reruns])
    is_elsewhere = nearest != np.arange(num_topics)
    spare = np.flatnonzero((is_elsewhere.mean(0) > 0.5) & (sizes > 0))
    if not len(spare):
        return None
    links = np.zeros((num_topics, num_topics), bool)
    for topic in spare:
        original = np.bincount(nearest[is_elsewhere[:, topic], topic]).argmax()
        links[topic, original] = True
    family = connected_components(links, directed=False)[1]
    ratios = (family[:, None] == family) * (sizes + 1e-12)
    return (ratios / ratios.sum(1, keepdims=True) - np.eye(num_topics)).astype(np.float32)
