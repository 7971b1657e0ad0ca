"""From what is known of each input record to the parts of a corpus."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from pyrotopics.corpus.ids import check_distinct, normalize_ids
from pyrotopics.corpus.links import References, as_keys, parse_references
from pyrotopics.corpus.timeline import Period, make_timeline, parse_period
from pyrotopics.corpus.times import (
    BAD_TIME,
    NO_TIME,
    Times,
    as_column,
    parse_times,
    warn_of_outliers,
)
from pyrotopics.corpus.values import as_list, as_storable, check_length, counted, some, warn

NO_TEXT = "no text"
NO_WORDS = "no words left"
OUTSIDE = "time is outside the periods"
REPEATED = "repeats an earlier record"
UNMATCHED = "name does not fit the pattern"

_TIME_FIX = (
    "Write times like 2015 or 2015-06-30. Turn serial numbers into dates: in a spreadsheet by "
    "formatting the column as dates, and in pandas with to_datetime and its `unit`."
)
_EDGES_FIX = "The last period stops just before the last edge."


@dataclass
class Records:
    """One entry for each input record, whether it will be kept or not."""

    ids: list[Any]
    reasons: np.ndarray
    """Why each record is dropped; "" while it is kept."""
    period: Any = None
    times: Times | None = None
    references: References | None = None
    metadata: pd.DataFrame | None = None
    strings: dict[str, pa.Array] = field(default_factory=dict)
    """Titles and DOIs, where there are any."""

    @classmethod
    def from_arguments(
        cls,
        size: int,
        ids: Any,
        times: Any,
        references: Any,
        period: Period,
        day_first: bool | None,
    ) -> "Records":
        """Check the arguments that hold one entry for each of `size` documents."""
        ids = list(range(size)) if ids is None else normalize_ids(as_list(ids, "ids"))
        check_length(ids, size, "ids")
        check_distinct(ids)
        records = cls(ids, np.full(size, "", object))
        records.set_times(None if times is None else as_column(times), period, day_first)
        if references is not None:
            cells = as_list(references, "references")
            check_length(cells, size, "lists of references")
            records.references = parse_references(cells)
        return records

    @property
    def kept(self) -> np.ndarray:
        return self.reasons == ""

    def drop(self, which: np.ndarray, reason: str) -> np.ndarray:
        """Drop records, unless an earlier reason did. Returns the rows."""
        rows = np.flatnonzero(which & self.kept)
        self.reasons[rows] = reason
        return rows

    def set_times(self, values: pd.Series | None, period: Period, day_first: bool | None) -> None:
        """Read the times, and drop the records that have no place on the timeline."""
        self.period = parse_period(period, day_first)
        if values is None:
            if period is not None:
                raise ValueError("`period` needs times. Give `times`, or for a table name `time`.")
            return
        check_length(values, len(self.ids), "times")
        self.times, unreadable = parse_times(values, day_first)
        timestamps = self.times.timestamps
        rows = self.drop(unreadable, BAD_TIME)
        self._report(rows, values, "whose time is not a possible year or date", _TIME_FIX)
        self.drop(np.isnat(timestamps), NO_TIME)
        if isinstance(self.period, np.ndarray):
            rows = self.drop(
                (timestamps < self.period[0]) | (timestamps >= self.period[-1]), OUTSIDE
            )
            self._report(rows, values, "outside the edges in `period`", _EDGES_FIX)

    def _report(self, rows: np.ndarray, values: pd.Series, why: str, fix: str) -> None:
        if not len(rows):
            return
        named = [
            f"{self.ids[r]!r} ({value})" for r, value in zip(rows, values.iloc[rows], strict=True)
        ]
        message = f"{counted(len(rows), 'document')} {why}: {some(named)}."
        if not self.kept.any():
            raise ValueError(f"No document is left after dropping {message} {fix}")
        warn(f"Dropped {message} {fix}")


def assemble(
    records: Records,
    counts: sparse.csr_matrix,
    excerpts: pa.Array | None = None,
    parents: np.ndarray | None = None,
) -> dict[str, Any]:
    """The fields of a corpus that concern its rows, without the records that were dropped.

    `counts` and `excerpts` have a row for each record, or for each passage: then `parents` holds
    the record that each passage was cut from.
    """
    sources = np.arange(len(records.ids)) if parents is None else parents
    has_words = np.diff(counts.indptr) > 0
    records.drop(np.bincount(sources, has_words, len(records.ids)) == 0, NO_WORDS)
    _check_drops(records)
    in_kept_record = records.kept[sources]
    rows = np.flatnonzero(has_words & in_kept_record)
    dropped = [(records.ids[row], records.reasons[row]) for row in np.flatnonzero(~records.kept)]
    ids = records.ids
    if parents is not None:
        ids = _passage_ids(records.ids, parents)
        dropped += [(ids[row], NO_WORDS) for row in np.flatnonzero(~has_words & in_kept_record)]
    fields = _take(records, sources[rows], [ids[row] for row in rows.tolist()])
    if excerpts is not None:
        fields["strings"]["excerpt"] = excerpts if len(rows) == len(ids) else excerpts.take(rows)
    if parents is not None:
        _name_parents(fields, [records.ids[row] for row in parents[rows]])
    return fields | {
        "counts": take_rows(counts, rows),
        "dropped": pd.DataFrame(dropped, columns=["id", "reason"]),
    }


def take_rows(counts: sparse.csr_matrix, rows: np.ndarray) -> sparse.csr_matrix:
    """`counts[rows]` for rising rows, without a copy if only empty ones are left out."""
    if np.diff(counts.indptr)[rows].sum() < counts.nnz:
        return counts[rows]
    offsets = np.append(counts.indptr[rows], counts.indptr[-1:])
    return sparse.csr_matrix((counts.data, counts.indices, offsets), (len(rows), counts.shape[1]))


def _take(records: Records, rows: np.ndarray, ids: list[Any]) -> dict[str, Any]:
    times = None if records.times is None else records.times.take(rows)
    if times is not None and not isinstance(records.period, np.ndarray):
        warn_of_outliers(times, ids)
    index = pd.Index(ids, name="id")
    metadata = pd.DataFrame(index=index)
    if records.metadata is not None:
        metadata = records.metadata.take(rows).set_axis(index)
        for place in range(metadata.shape[1]):
            metadata.isetitem(place, as_storable(metadata.iloc[:, place]))
    is_first_passage = np.diff(rows, prepend=-1) > 0
    return {
        "ids": ids,
        "dates": times,
        "timeline": make_timeline(times, records.period),
        "metadata": metadata,
        "references": records.references and records.references.take(rows, is_first_passage),
        "strings": {name: column.take(rows) for name, column in records.strings.items()},
    }


def _passage_ids(ids: list[Any], parents: np.ndarray) -> list[str]:
    numbers = np.arange(len(parents)) - np.searchsorted(parents, parents) + 1
    return [f"{ids[parent]}#{number}" for parent, number in zip(parents, numbers, strict=True)]


def _name_parents(fields: dict[str, Any], parents: list[Any]) -> None:
    if "parent" in fields["metadata"]:
        raise ValueError("Passages get a column 'parent', but the table has one. Rename it.")
    fields["metadata"]["parent"] = parents
    fields["strings"]["parent"] = as_keys(parents)


def _check_drops(records: Records) -> None:
    """Raise an error if no document is left, and warn if many were dropped."""
    if not records.ids:
        raise ValueError("There are no documents. Give at least one.")
    losses = Counter(records.reasons[~records.kept])
    reasons = ", ".join(f"{reason}: {number:,}" for reason, number in losses.items())
    if not records.kept.any():
        raise ValueError(
            f"No document is left ({reasons}). Check that the right texts and times were given, "
            "and loosen `stop_words`, `min_df` or `max_df` if no words are left."
        )
    if losses[NO_TIME] + losses[NO_TEXT] + losses[NO_WORDS] > max(20, len(records.ids) / 4):
        warn(
            f"{losses.total():,} of {len(records.ids):,} records are dropped ({reasons}). "
            "Check that the right texts and times were given."
        )
