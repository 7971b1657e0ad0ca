"""Single cells and columns of cells, as tables and callers give them."""

import ast
import json
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

LISTS = (list, tuple, np.ndarray)

NOT_AVAILABLE = r"(?i:|na|n/a|#n/a|nan|nat|null|none|n\.d\.|-+)"
"""What R, databases and people write in a cell that has no value."""


def is_missing(value: Any) -> bool:
    """Whether a cell is None, NaN, NaT or blank."""
    if isinstance(value, str):
        return not value or value.isspace()
    return pd.isna(value) is True


def as_text(value: Any) -> str:
    """A cell as it would be typed: 7.0 is "7", and a missing value is ""."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return "" if is_missing(value) else str(value)


def parse_literal(text: str) -> Any:
    """A list or mapping from a cell that holds it as JSON, or as Python prints it."""
    with suppress(ValueError):
        return json.loads(text)
    try:
        return ast.literal_eval(text)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(str(error)) from None


def as_storable(column: pd.Series) -> pd.Series:
    """A column with text for `pd.cut`'s intervals, or for numbers and dates among its texts.

    A saved fit can hold those only as text, and must answer as it did before it was saved.
    """
    if isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex):
        return column.cat.rename_categories(str)
    is_mixed = pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer")
    if is_mixed and all(pd.api.types.is_scalar(c) and not isinstance(c, bytes) for c in column):
        return column.map(as_text, na_action="ignore")
    return column


def as_list(values: Any, name: str) -> list[Any]:
    """A fresh list of an argument that holds one value for each document."""
    if isinstance(values, str | bytes | Mapping | Set | pd.DataFrame) or not np.iterable(values):
        raise TypeError(
            f"`{name}` must be a list with one entry for each document, "
            f"not a {type(values).__name__}."
        )
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.to_pylist()
    return values.tolist() if hasattr(values, "tolist") else list(values)


def check_length(values: Any, num_documents: int, name: str) -> None:
    """Refuse an argument that has too few or too many entries."""
    if values is not None and len(values) != num_documents:
        raise ValueError(
            f"There are {len(values)} {name} for {num_documents} documents. "
            "Give one entry for each document, with None where it is missing."
        )


def strings(values: Iterable[str | bytes]) -> pa.Array:
    """Strings packed in one buffer, which takes a fraction of the memory of a list."""
    packed = pa.array(values, pa.large_string())
    return packed.combine_chunks() if isinstance(packed, pa.ChunkedArray) else packed


def is_whole(value: Any) -> bool:
    """Whether a value is an integer, and not a bool."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)
