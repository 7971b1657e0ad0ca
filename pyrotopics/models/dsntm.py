"""The Dynamic Structured Neural Topic Model. Equation numbers are those of its paper.

The networks are in `nn/attention.py` (Eq. 13 to 22) and `nn/encoders.py` (Eq. 25 and 26), and the
likelihood of citations is in `distributions/citations.py` (Eq. 28 to 33). SVI maximises the ELBO
of the model and guide below. In the published form that is Eq. 27, or with citations Eq. 34 and 35,
except that no gradient reaches the cited documents. By default it has points for some sites, and
two penalties, and is then no bound on the evidence.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.distributions.citations import Citations
from pyrotopics.distributions.precision_normal import PrecisionNormal
from pyrotopics.distributions.random_walk import RandomWalk, normal_path
from pyrotopics.inference.methods import SVI, Method
from pyrotopics.messages import option, warn
from pyrotopics.models.logistic_normal import DynamicProgram
from pyrotopics.models.options import EMBEDDED_STEP_VARIANCE, DynamicModel, EmbeddedModel
from pyrotopics.nn.attention import LinearRecurrence, ParallelAttention, SelfAttention, TopicStates
from pyrotopics.posterior.attention import Attention
from pyrotopics.posterior.parameters import FUTURE_STEPS
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.linked import Links
from pyrotopics.shares.prior import SharePrior

_PUBLISHED_HEADS = 10
_HEADS, _STATE_SIZE = 4, 128  # by default
_MAX_UNWINDOWED, _WINDOW = 60, 24  # periods


@dataclass(frozen=True)
class DSNTM(DynamicModel, EmbeddedModel):
    """The Dynamic Structured Neural Topic Model (Miyamoto et al., 2023).

        origin[k]   ~ Normal(0, I)                        (L,) for each topic
        alpha[t, k] ~ Normal(alpha[t - 1, k], sigma^2)    the first around origin[k]
        beta[t, k]  = softmax(rho @ alpha[t, k])          (V,)
        eta[t]      ~ Normal(eta[t - 1], delta^2)         (K,); the first is Normal(0, I)
        logits[d]   ~ Normal(eta[t_d], Sigma)             theta[d] = softmax(logits[d])
        words[d]    ~ Multinomial(theta[d] @ beta[t_d])
        for each reference of document d:
            topic                       ~ Categorical(theta[d])
            source_period, source_topic ~ Categorical(attention[t_d, topic])
            cited                       ~ that period's documents, by their theta[source_topic]

    The attention is that of the guide, which computes each topic from all earlier ones. The
    published form has no origin, so its first alpha is Normal(0, I), and it fixes rho, sigma,
    delta and Sigma = gamma^2 I. By default those four are learned, sigma under a firm prior, and
    the guides are lighter ones, which `guide` marks. Two penalties are added: `separation` keeps
    the topics apart, and `anchoring` keeps words from passing between them. A reward on its
    entropy keeps the attention from saturating.

    Args:
        num_topics: K.
        citations: whether citations are observed. None uses them if the corpus has any that go
            back to an earlier period; no others can be used.
        attention: False puts a K x K linear map in its place, and leaves out the citations.
        window: how many earlier periods a topic attends to, which the paper does not limit.
            Older citations are left out. By default all, or 24 if there are over 60 periods.
        embeddings, embedding_size, train_embeddings: rho; see `EmbeddedModel`.
        topic_variance, trend_variance, anchoring: see `DynamicModel`.
        share_variance, separation, warm_start, published: see `LogisticNormalModel`.
    """

    _: KW_ONLY
    citations: bool | None = None
    attention: bool = True
    window: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("citations", self.citations, (None, True, False))
        check_choice("attention", self.attention, (True, False))
        if self.window is not None:
            check_count("window", self.window)
        if (self.citations or self.window) and not self.attention:
            setting = "citations=True" if self.citations else "window"
            raise ValueError(f"{setting} needs attention=True. Leave one of them out.")

    @classmethod
    def paper(cls, num_topics: int = 20, **options: Any) -> Self:
        """The settings of Miyamoto et al. (2023). `options` replace any of them."""
        training = SVI(epochs=200, batch_size=512, learning_rate=6e-4)
        return cls._published(num_topics, {"training": training} | options)

    def build(self, corpus: Corpus) -> "DSNTMProgram":
        if self.attention and self.window is None and len(corpus.timeline) > _MAX_UNWINDOWED:
            warn(
                f"With {len(corpus.timeline):,} periods, a topic attends to the {_WINDOW} periods "
                "before it, and citations of older documents are left out. Choose with "
                f"{option('window')}."
            )
        return DSNTMProgram(self, corpus)

    def memory(self, corpus: Corpus, method: Method) -> int:
        heads = _PUBLISHED_HEADS if self.published else _HEADS
        sources = self.attention * len(corpus.timeline) * self.lags(corpus) * self.num_topics
        attention = sources * ((3 * heads + 6) * self.num_topics + 6 * _STATE_SIZE)
        links = len(self.usable_links(corpus))
        cache = 4 * len(corpus) * self.num_topics if links else 0  # with its restore points
        return super().memory(corpus, method) + 4 * (attention + cache + 8 * links)

    def lags(self, corpus: Corpus) -> int:
        """The window that is used."""
        periods = len(corpus.timeline)
        return min(self.window or (_WINDOW if periods > _MAX_UNWINDOWED else periods), periods - 1)

    def usable_links(self, corpus: Corpus) -> np.ndarray:
        """Rows of citing and cited document, for the citations that the model can explain."""
        if not self.attention or self.citations not in (None, True):
            return np.empty((0, 2), np.int64)
        citing, cited = corpus.period_index[corpus.links.T]
        is_usable = (citing > cited) & (citing - cited <= self.lags(corpus))
        if self.citations and not is_usable.any():
            raise ValueError(
                "citations=True needs citations of an earlier period in the window, and none of "
                f"this corpus's {len(citing):,} is one. Give it {option('references')} or shorter "
                "periods, or leave `citations` out."
            )
        return corpus.links[is_usable]

    def topic_guide(self, corpus: Corpus, size: int) -> TopicStates:
        """The network that gives alpha's posterior, for word vectors of this size."""
        has_documents = (corpus.periods["num_documents"] > 0).tolist()
        sizes = self.num_topics, size, size if self.published else _STATE_SIZE
        if not self.attention:
            return LinearRecurrence(len(has_documents), *sizes)  # Eq. 22
        if not self.published:
            return ParallelAttention(
                has_documents, *sizes, _HEADS, self.lags(corpus), is_extended=True
            )
        heads = max(number for number in range(1, _PUBLISHED_HEADS + 1) if size % number == 0)
        return SelfAttention(has_documents, *sizes, heads, self.lags(corpus), is_extended=False)


class DSNTMProgram(DynamicProgram):
    def __init__(self, options: DSNTM, corpus: Corpus) -> None:
        links, rho = options.usable_links(corpus), options.word_embeddings(corpus)
        start = torch.zeros(rho.vectors.shape[-1])
        alpha_guide = options.topic_guide(corpus, len(start))
        super().__init__(options, corpus, rho, alpha_guide, start, EMBEDDED_STEP_VARIANCE)
        self.links = Links(links, corpus, self.num_topics) if len(links) else None

    # --8<-- [start:model]
    def model(self, batch: Batch) -> None:
        self.register()
        sigma = self.topic_scale.sample("topic_scale")  # a site, unless it is fixed as in the paper
        delta, one = self.trend_scale.sample("trend_scale"), self.constant(1)
        first = self.start, one
        if not self.options.published:  # not in the paper
            origin = pyro.sample("origin", dist.Normal(self.start[None], one).to_event(3))
            first = origin.reshape(self.start.shape), sigma
        alpha = pyro.sample("alpha", RandomWalk(*first, sigma, self.num_periods))  # Eq. 5
        beta = self.batch_beta(alpha, batch)  # Eq. 6: `self.beta` of the batch's periods
        zero = one.new_zeros(self.num_topics)
        eta = pyro.sample("eta", RandomWalk(zero, one, delta, self.num_periods))  # Eq. 7
        with batch.plate():
            # The factor of the precision is I / gamma, unless it is learned.
            prior = PrecisionNormal(self.at_documents(eta, batch), self.share_precision())
            theta = pyro.sample("logits", prior).softmax(-1)  # Eq. 8
            words = BagOfWords(theta, beta, batch.lengths, batch.slot)
            pyro.sample("words", words, obs=batch.words)  # Eq. 9 and 10, z summed out as in Eq. 23
            if self.links:
                # Eq. 28 to 33. The cross-entropy of Eq. 36 over all pairs is this log probability
                # of the observed links, plus a term that is nearly constant.
                attention = self.from_guide("attention", alpha, batch, self.attention)
                cited = self.links.cache.citable()  # Eq. 31, and Eq. 32 within each period
                links = Citations(theta, batch.period, batch.extras["num_links"], attention, cited)
                pyro.sample("citations", links, obs=batch.extras["links"])
                if not self.options.published:  # not in the paper
                    pyro.factor("attention_prior", self.links.entropy(attention, batch))

        # Not in the paper. With its settings, all three are zero or absent.
        pyro.factor("parameter_prior", self.rho.log_prior() + self.share_precision.log_prior())
        mean_beta = self.mean_beta(alpha)
        if self.options.separation:
            pyro.factor("separation", self.separation(mean_beta))
        if self.anchoring_weight:
            pyro.factor("anchoring", self.anchoring(beta, mean_beta, batch))
        # --8<-- [end:model]

    def guide(self, batch: Batch) -> None:
        """Eq. 24: q(alpha) q(eta) q(theta | eta, words)."""
        self.register()
        self.topic_scale.guide("topic_scale")
        self.trend_scale.guide("trend_scale")
        if not self.options.published:  # not in the paper
            pyro.sample("origin", dist.Delta(self.origin, event_dim=3))
        # Eq. 13 and 15 to 21: state[t] = LayerNorm(state[t - 1] + attend(state[t - 1], state[:t])).
        # Not in the paper: by default `ParallelAttention` attends over sums of free innovations
        # instead, with 4 heads of 32, and its result is a departure from the origin.
        loc, log_scale, attention = self.alpha_guide()
        loc, scale = self.alpha_posterior(loc, log_scale)
        alpha = pyro.sample("alpha", dist.Normal(loc, scale).to_event(3))  # Eq. 14
        # Eq. 26: eta[t] is normal, with a mean and log scale that are linear in eta[t - 1] and in
        # an LSTM's state. Not in the paper: by default each has a free mean and scale.
        eta = pyro.sample("eta", normal_path(*self.eta_guide()))
        with batch.plate():
            references = []
            if self.links:
                self.keep_for_model("attention", alpha, batch, attention)
                references = [self.links.evidence(batch, attention)]
            # Eq. 25: a network on the words and eta. Not in the paper: by default a few fixed-point
            # steps, which also read the topics and the references.
            loc, scale = self.encode(batch, alpha, self.at_documents(eta, batch), *references)
            pyro.sample("logits", dist.Normal(loc, scale).to_event(1))
        if self.links:
            self.links.latest = batch.indices, loc.detach()

    def beta(self, alpha: Tensor) -> Tensor:
        return (alpha @ self.rho.vectors.T).softmax(-1)  # Eq. 6

    def attention(self) -> Tensor:
        """Eq. 18, by (period, topic, periods in between, source topic)."""
        return self.alpha_guide()[2]

    def batch(self, indices: ArrayLike | None = None) -> Batch:
        """The extras are "links", as `Citations` takes them, and each document's "num_links"."""
        batch = super().batch(indices)
        if not self.links:
            return batch
        return replace(batch, extras=self.links.of(self.rows(indices), self.device))

    def after_step(self, gather: Callable[[Tensor], Tensor] = lambda values: values) -> None:
        if self.links:
            self.links.update_cache(gather)

    def initialise(self, counts: Tensor, shares: Tensor) -> None:
        super().initialise(counts, shares)
        self.alpha_guide.initialise_from_topics(self.origin[0])
        if self.links:
            self.links.fill_cache(self.share_prior(), self.topics(), self.documents)

    def infer_shares(self, prior: SharePrior, topics: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Not in the paper: a fitted document is also known by its citations, both ways."""
        both = self.links.added_to(prior, self.attention()) if self.links else prior
        return super().infer_shares(both, topics)

    @torch.no_grad()
    def parts(self) -> dict[str, Any]:
        loc, log_scale, attention = self.alpha_guide(extra=FUTURE_STEPS)
        future = self.alpha_posterior(loc, log_scale)[0][self.num_periods :].cpu().numpy()
        parts, citations = super().parts(), self.links.count if self.links else 0
        parts["embeddings"] = replace(parts["embeddings"], future_topics=future)
        if attention is not None:
            power = float(self.links.power()) if self.links and not self.options.published else 1.0
            parts["attention"] = Attention(attention.cpu().numpy(), citations, power)
        return parts
