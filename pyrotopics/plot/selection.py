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
from pyrotopics.wording import UNCLEAR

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


def well_used(words: pd.DataFrame, *also: str) -> list[str]:
    """The periods of one topic's rows of `words_by_period` in which five documents use it.

    These are all of its periods if fewer than two have that many.
    """
    is_kept = (words["num_documents"] >= _MIN_DOCUMENTS) | words["period"].isin(also)
    chosen = words.loc[is_kept, "period"].unique().tolist()
    return chosen if len(chosen) > 1 else words["period"].unique().tolist()


def with_newcomers(words: pd.DataFrame) -> pd.DataFrame:
    """Add `new`: whether a word is absent from the earlier periods of one topic's table."""
    is_later = words["period"].factorize()[0] > 0
    return words.assign(new=~words["word"].duplicated() & is_later)


def strongest(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """The robust rows first, then the other clear ones, and each kind by the size of `column`."""
    keys = table[column].abs(), table["verdict"] != UNCLEAR, table["robust"]
    return table.iloc[np.lexsort([-key.to_numpy(float) for key in keys])]


def ranked(table: pd.DataFrame, topics: list[int], column: str) -> list[int]:
    """These topics by falling `column`, in a table with a row for each topic."""
    return table.set_index("topic").loc[topics, column].sort_values(ascending=False).index.tolist()


def edges(flows: pd.DataFrame) -> pd.DataFrame:
    """The rows of `Fit.flows` that are edges between different topics, the strongest first."""
    return strongest(flows[flows["is_edge"] & (flows["topic"] != flows["source_topic"])], "excess")


def related_order(pairs: list[list[int]]) -> list[int]:
    """The topics of these pairs, with those of the first pairs next to one another."""
    chains = {topic: [topic] for pair in pairs for topic in pair}
    for one, other in pairs:
        first, second = chains[one], chains[other]
        if first is not second:
            first = first if 2 * first.index(one) >= len(first) - 1 else first[::-1]
            second = second if 2 * second.index(other) < len(second) else second[::-1]
            chains |= dict.fromkeys(first + second, first + second)
    return list(dict.fromkeys(topic for chain in chains.values() for topic in chain))


def given_pairs(result: "Fit", pairs: Any, *columns: str) -> list[tuple[int, int]]:
    """From one pair of topics, a list of pairs, or a table with these two columns."""
    if isinstance(pairs, pd.DataFrame):
        pairs = pairs.filter(columns).to_numpy().tolist()
    table = np.array(list(pairs) if isinstance(pairs, Iterable) else pairs, object)
    if table.shape[-1:] != (2,) or table.ndim > 2:
        raise ValueError(f"pairs must list ({', '.join(columns)}), like [(3, 7)], not {pairs!r}.")
    numbers = [given_topic(result, topic) for topic in table.ravel()]
    return list(dict.fromkeys(zip(numbers[::2], numbers[1::2], strict=True)))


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
        return known[:_MAX_GROUPS], choice if len(known) > _MAX_GROUPS else ""
    chosen = listed("groups", groups)
    if unknown := [group for group in chosen if group not in rows]:
        raise ValueError(f"{by!r} has no group {unknown[0]!r}. The commonest are {known[:8]}.")
    if len(chosen) > _MAX_GROUPS:
        raise ValueError(f"At most {_MAX_GROUPS} groups can be told apart. Name fewer.")
    return chosen, ""


def by_group(table: pd.DataFrame, groups: list[Any]) -> list[pd.DataFrame]:
    """Each group's rows of `prevalence` or `trends`; without groups, the whole table."""
    return [table[table.iloc[:, 0] == group] for group in groups] or [table]
