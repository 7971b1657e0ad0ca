"""From texts, a batch at a time, to the parts of a corpus."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from pyrotopics.corpus.building.copies import handle_copies
from pyrotopics.corpus.building.records import NO_TEXT, Records, assemble
from pyrotopics.corpus.limits import MAX_KEPT_CHARACTERS
from pyrotopics.corpus.text.cleaning import excerpt
from pyrotopics.corpus.text.counting import (
    WordCounter,
    as_document,
    batches,
    document_frequency,
    parse_phrases,
    stack_blocks,
)
from pyrotopics.corpus.text.preprocessing import Preprocessing, TextOptions
from pyrotopics.corpus.text.stop_words import language_code, stop_list
from pyrotopics.corpus.text.tokens import Document, cut_passages
from pyrotopics.corpus.text.vocabulary import (
    check_language,
    check_spacing,
    check_tokens,
    choose_words,
)
from pyrotopics.corpus.values import strings
from pyrotopics.corpus.vectors import Encoder, as_vectors, model_name


class TextBuilder:
    """Counts the words of texts as they are added, and of many texts keeps only excerpts."""

    def __init__(self, options: TextOptions) -> None:
        self.options = options
        chosen = options.stop_words
        self._default_stop_words = isinstance(chosen, str) and chosen == "auto"
        chosen = "en" if self._default_stop_words else chosen
        language = language_code(chosen) if isinstance(chosen, str) else None
        self._extra = stop_list(options.extra_stop_words, language)
        phrases = options.phrases if isinstance(options.phrases, Iterable) else ()
        preprocessing = Preprocessing(
            stop_words=stop_list(chosen) | self._extra,
            phrases=parse_phrases(phrases, options.tokenizer, language),
            clean=bool(options.clean),
            custom_tokenizer=options.tokenizer is not None,
            tokenizer=options.tokenizer,
            stop_language=language,
            passage_words=options.passage_words and int(options.passage_words),
            vector_model=model_name(options.document_vectors),
        )
        self._encoder = Encoder(preprocessing.vector_model) if preprocessing.vector_model else None
        self._vectors: list[np.ndarray] = []
        self._originals: list[Document] = []
        self._size = 0
        tokens_given = preprocessing.custom_tokenizer
        self._counter = WordCounter(preprocessing, tokens_given, find=options.phrases is True)
        self._raw: bool | None = None  # True for strings, False for token lists, None at first
        self._has_text = bytearray()
        self._num_passages: list[int] = []
        self._new_excerpts: list[str] = []
        self._excerpts: list[pa.Array] = []

    def add(self, columns: Sequence[Iterable[Any]]) -> None:
        """Add records whose text is in one or more columns, such as title and abstract."""
        documents = chain.from_iterable(map(self._documents, zip(*columns, strict=True)))
        for batch in batches(documents):
            self._counter.add(batch)
            self._size += sum(map(len, batch))
            if self._size <= MAX_KEPT_CHARACTERS:
                self._originals += batch
            else:
                self._originals.clear()
            if self._encoder:
                self._vectors.append(self._encoder(batch))
            self._excerpts.append(strings(self._new_excerpts))
            self._new_excerpts.clear()

    def _documents(self, cells: tuple[Any, ...]) -> Sequence[Document]:
        """One record as a document, or as its passages."""
        parts = [as_document(cell, self._counter.preprocessing) for cell in cells]
        parts = [part for part in parts if (part.strip() if isinstance(part, str) else part)]
        self._has_text.append(bool(parts))
        for part in parts:
            if self._raw is not isinstance(part, str):
                self._set_input_type(part)
        whole = _join(parts)
        if self.options.passage_words is None:
            self._new_excerpts.append(excerpt_of(max(parts, key=len, default="")))
            return [whole]
        passages = cut_passages(whole, self.options.passage_words)
        self._num_passages.append(len(passages))
        self._new_excerpts.extend(map(excerpt_of, passages))
        return passages

    def _set_input_type(self, document: Document) -> None:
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
            if self._default_stop_words:
                self._counter.preprocessing = replace(
                    self._counter.preprocessing, stop_words=self._extra, stop_language=None
                )

    @property
    def has_text(self) -> np.ndarray:
        """Whether each record has any text."""
        return np.frombuffer(bytes(self._has_text), bool)

    def finish(self, records: Records) -> dict[str, Any]:
        """The fields of the corpus."""
        records.drop(~self.has_text, NO_TEXT)
        parents = None
        if self.options.passage_words:
            parents = np.repeat(np.arange(len(records.ids)), self._num_passages)
        blocks, words = self._counter.finish(), self._counter.words
        handle_copies(records, blocks, parents, self.options.drop_copies)
        kept = records.kept if parents is None else records.kept[parents]
        frequency = document_frequency(blocks, len(words), kept)
        if self._raw and not self.options.tokenizer:
            check_spacing(words, frequency)
        if not self._raw:
            check_tokens(words)
        if self._raw and self._default_stop_words:
            check_language(words, frequency)
        chosen, filters = choose_words(
            words, frequency, int(kept.sum()), self.options, bool(self._raw)
        )
        columns = np.full(len(words), -1)
        columns[chosen] = np.arange(len(chosen))
        excerpts = pa.chunked_array(self._excerpts, pa.large_string())
        if self._encoder:
            vectors = np.concatenate(self._vectors) if self._vectors else None
        else:
            vectors = as_vectors(self.options.document_vectors, len(records.ids))
            vectors = vectors if vectors is None or parents is None else vectors[parents]
        counts = stack_blocks(blocks, columns, len(chosen))
        originals = np.fromiter(self._originals, object) if self._originals else None
        return assemble(records, counts, excerpts, parents, vectors, originals) | {
            "vocabulary": [words[index] for index in chosen],
            "preprocessing": replace(self._counter.preprocessing, **filters),
        }


def _join(parts: list[Any]) -> Document:
    """One document of several columns, with a break between them that no phrase can span."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, str) for part in parts):
        return " . ".join(parts)
    return [token for part in parts for token in (*part, "")]


def excerpt_of(document: Document) -> str:
    text = document if isinstance(document, str) else " ".join(map(str, islice(document, 100)))
    return excerpt(text)
