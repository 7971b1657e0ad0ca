"""The Dynamic Topic Model."""

from dataclasses import dataclass
from typing import Any, Self

import pyro
import pyro.distributions as dist
from torch import Tensor

from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.distributions.precision_normal import PrecisionNormal
from pyrotopics.distributions.random_walk import RandomWalk, normal_path
from pyrotopics.inference.methods import SVI
from pyrotopics.models.logistic_normal import DynamicProgram
from pyrotopics.models.options import DynamicModel
from pyrotopics.nn.corpus_vectors import log_frequency
from pyrotopics.nn.guides import TopicMeanField
from pyrotopics.shares.batch import Batch

_ORIGIN_SCALE = 2.0
_STEP_VARIANCE = 0.06  # the usual one of a word's logit, from one period to the next


@dataclass(frozen=True)
class DTM(DynamicModel):
    """The Dynamic Topic Model (Blei and Lafferty, 2006).

        origin[k]   ~ Normal(log word frequencies, 4 I)   (V,) for each topic
        alpha[t, k] ~ Normal(alpha[t - 1, k], sigma^2)    the first around origin[k]
        beta[t, k]  = softmax(alpha[t, k])
        eta[t]      ~ Normal(eta[t - 1], delta^2)         (K,); the first is Normal(0, I)
        logits[d]   ~ Normal(eta[t_d], Sigma)             (K,) for each document
        words[d]    ~ Multinomial(softmax(logits[d]) @ beta[t_d])

    In Figure 2 of Haley, Hall and Rodgers, our alpha is phi, our eta is alpha, and our logits are
    theta. The paper has no origin and leaves the first period open. It fixes sigma, delta and an
    isotropic Sigma. By default those are learned, each under a prior of its own: a firm one for
    sigma. Two penalties are added: `separation` keeps the topics apart, and `anchoring` keeps words
    from passing between them. So SVI's loss is no bound on the evidence.

    Args:
        num_topics: K.
        topic_variance, trend_variance, anchoring: see `DynamicModel`.
        share_variance, separation, warm_start, published: see `LogisticNormalModel`.
    """

    @classmethod
    def paper(cls, num_topics: int = 20, **options: Any) -> Self:
        """No penalty, and the variances that Miyamoto et al. (2023) give DTM's successors.

        They do not fit DTM itself, so the origin, the guides and the training keep their defaults.
        """
        settings = {"published": False, "warm_start": True, "training": SVI()}
        return cls._published(num_topics, settings | options)

    def build(self, corpus: Corpus) -> "DTMProgram":
        return DTMProgram(self, corpus)

    def _size(self, corpus: Corpus) -> int:
        return len(corpus.vocabulary)


class DTMProgram(DynamicProgram):
    def __init__(self, options: DTM, corpus: Corpus) -> None:
        start = log_frequency(corpus.counts)
        alpha_guide = TopicMeanField(len(corpus.timeline), options.num_topics, len(start))
        super().__init__(options, corpus, None, alpha_guide, start, _STEP_VARIANCE)

    # --8<-- [start:model]
    def model(self, batch: Batch) -> None:
        self.register()
        sigma = self.topic_scale.sample("topic_scale")  # a site, unless it is fixed as in the paper
        delta, one = self.trend_scale.sample("trend_scale"), self.constant(1)
        first = self.start, _ORIGIN_SCALE * one
        if not self.options.published:  # not in the paper
            origin = pyro.sample("origin", dist.Normal(self.start[None], first[1]).to_event(3))
            first = origin.reshape(self.start.shape), sigma
        alpha = pyro.sample("alpha", RandomWalk(*first, sigma, self.num_periods))
        beta = self.batch_beta(alpha, batch)  # `self.beta` of the batch's periods
        zero = one.new_zeros(self.num_topics)
        eta = pyro.sample("eta", RandomWalk(zero, one, delta, self.num_periods))
        with batch.plate():
            prior = PrecisionNormal(self.at_documents(eta, batch), self.share_precision())
            theta = pyro.sample("logits", prior).softmax(-1)
            words = BagOfWords(theta, beta, batch.lengths, batch.slot)
            pyro.sample("words", words, obs=batch.words)

        # Not in the paper. With its settings, all three are zero or absent.
        pyro.factor("parameter_prior", self.share_precision.log_prior())
        mean_beta = self.mean_beta(alpha)
        if self.options.separation:
            pyro.factor("separation", self.separation(mean_beta))
        if self.anchoring_weight:
            pyro.factor("anchoring", self.anchoring(beta, mean_beta, batch))
        # --8<-- [end:model]

    def guide(self, batch: Batch) -> None:
        """Mean-field walks in place of the paper's Kalman filter, and local steps for logits."""
        self.register()
        self.topic_scale.guide("topic_scale")
        self.trend_scale.guide("trend_scale")
        if not self.options.published:  # not in the paper
            pyro.sample("origin", dist.Delta(self.origin, event_dim=3))
        loc, scale = self.alpha_posterior(*self.alpha_guide())
        alpha = pyro.sample("alpha", dist.Normal(loc, scale).to_event(3))
        eta = pyro.sample("eta", normal_path(*self.eta_guide()))
        with batch.plate():
            loc, scale = self.encode(batch, alpha, self.at_documents(eta, batch))
            pyro.sample("logits", dist.Normal(loc, scale).to_event(1))

    def beta(self, alpha: Tensor) -> Tensor:
        return alpha.softmax(-1)
