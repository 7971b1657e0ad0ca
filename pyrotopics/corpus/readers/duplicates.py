"""The ids of rows from files, and which rows repeat an earlier one."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus.building.columns import TABLE, Columns
from pyrotopics.corpus.values import as_text, is_missing


class DuplicateFinder:
    """Collects an id and a fingerprint for each row.

    A row repeats another if both have one id, text and time. In a database's export the id is
    enough. Without an id, the two must agree in every column and come from different files.
    """

    def __init__(self, several_files: bool) -> None:
        self._several_files = several_files
        self._ids: list[Any] = []
        self._has_column = False
        self._hashes: list[np.ndarray] = []
        self._files: list[np.ndarray] = []

    def add(self, frame: pd.DataFrame, columns: Columns, file_number: int) -> None:
        ids = _read_ids(frame, columns)
        content = [name for name in (*columns.text, columns.time) if name is not None]
        compared = [frame[name].tolist() for name in content] if columns.layout is TABLE else []
        keys = list(zip(ids, *compared, strict=True))
        nameless = np.array([value is None for value in ids], bool)
        if self._several_files and nameless.any():
            rows = frame[nameless].itertuples(index=False, name=None)
            for place, row in zip(np.flatnonzero(nameless), rows, strict=True):
                keys[place] = row
        self._ids += ids
        self._has_column |= columns.id is not None
        self._hashes.append(np.array([hash(tuple(map(_plain, k))) for k in keys], np.int64))
        self._files.append(np.where(nameless, file_number, -1))

    def ids(self) -> list[Any]:
        """The ids as they were read or, without a column of them, the numbers of the rows."""
        return self._ids if self._has_column else list(range(len(self._ids)))

    def repeated(self) -> np.ndarray:
        files = np.concatenate(self._files)
        _, first, group = np.unique(
            np.concatenate(self._hashes), return_index=True, return_inverse=True
        )
        original = first[group]
        return np.where(files < 0, original != np.arange(len(files)), files[original] != files)


def _plain(cell: Any) -> str:
    return str(list(cell)) if isinstance(cell, np.ndarray) else as_text(cell)


def _read_ids(frame: pd.DataFrame, columns: Columns) -> list[Any]:
    """The id column, in which a row's DOI stands in for a missing id."""
    if columns.id is None:
        return [None] * len(frame)
    ids = [cell.strip() if isinstance(cell, str) else cell for cell in frame[columns.id].tolist()]
    for place in [place for place, value in enumerate(ids) if is_missing(value)]:
        doi = "" if columns.doi is None else as_text(frame[columns.doi].iloc[place]).strip()
        ids[place] = doi if re.search(r"10\.\d{4,9}/", doi) else None
    return ids
