"""Whether Markov chains have run long enough."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pyrotopics.posterior.posterior import Posterior

HIGH_R_HAT = 1.05
TOLERATED = 0.05  # the part of the shares that may have a high R-hat
TARGET_R_HAT = 1.01  # of the median share
TARGET_ESS = 100  # likewise, for each chain

# A change between the halves of a chain that matters. It must also exceed `_CLEAR` standard
# deviations of the draws around a straight line.
_LIKELIHOOD_RISE = 0.03  # nats a token
_ALPHA_CHANGE = 0.1  # of the log of its sum
_CONFUSABILITY_CHANGE = 0.05
_CLEAR = 2

# On abstracts, a default chain lies about twice as far from a long one as its halves lie apart.
_DRIFT_AHEAD = 2


@dataclass(frozen=True)
class Convergence:
    """The diagnostics of Vehtari et al. (2021) for the shares of the periods with documents.

    Attributes:
        r_hat: the rank-normalised split R-hat, (periods, K).
        ess: the bulk effective sample size over all chains, (periods, K).
    """

    r_hat: np.ndarray
    ess: np.ndarray

    @classmethod
    def of(cls, posterior: Posterior, period_index: np.ndarray) -> Self:
        draws = posterior.draws["share"].values[:, :, np.unique(period_index)]
        return cls(*r_hat_and_ess(draws))

    @property
    def chains_agree(self) -> bool:
        return bool((self.r_hat > HIGH_R_HAT).mean() <= TOLERATED)

    def meets_target(self, ess: float) -> bool:
        is_precise = np.median(self.r_hat) <= TARGET_R_HAT and np.median(self.ess) >= ess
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
    ratios = [total / within for within, total in map(_variances, (bulk, tails))]
    is_constant = np.ptp(halves, (0, 1)) == 0
    ess = len(halves) * size / np.where(is_constant, 1, _correlation_time(bulk))
    return np.where(is_constant, 1, np.sqrt(np.max(ratios, 0))), ess


def monte_carlo_error(draws: np.ndarray) -> np.ndarray:
    """How far the mean of draws by (chain, draw, ...) may lie from that of much longer chains.

    The usual standard error is too small for a chain that still drifts. So a multiple of the
    difference between the chains' second and first halves is added to it, in squares.
    """
    size = draws.shape[1] // 2
    first, second = draws[:, :size], draws[:, -size:]
    halves = np.concatenate([first, second])
    variance = _variances(halves)[1] * _correlation_time(halves) / (len(halves) * size)
    drift = _DRIFT_AHEAD * (second.mean((0, 1)) - first.mean((0, 1)))
    return np.where(np.ptp(halves, (0, 1)) == 0, 0, np.sqrt(variance + drift**2))


def _normalised(draws: np.ndarray) -> np.ndarray:
    """The normal scores of the ranks among all chains' draws."""
    ranks = pd.DataFrame(draws.reshape(draws.shape[0] * draws.shape[1], -1)).rank().to_numpy()
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape)


def _variances(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within a chain, and the estimate of the posterior's from all chains."""
    size, within = draws.shape[1], draws.var(1, ddof=1).mean(0).clip(min=1e-30)
    return within, within * (size - 1) / size + draws.mean(1).var(0, ddof=1)


def _correlation_time(draws: np.ndarray) -> np.ndarray:
    """The sum of the autocorrelations, by Geyer's initial monotone sequence."""
    (within, total), (chains, size) = _variances(draws), draws.shape[:2]
    power = np.abs(np.fft.rfft(draws - draws.mean(1, keepdims=True), 2 * size, axis=1)) ** 2
    correlation = 1 - (within - np.fft.irfft(power.mean(0), axis=0)[:size] / size) / total
    correlation[0] = 1
    pairs = correlation[: size - 1 : 2] + correlation[1::2]
    time = 2 * np.minimum.accumulate(pairs.clip(min=0)).sum(0) - 1
    return time.clip(min=1 / np.log10(chains * size))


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
    line = np.multiply.outer(np.linspace(-1, 1, len(series)), change)
    return np.where(np.abs(change) > _CLEAR * (series - line).std(0), change, 0)
