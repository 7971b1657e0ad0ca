"""The types of metadata columns: which cells are missing, and which texts are numbers or dates."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow.csv
from pandas.api.types import infer_dtype, is_bool_dtype, is_integer_dtype, is_numeric_dtype

from pyrotopics.corpus.time.times import YEAR, AmbiguousDatesError, parse_times
from pyrotopics.corpus.values import LISTS, NOT_AVAILABLE, as_storable, as_text
from pyrotopics.messages import warn

NULLS = frozenset(pyarrow.csv.ConvertOptions().null_values) - {""}
"""The cells of a file that are missing unless they are in quotation marks, such as R's NA."""

# Among numbers, dates or truth values, all of these can only mean that there is no value.
_NO_VALUE = "|".join(
    [
        NOT_AVAILABLE,
        *map(re.escape, sorted(NULLS)),
        r"(?i:<na>|n\.a\.?|nil|unknown|missing|not (?:available|applicable|known)|\\n|[.?–—]+)",
    ]
)
_NUMBER = r"[-+]?(?:(?:0|[1-9]\d{0,14})(?:\.\d+)?|\.\d+)(?:[eE][-+]\d+)?"
# Numbers whose thousands may be grouped, by their decimal mark.
_GROUPED = "[1-9][0-9]{{0,2}}(?:[{} '’\u202f][0-9]{{3}})+".format
_BY_MARK = {
    ".": rf"{_NUMBER}|[-+]?{_GROUPED(',')}(?:\.\d+)?",
    ",": rf"[-+]?(?:{_GROUPED('.')}|0|[1-9]\d{{0,14}})(?:,\d+)?(?:[eE][-+]\d+)?",
}
_CHOICES = r"[1-9]\d?(?:,[1-9]\d?)?"  # the answers 1 and 5 to a question, as a survey writes them
_WITH_SEPARATORS = r"-?(?:\d+,\d+|\d{1,3}(?:[,. ]\d{3})+(?:[.,]\d+)?)"
_AMOUNT = r"[-+]?[$€£]? ?\d[\d,. ]*[%$€£]?"
_MANY_VALUES = 12  # fewer, as on a scale from 0 to 10, make good categories
_MAX_GROUPS = 30  # more values are names or free text, in which spellings often differ
_TRUTH = "(?i:true|false)"
_YEAR = r"(?:1[5-9]|2[01])\d\d"
_DATE = (
    rf"{_YEAR}-\d\d|\d\d?/\d\d?/\d\d|(?:\d\d?\.?[ -])?[^\s\d.,:/-]{{3,}}\.?[ -](?:\d\d?,? )?{_YEAR}"
    r"(?:,? \d\d?:\d\d.*)?"
    rf"|(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR})(?:[T ]\d\d?:.*)?"
)


def with_dtypes(
    table: pd.DataFrame,
    typed: bool = True,
    day_first: bool | None = None,
    decimal_comma: bool = False,
) -> pd.DataFrame:
    """The table with its missing values marked, and with numbers, dates and truth values as such.

    A `typed` source, such as a DataFrame, tells 7 from "7". A column of such texts then stays text,
    unless a cell such as "n/a" is all that kept it from being numbers, or it has too many fractions
    to hold codes. With `decimal_comma`, "1,5" is a number even if nothing in its column shows that.
    """
    table = table.copy()
    for place in range(table.shape[1]):
        table.isetitem(place, _inferred(table.iloc[:, place], typed, day_first, decimal_comma))
    return table


def with_dtypes_of(table: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
    """The table with each column in the type that it has in `old`, if its values allow that."""
    table = table.copy()
    for name in _shared_columns(table, old):
        table[name] = _converted(table[name], old[name])
    return table


def stacked(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The rows of both tables. A column keeps its type, and new categories follow the old ones."""
    old, new = old.reset_index(drop=True), with_dtypes_of(new, old).reset_index(drop=True)
    columns = {}
    for name in dict.fromkeys([*old.columns, *new.columns]):
        first = old[name] if name in old else take(new[name], np.full(len(old), -1))
        second = new[name] if name in new else take(old[name], np.full(len(new), -1))
        columns[name] = concatenated(first, second)
    return pd.DataFrame(columns, pd.RangeIndex(len(old) + len(new)))


def concatenated(old: pd.Series, new: pd.Series) -> pd.Series:
    """Two columns as one, of which `new` has passed through `with_dtypes_of`."""
    if old.isna().all() and new.notna().any():
        old = take(new, np.full(len(old), -1))
    if isinstance(old.dtype, pd.CategoricalDtype) and isinstance(new.dtype, pd.CategoricalDtype):
        old = old.cat.set_categories(new.cat.categories)
    both = as_storable(pd.concat([old, new], ignore_index=True))
    if old.dtype.kind in "biufM" and both.dtype.kind == "O":
        warn(
            f"The column {old.name!r} becomes text, since its new values, such as "
            f"{as_text(_odd_value(new))!r}, are of another kind. Correct them, or leave them empty."
        )
    return both


def take(column: pd.Series, rows: np.ndarray) -> pd.Series:
    """These rows, with a missing value for each -1. Integers and truth values stay so."""
    if (rows < 0).any() and column.dtype.kind in "biu":
        column = column.convert_dtypes()
    return column.reset_index(drop=True).reindex(rows).reset_index(drop=True)


def stray_values(column: pd.Series) -> list[str]:
    """The values, such as "85+", that keep a column of many numbers or dates from being such."""
    if infer_dtype(column) != "string":
        return []
    counts = column.value_counts()
    values = pd.Series(counts.index, dtype="str").str.strip()
    is_date, is_number = values.str.fullmatch(_DATE), pd.to_numeric(values, "coerce").notna()
    is_amount = (is_number | values.str.fullmatch(_AMOUNT)) & ~is_date
    is_clear = ~values.str.match(r"\d\d?[-/.]\d") if is_date.all() else is_date  # not 03/04/2020
    for is_alike, is_read in ((is_date, is_clear), (is_amount, is_number)):
        if is_alike.sum() >= _MANY_VALUES and counts[is_alike.to_numpy()].sum() > counts.sum() / 2:
            return counts.index[~is_read].tolist()
    return []


def _shared_columns(first: pd.DataFrame, second: pd.DataFrame) -> pd.Index:
    distinct = [table.columns.drop_duplicates(keep=False) for table in (first, second)]
    return distinct[0].intersection(distinct[1])


def _odd_value(column: pd.Series) -> object:
    filled = column.dropna()
    return filled.iloc[filled.astype("str").str.fullmatch(f"{_NUMBER}|{_TRUTH}|{_DATE}").argmin()]


def _inferred(
    column: pd.Series, typed: bool, day_first: bool | None, decimal_comma: bool
) -> pd.Series:
    column = as_storable(_without_lists_of_one(column).infer_objects())
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _with_stripped_categories(column)
    if column.dtype.kind != "O":
        return column
    kind = infer_dtype(column)
    if kind == "string":
        return _from_text(column, typed, day_first, decimal_comma)
    if kind == "date":
        return column.astype("datetime64[us]")
    if kind in ("boolean", "integer", "floating", "mixed-integer-float"):  # beside None or pd.NA
        return pd.Series(pd.array(column.tolist()), column.index, name=column.name)
    return column


def _without_lists_of_one(column: pd.Series) -> pd.Series:
    """Each list's only value, if no list has more. Crossref gives a journal's name in that way."""
    filled = column.dropna() if column.dtype == object else []
    if not len(filled) or not all(isinstance(cell, LISTS) and len(cell) < 2 for cell in filled):
        return column
    values = [cell[0] if isinstance(cell, LISTS) and len(cell) else None for cell in column]
    if not all(map(pd.api.types.is_scalar, values)):
        return column
    return pd.Series(values, column.index, object, column.name)


def _with_stripped_categories(column: pd.Series) -> pd.Series:
    levels = column.cat.categories.tolist()
    stripped = [level.strip() or None if isinstance(level, str) else level for level in levels]
    if stripped == levels:
        return column
    codes, kept = pd.factorize(pd.Series(stripped))
    values = pd.Categorical.from_codes(np.append(codes, -1)[column.cat.codes], kept)
    return pd.Series(
        values.as_ordered() if column.cat.ordered else values, column.index, name=column.name
    )


def _from_text(
    column: pd.Series, typed: bool, day_first: bool | None, decimal_comma: bool = False
) -> pd.Series:
    with suppress(UnicodeEncodeError):  # Arrow cannot hold a lone surrogate, which JSON can
        cells = column.astype("str").str.replace("\u00a0", " ").str.strip()
        has_no_value = cells.str.fullmatch(_NO_VALUE)
        values = cells.mask(has_no_value)
        if (dates := _as_dates(values, day_first)) is not None:
            return dates
        numbers = _as_numbers(values, decimal_comma)
        if numbers is not None and (not typed or has_no_value.any() or _are_measures(numbers)):
            return numbers
        if not typed:
            _warn_of_separators(values)
        names = cells.str.normalize("NFC").mask(cells == "")  # so that a group has one name
        _warn_of_spellings(names)
        return names
    return column


def _all_match(values: pd.Series, pattern: str) -> bool:
    """Whether there are values, and all fit. Most columns fail in their first rows."""
    filled = values.dropna()
    parts = (filled.head(10), filled)
    return len(filled) > 0 and all(part.str.fullmatch(pattern).all() for part in parts)


def _are_measures(numbers: pd.Series) -> bool:
    return numbers.dtype.kind == "f" and numbers.nunique() >= _MANY_VALUES


def _as_numbers(values: pd.Series, decimal_comma: bool) -> pd.Series | None:
    """Numbers or truth values, if every value is one. "007" is not a number."""
    if values.str.contains("[０-９]").any():  # full-width digits
        values = values.str.normalize("NFKC")
    if _all_match(values, _NUMBER):
        return pd.to_numeric(values)
    marks = [mark for mark, pattern in _BY_MARK.items() if _all_match(values, pattern)]
    if len(marks) == 2 and not values.str.contains("[.,]").any():
        marks = ["."]
    if len(marks) == 1 and (decimal_comma or not _all_match(values, _CHOICES)):
        digits = values.str.replace(f"[^-+eE0-9{marks[0]}]", "", regex=True)
        return pd.to_numeric(digits.str.replace(",", "."))
    if _all_match(values, _TRUTH):
        flags = values.str.lower().eq("true")
        return flags.astype("boolean").mask(values.isna()) if values.hasnans else flags
    return None


def _as_dates(values: pd.Series, day_first: bool | None) -> pd.Series | None:
    if not _all_match(values, _DATE):
        return None
    try:
        times, unreadable = parse_times(values, day_first)
    except AmbiguousDatesError as error:
        warn(f"The column {values.name!r} is kept as text. {error}")
        return None
    except ValueError:  # spans of years, such as 2009-10, which are names
        return None
    if unreadable.any() or (times.precision == YEAR).any():
        return None
    return pd.Series(times.timestamps, values.index, "datetime64[us]", values.name)


def _warn_of_separators(values: pd.Series) -> None:
    if _all_match(values, f"{_NUMBER}|{_WITH_SEPARATORS}"):
        warn(
            f"The column {values.name!r} is kept as text, because a value such as "
            f"{_odd_value(values)!r} can be read in several ways. If it holds numbers, write "
            "them with a decimal point and no other separator."
        )


def _warn_of_spellings(names: pd.Series) -> None:
    """Warn if a few groups have names such as "Red" and "RED.", which are probably one."""
    distinct = pd.Series(names.dropna().unique())
    if len(distinct) > _MAX_GROUPS:
        return
    plain = distinct.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if len(repeated := plain[plain.duplicated()]):
        first, second = distinct[plain == repeated.iloc[0]].iloc[:2]
        warn(
            f"The column {names.name!r} has both {first!r} and {second!r}, which count as "
            "different values. If they are the same, spell them alike."
        )


def _converted(new: pd.Series, old: pd.Series) -> pd.Series:
    """`new` in the type of `old`, or in the nearest one that loses none of its values."""
    if old.isna().all():
        return new
    if isinstance(old.dtype, pd.CategoricalDtype):
        return _as_categories(new, old.dtype)
    if isinstance(new.dtype, pd.CategoricalDtype):
        new = new.astype(object).infer_objects()
    if infer_dtype(old) == "string" and new.dtype.kind in "iuf":
        return new.map(as_text, na_action="ignore").astype("str")
    if infer_dtype(old) == "string" and new.dtype.kind == "M":
        return new.astype("str")
    if old.dtype.kind in "biufM" and infer_dtype(new) == "string":
        new = _from_text(new.mask(new.str.strip().str.fullmatch(_NO_VALUE)), False, None)
    if new.isna().all():
        return take(old, np.full(len(new), -1)).set_axis(new.index)
    if (is_bool_dtype(old) or is_integer_dtype(old)) and is_numeric_dtype(new):
        dtype = old.iloc[:0].convert_dtypes().dtype if new.hasnans else old.dtype
        with suppress(TypeError, ValueError), np.errstate(invalid="ignore"):
            if ((converted := new.astype(dtype)) == new).all():
                return converted
    return new


def _as_categories(new: pd.Series, dtype: pd.CategoricalDtype) -> pd.Series:
    """The categories of `dtype`, followed by the further ones of `new`, in their own order."""
    new, known = new.astype("category"), pd.Series(dtype.categories)
    own = _converted(pd.Series(new.cat.categories), known)
    levels = pd.Index(pd.concat([known, own]).dropna().unique())
    codes = np.append(levels.get_indexer(own), -1)[new.cat.codes]
    values = pd.Categorical.from_codes(codes, levels, ordered=dtype.ordered)
    return pd.Series(values, new.index, name=new.name)
