"""The periods that a question covers, and the lines and windows that sum them up."""

from typing import Any

import numpy as np

from pyrotopics.corpus import Corpus


def filled_periods(corpus: Corpus, start: Any, end: Any, least: int = 1) -> np.ndarray:
    """The numbers of the periods from `start` to `end` that hold documents."""
    if least > 1 and not corpus.timeline.dated:
        raise ValueError("A change needs dated documents. Give the corpus times, and fit again.")
    first = 0 if start is None else corpus.timeline.find(start)
    last = len(corpus.timeline) - 1 if end is None else corpus.timeline.find(end)
    filled = np.flatnonzero(np.bincount(corpus.period_index))
    periods = filled[(filled >= first) & (filled <= last)]
    if len(periods) < least:
        labels = corpus.timeline.labels
        raise ValueError(
            f"{'A change needs two periods' if least > 1 else 'This needs a period'} with "
            f"documents, but from {labels[first]} to {labels[last]} there are {len(periods)}. Put "
            "start before end, or give the corpus a shorter period."
        )
    return periods


def period_labels(corpus: Corpus, periods: Any) -> np.ndarray:
    """The label of each of these periods, and None for -1."""
    return np.array([*corpus.timeline.labels, None], object)[periods]


def line_ends(corpus: Corpus, sizes: np.ndarray) -> np.ndarray:
    """c such that `c @ values` is a fitted line at its first and its last period, (2, periods).

    The line spans the periods with a size above zero, and c is zero if there are not two.
    """
    periods, ends = np.flatnonzero(sizes), np.zeros((2, len(sizes)))
    if len(periods) > 1:
        edges, weights = corpus.timeline.edges.astype(np.int64), _weights(sizes[periods])
        time = (edges[periods] + edges[periods + 1]) / 2
        centred = time - weights @ time
        slope = weights * centred / (weights @ centred**2)
        ends[:, periods] = weights + np.outer(centred[[0, -1]], slope)
    return ends


def positions(sizes: np.ndarray) -> np.ndarray:
    """From 0 to 1: where the middle of each of these periods lies, if thin ones take less room."""
    weights = _weights(sizes)
    return np.cumsum(weights) - weights / 2


def early_and_late(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last third of the periods that have a size above zero."""
    periods = np.flatnonzero(sizes)
    position = positions(sizes[periods])
    early, late = (max(part.sum(), 1) for part in (position < 1 / 3, position > 2 / 3))
    return periods[:early], periods[-late:]


def window_labels(corpus: Corpus, early: np.ndarray, late: np.ndarray) -> dict[str, str]:
    """The columns that name the first and the last period of two windows."""
    ends = {
        "early_start": early[0],
        "early_end": early[-1],
        "late_start": late[0],
        "late_end": late[-1],
    }
    return {name: corpus.timeline.labels[period] for name, period in ends.items()}


def _weights(sizes: np.ndarray) -> np.ndarray:
    """n / (n + the mean n), so thin periods count for little and the fullest cannot take over."""
    weights = sizes / (sizes + sizes.mean())
    return weights / weights.sum()
