"""A sampler's Monte Carlo error in each topic's trend, against that trend's rerun interval.

On real text the topics wander slowly, so a short chain has a high R-hat and few effective draws.
That matters only if a longer chain would move a finding by much of its interval.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pyrotopics.analysis.estimates.periods import line_ends
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.posterior.convergence import monte_carlo_error
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.posterior.reruns import LEVELS

# Of half of a 90% interval, as the root mean square over the topics. Below it, the intervals of
# real corpora held the changes of long chains for nearly all topics: see docs/diagnostics.md.
SMALL_ERROR = 0.5
_PROB = 0.9


def has_trends(corpus: Corpus) -> bool:
    return corpus.timeline.dated and bool(np.ptp(corpus.period_index) > 0)


def change_errors(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """The Monte Carlo error of each topic's `change`, from the chains behind the estimates."""
    draws = posterior.draws["share"].values
    if posterior.is_averaged is not None:
        draws = draws[posterior.is_averaged]
    return monte_carlo_error(np.einsum("t,cdtk->cdk", _change_weights(corpus), draws))


def with_errors(
    table: pd.DataFrame, trends: pd.DataFrame, posterior: Posterior, corpus: Corpus
) -> pd.DataFrame:
    """`table` with the error of each row's topic: as it is, and relative to its row of `trends`."""
    topic, trends = table["topic"].to_numpy(), trends.sort_values("topic")
    half_width = (trends["rerun_upper"] - trends["rerun_lower"]).to_numpy(float) / 2
    errors = change_errors(posterior, corpus)
    relative = errors / half_width.clip(min=1e-12)
    return table.assign(change_error=errors[topic], relative_error=relative[topic])


def is_precise(posterior: Posterior, corpus: Corpus) -> bool:
    """Whether those errors are small, in a posterior that has its reruns."""
    relative = change_errors(posterior, corpus) / _half_widths(posterior, corpus).clip(min=1e-12)
    return bool(np.sqrt(np.mean(relative**2)) <= SMALL_ERROR)


def _change_weights(corpus: Corpus) -> np.ndarray:
    """Of the periods' shares in a change, (periods,)."""
    sizes = np.bincount(corpus.period_index, minlength=len(corpus.timeline))
    first, last = line_ends(corpus, sizes)
    return last - first


def _half_widths(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """Those of the changes' rerun intervals, if texts are independent and shares are not shrunk.

    The estimator's own are a little wider, so these ask a little more of a chain, and cost less.
    """
    reruns, period = posterior.reruns, corpus.period_index
    assert reruns is not None
    weights = _change_weights(corpus)
    sizes = np.bincount(period, minlength=len(weights)).clip(min=1)
    by_period = sum_by(period, len(sizes), (1 / sizes[period]).astype(np.float32))
    variance = by_period @ np.square(posterior.shares) - np.square(by_period @ posterior.shares)
    sampling = weights**2 / sizes @ variance.clip(min=0)

    # A document has the deviations of one block of the reruns, and stands for one of each block.
    num_blocks = len(reruns.topics) // reruns.deviations.shape[1]
    by_block = sum_by(reruns.block, num_blocks, (weights / sizes)[period].astype(np.float32))
    moves = by_block @ reruns.deviations.reshape(len(period), -1) * num_blocks / LEVELS
    distance = np.abs(moves.reshape(len(reruns.topics), -1)).mean(0)
    return ndtri((1 + _PROB) / 2) * np.sqrt(sampling + reruns.scale * np.pi / 2 * distance**2)
