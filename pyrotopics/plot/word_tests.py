"""Words that changed, that differ between groups, and that emerged, with their intervals."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyrotopics import wording
from pyrotopics.messages import shorten
from pyrotopics.plot import forest, selection, style

if TYPE_CHECKING:
    from pyrotopics.result import Fit


def word_changes(
    result: "Fit",
    topic: int | None = None,
    start: Any = None,
    end: Any = None,
    n: int = 10,
    *,
    prob: float = 0.9,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The `n` words that rose and the `n` that fell in a topic, or by default in any topic.

    The arguments are those of `Fit.word_changes`.
    """
    selection.check_over_time(result)
    table = result.word_changes(topic, start, end, n, prob=prob, weight=weight, cluster=cluster)
    windows = table[["early_start", "early_end", "late_start", "late_end"]].drop_duplicates()
    heading = "early → late"  # a topic that is absent early or late has windows of its own
    if len(windows) == 1:
        ends = windows.iloc[0].tolist()
        heading = f"{wording.span(*ends[:2])} → {wording.span(*ends[2:])}"
    caption = "change in a word's part of the topic's tokens"
    columns = "change", "before", "after"
    return _draw(result, table, topic, n, columns, heading, caption, prob, ax)


def word_differences(
    result: "Fit",
    by: Hashable,
    first: Any,
    second: Any,
    *,
    topic: int | None = None,
    n: int = 10,
    prob: float = 0.9,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The `n` words that each of two groups prefers in a topic, or by default in any topic.

    The arguments are those of `Fit.word_differences`.
    """
    selection.check_fit(result)
    table = result.word_differences(
        by, first, second, topic=topic, n=n, prob=prob, weight=weight, cluster=cluster
    )
    names = shorten(first, 20), shorten(second, 20)
    caption = "a word's part of the topic's tokens: {} less {}".format(*names)
    columns = "difference", "first_rate", "second_rate"
    return _draw(result, table, topic, n, columns, " vs ".join(names), caption, prob, ax)


def emerging(
    result: "Fit",
    window: int | None = None,
    n: int = 20,
    *,
    prob: float = 0.9,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The words that rose most clearly in the last `window` periods, as in `Fit.emerging`."""
    selection.check_over_time(result)
    table = result.emerging(window, n, prob=prob, weight=weight, cluster=cluster)
    caption = "rise in the part of the documents that use a word"
    columns = "change", "before", "after"
    return _draw(result, table, None, n, columns, "before → lately", caption, prob, ax)


def _draw(
    result: "Fit",
    table: pd.DataFrame,
    topic: int | None,
    most: int | None,
    columns: tuple[str, str, str],
    heading: str,
    caption: str,
    prob: float,
    ax: Axes | None,
) -> Axes:
    """The `most` strongest rows each way of the first of the `columns`, beside the other two."""
    column, *rates = columns
    num_tested = np.atleast_1d(table.attrs["num_tested"])  # by topic, or in all
    was_tested = (
        num_tested.any() if topic is None else num_tested[selection.given_topic(result, topic)]
    )
    table = selection.strongest(table, column)
    table = table.groupby(table[column] > 0).head(most or len(table))
    table = table.sort_values(column, ascending=False)
    names = [shorten(word, 24) for word in table["word"]]
    if topic is None:
        topics = [style.topic_name(row.topic, row.label, 22) for row in table.itertuples()]
        names = [f"{name} ({own})" for name, own in zip(names, topics, strict=True)]
    sign = " → " if column == "change" else " vs "
    remarks = [sign.join(map(wording.rate, pair)) for pair in table[rates].to_numpy()]
    caption += f"\n(percentage points, {100 * prob:g}% interval)"
    beside = forest.Remarks(full=[heading, *remarks], brief=["rates", *remarks])
    ax = forest.draw(ax, names, [table], column, caption, remarks=beside)
    if table.empty:
        text = "No word is clear." if was_tested else "No word could be tested."
        ax.text(0.5, 0.7, text, ha="center", transform=ax.transAxes)
        ax.set_xticks([])
    if topic is not None:
        style.title_topic(ax, selection.given_topic(result, topic), result.labels)
    return ax
