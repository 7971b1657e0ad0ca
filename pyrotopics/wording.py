"""Numbers and verdicts in words, alike in the page, the terminal and the figures."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

ROBUST = "robust"
NOT_ROBUST = "not robust"
UNCLEAR = "unclear"
NOT_TESTED = "not tested"
LIKENESS = (
    "These flows rest on words: they show likeness to earlier texts, and are no proof of influence."
)

# For each value of the column `why_not_robust`, what follows "not robust".
_REASONS = {
    "other topics": "a rerun may not find it",
    "change of form": "it may be a change in the texts' form",
    "partial period": "it rests on a partial period",
    "distinctive words": "the topic's own words move the other way",
    "unclear course": "the curve does not show it clearly",
    "few uses": "the word has few uses",
    "no reruns": "the fit made no reruns",
}
_YEARS = re.compile(r"(\d{3,4})(?:-(\d{3,4}))?")


def standing(verdict: str, is_robust: bool) -> str:
    """The one word for whether a claim may be published."""
    return ROBUST if is_robust else UNCLEAR if verdict == UNCLEAR else NOT_ROBUST


def reason(why_not_robust: Any) -> str:
    """Why a clear claim is not robust, in a few words, or "" for any other claim."""
    return "" if pd.isna(why_not_robust) else _REASONS[why_not_robust]


def judged(verdict: str, is_robust: bool, why_not_robust: Any) -> str:
    """The standing with its reason, as in "not robust: it rests on a partial period"."""
    return ": ".join(filter(None, [standing(verdict, is_robust), reason(why_not_robust)]))


def percent(share: float) -> str:
    if np.isnan(share):
        return "unknown"
    return "0%" if share == 0 else "<0.1%" if share < 0.0005 else f"{share:.1%}"


def rate(share: float) -> str:
    """A share that may be tiny, such as a word's, with at least two digits."""
    return f"{share:.{_decimals(100 * share)}%}" if share > 0 else percent(share)


class Amount(NamedTuple):
    """A signed estimate and its interval, all with the same number of decimals."""

    value: str
    interval: str

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})"


def amount(value: float, lower: float, upper: float, scale: float = 100) -> Amount:
    """By default a difference of shares, in percentage points. A correlation has `scale` 1."""
    if np.isnan(value):
        return Amount("unknown", "no interval")
    numbers = scale * np.array([value, lower, upper])
    decimals = _decimals(np.nanmax(np.abs(numbers))) if scale > 1 else 2
    shown, low, high = (
        f"{n:+.{decimals}f}".replace("-", "−") if round(n, decimals) else f"{0:.{decimals}f}"
        for n in numbers
    )
    return Amount(shown, "no interval" if np.isnan(lower) else f"{low} to {high}")


def _decimals(number: float) -> int:
    return int(np.clip(1 - np.floor(np.log10(number)), 1, 6)) if number > 0 else 1


def bounds(row: Any) -> tuple[float, float]:
    """The interval to report: the rerun interval, or the plain one in a fit without reruns."""
    if np.isnan(row.rerun_lower):
        return row.lower, row.upper
    return row.rerun_lower, row.rerun_upper


def estimate(row: Any, column: str, scale: float = 100) -> Amount:
    """The estimate in this column of a row of any table, with the interval to report."""
    return amount(getattr(row, column), *bounds(row), scale)


def clustering(*tables: pd.DataFrame) -> str:
    """A sentence on the units that the intervals of these tables treat as independent."""
    names = dict.fromkeys(name for table in tables for name in table["cluster"].dropna().unique())
    if not names:
        return "Intervals treat the texts as independent." if any(map(len, tables)) else ""
    return f"Intervals are clustered by {' or '.join(map(str, names))}."


def span(start: str, end: str) -> str:
    """The periods from one label to another, such as "1990-2009"."""
    first, last = _YEARS.fullmatch(start), _YEARS.fullmatch(end)
    if start == end:
        return start
    if first and last:
        return f"{first[1]}-{last[2] or last[1]}"
    return f"{start.split(' to ')[0]} to {end.split(' to ')[-1]}"


def windows(trend: Any) -> list[tuple[str, str, float]]:
    """The first period, last period and share of each window that a topic's course compares."""
    found = [
        tuple(getattr(trend, f"{window}_{part}") for part in ("start", "end", "share"))
        for window in ("early", "turn", "late")
    ]
    return [(start, end, share) for start, end, share in found if not np.isnan(share)]


def path(trend: Any) -> str:
    """A row of `Fit.trends` as shares that the curve shows: "from 1.0% in 1990 to 5.0% in 2000"."""
    stops = [f"{percent(share)} in {span(start, end)}" for start, end, share in windows(trend)]
    return f"from {stops[0]} to {', then to '.join(stops[1:])}" if stops[1:] else "one period only"


def moves(trend: Any) -> list[Amount]:
    """The change from each window to the next."""
    first = amount(trend.course_change, trend.course_lower, trend.course_upper)
    if np.isnan(trend.reversal):
        return [first]
    return [first, amount(trend.reversal, trend.reversal_lower, trend.reversal_upper)]


def mix(trend: Any) -> str:
    """What remains of a topic's course if a column's changing mix is held fixed, or ""."""
    if pd.isna(trend.mix_column):
        return ""
    fixed = amount(
        trend.fixed_mix_course_change, trend.fixed_mix_course_lower, trend.fixed_mix_course_upper
    )
    which = "change" if np.isnan(trend.reversal) else "first change"
    return (
        f"The mix of {trend.mix_column} changed. With that mix held fixed, the {which} is "
        f"{fixed.value} points ({fixed.interval})."
    )
