"""The Unmarkovized Time Model: Figure 3 of Haley, Hall and Rodgers."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import pyro
import pyro.distributions as dist

from pyrotopics.checks import check_choice
from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.distributions.markov import GammaChain
from pyrotopics.models.dirichlet import DirichletProgram, RegressionModel
from pyrotopics.shares import hyperpriors
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.dirichlet import with_features
from pyrotopics.shares.hyperpriors import Priors


@dataclass(frozen=True)
class UTM(RegressionModel):
    """The Unmarkovized Time Model (Haley, Hall and Rodgers): LDA with an alpha for each period.

        alpha[t, k] ~ Gamma(1, scale alpha_scale)
        eta         ~ Gamma(1, scale 0.1)            the paper leaves it open
        phi[k]      ~ Dirichlet(eta)                 (V,) for each topic
        theta[d]    ~ Dirichlet(alpha[period[d]])    (K,) for each document
        words[d]    ~ Multinomial(theta[d] @ phi)

    Args:
        num_topics: K.
        markov: from the second period on, draw alpha from
            `Gamma(1 + c * alpha[t - 1], rate 1 / alpha_scale + c)`, and learn the strength c,
            whose site is "alpha_link".
        alpha: fixes every `alpha[t, k]` at this value.
        alpha_scale: the paper's alpha-hat, which it fixes at 0.1. That pulls the alpha of a thin
            period too low, so by default it is learned, under LogNormal(log 0.1, 1.5).
        eta: fixes eta. With over 100 topics, a learned one stays above a floor of up to 0.01.
        keywords: names topics by a few words each, as in `{"trade": ["tariff", "export"]}`. Those
            words get pseudo-counts in the prior of phi, and the other topics stay free.
        covariates: a formula over the metadata. With its terms x, and with the corpus's document
            vectors if it has any, theta's concentration is multiplied by `exp(x @ coefficients)`.
            Over decades, good vectors take alpha's place: see `docs/short-texts.md`.
    """

    _: KW_ONLY
    alpha_scale: float | None = None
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
        """alpha has no floor, since a topic may be absent from a period."""
        by_period: dict[str, Any] = {"num_periods": len(corpus.timeline), "markov": self.markov}
        return replace(super().priors(corpus), **by_period, min_alpha=0.0)

    def build(self, corpus: Corpus) -> DirichletProgram:
        return UTMProgram(self, corpus)


class UTMProgram(DirichletProgram):
    # --8<-- [start:model]
    def model(self, batch: Batch) -> None:
        self.register()
        priors, shape = self.priors, self.priors.alpha_shape
        scale = self.constant(priors.alpha_scale or hyperpriors.TYPICAL_ALPHA_SCALE)
        if priors.alpha_scale is None:  # not in the paper
            scale = pyro.sample("alpha_scale", self.scale_prior())
        if priors.markov:  # not in the paper, which names it as its next step
            link = pyro.sample("alpha_link", self.link_prior())
            alpha = pyro.sample("alpha", GammaChain(1 / scale, link, shape))
        elif priors.alpha is None:
            alpha = pyro.sample(
                "alpha", dist.Gamma(self.constant(1), 1 / scale).expand(shape).to_event(2)
            )
        else:
            alpha = self.constant(priors.alpha)
        alpha = self.by_period(alpha).index_select(0, batch.period)
        if priors.num_features:  # not in the paper: covariates and document vectors
            prior = self.log_normal(hyperpriors.FEATURE_LOG_MEAN, hyperpriors.FEATURE_LOG_SD)
            sd = pyro.sample("feature_scale", prior.expand([priors.num_features]).to_event(1))
            prior = dist.Normal(self.constant(0), sd.reshape(-1, 1).expand(-1, self.num_topics))
            coefficients = pyro.sample("coefficients", prior.to_event(2))
            alpha = with_features(alpha, batch.extras["features"], coefficients)
        if priors.vectors_lead:  # not in the paper: the features are log memberships
            alpha = alpha * batch.extras["features"].exp()
        eta = self.eta_estimate()
        if priors.eta is None:
            eta = pyro.sample("eta", self.eta_prior())
        with pyro.plate("topics", self.num_topics, device=str(self.device)):
            # Not in the paper: the seeds, which are the pseudo-counts of any keywords.
            concentration = (eta + self.seeds).expand(-1, self.num_words)
            phi = pyro.sample("phi", dist.Dirichlet(concentration, validate_args=False))
        with batch.plate():
            theta = pyro.sample("theta", dist.Dirichlet(alpha, validate_args=False))
            words = BagOfWords(theta, phi, batch.lengths)  # with z summed out
            pyro.sample("words", words, obs=batch.words)
        # --8<-- [end:model]

    def guide(self, batch: Batch) -> None:
        """LogNormals for alpha and the scales, a point for phi, and local steps for theta.

        This guide is not in the paper. The steps are those of collapsed variational Bayes (CVB0).
        """
        self.register()
        sites = {}
        for name, guide in self.guides.items():
            loc, scale = guide()
            family = dist.Normal if name == "coefficients" else dist.LogNormal
            sites[name] = pyro.sample(name, family(loc, scale).to_event(loc.dim()))
        if self.priors.eta is None:
            pyro.sample("eta", dist.Delta(self.eta_estimate()))
        log_phi = self.log_phi()
        # Not in the ELBO: what lets one point stand in for the posterior of phi.
        pyro.factor("softmax_basis", self.phi_penalty(log_phi), has_rsample=True)
        with pyro.plate("topics", self.num_topics, device=str(self.device)):
            phi = pyro.sample("phi", dist.Delta(log_phi.exp(), event_dim=1))
        with batch.plate():
            concentration = self.theta_concentration(sites, phi, batch)
            pyro.sample("theta", dist.Dirichlet(concentration, validate_args=False))

    def kernels(self) -> dict[str, Any]:
        from pyrotopics.inference.mcmc.gibbs import GibbsKernel

        return {"gibbs": GibbsKernel}
