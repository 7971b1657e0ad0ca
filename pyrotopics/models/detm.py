"""The Dynamic Embedded Topic Model. Equation numbers are those of Miyamoto et al. (2023)."""

from dataclasses import dataclass
from typing import Any, Self

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.distributions.precision_normal import PrecisionNormal
from pyrotopics.distributions.random_walk import RandomWalk, normal_path
from pyrotopics.inference.methods import SVI
from pyrotopics.models.logistic_normal import DynamicProgram
from pyrotopics.models.options import EMBEDDED_STEP_VARIANCE, DynamicModel, EmbeddedModel
from pyrotopics.nn.guides import TopicMeanField
from pyrotopics.shares.batch import Batch


@dataclass(frozen=True)
class DETM(DynamicModel, EmbeddedModel):
    """The Dynamic Embedded Topic Model (Dieng, Ruiz and Blei, 2019).

        origin[k]   ~ Normal(0, I)                        (L,) for each topic
        alpha[t, k] ~ Normal(alpha[t - 1, k], sigma^2)    the first around origin[k]
        beta[t, k]  = softmax(rho @ alpha[t, k])          (V,)
        eta[t]      ~ Normal(eta[t - 1], delta^2)         (K,); the first is Normal(0, I)
        logits[d]   ~ Normal(eta[t_d], Sigma)             (K,) for each document
        words[d]    ~ Multinomial(softmax(logits[d]) @ beta[t_d])

    The published form has no origin, and it fixes rho, sigma, delta and Sigma = gamma^2 I. By
    default those four are learned, each under a prior of its own: a firm one for sigma. Two
    penalties are added: `separation` keeps the topics apart, and `anchoring` keeps words from
    passing between them. So SVI's loss is no bound on the evidence. The paper leaves the first
    period open, so without an origin alpha[0] is Normal(0, I).

    Args:
        num_topics: K.
        embeddings, embedding_size, train_embeddings: rho; see `EmbeddedModel`.
        topic_variance, trend_variance, anchoring: see `DynamicModel`.
        share_variance, separation, warm_start, published: see `LogisticNormalModel`.
    """

    @classmethod
    def paper(cls, num_topics: int = 20, **options: Any) -> Self:
        """The settings of Miyamoto et al. (2023). `options` replace any of them."""
        training = SVI(epochs=600, batch_size=512, learning_rate=8e-4)
        return cls._published(num_topics, {"training": training} | options)

    def build(self, corpus: Corpus) -> "DETMProgram":
        return DETMProgram(self, corpus)


class DETMProgram(DynamicProgram):
    def __init__(self, options: DETM, corpus: Corpus) -> None:
        rho = options.word_embeddings(corpus)
        start = torch.zeros(rho.vectors.shape[-1])
        alpha_guide = TopicMeanField(len(corpus.timeline), options.num_topics, len(start))
        super().__init__(options, corpus, rho, alpha_guide, start, EMBEDDED_STEP_VARIANCE)

    # --8<-- [start:model]
    def model(self, batch: Batch) -> None:
        self.register()
        sigma = self.topic_scale.sample("topic_scale")  # a site, unless it is fixed as in the paper
        delta, one = self.trend_scale.sample("trend_scale"), self.constant(1)
        first = self.start, one
        if not self.options.published:  # not in the paper
            origin = pyro.sample("origin", dist.Normal(self.start[None], one).to_event(3))
            first = origin.reshape(self.start.shape), sigma
        alpha = pyro.sample("alpha", RandomWalk(*first, sigma, self.num_periods))  # Eq. 5
        beta = self.batch_beta(alpha, batch)  # Eq. 6
        zero = one.new_zeros(self.num_topics)
        eta = pyro.sample("eta", RandomWalk(zero, one, delta, self.num_periods))  # Eq. 7
        with batch.plate():
            prior = PrecisionNormal(self.at_documents(eta, batch), self.share_precision())
            theta = pyro.sample("logits", prior).softmax(-1)  # Eq. 8
            words = BagOfWords(theta, beta, batch.lengths, batch.slot)
            pyro.sample("words", words, obs=batch.words)  # Eq. 9 and 10, with z summed out

        # Not in the paper. With its settings, all three are zero or absent.
        pyro.factor("parameter_prior", self.rho.log_prior() + self.share_precision.log_prior())
        mean_beta = self.mean_beta(alpha)
        if self.options.separation:
            pyro.factor("separation", self.separation(mean_beta))
        if self.anchoring_weight:
            pyro.factor("anchoring", self.anchoring(beta, mean_beta, batch))
        # --8<-- [end:model]

    def guide(self, batch: Batch) -> None:
        """Eq. 24. The networks of Eq. 25 and 26 are in `nn/encoders.py`."""
        self.register()
        self.topic_scale.guide("topic_scale")
        self.trend_scale.guide("trend_scale")
        if not self.options.published:  # not in the paper
            pyro.sample("origin", dist.Delta(self.origin, event_dim=3))
        # Free parameters. By default they are held relative to the origin and to sigma.
        loc, scale = self.alpha_posterior(*self.alpha_guide())
        alpha = pyro.sample("alpha", dist.Normal(loc, scale).to_event(3))  # Eq. 11 and 12
        # Eq. 26, from an LSTM over the periods' words. By default it is mean-field.
        eta = pyro.sample("eta", normal_path(*self.eta_guide()))
        with batch.plate():
            # Eq. 25, from a network. By default it is from a few fixed-point steps.
            loc, scale = self.encode(batch, alpha, self.at_documents(eta, batch))
            pyro.sample("logits", dist.Normal(loc, scale).to_event(1))

    def beta(self, alpha: Tensor) -> Tensor:
        return (alpha @ self.rho.vectors.T).softmax(-1)  # Eq. 6
