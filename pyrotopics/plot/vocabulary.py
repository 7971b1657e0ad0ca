"""Words: those of each topic, those of one topic by period, and chosen ones over time."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyrotopics.messages import shorten
from pyrotopics.plot import selection, style
from pyrotopics.plot.curves import Curve, TimeAxis, draw_overlay
from pyrotopics.study import filled_periods

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_MAX_PERIODS = 7
_LONGEST_WORD = 17
_LETTERS_AN_INCH = 14  # of a narrow figure, which leaves a quarter of it for the bars


def top_words(
    result: "Fit",
    topic: int | None = None,
    *,
    n: int = 8,
    periods: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A topic's `n` most probable words in each period. Without `topic`, a row for every topic.

    If the model's topics do not change, these are the words that each period's documents drew
    most from the topic. `Fit.words_by_period` gives the numbers.

    Args:
        periods: labels, years or dates. By default up to seven of those that use the topic.
    """
    selection.check_fit(result)
    if topic is None:
        if periods is not None:
            raise ValueError("periods goes with one topic. Name it, as in top_words(result, 3).")
        return _overview(result, n, ax)
    topic = selection.given_topic(result, topic)
    asked = None if periods is None else selection.given_periods(result, periods)
    table = result.words_by_period(n, asked).query(f"topic == {topic}")
    if table.empty:
        raise ValueError(f"No document of these periods uses topic {topic}, so it has no words.")
    used = selection.well_used(table)
    shown = asked or selection.spread(used, _MAX_PERIODS)
    table = selection.with_newcomers(table[table["period"].isin(shown)])

    ax = style.axes_or_new(ax, max(1.3 * len(shown), 4), 1.1 + 0.24 * table["rank"].max())
    _draw_columns(ax, table, shown, style.topic_color(topic))
    style.title_topic(ax, topic, result.labels)
    thin = len(filled_periods(result)) - len(used)
    notes = [
        f"Bars show probability in the topic; the longest is {table['probability'].max():.1%}.",
        "A bold word is new to the list." if table["new"].any() else "",
        "No document of the period uses a word in brackets." if table["unseen"].any() else "",
        "No document uses the topic in an empty column." if {*shown} - {*table["period"]} else "",
    ]
    if not asked and len(shown) < len(used) + thin:
        notes.append(f"These are {len(shown)} of {len(used) + thin} periods.")
        notes.append(f"In {thin} of the others too few documents use the topic." if thin else "")
    style.add_note(ax, notes)
    return ax


def _draw_columns(ax: Axes, table: pd.DataFrame, periods: list[str], color: str) -> None:
    columns = pd.Index(periods).get_indexer(table["period"])
    lengths = 0.94 * table["probability"] / table["probability"].max()
    ax.barh(table["rank"], lengths, 0.82, columns, color=color, alpha=0.25, linewidth=0)
    for column, row in zip(columns, table.itertuples(), strict=True):
        word = shorten(row.word, _LONGEST_WORD)
        options = style.literal(va="center", weight="bold" if row.new else "normal")
        ax.text(column + 0.02, row.rank, f"({word})" if row.unseen else word, **options)
    for column, period in enumerate(periods):
        heading = period.replace(" to ", " to\n")
        ax.text(column + 0.02, 0.3, heading, size="small", color=style.MUTED, va="bottom")
    ax.set(xlim=(0, len(periods)), ylim=(table["rank"].max() + 0.6, -0.6), xticks=[], yticks=[])
    style.frame(ax)


def overview_size(num_topics: int) -> tuple[float, float]:
    return 8.5, 0.7 + 0.22 * num_topics


def _overview(result: "Fit", n: int, ax: Axes | None) -> Axes:
    lists = result.top_words(n).groupby("topic")["word"].agg(", ".join)
    for topic, name in result.details.names.items():
        if not set(name.split(", ")) <= set(result.corpus.vocabulary) or ", " not in name:
            lists[topic] = f"{name} ({lists[topic]})"
    shares = result.doc_topics().mean()
    ax = style.axes_or_new(ax, *overview_size(len(lists)))
    colors = [style.topic_color(topic) for topic in lists.index]
    ax.barh(lists.index, shares, 0.7, color=colors)
    letters, font = 85, "small"
    if style.is_narrow(ax):
        letters, font = int(_LETTERS_AN_INCH * style.room(ax)), "x-small"
    names = [shorten(f"{topic}: {words}", letters) for topic, words in lists.items()]
    style.frame(ax, "bottom", grid="x")
    ax.set_yticks(lists.index, names, **style.literal(size=font))
    ax.yaxis.tick_right()
    ax.tick_params(right=False)
    ax.set_ylim(len(lists) - 0.4, -0.6)
    ax.invert_xaxis()
    style.as_percent(ax.xaxis)
    if style.is_narrow(ax):
        ax.locator_params("x", nbins=2)
        ax.tick_params("x", labelsize=font)
    ax.set_xlabel("share of documents", size=font, loc="left" if style.is_narrow(ax) else None)
    return ax


def words(
    result: "Fit", words: str | Iterable[str], topic: int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Chosen words over time: their part of all tokens, or of those of one `topic`.

    `Fit.word_history` gives the numbers.
    """
    selection.check_over_time(result)
    chosen = selection.listed("words", words)
    topic = None if topic is None else selection.given_topic(result, topic)
    rates = result.word_history(chosen, topic)["rate"].to_numpy().reshape(-1, len(chosen))
    curves = [
        Curve(shorten(word, 30), style.topic_color(place), rates[:, place])
        for place, word in enumerate(chosen)
    ]
    label = "share of all tokens" if topic is None else "share of the topic's tokens"
    is_unused = np.isnan(rates[result.corpus.periods["num_documents"] > 0]).any()
    notes = ["A curve stops where no document uses the topic."] if is_unused else []
    ax = draw_overlay(ax, TimeAxis(result.corpus.periods), curves, label, notes)
    if topic is not None:
        style.title_topic(ax, topic, result.labels)
    return ax
