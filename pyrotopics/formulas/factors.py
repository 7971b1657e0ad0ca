"""Factors, and the functions that learn from the data: categories, splines and scales.

Each such function takes a dictionary first. If that is empty, it writes there what it learns, as
plain numbers and lists. Otherwise it uses what is there, and so treats any table like the first.
"""

from dataclasses import dataclass
from functools import partial
from hashlib import md5
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.formulas.columns import codes_in, levels_of
from pyrotopics.formulas.functions import Function, numbers
from pyrotopics.formulas.syntax import MAX_TERMS
from pyrotopics.messages import some

MAX_CELLS = 400_000_000  # documents times terms

Learned = dict[str, Any]

_MAX_DEGREE = 20
_SMOOTH_DF = 10  # as in R's stm
CONTRASTS = {  # formulaic's classes, by their names in a formula
    **{f"contr.{name}": name for name in ("treatment", "sum", "helmert", "diff", "poly", "SAS")},
    **{name: name.lower() for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    "contr.custom": "custom",
}


@dataclass(frozen=True)
class Numbers:
    """A factor of one or more numeric columns, (documents, columns).

    Attributes:
        suffixes: what each column adds to the factor's name.
        spans_intercept: whether the columns sum to one. The reduced coding then omits the first.
    """

    values: np.ndarray
    suffixes: list[str]
    spans_intercept: bool = False

    @property
    def is_known(self) -> np.ndarray:
        return np.ones(len(self.values), bool)

    def width(self, reduced: bool) -> int:
        return len(self.coding(reduced)[0])

    def coding(self, reduced: bool) -> tuple[list[str], np.ndarray, Any]:
        """The suffixes, a table with a column for each, and the documents' rows in that table."""
        first = 1 if reduced and self.spans_intercept else 0
        return self.suffixes[first:], self.values[:, first:], slice(None)


@dataclass(frozen=True)
class Categories:
    """A factor that gives each document one of its levels, or the code -1."""

    codes: np.ndarray
    levels: list[Any]
    contrasts: Any
    spans_intercept: bool = True

    @property
    def is_known(self) -> np.ndarray:
        return self.codes >= 0

    def width(self, reduced: bool) -> int:
        if reduced and len(self.levels) == 1:
            return 0
        return len(self.contrasts.get_coding_column_names(self.levels, reduced))

    def coding(self, reduced: bool) -> tuple[list[str], np.ndarray, Any]:
        if not self.width(reduced):
            return [], np.zeros((1, 0)), self.codes
        pattern = self.contrasts.get_factor_format(self.levels, reduced)
        table = self.contrasts.get_coding_matrix(self.levels, reduced)
        suffixes = [pattern.format(name="", field=field) for field in table.columns]
        return suffixes, table.to_numpy(float), self.codes


Factor = Numbers | Categories


def contrast(name: str, *args: Any, **options: Any) -> Any:
    from formulaic.transforms import ContrastsRegistry  # slow to import, and only formulas need it

    if "reference" in options:
        options["base"] = options.pop("reference")
    return getattr(ContrastsRegistry, CONTRASTS[name])(*args, **options)


def categories(
    learned: Learned,
    data: pd.Series,
    contrasts: Any = None,
    levels: Any = None,
    spans_intercept: bool = True,
) -> Categories:
    if not learned:
        found = levels_of(data)
        learned["levels"] = found if levels is None else _among(found, levels)
    if len(learned["levels"]) > MAX_TERMS:
        raise ValueError(f"{data.name or 'a category'!r} has over {MAX_TERMS:,} different values")
    if contrasts is None:
        contrasts = contrast("Treatment")
    elif isinstance(contrasts, dict | list | np.ndarray):
        contrasts = contrast("contr.custom", contrasts)
    elif not hasattr(contrasts, "get_coding_matrix"):
        raise TypeError('choose the reference as in C(party, Treatment("Red"))')
    if isinstance(base := getattr(contrasts, "base", None), str | int | float):
        levels = learned["levels"]
        contrasts.base = levels[codes_in(pd.Series(_among(levels, [base])), levels)[0]]
    codes = codes_in(data, learned["levels"])
    return Categories(codes, learned["levels"], contrasts, spans_intercept)


def _among(found: list[Any], named: Any) -> list[Any]:
    """The levels that a formula names, each of which must occur."""
    named = pd.Series(named, dtype=object)
    codes = codes_in(named, found)
    if (codes < 0).any():
        raise ValueError(
            f"no document that can be used has the level {named[codes < 0].iloc[0]!r}. The levels "
            f"are {some(found, 20)}"
        )
    if len(set(codes)) < len(codes) or not len(codes):
        raise ValueError("name each of the levels once")
    return named.tolist()


def _hashed(learned: Learned, data: pd.Series, levels: int, contrasts: Any = None) -> Categories:
    def bucket(text: str) -> int:
        return int(md5(text.encode(), usedforsecurity=False).hexdigest(), 16) % levels

    learned["levels"] = list(range(min(levels, MAX_TERMS + 1)))
    return categories(learned, data.astype("str").map(bucket), contrasts, spans_intercept=False)


def _transformed(name: str, learned: Learned, x: Any, **options: Any) -> Any:
    """One of formulaic's stateful transforms, with its state kept as plain numbers and lists."""
    from formulaic.transforms import TRANSFORMS

    x, knots = numbers(x).astype(float), learned.get("knots", options.get("knots"))
    degree = options.get("degree", 0)
    width = max(options.get("df") or 0, degree, 0 if knots is None else len(knots))
    if width > MAX_TERMS or width * len(x) > MAX_CELLS or not 0 <= degree <= _MAX_DEGREE:
        raise ValueError(f"{name} has too many knots or too high a degree")
    state = dict(learned)
    if state.get("constraints") is not None:
        state["constraints"] = np.array(state["constraints"])
    values = TRANSFORMS[name](x, _state=state, **options)
    for key, value in state.items():
        value = [value[k] for k in sorted(value)] if isinstance(value, dict) else value
        learned[key] = np.asarray(value).tolist()
    return values


def _spline(name: str, learned: Learned, x: Any, *args: Any, **options: Any) -> Numbers:
    """Values past the fitted range are held at its ends, unless the spline is cyclic."""
    options |= dict(zip(("df", "knots", "degree")[: len(args)], args, strict=True))
    if name != "bs" and options.get("df") is None and options.get("knots") is None:
        raise ValueError(f"say how far the curve may bend, as in {name}(time, df=4)")
    if learned and name != "cc":
        options.setdefault("extrapolation", "clip")
    columns = dict(_transformed(name, learned, x, **options))
    if name == "bs":
        spans = bool(options.get("include_intercept"))
    else:
        spans = options.get("constraints") is None
    return Numbers(np.column_stack(list(columns.values())), [f"[{k}]" for k in columns], spans)


def _smooth(learned: Learned, x: Any, df: int = _SMOOTH_DF, distinct: bool = False) -> Numbers:
    """A B-spline with as many degrees of freedom as the distinct values allow, up to `df`.

    Its knots are quantiles of all values, as in R's stm. Where ties crowd them so that the terms
    could not be told apart, or with `distinct`, they are quantiles of the distinct values.
    """
    if learned:
        return _spline("bs", learned, x, degree=learned["degree"])
    values = np.unique(numbers(x))
    df = max(min(df, len(values) - 1), 1)
    degree = min(df, 3)
    levels = np.linspace(0, 1, df - degree + 2)[1:-1]
    knots = _off_the_ends(np.quantile(numbers(x).astype(float), levels), values[0], values[-1])
    if distinct or not _has_full_rank(values, knots, degree):
        knots = np.quantile(values.astype(float), levels)
    basis = _spline("bs", learned, x, knots=knots, degree=degree)
    learned["degree"] = degree
    return basis


def _off_the_ends(knots: np.ndarray, lowest: float, highest: float) -> np.ndarray:
    """As in R's bs, a knot on an end moves an eighth of the way to the nearest other knot."""
    for end in (lowest, highest):
        others = knots[knots != end]
        if len(others):
            nearest = others[np.abs(others - end).argmin()]
            knots = np.where(knots == end, end + (nearest - end) / 8, knots)
    return knots


def _has_full_rank(values: np.ndarray, knots: np.ndarray, degree: int) -> bool:
    basis = _spline("bs", {}, values, knots=knots, degree=degree, include_intercept=True).values
    return bool(np.linalg.matrix_rank(basis) == basis.shape[1])


def _polynomial(learned: Learned, x: Any, degree: int = 1, raw: bool = False) -> Numbers:
    values = np.asarray(_transformed("poly", learned, x, degree=degree, raw=raw))
    return Numbers(values, [f"[{k if raw else k + 1}]" for k in range(degree)])


def _scale(learned: Learned, x: Any, center: Any = True, scale: Any = True, ddof: int = 1) -> Any:
    values = _transformed("scale", learned, x, center=center, scale=scale, ddof=ddof)
    return np.asarray(values)


def _rank(learned: Learned, x: Any, pct: bool = False) -> np.ndarray:
    if not learned:
        ranks = pd.Series(numbers(x)).rank(pct=pct).groupby(numbers(x)).first()
        learned |= {"values": ranks.index.tolist(), "ranks": ranks.tolist()}
    return np.interp(numbers(x), learned["values"], learned["ranks"])


LEARNERS: dict[str, Function] = {
    **{name: partial(_spline, name) for name in ("bs", "cc", "cr", "cs")},
    "C": categories,
    "center": lambda learned, x: _scale(learned, x, scale=False),
    "hashed": _hashed,
    "poly": _polynomial,
    "s": _smooth,
    "scale": _scale,
    "standardize": lambda learned, x, center=True, rescale=True, ddof=0: _scale(
        learned, x, center, rescale, ddof
    ),
}
LEARNING_METHODS: dict[str, Function] = {"rank": _rank}
