"""Topics over Time, as Section 2 of Haley, Hall and Rodgers gives it."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import pyro
import pyro.distributions as dist

from pyrotopics.checks import check_count, check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.models.dirichlet import DirichletModel, DirichletProgram
from pyrotopics.shares import hyperpriors
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.dirichlet import time_log_density
from pyrotopics.shares.features import scaled_times, time_range
from pyrotopics.shares.hyperpriors import Priors


@dataclass(frozen=True)
class ToT(DirichletModel):
    """Topics over Time (Wang and McCallum, 2006): LDA in which each token also draws a time.

        alpha[k]   ~ Gamma(1, scale alpha_scale)
        psi[k]     ~ LogNormal(0, 1.5)               (2,); Wang and McCallum match moments
        eta        ~ Gamma(1, scale 0.1)
        phi[k]     ~ Dirichlet(eta)                  (V,) for each topic
        theta[d]   ~ Dirichlet(alpha)                (K,) for each document
        z[d, n]    ~ Categorical(theta[d])           for each token
        word[d, n] ~ Categorical(phi[z[d, n]])
        time[d, n] ~ Beta(psi[z[d, n]])              its density to the power `time_weight`

    Every token is given its document's own time, scaled into (0, 1). The periods play no part in
    the fit.

    Args:
        num_topics: K.
        time_weight: it is 1 in the paper, where time can outweigh the words and make topics that
            are only eras. The default is one over the mean length, so a date counts about once.
        alpha: fixes every `alpha[k]` at this value.
        alpha_scale: the scale of alpha's prior; None learns it, under LogNormal(log 0.1, 1.5).
        eta: fixes eta. With over 100 topics, a learned one stays above a floor of up to 0.01.
        keywords: names topics by a few words each, as in `{"trade": ["tariff", "export"]}`. Those
            words get pseudo-counts in the prior of phi, and the other topics stay free.
    """

    _: KW_ONLY
    time_weight: float | None = None

    over_time: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time_weight is not None:
            check_positive("time_weight", self.time_weight)

    @classmethod
    def paper(cls, num_topics: int = 50, **options: Any) -> Self:
        """The untempered model, with the fixed priors of `LDA.paper`. `options` replace any."""
        check_count("num_topics", num_topics, least=2)
        settings: dict[str, Any] = {"alpha": 50 / num_topics, "eta": 0.1, "time_weight": 1.0}
        settings["reruns"] = 0
        return cls(num_topics, **settings | options)

    def priors(self, corpus: Corpus) -> Priors:
        weight = self.time_weight or 1 / float(corpus.lengths.mean())
        return replace(super().priors(corpus), time_weight=weight)

    def inputs(self, corpus: Corpus) -> list[np.ndarray]:
        return [corpus.dates.timestamps.astype(np.int64)] if corpus.dates else []

    def build(self, corpus: Corpus) -> "ToTProgram":
        return ToTProgram(self, corpus)


class ToTProgram(DirichletProgram):
    def __init__(self, options: ToT, corpus: Corpus) -> None:
        assert corpus.dates is not None
        ends = time_range(corpus)
        super().__init__(options, corpus, {"time": scaled_times(corpus.dates, ends)})
        self.time_weight = cast(float, self.priors.time_weight)
        self.time_range = ends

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
        prior = self.log_normal(0, hyperpriors.PSI_LOG_SD)
        psi = pyro.sample("psi", prior.expand([size, 2]).to_event(2))
        eta = self.eta_estimate()
        if priors.eta is None:
            eta = pyro.sample("eta", self.eta_prior())
        with pyro.plate("topics", self.num_topics, device=str(self.device)):
            # Not in the paper: the seeds, which are the pseudo-counts of any keywords.
            concentration = (eta + self.seeds).expand(-1, self.num_words)
            phi = pyro.sample("phi", dist.Dirichlet(concentration, validate_args=False))
        with batch.plate():
            theta = pyro.sample("theta", dist.Dirichlet(alpha, validate_args=False))
            # With z summed out, a token has the sum over k of theta * Beta(time) ** weight * phi.
            # That is split into a factor for its time, and one for its word given the time.
            log_density = self.time_weight * time_log_density(batch.extras["time"], psi)
            joint = theta.log() + log_density
            pyro.factor("times", batch.lengths * joint.logsumexp(-1))
            pyro.sample("words", BagOfWords(joint.softmax(-1), phi, batch.lengths), obs=batch.words)
        # --8<-- [end:model]

    def guide(self, batch: Batch) -> None:
        """LogNormals for alpha, its scale and psi, a point for phi, and local steps for theta.

        This guide is not in the paper. The steps are those of collapsed variational Bayes (CVB0).
        """
        self.register()
        sites = {}
        for name, guide in self.guides.items():
            loc, scale = guide()
            posterior = self.above_floor(name, dist.LogNormal(loc, scale))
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

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"time_range": self.time_range}

    def kernels(self) -> dict[str, Any]:
        from pyrotopics.inference.mcmc.times import TimeGibbsKernel

        return {"gibbs": TimeGibbsKernel}
