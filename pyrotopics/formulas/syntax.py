"""From the text of a formula to its terms, and to a tree for each of their factors.

A formula is a sum of terms, and a term is a product of factors (Wilkinson and Rogers, 1973).
formulaic works out the terms, and `ast` reads each factor. Neither runs anything. Both are given
stand-ins such as `_3` for the user's names and texts, which may be `class`, `it's` or "1) Yes".
"""

import ast
import re
from collections.abc import Iterator
from functools import reduce
from itertools import chain

MAX_TERMS = 2000
MAX_FACTORS = 8  # in one interaction
MAX_LENGTH = 50_000  # characters

Term = tuple[str, ...]  # the names of its factors; the intercept has none

RULES = 2
"""The version of what formulas mean. A saved design keeps to its own version.

Version 2 lets comparisons bind tighter than `&` and `|`, as R does and Python does not, and takes
the knots of `s` from all values, as R's stm does, and not from the distinct ones.
"""

_TOKEN = re.compile(
    r"""`[^`]+` | r?"(?:\\.|[^"\\])*" | r?'(?:\\.|[^'\\])*'
    | (?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w) | [\w\u0300-\u1dff]+
    | %in% | \*\* | // | && | \|\| | [<>=!]= | \S""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"""\\([\\'"nt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})""")
_BETWEEN_FACTORS = {"+", "-", "*", "/", ":", "**", "^", "%in%", "(", ")"}
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
# Python's words for these have the precedence that the signs have in R.
_LOGIC = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"}
_CONSTANTS = ("True", "False", "None")
_ADVICE = (
    "Write a name with spaces or signs in backticks, as in `home state`, and arithmetic inside "
    "I(), as in I(2 * age)"
)


def parse(formula: str, rules: int = RULES) -> tuple[list[Term], dict[str, ast.expr]]:
    """The terms in the order of their degree, and the tree of each factor."""
    from pyrotopics.formulas.terms import terms_of  # formulaic is slow to import

    if len(formula) > MAX_LENGTH:
        raise ValueError(f"it has over {MAX_LENGTH:,} characters")
    trees: dict[str, ast.expr] = {}
    stand_ins: dict[str, str] = {}
    pieces = []
    for piece in _factors_and_signs(_TOKEN.findall(formula.strip().removeprefix("~"))):
        if isinstance(piece, str):
            pieces.append(piece)
            continue
        tree = _tree(piece, rules)
        name = tree.id.strip("`") if isinstance(tree, ast.Name) else ast.unparse(tree)
        trees.setdefault(name, tree)
        pieces.append(stand_ins.setdefault(name, f"_{len(stand_ins)}"))
    if not pieces or pieces[-1] in _BETWEEN_FACTORS - {")"}:
        raise ValueError("it ends too early")
    try:
        found = terms_of(" ".join(pieces))
    except SyntaxError:
        raise ValueError(f"a sign or a bracket is missing or out of place. {_ADVICE}") from None
    names = {stand_in: name for name, stand_in in stand_ins.items()}
    terms = [tuple(names[stand_in] for stand_in in term) for term in found]
    return terms, {name: trees[name] for name in chain(*terms)}


def _factors_and_signs(tokens: list[str]) -> Iterator[list[str] | str]:
    """The tokens of each factor as a list, and each sign or number between them."""
    start = 0
    while start < len(tokens):
        token, end = tokens[start], start + 1
        if token == "{":
            end = _after_brackets(tokens, start)
            yield tokens[start + 1 : end - 1]
        elif _is_name(token):
            while end < len(tokens) and tokens[end] in (".", "(", "["):
                end = end + 2 if tokens[end] == "." else _after_brackets(tokens, end)
            yield tokens[start:end]
        elif token in _BETWEEN_FACTORS or token.isdecimal():
            yield token
        elif token == "~":
            raise ValueError(
                "give only the right side, as in 'party + time'. The left is each topic's share"
            )
        else:
            raise ValueError(f"{token!r} is not expected there. {_ADVICE}")
        start = end


def _after_brackets(tokens: list[str], start: int) -> int:
    """The place after the bracket that closes the one at `start`."""
    depth = 0
    for place in range(start, len(tokens)):
        depth += _DEPTH.get(tokens[place], 0)
        if depth == 0:
            return place + 1
    raise ValueError("it ends too early, with a bracket open")


def _tree(tokens: list[str], rules: int) -> ast.expr:
    words = []
    for place, token in enumerate(tokens):
        is_constant = token in _CONSTANTS and len(tokens) > 1
        if (_is_name(token) and not is_constant) or _is_text(token):
            words.append(f"_{place}")
        elif token in _LOGIC and rules > 1:
            words.append(_LOGIC[token])
        elif token in ("#", '"', "'", "\\"):  # Python would skip or join what follows
            raise ValueError(f"{token!r} is not expected there. {_ADVICE}")
        else:
            words.append(token)
    try:
        tree = ast.parse(" ".join(words), mode="eval").body
    except (SyntaxError, MemoryError):  # the latter is for too deep a nesting
        raise ValueError(f"{' '.join(tokens)[:80]} cannot be read. {_ADVICE}") from None
    return _AsWritten(tokens).visit(tree)


class _AsWritten(ast.NodeTransformer):
    """Puts the user's names and texts back into a tree, and the signs of logic."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens = {f"_{place}": token for place, token in enumerate(tokens)}

    def _written(self, stand_in: str) -> str:
        if stand_in not in self._tokens:
            raise ValueError(f"{stand_in!r} is not expected there. {_ADVICE}")
        return self._tokens[stand_in]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        token = self._written(node.id)
        return ast.Constant(_text(token)) if _is_text(token) else ast.Name(token)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return ast.Attribute(self.visit(node.value), self._written(node.attr))

    def visit_keyword(self, node: ast.keyword) -> ast.keyword:
        return ast.keyword(node.arg and self._written(node.arg), self.visit(node.value))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        sign = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return reduce(lambda a, b: ast.BinOp(a, sign, b), map(self.visit, node.values))

    def visit_Not(self, _: ast.Not) -> ast.unaryop:
        return ast.Invert()


def _is_name(token: str) -> bool:
    return token.isidentifier() or (len(token) > 2 and token[0] == "`")


def _is_text(token: str) -> bool:
    return len(token) > 1 and token[-1] in "'\""


def _text(token: str) -> str:
    if token[0] == "r":
        return token[2:-1]
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), token[1:-1])
