"""What tells a subject from the form of the texts: how it is spread, and the words of its own."""

import numpy as np
import scipy.sparse as sp

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by

# Within a period, the share of a footer or of recognition errors had a coefficient of variation of
# 0.03 to 0.3. That of a subject was at least 0.7, in abstracts, speeches and short texts.
_MAX_VARIATION = 0.55
# A large share cannot vary much, and in long texts none does. So its variance as a part of
# m (1 - m) must also be small beside other topics': it was under 0.2 of theirs for a form, and over
# 0.35 for subjects that are in nearly every text.
_MAX_RELATIVE_VARIANCE = 0.27
# A form may be in only some texts, as one source's footer is. Among those, its share had a
# coefficient of variation of 0.2 to 0.29, against at least 0.43 for any subject, and about twice
# that for a typical one. Nor does it fill them, as a subject of its own can.
_MAX_VARIATION_AMONG_USERS = 0.33
_MAX_PART_OF_TYPICAL = 0.5
_MAX_SHARE_AMONG_USERS = 0.9
_MIN_USERS = 30  # effective ones, since a few vary little by chance
_MIN_SHARE = 0.01  # a smaller topic dilutes nothing, and is even only because no text uses it
_MAX_DOCUMENTS = 100_000  # which are enough to judge this

_NUM_DISTINCTIVE = 20  # words of a topic, about as many as a reader is shown
_MIN_LIFT = 2  # of such a word's probability in its topic, over that in the other topics
_CHUNK_ROWS = 50_000


def evenly_spread(shares: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Whether the texts of a period, or those that use a topic, all have about as much of it."""
    if len(shares) > _MAX_DOCUMENTS:
        rows = np.sort(np.random.default_rng(0).choice(len(shares), _MAX_DOCUMENTS, replace=False))
        shares = shares[rows]
        period = period[rows]
    shares = shares.astype(float)
    is_even = np.zeros(shares.shape[1], bool)
    if (is_used := shares.mean(0) >= _MIN_SHARE).any():
        used = shares[:, is_used]
        is_even[is_used] = _is_even_in_periods(used, period) | _is_even_among_users(used)
    return is_even


def _is_even_in_periods(shares: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Whether most of each topic lies in periods in which its share hardly varies."""
    sizes = np.bincount(period)[:, None]
    by_period = sum_by(period, len(sizes))
    mean = by_period @ shares / sizes.clip(min=1)
    dof = (sizes - 1).clip(min=0)
    variance = (by_period @ np.square(shares) - sizes * mean**2) / dof.clip(min=1)
    largest = mean * (1 - mean)  # the variance if each text had all of the topic or none
    relative = (dof * variance).sum(0) / (dof * largest).sum(0).clip(min=1e-30)
    is_steady = variance < (_MAX_VARIATION * mean) ** 2
    is_unlike_others = variance < _MAX_RELATIVE_VARIANCE * np.median(relative) * largest
    mass = dof * mean
    return (mass * (is_steady & is_unlike_others)).sum(0) > mass.sum(0) / 2


def _is_even_among_users(shares: np.ndarray) -> np.ndarray:
    """The same over all periods, where a text counts by its share of the topic."""
    total = shares.sum(0)
    mean = np.square(shares).sum(0) / total
    variation = np.sqrt(((shares**3).sum(0) / total / mean**2 - 1).clip(min=0))
    limit = min(_MAX_VARIATION_AMONG_USERS, _MAX_PART_OF_TYPICAL * np.median(variation))
    return (variation < limit) & (mean < _MAX_SHARE_AMONG_USERS) & (total / mean >= _MIN_USERS)


def distinctive_words(topics: np.ndarray, sizes: np.ndarray) -> sp.csr_matrix:
    """Ones at each topic's frequent words that the others hardly use, (V, K).

    Args:
        topics: word probabilities, (K, V).
        sizes: the topics' parts of the corpus, (K,).
    """
    joint = topics * sizes.astype(np.float32)[:, None]
    overall = joint.sum(0).clip(min=1e-30)
    in_others = (overall - joint) / (1 - sizes.astype(np.float32)).clip(min=1e-6)[:, None]
    score = topics * (joint / overall) ** 2 * (topics > _MIN_LIFT * in_others)
    number = min(_NUM_DISTINCTIVE, topics.shape[1])
    word = np.argpartition(-score, number - 1)[:, :number].ravel()
    topic = np.arange(len(topics)).repeat(number)
    is_kept = score[topic, word] > 0
    ones = np.ones(is_kept.sum(), np.float32)
    return sp.csr_matrix((ones, (word[is_kept], topic[is_kept])), topics.T.shape)


def word_rates(corpus: Corpus, words: sp.csr_matrix) -> sp.csr_matrix:
    """The part of each document's tokens that are among each set of words, (documents, sets)."""
    used = np.flatnonzero(words.getnnz(1))
    starts = range(0, len(corpus), _CHUNK_ROWS)
    blocks = (corpus.counts[first : first + _CHUNK_ROWS][:, used] for first in starts)
    rates = sp.vstack([block.astype(np.float32) @ words[used] for block in blocks], "csr")
    rates.data /= corpus.lengths.astype(np.float32).repeat(np.diff(rates.indptr))
    return rates
