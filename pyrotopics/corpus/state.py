"""A corpus as plain data, for saving. Saved fits hold this layout, so it can only be added to."""

import copy
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from pyrotopics.checks import check_count
from pyrotopics.corpus.data import CorpusData
from pyrotopics.corpus.links import References
from pyrotopics.corpus.text.preprocessing import Preprocessing
from pyrotopics.corpus.text.segmenters import PACKAGES
from pyrotopics.corpus.time.timeline import Timeline
from pyrotopics.corpus.time.times import TIMESTAMP, UNITS, Times
from pyrotopics.corpus.values import as_text, is_missing, strings

# A file cannot vouch for the model that it names.
_UNSAVED: dict[str, Any] = {"vector_model_is_named": False}


def to_state(corpus: CorpusData) -> dict[str, Any]:
    """Timestamps are seconds since 1970. What a corpus lacks is None."""
    counts, dates, references = corpus.counts, corpus.dates, corpus.references
    documents = {name: _column(values) for name, values in corpus.strings.items()}
    return {
        "counts": {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr},
        "vocabulary": list(corpus.vocabulary),
        "documents": pd.DataFrame({"id": corpus.ids, **documents}),
        "times": dates
        and {"seconds": dates.timestamps.view(np.int64), "precision": dates.precision},
        "timeline": _timeline_state(corpus.timeline),
        "metadata": _metadata_state(corpus.metadata),
        "dropped": _storable(corpus.dropped),
        "references": references and _references_state(references),
        "preprocessing": _preprocessing_state(corpus.preprocessing),
        "source": copy.deepcopy(corpus.source),
        "document_vectors": corpus.document_vectors,
        "text_hashes": corpus.text_hashes,
        "offsets": corpus.offsets,
    }


def from_state(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of the corpus."""
    documents, times, references = state["documents"], state["times"], state["references"]
    ids, vocabulary = documents["id"].tolist(), list(state["vocabulary"])
    parts = tuple(np.array(state["counts"][name]) for name in ("data", "indices", "indptr"))
    counts = sparse.csr_matrix(parts, (len(ids), len(vocabulary)))
    counts.check_format(full_check=True)  # compiled samplers trust these indices
    offsets = state.get("offsets")
    if offsets is not None and (offsets.shape != (len(ids), 2) or offsets.dtype.kind != "i"):
        raise ValueError("its passages have not one start and end each")
    return {
        "counts": counts,
        "vocabulary": vocabulary,
        "ids": ids,
        "strings": {name: strings(documents[name]) for name in documents if name != "id"},
        "dates": times and Times(times["seconds"].astype(TIMESTAMP), np.array(times["precision"])),
        "timeline": _timeline(state["timeline"]),
        "metadata": _metadata(state["metadata"], ids),
        "dropped": state["dropped"].copy(),
        "references": references and _references(references),
        "preprocessing": _preprocessing(state["preprocessing"]),
        "source": copy.deepcopy(state["source"]),
        "document_vectors": state["document_vectors"],
        "text_hashes": state.get("text_hashes"),
        "offsets": offsets,
    }


def _column(values: pa.Array) -> pd.api.extensions.ExtensionArray:
    return pd.arrays.ArrowStringArray(values)


def _timeline_state(timeline: Timeline) -> dict[str, Any]:
    return {
        "edges": timeline.edges.view(np.int64),
        "labels": list(timeline.labels),
        "partial": list(timeline.partial),
        "step_unit": UNITS[timeline.step[0]],
        "step_size": timeline.step[1],
    }


def _timeline(state: dict[str, Any]) -> Timeline:
    step = (UNITS.index(state["step_unit"]), state["step_size"])
    edges = state["edges"].astype(TIMESTAMP)
    return Timeline(edges, list(state["labels"]), list(state["partial"]), step)


def _metadata_state(metadata: pd.DataFrame) -> dict[str, Any]:
    """The column names are stored separately, because Parquet needs distinct strings.

    So are categories, of which Parquet gives back only those that are text.
    """
    names = [name if type(name) in (str, int) else str(name) for name in metadata.columns.tolist()]
    table = metadata.set_axis([str(number) for number in range(len(names))], axis="columns")
    categories = {}
    for key, column in table.select_dtypes("category").items():
        levels = _storable(pd.DataFrame({"level": column.cat.categories}))
        categories[key] = {"levels": levels, "ordered": bool(column.cat.ordered)}
        table[key] = column.cat.codes
    return {"names": names, "table": _storable(table) if names else None, "categories": categories}


def _metadata(state: dict[str, Any], ids: list[Any]) -> pd.DataFrame:
    index = pd.Index(ids, name="id")
    if state["table"] is None:
        return pd.DataFrame(index=index)
    table = state["table"].copy()
    for key, saved in state.get("categories", {}).items():
        levels = saved["levels"]["level"].rename(None)
        table[key] = pd.Categorical.from_codes(table[key], levels, ordered=saved["ordered"])
    return table.set_axis(state["names"], axis="columns").set_axis(index)


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """The table with text in place of each column that Parquet cannot hold and give back."""
    table = table.reset_index(drop=True)
    for name in table:
        try:
            pq.ParquetFile(pa.BufferReader(table[[name]].to_parquet())).read().to_pandas()
        except (pa.ArrowException, TypeError, ValueError, OverflowError):
            table[name] = [None if is_missing(cell) else _printable(cell) for cell in table[name]]
    return table


def _printable(cell: Any) -> str:
    text = repr(cell) if isinstance(cell, bytes) else as_text(cell)
    return text.encode(errors="replace").decode()


def _references_state(references: References) -> dict[str, Any]:
    keys = pd.DataFrame({"key": _column(references.keys)})
    return {"offsets": references.offsets, "codes": references.codes, "keys": keys}


def _references(state: dict[str, Any]) -> References:
    keys = strings(state["keys"]["key"])
    offsets, codes = np.array(state["offsets"]), np.array(state["codes"])
    layout = sparse.csr_matrix((codes, codes, offsets), (len(offsets) - 1, len(keys)))
    layout.check_format(full_check=True)
    return References(offsets, codes, keys)


def _preprocessing_state(preprocessing: Preprocessing) -> dict[str, Any]:
    saved = {name: value for name, value in vars(preprocessing).items() if name not in _UNSAVED}
    return saved | {
        "tokenizer": None if callable(preprocessing.tokenizer) else preprocessing.tokenizer,
        "repeated": dict(preprocessing.repeated),
        "forms": dict(preprocessing.forms),
        "stop_words": sorted(preprocessing.stop_words),
        "common_words": sorted(preprocessing.common_words),
        "phrases": [list(phrase) for phrase in preprocessing.phrases],
    }


def _preprocessing(state: dict[str, Any]) -> Preprocessing:
    converted: dict[str, Any] = {
        "stop_words": frozenset(state["stop_words"]),
        "common_words": frozenset(state["common_words"]),
        "phrases": tuple(map(tuple, state["phrases"])),
    }
    if state.get("tokenizer") not in (None, *PACKAGES):
        raise ValueError("it names a tokenizer that there is not")
    if (size := state.get("passage_words")) is not None:
        check_count("The saved passage_words", size)
    return Preprocessing(**state | converted | _UNSAVED)
