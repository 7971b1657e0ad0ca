"""Files to corpora."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pyrotopics.corpus.columns import Choice, Choices, Columns, find_columns
from pyrotopics.corpus.corpus import Corpus
from pyrotopics.corpus.preprocessing import TextOptions
from pyrotopics.corpus.readers.binary import SPREADSHEETS
from pyrotopics.corpus.readers.counts import read_counts, sequence_file
from pyrotopics.corpus.readers.files import File, Paths, find_files
from pyrotopics.corpus.readers.formats import Reading, find_counts, is_binary, is_typed, sort_files
from pyrotopics.corpus.readers.repeats import Identities
from pyrotopics.corpus.tables import TableBuilder, needs_dates
from pyrotopics.corpus.timeline import Period
from pyrotopics.corpus.values import some, warn


def read_corpus(
    path: Paths,
    *,
    text: Hashable | Sequence[Hashable] | None = None,
    time: Any = None,
    id: Choice = None,
    references: Choice = None,
    period: Period = None,
    day_first: bool | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quotes: bool = True,
    sheet: str | None = None,
    table: str | os.PathLike[str] | None = None,
    vocabulary: str | os.PathLike[str] | Iterable[str] | None = None,
    **options: Any,
) -> Corpus:
    """A corpus from a file, several files, a pattern such as "parts/*.csv", or a folder.

    It reads CSV, TSV, Excel, Parquet, JSON and JSON lines, compressed or not; exports of Scopus,
    Web of Science, OpenAlex, Lens and S2ORC; text files with a document each; and counts as LDA-C,
    UCI or Matrix Market. Every record ends up either in the corpus or in its `dropped`.

    Args:
        text, time, id, references: The columns, if their names are not the usual ones. `text` may
            be a list, and the others False for none. For counts, `time` lists the times.
        period, day_first: As in `Corpus.from_texts`, which also describes the text `options`.
        encoding: For files that are not in UTF-8, UTF-16 or Windows-1252.
        delimiter: For one that is not a comma, semicolon, tab or bar.
        quotes: False if quotation marks in a delimited file are ordinary characters.
        sheet: The name of the spreadsheet's sheet.
        table: For text files, a table with a column of their names, and their dates or metadata.
        vocabulary: For counts, the words or a file with one on each line.
    """
    choices = Choices(text, time, id, references, needs_dates(period, day_first))
    reading = Reading(choices, delimiter, quotes, sheet)
    builder = TableBuilder(TextOptions.from_keywords(options))
    with find_files(path, encoding) as files:
        if counts := find_counts(files):
            given = {"text": text, "id": id, "references": references, "table": table, **options}
            _refuse(given | {"sheet": sheet, "delimiter": delimiter}, "a file of counts")
            return _from_counts(counts, vocabulary, time, period, day_first)
        _refuse({"vocabulary": vocabulary}, "text; it is for files of counts")
        if not any(file.suffix in SPREADSHEETS for file in files) and table is None:
            _refuse({"sheet": sheet}, "files that are not spreadsheets")
        tables, documents = sort_files(files, choices, bool(options.get("passage_words")))
        if table is not None:
            _refuse({"table": None if documents else table}, "tables; it describes text files")
            tables = [File(Path(table), Path(table).name, encoding)]
        if documents:
            parts = [("the text files", reading.document_frames(documents, tables))]
        else:
            parts = [(file.name, reading.frames(file)) for file in tables]
        identities = _add_parts(builder, parts, choices)
        typed = any(map(is_typed, tables))
        _warn_of_guesses(documents + tables)
    ids = identities.ids(typed or bool(documents))
    records = builder.records(ids, period, day_first, identities.repeated())
    assert records.metadata is not None
    records.metadata = _tidy_metadata(records.metadata, typed)
    fields = builder.finish(records)
    fields["source"]["files"] = [file.name for file in documents + tables]
    return Corpus(**fields)


def _refuse(options: dict[str, Any], what: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"`{name}` does not apply to {what}. Leave it out.")


def _from_counts(
    file: File, vocabulary: Any, time: Any, period: Period, day_first: bool | None
) -> Corpus:
    matrix, words, times = read_counts(file, vocabulary, time)
    if period is None and time is None and sequence_file(file).is_file():
        period = 1
    corpus = Corpus.from_counts(matrix, words, times=times, period=period, day_first=day_first)
    return replace(corpus, source={"records": matrix.shape[0], "files": [file.name]})


def _add_parts(
    builder: TableBuilder, parts: Sequence[tuple[str, Iterable[pd.DataFrame]]], choices: Choices
) -> Identities:
    identities, size = Identities(several_files=len(parts) > 1), 0
    found: list[tuple[str, Columns]] = []
    for number, (name, frames) in enumerate(parts):
        for frame in frames:
            columns = find_columns(list(frame.columns), choices, name)
            builder.add(frame, columns)
            identities.add(frame, columns, number)
            size += len(frame)
            found[number:] = [(name, columns)]
    if not size:
        names = some([name for name, _ in parts])
        raise ValueError(f"There are no records in {names}. Export at least one document.")
    _warn_of_unlike_parts(found)
    return identities


def _warn_of_unlike_parts(parts: list[tuple[str, Columns]]) -> None:
    """A part with fewer columns of text would change the topics of its years unseen."""
    name, fullest = max(parts, key=lambda part: len(part[1].text))
    if poorer := [other for other, columns in parts if len(columns.text) < len(fullest.text)]:
        warn(
            f"The text of {name} is {fullest.describe()['text']}, but a column of it is missing "
            f"in {some(poorer)}. Export every part with the same fields."
        )


def _warn_of_guesses(files: list[File]) -> None:
    texts = [file for file in files if not is_binary(file) and not file.given_encoding]
    if legacy := [file.name for file in texts if "1252" in file.encoding]:
        warn(
            f"Read as Windows-1252, since it is not Unicode: {some(legacy)}. If letters look "
            "wrong, name the right one with encoding=..."
        )


def _tidy_metadata(metadata: pd.DataFrame, typed: bool) -> pd.DataFrame:
    """Columns with the types that they would have had in a DataFrame."""
    if typed:
        return metadata.infer_objects()
    columns = {name: _typed(cells) for name, cells in metadata.items()}
    blank = [n for n, cells in columns.items() if n.startswith("(column") and cells.isna().all()]
    return pd.DataFrame(columns, index=metadata.index).drop(columns=blank)


def _typed(cells: pd.Series) -> pd.Series:
    """Numbers or truth values, if every cell is one or is R's NA. "007" is not a number."""
    cells = cells.mask(cells == "").infer_objects()
    filled = cells.dropna().astype("string[pyarrow]")
    numbers = filled.str.fullmatch(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?")
    if numbers.all() or (numbers.any() and (filled[~numbers] == "NA").all()):
        return pd.to_numeric(cells, errors="coerce")
    if filled.str.fullmatch("True|False|TRUE|FALSE").all():
        return cells.str.lower().map({"true": True, "false": False})
    return cells
