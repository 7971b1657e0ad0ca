"""What the report says of groups and of effects."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pyrotopics import formulas
from pyrotopics.messages import shorten
from pyrotopics.plot.selection import by_group
from pyrotopics.reporting.charts import Axis, Chart
from pyrotopics.reporting.findings import clear
from pyrotopics.study import Study
from pyrotopics.wording import UNCLEAR

_MAX_GROUPS = 6
_MAX_TERMS = 12
_NO_INTERVAL = "This term has no interval, so nothing can be said of it."
_CATEGORY = re.compile(r"(?:C\()?`?([^`(),\[:]+)`?[^\[:]*\[T\.([^\]]*)\]")


@dataclass(frozen=True)
class Cell:
    """One topic in one group: its row of `Study.groups`, and with dates its trend and curve."""

    name: str
    row: Any
    trend: Any = None
    chart: Chart | None = None


def groups(study: Study, axis: Axis | None) -> dict[str, Any] | None:
    """The largest groups, and for each topic a cell for each of them."""
    if study.groups is None:
        return None
    sizes = study.groups.groupby("group", sort=False)["num_documents"].first()
    shown = sizes[sizes > 0].nlargest(_MAX_GROUPS)  # weights of zero can leave a group empty
    names = [shorten(group, 40) for group in shown.index]
    columns = [
        [Cell(name, row) for row in table.itertuples()]
        for name, table in zip(names, by_group(study.groups, shown.index.tolist()), strict=True)
    ]
    if axis:
        columns = _with_trends(columns, study, axis, shown.index.tolist())
    return {
        "by": str(study.questions.by),
        "number": len(sizes),
        "shown": list(zip(names, shown, strict=True)),
        "cells": list(zip(*columns, strict=True)),
    }


def _with_trends(
    columns: list[list[Cell]], study: Study, axis: Axis, shown: list[Hashable]
) -> list[list[Cell]]:
    """The curves of one topic's groups share a scale."""
    trends, shares = by_group(study.group_trends, shown), by_group(study.group_prevalence, shown)
    highest = pd.concat(shares).groupby("topic")["share"].max()
    return [
        [
            replace(cell, trend=trend, chart=axis.chart(curve, trend, highest[topic]))
            for cell, trend, (topic, curve) in zip(
                cells, own_trends.itertuples(), own_shares.groupby("topic"), strict=True
            )
        ]
        for cells, own_trends, own_shares in zip(columns, trends, shares, strict=True)
    ]


def effects(study: Study) -> dict[str, Any] | None:
    """Some terms, each with its clear effects and its others.

    Terms with a clear effect come first, and those of periods last.
    """
    if study.effects is None or study.questions.effects is None:
        return None
    table = study.effects[study.shares[study.effects["topic"]] > 0]
    names, frame = table["term"].unique().tolist(), formulas.corpus_variables(study.result.corpus)
    is_unclear, terms = table["verdict"] == UNCLEAR, []
    found = set(table.loc[~is_unclear, "term"])
    for name in sorted(names, key=lambda name: ("period" in name, name not in found))[:_MAX_TERMS]:
        own = table[table["term"] == name]
        term = {
            "name": name,
            "meaning": _meaning(name, names, frame),
            "found": clear(own, "effect"),
        }
        term["if_none"] = "No effect is clear." if own["lower"].notna().any() else _NO_INTERVAL
        terms.append(term | {"unclear": list(own[own["verdict"] == UNCLEAR].itertuples())})
    return {
        "formula": study.questions.effects,
        "centres": formulas.Design(study.questions.effects, frame).centres,
        "number": len(names),
        "num_documents": int(table["num_documents"].iloc[0]),
        "terms": terms,
    }


def _meaning(term: str, terms: list[str], frame: pd.DataFrame) -> str:
    """What a term compares, if it is a plain column or one category of a column."""
    is_crossed = any(":" in other and term in other.split(":") for other in terms)
    condition = ", with what it interacts with at its baseline" if is_crossed else ""
    if term in frame:
        return ("for each year" if term == "time" else f"for each unit of {term}") + condition
    if not (match := _CATEGORY.fullmatch(term)) or match[1] not in frame:
        return ""
    prefix = term[: match.start(2)]
    values = map(str, frame[match[1]].dropna().unique())
    left_out = [value for value in values if f"{prefix}{value}]" not in terms]
    return f"{match[2]} against {left_out[0]}{condition}" if len(left_out) == 1 else ""
