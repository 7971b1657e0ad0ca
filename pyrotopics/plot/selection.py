"""Which topics, periods and groups to show when all of them would be too many."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from pyrotopics.analysis.estimates.groups import group_rows
from pyrotopics.analysis.topics.words import topic_with_label
from pyrotopics.checks import check_count
from pyrotopics.study import filled_periods, has_trends

if TYPE_CHECKING:
    from pyrotopics.result import Fit

Topics = int | Iterable[int] | None

_MAX_GROUPS = 4
_MIN_DOCUMENTS = 5


def check_fit(result: Any) -> None:
    from pyrotopics.result import Fit

    if not isinstance(result, Fit):
        raise TypeError(
            f"The first argument must be what pt.fit or pt.load returns, "
            f"not a {type(result).__name__}."
        )


def listed(name: str, values: Any) -> list[Any]:
    """One value or several, as a list without repeats."""
    items = list(values) if is_list_like(values) else [values]
    if isinstance(values, pd.DataFrame) or not all(map(is_hashable, items)):
        raise ValueError(f"{name} must be one value or a flat list, such as one column of a table.")
    if not items:
        raise ValueError(f"{name} is empty. Name at least one.")
    return list(dict.fromkeys(items))


def given_topic(result: "Fit", topic: Any) -> int:
    if isinstance(topic, str):
        return topic_with_label(topic, result.labels)
    check_count("topic", topic, least=0, most=result.num_topics - 1)
    return int(topic)


def given_topics(result: "Fit", topics: Topics) -> list[int]:
    """The topics that were asked for, or all of them."""
    chosen = listed("topics", range(result.num_topics) if topics is None else topics)
    return [given_topic(result, topic) for topic in chosen]


def check_over_time(result: "Fit") -> None:
    check_fit(result)
    if not has_trends(result.corpus):
        raise ValueError(
            "This plot needs documents in two periods. Give the corpus times and a shorter "
            "period, or see the topics with pt.plot.top_words(result)."
        )


def given_periods(result: "Fit", periods: Any) -> list[str]:
    """The labels of these periods, years or dates, in order."""
    timeline = result.corpus.timeline
    numbers = sorted({timeline.find(period) for period in listed("periods", periods)})
    labels, filled = [timeline.labels[number] for number in numbers], filled_periods(result)
    if empty := [label for label in labels if label not in filled]:
        raise ValueError(f"Period {empty[0]} has no documents. Choose another.")
    return labels


def given_period(result: "Fit", period: Any) -> str:
    if is_list_like(period):
        raise ValueError(f"period must be one label, year or date, not {period!r}.")
    return given_periods(result, period)[0]


def spread(items: list[Any], most: int) -> list[Any]:
    """At most this many items at even steps, with the first and the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]


def well_used(words: pd.DataFrame) -> pd.DataFrame:
    """One topic's rows of `words_by_period` that rest on five documents, if two periods do."""
    chosen = words[words["num_documents"] >= _MIN_DOCUMENTS]
    return chosen if chosen["period"].nunique() > 1 else words


def with_newcomers(words: pd.DataFrame) -> pd.DataFrame:
    """Add `new`: whether a word is absent from the earlier periods of one topic's table."""
    is_later = words["period"].factorize()[0] > 0
    return words.assign(new=~words["word"].duplicated() & is_later)


def given_groups(result: "Fit", by: Hashable | None, groups: Any) -> tuple[list[Any], str]:
    """The values of the column `by` that were asked for; or its commonest, and a word on that."""
    if by is None:
        if groups is not None:
            raise ValueError("groups are values of a metadata column. Name the column with by=.")
        return [], ""
    rows = group_rows(result.corpus, by)
    known = sorted(rows, key=lambda group: -len(rows[group]))
    if groups is None:
        choice = f"The {_MAX_GROUPS} largest of {len(known):,} groups."
        return known[:_MAX_GROUPS], choice * (len(known) > _MAX_GROUPS)
    chosen = listed("groups", groups)
    if unknown := [group for group in chosen if group not in rows]:
        raise ValueError(f"{by!r} has no group {unknown[0]!r}. The commonest are {known[:8]}.")
    if len(chosen) > _MAX_GROUPS:
        raise ValueError(f"At most {_MAX_GROUPS} groups can be told apart. Name fewer.")
    return chosen, ""


def by_group(table: pd.DataFrame, groups: list[Any]) -> list[pd.DataFrame]:
    """Each group's rows of `prevalence` or `trends`; without groups, the whole table."""
    return [table[table.iloc[:, 0] == group] for group in groups] or [table]
