"""What rose and what fell."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.course import Windows, course_table
from pyrotopics.analysis.estimates.estimate import CHANGES, estimate_table, laid_out
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.groups import group_rows, with_groups
from pyrotopics.analysis.estimates.mix import mix_columns
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.analysis.estimates.periods import filled_periods, line_ends, period_labels


def trends_table(estimator: Estimator, start: Any, end: Any, by: Hashable) -> pd.DataFrame:
    """Each group's line and course, over those of the periods in which it has documents."""
    corpus, labels, groups = (
        estimator.corpus,
        estimator.sample.labels,
        group_rows(estimator.corpus, by),
    )
    is_inside = np.isin(corpus.period_index, filled_periods(corpus, start, end, least=2))
    means = PeriodMeans(estimator, [rows[is_inside[rows]] for rows in groups.values()])
    lines = np.array([line_ends(corpus, sizes) for sizes in means.sizes])
    windows = [Windows.of(means, group) for group in range(len(groups))]
    blocks = [np.vstack([np.diff(a, axis=0), b.moves]) for a, b in zip(lines, windows, strict=True)]
    weights = sp.block_diag([sp.csr_matrix(block) for block in blocks], "csr")
    estimate, first = means.estimate(weights), np.cumsum([0, *map(len, blocks)])

    # The line stops at 0 and at 1. Where that shortens a change, its error shrinks with it.
    free = estimate[first[:-1]]
    ends = (lines @ means.share).clip(0, 1).swapaxes(0, 1) + 0 * free.value
    line = estimate_table(free.rescaled(ends[1] - ends[0]), "change", estimator.prob, CHANGES)
    moves = [estimate[a + 1 : b] for a, b in pairwise(first)]
    course, number = course_table(means, windows, moves)

    group, topic = np.divmod(line.index, len(labels))
    curve = _curves(means)
    claims = {"fixed_mix": first[group], "fixed_mix_course": first[group] + 1 + 2 * number}
    is_clear = np.array([line["verdict"], course["course"]]) != "unclear"
    mix = mix_columns(means, {name: weights[rows] for name, rows in claims.items()}, is_clear)
    named = {name: curve.pop(name) for name in ("start", "end", "num_documents")}
    table = laid_out({"topic": topic}, line, **named, label=labels[topic], weight=estimator.weight)
    table = table.assign(**curve, **course, line_start=ends[0].ravel(), line_end=ends[1].ravel())
    return with_groups(table.assign(**mix, cluster=table.pop("cluster")), list(groups), by)


def _curves(means: PeriodMeans) -> dict[str, np.ndarray]:
    """What each group's curves span, where they start and end, and where they peak."""
    corpus, is_filled = means.estimator.corpus, means.sizes > 0
    curves = np.where(is_filled[..., None], means.share.clip(0, 1), np.nan)
    first, last = is_filled.argmax(1), is_filled.shape[1] - 1 - is_filled[:, ::-1].argmax(1)
    ends = period_labels(corpus, np.where(is_filled.sum(1) > 1, [first, last], -1))
    peak = np.where(is_filled.any(1, keepdims=True), np.nan_to_num(curves, nan=-1).argmax(1), -1)
    group, size = np.arange(len(curves)), curves.shape[2]
    return {
        "start": ends[0].repeat(size),
        "end": ends[1].repeat(size),
        "num_documents": means.sizes.sum(1).repeat(size),
        "first_share": curves[group, first].ravel(),
        "last_share": curves[group, last].ravel(),
        "peak": period_labels(corpus, peak.ravel()),
    }
