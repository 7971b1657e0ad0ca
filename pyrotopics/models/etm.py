"""The Embedded Topic Model. Equation numbers are those of Miyamoto et al. (2023)."""

from dataclasses import dataclass
from typing import Any, Self

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor, nn

from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.distributions.precision_normal import PrecisionNormal
from pyrotopics.inference.methods import SVI
from pyrotopics.models.logistic_normal import LogisticNormalProgram, centred_log
from pyrotopics.models.options import EmbeddedModel
from pyrotopics.shares.batch import Batch


@dataclass(frozen=True)
class ETM(EmbeddedModel):
    """The Embedded Topic Model (Dieng, Ruiz and Blei, 2020), which ignores time.

        alpha[k]  ~ Normal(0, I)                (L,) for each topic; the site "origin"
        beta[k]   = softmax(rho @ alpha[k])     (V,)
        logits[d] ~ Normal(eta, Sigma)          (K,) for each document
        words[d]  ~ Multinomial(softmax(logits[d]) @ beta)

    The paper has eta = 0 and Sigma = I. By default both are learned, and so is rho, each under a
    prior of its own, and a penalty keeps the topics apart. The topics are a point estimate, so
    SVI's loss is no bound on the evidence.

    Args:
        num_topics: K.
        embeddings, embedding_size, train_embeddings: rho; see `EmbeddedModel`.
        share_variance, separation, warm_start, published: see `LogisticNormalModel`.
    """

    @classmethod
    def paper(cls, num_topics: int = 20, **options: Any) -> Self:
        """The settings of Miyamoto et al. (2023). `options` replace any of them."""
        training = SVI(epochs=200, batch_size=512, learning_rate=6e-4)
        return cls._published(num_topics, {"training": training} | options)

    def build(self, corpus: Corpus) -> "ETMProgram":
        return ETMProgram(self, corpus)


class ETMProgram(LogisticNormalProgram):
    def __init__(self, options: ETM, corpus: Corpus) -> None:
        super().__init__(options, corpus, options.word_embeddings(corpus))
        self.origin = self.random_origin(torch.zeros(self.rho.vectors.shape[-1]))
        self.eta = (nn.Buffer if options.published else nn.Parameter)(torch.zeros(self.num_topics))

    # --8<-- [start:model]
    def model(self, batch: Batch) -> None:
        self.register()
        # Not in the paper, which gives alpha no prior. Its site has the name that it has in D-ETM.
        prior = dist.Normal(torch.zeros_like(self.origin), self.constant(1))
        alpha = pyro.sample("origin", prior.to_event(3))
        beta = self.batch_beta(alpha, batch)  # Eq. 4
        with batch.plate():
            root = self.share_precision()  # the factor of the precision: I, unless it is learned
            logits = pyro.sample("logits", PrecisionNormal(self.eta, root))  # Eq. 1
            words = BagOfWords(logits.softmax(-1), beta, batch.lengths)
            pyro.sample("words", words, obs=batch.words)  # Eq. 2 and 3, with z summed out

        # Not in the paper. With its settings, all three are zero or absent.
        pyro.factor("eta_prior", -self.eta.square().sum() / 2)
        pyro.factor("parameter_prior", self.rho.log_prior() + self.share_precision.log_prior())
        if self.options.separation:
            pyro.factor("separation", self.separation(self.mean_beta(alpha)))
        # --8<-- [end:model]

    def guide(self, batch: Batch) -> None:
        """A point for alpha. The logits are normal, from a network or by default local steps."""
        self.register()
        alpha = pyro.sample("origin", dist.Delta(self.origin, event_dim=3))
        with batch.plate():
            loc, scale = self.encode(batch, alpha, self.eta.expand(len(batch), -1))
            pyro.sample("logits", dist.Normal(loc, scale).to_event(1))

    def beta(self, alpha: Tensor) -> Tensor:
        return (alpha @ self.rho.vectors.T).softmax(-1)  # Eq. 4

    def alpha_mean(self) -> Tensor:
        return self.origin

    def eta_mean(self) -> Tensor:
        return self.eta.expand(self.num_periods, -1)

    def initialise(self, counts: Tensor, shares: Tensor) -> None:
        self.origin.copy_(self.rho.fit_topics(counts))
        self.eta.copy_(centred_log(shares).mean(0))
