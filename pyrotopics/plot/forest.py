"""Estimates with their intervals, a row for each topic or word."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pyrotopics import wording
from pyrotopics.messages import shorten
from pyrotopics.plot import style

_KEY_MARGIN = 4  # points
_NAME_LETTERS_AN_INCH = 7  # of a narrow figure, of which the names then take two fifths
_CAPTION_POINTS = 90  # that the caption, the ticks and the heading of a narrow figure take
_BRIEF_INCHES = 0.8  # that the brief remarks take
_COURSES = {"rose": "^", "fell": "v", wording.UNCLEAR: "o"}
_FILLS = {
    wording.ROBUST: {},
    wording.NOT_ROBUST: {"fillstyle": "left", "mfcalt": "white"},
    wording.UNCLEAR: {"mfc": "white"},
}


class Remarks(NamedTuple):
    """A heading, and then a text for the right of each row. A narrow figure has the brief ones."""

    full: list[str]
    brief: list[str]


def size(num_rows: int, num_groups: int = 1, has_remarks: bool = False) -> tuple[float, float]:
    return 10 if has_remarks else 7.5, 1.7 + (num_rows + 1) * (0.1 + 0.11 * num_groups)


def column_size(num_rows: int) -> tuple[float, float]:
    return style.COLUMN_INCHES, 1.9 + 0.15 * num_rows


def by_topic(
    ax: Axes | None,
    order: list[int],
    tables: list[pd.DataFrame],
    column: str,
    caption: str,
    **options: Any,
) -> Axes:
    """`draw` for the topics in `order`, from tables with a row for each topic."""
    parts = [table.set_index("topic", drop=False).loc[order] for table in tables]
    names = [style.topic_name(row.topic, row.label) for row in parts[0].itertuples()]
    return draw(ax, names, parts, column, caption, **options)


def draw(
    ax: Axes | None,
    names: list[str],
    tables: list[pd.DataFrame],
    column: str,
    caption: str,
    *,
    groups: Sequence[str] = (),
    remarks: Remarks | None = None,
) -> Axes:
    """Draw `column` of each table, whose rows have these `names`.

    Args:
        groups: the names of several tables.
    """
    ax = style.axes_or_new(ax, *size(len(names), len(tables), bool(remarks)))
    offsets = 0.8 * ((np.arange(len(tables)) + 0.5) / len(tables) - 0.5)
    has_reruns = any(table["rerun_lower"].notna().any() for table in tables)
    for place, (table, offset) in enumerate(zip(tables, offsets, strict=True)):
        marker = style.MARKERS[place % len(style.MARKERS)] if groups else None
        _draw_rows(ax, table, column, offset + np.arange(len(names)), marker)
    style.frame(ax, "bottom", grid="both")
    ax.axvline(0, color=style.MUTED, linewidth=0.8, zorder=1)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{100 * x:+.4g}" if x else "0"))
    ax.tick_params(labeltop=len(names) > 30)
    thin = "The thin line also allows for the topics coming out otherwise." if has_reruns else ""
    is_untested = any((table[column].notna() & table["lower"].isna()).any() for table in tables)
    cross = "A cross was not tested, as it has too few independent units." if is_untested else ""
    lines = [*caption.strip().splitlines(), cross, thin, wording.clustering(*tables)]
    style.now_and_after_resizing(ax, _Text(ax, names, lines, groups, remarks).arrange)
    return ax


@dataclass
class _Text:
    """All the text around the rows, which is shorter where the figure is narrow."""

    ax: Axes
    names: list[str]
    caption: list[str]
    groups: Sequence[str]
    remarks: Remarks | None
    written: list[Text] = field(default_factory=list)
    label: str = ""

    def arrange(self) -> None:
        ax, is_narrow = self.ax, style.is_narrow(self.ax)
        names, font = self.names, "small"
        if is_narrow:
            letters = int(_NAME_LETTERS_AN_INCH * style.room(ax))
            names, font = [shorten(name, letters) for name in names], "x-small"
        ax.tick_params("x", labelsize=font)
        ax.xaxis.set_major_locator(MaxNLocator(3 if is_narrow else "auto", steps=[1, 2, 5, 10]))
        self._write_caption(is_narrow)

        height = style.size_in_points(ax)[1]
        if is_narrow:  # the layout has yet to make room for the long caption
            figure = 72 * ax.figure.bbox.height / ax.figure.dpi
            height = min(height, max(figure - _CAPTION_POINTS, height / 2))
        row_height = max(height - _add_key(ax, self.groups), height / 3) / max(len(names), 1)
        size = min(FontProperties(size=font).get_size_in_points(), row_height)
        ax.set_yticks(range(len(names)), names, **style.literal(size=size))
        ax.set_ylim(height / row_height - 0.4, -0.6)
        if self.remarks:
            self._write_remarks(self.remarks, is_narrow, size)

    def _write_caption(self, is_narrow: bool) -> None:
        if self.label and self.ax.get_xlabel() != self.label:  # the user has written another
            return
        if is_narrow:  # centred on the axes, it would run past the edge
            inches = style.room(self.ax) - (_BRIEF_INCHES if self.remarks else 0)
            sentences = " ".join(self.caption).replace(") ", "). ")
            self.label = style.wrapped([sentences], inches)
            self.ax.set_xlabel(self.label, loc="right", **style.literal(size="x-small", ma="left"))
        else:
            self.label = "\n".join(filter(None, self.caption))
            self.ax.set_xlabel(self.label, loc="center", **style.literal(ma="center"))

    def _write_remarks(self, remarks: Remarks, is_narrow: bool, size: float) -> None:
        for text in self.written:
            text.remove()
        ax = self.ax
        heading, *texts = remarks.brief if is_narrow else remarks.full
        look = style.literal(weight="bold")
        if is_narrow:  # a PDF takes long to embed a second font
            look = style.literal(size=size, color=style.MUTED)
        self.written = [ax.text(1.02, 1.0, heading, transform=ax.transAxes, **look)]
        look = style.literal(size=size, va="center", transform=ax.get_yaxis_transform())
        self.written += [ax.text(1.02, row, text, **look) for row, text in enumerate(texts)]


def _draw_rows(
    ax: Axes, table: pd.DataFrame, column: str, heights: np.ndarray, marker: str | None
) -> None:
    colors = [style.topic_color(topic) for topic in table["topic"]]
    ax.hlines(heights, table["lower"], table["upper"], colors=colors, linewidth=2)
    ax.hlines(heights, table["rerun_lower"], table["rerun_upper"], colors=colors, linewidth=0.7)
    for height, color, row in zip(heights, colors, table.itertuples(), strict=True):
        value = getattr(row, column)
        shape, standing = _mark(row, value)
        if pd.isna(row.lower):
            ax.plot(value, height, "x", color=color, zorder=3)
        else:
            ax.plot(value, height, marker or shape, color=color, zorder=3, **_look(standing))


def _mark(row: Any, value: float) -> tuple[str, str]:
    """A row's marker and standing. A trend is marked by its course, which the report leads with."""
    if hasattr(row, "course"):
        return _COURSES.get(row.course, "D"), wording.standing(row.course, row.course_robust)
    standing = wording.standing(row.verdict, row.robust)
    if standing == wording.UNCLEAR:
        return "o", standing
    return "^" if value > 0 else "v", standing


def _look(standing: str) -> dict[str, Any]:
    return {"markersize": 7, "linestyle": "", **_FILLS[standing]}


def _add_key(ax: Axes, groups: Sequence[str]) -> float:
    """Returns its height in points, which must be kept free at the bottom."""
    markers = [style.MARKERS[place % len(style.MARKERS)] for place in range(len(groups))]
    entries = [
        *((marker, wording.ROBUST) for marker in markers),
        *(("o" if groups or kind == wording.UNCLEAR else "^", kind) for kind in _FILLS),
    ]
    handles = [Line2D([], [], color=style.INK, marker=m, **_look(kind)) for m, kind in entries]
    columns = 1 if style.is_narrow(ax) else 2 if groups else 3
    layout = {"loc": "lower right", "ncols": columns, "handletextpad": 0.1}
    key = style.add_legend(ax, handles, [*groups, *_FILLS], **layout)
    key.set_in_layout(False)  # it lies within the figure, whatever the width of the axes
    key.set_frame_on(True)  # or its markers would pass for data
    return 72 * key.get_window_extent().height / ax.figure.dpi + _KEY_MARGIN
