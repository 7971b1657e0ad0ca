"""Quantities over time, with their bands: a panel each, or together in one axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from pyrotopics.messages import shorten
from pyrotopics.plot import style

BAND_ROOM = 2  # times a curve's peak, past which a band is cut off so as not to flatten it

_MAX_MARKED_PERIODS = 30
_COUNTS_HEIGHT = 0.13  # of an axes that holds the curves as well
_HALF_YEAR = 182  # days
_TITLE_LETTERS_AN_INCH = 14  # of a narrow panel with its ticks


@dataclass(frozen=True)
class Curve:
    """One value for each period, NaN where there is none.

    Attributes:
        group: its place among the curves of the same name, which sets its dashes.
        flagged: the periods to single out with a star.
        level: a value to draw a horizontal line at.
        outer: the lower and upper ends of a wider, paler band.
        is_share: whether its axis starts at zero, and is in per cent.
    """

    name: str
    color: str
    values: np.ndarray
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    group: int = 0
    flagged: np.ndarray | None = None
    level: float | None = None
    outer: np.ndarray | None = None
    is_share: bool = True

    @classmethod
    def of(cls, rows: pd.DataFrame, column: str, name: str, topic: int, **more: Any) -> Self:
        """From a row for each period, with the intervals that every table of estimates has."""
        columns = [column, "lower", "upper", "rerun_lower", "rerun_upper"]
        values, lower, upper, *outer = rows[columns].to_numpy(float).T
        band = np.array(outer) if np.isfinite(outer).any() else None
        return cls(name, style.topic_color(topic), values, lower, upper, outer=band, **more)

    @property
    def everything(self) -> np.ndarray:
        """The values and the ends of the bands."""
        parts = self.values, self.lower, self.upper, self.outer
        return np.concatenate([part.ravel() for part in parts if part is not None])


class TimeAxis:
    """Periods on an axis of real dates. Those in `future` come after the corpus's own."""

    def __init__(self, periods: pd.DataFrame, future: pd.DataFrame | None = None) -> None:
        self.num_past = len(periods)
        table = periods if future is None else pd.concat([periods, future], ignore_index=True)
        self.starts, self.ends = (
            dates.date2num(table[name].to_numpy("datetime64[s]")) for name in ("start", "end")
        )
        self.middles = (self.starts + self.ends) / 2
        self.sizes = table["num_documents"].fillna(0).to_numpy()
        self.partial = table["partial"].eq(True).to_numpy()

    @property
    def note(self) -> str:
        hollow = "A hollow point is a partial period. " if self.partial.any() else ""
        gaps = "" if self.sizes[: self.num_past].all() else "A gap is a period without documents."
        return (hollow + gaps).strip()

    def apply(self, ax: Axes) -> None:
        ax.xaxis_date()
        ax.set_xlim(self.starts[0], self.ends[-1])
        if (self.ends - self.starts).min() >= 2 * _HALF_YEAR:
            ax.xaxis.set_major_locator(_MidYears())
            ax.xaxis.set_major_formatter(lambda day, _: str(dates.num2date(day).year))
        else:
            locator = dates.AutoDateLocator(minticks=2, maxticks=6)
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        if self.num_past < len(self.starts):
            ax.axvspan(self.starts[self.num_past], self.ends[-1], color="#f1f1f1", zorder=0)

    def draw_counts(self, ax: Axes) -> None:
        widths = 0.85 * (self.ends - self.starts)
        ax.bar(self.middles, self.sizes, widths, color="#bbbbbb", linewidth=0)
        ax.set_yticks([self.sizes.max()], [f"{self.sizes.max():,.0f}"])
        ax.set_ylim(0, 1.1 * self.sizes.max())

    def draw(self, ax: Axes, curve: Curve, marker: str) -> None:
        x, values, color = self.middles, curve.values, curve.color
        is_known = np.isfinite(values)
        is_alone = is_known & ~np.r_[False, is_known[:-1]] & ~np.r_[is_known[1:], False]
        if curve.lower is not None and curve.upper is not None:
            ax.fill_between(x, curve.lower, curve.upper, color=color, alpha=0.2, linewidth=0)
            bounds = curve.lower[is_alone], curve.upper[is_alone]
            ax.vlines(x[is_alone], *bounds, color=color, alpha=0.3, linewidth=3)
        if curve.outer is not None:
            ax.fill_between(x, *curve.outer, color=color, alpha=0.1, linewidth=0)
        past, future = slice(self.num_past), slice(self.num_past - 1, None)
        line: dict[str, Any] = {"color": color, "linewidth": 1.4}
        ax.plot(x[past], values[past], style.DASHES[curve.group], label=curve.name, **line)
        if self.num_past < len(x):
            ax.plot(x[future], values[future], "--", **line)
        is_marked = is_alone | (len(x) <= _MAX_MARKED_PERIODS)
        for where, face, size in ((is_marked & ~self.partial, color, 3), (self.partial, "w", 4.5)):
            ax.plot(x[where], values[where], marker, color=color, mfc=face, markersize=size)
        if curve.level is not None:
            ax.axhline(curve.level, color=color, linewidth=0.8, linestyle=":")
        if curve.flagged is not None:
            ax.plot(x[curve.flagged], values[curve.flagged], "*", color=style.INK, markersize=8)


class _MidYears(ticker.Locator):
    """Ticks in the middle of round years, so that a year's point stands above its number."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        first, last = sorted(dates.num2date(day).year for day in axis.get_view_interval())
        most = int(np.clip(axis.get_tick_space(), 3, 9))
        years = ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=True).tick_values(first, last)
        years = years[(years >= first) & (years <= last)].astype(int)
        return dates.date2num((years - 1970).astype("datetime64[Y]")) + _HALF_YEAR


def panels_size(count: int, in_a_column: bool = False) -> tuple[float, float]:
    rows, columns = _grid(count, in_a_column)
    if in_a_column:
        return style.COLUMN_INCHES, 1.5 + 1.0 * rows
    return (6.4, 3.7) if count == 1 else (0.4 + 2.7 * columns, 1.1 + 1.6 * rows)


def _grid(count: int, is_narrow: bool = False) -> tuple[int, int]:
    columns = 2 if count == 4 else min(count, 3 if count <= 12 else 4 if count <= 24 else 5)
    if is_narrow:
        columns = min(columns, 2)
    return math.ceil(count / columns), columns


def _draw_panels(
    fig: FigureBase | None, time: TimeAxis, curves: Sequence[Curve], label: str, notes: list[str]
) -> Any:
    """A panel for each name, and beneath each column the number of documents."""
    names = list(dict.fromkeys(curve.name for curve in curves))
    figure = style.figure_or_new(fig, *panels_size(len(names)))
    is_narrow = style.is_narrow(figure)
    rows, columns = _grid(len(names), is_narrow)
    font = "x-small" if is_narrow else "small"
    letters = int(_TITLE_LETTERS_AN_INCH * style.room(figure) / columns)
    heights = [1] * rows + [0.15 if len(names) == 1 else 0.28]
    grid = figure.add_gridspec(rows + 1, columns, height_ratios=heights)
    for place, name in enumerate(names):
        ax = figure.add_subplot(grid[divmod(place, columns)])
        own = [curve for curve in curves if curve.name == name]
        _draw_together(ax, time, own, [style.MARKERS[curve.group] for curve in own])
        title = shorten(name, letters) if is_narrow else name
        ax.set_title(title, **style.literal(loc="left", pad=4, y=1, size=font))
        ax.xaxis.set_label_coords(0.5, 0)  # with this and `y`, no tick is measured to place them
        ax.set_ylabel(label if place % columns == 0 and not is_narrow else "", size=font)
        ax.tick_params(labelbottom=rows > 2 and place // columns < rows - 1, labelsize=font)
    for column in range(columns):
        ax = figure.add_subplot(grid[rows, column])
        time.apply(ax)
        time.draw_counts(ax)
        style.frame(ax, "bottom")
        ax.tick_params("x", labelsize=font)
        ax.tick_params("y", labelsize="x-small", labelcolor=style.MUTED)
    if is_narrow:
        notes = [f"Each panel shows the {label}.", *notes]
    own_scales = "Each panel has its own scale." if len(names) > 1 else ""
    style.add_note(figure, [*notes, own_scales, "Grey bars count all documents.", time.note])
    return figure


def draw_overlay(
    ax: Axes | None, time: TimeAxis, curves: Sequence[Curve], label: str, notes: list[str]
) -> Axes:
    """All curves in one axes, each named at its end, above the number of documents."""
    ax = style.axes_or_new(ax, 7.5, 4.2)
    names = list(dict.fromkeys(curve.name for curve in curves))
    is_grouped = len(names) < len(curves)
    places = [curve.group if is_grouped else names.index(curve.name) for curve in curves]
    curves = curves if is_grouped else _dash_repeats(curves)
    _draw_together(ax, time, curves, [style.MARKERS[p % len(style.MARKERS)] for p in places])
    bottom, top = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if bottom <= tick <= top])
    ax.set_ylim(top - (top - bottom) / (1 - 1.3 * _COUNTS_HEIGHT), top)
    ax.set_ylabel(label, size="small")
    _name_ends(ax, [curve for curve in curves if curve.group == 0 or not is_grouped])

    counts = ax.inset_axes((0, 0, 1, _COUNTS_HEIGHT), sharex=ax)
    time.draw_counts(counts)
    counts.set_axis_off()
    caption = f" documents (most: {time.sizes.max():,.0f})"
    counts.text(1, 0.1, caption, transform=counts.transAxes, size="x-small", color=style.MUTED)
    style.add_note(ax, [*notes, time.note])
    return ax


def _dash_repeats(curves: Sequence[Curve]) -> list[Curve]:
    """Other dashes for each curve whose colour an earlier one has."""
    colors = [curve.color for curve in curves]
    return [
        replace(curve, group=colors[:place].count(curve.color) % len(style.DASHES))
        for place, curve in enumerate(curves)
    ]


def draw_curves(
    ax: Axes | None, fig: FigureBase | None, *what: Any, groups: Sequence[Any] = ()
) -> Any:
    """Together if there is an `ax`, else in panels. `what` goes to either, after the target."""
    if ax is not None and fig is not None:
        raise ValueError("Pass ax to draw all curves together, or fig for a panel each, not both.")
    target = _draw_panels(fig, *what) if ax is None else draw_overlay(ax, *what)
    style.add_groups(target, groups, "outside upper left" if ax is None else "upper left")
    return target


def _draw_together(ax: Axes, time: TimeAxis, curves: Sequence[Curve], markers: list[str]) -> None:
    time.apply(ax)
    for curve, marker in zip(curves, markers, strict=True):
        time.draw(ax, curve, marker)
    values = np.concatenate([curve.everything for curve in curves])
    room = BAND_ROOM * np.nanmax(np.abs([curve.values for curve in curves]), initial=0)
    ends = 1.06 * np.array([np.nanmin(values, initial=0), np.nanmax(values, initial=0)])
    bottom, top = ends.clip(0, room) if curves[0].is_share else ends.clip(-2 * room, 2 * room)
    style.frame(ax, "bottom", grid="y")
    if curves[0].is_share:
        style.as_percent(ax.yaxis)
    ax.set_ylim(bottom, top if top > bottom else 1)


def _name_ends(ax: Axes, curves: Sequence[Curve]) -> None:
    bottom, top = ax.get_ylim()
    ends = np.array([np.r_[0, curve.values[np.isfinite(curve.values)]][-1] for curve in curves])
    ends = (ends - bottom) / (top - bottom)
    lines = 1 + max(curve.name.count("\n") for curve in curves)
    gap = min(13 * lines / style.size_in_points(ax)[1], 1 / len(curves))
    for curve, end, height in zip(curves, ends, _apart(ends, gap), strict=True):
        leader = {"arrowstyle": "-", "color": curve.color, "relpos": (0, 0.5), "shrinkB": 0}
        leader["linestyle"] = style.DASHES[curve.group]
        options = style.literal(va="center", arrowprops=leader)
        ax.annotate(curve.name, (1, end), (1.04, height), "axes fraction", **options)


def _apart(heights: np.ndarray, gap: float) -> np.ndarray:
    """Heights in the same order that are at least `gap` apart, and at most 1."""
    order, steps = np.argsort(heights), gap * np.arange(len(heights))
    moved = np.maximum.accumulate(heights[order] - steps).clip(max=1 - steps[-1]) + steps
    return moved[np.argsort(order)]
