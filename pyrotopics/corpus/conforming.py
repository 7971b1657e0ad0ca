"""New documents, put onto a corpus's vocabulary and timeline."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from pyrotopics.corpus.counting import WordCounter, as_document, stack_blocks
from pyrotopics.corpus.data import CorpusData
from pyrotopics.corpus.ids import check_distinct, ids_or_index, normalize_ids
from pyrotopics.corpus.timeline import Timeline
from pyrotopics.corpus.times import Times, as_column, parse_times
from pyrotopics.corpus.tokens import Tokenizer
from pyrotopics.corpus.values import as_list, check_length, counted, some, warn


@dataclass(frozen=True, eq=False)
class Conformed:
    """Documents in another corpus's terms, one row for each that was given."""

    counts: sparse.csr_matrix
    ids: list[Any]
    period_index: np.ndarray
    """-1 for a document without a time."""
    unknown_tokens: np.ndarray
    """Tokens in each document that are neither in the vocabulary nor stop words."""

    def __len__(self) -> int:
        return len(self.ids)


def conform_corpus(target: CorpusData, other: CorpusData) -> Conformed:
    periods = _periods(target.timeline, other.dates, other.ids)
    if other.vocabulary == target.vocabulary:
        return Conformed(other.counts, other.ids, periods, np.zeros(len(other), np.int64))
    if not set(other.preprocessing.phrases) >= set(target.preprocessing.phrases):
        warn(
            "The new corpus was built without the phrases that the model knows, so they are not "
            "counted. Pass the texts themselves instead."
        )
    counts, unknown = _match_words(target, [other.counts], other.vocabulary)
    return Conformed(counts, other.ids, periods, unknown)


def conform_texts(
    target: CorpusData,
    texts: Any,
    times: Any,
    ids: Any,
    tokenizer: Tokenizer | None,
    day_first: bool | None,
) -> Conformed:
    ids = ids_or_index(texts, ids, times=times)
    cells = [texts] if isinstance(texts, str) else as_list(texts, "texts")
    ids = (
        list(range(len(cells)))
        if ids is None
        else normalize_ids(as_list(_broadcast(ids, 1), "ids"))
    )
    check_length(ids, len(cells), "ids")
    check_distinct(ids)
    periods = _periods(
        target.timeline, _read_times(_broadcast(times, len(cells)), ids, day_first), ids
    )
    tokenizer = tokenizer or target.preprocessing.tokenizer
    has_text = any(isinstance(cell, str) for cell in cells)
    if target.preprocessing.custom_tokenizer and tokenizer is None and has_text:
        raise ValueError(
            "The corpus was made with a custom tokenizer, and a function cannot be saved. "
            "Pass the same one again as tokenizer=..., or pass lists of tokens."
        )
    preprocessing = replace(target.preprocessing, tokenizer=tokenizer, stop_words=frozenset())
    counter = WordCounter(preprocessing, tokens_given=True)
    counter.add(as_document(cell, preprocessing) for cell in cells)
    counts, unknown = _match_words(target, counter.finish(target.vocabulary), counter.words)
    return Conformed(counts, ids, periods, unknown)


def _broadcast(value: Any, size: int) -> Any:
    """Repeat a scalar `size` times, and leave a list as it is."""
    is_single = value is not None and (isinstance(value, str) or not np.iterable(value))
    return [value] * size if is_single else value


def _match_words(
    target: CorpusData, blocks: list[sparse.csr_matrix], words: list[str]
) -> tuple[sparse.csr_matrix, np.ndarray]:
    known = {word: column for column, word in enumerate(target.vocabulary)}
    columns = np.array([known.get(word, -1) for word in words])
    ignores = target.preprocessing.ignores
    is_unknown = np.array([word not in known and not ignores(word) for word in words], np.int32)
    unknown = np.concatenate([np.zeros(0, np.int64), *(block @ is_unknown for block in blocks)])
    return stack_blocks(blocks, columns, len(known)), unknown


def _read_times(values: Any, ids: list[Any], day_first: bool | None) -> Times | None:
    if values is None:
        return None
    column = as_column(values)
    check_length(column, len(ids), "times")
    times, unreadable = parse_times(column, day_first)
    if unreadable.any():
        raise ValueError(
            f"These times are not years or dates: {some(column[unreadable].tolist())}. "
            "Write them like 2015 or '2015-06-30', or give None."
        )
    return times


def _periods(timeline: Timeline, times: Times | None, ids: list[Any]) -> np.ndarray:
    if times is None:
        return np.full(len(ids), -1, np.int64)
    dated = ~np.isnat(times.timestamps)
    found = timeline.locate(times.timestamps) if timeline.dated else np.zeros(len(ids), np.int64)
    nearest = found.clip(0, len(timeline) - 1)
    if outside := [repr(ids[row]) for row in np.flatnonzero(dated & (found != nearest))]:
        warn(
            f"The nearest period is used for {counted(len(outside), 'document')} dated outside "
            f"{timeline.labels[0]} to {timeline.labels[-1]}: {some(outside)}."
        )
    return np.where(dated, nearest, -1)
