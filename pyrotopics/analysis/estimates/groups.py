"""Groups of documents by a metadata column, and long tables of them."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pyrotopics.corpus import Corpus

MAX_GROUPS = 5000
MISSING = "(missing)"


def column_codes(corpus: Corpus, name: Hashable, argument: str) -> tuple[np.ndarray, pd.Index]:
    """The sorted values of a metadata column, and each document's place among them or -1."""
    if not isinstance(name, Hashable) or name not in corpus.metadata:
        columns = ", ".join(map(repr, corpus.metadata.columns)) or "none"
        raise ValueError(
            f"{argument}={name!r} is not a column of the corpus's metadata, which has {columns}."
        )
    try:
        return pd.factorize(corpus.metadata[name], sort=True)
    except TypeError as error:
        message = f"{argument}={name!r} needs one value for each document, not a list."
        raise ValueError(message) from error


def group_rows(corpus: Corpus, by: Hashable) -> dict[Hashable, np.ndarray]:
    """The documents with each value of a metadata column. Those without one form a group too."""
    codes, values = column_codes(corpus, by, "by")
    if len(values) > MAX_GROUPS:
        raise ValueError(
            f"by={by!r} has {len(values):,} different values; the limit is {MAX_GROUPS:,} groups."
        )
    names = [*values.tolist(), MISSING]
    rows = pd.Series(codes).groupby(codes % len(names)).indices
    return {names[code]: found for code, found in rows.items()}


def by_period_and_topic(labels: list[str], **columns: np.ndarray) -> pd.DataFrame:
    """A long table from arrays that broadcast to (periods, K)."""
    arrays = np.broadcast_arrays(*columns.values())
    period, topic = np.indices(arrays[0].shape)
    keys = {"period": np.array(labels, object)[period.ravel()], "topic": topic.ravel()}
    return pd.DataFrame(keys | {name: a.ravel() for name, a in zip(columns, arrays, strict=True)})


def with_groups(table: pd.DataFrame, groups: list[Hashable], by: Hashable | None) -> pd.DataFrame:
    """A table in which the groups have equal runs of rows, with their names as its first column.

    That column is called `by`, or "group" if the table has one of that name already.
    """
    if by is not None:
        names = [name for name in groups for _ in range(len(table) // len(groups))]
        table.insert(0, "group" if by in table else by, names)
    return table
