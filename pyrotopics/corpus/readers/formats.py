"""Which reader each file goes to."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

import pandas as pd

from pyrotopics.corpus.building.columns import ColumnOptions
from pyrotopics.corpus.readers.binary import SPREADSHEETS, read_parquet, read_spreadsheet
from pyrotopics.corpus.readers.counts import counts_format, sequence_file, vocabulary_files
from pyrotopics.corpus.readers.delimited import has_header, read_delimited
from pyrotopics.corpus.readers.files import PARQUET, File
from pyrotopics.corpus.readers.folder import TEXTS, read_documents
from pyrotopics.corpus.readers.names import Fields
from pyrotopics.corpus.readers.nexis import is_nexis, read_nexis
from pyrotopics.corpus.readers.structured import (
    JSON,
    as_frames,
    is_json,
    read_json,
)
from pyrotopics.corpus.readers.tagged import find_dialect, read_tagged
from pyrotopics.corpus.text.abstracts import with_plain_abstracts
from pyrotopics.messages import some, warn

_TABLES = {".csv", ".tsv", ".tab", *JSON, *PARQUET, *SPREADSHEETS}
_TAGGED = {".ris", ".nbib", ".ciw"}
_COUNTS = {".dat", ".blei", ".lda-c", ".ldac", ".uci", ".mm", ".mtx"}
_UNSUPPORTED = {".bib", ".enw", ".xml", ".rtf", ".doc", ".docx", ".pdf"}
# Exports that hold many records in a text file and are not read, with what to choose instead.
_UNSUPPORTED_TEXTS = {
    r"\s*1[.:] (?=(?s:.*)\bPMID: \d)(?s:.*?)\n2[.:] ": "PubMed's abstracts. Use the format PubMed",
    r"\s*%0 (?s:.*?)\n%0 ": "EndNote's tagged records. Export them as RIS",
    r"(?:.*\n){0,4}@\w+\{(?s:.*?)\n@\w+\{": "BibTeX records. Export them as RIS or CSV",
    r"\s*_{20}(?s:.*?)\nProQuest [\w ]*ID: ": "ProQuest's records. Export them as RIS or XLS",
}
_NOTES = ("readme", "license", "licence")


@dataclass(frozen=True)
class TableReader:
    """The options that say how to read a table."""

    choices: ColumnOptions
    delimiter: str | None = None
    quotes: bool = True
    sheet: str | None = None

    def frames(self, file: File, fields: Fields) -> Iterator[pd.DataFrame]:
        """Chunks of a file's table, with a column for each of `fields` that it lacks."""
        fields = _partition_fields(file) | fields
        choices = self.choices.without(fields)
        format = detect_format(file)
        if format == "Parquet":
            chunks = read_parquet(file)
        elif format == "spreadsheet":
            chunks = read_spreadsheet(file, choices, self.sheet)
        elif format == "JSON":
            chunks = as_frames(read_json(file, choices))
        elif format == "tagged text":
            chunks = as_frames(read_tagged(file))
        elif format == "Nexis download":
            chunks = as_frames(read_nexis(file))
        else:
            chunks = read_delimited(file, choices, self.delimiter, self.quotes)
        for chunk in map(with_plain_abstracts, chunks):
            yield chunk.assign(**{name: v for name, v in fields.items() if name not in chunk})

    def document_frames(
        self, documents: list[File], fields: dict[File, Fields], tables: list[File]
    ) -> Iterator[pd.DataFrame]:
        """Text files as a table, joined to the one that describes them."""
        if len(tables) > 1:
            raise ValueError(
                f"There are both text files ({_names(documents)}) and tables ({_names(tables)}). "
                "Name just the files to read, as in 'folder/*.csv' or 'folder/*.txt'."
            )
        reader = replace(self, choices=replace(self.choices, needs_text=False))
        chunks = [chunk for file in tables for chunk in reader.frames(file, {})]
        table = pd.concat(chunks, ignore_index=True) if chunks else None
        return as_frames(read_documents(documents, fields, table, self.choices))


def detect_format(file: File) -> str:
    """The format of a file of records, by its suffix or its first lines."""
    if file.suffix in PARQUET | SPREADSHEETS:
        return "Parquet" if file.suffix in PARQUET else "spreadsheet"
    if export := _export_format(file):
        return export
    if file.suffix in _UNSUPPORTED:
        raise ValueError(
            f"{file.name} is in a format that is not read. Export the records as CSV or RIS, or "
            "save each document as plain text. From Nexis, download the full documents as Word."
        )
    if not file.first_line:
        raise ValueError(f"{file.name} is empty. It needs a record for each document.")
    return "JSON" if is_json(file) else "CSV"


def _export_format(file: File) -> str | None:
    """The format of a text or Word file that holds a database's records, and not one document."""
    if file.suffix == ".docx":
        return "Nexis download" if is_nexis(file) else None
    if file.suffix in _UNSUPPORTED:
        return None
    if find_dialect(file):
        return "tagged text"
    if file.suffix in _TABLES or file.suffix == ".md":
        return None
    for start, advice in _UNSUPPORTED_TEXTS.items():
        if re.match(start, file.sample):
            raise ValueError(f"{file.name} is not read, as it holds {advice}.")
    return "Nexis download" if is_nexis(file) else None


def _partition_fields(file: File) -> Fields:
    """Spark and Arrow keep the columns that a table is split by in folders like "year=2015"."""
    folders = (folder.partition("=") for folder in file.name.split("/")[:-1])
    return {name: unquote(value) for name, _, value in folders if value}


def is_binary(file: File) -> bool:
    return file.suffix in {*PARQUET, *SPREADSHEETS, ".docx"}


def find_counts(files: list[File]) -> File | None:
    """The file of counts, if the files are one and those that go with it."""
    if len(files) == 1 and files[0].path.name.endswith("-seq.dat"):
        name = files[0].path.name.replace("-seq.dat", "-mult.dat")
        return replace(files[0], path=files[0].path.with_name(name), name=name)
    likely = [f for f in files if f.suffix in _COUNTS or f.path.name.startswith("docword")]
    candidates = files if len(files) == 1 and files[0].suffix not in _UNSUPPORTED else likely
    found = next((f for f in candidates if f.suffix not in _TABLES and counts_format(f)), None)
    if found is None:
        return None
    companions = {found.path, sequence_file(found), *vocabulary_files(found)}
    if others := [file for file in files if file.path not in companions and not _is_note(file)]:
        raise ValueError(
            f"{found.name} holds counts, and cannot be read together with {_names(others)}. "
            "Name that one file."
        )
    return found


def sort_files(
    files: list[File], choices: ColumnOptions, prefer_text: bool, are_described: bool
) -> tuple[list[File], list[File]]:
    """The tables, and the files that each hold one document. Others are skipped with a warning.

    A lone file is a table, unless it is a text file and `prefer_text` is set. Text files that
    `are_described` by a table are documents, whatever they look like.
    """
    if len(files) == 1 and not (prefer_text and files[0].suffix in TEXTS and choices.text is None):
        return files, []
    tables: list[File] = []
    documents: list[File] = []
    skipped: list[File] = []
    for file in files:
        if _is_note(file) and file.suffix not in _TABLES:
            skipped.append(file)
        elif not (are_described and file.suffix in TEXTS) and _holds_records(file, choices):
            tables.append(file)
        else:
            (documents if file.suffix in TEXTS else skipped).append(file)
        file.release()
    if not tables and not documents:
        raise ValueError(
            f"None of the files is a table or plain text: {_names(skipped)}. Convert them to "
            ".txt, or gather their texts in a table."
        )
    if skipped:
        warn(f"These files are not taken for tables or documents: {_names(skipped)}.")
    return tables, documents


def _holds_records(file: File, choices: ColumnOptions) -> bool:
    if file.suffix in TEXTS:
        return bool(_export_format(file)) or (file.suffix == ".txt" and has_header(file, choices))
    if file.suffix == ".docx":
        with suppress(ValueError):  # a damaged one is skipped like any other Word file
            return is_nexis(file)
    return file.suffix in _TABLES | _TAGGED or (not file.suffix and is_json(file))


def _is_note(file: File) -> bool:
    return file.plain_path.stem.lower() in _NOTES


def _names(files: list[File]) -> str:
    return some([file.name for file in files], 3)
