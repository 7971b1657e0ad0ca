"""A fit's tables as CSV files that are safe to open in a spreadsheet."""

import warnings
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pyrotopics.analysis.lineage import WEAK_EVIDENCE
from pyrotopics.plot import mixing, selection, usage
from pyrotopics.reporting.findings import findings

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_WORDS = 20
_DOCUMENTS = 10


def _topics(result: "Fit") -> pd.DataFrame:
    words = result.top_words().groupby("topic")["word"].agg(", ".join)
    columns = {"label": result.labels, "share": result.doc_topics().mean(), "words": words}
    if selection.answers(result.stability):
        columns["stability"] = result.stability()
    return pd.DataFrame(columns).reset_index()


def _top_documents(result: "Fit") -> pd.DataFrame:
    tables = {k: result.top_documents(k, n=_DOCUMENTS) for k in range(result.num_topics)}
    return pd.concat(tables, names=["topic"]).reset_index("topic")


def _words_by_period(result: "Fit") -> pd.DataFrame:
    return usage.words_by_period(result, selection.filled_periods(result), _WORDS)


def _lineage(result: "Fit") -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", WEAK_EVIDENCE)  # `diagnose` says it
        return result.lineage(min_lift=1)


def _confusability(result: "Fit") -> pd.DataFrame:
    table = mixing.with_intervals(result, 0.9).sel(period=selection.filled_periods(result))
    return table.to_dataframe().rename(columns={"mean": "confusability"}).reset_index()


def _trends(result: "Fit", cluster: Hashable | None) -> pd.DataFrame:
    """The robust findings first, each with its course in words."""
    trends = result.trends(cluster=cluster)
    return findings(trends, result.prevalence(cluster=cluster))[[*trends, "finding"]]


def write_tables(result: "Fit", folder: Path, cluster: Hashable | None = None) -> None:
    """Write the tables that this fit has, and remove those that only an earlier fit had."""
    is_over_time = selection.has_trends(result.corpus)
    # For each file: whether the fit has that table, and the table.
    tables: dict[str, tuple[bool, Callable[[], pd.DataFrame]]] = {
        "topics.csv": (True, lambda: _topics(result)),
        "top_words.csv": (True, lambda: result.top_words(_WORDS)),
        "top_documents.csv": (True, lambda: _top_documents(result)),
        "doc_topics.csv": (True, lambda: result.doc_topics().reset_index()),
        "dropped.csv": (True, lambda: result.corpus.dropped),
        "trends.csv": (is_over_time, lambda: _trends(result, cluster)),
        "prevalence.csv": (is_over_time, lambda: result.prevalence(cluster=cluster)),
        "words_by_period.csv": (is_over_time, lambda: _words_by_period(result)),
        "lineage.csv": (selection.has_lineage(result), lambda: _lineage(result)),
        "confusability.csv": (
            selection.answers(result.confusability),
            lambda: _confusability(result),
        ),
    }
    folder.mkdir(exist_ok=True)
    for name, (applies, table) in tables.items():
        if applies:
            _write_csv(table(), folder / name)
        else:
            (folder / name).unlink(missing_ok=True)


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """UTF-8 with the mark that Excel needs. Text that would be a formula gets an apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(**{name: column.map(_as_text) for name, column in text.items()})
    options = {"encoding": "utf-8-sig", "errors": "replace", "lineterminator": "\r\n"}
    safe.to_csv(path, index=False, float_format="%.6g", **options)


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
