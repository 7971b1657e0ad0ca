"""Topics that the user names by a few words, as pseudo-counts in the prior of those topics.

The aim is that of keyATM (Eshima, Imai and Sasaki, 2024). Here a keyword topic stays one Dirichlet,
with more weight on its keywords, so every sampler and guide works on it unchanged.
"""

import fnmatch
import glob
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from pyrotopics.corpus import Corpus
from pyrotopics.messages import option, some, warn
from pyrotopics.posterior.keywords import Keywords
from pyrotopics.reruns.quick_fit import tf_idf

_WEIGHT = 0.5  # pseudo-counts for each occurrence of a keyword in the corpus
_MIN_WEIGHT = 0.05  # of an average topic's tokens, for all of a topic's keywords together
_MAX_PSEUDO_COUNT = 5_000_000
_MIN_EVIDENCE = 2.5  # standard deviations
_MAX_DOCUMENTS = 50_000
_MAX_MATCHES = 1000  # of one keyword with an asterisk


def checked(keywords: Any, num_topics: int) -> dict[str, list[str]]:
    example = "as in keywords={'trade': ['tariff', 'export']}"
    if not isinstance(keywords, Mapping) or not keywords:
        raise TypeError(f"keywords must map each topic's name to its words, {example}.")
    lists = {}
    for name, words in keywords.items():
        words = [words] if isinstance(words, str) or not np.iterable(words) else list(words)
        if not (isinstance(name, str) and words and all(isinstance(word, str) for word in words)):
            raise TypeError(f"The keywords of {name!r} must be a name with words, {example}.")
        lists[name] = list(dict.fromkeys(map(str, words)))
    if len(lists) > num_topics:
        raise ValueError(
            f"There are keywords for {len(lists)} topics, but "
            f"{option('num_topics')} is {num_topics}. It "
            "counts the named topics too, and should leave some free."
        )
    return lists


def keywords_in(corpus: Corpus, keywords: Mapping[str, Any], num_topics: int) -> Keywords:
    """The pseudo-counts of the keywords in this corpus. The named topics come first."""
    frequency = corpus.period_counts.sum(0).A1
    columns = _columns(keywords, corpus, frequency)
    step = 1 + len(corpus) // _MAX_DOCUMENTS
    is_supported = [_is_a_theme(corpus.counts, words, step) for words in columns]
    counts, usual = np.zeros((num_topics, len(frequency)), np.int32), frequency.sum() / num_topics
    for topic, words in enumerate(columns):
        least = (_MIN_WEIGHT if is_supported[topic] else 100) * usual / frequency[words].sum()
        counts[topic, words] = np.ceil(max(_WEIGHT, least) * frequency[words]).clip(
            1, _MAX_PSEUDO_COUNT
        )
    free = num_topics - len(keywords)
    names = np.array([*keywords, *[""] * free])
    return Keywords(names, np.array([*is_supported, *[True] * free]), counts)


def _columns(
    keywords: Mapping[str, Any], corpus: Corpus, frequency: np.ndarray
) -> list[np.ndarray]:
    """Each topic's keywords as columns of the counts. Those that have none are named."""
    column = {word: place for place, word in enumerate(corpus.vocabulary) if frequency[place]}
    found, missing = [], []
    for name, words in keywords.items():
        spelled = {word: corpus.preprocessing.normalize("_".join(word.split())) for word in words}
        matches = {word: _matches(word, spelled[word], column) for word in words}
        absent = [f"{w!r} ({_why(corpus, spelled[w])})" for w in words if not matches[w]]
        if len(absent) == len(words):
            raise ValueError(f"No keyword of {name!r} is in the vocabulary: {some(absent, 20)}.")
        found.append(np.unique([column[match] for word in words for match in matches[word]]))
        missing += absent
    if missing:
        warn(f"These keywords are not in the vocabulary, and are left out: {some(missing, 50)}.")
    return found


def _matches(word: str, spelled: str, vocabulary: Mapping[str, int]) -> list[str]:
    """The words that a keyword stands for. An asterisk stands for any characters, or none."""
    if exact := [each for each in (word, spelled) if each in vocabulary]:
        return exact[:1]
    if "*" not in word:
        return []
    patterns = {"*".join(map(glob.escape, each.split("*"))) for each in (word, spelled)}
    found = [each for each in vocabulary if any(fnmatch.fnmatchcase(each, p) for p in patterns)]
    if len(found) > _MAX_MATCHES or not word.strip("* "):
        raise ValueError(f"The keyword {word!r} fits {len(found):,} words. Write more of it out.")
    return found


def _why(corpus: Corpus, word: str) -> str:
    preprocessing = corpus.preprocessing
    if "*" in word:
        return "no word of the vocabulary fits it"
    if "excerpt" not in corpus.strings or word in corpus.vocabulary:
        return "in no document"
    if word in preprocessing.stop_words:
        return "a stop word"
    if word in preprocessing.common_words:
        return f"too common; see {option('max_df')}"
    if "_" in word:
        return "several words; name it in `phrases`"
    if preprocessing.ignores(word):
        return "too short"
    least = preprocessing.min_df or 1
    return (
        f"in fewer than {least} documents, or misspelt; see {option('min_df')}"
        if least > 1
        else "in no document"
    )


def _is_a_theme(counts: sp.csr_matrix, words: np.ndarray, step: int) -> bool:
    """Whether documents with different keywords share more other words than any two documents do.

    With one keyword, its documents are split in two for this.
    """
    has = (counts[:, words] > 0).tocsc()
    groups = [has[:, place].indices[-_MAX_DOCUMENTS // 10 :] for place in range(len(words))]
    groups = [groups[0][::2], groups[0][1::2]] if len(groups) == 1 else groups
    usual = np.arange(0, counts.shape[0], step)
    others = np.setdiff1d(np.arange(counts.shape[1]), words)
    documents = tf_idf(counts[np.concatenate([usual, *groups])][:, others])
    sample, ends = documents[: len(usual)], np.cumsum([len(usual), *map(len, groups)])
    mean = sample.mean(0).A1
    total, products_of_pairs = np.zeros(len(mean)), 0.0
    for start, end in pairwise(ends):
        group = documents[start:end].sum(0).A1 - (end - start) * mean
        total, products_of_pairs = total + group, products_of_pairs + total @ group
    sizes = np.diff(ends).astype(float)
    # The spread of that product for two documents at random.
    first, second = sample, sample[np.random.default_rng(0).permutation(len(usual))]
    products = first.multiply(second).sum(1).A1 - (first + second) @ mean
    variance = (
        products[(first != second).getnnz(1) > 0].var() * (sizes.sum() ** 2 - sizes @ sizes) / 2
    )
    return bool(products_of_pairs > _MIN_EVIDENCE * np.sqrt(variance))
