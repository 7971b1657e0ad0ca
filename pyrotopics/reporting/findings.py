"""Which rows of a study's tables are findings, and in which order people are shown them."""

from typing import Any

import pandas as pd

from pyrotopics import wording
from pyrotopics.plot.selection import strongest
from pyrotopics.study import Study

MEANING = (
    "A finding is robust if it stays clear when the topics are found again on other samples of "
    "the documents, and comes from neither the texts' form nor a partial period. Publish "
    "only those."
)
UNCHECKED = (
    "This fit made no reruns, so no finding can be called robust: it is not known whether any "
    "would come back."
)

_ADDED = "This topic was added with later documents, so the earlier ones could not use it."
_UNSTABLE = "Its words vary between reruns, and its interval allows for that."
_EVEN = (
    "The texts of a period all have about as much of this topic. So it is their form, such as a "
    "footer, recognition errors or a way of writing, and no subject."
)
_FAR_BELOW = 0.5  # of a window's share, where the curve's end is worth a word of its own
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
    topic = trend.topic
    found = [
        _EVEN if trend.evenly_spread else _diluted(study, trend),
        wording.mix(trend),
        _end(trend),
    ]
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


def _diluted(study: Study, trend: Any) -> str:
    assert study.trends is not None
    if trend.course_why_not_robust != "change of form":
        return ""
    even = study.trends.loc[study.trends["evenly_spread"], "topic"].astype(str)
    return f"It is not clear without the evenly spread topic {' and '.join(even)}."


def _end(trend: Any) -> str:
    """A rise or a fall compares long windows, and the curve can end far from its peak in one."""
    first = f"{wording.percent(trend.first_share)} in {trend.start}"
    last = f"{wording.percent(trend.last_share)} in {trend.end}"
    if trend.course == "rose" and trend.last_share < _FAR_BELOW * trend.late_share:
        return f"It peaked in {trend.peak}, and was at {last}."
    if trend.course == "fell" and trend.first_share < _FAR_BELOW * trend.early_share:
        return f"It was at {first}, and peaked in {trend.peak}."
    return ""


def none_found(table: pd.DataFrame, sentence: str, noun: str) -> str:
    """The sentence that nothing is clear, unless no row of the table could be tested."""
    if table["lower"].notna().any():
        return sentence
    return f"No {noun} could be tested, since there is too little to go on."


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
