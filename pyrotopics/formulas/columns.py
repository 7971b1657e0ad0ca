"""The columns that a formula may use, and how each is read in any later table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.dtypes import stray_values
from pyrotopics.corpus.time.times import Times
from pyrotopics.messages import some

Kind = dict[str, Any]  # its "type", and a category's "levels" and whether they are "ordered"

_MEAN_YEAR = np.timedelta64(31_556_952, "s")
_TYPES = {  # by what pandas infers
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
    "boolean": "boolean",
    "string": "text",
}
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def variables(metadata: pd.DataFrame, periods: Any, times: Times | None) -> pd.DataFrame:
    """What a formula may use: the metadata, `period` (its label) and `time` (in years)."""
    frame = metadata.rename(columns=str).reset_index(drop=True)
    if times is None:
        return frame
    own = {"period": periods, "time": in_years(times.timestamps)}
    frame.attrs["hidden"] = [name for name in own if name in frame]
    return frame.assign(**own)


def corpus_variables(corpus: Corpus) -> pd.DataFrame:
    periods = pd.Categorical.from_codes(corpus.period_index, corpus.timeline.labels)
    return variables(corpus.metadata, periods, corpus.dates)


def in_years(dates: Any) -> np.ndarray:
    """Dates as years of twelve equal months: 1 January 2014 is 2014, and 1 July is 2014.5."""
    dates = np.asarray(dates, "datetime64[s]")
    months = dates.astype("datetime64[M]")
    start, end = (m.astype(dates.dtype) for m in (months, months + np.timedelta64(1, "M")))
    year, month = np.divmod(months.astype(np.int64), 12)
    return 1970 + year + (month + (dates - start) / (end - start)) / 12


def _in_mean_years(years: np.ndarray) -> np.ndarray:
    """The dates of `in_years`, counted in years of 365.2425 days from 1970."""
    whole, part = np.divmod((np.nan_to_num(years, nan=1970) - 1970) * 12, 1)
    start, end = ((whole + n).astype("datetime64[M]").astype("datetime64[s]") for n in (0, 1))
    seconds = start.astype(float) + np.round(part * (end - start).astype(float))
    return np.where(np.isnan(years), np.nan, 1970 + seconds / _MEAN_YEAR.astype(float))


def as_number(value: Any) -> Any:
    """Dates and durations in years. Anything else stays as it is."""
    if isinstance(value, pd.Series) and value.dtype.kind in "Mm":
        return pd.Series(in_years(value)) if value.dtype.kind == "M" else value / _MEAN_YEAR
    return value


def refuse_stray_values(value: Any) -> None:
    """Raise an error for a column of numbers or dates that is text because of some values."""
    if isinstance(value, pd.Series) and (strays := stray_values(value)):
        name = value.name if str(value.name).isidentifier() else f"`{value.name}`"
        raise ValueError(
            f"{value.name!r} seems to hold numbers or dates, but is text because of "
            f"{some(list(map(repr, strays)))}. For one slope, write such values like 85, 1200.5 or "
            "2020-04-30 in your data, or leave them empty. For a term for each of its "
            f"{value.nunique():,} values, write C({name})"
        )


def levels_of(column: pd.Series) -> list[Any]:
    """The values that occur, in the column's own order or else sorted, as JSON can hold them."""
    levels = column.astype("category").cat.remove_unused_categories().cat.categories.tolist()
    return [level if isinstance(level, str | int | float) else str(level) for level in levels]


def codes_in(column: pd.Series, levels: Sequence[Any]) -> np.ndarray:
    """The place of each value among the levels, or -1. The values 3, 3.0 and "3" are the same."""
    places = {_label(level): place for place, level in enumerate(levels)}
    codes, values = pd.factorize(column)
    return np.array([*(places.get(_label(value), -1) for value in values.tolist()), -1])[codes]


def _label(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).removesuffix(" 00:00:00")


def kind_of(column: pd.Series) -> Kind:
    inferred = _TYPES.get(pd.api.types.infer_dtype(column))
    if inferred is not None:
        return {"type": inferred}
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.cat.ordered)
    return {"type": "category", "levels": levels_of(column), "ordered": is_ordered}


def read_as(column: pd.Series, kind: Kind) -> pd.Series:
    """A column as the kind that it had when the design was fitted. What does not fit is missing."""
    column = column.reset_index(drop=True)
    match kind["type"]:
        case "category":
            codes = codes_in(column, kind["levels"])
            return pd.Series(pd.Categorical.from_codes(codes, kind["levels"], kind["ordered"]))
        case "text" | "boolean":
            codes, values = pd.factorize(column)
            labels = pd.Series([*map(_label, values.tolist()), None], dtype="str")
            if kind["type"] == "boolean":
                labels = labels.str.lower().map(_TRUTH).astype("boolean")
            return labels.take(codes).reset_index(drop=True)
        case "date":
            return _dates(column)
        case "duration":
            return pd.to_timedelta(column, errors="coerce")
        case "mean years":  # the `time` that fits of format 2 were given
            return pd.Series(_in_mean_years(column.to_numpy(float)))
    if column.dtype.kind in "Mm":
        return as_number(column)
    if column.dtype.kind == "f":
        return column.astype(float)
    return pd.to_numeric(column, errors="coerce", dtype_backend="numpy_nullable")


def storable(column: pd.Series, kind: Kind) -> pd.Series:
    """A column of a plain type, which `read_as` reads as it does this one."""
    plain = {"category": "text", "mean years": "number"}
    return read_as(column, {"type": plain.get(kind["type"], kind["type"])})


def _dates(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind != "M":
        text = read_as(column, {"type": "text"})
        column = pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)
    return pd.Series(pd.DatetimeIndex(column).tz_localize(None))


def widened(column: pd.Series) -> pd.Series:
    """A column without gaps, with its numbers in 64 bits, so that their squares do not overflow."""
    types = {"b": bool, "i": np.int64, "u": np.int64, "f": float}
    return column.astype(types.get(column.dtype.kind, column.dtype)).reset_index(drop=True)
