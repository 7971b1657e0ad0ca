"""The periods in which each topic is clearly present."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.contrasts import Estimator
from pyrotopics.analysis.estimates.trends import prevalence_table
from pyrotopics.analysis.new_documents.extension import refolded
from pyrotopics.analysis.new_documents.fold_in import sample_by_period
from pyrotopics.checks import check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.posterior.combining import combined
from pyrotopics.posterior.posterior import Posterior

_MIN_SHARE = 0.02
_MIN_PART = 0.4  # of an equal share, where that is less
_MIN_DOCUMENTS = 50  # before a birth or after a death
_SAMPLED = 2000  # documents of each period


def lifespans(
    posterior: Posterior,
    corpus: Corpus,
    num_added: int,
    groups: np.ndarray | None,
    labels: list[str],
    prob: float,
    min_share: float | None,
    cluster: Hashable | None,
) -> pd.DataFrame:
    """The last `num_added` topics came from `extend`, and `groups` combines the topics."""
    min_share = min(_MIN_SHARE, _MIN_PART / len(labels)) if min_share is None else min_share
    check_positive("min_share", min_share, below=1)
    lower, share = _bounds(posterior, corpus, groups, prob, cluster)
    is_added = np.arange(posterior.num_topics) >= posterior.num_topics - num_added
    if (is_added := is_added & posterior.shares.any(0)).any():
        rows = sample_by_period(corpus.period_index, _SAMPLED)
        shares, uncertainty = refolded(posterior, corpus, rows, is_added)
        again = replace(posterior, shares=shares, uncertainty=uncertainty, reruns=None)
        topics = np.flatnonzero(is_added) if groups is None else groups[is_added]
        bounds = _bounds(again, corpus.take(rows), groups, prob, cluster)
        lower[:, topics], share[:, topics] = (bound[:, topics] for bound in bounds)

    names, is_present = np.array(corpus.timeline.labels, object), lower > min_share
    first, last = is_present.argmax(0), len(names) - 1 - is_present[::-1].argmax(0)
    period, ever = np.arange(len(names))[:, None], is_present.any(0)

    def is_absent(is_outside: np.ndarray) -> np.ndarray:
        sizes = is_outside * corpus.periods["num_documents"].to_numpy()[:, None]
        is_small = np.nansum(sizes * share, 0) < min_share / 2 * sizes.sum(0)
        return ever & is_small & (sizes.sum(0) >= _MIN_DOCUMENTS)

    columns = {
        "topic": np.arange(len(labels)),
        "label": labels,
        "first_period": np.where(ever, names[first], None),
        "last_period": np.where(ever, names[last], None),
        "born": is_absent(period < first),
        "died": is_absent(period > last),
        "num_periods": is_present.sum(0),
        "min_share": min_share,
    }
    return pd.DataFrame(columns)


def _bounds(
    posterior: Posterior,
    corpus: Corpus,
    groups: np.ndarray | None,
    prob: float,
    cluster: Hashable | None,
) -> np.ndarray:
    """The lower ends of the intervals, and the shares: (2, periods, topics)."""
    posterior = replace(posterior, reruns=None)
    shown = posterior if groups is None else combined(posterior, corpus, groups)
    table = prevalence_table(
        Estimator(shown, corpus, prob, cluster=cluster, warns=False), None, [""] * shown.num_topics
    )
    return np.array(table[["lower", "share"]]).T.reshape(2, len(corpus.timeline), -1)
