"""Spreadsheets, and the files of Parquet, Feather and Stata."""

import io
import struct
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from pyrotopics.corpus.building.columns import ColumnOptions, count_known_names
from pyrotopics.corpus.readers.files import File
from pyrotopics.corpus.readers.rows import CHUNK_CHARACTERS, Row, find_header, frames
from pyrotopics.corpus.text.abstracts import INVERTED_ABSTRACT
from pyrotopics.corpus.values import as_text
from pyrotopics.messages import option, some, warn

SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

_ROWS_IN_HEAD = 50


def read_spreadsheet(
    file: File, choices: ColumnOptions, sheet: str | None
) -> Iterator[pd.DataFrame]:
    sheets = load_sheets(file, sheet)
    rows = sheets[_choose_sheet(sheets, choices, file.name)]
    if not rows:
        raise ValueError(f"{file.name} is empty. It needs a header and a row for each document.")
    start = find_header(rows[:_ROWS_IN_HEAD], choices)
    header = [cell or f"(column {place})" for place, cell in enumerate(rows[start], 1)]
    yield from frames(header, enumerate(rows[start + 1 :], start + 2), choices, file.name)


def load_sheets(file: File, wanted: str | None) -> dict[str, list[Row]]:
    try:
        with file.bytes() as stream:
            book = CalamineWorkbook.from_filelike(stream)
        if wanted is not None and wanted not in book.sheet_names:
            raise ValueError(f"{file.name} has no sheet {wanted!r}, only {some(book.sheet_names)}.")
        names = book.sheet_names if wanted is None else [wanted]
        return {name: _cells(book, name) for name in names}
    except CalamineError as error:
        raise file.damaged(error) from error


def _cells(book: CalamineWorkbook, name: str) -> list[Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return [list(map(as_text, row)) for row in sheet.to_python(skip_empty_area=False)]


def _choose_sheet(sheets: dict[str, list[Row]], choices: ColumnOptions, name: str) -> str:
    """The first of the sheets whose header has the most familiar names."""
    known = {
        sheet: max((count_known_names(row, choices) for row in rows[:_ROWS_IN_HEAD]), default=-1)
        for sheet, rows in sheets.items()
    }
    best = max(known, key=known.__getitem__)
    if others := [sheet for sheet in sheets if sheet != best and known[sheet] > 0]:
        warn(
            f"Only the sheet {best!r} of {name} is read, and not {some(others)}. Choose another "
            f"with {option('sheet', ...)}"
        )
    return best


def read_parquet(file: File) -> Iterator[pd.DataFrame]:
    with file.bytes() as stream:
        try:
            yield from _batches(pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False))
        except (ValueError, KeyError) as error:
            raise file.damaged(error) from error


def _batches(parquet: pq.ParquetFile) -> Iterator[pd.DataFrame]:
    start = 0
    for batch in parquet.iter_batches(_rows_per_batch(parquet), use_threads=False):
        batch.validate(full=True)
        frame = _as_frame(pa.Table.from_batches([batch]))
        for name, values in _implicit_index(parquet.schema_arrow).items():
            frame[name] = values[start : start + len(frame)]
        start += len(frame)
        yield frame
    if start != parquet.metadata.num_rows:
        raise ValueError(f"{start:,} of its {parquet.metadata.num_rows:,} rows could be read")


def _as_frame(table: pa.Table) -> pd.DataFrame:
    """Nested fields get names such as "source.name", as they do in JSON."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        if INVERTED_ABSTRACT in table.schema.names:  # which has a field for every word
            break
        table = table.flatten()
    return table.replace_schema_metadata().to_pandas(integer_object_nulls=True)


def read_feather(file: File) -> Iterator[pd.DataFrame]:
    with file.bytes() as stream:
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream).read_all()
        table.validate(full=True)
    yield _as_frame(table)


def read_stata(file: File) -> Iterator[pd.DataFrame]:
    """A variable with value labels becomes categories, in the order of its values."""
    with file.bytes() as stream:
        content = stream.read()
    # pandas does not notice if the long texts at the end of a file are missing.
    if content.startswith(b"<stata_dta>") and b"</stata_dta>" not in content[-64:]:
        raise file.damaged("it lacks its end")
    try:
        frame = _load_stata(content)
    except (ValueError, LookupError, struct.error) as error:
        if "not unique" not in str(error):
            raise file.damaged(error) from error
        frame = _load_stata(content, with_labels=False)
        warn(
            f"{file.name} gives one label to several values, so all of its variables are read as "
            "numbers. Make the labels distinct, or write C(name) for a category in a formula."
        )
    for name, column in frame.select_dtypes("category").items():
        if column.cat.categories.inferred_type != "string":  # only some values have a label
            frame[name] = column.astype(object)
    yield frame


def _load_stata(content: bytes, with_labels: bool = True) -> pd.DataFrame:
    return pd.read_stata(io.BytesIO(content), convert_categoricals=with_labels)


def _rows_per_batch(parquet: pq.ParquetFile) -> int:
    about = parquet.metadata
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    return max(1, min(10_000, CHUNK_CHARACTERS * about.num_rows // max(1, size)))


def _implicit_index(schema: pa.Schema) -> dict[str, range]:
    """pandas stores an index of evenly spaced integers as a note, and not as a column."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    return {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }
