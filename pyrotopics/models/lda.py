"""Latent Dirichlet Allocation."""

from dataclasses import dataclass
from typing import Any, Self

import pyro
import pyro.distributions as dist

from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.models.dirichlet import DirichletProgram, RegressionModel
from pyrotopics.shares import hyperpriors
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.dirichlet import with_features


@dataclass(frozen=True)
class LDA(RegressionModel):
    """Latent Dirichlet Allocation (Blei, Ng and Jordan, 2003): the model that ignores time.

        alpha[k] ~ Gamma(1, scale alpha_scale)
        eta      ~ Gamma(1, scale 0.1)
        phi[k]   ~ Dirichlet(eta)                    (V,) for each topic
        theta[d] ~ Dirichlet(alpha)                  (K,) for each document
        words[d] ~ Multinomial(theta[d] @ phi)

    The paper's alpha is usually fixed and symmetric, which the argument `alpha` gives.

    Args:
        num_topics: K.
        alpha: fixes every `alpha[k]` at this value.
        alpha_scale: the scale of alpha's prior; None learns it, under LogNormal(log 0.1, 1.5).
        eta: fixes eta. With over 100 topics, a learned one stays above a floor of up to 0.01.
        keywords: names topics by a few words each, as in `{"trade": ["tariff", "export"]}`. Those
            words get pseudo-counts in the prior of phi, and the other topics stay free.
        covariates: a formula over the metadata. With its terms x, and with the corpus's document
            vectors if it has any, theta's concentration is multiplied by `exp(x @ coefficients)`.
    """

    @classmethod
    def paper(cls, num_topics: int = 100, **options: Any) -> Self:
        """The fixed priors of Griffiths and Steyvers (2004), whose sampler this is.

        `options` replace any of them.
        """
        check_count("num_topics", num_topics, least=2)
        settings: dict[str, Any] = {"alpha": 50 / num_topics, "eta": 0.1, "reruns": 0}
        return cls(num_topics, **settings | options)

    def build(self, corpus: Corpus) -> "LDAProgram":
        return LDAProgram(self, corpus)


class LDAProgram(DirichletProgram):
    # --8<-- [start:model]
    def model(self, batch: Batch) -> None:
        self.register()
        priors, size = self.priors, self.num_topics
        scale = self.constant(priors.alpha_scale or hyperpriors.TYPICAL_ALPHA_SCALE)
        if priors.alpha_scale is None:  # not in the paper
            scale = pyro.sample("alpha_scale", self.scale_prior())
        if priors.alpha is None:
            prior = self.above_floor(
                "alpha", dist.Gamma(self.constant(1), 1 / scale).expand([size])
            )
            alpha = pyro.sample("alpha", prior.to_event(1))
        else:
            alpha = self.constant(priors.alpha).expand(size)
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
            posterior = self.above_floor(name, family(loc, scale))
            sites[name] = pyro.sample(name, posterior.to_event(loc.dim()))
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
