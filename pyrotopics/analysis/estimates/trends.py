"""What rose and what fell."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.course import Courses
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.groups import with_groups
from pyrotopics.analysis.estimates.mix import mix_columns
from pyrotopics.analysis.estimates.period_means import Contrast, PeriodMeans
from pyrotopics.analysis.estimates.periods import (
    filled_periods,
    first_and_last,
    line_change,
    line_ends,
    period_labels,
    period_mask,
)
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.estimates.verdicts import CHANGES, estimate_table, laid_out, withhold
from pyrotopics.analysis.estimates.weights import weight_name

UNCLEAR_COURSE = "unclear course"


def trends_table(estimator: Estimator, start: Any, end: Any, by: Hashable) -> pd.DataFrame:
    """Each group's line and course, over those of the periods in which it has documents."""
    corpus = estimator.corpus
    labels = estimator.sample.labels
    groups = estimator.groups(by)
    is_inside = period_mask(corpus, filled_periods(corpus, start, end, least=2))
    members = [rows[is_inside[corpus.period_index[rows]]] for rows in groups.values()]
    means = PeriodMeans(estimator, members)
    courses = Courses(means)

    def weights_in(is_kept: np.ndarray) -> sp.csr_matrix:
        """A row for each group's line, and then those of the courses' moves."""
        lines = [sp.csr_matrix(line_change(corpus, sizes * is_kept)) for sizes in means.sizes]
        return sp.vstack([sp.block_diag(lines), courses.moves_in(is_kept)], "csr")

    contrast = Contrast(means, weights_in, is_trend=True)
    estimate = means.checked(contrast)
    course, first_move = courses.columns(estimate[len(groups) :])

    # The line stops at 0 and at 1. Where that shortens a change, its error shrinks with it.
    free_line = estimate[: len(groups)]
    ends = np.array([line_ends(corpus, sizes) for sizes in means.sizes]) @ means.share
    line_start, line_end = np.where(
        np.isnan(free_line.value), np.nan, ends.swapaxes(0, 1).clip(0, 1)
    )
    change = free_line.rescaled(line_end - line_start)
    line = estimate_table(change, "change", estimator.prob, CHANGES)
    _agree_with_course(line, course)

    group, topic = np.divmod(line.index, len(labels))
    claims = {
        "fixed_mix": contrast.weights[group],
        "fixed_mix_course": contrast.weights[len(groups) + first_move],
    }
    mix = mix_columns(means, claims, np.array([line["verdict"], course["course"]]) != "unclear")
    extent = _extents(means)
    table = laid_out(
        {"topic": topic}, line, **extent, label=labels[topic], weight=weight_name(estimator.weight)
    )
    table = table.assign(**_landmarks(means), **course)
    table = table.assign(line_start=line_start.ravel(), line_end=line_end.ravel(), **mix)
    table["evenly_spread"] = estimator.sample.is_even[topic]
    table["cluster"] = table.pop("cluster")
    return with_groups(table, list(groups), by)


def trends_of(
    sample: Sample,
    values: np.ndarray,
    labels: Any,
    prob: float,
    cluster: Hashable,
    weights: np.ndarray | None = None,
) -> pd.DataFrame:
    """The same table for other values than shares, (documents, m), without their rows of NaN."""
    is_known = np.isfinite(values).all(1)
    weights = np.where(is_known, 1.0 if weights is None else weights, 0)
    measured = sample.measuring(np.nan_to_num(values), labels)
    return trends_table(Estimator(measured, prob, cluster, weights), None, None, None)


def _agree_with_course(line: pd.DataFrame, course: dict[str, Any]) -> None:
    """A line is robust only if the curve is, so that no filter finds more than the report shows."""
    is_opposite = course["course"] == np.where(line["change"] > 0, "fell", "rose")
    reasons = pd.Series(course["course_why_not_robust"]).fillna(UNCLEAR_COURSE)
    withhold(line, is_opposite | ~course["course_robust"], reasons)


def _extents(means: PeriodMeans) -> dict[str, np.ndarray]:
    """The periods and the documents that each group's curves span."""
    is_filled = means.sizes > 0
    is_filled &= is_filled.sum(1, keepdims=True) > 1
    start, end = period_labels(means.estimator.corpus, first_and_last(is_filled))
    columns = {"start": start, "end": end, "num_documents": means.sizes.sum(1)}
    return {name: values.repeat(means.share.shape[2]) for name, values in columns.items()}


def _landmarks(means: PeriodMeans) -> dict[str, np.ndarray]:
    """Where each curve starts and ends, and where it peaks."""
    is_filled = means.sizes > 0
    curves = np.where(is_filled[..., None], means.share.clip(0, 1), np.nan)
    first, last = first_and_last(is_filled)
    peak = np.where(is_filled.any(1, keepdims=True), np.nan_to_num(curves, nan=-1).argmax(1), -1)
    group = np.arange(len(curves))
    return {
        "first_share": curves[group, first].ravel(),
        "last_share": curves[group, last].ravel(),
        "peak": period_labels(means.estimator.corpus, peak.ravel()),
    }
