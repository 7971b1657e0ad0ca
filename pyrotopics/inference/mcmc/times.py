"""The Gibbs sampler of Topics over Time."""

import numpy as np
from scipy.special import betaln

from pyrotopics.inference.mcmc.gibbs import GibbsKernel
from pyrotopics.inference.mcmc.hyperparameters import random_walk
from pyrotopics.ops.cpu import counting
from pyrotopics.shares import hyperpriors

_MIN_LOG_WEIGHT = -40  # keeps a sweep's products clear of subnormal floats
_STEPS = 4


class TimeGibbsKernel(GibbsKernel):
    """LDA's sampler, in which a topic is also weighed by the density of its document's time."""

    def topic_weights(self) -> np.ndarray:
        assert self.priors.time_weight is not None
        psi = self.values["psi"]
        logs = self.priors.time_weight * (self._log_times() @ (psi - 1).T - betaln(*psi.T))
        return np.exp(
            (logs - logs.max(1, keepdims=True)).clip(min=_MIN_LOG_WEIGHT), dtype=np.float32
        )

    def update_share_prior(self, tuning: bool) -> None:
        """psi takes Metropolis steps on its logs: along its mean, and along its precision."""
        assert self.priors.time_weight is not None
        super().update_share_prior(tuning)
        counts = np.zeros((len(self.lengths), self.num_topics), np.float32)
        counting.add_labels(counts, self.tokens.offsets, self.tokens.topic)
        size = self.priors.time_weight * counts.sum(0, dtype=float)
        sums = self.priors.time_weight * counts.T @ self._log_times()

        def log_density(logs: np.ndarray) -> np.ndarray:
            psi, prior = np.exp(logs), np.square(logs / hyperpriors.PSI_LOG_SD).sum(1) / 2
            return (psi * sums).sum(1) - size * betaln(*psi.T) - prior

        logs, step = np.log(self.values["psi"]), 2 / np.sqrt(1 + size[:, None])
        for direction in ([1, 1], [0.3, -0.3], [1, -1]):
            logs = random_walk(log_density, logs, step * direction, _STEPS, self.rng)
        self.values["psi"] = np.exp(logs)

    def _log_times(self) -> np.ndarray:
        time = self.extras["time"].astype(float)
        return np.log([time, 1 - time]).T
