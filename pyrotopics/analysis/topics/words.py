"""The words and documents that say what a topic is about."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus
from pyrotopics.posterior.pooling import pooled_topics, topic_tokens
from pyrotopics.posterior.posterior import Posterior

LABEL_CANDIDATES = 12

_RELEVANCE_WEIGHT = 0.6  # Sievert and Shirley's lambda
_LABEL_WORDS = 3


def word_counts(corpus: Corpus, periods: int | slice | None = None) -> np.ndarray:
    """Each word's count in these periods, by default in all."""
    counts = corpus.period_counts if periods is None else corpus.period_counts[periods]
    return np.asarray(counts.sum(0)).ravel()


def _frex(topics: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The harmonic mean of a word's quantiles by frequency and by exclusivity."""
    tables = topics, topics / topics.sum(0)
    frequency, exclusivity = (pd.DataFrame(table).rank(axis=1).to_numpy() for table in tables)
    return 2 / (1 / frequency + 1 / exclusivity) / topics.shape[1]


def _lift(topics: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return topics / (weights @ topics)


def _relevance(topics: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.log(topics) - (1 - _RELEVANCE_WEIGHT) * np.log(weights @ topics)


def _mutual_information(topics: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Between "the token is this word" and "it is of this topic"; negative for an avoided word."""
    topic, word = weights[:, None], weights @ topics
    both = topic * topics
    cells = [
        (both, topic * word),
        (topic - both, topic * (1 - word)),
        (word - both, (1 - topic) * word),
        (1 - topic - word + both, (1 - topic) * (1 - word)),
    ]
    information = sum(rel_entr(joint.clip(min=0), product) for joint, product in cells)
    return information * np.sign(topics - word)


RANKS = {
    "probability": lambda topics, weights: topics,
    "frex": _frex,
    "relevance": _relevance,
    "lift": _lift,
    "mutual_information": _mutual_information,
}


def rank_words(
    topics: np.ndarray,
    weights: np.ndarray,
    vocabulary: Sequence[str],
    allowed: np.ndarray,
    n: int,
    rank: str,
) -> pd.DataFrame:
    """The `n` best of the `allowed` words of each topic. `weights` are the topics' sizes."""
    check_count("n", n)
    check_choice("rank", rank, RANKS)
    columns = np.flatnonzero(allowed)
    probability = topics[:, columns].astype(float).clip(min=np.finfo(np.float32).tiny)
    score = RANKS[rank](probability, weights / weights.sum(dtype=float))
    best = top_columns(score, n)
    topic, place = np.indices(best.shape)
    return pd.DataFrame(
        {
            "topic": topic.ravel(),
            "rank": place.ravel() + 1,
            "word": [vocabulary[column] for column in columns[best].ravel()],
            "probability": probability[topic, best].ravel(),
            "score": score[topic, best].ravel(),
        }
    )


def top_columns(score: np.ndarray, n: int) -> np.ndarray:
    """The positions of the `n` largest along the last axis, largest first."""
    n = min(n, score.shape[-1])
    best = np.sort(np.argpartition(-score, n - 1)[..., :n])
    order = np.argsort(-np.take_along_axis(score, best, -1), kind="stable")
    return np.take_along_axis(best, order, -1)


def top_words(
    posterior: Posterior, corpus: Corpus, n: int, period: int | None, rank: str
) -> pd.DataFrame:
    tokens = topic_tokens(posterior, corpus)
    if period is None:
        seen = word_counts(corpus) > 0
        topics = pooled_topics(posterior, corpus)
        return rank_words(topics, tokens.sum(0), corpus.vocabulary, seen, n, rank)

    so_far = slice(max(period, corpus.period_index.min()) + 1)
    topics = posterior.topics[min(period, len(posterior.topics) - 1)]
    weights = tokens[period] if tokens[period].any() else tokens.sum(0)
    table = rank_words(topics, weights, corpus.vocabulary, word_counts(corpus, so_far) > 0, n, rank)
    is_unseen = word_counts(corpus, period) == 0
    return table.assign(unseen=is_unseen[pd.Index(corpus.vocabulary).get_indexer(table["word"])])


def default_labels(posterior: Posterior, corpus: Corpus) -> list[str]:
    """Each topic's most relevant words, without any that repeats one, alone or in a phrase."""

    def repeats(*terms: str) -> bool:
        return any(are_forms_of_one_word(*pair) for pair in product(*(t.split("_") for t in terms)))

    table = top_words(posterior, corpus, LABEL_CANDIDATES, None, "relevance")
    return table.groupby("topic")["word"].agg(lambda words: label_of(words, repeats)).tolist()


def label_of(words: Iterable[str], repeats: Callable[[str, str], bool]) -> str:
    """The first three of these words that repeat no earlier one."""
    chosen: list[str] = []
    for word in words:
        if not any(repeats(word, other) for other in chosen):
            chosen.append(word)
    return ", ".join(chosen[:_LABEL_WORDS])


def topic_with_label(label: str, labels: list[str]) -> int:
    found = [topic for topic, own in enumerate(labels) if own == label]
    if len(found) > 1:
        raise ValueError(
            f"Topics {' and '.join(map(str, found))} have the label {label!r}. Give a number, or "
            "rename one with with_labels."
        )
    if not found:
        nearest = get_close_matches(label, labels, 3, cutoff=0)
        raise ValueError(
            f"No topic has the label {label!r}. Give a topic's number, or a label such as "
            f"{' or '.join(map(repr, nearest))}."
        )
    return found[0]


def are_forms_of_one_word(*words: str) -> bool:
    """Whether two words differ only by a short ending, as "city" and "cities" do."""
    plain = (unicodedata.normalize("NFD", word.casefold()) for word in words)
    short, long = sorted(
        ("".join(c for c in w if not unicodedata.combining(c)) for w in plain), key=len
    )
    stem = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    is_ending = (short[stem:] + long[stem:]).isalpha() and len(long) - stem <= 3
    may_differ = 1 if stem >= 4 or short[stem:] == "y" else 0
    return words[0] == words[1] or (is_ending and stem >= 3 and len(short) - stem <= may_differ)


def top_documents(
    posterior: Posterior, corpus: Corpus, topic: int, period: int | None, n: int
) -> pd.DataFrame:
    check_count("n", n)
    rows = (
        np.arange(len(corpus)) if period is None else np.flatnonzero(corpus.period_index == period)
    )
    rows = _distinct(corpus, _by_falling_share(rows, posterior.shares[rows, topic], n), n)
    return describe_documents(corpus, rows).assign(
        share=posterior.shares[rows, topic].astype(float)
    )[["id", "period", "share", "title", "excerpt", "doi"]]


def _by_falling_share(rows: np.ndarray, shares: np.ndarray, n: int) -> Iterator[int]:
    """The rows after the first `n` are sorted only if they are asked for."""
    least = np.partition(shares, -n)[-n] if n < len(rows) else -np.inf
    for is_chosen in (shares >= least, shares < least):
        yield from rows[is_chosen][np.argsort(-shares[is_chosen], kind="stable")]


def _distinct(corpus: Corpus, rows: Iterator[int], n: int) -> np.ndarray:
    """The first `n` of these documents, without any that copies an earlier one's text."""
    counts, found = corpus.counts, dict[tuple[object, ...], int]()
    for row in rows:
        cells = slice(*counts.indptr[row : row + 2])
        words = counts.indices[cells].tobytes(), counts.data[cells].tobytes()
        found.setdefault((*words, *corpus.texts("excerpt", np.array([row]))), row)
        if len(found) == n:
            break
    return np.array(list(found.values()), np.int64)


def describe_documents(corpus: Corpus, rows: np.ndarray) -> pd.DataFrame:
    """id, period, title, excerpt and doi of these documents."""
    return pd.DataFrame(
        {
            "id": corpus.metadata.index[rows],
            "period": [corpus.timeline.labels[period] for period in corpus.period_index[rows]],
            "title": corpus.texts("title", rows),
            "excerpt": corpus.texts("excerpt", rows),
            "doi": corpus.texts("doi", rows),
        }
    )
