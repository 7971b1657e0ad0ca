"""Confusability: as a heat map, and entry by entry over time."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from pyrotopics.plot import matrices, selection, style
from pyrotopics.plot.curves import Curve, TimeAxis, draw_curves
from pyrotopics.plot.selection import Topics
from pyrotopics.study import Questions, Study, filled_periods

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_MAX_PAIRS = 6


def mean_confusability(result: "Fit", periods: list[str] | None = None) -> np.ndarray:
    """(source_topic, topic) with a diagonal of NaN, by default over all periods with documents."""
    chosen = result.confusability().sel(period=periods or filled_periods(result))
    return matrices.off_diagonal(chosen.values.mean(0))


def confusability(
    result: "Fit",
    period: Any = None,
    *,
    topics: Topics = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """The part of each topic's share (a row) that goes to each other topic (a column).

    Args:
        period: by default the mean over the periods.
        topics: by default up to thirty, those with the largest entries.
        prob: as in `Fit.confusability_changes`, whose entries get a star.
    """
    selection.check_fit(result)
    periods = None if period is None else [selection.given_period(result, period)]
    matrix = mean_confusability(result, periods)
    changes = Study(result, Questions(prob)).confusability_changes
    chosen = selection.given_topics(
        result, matrices.largest_topics(matrix) if topics is None else topics
    )
    title = f"Confusability, {periods[0] if periods else 'mean over the periods'}"
    ax = matrices.draw(ax, matrix, chosen, result.labels, title)
    ax.set_ylabel("source topic", size="small")
    caption = "topic that it is taken for"
    if changes is not None:
        own = changes[changes["period"].isin(periods)] if periods else changes
        if matrices.mark(ax, chosen, own["source_topic"], own["topic"], "*", ms=10):
            caption += (
                f"\n★ clearly differs from its own mean {'here' if periods else 'at some time'}"
            )
    ax.set_xlabel(caption, size="small")
    return ax


def confusability_over_time(
    result: "Fit",
    pairs: Iterable[tuple[int, int]] | pd.DataFrame | None = None,
    *,
    prob: float = 0.9,
    ax: Axes | None = None,
    fig: FigureBase | None = None,
) -> Any:
    """Entries of the confusability matrix by period, each against its own mean.

    Returns a figure with a panel for each entry, or, given `ax`, that axes with all of them in it.

    Args:
        pairs: (source_topic, topic) of each entry, or a table with those columns. By default
            six: those that clearly change, and then the largest.
    """
    selection.check_over_time(result)
    study = Study(result, Questions(prob))
    estimates, changes = study.confusability, study.confusability_changes
    periods, labels = result.corpus.periods, result.labels
    curves = []
    pairs = _default_pairs(result, changes) if pairs is None else pairs
    for source, topic in selection.given_pairs(result, pairs, "source_topic", "topic"):
        entry = estimates.isel(source_topic=source, topic=topic)
        mean, lower, upper = (
            np.where(periods["num_documents"] > 0, entry[name], np.nan)
            for name in ("mean", "lower", "upper")
        )
        flagged = periods["label"].isin(_changed_periods(changes, source, topic)).to_numpy()
        name = "\n→ ".join(style.topic_name(end, labels[end], 32) for end in (source, topic))
        color, level = style.topic_color(source), float(np.nanmean(mean))
        curves.append(Curve(name, color, mean, lower, upper, flagged=flagged, level=level))
    bands = f"Bands are {100 * prob:g}% intervals." if estimates["upper"].notnull().any() else ""
    notes = [bands, "Dotted lines are means.", _verdict(changes)]
    return draw_curves(ax, fig, TimeAxis(periods), curves, "confusability", notes)


def _default_pairs(result: "Fit", changes: pd.DataFrame | None) -> list[tuple[int, int]]:
    largest = pd.DataFrame(mean_confusability(result)).stack().dropna().nlargest(_MAX_PAIRS)
    clear = [] if changes is None else zip(changes["source_topic"], changes["topic"], strict=True)
    return list(dict.fromkeys([*clear, *largest.index]))[:_MAX_PAIRS]


def _changed_periods(changes: pd.DataFrame | None, source: int, topic: int) -> list[str]:
    if changes is None:
        return []
    return list(
        changes["period"][(changes["source_topic"] == source) & (changes["topic"] == topic)]
    )


def _verdict(changes: pd.DataFrame | None) -> str:
    if changes is None:
        return "The draws are too few to judge changes."
    if changes.empty:
        return "No entry of the matrix clearly differs from its mean."
    return "A star marks a clear difference from the mean."
