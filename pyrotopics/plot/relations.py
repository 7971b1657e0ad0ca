"""How topics relate: flows and attention as heat maps, and correlations."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from pyrotopics import wording
from pyrotopics.checks import check_choice, check_count
from pyrotopics.plot import matrices, selection, style
from pyrotopics.plot.curves import Curve, TimeAxis, draw_curves
from pyrotopics.plot.selection import Topics
from pyrotopics.study import is_cited

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_TOGETHER, _PARTED = style.PALETTE[:2]
_KEYS = ("period", "topic", "other_topic", "index")  # with which a table without groups begins


def flows(
    result: "Fit",
    topics: Topics = None,
    *,
    start: Any = None,
    end: Any = None,
    links: str | None = None,
    prob: float = 0.9,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """How far above chance each topic (a row) draws on each other one (a column).

    Args:
        topics: by default up to thirty, those with the largest flows.
        start, end, links, prob, weight, cluster: as in `Fit.flows`.
    """
    selection.check_fit(result)
    table = result.flows(start, end, links=links, prob=prob, weight=weight, cluster=cluster)
    kind = "Citations" if is_cited(table) else "Likeness in words"
    return _draw_flows(result, table, "excess", f"{kind} above chance", topics, ax)


def attention(result: "Fit", topics: Topics = None, *, ax: Axes | None = None) -> Axes:
    """A model's own attention, pooled over the periods, with the tested flows marked on it."""
    selection.check_fit(result)
    if result.details.window is None:
        raise ValueError("This fit has no attention. Fit DSNTM for that, or see pt.plot.flows.")
    title = "Attention" if result.details.num_citations_used else "Attention without citations"
    return _draw_flows(result, result.flows(), "attention", f"{title}, untested", topics, ax)


def _draw_flows(
    result: "Fit", table: pd.DataFrame, column: str, title: str, topics: Topics, ax: Axes | None
) -> Axes:
    matrix = np.full((result.num_topics,) * 2, np.nan)
    matrix[table["topic"], table["source_topic"]] = table[column]
    matrix, edges = matrices.off_diagonal(matrix), selection.edges(table)
    chosen = selection.given_topics(
        result, matrices.largest_topics(matrix) if topics is None else topics
    )
    ax = matrices.draw(ax, matrix, chosen, result.labels, title)
    for is_robust, look in [(True, {}), (False, {"mfc": "white", "mec": style.INK})]:
        own = edges[edges["robust"] == is_robust]
        matrices.mark(ax, chosen, own["topic"], own["source_topic"], "o", ms=5, **look)
    ax.set_ylabel("topic", size="small")
    key = "A column is a source. A full dot is a robust flow, and a hollow one is not robust."
    likeness = "" if is_cited(table) else wording.LIKENESS
    style.add_note(ax, [key, wording.clustering(table), likeness])
    return ax


def correlations(
    result: "Fit",
    pairs: Any = None,
    *,
    start: Any = None,
    end: Any = None,
    of: str = "pooled",
    n: int = 40,
    prob: float = 0.9,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
    fig: FigureBase | None = None,
) -> Any:
    """A network of the topics that go together, or the curves of some `pairs` over time.

    Returns the axes of a network. Curves get a figure with a panel each, or share the given `ax`.

    Args:
        pairs: (topic, other_topic) of each curve, or rows of `Fit.correlations`.
        of: "trends" draws the network of the pairs that came together or parted, and "periods"
            the curves of the six pairs that changed most.
        n: the most edges of a network.
        start, end, prob, weight, cluster: as in `Fit.correlations`.
    """
    selection.check_fit(result)
    check_choice("of", of, ("pooled", "trends", "periods"))
    check_count("n", n)
    if isinstance(pairs, pd.DataFrame) and "excess" in pairs and pairs.columns[0] not in _KEYS:
        raise ValueError(
            f"These rows are by {pairs.columns[0]!r}, but the curves would be those of all "
            "documents. To draw those, pass only the columns topic and other_topic."
        )

    def table(of: str) -> pd.DataFrame:
        return result.correlations(start, end, of=of, prob=prob, weight=weight, cluster=cluster)

    if pairs is None and of != "periods":
        if fig is not None:
            raise ValueError("A network is drawn in one axes. Pass ax, or name pairs for fig.")
        return _network(result, table(of), "change" if of == "trends" else "excess", n, ax)
    selection.check_over_time(result)
    if pairs is None:
        pairs = selection.strongest(table("trends"), "change").head(6)
    chosen, by_period = (
        selection.given_pairs(result, pairs, "topic", "other_topic"),
        table("periods"),
    )
    curves = [_pair_curve(result, by_period, *sorted(pair)) for pair in chosen]
    notes = [style.bands(by_period, prob), "A curve is a correlation less that by chance."]
    time, label = TimeAxis(result.corpus.periods), "above chance"
    return draw_curves(ax, fig, time, curves, label, notes)


def _pair_curve(result: "Fit", table: pd.DataFrame, first: int, second: int) -> Curve:
    if first == second:
        raise ValueError(f"A pair needs two different topics, not {first} twice.")
    is_own = table["topic"].isin([first, second]) & table["other_topic"].isin([first, second])
    rows = table[is_own].set_index("period").reindex(result.corpus.timeline.labels)
    names = [style.topic_name(topic, result.labels[topic], 32) for topic in (first, second)]
    return Curve.of(rows, "excess", "\nwith ".join(names), first, level=0, is_share=False)


def _network(result: "Fit", table: pd.DataFrame, column: str, most: int, ax: Axes | None) -> Axes:
    """The topics lie on a circle, with those that strong edges join next to one another."""
    shown = ["higher"] if column == "excess" else ["rising", "falling"]
    clear = selection.strongest(table[table["verdict"].isin(shown)], column)
    edges = clear.head(most)
    order = selection.related_order(edges[["topic", "other_topic"]].to_numpy().tolist())
    ax = style.axes_or_new(ax, 9, max(4.5, 1.5 + 0.17 * len(order)))
    places = dict(zip(order, _ring(len(order)), strict=True))
    widest = edges[column].abs().max()
    for edge in edges.itertuples():
        start, end, size = places[edge.topic], places[edge.other_topic], getattr(edge, column)
        path = Path([start, 0.37 * (start + end), end], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        color = _TOGETHER if size > 0 else _PARTED
        ax.add_patch(PathPatch(path, **style.edge(edge.robust, abs(size) / widest, color)))
    for topic, (x, y) in places.items():
        ax.plot(x, y, "o", color=style.topic_color(topic), markersize=8, zorder=3)
        name, side = style.topic_name(topic, result.labels[topic], 34), "left" if x > 0 else "right"
        ax.text(x + np.copysign(0.07, x), y, name, **style.literal(ha=side, va="center"))
    style.frame(ax)
    ax.set(xlim=(-2.2, 2.2), ylim=(-1.1, 1.1), xticks=[], yticks=[])
    if column == "excess":
        meaning = f"Lines join topics that go together; the widest is {widest:.2f} above chance."
    else:
        meaning = f"Blue pairs came together and orange ones parted, by up to {widest:.2f}."
    notes = [
        f"{meaning} A dashed line is not robust." if len(edges) else "No pair is clear.",
        f"These are {most} of {len(clear)} pairs." if len(clear) > most else "",
        "Topics without a line are left out." if len(order) < result.num_topics else "",
    ]
    style.add_note(ax, [*notes, wording.clustering(table)])
    return ax


def _ring(count: int) -> np.ndarray:
    """Points clockwise on the unit circle, at even heights so that their labels stay apart."""
    right, left = (np.linspace(1, -1, 2 * n + 1)[1::2] for n in (count - count // 2, count // 2))
    heights, signs = np.r_[right, left[::-1]], np.repeat([1, -1], [len(right), len(left)])
    return np.stack([signs * np.sqrt(1 - heights**2), heights], axis=1)
