"""A corpus with more metadata."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus.building.columns import TABLE, normalize_name
from pyrotopics.corpus.corpus import Corpus
from pyrotopics.corpus.dtypes import concatenated, take, with_dtypes, with_dtypes_of
from pyrotopics.corpus.links import as_keys
from pyrotopics.messages import counted, some, warn


def with_metadata(corpus: Corpus, frame: Any, on: Hashable | None) -> Corpus:
    """The corpus with the columns of `frame`, joined by id or by the column `on`."""
    frame = pd.DataFrame(frame) if isinstance(frame, Mapping | pd.Series) else frame
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"The metadata must be a DataFrame, not a {type(frame).__name__}.")
    name = _id_column(corpus, frame) if on is None else on
    frame = _indexed_by(frame, name, is_needed=on is not None)
    keys = text_keys(frame.index.tolist())
    frame, keys = frame[keys != ""], keys[keys != ""]
    if keys.has_duplicates:
        repeated = some([repr(key) for key in keys[keys.duplicated()].unique()])
        raise ValueError(f"The table has several rows for {repeated}. Keep one for each {name}.")

    metadata = corpus.metadata.copy()
    own = metadata[name].tolist() if name in metadata else _ids(corpus, keys)
    if on not in (None, "id", *metadata) and not _holds_ids(corpus, on, keys):
        raise ValueError(
            f"on={on!r} neither holds the documents' ids nor is a column of the corpus's metadata, "
            f"which has {some(list(metadata), 20) or 'none'}."
        )
    rows = _rows(keys, own, name)
    for column, values in with_dtypes_of(with_dtypes(frame), metadata).items():
        values = take(values, rows)
        values = _filled(metadata[column], values) if column in metadata else values
        metadata[column] = values.set_axis(metadata.index)
    return replace(corpus, metadata=metadata)


def text_keys(values: list[Any]) -> pd.Index:
    """As text, so that 7, 7.0 and "7" are one."""
    return pd.Index(as_keys(values).to_pandas()).str.strip()


def _id_column(corpus: Corpus, frame: pd.DataFrame) -> Hashable:
    """The name of the table's column of ids. If it has no such column, its index holds them.

    An index of plain integers may be mere row numbers, so it is taken only if no column can be the
    key instead.
    """
    columns = {normalize_name(name): name for name in frame}
    own = normalize_name(corpus.source.get("columns", {}).get("id", "id"))
    if found := [columns[name] for name in (own, "id") if name in columns]:
        return found[0]
    if frame.index.name is not None or frame.index.dtype.kind != "i":
        return "id"
    usual = [columns[name] for name in TABLE.id.split() if name in columns]
    for name in frame:
        if _is_other_key(corpus, frame[name], is_usual=name in usual):
            raise ValueError(
                f"The table's index may be mere row numbers, and its column {name!r} looks like "
                f"the key. Pass on={name!r} to join by it. If the index does hold the documents' "
                "ids, pass table.rename_axis('id')."
            )
    return "id"


def _is_other_key(corpus: Corpus, column: pd.Series, is_usual: bool) -> bool:
    """Whether a column tells the documents apart, and pairs them with other rows than its index."""
    keys = text_keys(column.tolist())
    is_shared = column.name in corpus.metadata
    own = text_keys(corpus.metadata[column.name].tolist() if is_shared else _ids(corpus, keys))
    by_index = pd.Series(own, _ids(corpus, text_keys(column.index.tolist())))
    by_index = by_index[~by_index.index.duplicated() & (by_index != "")].reindex(column.index)
    if not (by_index.notna() & (keys != "") & (by_index != keys)).any():
        return False
    filled = keys[keys != ""]
    return filled.is_unique and (is_usual or filled.isin(own).mean() > 0.5)


def _holds_ids(corpus: Corpus, name: Hashable, keys: pd.Index) -> bool:
    """By its name or its values. Small numbers, such as districts, match a few ids by chance."""
    names = [*TABLE.id.split(), normalize_name(corpus.source.get("columns", {}).get("id", "id"))]
    return normalize_name(name) in names or text_keys(_ids(corpus, keys)).isin(keys).mean() > 0.5


def _indexed_by(frame: pd.DataFrame, name: Hashable, is_needed: bool) -> pd.DataFrame:
    alike = [column for column in frame if str(column).casefold() == str(name).casefold()]
    if name in frame.columns or len(alike) == 1:
        return frame.set_index(name if name in frame.columns else alike[0])
    if is_needed and name != frame.index.name:
        raise ValueError(
            f"on={name!r} is not a column of the table, which has {some([*frame], 20)}."
        )
    return frame


def _ids(corpus: Corpus, keys: pd.Index) -> list[Any]:
    """The documents' ids or, if the keys name no passage, the ids of the texts that were cut."""
    if "parent" in corpus.strings and not text_keys(corpus.ids).isin(keys).any():
        return corpus.metadata["parent"].tolist()
    return corpus.ids


def _rows(keys: pd.Index, own: list[Any], name: Hashable) -> np.ndarray:
    """The place in `keys` of each document's own key, or -1."""
    rows = keys.get_indexer(text_keys(own))
    if (rows >= 0).all():
        return rows
    unmatched = some([repr(v) for v in dict.fromkeys(own[row] for row in np.flatnonzero(rows < 0))])
    if (rows < 0).all():
        raise ValueError(
            f"The table has no row for any document's {name}, such as {unmatched}. With on=, name "
            "a column that holds the documents' ids, or one that the corpus's metadata has too."
        )
    documents = counted(int((rows < 0).sum()), "document")
    warn(f"The table has no row for {unmatched}, so {documents} get no values from it.")
    return rows


def _filled(old: pd.Series, new: pd.Series) -> pd.Series:
    """A column that is there already can only have its gaps filled."""
    is_known, rows = old.notna().to_numpy(), np.arange(len(old))
    both = is_known & new.notna().to_numpy()
    if not text_keys(old[both].tolist()).equals(text_keys(new[both].tolist())):
        raise ValueError(
            f"The metadata has {old.name!r} already, with other values. Rename that column."
        )
    return take(concatenated(old, new), np.where(is_known, rows, rows + len(old)))
