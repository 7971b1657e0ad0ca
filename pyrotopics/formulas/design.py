"""A formula that is fitted to one table, and then gives the same terms for any other."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from pyrotopics.formulas.centring import Centring
from pyrotopics.formulas.coding import blocks_of
from pyrotopics.formulas.columns import Kind, kind_of, read_as, storable, widened
from pyrotopics.formulas.expressions import Evaluator, columns_in
from pyrotopics.formulas.factors import MAX_CELLS, Categories, Factor, Learned, Numbers
from pyrotopics.formulas.syntax import MAX_TERMS, RULES, parse
from pyrotopics.messages import some


class Design:
    """A formula, with the kinds of columns, the levels, knots and means that it has in one table.

    Args:
        as_written: leave every number uncentred, and every column of a cubic spline in.
        kind: says how a column is to be read. By default its values decide.
        rules: the version of what a formula means.

    Attributes:
        used: the columns of the table that it reads.
        rows: those that have a value in each of them, and one of the `levels=` if any are named.
        left_out: how many of the other rows each reason applies to, such as {"age": 3}.
        matrix: its values in `rows`, (rows, terms).
        terms: the names of the matrix's columns.
        centres: the value of each number at which the terms that it interacts with are taken, if
            that is not zero. Dates are in years.
        categorical: the columns of which each value is a level, with no values in between.
    """

    def __init__(
        self,
        formula: str,
        frame: pd.DataFrame,
        *,
        as_written: bool = False,
        kind: Callable[[pd.Series], Kind] = kind_of,
        rules: int = RULES,
    ) -> None:
        check(formula, rules)
        self.formula, self._rules = formula, rules
        self._terms, self._trees = parse(formula, rules)
        self.used = self._columns_used(frame)
        self.left_out = {name: n for name in self.used if (n := int(frame[name].isna().sum()))}
        self.rows = np.flatnonzero(frame[self.used].notna().all(axis=1))
        with _explained(formula):
            columns, factors = self._learn(frame, kind)
            self._blocks = self._choose_blocks(columns, factors, as_written)
            self.terms, self.matrix = self._built(factors, len(self.rows))
        self.categorical = [
            column
            for name, factor in factors.items()
            if isinstance(factor, Categories)
            for column in columns_in(self._trees[name], columns)
            if len(factor.levels) >= columns[column].nunique()
        ]
        if len(wrong := np.flatnonzero(~np.isfinite(self.matrix).all(0))):
            raise ValueError(
                f"The term {self.terms[wrong[0]]} is infinite or undefined for some documents, as "
                "the log of zero is. Change the formula or the column."
            )

    def of(self, frame: pd.DataFrame) -> np.ndarray:
        """The same terms for another table. A row is NaN if it lacks a value or has a new one."""
        with _explained(self.formula):
            columns, rows = self._read(frame.reindex(columns=self.used))
            if not len(rows):
                return np.full((len(frame), len(self.terms)), np.nan)
            factors = self._factors(columns)
            terms, values = self._built(factors, len(rows))
            if terms != self.terms:
                raise ValueError("it does not give the terms that it was fitted with")
        is_known = np.isfinite(values).all(1)
        for factor in factors.values():
            is_known &= factor.is_known
        values[~is_known] = np.nan
        if len(rows) == len(frame):
            return values
        matrix = np.full((len(frame), len(terms)), np.nan)
        matrix[rows] = values
        return matrix

    def columns_of(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What `of` needs of a table, in types that can be joined and saved without change."""
        frame = frame.reindex(columns=self.used)
        return pd.DataFrame({name: storable(frame[name], k) for name, k in self._kinds.items()})

    def state(self) -> dict[str, Any]:
        """All that `of` needs, as texts, numbers, lists and dictionaries."""
        state = {
            "formula": self.formula,
            "rules": self._rules,
            "terms": self.terms,
            "columns": [[name, kind] for name, kind in self._kinds.items()],
            "learned": [[call, learned] for call, learned in self._learned.items() if learned],
            "blocks": self._blocks,
        }
        return copy.deepcopy(state)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """A design that can be applied to tables, but has no `rows` or `matrix` of its own."""
        design, state = cls.__new__(cls), copy.deepcopy(state)
        check(state["formula"], state["rules"])
        design._rules = state["rules"]
        design.formula, design.terms = state["formula"], state["terms"]
        design._kinds, design._learned = dict(state["columns"]), dict(state["learned"])
        design.used, design._blocks = list(design._kinds), state["blocks"]
        design._terms, design._trees = parse(design.formula, design._rules)
        return design

    def _columns_used(self, frame: pd.DataFrame) -> list[str]:
        names = {name for tree in self._trees.values() for name in columns_in(tree, frame.columns)}
        if hidden := names & set(frame.attrs.get("hidden", ())):
            raise ValueError(
                f"In a formula, {hidden.pop()!r} is the corpus's own, but the metadata has a "
                "column of that name too. Add it under another name with with_metadata."
            )
        for name in sorted(names - set(frame)):
            close = get_close_matches(name, list(frame), 1)
            hint = " The documents' date is `time`." if name.lower() in ("year", "date") else ""
            raise ValueError(
                f"The formula uses {name!r}, which is not a column. It can use "
                f"{some([*close, *frame.columns.difference(close)], 20) or 'none'}.{hint}"
            )
        return [name for name in frame if name in names]

    def _learn(
        self, frame: pd.DataFrame, kind: Callable[[pd.Series], Kind]
    ) -> tuple[dict[str, pd.Series], dict[str, Factor]]:
        """Learn from the rows, and again if `levels=` leaves some of them out."""
        if not len(self.rows):
            raise ValueError(f"no document has a value in each of {some(self.used)}")
        table = frame[self.used].iloc[self.rows]
        self._kinds = {name: kind(table[name]) for name in self.used}
        self._learned: dict[str, Learned] = {}
        columns, rows = self._read(table)
        self.rows, factors = self.rows[rows], self._factors(columns)
        is_kept = np.ones(len(self.rows), bool)
        for name, factor in factors.items():
            if outside := int((~factor.is_known).sum()):
                reason = f"not a level of {name}"
                self.left_out[reason] = self.left_out.get(reason, 0) + outside
                is_kept &= factor.is_known
        self.rows = self.rows[is_kept]
        return (columns, factors) if is_kept.all() else self._learn(frame, kind)

    def _read(self, table: pd.DataFrame) -> tuple[dict[str, pd.Series], np.ndarray]:
        """The columns in the rows that have all their values, and those rows."""
        read = {name: read_as(table[name], kind) for name, kind in self._kinds.items()}
        rows = np.flatnonzero(pd.DataFrame(read, index=range(len(table))).notna().all(axis=1))
        return {name: widened(read[name].iloc[rows]).rename(name) for name in read}, rows

    def _factors(self, columns: dict[str, pd.Series]) -> dict[str, Factor]:
        evaluator = Evaluator(columns, self._learned, self._rules)
        factors, cells = {}, 0
        for name, tree in self._trees.items():
            factors[name] = factor = evaluator.factor(tree)
            cells += factor.values.size if isinstance(factor, Numbers) else len(factor.codes)
            if cells > MAX_CELLS:
                raise ValueError(f"its terms times the documents are over {MAX_CELLS:,}")
        return factors

    def _choose_blocks(
        self, columns: dict[str, pd.Series], factors: dict[str, Factor], as_written: bool
    ) -> list[list[dict[str, Any]]]:
        """For each block of columns, its factors, their codings, and what is taken from them."""
        spanning = {name for name, factor in factors.items() if factor.spans_intercept}
        if as_written:
            spanning = {name for name in spanning if not name.startswith(("cr(", "cs(", "cc("))}
        blocks = blocks_of(self._terms, spanning)
        self.centres: dict[str, float] = {}
        centring = Centring(
            Evaluator(columns, self._learned), self._trees, {} if as_written else factors
        )
        chosen: list[list[dict[str, Any]]] = []
        for block, shifted in zip(blocks, centring.shifted(blocks, spanning), strict=True):
            chosen.append([{"factor": name, "reduced": block[name]} for name in block])
            for part in chosen[-1]:
                if part["factor"] in shifted:
                    part["origin"] = centring.origins[part["factor"]]
                    self.centres |= centring.centres[part["factor"]]
        return chosen

    def _built(self, factors: dict[str, Factor], length: int) -> tuple[list[str], np.ndarray]:
        """The names and the values of all columns. Their number is checked before any is made."""
        needed = {(part["factor"], part["reduced"]) for block in self._blocks for part in block}
        widths = {(name, reduced): factors[name].width(reduced) for name, reduced in needed}
        width = sum(math.prod(widths[p["factor"], p["reduced"]] for p in b) for b in self._blocks)
        if width > MAX_TERMS or width * length > MAX_CELLS:
            raise ValueError(
                f"it makes {width:,} terms for {length:,} documents. The limits are "
                f"{MAX_TERMS:,} terms, and {MAX_CELLS:,} for their product"
            )
        names: list[str] = []
        matrix = np.ones((length, width), order="F")
        for block in self._blocks:
            parts = [_columns(factors[part["factor"]], part) for part in block]
            for combination in product(*reversed(parts)):  # the first factor varies fastest
                for _, values, rows in combination:
                    matrix[:, len(names)] *= values[rows]
                names.append(":".join(name for name, *_ in reversed(combination)) or "Intercept")
        return names, matrix


def _columns(factor: Factor, part: dict[str, Any]) -> list[tuple[str, np.ndarray, Any]]:
    suffixes, table, rows = factor.coding(part["reduced"])
    if "origin" in part:
        table = table - np.array(part["origin"], float)[-len(suffixes) :]
    return [(part["factor"] + suffix, table[:, j], rows) for j, suffix in enumerate(suffixes)]


def check(formula: Any, rules: int = RULES) -> None:
    """Raise an error if a formula is wrong whatever the table is."""
    if not isinstance(formula, str) or not formula.strip():
        raise TypeError(f"A formula is text such as 'party + C(period)', not {formula!r}.")
    with _explained(formula):
        for tree in parse(formula, rules)[1].values():
            list(columns_in(tree, ()))


@contextmanager
def _explained(formula: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            yield
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        reason = "it is nested too deeply" if isinstance(e, RecursionError) else str(e)
        raise ValueError(f"Cannot use the formula {formula[:300]!r}: {reason.rstrip('.')}.") from e
