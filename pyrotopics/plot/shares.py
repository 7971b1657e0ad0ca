"""Topics' shares: over time, as ranked changes, and in the periods to come."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from pyrotopics import wording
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
    weight: Hashable = "documents",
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
    tables = selection.by_group(result.prevalence(prob, by, weight, cluster=cluster), shown)
    return draw_shares(result, tables, chosen, prob, [choice, group_choice], shown, ax, fig)


def draw_shares(
    result: "Fit",
    tables: list[pd.DataFrame],
    topics: list[int],
    prob: float,
    notes: list[str],
    groups: Sequence[Any] = (),
    ax: Axes | None = None,
    fig: FigureBase | None = None,
) -> Any:
    """`prevalence`, from the rows of `Fit.prevalence` of each group."""
    curves = [
        _share_curve(result, table, topic, group)
        for group, table in enumerate(tables)
        for topic in dict.fromkeys(topics)
    ]
    time, label = TimeAxis(result.corpus.periods), style.share_of(tables[0]["weight"].iloc[0])
    notes = [*notes, style.bands(pd.concat(tables), prob)]
    return draw_curves(ax, fig, time, curves, label, notes, groups=groups)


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
    notes = [choice, "The forecast is dashed, on grey.", style.bands(table, prob)]
    time = TimeAxis(result.corpus.periods, coming.periods)
    return draw_curves(ax, fig, time, curves, "share of documents", notes)


def _choose(
    result: "Fit", topics: Topics, ax: Axes | None, groups: list[Any], **options: Any
) -> tuple[list[int], str]:
    """The topics to draw, and a sentence if that was our choice. `options` go to `Fit.trends`."""
    most = MAX_PANELS if ax is None else _MAX_TOGETHER
    if topics is not None or result.num_topics <= most:
        return selection.given_topics(result, topics), ""
    return most_changed(pd.concat(selection.by_group(result.trends(**options), groups)), most)


def most_changed(trends: pd.DataFrame, most: int) -> tuple[list[int], str]:
    """Up to `most` topics, those with a robust course first, and a sentence on that choice."""
    sizes = trends["course_change"].abs().fillna(0) + trends["course_robust"]
    sizes = sizes.groupby(trends["topic"]).max()
    order = ", the robust findings first" if trends["course_robust"].any() else ""
    choice = f"The {most} of {len(sizes)} topics that changed most{order}."
    return sorted(sizes.nlargest(most).index.tolist()), choice if len(sizes) > most else ""


def _share_curve(result: "Fit", table: pd.DataFrame, topic: int, group: int = 0) -> Curve:
    name = style.topic_name(topic, result.labels[topic], 36)
    return Curve.of(table[table["topic"] == topic], "share", name, topic, group=group)


def trends(
    result: "Fit",
    topics: Topics = None,
    *,
    start: Any = None,
    end: Any = None,
    prob: float = 0.9,
    by: Hashable | None = None,
    groups: Any = None,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Every topic's change with its interval, from the steepest rise to the steepest fall.

    The marker gives the verdict on the topic's course, as in the report. Without `by`, that course
    stands on the right.

    Args:
        topics: by default all. The verdicts always allow for all.
        start, end, prob, by, weight, cluster: as in `Fit.trends`.
        groups: up to four values of the column `by`; by default its commonest.
    """
    selection.check_over_time(result)
    chosen = selection.given_topics(result, topics)
    shown, choice = selection.given_groups(result, by, groups)
    whole = result.trends(start, end, prob, weight=weight, cluster=cluster)
    if by is None:
        return draw_trends(whole, chosen, prob, ax)
    table = result.trends(start, end, prob, by=by, weight=weight, cluster=cluster)
    tables = selection.by_group(table, shown)
    names = [
        shorten(group, 18) + ("" if _span(part) == _span(whole) else f" ({_span(part)})")
        for group, part in zip(shown, tables, strict=True)
    ]
    order, caption = selection.ranked(whole, chosen, "change"), f"{_caption(whole, prob)}\n{choice}"
    return forest.by_topic(ax, order, tables, "change", caption, groups=names)


def draw_trends(table: pd.DataFrame, topics: list[int], prob: float, ax: Axes | None) -> Axes:
    """`trends`, from the table of `Fit.trends`."""
    order = selection.ranked(table, topics, "change")
    rows = list(table.set_index("topic").loc[order].itertuples())
    remarks = forest.Remarks(
        full=["finding, between early and late periods", *map(_course, rows)],
        brief=["robust finding", *(str(row.course) if row.course_robust else "–" for row in rows)],
    )
    has_turns = any(pd.notna(row.reversal) for row in rows)
    caption = _caption(table, prob) + ("\nA diamond is a topic that turned." if has_turns else "")
    return forest.by_topic(ax, order, [table], "change", caption, remarks=remarks)


def _course(trend: Any) -> str:
    shares = " → ".join(wording.percent(share) for *_, share in wording.windows(trend))
    if pd.isna(trend.course_lower):
        return f"{wording.NOT_TESTED}: {shares}"
    standing = wording.standing(trend.course, trend.course_robust)
    verdict = standing if standing == trend.course else f"{trend.course}, {standing}"
    return f"{verdict}: {shares}"


def _caption(table: pd.DataFrame, prob: float) -> str:
    return (
        f"change in {style.share_of(table['weight'].iloc[0])} along a straight line, "
        f"{_span(table)}\n"
        f"(percentage points, {100 * prob:g}% interval)"
    )


def _span(table: pd.DataFrame) -> str:
    start, end = table[["start", "end"]].iloc[0]
    return "one period" if pd.isna(start) else wording.span(start, end)
