"""Abstracts that OpenAlex gives as an inverted index: each word with its positions."""

import re
from typing import Any

import pandas as pd

from pyrotopics.corpus.values import LISTS, NOT_AVAILABLE, is_missing, parse_literal

INVERTED_ABSTRACT = "abstract_inverted_index"


def with_plain_abstracts(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with a column `abstract` in place of its inverted indexes, if it has any."""
    names = [name for name in frame if str(name).partition(".")[0] == INVERTED_ABSTRACT]
    if not names:
        return frame
    if names == [INVERTED_ABSTRACT]:
        indexes = frame[INVERTED_ABSTRACT]
    else:  # pandas.json_normalize makes a column of every word
        words = [name.partition(".")[2] for name in names]
        indexes = (zip(words, row, strict=True) for row in frame[names].to_numpy(object))
    given = frame["abstract"] if "abstract" in frame else [None] * len(frame)
    pairs = zip(given, indexes, strict=True)
    abstracts = [as_abstract(index) if is_missing(text) else text for text, index in pairs]
    return frame.drop(columns=names).assign(abstract=abstracts)


def as_abstract(index: Any) -> str:
    """The text of an index that is a mapping, a list of pairs, or either of them as a string."""
    try:
        if isinstance(index, str):
            index = None if re.fullmatch(NOT_AVAILABLE, index.strip()) else parse_literal(index)
        index = {} if is_missing(index) else dict(index)
        pairs = index.get("InvertedIndex", index).items()
        words = sorted((int(n), word) for word, at in pairs if isinstance(at, LISTS) for n in at)
    except (TypeError, ValueError):
        raise ValueError(
            f"{INVERTED_ABSTRACT} must be JSON that maps each word to its places, but one is "
            f"{str(index)[:60]!r}. Export the records again."
        ) from None
    return " ".join(word for _, word in words)
