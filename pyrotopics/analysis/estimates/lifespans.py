"""The periods in which each topic is clearly present."""

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.analysis.estimates.periods import period_labels
from pyrotopics.analysis.estimates.prevalence import share_bounds
from pyrotopics.analysis.new_documents.added_topics import infer_with_added_topics
from pyrotopics.checks import check_positive

_MIN_SHARE = 0.02
_MIN_PART = 0.4  # of an equal share, where that is less
_MIN_DOCUMENTS = 50  # before a birth or after a death
_MIN_PERIOD = 10  # documents, from which a period's own share can speak against either


def lifespans_table(estimator: Estimator, min_share: float | None) -> pd.DataFrame:
    corpus, labels = estimator.corpus, estimator.sample.labels
    min_share = min(_MIN_SHARE, _MIN_PART / len(labels)) if min_share is None else min_share
    check_positive("min_share", min_share, below=1)
    means = PeriodMeans(estimator, [np.arange(len(corpus))], _shares(estimator))
    bounds = share_bounds(means)
    is_present, period = bounds["lower"] > min_share, np.arange(len(corpus.timeline))[:, None]
    ever = is_present.any(0)
    first = np.where(ever, is_present.argmax(0), -1)
    last = np.where(ever, len(period) - 1 - is_present[::-1].argmax(0), -1)
    born, born_robust = _absent(means, ever & (period < first), min_share)
    died, died_robust = _absent(means, ever & (period > last), min_share)
    is_robust = (bounds["rerun_lower"] > min_share).any(0)
    columns = {
        "topic": np.arange(len(labels)),
        "label": labels,
        "first_period": period_labels(corpus, first),
        "last_period": period_labels(corpus, last),
        "born": born,
        "died": died,
        "num_periods": is_present.sum(0),
        "min_share": min_share,
        "born_robust": born_robust & is_robust,
        "died_robust": died_robust & is_robust,
        "cluster": pd.Series(bounds["cluster"][means.sizes[0].argmax()], dtype=object),
    }
    return pd.DataFrame(columns)


def _absent(means: PeriodMeans, is_outside: np.ndarray, least: float) -> tuple[np.ndarray, ...]:
    """Whether each topic is absent from these periods, (periods, K), and whether that is robust."""
    sizes, share = is_outside * means.sizes[0][:, None], means.share[0]
    is_absent = ((sizes * share).sum(0) < least / 2 * sizes.sum(0)) & (
        sizes.sum(0) >= _MIN_DOCUMENTS
    )
    is_absent &= ~((share >= least) & (sizes >= _MIN_PERIOD)).any(0)
    is_robust, topics = is_absent.copy(), np.flatnonzero(is_absent)
    if len(topics):
        weights = (sizes[:, topics] / sizes[:, topics].sum(0)).T
        estimate = means.estimate(weights)[np.arange(len(topics)), topics]
        is_robust[topics] = estimate.value + estimate.rerun_half_width(means.estimator.prob) < least
    return is_absent, is_robust


def _shares(estimator: Estimator) -> np.ndarray:
    """A topic that `extend` added gets the shares that the old documents would give it."""
    sample, fitted = estimator.sample, estimator.sample.fitted
    added = sum(record["topics"] for record in sample.provenance.extensions or [])
    is_added = (np.arange(fitted.num_topics) >= fitted.num_topics - added) & fitted.shares.any(0)
    if not is_added.any():
        return sample.shares
    again = infer_with_added_topics(fitted, sample.corpus, np.arange(len(sample.corpus)), is_added)
    return sample.shares + sample.combined((again - fitted.shares) * is_added)
