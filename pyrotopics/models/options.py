"""The options that DTM, ETM, D-ETM and DSNTM have in common."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np

from pyrotopics.checks import check_choice, check_count, check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import Method
from pyrotopics.inference.protocol import TopicModel
from pyrotopics.nn.corpus_vectors import MAX_CONTEXTS, corpus_vectors
from pyrotopics.nn.embeddings import WordEmbeddings
from pyrotopics.nn.user_vectors import Vectors, user_vectors

_USUAL_EMBEDDING_SIZE = 128
_PUBLISHED_EMBEDDING_SIZE = 300
_PUBLISHED_STEP_VARIANCE = 0.005
_PUBLISHED_WEIGHTS_FOR_A_WORD = 1000  # in the first layers of the encoder and the LSTM

EMBEDDED_STEP_VARIANCE = 0.02  # the usual one of a word's logit, from one period to the next

# A parameter has a gradient and two moments, and training keeps two restore points.
COPIES = 14


@dataclass(frozen=True)
class LogisticNormalModel(TopicModel):
    """A model whose shares are the softmax of normal logits.

    Args:
        num_topics: K.
        share_variance: gamma squared, of a document's logits around eta. None learns their whole
            covariance matrix.
        separation: the weight, for each token, of a penalty on topics that share their frequent
            words. More gives more distinct topics at some cost in perplexity; 0 turns it off.
        warm_start: whether `fit` starts from the consensus of its reruns (with `reruns=0`, from a
            short Gibbs run of LDA), or else at random.
        published: whether the guides are the paper's networks, which start at random.
    """

    _: KW_ONLY
    share_variance: float | None = None
    separation: float = 0.6
    warm_start: bool = True
    published: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_variance("share_variance", self.share_variance)
        if self.separation != 0:
            check_positive("separation, unless it is 0,", self.separation)
        check_choice("warm_start", self.warm_start, (True, False))
        check_choice("published", self.published, (True, False))
        if self.published and self.warm_start:
            raise ValueError(
                "The published networks start at random. Add warm_start=False, or use "
                f"{type(self).__name__}.paper() for all of the published settings."
            )

    @staticmethod
    def batch_size(corpus: Corpus) -> int:
        """The default number of documents in a step."""
        return int(np.clip(6 * math.sqrt(len(corpus)), 64, 2048))

    def memory(self, corpus: Corpus, method: Method) -> int:
        periods = len(corpus.timeline) if self.changing_words else 1
        words, size = len(corpus.vocabulary), getattr(method, "batch_size", None)
        cells = corpus.counts.nnz * min((size or self.batch_size(corpus)) / len(corpus), 1)
        # A step over all periods holds about eight tables of topics, and the answer takes two.
        tables = 8 * periods if self.published else 2 * periods + 8 * min(periods, 8)
        walk = 3 * COPIES * periods * self._size(corpus)
        networks = self.published * COPIES * _PUBLISHED_WEIGHTS_FOR_A_WORD * words
        return int(4 * (self.num_topics * (tables * words + walk + 10 * cells) + networks))

    @classmethod
    def _published(cls, num_topics: int, options: dict[str, Any]) -> Self:
        settings: dict[str, Any] = {"share_variance": 1.0, "separation": 0}
        settings |= {"published": True, "warm_start": False, "reruns": 0}
        return cls(num_topics, **settings | options)

    @abstractmethod
    def _size(self, corpus: Corpus) -> int:
        """How many coordinates a topic has."""


@dataclass(frozen=True)
class DynamicModel(LogisticNormalModel):
    """A model in which topics and shares walk from period to period.

    Args:
        topic_variance: sigma squared, of a step of the topics. None learns it.
        trend_variance: delta squared, of a step of eta. None learns it.
        anchoring: the weight, for each token, of a penalty on words that pass from one topic to
            another. More gives trends that vary less between fits, at some cost in perplexity;
            0 turns it off. None is 20, or 0 in the published form.
    """

    _: KW_ONLY
    topic_variance: float | None = None
    trend_variance: float | None = None
    anchoring: float | None = None

    over_time = True
    changing_words = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_variance("topic_variance", self.topic_variance)
        _check_variance("trend_variance", self.trend_variance)
        if self.anchoring not in (None, 0):
            check_positive("anchoring, unless it is 0,", self.anchoring)

    @classmethod
    def _published(cls, num_topics: int, options: dict[str, Any]) -> Self:
        settings = dict.fromkeys(["topic_variance", "trend_variance"], _PUBLISHED_STEP_VARIANCE)
        return super()._published(num_topics, settings | options)


@dataclass(frozen=True)
class EmbeddedModel(LogisticNormalModel):
    """A model in which `beta = softmax(rho @ alpha)`, with a vector `rho[v]` for each word.

    Args:
        embeddings: rho. An array with a row for each word of the vocabulary, a mapping from words
            to vectors, or the path of a word2vec or GloVe text file. None learns them from the
            corpus.
        embedding_size: L, for vectors from the corpus. By default 128, or V if that is less.
        train_embeddings: whether rho is trained further, or frozen.
    """

    _: KW_ONLY
    embeddings: Vectors | None = field(default=None, repr=False, compare=False)
    embedding_size: int | None = None
    train_embeddings: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("train_embeddings", self.train_embeddings, (True, False))
        if self.embedding_size is not None:
            check_count("embedding_size", self.embedding_size, least=2)
            if self.embeddings is not None:
                raise ValueError(
                    "`embedding_size` is for vectors learned from the corpus. Leave it out: "
                    "your `embeddings` keep the size that they have."
                )

    def inputs(self, corpus: Corpus) -> list[np.ndarray]:
        return [] if self.embeddings is None else [self.word_embeddings(corpus).given.numpy()]

    def memory(self, corpus: Corpus, method: Method) -> int:
        words = len(corpus.vocabulary)
        for_a_word = COPIES * self._size(corpus) + min(words, MAX_CONTEXTS)
        return super().memory(corpus, method) + 4 * words * for_a_word

    @classmethod
    def _published(cls, num_topics: int, options: dict[str, Any]) -> Self:
        size = _PUBLISHED_EMBEDDING_SIZE if options.get("embeddings") is None else None
        settings = {"embedding_size": size, "train_embeddings": False}
        return super()._published(num_topics, settings | options)

    def _size(self, corpus: Corpus) -> int:
        if self.embeddings is not None:
            return _PUBLISHED_EMBEDDING_SIZE  # the usual size; no file is read for an estimate
        return self.embedding_size or max(min(_USUAL_EMBEDDING_SIZE, len(corpus.vocabulary)), 2)

    def word_embeddings(self, corpus: Corpus) -> WordEmbeddings:
        if self.embeddings is None:
            # The published networks would all reach for the frequent words, and their topics die.
            size, num_missing = self._size(corpus), None
            vectors = corpus_vectors(corpus.counts, size, with_frequency=not self.published)
        else:
            vectors, num_missing = user_vectors(self.embeddings, corpus.vocabulary, corpus.counts)
        return WordEmbeddings(vectors, trained=self.train_embeddings, num_missing=num_missing)


def _check_variance(name: str, variance: float | None) -> None:
    if variance is not None:
        check_positive(name, variance)
