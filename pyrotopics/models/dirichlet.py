"""The description and the Pyro program that LDA, UTM and CUTM share."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyro
import pyro.distributions as dist
import torch
import xarray as xr
from torch import Tensor, nn

from pyrotopics.checks import check_choice, check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.distributions.markov import GammaChain
from pyrotopics.inference import priors as constants
from pyrotopics.inference.batch import Batch
from pyrotopics.inference.dirichlet_shares import DirichletShares
from pyrotopics.inference.methods import SVI, Method
from pyrotopics.inference.posterior import LEAST_DRAWS
from pyrotopics.inference.priors import Priors
from pyrotopics.inference.protocol import Program, TopicModel

if TYPE_CHECKING:
    from pyrotopics.inference.kernels.base import Kernel

_LOCAL_STEPS = 8
_GUIDE_ETA = 0.1


@dataclass(frozen=True)
class DirichletModel(TopicModel):
    """A model with Dirichlet topics, and shares that come from a Dirichlet."""

    _: KW_ONLY
    alpha: float | None = None
    alpha_scale: float | None = constants.TYPICAL_ALPHA_SCALE
    eta: float | None = None

    methods: ClassVar[tuple[str, ...]] = ("gibbs", "svi")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("alpha", "alpha_scale", "eta"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        if self.alpha is not None and self.alpha_scale != constants.TYPICAL_ALPHA_SCALE:
            raise ValueError("alpha_scale is the prior of a learned alpha: set one or the other.")

    @abstractmethod
    def priors(self, corpus: Corpus) -> Priors:
        """This model's place in the family."""

    def build(self, corpus: Corpus) -> "DirichletProgram":
        return DirichletProgram(corpus, self.priors(corpus))

    def memory(self, corpus: Corpus, method: Method) -> int:
        if isinstance(method, SVI):
            return super().memory(corpus, method)
        tokens = int(corpus.lengths.sum())
        # Few pairs of topic and word are in use. Each draw of one is kept, and then copied.
        cells = min(self.num_topics * len(corpus.vocabulary), tokens // 20)
        return super().memory(corpus, method) + 8 * tokens + 24 * LEAST_DRAWS * cells


class LogNormalGuide(nn.Module):
    """A learned LogNormal for a positive site."""

    def __init__(self, start: float, shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.loc = nn.Parameter(torch.full(shape, math.log(start)))
        self.log_scale = nn.Parameter(torch.full(shape, -3.0))

    def forward(self) -> dist.TorchDistribution:
        return dist.LogNormal(self.loc, self.log_scale.exp()).to_event(self.loc.dim())


class DirichletProgram(Program):
    """The model and guide of LDA and UTM.

    The guide puts a point on phi, at its mode in the softmax basis, and a LogNormal on alpha.
    A document's shares get `Dirichlet(alpha + expected counts)`, where the counts come from a few
    leave-one-out steps that pass no gradient.
    """

    def __init__(self, corpus: Corpus, priors: Priors) -> None:
        super().__init__(corpus, priors.num_topics)
        self.priors = priors
        self.site_dims = {n: dims for n, dims in priors.site_dims.items() if n != "eta"}
        self.default_svi = SVI(
            batch_size=int(np.clip(len(corpus) // 30, 256, 2048)), learning_rate=0.15
        )
        frequency = torch.tensor(np.asarray(corpus.counts.sum(0)).T + 1.0).float()
        noise = 0.3 * torch.randn(self.num_words, self.num_topics)
        self.word_logits = nn.Parameter(frequency.log() + noise)

        link = math.exp(constants.LINK_LOG_MEAN)
        self._alpha_shape = priors.alpha_shape if priors.num_periods else (self.num_topics,)
        guides = {
            "alpha_scale": LogNormalGuide(constants.TYPICAL_ALPHA_SCALE),
            "alpha_link": LogNormalGuide(link),
            "alpha": LogNormalGuide(0.3, self._alpha_shape),
            "confusability_link": LogNormalGuide(link),
        }
        self.guides = nn.ModuleDict(
            {n: guide for n, guide in guides.items() if n in self.site_dims}
        )

    def model(self, batch: Batch) -> None:
        self.register()
        prior = self._sample_share_prior()
        eta = self._constant(self.priors.eta or constants.ETA_RATE)
        if self.priors.eta is None:
            eta = pyro.sample("eta", dist.Exponential(eta))
        with pyro.plate("topics", self.num_topics):
            # torch's check of a simplex is finer than the rounding of a long float32 sum.
            phi = pyro.sample(
                "phi", dist.Dirichlet(eta.expand(self.num_words), validate_args=False)
            )
        with batch.plate():
            theta = pyro.sample("theta", prior.distribution(batch.period))
            pyro.sample("words", BagOfWords(theta, phi, batch.lengths), obs=batch.words)

    def guide(self, batch: Batch) -> None:
        self.register()
        prior = self._share_prior_at(self._sample_guide_sites())
        if self.priors.eta is None:
            # A point estimate of phi says nothing of eta, so the guide holds it at its prior mean.
            pyro.sample("eta", dist.Delta(self._constant(_GUIDE_ETA)))
        log_phi = self.word_logits.log_softmax(0).T
        with pyro.plate("topics", self.num_topics):
            phi = pyro.sample("phi", dist.Delta(log_phi.exp(), event_dim=1))
            pyro.factor("softmax_basis", -log_phi.sum(-1), has_rsample=True)
        with batch.plate():
            counts = prior.expected_counts(batch, phi, _LOCAL_STEPS)
            pyro.sample("theta", prior.distribution(batch.period, counts))

    def topics(self) -> Tensor:
        return self.word_logits.softmax(0).T

    def share_prior(self) -> DirichletShares:
        return self._share_prior_at({name: guide().mean for name, guide in self.guides.items()})

    def estimates(self) -> xr.Dataset:
        return xr.Dataset({"eta": self.priors.eta or _GUIDE_ETA})

    def initialise(self, counts: Tensor, shares: Tensor) -> None:
        self.word_logits.copy_(counts.log().T)

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        return [([self.word_logits], 1.0), (list(self.guides.parameters()), 0.3)]

    def kernel(self, name: str = "gibbs", **options: Any) -> "Kernel":
        from pyrotopics.inference.kernels.gibbs import GibbsKernel  # numba is slow to import

        check_choice("This model's kernel", name, ["gibbs"])
        return GibbsKernel(self.priors, self.num_words, **options)

    def _sample_share_prior(self) -> DirichletShares:
        """The model's sites above theta."""
        return self._share_prior_at({} if self.priors.alpha else {"alpha": self._sample_alpha()})

    def _sample_alpha(self) -> Tensor:
        priors = self.priors
        scale = self._constant(priors.alpha_scale or constants.TYPICAL_ALPHA_SCALE)
        if priors.alpha_scale is None:
            scale = pyro.sample("alpha_scale", dist.LogNormal(scale.log(), constants.SCALE_LOG_SD))
        if priors.markov:
            link = self._sample_link("alpha_link")
            return pyro.sample("alpha", GammaChain(1 / scale, link, priors.alpha_shape))
        shape = self._alpha_shape
        return pyro.sample("alpha", dist.Exponential(1 / scale).expand(shape).to_event(len(shape)))

    def _sample_link(self, name: str) -> Tensor:
        log_mean = self._constant(constants.LINK_LOG_MEAN)
        return pyro.sample(name, dist.LogNormal(log_mean, constants.LINK_LOG_SD))

    def _sample_guide_sites(self) -> dict[str, Tensor]:
        return {name: pyro.sample(name, guide()) for name, guide in self.guides.items()}

    def _share_prior_at(self, sites: dict[str, Tensor]) -> DirichletShares:
        alpha = sites["alpha"] if self.priors.alpha is None else self._constant(self.priors.alpha)
        # Predictive hands sites back with a leading axis of size one.
        alpha = alpha.squeeze(0).expand(self.num_periods, self.num_topics)
        return DirichletShares(alpha, sites.get("confusability"))

    def _constant(self, value: float) -> Tensor:
        return self.word_logits.new_full((), value)
