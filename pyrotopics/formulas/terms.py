"""The terms of a formula, as formulaic expands them, within limits of size."""

import copy
import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet
from formulaic.parser.types import Term as Product

from pyrotopics.formulas.syntax import MAX_FACTORS, MAX_TERMS, Term

# Pairs of terms that one sign may multiply. Many give the same term, as in (a + b + c) ** 3.
_MAX_PAIRS = 50 * MAX_TERMS
# formulaic passes over these in silence: a missing sign, a missing operand, or "a * -b" and "a:0".
_MISPLACED = re.compile(r"[\d)] [\d_(]|(?:^|[-+(*/:^%] )[*/:^%)]|[*/:^%] [-+0]|\b0 [*/:^%]")


def terms_of(formula: str) -> list[Term]:
    """The terms of a formula over names such as `_3`, by their degree.

    The formula has a space between any two names, numbers or signs. A wrong one is a SyntaxError.
    """
    if _MISPLACED.search(formula):
        raise SyntaxError("a sign is out of place")
    try:
        found = DefaultFormulaParser(_LimitedOperators()).get_terms(formula).root
    except FormulaicError as error:
        raise SyntaxError(str(error)) from None
    terms = [tuple(factor.expr for factor in term.factors if factor != "1") for term in found]
    if any(name.isdecimal() for term in terms for name in term):
        raise SyntaxError("a number is no factor")
    return sorted(terms, key=len)


class _LimitedOperators(DefaultOperatorResolver):
    """Each step is checked, since forty names with * between them would make 2**40 terms."""

    @property
    def operators(self) -> list[Operator]:
        return list(map(_limited, super().operators))


def _limited(operator: Operator) -> Operator:
    limited: Any = copy.copy(operator)
    limited.to_terms = partial(_apply, operator)
    return limited


def _apply(operator: Operator, *sides: OrderedSet, **_: Any) -> OrderedSet:
    if operator.symbol in ("**", "^"):
        return _up_to_degree(*sides)
    if operator.symbol in ("+", "-"):
        return _within_limit(operator.to_terms(*sides))
    _check_pairs(*sides)
    return _interactions(operator.to_terms(*sides))


def _up_to_degree(base: OrderedSet, exponent: OrderedSet) -> OrderedSet:
    """One degree at a time, where formulaic would go through len(base) ** degree products."""
    degree = "".join(map(str, exponent))
    if len(exponent) != 1 or not degree.isdecimal() or int(degree) < 1:
        raise SyntaxError("a degree is a whole number")
    if len(base) == 1:
        raise ValueError("write a power inside I(), as in age + I(age**2)")
    terms = base
    for _ in range(min(int(degree) - 1, MAX_FACTORS)):
        _check_pairs(terms, base)
        terms = _interactions(term * other for term in terms for other in base)
    return terms


def _check_pairs(left: OrderedSet, right: OrderedSet) -> None:
    if len(left) * len(right) > _MAX_PAIRS:
        raise ValueError(f"it makes over {MAX_TERMS:,} terms")


def _interactions(products: Iterable[Product]) -> OrderedSet:
    """The distinct products, in which 1:a is a, as in `a * (1 + b)`."""
    terms = []
    for product in products:
        if product.degree > MAX_FACTORS:
            raise ValueError(f"an interaction can have {MAX_FACTORS} factors at most")
        factors = [factor for factor in product.factors if factor != "1"]
        terms.append(Product(factors) if factors else product)
    return _within_limit(OrderedSet(terms))


def _within_limit(terms: OrderedSet) -> OrderedSet:
    if len(terms) > MAX_TERMS:
        raise ValueError(f"it makes over {MAX_TERMS:,} terms")
    return terms
