"""What LDA, UTM, CUTM and ToT share, apart from their sample sites."""

import copy
import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from pyro.distributions import Exponential, LogNormal, TransformedDistribution
from pyro.distributions.transforms import AffineTransform
from torch import Tensor, nn

from pyrotopics import formulas
from pyrotopics.checks import check_choice, check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import SVI, Method
from pyrotopics.inference.protocol import Program, TopicModel, changed_model
from pyrotopics.models.keywords import checked, keywords_in
from pyrotopics.nn.guides import MeanField
from pyrotopics.posterior.keywords import Keywords
from pyrotopics.posterior.parameters import Hyperparameters
from pyrotopics.posterior.posterior import MIN_DRAWS
from pyrotopics.reruns.quick_fit import SideInformation
from pyrotopics.runtime.isolation import own_random_state
from pyrotopics.shares import hyperpriors
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.dirichlet import DirichletShares
from pyrotopics.shares.features import CorpusFeatures, features_of
from pyrotopics.shares.hyperpriors import Priors
from pyrotopics.shares.vector_clusters import VECTOR_TOKENS

if TYPE_CHECKING:
    from pyrotopics.inference.mcmc.base import Kernel

# The methods that a subclass may override and still be sampled by its parent's kernels.
_NOT_THE_MODEL = {"guide", "initialise", "warm_start", "parameter_groups", "shuffle", "estimates"}
_LOCAL_STEPS = 10
_MIN_ALPHA_TOTAL = 0.75  # of 500 topics or more, over the square root of the tokens in a document
_GUIDE_ETA = 0.1
_SMOOTHING = 0.06
_MIN_ETA = 0.01


class Derived(NamedTuple):
    """What a model works out from a corpus before it is fitted."""

    corpus: Corpus
    features: CorpusFeatures | None
    keywords: Keywords | None


@dataclass(frozen=True)
class DirichletModel(TopicModel):
    """A model with Dirichlet topics, and shares that come from a Dirichlet."""

    _: KW_ONLY
    alpha: float | None = None
    alpha_scale: float | None = hyperpriors.TYPICAL_ALPHA_SCALE
    eta: float | None = None
    keywords: Mapping[str, Iterable[str]] | None = field(default=None, hash=False)

    methods: ClassVar[tuple[str, ...]] = ("gibbs", "svi")
    _derived: ClassVar[Derived | None] = None  # a prepared model has its own

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("alpha", "alpha_scale", "eta"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        is_scale_chosen = self.alpha_scale not in (None, hyperpriors.TYPICAL_ALPHA_SCALE)
        if self.alpha is not None and is_scale_chosen:
            raise ValueError("alpha_scale is the prior of a learned alpha: set one or the other.")
        if self.keywords is not None:
            object.__setattr__(self, "keywords", checked(self.keywords, self.num_topics))

    def priors(self, corpus: Corpus) -> Priors:
        """This model's place in the family, without its keywords and features."""
        scale = self.alpha_scale
        if self.alpha is not None:  # a fixed alpha has no scale to learn
            scale = hyperpriors.TYPICAL_ALPHA_SCALE
        priors = Priors(self.num_topics, None, self.alpha, scale, self.eta)
        if self.num_topics <= hyperpriors.MANY_TOPICS:
            return priors
        # Many topics drive a learned eta so low that they fit their own tokens and little else.
        tokens_in_a_cell = corpus.lengths.sum() / (self.num_topics * len(corpus.vocabulary))
        # And a small topic's alpha would fall with its size, until no document used it.
        least = _MIN_ALPHA_TOTAL * math.sqrt(corpus.lengths.mean()) / max(self.num_topics, 500)
        return replace(priors, min_eta=min(_MIN_ETA, float(tokens_in_a_cell) / 10), min_alpha=least)

    def features(self, corpus: Corpus) -> CorpusFeatures | None:
        """What enters the prior of each document's shares, in a model that takes any."""
        return None

    def derived(self, corpus: Corpus) -> Derived:
        if self._derived is not None and self._derived.corpus is corpus:
            return self._derived
        keywords = keywords_in(corpus, self.keywords, self.num_topics) if self.keywords else None
        return Derived(corpus, self.features(corpus), keywords)

    def usable_methods(self, corpus: Corpus) -> tuple[str, ...]:
        if type(self).build.__module__.startswith(f"{__package__}."):  # a built-in program
            return self.methods
        with own_random_state():
            program = self.build(corpus)
        if isinstance(program, DirichletProgram):
            return ("svi",) if program.is_changed else self.methods
        return ("svi",) if type(program).kernel is Program.kernel else self.methods

    def prepared(self, corpus: Corpus) -> Self:
        return self._with(self.derived(corpus))

    def with_features(self, corpus: Corpus, features: CorpusFeatures | None) -> Self:
        """The prepared model, with these features in place of those that it would work out."""
        return self._with(self.derived(corpus)._replace(features=features))

    def _with(self, derived: Derived) -> Self:
        model = copy.copy(self)
        object.__setattr__(model, "_derived", derived)
        return model

    def side_information(self, corpus: Corpus) -> SideInformation:
        _, features, keywords = self.derived(corpus)
        seeds = sp.csr_matrix(keywords.counts) if keywords else None
        return SideInformation(seeds, features.coordinates if features else None)

    def memory(self, corpus: Corpus, method: Method) -> int:
        if isinstance(method, SVI):
            return super().memory(corpus, method)
        tokens = int(corpus.lengths.sum())
        # Few pairs of topic and word are in use. Each draw of one is kept, and then copied.
        cells = min(self.num_topics * len(corpus.vocabulary), tokens // 20)
        visits = 16 * min(tokens, 2**23)  # the order of an interleaved sweep
        return super().memory(corpus, method) + 8 * tokens + visits + 24 * MIN_DRAWS * cells


@dataclass(frozen=True)
class RegressionModel(DirichletModel):
    """A model in which covariates and document vectors can enter the prior of the shares."""

    _: KW_ONLY
    covariates: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariates is not None:
            formulas.check(self.covariates)

    def features(self, corpus: Corpus) -> CorpusFeatures | None:
        """Vectors may lead unless the user has said something of alpha or of the topics."""
        has_default_alpha = (
            self.alpha is None
            and self.alpha_scale == type(self).alpha_scale
            and not self.priors(corpus).markov
        )
        may_lead = has_default_alpha and not self.keywords
        return features_of(corpus, self.covariates, self.num_topics, may_lead)

    def inputs(self, corpus: Corpus) -> list[np.ndarray]:
        return [features.values] if (features := self.derived(corpus).features) else []


class DirichletProgram(Program):
    """The parameters of the guide, and the estimates that they give.

    SVI on these programs finds a penalised point estimate of the topics. Their guide is a Delta
    with `phi_penalty`, and eta is held fixed, so the loss is no bound on the evidence.

    Attributes:
        word_logits: the point estimate of phi, (V, K).
        guides: for each other global site but eta, the mean and scale of its Normal or LogNormal.
        seeds: the keywords' pseudo-counts, (K, V), or a zero.
    """

    can_replay = True
    seeds: Tensor
    frequency: Tensor

    def __init__(
        self, options: DirichletModel, corpus: Corpus, extras: dict[str, np.ndarray] | None = None
    ) -> None:
        priors, (_, features, keywords) = options.priors(corpus), options.derived(corpus)
        if features:
            extras = {"features": features.values}
            if features.recipe.vectors_lead:
                scale = hyperpriors.TYPICAL_ALPHA_SCALE  # not learned, as there is no alpha to fit
                priors = replace(priors, alpha=VECTOR_TOKENS, alpha_scale=scale, vectors_lead=True)
            else:
                priors = replace(priors, num_features=features.values.shape[1])
        if keywords:
            priors = replace(priors, seeds=sp.csr_matrix(keywords.counts))
        super().__init__(corpus, priors.num_topics, extras)
        self.priors, self.keywords, self.features = priors, keywords, features and features.recipe
        self.site_dims = {n: dims for n, dims in priors.site_dims.items() if n != "eta"}
        self.default_svi = SVI(
            batch_size=int(np.clip(len(corpus) // 30, 256, 2048)), learning_rate=0.15
        )
        frequency = torch.tensor(corpus.period_counts.sum(0).A1).float()
        seeds = np.zeros((1, 1)) if priors.seeds is None else priors.seeds.toarray()
        self.register_buffer("frequency", frequency, persistent=False)
        self.register_buffer("seeds", torch.tensor(seeds).float(), persistent=False)
        noise = 0.3 * torch.randn(self.num_words, self.num_topics)
        start = (frequency[:, None] + 1 + self.num_topics * self.seeds.T).log()
        self.word_logits = nn.Parameter(start + noise)

        alpha_shape = priors.alpha_shape if priors.num_periods else (self.num_topics,)
        starts = {
            "alpha_scale": (math.log(hyperpriors.TYPICAL_ALPHA_SCALE), ()),
            "alpha_link": (hyperpriors.LINK_LOG_MEAN, ()),
            "alpha": (math.log(0.2), alpha_shape),
            "confusability_link": (hyperpriors.LINK_LOG_MEAN, ()),
            "feature_scale": (math.log(hyperpriors.START_FEATURE_SCALE), (priors.num_features,)),
            "coefficients": (0, (priors.num_features, self.num_topics)),
            "psi": (0, (self.num_topics, 2)),
        }
        self.guides: Any = nn.ModuleDict(
            {name: MeanField(*start) for name, start in starts.items() if name in self.site_dims}
        )

    @abstractmethod
    def kernels(self) -> dict[str, type["Kernel"]]:
        """The model's samplers by name. They are imported here, since numba is slow to import."""

    @property
    def is_changed(self) -> bool:
        """Whether anything that `model` may depend on differs from the class that has `kernels`."""
        classes = type(self).__mro__
        place = next(n for n, kind in enumerate(classes) if "kernels" in vars(kind))
        names = {name for holder in (self, *classes[:place]) for name in vars(holder)}
        return any(callable(getattr(classes[place], name, None)) for name in names - _NOT_THE_MODEL)

    def kernel(self, name: str = "gibbs", **options: Any) -> "Kernel":
        check_choice("This model's kernel", name, self.kernels())
        if self.is_changed:
            raise ValueError(changed_model(name))
        return self.kernels()[name](self.priors, self.num_words, self.documents.extras, **options)

    def log_normal(self, mean: float, sd: float) -> LogNormal:
        """On the program's device, with no copy from the host, which a CUDA graph cannot hold."""
        return LogNormal(self.constant(mean), self.constant(sd))

    def scale_prior(self) -> LogNormal:
        """The prior of alpha's scale, where that is learned."""
        return self.log_normal(math.log(hyperpriors.TYPICAL_ALPHA_SCALE), hyperpriors.SCALE_LOG_SD)

    def link_prior(self) -> LogNormal:
        """The prior of the strength of a Markov link."""
        return self.log_normal(hyperpriors.LINK_LOG_MEAN, hyperpriors.LINK_LOG_SD)

    def eta_prior(self) -> Any:
        return self.above_floor("eta", Exponential(self.constant(hyperpriors.ETA_RATE)))

    def above_floor(self, site: str, distribution: Any) -> Any:
        """Shifted to begin at the floor that this site has with many topics."""
        if not (least := self._floor(site)):
            return distribution
        return TransformedDistribution(distribution, AffineTransform(least, 1.0))

    def _floor(self, site: str) -> float:
        return {"eta": self.priors.min_eta, "alpha": self.priors.min_alpha}.get(site, 0.0)

    def eta_estimate(self) -> Tensor:
        """A point estimate of phi says nothing of eta, so the guide holds it at its prior mean."""
        if "eta" in self.replaced_priors:
            return self.replaced_prior("eta").mean
        return self.constant(self.priors.eta or _GUIDE_ETA)

    def log_phi(self) -> Tensor:
        return (self.word_logits - self.word_logits.logsumexp(0)).T

    def phi_penalty(self, log_phi: Tensor) -> Tensor:
        """What the guide adds to the ELBO's loss, so that one point can stand in for phi.

        The first term makes the point the mode in the softmax basis. The second is minus the
        entropy of each word's topic, for each token. A point gives every word to few topics, while
        the posterior mean spreads it over those that could explain it, and predicts better.
        """
        log_topic = log_phi.log_softmax(0)
        entropy = -(log_topic.exp() * log_topic).sum(0) @ self.frequency
        return -log_phi.sum() - _SMOOTHING * entropy

    def theta_concentration(self, sites: dict[str, Tensor], phi: Tensor, batch: Batch) -> Tensor:
        """Of the guide's Dirichlet for each document. No gradient passes through it."""
        return self._share_prior_at(sites).draw_concentration(batch, phi, _LOCAL_STEPS)

    def by_period(self, alpha: Tensor) -> Tensor:
        """alpha as (periods, K). `Predictive` hands it back with one more axis."""
        return alpha.squeeze(0).expand(self.num_periods, self.num_topics)

    def topics(self) -> Tensor:
        return self.log_phi().exp()

    def share_prior(self) -> DirichletShares:
        return self._share_prior_at({name: self._mean(name) for name in self.guides})

    def parts(self) -> dict[str, Any]:
        eta = float(self.eta_estimate()) if "eta" in self.replaced_priors else self.priors.eta
        scalars = Hyperparameters(eta=eta or _GUIDE_ETA)
        parts = {"hyperparameters": scalars, "features": self.features, "keywords": self.keywords}
        return super().parts() | parts

    def initialise(self, counts: Tensor, shares: Tensor) -> None:
        self.word_logits.copy_(counts.log().T)

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        """A coefficient adds up with many others, and so takes smaller steps."""
        rates = {"coefficients": 0.3 / math.sqrt(4 + self.priors.num_features)}
        guides = [(list(g.parameters()), rates.get(name, 0.3)) for name, g in self.guides.items()]
        return [([self.word_logits], 1.0), *guides]

    def _mean(self, site: str) -> Tensor:
        guide = self.guides[site]
        return guide.loc if site == "coefficients" else guide.log_normal_mean() + self._floor(site)

    def _share_prior_at(self, sites: dict[str, Tensor]) -> DirichletShares:
        alpha = sites["alpha"] if self.priors.alpha is None else self.constant(self.priors.alpha)
        weight = self.priors.time_weight
        coefficients = sites.get("coefficients")
        if self.priors.vectors_lead:
            coefficients = torch.eye(self.num_topics, device=self.device)
        return DirichletShares(
            self.by_period(alpha),
            sites.get("confusability"),
            coefficients,
            sites.get("psi"),
            None if weight is None else self.constant(weight),
        )
