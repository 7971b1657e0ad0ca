"""Which entries of CUTM's B really change over time."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from pyrotopics.checks import check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.posterior.alignment import averaged_draws
from pyrotopics.posterior.posterior import Posterior

UNDERSTATED = (
    "SVI understates confusability, and this fit of a changed model or an earlier release has no "
    "exact draws of it, so it can miss a real change. Fit pt.CUTM before you report B."
)

_MIN_CHANGE = 0.02
_MIN_DRAWS = 10


def interval(draws: np.ndarray, prob: float) -> np.ndarray:
    """The central interval along the first axis."""
    check_positive("prob", prob, below=1)
    return np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)


def changes(posterior: Posterior, corpus: Corpus, prob: float) -> pd.DataFrame:
    """The off-diagonal entries that differ, in some period, from their usual level.

    The data pin the level of B only weakly, so the level itself is no finding. The usual level is
    an entry's mean over the half of the periods nearest its median, which one spike cannot move.
    An entry is listed if its change is at least 0.02, and clear at the level `1 - prob` divided by
    the number that are tested (Bonferroni). The tail is Student's t on the effective draws.
    """
    filled = np.unique(corpus.period_index)
    draws = averaged_draws(posterior, "confusability")[:, filled]
    if len(draws) < _MIN_DRAWS:
        raise ValueError(f"Judging changes takes {_MIN_DRAWS} draws; this fit has {len(draws)}.")
    means, half = draws.mean(0), (len(filled) + 1) // 2
    distance = np.abs(means - np.sort(means, axis=0)[half - 1])
    is_usual = distance.argsort(0).argsort(0) < half
    change = draws - (draws * is_usual).sum(1, keepdims=True) / half
    mean, sd = change.mean(0), change.std(0, ddof=1)
    is_tested = np.broadcast_to(~np.eye(posterior.num_topics, dtype=bool), mean.shape)
    where = np.nonzero(is_tested & (np.abs(mean) >= _MIN_CHANGE))

    series = change[(slice(None), *where)]
    dof = (_effective_draws(series) - 1).clip(min=1)
    p_values = 2 * stdtr(dof, -np.abs(mean[where]) / sd[where])
    lower, upper = interval(series, prob)
    table = pd.DataFrame(
        {
            "period": np.array(corpus.timeline.labels, object)[filled[where[0]]],
            "source_topic": where[1],
            "topic": where[2],
            "confusability": means[where].astype(float),
            "change": mean[where].astype(float),
            "lower": lower,
            "upper": upper,
        }
    )
    return table[p_values * is_tested.sum() <= 1 - prob].reset_index(drop=True)


def _effective_draws(series: np.ndarray) -> np.ndarray:
    """For each column, as if it were a first-order autoregression."""
    centred = series - series.mean(0)
    correlation = ((centred[1:] * centred[:-1]).sum(0) / (centred**2).sum(0)).clip(min=0)
    return len(series) * (1 - correlation) / (1 + correlation)
