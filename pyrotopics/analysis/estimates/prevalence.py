"""Each topic's share of each period, and how groups and times differ in it."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import betaincinv, ndtri

from pyrotopics.analysis.estimates.estimate import estimate_table, laid_out, share_table
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.groups import group_rows, two_groups, with_groups
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.analysis.estimates.periods import filled_periods, line_ends, period_labels
from pyrotopics.checks import check_choice, check_count, check_positive
from pyrotopics.corpus.time.times import parse_time
from pyrotopics.messages import option


def beta_interval(mean: np.ndarray, variance: np.ndarray, prob: float) -> tuple[np.ndarray, ...]:
    """The central interval of the Beta distribution with these moments."""
    check_positive("prob", prob, below=1)
    mean = mean.clip(1e-12, 1 - 1e-12)
    precision = (mean * (1 - mean) / variance.clip(min=1e-30) - 1).clip(0.1, 1e10)
    tails = (1 - prob) / 2, (1 + prob) / 2
    return tuple(betaincinv(mean * precision, (1 - mean) * precision, tail) for tail in tails)


def share_bounds(means: PeriodMeans) -> dict[str, np.ndarray]:
    """Each cell's share with both of its intervals and its cluster, all (cells, K).

    An interval is that of a Beta distribution. It lies around both the mean and the centre of the
    bootstrap, since the pseudo-documents pull an unusual period toward the usual.
    """
    estimate, prob = means.estimate(sp.identity(means.sizes.size)), means.estimator.prob
    share, pull = estimate.value.clip(0, 1), means.bootstrap.pull
    counted_twice = np.where(pd.isna(estimate.cluster), pull**2, 0)
    columns = {"share": share}
    for prefix, half_width in [("", estimate.half_width), ("rerun_", estimate.rerun_half_width)]:
        variance = (half_width(prob) / ndtri((1 + prob) / 2)) ** 2 - counted_twice
        lower, upper = beta_interval(np.stack([share, share + pull]), variance, prob)
        columns[f"{prefix}lower"] = np.minimum(lower.min(0), columns.get("lower", share))
        columns[f"{prefix}upper"] = np.maximum(upper.max(0), columns.get("upper", share))
    return columns | {"cluster": estimate.cluster}


def prevalence_table(estimator: Estimator, by: Hashable) -> pd.DataFrame:
    groups, labels = group_rows(estimator.corpus, by), estimator.sample.labels
    means = PeriodMeans(estimator, list(groups.values()))
    bounds = {name: pd.Series(a.ravel(), dtype=a.dtype) for name, a in share_bounds(means).items()}
    group, period, topic = np.indices(means.share.shape).reshape(3, -1)
    keys = {"period": period_labels(estimator.corpus, period), "topic": topic}
    others = {"num_documents": means.sizes[group, period], "weight": estimator.weight}
    table = laid_out(keys, pd.DataFrame(bounds), **others)
    table.insert(table.shape[1] - 1, "label", labels[topic])
    table = with_groups(table, list(groups), by)
    return table.iloc[np.argsort(period, kind="stable")].reset_index(drop=True)


def group_shares_table(estimator: Estimator, by: Hashable) -> pd.DataFrame:
    """Each group's mean shares over all periods."""
    groups, labels = group_rows(estimator.corpus, by), estimator.sample.labels
    means = PeriodMeans(estimator, list(groups.values()))
    weights = sp.block_diag([sp.csr_matrix(own / own.sum()) for own in means.weights])
    table = share_table(means.estimate(weights), estimator.prob)
    group, topic = np.divmod(table.index, len(labels))
    keys = {"topic": topic, "label": labels[topic], "num_documents": means.sizes.sum(1)[group]}
    return with_groups(laid_out(keys, table), list(groups), "group")


def difference_table(
    estimator: Estimator, by: Hashable, first: Any, second: Any, of: str
) -> pd.DataFrame:
    check_choice("of", of, ("prevalence", "trends"))
    corpus, labels = estimator.corpus, estimator.sample.labels
    means = PeriodMeans(estimator, two_groups(corpus, by, first, second))
    if of == "prevalence":
        each = sp.identity(len(corpus.timeline))
        table = estimate_table(
            means.estimate(sp.hstack([each, -each])), "difference", estimator.prob
        )
        period, topic = np.divmod(table.index, len(labels))
        keys, others = {"period": period_labels(corpus, period), "topic": topic}, {}
    else:
        sizes = means.sizes.prod(0) / means.sizes.sum(0).clip(min=1)
        change = np.diff(line_ends(corpus, sizes), axis=0)
        estimate = means.estimate(np.hstack([change, -change]))
        table = estimate_table(estimate, "difference", estimator.prob, limit=2)
        ends = period_labels(corpus, np.flatnonzero(sizes)[[0, -1]] if change.any() else [-1, -1])
        keys, others = {"topic": table.index}, {"start": ends[0], "end": ends[1]}
    table = laid_out(keys, table, **others, weight=estimator.weight)
    table.insert(table.shape[1] - 1, "label", labels[table["topic"]])
    return table


def shift_table(estimator: Estimator, at: Any, window: int | None) -> pd.DataFrame:
    """The mean shares of the documents from the period `at` on, less those before it."""
    corpus, labels = estimator.corpus, estimator.corpus.timeline.labels
    periods, first = filled_periods(corpus, None, None, least=2), corpus.timeline.find(at)
    if window is not None:
        check_count("window", window)
        periods = periods[(periods >= first - window) & (periods < first + window)]
    sides = periods[periods < first], periods[periods >= first]
    if not all(map(len, sides)):
        side = f"from {labels[first]} on" if len(sides[0]) else f"before {labels[first]}"
        raise ValueError(
            f"There is no document {side}{' within the window' if window else ''}. `at` is the "
            "first period after the event."
        )
    if str(at) not in labels and parse_time(at).timestamps[0] > corpus.timeline.edges[first]:
        estimator.notes.append(
            f"{at!r} lies inside the period {labels[first]}, all of which counts as after it. To "
            f"cut exactly there, give the corpus a list of edges as its {option('period')}."
        )
    means = PeriodMeans(estimator, [np.flatnonzero(np.isin(corpus.period_index, periods))])
    weights = np.stack([means.window(0, side) for side in sides])
    before, after = (weights @ means.share[0]).clip(0, 1)
    estimate = means.estimate(np.diff(weights, axis=0)).rescaled((after - before)[None])
    table = estimate_table(estimate, "change", estimator.prob)
    keys = {
        "topic": table.index,
        "label": estimator.sample.labels,
        "before": before,
        "after": after,
    }
    ends = {"start": labels[periods[0]], "end": labels[periods[-1]], "first_after": labels[first]}
    return laid_out(keys, table, **ends, num_documents=len(means.rows))
