"""A fit's tables as CSV files that are safe to open in a spreadsheet."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from pyrotopics.analysis.lineage.attention import Lineage
from pyrotopics.analysis.lineage.edges import Edges
from pyrotopics.archive import replacing
from pyrotopics.plot import mixing, selection, usage
from pyrotopics.reporting.findings import WORDING
from pyrotopics.reporting.study import Study

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_WORDS = 20
_DOCUMENTS = 10


def _topics(study: Study) -> pd.DataFrame:
    result = study.result
    words = _in_use(study, result.top_words()).groupby("topic")["word"].agg(", ".join)
    table = pd.DataFrame({"label": result.labels, "share": study.shares}).assign(words=words)
    if selection.answers(result.stability):
        table["stability"] = result.stability()
    return table.reset_index(names="topic")


def _in_use(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """Without the empty topics, whose words and documents mean nothing."""
    return table[study.shares[table["topic"]] > 0]


def _top_documents(study: Study) -> pd.DataFrame:
    result = study.result
    tables = {k: result.top_documents(k, n=_DOCUMENTS) for k in range(result.num_topics)}
    return _in_use(study, pd.concat(tables, names=["topic"]).reset_index("topic"))


def _words_by_period(study: Study) -> pd.DataFrame | None:
    if not study.is_over_time:
        return None
    periods = selection.filled_periods(study.result)
    return _in_use(study, usage.words_by_period(study.result, periods, _WORDS))


def _lineage(study: Study) -> Iterator[pd.DataFrame] | None:
    if not selection.has_lineage(study.result):
        return None
    return Edges(Lineage(study.result._posterior, study.result.corpus)).by_period(1)


def _citations(study: Study) -> pd.DataFrame | None:
    if not selection.has_lineage(study.result):
        return None
    edges = Edges(Lineage(study.result._posterior, study.result.corpus))
    ids = study.result.corpus.metadata.index
    table = edges.table(edges.link_keys)[["source_period", "source_topic", "period", "topic"]]
    return table.assign(citing=ids[edges.links[:, 0]], cited=ids[edges.links[:, 1]])


def _confusability(study: Study) -> pd.DataFrame | None:
    result = study.result
    if not selection.answers(result.confusability):
        return None
    table = mixing.with_intervals(result, 0.9).sel(period=selection.filled_periods(result))
    return table.to_dataframe().rename(columns={"mean": "confusability"}).reset_index()


# For each file its table, whole or in parts; None if the fit has no such table.
TABLES: dict[str, Callable[[Study], pd.DataFrame | Iterable[pd.DataFrame] | None]] = {
    "topics.csv": _topics,
    "topic_quality.csv": lambda study: _in_use(study, study.result.topic_quality()),
    "top_words.csv": lambda study: _in_use(study, study.result.top_words(_WORDS)),
    "top_documents.csv": _top_documents,
    "doc_topics.csv": lambda study: study.result.doc_topics().reset_index(),
    "dropped.csv": lambda study: study.result.corpus.dropped,
    "trends.csv": lambda s: None if s.trends is None else s.trends.drop(columns=WORDING),
    "prevalence.csv": lambda study: study.prevalence,
    "lifespans.csv": lambda study: study.lifespans,
    "words_by_period.csv": _words_by_period,
    "groups.csv": lambda study: study.group_shares,
    "group_prevalence.csv": lambda study: study.group_prevalence,
    "group_trends.csv": lambda study: study.group_trends,
    "effects.csv": lambda study: study.effects,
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
