"""Each topic's share of each period, and how groups and times differ in it."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import betaincinv, ndtri

from pyrotopics.analysis.estimates.estimate import Estimate, Variance
from pyrotopics.analysis.estimates.estimator import FORM, WORDS, Estimator
from pyrotopics.analysis.estimates.groups import two_groups, with_groups
from pyrotopics.analysis.estimates.period_means import Contrast, PeriodMeans
from pyrotopics.analysis.estimates.periods import (
    filled_periods,
    first_and_last,
    line_change,
    period_labels,
    period_mask,
)
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.analysis.estimates.verdicts import estimate_table, interval_table, laid_out
from pyrotopics.analysis.estimates.weights import weight_name
from pyrotopics.checks import check_choice, check_count, check_positive
from pyrotopics.corpus.time.times import parse_time
from pyrotopics.messages import option

_ZERO_BELOW = 1e-9  # a bound under one token in a billion is zero


def beta_interval(mean: np.ndarray, variance: np.ndarray, prob: float) -> tuple[np.ndarray, ...]:
    """The central interval of the Beta distribution with these moments."""
    check_positive("prob", prob, below=1)
    mean = mean.clip(1e-12, 1 - 1e-12)
    precision = (mean * (1 - mean) / variance.clip(min=1e-30) - 1).clip(0.1, 1e10)
    tails = (1 - prob) / 2, (1 + prob) / 2
    bounds = (betaincinv(mean * precision, (1 - mean) * precision, tail) for tail in tails)
    return tuple(np.where(bound < _ZERO_BELOW, 0, bound) for bound in bounds)


def share_bounds(means: PeriodMeans, estimate: Estimate) -> dict[str, np.ndarray]:
    """From the estimate of each stratum's share: it, both intervals and the cluster, (strata, K).

    An interval is that of a Beta distribution. It lies around both the mean and the centre of the
    bootstrap, since the pseudo-documents pull an unusual period toward the usual.
    """
    prob = means.estimator.prob
    share = estimate.value.clip(0, 1)
    pull = means.bootstrap.pull
    counted_twice = np.where(pd.isna(estimate.cluster), pull**2, 0)
    columns = {"share": share}
    for prefix, half_width in [("", estimate.half_width), ("rerun_", estimate.rerun_half_width)]:
        variance = (half_width(prob) / ndtri((1 + prob) / 2)) ** 2 - counted_twice
        lower, upper = beta_interval(np.stack([share, share + pull]), variance, prob)
        columns[f"{prefix}lower"] = np.minimum(lower.min(0), columns.get("lower", share))
        columns[f"{prefix}upper"] = np.maximum(upper.max(0), columns.get("upper", share))
    return columns | {"cluster": estimate.cluster}


def prevalence_table(estimator: Estimator, by: Hashable) -> pd.DataFrame:
    groups = estimator.groups(by)
    means = PeriodMeans(estimator, list(groups.values()))
    bounds = share_bounds(means, means.estimate(sp.identity(means.sizes.size)))
    table = pd.DataFrame({name: pd.Series(a.ravel(), dtype=a.dtype) for name, a in bounds.items()})
    group, period, topic = np.indices(means.share.shape).reshape(3, -1)
    keys = {"period": period_labels(estimator.corpus, period), "topic": topic}
    sizes = means.sizes[group, period]
    table = laid_out(keys, table, num_documents=sizes, weight=weight_name(estimator.weight))
    table = with_groups(_labelled(table, estimator), list(groups), by)
    return table.iloc[np.argsort(period, kind="stable")].reset_index(drop=True)


class Gaps(Contrast):
    """Each group's mean shares less those of all other documents."""

    def __init__(self, means: PeriodMeans, group_means: sp.csr_matrix) -> None:
        super().__init__(means, lambda is_kept: group_means)
        self._parts = means.weights.sum(1, keepdims=True) / means.weights.sum()
        self._rest = np.where(self._parts < 1, 1 - self._parts, np.nan)

    def value(self, sums: np.ndarray, topics: np.ndarray) -> np.ndarray:
        shares = super().value(sums, topics)
        return (shares - np.nansum(self._parts * shares, 0)) / self._rest

    def sampling_variance(self, units: Units) -> Variance:
        """The groups count as independent. A cluster in several would only make gaps surer."""
        variance, dof = super().sampling_variance(units)
        weighted = np.nan_to_num(self._parts**2 * variance)
        of_others = (weighted.sum(0) - weighted) / self._rest**2
        spread = weighted**2 / dof  # the terms of Satterthwaite's formula
        spread = variance**2 / dof + (np.nansum(spread, 0) - spread) / self._rest**4
        total = variance + of_others
        return total, np.divide(
            total**2, spread, out=np.full(total.shape, np.inf), where=spread > 0
        )


def group_shares_table(estimator: Estimator, by: Hashable) -> pd.DataFrame:
    """Each group's mean shares over all periods, and their gap to those of the other documents."""
    groups = estimator.groups(by)
    labels = estimator.sample.labels
    means = PeriodMeans(estimator, list(groups.values()))
    everything = np.ones(means.sizes.shape[1], bool)
    windows = [sp.csr_matrix(means.window(group, everything)) for group in range(len(groups))]
    weights = sp.block_diag(windows, "csr")
    table = interval_table(means.estimate(weights), "share", estimator.prob)

    gaps = estimator.estimate(Gaps(means, weights), readings=(FORM, WORDS))
    judged = estimate_table(gaps, "gap", estimator.prob)
    lower, upper = np.clip(gaps.bounds(estimator.prob), -1, 1)
    table = table.assign(gap=judged["gap"], gap_lower=lower.ravel(), gap_upper=upper.ravel())
    table = table.join(judged[["verdict", "robust", "why_not_robust"]])
    group, topic = np.divmod(table.index, len(labels))
    keys = {"topic": topic, "label": labels[topic], "num_documents": means.sizes.sum(1)[group]}
    return with_groups(laid_out(keys, table), list(groups), "group")


def difference_table(
    estimator: Estimator, by: Hashable, first: Any, second: Any, of: str
) -> pd.DataFrame:
    check_choice("of", of, ("prevalence", "trends"))
    corpus = estimator.corpus
    means = PeriodMeans(estimator, two_groups(estimator.groups(by), by, first, second))
    weight = weight_name(estimator.weight)
    if of == "prevalence":
        each = sp.identity(len(corpus.timeline))
        estimate = means.compare(lambda is_kept: sp.hstack([each, -each]))
        table = estimate_table(estimate, "difference", estimator.prob)
        period, topic = np.divmod(table.index, estimator.sample.num_topics)
        keys = {"period": period_labels(corpus, period), "topic": topic}
        return _labelled(laid_out(keys, table, weight=weight), estimator)

    sizes = means.sizes.prod(0) / means.sizes.sum(0).clip(min=1)  # as precise as so many documents

    def weights_in(is_kept: np.ndarray) -> np.ndarray:
        change = line_change(corpus, sizes * is_kept)
        return np.concatenate([change, -change])[None]

    estimate = means.checked(Contrast(means, weights_in, is_trend=True))
    table = estimate_table(estimate, "difference", estimator.prob, limit=2)
    start, end = period_labels(corpus, first_and_last((sizes > 0) & (np.count_nonzero(sizes) > 1)))
    table = laid_out({"topic": table.index}, table, start=start, end=end, weight=weight)
    return _labelled(table, estimator)


def shift_table(estimator: Estimator, at: Any, window: int | None) -> pd.DataFrame:
    """The mean shares of the documents from the period `at` on, less those before it."""
    corpus = estimator.corpus
    labels = corpus.timeline.labels
    periods = filled_periods(corpus, None, None, least=2)
    first = corpus.timeline.find(at)
    if window is not None:
        check_count("window", window)
        periods = periods[(periods >= first - window) & (periods < first + window)]
    parts = periods[periods < first], periods[periods >= first]
    if not all(map(len, parts)):
        side = f"from {labels[first]} on" if len(parts[0]) else f"before {labels[first]}"
        raise ValueError(
            f"There is no document {side}{' within the window' if window else ''}. `at` is the "
            "first period after the event."
        )
    if str(at) not in labels and parse_time(at).timestamps[0] > corpus.timeline.edges[first]:
        estimator.notes.append(
            f"{at!r} lies inside the period {labels[first]}, all of which counts as after it. To "
            f"cut exactly there, give the corpus a list of edges as its {option('period')}."
        )
    sides = np.array([period_mask(corpus, part) for part in parts])
    means = PeriodMeans(estimator, [np.flatnonzero(sides.max(0)[corpus.period_index])])

    def weights_in(is_kept: np.ndarray) -> np.ndarray:
        weights = means.window(0, sides & is_kept)
        return np.diff(weights, axis=0) * weights.any(1).all()

    before, after = (means.window(0, sides) @ means.share[0]).clip(0, 1)
    estimate = means.compare(weights_in)
    change = np.where(np.isnan(estimate.value), np.nan, after - before)
    table = estimate_table(estimate.rescaled(change), "change", estimator.prob)
    keys = {"topic": table.index, "label": estimator.sample.labels}
    keys |= {"before": before, "after": after}
    ends = {"start": labels[periods[0]], "end": labels[periods[-1]], "first_after": labels[first]}
    return laid_out(keys, table, **ends, num_documents=len(means.rows))


def _labelled(table: pd.DataFrame, estimator: Estimator) -> pd.DataFrame:
    """With the topics' labels before the last column."""
    table.insert(table.shape[1] - 1, "label", estimator.sample.labels[table["topic"]])
    return table
