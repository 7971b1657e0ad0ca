"""From an estimate and its variances to intervals and verdicts. Every table of them ends here."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

LEVELS, CHANGES = ("higher", "lower"), ("rising", "falling")

_MAX_DOF = 1e9  # where Student's t is the normal distribution
_MANY_RATE = 0.4  # of the false discovery rate, for a robust verdict among thousands
_LAST_COLUMNS = ["rerun_lower", "rerun_upper", "robust", "cluster"]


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
    """

    value: np.ndarray
    variance: np.ndarray
    dof: np.ndarray | float = np.inf
    rerun_variance: np.ndarray | float = np.nan
    rerun_dof: np.ndarray | float = np.inf
    cluster: Any = None

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(array[index] for array in self._arrays()))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Several estimates as one, in their order."""
        columns = zip(*(part._arrays() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def rescaled(self, value: np.ndarray) -> Self:
        """Other values, whose errors are in proportion to them."""
        ratio = np.divide(value, self.value, out=np.ones_like(value), where=self.value != 0) ** 2
        variance, added = ratio * self.variance, ratio * self.rerun_variance
        return replace(self, value=value, variance=variance, rerun_variance=added)

    def with_reruns(self) -> Self:
        """The same estimates with both variances as one; without reruns, as they are."""
        added = np.nan_to_num(self.rerun_variance)
        dof = satterthwaite((self.variance, self.dof), (added, self.rerun_dof))
        return type(self)(self.value, self.variance + added, dof)

    def half_width(self, prob: float | np.ndarray) -> np.ndarray:
        return stdtrit(np.minimum(self.dof, _MAX_DOF), (1 + prob) / 2) * self._sd

    def rerun_half_width(self, prob: float | np.ndarray) -> np.ndarray:
        wider = np.maximum(self.with_reruns().half_width(prob), self.half_width(prob))
        return np.where(np.isnan(self.rerun_variance), np.nan, wider)

    def bounds(self, prob: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rerun interval, or the plain one in a fit without reruns."""
        half_width = np.fmax(self.rerun_half_width(prob), self.half_width(prob))
        return self.value - half_width, self.value + half_width

    def chance_above_zero(self) -> np.ndarray:
        return stdtr(np.minimum(self.dof, _MAX_DOF), self.value / self._sd)

    def p_values(self) -> np.ndarray:
        return 2 * stdtr(np.minimum(self.dof, _MAX_DOF), -np.abs(self.value) / self._sd)

    def discoveries(self, rate: float, in_each_row: bool = False) -> np.ndarray:
        """Which differ from zero at this false discovery rate, over all and perhaps in each row."""
        p_values = self.p_values()
        found = benjamini_hochberg(p_values.ravel(), rate).reshape(p_values.shape)
        return found & benjamini_hochberg(p_values, rate) if in_each_row else found

    @property
    def _sd(self) -> np.ndarray:
        return np.sqrt(self.variance).clip(min=1e-12)

    def _arrays(self) -> tuple[np.ndarray, ...]:
        return np.broadcast_arrays(*(getattr(self, item.name) for item in fields(self)))


def benjamini_hochberg(p_values: np.ndarray, rate: float) -> np.ndarray:
    """Which hypotheses along the last axis are rejected. A NaN is no hypothesis."""
    ordered, tested = np.sort(p_values), np.isfinite(p_values).sum(-1, keepdims=True)
    passes = ordered * tested <= rate * np.arange(1, p_values.shape[-1] + 1)
    return p_values <= np.where(passes, ordered, -1).max(-1, keepdims=True, initial=-1)


def satterthwaite(*parts: tuple[np.ndarray | float, np.ndarray | float]) -> np.ndarray:
    """The degrees of freedom of a sum of variances, from each variance and its own."""
    total = sum(variance for variance, _ in parts)
    spread = sum(variance**2 / dof for variance, dof in parts)
    return np.divide(total**2, spread, out=np.full(np.shape(spread), np.inf), where=spread > 0)


def estimate_table(
    estimate: Estimate,
    name: str,
    prob: float,
    verdicts: tuple[str, str] = LEVELS,
    *,
    limit: float = 1,
    in_each_row: bool = False,
    tested: Estimate | None = None,
    are_many: bool = False,
) -> pd.DataFrame:
    """A row for each estimate, with its intervals and its verdict.

    Verdicts hold the false discovery rate at `1 - prob`. A verdict is robust if it stays clear
    with the rerun variance at half that rate, as one that only just passes would often just fail in
    a rerun.

    Args:
        name: of the column of values.
        verdicts: the words for above and for below zero.
        limit: the largest size that a value can have, at which the intervals stop.
        in_each_row: whether the rate also holds among the values of each row.
        tested: what has to differ from zero, if not the estimate itself.
        are_many: whether thousands are tested, of which few are real. Other topics change the size
            of a real effect but make no false one, so only the plain variance then pays for their
            number. A robust verdict's own rerun interval excludes zero at half the rate.
    """
    tested, rate = tested or estimate, 1 - prob
    value, plain, rerun = estimate.value, estimate.half_width(prob), estimate.rerun_half_width(prob)
    is_clear = tested.discoveries(rate, in_each_row)
    if are_many:
        stays_clear = tested.discoveries(_MANY_RATE * rate) & (
            tested.with_reruns().p_values() < rate / 2
        )
    else:
        stays_clear = tested.with_reruns().discoveries(rate / 2, in_each_row)
    columns = {
        name: value,
        "lower": (value - plain).clip(-limit, limit),
        "upper": (value + plain).clip(-limit, limit),
        "prob_rise" if verdicts == CHANGES else "prob_higher": estimate.chance_above_zero(),
        "verdict": np.where(is_clear, np.where(value > 0, *verdicts), "unclear"),
        "rerun_lower": (value - rerun).clip(-limit, limit),
        "rerun_upper": (value + rerun).clip(-limit, limit),
        "robust": is_clear & stays_clear & (np.abs(value) > rerun),
    }
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    names = np.broadcast_to(estimate.cluster, value.shape).ravel()
    return table.assign(cluster=pd.Series(names, dtype=object))


def share_table(estimate: Estimate, prob: float) -> pd.DataFrame:
    """The same for shares themselves, which have intervals but no verdict."""
    table = estimate_table(estimate, "share", prob)
    shares = table[["share", "lower", "upper", "rerun_lower", "rerun_upper"]].clip(0, 1)
    return shares.assign(cluster=table["cluster"])


def laid_out(keys: dict[str, Any], table: pd.DataFrame, **others: Any) -> pd.DataFrame:
    """What names each row, then its estimate and the `others`, and last what reruns add."""
    last = table[[name for name in _LAST_COLUMNS if name in table]]
    first = pd.DataFrame(keys, index=table.index)
    return pd.concat([first, table.drop(columns=last.columns).assign(**others), last], axis=1)
