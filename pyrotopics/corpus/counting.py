"""Batches of documents to one sparse matrix."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from pyrotopics.corpus.cleaning import clean
from pyrotopics.corpus.limits import MAX_CHARACTERS
from pyrotopics.corpus.phrases import Phrase, find_phrases, merge_phrases
from pyrotopics.corpus.stop_words import normalize_word
from pyrotopics.corpus.tokens import Document, Encoder, Tokenizer, is_too_short, split_words
from pyrotopics.corpus.values import as_text

BATCH_CHARACTERS = 4_000_000


def as_document(value: Any, cleaned: bool) -> Document:
    """A cell as a text or a token list. A missing one is an empty text."""
    if isinstance(value, dict):
        raise TypeError("A document must be a string or a list of tokens, not a dict.")
    is_tokens = not isinstance(value, str | bytes) and isinstance(value, Iterable)
    document = list(value) if is_tokens else as_text(value)
    if len(document) > MAX_CHARACTERS:
        raise ValueError(
            f"The document that starts {document[:30]!r} has a length of {len(document):,}, "
            f"and the limit is {MAX_CHARACTERS:,}. Cut it into several."
        )
    return clean(document) if cleaned and isinstance(document, str) else document


def batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """The documents in lists of about `BATCH_CHARACTERS`."""
    batch: list[Document] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(document) + 20
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class WordCounter:
    """Counts every word but the stop words. A batch's text is not needed once it is added."""

    def __init__(
        self,
        tokenizer: Tokenizer | None = None,
        stop_words: frozenset[str] = frozenset(),
        phrases: Sequence[Phrase] | None = (),
        tokens_given: bool = True,
    ) -> None:
        """`phrases=None` finds them, which holds all tokens in memory until the end.

        `tokens_given` means that the user made the tokens, so they may hold capitals, and single
        letters count as words.
        """
        self.encoder = Encoder(tokenizer)
        self.stop_words, self.phrases, self.tokens_given = stop_words, phrases, tokens_given
        self._usable = bytearray([False])  # for each word, starting with BOUNDARY
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []
        self._blocks: list[sparse.csr_matrix] = []

    @property
    def words(self) -> list[str]:
        return self.encoder.lexicon.words

    def add(self, documents: Iterable[Document]) -> None:
        for batch in batches(documents):
            if self.phrases is None:
                self._pending.append(self.encoder.encode(batch))
            else:
                self._count(*self.encoder.encode(batch))

    def finish(self) -> list[sparse.csr_matrix]:
        """Blocks of rows, each with a column for every one of `words`."""
        if self.phrases is None:
            streams = (stream for stream, _ in self._pending)
            self.phrases = find_phrases(streams, self.words, self._usable_words())
        while self._pending:
            self._count(*self._pending.pop(0))
        for block in self._blocks:
            block.resize(block.shape[0], len(self.words))
        return self._blocks

    def _count(self, stream: np.ndarray, offsets: np.ndarray) -> None:
        merge_phrases(stream, self.phrases or (), self.encoder.lexicon)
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
            return normalize_word(word) not in self.stop_words
        return word not in self.stop_words and not is_too_short(word)


def parse_phrases(phrases: Iterable[Any], tokenizer: Tokenizer | None) -> list[Phrase]:
    """The user's phrases as runs of words, the longest first."""
    parsed = set()
    for phrase in phrases:
        if not isinstance(phrase, str):
            words = list(phrase)
        elif tokenizer:
            words = [token for token in tokenizer(phrase) if token.strip()]
        else:
            words = [word for piece in phrase.split() for word in split_words(piece)]
        if len(words) < 2 or not all(words):
            raise ValueError(
                f"The phrase {phrase!r} must be two or more words, with spaces between them and "
                "no punctuation or bare numerals."
            )
        parsed.add(tuple(words))
    return sorted(parsed, key=lambda words: (-len(words), words))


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
