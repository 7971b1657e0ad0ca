"""What rose and what fell, and how two groups differ."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import false_discovery_control

from pyrotopics.analysis.prevalence import (
    Prevalence,
    Shares,
    by_period_and_topic,
    group_rows,
    with_groups,
)
from pyrotopics.checks import check_choice, check_positive
from pyrotopics.corpus import Corpus


def span(corpus: Corpus, start: Any, end: Any) -> np.ndarray:
    """The numbers of the periods from `start` to `end` that hold documents."""
    if not corpus.timeline.dated:
        raise ValueError("A change needs dated documents. Give the corpus times, and fit again.")
    first = 0 if start is None else corpus.timeline.find(start)
    last = len(corpus.timeline) - 1 if end is None else corpus.timeline.find(end)
    filled = np.unique(corpus.period_index)
    periods = filled[(filled >= first) & (filled <= last)]
    if len(periods) < 2:
        labels = corpus.timeline.labels
        raise ValueError(
            f"A change needs two periods with documents, but from {labels[first]} to "
            f"{labels[last]} there are {len(periods)}. Put start before end, or give the corpus "
            "a shorter period."
        )
    return periods


def line_ends(corpus: Corpus, periods: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """c such that `c @ shares[periods]` is the fitted line at the first and at the last of them.

    A period of n documents weighs n / (n + the mean n). Thin periods thus count for little, while
    the fullest ones cannot take the line over.
    """
    table = corpus.timeline.table()
    edges = np.stack([table[name].to_numpy("datetime64[s]") for name in ("start", "end")])
    time = edges.astype(np.int64).mean(0)[periods]
    weights = sizes[periods] / (sizes[periods] + sizes[periods].mean())
    centred = time - np.average(time, weights=weights)
    slope = weights * centred / (weights @ centred**2)
    return weights / weights.sum() + np.outer(centred[[0, -1]], slope)


def trends_table(
    prevalence: Prevalence, periods: np.ndarray, prob: float, by: Hashable | None
) -> pd.DataFrame:
    corpus = prevalence.corpus

    def line(rows: np.ndarray | None) -> pd.DataFrame:
        shares = prevalence.of(rows)
        return _line(corpus, shares, periods).assign(num_documents=shares.sizes[periods].sum())

    if by is None:
        table = line(None)
    else:
        table = with_groups({name: line(rows) for name, rows in group_rows(corpus, by).items()})
    return _judge(table, "change", prob, "prob_rise", ("rising", "falling"))


def difference_table(
    prevalence: Prevalence, by: Hashable, first: Any, second: Any, of: str, prob: float
) -> pd.DataFrame:
    check_choice("of", of, ("prevalence", "trends"))
    corpus = prevalence.corpus
    groups = group_rows(corpus, by)
    for name in (first, second):
        check_choice(f"A group of {by!r}", name, groups)
    if first == second:
        raise ValueError(f"Name two different groups, not {first!r} twice.")
    one, other = prevalence.of(groups[first]), prevalence.of(groups[second])
    gap = Shares(
        sizes=one.sizes * other.sizes / (one.sizes + other.sizes).clip(min=1),
        share=one.share - other.share,
        centre=one.share - other.share,
        variance=one.error + other.error,
        deviations=one.deviations - other.deviations,
    )
    if of == "trends":
        table = _line(corpus, gap, np.arange(len(gap.sizes)), least=-1).rename(
            columns={"change": "difference"}
        )
    else:
        sd = np.sqrt(gap.total_variance)
        table = by_period_and_topic(corpus.timeline.labels, difference=gap.share, sd=sd)
    most = 2 if of == "trends" else 1
    return _judge(table, "difference", prob, "prob_higher", ("higher", "lower"), most)


def _line(corpus: Corpus, shares: Shares, periods: np.ndarray, least: float = 0) -> pd.DataFrame:
    """Each topic's change and its sd, over those of `periods` that this group has documents in.

    The line stops at `least` and at 1. Where that shortens a change, its sd shrinks with it.
    """
    periods = periods[shares.sizes[periods] > 0]
    table = pd.DataFrame({"topic": np.arange(shares.share.shape[1])})
    if len(periods) < 2:
        return table.assign(change=np.nan, sd=np.nan, start=None, end=None)
    ends = line_ends(corpus, periods, shares.sizes)
    contrast, (first, last) = ends[1] - ends[0], ends @ shares.share[periods]
    change = last.clip(least, 1) - first.clip(least, 1)
    kept = np.divide(change, last - first, out=np.ones_like(change), where=last != first)
    common = (contrast @ shares.deviations[:, periods]).var(0)
    variance = contrast**2 @ shares.error[periods] + common
    labels = corpus.timeline.labels
    return table.assign(
        change=change,
        sd=kept * np.sqrt(variance),
        start=labels[periods[0]],
        end=labels[periods[-1]],
    )


def _judge(
    table: pd.DataFrame,
    column: str,
    prob: float,
    chance: str,
    verdicts: tuple[str, str],
    most: float = 1,
) -> pd.DataFrame:
    """Replace "sd" by an interval within ±`most`, the chance of being above zero, and a verdict.

    Verdicts keep the false discovery rate over all rows at `1 - prob` (Benjamini and Hochberg).
    """
    check_positive("prob", prob, below=1)
    estimate, sd = table[column].to_numpy(), table.pop("sd").to_numpy().clip(min=1e-12)
    half_width, is_known = ndtri((1 + prob) / 2) * sd, np.isfinite(estimate)
    is_clear = np.zeros(len(table), bool)
    p_values = 2 * ndtr(-np.abs(estimate / sd)[is_known])
    is_clear[is_known] = false_discovery_control(p_values) <= 1 - prob
    added = {
        "lower": (estimate - half_width).clip(-most, most),
        "upper": (estimate + half_width).clip(-most, most),
        chance: ndtr(estimate / sd),
        "verdict": np.where(is_clear, np.where(estimate > 0, *verdicts), "unclear"),
    }
    for name, values in reversed(added.items()):
        table.insert(table.columns.get_loc(column) + 1, name, values)
    return table
