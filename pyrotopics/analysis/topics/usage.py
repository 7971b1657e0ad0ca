"""The words that each period drew from each topic.

Every token is divided among the topics in proportion to `share * probability`, and a period's
tokens are added up. So a word has no part of a period that does not use it.
"""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from pyrotopics import ops
from pyrotopics.analysis.topics.words import top_columns, top_words
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.posterior.posterior import Posterior

_MIN_SHARE = 0.1  # of a document, which is more than the prior alone gives a topic


def topic_documents(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """The number of documents of each period that use each topic, (periods, K).

    A document uses a topic that has a tenth of it, or half of the most that any document has.
    """
    uses = posterior.shares > np.minimum(_MIN_SHARE, posterior.shares.max(0) / 2)
    return (sum_by(corpus.period_index, len(corpus.timeline)) @ uses).astype(int)


def topic_rates(posterior: Posterior, corpus: Corpus, period: int) -> np.ndarray:
    """Each word's part of the tokens that a period drew from each topic, (K, V)."""
    rows = np.flatnonzero(corpus.period_index == period)
    matrix = corpus.counts[rows]
    topics = posterior.topics[min(period, len(posterior.topics) - 1)]
    device = ops.device_for(posterior.device, matrix.nnz)
    with ops.computing_on(device):
        counts = ops.SparseCounts.of(matrix, device)
        shares = ops.as_tensor(posterior.shares[rows], device)
        tokens = ops.to_numpy(ops.word_tokens(counts, shares, ops.as_tensor(topics.T, device))).T
    tokens = tokens * posterior.shares[rows].T.any(1, keepdims=True)
    return tokens / tokens.sum(1, keepdims=True).clip(min=1e-30)


def words_by_period(
    posterior: Posterior, corpus: Corpus, n: int, periods: Sequence[int]
) -> pd.DataFrame:
    check_count("n", n)
    documents = topic_documents(posterior, corpus)
    vocabulary = np.array(corpus.vocabulary, object)
    tables = []
    for period in periods:
        if len(posterior.topics) > 1:
            table = top_words(posterior, corpus, n, period, "probability").drop(columns="score")
        else:
            table = _most_used(topic_rates(posterior, corpus, period), vocabulary, n)
        table.insert(0, "period", corpus.timeline.labels[period])
        tables.append(table.assign(num_documents=documents[period, table["topic"]]))
    return pd.concat(tables).query("num_documents > 0").reset_index(drop=True)


def _most_used(rates: np.ndarray, vocabulary: np.ndarray, n: int) -> pd.DataFrame:
    best = top_columns(rates, n)
    topic, place = np.indices(best.shape).reshape(2, -1)
    columns = {"word": vocabulary[best.ravel()], "probability": rates[topic, best.ravel()]}
    table = pd.DataFrame({"topic": topic, "rank": place + 1, **columns, "unseen": False})
    return table[table["probability"] > 0]


def word_history(
    posterior: Posterior, corpus: Corpus, words: Sequence[str], topic: int | None
) -> pd.DataFrame:
    columns = [_column(corpus.vocabulary, word) for word in words]
    counts = corpus.period_counts[:, columns].toarray()
    if topic is None:
        documents = corpus.periods["num_documents"].to_numpy()
        rates = counts / np.asarray(corpus.period_counts.sum(1)).clip(min=1)
    else:
        documents = topic_documents(posterior, corpus)[:, topic]
        rates = np.zeros(counts.shape)
        for period in np.flatnonzero(documents).tolist():
            rates[period] = topic_rates(posterior, corpus, period)[topic, columns]
    table = pd.MultiIndex.from_product([corpus.timeline.labels, words], names=["period", "word"])
    return table.to_frame(index=False).assign(
        rate=np.where(documents[:, None] > 0, rates, np.nan).ravel(),
        num_tokens=counts.ravel(),
        num_documents=documents.repeat(len(words)),
    )


def _column(vocabulary: list[str], word: str) -> int:
    if word in vocabulary:
        return vocabulary.index(word)
    close = get_close_matches(str(word).lower(), vocabulary)
    hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else "See corpus.vocabulary."
    raise ValueError(f"{word!r} is not in the vocabulary; it may be too rare or too common. {hint}")
