"""What the report says of groups and of effects."""

import re
from collections.abc import Hashable
from typing import Any

import pandas as pd

from pyrotopics import formulas
from pyrotopics.analysis.estimates.trends import in_words
from pyrotopics.messages import shorten
from pyrotopics.reporting.charts import Axis
from pyrotopics.reporting.findings import disagreeing_ends, with_widest
from pyrotopics.study import Study

_MAX_GROUPS = 6
_MAX_TERMS = 12
_NO_INTERVAL = "This term has no interval, so nothing can be said of it."
_CATEGORY = re.compile(r"(?:C\()?`?([^`(),\[:]+)`?[^\[:]*\[T\.([^\]]*)\]")


def groups(study: Study, axis: Axis | None) -> dict[str, Any] | None:
    """The largest groups, and for each topic a cell for each of them."""
    if study.groups is None:
        return None
    table = with_widest(study.groups)
    sizes = table.groupby("group", sort=False)["num_documents"].first()
    shown = sizes.nlargest(_MAX_GROUPS)
    cells = {(row["group"], row["topic"]): row for row in table.to_dict("records")}
    if axis:
        _add_trends(cells, study, axis, shown.index.tolist())
    return {
        "by": str(study.questions.by),
        "number": len(sizes),
        "shown": [(shorten(group, 40), size) for group, size in shown.items()],
        "cells": [[cells[g, topic] for g in shown.index] for topic in range(len(study.shares))],
    }


def _add_trends(cells: dict[Any, Any], study: Study, axis: Axis, shown: list[Hashable]) -> None:
    """Give each cell a trend, and a curve on a scale that the topic's groups share."""
    trends, prevalence = (
        table[table.iloc[:, 0].isin(shown)].rename(columns={table.columns[0]: "group"})
        for table in (study.group_trends, study.group_prevalence)
        if table is not None
    )
    for row in with_widest(trends).itertuples():
        words = {"finding": in_words(row), "ends": disagreeing_ends(row)}
        cells[row.group, row.topic] |= {"trend": row._asdict() | words}
    highest = prevalence.groupby("topic")["share"].max()
    for (group, topic), curve in prevalence.groupby(["group", "topic"], sort=False):
        cells[group, topic]["chart"] = axis.chart(curve, highest[topic])


def effects(study: Study) -> dict[str, Any] | None:
    """Some terms, each with its clear effects and its others.

    Terms with a clear effect come first, and those of periods last.
    """
    if study.effects is None:
        return None
    table = with_widest(study.effects[study.shares[study.effects["topic"]] > 0])
    is_unsure = (table["verdict"] != "unclear") & ~table["robust"] & table["rerun_lower"].notna()
    table = table.assign(
        finding=table["verdict"].where(~is_unsure, table["verdict"] + " (less sure)"),
        is_sure=(table["verdict"] != "unclear") & ~is_unsure,
    ).sort_values(["is_sure", "effect"], ascending=False)
    names = study.effects["term"].unique().tolist()
    by_term, frame = table.groupby("term"), formulas.corpus_variables(study.result.corpus)
    terms, clear = [], set(table.loc[table["verdict"] != "unclear", "term"])
    for name in sorted(names, key=lambda name: ("period" in name, name not in clear))[:_MAX_TERMS]:
        rows = list(by_term.get_group(name).itertuples())
        term = {"name": name, "meaning": _meaning(name, names, frame)}
        has_interval = by_term.get_group(name)["low"].notna().any()
        term["if_none"] = "No effect is clear." if has_interval else _NO_INTERVAL
        term["found"] = [row for row in rows if row.verdict != "unclear"]
        terms.append(term | {"unclear": [row for row in rows if row.verdict == "unclear"]})
    return {
        "formula": study.questions.effects,
        "number": len(names),
        "num_documents": int(table["num_documents"].iloc[0]),
        "num_left_out": len(frame) - int(table["num_documents"].iloc[0]),
        "terms": terms,
    }


def _meaning(term: str, terms: list[str], frame: pd.DataFrame) -> str:
    """What a term compares, if it is a plain column or one category of a column."""
    if any(":" in other and term in other.split(":") for other in terms):
        condition = ", where the terms that it interacts with are zero"
    else:
        condition = ""
    if term in frame:
        return ("for each year" if term == "time" else f"for each unit of {term}") + condition
    if not (match := _CATEGORY.fullmatch(term)) or match[1] not in frame:
        return ""
    prefix = term[: match.start(2)]
    values = map(str, frame[match[1]].dropna().unique())
    left_out = [value for value in values if f"{prefix}{value}]" not in terms]
    return f"{match[2]} against {left_out[0]}{condition}" if len(left_out) == 1 else ""
