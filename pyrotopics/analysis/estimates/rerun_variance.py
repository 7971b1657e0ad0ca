"""What other topics would add to the variance of an estimate."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from pyrotopics.posterior.posterior import Posterior
from pyrotopics.posterior.reruns import LEVELS


class RerunSums:
    """Weighted sums of the documents' deviations in every rerun.

    Where a document lacks a rerun, its deviation is predicted from its shares, and the residuals
    of the documents that have it are scaled up (the regression estimator of survey sampling).
    """

    def __init__(self, posterior: Posterior) -> None:
        assert posterior.reruns is not None
        self.shares, self.reruns = posterior.shares, posterior.reruns
        self.scale = self.reruns.scale
        self.num_blocks = len(self.reruns.topics) // self.reruns.deviations.shape[1]
        self.slopes = [self._slopes(block) for block in range(self.num_blocks)]

    def of(self, weights: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`weights @ deviations[rows]` as (R, m, K), and the variance (m, K) of estimating it.

        `weights` is a CSC or dense matrix, (m, rows).
        """
        shape, count = (weights.shape[0], -1, self.shares.shape[1]), self.num_blocks
        mean, block = weights @ self.shares[rows], self.reruns.block[rows]
        sums, noise = [], np.zeros(mean.shape)
        for number, slopes in enumerate(self.slopes):
            own = np.flatnonzero(block == number)
            part, total = weights[:, own], mean @ slopes
            residuals = self._observed(rows[own]) - self.shares[rows[own]] @ slopes
            sums.append((total + count * (part @ residuals)).reshape(shape))
            if count > 1:
                squares = part.power(2) if sp.issparse(part) else part**2
                noise += (count - 1) * (squares @ residuals**2).reshape(shape).mean(1)
        return np.concatenate(sums, axis=1).swapaxes(0, 1), noise

    def _observed(self, rows: np.ndarray) -> np.ndarray:
        width = self.reruns.deviations[0].size
        return self.reruns.deviations[rows].reshape(len(rows), width) / np.float32(LEVELS)

    def _slopes(self, block: int) -> np.ndarray:
        rows = np.flatnonzero(self.reruns.block == block)[: None if self.num_blocks > 1 else 0]
        shares = self.shares[rows]
        gram = shares.T @ shares + 1e-3 * np.eye(shares.shape[1], dtype=np.float32)
        return np.linalg.solve(gram, shares.T @ self._observed(rows))


def rerun_variance(sums: np.ndarray, noise: np.ndarray, scale: float) -> np.ndarray:
    """What other topics add to the variance of estimates that deviate by `sums`, (R, ...).

    It comes from the mean absolute deviation, which one badly matched topic cannot take over.
    """
    return scale * (np.pi / 2 * np.abs(sums).mean(0) ** 2 - noise).clip(min=0)
