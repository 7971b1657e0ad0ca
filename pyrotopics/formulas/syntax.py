"""The one parser of formulas.

A formula is a sum of terms, and a term is a product of factors (Wilkinson and Rogers, 1973). A
factor is a column or an expression in Python's notation. Its tree is made of the nodes of `ast`,
so that `ast.unparse` can name it, but it is never compiled.
"""

import ast
import re
from collections.abc import Callable, Iterable
from itertools import chain, product
from typing import Any

MAX_TERMS = 2000
MAX_FACTORS = 8  # in one interaction
MAX_LENGTH = 50_000  # characters

Term = tuple[str, ...]  # the names of its factors; the intercept has none

_TOKEN = re.compile(
    r"""`[^`]+` | r?"(?:\\.|[^"\\])*" | r?'(?:\\.|[^'\\])*'
    | (?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w) | [\w\u0300-\u1dff]+
    | %in% | \*\* | // | [<>=!]= | \S""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"""\\([\\'"nt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})""")
_COMPARISONS = {
    "<": ast.Lt,
    "<=": ast.LtE,
    ">": ast.Gt,
    ">=": ast.GtE,
    "==": ast.Eq,
    "!=": ast.NotEq,
}
_UNARY = {"-": ast.USub, "+": ast.UAdd, "~": ast.Invert}
_BINARY: list[dict[str, Any]] = [  # from the loosest to the tightest
    {"|": ast.BitOr},
    {"^": ast.BitXor},
    {"&": ast.BitAnd},
    {"+": ast.Add, "-": ast.Sub},
    {"*": ast.Mult, "/": ast.Div, "//": ast.FloorDiv, "%": ast.Mod},
]
_CONSTANTS = {"True": True, "False": False, "None": None}


def parse(formula: str) -> tuple[list[Term], dict[str, ast.expr]]:
    """The terms in the order of their degree, and the tree of each factor."""
    if len(formula) > MAX_LENGTH:
        raise ValueError(f"it has over {MAX_LENGTH:,} characters")
    parser = _Parser(formula)
    parser.take("~")
    terms = parser.sum([()])
    if parser.take("~"):
        raise ValueError(
            "give only the right side, as in 'party + time'. The left side is each topic's share"
        )
    parser.expect("")
    terms.sort(key=len)
    return terms, {name: parser.factors[name] for name in chain(*terms)}


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > MAX_TERMS:
            raise ValueError(f"it makes over {MAX_TERMS:,} terms")
        if len(set(term)) > MAX_FACTORS:
            raise ValueError(f"an interaction can have {MAX_FACTORS} factors at most")
    return list(found.values())


def _interactions(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(a + b for a, b in product(left, right))


def _is_name(token: str) -> bool:
    return token.isidentifier() or (len(token) > 2 and token[0] == "`")


def _text(token: str) -> str:
    if token[0] == "r":
        return token[2:-1]
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), token[1:-1])


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, formula: str) -> None:
        self.tokens: list[str] = ["", "", *reversed(_TOKEN.findall(formula))]
        self.factors: dict[str, ast.expr] = {}

    def take(self, *tokens: str) -> str:
        """Consume the next token if it is one of these."""
        return self.tokens.pop() if self.tokens[-1] in tokens else ""

    def expect(self, token: str) -> None:
        if self.tokens[-1] != token:
            raise self.unexpected()
        self.tokens.pop()

    def unexpected(self) -> ValueError:
        if not (token := self.tokens[-1]):
            return ValueError("it ends too early")
        return ValueError(
            f"{token!r} is not expected there. Write a name with spaces or signs in backticks, as "
            "in `home state`, and arithmetic inside I(), as in I(2 * age)"
        )

    def sum(self, terms: list[Term]) -> list[Term]:
        while True:
            is_added = True
            while sign := self.take("+", "-"):
                is_added ^= sign == "-"
            if self.take("0"):
                is_added, more = not is_added, list[Term]([()])
            else:
                more = self.crossing()
            if is_added:
                terms = _distinct(terms + more)
            else:
                removed = set(map(frozenset, more))
                terms = [term for term in terms if frozenset(term) not in removed]
            if self.tokens[-1] not in ("+", "-"):
                return terms

    def crossing(self) -> list[Term]:
        left = self.interaction()
        while sign := self.take("*", "/", "%in%"):
            right = self.interaction()
            if sign == "*":
                left = _distinct(left + right + _interactions(left, right))
            else:
                outer, inner = (left, right) if sign == "/" else (right, left)
                left = _distinct(outer + _interactions([tuple(chain(*outer))], inner))
        return left

    def interaction(self) -> list[Term]:
        terms = self.up_to_degree()
        while self.take(":"):
            terms = _interactions(terms, self.up_to_degree())
        return terms

    def up_to_degree(self) -> list[Term]:
        terms = base = self.factor()
        if self.take("**", "^"):
            if not self.tokens[-1].isdecimal() or int(self.tokens[-1]) < 1:
                raise self.unexpected()
            if len(base) == 1:
                raise ValueError("write a power inside I(), as in age + I(age**2)")
            for _ in range(min(int(self.tokens.pop()) - 1, MAX_FACTORS)):
                terms = _interactions(terms, base)
        return terms

    def factor(self) -> list[Term]:
        if self.take("1"):
            return [()]
        if self.take("("):
            terms = self.sum([])
            self.expect(")")
            return terms
        if self.take("{"):
            tree = self.expression()
            self.expect("}")
        elif _is_name(self.tokens[-1]):
            tree = self.postfix(ast.Name(self.tokens.pop()))
        else:
            raise self.unexpected()
        name = tree.id.strip("`") if isinstance(tree, ast.Name) else ast.unparse(tree)
        self.factors.setdefault(name, tree)
        return [(name,)]

    def expression(self) -> ast.expr:
        left, signs, others = self.binary(0), [], []
        while sign := self.take(*_COMPARISONS):
            signs.append(_COMPARISONS[sign]())
            others.append(self.binary(0))
        return ast.Compare(left, signs, others) if signs else left

    def binary(self, level: int) -> ast.expr:
        if level == len(_BINARY):
            return self.unary()
        left = self.binary(level + 1)
        while sign := self.take(*_BINARY[level]):
            left = ast.BinOp(left, _BINARY[level][sign](), self.binary(level + 1))
        return left

    def unary(self) -> ast.expr:
        if sign := self.take(*_UNARY):
            return ast.UnaryOp(_UNARY[sign](), self.unary())
        base = self.postfix(self.atom())
        return ast.BinOp(base, ast.Pow(), self.unary()) if self.take("**") else base

    def postfix(self, tree: ast.expr) -> ast.expr:
        while sign := self.take(".", "(", "["):
            if sign == ".":
                if not self.tokens[-1].isidentifier():
                    raise self.unexpected()
                tree = ast.Attribute(tree, self.tokens.pop())
            elif sign == "(":
                items = self.listed(self.argument, ")")
                named = [item for item in items if isinstance(item, ast.keyword)]
                tree = ast.Call(tree, [item for item in items if item not in named], named)
            else:
                tree = ast.Subscript(tree, self.index())
                self.expect("]")
        return tree

    def atom(self) -> ast.expr:
        if self.take("["):
            return ast.List(self.listed(self.expression, "]"))
        if self.take("{"):
            pairs = self.listed(self.pair, "}")
            return ast.Dict([key for key, _ in pairs], [value for _, value in pairs])
        if self.take("("):
            first = self.expression()
            if self.take(","):
                return ast.Tuple([first, *self.listed(self.expression, ")")])
            self.expect(")")
            return first
        token = self.tokens[-1]
        if token in _CONSTANTS:
            return ast.Constant(_CONSTANTS[self.tokens.pop()])
        if _is_name(token):
            return ast.Name(self.tokens.pop())
        if len(token) > 1 and token[-1] in "'\"":
            return ast.Constant(_text(self.tokens.pop()))
        if re.match(r"\.?[0-9]", token):
            kind = int if token.replace("_", "").isdecimal() else float
            return ast.Constant(kind(self.tokens.pop()))
        raise self.unexpected()

    def listed(self, item: Callable[[], Any], end: str) -> list[Any]:
        items = []
        while self.tokens[-1] != end:
            items.append(item())
            if not self.take(","):
                break
        self.expect(end)
        return items

    def argument(self) -> ast.expr | ast.keyword:
        if self.tokens[-2] != "=" or not self.tokens[-1].isidentifier():
            return self.expression()
        name, _ = self.tokens.pop(), self.tokens.pop()
        return ast.keyword(name, self.expression())

    def pair(self) -> tuple[ast.expr, ast.expr]:
        key = self.expression()
        self.expect(":")
        return key, self.expression()

    def index(self) -> ast.expr:
        start = None if self.tokens[-1] == ":" else self.expression()
        if start and self.tokens[-1] != ":":
            return start
        self.expect(":")
        return ast.Slice(start, None if self.tokens[-1] == "]" else self.expression())
