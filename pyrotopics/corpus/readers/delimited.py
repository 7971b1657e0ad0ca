"""CSV and its relatives."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from pyrotopics.corpus.building.columns import ColumnOptions, count_known_names, recognise
from pyrotopics.corpus.dtypes import NULLS
from pyrotopics.corpus.limits import MAX_CHARACTERS
from pyrotopics.corpus.readers.files import File
from pyrotopics.corpus.readers.rows import Quoted, Row, find_header, frames
from pyrotopics.messages import option, some, warn

DELIMITERS = ",;\t|"


def read_delimited(
    file: File, choices: ColumnOptions, delimiter: str | None = None, quotes: bool = True
) -> Iterator[pd.DataFrame]:
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(
            f"Give one character, as in {option('delimiter', ';')}: got {delimiter!r}."
        )
    names = _split_head(file, delimiter or DELIMITERS)
    start = find_header(names, choices)
    dialect = _dialect(file.head[start], delimiter)
    # Web of Science quotes nothing, and its titles may well start with a quotation mark.
    raw = recognise(names[start]).name == "Web of Science" and dialect["delimiter"] == "\t"
    if not quotes or (raw and '"' not in file.head[start]):
        dialect["quoting"] = csv.QUOTE_NONE
    rows = _rows(file, start, dialect)
    for frame in frames(next(rows)[1], rows, choices, file.name):
        frame.attrs["delimiter"] = dialect["delimiter"]  # which tells what "1,5" is
        yield frame


def has_header(file: File, choices: ColumnOptions) -> bool:
    """Whether a text file is a table rather than one document."""
    rows = [row for row in _split_head(file, DELIMITERS) if any(row)][:5]
    unlike_prose = (row for row in rows if all(cell[:1] != " " and len(cell) < 60 for cell in row))
    return any(count_known_names(row, choices) > 1 for row in unlike_prose)


def _split_head(file: File, delimiters: str) -> list[Row]:
    """The first lines cut at every delimiter, which is good enough to look for names."""
    return [re.split(f"[{re.escape(delimiters)}]", line) for line in file.head]


def _dialect(header: str, delimiter: str | None) -> dict[str, Any]:
    """The header alone is examined, since the commas and quotes of prose mislead."""
    if delimiter or set(header).isdisjoint(DELIMITERS):
        return {"delimiter": delimiter or ","}
    try:
        found = csv.Sniffer().sniff(header[:5_000], DELIMITERS)
    except csv.Error:
        raise ValueError(
            f"It is not clear what separates the columns in {header[:80]!r}. Name it with "
            f"{option('delimiter', ...)}"
        ) from None
    return {"delimiter": found.delimiter, "skipinitialspace": found.skipinitialspace}


def _holds_rows(row: Row, delimiter: str) -> bool:
    """Whether a cell seems to hold further rows: each of its later lines has a date field."""
    dated = re.compile(
        r"(?:^|{0})\d{{4}}(?:-[-\d :T]+)?{0}\S|{0}\d{{4}}$".format(re.escape(delimiter))
    )
    cells = (cell.strip().split("\n")[1:] for cell in row)
    return any(lines and all(map(dated.search, lines)) for lines in cells)


def _rows(file: File, skipped: int, dialect: dict[str, Any]) -> Iterator[tuple[int, Row]]:
    """Each row with the line that it starts on. Warns if a stray quote joins several rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    source = islice(file.lines(), skipped, None)
    ahead: deque[str] = deque()  # lines that a row which could not be read had taken in
    used: list[str] = []

    def next_line() -> str:
        used.append(ahead.popleft() if ahead else next(source, ""))
        return used[-1]

    line, width, repaired = skipped + 1, 0, []
    reader = csv.reader(iter(next_line, ""), strict=True, **dialect)
    while True:
        try:
            if (row := next(reader, None)) is None:
                break
        except csv.Error as error:
            row = _split_undoubled(used[0], dialect["delimiter"])
            if len(row) != width:
                raise _unreadable(file, line, error, '"' in file.head[skipped]) from None
            repaired.append(line)
            ahead.extendleft(filter(None, used[:0:-1]))
            del used[1:]
            reader = csv.reader(iter(next_line, ""), strict=True, **dialect)
        if len(used) > 1 and _holds_rows(row, dialect["delimiter"]):
            warn(
                f"A quoted field at line {line} of {file.name} holds what look like further rows. "
                f"Close its quotation mark, or pass {option('quotes', False)}."
            )
        width = width or len(row)
        yield line, row if NULLS.isdisjoint(row) else _mark_quoted(row, "".join(used), dialect)
        line += len(used)
        used.clear()
    if repaired:
        warn(
            f"{file.name} has quotation marks that are not doubled inside a field, at line "
            f"{some(repaired, 10)}. They are read as part of its text."
        )


def _mark_quoted(row: Row, written: str, dialect: dict[str, Any]) -> Row:
    """The row with its quoted cells as `Quoted`, which Python's csv does not tell before 3.13."""
    if dialect.get("quoting") == csv.QUOTE_NONE:
        return row
    marked, place = [], 0
    for cell in row:
        while dialect.get("skipinitialspace") and written.startswith(" ", place):
            place += 1
        is_quoted = written.startswith('"', place)
        marked.append(Quoted(cell) if is_quoted else cell)
        place += len(cell) + 1 + (cell.count('"') + 2 if is_quoted else 0)
    return marked


def _split_undoubled(line: str, delimiter: str) -> Row:
    """The fields of a line such as `"On "Ports"","2020"`, or none if a quote is left open.

    A quote ends a field only before the line's end, or before a delimiter that no space follows.
    """
    field = r'"(.*?)"(?={0}(?! [^"])|$)|((?:"[^"{0}]*"|(?!"))[^{0}]*)'.format(re.escape(delimiter))
    line, row, place = line.rstrip("\n"), [], 0
    while place <= len(line):
        if not (match := re.compile(f" *+(?:{field})").match(line, place)):
            return []
        row.append((match[1] or match[2] or "").replace('\\"', '"'))
        place = match.end() + 1
    return row


def _unreadable(file: File, line: int, error: csv.Error, has_quoted_header: bool) -> ValueError:
    return ValueError(
        f"The row at line {line} of {file.name} cannot be read ({error}). Check that the file is "
        "complete, and that the row's quotation marks are closed, and doubled inside a field."
        + (
            ""
            if has_quoted_header
            else f" If the file quotes no field at all, pass {option('quotes', False)}."
        )
    )
