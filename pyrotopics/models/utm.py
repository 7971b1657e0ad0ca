"""The Unmarkovized Time Model."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from pyrotopics.checks import check_choice
from pyrotopics.corpus import Corpus
from pyrotopics.inference.priors import Priors
from pyrotopics.models.dirichlet import DirichletModel


@dataclass(frozen=True)
class UTM(DirichletModel):
    """The Unmarkovized Time Model (Haley, Hall and Rodgers): LDA with an alpha for each period.

        eta         ~ Gamma(1, scale 0.1)
        phi[k]      ~ Dirichlet(eta)                 (V,) for each topic
        alpha[t, k] ~ Gamma(1, scale alpha_scale)
        theta[d]    ~ Dirichlet(alpha[period[d]])    (K,) for each document
        words[d]    ~ Multinomial(theta[d] @ phi)

    Args:
        num_topics: K.
        markov: from the second period on, draw alpha from
            `Gamma(1 + c * alpha[t - 1], rate 1 / alpha_scale + c)`, and learn the strength c.
        alpha: fixes every `alpha[t, k]` at this value.
        alpha_scale: the scale of alpha's prior; None learns it.
        eta: fixes eta.
    """

    _: KW_ONLY
    markov: bool = False

    over_time: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("markov", self.markov, (False, True))
        if self.markov and self.alpha is not None:
            raise ValueError("markov=True links the learned alphas: leave alpha out.")

    @classmethod
    def paper(cls, num_topics: int = 100, **options: Any) -> Self:
        """The published settings, 100 topics and a scale of 0.1. `options` replace or add any."""
        settings: dict[str, Any] = {"alpha_scale": 0.1, "reruns": 0}
        return cls(num_topics, **settings | options)

    def priors(self, corpus: Corpus) -> Priors:
        periods = len(corpus.timeline)
        return Priors(self.num_topics, periods, self.alpha, self.alpha_scale, self.eta, self.markov)
