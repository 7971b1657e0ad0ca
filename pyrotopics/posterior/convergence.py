"""Whether Markov chains have run long enough."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from pyro.ops.stats import effective_sample_size, gelman_rubin
from scipy.special import ndtri
from scipy.stats import rankdata

from pyrotopics.posterior.posterior import Posterior

HIGH_R_HAT = 1.05
TOLERATED = 0.05  # the part of the shares that may have a high R-hat
TARGET_R_HAT = 1.01  # of the median share
TARGET_ESS = 100  # likewise, for each chain

# A change between the halves of a chain that matters. It must also exceed `_CLEAR` standard
# deviations of the second half.
_LIKELIHOOD_RISE = 0.03  # nats a token
_ALPHA_CHANGE = 0.1  # of the log of its sum
_CONFUSABILITY_CHANGE = 0.05
_CLEAR = 3


@dataclass(frozen=True)
class Convergence:
    """The diagnostics of Vehtari et al. (2021) for the shares of the periods with documents.

    Attributes:
        r_hat: the rank-normalised split R-hat, (periods, K).
        ess: the bulk effective sample size over all chains, (periods, K).
    """

    r_hat: np.ndarray
    ess: np.ndarray
    num_chains: int
    num_draws: int

    @classmethod
    def of(cls, posterior: Posterior, period_index: np.ndarray) -> Self:
        draws = posterior.draws["share"].values[:, :, np.unique(period_index)]
        return cls(*r_hat_and_ess(draws), *draws.shape[:2])

    @property
    def target_ess(self) -> float:
        """A large model keeps few draws, and is asked for two thirds of their number."""
        return self.num_chains * min(TARGET_ESS, 2 / 3 * self.num_draws)

    @property
    def chains_agree(self) -> bool:
        return bool((self.r_hat > HIGH_R_HAT).mean() <= TOLERATED)

    @property
    def meets_target(self) -> bool:
        is_precise = (
            np.median(self.r_hat) <= TARGET_R_HAT and np.median(self.ess) >= self.target_ess
        )
        return self.chains_agree and bool(is_precise)

    @property
    def disputed_topics(self) -> list[int]:
        """Those whose R-hat is high in more periods than is tolerated."""
        return np.flatnonzero((self.r_hat > HIGH_R_HAT).mean(0) > TOLERATED).tolist()


def r_hat_and_ess(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both for draws by (chain, draw, ...). A constant, as of an empty topic, counts as exact."""
    size = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :size], draws[:, -size:]])
    bulk, tails = _normalised(halves), _normalised(np.abs(halves - np.median(halves, (0, 1))))
    r_hat = torch.fmax(gelman_rubin(bulk), gelman_rubin(tails)).nan_to_num(1)
    total = len(halves) * size
    correlation_time = (total / effective_sample_size(bulk)).nan_to_num(1)
    return r_hat.numpy(), total / correlation_time.clamp(min=1 / np.log10(total)).numpy()


def _normalised(draws: np.ndarray) -> torch.Tensor:
    """The normal scores of the ranks among all chains' draws."""
    ranks = rankdata(draws.reshape(-1, *draws.shape[2:]), axis=0).astype(float)
    return torch.from_numpy(ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape))


def still_climbing(posterior: Posterior) -> list[str]:
    """Which of the likelihood, alpha and B clearly differ between the first chain's halves."""
    draws, found = posterior.draws.isel(chain=0), []
    if (_clear_change(posterior.stats["log_likelihood"].values[0]) > _LIKELIHOOD_RISE).any():
        found.append("the log likelihood")
    if "alpha" in draws:
        totals = draws["alpha"].values.sum(-1).reshape(draws.sizes["draw"], -1).mean(1)
        if np.abs(_clear_change(np.log(totals))) > _ALPHA_CHANGE:
            found.append("alpha")
    if "confusability" in draws:
        change = _clear_change(draws["confusability"].values)
        if np.abs(change).max() > _CONFUSABILITY_CHANGE:
            found.append("B")
    return found


def _clear_change(series: np.ndarray) -> np.ndarray:
    """The second half's mean less the first's, or zero where that is within the noise."""
    first, second = np.array_split(series, 2)
    change = second.mean(0) - first.mean(0)
    return np.where(np.abs(change) > _CLEAR * second.std(0), change, 0)
