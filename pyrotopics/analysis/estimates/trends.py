"""What rose and what fell, and how groups and times differ."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pyrotopics.analysis.estimates import course
from pyrotopics.analysis.estimates.contrasts import Contrast, Estimator
from pyrotopics.analysis.estimates.estimate import RERUN_COLUMNS, Estimate, judged, moved_last
from pyrotopics.analysis.estimates.groups import by_period_and_topic, group_rows, with_groups
from pyrotopics.analysis.estimates.prevalence import Shares
from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.time.times import parse_time
from pyrotopics.messages import warn

TREND_COLUMNS = ["first_share", "last_share", "peak", "course", "course_robust"]

_COURSES = {"rising": "rose", "falling": "fell", "unclear": "unclear"}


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
    edges = corpus.timeline.edges.astype(np.int64)
    time = (edges[periods] + edges[periods + 1]) / 2
    weights = sizes[periods] / (sizes[periods] + sizes[periods].mean())
    centred = time - np.average(time, weights=weights)
    slope = weights * centred / (weights @ centred**2)
    return weights / weights.sum() + np.outer(centred[[0, -1]], slope)


def prevalence_table(estimator: Estimator, by: Hashable | None, labels: list[str]) -> pd.DataFrame:
    groups, periods = estimator.prevalence.by(by), estimator.corpus.timeline.labels
    estimates = estimator.all_of([Contrast.each_period(shares) for shares in groups.values()])
    prob, tables = estimator.prob, []
    for shares, estimate in zip(groups.values(), estimates, strict=True):
        # The Beta distribution gets the variance that makes a normal interval as wide as the t's.
        plain, rerun = (
            (half_width / ndtri((1 + prob) / 2)) ** 2
            for half_width in (estimate.half_width(prob), estimate.rerun_half_width(prob))
        )
        own = plain if estimator.is_clustered else shares.total_variance
        lower, upper = shares.interval(own, prob)
        rerun_lower, rerun_upper = shares.interval(own + rerun - plain, prob)
        columns = {"share": shares.share, "lower": lower, "upper": upper}
        table = by_period_and_topic(periods, **columns, num_documents=shares.sizes[:, None])
        table["weight"] = estimator.weight
        table["rerun_lower"] = np.minimum(rerun_lower, lower).ravel()
        table["rerun_upper"] = np.maximum(rerun_upper, upper).ravel()
        tables.append(table.assign(label=np.array(labels, object)[table["topic"]]))
    table = with_groups(pd.concat(tables, ignore_index=True), list(groups), by)
    period = pd.Index(periods).get_indexer(table["period"])
    return table.iloc[np.argsort(period, kind="stable")].reset_index(drop=True)


def trends_table(
    estimator: Estimator, periods: np.ndarray, by: Hashable | None, labels: list[str]
) -> pd.DataFrame:
    groups = estimator.prevalence.by(by)
    changes = _changes(estimator, list(groups.values()), periods, least=0)
    table = judged(changes, "change", estimator.prob, "prob_rise", ("rising", "falling"))
    parts = [_shape(estimator, shares, periods) for shares in groups.values()]
    shape = pd.concat(parts, ignore_index=True)
    has_turned = shape["course"] != ""
    shape["course"] = shape["course"].where(has_turned, table["verdict"].map(_COURSES))
    shape["course_robust"] = shape["course_robust"].where(has_turned, table["robust"])
    place = table.columns.get_loc("rerun_lower")
    named = {"label": np.array(labels, object)[table["topic"]], "weight": estimator.weight}
    parts = [table.iloc[:, :place], shape.drop(columns=TREND_COLUMNS).assign(**named)]
    table = pd.concat([*parts, table.iloc[:, place:], shape[TREND_COLUMNS]], axis=1)
    return with_groups(table, list(groups), by)


def difference_table(
    estimator: Estimator, by: Hashable, first: Any, second: Any, of: str, labels: list[str]
) -> pd.DataFrame:
    check_choice("of", of, ("prevalence", "trends"))
    corpus, prevalence = estimator.corpus, estimator.prevalence
    groups = group_rows(corpus, by)
    for name in (first, second):
        check_choice(f"A group of {by!r}", name, groups)
    if first == second:
        raise ValueError(f"Name two different groups, not {first!r} twice.")
    gap = prevalence.of(groups[first]) - prevalence.of(groups[second])
    if of == "trends":
        periods = np.flatnonzero(gap.sizes)
        estimate = _changes(estimator, [gap], periods, least=-1)
        table = judged(estimate, "difference", estimator.prob, limit=2)
        table = table.assign(**_ends(corpus, periods))
    else:
        (estimate,) = estimator.all_of([Contrast.each_period(gap)])
        table = judged(estimate, "difference", estimator.prob)
        table.insert(0, "period", np.repeat(np.array(corpus.timeline.labels, object), len(labels)))
    table = table.assign(weight=estimator.weight, label=np.array(labels, object)[table["topic"]])
    return moved_last(table, [*RERUN_COLUMNS, "label"])


def shift_table(
    estimator: Estimator, at: Any, window: int | None, labels: list[str]
) -> pd.DataFrame:
    """The mean shares of the documents from the period `at` on, less those before it."""
    corpus, shares = estimator.corpus, estimator.prevalence.of()
    span(corpus, None, None)
    if window is not None:
        check_count("window", window)
    first, periods = corpus.timeline.find(at), np.flatnonzero(shares.sizes)
    if window is not None:
        periods = periods[(periods >= first - window) & (periods < first + window)]
    sides = np.stack([periods < first, periods >= first]) * shares.sizes[periods]
    if not sides.any(1).all():
        raise ValueError(
            f"There is no document {'before' if not sides[0].any() else 'from'} "
            f"{corpus.timeline.labels[first]}{' on' * bool(sides[0].any())}"
            f"{' within the window' * bool(window)}. `at` is the first period after the event."
        )
    if (
        str(at) not in corpus.timeline.labels
        and parse_time(at).timestamps[0] > corpus.timeline.edges[first]
    ):
        warn(
            f"{at!r} lies inside the period {corpus.timeline.labels[first]}, all of which counts "
            "as after it. To cut exactly there, give the corpus a list of edges as its `period`."
        )
    means = sides / sides.sum(1, keepdims=True)
    (estimate,) = estimator.all_of([Contrast(shares, periods, np.diff(means, axis=0))])
    table = judged(estimate, "change", estimator.prob)
    before, after = means @ shares.share[periods]
    for name, values in [("after", after), ("before", before), ("label", labels)]:
        table.insert(1, name, values)
    table = table.assign(**_ends(corpus, periods), first_after=corpus.timeline.labels[first])
    return moved_last(table.assign(num_documents=sides.sum()), RERUN_COLUMNS)


def in_words(trend: Any) -> str:
    """A row of `trends_table` as its course, and whether that is less sure."""
    is_unsure = trend.course != "unclear" and not trend.course_robust
    return trend.course + " (less sure)" * bool(is_unsure and np.isfinite(trend.rerun_lower))


def _changes(
    estimator: Estimator, groups: list[Shares], periods: np.ndarray, least: float
) -> Estimate:
    """Each group's change, over those of `periods` in which it has documents.

    The line stops at `least` and at 1. Where that shortens a change, its sd shrinks with it.
    """
    contrasts, changes = [], []
    for shares in groups:
        own = periods[shares.sizes[periods] > 0]
        ends = line_ends(estimator.corpus, own, shares.sizes) if len(own) > 1 else np.zeros((2, 0))
        contrasts.append(Contrast(shares, own[: ends.shape[1]], np.diff(ends, axis=0)))
        changes.append(np.diff((ends @ shares.share[own[: ends.shape[1]]]).clip(least, 1), axis=0))
    free, change = Estimate.joined(estimator.all_of(contrasts)), np.concatenate(changes)
    change[np.isnan(free.value)] = np.nan
    kept = np.divide(change, free.value, out=np.ones_like(change), where=free.value != 0) ** 2
    variances = {"variance": kept * free.variance, "rerun_variance": kept * free.rerun_variance}
    return replace(free, value=change, **variances)


def _ends(corpus: Corpus, periods: np.ndarray) -> dict[str, str | None]:
    labels = [corpus.timeline.labels[period] for period in periods] if len(periods) > 1 else [None]
    return {"start": labels[0], "end": labels[-1]}


def _shape(estimator: Estimator, shares: Shares, periods: np.ndarray) -> pd.DataFrame:
    """What a group's curves look like, a row a topic. `course` is "" unless a curve turns."""
    corpus, own = estimator.corpus, periods[shares.sizes[periods] > 0]
    table = pd.DataFrame(_ends(corpus, own), range(shares.share.shape[1]))
    table["num_documents"] = shares.sizes[own].sum()
    table = table.assign(course="", course_robust=False)
    if not len(own):
        return table.assign(first_share=np.nan, last_share=np.nan, peak=None)
    curve, labels = shares.share[own], np.array(corpus.timeline.labels, object)[own]
    table = table.assign(first_share=curve[0], last_share=curve[-1], peak=labels[curve.argmax(0)])
    if len(own) < 3:
        return table
    windows = course.windows(len(own))
    slopes = np.zeros((len(windows), len(own)))
    for row, (first, last) in zip(slopes, windows, strict=True):
        row[first : last + 1] = np.diff(line_ends(corpus, own[first : last + 1], shares.sizes).T).T
    changes = estimator.of(Contrast(shares, own, slopes))
    turn, is_robust = course.turns(changes, slopes, shares.sizes[own], estimator.prob)
    return table.assign(course=turn, course_robust=is_robust)
