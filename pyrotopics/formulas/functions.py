"""The operators, functions and methods of a formula that treat each document by itself.

Nothing outside these tables can be called, and nothing in them calls what it is given, opens a
file, or makes anything much larger than a column.
"""

import ast
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyrotopics.formulas.columns import as_number, in_years, refuse_stray_values
from pyrotopics.formulas.syntax import MAX_TERMS

Function = Callable[..., Any]

_LARGEST_EXACT = 2**53


def numbers(value: Any) -> Any:
    """A number, a list of numbers or a column of them, as an array."""
    value = as_number(value)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.ndim > 1:
        refuse_stray_values(value)
        name = repr(value.name) if isinstance(value, pd.Series) and value.name else "a value"
        raise TypeError(f"{name} is used as a number, but holds something else")
    return array


def _elementwise(function: np.ufunc, *values: Any) -> Any:
    """Whole numbers stay whole, so that they make good names of levels, but never overflow."""
    arrays = list(map(numbers, values))
    if len(arrays) != function.nin:
        raise TypeError(f"{function.__name__} takes {function.nin} values, not {len(arrays)}")
    if not any("d" in types for types in function.types):
        return function(*arrays)
    result = function(*(array.astype(float) for array in arrays))
    are_whole = all(array.dtype.kind != "f" for array in arrays) and "l" in "".join(function.types)
    if are_whole and result.dtype.kind == "f":
        is_exact = (result % 1 == 0) & (np.abs(result) < _LARGEST_EXACT)
        return result.astype(np.int64) if is_exact.all() else result
    return result


def _compare(function: Function, left: Any, right: Any) -> Any:
    """A text that is compared with dates or with years is a date."""
    sides = [as_number(left), as_number(right)]
    for place in (0, 1):
        other = sides[1 - place]
        if isinstance(sides[place], str) and pd.api.types.is_numeric_dtype(other):
            if pd.isna(date := pd.to_datetime(sides[place], errors="coerce", format="ISO8601")):
                raise ValueError(f"{sides[place]!r} is neither a number nor a date like 2014-09-30")
            sides[place] = in_years(date.to_datetime64())
    return function(*sides)


def _exclusive_or(left: Any, right: Any) -> Any:
    if numbers(left).dtype != bool or numbers(right).dtype != bool:
        raise ValueError("write a power with **, as in I(age**2)")
    return left ^ right


def _converted(column: pd.Series, kind: str) -> pd.Series:
    types = {"int": np.int64, "flo": float, "boo": bool, "str": "str", "cat": "category"}
    if str(kind)[:3].lower() not in types:
        raise ValueError("astype takes 'int', 'float', 'bool', 'str' or 'category'")
    return column.astype(types[kind[:3].lower()])


def _recoded(column: pd.Series, values: dict[Any, Any], *, keep: bool) -> pd.Series:
    if not isinstance(values, dict):
        raise TypeError("map and replace take a dictionary, such as {'Red': 'left'}")
    return column.map(lambda value: values.get(value, value if keep else None))


def _contains(column: pd.Series, pat: str, case: bool = True, regex: bool = True) -> Any:
    """Arrow's regular expressions take linear time, whatever the pattern is."""
    search = pc.match_substring_regex if regex else pc.match_substring
    return np.asarray(search(pa.array(column.astype("str")), pat, ignore_case=not case))


def _steps(start: float, stop: float | None = None, step: float = 1) -> np.ndarray:
    start, stop = (0, start) if stop is None else (start, stop)
    if not (stop - start) / step <= MAX_TERMS:
        raise ValueError(f"a range can have {MAX_TERMS:,} values at most")
    return np.arange(start, stop, step)


def _clip(x: Any, lower: Any = None, upper: Any = None) -> Any:
    return np.clip(numbers(x), *(None if end is None else numbers(end) for end in (lower, upper)))


def _round(x: Any, decimals: int = 0) -> Any:
    return np.round(numbers(x), decimals)


def _where(condition: Any, yes: Any, no: Any) -> Any:
    if np.ndim(yes) > 1 or np.ndim(no) > 1:
        raise TypeError("np.where chooses between columns or single values")
    choices = (np.array(v, object) if isinstance(v, str) else as_number(v) for v in (yes, no))
    return np.where(numbers(condition), *choices)


def _between(x: pd.Series, left: Any, right: Any, inclusive: str = "both") -> Any:
    above = operator.ge if inclusive in ("both", "left") else operator.gt
    below = operator.le if inclusive in ("both", "right") else operator.lt
    return _compare(above, x, left) & _compare(below, x, right)


_NUMPY = {
    name: partial(_elementwise, function)
    for name, function in vars(np).items()
    if isinstance(function, np.ufunc) and function.nout == 1 and function.signature is None
}

OPERATORS: dict[type, Function] = {
    ast.Add: _NUMPY["add"],
    ast.Sub: _NUMPY["subtract"],
    ast.Mult: _NUMPY["multiply"],
    ast.Div: lambda left, right: numbers(left) / numbers(right),
    ast.FloorDiv: _NUMPY["floor_divide"],
    ast.Mod: _NUMPY["mod"],
    ast.Pow: _NUMPY["power"],
    ast.USub: _NUMPY["negative"],
    ast.UAdd: _NUMPY["positive"],
    ast.Invert: _NUMPY["logical_not"],
    ast.BitAnd: _NUMPY["logical_and"],
    ast.BitOr: _NUMPY["logical_or"],
    ast.BitXor: _exclusive_or,
    ast.Lt: partial(_compare, operator.lt),
    ast.LtE: partial(_compare, operator.le),
    ast.Gt: partial(_compare, operator.gt),
    ast.GtE: partial(_compare, operator.ge),
    ast.Eq: partial(_compare, operator.eq),
    ast.NotEq: partial(_compare, operator.ne),
}

FUNCTIONS: dict[str, Function] = {
    **{f"np.{name}": function for name, function in _NUMPY.items()},
    **{name: _NUMPY[name] for name in ("abs", "exp", "exp2", "log", "log2", "log10", "sqrt")},
    **dict.fromkeys(["round", "np.round", "np.around"], _round),
    **dict.fromkeys(["range", "np.arange"], _steps),
    **dict.fromkeys(["list", "np.array", "np.asarray", "I"], lambda value: value),
    "np.clip": lambda a, a_min=None, a_max=None: _clip(a, a_min, a_max),
    "np.digitize": lambda x, bins, right=False: np.digitize(numbers(x), numbers(bins), right),
    "np.isin": lambda column, values: column.isin(values),
    "np.linspace": lambda start, stop, num=50: np.linspace(
        float(start), float(stop), len(_steps(num))
    ),
    "np.where": _where,
}

# Those of a column, as pandas names them.
METHODS: dict[str, Function] = {
    "abs": _NUMPY["abs"],
    "astype": _converted,
    "between": _between,
    "clip": _clip,
    "eq": OPERATORS[ast.Eq],
    "isin": lambda column, values: column.isin(values),
    "map": partial(_recoded, keep=False),
    "replace": partial(_recoded, keep=True),
    "round": _round,
    "str.contains": _contains,
    "str.endswith": lambda column, pat: column.str.endswith(pat),
    "str.len": lambda column: column.str.len(),
    "str.lower": lambda column: column.str.lower(),
    "str.startswith": lambda column, pat: column.str.startswith(pat),
    "str.strip": lambda column: column.str.strip(),
    "str.upper": lambda column: column.str.upper(),
}

ATTRIBUTES: dict[str, Function] = {
    f"dt.{part}": operator.attrgetter(f"dt.{part}")
    for part in ("year", "quarter", "month", "day", "dayofweek", "weekday", "dayofyear", "hour")
}

CONSTANTS = {"np.pi": np.pi, "np.e": np.e, "np.inf": np.inf, "np.nan": np.nan}

# These reduce a column to a constant, which a design learns once and then keeps.
SUMMARIES: dict[str, Function] = {
    "np.max": lambda x: numbers(x).max(),
    "np.mean": lambda x: numbers(x).mean(),
    "np.median": lambda x: np.median(numbers(x)),
    "np.min": lambda x: numbers(x).min(),
    "np.percentile": lambda x, q: np.percentile(numbers(x), numbers(q)),
    "np.quantile": lambda x, q: np.quantile(numbers(x), numbers(q)),
    "np.std": lambda x, ddof=0: numbers(x).std(ddof=ddof),
    "np.sum": lambda x: numbers(x).sum(),
}
SUMMARY_METHODS: dict[str, Function] = {
    **{
        name: SUMMARIES[f"np.{name}"]
        for name in ("max", "mean", "median", "min", "quantile", "sum")
    },
    "std": lambda x, ddof=1: numbers(x).std(ddof=ddof),
}
