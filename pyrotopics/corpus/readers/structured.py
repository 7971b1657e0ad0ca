"""Files of records with named fields: JSON, JSON lines, and Web of Science's tagged text."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from pyrotopics.corpus.columns import TABLE, ColumnOptions, count_known_names, normalize_name
from pyrotopics.corpus.readers.files import File
from pyrotopics.corpus.readers.rows import CHUNK_CHARACTERS
from pyrotopics.corpus.values import warn

Record = dict[str, Any]

JSON = {".json", ".jsonl", ".ndjson"}
INVERTED_ABSTRACT = "abstract_inverted_index"

_TAG = re.compile(r"([A-Z][A-Z0-9])(?:\s(.*))?")
_ONE_ITEM_A_LINE = {"AU", "AF", "BA", "BE", "BF", "CA", "GP", "C1", "CR"}


def as_frames(records: Iterable[Record]) -> Iterator[pd.DataFrame]:
    """Chunks of a table. Each has all the fields that were seen so far."""
    names: dict[str, Any] = {}
    chunk: list[Record] = []
    size = 0
    for record in records:
        names.update(record)
        chunk.append(record)
        size += sum(50 + len(value) if isinstance(value, str) else 100 for value in record.values())
        if size >= CHUNK_CHARACTERS:
            yield pd.DataFrame(chunk, columns=list(names), dtype=object)
            chunk, size = [], 0
    if chunk:
        yield pd.DataFrame(chunk, columns=list(names), dtype=object)


def is_json(file: File) -> bool:
    return file.suffix in JSON or bool(re.match(r'\[?\s*\{\s*(?:"|$)|\[$', file.first_line))


def read_json(file: File, choices: ColumnOptions) -> Iterator[Record]:
    """The records in a list, an API page or a table that pandas wrote, or in one such a line."""
    by_line = (
        re.fullmatch(r"\{.*", file.first_line) and sum(line[:1] == "{" for line in file.head) > 1
    )
    values: Iterable[Any]
    if by_line or (file.suffix in (".jsonl", ".ndjson") and file.first_line[0] != "["):
        lines = enumerate(file.lines())
        values = (_parse(line, file, skipped) for skipped, line in lines if line.strip())
    else:
        with file.text() as text:
            whole = _parse(text.read().lstrip("\ufeff"), file, 0)
        try:
            values = [_unwrap_table(whole, choices)]
        except (TypeError, ValueError) as error:
            raise file.damaged(error) from None
    for value in values:
        for record in _records(value):
            if not isinstance(record, dict):
                raise ValueError(
                    f"{file.name} holds {str(record)[:40]!r} where a record should be. Each "
                    'document must be an object such as {"text": "...", "year": 2015}.'
                )
            yield _flatten(record)


def _parse(text: str, file: File, lines_before: int) -> Any:
    try:
        return json.loads(text.rstrip(), strict=False)
    except json.JSONDecodeError as error:
        problem = f"line {lines_before + error.lineno}, column {error.colno}: {error.msg}"
    except RecursionError:
        problem = f"line {lines_before + 1}: nested too deeply"
    raise ValueError(
        f"{file.name} is not valid JSON at {problem}. Correct that, or export the file again if "
        "it was cut short. A file with a record on each line should end in .jsonl."
    )


def _unwrap_table(value: Any, choices: ColumnOptions) -> Any:
    """The records of a table that is stored by column, by id, or inside a wrapper."""
    if not isinstance(value, dict) or not value:
        return value
    parts = list(value.values())
    if {"columns", "data"} <= value.keys():
        return [dict(zip(value["columns"], row, strict=True)) for row in value["data"]]
    lists = [
        part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    if len(lists) == 1 and value.keys().isdisjoint({"text", "abstract", INVERTED_ABSTRACT}):
        return lists[0]
    nested = all(isinstance(part, dict) for part in parts)
    if nested and count_known_names(list(parts[0]), choices) > count_known_names(
        list(value), choices
    ):
        has_id = any(normalize_name(name) in TABLE.id.split() for name in parts[0])
        return parts if has_id else [{"id": key} | part for key, part in value.items()]
    if nested or all(isinstance(part, list) for part in parts):
        return pd.DataFrame(value, dtype=object).to_dict("records")
    return value


def _records(value: Any) -> Iterator[Any]:
    for item in value if isinstance(value, list) else [value]:
        is_page = (
            isinstance(item, dict) and "meta" in item and isinstance(item.get("results"), list)
        )
        yield from item["results"] if is_page else [item]


def _flatten(record: Record, prefix: str = "") -> Record:
    """Nested fields get names such as "source.name"."""
    flat = {}
    for name, value in record.items():
        if name == INVERTED_ABSTRACT:
            flat["abstract"] = record.get("abstract") or _abstract_from_index(value)
        elif isinstance(value, dict):
            flat.update(_flatten(value, f"{prefix}{name}."))
        else:
            flat.setdefault(prefix + name, value)
    return flat


def with_plain_abstracts(frame: pd.DataFrame) -> pd.DataFrame:
    """A table whose inverted abstracts are JSON strings, with the abstracts as text."""
    if INVERTED_ABSTRACT not in frame or "abstract" in frame:
        return frame
    abstracts = [_abstract_from_index(cell) for cell in frame[INVERTED_ABSTRACT]]
    return frame.drop(columns=INVERTED_ABSTRACT).assign(abstract=abstracts)


def _abstract_from_index(index: Any) -> str:
    """OpenAlex gives an abstract as the places at which each word stands."""
    try:
        index = json.loads(index) if isinstance(index, str) and index else index
        if not isinstance(index, dict):
            return ""
        words = sorted((int(place), word) for word, places in index.items() for place in places)
    except (TypeError, ValueError):
        raise ValueError(
            f"{INVERTED_ABSTRACT} must be JSON that maps each word to its places, but one is "
            f"{str(index)[:60]!r}. Export the records again."
        ) from None
    return " ".join(word for _, word in words)


def is_tagged(file: File) -> bool:
    return bool(re.match(r"FN \w.*(?:Science|Knowledge|Export)|PT [A-Z]$", file.first_line))


def read_tagged(file: File) -> Iterator[Record]:
    """Each field starts with a two-letter tag and goes on in indented lines. ER ends a record."""
    fields: dict[str, list[str]] = {}
    tag = ""
    for number, line in enumerate(file.lines(), 1):
        if not line.strip():
            continue
        if line[0].isspace() and tag in fields:
            fields[tag].append(line.strip())
            continue
        match = _TAG.fullmatch(line.strip())
        if not match or match[1] in fields:
            raise ValueError(
                f"Line {number} of {file.name}, {line.strip()[:40]!r}, does not start with a new "
                "tag of its record. A line or an ER before it may be lost: export the file again."
            )
        tag = match[1]
        if tag == "ER":
            yield _join_lines(fields)
            fields = {}
        elif tag not in ("FN", "VR", "EF"):
            fields[tag] = [(match[2] or "").strip()]
    if fields:
        yield _join_lines(fields)
    if tag != "EF":
        warn(f"{file.name} does not end with the tag EF, so it may have been cut short.")


def _join_lines(fields: dict[str, list[str]]) -> Record:
    return {t: ("; " if t in _ONE_ITEM_A_LINE else " ").join(lines) for t, lines in fields.items()}
