"""A vector for each document: the user's own, or from a sentence-transformers model."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import platformdirs

from pyrotopics import archive
from pyrotopics.corpus.text.tokens import Document
from pyrotopics.corpus.values import check_length, is_whole
from pyrotopics.messages import counted, option, some, warn

ENGLISH_MODEL = "all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "paraphrase-multilingual-MiniLM-L12-v2"

_TEXTS_IN_A_FILE = 2048
_CACHE: dict[str, Any] = {"kind": "cache of vectors", "version": 2}
_NAME_ON_HUB = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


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
            f"{option('document_vectors')} must be an array with a row of two or more numbers for "
            "each document, or the name of a sentence-transformers model such as "
            "'all-MiniLM-L6-v2'."
        )
    check_length(vectors, size, "document vectors")
    return vectors


def check_finite(vectors: np.ndarray, ids: list[Any]) -> None:
    if len(rows := np.flatnonzero(~np.isfinite(vectors.sum(1)))):
        named = some([repr(ids[row]) for row in rows])
        raise ValueError(f"The document vectors of {named} hold NaN or infinity. Correct them.")


class Encoder:
    """Embeds texts with a sentence-transformers model, and keeps the vectors in a cache on disk.

    The cache is the folder that `PYROTOPICS_CACHE` names, or else the user's usual one. Unless the
    user has `named` the model, its name comes from a saved file, and may be anyone's choice. It can
    then only select a model that the user has downloaded from the hub before.
    """

    def __init__(self, name: str, named: bool = True) -> None:
        # sentence-transformers prefers a folder of this name, and may put its own name in front.
        folders = (Path(name), Path("sentence-transformers", name))
        if not named and (not _NAME_ON_HUB.fullmatch(name) or any(map(Path.exists, folders))):
            raise _not_named(name)
        self.name, self.named = name, named
        folder = os.environ.get("PYROTOPICS_CACHE") or platformdirs.user_cache_dir("pyrotopics")
        self.folder = Path(folder, "vectors")

    def __call__(self, batches: Iterable[Sequence[Document]], total: int | None) -> np.ndarray:
        """A row for each document in the batches. Their `total`, if known, is for the bar."""
        from tqdm import tqdm

        parts = []
        with tqdm(desc="Vectors", total=total, unit=" texts", disable=None, delay=1) as bar:
            for batch in batches:
                texts = [d if isinstance(d, str) else " ".join(map(str, d)) for d in batch]
                for start in range(0, len(texts), _TEXTS_IN_A_FILE):
                    parts.append(self._cached(texts[start : start + _TEXTS_IN_A_FILE]))
                    bar.update(len(parts[-1]["vectors"]))
        vectors = np.concatenate([part["vectors"] for part in parts])
        if num_cut := sum(part["num_cut"] for part in parts):
            warn(
                f"The model {self.name!r} reads only the first {parts[0]['limit']:,} tokens of a "
                f"text, which cuts short {num_cut:,} of {counted(len(vectors), 'text')}. Their "
                f"vectors describe only their openings. Cut them with {option('passage_words')}, "
                "or take a model for longer texts."
            )
        return vectors

    def _cached(self, texts: list[str]) -> archive.Tree:
        key = "\0".join([str(_CACHE), self._identity, *texts]).encode(errors="replace")
        path = self.folder / hashlib.sha256(key).hexdigest()
        if path.exists():
            return archive.read(path, **_CACHE)[0]
        vectors = np.asarray(self._model.encode(texts, show_progress_bar=False), np.float32)
        part = {"vectors": vectors, **self._truncation(texts)}
        self.folder.mkdir(parents=True, exist_ok=True)
        archive.write(path, part, **_CACHE)
        return part

    def _truncation(self, texts: list[str]) -> dict[str, int]:
        """The most tokens that the model reads, and how many of the texts have more."""
        limit: Any = getattr(self._model, "max_seq_length", None)
        if not is_whole(limit) or not callable(self._model.tokenizer):  # static word vectors
            return {"limit": 0, "num_cut": 0}
        tokens = self._model.tokenizer(texts, truncation=True, max_length=limit + 1)["input_ids"]
        return {"limit": limit, "num_cut": sum(len(own) > limit for own in tokens)}

    @cached_property
    def _identity(self) -> str:
        """The model's name or, for a folder, a digest of its files, which training may change."""
        folder, digest = Path(self.name), hashlib.sha256()
        if not folder.is_dir():
            return self.name
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            name = path.relative_to(folder)
            if not name.parts[0].startswith(".") and self.folder not in path.absolute().parents:
                with path.open("rb") as file:
                    digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    @cached_property
    def _model(self) -> Any:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise ImportError(
                f"Document vectors from the model {self.name!r} need sentence-transformers. Run "
                "`pip install sentence-transformers`, or pass an array as "
                f"{option('document_vectors')}."
            ) from error
        if self.named:
            return SentenceTransformer(self.name)
        try:
            return SentenceTransformer(self.name, local_files_only=True, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise _not_named(self.name) from error


def _not_named(name: str) -> ValueError:
    return ValueError(
        f"This fit's document vectors are from the model {name!r}. A saved fit cannot have a model "
        "downloaded, or a folder opened. If you trust that model, name it for the new documents "
        f"with {option('document_vectors', name)}."
    )
