"""The whole texts of a corpus's documents, read again from where they came from."""

import os
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus.building.records import Records
from pyrotopics.corpus.building.tables import TableBuilder
from pyrotopics.corpus.building.texts import TextBuilder
from pyrotopics.corpus.data import CorpusData
from pyrotopics.corpus.ids import ids_or_index
from pyrotopics.corpus.metadata import text_keys
from pyrotopics.corpus.readers.documents import read_records
from pyrotopics.corpus.readers.files import expand_paths, find_files
from pyrotopics.corpus.readers.replay import reading_options
from pyrotopics.corpus.text.boilerplate import ParagraphRemover
from pyrotopics.corpus.text.passages import cut_passages
from pyrotopics.corpus.text.preprocessing import TextOptions
from pyrotopics.corpus.text.tokens import Document
from pyrotopics.corpus.values import as_list
from pyrotopics.messages import some


def whole_texts(corpus: CorpusData, source: Any, ids: Any, options: dict[str, Any]) -> pd.Series:
    """See `Corpus.whole_texts`."""
    if "excerpt" not in corpus.strings:
        raise ValueError("This corpus was made from counts, so it has no texts.")
    rows = _rows(corpus, ids)
    if source is not None:
        texts = _found_in(source, corpus, rows, options)
    elif corpus.originals is not None:
        texts = list(map(_as_string, corpus.originals[rows]))
    else:
        raise ValueError(
            "A corpus that is large, extended or saved keeps no whole texts. Give the file, the "
            "table or the texts that it was made from, as in whole_texts('papers.csv')."
        )
    return pd.Series(texts, corpus.metadata.index[rows], dtype=object, name="text")


def _rows(corpus: CorpusData, ids: Any) -> np.ndarray:
    if ids is None:
        return np.arange(len(corpus))
    ids = as_list(ids, "ids") if pd.api.types.is_list_like(ids) else [ids]
    rows = text_keys(corpus.ids).get_indexer(text_keys(ids))
    if unknown := [repr(ids[place]) for place in np.flatnonzero(rows < 0)]:
        raise ValueError(f"The corpus has no document with the id {some(unknown)}.")
    return rows


def _found_in(
    source: Any, corpus: CorpusData, rows: np.ndarray, options: dict[str, Any]
) -> list[str]:
    names = corpus.metadata.index[rows]
    if corpus.preprocessing.passage_words:
        names = corpus.metadata["parent"].iloc[rows]
    builder, records = _read(source, reading_options(corpus) | options)
    numbers = _record_numbers(records, names.tolist())
    wholes = builder.texts(set(numbers))
    excerpts = corpus.texts("excerpt", rows)
    texts = []
    for row, number, excerpt in zip(rows, numbers, excerpts, strict=True):
        text = _as_string(_part(corpus, row, wholes[number]))
        if not _has_words_of(excerpt, text):
            raise ValueError(
                f"The text of {corpus.ids[row]!r} is not the one that the corpus has, which began "
                f"{excerpt[:60]!r}. Give what the corpus was made from, in the same order."
            )
        texts.append(text)
    return texts


def _read(source: Any, options: dict[str, Any]) -> tuple[TextBuilder, Records]:
    if isinstance(source, pd.DataFrame):
        table, records = TableBuilder.of_frame(source, **options)
    elif _are_paths(source):
        with find_files(expand_paths(source), options.pop("encoding", None)) as files:
            table, records, _ = read_records(files, **options)
    else:
        texts = pd.Series(source) if isinstance(source, Mapping) else source
        cells = as_list(texts, "source")
        builder = TextBuilder(TextOptions(recipe=options["recipe"]))
        builder.add([cells])
        ids = ids_or_index(texts, None)
        return builder, Records.from_arguments(len(cells), ids, None, None, None, None)
    return table.texts, records


def _are_paths(source: Any) -> bool:
    """A list of strings holds texts, unless each of them is the name of a file or folder."""
    if isinstance(source, str | os.PathLike):
        return True
    return isinstance(source, list | tuple) and all(
        isinstance(item, str | os.PathLike) and os.path.lexists(item) for item in source
    )


def _record_numbers(records: Records, names: list[Any]) -> list[int]:
    """The record with each of these ids. Of several, it is the one that was not dropped."""
    kept_first = np.argsort(~records.kept, kind="stable")
    numbers = pd.Series(kept_first, text_keys(records.ids)[kept_first])
    numbers = numbers[~numbers.index.duplicated()].reindex(text_keys(names))
    if missing := numbers.index[numbers.isna()].unique().tolist():
        raise ValueError(
            f"The source has no text with the id {some(list(map(repr, missing)))}. Give all that "
            "the corpus was made from. If you gave `ids` with a list of texts, give a mapping of "
            "those ids to the texts."
        )
    return numbers.astype(int).tolist()


def _part(corpus: CorpusData, row: int, whole: Document) -> Document:
    """What a row of the corpus holds of its text."""
    rules = corpus.preprocessing
    if not rules.passage_words:
        return whole
    if corpus.offsets is not None:
        start, end = corpus.offsets[row]
        return whole[start:end]
    # A fit of format 3 or earlier has only the number of each passage.
    number = int(str(corpus.ids[row]).rpartition("#")[2])
    _, offsets = cut_passages(whole, rules.passage_words, ParagraphRemover(rules.repeated))
    start, end = offsets[min(number, len(offsets)) - 1]
    return whole[start:end]


def _as_string(document: Document) -> str:
    return document.strip() if isinstance(document, str) else " ".join(filter(None, document))


def _has_words_of(excerpt: str, text: str) -> bool:
    """Word by word, since an excerpt leaves out repeated paragraphs and evens out the spaces."""
    text = unicodedata.normalize("NFC", text)
    return all(word in text for word in re.findall(r"\w+", excerpt))
