"""A topic's course, as it can be read off its curve: its share early and late, and at any turn.

A topic has turned if a window of periods that holds its peak is clearly above both an earlier and
a later one, or if one that holds its trough is clearly below them. A turn's p-value is that of its
weaker move, times the effective number of windows. The false discovery rate then holds over the
whole table, in which each curve has two hypotheses. So each of those is held to half the rate
already, as other robust verdicts are, and a robust course needs no further margin.
"""

import itertools
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import ndtr

from pyrotopics.analysis.estimates.estimate import Estimate
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.analysis.estimates.periods import early_and_late, positions, window_labels
from pyrotopics.analysis.estimates.verdicts import critical_p_value, reasons_column

_MAX_BLOCKS = 12  # of periods, from which windows are made. More would add tests and no shapes
_MIN_PART = 1 / 3  # of a turn's larger move, which the smaller must reach, or it is only a dent
_SIMULATIONS = 2000  # give the effective number of windows to within a tenth
_SIMULATED_RATE = 0.05  # at which that number is found; it hardly changes with the rate
_MIN_TESTS = 2  # a lone window is tested for a peak and for a trough


class Courses:
    """The courses that each group's curves could have. The first of them has no turn.

    Attributes:
        windows: masks of the early, the turning and the late periods of each, (groups, courses, 3,
            periods). Without a turn the last two are the same. A group with fewer courses than
            another has empty ones.
    """

    def __init__(self, means: PeriodMeans) -> None:
        self.means = means
        turns = [_turns(sizes) for sizes in means.sizes]
        num_groups, num_periods = means.sizes.shape
        self.windows = np.zeros((num_groups, 1 + max(map(len, turns)), 3, num_periods), bool)
        for group, sizes in enumerate(means.sizes):
            self.windows[group, 0] = early_and_late(sizes)[[0, 1, 1]]
            self.windows[group, 1 : 1 + len(turns[group])] = turns[group]

    def moves_in(self, is_kept: np.ndarray) -> sp.csr_matrix:
        """The weights on the strata of each course's two moves, from only these periods."""
        blocks = []
        for group, sizes in enumerate(self.means.sizes):
            windows = self.windows[group] & is_kept
            windows[0] = early_and_late(sizes * is_kept)[[0, 1, 1]]
            windows &= windows.any(-1).all(-1)[:, None, None]
            moves = np.diff(self.means.window(group, windows), axis=1)
            blocks.append(sp.csr_matrix(moves.reshape(-1, len(sizes))))
        return sp.block_diag(blocks, "csr")

    def columns(self, moves: Estimate) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The columns for each group and topic, and the row of `moves` of each one's first move."""
        num_groups, num_courses = self.windows.shape[:2]
        shape = num_groups, num_courses, 2, -1
        moves = Estimate.combined([moves], lambda arrays: arrays[0].reshape(shape))
        rate = 1 - self.means.estimator.prob
        is_candidate = self._candidates(moves.value)

        def holds(reading: Estimate) -> np.ndarray:
            is_alike = reading.value * moves.value > 0
            is_alike[:, 0, 1] = True  # the first course has no second move
            found = self._discoveries(reading, is_candidate & is_alike.all(2), rate)
            return found | np.isnan(reading.value[:, :, 0])

        is_clear = self._discoveries(moves, is_candidate, rate)
        reasons = moves.why_not_robust(holds)
        is_robust = is_clear & pd.isna(reasons)
        # Of several courses the robust come first, then the turns, and then the largest of those.
        sizes = np.nan_to_num(np.abs(moves.value).min(2))
        course = np.where(is_clear, 1 + sizes + 2 * is_robust, 0).argmax(1)

        group, topic = np.indices(course.shape).reshape(2, -1)
        course = course.ravel()
        chosen = group, course, topic
        columns = {
            "course": _names(moves.value[group, course, 0, topic], course > 0, is_clear[chosen]),
            "course_robust": is_robust[chosen],
            "course_why_not_robust": reasons_column(reasons[chosen], is_clear[chosen]),
        }
        columns |= self._sizes(moves[group, course, :, topic], *chosen)
        return columns, 2 * (group * num_courses + course)

    def _candidates(self, moves: np.ndarray) -> np.ndarray:
        """Whether each curve has the shape of each course, (groups, courses, K)."""
        first = moves[:, :, 0]
        second = moves[:, :, 1]
        curves = self.means.share
        is_filled = self.means.sizes[..., None] > 0
        peak = np.where(is_filled, curves, -np.inf).argmax(1)
        trough = np.where(is_filled, curves, np.inf).argmin(1)
        extreme = np.where(first > 0, peak[:, None], trough[:, None])
        holds_it = np.take_along_axis(self.windows[:, :, 1], extreme, 2)
        larger = np.maximum(np.abs(moves).max(2), np.abs(first[:, :1]))
        is_turn = holds_it & (first * second < 0) & (np.abs(moves).min(2) > _MIN_PART * larger)
        is_turn[:, 0] = True
        return is_turn

    def _discoveries(self, moves: Estimate, is_candidate: np.ndarray, rate: float) -> np.ndarray:
        """Which courses pass, if a curve has two hypotheses: no net change, and no turn."""
        of_moves = moves.p_values()
        p_values = of_moves.max(2) / 2 * self._num_tests[:, None, None]
        p_values[:, 0] = of_moves[:, 0, 0]
        is_tested = np.isfinite(p_values)
        p_values = np.where(is_candidate & is_tested, p_values, 1)
        of_changes = p_values[:, 0][is_tested[:, 0]]
        of_turns = p_values[:, 1:].min(1, initial=1)[is_tested[:, 1:].any(1)]
        return p_values <= critical_p_value(np.concatenate([of_changes, of_turns]), rate)[0]

    @cached_property
    def _num_tests(self) -> np.ndarray:
        """For each group, how many independent windows would as often give a false second move.

        The first move may be real, as in a curve that rises and then stays level.
        """
        numbers = np.full(len(self.windows), float(_MIN_TESTS))
        for group, sizes in enumerate(self.means.sizes):
            turns = self.windows[group, 1:]
            if not (is_used := turns.any((1, 2))).any():
                continue
            weights = self.means.window(group, turns[is_used])
            moves = (weights[:, 1] - weights[:, 2])[:, sizes > 0] / np.sqrt(sizes[sizes > 0])
            moves /= np.linalg.norm(moves, axis=1, keepdims=True)
            noise = np.random.default_rng(0).standard_normal((moves.shape[1], _SIMULATIONS))
            largest = np.quantile((moves @ noise).max(0), 1 - _SIMULATED_RATE)
            numbers[group] = max(_SIMULATED_RATE / ndtr(-largest), _MIN_TESTS)
        return numbers

    def _sizes(
        self, moves: Estimate, group: np.ndarray, course: np.ndarray, topic: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The windows of the chosen courses, their shares, and their two `moves` (rows, 2)."""
        means = self.means
        has_turned = course > 0
        windows = self.windows[group, course]
        weights = windows * means.weights[group, None]
        totals = np.where(windows.any(2), weights.sum(2), np.nan)
        shares = (np.einsum("rwt,rt->rw", weights, means.share[group, :, topic]) / totals).clip(
            0, 1
        )
        changes = np.where(np.isnan(moves.value), np.nan, np.diff(shares))
        windows[:, 1] &= has_turned[:, None]
        shares[~has_turned, 1] = np.nan

        columns: dict[str, np.ndarray] = {}
        for place, name in enumerate(["early", "turn", "late"]):
            columns |= window_labels(means.estimator.corpus, **{name: windows[:, place]})
            columns[f"{name}_share"] = shares[:, place]
        rate = 1 - means.estimator.prob
        prob = 1 - np.where(has_turned, 2 * rate / self._num_tests[group], rate)
        lower, upper = np.clip(moves.rescaled(changes).bounds(prob[:, None]), -1, 1)
        for place, (name, prefix) in enumerate([("course_change", "course"), ("reversal",) * 2]):
            columns[name] = changes[:, place]
            columns[f"{prefix}_lower"] = lower[:, place]
            columns[f"{prefix}_upper"] = upper[:, place]
        return columns


def _turns(sizes: np.ndarray) -> np.ndarray:
    """Each inner window of up to a third of the time, with the two ends that lie outside it."""
    periods = np.flatnonzero(sizes)
    block = np.arange(len(periods))
    if len(periods) > _MAX_BLOCKS:
        places = (positions(sizes[periods]) * _MAX_BLOCKS).astype(int)
        block = np.unique(places, return_inverse=True)[1]
    last = block.max(initial=0)
    longest = max((last + 1) // 3, 1)
    pairs = itertools.combinations_with_replacement(range(1, last), 2)
    spans = [(start, end) for start, end in pairs if end - start < longest]
    windows = np.zeros((len(spans), 3, len(sizes)), bool)
    for number, (start, end) in enumerate(spans):
        windows[number, 0, periods] = block < min(start, longest)
        windows[number, 1, periods] = (block >= start) & (block <= end)
        windows[number, 2, periods] = block > max(end, last - longest)
    return windows


def _names(first_move: np.ndarray, has_turned: np.ndarray, is_clear: np.ndarray) -> np.ndarray:
    straight = np.where(first_move > 0, "rose", "fell")
    turned = np.where(first_move > 0, "rose and fell", "fell and rose")
    return np.where(is_clear, np.where(has_turned, turned, straight), "unclear").astype(object)
