"""Groups of documents by a metadata column, and long tables of them."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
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


def categories(corpus: Corpus) -> Iterator[tuple[Hashable, np.ndarray]]:
    """The metadata columns whose values could be names, with each document's code or -1."""
    for name, column in corpus.metadata.items():
        kind = column.dtype.kind
        if kind not in "Mm" and not (kind == "f" and (column.dropna() % 1).any()):
            with suppress(TypeError, NotImplementedError):  # lists
                yield name, pd.factorize(column, sort=kind in "iuf")[0]


def is_only_time(corpus: Corpus, name: Hashable) -> bool:
    """Whether a column restates the date, as the quarter, the weekday or a volume's number do."""
    if corpus.dates is None:
        return False
    column = corpus.metadata[name]
    times, column = corpus.dates.timestamps[column.notna()], column.dropna()
    if column.dtype.kind in "iuf" and np.ptp(times) and column.nunique() > 1:
        ranks = column.rank(), pd.Series(times.astype(np.int64)).rank()
        if abs(np.corrcoef(*ranks)[0, 1]) > 0.98:
            return True
    day, month = (times.astype(f"datetime64[{unit}]").astype(np.int64) for unit in "DM")
    calendar = [times.astype(np.int64), day, (day + 3) // 7, (day + 4) // 7, day % 7, month % 12]
    calendar += [month // size for size in (1, 3, 6, 12, 60, 120)]
    codes, values = pd.factorize(column)
    for unit, own in map(pd.factorize, calendar):
        if len(own) == len(values) and (unit == codes).all():  # both number by first appearance
            return True
    return False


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


def two_groups(corpus: Corpus, by: Hashable, first: Any, second: Any) -> list[np.ndarray]:
    """The documents of two values of a metadata column."""
    column_codes(corpus, by, "by")
    groups = group_rows(corpus, by)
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
