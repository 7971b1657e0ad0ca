"""A fit's tables as CSV files that are safe to open in a spreadsheet."""

import codecs
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from pyrotopics.analysis.quality.sheets import as_text
from pyrotopics.archive import replacing
from pyrotopics.study import ESTIMATES, Study, filled_periods

_LONG = ("doc_topics.csv", "citations.csv", "lineage.csv")  # Arrow writes millions of rows quickly
_FORMAT = {"index": False, "float_format": "%.6g", "lineterminator": "\r\n"}


def _doc_topics(study: Study) -> pd.DataFrame:
    return study.result.doc_topics().astype("float32").rename(columns=str).reset_index()


def _confusability(study: Study) -> pd.DataFrame | None:
    if not study.result.details.has_confusability:
        return None
    table = study.confusability.sel(period=filled_periods(study.result))
    return table.to_dataframe().rename(columns={"mean": "confusability"}).reset_index()


_OF_STUDY = (
    *("topics", "topic_quality", "top_words", "top_documents", "words_by_period", "pioneers"),
    *("merges", "branches", "citations", "lineage", *ESTIMATES),
)
# For each file its table, which is None if the fit has no such table.
TABLES: dict[str, Callable[[Study], pd.DataFrame | None]] = {
    **{f"{name}.csv": attrgetter(name) for name in _OF_STUDY},
    "doc_topics.csv": _doc_topics,
    "dropped.csv": lambda study: study.result.corpus.dropped,
    "confusability.csv": _confusability,
}


def write_tables(study: Study, folder: Path) -> None:
    """Write the tables that this study has, in UTF-8 with the mark that Excel needs."""
    folder.mkdir(exist_ok=True)
    for name, make in TABLES.items():
        if (table := make(study)) is not None:
            write_csv(table, folder / name)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as file:
        file.write(codecs.BOM_UTF8)
        if path.name in _LONG:
            csv.write_csv(pa.Table.from_pandas(_guarded(table), preserve_index=False), file)
        else:
            file.write(as_csv(table).encode(errors="replace"))


def as_csv(table: pd.DataFrame) -> str:
    return _guarded(table).to_csv(**_FORMAT)


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    safe = table.rename(columns=as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(as_text).astype("str")
    return safe
