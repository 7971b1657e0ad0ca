"""Text files that each hold one document."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from pyrotopics.corpus.building.columns import ColumnOptions, find_columns, normalize_name
from pyrotopics.corpus.limits import MAX_CHARACTERS
from pyrotopics.corpus.readers.files import File, composed
from pyrotopics.corpus.readers.names import Fields, find_dates
from pyrotopics.corpus.readers.structured import Record
from pyrotopics.corpus.values import as_text
from pyrotopics.messages import some

TEXTS = {".txt", ".text", ".md"}


def read_documents(
    files: Sequence[File],
    fields: dict[File, Fields],
    table: pd.DataFrame | None,
    choices: ColumnOptions,
) -> Iterator[Record]:
    """A record for each file, and then one for each row of the table that has no file.

    A file's record holds the `fields` of its name, and its row of the table, which overrides them.
    """
    ids = [_stem(file.name) for file in files]
    rows = {} if table is None else _rows_by_id(table, ids)
    names = {"text": ""} | next(iter(fields.values()), {}) | next(iter(rows.values()), {})
    dates = {}
    if choices.time is None and find_columns(list(names), ColumnOptions()).time is None:
        dates = find_dates([_stem(file.name) for file in fields or files])
    blank = dict.fromkeys(names)
    for name, file in zip(ids, files, strict=True):
        with file.text() as stream:
            record = blank | {"id": name, "text": stream.read(MAX_CHARACTERS + 1)}
        record |= {"time": dates.get(name)} if dates else {}
        yield record | fields.get(file, {}) | rows.pop(name, {})
    yield from ({"id": name, "text": ""} | row for name, row in rows.items())


def _stem(name: str) -> str:
    return re.sub(r"(?i)\.(?:txt|text|md)(?:\.\w+)?$", "", name)


def _rows_by_id(table: pd.DataFrame, ids: list[str]) -> dict[str, dict[str, Any]]:
    """The table's rows, keyed by the column that names the most files."""
    short = Counter(PurePosixPath(name).name for name in ids)
    known = {PurePosixPath(name).name: name for name in ids if short[PurePosixPath(name).name] == 1}
    known |= {name: name for name in ids}

    def file_id(cell: Any) -> str:
        name = _stem(composed(as_text(cell).strip().replace("\\", "/")))
        ends = (name.split("/", cut)[-1] for cut in range(name.count("/") + 1))
        return next((known[end] for end in ends if end in known), name)

    names = {column: list(map(file_id, table[column])) for column in table}
    column = max(names, key=lambda column: len(known.keys() & names[column]))
    if known.keys().isdisjoint(names[column]):
        raise ValueError(
            f"No column of the table names any of the text files ({some(ids, 3)}). Give it a "
            'column of file names, or name just the files to read, as in "folder/*.csv".'
        )
    keys = pd.Index(names[column])
    if keys.has_duplicates:
        raise ValueError(
            f"The table has more than one row for {keys[keys.duplicated()][0]!r}. Keep one."
        )
    # An id column replaces the file names as ids, but a text column must not replace the text.
    renamed = {"id": "id", "text": "text in table"}
    table = table.drop(columns=column).rename(columns=lambda n: renamed.get(normalize_name(n), n))
    return dict(zip(keys, table.to_dict("index").values(), strict=True))
