"""Corpora with planted topics, trends, drift and lineage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
import xarray as xr

from pyrotopics.checks import check_count, check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import best_matching

_FIRST_YEAR = 2000
_CHUNK = 50_000  # documents


@dataclass(frozen=True)
class Truth:
    """What generated a simulated corpus. Topics are in the planted order, not in a fit's.

    Attributes:
        topic_word: word probabilities by (period, topic, word).
        prevalence: the generating mean shares by (period, topic).
        doc_topics: each document's shares, ids by topics.
        parents: by (period, topic, source_topic), where a topic's citations go.
    """

    topic_word: xr.DataArray
    prevalence: xr.DataArray
    doc_topics: pd.DataFrame
    parents: xr.DataArray

    def match(self, topic_word: xr.DataArray) -> np.ndarray:
        """For each planted topic, the number of the most alike topic in `fit.topic_word()`."""
        planted, fitted = (np.sqrt(a.mean("period").values) for a in (self.topic_word, topic_word))
        return best_matching(planted @ fitted.T)[1]


def simulate(
    num_topics: int = 5,
    num_periods: int = 6,
    documents_per_period: int | Sequence[int] = 200,
    num_words: int = 500,
    document_length: int = 80,
    *,
    trends: Mapping[int, float] | None = None,
    concentration: float = 1.0,
    overlap: float = 0.1,
    drift: Mapping[int, float] | None = None,
    merges: Sequence[tuple[int, int, int]] = (),
    branches: Sequence[tuple[int, int, int]] = (),
    confusions: Sequence[tuple[int, int, int, float]] = (),
    citations: float = 0.0,
    seed: int = 0,
) -> tuple[Corpus, Truth]:
    """A corpus of yearly periods from 2000 on, and the truth behind it.

    Each topic has a block of words of its own. A document's shares are Dirichlet around the mean
    shares of its period. Periods are given by their number, from 0.

    Args:
        documents_per_period: one number, or one for each period.
        document_length: the mean number of tokens.
        trends: the change of a topic's share from the first period to the last, along a straight
            line; the other topics make up for it. By default topic 0 rises and topic 1 falls, by
            half of an equal share. Pass `{}` for flat shares.
        concentration: the sum of the Dirichlet's parameters. Less gives purer documents.
        overlap: the part of each topic that is spread over all words.
        drift: for a topic, how far (0 to 1) its words move to the reverse of their first ranking.
        merges: (period, topic, other): from that period on, `topic` takes a fifth of its words
            and half of its citations from `other`.
        branches: (period, topic, child): `child` is rare until that period. It then appears with
            a third of `topic`'s words, and in that period cites only `topic`.
        confusions: (period, source, topic, rate): in that period, this part of the share of
            `source` goes to `topic`, as in CUTM.
        citations: the mean number of references of a document, all to earlier periods.
    """
    check_count("num_topics", num_topics, least=2)
    check_count("num_periods", num_periods)
    check_count("num_words", num_words, least=num_topics)
    check_count("document_length", document_length)
    check_positive("concentration", concentration)
    check_positive("overlap", overlap, below=1)
    _check_events(num_topics, num_periods, [*merges, *branches, *confusions])
    sizes = np.asarray(documents_per_period)
    if sizes.shape not in [(), (num_periods,)] or sizes.dtype.kind != "i" or sizes.min() < 0:
        raise ValueError(f"documents_per_period must be a count, or a list of {num_periods}.")
    period = np.repeat(np.arange(num_periods), sizes)
    rng = np.random.default_rng(seed)

    mean = _mean_shares(num_topics, num_periods, trends, branches)
    topics = _topics(num_topics, num_periods, num_words, overlap, drift or {}, rng)
    parents = np.tile(np.eye(num_topics), (num_periods, 1, 1))
    _plant_lineage(topics, parents, merges, branches)
    shares = np.concatenate(
        [
            rng.dirichlet(concentration * m, (period == t).sum()).astype("f4")
            for t, m in enumerate(mean)
        ]
    )
    for t, source, topic, rate in confusions:
        for values, rows in ((shares, period == t), (mean, t)):
            values[rows, topic] += rate * values[rows, source]
            values[rows, source] *= 1 - rate

    counts = _draw_words(shares, topics, period, document_length, rng)
    references = _draw_references(shares, parents, period, citations, rng) if citations else None
    vocabulary = [f"w{word}" for word in range(num_words)]
    times = _FIRST_YEAR + period
    corpus = Corpus.from_counts(counts, vocabulary, times=times, references=references, period=1)

    numbers = np.arange(num_topics)
    axes = {"period": [str(_FIRST_YEAR + t) for t in range(num_periods)], "topic": numbers}
    return corpus, Truth(
        topic_word=xr.DataArray(topics, axes | {"word": vocabulary}),
        prevalence=xr.DataArray(mean, axes),
        doc_topics=pd.DataFrame(shares, corpus.metadata.index),
        parents=xr.DataArray(parents, axes | {"source_topic": numbers}),
    )


def _check_events(num_topics: int, num_periods: int, events: Sequence[tuple]) -> None:
    for period, first, second, *rate in events:
        check_count("An event's period", period, least=0, most=num_periods - 1)
        for topic in (first, second):
            check_count("An event's topic", topic, least=0, most=num_topics - 1)
        for value in rate:
            check_positive("A confusion's rate", value, below=1)


def _mean_shares(
    num_topics: int, num_periods: int, trends: Mapping[int, float] | None, branches: Sequence[tuple]
) -> np.ndarray:
    trends = {0: 0.5 / num_topics, 1: -0.5 / num_topics} if trends is None else trends
    change = np.full(num_topics, -sum(trends.values()) / max(num_topics - len(trends), 1))
    for topic, value in trends.items():
        check_count("A trend's topic", topic, least=0, most=num_topics - 1)
        change[topic] = value
    mean = 1 / num_topics + np.linspace(-0.5, 0.5, num_periods)[:, None] * change
    if mean.min() <= 0 or abs(change.sum()) > 1e-9:
        raise ValueError(
            "trends must sum to zero if they name all topics, "
            f"and each must be smaller than {2 / num_topics:.3g}."
        )
    for period, _, child in branches:
        mean[:period, child] *= 0.02
    return mean / mean.sum(1, keepdims=True)


def _topics(
    num_topics: int,
    num_periods: int,
    num_words: int,
    overlap: float,
    drift: Mapping[int, float],
    rng: np.random.Generator,
) -> np.ndarray:
    for topic, distance in drift.items():
        check_count("A drift's topic", topic, least=0, most=num_topics - 1)
        check_positive("A drift", distance, below=1 + 1e-9)
    topics = np.tile(overlap * rng.dirichlet(np.ones(num_words), num_topics), (num_periods, 1, 1))
    for topic, words in enumerate(np.array_split(np.arange(num_words), num_topics)):
        zipf = 1 / (np.arange(len(words)) + 3)
        moved = np.linspace(0, drift.get(topic, 0), num_periods)[:, None]
        own = (1 - moved) * zipf + moved * zipf[::-1]
        topics[:, topic, words] += (1 - overlap) * own / zipf.sum()
    return topics


def _plant_lineage(
    topics: np.ndarray, parents: np.ndarray, merges: Sequence[tuple], branches: Sequence[tuple]
) -> None:
    for period, topic, other in merges:
        topics[period:, topic] += (topics[period:, other] - topics[period:, topic]) / 5
        parents[period:, topic] = (parents[period:, topic] + parents[period:, other]) / 2
    for period, topic, child in branches:
        topics[:, child] += (topics[:, topic] - topics[:, child]) / 3
        parents[period, child] = parents[period, topic]


def _draw_words(
    shares: np.ndarray,
    topics: np.ndarray,
    period: np.ndarray,
    length: int,
    rng: np.random.Generator,
) -> sp.csr_matrix:
    parts = []
    cuts = np.union1d(np.flatnonzero(np.diff(period)) + 1, np.arange(_CHUNK, len(period), _CHUNK))
    for rows in np.split(np.arange(len(period)), cuts):
        tokens = rng.multinomial(1 + rng.poisson(length - 1, len(rows)), _normalised(shares[rows]))
        document, word = _draw_items(tokens, topics[period[rows[0]]], rng)
        cells = np.ones(len(word), np.int32), (document, word)
        parts.append(sp.csr_matrix(cells, shape=(len(rows), topics.shape[-1])))
    return sp.vstack(parts, format="csr")


def _draw_references(
    shares: np.ndarray,
    parents: np.ndarray,
    period: np.ndarray,
    mean: float,
    rng: np.random.Generator,
) -> list[list[int]]:
    """A topic of the citing document picks a parent, and the parent an earlier document."""
    check_positive("citations", mean)
    references: list[list[int]] = [[] for _ in period]
    for t in np.unique(period)[1:]:
        rows = np.flatnonzero(period == t)
        sources = _normalised(shares[rows] @ parents[t])
        wanted = rng.multinomial(rng.poisson(mean, len(rows)), sources)
        citing, cited = _draw_items(wanted, shares[: rows[0]].T, rng)
        for row, target in zip(rows[citing].tolist(), cited.tolist(), strict=True):
            references[row].append(target)
    return references


def _draw_items(
    wanted: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Row d draws `wanted[d, k]` items by `weights[k]`. Returns the row and item of each draw."""
    rows = [np.repeat(np.arange(len(wanted)), column) for column in wanted.T]
    items = [
        rng.choice(len(weight), len(drawn), p=_normalised(weight))
        for weight, drawn in zip(weights, rows, strict=True)
    ]
    return np.concatenate(rows), np.concatenate(items)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True, dtype=float)
