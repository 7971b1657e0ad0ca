"""Recognising a publication by its DOI or its title: in another database, and in a reference."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyrotopics.corpus.building.records import SAME_DOI, SAME_TITLE, Records
from pyrotopics.corpus.links import as_keys, canonical
from pyrotopics.corpus.time.times import years_of
from pyrotopics.corpus.values import strings

MIN_TITLE_BYTES = 15
"""A title with fewer letters, such as "Introduction", does not identify a work."""
MAX_AUTHOR_BYTES = 30
"""A longer part of a reference is its title, and what follows is the name of a journal or book."""

_KEYS_AT_ONCE = 50_000
_YEAR = re.compile(r"\b[12]\d{3}(?!\d)")


def merge_same_works(records: Records, about: pd.DataFrame) -> None:
    """Keep one record of each work, preferably one with an abstract, and give it all the links.

    For each record, `about` has its `origin` (a number for its database or file), `is_export`
    and `has_body`.
    """
    if not about["is_export"].any() and about["origin"].nunique() < 2:
        return
    dois = canonical(records.strings.get("doi", strings([""] * len(about))))
    titles = pc.replace_substring(_segments(records.strings["title"]), "|", "")
    works = about.assign(
        row=about.index,
        doi=_codes(dois, pc.starts_with(dois, "10.")),
        title=_codes(titles, pc.greater(pc.binary_length(titles), 0)),
        is_long=np.asarray(pc.binary_length(titles)) >= MIN_TITLE_BYTES,
        year=0 if records.times is None else years_of(records.times.timestamps),
    )[records.kept].sort_values("has_body", ascending=False, kind="stable")
    original = np.arange(len(about))

    # The chapters of a book may share its DOI, and the rows of a table may be parts of one paper.
    by_doi = works.groupby(["origin", "doi"])["title"]
    is_shared = (
        np.where(works["is_export"], by_doi.transform("nunique"), by_doi.transform("size")) > 1
    )
    same = works[works["doi"].notna() & ~works["doi"].isin(works["doi"][is_shared])]
    original[same["row"]] = same.groupby("doi")["row"].transform("first")
    records.drop(original != np.arange(len(about)), SAME_DOI)

    same = works[works["is_long"] & records.kept[works["row"]]]
    same = same[~same.duplicated(["origin", "title", "year"], keep=False)]
    by_title = same.groupby(["title", "year"])
    agree = by_title["is_export"].transform("any") & (by_title["doi"].transform("nunique") < 2)
    original[same["row"][agree]] = by_title["row"].transform("first")[agree]
    records.drop(original != np.arange(len(about)), SAME_TITLE)

    merged = np.flatnonzero(original != np.arange(len(about)))
    if records.references is not None and len(merged):
        original, ids = original[original], canonical(as_keys(records.ids))
        references = records.references.move(original)
        for names in (ids, dois):
            found = pc.index_in(
                references.keys, pc.if_else(pc.equal(names, ""), None, names).take(merged)
            )
            references = references.with_keys(ids.take(original[merged]).take(found))
        records.references = references


def _codes(values: pa.Array, valid: pa.Array) -> np.ndarray:
    """A number for each distinct value, and NaN where it is not `valid`."""
    codes = pc.if_else(valid, values, None).dictionary_encode().indices
    return codes.to_numpy(zero_copy_only=False)


def match_references(records: Records) -> None:
    """Replace each reference that describes one of the records, without a DOI, by its id."""
    if records.references is None or records.times is None:
        return
    keys = records.references.keys
    is_prose = pc.match_substring(keys, " ")
    if not pc.any(is_prose).as_py():
        return
    years, kept = years_of(records.times.timestamps), np.flatnonzero(records.kept)
    rows = np.full(len(keys), -1)
    for key, row in _match_titles(keys, records.strings["title"].take(kept), years[kept]):
        rows[key] = kept[row]
    found = pa.array(rows, mask=rows < 0)
    if records.metadata is not None and {"J9", "VL", "BP"} <= set(records.metadata):
        found = pc.coalesce(
            found, pa.array(kept).take(_match_pages(keys, records.metadata.iloc[kept], years[kept]))
        )
    records.references = records.references.with_keys(canonical(as_keys(records.ids)).take(found))


def _match_titles(keys: pa.Array, titles: pa.Array, years: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each reference that holds exactly one record's whole title and year, with that record."""
    works, beginnings = defaultdict(list), set()
    for row, title in enumerate(_segments(titles).to_pylist()):
        if len((letters := title.replace("|", "")).encode()) >= MIN_TITLE_BYTES:
            works[letters, str(years[row])].append(row)
            beginnings.add(title.strip("|").partition("|")[0])
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        # Arrow finds the parts with which a title begins, so that Python sees few references.
        parts = pc.split_pattern(_segments(keys[start : start + _KEYS_AT_ONCE], False), "|")
        hits = pc.list_parent_indices(parts).filter(
            pc.is_in(parts.values, strings(list(beginnings)))
        )
        for hit in hits.unique().to_pylist():
            stated = set(_YEAR.findall(keys[start + hit].as_py()))
            spans = _possible_titles([part for part in parts[hit].as_py() if part])
            found = {span: works[span, y] for span in spans for y in stated if (span, y) in works}
            if found and len(rows := found[max(found, key=len)]) == 1:
                yield start + hit, rows[0]


def _possible_titles(parts: list[str]) -> Iterator[str]:
    """The runs of up to ten parts that can follow the authors."""
    for first, part in enumerate(parts):
        yield from accumulate(parts[first : first + 10])
        if len(part.encode()) > MAX_AUTHOR_BYTES:
            return


def _segments(texts: pa.Array, is_title: bool = True) -> pa.Array:
    """Only the letters and digits, in lower case, with "|" where a title could start or end."""
    if is_title:  # Scopus adds the title in its first language: "The oak; [Die Eiche]"
        texts = pc.replace_substring_regex(texts, r"(.)\[[^\[\]]*\]\s*$", r"\1")
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    texts = pc.replace_substring_regex(texts, r'[,.?!()\[\]"“”]+', "|")
    return pc.replace_substring_regex(texts, r"[^\pL\pN|]+", "")


def _match_pages(keys: pa.Array, works: pd.DataFrame, years: np.ndarray) -> pa.Array:
    """Web of Science cites without a title, as in "Roe A, 2000, J ECOL, V88, P7"."""
    journal, volume, page = (works[name].astype("string") for name in ("J9", "VL", "BP"))
    places = years.astype(str).astype(object) + ", " + journal + ", V" + volume + ", P" + page
    places = strings(places.str.upper().mask(places.duplicated(keep=False)))
    cited = pc.extract_regex(pc.utf8_upper(keys), r", (?P<place>\d{4}, [^,]+, V[^,]+, P\w+)")
    return pc.index_in(pc.struct_field(cited, "place"), places, skip_nulls=True)
