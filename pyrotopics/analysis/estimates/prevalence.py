"""Each topic's share of each period, and how sure that is.

The interval is that of a Bayesian bootstrap over a period's documents, on top of the posterior,
with three pseudo-documents from the whole corpus so that a thin period is not overconfident. The
bootstrap's mean and variance have closed forms, so nothing is simulated: the interval comes from
the Beta distribution with those moments.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from pyrotopics.analysis.estimates.groups import group_rows
from pyrotopics.analysis.estimates.rerun_variance import RerunSums
from pyrotopics.checks import check_choice, check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.posterior.alignment import averaged_draws
from pyrotopics.posterior.posterior import Posterior

_PSEUDO_DOCUMENTS = 3
_CHUNK_ROWS = 50_000


@dataclass(frozen=True)
class Shares:
    """The estimated shares of one group of documents. Arrays are (periods, K), NaN if empty.

    Attributes:
        groups: the group's rows in the corpus; for a difference, those of both groups.
        sizes: documents in each period, (periods,).
        share: their mean.
        centre: that mean with the pseudo-documents.
        variance: the part of its variance that is independent between periods and groups.
        deviations: draws of the rest, which comes from the topics: (draws, periods, K).
        noise: the part of both that is doubt about single documents' shares.
        thinness: what the pseudo-documents add to a clustered variance. It matters only in a
            period of a few documents.
    """

    groups: list[np.ndarray]
    sizes: np.ndarray
    share: np.ndarray
    centre: np.ndarray
    variance: np.ndarray
    deviations: np.ndarray
    noise: np.ndarray
    thinness: np.ndarray

    def __sub__(self, other: "Shares") -> "Shares":
        return Shares(
            groups=self.groups + other.groups,
            sizes=self.sizes * other.sizes / (self.sizes + other.sizes).clip(min=1),
            share=self.share - other.share,
            centre=self.share - other.share,
            variance=self.error + other.error,
            deviations=self.deviations - other.deviations,
            noise=self.noise + other.noise,
            thinness=self.thinness + other.thinness,
        )

    @property
    def total_variance(self) -> np.ndarray:
        return self.variance + self.deviations.var(0)

    @property
    def error(self) -> np.ndarray:
        """The mean squared error of `share`, apart from the deviations.

        `variance` is that of `centre`. A thin period's own mean lies far from it.
        """
        return self.variance + (self.share - self.centre) ** 2

    def interval(self, variance: np.ndarray, prob: float) -> tuple[np.ndarray, np.ndarray]:
        """Around both means, since the pseudo-documents pull an unusual period to the usual."""
        lower, upper = beta_interval(np.stack([self.centre, self.share]), variance, prob)
        return np.minimum(lower.min(0), self.share), np.maximum(upper.max(0), self.share)


def beta_interval(mean: np.ndarray, variance: np.ndarray, prob: float) -> tuple[np.ndarray, ...]:
    """The central interval of the Beta distribution with these moments."""
    check_positive("prob", prob, below=1)
    mean = mean.clip(1e-12, 1 - 1e-12)
    precision = (mean * (1 - mean) / variance.clip(min=1e-30) - 1).clip(0.1, 1e10)
    tails = (1 - prob) / 2, (1 + prob) / 2
    return tuple(betaincinv(mean * precision, (1 - mean) * precision, tail) for tail in tails)


def reliability(kept: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """From the variance of posterior means and the posterior variance; at least a fifth."""
    return ((kept + 1e-30) / (kept + noise + 1e-30)).clip(0.2, 1)


class Prevalence:
    """Estimates of shares for any group of a fit's documents."""

    def __init__(self, posterior: Posterior, corpus: Corpus, weight: str = "documents") -> None:
        check_choice("weight", weight, ("documents", "tokens"))
        self.posterior, self.corpus = posterior, corpus
        self.weights = corpus.lengths.astype(float) if weight == "tokens" else np.ones(len(corpus))
        draws = averaged_draws(posterior, "share")
        self._deviations = draws - draws.mean(0)
        self._whole = self._sums(np.arange(len(corpus)))
        total = {name: value.sum(0) for name, value in self._whole.items()}
        self._pooled_mean = total["share"] / total["weight"]
        squares = total["square"] + total["noise"] - 2 * self._pooled_mean * total["cross"]
        self._pooled_variance = (squares / total["weight_square"] + self._pooled_mean**2).clip(0)

    def of(self, rows: np.ndarray | None = None) -> Shares:
        """The shares of these documents, by default of all."""
        sums = self._whole if rows is None else self._sums(rows)
        rows = np.arange(len(self.corpus)) if rows is None else rows
        with np.errstate(divide="ignore", invalid="ignore"):
            share, noise = self._mean_and_noise(sums)
            whole_share, whole_noise = self._mean_and_noise(self._whole)
            # The draws are for whole periods. They hold the documents' own noise, of which a
            # group has more, and what all documents have in common, which scales with the share.
            scale = np.nan_to_num(share * (1 - share) / (whole_share * (1 - whole_share)))
            scale = scale.clip(0, 1)
            centre, resampling, borrowing = self._bootstrap(sums, share)
        return Shares(
            groups=[rows],
            sizes=np.bincount(self.corpus.period_index[rows], minlength=len(share)),
            share=share,
            centre=centre,
            variance=resampling + borrowing + (noise - scale * whole_noise).clip(min=0),
            deviations=np.sqrt(scale) * self._deviations,
            noise=noise,
            thinness=(borrowing + (share - centre) ** 2)
            * _PSEUDO_DOCUMENTS
            / (sums["units"] + _PSEUDO_DOCUMENTS),
        )

    def by(self, by: Hashable | None) -> dict[Hashable, Shares]:
        """The shares of each group of a metadata column, or of all documents."""
        groups = {None: None} if by is None else group_rows(self.corpus, by)
        return {name: self.of(rows) for name, rows in groups.items()}

    @cached_property
    def reruns(self) -> RerunSums | None:
        return RerunSums(self.posterior) if self.posterior.reruns else None

    @cached_property
    def reliability(self) -> np.ndarray:
        """The part of the variance of a topic's shares within a period that their means keep."""
        sums = self._whole
        mean = sums["share"] / sums["weight"].clip(min=1e-30)
        kept = (sums["square"] - 2 * mean * sums["cross"] + mean**2 * sums["weight_square"]).sum(0)
        return reliability(kept, sums["noise"].sum(0))

    @staticmethod
    def _mean_and_noise(sums: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return sums["share"] / sums["weight"], sums["noise"] / sums["weight"] ** 2

    def _bootstrap(self, sums: dict[str, np.ndarray], share: np.ndarray) -> tuple[np.ndarray, ...]:
        size, extra = sums["units"], _PSEUDO_DOCUMENTS
        centre = (size * share + extra * self._pooled_mean) / (size + extra)
        squares = sums["square"] + sums["noise"] - 2 * centre * sums["cross"]
        squares = (squares + centre**2 * sums["weight_square"]).clip(0) * (
            size / sums["weight"]
        ) ** 2
        squares += extra * (self._pooled_variance + (self._pooled_mean - centre) ** 2)
        resampling = squares / ((size + extra) * (size + extra + 1))
        return centre, resampling, extra * self._pooled_variance / (size + extra) ** 2

    def _sums(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Sums by period over the sampled units: documents, or the parents of passages."""
        units = pd.factorize(self.corpus.text_index[rows])[0]
        order = np.argsort(units, kind="stable")
        firsts = np.flatnonzero(np.diff(units[order], prepend=-1))
        chunks = np.split(order, firsts[_CHUNK_ROWS::_CHUNK_ROWS])
        parts = [self._chunk_sums(rows[chunk], units[chunk] - units[chunk[0]]) for chunk in chunks]
        return {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}

    def _chunk_sums(self, rows: np.ndarray, unit: np.ndarray) -> dict[str, np.ndarray]:
        theta = self.posterior.shares[rows].astype(float)
        theta /= theta.sum(1, keepdims=True)
        by_unit = sum_by(unit, unit.max() + 1, self.weights[rows])
        weight, share = np.asarray(by_unit.sum(1)), by_unit @ theta
        noise = by_unit.power(2) @ (self.posterior.uncertainty[rows, None] * theta * (1 - theta))
        period = np.empty(len(weight), np.int64)
        period[unit] = self.corpus.period_index[rows]
        terms = {
            "units": np.ones_like(weight),
            "weight": weight,
            "weight_square": weight**2,
            "share": share,
            "cross": weight * share,
            "square": share**2,
            "noise": noise,
        }
        by_period = sum_by(period, len(self.corpus.timeline))
        return {name: by_period @ term for name, term in terms.items()}
