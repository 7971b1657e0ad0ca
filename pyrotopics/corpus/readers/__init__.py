"""Files to corpora."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pyrotopics.corpus.building.columns import ColumnName, ColumnOptions, Columns, find_columns
from pyrotopics.corpus.building.records import REPEATED, UNMATCHED
from pyrotopics.corpus.building.tables import TableBuilder, needs_dates
from pyrotopics.corpus.corpus import Corpus
from pyrotopics.corpus.readers.binary import SPREADSHEETS
from pyrotopics.corpus.readers.counts import counts_format, read_counts, sequence_file
from pyrotopics.corpus.readers.duplicates import DuplicateFinder
from pyrotopics.corpus.readers.files import File, Paths, composed, expand_paths, find_files
from pyrotopics.corpus.readers.formats import (
    TableReader,
    detect_format,
    find_counts,
    is_binary,
    sort_files,
)
from pyrotopics.corpus.readers.names import match_names
from pyrotopics.corpus.text.preprocessing import TextOptions
from pyrotopics.corpus.time.timeline import Period
from pyrotopics.messages import option, some, warn


def read_corpus(
    path: Paths,
    *,
    text: Hashable | Sequence[Hashable] | None = None,
    time: Any = None,
    id: ColumnName = None,
    references: ColumnName = None,
    period: Period = None,
    day_first: bool | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quotes: bool = True,
    sheet: str | None = None,
    table: str | os.PathLike[str] | None = None,
    pattern: str | None = None,
    vocabulary: str | os.PathLike[str] | Iterable[str] | None = None,
    **options: Any,
) -> Corpus:
    """A corpus from a file, several files, a glob such as "parts/*.csv", or a folder.

    It reads CSV, TSV, Excel, Parquet, JSON and JSON lines, compressed or not; exports of Scopus,
    Web of Science, PubMed, OpenAlex, Semantic Scholar, Lens, Nexis and Reddit; RIS; text files with
    a document each; and counts as LDA-C, UCI or Matrix Market. Every record ends up either in the
    corpus or in its `dropped`.

    Args:
        text, time, id, references: The columns, if their names are not the usual ones. `text` may
            be a list, and the others False for none. For counts, `time` lists the times.
        period, day_first: As in `Corpus.from_texts`, which also describes the text `options`.
        encoding: For files that are not in UTF-8, UTF-16 or Windows-1252.
        delimiter: For one that is not a comma, semicolon, tab or bar.
        quotes: False if quotation marks in a delimited file are ordinary characters.
        sheet: The name of the spreadsheet's sheet.
        table: For text files, a table with a column of their names, and their dates or metadata.
        pattern: How the files are named, such as "{country}_{session}_{year}". A field called
            `year` or `date`, or named by `time`, is the time, and the others become metadata.
        vocabulary: For counts, the words or a file with one on each line.
    """
    choices = ColumnOptions(text, time, id, references, needs_dates(period, day_first))
    reader = TableReader(choices, delimiter, quotes, sheet)
    builder = TableBuilder(TextOptions.from_keywords(options))
    given = expand_paths(path)
    source: dict[str, Any] = {"name": some([composed(each.resolve().name) for each in given], 3)}
    if options.get("passage_words") == "auto":  # which is no wish that a file be cut
        del options["passage_words"]
    with find_files(given, encoding) as files:
        if counts := find_counts(files):
            vectors = options.pop("document_vectors", None)
            others = {"text": text, "id": id, "references": references, "table": table, **options}
            others |= {"sheet": sheet, "delimiter": delimiter, "pattern": pattern}
            _refuse(others, "a file of counts")
            return _from_counts(counts, vocabulary, time, period, day_first, source, vectors)
        _refuse({"vocabulary": vocabulary}, "text; it is for files of counts")
        if not any(file.suffix in SPREADSHEETS for file in files) and table is None:
            _refuse({"sheet": sheet}, "files that are not spreadsheets")
        prefer_text = bool(options.get("passage_words") or pattern)
        tables, documents = sort_files(files, choices, prefer_text, table is not None)
        if table is not None:
            _refuse({"table": None if documents else table}, "tables; it describes text files")
            tables = [File(Path(table), Path(table).name, encoding)]
            documents = [file for file in documents if not file.path.samefile(table)]
        fields = {} if pattern is None else match_names(pattern, documents or tables, time)
        unmatched = [row for row, file in enumerate(documents or tables) if file not in fields]
        if fields and unmatched and not documents:
            raise ValueError(
                f"These tables do not fit the pattern {pattern!r}: "
                f"{some([tables[row].name for row in unmatched])}. Rename them, or leave them out."
            )
        if documents:
            parts = [("the text files", reader.document_frames(documents, fields, tables))]
        else:
            parts = [(file.name, reader.frames(file, fields.get(file, {}))) for file in tables]
        duplicates, layouts = _add_parts(builder, parts, choices)
        formats = list(map(detect_format, tables))
        _warn_of_legacy_encoding(documents + tables)
    typed = not {"Parquet", "JSON"}.isdisjoint(formats)  # these tell numbers from text
    drops = {UNMATCHED: unmatched if fields else [], REPEATED: duplicates.repeated()}
    records = builder.records(duplicates.ids(), period, day_first, drops, typed or bool(documents))
    records.typed = typed
    corpus = Corpus(**builder.finish(records))
    described = (f"{a} {b}".removeprefix("table ") for a, b in zip(layouts, formats, strict=False))
    source["format"] = "text files" if documents else " and ".join(dict.fromkeys(described))
    source["files"] = [composed(file.path.name) for file in documents + tables]
    source |= {"pattern": pattern} if pattern else {}
    chosen = {
        "text": choices.named_texts() or None,
        "time": time,
        "id": id,
        "references": references,
    }
    source["options"] = chosen | {"day_first": None if day_first is None else bool(day_first)}
    unnamed = [name for name in corpus.metadata if name.startswith("(column")]
    blank = [name for name in unnamed if corpus.metadata[name].isna().all()]
    metadata = corpus.metadata.drop(columns=blank)
    return replace(corpus, metadata=metadata, source=corpus.source | source)


def _refuse(options: dict[str, Any], what: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{option(name)} does not apply to {what}. Leave it out.")


def _from_counts(
    file: File,
    vocabulary: Any,
    time: Any,
    period: Period,
    day_first: bool | None,
    source: dict[str, Any],
    vectors: Any,
) -> Corpus:
    matrix, words, times = read_counts(file, vocabulary, time)
    if period is None and time is None and sequence_file(file).is_file():
        period = 1
    corpus = Corpus.from_counts(
        matrix, words, times=times, period=period, day_first=day_first, document_vectors=vectors
    )
    return replace(
        corpus,
        source=source
        | {"records": matrix.shape[0], "files": [file.path.name], "format": counts_format(file)},
    )


def _add_parts(
    builder: TableBuilder,
    parts: Sequence[tuple[str, Iterable[pd.DataFrame]]],
    choices: ColumnOptions,
) -> tuple[DuplicateFinder, list[str]]:
    """Add the rows of every part to the builder. Also returns the layout of each part."""
    duplicates, size = DuplicateFinder(several_files=len(parts) > 1), 0
    found: list[tuple[str, Columns]] = []
    for number, (name, frames) in enumerate(parts):
        for frame in frames:
            columns = find_columns(list(frame.columns), choices, name)
            builder.add(frame, columns, number)
            duplicates.add(frame, columns, number)
            size += len(frame)
            found[number:] = [(name, columns)]
    if not size:
        names = some([name for name, _ in parts])
        raise ValueError(f"There are no records in {names}. Export at least one document.")
    _warn_of_missing_columns(found)
    return duplicates, [columns.layout.name for _, columns in found]


def _warn_of_missing_columns(parts: list[tuple[str, Columns]]) -> None:
    """Warn if a part lacks a text column, such as the abstracts, which would distort trends."""
    name, fullest = max(parts, key=lambda part: len(part[1].text))
    if poorer := [other for other, columns in parts if len(columns.text) < len(fullest.text)]:
        warn(
            f"The text of {name} is {fullest.describe()['text']}, but a column of it is missing "
            f"in {some(poorer)}. Export every part with the same fields."
        )


def _warn_of_legacy_encoding(files: list[File]) -> None:
    texts = [file for file in files if not is_binary(file) and not file.given_encoding]
    if legacy := [file.name for file in texts if "1252" in file.encoding]:
        warn(
            f"Read as Windows-1252, since it is not Unicode: {some(legacy)}. If letters look "
            f"wrong, name the right one with {option('encoding', ...)}"
        )
