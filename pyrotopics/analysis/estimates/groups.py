"""Groups of documents by a metadata column, and long tables of them."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.checks import check_choice
from pyrotopics.corpus import Corpus
from pyrotopics.messages import option

MAX_GROUPS = 5000
MISSING = "(missing)"


def column_codes(corpus: Corpus, name: Hashable, argument: str) -> tuple[np.ndarray, pd.Index]:
    """The sorted values of a metadata column, and each document's place among them or -1."""
    if not isinstance(name, Hashable) or name not in corpus.metadata:
        columns = ", ".join(map(repr, corpus.metadata.columns)) or "none"
        raise ValueError(
            f"{option(argument, name)} is not a column of the corpus's metadata, which has "
            f"{columns}."
        )
    try:
        return pd.factorize(corpus.metadata[name], sort=True)
    except TypeError as error:
        message = f"{option(argument, name)} needs one value for each document, not a list."
        raise ValueError(message) from error


def group_rows(corpus: Corpus, by: Hashable) -> dict[Hashable, np.ndarray]:
    """The documents with each value of a metadata column. Those without one form a group too."""
    if by is None:
        return {None: np.arange(len(corpus))}
    codes, values = column_codes(corpus, by, "by")
    if len(values) > MAX_GROUPS:
        raise ValueError(
            f"{option('by', by)} has {len(values):,} different values; the limit is {MAX_GROUPS:,} "
            "groups."
        )
    names = [*values.tolist(), MISSING]
    rows = pd.Series(codes).groupby(codes % len(names)).indices
    return {names[code]: found for code, found in rows.items()}


def two_groups(
    groups: dict[Hashable, np.ndarray], by: Hashable, first: Any, second: Any
) -> list[np.ndarray]:
    """The documents of two of the groups of a metadata column."""
    if by is None:
        raise ValueError(f"{option('by')} must name the metadata column that has the two groups.")
    for name in (first, second):
        check_choice(f"A group of {by!r}", name, groups)
    if first == second:
        raise ValueError(f"Name two different groups, not {first!r} twice.")
    return [groups[first], groups[second]]


def with_groups(table: pd.DataFrame, groups: list[Hashable], by: Hashable) -> pd.DataFrame:
    """A table in which the groups have equal runs of rows, with their names as its first column.

    That column is called `by`, or "group" if the table has one of that name already.
    """
    if by is not None:
        names = [name for name in groups for _ in range(len(table) // len(groups))]
        table.insert(0, "group" if by in table else by, names)
    return table
