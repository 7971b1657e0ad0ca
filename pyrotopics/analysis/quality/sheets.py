"""Cells of tables that people open in a spreadsheet, fill in, and bring back."""

from typing import Any

import pandas as pd

from pyrotopics.corpus.metadata import text_keys

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_text(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def as_typed(cell: str) -> str:
    """A cell without the apostrophe that guarded it."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def cells(column: pd.Series) -> list[str]:
    """A column as it was typed, whatever type it was read as. A blank cell is ""."""
    return [as_typed(cell) for cell in text_keys(column.tolist())]


def check_sheet(sheet: Any, columns: list[str], maker: str) -> None:
    if not isinstance(sheet, pd.DataFrame):
        raise TypeError(
            f"sheet must be a DataFrame, not a {type(sheet).__name__}. Read its file with pandas."
        )
    if missing := [name for name in columns if name not in sheet]:
        raise ValueError(
            f"The sheet has no column {missing[0]!r}, only {list(sheet.columns)[:10]}. Keep the "
            f"headings that {maker} gave it, and read its file with the delimiter that it has."
        )
