"""Topics' shares: over time, as ranked changes, and in the periods to come."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from pyrotopics.messages import shorten
from pyrotopics.plot import forest, selection, style
from pyrotopics.plot.curves import Curve, TimeAxis, draw_curves
from pyrotopics.plot.selection import Topics

if TYPE_CHECKING:
    from pyrotopics.result import Fit

MAX_PANELS = 12
_MAX_TOGETHER = 6


def prevalence(
    result: "Fit",
    topics: Topics = None,
    *,
    prob: float = 0.9,
    by: Hashable | None = None,
    groups: Any = None,
    weight: str = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
    fig: FigureBase | None = None,
) -> Any:
    """Each topic's share of each period with its interval, and the number of documents.

    Returns a figure with a panel for each topic, or, given `ax`, that axes with all of them in it.

    Args:
        topics: by default twelve, or six in an `ax`: robust findings first, and then those that
            changed most, in any group shown.
        prob, by, weight, cluster: as in `Fit.prevalence`.
        groups: up to four values of the column `by`; by default its commonest.
    """
    selection.check_over_time(result)
    shown, group_choice = selection.given_groups(result, by, groups)
    chosen, choice = _choose(result, topics, ax, shown, by=by, weight=weight, cluster=cluster)
    curves = [
        _share_curve(result, table, topic, group)
        for group, table in enumerate(
            selection.by_group(result.prevalence(prob, by, weight, cluster=cluster), shown)
        )
        for topic in chosen
    ]
    notes = [choice, group_choice, _bands(result, prob)]
    time = TimeAxis(result.corpus.periods)
    return draw_curves(ax, fig, time, curves, f"share of {weight}", notes, groups=shown)


def forecast(
    result: "Fit",
    topics: Topics = None,
    *,
    steps: int = 3,
    prob: float = 0.9,
    ax: Axes | None = None,
    fig: FigureBase | None = None,
) -> Any:
    """`prevalence`, continued for `steps` periods by `Fit.forecast`."""
    selection.check_over_time(result)
    chosen, choice = _choose(result, topics, ax, [])
    coming = result.forecast(steps)
    table = pd.concat([result.prevalence(prob), coming.prevalence(prob)])
    curves = [_share_curve(result, table, topic) for topic in chosen]
    notes = [choice, "The forecast is dashed, on grey.", _bands(result, prob)]
    time = TimeAxis(result.corpus.periods, coming.periods)
    return draw_curves(ax, fig, time, curves, "share of documents", notes)


def _bands(result: "Fit", prob: float) -> str:
    paler = "; the paler ones also allow for the topics coming out otherwise"
    paler *= bool(result.settings.get("reruns"))
    return f"Bands are {100 * prob:g}% intervals{paler}."


def _choose(
    result: "Fit", topics: Topics, ax: Axes | None, groups: list[Any], **options: Any
) -> tuple[list[int], str]:
    """The topics to draw, and a sentence if that was our choice. `options` go to `Fit.trends`."""
    most = MAX_PANELS if ax is None else _MAX_TOGETHER
    if topics is not None or result.num_topics <= most:
        return selection.given_topics(result, topics), ""
    table = pd.concat(selection.by_group(result.trends(**options), groups))
    moves = (table["change"].abs().fillna(0) + table["course_robust"]).groupby(table["topic"]).max()
    surest = ", the robust findings first" * bool(table["course_robust"].any())
    choice = f"The {most} of {result.num_topics} topics that changed most{surest}."
    return sorted(moves.nlargest(most).index.tolist()), choice


def _share_curve(result: "Fit", table: pd.DataFrame, topic: int, group: int = 0) -> Curve:
    columns = ["share", "lower", "upper", "rerun_lower", "rerun_upper"]
    share, lower, upper, *outer = table.loc[table["topic"] == topic, columns].values.T
    name = style.topic_name(result.labels, topic, 36)
    band = np.array(outer) if np.isfinite(outer).any() else None
    return Curve(name, style.topic_color(topic), share, lower, upper, group, outer=band)


def trends(
    result: "Fit",
    topics: Topics = None,
    *,
    start: Any = None,
    end: Any = None,
    prob: float = 0.9,
    by: Hashable | None = None,
    groups: Any = None,
    weight: str = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Every topic's change with its interval, from the steepest rise to the steepest fall.

    Args:
        topics: by default all. The verdicts always allow for all.
        start, end, prob, by, weight, cluster: as in `Fit.trends`.
        groups: up to four values of the column `by`; by default its commonest.
    """
    selection.check_over_time(result)
    chosen = selection.given_topics(result, topics)
    shown, choice = selection.given_groups(result, by, groups)
    whole = result.trends(start, end, prob, weight=weight, cluster=cluster)
    table = (
        whole
        if by is None
        else result.trends(start, end, prob, by=by, weight=weight, cluster=cluster)
    )
    tables = selection.by_group(table, shown)
    order = whole.loc[chosen].sort_values("change", ascending=False)["topic"].tolist()

    span = _span(whole)
    caption = (
        f"change in share of {weight}, {span}\n"
        f"(percentage points along a straight line, {100 * prob:g}% interval)\n{choice}"
    )
    names = [
        shorten(group, 18) + f" ({_span(part)})" * (_span(part) != span)
        for group, part in zip(shown, tables, strict=False)
    ]
    return forest.draw(ax, result.labels, order, tables, "change", caption, names)


def _span(table: pd.DataFrame) -> str:
    start, end = table[["start", "end"]].iloc[0]
    return "one period" if pd.isna(start) else f"{start} to {end}"
