"""A fit's tables as CSV files that are safe to open in a spreadsheet."""

from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from pyrotopics.archive import replacing
from pyrotopics.study import ESTIMATES, Study, filled_periods

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_FORMAT = {"index": False, "float_format": "%.6g", "lineterminator": "\r\n"}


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
    "doc_topics.csv": lambda study: study.result.doc_topics().reset_index(),
    "dropped.csv": lambda study: study.result.corpus.dropped,
    "confusability.csv": _confusability,
}


def write_tables(study: Study, folder: Path) -> None:
    """Write the tables that this study has, in UTF-8 with the mark that Excel needs."""
    folder.mkdir(exist_ok=True)
    for name, make in TABLES.items():
        if (table := make(study)) is not None:
            with replacing(folder / name) as file:
                _guarded(table).to_csv(file, encoding="utf-8-sig", errors="replace", **_FORMAT)


def as_csv(table: pd.DataFrame) -> str:
    return _guarded(table).to_csv(**_FORMAT)


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_as_text)
    return safe


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def as_typed(cell: str) -> str:
    """A cell of one of these tables, without the apostrophe that guarded it."""
    return cell[1:] if _as_text(cell[1:]) == cell else cell
