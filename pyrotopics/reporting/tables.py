"""A fit's tables as CSV files that are safe to open in a spreadsheet."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from pyrotopics.analysis.lineage.attention import Lineage
from pyrotopics.analysis.lineage.edges import Edges
from pyrotopics.archive import replacing
from pyrotopics.study import Study, filled_periods

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def _lineage(study: Study) -> Iterator[pd.DataFrame] | None:
    if study.result.details.window is None:
        return None
    return Edges(Lineage(study.result._posterior, study.result.corpus)).by_period(1)


def _citations(study: Study) -> pd.DataFrame | None:
    if study.result.details.window is None:
        return None
    edges = Edges(Lineage(study.result._posterior, study.result.corpus))
    ids = study.result.corpus.metadata.index
    table = edges.table(edges.link_keys)[["source_period", "source_topic", "period", "topic"]]
    return table.assign(citing=ids[edges.links[:, 0]], cited=ids[edges.links[:, 1]])


def _confusability(study: Study) -> pd.DataFrame | None:
    if not study.result.details.has_confusability:
        return None
    table = study.confusability.sel(period=filled_periods(study.result))
    return table.to_dataframe().rename(columns={"mean": "confusability"}).reset_index()


# For each file its table, whole or in parts; None if the fit has no such table.
TABLES: dict[str, Callable[[Study], pd.DataFrame | Iterable[pd.DataFrame] | None]] = {
    **{
        f"{name}.csv": attrgetter(name)
        for name in (
            *("topics", "topic_quality", "top_words", "top_documents", "trends", "prevalence"),
            *("lifespans", "words_by_period", "groups", "group_prevalence", "group_trends"),
            "effects",
        )
    },
    "doc_topics.csv": lambda study: study.result.doc_topics().reset_index(),
    "dropped.csv": lambda study: study.result.corpus.dropped,
    "lineage.csv": _lineage,
    "citations.csv": _citations,
    "confusability.csv": _confusability,
}


def write_tables(study: Study, folder: Path) -> None:
    """Write the tables that this study has."""
    folder.mkdir(exist_ok=True)
    for name, make in TABLES.items():
        if (table := make(study)) is not None:
            _write_csv([table] if isinstance(table, pd.DataFrame) else table, folder / name)


def _write_csv(parts: Iterable[pd.DataFrame], path: Path) -> None:
    """UTF-8 with the mark that Excel needs. Text that would be a formula gets an apostrophe."""
    options = {"encoding": "utf-8", "errors": "replace", "lineterminator": "\r\n"}
    with replacing(path) as file:
        file.write(codecs.BOM_UTF8)
        for number, table in enumerate(parts):
            safe = table.rename(columns=_as_text)
            for name in safe.select_dtypes(exclude=["number", "bool"]):
                safe[name] = safe[name].map(_as_text)
            safe.to_csv(file, header=not number, index=False, float_format="%.6g", **options)


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def as_typed(cell: str) -> str:
    """A cell of one of these tables, without the apostrophe that guarded it."""
    return cell[1:] if _as_text(cell[1:]) == cell else cell
