"""Which topics, periods and groups to show when all of them would be too many."""

from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from pyrotopics.analysis.estimates.groups import group_rows
from pyrotopics.corpus import Corpus

if TYPE_CHECKING:
    from pyrotopics.result import Fit

Topics = int | Iterable[int] | None

_MAX_GROUPS = 4


def check_fit(result: Any) -> None:
    from pyrotopics.result import Fit

    if not isinstance(result, Fit):
        raise TypeError(
            f"The first argument must be what pt.fit or pt.load returns, "
            f"not a {type(result).__name__}."
        )


def answers(question: Callable[[], object]) -> bool:
    """Whether a fit has an estimate that only some models give, such as `result.stability`."""
    try:
        question()
    except ValueError:
        return False
    return True


def has_lineage(result: "Fit") -> bool:
    return "attention" in result._posterior.estimates


def listed(name: str, values: Any) -> list[Any]:
    """One value or several, as a list without repeats."""
    items = list(values) if is_list_like(values) else [values]
    if isinstance(values, pd.DataFrame) or not all(map(is_hashable, items)):
        raise ValueError(f"{name} must be one value or a flat list, such as one column of a table.")
    if not items:
        raise ValueError(f"{name} is empty. Name at least one.")
    return list(dict.fromkeys(items))


def given_topic(result: "Fit", topic: Any) -> int:
    return result._topic(topic)


def given_topics(result: "Fit", topics: Topics) -> list[int]:
    """The topics that were asked for, or all of them."""
    chosen = listed("topics", range(result.num_topics) if topics is None else topics)
    return [given_topic(result, topic) for topic in chosen]


def filled_periods(result: "Fit") -> list[str]:
    """The labels of the periods that hold documents."""
    periods = result.corpus.periods
    return periods.loc[periods["num_documents"] > 0, "label"].tolist()


def has_trends(corpus: Corpus) -> bool:
    """Whether several periods hold documents."""
    return len(np.unique(corpus.period_index)) > 1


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
