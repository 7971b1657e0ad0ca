"""What the report says of each topic."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics import wording
from pyrotopics.messages import counted, shorten
from pyrotopics.plot import selection, style
from pyrotopics.reporting import findings, sources
from pyrotopics.reporting.charts import Axis, Chart
from pyrotopics.reporting.tables import as_csv
from pyrotopics.study import Study

_WORDS = 12
_WORDS_A_PERIOD = 8
_PERIODS_AT_FIRST = 9
_MAX_PERIODS = 60
_DOCUMENTS = 5
_PIONEERS = 3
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
    """`trend` is a row of `Fit.trends`, and `life` of `Fit.lifespans`; None without times."""

    number: int
    label: str
    color: str
    share: float
    words: list[str] = field(default_factory=list)
    documents: list[dict[str, Any]] = field(default_factory=list)
    pioneers: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    trend: Any = None
    life: Any = None
    remarks: list[str] = field(default_factory=list)
    peak_share: float = np.nan
    chart: Chart | None = None
    periods: list[PeriodWords] = field(default_factory=list)
    num_thin_periods: int = 0


def describe(study: Study, axis: Axis | None) -> list[Topic]:
    """All topics. One that no document uses has only its number and label."""
    topics = []
    trends, lives = (
        [] if t is None else list(t.itertuples()) for t in (study.trends, study.lifespans)
    )
    contents = _contents(study)
    for topic, (label, share) in enumerate(zip(study.result.labels, study.shares, strict=True)):
        parts = contents[topic] if share else {}
        if share and axis:
            parts |= _over_time(study, trends[topic], lives[topic], axis)
        topics.append(Topic(topic, shorten(label, 100), style.topic_color(topic), share, **parts))
    return topics


def curves(study: Study, axis: Axis) -> dict[str, Any]:
    """For the scripts: each topic's values by period, as sentences and as a CSV file."""
    assert study.prevalence is not None
    table = study.prevalence.dropna(subset="share")
    unit, periods = sources.unit(study.result.corpus), study.result.corpus.periods
    partial = set(periods.loc[periods["partial"], "label"])

    def readout(row: Any) -> tuple[str, str]:
        low, high = map(wording.percent, wording.bounds(row))
        interval = "no interval" if np.isnan(row.lower) else f"{low} to {high}"
        remark = ", a partial period" if row.period in partial else ""
        rest = f" ({interval}) of {counted(row.num_documents, unit)}{remark}"
        return wording.percent(row.share), rest

    readouts: dict[int, list[tuple[str, str]]] = {}
    for row in table.itertuples():
        readouts.setdefault(row.topic, []).append(readout(row))
    return {
        "periods": axis.filled,
        "readouts": readouts,
        "tables": {topic: as_csv(rows) for topic, rows in _as_shown(table).groupby("topic")},
    }


def _as_shown(prevalence: pd.DataFrame) -> pd.DataFrame:
    """With the page's own interval as `lower` and `upper`, and no digits below a millionth."""
    bounds = {end: prevalence[f"rerun_{end}"].fillna(prevalence[end]) for end in ("lower", "upper")}
    return prevalence.assign(**bounds).drop(columns=["rerun_lower", "rerun_upper"]).round(6)


def title_of(title: str | None, identifier: Any, most: int) -> str:
    return shorten(title or f"Document {identifier}", most)


def _of(table: pd.DataFrame | None, topic: int) -> pd.DataFrame:
    assert table is not None
    return table[table["topic"] == topic]


def _contents(study: Study) -> list[dict[str, Any]]:
    """Each topic's words, documents and pioneers."""
    contents: list[dict[str, Any]] = [
        {"words": [], "documents": [], "pioneers": {}} for _ in study.result.labels
    ]
    for topic, word in study.top_words.groupby("topic").head(_WORDS)[["topic", "word"]].values:
        contents[topic]["words"].append(shorten(word, _LONGEST_WORD))
    for row in _documents(study.top_documents.groupby("topic").head(_DOCUMENTS)):
        contents[row["topic"]]["documents"].append(row)
    if study.pioneers is not None:
        pioneers = study.pioneers.groupby(["topic", "rank"]).head(_PIONEERS)
        for row in _documents(_titled(pioneers.sort_values("rank", kind="stable"))):
            contents[row["topic"]]["pioneers"].setdefault(row["rank"], []).append(row)
    return contents


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    """A document that is listed without its opening takes that for its title, if it has none."""
    return table.assign(title=table["title"].mask(table["title"] == "", table["excerpt"]))


def _documents(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        row | {"title": title_of(row["title"], row["id"], _LONGEST_TITLE)}
        for row in table.to_dict("records")
    ]


def _over_time(study: Study, trend: Any, life: Any, axis: Axis) -> dict[str, Any]:
    shares, words = _of(study.prevalence, trend.topic), _of(study.words_by_period, trend.topic)
    used = selection.well_used(words, trend.peak)
    return {
        "trend": trend,
        "life": life,
        "remarks": findings.remarks(study, trend),
        "peak_share": shares.loc[shares["period"] == trend.peak, "share"].item(),
        "chart": axis.chart(shares, trend),
        "periods": _period_words(words[words["rank"] <= _WORDS_A_PERIOD], used, trend.peak),
        "num_thin_periods": len(axis.filled) - len(used),
    }


def _period_words(table: pd.DataFrame, used: list[str], peak: str) -> list[PeriodWords]:
    at_first = {*selection.spread(used, _PERIODS_AT_FIRST), peak}
    listed = at_first.union(selection.spread(used, _MAX_PERIODS))
    table = selection.with_newcomers(table[table["period"].isin(listed)])
    lists: dict[str, list[tuple[str, bool, bool]]] = {}
    for period, word, new, unseen in table[["period", "word", "new", "unseen"]].values:
        lists.setdefault(period, []).append((shorten(word, _LONGEST_WORD), new, unseen))
    return [PeriodWords(period, words, period not in at_first) for period, words in lists.items()]
