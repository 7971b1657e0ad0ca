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


def period_mask(corpus: Corpus, periods: np.ndarray) -> np.ndarray:
    """Whether each period of the corpus is among these."""
    mask = np.zeros(len(corpus.timeline), bool)
    mask[periods] = True
    return mask


def period_labels(corpus: Corpus, periods: Any) -> np.ndarray:
    """The label of each of these periods, and None for -1."""
    return np.array([*corpus.timeline.labels, None], object)[periods]


def first_and_last(mask: np.ndarray) -> np.ndarray:
    """The places of the first and of the last true value along the last axis, or -1: (2, ...)."""
    ends = mask.argmax(-1), mask.shape[-1] - 1 - mask[..., ::-1].argmax(-1)
    return np.where(mask.any(-1), ends, -1)


def line_ends(corpus: Corpus, sizes: np.ndarray) -> np.ndarray:
    """c such that `c @ values` is a fitted line at its first and its last period, (2, periods).

    The line spans the periods with a size above zero, and c is zero if there are not two.
    """
    periods = np.flatnonzero(sizes)
    ends = np.zeros((2, len(sizes)))
    if len(periods) > 1:
        edges = corpus.timeline.edges.astype(np.int64)
        time = (edges[periods] + edges[periods + 1]) / 2
        weights = _weights(sizes[periods])
        centred = time - weights @ time
        slope = weights * centred / (weights @ centred**2)
        ends[:, periods] = weights + np.outer(centred[[0, -1]], slope)
    return ends


def line_change(corpus: Corpus, sizes: np.ndarray) -> np.ndarray:
    """c such that `c @ values` is the change along that line, (periods,)."""
    start, end = line_ends(corpus, sizes)
    return end - start


def positions(sizes: np.ndarray) -> np.ndarray:
    """From 0 to 1: where the middle of each of these periods lies, if thin ones take less room."""
    weights = _weights(sizes)
    return np.cumsum(weights) - weights / 2


def early_and_late(sizes: np.ndarray) -> np.ndarray:
    """Masks of the first and the last third of the periods with a size above zero, (2, periods).

    Both are empty if there are not two such periods.
    """
    periods = np.flatnonzero(sizes)
    masks = np.zeros((2, len(sizes)), bool)
    if len(periods) > 1:
        position = positions(sizes[periods])
        masks[0, periods[position < 1 / 3]] = masks[0, periods[0]] = True
        masks[1, periods[position > 2 / 3]] = masks[1, periods[-1]] = True
    return masks


def window_labels(corpus: Corpus, **masks: np.ndarray) -> dict[str, Any]:
    """The columns that name the first and the last period of each window, such as `early_end`."""
    columns = {}
    for name, mask in masks.items():
        columns[f"{name}_start"], columns[f"{name}_end"] = period_labels(
            corpus, first_and_last(mask)
        )
    return columns


def _weights(sizes: np.ndarray) -> np.ndarray:
    """n / (n + the mean n), so thin periods count for little and the fullest cannot take over."""
    weights = sizes / (sizes + sizes.mean())
    return weights / weights.sum()
