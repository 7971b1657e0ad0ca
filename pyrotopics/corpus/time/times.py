"""Years, dates and date strings to timestamps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus.time.months import find_date
from pyrotopics.corpus.values import NOT_AVAILABLE, as_list, as_text
from pyrotopics.messages import option, some, warn

TIMESTAMP = "datetime64[s]"
LAST_YEAR = 2999

# How exactly a time is known, with numpy's unit for each.
DAY, MONTH, YEAR = 0, 1, 2
UNITS = "DMY"

NO_TIME = "no time"
BAD_TIME = "time is not a possible year or date"

_NUMBER = r"-?\d+(?:[.,]\d+)?"
_MONTH_ONLY = r"\d{4}[-/.]\d\d?|\d\d?[-/.]\d{4}|[A-Za-z]+\.?[-, ]+\d{4}|\d{4}[-, ]+[A-Za-z]+"
_YEAR_LAST = r"^(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(?:\d{4}|\d\d)(?:\D|$)"
_WEEKDAY_OR_CLOCK_FIRST = r"^(\D+|\d\d?:[\d:]+\D*) (\d\d?[-/.]\d\d?[-/.]\d.*)"
_HAS_YEAR = r"\d{4}|\d\d?[-/. ]\w+[-/. ]\d\d"
_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:Z|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|UTC|GMT|[ECMP][SD]T|CES?T|BST)\b"

_SPELLINGS = {
    "^([12])[,.' \u00a0\u202f]([0-9]{3})$": r"\1\2",  # 2,015
    r"^'?(\d+)(?:[.,]0*)?$": r"\1",  # 2015.0
    r"^((?:1[89]|20)\d\d)(\d\d)(\d\d)$": r"\1-\2-\3",
    r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:\d\d){1,3}$": r"\1-\2-\3",  # with a time of day
    r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일].*": r"\1-\2-\3",
    r"^(\d{4}) ?[年년Mm] ?(\d\d?) ?[月월]?$": r"\1-\2",  # also 2012M11
    r"^(\d{4}) ?[年년]$": r"\1",
    r"^([Qq][1-4])[- ]?(\d{4})$": r"\2\1",
}
_YEAR_AND_MONTH = r"(?:1[5-9]|20)\d\d(?:0[1-9]|1[0-2])"
# Seconds since 1970, from 1973 to 2033, and the same in milli-, micro- or nanoseconds.
_UNIX_TIME = r"1?\d{9}(?:\d{3}){0,3}(?:\.\d+)?"


class AmbiguousDatesError(ValueError):
    """Nothing tells which number of a date such as 03/04/2020 is the day."""


@dataclass(frozen=True)
class Times:
    """When each document was written."""

    timestamps: np.ndarray
    """datetime64[s]: the start of the year, month or day; NaT where it is not known."""
    precision: np.ndarray
    """DAY, MONTH or YEAR."""

    def __len__(self) -> int:
        return len(self.timestamps)

    def take(self, rows: np.ndarray) -> "Times":
        return Times(self.timestamps[rows], self.precision[rows])

    def end_of(self, row: int) -> np.datetime64:
        """The end (exclusive) of the year, month or day of a row."""
        return advance(self.timestamps[row], UNITS[self.precision[row]], 1)

    def values(self) -> np.ndarray:
        """Integers if all times are years, otherwise dates."""
        return (
            years_of(self.timestamps) if (self.precision == YEAR).all() else self.timestamps.copy()
        )


def advance(timestamp: np.datetime64, unit: str, steps: Any) -> Any:
    """The start of the year, month or day that lies `steps` after that of `timestamp`."""
    offsets = np.asarray(steps).astype(f"timedelta64[{unit}]")
    return (timestamp.astype(f"datetime64[{unit}]") + offsets).astype(TIMESTAMP)


def years_of(timestamps: Any) -> np.ndarray:
    return timestamps.astype("datetime64[Y]").astype(np.int64) + 1970


def infer_resolution(timestamps: np.ndarray) -> int:
    """YEAR if all timestamps are 1 January, MONTH if all are the first of a month, else DAY."""
    for unit in (YEAR, MONTH):
        if (timestamps.astype(f"datetime64[{UNITS[unit]}]") == timestamps).all():
            return unit
    return DAY


def as_column(values: Any) -> pd.Series:
    """The `times` argument as a column, without boxing each element of an array."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        return pd.Series(np.datetime_as_string(values))
    if isinstance(values, np.ndarray | pd.Series | pd.Index) and values.ndim == 1:
        return pd.Series(values).reset_index(drop=True)
    return pd.Series(as_list(values, "times"), dtype=object)


def parse_times(values: pd.Series, day_first: bool | None = None) -> tuple[Times, np.ndarray]:
    """The times, and for each whether something was written that is not a time.

    A time with a zone counts by the clock as written, so that it stays on its own calendar day.
    """
    if day_first not in (None, True, False):
        raise TypeError(f"`day_first` must be True, False or None: got {day_first!r}.")
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise TypeError(
            "Each time must be one year, date or date string, not a list. In a table, name one by "
            "its path, as in 'versions.0.created'."
        ) from None
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp()
    is_dates = isinstance(distinct, pd.DatetimeIndex)
    spelled = distinct.astype(str).tolist() if is_dates else map(as_text, distinct.tolist())
    text = pd.Series([*spelled, ""], dtype="string[pyarrow]").str.strip()  # code -1 is missing
    _check_not_year_spans(text)
    times = _parse_text(text, day_first)
    if len(rows := np.flatnonzero(np.isnat(times.timestamps) & text.str.contains(r"\d{4}"))):
        named = _parse_text(text.iloc[rows].map(find_date).astype(text.dtype), day_first)
        times.timestamps[rows], times.precision[rows] = named.timestamps, named.precision
    unreadable = np.isnat(times.timestamps) & ~_matches(text, NOT_AVAILABLE)
    return times.take(codes), unreadable[codes]


def parse_time(value: Any) -> Times:
    """One year or date that was given as an argument."""
    times, _ = parse_times(as_column([value]))
    if np.isnat(times.timestamps[0]):
        raise ValueError(f"{value!r} is not a year or a date. Write it like 2015 or '2015-06-30'.")
    return times


def _matches(text: pd.Series, pattern: str) -> np.ndarray:
    return text.str.contains(f"^(?:{pattern})$").to_numpy(bool)


def _check_not_year_spans(text: pd.Series) -> None:
    """Refuse times that all look like 2009-10 and 2010-11, which are probably not months."""
    written = text[~_matches(text, NOT_AVAILABLE)]
    if len(written) < 2 or not _matches(written, r"[0-9]{4}[-/][0-9]{2}").all():
        return
    if all((int(time[:4]) + 1) % 100 == int(time[5:]) for time in written):
        raise ValueError(
            f"Times such as {some(written.tolist(), 2)} look like spans of two years. Give the "
            "first year alone or, if they are months, add a day, as in 2010-11-01."
        )


def _parse_text(text: pd.Series, day_first: bool | None) -> Times:
    for pattern, standard in _SPELLINGS.items():
        text = text.str.replace(pattern, standard, regex=True)
    text = _numbers_as_dates(text)
    for quarter in range(4):
        text = text.str.replace(
            rf"^(\d{{4}})[- ]?[Qq]{quarter + 1}$", rf"\1-{3 * quarter + 1}", regex=True
        )
    is_year = _matches(text, r"\d{1,4}")
    is_date = text.str.contains(_HAS_YEAR).to_numpy(bool) & ~_matches(text, _NUMBER)
    timestamps = np.full(len(text), "NaT", TIMESTAMP)
    timestamps[is_year] = _parse_years(text[is_year].astype(int).to_numpy())
    timestamps[is_date] = _parse_dates(text[is_date], day_first)
    timestamps[(years_of(timestamps) < 1) | (years_of(timestamps) > LAST_YEAR)] = "NaT"
    precision = np.select([is_year, _matches(text, _MONTH_ONLY)], [YEAR, MONTH], DAY)
    return Times(timestamps, precision.astype(np.int8))


def _numbers_as_dates(text: pd.Series) -> pd.Series:
    """Rewrite Unix times, months such as 201211, and the serial numbers of spreadsheets."""
    if (is_unix := _matches(text, _UNIX_TIME)).any():
        digits = text[is_unix].str.replace(r"^(1?\d{9})(?:\d{3})*(?:\..*)?$", r"\1", regex=True)
        text = _put_dates(text, is_unix, digits.astype(int).to_numpy().astype(TIMESTAMP))
    # A lone number of five or six digits may be a mistyped year, so these forms must be the rule.
    written = (~_matches(text, NOT_AVAILABLE)).sum()
    if 2 * (is_month := _matches(text, _YEAR_AND_MONTH)).sum() > written:
        six_digits = _matches(text, r"\d{6}")
        if not _matches(text[six_digits & ~is_month], r"\d\d(?:0[1-9]|1[0-2])[0-3]\d").any():
            text = text.mask(is_month, text.str[:4] + "-" + text.str[4:])
    if 2 * (is_serial := _matches(text, r"[34]\d{4}(?:\.\d+)?")).sum() > written:
        numbers = text[is_serial].astype(float).to_numpy().astype(int)
        days = np.datetime64("1899-12-30") + numbers.astype("timedelta64[D]")
        warn(
            f"Times such as {text[is_serial].iloc[0]} are read as a spreadsheet counts days, which "
            f"makes that one {days[0]}. If this is wrong, write them like 2015-06-30."
        )
        text = _put_dates(text, is_serial, days)
    return text


def _put_dates(text: pd.Series, which: np.ndarray, dates: np.ndarray) -> pd.Series:
    return text.mask(which, pd.Series(dates.astype(str), text.index[which], text.dtype))


def _parse_years(years: np.ndarray) -> np.ndarray:
    if 0 in years and 1 in years:
        raise ValueError(
            "The times count from 0, but an integer is read as a year and there is no year 0. "
            "Add 1 to them, or give the real years."
        )
    return (years - 1970).astype("datetime64[Y]").astype(TIMESTAMP)


def _parse_dates(text: pd.Series, day_first: bool | None) -> np.ndarray:
    written = text
    text = text.str.replace(_ZONE, r"\1", regex=True)
    text = text.str.replace(_WEEKDAY_OR_CLOCK_FIRST, r"\2 \1", regex=True)
    year_last = text.str.contains(_YEAR_LAST.replace(r"(\d", r"(?:\d")).to_numpy(bool)
    if year_last.any():
        text = text.mask(year_last, _name_months(text[year_last], day_first))
    dates = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    timestamps = dates.dt.tz_localize(None).to_numpy().astype(TIMESTAMP)
    unsure = (timestamps >= advance(np.datetime64("now"), "Y", 2)) & ~_matches(text, r".*\d{4}.*")
    if unsure.any():
        raise ValueError(
            f"The date {written[unsure].iloc[0]} has no century, and would lie in "
            f"{years_of(timestamps[unsure][0])}. Write the years with four digits."
        )
    return timestamps


def _name_months(text: pd.Series, day_first: bool | None) -> pd.Series:
    """Rewrite "03/04/2020" as "3 Apr 2020", as pandas would guess the order for each date anew."""
    numbers = text.str.extract(_YEAR_LAST).astype(int)
    if day_first is None:
        day_first = _is_day_first(text, numbers[0], numbers[1])
    day, month = (numbers[0], numbers[1]) if day_first else (numbers[1], numbers[0])
    names = dict(enumerate("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(), 1))  # noqa: SIM905
    rest = text.str.replace(r"^\d+\D+\d+\D+", "", regex=True)
    return (day.astype(str) + " " + month.map(names).astype("string") + " " + rest).fillna("")


def _is_day_first(text: pd.Series, first: pd.Series, second: pd.Series) -> bool:
    day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
    if day_first.any() != month_first.any() or (first == second).all():
        return bool(day_first.any())
    if day_first.any():
        problem = f"The dates {text[day_first].iloc[0]} and {text[month_first].iloc[0]} disagree"
    else:
        problem = f"Dates such as {text[first != second].iloc[0]} can be read in two ways"
    raise AmbiguousDatesError(
        f"{problem}: which number is the day? Pass {option('day_first', True)} if the day comes "
        f"first, or {option('day_first', False)} if the month does. A date like 2020-04-30 needs "
        "neither."
    )


def warn_of_outliers(times: Times, ids: list[Any]) -> None:
    """Warn of the few documents (up to 5%) that are dated decades away from all the others."""
    years = years_of(times.timestamps)
    distinct, sizes = np.unique(years, return_counts=True)
    gaps, before = np.diff(distinct), np.cumsum(sizes)[:-1]
    few = max(1, len(years) // 20) if len(years) > 3 else 0
    inner = distinct[np.r_[before > few, True] & np.r_[True, len(years) - before > few]]
    if not len(inner):
        return
    long = gaps > max(20, inner[-1] - inner[0])
    first = distinct[1:][long & (before <= few)].max(initial=distinct[0])
    last = distinct[:-1][long & (len(years) - before <= few)].min(initial=distinct[-1])
    far = [
        f"{ids[row]!r} ({years[row]})" for row in np.flatnonzero((years < first) | (years > last))
    ]
    if far:
        warn(
            f"Most documents date from {first} to {last}, but not {some(far)}. They are kept, and "
            f"stretch the timeline. Correct them, or leave them out by giving {option('period')} a "
            "list of edges."
        )
