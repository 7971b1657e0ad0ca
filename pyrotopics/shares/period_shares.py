"""The posterior of the mean shares of each period's own documents."""

import numpy as np

from pyrotopics.corpus.matrices import sum_by


class PeriodShares:
    """Averages over the documents of each period."""

    def __init__(self, period: np.ndarray, num_periods: int) -> None:
        self.sizes = np.bincount(period, minlength=num_periods)
        self.average = sum_by(period, num_periods, 1 / self.sizes[period].astype(np.float32))

    def moments(
        self, shares: np.ndarray, variance: np.ndarray, if_empty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean (periods, K) and variance (periods,), from those of independent documents.

        Variances are summed over the topics. An empty period takes the mean `if_empty`.
        """
        return self.moments_of_means(self.average @ shares, self.average @ variance, if_empty)

    def moments_of_means(
        self, shares: np.ndarray, variance: np.ndarray, if_empty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same, from each period's average of its documents' means and variances."""
        mean = np.where(self.sizes[:, None] > 0, shares, if_empty)
        return mean.astype(float), variance / self.sizes.clip(min=1)

    @staticmethod
    def draw(mean: np.ndarray, variance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One draw (periods, K) from Dirichlet distributions with these moments."""
        precision = (mean * (1 - mean)).sum(-1) / variance.clip(min=1e-14) - 1
        weights = rng.standard_gamma(mean * precision.clip(min=1)[:, None])
        return weights / weights.sum(-1, keepdims=True)
