"""The Correlated Unmarkovized Time Model: Figure 4 of Haley, Hall and Rodgers."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from pyro import poutine
from torch import Tensor

from pyrotopics.checks import check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords, CorrelatedDirichlet, SourceReparam
from pyrotopics.distributions.markov import DirichletChain, GammaChain
from pyrotopics.inference.methods import Method
from pyrotopics.inference.svi.exact_draws import draw_exactly
from pyrotopics.models.dirichlet import DirichletProgram
from pyrotopics.models.utm import UTM
from pyrotopics.nn.guides import DirichletRows
from pyrotopics.posterior.posterior import MIN_DRAWS, Posterior
from pyrotopics.runtime.run import Run
from pyrotopics.shares import hyperpriors
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.hyperpriors import Priors


@dataclass(frozen=True)
class CUTM(UTM):
    """The Correlated UTM (Haley, Hall and Rodgers): topics can be confused for one another.

        alpha[t, k] ~ Gamma(1, scale alpha_scale)
        B[t, k]     ~ Dirichlet(diagonal at k, off_diagonal / K elsewhere)
        eta         ~ Gamma(1, scale 0.1)
        phi[k]      ~ Dirichlet(eta)
        theta[d]    ~ CorrelatedDirichlet(alpha[period[d]], B[period[d]])
        words[d]    ~ Multinomial(theta[d] @ phi)

    That is, `theta[d] = source @ B`, where `source ~ Dirichlet(alpha)` is the paper's theta*.
    `B[t, j, k]` is the chance that a token meant for topic j is drawn from topic k. Its site is
    "confusability", and as an argument it is `mixing`. The paper puts B's prior now on its rows and
    now on its columns, and gives no values for it, nor a prior for eta.

    `method="mh"` is the paper's sampler (Appendix A), in `inference/mcmc/metropolis.py`. The
    default is an exact Gibbs sampler that the paper lacks, in `inference/mcmc/sources.py`. SVI's
    bound is tightest without any mixing, so `method="svi"` ends with Gibbs draws of B and alpha.

    Args:
        num_topics: K.
        diagonal: the prior weight of a topic's keeping its tokens.
        off_diagonal: about the prior weight of its losing them, to all other topics together.
        markov: link alpha as `UTM` does, and add `c' * B[t - 1, k]` to the prior of `B[t, k]`.
            Both strengths are learned.
        alpha: fixes every `alpha[t, k]` at this value.
        alpha_scale: fixes the scale of alpha's prior, which is otherwise learned as in UTM.
        eta: fixes eta. With over 100 topics, a learned one stays above a floor of up to 0.01.
        keywords: names topics by a few words each, as in `{"trade": ["tariff", "export"]}`. Those
            words get pseudo-counts in the prior of phi, and the other topics stay free.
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
        if self.covariates is not None:
            raise ValueError("CUTM takes no covariates. Use UTM or LDA for that.")

    def features(self, corpus: Corpus) -> None:
        return None

    def priors(self, corpus: Corpus) -> Priors:
        mixing = np.full((self.num_topics, self.num_topics), self.off_diagonal / self.num_topics)
        np.fill_diagonal(mixing, self.diagonal)
        return replace(super().priors(corpus), mixing=mixing)

    def build(self, corpus: Corpus) -> "CUTMProgram":
        return CUTMProgram(self, corpus)

    def memory(self, corpus: Corpus, method: Method) -> int:
        mixing = len(corpus.timeline) * self.num_topics**2
        sources = 0 if method.name == "svi" else 24 * int(corpus.lengths.sum())
        return super().memory(corpus, method) + 8 * (12 + 2 * MIN_DRAWS) * mixing + sources


class CUTMProgram(DirichletProgram):
    mixing_prior: Tensor

    def __init__(self, options: CUTM, corpus: Corpus) -> None:
        super().__init__(options, corpus)
        self.register_buffer("mixing_prior", torch.tensor(self.priors.mixing), persistent=False)
        self.guides["confusability"] = DirichletRows(self.mixing_prior, self.num_periods)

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
        if priors.markov:  # likewise
            link = pyro.sample("confusability_link", self.link_prior()).double()
            rows = DirichletChain(self.mixing_prior, link, self.num_periods)
        else:
            prior = self.mixing_prior.expand(self.num_periods, -1, -1)
            rows = dist.Dirichlet(prior, validate_args=False).to_event(2)
        mixing = pyro.sample("confusability", rows)
        if mixing.dim() > 3:  # as `Predictive` hands it back
            mixing = mixing.reshape(rows.event_shape)
        eta = self.eta_estimate()
        if priors.eta is None:
            eta = pyro.sample("eta", self.eta_prior())
        with pyro.plate("topics", self.num_topics, device=str(self.device)):
            # Not in the paper: the seeds, which are the pseudo-counts of any keywords.
            concentration = (eta + self.seeds).expand(-1, self.num_words)
            phi = pyro.sample("phi", dist.Dirichlet(concentration, validate_args=False))
        # The handler samples theta* at the site "theta_source", and computes theta from it.
        with batch.plate(), poutine.reparam(config={"theta": SourceReparam()}):
            alpha = self.by_period(alpha).index_select(0, batch.period)
            theta = pyro.sample(
                "theta", CorrelatedDirichlet(alpha, mixing, validate_args=False, index=batch.period)
            )
            words = BagOfWords(theta, phi, batch.lengths)  # with z summed out
            pyro.sample("words", words, obs=batch.words)
        # --8<-- [end:model]

    def guide(self, batch: Batch) -> None:
        """LogNormals for alpha, Dirichlets for B, a point for phi, and local steps for theta*.

        This guide is not in the paper. The steps are those of collapsed variational Bayes (CVB0).
        """
        self.register()
        sites = {}
        for name, guide in self.guides.items():
            if name == "confusability":
                sites[name] = pyro.sample(name, dist.Dirichlet(guide()).to_event(2))
            else:
                loc, scale = guide()
                sites[name] = pyro.sample(name, dist.LogNormal(loc, scale).to_event(loc.dim()))
        if self.priors.eta is None:
            pyro.sample("eta", dist.Delta(self.eta_estimate()))
        log_phi = self.log_phi()
        # Not in the ELBO: what lets one point stand in for the posterior of phi.
        pyro.factor("softmax_basis", self.phi_penalty(log_phi), has_rsample=True)
        with pyro.plate("topics", self.num_topics, device=str(self.device)):
            phi = pyro.sample("phi", dist.Delta(log_phi.exp(), event_dim=1))
        with batch.plate():
            concentration = self.theta_concentration(sites, phi, batch)
            pyro.sample("theta_source", dist.Dirichlet(concentration, validate_args=False))

    @torch.no_grad()
    def exact_draws(self, corpus: Corpus, run: Run) -> Posterior | None:
        """The guides of the global sites are then moved to the moments of the draws."""
        if self.is_changed:
            return None
        topics, shares = self.topics().cpu().numpy(), self.share_prior().mean().cpu().numpy()
        exact = draw_exactly(self.kernels()["gibbs"], self.priors, corpus, topics, shares, run)
        for name, guide in self.guides.items():
            guide.match(torch.tensor(exact.draws[name].values[0], device=self.device))
        return exact

    def kernels(self) -> dict[str, Any]:
        from pyrotopics.inference.mcmc.metropolis import MetropolisKernel
        from pyrotopics.inference.mcmc.sources import SourceGibbsKernel

        return {"gibbs": SourceGibbsKernel, "mh": MetropolisKernel}

    def _mean(self, site: str) -> Tensor:
        if site == "confusability":
            return self.guides[site].logits.softmax(-1)
        return super()._mean(site)
