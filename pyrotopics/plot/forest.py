"""Estimates with their intervals, a row for each topic."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from pyrotopics.plot import style

_KEY_MARGIN = 4  # points


def size(num_topics: int, num_groups: int = 1) -> tuple[float, float]:
    return 7.5, 1.5 + (num_topics + 1) * (0.1 + 0.11 * num_groups)


def draw(
    ax: Axes | None,
    labels: list[str],
    order: list[int],
    tables: list[pd.DataFrame],
    column: str,
    caption: str,
    groups: list[str],
) -> Axes:
    """Draw `column` of each table for the topics in `order`. `groups` names several tables."""
    ax = style.axes_or_new(ax, *size(len(order), len(tables)))
    parts = [table.set_index("topic").loc[order] for table in tables]
    offsets = 0.8 * ((np.arange(len(parts)) + 0.5) / len(parts) - 0.5)
    colors, rows = [style.topic_color(topic) for topic in order], np.arange(len(order))
    has_reruns = any(part["rerun_lower"].notna().any() for part in parts)
    for place, (part, offset) in enumerate(zip(parts, offsets, strict=True)):
        ax.hlines(rows + offset, part["lower"], part["upper"], colors=colors, linewidth=2)
        if has_reruns:
            bounds = part["rerun_lower"], part["rerun_upper"]
            ax.hlines(rows + offset, *bounds, colors=colors, linewidth=0.7)
        is_sure = part["robust"] if has_reruns else part["verdict"] != "unclear"
        for row, color, value, sure, verdict in zip(
            rows, colors, part[column], is_sure, part["verdict"], strict=True
        ):
            look = _look("robust" if sure else "unclear" if verdict == "unclear" else "less sure")
            marker = "o" if verdict == "unclear" else "^" if value > 0 else "v"
            marker = style.MARKERS[place % len(style.MARKERS)] if groups else marker
            ax.plot(value, row + offset, marker, color=color, zorder=3, **look)
    thin = "\nThe thin line also allows for the topics coming out otherwise." * has_reruns
    ax.set_xlabel(caption.strip() + thin, **style.literal())
    kinds = ["robust", "less sure", "unclear"] if has_reruns else ["clear", "unclear"]
    _label(ax, [style.topic_name(labels, topic) for topic in order], groups, kinds)
    return ax


def _look(kind: str) -> dict[str, Any]:
    fills = {"less sure": {"fillstyle": "left", "mfcalt": "white"}, "unclear": {"mfc": "white"}}
    return {"markersize": 6, "linestyle": "", **fills.get(kind, {})}


def _label(ax: Axes, names: list[str], groups: list[str], kinds: list[str]) -> None:
    style.frame(ax, "bottom", grid="both")
    ax.axvline(0, color=style.MUTED, linewidth=0.8, zorder=1)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{100 * x:+.4g}" if x else "0"))
    ax.tick_params(labeltop=len(names) > 30)
    height = style.size_in_points(ax)[1]
    row_height = max(height - _add_key(ax, groups, kinds), height / 3) / len(names)
    font = "small" if row_height > 9 else row_height
    ax.set_yticks(range(len(names)), names, **style.literal(size=font))
    ax.set_ylim(height / row_height - 0.4, -0.6)


def _add_key(ax: Axes, groups: list[str], kinds: list[str]) -> float:
    """Returns its height in points, which must be kept free at the bottom."""
    markers = [style.MARKERS[place % len(style.MARKERS)] for place in range(len(groups))]
    entries = [
        *((m, "robust") for m in markers),
        *(("o" if groups or kind == "unclear" else "^", kind) for kind in kinds),
    ]
    handles = [Line2D([], [], color=style.INK, marker=m, **_look(kind)) for m, kind in entries]
    layout = {"loc": "lower right", "ncols": 2 if groups else 3, "handletextpad": 0.1}
    key = style.add_legend(ax, handles, [*groups, *kinds], **layout)
    key.set_frame_on(True)  # or its markers would pass for data
    return 72 * key.get_window_extent().height / ax.figure.dpi + _KEY_MARGIN
