"""A fit's main findings as a few lines for a terminal."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pyrotopics import wording
from pyrotopics.messages import shorten, some
from pyrotopics.plot import selection
from pyrotopics.reporting import comparisons, findings
from pyrotopics.study import Study
from pyrotopics.wording import percent

_MAX_PRINTED = 5
_MAX_RELATIONS = 3
_MAX_WORDS = 10
_MAX_TERMS = 4
_WIDTH = 96


def summary(study: Study) -> str:
    """What the page leads with, and then the warnings."""
    main = [*_changes(study), *_lately(study)] if study.is_over_time else _topics(study)
    lines = [*main, *_lineage(study), *_pairs(study), *_groups(study), *_effects(study)]
    for caution in [*map(repr, study.diagnosis), *study.notes]:
        lines += ["", _wrapped(caution)]
    return "\n".join(lines)


def _wrapped(text: str, indent: int = 0) -> str:
    return textwrap.indent(
        textwrap.fill(text, _WIDTH - indent, break_on_hyphens=False), " " * indent
    )


def _name(topic: int, label: str, most: int = 44) -> str:
    return f"{topic:>3}: {shorten(label, most)}"


def _plain(*amounts: wording.Amount) -> str:
    """With a hyphen for the minus sign, which not every terminal has."""
    return " and ".join(map(str, amounts)).replace("−", "-")


def _judged(row: Any) -> str:
    if np.isnan(row.lower):
        return wording.NOT_TESTED
    return wording.judged(row.verdict, row.robust, row.why_not_robust)


def _listed(rows: list[Any], line: Callable[[Any], str], most: int = _MAX_PRINTED) -> Iterator[str]:
    yield from map(line, rows[:most])
    if len(rows) > most:
        yield f"  and {len(rows) - most:,} more"


def _changes(study: Study) -> Iterator[str]:
    def line(trend: Any) -> str:
        name = f"{_name(trend.topic, trend.label)}  {_plain(*wording.moves(trend))}"
        remarks = [f"{trend.course} {wording.path(trend)}.", *findings.remarks(study, trend)]
        if reason := wording.reason(trend.course_why_not_robust):
            remarks.insert(1, f"Not robust: {reason}.")
        return f"{name}\n{_wrapped(' '.join(remarks).replace('−', '-'), 5)}"

    units = "A change is in percentage points, with its 90% interval."
    yield "\n" + _wrapped(f"{findings.headline(study)} {units} {wording.clustering(study.trends)}")
    for section, trends in findings.courses(study).items():
        if trends:
            is_robust = section != wording.NOT_ROBUST
            yield f"\n{section.capitalize()}{' (robust)' if is_robust else ''}"
            yield from _listed(trends, line)


def _lately(study: Study) -> Iterator[str]:
    def line(row: Any) -> str:
        move = f"{'rose' if row.change > 0 else 'fell'} from {percent(row.before)}"
        return f"{_name(row.topic, row.label)}  {move} to {percent(row.after)}"

    assert study.last_change is not None
    changed = findings.robust(study.last_change, "change")
    words = [row.word for row in findings.robust(study.emerging, "change")]
    if changed or words:
        last = study.last_change.iloc[0]
        yield f"\nLately, from {last.start} to {last.first_after} (robust)"
        yield from _listed(changed, line)
    if words:
        yield _wrapped(f"Emerging words: {some(words, _MAX_WORDS)}", 2)


def _topics(study: Study) -> Iterator[str]:
    yield "\nThere is one period, so there are no trends. The largest topics:"
    names = study.result.details.names
    for row in study.topics.query("share > 0").nlargest(2 * _MAX_PRINTED, "share").itertuples():
        words = f"{names[row.topic]}: {row.words}" if row.topic in names else row.words
        yield f"  {row.share:6.1%} {_name(row.topic, words, 80)}"


def _lineage(study: Study) -> Iterator[str]:
    def line(edge: Any) -> str:
        source = _name(edge.source_topic, edge.source_label, 30).strip()
        shares = f"{percent(edge.share)}, {percent(edge.chance)} by chance"
        return f"{_name(edge.topic, edge.label, 30)} <- {source} ({shares})"

    if study.flows is None:
        return
    if edges := list(selection.edges(study.flows).query("robust").itertuples()):
        likeness = "Likeness to earlier topics, by words; no proof of influence"
        heading = "Which topics draw on which, by citations" if study.is_cited else likeness
        yield f"\n{heading} (robust)"
        yield from _listed(edges, line, _MAX_RELATIONS)


def _pairs(study: Study) -> Iterator[str]:
    def line(row: Any) -> str:
        other = _name(row.other_topic, row.other_label, 30).strip()
        numbers = f"{row.correlation:+z.2f}, {row.chance:+z.2f} by chance"
        return f"{_name(row.topic, row.label, 30)} with {other} ({numbers})"

    if pairs := [row for row in findings.pairs(study) if row.robust]:
        yield "\nTopics that go together more than by chance (robust)"
        if any(row.correlation < 0 for row in pairs[:_MAX_RELATIONS]):
            yield "  Shares sum to one, so a correlation below zero can still be above chance."
        yield from _listed(pairs, line, _MAX_RELATIONS)


def _groups(study: Study) -> Iterator[str]:
    if (groups := comparisons.groups(study, None)) is None:
        return
    yield f"\nThe topic that each group by {groups['by']} has most of, against the others"
    for place, (name, size) in enumerate(groups["shown"]):
        rows = [cells[place].row for cells in groups["cells"]]
        row = max(rows, key=lambda row: (row.robust and row.gap > 0, row.gap))
        shares = f"{percent(row.share)} against {percent(row.share - row.gap)}"
        group = f"{name} ({size:,})"
        yield f"  {group:<32}{_name(row.topic, row.label)} ({shares}), {_judged(row)}"
    if more := groups["number"] - len(groups["shown"]):
        yield f"  and {more:,} more"


def _effects(study: Study) -> Iterator[str]:
    def line(row: Any) -> str:
        effect = _plain(wording.estimate(row, "effect"))
        return f"{_name(row.topic, row.label)}  {effect}, {_judged(row)}"

    if (effects := comparisons.effects(study)) is None:
        return
    heading = f"Effects in {effects['formula']}, in points with 90% intervals."
    yield "\n" + _wrapped(f"{heading} {wording.clustering(study.effects)}")
    for term in effects["terms"][:_MAX_TERMS]:
        yield "\n" + ": ".join(filter(None, [term["name"], term["meaning"]]))
        yield from _listed(term["found"], line) if term["found"] else [f"  {term['if_none']}"]
    if effects["number"] > _MAX_TERMS:
        yield f"\nThe other {effects['number'] - _MAX_TERMS:,} terms are in effects.csv."
