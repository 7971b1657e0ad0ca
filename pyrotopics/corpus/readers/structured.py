"""Records with named fields, as JSON and JSON lines hold them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from pyrotopics.corpus.building.columns import (
    TABLE,
    ColumnOptions,
    count_known_names,
    normalize_name,
    recognise,
)
from pyrotopics.corpus.readers.files import File
from pyrotopics.corpus.readers.rows import CHUNK_CHARACTERS
from pyrotopics.corpus.text.abstracts import INVERTED_ABSTRACT, as_abstract

Record = dict[str, Any]

JSON = {".json", ".jsonl", ".ndjson"}

# The fields in which the pages of web services wrap their records.
_WRAPPERS = (
    *("message", "response", "results", "resultList", "result", "items", "data", "docs", "hits"),
    *("children", "records", "articles", "works", "_source", "tweet"),
)
_TEXT_NAMES = frozenset(f"{TABLE.title} {TABLE.body} displayname selftext".split())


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
        for record in _records(value, choices):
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
    is_record = recognise(value) is not TABLE or {"text", "abstract"} & value.keys()
    if _wrapped(value, choices) is not None:
        return value
    if len(lists) == 1 and not is_record:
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


def _records(value: Any, choices: ColumnOptions) -> Iterator[Any]:
    """The records in a list or a page, however often they are wrapped."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and (content := _wrapped(item, choices)) is not None:
            yield from _records(content, choices)
        else:
            yield item


def _wrapped(value: Record, choices: ColumnOptions) -> Any:
    """What a wrapper holds, or None if this is a record itself, with a text, an id or a time."""
    wrappers = [name for name in _WRAPPERS if name in value and _holds_fields(value[name])]
    if not wrappers:
        return None
    columns = [*choices.named_texts(), choices.time, choices.id]
    named = {re.split(r"[.\[]", column)[0] for column in columns if isinstance(column, str)}
    others = {normalize_name(name) for name in value if name not in wrappers}
    has_text = others & (_TEXT_NAMES | set(map(normalize_name, named)))
    is_record = has_text or value.keys() & {*named, "id", "year", "date"}
    return None if is_record else value[wrappers[0]]


def _holds_fields(value: Any) -> bool:
    if isinstance(value, list):
        return not value or isinstance(value[0], dict)
    return isinstance(value, dict)


def _flatten(record: Record, prefix: str = "") -> Record:
    """Nested fields get names such as "source.name"."""
    flat = {}
    for name, value in record.items():
        if name == INVERTED_ABSTRACT:
            flat["abstract"] = record.get("abstract") or as_abstract(value)
        elif name == "media_metadata":  # Reddit's is keyed by ids, which would all become columns
            flat[prefix + name] = value and json.dumps(value)
        elif isinstance(value, dict):
            flat.update(_flatten(value, f"{prefix}{name}."))
        else:
            flat.setdefault(prefix + name, value)
    return flat
