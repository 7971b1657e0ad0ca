"""Figures for a paper: effects, events, and the quality of the topics."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from pyrotopics.checks import check_choice
from pyrotopics.messages import shorten
from pyrotopics.plot import forest, selection, style
from pyrotopics.plot.selection import Topics

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_MAX_TERMS = 4
_MAX_PANELS = 12


def effects(
    result: "Fit",
    formula: str,
    terms: Any = None,
    *,
    topics: Topics = None,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    weights: Any = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """The coefficients of `Fit.effects` with their intervals, a row for each topic.

    Args:
        terms: up to four, or a column for all of its terms. By default all, or if there are more
            than four, those of the formula's first part.
        topics: by default all. The verdicts always allow for all.
    """
    selection.check_fit(result)
    table = result.effects(formula, weight=weight, cluster=cluster, weights=weights, prob=prob)
    known = table["term"].unique().tolist()

    def levels(name: Any) -> list[str]:
        return [term for term in known if name in (term, term.split("[")[0])] or [name]

    if terms is not None:
        shown = [term for name in selection.listed("terms", terms) for term in levels(name)]
    else:
        shown = known if len(known) <= _MAX_TERMS else levels(known[0].split("[")[0])[:_MAX_TERMS]
    for term in shown:
        check_choice("A term", term, known)
    if len(shown) > _MAX_TERMS:
        raise ValueError(f"At most {_MAX_TERMS} terms can be told apart. Name fewer.")
    tables = [table[table["term"] == term] for term in shown]
    what = f"effect of {shorten(shown[0], 40)}" if len(shown) == 1 else "effects"
    caption = f"{what} on a topic's share\n(percentage points, {100 * prob:g}% interval)"
    caption += "\nThe effect of time is for each year." if "time" in shown else ""
    if len(known) > len(shown):
        caption += f"\nModel: {shorten(formula, 55)}"
    order = selection.ranked(tables[0], selection.given_topics(result, topics), "effect")
    return forest.by_topic(ax, order, tables, "effect", caption, groups=shown if shown[1:] else [])


def shift(
    result: "Fit",
    at: Any,
    *,
    window: int | None = None,
    topics: Topics = None,
    prob: float = 0.9,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Every topic's change at a date, with its interval. The arguments are those of `Fit.shift`."""
    selection.check_over_time(result)
    table = result.shift(at, window=window, prob=prob, weight=weight, cluster=cluster)
    row = table.iloc[0]
    caption = (
        f"{style.share_of(weight)} from {row.first_after} on, less that before\n"
        f"({row.start} to {row.end}; percentage points, {100 * prob:g}% interval)"
    )
    order = selection.ranked(table, selection.given_topics(result, topics), "change")
    return forest.by_topic(ax, order, [table], "change", caption)


def predicted(
    result: "Fit",
    formula: str,
    along: str,
    *,
    topics: Topics = None,
    by: Hashable | None = None,
    groups: Any = None,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    weights: Any = None,
    prob: float = 0.9,
    fig: FigureBase | None = None,
) -> Any:
    """The shares of `Fit.predicted` along one variable, a panel for each topic.

    Args:
        topics: by default the twelve whose shares vary most.
        by: a column of the formula, to draw a curve for each of its values.
        groups: up to four of those values; by default the commonest.
    """
    selection.check_fit(result)
    shown, choice = selection.given_groups(result, by, groups)
    table = result.predicted(
        formula, along, by=by, weight=weight, cluster=cluster, weights=weights, prob=prob
    )
    by_topic = pd.concat(selection.by_group(table, shown)).groupby("topic")
    most = sorted(by_topic["share"].agg(np.ptp).nlargest(_MAX_PANELS).index)
    chosen = selection.given_topics(result, most if topics is None else topics)
    columns = min(len(chosen), 3)
    rows = -(-len(chosen) // columns)
    figure = style.figure_or_new(fig, 1.5 + 2.3 * columns, 1.2 + 1.6 * rows)
    for place, topic in enumerate(chosen):
        ax = figure.add_subplot(rows, columns, place + 1)
        parts = selection.by_group(by_topic.get_group(topic), shown)
        _draw_predictions(ax, parts, parts[0].iloc[:, 1 if shown else 0], style.topic_color(topic))
        ax.set_title(style.topic_name(topic, result.labels[topic], 30), **style.literal(loc="left"))
        if place >= len(chosen) - columns:
            ax.set_xlabel(shorten(along, 30), **style.literal())
    figure.supylabel("predicted share", size="small")
    style.add_groups(figure, shown, "outside upper left")
    notes = [f"Model: {formula}.", style.bands(table, prob), choice]
    if topics is None and len(chosen) < result.num_topics:
        notes.append(f"The {len(chosen)} of {result.num_topics} topics that vary most.")
    style.add_note(figure, notes)
    return figure


def topic_quality(result: "Fit", *, ax: Axes | None = None) -> Axes:
    """Each topic's coherence against its exclusivity. The best lie at the top right."""
    selection.check_fit(result)
    table, ax = result.topic_quality(), style.axes_or_new(ax, 6.4, 4.8)
    colors = [style.topic_color(topic) for topic in table["topic"]]
    areas = 15 + 200 * table["share"] / table["share"].max()
    ax.scatter(table["coherence"], table["exclusivity"], areas, colors, alpha=0.6, linewidths=0)
    for row, area in zip(table.itertuples(), areas, strict=True):
        name = style.topic_name(row.topic, row.label.split(",")[0], 16)
        ax.annotate(
            name if len(table) <= 20 else str(row.topic),
            (row.coherence, row.exclusivity),
            (0, 1 + np.sqrt(area) / 2),
            textcoords="offset points",
            **style.literal(size="x-small", ha="center"),
        )
    style.frame(ax, "left", "bottom", grid="both")
    ax.margins(0.1)
    ax.set_xlabel("coherence of the top words (NPMI); the area shows the share", size="small")
    ax.set_ylabel("exclusivity of the top words", size="small")
    return ax


def _draw_predictions(ax: Axes, tables: list[pd.DataFrame], values: pd.Series, color: str) -> None:
    """For each group's table a band along numbers, or a bar for each category."""
    is_number = values.dtype.kind in "iuf" and len(values) > 2
    places = values if is_number else np.arange(len(values))
    for group, table in enumerate(tables):
        x = places if is_number else places + 0.6 * ((group + 0.5) / len(tables) - 0.5)
        for prefix, alpha in (("rerun_", 0.12), ("", 0.25)):
            bounds = table[f"{prefix}lower"], table[f"{prefix}upper"]
            if is_number:
                ax.fill_between(x, *bounds, color=color, alpha=alpha, linewidth=0)
            else:
                ax.vlines(x, *bounds, color=color, alpha=2 * alpha, linewidth=5)
        look = (style.DASHES if is_number else style.MARKERS)[group]
        ax.plot(x, table["share"], look, color=color, markersize=4)
    style.frame(ax, "bottom", grid="y")
    if not is_number:
        ticks = selection.spread(list(places), 6)
        names = [shorten(values.iloc[tick], 14) for tick in ticks]
        tilt = {"rotation": 30, "ha": "right"} if len("".join(names)) > 24 else {}
        ax.set_xticks(ticks, names, **style.literal(**tilt))
        ax.set_xlim(-0.5, len(values) - 0.5)
    style.as_percent(ax.yaxis)
    ax.set_ylim(bottom=0)
