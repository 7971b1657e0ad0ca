"""The lineage of any model: all of it, among a few topics, and around one.

Its edges are those of `Fit.flows`: pooled, or in single periods those of `merges` and `branches`.
"""

import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from pyrotopics import wording
from pyrotopics.checks import check_count
from pyrotopics.messages import counted, shorten
from pyrotopics.plot import selection, style
from pyrotopics.plot.selection import Topics
from pyrotopics.study import filled_periods, is_cited

if TYPE_CHECKING:
    from pyrotopics.result import Fit

Point = tuple[float, float]

_MAX_EDGES = 40
_MAX_NEIGHBOURS = 3
_MAX_COLUMNS = 5
_MIN_LINKS = 3  # between two periods, for an edge to be drawn there
_WIDEST_EXCESS = 0.15
_PAIR = ["topic", "source_topic"]


@dataclass(frozen=True)
class _Graph:
    """A fit with its `flows`, and the table of `Fit.flow_links` behind them."""

    result: "Fit"
    flows: pd.DataFrame
    links: pd.DataFrame

    @property
    def noun(self) -> str:
        return "citation" if is_cited(self.flows) else "link"

    def dated_edges(self) -> pd.DataFrame:
        """The edges of single periods, with a row and its `num_links` for each source period."""
        counts = self.links.value_counts([*_PAIR, "period", "source_period"]).rename("num_links")
        edges = self.flows[self.flows["is_edge"]].assign(robust=self.flows["edge_robust"])
        dated = edges.merge(counts.reset_index())
        return dated.sort_values("num_links", ascending=False, kind="stable")


def lineage(
    result: "Fit",
    topic: int | None = None,
    period: Any = None,
    *,
    topics: Topics = None,
    periods: Any = None,
    n: int | None = None,
    links: str | None = None,
    prob: float = 0.9,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Where topics came from and what they led to. By default, the map of all of them.

    Args:
        topic, period: show one topic with its words, its sources and its descendants, in one
            period or by default in all.
        topics, periods: show the words of these topics by period, and the edges among them. The
            periods are by default the last five.
        n: the most edges between different topics (40), or on each side of one `topic` (3).
        links, prob, weight, cluster: as in `Fit.flows`.
    """
    selection.check_fit(result)
    if topic is not None and topics is not None:
        raise ValueError("Pass topic for the graph around one, or topics for several, not both.")
    if (topic is None and period is not None) or (topics is None and periods is not None):
        raise ValueError("period goes with topic, and periods with topics. Name the topic too.")
    if n is not None:
        check_count("n", n)
    of = "pooled" if period is None and topics is None else "periods"
    flows = result.flows(links=links, of=of, prob=prob, weight=weight, cluster=cluster)
    graph = _Graph(result, flows, result.flow_links(links))
    if topic is not None:
        ax, notes = _around(graph, topic, period, n or _MAX_NEIGHBOURS, ax)
    elif topics is not None:
        ax, notes = _among(graph, topics, periods, n or _MAX_EDGES, ax)
    else:
        ax, notes = _whole(graph, n or _MAX_EDGES, ax)
    width = f"Width is the share of a topic's {graph.noun}s above chance."
    notes += [
        f"{width} A dashed line is not robust." if ax.patches else "",
        wording.clustering(flows),
    ]
    style.add_note(ax, [*notes, "" if is_cited(flows) else wording.LIKENESS])
    return ax


def _whole(graph: _Graph, most: int, ax: Axes | None) -> tuple[Axes, list[str]]:
    """Sources on the left and the topics that draw on them on the right, in one order."""
    found, labels = selection.edges(graph.flows), graph.result.labels
    edges = found.head(most)
    order = selection.related_order(edges[_PAIR].to_numpy().tolist())
    sides = [[k for k in order if k in set(edges[end])] for end in ("source_topic", "topic")]
    ax = style.axes_or_new(ax, 9.5, 1.8 + 0.26 * max(map(len, sides)))
    left, right = ({k: (row + 0.5) / len(side) for row, k in enumerate(side)} for side in sides)
    for edge in edges.itertuples():
        _draw_edge(ax, (0, left[edge.source_topic]), (1, right[edge.topic]), edge)
    for x, heights, align in [(0, left, "right"), (1, right, "left")]:
        for topic, y in heights.items():
            ax.plot(x, y, "o", color=style.topic_color(topic), markersize=7, zorder=3)
            name = style.topic_name(topic, labels[topic], 36)
            ax.text(1.08 * x - 0.04, y, name, **style.literal(ha=align, va="center"))
    ax.set_title("source", loc="left", size="medium")
    ax.set_title(
        "draws on it" if is_cited(graph.flows) else "resembles it", loc="right", size="medium"
    )
    style.frame(ax)
    ax.set(xlim=(-0.02, 1.02), ylim=(1, 0), xticks=[], yticks=[])
    if found.empty:
        return ax, ["No flow between different topics stands out from chance."]
    return ax, [f"These are {len(edges)} of {len(found)} flows between topics, over all periods."]


def _among(
    graph: _Graph, topics: Topics, periods: Any, most: int, ax: Axes | None
) -> tuple[Axes, list[str]]:
    result, half = graph.result, (0.3, 0.36)
    rows, columns = selection.given_topics(result, topics), filled_periods(result)[-_MAX_COLUMNS:]
    columns = columns if periods is None else selection.given_periods(result, periods)
    ax = style.axes_or_new(ax, 0.4 + 1.9 * max(len(columns), 3), 1.0 + 1.35 * len(rows))
    for x, period in enumerate(columns):
        words = _words(result, period, 5)
        ax.text(x, -0.55, period, size="small", color=style.MUTED, ha="center")
        for y, topic in enumerate(rows):
            _draw_box(ax, (x, y), half, topic, "\n".join(words[topic]))

    edges = graph.dated_edges().query(f"num_links >= {_MIN_LINKS}")
    is_next = edges["source_period"].map(dict(pairwise(columns))) == edges["period"]
    edges = edges[is_next & edges[_PAIR].isin(rows).all(axis=1)]
    own = edges[edges["topic"] == edges["source_topic"]]
    for edge in pd.concat([own, selection.edges(edges).head(most)]).itertuples():
        start = columns.index(edge.source_period) + half[0], rows.index(edge.source_topic)
        _draw_edge(ax, start, (columns.index(edge.period) - half[0], rows.index(edge.topic)), edge)
    style.frame(ax)
    ax.set_yticks(range(len(rows)), [f"topic {topic}" for topic in rows], rotation=90, va="center")
    ax.set(xlim=(-0.35, len(columns) - 0.65), ylim=(len(rows) - 0.5, -0.7), xticks=[])
    return ax, [f"An edge is drawn if {_MIN_LINKS} of its {graph.noun}s join two columns."]


def _around(
    graph: _Graph, topic: int, period: Any, most: int, ax: Axes | None
) -> tuple[Axes, list[str]]:
    topic = selection.given_topic(graph.result, topic)
    period = None if period is None else selection.given_period(graph.result, period)
    before, after = (_neighbours(graph, topic, period, side)[:most] for side in (-1, 1))
    rows = max(len(before), len(after), 1)
    left, right = (1.0 if side else 0.4 for side in (before, after))
    ax = style.axes_or_new(ax, 2 + 3.7 * (left + right), 1.1 + 1.4 * rows)
    _draw_node(ax, graph.result, (0, 0), period, topic)
    _draw_side(ax, graph, before, -1)
    _draw_side(ax, graph, after, 1)
    style.frame(ax)
    ax.set(xlim=(-left - 0.24, right + 0.24), ylim=(rows / 2, -rows / 2), xticks=[], yticks=[])
    if not before and not after:
        return ax, [f"No flow of this topic stands out from chance{' here' if period else ''}."]
    return ax, ["Sources are on the left, and descendants on the right."]


def _neighbours(graph: _Graph, topic: int, period: str | None, side: int) -> list[Any]:
    """The edges from a topic's sources (`side` is -1) or to its descendants (1), strongest first.

    In one period, a neighbour stands in the period with which it has most links.
    """
    own, edges = "" if side < 0 else "source_", graph.flows.assign(period=None, source_period=None)
    if period is not None:
        edges = graph.dated_edges()
        edges = edges[edges[f"{own}period"] == period].drop_duplicates(_PAIR)
        edges = edges if side < 0 else edges.query(f"num_links >= {_MIN_LINKS}")
    return list(selection.edges(edges[edges[f"{own}topic"] == topic]).itertuples())


def _draw_side(ax: Axes, graph: _Graph, edges: list[Any], side: int) -> None:
    for place, edge in enumerate(edges):
        y = place - (len(edges) - 1) / 2
        node = (edge.source_period, edge.source_topic) if side < 0 else (edge.period, edge.topic)
        _draw_node(ax, graph.result, (side, y), *node)
        start, end = sorted([(0.22 * side, 0.0), (0.78 * side, y)])
        _draw_edge(ax, start, end, edge)
        lines = [f"{edge.share:.0%}, {edge.chance:.0%} by chance"]
        lines.append(counted(edge.num_citations, graph.noun))
        if graph.result.details.num_citations_used:
            lines.append(f"attention {edge.attention:.0%}")
        align = "left" if side < 0 else "right"
        height, above = (y - 0.07, "bottom") if y <= 0 else (y + 0.07, "top")
        ax.text(0.76 * side, height, "\n".join(lines), size="x-small", ha=align, va=above)


def _draw_node(ax: Axes, result: "Fit", centre: Point, period: str | None, topic: int) -> None:
    words = _words(result, period, 7)[topic]
    text = textwrap.fill(", ".join(words), 23, max_lines=5, placeholder=" …")
    x, y = centre
    _draw_box(ax, (x, y + 0.08), (0.22, 0.3), topic, text)
    heading = f"topic {topic}, {period}" if period else f"topic {topic}"
    ax.text(x - 0.22, y - 0.26, heading, size="small", weight="bold" if x == 0 else "normal")


def _words(result: "Fit", period: str | None, n: int) -> list[list[str]]:
    """Each topic's words. Those that the period does not use are in brackets."""
    table = result.words_by_period(n, [period]) if period else result.top_words(n)
    words: list[list[str]] = [[] for _ in range(result.num_topics)]
    for row in table.itertuples():
        word = shorten(row.word, 16)
        words[row.topic].append(f"({word})" if period and row.unseen else word)
    return [own or ["(no documents)"] for own in words]


def _draw_box(ax: Axes, centre: Point, half: Point, topic: int, text: str) -> None:
    color = style.topic_color(topic)
    tint = tuple(0.9 + 0.1 * part for part in to_rgb(color))
    corner = centre[0] - half[0], centre[1] - half[1]
    ax.add_patch(Rectangle(corner, 2 * half[0], 2 * half[1], fc=tint, ec=color, zorder=3))
    ax.text(*centre, text, **style.literal(ha="center", va="center", zorder=4, linespacing=1.3))


def _draw_edge(ax: Axes, start: Point, end: Point, edge: Any) -> None:
    middle = (start[0] + end[0]) / 2
    points = [start, (middle, start[1]), (middle, end[1]), end]
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    strength, color = min(edge.excess / _WIDEST_EXCESS, 1), style.topic_color(edge.source_topic)
    ax.add_patch(PathPatch(path, **style.edge(edge.robust, strength, color)))
