"""From the rows of a table, a chunk at a time, to the parts of a corpus."""

import re
from collections.abc import Iterable
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from pyrotopics.corpus.building.columns import TABLE, ColumnOptions, Columns, find_columns
from pyrotopics.corpus.building.nested import plain_time, with_paths
from pyrotopics.corpus.building.records import NO_TEXT, TOTALS, Records
from pyrotopics.corpus.building.texts import TextBuilder
from pyrotopics.corpus.building.works import match_references, merge_same_works
from pyrotopics.corpus.ids import check_distinct, normalize_ids
from pyrotopics.corpus.links import References, as_keys, join_references, parse_references
from pyrotopics.corpus.text.abstracts import with_plain_abstracts
from pyrotopics.corpus.text.cleaning import clean, excerpt
from pyrotopics.corpus.text.lists import joined
from pyrotopics.corpus.text.preprocessing import TextOptions
from pyrotopics.corpus.time.timeline import Period, parse_period
from pyrotopics.corpus.time.times import YEAR, infer_resolution
from pyrotopics.corpus.values import NOT_AVAILABLE, as_text, strings
from pyrotopics.messages import option, warn

_SAMPLED_ROWS = 1000
_TOTAL = re.compile(r"(?i)(?:grand |sub-?)?(?:totals?|totaal|totale|sum|summe|gesamt|итого|合计)")


def needs_dates(period: Period, day_first: bool | None) -> bool:
    """Whether years alone cannot place documents in these periods."""
    step = parse_period(period, day_first)
    if isinstance(step, np.ndarray):
        return infer_resolution(step) != YEAR
    return step is not None and step[0] != YEAR


class TableBuilder:
    """Takes chunks of rows, which may come from files with different columns."""

    def __init__(self, options: TextOptions) -> None:
        self.texts = TextBuilder(options)
        self._columns: list[Columns] = []
        self._times: list[pd.Series] = []
        self._references: list[References] = []
        self._metadata: list[pd.DataFrame] = []
        self._strings: dict[str, list[pa.Array]] = {"title": [], "doi": []}
        self._about: list[pd.DataFrame] = []
        self._origins: dict[str | int, int] = {}
        self._has_semicolons = False

    @classmethod
    def of_frame(
        cls,
        frame: pd.DataFrame,
        *,
        text: Any = None,
        time: Any = None,
        id: Any = None,
        references: Any = None,
        period: Period = None,
        day_first: bool | None = None,
        **options: Any,
    ) -> tuple[Self, Records]:
        """A builder with all of a table, and its records. See `Corpus.from_frame`."""
        builder = cls(TextOptions.from_keywords(options))
        choices = ColumnOptions(text, time, id, references, needs_dates(period, day_first))
        (frame,) = with_paths([with_plain_abstracts(frame)], choices)
        frame = _with_index_columns(frame, choices)
        columns = find_columns(list(frame.columns), choices)
        builder.add(frame, columns)
        return builder, builder.records(_frame_ids(frame, columns, choices), period, day_first)

    def add(self, frame: pd.DataFrame, columns: Columns, file_number: int = 0) -> None:
        def cells(name: Any) -> list[Any]:
            return [None] * len(frame) if name is None else frame[name].tolist()

        if columns.text_is_guessed and columns not in self._columns:
            _warn_of_longer_text(frame.head(_SAMPLED_ROWS), columns)
        self._columns.append(columns)
        self._has_semicolons |= frame.attrs.get("delimiter") == ";"
        self.texts.add([frame[name] for name in columns.text])
        self._times.append(
            pd.Series(cells(None)) if columns.time is None else _times(frame, columns)
        )
        self._references.append(parse_references(cells(columns.references)))
        self._strings["title"].append(_titles(cells(columns.title)))
        self._strings["doi"].append(as_keys(cells(columns.doi)))
        self._metadata.append(frame.loc[:, [name not in columns.used() for name in frame]].copy())
        is_export = columns.layout is not TABLE
        origin = columns.layout.name if is_export and columns.layout.id else file_number
        about = {
            "origin": self._origins.setdefault(origin, len(self._origins)),
            "is_export": is_export,
            "has_body": len(columns.text) < 2 or list(map(_has_text, frame[columns.text[-1]])),
            "is_totals": _is_totals(frame),
        }
        self._about.append(pd.DataFrame(about).astype({"has_body": bool}))

    def records(
        self,
        ids: list[Any],
        period: Period,
        day_first: bool | None,
        drops: dict[str, Any] | None = None,
        typed: bool = True,
    ) -> Records:
        """All that was added but the text. `drops` has the rows to drop for each reason."""
        about = pd.concat(self._about, ignore_index=True)
        records = Records(ids, np.full(len(ids), "", object))
        for reason, rows in ({TOTALS: about["is_totals"].to_numpy()} | (drops or {})).items():
            records.drop(rows, reason)
        distinct = records.kept
        times = pd.concat(self._times, ignore_index=True) if self._found("time") else None
        records.set_times(times, period, day_first)
        records.drop(~self.texts.has_text, NO_TEXT)
        records.ids = normalize_ids(ids, records.kept, typed)
        check_distinct(list(compress(records.ids, distinct)))
        records.metadata = pd.concat(self._metadata, ignore_index=True)
        self._metadata.clear()
        records.decimal_comma = self._has_semicolons
        if self._found("references"):
            records.references = join_references(self._references)
        for name, chunks in self._strings.items():
            if self._found(name):
                records.strings[name] = pa.concat_arrays(chunks)
        if "title" in records.strings:
            merge_same_works(records, about)
            match_references(records)
        return records

    def finish(self, records: Records) -> dict[str, Any]:
        """The fields of the corpus."""
        columns = self._columns[0]
        source: dict[str, Any] = {"layout": columns.layout.name, "columns": columns.describe()}
        if len(columns.text) > 1:
            filled = sum(int(about["has_body"].sum()) for about in self._about)
            source["filled"] = {str(columns.text[-1]): filled}
        fields = self.texts.finish(records)
        return fields | {"source": fields["source"] | source | {"records": len(records.ids)}}

    def _found(self, role: str) -> bool:
        return any(getattr(columns, role) is not None for columns in self._columns)


def _warn_of_longer_text(frame: pd.DataFrame, columns: Columns) -> None:
    """Warn if an unused column has far more words than those that were taken for the text."""

    def words(column: pd.Series) -> int:
        return sum(len(cell.split()) for cell in column if isinstance(cell, str))

    chosen = sum(words(frame[name]) for name in columns.text)
    for name, column in frame.items():
        if name not in columns.used() and words(column) > max(3 * chosen, 20 * len(frame)):
            warn(
                f"The text is taken from {columns.describe()['text']}, but the column {name!r} "
                f"holds far more words. Name the columns that you want with {option('text', ...)}"
            )


def _times(frame: pd.DataFrame, columns: Columns) -> pd.Series:
    """The time column. Where it is a year and is empty, the year of another date stands in."""
    times = frame[columns.time].reset_index(drop=True).copy()
    if times.dtype == object:
        times = pd.Series(list(map(plain_time, times)), dtype=object)
    for name in columns.other_dates:
        is_empty = times.astype("string").fillna("").str.strip().str.fullmatch(NOT_AVAILABLE)
        if len(rows := np.flatnonzero(is_empty)):
            dates = frame[name].iloc[rows].map(_flat_text).astype(str)
            years = dates.str.extract(r"\b([12]\d{3})\b")[0]
            times = times.astype(object)
            times.iloc[rows] = years.fillna(dates.where(dates.str.contains(r"\d\d"))).to_numpy()
    return times


def _flat_text(cell: Any) -> str:
    return "" if isinstance(cell, dict) else as_text(cell)


def _is_totals(frame: pd.DataFrame) -> np.ndarray:
    """Which rows hold just a word such as "Total" and numbers. Only the last few are looked at."""
    found = np.zeros(len(frame), bool)
    for back, row in enumerate(frame.tail(3).to_numpy(object)[::-1], 1):
        words = re.findall(r"[^\W\d_]+", " ".join(c[:50] for c in row if isinstance(c, str)))
        found[-back] = frame.shape[1] > 1 and bool(_TOTAL.fullmatch(" ".join(words)))
    return found


def _titles(cells: Iterable[Any]) -> pa.Array:
    titles = (as_text(joined(cell)) if cell is not None else "" for cell in cells)
    return strings([excerpt(clean(title)) if title else "" for title in titles])


def _has_text(cell: Any) -> bool:
    return bool(clean(as_text(joined(cell))[:100]).strip())


def _with_index_columns(frame: pd.DataFrame, choices: ColumnOptions) -> pd.DataFrame:
    """The frame with its index as columns, if that is where the times are."""
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = find_columns([*frame.columns, *levels], choices)
    return frame.reset_index(levels) if {columns.time, columns.id} & set(levels) else frame


def _frame_ids(frame: pd.DataFrame, columns: Columns, choices: ColumnOptions) -> list[Any]:
    """The id column, or else the index; with id=False, the rows' numbers."""
    if columns.id is not None:
        return frame[columns.id].tolist()
    return list(range(len(frame))) if choices.id is False else frame.index.tolist()
