"""Estimates with their intervals, a row for each topic or word."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from pyrotopics import wording
from pyrotopics.plot import style

_KEY_MARGIN = 4  # points
_FILLS = {
    wording.ROBUST: {},
    wording.NOT_ROBUST: {"fillstyle": "left", "mfcalt": "white"},
    wording.UNCLEAR: {"mfc": "white"},
}


def size(num_rows: int, num_groups: int = 1, has_remarks: bool = False) -> tuple[float, float]:
    return 10 if has_remarks else 7.5, 1.7 + (num_rows + 1) * (0.1 + 0.11 * num_groups)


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
    remarks: tuple[str, list[str]] | None = None,
) -> Axes:
    """Draw `column` of each table, whose rows have these `names`.

    Args:
        groups: the names of several tables.
        remarks: a heading, and a text for the right of each row.
    """
    ax = style.axes_or_new(ax, *size(len(names), len(tables), bool(remarks)))
    offsets = 0.8 * ((np.arange(len(tables)) + 0.5) / len(tables) - 0.5)
    has_reruns = any(table["rerun_lower"].notna().any() for table in tables)
    for place, (table, offset) in enumerate(zip(tables, offsets, strict=True)):
        marker = style.MARKERS[place % len(style.MARKERS)] if groups else None
        _draw_rows(ax, table, column, offset + np.arange(len(names)), marker)
    thin = "The thin line also allows for the topics coming out otherwise." if has_reruns else ""
    lines = [caption.strip(), thin, wording.clustering(*tables)]
    ax.set_xlabel("\n".join(filter(None, lines)), **style.literal())
    font = _label(ax, names, groups)
    if remarks:
        heading, texts = remarks
        by_row = ax.get_yaxis_transform()
        ax.text(1.02, 1.0, heading, **style.literal(weight="bold", transform=ax.transAxes))
        for row, text in enumerate(texts):
            ax.text(1.02, row, text, **style.literal(size=font, va="center", transform=by_row))
    return ax


def _draw_rows(
    ax: Axes, table: pd.DataFrame, column: str, heights: np.ndarray, marker: str | None
) -> None:
    colors = [style.topic_color(topic) for topic in table["topic"]]
    ax.hlines(heights, table["lower"], table["upper"], colors=colors, linewidth=2)
    ax.hlines(heights, table["rerun_lower"], table["rerun_upper"], colors=colors, linewidth=0.7)
    for height, color, row in zip(heights, colors, table.itertuples(), strict=True):
        value, standing = getattr(row, column), wording.standing(row.verdict, row.robust)
        arrow = "o" if standing == wording.UNCLEAR else "^" if value > 0 else "v"
        ax.plot(value, height, marker or arrow, color=color, zorder=3, **_look(standing))


def _look(standing: str) -> dict[str, Any]:
    return {"markersize": 7, "linestyle": "", **_FILLS[standing]}


def _label(ax: Axes, names: list[str], groups: Sequence[str]) -> str | float:
    """Returns the size of font for which the rows have room."""
    style.frame(ax, "bottom", grid="both")
    ax.axvline(0, color=style.MUTED, linewidth=0.8, zorder=1)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{100 * x:+.4g}" if x else "0"))
    ax.tick_params(labeltop=len(names) > 30)
    height = style.size_in_points(ax)[1]
    row_height = max(height - _add_key(ax, groups), height / 3) / max(len(names), 1)
    font = "small" if row_height > 9 else row_height
    ax.set_yticks(range(len(names)), names, **style.literal(size=font))
    ax.set_ylim(height / row_height - 0.4, -0.6)
    return font


def _add_key(ax: Axes, groups: Sequence[str]) -> float:
    """Returns its height in points, which must be kept free at the bottom."""
    markers = [style.MARKERS[place % len(style.MARKERS)] for place in range(len(groups))]
    entries = [
        *((marker, wording.ROBUST) for marker in markers),
        *(("o" if groups or kind == wording.UNCLEAR else "^", kind) for kind in _FILLS),
    ]
    handles = [Line2D([], [], color=style.INK, marker=m, **_look(kind)) for m, kind in entries]
    layout = {"loc": "lower right", "ncols": 2 if groups else 3, "handletextpad": 0.1}
    key = style.add_legend(ax, handles, [*groups, *_FILLS], **layout)
    key.set_frame_on(True)  # or its markers would pass for data
    return 72 * key.get_window_extent().height / ax.figure.dpi + _KEY_MARGIN
