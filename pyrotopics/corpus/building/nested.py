"""Fields inside a table's cells, named by a path such as "versions.0.created"."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from pyrotopics.corpus.building.columns import ColumnOptions, recognise
from pyrotopics.corpus.values import LISTS, as_text

DATE_PARTS = "date-parts"
"""Where Crossref and the Citation Style Language hold a date, as [[year, month, day]]."""


def with_paths(chunks: Iterable[pd.DataFrame], choices: ColumnOptions) -> Iterator[pd.DataFrame]:
    """The chunks of a table, with a column for each path that the user or the layout names."""
    named = [*choices.named_texts(), choices.time, choices.id, choices.references]
    found = set()
    for chunk in chunks:
        for path in [*named, *recognise(chunk.columns).paths]:
            if not isinstance(path, str) or path in chunk.columns:
                continue
            values = _values_at(chunk, path)
            if path in found or any(value is not None for value in values):
                found.add(path)
                chunk = chunk.assign(**{path: pd.Series(values, chunk.index, object)})
        yield chunk


def _values_at(table: pd.DataFrame, path: str) -> list[Any]:
    """The path begins with a column, whose own name may hold dots. "a[0].b" is "a.0.b"."""
    steps = re.sub(r"\[(-?\d+)\]", r".\1", path.replace("[*]", "").replace("[]", "")).split(".")
    if f"{path}.{DATE_PARTS}" in table.columns:
        steps.append(DATE_PARTS)
    for length in range(len(steps), 0, -1):
        if (column := ".".join(steps[:length])) in table.columns:
            return [_follow(cell, steps[length:]) for cell in table[column]]
    return [None] * len(table)


def _follow(value: Any, steps: list[str]) -> Any:
    """A number picks an item of a list, and a name picks that field of each of its items."""
    if not steps:
        return value
    step, *rest = steps
    if isinstance(value, dict):
        return _follow(value.get(step), rest)
    if not isinstance(value, LISTS):
        return None
    if re.fullmatch(r"-?[0-9]+", step):
        return _follow(value[int(step)], rest) if -len(value) <= int(step) < len(value) else None
    items = []
    for item in (_follow(item, steps) for item in value):
        items += item if isinstance(item, list) else [item]
    return [item for item in items if item is not None] or None


def plain_time(cell: Any) -> Any:
    """A date that is given in parts, or in a list of one, as a text such as "1990-03"."""
    if isinstance(cell, dict) and DATE_PARTS in cell:
        cell = cell[DATE_PARTS]
    if not isinstance(cell, LISTS):
        return cell
    if len(cell) and isinstance(cell[0], LISTS):  # a second date would be the end of a range
        cell = cell[0]
    parts = [part for part in map(as_text, cell) if part]
    if len(parts) < 2:
        return parts[0] if parts else None
    if len(parts) > 3 or not all(part.isdecimal() and len(part) < 3 for part in parts[1:]):
        return cell
    return "-".join(part.zfill(2) for part in parts)
