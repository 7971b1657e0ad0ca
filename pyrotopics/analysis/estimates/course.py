"""Trends that are no straight line: topics that rose and fell again, or the reverse.

A line is fitted in each window of periods. A topic has turned if one window clearly rises and a
later one clearly falls. The windows are tested together, by their largest statistic.
"""

import itertools

import numpy as np
from scipy.special import ndtr

from pyrotopics.analysis.estimates.estimate import Estimate

_MAX_ENDS = 13  # the periods at which windows may start and end
_MIN_PART = 1 / 3  # of the largest move, which both the rise and the fall must reach
_SIMULATIONS = 2000


def windows(num_periods: int) -> np.ndarray:
    """The first and last period of each window, (windows, 2)."""
    ends = np.linspace(0, num_periods - 1, min(num_periods, _MAX_ENDS)).round().astype(int)
    return np.array(list(itertools.combinations(ends, 2)))


def turns(
    changes: Estimate, contrasts: np.ndarray, sizes: np.ndarray, prob: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each topic "rose and fell", "fell and rose" or "", and whether that is robust.

    Where a share never falls, the chance that any window is taken for a fall is at most `1 - prob`.
    A turn is robust if both of its windows stay clear with the rerun variance.

    Args:
        changes: the change in each of the `windows`.
        contrasts: their coefficients on the periods' shares.
        sizes: the documents in those periods.
    """
    noise = np.random.default_rng(0).standard_normal((len(sizes), _SIMULATIONS))
    scaled = contrasts / np.sqrt(sizes)
    largest = (scaled @ noise / np.linalg.norm(scaled, axis=1, keepdims=True)).max(0)
    is_clear = np.abs(changes.chance_above_zero() - 0.5) > ndtr(np.quantile(largest, prob)) - 0.5
    stays_clear = np.abs(changes.value) > changes.rerun_half_width((1 + prob) / 2)

    clear, bounds = np.where(is_clear, changes.value, 0), windows(len(sizes))
    least = _MIN_PART * np.abs(clear).max(0)
    hump, valley = _rise_then_fall(clear, bounds), _rise_then_fall(-clear, bounds)
    sign = np.where(hump >= valley, 1, -1)
    course = np.where(sign > 0, "rose and fell", "fell and rose")
    is_robust = _rise_then_fall(sign * clear * stays_clear, bounds) > least
    return np.where(np.maximum(hump, valley) > least, course, ""), is_robust


def _rise_then_fall(changes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The largest size that both a rise and a later fall reach, for each topic."""
    first, last = bounds.T
    sizes = [
        np.minimum(changes[last <= turn].max(0), -changes[first >= turn].min(0))
        for turn in np.unique(first)[1:]
    ]
    return np.max(sizes, axis=0)
