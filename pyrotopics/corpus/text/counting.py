"""Batches of documents to one sparse matrix."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from pyrotopics.corpus.limits import MAX_CHARACTERS
from pyrotopics.corpus.text.cleaning import clean
from pyrotopics.corpus.text.mentions import without_mentions
from pyrotopics.corpus.text.phrases import Phrase, find_phrases, merge_phrases
from pyrotopics.corpus.text.preprocessing import Preprocessing
from pyrotopics.corpus.text.segmenters import Tokenizer, as_function
from pyrotopics.corpus.text.tokens import (
    LINE_HYPHEN,
    Document,
    Encoder,
    is_too_short,
    mark_broken_words,
    split_words,
)
from pyrotopics.corpus.values import LISTS, as_text
from pyrotopics.messages import some

Item = TypeVar("Item")

BATCH_CHARACTERS = 4_000_000


def as_document(value: Any, preprocessing: Preprocessing) -> Document:
    """A cell as a cleaned text or a token list. A missing one is an empty text."""
    first = value[0] if isinstance(value, LISTS) and len(value) else value
    if isinstance(first, dict):
        raise TypeError(
            f"A document must be a string or a list of tokens, but one has fields ({some([*first])}"
            f"). In a table, name the field with the text by its path, as in 'column.field'."
        )
    is_tokens = not isinstance(value, str | bytes) and isinstance(value, Iterable)
    document = list(value) if is_tokens else as_text(value)
    if len(document) > MAX_CHARACTERS:
        raise ValueError(
            f"The document that starts {document[:30]!r} has a length of {len(document):,}, "
            f"and the limit is {MAX_CHARACTERS:,}. Cut it into several."
        )
    if preprocessing.clean and isinstance(document, str):
        return clean(document, preprocessing.rules)
    return document


def batches(items: Iterable[Item], length: Callable[[Any], int] = len) -> Iterator[list[Item]]:
    """The items in lists of about `BATCH_CHARACTERS`."""
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += length(item) + 20
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class WordCounter:
    """Counts every word but the stop words. A batch's text is not needed once it is added."""

    def __init__(
        self, preprocessing: Preprocessing, tokens_given: bool, find: bool = False
    ) -> None:
        """With `find`, phrases are looked for, which holds all tokens in memory until the end.

        `tokens_given` means that the user made the tokens, so they may hold capitals, and single
        letters count as words.
        """
        self.encoder = Encoder(
            preprocessing.tokenizer, preprocessing.stop_language, preprocessing.rules
        )
        self.preprocessing, self.tokens_given, self._find = preprocessing, tokens_given, find
        self._joins_lines = preprocessing.rules > 1 and preprocessing.tokenizer is None
        self.left_out: Counter[str] = Counter()  # how many mentions and web addresses
        self._usable = bytearray([False])  # for each word, starting with BOUNDARY
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []
        self._blocks: list[sparse.csr_matrix] = []

    @property
    def words(self) -> list[str]:
        return self.encoder.lexicon.words

    def add(self, documents: Iterable[Document]) -> None:
        if self.preprocessing.clean and self.preprocessing.rules > 3:
            documents = (
                without_mentions(d, self.left_out) if isinstance(d, str) else d for d in documents
            )
        if self._joins_lines:
            documents = (mark_broken_words(d) if isinstance(d, str) else d for d in documents)
        for batch in batches(documents):
            if self._find:
                self._pending.append(self.encoder.encode(batch))
            else:
                self._count(*self.encoder.encode(batch))

    def finish(self, vocabulary: Sequence[str] | None = None) -> list[sparse.csr_matrix]:
        """Blocks of rows, each with a column for every one of `words`."""
        if self._find:
            streams = [stream for stream, _ in self._pending]
            phrases = find_phrases(streams, self.words, self._usable_words())
            self.preprocessing = replace(self.preprocessing, phrases=tuple(phrases))
        while self._pending:
            self._count(*self._pending.pop(0))
        if self._joins_lines:
            self._resolve_hyphens(vocabulary)
        for block in self._blocks:
            block.resize(block.shape[0], len(self.words))
        return self._blocks

    def _resolve_hyphens(self, vocabulary: Sequence[str] | None) -> None:
        """Count a word that a line break divided as "longterm" or as "long-term".

        It keeps its hyphen only if more documents spell it so, or only that is in `vocabulary`.
        """
        lexicon = self.encoder.lexicon
        broken = [word for word in self.words if LINE_HYPHEN in word]
        if not broken:
            return
        joined, hyphenated = (
            [lexicon[word.replace(LINE_HYPHEN, joint)] for word in broken] for joint in ("", "-")
        )
        if vocabulary is None:
            uses = document_frequency(self._blocks, len(self.words))
        else:
            uses = pd.Index(self.words).isin(vocabulary)
        columns = np.arange(len(self.words))
        chosen = np.where(uses[hyphenated] > uses[joined], hyphenated, joined)
        columns[[lexicon[word] for word in broken]] = chosen
        columns[~self._usable_words()[columns]] = -1
        merge_columns(self._blocks, columns)

    def _count(self, stream: np.ndarray, offsets: np.ndarray) -> None:
        merge_phrases(stream, self.preprocessing.phrases, self.encoder.lexicon)
        keep = self._usable_words()[stream]
        offsets = np.r_[0, np.cumsum(keep)][offsets]
        shape = (len(offsets) - 1, len(self.words))
        block = sparse.csr_matrix((np.ones(offsets[-1], np.int32), stream[keep], offsets), shape)
        block.sum_duplicates()
        self._blocks.append(block.copy())  # copying frees the memory of the summed entries

    def _usable_words(self) -> np.ndarray:
        self._usable.extend(map(self._is_usable, self.words[len(self._usable) :]))
        return np.frombuffer(bytes(self._usable), bool)

    def _is_usable(self, word: str) -> bool:
        if self.tokens_given:
            return self.preprocessing.normalize(word) not in self.preprocessing.stop_words
        return word not in self.preprocessing.stop_words and not is_too_short(word)


def parse_phrases(
    phrases: Iterable[Any], tokenizer: Tokenizer | str | None, language: str | None
) -> tuple[Phrase, ...]:
    """The user's phrases as runs of words, the longest first."""
    parsed = set()
    for phrase in phrases:
        if not isinstance(phrase, str):
            words = list(phrase)
        elif tokenizer:
            words = [token for token in as_function(tokenizer)(phrase) if token.strip()]
        else:
            words = [word for piece in phrase.split() for word in split_words(piece, language)]
        if len(words) < 2 or not all(words):
            raise ValueError(
                f"The phrase {phrase!r} must be two or more words, with spaces between them and "
                "no punctuation or bare numerals."
            )
        parsed.add(tuple(words))
    return tuple(sorted(parsed, key=lambda words: (-len(words), words)))


def document_frequency(
    blocks: list[sparse.csr_matrix], size: int, kept: np.ndarray | None = None
) -> np.ndarray:
    """In how many rows, or how many of the `kept` ones, each of `size` words occurs."""
    frequency, start = np.zeros(size, np.int64), 0
    for block in blocks:
        stop, words = start + block.shape[0], block.indices
        if kept is not None:
            words = words[np.repeat(kept[start:stop], np.diff(block.indptr))]
        np.add.at(frequency, words, 1)
        start = stop
    return frequency


def token_counts(blocks: list[sparse.csr_matrix], size: int, kept: np.ndarray) -> np.ndarray:
    """How often each of `size` words occurs in the `kept` rows."""
    tokens, start = np.zeros(size, np.int64), 0
    for block in blocks:
        stop = start + block.shape[0]
        tokens[: block.shape[1]] += kept[start:stop].astype(np.int64) @ block
        start = stop
    return tokens


def merge_columns(blocks: list[sparse.csr_matrix], columns: np.ndarray) -> None:
    """In each block, move column `j` to `columns[j]`, or leave it out where that is -1."""
    for place, block in enumerate(blocks):
        blocks[place] = stack_blocks([block], columns, len(columns))


def stack_blocks(
    blocks: list[sparse.csr_matrix], columns: np.ndarray, width: int
) -> sparse.csr_matrix:
    """Stack blocks, moving column `j` to `columns[j]`, or leaving it out where that is -1.

    The list is emptied on the way, so that the counts are not held twice.
    """
    columns = columns.astype(np.int32)
    size = sum(int((columns[block.indices] >= 0).sum()) for block in blocks)
    data, indices = np.empty(size, np.int32), np.empty(size, np.int32)
    offsets, start = [np.zeros(1, np.int64)], 0
    while blocks:
        block = blocks.pop(0)
        moved = columns[block.indices]
        keep = moved >= 0
        stop = start + int(keep.sum())
        data[start:stop], indices[start:stop] = block.data[keep], moved[keep]
        offsets.append(start + np.r_[0, np.cumsum(keep)][block.indptr[1:]])
        start = stop
    indptr = np.concatenate(offsets)
    counts = sparse.csr_matrix((data, indices, indptr), (len(indptr) - 1, width))
    counts.sum_duplicates()
    return counts
