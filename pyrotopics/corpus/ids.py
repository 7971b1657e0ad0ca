"""Document ids: all integers or all strings, and no two the same."""

import re
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus.values import as_list, as_text, check_length, is_missing, is_whole
from pyrotopics.messages import option, some, warn

_DIGITS = re.compile(r"(?:0|-?[1-9]\d{0,17})(?:\.0)?")


def ids_or_index(documents: Any, ids: Any, **others: Any) -> Any:
    """`ids`, or else the index of documents that are in a Series or DataFrame."""
    if not isinstance(documents, pd.Series | pd.DataFrame) or not documents.index.is_unique:
        return ids
    check_order(documents.index, ids=ids, **others)
    return documents.index if ids is None else ids


def as_metadata(metadata: Any, documents: Any, ids: list[Any]) -> pd.DataFrame | None:
    """The `metadata` argument as a table whose rows are paired with the documents by position."""
    if metadata is None:
        return None
    if not isinstance(metadata, pd.DataFrame | Mapping):
        raise TypeError(
            "`metadata` must be a DataFrame or a mapping of columns such as {'party': [...]}, "
            f"not a {type(metadata).__name__}."
        )
    if isinstance(metadata, pd.DataFrame):
        _check_rows("metadata", metadata, documents, ids)
        return metadata.reset_index(drop=True)
    columns = {}
    for name, values in metadata.items():
        label = f"metadata[{name!r}]"
        if not isinstance(values, pd.Series | pd.Index | pd.Categorical):
            values = as_list(values, label)
        _check_rows(label, values, documents, ids)
        columns[name] = pd.Series(values).reset_index(drop=True)
    return pd.DataFrame(columns, index=range(len(ids)))


def _check_rows(name: str, values: Any, documents: Any, ids: list[Any]) -> None:
    check_length(values, len(ids), f"rows in `{name}`")
    if isinstance(documents, pd.Series | pd.DataFrame):
        check_order(documents.index, **{name: values})
    index = getattr(values, "index", None)
    # An unnamed index of integers usually holds row numbers, whatever the ids are.
    if isinstance(index, pd.Index) and (index.name is not None or index.dtype.kind != "i"):
        check_order(pd.Index(ids), **{name: values})


def check_order(index: pd.Index, **arguments: Any) -> None:
    """Refuse a Series or table with a shuffled index, since entries are paired by position."""
    for name, values in arguments.items():
        differs = isinstance(values, pd.Series | pd.DataFrame) and not values.index.equals(index)
        if differs and set(values.index) == set(index):
            raise ValueError(
                f"`{name}` has the documents' index in another order. Use .reindex(...) to pair "
                "them by label, or .to_numpy() to pair them by position."
            )


def normalize_ids(values: list[Any], kept: Any = True, typed: bool = True) -> list[Any]:
    """Ids of one type. A document without one is named after its row, counting from 1.

    Only the `kept` rows decide the type, so that a note under a table does not. Unless the ids
    come from a `typed` format, which tells 7 from "7", digits are an integer too.
    """
    kept = np.broadcast_to(kept, len(values)).tolist()
    is_integer = _is_integer if typed else lambda value: _DIGITS.fullmatch(as_text(value))
    numeric = all(map(is_integer, compress(values, kept)))
    if not numeric and set(map(type, values)) == {str} and all(map(str.strip, values)):
        return values
    missing = [
        row + 1
        for row, value in enumerate(values)
        if not numeric and kept[row] and is_missing(value)
    ]
    if missing:
        warn(f"Some rows have no id, so each is named like 'row {missing[0]}': {some(missing)}.")

    def convert(row: int, value: Any) -> Any:
        if numeric and (kept[row] or is_integer(value)):
            return int(value.removesuffix(".0") if isinstance(value, str) else value)
        return f"row {row + 1}" if is_missing(value) else as_text(value)

    return list(map(convert, range(len(values)), values))


def _is_integer(value: Any) -> bool:
    whole = is_whole(value) or (isinstance(value, float | np.floating) and value.is_integer())
    return whole and abs(int(value)) < 2**63


def check_distinct(ids: list[Any]) -> None:
    """Refuse ids that do not tell documents apart."""
    if len(set(ids)) == len(ids):
        return
    index = pd.Index(ids)
    repeated = [repr(value) for value in index[index.duplicated()].unique().tolist()]
    raise ValueError(
        f"More than one document has the id {some(repeated)}. Give each its own id, or have the "
        f"rows numbered instead (for a table, with {option('id', False)})."
    )
