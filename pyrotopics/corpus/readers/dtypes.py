"""The types of metadata columns that were read as text."""

from collections.abc import Collection

import pandas as pd

from pyrotopics.messages import warn

_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]\d+)?"
_WITH_SEPARATORS = r"-?(?:\d+,\d+|\d{1,3}(?:[,. ]\d{3})+(?:[.,]\d+)?)"


def infer_dtypes(metadata: pd.DataFrame, typed: bool, keep: Collection[str]) -> pd.DataFrame:
    """The table with the types that it would have had in a DataFrame, but for the columns `keep`.

    A `typed` format, such as JSON, already tells numbers from text.
    """
    if typed:
        return metadata.infer_objects()
    columns = {name: cells if name in keep else _infer(cells) for name, cells in metadata.items()}
    blank = [n for n, cells in columns.items() if n.startswith("(column") and cells.isna().all()]
    return pd.DataFrame(columns, index=metadata.index).drop(columns=blank)


def _infer(cells: pd.Series) -> pd.Series:
    """Numbers or truth values, if every cell is one or is R's NA. "007" is not a number."""
    cells = cells.astype("str").str.strip().str.normalize("NFC")  # so that a group has one name
    cells = cells.str.replace("\u00a0", " ")
    cells = cells.mask(cells == "")
    filled = cells.dropna()
    numbers = filled.str.fullmatch(_NUMBER)
    if numbers.all() or (numbers.any() and (filled[~numbers] == "NA").all()):
        return pd.to_numeric(cells, errors="coerce")
    if (numbers | filled.str.fullmatch(_WITH_SEPARATORS)).all():
        warn(
            f"The column {cells.name!r} is kept as text, because a value such as "
            f"{filled[~numbers].iloc[0]!r} can be read in several ways. If it holds numbers, write "
            "them with a decimal point and no other separator."
        )
    if filled.str.fullmatch("True|False|TRUE|FALSE").all():
        return cells.str.lower().map({"true": True, "false": False})
    return cells
