"""Rows of text cells, from a CSV file or a spreadsheet, to chunks of a table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from statistics import median_low

import pandas as pd

from pyrotopics.corpus.building.columns import (
    ColumnOptions,
    Columns,
    count_known_names,
    find_columns,
    normalize_name,
    recognise,
)
from pyrotopics.corpus.dtypes import NULLS
from pyrotopics.messages import counted, some, warn

Row = list[str]

CHUNK_CHARACTERS = 4_000_000
_LIKE_A_TIME = re.compile(r"\s*(?=[\w\s,.:/+-]{4,35}$)\W*(?:\w+\W+){0,3}[12]\d{3}(?!\d).*")


class Quoted(str):
    """A cell such as "NA" that is text, since it stood in quotation marks."""


def find_header(rows: Sequence[Row], choices: ColumnOptions) -> int:
    """Which of a file's first rows names the columns. Those above it are a title or notes."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [count_known_names(row, choices) for row in rows]
    best = next((row for row, number in enumerate(known) if number), 0)
    named = set(map(normalize_name, choices.named_texts()))
    if not (named and named <= set(map(normalize_name, rows[best]))):
        rivals = (row for row in range(best + 1, len(rows)) if not _is_prose(rows[row]))
        best = max([best, *rivals], key=known.__getitem__)
    # One familiar word in a row of data, such as "Article", does not make it the header.
    if known[best] > 1 or (known[best] and max(widths[:best], default=0) <= 1):
        return best
    return next((row for row, width in enumerate(widths) if 2 * width > max(widths)), 0)


def _is_prose(row: Row) -> bool:
    """Whether a row is a sentence that was cut at its commas."""
    return any(cell[:1] == " " for cell in row) and any(len(cell.split()) > 4 for cell in row)


def frames(
    header: Row, rows: Iterable[tuple[int, Row]], choices: ColumnOptions, name: str
) -> Iterator[pd.DataFrame]:
    """Chunks of the table under `header`, from rows and their line numbers."""
    header = [cell.strip() for cell in header]
    while header and not header[-1]:
        header.pop()
    header, rows = _past_further_headers(header, rows)
    columns = find_columns(header, choices, name)
    repair = _RaggedRows(header, columns)
    is_metadata = [column not in columns.used() for column in header]
    chunk: list[Row] = []
    size = 0
    for line, row in repair.records(rows):
        row = row if len(row) == len(header) else repair.fit(row, line)
        chunk.append(row if NULLS.isdisjoint(row) else list(map(_blank_null, row, is_metadata)))
        size += sum(map(len, row)) + 50 * len(header)
        if size >= CHUNK_CHARACTERS:
            yield pd.DataFrame(chunk, columns=_distinct(header))
            chunk, size = [], 0
    yield pd.DataFrame(chunk, columns=_distinct(header))
    repair.report(name)


def _past_further_headers(
    header: Row, rows: Iterable[tuple[int, Row]]
) -> tuple[Row, Iterable[tuple[int, Row]]]:
    """The header, and the filled rows after those that a survey's export puts under it.

    Qualtrics has a row of questions and, but in Excel, one of ids. SurveyMonkey has one of options.
    """
    rows = ((line, row) for line, row in rows if any(map(str.strip, row)))
    first = list(islice(rows, 2))
    if first and header[:1] == ["V1"] and recognise(first[0][1]).name == "survey":
        pairs = zip_longest(header, first[0][1][: len(header)], fillvalue="")
        header = [label if re.fullmatch(r"V\d+", name) else name for name, label in pairs]
    is_survey = recognise(header).name == "survey"
    dates = [n for n, name in enumerate(header) if normalize_name(name).endswith("date")]
    skipped = 0
    for number, (_, row) in enumerate(first, 1):
        has_ids = any(re.match(r"""\s*\{["']ImportId["']""", cell) for cell in row)
        has_date = any(re.search(r"\d", row[n]) for n in dates if n < len(row))
        if has_ids or (is_survey and number == 1 and not has_date):
            skipped = number
    return header, chain(first[skipped:], rows)


def _blank_null(cell: str, is_metadata: bool) -> str:
    return "" if is_metadata and cell in NULLS and not isinstance(cell, Quoted) else str(cell)


def _distinct(header: Row) -> Row:
    """A name for every column, also for those with none or with another's."""
    first = {name: index for index, name in reversed(list(enumerate(header)))}
    return [
        name if name and first[name] == index else f"{name} (column {index + 1})".strip()
        for index, name in enumerate(header)
    ]


class _RaggedRows:
    """Makes rows as long as the header, and remembers which were not."""

    def __init__(self, header: Row, columns: Columns) -> None:
        def place(name: str | None) -> int | None:
            return None if name is None else header.index(name)

        self.header = header
        self.texts = sorted(map(header.index, columns.text)) or [len(header) - 1]
        self.time, self.id = place(columns.time), place(columns.id)
        self.checkable = {place(columns.doi), place(columns.references)}
        funding = [n for n, name in enumerate(header) if name.lower().startswith("funding")]
        self.funding = funding[-1] if funding and columns.layout.name == "Scopus" else None
        self.long: list[int] = []
        self.short: list[int] = []

    def records(self, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
        """Without repeats of the header, or empty cells that end most rows."""
        width = len(self.header)
        rows = iter(rows)
        first = list(islice(rows, 20))
        padding = median_low([_count_trailing_empty(row[width:]) for _, row in first] or [0])
        for line, row in chain(first, rows):
            if padding:
                del row[len(row) - min(padding, _count_trailing_empty(row[width:])) :]
            if row[0].strip() != self.header[0] or [c.strip() for c in row[:width]] != self.header:
                yield line, row

    def fit(self, row: Row, line: int) -> Row:
        surplus = len(row) - len(self.header)
        if (place := self.funding) and self._fits_after_funding(row, surplus):
            if surplus < 0:
                return [*row[: place + 1 + surplus], *[""] * -surplus, *row[place + 1 + surplus :]]
            return [
                *row[:place],
                " ".join(row[place : place + 1 + surplus]).strip(),
                *row[place + 1 + surplus :],
            ]
        if surplus < 0:
            self.short.append(line)
            return row + [""] * -surplus
        self.long.append(line)
        split = self._split_column(row, surplus)
        if split is None:  # the extra field's place is unknown, so blank what may have moved
            unsure = set(range(self.texts[-1] + 1, len(self.header))) - self.checkable - {self.time}
            row = ["" if place in unsure else cell for place, cell in enumerate(row[:-surplus])]
        else:
            stop = split + surplus + 1
            row = [*row[:split], ", ".join(row[split:stop]), *row[stop:]]
        if self.id is not None and (self.id > (self.time == 0) or split == self.id):
            row[self.id] = ""
        return row

    def _fits_after_funding(self, row: Row, surplus: int) -> bool:
        """Scopus writes a field for each of a record's funding texts, whatever its header says."""
        if self.time is not None and not _LIKE_A_TIME.match(
            "".join(row[self.time : self.time + 1])
        ):
            return False
        if self.id is None:
            return surplus > 0
        return self.id + surplus >= 0 and row[self.id + surplus].startswith("2-s2.0-")

    def _split_column(self, row: Row, surplus: int) -> int | None:
        """The column that an unquoted delimiter cut in pieces, if the row shows it."""
        time, last = self.time, self.texts[-1]
        if time and not _LIKE_A_TIME.match(row[time]) and _LIKE_A_TIME.match(row[time + surplus]):
            return max((place for place in self.texts if place < time), default=time - 1)
        runs_on = all(cell.startswith(" ") for cell in row[last + 1 : last + 1 + surplus])
        return last if runs_on or last == len(self.header) - 1 else None

    def report(self, name: str) -> None:
        if self.long:
            warn(
                f"{name} has {counted(len(self.long), 'row')} with more fields than the header, at "
                f"line {some(self.long, 10)}. The text and time are kept, but an id or other field "
                "that may have shifted is not. Put quotes around fields that hold the delimiter."
            )
        if self.short:
            warn(
                f"{name} has {counted(len(self.short), 'row')} with fewer fields than the header, "
                f"at line {some(self.short, 10)}. The last fields are taken as empty. Check that "
                "the file is complete, and that texts with line breaks are in quotes."
            )


def _count_trailing_empty(cells: Row) -> int:
    """How many empty cells end the list."""
    return next((n for n, cell in enumerate(reversed(cells)) if cell.strip()), len(cells))
