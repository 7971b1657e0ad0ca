"""From an estimate and its variances to intervals and verdicts. Every table of them ends here."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from scipy.stats import false_discovery_control

from pyrotopics.checks import check_positive

RERUN_COLUMNS = ["rerun_lower", "rerun_upper", "robust"]

_MAX_FREEDOM = 1e9  # where Student's t is the normal distribution


@dataclass(frozen=True)
class Estimate:
    """Arrays that broadcast to (estimates, K). NaN marks what is not known.

    Attributes:
        value: the estimates.
        variance: their variance under the fit's own topics.
        freedom: the degrees of freedom of that variance.
        rerun_variance: what other topics would add to it.
        rerun_freedom: the degrees of freedom of that.
    """

    value: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray | float = np.inf
    rerun_variance: np.ndarray | float = np.nan
    rerun_freedom: np.ndarray | float = np.inf

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Several estimates as one, in their order."""
        columns = zip(*(part._arrays() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def with_reruns(self) -> Self:
        """The same estimates with both variances as one; without reruns, as they are."""
        added = np.nan_to_num(self.rerun_variance)
        both = (self.variance, self.freedom), (added, self.rerun_freedom)
        return type(self)(self.value, self.variance + added, satterthwaite(*both))

    def half_width(self, prob: float) -> np.ndarray:
        check_positive("prob", prob, below=1)
        return stdtrit(np.minimum(self.freedom, _MAX_FREEDOM), (1 + prob) / 2) * self._sd

    def rerun_half_width(self, prob: float) -> np.ndarray:
        wider = np.maximum(self.with_reruns().half_width(prob), self.half_width(prob))
        return np.where(np.isnan(self.rerun_variance), np.nan, wider)

    def chance_above_zero(self) -> np.ndarray:
        return stdtr(np.minimum(self.freedom, _MAX_FREEDOM), self.value / self._sd)

    def discoveries(self, rate: float, in_each_row: bool) -> np.ndarray:
        """Which differ from zero, at this false discovery rate (Benjamini and Hochberg)."""
        chance = self.chance_above_zero()
        is_known, found = np.isfinite(chance), np.zeros(chance.shape, bool)
        p_values = np.where(is_known, 2 * np.minimum(chance, 1 - chance), 1)
        found[is_known] = false_discovery_control(p_values[is_known]) <= rate
        if in_each_row:
            found &= false_discovery_control(p_values, axis=1) <= rate
        return found

    @property
    def _sd(self) -> np.ndarray:
        return np.sqrt(self.variance).clip(min=1e-12)

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return np.broadcast_arrays(*(getattr(self, item.name) for item in fields(self)))


def satterthwaite(*parts: tuple[np.ndarray | float, np.ndarray | float]) -> np.ndarray:
    """The degrees of freedom of a sum of variances, from each variance and its own."""
    total = sum(variance for variance, _ in parts)
    spread = sum(variance**2 / freedom for variance, freedom in parts)
    return np.divide(total**2, spread, out=np.full(np.shape(spread), np.inf), where=spread > 0)


def judged(
    estimate: Estimate,
    name: str,
    prob: float,
    chance: str = "prob_higher",
    verdicts: tuple[str, str] = ("higher", "lower"),
    limit: float = 1,
    in_each_row: bool = False,
) -> pd.DataFrame:
    """A row for each estimate and topic, with intervals that stop at ±`limit`, and a verdict.

    Verdicts hold the false discovery rate at `1 - prob` over all of them, and with `in_each_row`
    also over the topics of each estimate. A verdict is robust if it stays clear with the rerun
    variance, at half that rate: one that only just passes would often just fail in a rerun.
    """
    value, plain, rerun = estimate.value, estimate.half_width(prob), estimate.rerun_half_width(prob)
    is_clear = estimate.discoveries(1 - prob, in_each_row)
    stays_clear = estimate.with_reruns().discoveries((1 - prob) / 2, in_each_row) & (
        np.abs(value) > rerun
    )
    columns = {
        "topic": np.indices(value.shape)[1],
        name: value,
        "lower": (value - plain).clip(-limit, limit),
        "upper": (value + plain).clip(-limit, limit),
        chance: estimate.chance_above_zero(),
        "verdict": np.where(is_clear, np.where(value > 0, *verdicts), "unclear"),
        "rerun_lower": (value - rerun).clip(-limit, limit),
        "rerun_upper": (value + rerun).clip(-limit, limit),
        "robust": is_clear & stays_clear,
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def moved_last(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The table with these columns at its end, so that the others keep their places."""
    return table[[*(name for name in table if name not in names), *names]]
