"""Heat maps of what passes from each topic to each other one."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from pyrotopics.plot import style

_MAX_TOPICS = 30


def off_diagonal(matrix: np.ndarray) -> np.ndarray:
    return np.where(np.eye(len(matrix)), np.nan, matrix)


def largest_topics(matrix: np.ndarray) -> list[int]:
    """Up to thirty topics, those with the largest entries in their row or column."""
    largest = np.nan_to_num(np.fmax(matrix, matrix.T)).max(1)
    return sorted(np.argsort(-largest, kind="stable")[:_MAX_TOPICS].tolist())


def darkest(matrix: np.ndarray) -> float:
    """The entry that gets the darkest colour. With a hundred topics it is far below 1%."""
    return float(np.nanmax(matrix, initial=1e-6))


def draw(
    ax: Axes | None, matrix: np.ndarray, topics: list[int], labels: list[str], title: str
) -> Axes:
    """The rows and columns of these topics. An entry below zero is as pale as zero."""
    side, shown = 0.22 * max(len(topics), 12), matrix[np.ix_(topics, topics)]
    ax = style.axes_or_new(ax, side + 3.6, side + 1.3)
    colors = colormaps["Blues"].with_extremes(bad=style.FAINT)
    image = ax.imshow(shown, colors, aspect="auto", vmin=0, vmax=darkest(shown))
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.2, 0.03, 0.6)))
    bar.ax.set_frame_on(False)
    bar.ax.tick_params(labelsize="small")
    style.as_percent(bar.ax.yaxis)
    style.frame(ax)
    names = [style.topic_name(topic, labels[topic], 34) for topic in topics]
    ax.set_yticks(range(len(topics)), names, **style.literal())
    ax.set_xticks(range(len(topics)), map(str, topics), size="x-small")
    part = f", {len(topics)} of {len(labels)} topics" if len(topics) < len(labels) else ""
    ax.set_title(title + part, loc="left", size="medium")
    return ax


def mark(ax: Axes, topics: list[int], rows: Any, columns: Any, marker: str, **look: Any) -> int:
    """Mark the entries of these pairs of topics, and return how many of them are shown."""
    shown = [(r, c) for r, c in zip(rows, columns, strict=True) if r in topics and c in topics]
    x, y = ([topics.index(pair[side]) for pair in shown] for side in (1, 0))
    look = {"color": style.INK, "mec": "white", "mew": 0.6, **look}
    ax.plot(x, y, marker, **look)
    return len(shown)
