"""Confusability: as a heat map, and entry by entry over time."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from pyrotopics.plot import selection, style
from pyrotopics.plot.curves import Curve, TimeAxis, draw_curves
from pyrotopics.plot.selection import Topics
from pyrotopics.study import Questions, Study

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_MAX_TOPICS = 30
_MAX_PAIRS = 6


def mean_confusability(result: "Fit", periods: list[str] | None = None) -> np.ndarray:
    """(source_topic, topic) with a diagonal of NaN, by default over all periods with documents."""
    chosen = result.confusability().sel(period=periods or selection.filled_periods(result))
    return np.where(np.eye(result.num_topics), np.nan, chosen.values.mean(0))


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
    matrix, changes = (
        mean_confusability(result, periods),
        Study(result, Questions(prob)).confusability_changes,
    )
    chosen = selection.given_topics(result, most_confused(matrix) if topics is None else topics)
    side = 0.22 * max(len(chosen), 12)
    ax = style.axes_or_new(ax, side + 3.6, side + 1)
    _draw_matrix(ax, matrix[np.ix_(chosen, chosen)])
    ax.set_yticks(range(len(chosen)), [style.topic_name(result.labels, k, 34) for k in chosen])
    ax.set_xticks(range(len(chosen)), map(str, chosen), size="x-small")
    for label in ax.get_yticklabels():
        label.set(**style.literal())

    starred = 0 if changes is None else _star(ax, changes, chosen, periods)
    is_cut = topics is None and len(chosen) < result.num_topics
    title = periods[0] if periods else "mean over the periods"
    title += f", {len(chosen)} of {result.num_topics} topics" * is_cut
    ax.set_title(f"Confusability, {title}", loc="left", size="medium")
    ax.set_ylabel("source topic", size="small")
    star = "\n★ clearly differs from its own mean " + ("here" if periods else "in some period")
    ax.set_xlabel("topic that it is taken for" + star * bool(starred), size="small")
    return ax


def most_confused(matrix: np.ndarray) -> list[int]:
    """Up to thirty topics, those with the largest entries in their row or column."""
    largest = np.nan_to_num(np.fmax(matrix, matrix.T)).max(1)
    return sorted(np.argsort(-largest, kind="stable")[:_MAX_TOPICS].tolist())


def darkest(matrix: np.ndarray) -> float:
    """The entry that gets the darkest colour. With a hundred topics it is far below 1%."""
    return float(np.nanmax(matrix, initial=1e-6))


def _draw_matrix(ax: Axes, matrix: np.ndarray) -> None:
    colors = colormaps["Blues"].with_extremes(bad=style.FAINT)
    image = ax.imshow(matrix, colors, aspect="auto", vmin=0, vmax=darkest(matrix))
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.2, 0.03, 0.6)))
    bar.ax.set_frame_on(False)
    bar.ax.tick_params(labelsize="small")
    style.as_percent(bar.ax.yaxis)
    style.frame(ax)


def _star(ax: Axes, changes: pd.DataFrame, topics: list[int], periods: list[str] | None) -> int:
    changes = changes[changes["period"].isin(periods)] if periods else changes
    rows, columns = (pd.Index(topics).get_indexer(changes[n]) for n in ("source_topic", "topic"))
    is_shown = (rows >= 0) & (columns >= 0)
    ax.plot(columns[is_shown], rows[is_shown], "*", color=style.INK, mec="white", mew=0.6, ms=10)
    return int(is_shown.sum())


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
    for source, topic in (
        _default_pairs(result, changes) if pairs is None else _pairs(result, pairs)
    ):
        entry = estimates.isel(source_topic=source, topic=topic)
        mean, lower, upper = (
            np.where(periods["num_documents"] > 0, entry[name], np.nan)
            for name in ("mean", "lower", "upper")
        )
        flagged = periods["label"].isin(_changed_periods(changes, source, topic)).to_numpy()
        name = f"{style.topic_name(labels, source, 34)}\n→ {style.topic_name(labels, topic, 32)}"
        color, level = style.topic_color(source), float(np.nanmean(mean))
        curves.append(Curve(name, color, mean, lower, upper, flagged=flagged, level=level))
    bands = f"Bands are {100 * prob:g}% intervals." * bool(estimates["upper"].notnull().any())
    notes = [bands, "Dotted lines are means.", _verdict(changes)]
    return draw_curves(ax, fig, TimeAxis(periods), curves, "confusability", notes)


def _pairs(result: "Fit", pairs: Any) -> list[tuple[int, int]]:
    if isinstance(pairs, pd.DataFrame):
        pairs = pairs.filter(["source_topic", "topic"]).to_numpy().tolist()
    table = np.array(list(pairs) if isinstance(pairs, Iterable) else pairs, object)
    if table.shape[-1:] != (2,) or table.ndim > 2:
        raise ValueError(f"pairs must list (source_topic, topic), like [(3, 7)], not {pairs!r}.")
    selection.given_topics(result, table.ravel())
    return list(dict.fromkeys((int(source), int(topic)) for source, topic in table.reshape(-1, 2)))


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
