"""The Correlated Unmarkovized Time Model."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor, nn

from pyrotopics.checks import check_choice, check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.distributions.markov import DirichletChain
from pyrotopics.inference.dirichlet_shares import DirichletShares
from pyrotopics.inference.methods import SVI, Method
from pyrotopics.inference.posterior import LEAST_DRAWS
from pyrotopics.inference.priors import Priors
from pyrotopics.models.dirichlet import DirichletProgram
from pyrotopics.models.utm import UTM

if TYPE_CHECKING:
    from pyrotopics.inference.kernels.base import Kernel


@dataclass(frozen=True)
class CUTM(UTM):
    """The Correlated UTM (Haley, Hall and Rodgers): topics can be confused for one another.

        B[t, k]  ~ Dirichlet(diagonal at k, off_diagonal / K elsewhere)
        theta[d] ~ CorrelatedDirichlet(alpha[period[d]], B[period[d]])

    The rest is as in `UTM`. `B[t, j, k]` is the chance that a token meant for topic j is drawn
    from topic k.

    Args:
        num_topics: K.
        diagonal: the prior weight of a topic's keeping its tokens.
        off_diagonal: about the prior weight of its losing them, to all other topics together.
        markov: link alpha as `UTM` does, and add `c' * B[t - 1, k]` to the prior of `B[t, k]`.
            Both strengths are learned.
        alpha: fixes every `alpha[t, k]` at this value.
        alpha_scale: the scale of alpha's prior; None learns it.
        eta: fixes eta.
    """

    _: KW_ONLY
    diagonal: float = 100.0
    off_diagonal: float = 5.0

    methods: ClassVar[tuple[str, ...]] = ("gibbs", "mh", "svi")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("diagonal", self.diagonal)
        check_positive("off_diagonal", self.off_diagonal)
        if self.diagonal <= self.off_diagonal:
            raise ValueError("diagonal must exceed off_diagonal, or the mixing washes topics out.")

    def priors(self, corpus: Corpus) -> Priors:
        mixing = np.full((self.num_topics, self.num_topics), self.off_diagonal / self.num_topics)
        np.fill_diagonal(mixing, self.diagonal)
        return replace(super().priors(corpus), mixing=mixing)

    def build(self, corpus: Corpus) -> "CUTMProgram":
        return CUTMProgram(corpus, self.priors(corpus))

    def memory(self, corpus: Corpus, method: Method) -> int:
        copies = 12 if isinstance(method, SVI) else 12 + 2 * LEAST_DRAWS
        mixing = len(corpus.timeline) * self.num_topics**2
        return super().memory(corpus, method) + 8 * copies * mixing


class DirichletRowsGuide(nn.Module):
    """A learned Dirichlet for each row of B, by its mean's logits and its precision.

    It is in float64, since float32 cannot hold draws at the concentrations off the diagonal.
    """

    def __init__(self, prior: Tensor, num_periods: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(prior.log().repeat(num_periods, 1, 1))
        self.log_precision = nn.Parameter(prior.sum(-1, True).log().repeat(num_periods, 1, 1))

    def forward(self) -> dist.TorchDistribution:
        concentration = (self.logits.log_softmax(-1) + self.log_precision).exp()
        return dist.Dirichlet(concentration).to_event(2)


class CUTMProgram(DirichletProgram):
    """UTM's program with B. Model and guide mix theta by the same draw of B.

    Any other guide would put mass outside the model's support.
    """

    mixing_prior: Tensor

    def __init__(self, corpus: Corpus, priors: Priors) -> None:
        super().__init__(corpus, priors)
        self.register_buffer("mixing_prior", torch.tensor(priors.mixing), persistent=False)
        self.guides["confusability"] = DirichletRowsGuide(self.mixing_prior, self.num_periods)

    def kernel(self, name: str = "gibbs", **options: Any) -> "Kernel":
        from pyrotopics.inference.kernels.gibbs import SourceGibbsKernel  # numba is slow to import
        from pyrotopics.inference.kernels.metropolis import MetropolisKernel

        kernels = {"gibbs": SourceGibbsKernel, "mh": MetropolisKernel}
        check_choice("CUTM's kernel", name, kernels)
        return kernels[name](self.priors, self.num_words, **options)

    def _sample_share_prior(self) -> DirichletShares:
        prior = super()._sample_share_prior()
        if self.priors.markov:
            link = self._sample_link("confusability_link").double()
            rows = DirichletChain(self.mixing_prior, link, self.num_periods)
        else:
            # MCMC's draws are float32, whose rows do not sum to one as closely as torch asks.
            concentration = self.mixing_prior.expand(self.num_periods, -1, -1)
            rows = dist.Dirichlet(concentration, validate_args=False).to_event(2)
        mixing = pyro.sample("confusability", rows)
        return replace(prior, confusability=mixing.reshape(rows.event_shape))
