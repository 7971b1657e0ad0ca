"""Which reader each file goes to."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

import pandas as pd

from pyrotopics.corpus.building.columns import ColumnOptions
from pyrotopics.corpus.building.nested import with_paths
from pyrotopics.corpus.readers import refused
from pyrotopics.corpus.readers.binary import (
    SPREADSHEETS,
    read_feather,
    read_parquet,
    read_spreadsheet,
    read_stata,
)
from pyrotopics.corpus.readers.counts import counts_format, sequence_file, vocabulary_files
from pyrotopics.corpus.readers.delimited import has_header, read_delimited
from pyrotopics.corpus.readers.files import PARQUET, File
from pyrotopics.corpus.readers.folder import TEXTS, read_documents
from pyrotopics.corpus.readers.keyed import is_keyed, read_keyed, without_table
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
from pyrotopics.messages import option, some, warn

_BINARY = {
    **dict.fromkeys(PARQUET, "Parquet"),
    **dict.fromkeys(SPREADSHEETS, "spreadsheet"),
    ".feather": "Feather",
    ".arrow": "Feather",
    ".dta": "Stata",
}
_TABLES = {".csv", ".tsv", ".tab", *JSON, *_BINARY}
_TAGGED = {".ris", ".nbib", ".ciw"}
_COUNTS = {".dat", ".blei", ".lda-c", ".ldac", ".uci", ".mm", ".mtx"}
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
        elif format == "Feather":
            chunks = read_feather(file)
        elif format == "Stata":
            chunks = read_stata(file)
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
        for chunk in with_paths(map(with_plain_abstracts, chunks), choices):
            yield chunk.assign(**{name: v for name, v in fields.items() if name not in chunk})

    def document_frames(
        self, documents: list[File], fields: dict[File, Fields], tables: list[File]
    ) -> Iterator[pd.DataFrame]:
        """Text files as a table, joined to the one that describes them."""
        reader = replace(self, choices=replace(self.choices, needs_text=False))

        def load(file: File) -> pd.DataFrame:
            chunks = list(reader.frames(file, {}))
            return pd.concat(chunks, ignore_index=True) if chunks else pd.DataFrame()

        first = next((file for file in documents if file.path.stat().st_size), documents[0])
        if is_keyed(first, tables):
            if fields:
                raise ValueError(
                    f"Each line of {first.name} is a document, which a table describes. Leave out "
                    f"{option('pattern')}."
                )
            return as_frames(read_keyed(documents, tables, load))
        if len(tables) > 1:
            raise ValueError(
                f"There are both text files ({_names(documents)}) and tables ({_names(tables)}). "
                'Name just the files to read, as in "folder/*.csv" or "folder/*.txt".'
            )
        table = load(tables[0]) if tables else None
        return as_frames(read_documents(documents, fields, table, self.choices))


def detect_format(file: File) -> str:
    """The format of a file of records, by its suffix or its first lines."""
    if file.suffix in _BINARY:
        return _BINARY[file.suffix]
    if export := _export_format(file):
        return export
    refused.refuse_format(file)
    if not file.first_line:
        raise ValueError(f"{file.name} is empty. It needs a record for each document.")
    if file.suffix in TEXTS and is_keyed(file, []):
        raise without_table(file)
    return "JSON" if is_json(file) else "CSV"


def _export_format(file: File) -> str | None:
    """The format of a text or Word file that holds a database's records, and not one document."""
    if file.suffix == ".docx":
        return "Nexis download" if is_nexis(file) else None
    if file.suffix in refused.SUFFIXES:
        return None
    if find_dialect(file):
        return "tagged text"
    if file.suffix in _TABLES or file.suffix == ".md":
        return None
    refused.refuse_text_export(file)
    return "Nexis download" if is_nexis(file) else None


def _partition_fields(file: File) -> Fields:
    """Spark and Arrow keep the columns that a table is split by in folders like "year=2015"."""
    folders = (folder.partition("=") for folder in file.name.split("/")[:-1])
    return {name: unquote(value) for name, _, value in folders if value}


def is_binary(file: File) -> bool:
    return file.suffix in {*_BINARY, ".docx"}


def find_counts(files: list[File]) -> File | None:
    """The file of counts, if the files are one and those that go with it."""
    if len(files) == 1 and files[0].path.name.endswith("-seq.dat"):
        name = files[0].path.name.replace("-seq.dat", "-mult.dat")
        return replace(files[0], path=files[0].path.with_name(name), name=name)
    likely = [f for f in files if f.suffix in _COUNTS or f.path.name.startswith("docword")]
    candidates = files if len(files) == 1 and files[0].suffix not in refused.SUFFIXES else likely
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
        for file in skipped:
            if file.suffix in refused.SUFFIXES:
                refused.refuse_format(file)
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
    return file.plain_path.stem.lower().lstrip("0_") in _NOTES


def _names(files: list[File]) -> str:
    return some([file.name for file in files], 3)
