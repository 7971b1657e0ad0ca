"""How much each document counts in an estimate."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus import Corpus
from pyrotopics.messages import counted, option

_EMPTY_TEXT = 1e-9  # the weight of a text that has a vector and no token


def document_weights(corpus: Corpus, weight: Any, notes: list[str]) -> np.ndarray:
    """The weights that `weight=` stands for. A missing one is zero, and gets a note."""
    if isinstance(weight, str) and weight == "documents":
        return np.ones(len(corpus))
    if isinstance(weight, str) and weight == "tokens":
        return np.maximum(corpus.lengths, _EMPTY_TEXT)
    weights = _sampling_weights(corpus, weight)
    if missing := int(np.isnan(weights).sum()):
        notes.append(f"Left out {counted(missing, 'document')} whose weight is missing.")
    weights = np.nan_to_num(weights)
    return weights / weights[weights > 0].mean()


def weight_name(weight: Any) -> Hashable:
    """What a table's column `weight` says."""
    return "given" if np.ndim(weight) else weight


def _sampling_weights(corpus: Corpus, weight: Any) -> np.ndarray:
    subject = "The weights"
    if not np.ndim(weight):
        subject = f"The weights in {option('weight', weight)}"
        if weight not in corpus.metadata:
            columns = ", ".join(map(repr, corpus.metadata.columns)) or "none"
            raise ValueError(
                f"{option('weight', weight)} must be 'documents', 'tokens' or a column of the "
                f"corpus's metadata, which has {columns}."
            )
        weight = corpus.metadata[weight]
    elif isinstance(weight, pd.Series) and set(weight.index) >= set(corpus.ids):
        weight = weight.reindex(corpus.metadata.index)
    values = pd.Series(weight).infer_objects()
    if not pd.api.types.is_numeric_dtype(values) or len(values) != len(corpus):
        raise ValueError(f"{subject} must be numbers, one for each document.")
    weights = values.to_numpy(float, na_value=np.nan)
    if (weights < 0).any() or np.isinf(weights).any() or not (weights > 0).any():
        raise ValueError(f"{subject} may not be negative or infinite, nor all zero.")
    return weights
