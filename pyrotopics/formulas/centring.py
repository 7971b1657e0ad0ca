"""Where the numbers in an interaction are zero, which is where its main effects are taken.

In `party * time`, the term `party` is the gap where `time` is zero. So each numeric factor of an
interaction has taken from it its value at the mean of its variables.
"""

import ast
from collections.abc import Collection

import numpy as np
import pandas as pd

from pyrotopics.formulas.coding import Block, parts_of
from pyrotopics.formulas.columns import as_number
from pyrotopics.formulas.expressions import Evaluator, columns_in
from pyrotopics.formulas.factors import Factor, Numbers

_CENTRING = ("center", "scale", "standardize")


class Centring:
    """The origins of a formula's numeric factors.

    Attributes:
        origins: the value of each column of a factor, where its variables are at their centres.
        centres: for each of those factors, the centres that are not zero.
    """

    def __init__(
        self, evaluator: Evaluator, trees: dict[str, ast.expr], factors: dict[str, Factor]
    ) -> None:
        columns, centres = evaluator.columns, _centres(evaluator.columns)
        self.origins: dict[str, list[float]] = {}
        self.centres: dict[str, dict[str, float]] = {}
        self._dated = set()
        for name, factor in factors.items():
            reads = list(columns_in(trees[name], columns))
            if not _needs_centre(trees[name], factor) or not centres.keys() >= set(reads):
                continue
            point = {column: pd.Series([centres[column]]) for column in reads}
            if origin := _value_at(Evaluator(point, evaluator.learned), trees[name]):
                self.origins[name] = origin
                self.centres[name] = {c: centres[c] for c in reads if centres[c]}
                if all(c == "time" or columns[c].dtype.kind == "M" for c in reads):
                    self._dated.add(name)

    def shifted(self, blocks: list[Block], spanning: Collection[str]) -> list[list[str]]:
        """The factors that are centred in each block.

        They are those for which that leaves the design's span as it is, such as `age` in
        `party:age` if there is also `party`. A calendar's zero is arbitrary, so dates are centred
        in any interaction.
        """
        parts = [parts_of(b, [n for n in b if n in spanning and not b[n]]) for b in blocks]
        spanned = {frozenset(part) for own in parts for part in own}
        shifted: list[list[str]] = [[] for _ in blocks]
        for block, own, names in zip(blocks, parts, shifted, strict=True):
            if len(block) == 1 and {} in blocks:
                continue  # only the intercept would change
            for name in block:
                if name in self.origins and (block[name] or name not in spanning):
                    lower = (frozenset(p) for part in own for p in parts_of(part, [*names, name]))
                    if spanned.issuperset(lower) or (name in self._dated and len(block) > 1):
                        names.append(name)
        return shifted


def _centres(columns: dict[str, pd.Series]) -> dict[str, float]:
    """The mean of each number, or zero if that lies within its range."""
    numbers = {name: as_number(column) for name, column in columns.items()}
    return {
        name: 0.0 if values.min() <= 0 <= values.max() else float(values.mean())
        for name, values in numbers.items()
        if values.dtype.kind in "if"
    }


def _needs_centre(tree: ast.expr, factor: Factor) -> bool:
    """Not if the formula says where a factor is zero, as `I(time - 2014)` and `I(age > 65)` do."""
    if not isinstance(factor, Numbers):
        return False
    has_own_zero = np.isin(factor.values, (0, 1)).all() or any(
        isinstance(node, ast.Sub | ast.Compare)
        or (isinstance(node, ast.Name) and node.id in _CENTRING)
        for node in ast.walk(tree)
    )
    return factor.suffixes != [""] or not has_own_zero


def _value_at(point: Evaluator, tree: ast.expr) -> list[float] | None:
    try:
        values = point.factor(tree).coding(reduced=False)[1][0]
    except (AttributeError, ValueError):  # it has no value there, as `joined.dt.month`
        return None
    return values.tolist() if np.isfinite(values).all() else None
