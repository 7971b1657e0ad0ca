"""Text files with an id, a tab and a document on each line, as ParlaMint's are.

The documents' dates and metadata are in tables that have those ids.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from pyrotopics.corpus.building.columns import normalize_name
from pyrotopics.corpus.readers.files import File
from pyrotopics.corpus.readers.structured import Record
from pyrotopics.corpus.values import as_text
from pyrotopics.messages import option, some

_KEY = re.compile(r"\S+\t")
# A letter first and a digit later, and longer than a paragraph's number, such as "Q12".
_PLAIN_ID = re.compile(r"(?=\S*\d)[A-Za-z]\S{7,}\t[^\t]*$")
_TRANSCRIBERS_NOTE = re.compile(r"\[\[.*?\]\]")


def is_keyed(file: File, tables: Sequence[File]) -> bool:
    """Whether most lines open with distinct ids. Beside its own table, any word may be an id."""
    key = _KEY if _own_table(file, tables) else _PLAIN_ID
    lines = [line for line in file.head[:-1] or file.head if line.strip()]  # the last may be cut
    file.release()
    has_id = [line for line in lines if key.match(line)]
    keys = {line.partition("\t")[0] for line in has_id}
    return 2 * len(keys) > len(lines)


def without_table(file: File) -> ValueError:
    return ValueError(
        f"Each line of {file.name} is an id and a document, but no table describes them. Give the "
        f"folder that holds both this file and its table, such as {_stem(file)}-meta.tsv, or name "
        f"one table for all files with {option('table', ...)}. They are joined by id. If there is "
        "no table, add a first line with 'id', a tab and 'text'."
    )


def read_keyed(
    files: Sequence[File], tables: Sequence[File], load: Callable[[File], pd.DataFrame]
) -> Iterator[Record]:
    """A record for each line, with its row of the file's own table or else of the only one."""
    by_stem: dict[str, list[File]] = {}
    for each in tables:
        by_stem.setdefault(_stem(each).partition("-meta")[0], []).append(each)
    rows: dict[str, Record] = {}
    last_table = None
    for file in files:
        table = _own_table(file, by_stem.get(_stem(file), []))
        if table is None and len(tables) != 1:
            raise without_table(file)
        table = table or tables[0]
        texts = _texts(file)
        if table != last_table and texts:
            yield from ({"id": key, "text": ""} | row for key, row in rows.items())
            rows = _rows_by_id(load(table), [key for key, _ in texts], table, file)
            last_table = table
        yield from ({"id": key, "text": text} | rows.pop(key, {}) for key, text in texts)
    yield from ({"id": key, "text": ""} | row for key, row in rows.items())


def _stem(file: File) -> str:
    return file.plain_path.stem


def _own_table(file: File, tables: Sequence[File]) -> File | None:
    """That of a.txt is a-meta.tsv, or else its translation a-meta-en.tsv, or a.tsv."""
    own = [table for table in tables if _stem(table).partition("-meta")[0] == _stem(file)]
    beside = [table for table in own if table.path.parent == file.path.parent]
    return min(beside or own, key=lambda table: len(table.name), default=None)


def _texts(file: File) -> list[tuple[str, str]]:
    texts = []
    for number, line in enumerate(file.lines(), 1):
        if not line.strip():
            continue
        key, _, text = line.partition("\t")
        if len(key.split()) != 1:
            raise ValueError(
                f"Line {number} of {file.name} does not begin with an id and a tab, as the others "
                "do. Give each document one line, and keep other text files out of the folder."
            )
        if file.path.name.startswith("ParlaMint"):
            text = _TRANSCRIBERS_NOTE.sub(" ", text)
        texts.append((key.strip(), text))
    return texts


def _rows_by_id(frame: pd.DataFrame, ids: list[str], table: File, file: File) -> dict[str, Any]:
    """The table's rows, keyed by the column that holds the most of the ids."""
    keys = {name: pd.Index(frame[name].map(as_text), dtype="str").str.strip() for name in frame}
    column = max(keys, key=lambda name: keys[name].unique().isin(ids).sum())
    if not keys[column].isin(ids).any():
        raise ValueError(
            f"No column of {table.name} holds the ids in {file.name} ({some(ids, 3)}). Give the "
            "table that describes these documents."
        )
    if keys[column].has_duplicates:
        repeated = keys[column][keys[column].duplicated()][0]
        raise ValueError(f"{table.name} has more than one row for {repeated!r}. Keep one.")
    # The lines hold the whole text. A title in the table is that of a sitting or an interview.
    clashing = [name for name in frame if normalize_name(name) in ("id", "text", "title")]
    frame = frame.drop(columns=column).rename(columns={n: f"{n} in table" for n in clashing})
    return dict(zip(keys[column], frame.to_dict("index").values(), strict=True))
