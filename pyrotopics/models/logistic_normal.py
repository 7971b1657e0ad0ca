"""What the programs of DTM, ETM, D-ETM and DSNTM share, apart from their sample sites.

That is the default guide for a document, the start, the learning rates and the estimates.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pyrotopics.corpus import Corpus
from pyrotopics.distributions.random_walk import normal_path
from pyrotopics.inference.methods import SVI
from pyrotopics.inference.protocol import Program
from pyrotopics.models.options import DynamicModel, LogisticNormalModel
from pyrotopics.models.warm_start import sample_start
from pyrotopics.nn.embeddings import WordEmbeddings
from pyrotopics.nn.encoders import Correction, PeriodEncoder, WordEncoder
from pyrotopics.nn.guides import TrendMeanField
from pyrotopics.nn.scales import SharePrecision, StepScale
from pyrotopics.ops import Evidence
from pyrotopics.posterior.parameters import Embeddings, Hyperparameters
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.logistic_normal import LogisticNormalShares, infer_batch_logits

_LEARNING_RATE = 0.015
_LOCAL_STEPS = 5
_ANCHORING = 20.0
_USUAL_MOVE = 0.003  # squared; beyond it the penalty grows only as the logarithm
_START_LOGIT_SCALE = 0.3  # between topics that start at random
_START_DRIFT_SCALE = 0.6  # near sqrt(1/2), the best mean-field scale where there are no data
_START_TREND_VARIANCE = 0.03
_PRIOR_WEIGHT = 0.5  # of the prior of sigma, against the walk's own steps
_MAX_LOGITS_IN_A_STEP = 2**18
_MIN_PERIODS_IN_A_BATCH = 3


class LogisticNormalProgram(Program):
    """A program in which a document's shares are the softmax of normal logits.

    Args:
        options: the model.
        corpus: the documents.
        rho: the word vectors; None if topics have a coordinate for each word.

    Attributes:
        origin: the point estimate of where the topics start, (1, K, size).
        share_precision: gives the factor of the logits' precision, which the paper fixes.
        encoder: the guide for a document's logits.
    """

    can_replay = True
    origin: nn.Parameter

    def __init__(self, options: LogisticNormalModel, corpus: Corpus, rho: Any) -> None:
        super().__init__(corpus, options.num_topics)
        self.options, self.rho, self.num_tokens = options, rho, int(corpus.lengths.sum())
        self.gain = rho.length if rho else 1.0
        self.share_precision = SharePrecision(self.num_topics, options.share_variance)
        self.encoder = (
            WordEncoder(self.num_words, self.num_topics, reads_eta=options.over_time)
            if options.published
            else Correction()
        )
        self.default_svi = SVI(batch_size=options.batch_size(corpus), learning_rate=_LEARNING_RATE)
        self._from_guide: dict[str, tuple[Tensor, Batch, Any]] = {}

    @abstractmethod
    def beta(self, alpha: Tensor) -> Tensor:
        """Word probabilities (..., K, V) from the topics' coordinates (..., K, size)."""

    @abstractmethod
    def alpha_mean(self) -> Tensor:
        """The posterior mean of alpha, (periods, K, size) or (1, K, size)."""

    @abstractmethod
    def eta_mean(self) -> Tensor:
        """The posterior mean of eta, (periods, K)."""

    def random_origin(self, mean: Tensor) -> nn.Parameter:
        noise = torch.randn(1, self.num_topics, len(mean))
        return nn.Parameter(mean + _START_LOGIT_SCALE / self.gain * noise)

    def batch_beta(self, alpha: Tensor, batch: Batch) -> Tensor:
        """beta of `batch.periods`, or of all periods alike, in the layout that is fastest."""

        def compute() -> Tensor:
            paths = alpha.reshape(-1, *alpha.shape[-2:])
            present = paths.index_select(0, batch.periods) if len(paths) > 1 else paths
            return self.beta(present).mT.contiguous().mT

        return self.from_guide("beta", alpha, batch, compute)

    def keep_for_model(self, name: str, alpha: Tensor, batch: Batch, value: Any) -> Any:
        """Save the model from computing `value` again when it replays this draw of alpha."""
        self._from_guide[name] = alpha, batch, value
        return value

    def from_guide(self, name: str, alpha: Tensor, batch: Batch, compute: Callable[[], Any]) -> Any:
        kept_alpha, kept_batch, value = self._from_guide.pop(name, (None, None, None))
        return value if kept_alpha is alpha and kept_batch is batch else compute()

    def encode(
        self, batch: Batch, alpha: Tensor, eta: Tensor, *more: Evidence
    ) -> tuple[Tensor, Tensor]:
        """The mean and standard deviation of the documents' logits, whose prior mean is `eta`.

        The papers use a network on the words. By default, a few fixed-point steps under the
        current topics take its place, which also use `more` evidence than the words.
        """
        if isinstance(self.encoder, WordEncoder):
            return self.encoder(batch.words, batch.lengths, eta)
        beta = self.keep_for_model("beta", alpha, batch, self.batch_beta(alpha, batch))
        with torch.no_grad():
            root = self.share_precision()
            precision = root @ root.T
        _, loc, information = infer_batch_logits(batch, beta, [*more], eta, precision, _LOCAL_STEPS)
        return self.encoder(loc, precision.diagonal(), information, eta.detach())

    def mean_beta(self, alpha: Tensor) -> Tensor:
        """beta at the mean of alpha over the periods, (K, V)."""
        return self.beta(alpha.reshape(-1, *alpha.shape[-2:]).mean(0))

    def separation(self, beta: Tensor) -> Tensor:
        """A penalty, for each token, on the mean squared cosine between two topics' words."""
        products = beta @ beta.T
        inverse = products.diagonal().reciprocal()
        squares = inverse @ products.triu(1).square() @ inverse
        return squares * (-self.options.separation * self.num_tokens / math.comb(len(beta), 2))

    def topics(self) -> Tensor:
        return self.beta(self.alpha_mean()).squeeze(0)

    def share_prior(self) -> LogisticNormalShares:
        return LogisticNormalShares(self.eta_mean(), self.share_precision.covariance())

    def parts(self) -> dict[str, Any]:
        if not isinstance(self.rho, WordEmbeddings):
            return super().parts()
        vectors = self.rho.vectors.detach().cpu().numpy()
        return super().parts() | {"embeddings": Embeddings(vectors, self.rho.num_missing)}

    @torch.no_grad()
    def warm_start(self, corpus: Corpus, rng: np.random.Generator, threads: int) -> None:
        if self.options.warm_start:
            start = sample_start(corpus, self.num_topics, rng, threads)
            self.initialise(*(part.to(self.device) for part in start))

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        """Adam moves each number by about its rate, so a weight on many inputs gets a lower one."""
        multiples = {  # the first pattern that fits a parameter's name holds
            "rho.vectors": 0.4 * self.gain,
            "origin": 6 / self.gain,
            "alpha_guide.locs": 6,
            "alpha_guide.log_scales": 6,
            "alpha_guide.lag_bias": 6,
            "alpha_guide.first": 3,
            "alpha_guide.innovations": 3,
            "alpha_guide.loc.*": 0.5,
            "alpha_guide.*": 0.15,
            "*_scale.log_scale": 2,
            "eta_guide.level": 1,
            "eta_guide.offsets": 0.5,
            "eta_guide.*": 0.05,
            "share_precision.dependence": 0.5,
        }
        groups: dict[float, list[nn.Parameter]] = {}
        for name, parameter in self.named_parameters():
            fitting = (value for pattern, value in multiples.items() if fnmatchcase(name, pattern))
            groups.setdefault(1 if self.options.published else next(fitting, 1), []).append(
                parameter
            )
        return [(parameters, multiple) for multiple, parameters in groups.items()]


class DynamicProgram(LogisticNormalProgram):
    """The same, where alpha and eta are random walks over the periods.

    Args:
        alpha_guide: a module whose first two results are alpha's mean and log standard deviation.
        start: the prior mean of a topic's coordinates, (size,).
        step_variance: the usual variance of a word's logit from one period to the next.

    Attributes:
        topic_scale, trend_scale: give sigma and delta, the standard deviations of the steps.
        eta_guide: gives the arguments of `normal_path`.
    """

    options: DynamicModel
    start: Tensor

    def __init__(
        self,
        options: DynamicModel,
        corpus: Corpus,
        rho: Any,
        alpha_guide: Any,
        start: Tensor,
        step_variance: float,
    ) -> None:
        super().__init__(options, corpus, rho)
        self.alpha_guide, self.site_dims = alpha_guide, {"eta": ("period", "topic")}
        self.register_buffer("start", start.repeat(self.num_topics, 1), persistent=False)
        weight = _PRIOR_WEIGHT * self.num_periods * self.start.numel()
        self.topic_scale = StepScale(options.topic_variance, step_variance / self.gain**2, weight)
        self.trend_scale = StepScale(options.trend_variance, _START_TREND_VARIANCE, weight=1)
        usual = 0.0 if options.published else _ANCHORING
        self.anchoring_weight = usual if options.anchoring is None else options.anchoring
        self.eta_guide: Any
        if options.published:
            self.eta_guide = PeriodEncoder(period_frequencies(corpus), self.num_topics)
        else:
            self.eta_guide = TrendMeanField(self.num_periods, self.num_topics)
            self.origin = self.random_origin(start)
            alpha_guide.zero_initialise()

    def alpha_posterior(self, loc: Tensor, log_scale: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and standard deviation of alpha, from what `alpha_guide` gives.

        By default that is the departure from the origin, in units of sigma. So one gradient step
        can move a topic in all periods, and doubt about where a topic lies is not taken for drift.
        """
        if self.options.published:
            return loc, log_scale.exp()
        sigma = self.topic_scale()
        return self.origin.addcmul(sigma, loc), (_START_DRIFT_SCALE * sigma) * log_scale.exp()

    def anchoring(self, beta: Tensor, mean_beta: Tensor, batch: Batch) -> Tensor:
        """A penalty, for each token, on topics that move toward or away from other topics.

        Without it, a topic that takes over another's words looks like one that rises. Each word is
        split among the mean topics, and a topic's words should split alike in all periods.
        """
        split = mean_beta.detach() / mean_beta.detach().sum(0)
        moved = (beta - mean_beta) @ split.T  # (periods in the batch, K, K)
        costs = (moved.square().sum(-1) / _USUAL_MOVE).log1p().sum(-1)  # clear evidence prevails
        weight = self.anchoring_weight * _USUAL_MOVE / self.num_topics
        tokens = batch.lengths * (batch.corpus_size / len(batch))
        return -weight * (costs.index_select(0, batch.slot) @ tokens)

    def at_documents(self, eta: Tensor, batch: Batch) -> Tensor:
        """eta of each document's period. `Predictive` hands it back with one more axis."""
        return eta.reshape(eta.shape[-2:]).index_select(0, batch.period)

    def alpha_mean(self) -> Tensor:
        return self.alpha_posterior(*self.alpha_guide()[:2])[0]

    def eta_mean(self) -> Tensor:
        return normal_path(*self.eta_guide()).mean

    def parts(self) -> dict[str, Any]:
        scalars = Hyperparameters(
            topic_variance=self.topic_scale().item() ** 2,
            trend_variance=self.trend_scale().item() ** 2,
            anchoring=float(self.anchoring_weight),
        )
        return super().parts() | {"hyperparameters": scalars}

    def initialise(self, counts: Tensor, shares: Tensor) -> None:
        if self.rho:
            self.origin.copy_(self.rho.fit_topics(counts))
        else:
            self.origin.copy_(counts.log() - (counts.log() - self.start).mean(-1, keepdim=True))
        self.eta_guide.initialise(centred_log(shares))

    def shuffle(self, rows: np.ndarray, batch_size: int, rng: np.random.Generator) -> np.ndarray:
        """By default a batch has few periods, if the word probabilities of each are costly."""
        rows, period = rng.permutation(rows), self.documents.period
        affordable = _MAX_LOGITS_IN_A_STEP // (self.num_topics * self.num_words)
        runs_in_a_batch = max(affordable, _MIN_PERIODS_IN_A_BATCH)
        if self.options.published or runs_in_a_batch >= len(np.unique(period)):
            return rows
        by_period = rows[np.argsort(period[rows], kind="stable")]
        runs = np.array_split(by_period, math.ceil(len(rows) / batch_size) * runs_in_a_batch)
        return np.concatenate([runs[number] for number in rng.permutation(len(runs))])


def centred_log(shares: Tensor) -> Tensor:
    return shares.log() - shares.log().mean(-1, keepdim=True)


def period_frequencies(corpus: Corpus) -> Tensor:
    """The word frequencies of each period, (periods, V); zero for an empty one."""
    counts = torch.tensor(corpus.period_counts.toarray(), dtype=torch.float32)
    return counts / counts.sum(-1, keepdim=True).clamp(min=1)
