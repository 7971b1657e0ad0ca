"""A corpus with more metadata."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus.corpus import Corpus
from pyrotopics.corpus.links import as_keys
from pyrotopics.corpus.values import as_storable
from pyrotopics.messages import counted, some, warn


def with_metadata(corpus: Corpus, frame: Any, on: Hashable | None) -> Corpus:
    """The corpus with the columns of `frame`, joined by id or by the column `on`."""
    frame = pd.DataFrame(frame) if isinstance(frame, Mapping | pd.Series) else frame
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"The metadata must be a DataFrame, not a {type(frame).__name__}.")
    name = "id" if on is None else on
    alike = [column for column in frame if str(column).casefold() == str(name).casefold()]
    if name not in frame.columns and len(alike) == 1:
        frame = frame.rename(columns={alike[0]: name})
    if name in frame.columns:
        frame = frame.set_index(name)
    elif on is not None and on != frame.index.name:
        raise ValueError(f"on={on!r} is not a column of the table, which has {some([*frame], 20)}.")
    if name != "id" and name not in corpus.metadata:
        columns = some(list(corpus.metadata), 20) or "none"
        raise ValueError(
            f"on={on!r} is not a column of the corpus's metadata, which has {columns}."
        )
    keys = text_keys(frame.index.tolist())
    frame, keys = frame[keys != ""], keys[keys != ""]
    if keys.has_duplicates:
        repeated = some([repr(key) for key in keys[keys.duplicated()].unique()])
        raise ValueError(f"The table has several rows for {repeated}. Keep one for each {name}.")

    own = corpus.metadata[name].tolist() if name in corpus.metadata else corpus.ids
    rows = keys.get_indexer(text_keys(own))
    if on is None and "parent" in corpus.strings and (rows < 0).all():
        own = corpus.metadata["parent"].tolist()
        rows = keys.get_indexer(text_keys(own))
    if (rows < 0).any():
        unmatched = some(
            [repr(v) for v in dict.fromkeys(own[row] for row in np.flatnonzero(rows < 0))]
        )
        if (rows < 0).all():
            raise ValueError(
                f"The table has no row for any document's {name}, such as {unmatched}."
            )
        documents = counted(int((rows < 0).sum()), "document")
        warn(f"The table has no row for {unmatched}, so {documents} get no values from it.")
    added = frame.reset_index(drop=True).reindex(rows).set_axis(corpus.metadata.index)
    metadata = corpus.metadata.copy()
    for column, values in storable_table(added).items():
        metadata[column] = _filled(metadata[column], values) if column in metadata else values
    return replace(corpus, metadata=metadata)


def _filled(old: pd.Series, new: pd.Series) -> pd.Series:
    """A column that is there already can only have its gaps filled."""
    both = old.notna() & new.notna()
    if not text_keys(old[both].tolist()).equals(text_keys(new[both].tolist())):
        raise ValueError(
            f"The metadata has {old.name!r} already, with other values. Rename that column."
        )
    return as_storable(old.astype(object).where(old.notna(), new.astype(object)).infer_objects())


def text_keys(values: list[Any]) -> pd.Index:
    """As text, so that 7, 7.0 and "7" are one."""
    return pd.Index(as_keys(values).to_pandas()).str.strip()


def storable_table(table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy()
    for place in range(table.shape[1]):
        table.isetitem(place, as_storable(table.iloc[:, place]))
    return table
