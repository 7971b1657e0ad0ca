"""Latent Dirichlet Allocation."""

from dataclasses import dataclass
from typing import Any, Self

from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.inference.priors import Priors
from pyrotopics.models.dirichlet import DirichletModel


@dataclass(frozen=True)
class LDA(DirichletModel):
    """Latent Dirichlet Allocation (Blei, Ng and Jordan, 2003): the model that ignores time.

        eta      ~ Gamma(1, scale 0.1)
        phi[k]   ~ Dirichlet(eta)                    (V,) for each topic
        alpha[k] ~ Gamma(1, scale alpha_scale)
        theta[d] ~ Dirichlet(alpha)                  (K,) for each document
        words[d] ~ Multinomial(theta[d] @ phi)

    Args:
        num_topics: K.
        alpha: fixes every `alpha[k]` at this value.
        alpha_scale: the scale of alpha's prior; None learns it.
        eta: fixes eta.
    """

    @classmethod
    def paper(cls, num_topics: int = 100, **options: Any) -> Self:
        """The fixed priors of Griffiths and Steyvers (2004), whose sampler this is.

        `options` replace any of them.
        """
        check_count("num_topics", num_topics, least=2)
        settings: dict[str, Any] = {"alpha": 50 / num_topics, "eta": 0.1, "reruns": 0}
        return cls(num_topics, **settings | options)

    def priors(self, corpus: Corpus) -> Priors:
        return Priors(self.num_topics, None, self.alpha, self.alpha_scale, self.eta)
