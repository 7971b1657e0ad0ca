"""A fit's main findings as a few lines for a terminal."""

import textwrap
from collections.abc import Iterator

import pandas as pd

from pyrotopics.messages import shorten
from pyrotopics.reporting import comparisons
from pyrotopics.reporting.charts import percent, points
from pyrotopics.reporting.findings import ADDED, LESS_SURE, SURE, UNCHECKED, findings
from pyrotopics.study import Study

_MAX_PRINTED = 6
_MAX_TERMS = 4
_HEADINGS = {"rose": "Rose", "fell": "Fell", "turned": "Turned", "less sure": "Less sure"}


def summary(study: Study) -> str:
    """What rose and fell, or for a single period the largest topics; then groups and effects."""
    main = _topics(study) if study.trends is None else _changes(findings(study))
    return "\n".join([*main, *_added(study), *_groups(study), *_effects(study)])


def _name(topic: int, label: str) -> str:
    return f"{topic:>3}: {shorten(label, 44)}"


def _changes(table: pd.DataFrame) -> Iterator[str]:
    start, end = table[["start", "end"]].iloc[0]
    is_checked = table["rerun_lower"].notna().any()
    yield f"\nChange in share from {start} to {end}, in points along a line (90% interval)"
    if not is_checked or table["section"].isin(["rose", "fell", "turned"]).any():
        yield textwrap.fill(SURE if is_checked else UNCHECKED, 96)
    is_marked = False
    for section, heading in _HEADINGS.items():
        rows = table[table["section"] == section]
        if len(rows):
            yield f"\n{heading}" + f". {LESS_SURE}" * (section == "less sure")
        elif section in ("rose", "fell"):
            yield f"\nNo topic {'surely' if is_checked else 'clearly'} {section}."
        for row in rows.head(_MAX_PRINTED).itertuples():
            name = _name(row.topic, row.label)
            if row.is_turn:
                yield f"  {row.course:<24}{name} ({row.path})"
            else:
                mark, is_marked = " *" * bool(row.ends), is_marked or bool(row.ends)
                interval = f"({100 * row.low:+.1f} to {100 * row.high:+.1f})"
                yield f"  {100 * row.change:+6.1f} {interval:<17}{name} ({row.path}){mark}"
        if len(rows) > _MAX_PRINTED:
            yield f"  and {len(rows) - _MAX_PRINTED} more"
    if is_marked:
        yield "\n* The line weighs all periods, so its change is not that between the curve's ends."


def _topics(study: Study) -> Iterator[str]:
    yield "\nThere is one period, so there are no trends. The largest topics:"
    result = study.result
    words = study.top_words.query("rank <= 8").groupby("topic")["word"].agg(", ".join)
    for topic, share in pd.Series(study.shares).nlargest(2 * _MAX_PRINTED).items():
        name = f"{result.details.names[topic]}: " if topic in result.details.names else ""
        if share:
            yield f"  {share:6.1%} {topic:>3}: {name}{words[topic]}"


def _added(study: Study) -> Iterator[str]:
    for topic in study.result.details.added_topics:
        if study.shares[topic]:
            yield f"\nTopic {_name(topic, study.result.labels[topic]).strip()}\n  {ADDED}"


def _groups(study: Study) -> Iterator[str]:
    if (groups := comparisons.groups(study, None)) is None:
        return
    yield f"\nThe topic that each group by {groups['by']} has most of, against the corpus"
    for place, (name, size) in enumerate(groups["shown"]):
        cells = [row[place] for row in groups["cells"]]
        cell = max(cells, key=lambda cell: cell["share"] - study.shares[cell["topic"]])
        shares = f"{percent(cell['share'])} against {percent(study.shares[cell['topic']])}"
        yield f"  {f'{name} ({size:,})':<32}{_name(cell['topic'], cell['label'])} ({shares})"
    if more := groups["number"] - len(groups["shown"]):
        yield f"  and {more:,} more"


def _effects(study: Study) -> Iterator[str]:
    if (effects := comparisons.effects(study)) is None:
        return
    yield f"\nEffects in {effects['formula']}, in points (90% interval)"
    for term in effects["terms"][:_MAX_TERMS]:
        yield f"\n{term['name']}" + f": {term['meaning']}" * bool(term["meaning"])
        rows = sorted(term["found"], key=lambda row: (not row.is_sure, -abs(row.effect)))
        for row in rows[:_MAX_PRINTED]:
            effect = f"{points(row.effect):>6} ({points(row.low)} to {points(row.high)})"
            name = _name(row.topic, row.label) + " (less sure)" * (not row.is_sure)
            yield f"  {effect.replace('−', '-'):<24}{name}"
        if not rows or rows[_MAX_PRINTED:]:
            yield f"  and {len(rows) - _MAX_PRINTED} more" if rows else f"  {term['if_none']}"
    if effects["number"] > _MAX_TERMS:
        yield f"\nThe other {effects['number'] - _MAX_TERMS:,} terms are in effects.csv."
