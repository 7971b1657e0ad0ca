"""The priors of LDA, UTM, CUTM and ToT, as both their Pyro programs and their kernels read them."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

# eta is Gamma(1, rate), with a mean of 0.1.
ETA_RATE = 10.0
MANY_TOPICS = 100  # past which eta and alpha have floors, and a chain is longer
TYPICAL_ALPHA_SCALE = 0.1

# The log of a Markov link's strength, and of a learned scale, is Normal.
LINK_LOG_MEAN = math.log(200)
LINK_LOG_SD = 1.5
SCALE_LOG_SD = 1.5

# So is the log of the scale of a feature's coefficients, and of each parameter of ToT's Betas.
FEATURE_LOG_MEAN = math.log(0.1)
FEATURE_LOG_SD = 1.5
START_FEATURE_SCALE = 0.3
PSI_LOG_SD = 1.5


@dataclass(frozen=True)
class Priors:
    """One model of the family. None marks a value that is learned.

    Attributes:
        num_topics: K.
        num_periods: T, or None if one alpha serves all periods.
        alpha: a fixed concentration for every topic and period.
        alpha_scale: the scale of alpha's Gamma(1, scale) prior.
        eta: the concentration of a topic's words.
        markov: whether a period's alpha, and B, depend on those of the period before.
        mixing: the Dirichlet prior of B's rows, (K, K), for a model that has B.
        num_features: how many covariates enter the prior of a document's shares.
        vectors_lead: whether the features are instead log memberships in K clusters of vectors,
            whose coefficients are fixed at the identity matrix.
        seeds: pseudo-counts of keywords, which add to eta, as a sparse (K, V).
        time_weight: the power of the density of a token's time, in a model that has one.
        min_eta: where the prior of a learned eta begins.
        min_alpha: the same for alpha, in a model that has one alpha for all periods.
    """

    num_topics: int
    num_periods: int | None
    alpha: float | None
    alpha_scale: float | None
    eta: float | None
    markov: bool = False
    mixing: np.ndarray | None = None
    num_features: int = 0
    seeds: sp.csr_matrix | None = None
    time_weight: float | None = None
    min_eta: float = 0.0
    min_alpha: float = 0.0
    vectors_lead: bool = False

    @property
    def alpha_shape(self) -> tuple[int, int]:
        return self.num_periods or 1, self.num_topics

    @property
    def site_dims(self) -> dict[str, tuple[str, ...]]:
        """The model's latent global sites but phi, with the names of their axes."""
        has_mixing = self.mixing is not None
        sites = [
            ("alpha", ("period", "topic") if self.num_periods else ("topic",), self.alpha is None),
            ("alpha_scale", (), self.alpha_scale is None),
            ("alpha_link", (), self.markov),
            ("eta", (), self.eta is None),
            ("confusability", ("period", "source_topic", "topic"), has_mixing),
            ("confusability_link", (), has_mixing and self.markov),
            ("feature_scale", ("feature",), self.num_features > 0),
            ("coefficients", ("feature", "topic"), self.num_features > 0),
            ("psi", ("topic", "shape"), self.time_weight is not None),
        ]
        return {name: dims for name, dims, is_latent in sites if is_latent}
