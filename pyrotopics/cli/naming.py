"""The small files in which users name topics: keywords before a fit, and labels after it."""

import csv
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pyrotopics.analysis.topics.words import topic_with_label
from pyrotopics.corpus.building.columns import normalize_name
from pyrotopics.corpus.readers.binary import SPREADSHEETS, load_sheets
from pyrotopics.corpus.readers.delimited import DELIMITERS
from pyrotopics.corpus.readers.files import File
from pyrotopics.corpus.readers.rows import Row
from pyrotopics.corpus.values import as_text

# The names in a header, as `normalize_name` gives them, with the likeliest first.
_TOPIC_NAMES = ("label", "name", "topicname", "theme", "category", "topic")
_KEYWORDS = (r"(key|seed)?(word|term|seed)s?\d*",)
_TOPICS = (r"topic(number|num|no|id)?", "number|no|id", "old(label|name)?")
_LABELS = ("new(label|name)?", "(topic)?labels?", "(topic)?names?", "title")


def read_keywords(name: str) -> dict[str, list[str]]:
    """Each topic's words, from rows of a name and its words. A name may have several rows."""
    keywords: dict[str, list[str]] = {}
    rows, _ = _rows(name, _keyword_delimiter)
    for line, topic, cells in _pairs(rows, _TOPIC_NAMES, _KEYWORDS, name):
        words = [w.strip(" '\"[]") for cell in cells for w in re.split(f"[{DELIMITERS}\n]", cell)]
        if not topic or not any(words):
            raise ValueError(
                f"Line {line} of {name} needs a topic's name and then its words, as in "
                "'trade: tariff, export'. Give each topic a row, and not a column."
            )
        keywords.setdefault(topic, []).extend(filter(None, words))
    # A lone entry such as "tariff export" is a list with spaces, and no phrase.
    return {topic: words if words[1:] else words[0].split() for topic, words in keywords.items()}


def read_labels(name: str, num_topics: int, known: list[str]) -> dict[int | str, str]:
    """The new label of each topic, which the file gives by number or by a `known` label."""
    from pyrotopics.analysis.quality.sheets import as_typed  # and with it pandas, which is slow

    labels: dict[int | str, str] = {}
    rows, delimiter = _rows(name, _delimiter)
    for line, topic, cells in _pairs(rows, _TOPICS, _LABELS, name):
        where = f"Line {line} of {name}"
        if not topic or not (cells or topic.isdecimal()):
            raise ValueError(f"{where} needs a topic and then its label, as in '3, parsing'.")
        key = _topic(as_typed(topic), num_topics, known, where)
        label = as_typed(f"{delimiter} ".join(filter(None, cells)))
        if label and labels.setdefault(key, label) != label:
            raise ValueError(f"{where} gives topic {topic} a second label. Keep one.")
    if not labels:
        raise ValueError(f"{name} gives no label. Write rows such as '3, parsing'.")
    return labels


def _topic(cell: str, num_topics: int, known: list[str], where: str) -> int | str:
    if number := re.fullmatch(r"(?i)(?:topic[ _]*|#)?(-?\d+)(?:\.0*)?", cell):
        if not 0 <= int(number[1]) < num_topics:
            raise ValueError(f"{where} names topic {cell}, but they are 0 to {num_topics - 1}.")
        return int(number[1])
    try:
        topic_with_label(cell, known)
    except ValueError as error:
        reason = error if known else f"{cell!r} is not the number of a topic."
        raise ValueError(f"{where}: {reason} A header must have 'topic' and 'label'.") from None
    return cell


def _pairs(
    rows: list[tuple[int, Row]], keys: tuple[str, ...], values: tuple[str, ...], name: str
) -> list[tuple[int, str, Row]]:
    """Each row's line, key and values: by the header if there is one, and else in that order."""
    header = list(map(normalize_name, rows[0][1])) if rows else []
    key, columns = _columns(header, keys)[:1], _columns(header, values)
    if key and columns:
        rows = rows[1:]
    else:
        key, columns, header = [0], [], ["first"]
    if not rows:
        raise ValueError(f"{name} is empty. It needs a row for each topic that it names.")
    pairs = []
    for line, row in rows:
        # Cells past the header continue its last column, as when a delimiter was not quoted.
        rest = row[len(header) :] if not columns or len(header) - 1 in columns else []
        cells = [row[column] for column in columns if column < len(row)] + rest
        pairs.append((line, "".join(row[key[0] : key[0] + 1]), cells))
    return pairs


def _columns(header: Row, patterns: tuple[str, ...]) -> list[int]:
    found = ([n for n, cell in enumerate(header) if re.fullmatch(p, cell)] for p in patterns)
    return next(filter(None, found), [])


def _rows(name: str, choose: Callable[[list[str]], str]) -> tuple[list[tuple[int, Row]], str]:
    """The rows that hold anything, with their line numbers, and what separated their cells."""
    file, delimiter = File(Path(name).expanduser(), name), ","
    if file.suffix in SPREADSHEETS:
        sheet = next(filter(None, load_sheets(file, None).values()), [])
        rows = list(enumerate(sheet, 1))
    elif (text := "".join(file.lines())).lstrip().startswith("{"):
        rows = list(enumerate(_json_rows(text, name), 1))
    else:
        lines = ["" if re.match(r"\s*(# |sep=.\s*$)", own) else own for own in text.split("\n")]
        delimiter = choose([line for line in lines if line.strip()])
        ended = (f"{line}\n" for line in lines)
        reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            rows = [(reader.line_num, row) for row in reader]
        except csv.Error as error:
            raise ValueError(
                f"{name} cannot be read at line {reader.line_num} ({error}). Check its quotes."
            ) from None
    stripped = [(line, [cell.strip() for cell in row]) for line, row in rows]
    return [(line, row) for line, row in stripped if any(row)], delimiter


def _delimiter(lines: list[str]) -> str:
    """The first that every line has. A colon goes before others, unless a number opens the file."""
    first = re.sub(r'"[^"]*"', "", lines[0]) if lines else ""
    found = sorted(set(f"{DELIMITERS}:") & set(first), key=first.index)
    common = [own for own in found if all(own in line for line in lines)]
    if ":" in common and not first.lstrip()[:1].isdecimal():
        return ":"
    return [*common, *found, ","][0]


def _keyword_delimiter(lines: list[str]) -> str:
    """The colon if it ends the name in any line, so that a line that lacks it is found."""
    delimiter = _delimiter(lines)
    header = [normalize_name(cell) for line in lines[:1] for cell in line.split(delimiter)]
    is_table = delimiter == "\t" or (_columns(header, _TOPIC_NAMES) and _columns(header, _KEYWORDS))
    has_colon = any(re.match(f'[^"{DELIMITERS}]*:', line) for line in lines)
    return ":" if has_colon and not is_table else delimiter


def _json_rows(text: str, name: str) -> list[Row]:
    try:
        mapping: Mapping[str, Any] = json.loads(text)
    except ValueError as error:
        raise ValueError(f"{name} starts like JSON, but is not: {error}.") from None
    lists = {key: own if isinstance(own, list) else [own] for key, own in mapping.items()}
    return [[key, *map(as_text, own)] for key, own in lists.items()]
