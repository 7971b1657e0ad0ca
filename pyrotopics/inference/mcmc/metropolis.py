"""CUTM by Metropolis-Hastings, after Appendix A of Haley, Hall and Rodgers."""

import math

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln
from torch import Tensor

from pyrotopics import ops
from pyrotopics.inference.mcmc import hyperparameters as hyper
from pyrotopics.inference.mcmc.base import Kernel
from pyrotopics.inference.mcmc.collapsed import CollapsedSweep
from pyrotopics.inference.mcmc.hyperparameters import accept
from pyrotopics.inference.mcmc.sources import SourceGibbsKernel

_TARGET_ACCEPTANCE = 0.3
_TUNING_RATE = 0.5


class MetropolisKernel(Kernel):
    """Keeps theta* explicit, and proposes it and each row of B as the paper does.

    - theta* comes from `Dirichlet(alpha + the document's topic counts)`, then from an exact step.
    - A row of B comes from `Dirichlet(prior + C * row)`. Each row has its own C, tuned in warm-up.
    - alpha takes a random-walk step on its log, and the topics of the tokens a Gibbs sweep.
    """

    def start(
        self,
        counts: sp.csr_matrix,
        period: np.ndarray,
        rng: np.random.Generator,
        warmup: int = 0,
        topics: np.ndarray | None = None,
    ) -> int:
        """Not in the paper: the first half of the warm-up is by the exact Gibbs sampler.

        From the prior mean, the paper's proposals take thousands of sweeps to carry B to a large
        confusability.
        """
        gibbs = SourceGibbsKernel(self.priors, self.num_words, self.extras)
        sweeps = gibbs.start(counts, period, rng, warmup, topics)
        while sweeps < warmup // 2:
            gibbs.step()
            sweeps += 1
        self.rng, self.values = rng, gibbs.values
        self._describe_documents(period)
        self._adopt(gibbs.tokens)
        closeness = 100 + self._by_period(self._document_counts())
        self.latent = {"source_shares": gibbs.draw_sources(), "closeness": closeness}
        return sweeps

    def step(self, sweeps: int = 1, tuning: bool = False) -> dict[str, float]:
        self._accepted: dict[str, list[float]] = {"theta": [], "confusability": [], "alpha": []}
        for _ in range(sweeps - 1):  # as in the paper, every sweep ends with B and alpha
            self.sweep()
            self.update_share_prior(tuning)
        statistics = super().step(1, tuning)
        rates = {f"{name}_acceptance": rate for name, rate in self._accepted.items() if rate}
        return statistics | {name: float(np.mean(rate)) for name, rate in rates.items()}

    def sweep(self, times: int = 1) -> None:
        documents = ops.send(np.arange(len(self.lengths), dtype=np.int32), ops.CPU)
        for _ in range(times):
            theta, eta = ops.as_tensor(self.draw_shares(), ops.CPU), float(self.values["eta"])
            self._collapsed.sweep(theta, documents, None, eta, self.rng, is_theta=True)
            self._update_source_shares()

    def update_share_prior(self, tuning: bool) -> None:
        self._draw_source_shares()
        counts, theta = self._document_counts(), self.draw_shares()
        for row in range(self.num_topics):
            for periods in self._independent_periods():
                self._update_row(row, periods, counts, theta, tuning)
        hyper.update_confusability_prior(self.values, self.priors, self.rng)
        if self.priors.alpha is None:
            log_totals = self._by_period(np.log(self.latent["source_shares"]))
            for topic in range(self.num_topics):
                for periods in self._independent_periods():
                    self._update_alpha(topic, periods, log_totals[:, topic])
            hyper.update_alpha_prior(self.values, self.priors, self.rng)

    def shares(self) -> tuple[Tensor, Tensor]:
        theta = ops.as_tensor(self.draw_shares(), ops.CPU)
        return theta, theta.new_zeros(len(theta))

    def draw_sources(self) -> np.ndarray:
        return self.latent["source_shares"]

    def _update_source_shares(self) -> None:
        counts, current = self._document_counts(), self.latent["source_shares"]
        proposal = hyper.dirichlet_draw(self.values["alpha"][self.host_period] + counts, self.rng)

        def log_weight(source: np.ndarray) -> np.ndarray:
            """The target over the proposal's density; their prior terms cancel."""
            theta = self._as_theta(source)
            return (counts * (np.log(theta) - np.log(source))).sum(1)

        accepted = accept(log_weight(proposal) - log_weight(current), self.rng)
        current[accepted] = proposal[accepted]
        self._accepted["theta"].append(accepted.mean())

    def _draw_source_shares(self) -> None:
        """Not in the paper: an exact draw, by way of the tokens' sources.

        The paper's proposal neither reaches nor leaves a theta* that is near zero for a topic which
        the document uses. A confusion makes just such documents, and they would hold B in place.
        """
        period, sources = self.host_period, np.zeros(self.latent["source_shares"].shape)
        for topic, counts in enumerate(self._document_counts().astype(np.int64).T):
            weights = self.latent["source_shares"] * self.values["confusability"][period, :, topic]
            sources += self.rng.multinomial(counts, weights / weights.sum(1, keepdims=True))
        concentration = self.values["alpha"][period] + sources
        self.latent["source_shares"] = hyper.dirichlet_draw(concentration, self.rng)

    def _update_row(
        self, row: int, periods: np.ndarray, counts: np.ndarray, theta: np.ndarray, tuning: bool
    ) -> None:
        """Propose this row of B in each of `periods`. `theta` is kept up to date."""
        assert self.priors.mixing is not None
        prior, link = self.priors.mixing[row], self.values["confusability_link"]
        current, closeness = (
            self.values["confusability"][:, row],
            self.latent["closeness"][:, [row]],
        )
        forward = prior + closeness * current
        proposal = np.where(periods[:, None], hyper.dirichlet_draw(forward, self.rng), current)

        period = self.host_period
        shift = self.latent["source_shares"][:, [row]] * (proposal - current)[period]
        moved = (theta + shift).clip(min=np.finfo(float).tiny)
        log_ratio = (
            self._by_period((counts * (np.log(moved) - np.log(theta))).sum(1, keepdims=True))[:, 0]
            + self._with_successor(hyper.confusability_log_prior(proposal, prior, link))
            - self._with_successor(hyper.confusability_log_prior(current, prior, link))
            + hyper.dirichlet_log_density(current, prior + closeness * proposal)
            - hyper.dirichlet_log_density(proposal, forward)
        )
        accepted = accept(log_ratio, self.rng) & periods
        current[accepted] = proposal[accepted]
        theta[accepted[period]] = moved[accepted[period]]
        self._accepted["confusability"].append(accepted[periods].mean())
        if tuning:
            error = np.where(periods, _TARGET_ACCEPTANCE - accepted, 0)
            tuned = closeness[:, 0] * np.exp(_TUNING_RATE * error)
            self.latent["closeness"][:, row] = tuned.clip(1, 1e9)

    def _update_alpha(self, topic: int, periods: np.ndarray, log_total: np.ndarray) -> None:
        alpha, scale, link = (self.values[name] for name in ("alpha", "alpha_scale", "alpha_link"))
        sizes = np.bincount(self.host_period, minlength=len(alpha))
        current = alpha[:, topic]
        others = alpha.sum(1) - current

        def log_target(value: np.ndarray) -> np.ndarray:
            likelihood = sizes * (gammaln(others + value) - gammaln(value)) + value * log_total
            prior = self._with_successor(hyper.alpha_log_prior(value, scale, link))
            return likelihood + prior + np.log(value)

        step = 2 / np.sqrt(1 + sizes + math.sqrt(link)) * self.rng.standard_normal(len(sizes))
        proposal = current * np.exp(step * periods)
        accepted = accept(log_target(proposal) - log_target(current), self.rng) & periods
        current[accepted] = proposal[accepted]
        self._accepted["alpha"].append(accepted[periods].mean())

    def _independent_periods(self) -> list[np.ndarray]:
        """Masks of periods that can move at once: all, or in a Markov model every other one."""
        is_even = np.arange(self.priors.alpha_shape[0]) % 2 == 0
        masks = [is_even, ~is_even] if self.priors.markov else [np.ones_like(is_even)]
        return [mask for mask in masks if mask.any()]

    def _with_successor(self, log_prior: np.ndarray) -> np.ndarray:
        """The terms of the prior in which each period's value appears."""
        return log_prior + np.append(log_prior[1:], 0) if self.priors.markov else log_prior

    def _document_counts(self) -> np.ndarray:
        return ops.topic_counts(self.tokens, self.num_topics).numpy()

    def _by_period(self, rows: np.ndarray) -> np.ndarray:
        return self.by_period(ops.send(rows, ops.CPU).double()).numpy()

    def _adopt(self, tokens: ops.Tokens) -> None:
        super()._adopt(tokens)
        self._collapsed = CollapsedSweep(tokens, self.word_counts, self.workers)
