"""The Pyro model and guide that DTM, ETM, D-ETM and DSNTM share."""

import math
from typing import NamedTuple

import numpy as np
import pyro
import torch
import xarray as xr
from pyro.distributions import Normal
from torch import Tensor, nn

from pyrotopics.corpus import Corpus
from pyrotopics.distributions.bag_of_words import BagOfWords
from pyrotopics.distributions.precision_normal import PrecisionNormal
from pyrotopics.inference.batch import Batch
from pyrotopics.inference.logistic_normal_shares import (
    Evidence,
    LogisticNormalShares,
    read_documents,
)
from pyrotopics.inference.methods import SVI
from pyrotopics.inference.protocol import Program
from pyrotopics.models import tuning
from pyrotopics.models.options import DynamicModel, LogisticNormalModel
from pyrotopics.models.warm_start import sample_start
from pyrotopics.nn.decoders import Decoder, WordEmbeddings
from pyrotopics.nn.encoders import Correction, WordEncoder
from pyrotopics.nn.scales import SharePrecision
from pyrotopics.nn.topic_guides import Network
from pyrotopics.nn.topic_walks import DriftingTopics, StillTopics, TopicWalk, WalkingTopics
from pyrotopics.nn.trends import NoTrend, Trend, WalkingTrend

_READING_STEPS = 5


class Topics(NamedTuple):
    """A draw of alpha, with what both model and guide need of it for one batch.

    Attributes:
        alpha: (periods, K, size), or (1, K, size).
        attention: of a guide that has it, (periods, K, periods, K).
        batch: the documents.
        words: beta of the batch's periods, (batch.periods, K, V), or (1, K, V).
    """

    alpha: Tensor
    attention: Tensor | None
    batch: Batch
    words: Tensor


class LogisticNormalProgram(Program):
    """The generative process, for topic k, period t and document d:

        alpha[t, k] ~ Normal(alpha[t - 1, k], topic_variance)
        eta[t] ~ Normal(eta[t - 1], trend_variance)
        logits[d] ~ Normal(eta[period[d]], share_variance)
        words[d] ~ Multinomial(softmax(logits[d]) @ softmax(decoder(alpha[period[d]])))

    A static model has one alpha and one eta for all periods.

    Args:
        options: the model.
        corpus: the documents.
        decoder: from alpha to the logits of words.
        network: the guide for changes in alpha; None in a static model.
    """

    def __init__(
        self,
        options: LogisticNormalModel,
        corpus: Corpus,
        decoder: Decoder,
        network: Network | None,
    ) -> None:
        super().__init__(corpus, options.num_topics)
        self.options, self.decoder = options, decoder
        self.num_tokens = int(corpus.lengths.sum())
        self.topic_walk, self.trend = _parts_over_time(options, corpus, decoder, network)
        self.site_dims = {"eta": ("period", "topic")} if options.over_time else {}
        self.share_precision = SharePrecision(self.num_topics, options.share_variance)
        self.encoder = (
            WordEncoder(self.num_words, self.num_topics, reads_eta=options.over_time)
            if options.published
            else Correction()
        )
        self.default_svi = SVI(
            batch_size=tuning.batch_size(corpus), learning_rate=tuning.LEARNING_RATE
        )
        self._guided: Topics | None = None

    def model(self, batch: Batch) -> None:
        self.register()
        pyro.factor("parameter_prior", self.decoder.log_prior() + self.share_precision.log_prior())
        topics = self._topics_for_model(self.topic_walk.model(), batch)
        if self.options.separation:
            overlap = mean_overlap(self.decoder(topics.alpha.mean(0)).softmax(-1))
            pyro.factor("separation", -self.options.separation * self.num_tokens * overlap)
        eta = self.trend.model().index_select(0, batch.period)
        with batch.plate():
            shares = pyro.sample("logits", PrecisionNormal(eta, self.share_precision())).softmax(-1)
            self.observe(batch, shares, topics)

    def guide(self, batch: Batch) -> None:
        self.register()
        topics = self._guided = self._topics(*self.topic_walk.guide(), batch)
        eta = self.trend.guide().index_select(0, batch.period)
        with batch.plate():
            pyro.sample("logits", self.encode(batch, topics, eta).to_event(1))

    def observe(self, batch: Batch, shares: Tensor, topics: Topics) -> None:
        """The sites that depend on the documents' shares."""
        words = BagOfWords(shares, topics.words, batch.lengths, batch.slot)
        pyro.sample("words", words, obs=batch.words)

    def encode(self, batch: Batch, topics: Topics, eta: Tensor) -> Normal:
        """The posterior of the documents' logits."""
        if isinstance(self.encoder, WordEncoder):
            loc, scale = self.encoder(batch.words, batch.lengths, eta)
            return Normal(loc, scale, validate_args=False)
        with torch.no_grad():
            evidence = self.evidence(batch, topics)
        root = self.share_precision()
        precision = root @ root.T
        _, loc, information = read_documents(evidence, eta, precision, _READING_STEPS)
        loc, scale = self.encoder(loc, precision.diagonal(), information, eta)
        return Normal(loc, scale, validate_args=False)

    def evidence(self, batch: Batch, topics: Topics) -> list[Evidence]:
        """Everything observed that bears on the documents' shares."""
        return [Evidence.of_words(batch.words, topics.words, batch.slot)]

    def topics(self) -> Tensor:
        alpha, _ = self.topic_walk.estimate()
        return self.decoder(alpha).softmax(-1).squeeze(0)

    def share_prior(self) -> LogisticNormalShares:
        return LogisticNormalShares(self.trend.estimate(), self.share_precision.covariance())

    def estimates(self) -> xr.Dataset:
        estimates = xr.Dataset()
        if isinstance(self.trend, WalkingTrend) and isinstance(self.topic_walk, WalkingTopics):
            estimates["topic_variance"] = self.topic_walk.step_scale().item() ** 2
            estimates["trend_variance"] = self.trend.step_scale().item() ** 2
        if isinstance(self.decoder, WordEmbeddings):
            vectors = self.decoder.vectors.detach().cpu().numpy()
            estimates["word_embeddings"] = ("word", "embedding"), vectors
            if self.decoder.num_missing is not None:
                estimates["words_without_vector"] = self.decoder.num_missing
        return estimates

    @torch.no_grad()
    def warm_start(self, corpus: Corpus, rng: np.random.Generator, threads: int) -> None:
        if self.options.warm_start:
            start = sample_start(corpus, self.num_topics, rng, threads)
            self.initialise(*(part.to(self.device) for part in start))

    def initialise(self, counts: Tensor, shares: Tensor) -> None:
        self.topic_walk.start_at(self.decoder.match(counts))
        self.trend.start_at(shares.log() - shares.log().mean(-1, keepdim=True))

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        if self.options.published:
            return super().parameter_groups()
        return tuning.parameter_groups(self, self.decoder.gain)

    def shuffle(self, rows: np.ndarray, batch_size: int, rng: np.random.Generator) -> np.ndarray:
        if self.options.published or not self.options.changing_words:
            return super().shuffle(rows, batch_size, rng)
        logits = self.num_topics * self.num_words
        return tuning.in_runs(rows, self.documents.period, batch_size, logits, rng)

    def _topics(self, alpha: Tensor, attention: Tensor | None, batch: Batch) -> Topics:
        present = alpha.index_select(0, batch.periods) if len(alpha) > 1 else alpha
        words = self.decoder(present).softmax(-1).mT.contiguous().mT
        return Topics(alpha, attention, batch, words)

    def _topics_for_model(self, alpha: Tensor, batch: Batch) -> Topics:
        """When the model replays the guide's draw, the guide has done this work already."""
        guided, self._guided = self._guided, None
        if guided is not None and guided.alpha is alpha and guided.batch is batch:
            return guided
        return self._topics(alpha, self.topic_walk.estimate()[1], batch)


def mean_overlap(topics: Tensor) -> Tensor:
    """The mean squared cosine between two different topics, from (K, V)."""
    directions = nn.functional.normalize(topics, dim=-1)
    return (directions @ directions.T).triu(1).square().sum() / math.comb(len(topics), 2)


def _parts_over_time(
    options: LogisticNormalModel, corpus: Corpus, decoder: Decoder, network: Network | None
) -> tuple[TopicWalk, Trend]:
    num_topics, published = options.num_topics, options.published
    if network is None or not isinstance(options, DynamicModel):
        trend = NoTrend(len(corpus.timeline), num_topics, learned=not published)
        return StillTopics(decoder, num_topics), trend
    walk, frequencies = WalkingTopics if published else DriftingTopics, _period_frequencies(corpus)
    return (
        walk(decoder, network, options.topic_variance),
        WalkingTrend(frequencies, num_topics, options.trend_variance, published=published),
    )


def _period_frequencies(corpus: Corpus) -> Tensor:
    """The word frequencies of each period, (periods, V); zero for an empty one."""
    counts = torch.tensor(corpus.period_counts.toarray(), dtype=torch.float32)
    return counts / counts.sum(-1, keepdim=True).clamp(min=1)
