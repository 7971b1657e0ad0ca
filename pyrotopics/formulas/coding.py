"""Which columns each term gets, so that no term repeats what earlier ones span.

The rule is patsy's and formulaic's. A factor that spans the intercept is the sum of the intercept
and its reduced coding. So a term is a sum of products of reduced factors, and it keeps those that
no earlier term has.
"""

from collections.abc import Collection, Iterable
from itertools import product

from pyrotopics.formulas.syntax import Term

Block = dict[str, bool]  # the factors that are multiplied, and whether each is reduced


def blocks_of(terms: list[Term], spanning: Collection[str]) -> list[Block]:
    """The blocks of the matrix's columns. `spanning` names the factors that span the intercept."""
    blocks, seen = [], set[frozenset[str]]()
    for term in terms:
        new = [part for part in parts_of(term, spanning) if frozenset(part) not in seen]
        seen.update(map(frozenset, new))
        blocks += _merged([{name: name in spanning for name in part} for part in new])
    return blocks


def parts_of(term: Iterable[str], optional: Collection[str]) -> list[Term]:
    """The term with each subset of its `optional` factors."""
    choices = [(name, None) if name in optional else (name,) for name in term]
    return [tuple(name for name in part if name is not None) for part in product(*choices)]


def _merged(blocks: list[Block]) -> list[Block]:
    """Join a block and its product with a reduced factor into its product with the full factor."""
    kept: list[Block] = []
    for block in sorted(blocks, key=len):
        for other in kept:
            extra = dict(block.items() - other.items())
            if len(block) == len(other) + 1 and list(extra.values()) == [True]:
                rest = [each for each in kept if each is not other]
                kept = _merged([*rest, block | dict.fromkeys(extra, False)])
                break
        else:
            kept.append(block)
    return kept
