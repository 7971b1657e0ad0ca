"""From estimates to verdicts, and to the columns that every table of them has."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pyrotopics.analysis.estimates.estimate import OTHER_TOPICS, Estimate

LEVELS = ("higher", "lower")
CHANGES = ("rising", "falling")

# A robust verdict passes at this part of the false discovery rate, since one that only just
# passes would often just fail in a rerun.
ROBUST_PART = 0.5

# Among thousands of tests, a robust verdict must pass by a margin, in standard errors. Another
# sample of 95% of the documents moves a statistic by about the first of these, and other topics by
# the second times their rerun error. With none, only 63% to 80% of small corpora's words return.
_SAMPLE_MARGIN = 0.3
_RERUN_MARGIN = 0.45

_LAST_COLUMNS = ["rerun_lower", "rerun_upper", "robust", "why_not_robust", "cluster"]


def critical_p_value(p_values: np.ndarray, rate: float) -> np.ndarray:
    """The largest p-value along the last axis that passes Benjamini and Hochberg's test.

    It is zero if none does. A NaN is no hypothesis.
    """
    num_tested = np.isfinite(p_values).sum(-1, keepdims=True).clip(min=1)
    limits = rate * np.arange(1, p_values.shape[-1] + 1) / num_tested
    return np.where(np.sort(p_values) <= limits, limits, 0).max(-1, keepdims=True, initial=0)


def discoveries(estimate: Estimate, rate: float, in_each_row: bool = False) -> np.ndarray:
    """Which differ from zero at this false discovery rate, over all and perhaps in each row."""
    p_values = estimate.p_values()
    found = p_values <= critical_p_value(p_values.ravel(), rate)[0]
    if in_each_row:
        found &= p_values <= critical_p_value(p_values, rate)
    return found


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

    Verdicts hold the false discovery rate at `1 - prob`. A verdict is robust if it stays the same
    at half that rate under every reading of the data, of which other topics are one.

    Args:
        name: of the column of values.
        verdicts: the words for above and for below zero.
        limit: the largest size that a value can have, at which the intervals stop.
        in_each_row: whether the rate also holds among the values of each row.
        tested: what has to differ from zero, if not the estimate itself.
        are_many: whether thousands are tested, of which few are real. Other readings change the
            size of a real effect but make no false one, so only the plain test then pays for their
            number, and it must pass by a margin.
    """
    tested = tested or estimate
    rate = 1 - prob

    def holds(reading: Estimate) -> np.ndarray:
        if are_many:
            stays_clear = reading.p_values() < ROBUST_PART * rate
        else:
            stays_clear = discoveries(reading, ROBUST_PART * rate, in_each_row)
        return np.isnan(reading.value) | (stays_clear & (reading.value * tested.value > 0))

    is_clear = discoveries(tested, rate, in_each_row)
    reasons = tested.why_not_robust(holds)
    if are_many:
        reasons[pd.isna(reasons) & ~_passes_by_a_margin(tested, rate)] = OTHER_TOPICS
    table = interval_table(estimate, name, prob, -limit, limit)
    chance = "prob_rise" if verdicts == CHANGES else "prob_higher"
    table.insert(3, chance, estimate.chance_above_zero().ravel())
    direction = np.where(estimate.value > 0, *verdicts)
    table.insert(4, "verdict", np.where(is_clear, direction, "unclear").ravel())
    table["robust"] = (is_clear & pd.isna(reasons)).ravel()
    table["why_not_robust"] = reasons_column(reasons, is_clear)
    table["cluster"] = table.pop("cluster")
    return table


def _passes_by_a_margin(estimate: Estimate, rate: float) -> np.ndarray:
    p_values = estimate.p_values()
    critical = critical_p_value(p_values.ravel(), rate)[0]
    rerun_error = np.sqrt(estimate.rerun_variance) / estimate.sd
    margin = np.hypot(_SAMPLE_MARGIN, _RERUN_MARGIN * rerun_error)
    return ndtri(p_values / 2) + margin <= ndtri(critical / 2)


def reasons_column(reasons: np.ndarray, is_clear: np.ndarray) -> Any:
    """The reasons as text, which is missing for a claim that is robust or was never made."""
    return pd.array(np.where(is_clear, reasons, None).ravel(), "str")  # type: ignore[call-overload]


def withhold(table: pd.DataFrame, is_withheld: Any, reason: Any) -> None:
    """Mark these rows as not robust. Those that already have a reason keep it."""
    table["why_not_robust"] = table["why_not_robust"].mask(table["robust"] & is_withheld, reason)
    table["robust"] &= ~is_withheld


def interval_table(
    estimate: Estimate, name: str, prob: float, least: float = 0, most: float = 1
) -> pd.DataFrame:
    """A row for each estimate, with both intervals and no verdict. By default they are shares."""
    plain = estimate.half_width(prob)
    rerun = estimate.rerun_half_width(prob)
    columns = {
        name: estimate.value,
        "lower": estimate.value - plain,
        "upper": estimate.value + plain,
        "rerun_lower": estimate.value - rerun,
        "rerun_upper": estimate.value + rerun,
    }
    table = pd.DataFrame({key: values.clip(least, most).ravel() for key, values in columns.items()})
    clusters = np.broadcast_to(estimate.cluster, estimate.value.shape).ravel()
    return table.assign(cluster=pd.Series(clusters, dtype=object))


def laid_out(keys: dict[str, Any], table: pd.DataFrame, **others: Any) -> pd.DataFrame:
    """What names each row, then its estimate and the `others`, and last what decides `robust`."""
    last = table[[name for name in _LAST_COLUMNS if name in table]]
    first = pd.DataFrame(keys, index=table.index)
    return pd.concat([first, table.drop(columns=last.columns).assign(**others), last], axis=1)
