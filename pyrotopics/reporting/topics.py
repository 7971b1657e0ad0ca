"""What the report says of each topic."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from pyrotopics.plot import selection, style, usage
from pyrotopics.reporting.charts import Axis, Chart
from pyrotopics.reporting.findings import findings

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_WORDS = 12
_WORDS_A_PERIOD = 8
_PERIODS_AT_FIRST = 9
_MAX_PERIODS = 60
_DOCUMENTS = 5
_LONGEST_TITLE = 200
_LONGEST_WORD = 40


@dataclass(frozen=True)
class PeriodWords:
    """`words` holds (word, is new, is unseen). `folded` hides the row until all are asked for."""

    period: str
    words: list[tuple[str, bool, bool]]
    folded: bool


@dataclass(frozen=True)
class Topic:
    """`trend` is a row of `findings`; None without times."""

    number: int
    label: str
    color: str
    share: float
    words: list[str]
    documents: list[dict[str, Any]]
    trend: Any = None
    chart: Chart | None = None
    periods: list[PeriodWords] | None = None


def describe(result: "Fit", axis: Axis | None, **options: Any) -> list[Topic]:
    """`options` go to `Fit.trends` and `Fit.prevalence`."""
    shares, words = result.doc_topics().mean(), result.top_words(_WORDS).groupby("topic")["word"]
    over_time = _over_time(result, axis, options) if axis else [{}] * result.num_topics
    return [
        Topic(
            number=topic,
            label=style.shorten(label, 100),
            color=style.topic_color(topic),
            share=shares[topic],
            words=[style.shorten(word, _LONGEST_WORD) for word in words.get_group(topic)],
            documents=_documents(result, topic),
            **over_time[topic],
        )
        for topic, label in enumerate(result.labels)
    ]


def _over_time(result: "Fit", axis: Axis, options: dict[str, Any]) -> list[dict[str, Any]]:
    periods = selection.spread(selection.filled_periods(result), _MAX_PERIODS)
    words = usage.words_by_period(result, periods, _WORDS_A_PERIOD).groupby("topic")
    prevalence = result.prevalence(**options)
    table = findings(result.trends(**options), prevalence)
    trends = list(table.assign(place=range(len(table))).sort_index().itertuples())
    return [
        {
            "trend": trends[topic],
            "chart": axis.chart(shares),
            "periods": _period_words(
                words.get_group(topic), usage.active_periods(shares[shares["period"].isin(periods)])
            ),
        }
        for topic, shares in prevalence.groupby("topic")
    ]


def _period_words(table: pd.DataFrame, active: list[str]) -> list[PeriodWords]:
    table = usage.with_newcomers(table[table["period"].isin(active)])
    at_first = selection.spread(active, _PERIODS_AT_FIRST)
    lists: dict[str, list[tuple[str, bool, bool]]] = {}
    for period, word, new, unseen in table[["period", "word", "new", "unseen"]].values:
        lists.setdefault(period, []).append((style.shorten(word, _LONGEST_WORD), new, unseen))
    return [PeriodWords(period, words, period not in at_first) for period, words in lists.items()]


def _documents(result: "Fit", topic: int) -> list[dict[str, Any]]:
    table = result.top_documents(topic, n=_DOCUMENTS)
    return [
        row | {"title": title_of(row["title"], row["id"], _LONGEST_TITLE)}
        for row in table.to_dict("records")
    ]


def title_of(title: str | None, identifier: Any, most: int) -> str:
    return style.shorten(title or f"Document {identifier}", most)
