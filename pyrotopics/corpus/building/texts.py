"""From texts, a batch at a time, to the parts of a corpus."""

import hashlib
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from pyrotopics.corpus.building.copies import handle_copies, text_hashes
from pyrotopics.corpus.building.held import HeldBatches
from pyrotopics.corpus.building.records import NO_TEXT, Records, assemble
from pyrotopics.corpus.digests import digest_of_documents
from pyrotopics.corpus.limits import MAX_WORDS
from pyrotopics.corpus.text.boilerplate import ParagraphFinder, ParagraphRemover
from pyrotopics.corpus.text.cleaning import excerpt
from pyrotopics.corpus.text.counting import (
    WordCounter,
    as_document,
    batches,
    document_frequency,
    merge_columns,
    parse_phrases,
    stack_blocks,
    token_counts,
)
from pyrotopics.corpus.text.lists import are_pieces_of_text, joined
from pyrotopics.corpus.text.passages import (
    DEFAULT_PASSAGE_WORDS,
    MAX_FEW_TEXTS,
    are_few_and_long,
    count_words,
    cut_passages,
)
from pyrotopics.corpus.text.preprocessing import Preprocessing, TextOptions
from pyrotopics.corpus.text.stems import commonest_forms, other_forms, stem_language, stems_of
from pyrotopics.corpus.text.stop_words import LANGUAGES, language_code, stop_list
from pyrotopics.corpus.text.tokens import Document
from pyrotopics.corpus.text.vocabulary import (
    check_korean,
    check_language,
    check_spacing,
    choose_words,
)
from pyrotopics.corpus.values import strings
from pyrotopics.corpus.vectors import as_vectors, model_name
from pyrotopics.messages import option

Parts = tuple[Document, ...]
"""The texts of one record, such as its title and its abstract."""


class TextBuilder:
    """Cleans texts as they are added, and counts their words once all of them are known.

    Only then is it known which paragraphs are repeated, and whether the texts are few and long.
    """

    def __init__(self, options: TextOptions) -> None:
        if options.recipe:  # no word is too rare or too common: the fit's own vocabulary decides
            options = replace(options, min_df=1, max_df=1.0, max_words=MAX_WORDS)
        self.options, self._rules = options, _first_rules(options)
        self._default_stop_words = _is_auto(options.stop_words) and not options.recipe
        self._encoder = self._rules.encoder()
        self._held, self._paragraphs = HeldBatches(), ParagraphFinder()
        self._raw: bool | None = None  # True for strings, False for token lists, None at first
        self._joins_lists: bool | None = None  # None until there is a list
        self._has_text = bytearray()
        self._num_words: list[int] = []  # of the first texts
        self._digest = hashlib.sha256()

    def add(self, columns: Sequence[Iterable[Any]]) -> None:
        """Add records whose text is in one or more columns, such as title and abstract."""
        if self._joins_lists is None:
            self._joins_lists = are_pieces_of_text(columns)
        if self._joins_lists:
            columns = [map(joined, cells) for cells in columns]
        for batch in batches(map(self._parts, zip(*columns, strict=True)), _length):
            self._held.add(batch, sum(map(_length, batch)))
            for parts in batch:
                self._digest.update(_as_bytes(_join(parts)))
            if self._raw is not False and self._rules.removes_paragraphs:
                for parts in batch:
                    self._paragraphs.add(_join(parts))

    def _parts(self, cells: tuple[Any, ...]) -> Parts:
        """The cleaned cells of one record, without the empty ones."""
        documents = (as_document(cell, self._rules) for cell in cells)
        parts = tuple(d for d in documents if (d.strip() if isinstance(d, str) else d))
        self._has_text.append(bool(parts))
        for part in parts:
            if self._raw is not isinstance(part, str):
                self._set_input_type(part)
        if parts and len(self._num_words) <= MAX_FEW_TEXTS:
            self._num_words.append(sum(map(count_words, parts)))
        return parts

    def _set_input_type(self, document: Document) -> None:
        if self._raw is not None:
            raise TypeError(
                f"Row {len(self._has_text)} mixes strings and token lists, in itself or with "
                "earlier rows. Give all text in one form; in a table, name one column as `text`."
            )
        self._raw = isinstance(document, str)
        if self._raw:  # a tokenizer that cannot work fails now, and not after the last row
            WordCounter(self._rules, tokens_given=False).add([document[:100]])
        else:
            if self.options.tokenizer:
                raise ValueError(
                    f"The documents are token lists already. Leave out {option('tokenizer')}."
                )
            if self._default_stop_words:
                extra = stop_list(self.options.extra_stop_words)
                self._rules = replace(self._rules, stop_words=extra, stop_language=None)

    @property
    def has_text(self) -> np.ndarray:
        """Whether each record has any text."""
        return np.frombuffer(bytes(self._has_text), bool)

    def texts(self, numbers: Collection[int]) -> dict[int, Document]:
        """The cleaned text of the records with these numbers."""
        records = enumerate(chain.from_iterable(self._held))
        return {number: _join(parts) for number, parts in records if number in numbers}

    def finish(self, records: Records) -> dict[str, Any]:
        """The fields of the corpus."""
        records.drop(~self.has_text, NO_TEXT)
        source = self._settle_passages(records)
        source["digest"] = digest_of_documents([self._digest.digest()], records.ids, records.times)
        tokens_given = self._rules.custom_tokenizer or self._raw is False
        counter = WordCounter(self._rules, tokens_given, find=self.options.phrases is True)
        rows = _Rows(self._find_paragraphs(), self._rules.passage_words, self._held.is_small)
        vectors = self._count(rows, counter, len(records.ids))
        blocks, words, parents = counter.finish(), counter.words, rows.parents
        if vectors is not None and parents is not None and not self._encoder:
            vectors = vectors[parents]
        if +counter.left_out:
            source["left_out"] = dict((+counter.left_out).most_common())

        stems = stems_of(words, self._rules.stem)
        handle_copies(records, blocks, stems, parents, self._rules.drop_copies)
        kept = records.kept if parents is None else records.kept[parents]
        if self._rules.stem:
            tokens = token_counts(blocks, len(words), kept)
            shown = commonest_forms(words, stems, tokens)
            merge_columns(blocks, shown)
        frequency = document_frequency(blocks, len(words), kept)
        self._check_words(words, frequency)
        chosen, filters = choose_words(
            words, frequency, int(kept.sum()), self.options, bool(self._raw)
        )
        rules = replace(counter.preprocessing, repeated=rows.repeated, **filters)
        vocabulary = [words[index] for index in chosen]
        if rules.stem:
            forms = other_forms(words, shown, tokens, [*vocabulary, *rules.common_words])
            rules = replace(rules, forms=forms)
        hashes = None
        if rules.drop_copies and blocks:
            common = set(stems_of(rules.common_words, rules.stem))
            hashes = text_hashes(blocks, stems, parents, common)
        columns = np.full(len(words), -1)
        columns[chosen] = np.arange(len(chosen))
        counts = stack_blocks(blocks, columns, len(chosen))
        fields = assemble(
            records, counts, rows.excerpts, parents, vectors, rows.originals, hashes, rows.offsets
        )
        return fields | {"vocabulary": vocabulary, "preprocessing": rules, "source": source}

    def _settle_passages(self, records: Records) -> dict[str, Any]:
        """Resolve `passage_words="auto"`, and return what `source` says of long texts.

        Texts that cite each other stay whole, since a citation cannot be given to a passage.
        """
        is_given = self.options.recipe or self._rules.passage_words
        if is_given or not are_few_and_long(self._num_words):
            return {}
        has_parents = records.metadata is not None and "parent" in records.metadata
        if _is_auto(self.options.passage_words) and not (records.references or has_parents):
            self._rules = replace(self._rules, passage_words=DEFAULT_PASSAGE_WORDS)
        return {"long_texts": int(np.median(self._num_words))}

    def _find_paragraphs(self) -> ParagraphRemover:
        def texts() -> Iterator[str]:
            return (_join(parts) for batch in self._held for parts in batch)

        found = self._paragraphs.find(texts) if self._raw else []
        self._paragraphs = ParagraphFinder()
        return ParagraphRemover([*self._rules.repeated, *found])

    def _count(self, rows: "_Rows", counter: WordCounter, num_records: int) -> np.ndarray | None:
        """Give the counter all rows. Returns the vectors: of the rows, or as they were given."""

        def counted() -> Iterator[list[Document]]:
            for batch in map(rows.add, self._held.release()):
                counter.add(batch)
                yield batch

        if self._encoder and num_records:
            return self._encoder(counted(), None if self._rules.passage_words else num_records)
        given = None if self._encoder else as_vectors(self.options.document_vectors, num_records)
        deque(counted(), maxlen=0)
        return given

    def _check_words(self, words: list[str], frequency: np.ndarray) -> None:
        if not self._raw:
            return
        if not self._rules.tokenizer:
            check_spacing(words, frequency)
            if check_korean(words, frequency):
                return
        if self._default_stop_words and self._rules.stop_language == "en":
            check_language(words, frequency)


class _Rows:
    """Turns records into the corpus's rows, which are their texts or the passages of those."""

    def __init__(self, remove: ParagraphRemover, passage_words: int | None, keep: bool) -> None:
        self._remove, self._passage_words, self._keep = remove, passage_words, keep
        self._num_passages: list[int] = []
        self._offsets: list[np.ndarray] = [np.zeros((0, 2), np.int32)]
        self._excerpts: list[pa.Array] = []
        self._originals: list[Document] = []

    def add(self, batch: list[Parts]) -> list[Document]:
        wholes = list(map(_join, batch))
        documents: list[Document] = []
        if self._passage_words:
            for whole in wholes:
                passages, offsets = cut_passages(whole, self._passage_words, self._remove)
                documents += passages
                self._num_passages.append(len(passages))
                self._offsets.append(np.array(offsets, np.int32))
            wholes = shown = documents
        else:
            documents = [self._remove(d) if isinstance(d, str) else d for d in wholes]
            shown = [
                max(parts, key=len, default="") if len(document) == len(whole) else document
                for parts, whole, document in zip(batch, wholes, documents, strict=True)
            ]
        self._excerpts.append(strings(list(map(excerpt_of, shown))))
        self._originals += wholes if self._keep else ()
        return documents

    @property
    def parents(self) -> np.ndarray | None:
        sizes = np.array(self._num_passages, np.int64)
        return np.repeat(np.arange(len(sizes)), sizes) if self._passage_words else None

    @property
    def offsets(self) -> np.ndarray | None:
        return np.concatenate(self._offsets) if self._passage_words else None

    @property
    def excerpts(self) -> pa.ChunkedArray:
        return pa.chunked_array(self._excerpts, pa.large_string())

    @property
    def originals(self) -> np.ndarray | None:
        return np.fromiter(self._originals, object) if self._originals else None

    @property
    def repeated(self) -> dict[str, int]:
        """The paragraphs that were left out, the commonest first."""
        return {text: count for text, count in Counter(self._remove.counts).most_common() if count}


def _first_rules(options: TextOptions) -> Preprocessing:
    """The rules as far as the options settle them, before any text is seen."""
    model = model_name(options.document_vectors)
    if recipe := options.recipe:
        recipe = replace(recipe, drop_copies=recipe.drop_copies or bool(options.drop_copies))
        if options.document_vectors is not None:
            recipe = replace(recipe, vector_model=model, vector_model_is_named=True)
        recipe = replace(recipe, stem=None, forms={})  # the fit merges words into its own forms
        tokenizer = options.tokenizer or recipe.tokenizer
        return replace(recipe, tokenizer=tokenizer, custom_tokenizer=tokenizer is not None)
    stem = stem_language(options.stem)
    chosen = options.stop_words
    if _is_auto(chosen):
        named = options.tokenizer if isinstance(options.tokenizer, str) else stem
        chosen = named if named in LANGUAGES else "en"
    language = language_code(chosen) if isinstance(chosen, str) else None
    phrases = options.phrases if isinstance(options.phrases, Iterable) else ()
    size = None if _is_auto(options.passage_words) else options.passage_words
    return Preprocessing(
        stop_words=stop_list(chosen) | stop_list(options.extra_stop_words, language),
        phrases=parse_phrases(phrases, options.tokenizer, language),
        clean=bool(options.clean),
        custom_tokenizer=options.tokenizer is not None,
        tokenizer=options.tokenizer,
        stop_language=language,
        passage_words=None if size is None else int(size),
        vector_model=model,
        vector_model_is_named=True,
        drop_copies=bool(options.drop_copies),
        stem=stem,
    )


def _is_auto(option: Any) -> bool:
    return isinstance(option, str) and option == "auto"


def _length(parts: Parts) -> int:
    return sum(map(len, parts))


def _join(parts: Sequence[Any]) -> Any:
    """One document of several columns, with a break between them that no phrase can span."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, str) for part in parts):
        return " . ".join(parts)
    return [token for part in parts for token in (*part, "")]


def _as_bytes(document: Document) -> bytes:
    text = document if isinstance(document, str) else " ".join(map(str, document))
    return f"{len(text)} {text}".encode(errors="replace")


def excerpt_of(document: Document) -> str:
    text = document if isinstance(document, str) else " ".join(map(str, islice(document, 100)))
    return excerpt(text)
