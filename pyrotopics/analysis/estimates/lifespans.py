"""The periods in which each topic is clearly present."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import Estimate
from pyrotopics.analysis.estimates.estimator import FORM, PARTIAL, Estimator
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.analysis.estimates.periods import first_and_last, period_labels
from pyrotopics.analysis.estimates.prevalence import share_bounds
from pyrotopics.analysis.estimates.verdicts import reasons_column
from pyrotopics.analysis.new_documents.added_topics import infer_with_added_topics
from pyrotopics.checks import check_positive

_MIN_SHARE = 0.02  # well above what the prior alone gives an absent topic
_MIN_PART = 0.4  # of an equal share, where that is less
_MIN_DOCUMENTS = 50  # before a birth or after a death; fewer can lack a topic of 2% by chance
_MIN_PERIOD = 10  # documents, from which a period's own share can speak against either
_READINGS = FORM, PARTIAL  # a few distinctive words give the direction of a change, but no level


def lifespans_table(estimator: Estimator, min_share: float | None) -> pd.DataFrame:
    corpus = estimator.corpus
    labels = estimator.sample.labels
    if min_share is None:
        min_share = min(_MIN_SHARE, _MIN_PART / len(labels))
    check_positive("min_share", min_share, below=1)
    means = PeriodMeans(estimator, [np.arange(len(corpus))], _shares(estimator))
    shares = means.compare(lambda is_kept: sp.diags(is_kept.astype(float)), _READINGS)
    bounds = share_bounds(means, shares)
    is_present = bounds["lower"] > min_share
    first, last = first_and_last(is_present.T)

    def is_ever_present(reading: Estimate) -> np.ndarray:
        return (share_bounds(means, reading)["lower"] > min_share).max(0)

    why_not_present = shares.why_not_robust(is_ever_present)
    columns: dict[str, Any] = {
        "topic": np.arange(len(labels)),
        "label": labels,
        "first_period": period_labels(corpus, first),
        "last_period": period_labels(corpus, last),
    }
    period = np.arange(len(corpus.timeline))
    reasons = {}
    for event, is_outside in {
        "born": period < first[:, None],
        "died": period > last[:, None],
    }.items():
        columns[event], why_not_absent = _absent(
            means, is_outside & (first >= 0)[:, None], min_share
        )
        reasons[event] = np.where(pd.isna(why_not_present), why_not_absent, why_not_present)
    columns |= {"num_periods": is_present.sum(0), "min_share": min_share}
    for event, why in reasons.items():
        columns[f"{event}_robust"] = columns[event] & pd.isna(why)
        columns[f"{event}_why_not_robust"] = reasons_column(why, columns[event])
    columns["cluster"] = pd.Series(bounds["cluster"][means.sizes[0].argmax()], dtype=object)
    return pd.DataFrame(columns)


def _absent(means: PeriodMeans, is_outside: np.ndarray, min_share: float) -> tuple[np.ndarray, ...]:
    """Whether each topic is absent from these periods, (K, periods), and why that is not robust."""
    sizes = is_outside * means.sizes[0]
    share = means.share[0].T
    is_absent = (means.window(0, is_outside) * share).sum(1) < min_share / 2
    is_absent &= sizes.sum(1) >= _MIN_DOCUMENTS
    is_absent &= ~((share >= min_share) & (sizes >= _MIN_PERIOD)).any(1)
    reasons = np.full(len(share), None)
    if len(topics := np.flatnonzero(is_absent)):
        estimate = means.compare(lambda kept: means.window(0, is_outside[topics] & kept), _READINGS)
        reasons[topics] = estimate[np.arange(len(topics)), topics].why_not_robust(
            lambda reading: reading.value + reading.half_width(means.estimator.prob) < min_share
        )
    return is_absent, reasons


def _shares(estimator: Estimator) -> np.ndarray:
    """A topic that `extend` added gets the shares that the old documents would give it."""
    sample = estimator.sample
    fitted = sample.fitted
    num_added = sum(record["topics"] for record in sample.provenance.extensions or [])
    if not num_added:
        return sample.shares
    is_added = (np.arange(fitted.num_topics) >= fitted.num_topics - num_added) & fitted.shares.any(
        0
    )
    if not is_added.any():
        return sample.shares
    again = infer_with_added_topics(fitted, sample.corpus, np.arange(len(sample.corpus)), is_added)
    return sample.shares + sample.combined((again - fitted.shares) * is_added)
