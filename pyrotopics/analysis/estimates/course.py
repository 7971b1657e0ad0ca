"""A topic's course, as it can be read off its curve: its share early and late, and at any turn.

A topic has turned if its share in some window of periods is clearly above that in both an earlier
and a later one, or clearly below. The windows are tested together, by their largest statistic.
"""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from pyrotopics.analysis.estimates.estimate import Estimate, estimate_table
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.analysis.estimates.periods import early_and_late, period_labels, positions

_MAX_BLOCKS = 12  # of periods, from which the windows are made
_MIN_PART = 1 / 3  # of the larger of a rise and a fall, which the smaller must reach
_SIMULATIONS = 2000


@dataclass(frozen=True)
class Windows:
    """The courses that one group's curves could have. The first has no turn.

    Attributes:
        weights: those on the periods that give the early, the turning and the late share of each
            course, (courses, 3, periods). Without a turn, the last two are the same.
        prob: the probability at which intervals of the turns' moves hold all at once.
    """

    weights: np.ndarray
    prob: float

    @classmethod
    def of(cls, means: PeriodMeans, group: int) -> Self:
        sizes, prob = means.sizes[group], means.estimator.prob
        periods = np.flatnonzero(sizes)
        if len(periods) < 2:
            return cls(np.zeros((1, 3, len(sizes))), prob)
        early, late = early_and_late(sizes)
        courses = [(early, late, late), *_turns(periods, sizes[periods])]
        weights = np.array([[means.window(group, part) for part in course] for course in courses])
        if len(courses) > 1:
            moves = (weights[1:, 1:2] - weights[1:, ::2])[..., periods] / np.sqrt(sizes[periods])
            moves /= np.linalg.norm(moves, axis=-1, keepdims=True)
            noise = np.random.default_rng(0).standard_normal((len(periods), _SIMULATIONS))
            largest = np.quantile((moves.reshape(-1, len(periods)) @ noise).max(0), prob)
            prob = max(2 * ndtr(largest) - 1, (1 + prob) / 2)
        return cls(weights, prob)

    @property
    def moves(self) -> np.ndarray:
        """The weights of each course's two moves, (2 * courses, periods)."""
        return np.diff(self.weights, axis=1).reshape(-1, self.weights.shape[2])


def _turns(periods: np.ndarray, sizes: np.ndarray) -> list[list[np.ndarray]]:
    """Each inner window of up to a third of the time, with the two ends that lie outside it."""
    block = np.arange(len(periods))
    if len(periods) > _MAX_BLOCKS:
        block = np.unique((positions(sizes) * _MAX_BLOCKS).astype(int), return_inverse=True)[1]
    last, most = block[-1], max((block[-1] + 1) // 3, 1)
    return [
        [
            periods[block < min(start, most)],
            periods[(block >= start) & (block <= end)],
            periods[block > max(end, last - most)],
        ]
        for start, end in itertools.combinations_with_replacement(range(1, last), 2)
        if end - start < most
    ]


def course_table(
    means: PeriodMeans, windows: list[Windows], moves: list[Estimate]
) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each group and topic, and the number of each row's course among its `windows`."""
    straight = estimate_table(
        Estimate.joined([m[:1] for m in moves]), "change", means.estimator.prob
    )
    verdicts = straight[["verdict", "robust"]].to_numpy().reshape(len(windows), -1, 2)
    parts = [
        _courses(means, group, windows[group], moves[group], *verdicts[group].T)
        for group in range(len(windows))
    ]
    table = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
    return table.drop(columns="number"), table["number"].to_numpy()


def _courses(
    means: PeriodMeans,
    group: int,
    windows: Windows,
    moves: Estimate,
    verdict: np.ndarray,
    is_robust: np.ndarray,
) -> dict[str, np.ndarray]:
    topic, is_robust = np.arange(len(verdict)), is_robust.astype(bool)
    clear = _turn_sizes(moves.value, moves.half_width(windows.prob))
    robust = _turn_sizes(moves.value, moves.rerun_half_width(windows.prob))
    # A robust rise or fall says more than a turn that another fit might not find.
    number = np.where(robust.any(0), robust.argmax(0), np.where(is_robust, 0, clear.argmax(0)))
    has_turned = number > 0
    straight = np.select([verdict == "higher", verdict == "lower"], ["rose", "fell"], "unclear")
    turn = np.where(moves.value[2 * number, topic] > 0, "rose and fell", "fell and rose")
    columns = {
        "number": number,
        "course": np.where(has_turned, turn, straight).astype(object),
        "course_robust": np.where(has_turned, robust.any(0), is_robust),
    }
    weights = windows.weights[number]
    shares = np.einsum("kwt,tk->wk", weights, means.share[group]).clip(0, 1)
    for place, name in enumerate(["early", "turn", "late"]):
        is_used = weights[:, place] > 0
        exists = is_used.any(1) & (has_turned | (name != "turn"))
        ends = is_used.argmax(1), is_used.shape[1] - 1 - is_used[:, ::-1].argmax(1)
        labels = period_labels(means.estimator.corpus, np.where(exists, ends, -1))
        columns |= {f"{name}_start": labels[0], f"{name}_end": labels[1]}
        columns[f"{name}_share"] = np.where(exists, shares[place], np.nan)
    prob = np.where(has_turned, windows.prob, means.estimator.prob)
    names = [("course_change", "course"), ("reversal", "reversal")]
    for place, (name, prefix) in enumerate(names):
        move = moves[2 * number + place, topic]
        move = move.rescaled(shares[place + 1] - shares[place] + 0 * move.value)
        lower, upper = np.clip(move.bounds(prob), -1, 1)
        columns |= {name: move.value, f"{prefix}_lower": lower, f"{prefix}_upper": upper}
    return columns


def _turn_sizes(moves: np.ndarray, half_width: np.ndarray) -> np.ndarray:
    """The smaller of each course's two moves if they are clear and opposite, and otherwise zero."""
    size = np.abs(moves) * (np.abs(moves) > half_width)
    smaller, largest = np.fmin(size[::2], size[1::2]), np.fmax.reduce(size)
    return np.where((moves[::2] * moves[1::2] < 0) & (smaller > _MIN_PART * largest), smaller, 0)
