"""From what is known of each input record to the parts of a corpus."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from pyrotopics.corpus.dtypes import with_dtypes
from pyrotopics.corpus.ids import check_distinct, normalize_ids
from pyrotopics.corpus.links import References, as_keys, parse_references
from pyrotopics.corpus.time.timeline import Period, make_timeline, parse_period
from pyrotopics.corpus.time.times import (
    BAD_TIME,
    NO_TIME,
    Times,
    as_column,
    parse_times,
    warn_of_outliers,
)
from pyrotopics.corpus.values import as_list, as_storable, check_length
from pyrotopics.corpus.vectors import check_finite
from pyrotopics.messages import counted, option, some, warn

NO_TEXT = "no text"
NO_WORDS = "no words left"
OUTSIDE = "time is outside the periods"
REPEATED = "repeats an earlier record"
SAME_DOI = "same DOI as another record"
SAME_TITLE = "same title and year as another record"
COPY = "copy of an earlier text"
UNMATCHED = "name does not fit the pattern"
TOTALS = "row of totals"

_FIXES = {
    BAD_TIME: "Write times like 2015 or 2015-06-30. Turn serial numbers into dates: in a "
    "spreadsheet by formatting the column as dates, and in pandas with to_datetime and its `unit`.",
    OUTSIDE: "The last period stops just before the last of the periods' edges.",
}


@dataclass
class Records:
    """One entry for each input record, whether it will be kept or not."""

    ids: list[Any]
    reasons: np.ndarray
    """Why each record is dropped; "" while it is kept."""
    period: Any = None
    times: Times | None = None
    written_times: pd.Series | None = None
    references: References | None = None
    metadata: pd.DataFrame | None = None
    strings: dict[str, pa.Array] = field(default_factory=dict)
    """Titles and DOIs, where there are any."""
    day_first: bool | None = None
    typed: bool = True
    """Whether the source of the metadata tells numbers from text, which a CSV file does not."""
    decimal_comma: bool = False
    """Whether "1,5" is a number, as in a file with semicolons, and not the answers 1 and 5."""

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

    def drop(self, which: np.ndarray, reason: str) -> None:
        """Drop the records in a mask or a list of rows, unless they are dropped already."""
        rows = np.arange(len(self.ids))[which]
        self.reasons[rows[self.reasons[rows] == ""]] = reason

    def set_times(self, values: pd.Series | None, period: Period, day_first: bool | None) -> None:
        """Read the times, and drop the records that have no place on the timeline."""
        self.period, self.day_first = parse_period(period, day_first), day_first
        if values is None:
            if period is not None:
                raise ValueError(
                    f"{option('period')} needs times. Give `times`, or for a table name "
                    f"{option('time')}."
                )
            return
        check_length(values, len(self.ids), "times")
        self.written_times = values
        self.times, unreadable = parse_times(values, day_first)
        timestamps = self.times.timestamps
        self.drop(unreadable, BAD_TIME)
        self.drop(np.isnat(timestamps), NO_TIME)
        if isinstance(self.period, np.ndarray):
            self.drop((timestamps < self.period[0]) | (timestamps >= self.period[-1]), OUTSIDE)

    def describe_drops(self, reason: str) -> str:
        """Such as "no text: 2, with ids 7, 9". A time that is at fault stands beside the id."""
        rows = np.flatnonzero(self.reasons == reason)
        named = [repr(self.ids[row]) for row in rows]
        if reason in _FIXES and self.written_times is not None:
            named = list(map("{} ({})".format, named, self.written_times.iloc[rows]))
        return f"{reason}: {len(rows):,}, with {'ids' if len(rows) > 1 else 'id'} {some(named)}"


def assemble(
    records: Records,
    counts: sparse.csr_matrix,
    excerpts: pa.Array | None = None,
    parents: np.ndarray | None = None,
    vectors: np.ndarray | None = None,
    originals: np.ndarray | None = None,
    hashes: np.ndarray | None = None,
    offsets: np.ndarray | None = None,
) -> dict[str, Any]:
    """The fields of a corpus that concern its rows, without the records that were dropped.

    The other arguments have a row for each record, or for each passage: then `parents` holds the
    record that each passage was cut from. A row with a vector needs no words. `hashes` always
    has an entry for each record.
    """
    sources = np.arange(len(records.ids)) if parents is None else parents
    has_words = (np.diff(counts.indptr) > 0) | (vectors is not None and counts.nnz > 0)
    records.drop(np.bincount(sources, has_words, len(records.ids)) == 0, NO_WORDS)
    in_kept_record = records.kept[sources]
    rows = np.flatnonzero(has_words & in_kept_record)
    dropped = [(records.ids[row], records.reasons[row]) for row in np.flatnonzero(~records.kept)]
    ids = records.ids
    if parents is not None:
        ids = passage_ids(records.ids, parents)
        dropped += [(ids[row], NO_WORDS) for row in np.flatnonzero(~has_words & in_kept_record)]
    _report_drops(records, len(dropped))
    fields = _take(records, sources[rows], [ids[row] for row in rows.tolist()])
    if excerpts is not None:
        fields["strings"]["excerpt"] = excerpts if len(rows) == len(ids) else excerpts.take(rows)
    if vectors is not None:
        fields["document_vectors"] = vectors if len(rows) == len(vectors) else vectors[rows]
        check_finite(fields["document_vectors"], fields["ids"])
    if parents is not None:
        _name_parents(fields, [records.ids[row] for row in parents[rows]])
    return fields | {
        "counts": take_rows(counts, rows),
        "originals": None if originals is None else originals[rows],
        "offsets": None if offsets is None else offsets[rows],
        "text_hashes": None if hashes is None else hashes[sources[rows]],
        "dropped": pd.DataFrame(dropped, columns=["id", "reason"]).apply(as_storable),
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
        metadata = with_dtypes(metadata, records.typed, records.day_first, records.decimal_comma)
    columns = dict(records.strings)
    if "doi" not in columns and records.metadata is not None:
        named = [cells for name, cells in records.metadata.items() if str(name).lower() == "doi"]
        columns |= {"doi": as_keys(named[0].tolist())} if named else {}
    is_first_passage = np.diff(rows, prepend=-1) > 0
    return {
        "ids": ids,
        "dates": times,
        "timeline": make_timeline(times, records.period),
        "metadata": metadata,
        "references": records.references and records.references.take(rows, is_first_passage),
        "strings": {name: column.take(rows) for name, column in columns.items()},
    }


def passage_ids(ids: list[Any], parents: np.ndarray) -> list[str]:
    numbers = np.arange(len(parents)) - np.searchsorted(parents, parents) + 1
    return [f"{ids[parent]}#{number}" for parent, number in zip(parents, numbers, strict=True)]


def _name_parents(fields: dict[str, Any], parents: list[Any]) -> None:
    if "parent" in fields["metadata"]:
        raise ValueError("Passages get a column 'parent', but the table has one. Rename it.")
    fields["metadata"]["parent"] = parents
    fields["strings"]["parent"] = as_keys(parents)


def _report_drops(records: Records, num_dropped: int) -> None:
    """One warning for all that was dropped, passages included, or an error if nothing is left."""
    if not records.ids:
        raise ValueError("There are no documents. Give at least one.")
    reasons = records.reasons[~records.kept]
    listed = "; ".join(map(records.describe_drops, dict.fromkeys(reasons)))
    fixes = "".join(f" {fix}" for reason, fix in _FIXES.items() if reason in reasons)
    if not records.kept.any():
        fixes = fixes or (
            f" Check that the right texts and times were given, and loosen {option('stop_words')}, "
            f"{option('min_df')} or {option('max_df')} if no words are left."
        )
        raise ValueError(f"No document is left; {listed}.{fixes}")
    dropped = [f"{len(reasons):,} of {len(records.ids):,} records; {listed}"] if listed else []
    if passages := num_dropped - len(reasons):
        dropped.append(f"{counted(passages, 'passage')} with {NO_WORDS}")
    if dropped:
        warn(f"Dropped {'; and '.join(dropped)}.{fixes}")
