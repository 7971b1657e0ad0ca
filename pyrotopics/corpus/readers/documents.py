"""From files of tables or texts to records, whose words are yet to be counted."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pyrotopics.corpus.building.columns import ColumnOptions, Columns, find_columns
from pyrotopics.corpus.building.records import REPEATED, UNMATCHED, Records
from pyrotopics.corpus.building.tables import TableBuilder, needs_dates
from pyrotopics.corpus.digests import digest_of_files
from pyrotopics.corpus.readers.binary import SPREADSHEETS
from pyrotopics.corpus.readers.duplicates import DuplicateFinder
from pyrotopics.corpus.readers.files import File, composed
from pyrotopics.corpus.readers.formats import TableReader, detect_format, is_binary, sort_files
from pyrotopics.corpus.readers.names import match_names
from pyrotopics.corpus.text.preprocessing import TextOptions
from pyrotopics.corpus.time.timeline import Period
from pyrotopics.messages import option, some, warn


def read_records(
    files: list[File],
    *,
    text: Any = None,
    time: Any = None,
    id: Any = None,
    references: Any = None,
    period: Period = None,
    day_first: bool | None = None,
    delimiter: str | None = None,
    quotes: bool = True,
    sheet: str | None = None,
    table: Any = None,
    pattern: str | None = None,
    **options: Any,
) -> tuple[TableBuilder, Records, dict[str, Any]]:
    """A builder with all rows of the files, their records, and what `source` says of the files.

    The arguments are those of `read_corpus`.
    """
    choices = ColumnOptions(text, time, id, references, needs_dates(period, day_first))
    reader = TableReader(choices, delimiter, quotes, sheet)
    builder = TableBuilder(TextOptions.from_keywords(options))
    if not any(file.suffix in SPREADSHEETS for file in files) and table is None:
        refuse({"sheet": sheet}, "files that are not spreadsheets")
    prefer_text = bool(pattern) or options.get("passage_words") not in (None, "auto")
    tables, documents = sort_files(files, choices, prefer_text, table is not None)
    if table is not None:
        refuse({"table": None if documents else table}, "tables; it describes text files")
        tables = [File(Path(table), Path(table).name, files[0].given_encoding)]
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

    # These tell numbers from text. So does JSON, but its writers often quote their numbers.
    typed = not {"Parquet", "Feather", "Stata"}.isdisjoint(formats)
    has_typed_ids = typed or "JSON" in formats or bool(documents)
    drops = {UNMATCHED: unmatched if fields else [], REPEATED: duplicates.repeated()}
    records = builder.records(duplicates.ids(), period, day_first, drops, has_typed_ids)
    records.typed = typed

    described = (f"{a} {b}".removeprefix("table ") for a, b in zip(layouts, formats, strict=False))
    source = {
        "format": "text files" if documents else " and ".join(dict.fromkeys(described)),
        "files": [composed(file.path.name) for file in documents + tables],
        "digest": digest_of_files(file.archive or file.path for file in documents + tables),
        "options": {
            "text": choices.named_texts() or None,
            "time": time,
            "id": id,
            "references": references,
            "day_first": None if day_first is None else bool(day_first),
        },
    }
    return builder, records, source | ({"pattern": pattern} if pattern else {})


def refuse(options: dict[str, Any], what: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(f"{option(name)} does not apply to {what}. Leave it out.")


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
