"""References between documents, matched by id or DOI."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyrotopics.corpus.values import (
    LISTS,
    NOT_AVAILABLE,
    as_text,
    is_missing,
    parse_literal,
    strings,
)

_DOI = r'(?P<doi>10\.\d{4,9}/\S*[^\s.,;)\]"])'
_SEPARATOR = re.compile(r"(?<!\.CO)(?<!\.co);|[|\n]")  # some DOIs end like "3.0.CO;2-K"
# A list, tuple or set as Python, R, numpy or a database prints it.
_PRINTED_LIST = re.compile(
    r"""(?:[\[{]|c?\()\s*+(['"].*|[-\d\s.,]*|(?:[^\s,]++, ?)*[^\s,]+)[\])}]""", re.DOTALL
)
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,]+)""")
_PLAIN_KEY = re.compile(r"\d+,?|(?:10\.\d{4,9}/|https?://)\S+")
_NOT_AVAILABLE = re.compile(NOT_AVAILABLE)
# Where a reference that is a mapping names its work, as in Semantic Scholar and Crossref.
_KEY_FIELDS = ("id", "paperId", "paper_id", "doi", "DOI", "unstructured")


@dataclass(frozen=True, eq=False)
class References:
    """What each document cites, in or outside its corpus, laid out like a sparse matrix.

    Document `row` cites `keys[codes[offsets[row] : offsets[row + 1]]]`.
    """

    offsets: np.ndarray
    codes: np.ndarray
    keys: pa.Array

    def take(self, rows: np.ndarray, keep: Any = True) -> "References":
        """The references of these rows; none where `keep` is false."""
        starts = self.offsets[rows]
        sizes = (self.offsets[rows + 1] - starts) * keep
        offsets = np.r_[0, np.cumsum(sizes)]
        positions = np.repeat(starts - offsets[:-1], sizes)
        positions += np.arange(offsets[-1])
        return References(offsets, self.codes[positions], self.keys)

    def move(self, targets: np.ndarray) -> "References":
        """The references with those of each row given to the row `targets[row]`."""
        citing = np.repeat(targets, np.diff(self.offsets))
        offsets = np.r_[0, np.cumsum(np.bincount(citing, minlength=len(targets)))]
        return References(offsets, self.codes[np.argsort(citing, kind="stable")], self.keys)

    def with_keys(self, keys: pa.Array) -> "References":
        """The references with new keys, of which those that are null stay as they were."""
        return References(self.offsets, self.codes, pc.coalesce(keys, self.keys))

    def match(self, names: Sequence[pa.Array]) -> tuple[np.ndarray, np.ndarray]:
        """Citing and cited row of every reference; the second is -1 where nothing matches.

        Each array in `names` has one way to name every document. Earlier arrays win.
        """
        rows = np.full(len(self.keys), -1, np.int32)
        for column in reversed(names):
            found = pc.index_in(self.keys, canonical(column)).fill_null(-1).to_numpy()
            rows = np.where(found < 0, rows, found)
        rows[pc.equal(self.keys, "").to_numpy(zero_copy_only=False)] = -1
        citing = np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), np.diff(self.offsets))
        return citing, rows[self.codes]


def parse_references(cells: Iterable[Any]) -> References:
    """References from one cell for each document: a list, or a string with separators."""
    lists = [cell if isinstance(cell, LISTS) else _split(cell) for cell in cells]
    offsets = np.r_[0, np.cumsum(np.fromiter(map(len, lists), np.int64, len(lists)))]
    encoded = as_keys(list(chain.from_iterable(lists))).dictionary_encode()
    return References(offsets, encoded.indices.to_numpy(), canonical(encoded.dictionary))


def join_references(parts: Sequence[References]) -> References:
    """The references of several batches of documents, one after the other."""
    if len(parts) == 1:
        return parts[0]
    encoded = pa.concat_arrays([part.keys for part in parts]).dictionary_encode()
    renumbered = np.split(encoded.indices.to_numpy(), np.cumsum([len(p.keys) for p in parts]))
    codes = [new[part.codes] for new, part in zip(renumbered, parts, strict=False)]
    sizes = np.concatenate([np.diff(part.offsets) for part in parts])
    return References(np.r_[0, np.cumsum(sizes)], np.concatenate(codes), encoded.dictionary)


def as_keys(values: list[Any]) -> pa.Array:
    """Ids of any type as strings, so that 7, 7.0 and "7" are one."""
    try:
        return strings(values).fill_null("")
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return strings([_key(value) for value in values])


def _key(value: Any) -> str:
    if isinstance(value, int):
        return str(value)
    if isinstance(value, dict):
        work = value.get("citedPaper") or value
        key = next(filter(None, (as_text(work.get(name)) for name in _KEY_FIELDS)), "")
        title = work.get("title") or work.get("article-title")
        return key or f"{as_text(title)} ({as_text(work.get('year'))})"
    return as_text(value)


def _split(cell: Any) -> list[Any]:
    if not isinstance(cell, str):
        is_list = np.iterable(cell) and not isinstance(cell, dict)
        return list(cell) if is_list else [] if is_missing(cell) else [cell]
    cell = cell.strip()
    if _NOT_AVAILABLE.fullmatch(cell):
        return []
    if cell.startswith("[{"):
        with suppress(ValueError):
            return list(parse_literal(cell))
    if printed := _PRINTED_LIST.fullmatch(cell):
        return ["".join(groups) for groups in _LIST_ITEM.findall(printed[1])]
    parts = _SEPARATOR.split(cell)
    if len(parts) == 1 and (
        " " not in cell.replace(", ", ",") or all(map(_PLAIN_KEY.fullmatch, cell.split()))
    ):
        parts = cell.replace(",", " ").split()
    return [part for part in parts if part.strip()]


def canonical(keys: pa.Array) -> pa.Array:
    """One spelling of each key: the bare lower-case DOI if it holds one, and no OpenAlex prefix."""
    keys = pc.utf8_trim_whitespace(keys)
    if pc.any(pc.ends_with(keys, ".0")).as_py():
        keys = pc.replace_substring_regex(keys, r"^(\d+)\.0$", r"\1")
    if not pc.any(pc.match_substring(keys, "/")).as_py():
        return keys
    lowered = pc.replace_substring(pc.utf8_lower(keys), "%2f", "/")
    dois = pc.struct_field(pc.extract_regex(lowered, _DOI), "doi")
    return pc.coalesce(dois, pc.replace_substring(keys, "https://openalex.org/", ""))


def bare_doi(cell: str) -> str:
    """The DOI in a cell, without "https://doi.org/" or the like, or "" if it holds none."""
    found = re.search(_DOI, unquote(cell))
    return found["doi"] if found else ""


def distinct_pairs(citing: np.ndarray, cited: np.ndarray) -> np.ndarray:
    """(L, 2): each pair once, in order."""
    pairs = citing.astype(np.int64) << 32
    pairs |= cited
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF])
