"""From texts, a batch at a time, to the parts of a corpus."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from pyrotopics.corpus.cleaning import excerpt
from pyrotopics.corpus.counting import WordCounter, as_document, batches, gather, parse_phrases
from pyrotopics.corpus.preprocessing import Preprocessing, TextOptions
from pyrotopics.corpus.records import NO_TEXT, Records, assemble
from pyrotopics.corpus.stop_words import stop_list
from pyrotopics.corpus.tokens import Document, cut_passages
from pyrotopics.corpus.values import strings
from pyrotopics.corpus.vocabulary import check_language, check_spacing, check_tokens, choose_words


class TextBuilder:
    """Takes each record's text once, and keeps only its counts and its opening."""

    def __init__(self, options: TextOptions) -> None:
        self.options = options
        self._by_default = isinstance(options.stop_words, str) and options.stop_words == "auto"
        self._extra = stop_list(options.extra_stop_words)
        self._stop_words = stop_list("en" if self._by_default else options.stop_words) | self._extra
        given = options.phrases if isinstance(options.phrases, Iterable) else ()
        phrases = None if options.phrases is True else parse_phrases(given, options.tokenizer)
        tokens_given = options.tokenizer is not None
        self._counter = WordCounter(options.tokenizer, self._stop_words, phrases, tokens_given)
        self._raw: bool | None = None  # texts or token lists: not known until one is met
        self._has_text = bytearray()
        self._num_passages: list[int] = []
        self._openings: list[str] = []
        self._excerpts: list[pa.Array] = []

    def add(self, columns: Sequence[Iterable[Any]]) -> None:
        """Add records whose text is in one or more columns, such as title and abstract."""
        documents = chain.from_iterable(map(self._documents, zip(*columns, strict=True)))
        for batch in batches(documents):
            self._counter.add(batch)
            self._excerpts.append(strings(self._openings))
            self._openings.clear()

    def _documents(self, cells: tuple[Any, ...]) -> Sequence[Document]:
        """One record as a document, or as its passages."""
        parts = [as_document(cell, self.options.clean) for cell in cells]
        parts = [part for part in parts if (part.strip() if isinstance(part, str) else part)]
        self._has_text.append(bool(parts))
        for part in parts:
            if self._raw is not isinstance(part, str):
                self._settle_kind(part)
        whole = _join(parts)
        if self.options.passage_words is None:
            self._openings.append(_opening(max(parts, key=len, default="")))
            return [whole]
        passages = cut_passages(whole, self.options.passage_words)
        self._num_passages.append(len(passages))
        self._openings.extend(map(_opening, passages))
        return passages

    def _settle_kind(self, document: Document) -> None:
        if self._raw is not None:
            raise TypeError(
                f"Row {len(self._has_text)} mixes strings and token lists, in itself or with "
                "earlier rows. Give all text in one form; in a table, name one column as `text`."
            )
        self._raw = isinstance(document, str)
        if not self._raw:
            if self.options.tokenizer:
                raise ValueError("The documents are token lists already. Leave out `tokenizer`.")
            self._counter.tokens_given = True
            self._counter.stop_words = self._extra if self._by_default else self._stop_words

    def finish(self, records: Records) -> dict[str, Any]:
        """The fields of the corpus."""
        records.drop(~np.frombuffer(self._has_text, bool), NO_TEXT)
        parents, kept = None, records.kept
        if self.options.passage_words:
            parents = np.repeat(np.arange(len(records.ids)), self._num_passages)
            kept = kept[parents]
        blocks, words = self._counter.finish(), self._counter.words
        frequency = _document_frequency(blocks, kept, len(words))
        if self._raw and not self.options.tokenizer:
            check_spacing(words, frequency)
        if not self._raw:
            check_tokens(words)
        if self._raw and self._by_default:
            check_language(words, frequency)
        chosen, common = choose_words(words, frequency, kept.sum(), self.options, bool(self._raw))
        columns = np.full(len(words), -1)
        columns[chosen] = np.arange(len(chosen))
        excerpts = pa.chunked_array(self._excerpts, pa.large_string())
        return assemble(records, gather(blocks, columns, len(chosen)), excerpts, parents) | {
            "vocabulary": [words[index] for index in chosen],
            "preprocessing": self._preprocessing(frozenset(words[index] for index in common)),
        }

    def _preprocessing(self, common_words: frozenset[str]) -> Preprocessing:
        tokenizer = self.options.tokenizer
        return Preprocessing(
            stop_words=self._counter.stop_words,
            common_words=common_words,
            phrases=tuple(self._counter.phrases or ()),
            clean=bool(self.options.clean),
            custom_tokenizer=tokenizer is not None,
            tokenizer=tokenizer,
        )


def _join(parts: list[Any]) -> Document:
    """One document of several columns, with a break between them that no phrase can span."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, str) for part in parts):
        return " . ".join(parts)
    return [token for part in parts for token in (*part, "")]


def _opening(document: Document) -> str:
    text = document if isinstance(document, str) else " ".join(map(str, islice(document, 100)))
    return excerpt(text)


def _document_frequency(blocks: list[sparse.csr_matrix], kept: np.ndarray, size: int) -> np.ndarray:
    """In how many of the kept rows each word occurs."""
    frequency, start = np.zeros(size, np.int64), 0
    for block in blocks:
        stop = start + block.shape[0]
        np.add.at(frequency, block.indices[np.repeat(kept[start:stop], np.diff(block.indptr))], 1)
        start = stop
    return frequency
