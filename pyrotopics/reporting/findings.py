"""Which rows of a study's tables are findings, and in which order people are shown them."""

from typing import Any

import pandas as pd

from pyrotopics import wording
from pyrotopics.plot.selection import strongest
from pyrotopics.study import Study

MEANING = (
    "A finding is robust if it stays clear when the topics are found again on other samples of "
    "the documents. Publish only those."
)
UNCHECKED = (
    "This fit made no reruns, so no finding can be called robust: it is not known whether any "
    "would come back."
)

_ADDED = "This topic was added with later documents, so the earlier ones could not use it."
_UNSTABLE = "Its words vary between reruns, and its interval allows for that."
_LAST_MOVE = {"rose": 1, "fell and rose": 1, "fell": -1, "rose and fell": -1}


def courses(study: Study) -> dict[str, list[Any]]:
    """The rows of `trends` that "rose", "fell" or "turned" robustly, and those "not robust"."""
    sections: dict[str, list[Any]] = {"rose": [], "fell": [], "turned": [], wording.NOT_ROBUST: []}
    if study.trends is None:
        return sections
    clear = study.trends[study.trends["course"] != wording.UNCLEAR]
    for row in clear.sort_values("course_change", key=abs, ascending=False).itertuples():
        section = row.course if row.course in sections else "turned"
        sections[section if row.course_robust else wording.NOT_ROBUST].append(row)
    return sections


def headline(study: Study) -> str:
    """How many topics changed robustly, and what that word means."""
    assert study.trends is not None
    if not study.has_reruns:
        return UNCHECKED
    number = study.trends["course_robust"].sum()
    return f"{number or 'None'} of the {len(study.trends)} topics changed robustly. {MEANING}"


def remarks(study: Study, trend: Any) -> list[str]:
    """What a reader must know beside a topic's course."""
    assert study.last_change is not None
    topic, found = trend.topic, [wording.mix(trend)]
    last = study.last_change.iloc[topic]
    if last.robust and last.change * _LAST_MOVE.get(trend.course, 0) < 0:
        found.append(
            f"In {last.first_after} it {'rose' if last.change > 0 else 'fell'} again, from "
            f"{wording.percent(last.before)} to {wording.percent(last.after)}."
        )
    if topic in study.result.details.added_topics:
        found.append(_ADDED)
    is_unstable = any(f.kind == "unstable topics" and topic in f.topics for f in study.diagnosis)
    if is_unstable and trend.course_robust:
        found.append(_UNSTABLE)
    return list(filter(None, found))


def clear(table: pd.DataFrame | None, column: str) -> list[Any]:
    """The rows with a verdict. Robust ones come first, and then those largest in `column`."""
    if table is None:
        return []
    return list(strongest(table[table["verdict"] != wording.UNCLEAR], column).itertuples())


def robust(table: pd.DataFrame | None, column: str) -> list[Any]:
    return [row for row in clear(table, column) if row.robust]


def pairs(study: Study) -> list[Any]:
    """The rows of `correlations` whose topics go together more than by chance."""
    return [row for row in clear(study.correlations, "excess") if row.excess > 0]
