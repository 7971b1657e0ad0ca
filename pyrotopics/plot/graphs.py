"""DSNTM's lineage: all of it, among a few topics, and around one."""

import textwrap
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from pyrotopics.checks import check_count
from pyrotopics.messages import shorten
from pyrotopics.plot import edges as edge_tables
from pyrotopics.plot import selection, style
from pyrotopics.plot.curves import TimeAxis
from pyrotopics.plot.edges import EARLIER, LATER
from pyrotopics.plot.selection import Topics

if TYPE_CHECKING:
    from pyrotopics.result import Fit

Point = tuple[float, float]

_MAX_CROSSINGS = 40
_MAX_NEIGHBOURS = 3
_MAX_COLUMNS = 5
_MAX_ROWS = 40
_WIDEST_DOT = 14  # points
_WEAK = "No citations were used, so this is weak evidence."


def lineage(
    result: "Fit",
    topic: int | None = None,
    period: Any = None,
    *,
    topics: Topics = None,
    periods: Any = None,
    n: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Where topics came from and what they led to. By default, the map of all of them.

    Args:
        topic, period: show one topic with its words, its sources and its descendants. The period
            is by default the one in which it has most of those.
        topics, periods: show the words of these topics by period, and the edges among them. The
            periods are by default the last five.
        n: the most edges between different topics (40), or on each side of one `topic` (3).
    """
    selection.check_fit(result)
    if topic is not None and topics is not None:
        raise ValueError("Pass topic for the graph around one, or topics for several, not both.")
    if (topic is None and period is not None) or (topics is None and periods is not None):
        raise ValueError("period goes with topic, and periods with topics. Name the topic too.")
    if n is not None:
        check_count("n", n)
    weak = edge_tables.is_weak(result)
    edges = edge_tables.notable_edges(result, weak)
    if topic is not None:
        ax, note = _around(result, edges, topic, period, n or _MAX_NEIGHBOURS, ax)
    elif topics is not None:
        ax, note = _among(result, edges, topics, periods, n or _MAX_CROSSINGS, ax)
    else:
        ax, note = _whole(result, edges, n or _MAX_CROSSINGS, ax)
    style.add_note(ax, [note, _WEAK * weak])
    return ax


def _whole(result: "Fit", edges: pd.DataFrame, most: int, ax: Axes | None) -> tuple[Axes, str]:
    periods, time = result.corpus.periods, TimeAxis(result.corpus.periods)
    crossings = edge_tables.crossings(edges, most)
    order = _related_order(crossings, result.num_topics)
    if len(order) > _MAX_ROWS and len(crossings):
        order = [topic for topic in order if topic in crossings[["source_topic", "topic"]].values]
    ax = style.axes_or_new(ax, 9.5, 1.4 + (0.26 if len(order) <= _MAX_ROWS else 0.18) * len(order))
    row = {topic: place for place, topic in enumerate(order)}
    x = dict(zip(periods["label"], time.middles, strict=True))
    shares = result.prevalence()["share"].to_numpy().reshape(len(periods), -1)
    width, height = style.size_in_points(ax)
    largest = min(0.55 * width / len(periods), height / len(order), _WIDEST_DOT) ** 2
    for topic in order:
        areas = largest * shares[:, topic] / np.nanmax(shares[:, order])
        heights, color = np.full(len(periods), row[topic]), style.topic_color(topic)
        faces = np.where(time.partial, "white", color)
        ax.scatter(time.middles, heights, areas, faces, edgecolors=color, lw=0.6, zorder=3)
    for edge in crossings.itertuples():
        start = x[edge.source_period], row[edge.source_topic]
        _draw_edge(ax, start, (x[edge.period], row[edge.topic]), edge)

    time.apply(ax)
    style.frame(ax, "bottom", grid="y")
    ax.tick_params(labeltop=len(order) > 30)
    names = [style.topic_name(result.labels, topic, 36) for topic in order]
    ax.set_yticks(range(len(order)), names, **style.literal())
    ax.set_ylim(len(order) - 0.4, -0.6)
    left_out = result.num_topics - len(order)
    lines = (
        f"Lines are the strongest edges between different topics ({len(crossings)}), in the "
        "source's colour, with attention as width. "
    )
    return ax, (
        "A dot's area is the topic's share. "
        + (lines if len(crossings) else "No edge between different topics stands out from chance. ")
        + f"The {left_out} topics without such an edge are left out. " * bool(left_out)
        + time.note
    )


def _related_order(edges: pd.DataFrame, num_topics: int) -> list[int]:
    """The topics, with those that strong edges join next to one another."""
    chains = {topic: [topic] for topic in range(num_topics)}
    strengths = edges.groupby(["source_topic", "topic"])["attention"].sum()
    for source, topic in strengths.sort_values(ascending=False).index:
        first, second = chains[source], chains[topic]
        if first is not second:
            first = first if 2 * first.index(source) >= len(first) - 1 else first[::-1]
            second = second if 2 * second.index(topic) < len(second) else second[::-1]
            chains |= dict.fromkeys(first + second, first + second)
    return list(dict.fromkeys(topic for chain in chains.values() for topic in chain))


def _among(
    result: "Fit", edges: pd.DataFrame, topics: Topics, periods: Any, most: int, ax: Axes | None
) -> tuple[Axes, str]:
    rows, columns = selection.given_topics(result, topics), selection.filled_periods(result)
    columns = (
        columns[-_MAX_COLUMNS:] if periods is None else selection.given_periods(result, periods)
    )
    ax = style.axes_or_new(ax, 0.4 + 1.9 * len(columns), 0.8 + 1.35 * len(rows))
    half = 0.3, 0.36
    for x, period in enumerate(columns):
        words = _words(result, period, 5)
        ax.text(x, -0.55, period, size="small", color=style.MUTED, ha="center")
        for y, topic in enumerate(rows):
            _draw_box(ax, (x, y), half, topic, "\n".join(words[topic]))

    is_shown = edges[["source_topic", "topic"]].isin(rows).all(axis=1)
    edges = edges[
        is_shown & (edges["source_period"].map(dict(pairwise(columns))) == edges["period"])
    ]
    own = edge_tables.sources(edges[edges["source_topic"] == edges["topic"]], 1)
    for edge in pd.concat([own, edge_tables.crossings(edges, most)]).itertuples():
        start = columns.index(edge.source_period) + half[0], rows.index(edge.source_topic)
        _draw_edge(ax, start, (columns.index(edge.period) - half[0], rows.index(edge.topic)), edge)
    style.frame(ax)
    ax.set_yticks(range(len(rows)), [f"topic {topic}" for topic in rows], rotation=90, va="center")
    ax.set(xlim=(-0.35, len(columns) - 0.65), ylim=(len(rows) - 0.5, -0.7), xticks=[])
    return (
        ax,
        "Edges between neighbouring columns, in the source's colour, with attention as width.",
    )


def _around(
    result: "Fit", edges: pd.DataFrame, topic: int, period: Any, most: int, ax: Axes | None
) -> tuple[Axes, str]:
    topic = selection.given_topic(result, topic)
    before = edge_tables.sources(edges[edges["topic"] == topic], most)
    after = edge_tables.descendants(edges[edges["source_topic"] == topic], most)
    if period is None:
        period = _busiest(selection.filled_periods(result), before, after)
    period = selection.given_period(result, period)
    before, after = before[before["period"] == period], after[after["source_period"] == period]

    rows = max(len(before), len(after), 1)
    left, right = (0.4 + 0.6 * bool(len(side)) for side in (before, after))
    ax = style.axes_or_new(ax, 2 + 3.2 * (left + right), 0.9 + 1.4 * rows)
    _draw_node(ax, result, (0, 0), period, topic)
    _draw_side(ax, result, before, -1)
    _draw_side(ax, result, after, 1)
    style.frame(ax)
    ax.set(xlim=(-left - 0.27, right + 0.27), ylim=(rows / 2, -rows / 2), xticks=[], yticks=[])
    notes = [
        "Left: its sources, with the part of its attention that each draws." * bool(len(before)),
        "Right: its descendants, with the part of its influence on each." * bool(len(after)),
    ]
    return ax, " ".join(notes).strip() or "No edge of this topic and period stands out from chance."


def _busiest(periods: list[str], before: pd.DataFrame, after: pd.DataFrame) -> str:
    """The period with edges on both sides, most edges, and most citations; the latest of equals."""

    def merit(period: str) -> tuple[Any, ...]:
        sides = before[before["period"] == period], after[after["source_period"] == period]
        citations = sum(side["num_citations"].sum() for side in sides)
        return all(map(len, sides)), sum(map(len, sides)), citations

    return max(reversed(periods), key=merit)


def _draw_side(ax: Axes, result: "Fit", edges: pd.DataFrame, side: int) -> None:
    """Sources (`side` is -1) or descendants (1) of the node at the origin."""
    keys, measure = (EARLIER, "attention") if side < 0 else (LATER, "influence")
    for place, edge in enumerate(edges.itertuples()):
        y = place - (len(edges) - 1) / 2
        _draw_node(ax, result, (side, y), *(getattr(edge, key) for key in keys))
        start, end = sorted([(0.25 * side, 0.0), (0.75 * side, y)])
        _draw_edge(ax, start, end, edge, measure)
        cited = f"\n{edge.num_citations:,} citation{'s' * (edge.num_citations > 1)}"
        text = f"{getattr(edge, measure):.0%}" + cited * bool(edge.num_citations)
        align = "left" if side < 0 else "right"
        height, above = (y - 0.07, "bottom") if y <= 0 else (y + 0.07, "top")
        ax.text(0.73 * side, height, text, size="x-small", ha=align, va=above)


def _draw_node(ax: Axes, result: "Fit", centre: Point, period: str, topic: int) -> None:
    words = _words(result, period, 7)[topic]
    text = textwrap.fill(", ".join(words), 23, max_lines=5, placeholder=" …")
    x, y = centre
    _draw_box(ax, (x, y + 0.08), (0.25, 0.3), topic, text)
    heading = f"topic {topic}, {period}"
    ax.text(x - 0.25, y - 0.26, heading, size="small", weight="bold" if x == 0 else "normal")


def _words(result: "Fit", period: str, n: int) -> dict[int, list[str]]:
    table = result.top_words(n, period)
    return {
        topic: [
            ("({})" if row.unseen else "{}").format(shorten(row.word, 16))
            for row in rows.itertuples()
        ]
        for topic, rows in table.groupby("topic")
    }


def _draw_box(ax: Axes, centre: Point, half: Point, topic: int, text: str) -> None:
    color = style.topic_color(topic)
    tint = tuple(0.9 + 0.1 * part for part in to_rgb(color))
    corner = centre[0] - half[0], centre[1] - half[1]
    ax.add_patch(Rectangle(corner, 2 * half[0], 2 * half[1], fc=tint, ec=color, zorder=3))
    ax.text(*centre, text, **style.literal(ha="center", va="center", zorder=4, linespacing=1.3))


def _draw_edge(ax: Axes, start: Point, end: Point, edge: Any, measure: str = "attention") -> None:
    middle = (start[0] + end[0]) / 2
    points = [start, (middle, start[1]), (middle, end[1]), end]
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    width, color = 0.5 + 5 * getattr(edge, measure), style.topic_color(edge.source_topic)
    ax.add_patch(PathPatch(path, fill=False, color=color, linewidth=width, alpha=0.65, zorder=2))
