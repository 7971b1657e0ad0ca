"""An estimate with its variances, and the intervals and p-values that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import stdtr, stdtrit

Variance = tuple[np.ndarray, np.ndarray | float]  # with its degrees of freedom

OTHER_TOPICS = "other topics"
NO_RERUNS = "no reruns"

_MAX_DOF = 1e9  # where Student's t is the normal distribution
_MIN_SD = 1e-12  # so that an exact zero has a p-value of one


@dataclass(frozen=True)
class Estimate:
    """Arrays that broadcast to the shape of `value`, as a rule (m, K). NaN is not known.

    Attributes:
        value: the estimates.
        variance: their variance under the fit's own topics.
        dof: the degrees of freedom of that variance.
        rerun_variance: what other topics would add to it.
        rerun_dof: the degrees of freedom of that.
        cluster: the metadata column whose values were taken as the units, or None for the texts.
        readings: the same estimates under other readings of the data, by the names of those.
            Where a reading's value is NaN, it has nothing to say.
    """

    value: np.ndarray
    variance: np.ndarray
    dof: np.ndarray | float = np.inf
    rerun_variance: np.ndarray | float = np.nan
    rerun_dof: np.ndarray | float = np.inf
    cluster: Any = None
    readings: dict[str, "Estimate"] = field(default_factory=dict)

    def __getitem__(self, index: Any) -> "Estimate":
        return Estimate.combined([self], lambda arrays: arrays[0][index])

    @staticmethod
    def joined(parts: list["Estimate"]) -> "Estimate":
        """Several estimates as one, in their order."""
        return Estimate.combined(parts, np.concatenate)

    @staticmethod
    def combined(parts: list["Estimate"], function: Callable[[Any], np.ndarray]) -> "Estimate":
        """The estimate whose every array is `function` of the parts' arrays."""
        by_attribute = zip(*(part._arrays() for part in parts), strict=True)
        value, variance, dof, rerun_variance, rerun_dof, cluster = map(function, by_attribute)
        readings = {
            name: Estimate.combined([part.readings[name] for part in parts], function)
            for name in parts[0].readings
        }
        return Estimate(value, variance, dof, rerun_variance, rerun_dof, cluster, readings)

    def rescaled(self, value: np.ndarray) -> Self:
        """Other values, whose errors are in proportion to them."""
        ratio = np.divide(value, self.value, out=np.ones_like(value), where=self.value != 0)
        return replace(
            self,
            value=value,
            variance=ratio**2 * self.variance,
            rerun_variance=ratio**2 * self.rerun_variance,
        )

    def with_reruns(self) -> "Estimate":
        """The same estimates with both variances as one; without reruns, as they are."""
        added = np.nan_to_num(self.rerun_variance)
        dof = satterthwaite((self.variance, self.dof), (added, self.rerun_dof))
        return Estimate(self.value, self.variance + added, dof)

    def why_not_robust(self, holds: Callable[["Estimate"], np.ndarray]) -> np.ndarray:
        """For each claim, the first reading under which it does not hold, or None.

        Args:
            holds: whether each claim stands, given the estimates of one reading.
        """
        is_rerun = bool(np.isfinite(self.rerun_variance).any())
        by_reruns = OTHER_TOPICS if is_rerun else NO_RERUNS
        holds_at_all = holds(self)
        reasons = np.full(holds_at_all.shape, by_reruns, object)
        reasons[holds_at_all & holds(self.with_reruns()) & is_rerun] = None
        # A claim that only just passes as it is would fail under any reading, and blames none.
        for name, reading in reversed(self.readings.items()):
            reasons[holds_at_all & ~holds(reading)] = name
        return reasons

    def half_width(self, prob: float | np.ndarray) -> np.ndarray:
        return stdtrit(np.minimum(self.dof, _MAX_DOF), (1 + prob) / 2) * self.sd

    def rerun_half_width(self, prob: float | np.ndarray) -> np.ndarray:
        wider = np.maximum(self.with_reruns().half_width(prob), self.half_width(prob))
        return np.where(np.isnan(self.rerun_variance), np.nan, wider)

    def bounds(self, prob: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rerun interval, or the plain one in a fit without reruns."""
        half_width = np.fmax(self.rerun_half_width(prob), self.half_width(prob))
        return self.value - half_width, self.value + half_width

    def chance_above_zero(self) -> np.ndarray:
        return stdtr(np.minimum(self.dof, _MAX_DOF), self.value / self.sd)

    def p_values(self) -> np.ndarray:
        return 2 * stdtr(np.minimum(self.dof, _MAX_DOF), -np.abs(self.value) / self.sd)

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(self.variance).clip(min=_MIN_SD)

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return np.broadcast_arrays(
            self.value, self.variance, self.dof, self.rerun_variance, self.rerun_dof, self.cluster
        )


def satterthwaite(*parts: tuple[np.ndarray | float, np.ndarray | float]) -> np.ndarray:
    """The degrees of freedom of a sum of variances, from each variance and its own."""
    total = sum(variance for variance, _ in parts)
    spread = sum(variance**2 / dof for variance, dof in parts)
    return np.divide(total**2, spread, out=np.full(np.shape(spread), np.inf), where=spread > 0)
