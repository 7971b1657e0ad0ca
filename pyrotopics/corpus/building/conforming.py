"""New documents, put onto a corpus's vocabulary and timeline."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyrotopics.corpus.data import CorpusData
from pyrotopics.corpus.dtypes import with_dtypes, with_dtypes_of
from pyrotopics.corpus.ids import as_metadata, check_distinct, ids_or_index, normalize_ids
from pyrotopics.corpus.matrices import row_sums
from pyrotopics.corpus.text.boilerplate import ParagraphRemover
from pyrotopics.corpus.text.counting import WordCounter, as_document, stack_blocks, token_counts
from pyrotopics.corpus.text.lists import are_pieces_of_text, joined
from pyrotopics.corpus.text.passages import cut_passages
from pyrotopics.corpus.text.segmenters import Tokenizer
from pyrotopics.corpus.text.stems import commonest_forms, stems_of
from pyrotopics.corpus.text.tokens import Document
from pyrotopics.corpus.time.timeline import Timeline
from pyrotopics.corpus.time.times import Times, as_column, parse_times
from pyrotopics.corpus.values import as_list, check_length
from pyrotopics.corpus.vectors import Encoder, as_vectors, check_finite, model_name
from pyrotopics.messages import counted, option, some, warn


@dataclass(frozen=True, eq=False)
class Conformed:
    """Documents in another corpus's terms: a row for each, or for each of its passages."""

    counts: sparse.csr_matrix
    unknown: sparse.csr_matrix
    """The counts of the words that are neither in the vocabulary nor left out on purpose."""
    unknown_words: list[str]
    ids: list[Any]
    """Those of the documents that were given."""
    source: np.ndarray
    """The place in `ids` of each row's document."""
    texts: list[Document] | None = None
    offsets: np.ndarray | None = None
    """The start and end of each row in its document, if the documents were cut."""
    dates: Times | None = None
    metadata: pd.DataFrame | None = None
    vectors: np.ndarray | None = None
    vector_model: str | None = None
    """The model that the user named for the vectors, if they are not at hand."""
    repeated: dict[str, int] = field(default_factory=dict)
    """The repeated paragraphs that were left out, each with the number of texts that had it."""

    @property
    def unknown_tokens(self) -> np.ndarray:
        return row_sums(self.unknown)

    def periods(self, timeline: Timeline) -> np.ndarray:
        """The nearest period of each row; -1 for one without a time."""
        if self.dates is None:
            return np.full(len(self.source), -1, np.int64)
        dated = ~np.isnat(self.dates.timestamps)
        found = timeline.locate(self.dates.timestamps) * timeline.dated
        nearest = found.clip(0, len(timeline) - 1)
        if outside := [
            repr(self.ids[d]) for d in np.unique(self.source[dated & (found != nearest)])
        ]:
            warn(
                f"The nearest period is used for {counted(len(outside), 'document')} dated outside "
                f"{timeline.labels[0]} to {timeline.labels[-1]}: {some(outside)}."
            )
        return np.where(dated, nearest, -1)

    def vectors_like(self, target: CorpusData) -> np.ndarray:
        """A vector for each row, of the kind that `target` has."""
        assert target.document_vectors is not None
        vectors, size = self.vectors, target.document_vectors.shape[1]
        if vectors is None and self.texts is not None:
            model = self.vector_model
            encoder = Encoder(model) if model else target.preprocessing.encoder()
            vectors = encoder([self.texts], len(self.texts)) if encoder else None
        if vectors is None or vectors.shape[1] != size:
            raise ValueError(
                f"This fit uses document vectors of size {size}, so new documents need them too, "
                f"from the same model. Pass them as {option('document_vectors')}."
            )
        check_finite(vectors, [self.ids[document] for document in self.source])
        return vectors


def conform_corpus(target: CorpusData, other: CorpusData) -> Conformed:
    """A corpus that still has its texts is counted again, by the rules that `target` had."""
    ours, theirs, rows = target.preprocessing, other.preprocessing, np.arange(len(other))
    if (
        None not in (ours.vector_model, theirs.vector_model)
        and ours.vector_model != theirs.vector_model
    ):
        raise ValueError(
            f"The fit's document vectors are from {ours.vector_model!r}, and these from "
            f"{theirs.vector_model!r}. Use the same model."
        )
    size = None if "parent" in other.strings else ours.passage_words
    has_rules = "excerpt" in target.strings and ours.custom_tokenizer == theirs.custom_tokenizer
    # Copies are known by all of their words, so by those too that another corpus found too rare.
    needs_all_words = ours.drop_copies and other.vocabulary is not target.vocabulary
    if other.vocabulary == target.vocabulary and not size and not needs_all_words:
        new = Conformed(other.counts, sparse.csr_matrix((len(other), 0)), [], other.ids, rows)
    elif other.originals is not None and has_rules:
        tokenizer = ours.tokenizer or theirs.tokenizer
        new = _counted(
            target, other.originals.tolist(), other.ids, tokenizer, size, theirs.repeated
        )
    else:
        _warn_of_other_rules(target, other)
        new = Conformed(*_matched(target, [other.counts], other.vocabulary), other.ids, rows)
    if ours.removes_paragraphs:
        new = replace(new, repeated=Counter(new.repeated) | Counter(theirs.repeated))
    elif theirs.repeated and (new.texts is None or "parent" in other.strings):
        warn(
            "A repeated paragraph was left out of the new texts, but the fit leaves such "
            f"paragraphs in. To treat both alike, read the new texts with {option('clean', False)}."
        )
    was_cut = len(new.source) > len(other) and theirs.vector_model is not None
    vectors = None if was_cut else other.document_vectors
    metadata = with_dtypes_of(other.metadata, target.metadata)
    model = theirs.vector_model if theirs.vector_model_is_named else None
    return _described(new, other.dates, metadata, vectors, model)


def conform_texts(
    target: CorpusData,
    texts: Any,
    times: Any = None,
    ids: Any = None,
    tokenizer: Tokenizer | str | None = None,
    day_first: bool | None = None,
    metadata: Any = None,
    document_vectors: Any = None,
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
    dates = _read_times(_broadcast(times, len(cells)), ids, day_first)
    model = model_name(document_vectors)
    vectors = None if model else as_vectors(document_vectors, len(cells))
    tokenizer = tokenizer or target.preprocessing.tokenizer
    joins_lists = target.preprocessing.rules > 3 and are_pieces_of_text([cells])
    if joins_lists and not any(" " in word for word in target.vocabulary):
        cells = list(map(joined, cells))
    has_text = any(isinstance(cell, str) for cell in cells)
    if target.preprocessing.custom_tokenizer and tokenizer is None and has_text:
        raise ValueError(
            "The corpus was made with a custom tokenizer, and a function cannot be saved. Pass "
            f"the same one again as {option('tokenizer', ...)}, or pass lists of tokens."
        )
    new = _counted(target, cells, ids, tokenizer, target.preprocessing.passage_words)
    if (metadata := as_metadata(metadata, texts, ids)) is not None:
        metadata = with_dtypes_of(with_dtypes(metadata, day_first=day_first), target.metadata)
    return _described(new, dates, metadata, vectors, model)


def _counted(
    target: CorpusData,
    cells: list[Any],
    ids: list[Any],
    tokenizer: Tokenizer | str | None,
    passage_words: int | None,
    paragraphs: Iterable[str] = (),
) -> Conformed:
    """`paragraphs` are left out as well as the target's own, if it leaves any out."""
    preprocessing = replace(target.preprocessing, tokenizer=tokenizer, stop_words=frozenset())
    texts, source = [as_document(cell, preprocessing) for cell in cells], np.arange(len(cells))
    known = [*preprocessing.repeated, *paragraphs]
    remove = ParagraphRemover(known if preprocessing.removes_paragraphs else [])
    offsets = None
    if passage_words:
        cut = [cut_passages(text, passage_words, remove) for text in texts]
        texts = [passage for passages, _ in cut for passage in passages]
        offsets = np.array([pair for _, pairs in cut for pair in pairs], np.int32).reshape(-1, 2)
        source = source.repeat([len(passages) for passages, _ in cut])
    else:
        texts = [remove(text) if isinstance(text, str) else text for text in texts]
    counter = WordCounter(preprocessing, tokens_given=True)
    counter.add(texts)
    matched = _matched(target, counter.finish(target.vocabulary), counter.words)
    return Conformed(*matched, ids, source, texts, offsets, repeated=remove.counts)


def _described(
    new: Conformed,
    dates: Times | None,
    metadata: pd.DataFrame | None,
    vectors: np.ndarray | None,
    vector_model: str | None,
) -> Conformed:
    """Each row gets what is known of its document."""
    return replace(
        new,
        dates=None if dates is None else dates.take(new.source),
        metadata=None if metadata is None else metadata.take(new.source),
        vectors=None if vectors is None else vectors[new.source],
        vector_model=vector_model,
    )


def _warn_of_other_rules(target: CorpusData, other: CorpusData) -> None:
    ours, theirs = target.preprocessing, other.preprocessing
    if not set(theirs.phrases) >= set(ours.phrases):
        warn(
            "The new corpus was built without the phrases that the model knows, so they are not "
            "counted. Pass the texts themselves instead."
        )
    if ours.passage_words and "parent" not in other.strings:
        warn(
            "The fitted texts were cut into passages, and these can no longer be cut. Read them "
            f"with {option('passage_words', ours.passage_words)}."
        )
    if theirs.stem not in (None, ours.stem):
        warn(
            "The new corpus has merged its words by stems, and the fitted one has not in that way. "
            f"Read it with {option('stem', ours.stem)}."
        )
    if (theirs.min_df or 1) > 1 and other.originals is None:
        warn(
            f"The new corpus has lost its own rare words. Read it with {option('min_df', 1)} to "
            "keep them."
        )


def _broadcast(value: Any, size: int) -> Any:
    """Repeat a scalar `size` times, and leave a list as it is."""
    is_single = value is not None and (isinstance(value, str) or not np.iterable(value))
    return [value] * size if is_single else value


def _matched(
    target: CorpusData, blocks: list[sparse.csr_matrix], words: list[str]
) -> tuple[sparse.csr_matrix, sparse.csr_matrix, list[str]]:
    """The counts of the known words and of the unknown ones, and those words."""
    rules, known = target.preprocessing, set(target.vocabulary)
    words = rules.counted_as(words, target.vocabulary)
    unknown = sorted(word for word in set(words) - known if word and not rules.ignores(word))
    if rules.stem:  # `extend` may add these to the vocabulary, so they are merged too
        forms = _forms_of_unknown(unknown, blocks, words, rules.stem)
        words = [forms.get(word, word) for word in words]
        unknown = sorted(set(forms.values()))
    columns = pd.Index([*target.vocabulary, *unknown]).get_indexer(words)
    counts = stack_blocks(blocks, columns, len(known) + len(unknown))
    return counts[:, : len(known)], counts[:, len(known) :], unknown


def _forms_of_unknown(
    unknown: list[str], blocks: list[sparse.csr_matrix], words: list[str], language: str
) -> dict[str, str]:
    """For each unknown word, the commonest unknown word with its stem."""
    every_row = np.ones(sum(block.shape[0] for block in blocks), bool)
    tokens = dict(zip(words, token_counts(blocks, len(words), every_row), strict=True))
    uses = np.array([tokens[word] for word in unknown])
    shown = commonest_forms(unknown, stems_of(unknown, language), uses)
    return {word: unknown[place] for word, place in zip(unknown, shown, strict=True)}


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
