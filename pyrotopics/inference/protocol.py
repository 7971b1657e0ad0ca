"""What `fit` needs of a model. The built-in models and a user's own are written the same way."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyro
import torch
import xarray as xr
from numpy.typing import ArrayLike
from pyro import poutine
from pyro.poutine.util import prune_subsample_sites
from torch import Tensor, nn

from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import SVI, Method
from pyrotopics.inference.replaced_priors import ReplacedPriors
from pyrotopics.posterior.attention import Attention
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.reruns.quick_fit import SideInformation
from pyrotopics.runtime.isolation import own_random_state
from pyrotopics.runtime.run import Run
from pyrotopics.shares.batch import Batch, Documents
from pyrotopics.shares.prior import SharePrior, infer_shares

if TYPE_CHECKING:
    from pyrotopics.inference.mcmc.base import Kernel

MAX_TOPICS = 5000

_serial_numbers = itertools.count()


@dataclass(frozen=True)
class TopicModel(ABC):
    """The description of a model: a frozen dataclass of hyperparameters that builds a `Program`.

    Args:
        num_topics: K.
        training: the settings that `fit` uses when it is given no method, as set by `.paper()`.
        reruns: the number that `fit` uses when it is given none. `.paper()` sets it to 0.

    Attributes:
        methods: the names of the methods that fit the model, the best one first.
        over_time: whether the model needs at least two periods.
        changing_words: whether each period has its own word distributions.
    """

    num_topics: int
    _: KW_ONLY
    training: Method | None = field(default=None, repr=False)
    reruns: int | None = field(default=None, repr=False, compare=False)

    methods: ClassVar[tuple[str, ...]] = ("svi",)
    over_time: ClassVar[bool] = False
    changing_words: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_count("num_topics", self.num_topics, least=2, most=MAX_TOPICS)
        if not isinstance(self.training, Method | None):
            raise TypeError(f"training must be settings such as pt.SVI(), not {self.training!r}.")

    @abstractmethod
    def build(self, corpus: Corpus) -> "Program":
        """An untrained Pyro program for `corpus`."""

    def usable_methods(self, corpus: Corpus) -> tuple[str, ...]:
        """Those of `methods` that are right for the program which `build` returns."""
        return self.methods

    def prepared(self, corpus: Corpus) -> Self:
        """The same model, which has worked out what all chains on this corpus need."""
        return self

    def side_information(self, corpus: Corpus) -> SideInformation:
        """What the reruns should know besides the words."""
        return SideInformation()

    def inputs(self, corpus: Corpus) -> list[np.ndarray]:
        """What the model reads besides words, periods and links. A checkpoint is held to it."""
        return []

    def memory(self, corpus: Corpus, method: Method) -> int:
        """About how many bytes one chain's parameters and working copies take."""
        periods = len(corpus.timeline) if self.changing_words else 1
        return 4 * 10 * periods * self.num_topics * len(corpus.vocabulary)


class Program(nn.Module, ABC):
    """A Pyro model and guide for one corpus, with their parameters.

    A subclass writes `model`, `guide`, `topics` and `share_prior`. The rest is optional.

    Attributes:
        num_topics, num_words, num_periods: K, V and T.
        site_dims: the guide's global sites that go to ArviZ, with a name for each axis. Axes
            named "topic" or "source_topic" follow the fit's numbering of topics, and "period",
            "source_period" and "word" get their labels.
        default_svi: the settings for whatever the user leaves open.
        topic_order: in `Fit.program`, the fit's topic k is the program's `topic_order[k]`.
        can_replay: whether a GPU may replay a step as a CUDA graph. The step must then run the
            same operations for every batch of one shape, and ignore cells whose count is zero.
    """

    default_svi: SVI = SVI(batch_size=256, learning_rate=0.01)
    can_replay = False
    _anchor: Tensor

    def __init__(
        self, corpus: Corpus, num_topics: int, extras: dict[str, np.ndarray] | None = None
    ) -> None:
        super().__init__()
        self.num_topics = int(num_topics)
        self.num_words = len(corpus.vocabulary)
        self.num_periods = len(corpus.timeline)
        self.documents = Documents(corpus.counts, corpus.period_index, extras, corpus.lengths)
        self.site_dims: dict[str, tuple[str, ...]] = {}
        self.uses_param_store = True
        self.topic_order = np.arange(self.num_topics)
        self.replaced_priors: dict[str, Callable[[], Any]] = {}
        self._own_rows: np.ndarray | None = None
        self._name = f"{type(self).__name__}{next(_serial_numbers)}"
        self.register_buffer("_anchor", torch.zeros(()), persistent=False)

    @abstractmethod
    def model(self, batch: Batch) -> None:
        """The generative process, ending in a `BagOfWords` site that observes `batch.words`."""

    @abstractmethod
    def guide(self, batch: Batch) -> None:
        """The variational posterior. Every site must be reparameterised."""

    @abstractmethod
    def topics(self) -> Tensor:
        """The fitted word distributions: (K, V), or (periods, K, V) if they change."""

    @abstractmethod
    def share_prior(self) -> SharePrior:
        """The fitted prior of the shares, under which those of any document are inferred."""

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    def batch(self, indices: ArrayLike | None = None) -> Batch:
        """The documents in these rows of the corpus; by default all of them."""
        return self.documents.batch(self.rows(indices), self.device)

    def rows(self, indices: ArrayLike | None) -> np.ndarray:
        """The argument of `batch`, checked."""
        size = len(self.documents)
        rows = np.arange(size) if indices is None else torch.as_tensor(indices).cpu().numpy()
        if rows.ndim != 1 or rows.dtype.kind != "i" or rows.min() < 0 or rows.max() >= size:
            raise ValueError(f"indices must be a list of row numbers from 0 to {size - 1}.")
        return rows.astype(np.int64) if self._own_rows is None else self._own_rows[rows]

    def hand_over(self, document_order: np.ndarray, topic_order: np.ndarray) -> None:
        """Prepare for use outside `fit`, which built it on the user's rows `document_order`."""
        self._own_rows, self.topic_order = document_order.argsort(), topic_order
        self.uses_param_store = True

    def set_prior(self, site: str, prior: Callable[[], Any]) -> None:
        """Give a global site of `model` another prior, with the same support.

        `prior` is a function such as `lambda: dist.Gamma(2.0, 5.0)`, so that its tensors are made
        on the program's device. Its distribution is broadcast to the shape of the site. A program
        with a replaced prior has no kernel, and is fitted by SVI.
        """
        if isinstance(prior, torch.distributions.Distribution) or not callable(prior):
            raise TypeError("prior must be a function, as in lambda: dist.Gamma(2.0, 5.0).")
        check_choice("The site of a prior", site, self._global_sites())
        if not self.replaced_priors:
            handler = ReplacedPriors(self.replaced_priors, self.replaced_prior)
            self.model = handler(self.model)  # type: ignore[method-assign]
        self.replaced_priors[site], self.can_replay = prior, False

    def replaced_prior(self, site: str) -> Any:
        """The distribution that `set_prior` gave this site."""
        with torch.device(self.device):
            return self.replaced_priors[site]()

    def _global_sites(self) -> list[str]:
        with own_random_state(), torch.no_grad(), pyro.get_param_store().scope():
            trace = prune_subsample_sites(poutine.trace(self.model).get_trace(self.batch([0])))
        plates = {name: trace.nodes[name]["cond_indep_stack"] for name in trace.stochastic_nodes}
        return [name for name, own in plates.items() if all(p.name != "documents" for p in own)]

    def register(self) -> None:
        """Show the parameters to Pyro's optimisers. Call this first in `model` and `guide`.

        Each program has a name of its own, so two of them never share parameters.
        """
        if self.uses_param_store:
            pyro.module(self._name, self)

    def kernel(self, name: str = "gibbs", **options: Any) -> "Kernel":
        """A kernel for `pyro.infer.MCMC`, for a model that has a sampler of that name."""
        raise ValueError(f"This model has no {name!r} kernel.")

    def initialise(self, counts: Tensor, shares: Tensor) -> None:
        """Move the parameters to the consensus of the reruns. `fit` calls this once, before SVI.

        Args:
            counts: each topic's smoothed word counts in the corpus, (K, V).
            shares: each topic's mean share of each period, (periods, K).
        """

    def warm_start(self, corpus: Corpus, rng: np.random.Generator, threads: int) -> None:
        """Find a starting point otherwise: without reruns, or if there is no `initialise`."""

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        """The parameters to train, in groups, each with its multiple of the learning rate."""
        return [(list(self.parameters()), 1.0)]

    def constant(self, value: float) -> Tensor:
        """A scalar on the program's device."""
        return self._anchor.new_full((), value)

    def shuffle(self, rows: np.ndarray, batch_size: int, rng: np.random.Generator) -> np.ndarray:
        """The order in which an epoch visits `rows`."""
        return rng.permutation(rows)

    def after_step(self, gather: Callable[[Tensor], Tensor] = lambda values: values) -> None:
        """Update any training state that is not a parameter. Keep such state in buffers.

        When several processes share a batch, `gather` turns a value for each document that this
        process saw into one for each document of the whole batch.
        """

    def exact_draws(self, corpus: Corpus, run: Run) -> Posterior | None:
        """After SVI, a Markov chain whose draws replace those of a guide that is biased."""
        return None

    def infer_shares(self, prior: SharePrior, topics: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The shares of the corpus's own documents, of which a program may know more than words."""
        return infer_shares(prior, topics, self.documents)

    def estimates(self) -> xr.Dataset:
        """Further results to keep in the fit, with axes named as in `site_dims`.

        An "attention" by (period, topic, source_period, source_topic) gives the fit its lineage.
        """
        return xr.Dataset()

    def parts(self) -> dict[str, Any]:
        """The optional fields of the `Posterior`. By default they come from `estimates`."""
        extras = self.estimates()
        if "attention" not in extras:
            return {"extras": extras}
        citations = int(extras.get("num_citations_used", 0))
        attention = Attention.from_periods(extras["attention"].values, citations)
        return {"attention": attention, "extras": extras.drop_vars("attention")}


def changed_model(method: str) -> str:
    """Why a sampler is refused."""
    return (
        f"The {method!r} kernel was derived for the built-in model, and this program changes that "
        "model. Its draws would ignore the change. Use method='svi', or give program.model to "
        "pyro.infer.NUTS."
    )
