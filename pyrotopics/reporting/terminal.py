"""A fit's main findings as a few lines for a terminal."""

import textwrap
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

from pyrotopics.plot.selection import has_trends
from pyrotopics.plot.style import shorten
from pyrotopics.reporting.findings import LESS_SURE, SURE, UNCHECKED, findings

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_MAX_PRINTED = 6
_HEADINGS = {"rose": "Rose", "fell": "Fell", "turned": "Turned", "less sure": "Less sure"}


def summary(result: "Fit", cluster: Hashable | None = None) -> str:
    """What rose and fell; or, for a single period, the largest topics."""
    return "\n".join(_changes(result, cluster) if has_trends(result.corpus) else _topics(result))


def _changes(result: "Fit", cluster: Hashable | None) -> Iterator[str]:
    table = findings(result.trends(cluster=cluster), result.prevalence(cluster=cluster))
    start, end = table[["start", "end"]].iloc[0]
    is_checked = table["rerun_lower"].notna().any()
    yield f"\nChange in share from {start} to {end}, in points along a line (90% interval)"
    if not is_checked or table["section"].isin(["rose", "fell", "turned"]).any():
        yield textwrap.fill(SURE if is_checked else UNCHECKED, 96)
    for section, heading in _HEADINGS.items():
        rows = table[table["section"] == section]
        if len(rows):
            yield f"\n{heading}" + f". {LESS_SURE}" * (section == "less sure")
        elif section in ("rose", "fell"):
            yield f"\nNo topic {'surely' if is_checked else 'clearly'} {section}."
        for row in rows.head(_MAX_PRINTED).itertuples():
            name = f"{row.topic:>3}: {shorten(row.label, 44)}"
            if row.is_turn:
                yield f"  {row.course:<24}{name} ({row.path})"
            else:
                interval = f"({100 * row.low:+.1f} to {100 * row.high:+.1f})"
                yield f"  {100 * row.change:+6.1f} {interval:<17}{name} ({row.path})"
        if len(rows) > _MAX_PRINTED:
            yield f"  and {len(rows) - _MAX_PRINTED} more"


def _topics(result: "Fit") -> Iterator[str]:
    yield "\nThere is one period, so there are no trends. The largest topics:"
    words = result.top_words(8).groupby("topic")["word"].agg(", ".join)
    for topic, share in result.doc_topics().mean().head(2 * _MAX_PRINTED).items():
        yield f"  {share:6.1%} {topic:>3}: {words[topic]}"
