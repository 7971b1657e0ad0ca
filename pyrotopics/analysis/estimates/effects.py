"""The effects of the metadata on the shares, and the shares that they predict."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.groups import with_groups
from pyrotopics.analysis.estimates.regression import Regression
from pyrotopics.analysis.estimates.verdicts import estimate_table, interval_table, laid_out
from pyrotopics.messages import option, some

_MAX_POINTS = 25  # on a curve
_MAX_CURVES = 60
_MAX_AVERAGED_ROWS = 2000  # for which the design is built again at every point


def effects_table(estimator: Estimator, formula: str) -> pd.DataFrame:
    regression = Regression(estimator, formula)
    labels = estimator.sample.labels
    terms = np.array(regression.design.terms, object)
    if not (is_shown := terms != "Intercept").any():
        raise ValueError(
            "The formula has no term. Name a column that varies, as in 'party + time'."
        )
    estimate = regression.estimate(np.eye(len(terms))[is_shown], terms[is_shown].tolist())
    table = estimate_table(estimate, "effect", estimator.prob, limit=np.inf, in_each_row=True)
    table.insert(1, "std_error", np.sqrt(estimate.variance).ravel())
    term, topic = np.divmod(table.index, len(labels))
    keys = {"topic": topic, "label": labels[topic], "term": terms[is_shown][term]}
    return laid_out(keys, table, num_documents=len(regression.rows))


def predicted_table(estimator: Estimator, formula: str, along: str, by: Hashable) -> pd.DataFrame:
    """The mean predicted shares, if every document had each value of `along`, and of `by`."""
    regression = Regression(estimator, formula)
    labels = estimator.sample.labels
    frame = regression.frame.iloc[regression.rows]
    used = regression.design.used
    for argument, name in {"along": along, "by": by}.items():
        if name not in used and (argument == "along" or by is not None):
            raise ValueError(
                f"{argument}={name!r} must be a column of the formula: {some(used, 20)}."
            )
    values = _points(frame[along], along in regression.design.categorical)
    groups: list[Hashable] = [None]
    settings: list[dict[Hashable, Any]] = [{along: value} for value in values]
    if by is not None:
        groups = _curves(frame, by, along)
        settings = [setting | {by: group} for group in groups for setting in settings]
    names = [", ".join(f"{name}={value}" for name, value in each.items()) for each in settings]
    estimate = regression.estimate(_mean_designs(regression, frame, settings), names, readings=())
    table = interval_table(estimate, "share", estimator.prob)
    point, topic = np.divmod(table.index, len(labels))
    table = laid_out({"topic": topic, "label": labels[topic]}, table)
    table.insert(0, "value" if along in table else along, values[point % len(values)])
    return with_groups(table, groups, by)


def _points(column: pd.Series, is_categorical: bool) -> pd.Index:
    """A column's values in order, or evenly spaced ones if it has many numbers or dates."""
    values = pd.Index(column.unique()).sort_values()
    if is_categorical or len(values) <= _MAX_POINTS or column.dtype.kind not in "iufM":
        return values
    if column.dtype.kind == "M":
        return pd.date_range(values[0], values[-1], _MAX_POINTS)
    return pd.Index(np.linspace(float(values[0]), float(values[-1]), _MAX_POINTS))


def _curves(frame: pd.DataFrame, by: Hashable, along: str) -> list[Hashable]:
    groups = pd.Index(frame[by].unique()).sort_values().tolist()
    if by == along or len(groups) > _MAX_CURVES:
        raise ValueError(
            f"{option('by', by)} must be another column than `along`, with at most {_MAX_CURVES} "
            f"values. It has {len(groups):,}."
        )
    return groups


def _mean_designs(regression: Regression, frame: pd.DataFrame, settings: list[Any]) -> np.ndarray:
    """The mean row of the design if all documents had each of these values, (settings, terms).

    What the settings do not touch is averaged over all documents, and the rest over a sample.
    """
    design = regression.design
    weights = regression.root[:, 0] ** 2
    rows = np.random.default_rng(0).permutation(len(frame))[:_MAX_AVERAGED_ROWS]
    matrices = (design.of(frame.iloc[rows].assign(**setting)) for setting in settings)
    means = np.stack([np.average(matrix, 0, weights[rows]) for matrix in matrices])
    gap = np.average(design.matrix, 0, weights) - np.average(design.matrix[rows], 0, weights[rows])
    return means + gap * (np.ptp(means, axis=0) < 1e-12)
