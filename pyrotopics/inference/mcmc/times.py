"""The Gibbs sampler of Topics over Time."""

import numpy as np
import torch
from scipy.special import betaln
from torch import Tensor

from pyrotopics import ops
from pyrotopics.inference.mcmc.gibbs import GibbsKernel
from pyrotopics.inference.mcmc.hyperparameters import random_walk
from pyrotopics.shares import hyperpriors

_MIN_LOG_WEIGHT = -40  # keeps a sweep's products clear of subnormal floats
_STEPS = 4  # of Metropolis in each direction; they cost nothing beside a sweep


class TimeGibbsKernel(GibbsKernel):
    """LDA's sampler, in which a topic is also weighed by the density of its document's time."""

    def topic_weights(self) -> Tensor:
        psi = self.values["psi"]
        coefficients = self.priors.time_weight * np.vstack([-betaln(*psi.T), (psi - 1).T])
        logs = self._time_terms() @ ops.send(coefficients, self.device)
        return (logs - logs.amax(1, keepdim=True)).float().clamp_(min=_MIN_LOG_WEIGHT).exp_()

    def update_share_prior(self, tuning: bool) -> None:
        """psi takes Metropolis steps on its logs: along its mean, and along its precision."""
        super().update_share_prior(tuning)
        counts = ops.topic_counts(self.tokens, self.num_topics).double()
        totals = self.priors.time_weight * ops.to_numpy(counts.T @ self._time_terms())
        size, sums = totals[:, 0], totals[:, 1:]

        def log_density(logs: np.ndarray) -> np.ndarray:
            psi, prior = np.exp(logs), np.square(logs / hyperpriors.PSI_LOG_SD).sum(1) / 2
            return (psi * sums).sum(1) - size * betaln(*psi.T) - prior

        logs, step = np.log(self.values["psi"]), 2 / np.sqrt(1 + size[:, None])
        for direction in ([1, 1], [0.3, -0.3], [1, -1]):
            logs = random_walk(log_density, logs, step * direction, _STEPS, self.rng)
        self.values["psi"] = np.exp(logs)

    def _time_terms(self) -> Tensor:
        """1, log t and log(1 - t) for each document, in which a Beta's log density is linear."""
        time = self.observed["time"].double()
        return torch.stack([torch.ones_like(time), time.log(), (1 - time).log()], 1)
