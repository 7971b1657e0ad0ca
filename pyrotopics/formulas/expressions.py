"""The value of a factor's tree in a table."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.formulas import factors, functions
from pyrotopics.formulas.columns import as_number, refuse_stray_values
from pyrotopics.formulas.factors import Categories, Factor, Learned, Numbers
from pyrotopics.formulas.functions import Function
from pyrotopics.formulas.syntax import RULES

_IN_R = {
    "as.factor": "C(x) for R's as.factor(x)",
    "c": "[1, 2] for R's c(1, 2)",
    "cut": "C(np.digitize(x, [30, 60], right=True)) for R's cut(x, c(-Inf, 30, 60, Inf))",
    "factor": "C(x) for R's factor(x)",
    "ns": "cr(x, knots=np.quantile(x, [0.25, 0.5, 0.75])) for R's ns(x, df=4)",
    "relevel": """C(x, Treatment("a")) for R's relevel(x, "a")""",
}


def _learning(summary: Function) -> Function:
    def constant(learned: Learned, *args: Any, **options: Any) -> Any:
        if not learned:
            learned["value"] = summary(*args, **options).tolist()
        return learned["value"]

    return constant


def _plain(function: Function) -> Function:
    return lambda learned, *args, **options: function(*args, **options)


_FUNCTIONS = {
    **{name: _plain(function) for name, function in functions.FUNCTIONS.items()},
    **{name: _plain(partial(factors.contrast, name)) for name in factors.CONTRASTS},
    **{name: _learning(function) for name, function in functions.SUMMARIES.items()},
    **factors.LEARNERS,
}
_METHODS = {
    **{name: _plain(function) for name, function in functions.METHODS.items()},
    **{name: _learning(function) for name, function in functions.SUMMARY_METHODS.items()},
    **factors.LEARNING_METHODS,
}
_TYPES = ("int", "float", "bool", "str")


def _member(tree: ast.expr) -> tuple[ast.expr, str]:
    """The column and the name in `age.mean` or `party.str.lower`."""
    if not isinstance(tree, ast.Attribute):
        return tree, ""
    if isinstance(tree.value, ast.Attribute) and tree.value.attr in ("str", "dt"):
        return tree.value.value, f"{tree.value.attr}.{tree.attr}"
    return tree.value, tree.attr


def _resolved(call: ast.Call) -> tuple[Function, list[ast.expr]]:
    """The function of a call, and its arguments. Those of a method begin with its column."""
    name, (column, method) = ast.unparse(call.func), _member(call.func)
    if any(option.arg is None or option.arg.startswith("_") for option in call.keywords):
        raise ValueError(f"{name} has no such option")
    if name in _FUNCTIONS:
        return _FUNCTIONS[name], call.args
    if method in _METHODS:
        return _METHODS[method], [column, *call.args]
    if name in _IN_R:
        raise ValueError(f"write {_IN_R[name]}")
    raise ValueError(
        f"{name} is not among its functions, which are C, I, s, bs, cr, cc, poly, center, scale "
        "and NumPy's elementwise ones. Compute the values as a column of the metadata"
    )


def _column(tree: ast.AST) -> str | None:
    """The name in `age`, in `home.state` or in `Q("home state")`."""
    match tree:
        case ast.Name(id=name):
            return name.strip("`")
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
            return name
        case ast.Attribute(value=owner, attr=name) if prefix := _column(owner):
            return f"{prefix}.{name}"
    return None


def columns_in(tree: ast.AST, available: Collection[str]) -> Iterator[str]:
    """The names that a tree reads as columns. A function that is not known raises an error."""
    name, children = _column(tree), list(ast.iter_child_nodes(tree))
    is_builtin = name in factors.CONTRASTS or name in functions.CONSTANTS or name in _TYPES
    if name is not None and (name in available or is_builtin):
        yield from [name] if name in available else []
        return
    if isinstance(tree, ast.Attribute):
        column, member = _member(tree)
        if name is None or member in functions.ATTRIBUTES or tree.attr == "str":
            yield from columns_in(column, available)
            return
    if name is not None:
        yield name
        return
    if isinstance(tree, ast.Call):
        children = [*_resolved(tree)[1], *tree.keywords]
    for child in children:
        yield from columns_in(child, available)


@dataclass(frozen=True)
class Evaluator:
    """Columns without gaps, and what each call has learned, by its text."""

    columns: dict[str, pd.Series]
    learned: dict[str, Learned]
    rules: int = RULES

    def factor(self, tree: ast.expr) -> Factor:
        value = as_number(self.value(tree))
        if isinstance(value, Numbers | Categories):
            return value
        if not isinstance(value, pd.Series):
            raise ValueError(f"{ast.unparse(tree)} does not give a value for each document")
        if value.dtype.kind in "biuf":
            return Numbers(value.to_numpy(float)[:, None], [""])
        learned = self.learned.setdefault(f"C({ast.unparse(tree)})", {})
        if not learned and _column(tree) in self.columns:
            refuse_stray_values(value)
        return factors.categories(learned, value)

    def value(self, tree: ast.expr) -> Any:
        if (name := _column(tree)) in self.columns:
            return self.columns[name]
        if name in factors.CONTRASTS:
            return factors.contrast(name)
        if name in functions.CONSTANTS or name in _TYPES:
            return functions.CONSTANTS.get(name, name)
        value = self._computed(tree)
        if not isinstance(value, np.ndarray | np.generic):
            return value
        is_column = value.ndim == 1 and any(columns_in(tree, self.columns))
        return pd.Series(value) if is_column and value.size == self._length else value.tolist()

    @property
    def _length(self) -> int:
        return len(next(iter(self.columns.values())))

    def _computed(self, tree: ast.expr) -> Any:
        operators = functions.OPERATORS
        match tree:
            case ast.Constant(value=value):
                return value
            case ast.List(elts=items):
                return [self._constant(item) for item in items]
            case ast.Tuple(elts=items):
                return tuple(self._constant(item) for item in items)
            case ast.Dict(keys=keys, values=items):
                return dict(zip(map(self._constant, keys), map(self._constant, items), strict=True))
            case ast.UnaryOp(op=sign, operand=operand):
                return operators[type(sign)](self.value(operand))
            case ast.BinOp(left=left, op=sign, right=right):
                return operators[type(sign)](self.value(left), self.value(right))
            case ast.Compare(left=left, ops=signs, comparators=others):
                pairs = zip(signs, pairwise(map(self.value, [left, *others])), strict=True)
                return reduce(np.logical_and, (operators[type(s)](*pair) for s, pair in pairs))
            case ast.Call(keywords=options):
                function, arguments = _resolved(tree)
                learned = self.learned.setdefault(ast.unparse(tree), {})
                named = {option.arg or "": self.value(option.value) for option in options}
                if self.rules < 2 and function is factors.LEARNERS["s"]:
                    named["distinct"] = True
                return function(learned, *map(self.value, arguments), **named)
            case ast.Attribute() if (member := _member(tree))[1] in functions.ATTRIBUTES:
                return functions.ATTRIBUTES[member[1]](self.value(member[0]))
            case ast.Subscript(value=ast.Attribute(value=column, attr="str"), slice=index):
                return self.value(column).str[self._constant(index)]
            case ast.Slice(lower=lower, upper=upper):
                return slice(*(end and self._constant(end) for end in (lower, upper)))
        raise ValueError(f"compute {ast.unparse(tree)} as a column of the metadata")

    def _constant(self, tree: Any) -> Any:
        if isinstance(value := self.value(tree), pd.Series):
            raise ValueError(f"a list holds single values, but {ast.unparse(tree)} is a column")
        return value
