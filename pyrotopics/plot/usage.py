"""A topic's words in each period, for the models whose topics change and for the others.

Where topics are the same in every period, their use is not: each token is divided among the
topics in proportion to `share * probability`, and a period's tokens are added up.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from pyrotopics.analysis.topics.words import top_columns
from pyrotopics.checks import check_count

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_CHUNK_CELLS = 2**22
_MIN_DOCUMENTS = 5


def _has_changing_words(result: "Fit") -> bool:
    topics = result.topic_word().values
    return not np.array_equal(topics[0], topics[-1])


def active_periods(prevalence: pd.DataFrame) -> list[str]:
    """From one topic's rows of `Fit.prevalence`, the periods with enough of it to list words."""
    documents = prevalence["share"] * prevalence["num_documents"]
    is_active = documents >= _MIN_DOCUMENTS
    return prevalence.loc[is_active if is_active.sum() > 1 else documents > 0, "period"].tolist()


def word_probabilities(result: "Fit", periods: Sequence[str]) -> Iterator[np.ndarray]:
    """(K, V) for each of these periods, which must hold documents."""
    corpus, topics = result.corpus, result.topic_word().values
    shares = None if _has_changing_words(result) else result.doc_topics().to_numpy(np.float32)
    for number in map(corpus.timeline.labels.index, periods):
        if shares is None:
            yield topics[number]
        else:
            rows = np.flatnonzero(corpus.period_index == number)
            tokens = _tokens_by_topic(corpus.counts[rows], shares[rows], topics[number])
            yield tokens / tokens.sum(1, keepdims=True).clip(min=1e-30)


def _tokens_by_topic(
    counts: sparse.csr_matrix, shares: np.ndarray, topics: np.ndarray
) -> np.ndarray:
    cells, by_word = counts.tocoo(), np.ascontiguousarray(topics.T)
    ratios, step = cells.data.astype(float), _CHUNK_CELLS // len(topics)
    for start in range(0, cells.nnz, step):
        part = slice(start, start + step)
        expected = np.einsum("ck,ck->c", shares[cells.row[part]], by_word[cells.col[part]])
        ratios[part] /= expected.clip(min=1e-30)
    return topics * (sparse.csr_matrix((ratios, (cells.col, cells.row)), counts.T.shape) @ shares).T


def words_by_period(result: "Fit", periods: Sequence[str], n: int) -> pd.DataFrame:
    """period, topic, rank, word, probability and unseen, which marks a word the period lacks."""
    check_count("n", n)
    if _has_changing_words(result):
        tables = [result.top_words(n, period) for period in periods]
    else:
        vocabulary = np.array(result.corpus.vocabulary, object)
        tables = [_most_used(use, vocabulary, n) for use in word_probabilities(result, periods)]
    table = pd.concat(tables, keys=periods, names=["period"]).reset_index("period")
    columns = ["period", "topic", "rank", "word", "probability", "unseen"]
    return table[columns].reset_index(drop=True)


def _most_used(use: np.ndarray, vocabulary: np.ndarray, n: int) -> pd.DataFrame:
    best = top_columns(use, n)
    topic, place = np.indices(best.shape).reshape(2, -1)
    columns = {"word": vocabulary[best.ravel()], "probability": use[topic, best.ravel()]}
    table = pd.DataFrame({"topic": topic, "rank": place + 1, **columns, "unseen": False})
    return table[table["probability"] > 0]


def with_newcomers(table: pd.DataFrame) -> pd.DataFrame:
    """Add `new`: whether a word is absent from the earlier periods of one topic's table."""
    is_first = ~table["word"].duplicated()
    return table.assign(new=is_first & (table["period"] != table["period"].iloc[0]))
