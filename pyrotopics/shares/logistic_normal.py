"""Logistic-normal shares: the prior of DTM, ETM, D-ETM and DSNTM."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor
from torch.distributions import MultivariateNormal

from pyrotopics import ops
from pyrotopics.distributions.bag_of_words import cell_likelihood
from pyrotopics.ops import Evidence
from pyrotopics.parts import Variable
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.prior import SharePrior

_STEPS = 20
_PRIOR_DRAWS = 4096
_ELBO_DRAWS = 64
_IMPORTANCE_DRAWS = 256


class LogitPosterior(NamedTuple):
    """The approximate posterior of the documents' logits. Each field is (documents, K).

    Attributes:
        shares: the posterior mean of theta.
        loc: the posterior mean of the logits.
        information: the precision that the words add to each logit.
    """

    shares: Tensor
    loc: Tensor
    information: Tensor


@dataclass(frozen=True)
class LogisticNormalShares(SharePrior):
    """`theta = softmax(x)`, with `x ~ MultivariateNormal(eta[t], covariance)`.

    Args:
        eta: (periods, K).
        covariance: (K, K).
    """

    eta: Tensor
    covariance: Tensor

    variables: ClassVar = {
        "eta": Variable(("period", "topic"), {"topic": logsumexp}, fill=-25),
        "covariance": Variable(("source_topic", "topic"), diagonal=np.max),
    }
    location: ClassVar = "eta"

    def mean(self) -> Tensor:
        return self._moments[0]

    def tilted(self, ratio: Tensor) -> Self:
        return replace(self, eta=self.eta + ratio.log())

    def sample(self, period: Tensor) -> Tensor:
        return self._prior(period).sample().softmax(-1)

    def infer(self, batch: Batch, topics: Tensor) -> tuple[Tensor, Tensor]:
        precision = self._precision()
        shares, _, information = self.logits(batch, topics)
        # The delta method, for independent logits.
        spread = shares.square() / (precision.diagonal() + information)
        variance = (1 - 2 * shares) * spread + shares.square() * spread.sum(-1, keepdim=True)
        variance = variance.clamp(min=0).minimum(shares * (1 - shares))

        is_empty = (batch.lengths == 0).unsqueeze(-1)
        prior_mean, prior_variance = (moment[batch.period] for moment in self._moments)
        return prior_mean.where(is_empty, shares), prior_variance.where(is_empty, variance)

    def elbo(self, batch: Batch, topics: Tensor) -> Tensor:
        """The bound of a normal posterior for the logits, by quasi-Monte Carlo."""
        return self._log_weights(batch, topics, _ELBO_DRAWS).mean(0)

    def log_likelihood(self, batch: Batch, topics: Tensor) -> Tensor:
        """Importance sampling from the same normal posterior."""
        log_weights = self._log_weights(batch, topics, _IMPORTANCE_DRAWS)
        return log_weights.logsumexp(0) - math.log(_IMPORTANCE_DRAWS)

    def logits(self, batch: Batch, topics: Tensor, steps: int = _STEPS) -> LogitPosterior:
        """Each document's posterior; fewer `steps` give a rougher one."""
        eta = self.eta.index_select(0, batch.period)
        return infer_logits(self.evidence(batch, topics), eta, self._precision(), steps)

    def evidence(self, batch: Batch, topics: Tensor) -> list[Evidence]:
        """What is known of the documents: their words."""
        return [_of_words(batch.words, topics, batch.period)]

    def _log_weights(self, batch: Batch, topics: Tensor, num_draws: int) -> Tensor:
        """log p(tokens, x) - log q(x) at fixed draws of x from q, (draws, documents)."""
        document, count, likelihood = _of_words(batch.words, topics, batch.period)
        prior, posterior = self._prior(batch.period), self._posterior(batch, topics)
        entropy = posterior.entropy()

        def log_weight(noise: Tensor) -> Tensor:
            logits = posterior.loc + posterior.scale_tril @ noise
            chance = (likelihood * logits.softmax(-1).index_select(0, document)).sum(-1)
            log_ratio = prior.log_prob(logits) + entropy + (noise.square().sum() - len(noise)) / 2
            return log_ratio.index_add(0, document, torch.xlogy(count, chance))

        return torch.stack([log_weight(noise) for noise in self._fixed_noise(num_draws)])

    def _posterior(self, batch: Batch, topics: Tensor) -> MultivariateNormal:
        """Words say nothing of the logits' common level, so there the prior alone holds."""
        _, loc, information = self.logits(batch, topics)
        weights = information / information.sum(-1, keepdim=True).clamp(min=1e-30)
        curvature = information.diag_embed() - information.unsqueeze(-1) * weights.unsqueeze(-2)
        precision = self._precision().double() + curvature.double()
        scale = torch.linalg.cholesky_ex(torch.linalg.inv_ex(precision).inverse).L.to(loc.dtype)
        return MultivariateNormal(loc, scale_tril=scale, validate_args=False)

    def _prior(self, period: Tensor) -> MultivariateNormal:
        eta = self.eta.index_select(0, period)
        return MultivariateNormal(eta, scale_tril=self._scale(), validate_args=False)

    @cached_property
    def _moments(self) -> tuple[Tensor, Tensor]:
        """The prior mean and variance of theta, each (periods, K), which have no closed form."""
        offsets = self._fixed_noise(_PRIOR_DRAWS) @ self._scale().mT
        moments = [torch.var_mean((eta + offsets).softmax(-1), 0) for eta in self.eta]
        variance, mean = map(torch.stack, zip(*moments, strict=True))
        return mean, variance

    def _fixed_noise(self, num_draws: int) -> Tensor:
        """Standard normal points that fill the space evenly and never change, (draws, K)."""
        engine = torch.quasirandom.SobolEngine(self.eta.shape[-1], scramble=True, seed=0)
        points = torch.special.ndtri(engine.draw(num_draws // 2, dtype=torch.float64) + 2**-32)
        return torch.cat([points, -points]).to(self.eta)

    def _scale(self) -> Tensor:
        return torch.linalg.cholesky_ex(self.covariance).L

    def _precision(self) -> Tensor:
        return torch.linalg.inv_ex(self.covariance).inverse


@torch.no_grad()
def infer_batch_logits(
    batch: Batch, topics: Tensor, more: list[Evidence], eta: Tensor, precision: Tensor, steps: int
) -> LogitPosterior:
    """`infer_logits` under the topics of `batch.periods`.

    A CPU takes long documents a few at a time, so that their tables of cells by topics stay small.
    """
    words, size = batch.words, 2 * ops.chunk_cells(eta.shape[-1], eta.device)
    if ops.is_gpu(eta.device) or words.shape[1] <= size:
        evidence = [_of_words(words, topics, batch.slot), *more]
        return infer_logits(evidence, eta, precision, steps)
    parts, document = [], words[0].numpy()
    for first, stop in pairwise(np.union1d([0, len(eta)], document[size::size]).tolist()):
        cells = words[:, slice(*np.searchsorted(document, [first, stop]))]
        evidence = [_of_words(cells, topics, batch.slot), *more]
        evidence = [_of_documents(part, first, stop) for part in evidence]
        parts.append(infer_logits(evidence, eta[first:stop], precision, steps))
    return LogitPosterior(*map(torch.cat, zip(*parts, strict=True)))


@torch.no_grad()
def infer_logits(
    evidence: list[Evidence], eta: Tensor, precision: Tensor, steps: int
) -> LogitPosterior:
    """Approximate each document's posterior by fixed-point steps that cost O(cells x K).

    Each logit gets a normal posterior. A step computes each token's responsibilities, with that
    token's own effect on the posterior left out, and then moves the logits toward the point at
    which the expected counts balance the prior. No gradient passes through it.

    Args:
        evidence: the documents' words, and anything else that their shares explain.
        eta: the prior mean of each document's logits, (documents, K).
        precision: their prior precision, (K, K).
        steps: how many steps to take.
    """
    level = precision.sum(-1) / precision.sum()
    contrast = precision - torch.outer(precision.sum(-1), level)  # blind to the common level
    diagonal = precision.diagonal()
    prior = ops.LogitPrior(diagonal, precision.abs().sum(-1), contrast, eta @ contrast)
    lengths = eta.new_zeros(len(eta), 1)
    for document, repeats, _ in evidence:
        counts = ops.SparseCounts.with_own_words(document, repeats, len(eta))
        lengths += ops.document_sums(counts, eta.new_ones(len(repeats), 1))

    # The state is the log of the mean shares, which lies half a variance above the logits' mean.
    log_shares = eta + (0.5 / diagonal).log1p()
    log_shares, count_variance = ops.logit_steps(evidence, prior, log_shares, lengths, steps)

    shares = log_shares.softmax(-1)
    loc = log_shares - 0.5 / (diagonal + lengths * shares)
    information = (lengths * shares - count_variance).clamp(min=0)
    return LogitPosterior(shares, loc - ((loc - eta) @ level).unsqueeze(-1), information)


def _of_words(words: Tensor, topics: Tensor, period: Tensor) -> Evidence:
    return Evidence(words[0], words[2], cell_likelihood(topics, words, period))


def _of_documents(evidence: Evidence, first: int, stop: int) -> Evidence:
    """That of these documents, numbered from zero."""
    document, repeats, likelihood = evidence
    cells = slice(*np.searchsorted(document.numpy(), [first, stop]))
    return Evidence(document[cells] - first, repeats[cells], likelihood[cells])
