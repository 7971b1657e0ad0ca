"""From the rows of a table, a chunk at a time, to the parts of a corpus."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pyrotopics.corpus.building import TextBuilder
from pyrotopics.corpus.cleaning import clean, excerpt
from pyrotopics.corpus.columns import ColumnOptions, Columns, find_columns
from pyrotopics.corpus.ids import check_distinct, normalize_ids
from pyrotopics.corpus.links import References, as_keys, join_references, parse_references
from pyrotopics.corpus.preprocessing import TextOptions
from pyrotopics.corpus.records import Records
from pyrotopics.corpus.timeline import Period, parse_period
from pyrotopics.corpus.times import YEAR, infer_resolution
from pyrotopics.corpus.values import as_text, strings, warn

_SAMPLED_ROWS = 1000


def needs_dates(period: Period, day_first: bool | None) -> bool:
    """Whether years alone cannot place documents in these periods."""
    step = parse_period(period, day_first)
    if isinstance(step, np.ndarray):
        return infer_resolution(step) != YEAR
    return step is not None and step[0] != YEAR


class TableBuilder:
    """Takes chunks of rows, which may come from files with different columns."""

    def __init__(self, options: TextOptions) -> None:
        self._texts = TextBuilder(options)
        self._columns: list[Columns] = []
        self._times: list[pd.Series] = []
        self._references: list[References] = []
        self._metadata: list[pd.DataFrame] = []
        self._strings: dict[str, list[pa.Array]] = {"title": [], "doi": []}
        self._without_body = 0

    def add(self, frame: pd.DataFrame, columns: Columns) -> None:
        def cells(name: Any) -> list[Any]:
            return [None] * len(frame) if name is None else frame[name].tolist()

        if columns.text_is_guessed and columns not in self._columns:
            _warn_of_longer_text(frame.head(_SAMPLED_ROWS), columns)
        self._columns.append(columns)
        self._texts.add([frame[name] for name in columns.text])
        times = pd.Series(cells(None)) if columns.time is None else frame[columns.time].copy()
        self._times.append(times)
        self._references.append(parse_references(cells(columns.references)))
        self._strings["title"].append(_titles(cells(columns.title)))
        self._strings["doi"].append(as_keys(cells(columns.doi)))
        self._metadata.append(frame.loc[:, [name not in columns.used() for name in frame]].copy())
        if len(columns.text) > 1:
            self._without_body += sum(not _has_text(cell) for cell in frame[columns.text[-1]])

    def records(
        self,
        ids: list[Any],
        period: Period,
        day_first: bool | None,
        reasons: np.ndarray | None = None,
    ) -> Records:
        """All that was added but the text. `reasons` says which rows are dropped already."""
        records = Records(
            normalize_ids(ids), np.full(len(ids), "", object) if reasons is None else reasons
        )
        check_distinct([records.ids[row] for row in np.flatnonzero(records.kept).tolist()])
        times = pd.concat(self._times, ignore_index=True) if self._found("time") else None
        records.set_times(times, period, day_first)
        records.metadata = pd.concat(self._metadata, ignore_index=True)
        self._metadata.clear()
        if self._found("references"):
            records.references = join_references(self._references)
        for name, chunks in self._strings.items():
            if self._found(name):
                records.strings[name] = pa.concat_arrays(chunks)
        return records

    def finish(self, records: Records) -> dict[str, Any]:
        """The fields of the corpus."""
        columns = self._columns[0]
        source: dict[str, Any] = {"layout": columns.layout.name, "columns": columns.describe()}
        if len(columns.text) > 1:
            source["filled"] = {str(columns.text[-1]): len(records.ids) - self._without_body}
        return self._texts.finish(records) | {"source": source | {"records": len(records.ids)}}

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
                "holds far more words. Name the columns that you want with text=..."
            )


def _titles(cells: Iterable[Any]) -> pa.Array:
    return strings([excerpt(clean(as_text(cell))) if cell is not None else "" for cell in cells])


def _has_text(cell: Any) -> bool:
    return bool(clean(as_text(cell)[:100]).strip())


def with_index_columns(frame: pd.DataFrame, choices: ColumnOptions) -> pd.DataFrame:
    """The frame with its index as columns, if that is where the times are."""
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = find_columns([*frame.columns, *levels], choices)
    return frame.reset_index(levels) if {columns.time, columns.id} & set(levels) else frame


def frame_ids(frame: pd.DataFrame, columns: Columns, choices: ColumnOptions) -> list[Any]:
    """The id column, or else the index; with id=False, the rows' numbers."""
    if columns.id is not None:
        return frame[columns.id].tolist()
    return list(range(len(frame))) if choices.id is False else frame.index.tolist()
