"""The periods that time is cut into."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus.limits import MAX_PERIODS
from pyrotopics.corpus.time.times import (
    DAY,
    MONTH,
    TIMESTAMP,
    UNITS,
    YEAR,
    Times,
    advance,
    as_column,
    infer_resolution,
    parse_time,
    parse_times,
    years_of,
)
from pyrotopics.corpus.values import is_whole
from pyrotopics.messages import counted, option, some, warn

Period = int | str | Sequence[Any] | np.ndarray | None
Step = tuple[int, int]
"""The length of a period: a unit (DAY, MONTH or YEAR) and how many of them."""

_SECOND = np.timedelta64(1, "s")

MAX_DEFAULT_PERIODS = 24
NAMED_STEPS = {
    "day": (DAY, 1),
    "week": (DAY, 7),
    "month": (MONTH, 1),
    "quarter": (MONTH, 3),
    "year": (YEAR, 1),
}
DEFAULT_STEPS = [*NAMED_STEPS.values(), *((YEAR, size) for size in (2, 5, 10, 20, 50, 100, 200))]


@dataclass(frozen=True, eq=False)
class Timeline:
    """Consecutive periods. Each runs from its start up to, but not including, its end."""

    edges: np.ndarray
    """datetime64[s], one more than there are periods; NaT without times."""
    labels: list[str]
    partial: list[bool]
    step: Step

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def dated(self) -> bool:
        """Whether the documents have times."""
        return not np.isnat(self.edges[0])

    def table(self) -> pd.DataFrame:
        """label, start and end of each period."""
        return pd.DataFrame({"label": self.labels, "start": self.edges[:-1], "end": self.edges[1:]})

    def locate(self, timestamps: np.ndarray) -> np.ndarray:
        """The period of each timestamp: -1 before the first, and `len(self)` after the last."""
        return np.searchsorted(self.edges, timestamps, side="right").astype(np.int64) - 1

    def find(self, period: Any) -> int:
        """The number of the period with this label, or of the one that holds this year or date."""
        if str(period) in self.labels:
            return self.labels.index(str(period))
        times, _ = parse_times(as_column([period]))
        if self.dated and not np.isnat(times.timestamps[0]):
            first, last = self.locate(np.array([times.timestamps[0], times.end_of(0) - _SECOND]))
            found = self.labels[max(first, 0) : (last if times.precision[0] else first) + 1]
            if len(found) == 1:
                return self.labels.index(found[0])
            if found:
                raise ValueError(f"{period!r} spans several periods. Name one: {some(found)}.")
        labels = self.labels if len(self) <= 6 else [*self.labels[:3], "...", self.labels[-1]]
        raise ValueError(
            f"There is no period {period!r}. Give a label, or a year or date inside a period; "
            f"the periods are {', '.join(labels)}."
        )

    def following(self, steps: int) -> pd.DataFrame:
        """label, start and end of the `steps` periods that come after the last."""
        unit, size = self.step
        start = self.edges[-1] if unit == YEAR else self._full_end()
        edges = advance(start - _SECOND, UNITS[unit], 1 + size * np.arange(steps + 1))
        return Timeline(edges, _labels(edges, self.step), [False] * steps, self.step).table()

    def _full_end(self) -> np.datetime64:
        return max(self.edges[-1], advance(self.edges[-2], UNITS[self.step[0]], self.step[1]))

    def until(self, number: int, end: np.datetime64 | None = None) -> "Timeline":
        """The periods before `number`, the last of them cut short if `end` falls inside it."""
        edges, labels = self.edges[: number + 1].copy(), self.labels[:number]
        partial = self.partial[:number]
        if end is not None and end < edges[-1]:
            edges[-1], partial[-1] = end, True
            if self.step[0] == YEAR:
                labels[-1] = _year_label(edges[-2], end)
        return Timeline(edges, labels, partial, self.step)

    def covering(self, times: Times) -> "Timeline":
        """The same periods, and as many more of the usual length as these times need."""
        (unit, size), last = self.step, times.timestamps.max()
        _check_precision(times, self.step)
        edges = np.append(self.edges[:-1], self._full_end())
        if last >= edges[-1]:
            dtype = f"datetime64[{UNITS[unit]}]"
            number = (last.astype(dtype) - edges[-1].astype(dtype)).astype(int) // size + 1
            _check_size(len(self) + number)
            edges = np.append(
                edges, advance(edges[-1], UNITS[unit], size * np.arange(1, number + 1))
            )
        timeline = Timeline(edges, _labels(edges, self.step), _partial(edges, times), self.step)
        end = max(advance(last, "Y", 1), self.edges[-1]) if unit == YEAR else None
        return timeline.until(len(timeline), end)

    def since(self, number: int) -> "Timeline":
        """The periods from `number` on."""
        return Timeline(self.edges[number:], self.labels[number:], self.partial[number:], self.step)

    def end_of(self, time: Any) -> np.datetime64:
        """The end (exclusive) of a period given by its label, or of a year or date."""
        if str(time) in self.labels:
            return self.edges[self.labels.index(str(time)) + 1]
        return parse_time(time).end_of(0)


def parse_period(period: Period, day_first: bool | None = None) -> Step | np.ndarray | None:
    """The `period` argument as a step, an array of edges, or None for the default."""
    if period is None:
        return None
    if isinstance(period, str) and period.lower() in NAMED_STEPS:
        return NAMED_STEPS[period.lower()]
    if isinstance(period, int | np.integer) and is_whole(period) and 1 <= period <= 1000:
        return YEAR, int(period)
    if isinstance(period, str) or not np.iterable(period):
        raise ValueError(
            f"{option('period')} must be a whole number of years, a list of edges, or one of "
            f"{', '.join(NAMED_STEPS)}: got {period!r}."
        )
    edges = parse_times(as_column(period), day_first)[0].timestamps
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise ValueError(
            f"The edges in {option('period')} must be two or more years or dates in rising order, "
            f"such as [2000, 2010, 2020]: got {some(list(period))}."
        )
    _check_size(len(edges) - 1)
    return edges


def make_timeline(times: Times | None, period: Step | np.ndarray | None) -> Timeline:
    """The periods that cover `times`."""
    if times is None:
        return Timeline(np.full(2, "NaT", TIMESTAMP), ["all"], [False], (YEAR, 1))
    if isinstance(period, np.ndarray):
        return _from_edges(period, times)
    first, last = times.timestamps.min(), times.timestamps.max()
    if period is None:
        period = _default_step(times, first, last)
    _check_precision(times, period)
    edges = _regular_edges(first, last, period)
    _check_size(len(edges) - 1)
    timeline = Timeline(edges, _labels(edges, period), _partial(edges, times), period)
    return timeline.until(len(timeline), advance(last, "Y", 1) if period[0] == YEAR else None)


def _default_step(times: Times, first: np.datetime64, last: np.datetime64) -> Step:
    """The finest step that gives few enough periods, and is no finer than the times."""
    unit = max(times.precision.max(), infer_resolution(times.timestamps))
    finest = (unit, 1)
    if (
        unit == MONTH
        and first < last
        and _all_on_edges(times, _regular_edges(first, last, (MONTH, 3)))
    ):
        finest = (MONTH, 3)
    steps = (step for step in DEFAULT_STEPS if step >= finest)
    return next(s for s in steps if len(_regular_edges(first, last, s)) <= MAX_DEFAULT_PERIODS + 1)


def _all_on_edges(times: Times, edges: np.ndarray) -> bool:
    """Whether every time is the start of a period, as when 1 April stands for a quarter."""
    return bool(np.isin(times.timestamps, edges).all())


def _regular_edges(first: np.datetime64, last: np.datetime64, step: Step) -> np.ndarray:
    """Years count from the first year; quarters and weeks (from Monday) follow the calendar."""
    unit, size = step
    dtype = f"datetime64[{UNITS[unit]}]"
    start, stop = np.array([first, last]).astype(dtype).astype(np.int64)
    origin = {YEAR: start, MONTH: 0, DAY: 4}[unit]  # day 4, 5 January 1970, was a Monday
    start -= (start - origin) % size
    return np.arange(start, stop + size + 1, size).astype(dtype).astype(TIMESTAMP)


def _from_edges(edges: np.ndarray, times: Times) -> Timeline:
    unit = infer_resolution(edges)
    last_length = np.diff(edges[-2:].astype(f"datetime64[{UNITS[unit]}]")).astype(int)[0]
    if (edges != edges.astype("datetime64[D]")).any():
        raise ValueError(
            f"The edges in {option('period')} must be years or dates, without a time of day."
        )
    step = (unit, int(last_length))
    return Timeline(edges, _labels(edges, step), _partial(edges, times), step)


def _partial(edges: np.ndarray, times: Times) -> list[bool]:
    """Whether the documents start late or end early by over a quarter of the period."""
    unit = UNITS[max(times.precision.max(), infer_resolution(times.timestamps))]
    start, end = advance(times.timestamps.min(), unit, 0), advance(times.timestamps.max(), unit, 1)
    covered = (np.minimum(edges[1:], end) - np.maximum(edges[:-1], start)) / np.diff(edges)
    return ((covered > 0) & (covered < 0.75) & (not _all_on_edges(times, edges))).tolist()


def _labels(edges: np.ndarray, step: Step) -> list[str]:
    if step[0] == YEAR:
        return [_year_label(start, end) for start, end in pairwise(edges)]
    return [_date_label(*days) for days in pairwise(edges.astype("datetime64[D]").tolist())]


def _year_label(start: np.datetime64, end: np.datetime64) -> str:
    first, last = years_of(start), years_of(end - _SECOND)
    return f"{first}" if first == last else f"{first}-{last}"


def _date_label(start: date, end: date) -> str:
    days = (end - start).days
    months = 12 * (end.year - start.year) + end.month - start.month
    if days == 1:
        return start.isoformat()
    if days == 7 and start.weekday() == 0:
        return "{}-W{:02}".format(*start.isocalendar())
    if start.day == end.day == 1 and months == 1:
        return start.isoformat()[:7]
    if start.day == end.day == 1 and months == 3 and start.month % 3 == 1:
        return f"{start.year}-Q{start.month // 3 + 1}"
    return f"{start} to {date.fromordinal(end.toordinal() - 1)}"


def _check_size(num_periods: int) -> None:
    if num_periods > MAX_PERIODS:
        raise ValueError(
            f"That makes {num_periods:,} periods, and the limit is {MAX_PERIODS:,}. Choose a "
            f"longer {option('period')}."
        )


def _check_precision(times: Times, step: Step) -> None:
    coarse = int((times.precision > step[0]).sum())
    unit = "year" if times.precision.max() == YEAR else "month"
    if coarse == len(times):
        raise ValueError(
            f"The times give only the {unit}, so periods cannot be shorter than that. Pass "
            f"{option('period', unit)}, or give fuller dates."
        )
    if coarse:
        warn(
            f"The time of {counted(coarse, 'document')} gives only the {unit}, and is taken as its "
            f"first day. Pass {option('period', unit)} if that would distort the trends."
        )
