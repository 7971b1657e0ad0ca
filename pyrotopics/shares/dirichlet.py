"""Dirichlet shares, mixed or not: the prior of LDA, UTM, CUTM and ToT."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from pyro.distributions import Beta, Dirichlet
from torch import Tensor
from torch.distributions import kl_divergence

from pyrotopics import ops
from pyrotopics.distributions import CorrelatedDirichlet
from pyrotopics.distributions.bag_of_words import cell_likelihood
from pyrotopics.distributions.correlated_dirichlet import times_own_matrix
from pyrotopics.parts import Variable
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.prior import SharePrior

MAX_LOG_RATIO = 15.0  # by which covariates can change a concentration; a guard against overflow

_STEPS = 30
_STEP_SIZE = 0.8  # full steps can oscillate in short documents
_MIN_WEIGHT = 1e-7  # of a topic, by the time of a document


@dataclass(frozen=True)
class DirichletShares(SharePrior):
    """`theta ~ Dirichlet(alpha[t])`, or `CorrelatedDirichlet(alpha[t], confusability[t])`.

    Args:
        alpha: (periods, K).
        confusability: B, (periods, K, K).
        coefficients: (P, K). A document with the "features" x in `batch.extras` then has the
            concentration `alpha[t] * exp(x @ coefficients)`.
        psi, time_weight: (K, 2) and a scalar. Each token of a document with the "time" t in
            `batch.extras` then has the further likelihood `Beta(t | psi[topic]) ** time_weight`.
        least_weight: a scalar. `infer` assigns tokens under at least this total concentration.
    """

    alpha: Tensor
    confusability: Tensor | None = None
    coefficients: Tensor | None = None
    psi: Tensor | None = None
    time_weight: Tensor | None = None
    least_weight: Tensor | None = None

    variables: ClassVar = {
        "alpha": Variable(("period", "topic"), {"topic": np.sum}, fill=1e-6),
        "confusability": Variable(
            ("period", "source_topic", "topic"),
            {"topic": np.sum},
            new_period="mean",
            diagonal=lambda _: 1,
        ),
        "coefficients": Variable(("feature", "topic")),
        "psi": Variable(("topic", "shape"), fill=1),
        "time_weight": Variable(()),
        "least_weight": Variable(()),
    }
    location: ClassVar = "alpha"

    def concentration(self, period: Tensor, features: Tensor | None = None) -> Tensor:
        """The prior's concentration for documents of these periods, (documents, K)."""
        alpha = self.alpha.index_select(0, period)
        if self.coefficients is None or features is None:
            return alpha
        return with_features(alpha, features, self.coefficients)

    def distribution(
        self, period: Tensor, counts: Tensor | float = 0.0, features: Tensor | None = None
    ) -> Dirichlet | CorrelatedDirichlet:
        """The distribution of theta for documents of these periods, given their topic counts."""
        concentration = self.concentration(period, features) + counts
        if self.confusability is None:
            return Dirichlet(concentration, validate_args=False)
        return CorrelatedDirichlet(concentration, self.confusability, False, index=period)

    def mean(self) -> Tensor:
        return self.distribution(torch.arange(len(self.alpha), device=self.alpha.device)).mean

    def tilted(self, ratio: Tensor) -> Self:
        return replace(self, alpha=self.alpha * ratio)

    def sample(self, period: Tensor, features: Tensor | None = None) -> Tensor:
        return self.distribution(period, features=features).sample()

    def infer(self, batch: Batch, topics: Tensor) -> tuple[Tensor, Tensor]:
        cells = batch.cell_counts()
        counts, weights = self._responsibilities(batch, cells, topics, _STEPS, self.least_weight)
        posterior = self.distribution(batch.period, counts, batch.extras.get("features"))
        # The counts are uncertain too; tokens are taken to be independent.
        mass = posterior.concentration.sum(-1, keepdim=True)
        count_variance = ops.document_sums(cells, weights * (1 - weights)) / (mass * (mass + 1))
        return posterior.mean, posterior.variance + count_variance

    @torch.no_grad()
    def draw_concentration(self, batch: Batch, topics: Tensor, steps: int) -> Tensor:
        """The prior's concentration plus a rough draw of each document's counts, (documents, K).

        A topic is absent from a document with the chance that no token takes it, and otherwise
        has its expected count. Mere expectations are never zero, and would inflate alpha.
        """
        cells = batch.cell_counts()
        counts, weights = self._responsibilities(batch, cells, topics, steps)
        log_absent = ops.document_sums(cells, weights.clamp(max=1 - 1e-6).neg_().log1p_())
        chance = log_absent.expm1_().neg_()
        counts = (counts / chance).where(torch.rand_like(chance) < chance, 0)
        return counts + self.concentration(batch.period, batch.extras.get("features"))

    def _responsibilities(
        self,
        batch: Batch,
        cells: ops.SparseCounts,
        topics: Tensor,
        steps: int,
        least_weight: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """`ops.responsibilities` under this prior, whose concentration is at least `least_weight`.

        `cells` are the batch's `cell_counts`.
        """
        document = batch.words[0]
        alpha = self.concentration(batch.period, batch.extras.get("features"))
        likelihood = self._likelihood(batch, topics)
        if self.psi is not None and self.time_weight is not None and "time" in batch.extras:
            log_density = self.time_weight * time_log_density(batch.extras["time"], self.psi)
            likelihood *= log_density.softmax(-1).clamp(min=_MIN_WEIGHT).index_select(0, document)
        if least_weight is not None:
            alpha = alpha * (least_weight / alpha.sum(-1, keepdim=True)).clamp(min=1)
        guess = torch.ones_like(alpha)
        return ops.responsibilities(cells, likelihood, alpha, guess, steps, _STEP_SIZE)

    def elbo(self, batch: Batch, topics: Tensor) -> Tensor:
        """The mean-field bound of Blei, Ng and Jordan, started from the leave-one-out counts."""
        document, _, count = batch.words
        likelihood, cells = self._likelihood(batch, topics), batch.cell_counts()
        alpha = self.concentration(batch.period, batch.extras.get("features"))
        weights = self._responsibilities(batch, cells, topics, _STEPS)[1]
        for _ in range(_STEPS):
            gamma = alpha + ops.document_sums(cells, weights)
            log_shares = gamma.digamma() - gamma.sum(-1, keepdim=True).digamma()
            joint = likelihood * log_shares.exp()[document]
            weights = joint / joint.sum(-1, keepdim=True)
        fit = torch.zeros_like(batch.lengths).index_add(0, document, count * joint.sum(-1).log())
        return fit - kl_divergence(Dirichlet(gamma), Dirichlet(alpha))

    def log_likelihood(self, batch: Batch, topics: Tensor) -> Tensor:
        from pyrotopics.ops.cpu.evidence import log_evidence  # numba is slow to import

        document, _, count = batch.words.cpu().numpy()
        likelihood = self._likelihood(batch, topics).cpu().double().numpy()
        alpha = (
            self.concentration(batch.period, batch.extras.get("features")).cpu().double().numpy()
        )
        return torch.from_numpy(log_evidence(document, count, likelihood, alpha))

    def _likelihood(self, batch: Batch, topics: Tensor) -> Tensor:
        """The probability of each cell's word given its source topic, (cells, K)."""
        likelihood = cell_likelihood(topics, batch.words, batch.period)
        if self.confusability is None:
            return likelihood
        mixing = self.confusability.to(likelihood.dtype).mT
        return times_own_matrix(likelihood, mixing, batch.period.index_select(0, batch.words[0]))


def with_features(alpha: Tensor, features: Tensor, coefficients: Tensor) -> Tensor:
    """`alpha * exp(features @ coefficients)`, as in Mimno and McCallum (2008)."""
    coefficients = coefficients.reshape(coefficients.shape[-2:])
    return alpha * (features @ coefficients).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO).exp()


def time_log_density(time: Tensor, psi: Tensor) -> Tensor:
    """`log Beta(time[d] | psi[k])`, (documents, K). It is zero for a time that is not known."""
    first, second = psi.reshape(-1, 2).T
    log_density = Beta(first, second, validate_args=False).log_prob(time.nan_to_num(0.5)[:, None])
    return log_density.where(time.isfinite()[:, None], 0)
