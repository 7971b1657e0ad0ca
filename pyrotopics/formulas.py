"""From a formula over a corpus's metadata to a design matrix, by formulaic."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.time.times import Times
from pyrotopics.messages import some

MAX_TERMS = 2000
MAX_CELLS = 400_000_000  # documents times terms

_SECONDS_IN_A_YEAR = 365.2425 * 86_400
_SAFE_FUNCTIONS = (
    *("C", "I", "Q", "bs", "cc", "cr", "poly", "center", "scale", "standardize"),
    *("exp", "log", "log2", "log10", "np.abs", "np.exp", "np.log", "np.log1p", "np.sqrt"),
    *("Treatment", "contr.treatment", "contr.sum"),
)
_SAFE_SYNTAX = (
    *(ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Constant, ast.List, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)


def variables(metadata: pd.DataFrame, periods: Any, times: Times | None) -> pd.DataFrame:
    """What a formula may use: the metadata, `period` (its label) and `time` (in years)."""
    frame = metadata.rename(columns=str).reset_index(drop=True)
    if times is None:
        return frame
    years = times.values().astype(float)
    if times.values().dtype.kind == "M":
        years = np.where(np.isnat(times.timestamps), np.nan, 1970 + years / _SECONDS_IN_A_YEAR)
    own = {"period": periods, "time": years}
    frame.attrs["hidden"] = [name for name in own if name in frame]
    return frame.assign(**own)


def corpus_variables(corpus: Corpus) -> pd.DataFrame:
    periods = pd.Categorical.from_codes(corpus.period_index, corpus.timeline.labels)
    return variables(corpus.metadata, periods, corpus.dates)


class Design:
    """A formula, with the categories, knots and means that it has in one table.

    Attributes:
        used: the columns of the table that it reads.
        rows: those that have a value in each of them.
        matrix: its values in these rows, (rows, terms).
        terms: the names of the matrix's columns.
    """

    def __init__(self, formula: str, frame: pd.DataFrame) -> None:
        self.formula, parsed = formula, parse(formula)
        names = {name for factor in _factors(parsed) for name in _names(factor)}
        self.used = [name for name in frame if name in names]
        if hidden := names & set(frame.attrs.get("hidden", ())):
            raise ValueError(
                f"In a formula, {hidden.pop()!r} is the corpus's own, but the metadata has a "
                "column of that name too. Add it under another name with with_metadata."
            )
        for name in sorted(names - set(frame)):
            close = get_close_matches(name, list(frame), 1)
            hint = " The documents' date is `time`." * (name.lower() in ("year", "date"))
            raise ValueError(
                f"The formula uses {name!r}, which is not a column. It can use "
                f"{some([*close, *frame.columns.difference(close)], 20) or 'none'}.{hint}"
            )
        self.rows = np.flatnonzero(frame[self.used].notna().all(axis=1))
        if not len(self.rows):
            raise ValueError(f"No document has a value in each of {some(self.used)}.")
        with _explained(formula):
            data = self._prepared(frame, self.rows)
            found = parsed.get_model_matrix(data, context={}, output="sparse", na_action="ignore")
        self._spec, self.terms = found.model_spec, list(found.model_spec.column_names)
        if len(self.terms) > MAX_TERMS or len(self.terms) * len(self.rows) > MAX_CELLS:
            raise ValueError(
                f"The formula makes {len(self.terms):,} terms for {len(self.rows):,} documents. "
                f"The limits are {MAX_TERMS:,} terms, and {MAX_CELLS:,} for their product."
            )
        self.matrix = self._checked(found.toarray())

    def of(self, frame: pd.DataFrame) -> np.ndarray:
        """The same terms for another table. A row is NaN if it lacks a value or has a new one."""
        frame = frame.reindex(columns=self.used)
        is_known = frame.notna().all(axis=1).to_numpy(copy=True)
        for name, levels in self._levels.items():
            is_known &= frame[name].isin(levels).to_numpy()
        matrix = np.full((len(frame), len(self.terms)), np.nan)
        if is_known.any():
            with _explained(self.formula):
                data = frame[is_known].astype(
                    {n: pd.CategoricalDtype(v) for n, v in self._levels.items()}
                )
                matrix[is_known] = self._checked(self._spec.get_model_matrix(data).toarray())
        return matrix

    def _prepared(self, frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
        """Texts as categories, without any that these rows lack."""
        data, self._levels = frame[self.used].iloc[rows].infer_objects(), {}
        for name, column in data.items():
            if pd.api.types.is_numeric_dtype(column):
                data[name] = column.to_numpy(getattr(column.dtype, "numpy_dtype", None))
                continue
            data[name] = column.astype("category").cat.remove_unused_categories()
            self._levels[name] = data[name].cat.categories
            if len(self._levels[name]) > MAX_TERMS:
                raise ValueError(f"{name!r} is text with over {MAX_TERMS:,} different values")
        return data

    def _checked(self, matrix: np.ndarray) -> np.ndarray:
        if len(wrong := np.flatnonzero(~np.isfinite(matrix).all(0))):
            raise ValueError(
                f"The term {self.terms[wrong[0]]} is infinite or undefined for some documents, as "
                "the log of zero is. Change the formula or the column."
            )
        return matrix.astype(float, copy=False)


def parse(formula: Any) -> Any:
    import formulaic  # only a formula needs it

    if not isinstance(formula, str) or not formula.strip():
        raise TypeError(f"A formula is text such as 'party + C(period)', not {formula!r}.")
    with _explained(formula):
        parsed = formulaic.Formula(formula.strip().removeprefix("~"))
    if not isinstance(parsed, formulaic.SimpleFormula):
        raise ValueError(
            f"Give only the right side of the formula, as in 'party + time', not {formula!r}. "
            "The left side is always each topic's share."
        )
    return parsed


def check_safe(formula: str) -> None:
    """Refuse a formula that could run any code. That of a model is read again from a saved fit."""
    for tree in map(_syntax, _factors(parse(formula))):
        calls = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
        is_safe = all(ast.unparse(call) in _SAFE_FUNCTIONS for call in calls)
        if not is_safe or not all(
            isinstance(n, _SAFE_SYNTAX) or n in calls for n in ast.walk(tree)
        ):
            raise ValueError(
                f"`covariates` can use arithmetic and the functions {', '.join(_SAFE_FUNCTIONS)}, "
                f"but {formula!r} has something else. Compute that as a column of the metadata."
            )


def _factors(parsed: Any) -> list[Any]:
    return [factor for term in parsed for factor in term.factors]


def _syntax(factor: Any) -> ast.AST:
    """A factor as Python, in which a `quoted name` is a call of Q."""
    if factor.eval_method.value == "lookup":
        return ast.parse(f"Q({factor.expr!r})", mode="eval")
    with _explained(factor.expr):
        return ast.parse(re.sub(r"`([^`]*)`", lambda m: f"Q({m[1]!r})", factor.expr), mode="eval")


def _names(factor: Any) -> Iterator[str]:
    """The columns that a factor reads."""
    nodes = list(ast.walk(_syntax(factor)))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    for node in nodes:
        if isinstance(node, ast.Name) and node not in functions:
            if node.id not in ("np", "contr", "Treatment", "Sum", "Helmert", "Diff", "Poly"):
                yield node.id
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "Q":
            yield from (str(a.value) for a in node.args if isinstance(a, ast.Constant))


@contextmanager
def _explained(formula: str) -> Iterator[None]:
    from formulaic.errors import FormulaicError

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            yield
    except (FormulaicError, SyntaxError, TypeError, ValueError) as error:
        reason = re.sub(r"\x1b\[[\d;]*m", "", str(error)).splitlines()[0].rstrip(".")
        raise ValueError(f"Cannot use the formula {formula!r}: {reason}.") from error
