"""A vector for each document: the user's own, or from a sentence-transformers model."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import platformdirs

from pyrotopics import archive
from pyrotopics.corpus.text.tokens import Document
from pyrotopics.corpus.values import check_length
from pyrotopics.messages import some

_TEXTS_IN_A_FILE = 2048


def model_name(values: Any) -> str | None:
    """The `document_vectors` argument, if it names a model or its folder."""
    return os.fspath(values) if isinstance(values, str | os.PathLike) else None


def as_vectors(values: Any, size: int) -> np.ndarray | None:
    """The `document_vectors` argument as float32 rows, one for each of `size` records."""
    if values is None:
        return None
    if model_name(values):
        raise ValueError("A model needs texts to give document vectors. Here, pass an array.")
    try:
        rows = values.tolist() if isinstance(values, pd.Series) else values
        vectors = np.array(rows.numpy(force=True) if hasattr(rows, "detach") else rows, np.float32)
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or vectors.shape[1] < 2:
        raise ValueError(
            "`document_vectors` must be an array with a row of two or more numbers for each "
            "document, or the name of a sentence-transformers model such as 'all-MiniLM-L6-v2'."
        )
    check_length(vectors, size, "document vectors")
    return vectors


def check_finite(vectors: np.ndarray, ids: list[Any]) -> None:
    if len(rows := np.flatnonzero(~np.isfinite(vectors.sum(1)))):
        named = some([repr(ids[row]) for row in rows])
        raise ValueError(f"The document vectors of {named} hold NaN or infinity. Correct them.")


class Encoder:
    """Embeds texts with a sentence-transformers model, and keeps the vectors in a cache on disk.

    The cache is the folder that `PYROTOPICS_CACHE` names, or else the user's usual one.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        folder = os.environ.get("PYROTOPICS_CACHE") or platformdirs.user_cache_dir("pyrotopics")
        self.folder = Path(folder, "vectors")

    def __call__(self, documents: list[Document]) -> np.ndarray:
        from tqdm import tqdm

        texts = [d if isinstance(d, str) else " ".join(map(str, d)) for d in documents]
        parts = []
        with tqdm(desc="Vectors", total=len(texts), unit=" texts", disable=None, delay=1) as bar:
            for start in range(0, len(texts), _TEXTS_IN_A_FILE):
                parts.append(self._cached(texts[start : start + _TEXTS_IN_A_FILE]))
                bar.update(len(parts[-1]))
        return np.concatenate(parts)

    def _cached(self, texts: list[str]) -> np.ndarray:
        key = "\0".join([self.name, *texts]).encode(errors="replace")
        path = self.folder / hashlib.sha256(key).hexdigest()
        if path.exists():
            return archive.read(path, kind="cache of vectors", version=1)[0]["vectors"]
        vectors = np.asarray(self._model.encode(texts, show_progress_bar=False), np.float32)
        self.folder.mkdir(parents=True, exist_ok=True)
        archive.write(path, {"vectors": vectors}, kind="cache of vectors", version=1)
        return vectors

    @cached_property
    def _model(self) -> Any:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise ImportError(
                f"Document vectors from the model {self.name!r} need sentence-transformers. Run "
                "`pip install sentence-transformers`, or pass an array as `document_vectors`."
            ) from error
        return SentenceTransformer(self.name)
