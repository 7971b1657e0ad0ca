"""What the report says of each topic."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyrotopics.messages import shorten
from pyrotopics.plot import selection, style
from pyrotopics.reporting.charts import Axis, Chart
from pyrotopics.reporting.findings import findings
from pyrotopics.study import Study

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
    """`trend` is a row of `findings`, and `life` of `Fit.lifespans`; None without times."""

    number: int
    label: str
    color: str
    share: float
    words: list[str]
    documents: list[dict[str, Any]]
    trend: Any = None
    life: Any = None
    chart: Chart | None = None
    periods: list[PeriodWords] | None = None


def describe(study: Study, axis: Axis | None) -> list[Topic]:
    """All topics. One that no document uses has only its number and label."""
    result, topics = study.result, []
    words = study.top_words.query(f"rank <= {_WORDS}").groupby("topic")["word"]
    over_time = _over_time(study, axis) if axis else {}
    for topic, (label, share) in enumerate(zip(result.labels, study.shares, strict=True)):
        heading = topic, shorten(label, 100), style.topic_color(topic), share
        if share:
            own = [shorten(word, _LONGEST_WORD) for word in words.get_group(topic)]
            documents = _documents(study, topic)
            topics.append(Topic(*heading, own, documents, **over_time.get(topic, {})))
        else:
            topics.append(Topic(*heading, [], []))
    return topics


def _over_time(study: Study, axis: Axis) -> dict[int, dict[str, Any]]:
    assert study.trends is not None and study.prevalence is not None
    assert study.lifespans is not None
    words = study.words_by_period.query(f"rank <= {_WORDS_A_PERIOD}")
    trends = list(findings(study).assign(place=range(len(study.trends))).sort_index().itertuples())
    lives = list(study.lifespans.itertuples())
    return {
        topic: {
            "trend": trends[topic],
            "life": lives[topic],
            "chart": axis.chart(shares),
            "periods": _period_words(words[words["topic"] == topic]),
        }
        for topic, shares in study.prevalence.groupby("topic")
        if study.shares[topic]
    }


def _period_words(table: pd.DataFrame) -> list[PeriodWords]:
    active = selection.spread(selection.well_used(table)["period"].unique().tolist(), _MAX_PERIODS)
    table = selection.with_newcomers(table[table["period"].isin(active)])
    at_first = selection.spread(active, _PERIODS_AT_FIRST)
    lists: dict[str, list[tuple[str, bool, bool]]] = {}
    for period, word, new, unseen in table[["period", "word", "new", "unseen"]].values:
        lists.setdefault(period, []).append((shorten(word, _LONGEST_WORD), new, unseen))
    return [PeriodWords(period, words, period not in at_first) for period, words in lists.items()]


def _documents(study: Study, topic: int) -> list[dict[str, Any]]:
    table = study.top_documents.query(f"topic == {topic}").head(_DOCUMENTS)
    return [
        row | {"title": title_of(row["title"], row["id"], _LONGEST_TITLE)}
        for row in table.to_dict("records")
    ]


def title_of(title: str | None, identifier: Any, most: int) -> str:
    return shorten(title or f"Document {identifier}", most)
