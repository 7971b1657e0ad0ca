"""Which topics of another fit stand for each of this one's, judged by their documents."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.corpus.metadata import text_keys
from pyrotopics.posterior.alignment import overlap
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.result import Fit

MIN_SIMILARITY = 0.7  # below it, a counterpart explains less than half of a topic's variance

_MIN_GAIN = 0.02  # in correlation. A topic that adds less is a neighbour, and not a part.
# A topic has merged if what stands for it is over twice its size. It has also merged if it is less
# than 60% of the topics that match that counterpart, and they match it clearly better.
# On speeches and abstracts a neighbour adds about 0.05 at most, and a merged topic 0.1 or more.
_MAX_GROWTH = 2.0
_MIN_PART = 0.6
_MERGER_GAIN = 0.08
_MIN_LENGTH_CORRELATION = 0.5  # of the same texts under two vocabularies; that of others is zero
_CHUNK_ROWS = 50_000


class Counterpart(NamedTuple):
    """What stands for one topic in another fit.

    Attributes:
        topics: those that together stand for it. There are none if it has no counterpart.
        nearest: the single topic that is most like it.
        similarity: the correlation of its share with the best sum of the other fit's.
    """

    topics: tuple[int, ...]
    nearest: int
    similarity: float


@dataclass(frozen=True)
class JointShares:
    """The moments of two fits' shares over the same documents. The first fit's K topics lead.

    Attributes:
        mean: (K + L,).
        covariance: (K + L, K + L).
        first, second: the places of each fit's topics.
    """

    mean: np.ndarray
    covariance: np.ndarray
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, first: Fit, second: Fit) -> Self:
        own, theirs = _shares_of_same_documents(first, second)
        mean = np.concatenate([own.mean(0, dtype=float), theirs.mean(0, dtype=float)])
        covariance = np.zeros((len(mean), len(mean)))
        for start in range(0, len(own), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            centred = np.hstack([own[rows], theirs[rows]]) - mean
            covariance += centred.T @ centred / len(own)
        places = np.arange(len(mean))
        return cls(mean, covariance, places[: first.num_topics], places[first.num_topics :])

    def counterparts(self) -> list[Counterpart]:
        """One for each topic of the first fit."""
        found = []
        for topic in self.first.tolist():
            places, similarity = self._best_sum([topic], self.second)
            topics = [place - len(self.first) for place in places]
            if similarity < MIN_SIMILARITY or self._is_merged(topic, places, similarity):
                found.append(Counterpart((), topics[0], similarity))
            else:
                found.append(Counterpart(tuple(sorted(topics)), topics[0], similarity))
        return found

    def flows(self) -> np.ndarray:
        """The share of the corpus that passes from each first topic to each second one, (K, L).

        It is from the regression of the second shares on the first. Their plain products would
        also link any two topics that are used side by side.
        """
        products = self.covariance + np.outer(self.mean, self.mean)
        gram = products[np.ix_(self.first, self.first)]
        parts = np.linalg.lstsq(gram, products[np.ix_(self.first, self.second)])[0].clip(min=0)
        return self.mean[self.first, None] * parts / parts.sum(1, keepdims=True).clip(min=1e-12)

    def _is_merged(self, topic: int, places: list[int], similarity: float) -> bool:
        """Whether much of what stands for a topic stands for other topics of its own fit."""
        if self.mean[places].sum() > _MAX_GROWTH * self.mean[topic]:
            return True
        sources, reverse_similarity = self._best_sum(places, self.first)
        is_minor = self.mean[topic] < _MIN_PART * self.mean[sorted({topic, *sources})].sum()
        return bool(is_minor and reverse_similarity > similarity + _MERGER_GAIN)

    def _best_sum(self, target: list[int], candidates: np.ndarray) -> tuple[list[int], float]:
        """Add candidates one by one, while the correlation with the target clearly gains."""
        covariance = self.covariance
        target_variance = covariance[np.ix_(target, target)].sum()
        with_target = covariance[target].sum(0)
        chosen: list[int] = []
        best = -np.inf
        while len(chosen) < len(candidates) - 1:  # all of them add up to a constant
            variance = (
                covariance[np.ix_(chosen, chosen)].sum()
                + 2 * covariance[chosen].sum(0)
                + covariance.diagonal()
            )
            scale = np.sqrt((variance * target_variance).clip(min=1e-30))
            correlation = (with_target[chosen].sum() + with_target) / scale
            correlation[chosen] = -np.inf
            added = int(candidates[correlation[candidates].argmax()])
            if correlation[added] < best + _MIN_GAIN:
                break
            chosen.append(added)
            best = correlation[added]
        return chosen, float(np.clip(best, -1, 1))


def word_overlaps(first: Fit, second: Fit) -> np.ndarray:
    """How alike the words of each two topics are, from 0 to 1: (K, L)."""
    own, theirs = (pooled_topics(fit._posterior, fit.corpus) for fit in (first, second))
    forms = second.corpus.preprocessing.forms
    words = [forms.get(word, word) for word in first.corpus.vocabulary]
    places = pd.Index(second.corpus.vocabulary).get_indexer(words)
    is_shared = places >= 0
    own = (sum_by(places[is_shared], theirs.shape[1]) @ own[:, is_shared].T).T
    return overlap(own, theirs).clip(max=1).astype(float)


def _shares_of_same_documents(first: Fit, second: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Those of the documents that both have. Without such, the second fit reads the first's."""
    if first.corpus is second.corpus:
        return first._posterior.shares, second._posterior.shares
    as_whole_texts = _cut(first.corpus) != _cut(second.corpus)
    own_ids, own_lengths, own = _documents(first, as_whole_texts)
    ids, lengths, theirs = _documents(second, as_whole_texts)
    rows = ids.get_indexer(own_ids)
    is_shared = rows >= 0
    rows = rows[is_shared]
    are_most = 2 * len(rows) >= min(len(own), len(theirs))
    if are_most and _could_be_same_texts(own_lengths[is_shared], lengths[rows]):
        return own[is_shared], theirs[rows]

    if not set(first.corpus.vocabulary) & set(second.corpus.vocabulary):
        raise ValueError("Two of these fits have no document and no word in common.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of unknown words
        theirs = second.transform(first.corpus).to_numpy()
    is_read = np.isfinite(theirs).all(1)
    return first._posterior.shares[is_read], theirs[is_read]


def _cut(corpus: Corpus) -> tuple[bool, int | None]:
    """How the texts were cut. Passages of two lengths have the same ids, but not the same words."""
    return "parent" in corpus.strings, corpus.preprocessing.passage_words


def _documents(fit: Fit, as_whole_texts: bool) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """Their ids, tokens and shares. Those of a whole text weigh its passages by their tokens."""
    corpus, shares = fit.corpus, fit._posterior.shares
    if not as_whole_texts or "parent" not in corpus.strings:
        return text_keys(corpus.ids), corpus.lengths, shares
    ids = text_keys(corpus.metadata["parent"].unique().tolist())
    weights = np.maximum(corpus.lengths, 1e-6)  # a passage with a vector may have no token
    lengths = np.bincount(corpus.text_index, weights)
    means = sum_by(corpus.text_index, len(ids), weights / lengths[corpus.text_index])
    return ids, lengths, means @ shares


def _could_be_same_texts(lengths: np.ndarray, other_lengths: np.ndarray) -> bool:
    """Equal ids prove little, since any corpus that is given none has 0, 1, 2 and so on."""
    if not (np.ptp(lengths) and np.ptp(other_lengths)):
        return True
    return bool(np.corrcoef(lengths, other_lengths)[0, 1] >= _MIN_LENGTH_CORRELATION)
