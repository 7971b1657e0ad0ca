"""Word vectors that the user brings: an array, a mapping, or a word2vec or GloVe text file."""

import gzip
import os
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pyrotopics.nn.corpus_vectors import corpus_vectors

Vectors = ArrayLike | Mapping[str, ArrayLike] | str | os.PathLike[str]

_NUM_FEATURES = 64
_RIDGE = 1.0


def user_vectors(
    source: Vectors, vocabulary: Sequence[str], counts: sp.csr_matrix
) -> tuple[Tensor, int]:
    """A vector for each word of the vocabulary, (V, L), and how many words had none.

    A word without one gets the vector that its use in the corpus predicts, by ridge regression
    over the words that have one.
    """
    vectors, is_known = _look_up(source, vocabulary)
    if not np.isfinite(vectors).all():
        word = vocabulary[np.flatnonzero(~np.isfinite(vectors).all(-1))[0]]
        raise ValueError(f"The vector of {word!r} holds NaN or infinity. Correct or remove it.")
    if not vectors.any():
        raise ValueError("Every vector in `embeddings` is zero. Pass other vectors, or None.")
    matrix, missing = torch.from_numpy(vectors), np.flatnonzero(~is_known)
    if len(missing):
        examples = ", ".join(repr(vocabulary[row]) for row in missing[:3])
        warnings.warn(
            f"{len(missing):,} of {len(vocabulary):,} words have no vector in `embeddings`, such "
            f"as {examples}. Theirs are estimated from the words that they occur with.",
            stacklevel=2,
        )
        _impute(matrix, torch.from_numpy(is_known), counts)
    return matrix, len(missing)


def _look_up(source: Any, vocabulary: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(source, str | os.PathLike):
        source = _read_file(Path(source).expanduser(), set(vocabulary))
    if not (isinstance(source, Mapping) or hasattr(source, "key_to_index")):  # gensim's vectors
        return _from_array(source, len(vocabulary)), np.ones(len(vocabulary), bool)

    is_known = np.array([word in source for word in vocabulary])
    if not is_known.any():
        raise ValueError(
            f"`embeddings` has no vector for any word of the corpus, such as {vocabulary[0]!r}. "
            "Check its language and spelling, or pass None to learn vectors from the corpus."
        )
    found = {word: _as_numbers(source[word]) for word in vocabulary if word in source}
    first, shape = next((word, vector.shape) for word, vector in found.items())
    for word, vector in found.items():
        if vector.shape != shape or vector.ndim != 1:
            raise ValueError(
                f"The vectors in `embeddings` must be flat and of one size, but {first!r} has "
                f"shape {shape} and {word!r} has shape {vector.shape}."
            )
    vectors = np.zeros((len(vocabulary), *shape), np.float32)
    vectors[is_known] = list(found.values())
    return vectors, is_known


def _from_array(source: Any, num_words: int) -> np.ndarray:
    vectors = _as_numbers(source)
    if vectors.ndim != 2 or len(vectors) != num_words:
        raise ValueError(
            f"An array of `embeddings` needs a row for each of the corpus's {num_words:,} words, "
            f"in the order of corpus.vocabulary; this one has shape {vectors.shape}. To match "
            "words by spelling, pass a mapping from words to vectors."
        )
    return vectors


def _as_numbers(values: Any) -> np.ndarray:
    if isinstance(values, Tensor):
        values = values.detach().cpu().float().numpy()
    try:
        return np.array(values, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "`embeddings` must be an array of numbers, a mapping from words to vectors, or the "
            f"path of a word2vec or GloVe text file ({error})."
        ) from error


def _read_file(path: Path, wanted: set[str]) -> dict[str, list[str]]:
    """The entries for the wanted words. "Paris" stands in for "paris" if that has none."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file of word vectors at {path}.")
    exact: dict[str, list[str]] = {}
    folded: dict[str, list[str]] = {}
    size = 0
    for word, rest in _entries(path):
        size = size or len(rest.split())
        found, key = (exact, word) if word in wanted else (folded, word.lower())
        # More fields than the first entry has mean that the word goes on, as in "route 66".
        if key in wanted and len(numbers := rest.split()) <= size:
            found.setdefault(key, numbers)
    return folded | exact


def _entries(path: Path) -> Iterator[tuple[str, str]]:
    """Each line's word and the text of its numbers, without word2vec's header.

    Only a space or a tab ends a word, which may hold a no-break space or other white space.
    """
    opener: Any = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines):
                word, _, rest = line.replace("\t", " ").strip(" \n").partition(" ")
                is_header = number == 0 and word.isdigit() and rest.strip().isdigit()
                if not is_header and _starts_with_number(rest):
                    yield unicodedata.normalize("NFC", word), rest
    except (UnicodeDecodeError, gzip.BadGzipFile, EOFError) as error:
        raise ValueError(
            f"{path} is not a UTF-8 text file of word vectors. If it is in word2vec's binary "
            "format, load it with gensim and pass the KeyedVectors."
        ) from error


def _starts_with_number(text: str) -> bool:
    """False for an empty line, and for the few GloVe entries whose word holds a space."""
    try:
        float(text.lstrip(" ").partition(" ")[0])
    except ValueError:
        return False
    return True


def _impute(vectors: Tensor, is_known: Tensor, counts: sp.csr_matrix) -> None:
    features = corpus_vectors(counts, _NUM_FEATURES).double()
    known, mean = features[is_known], vectors[is_known].mean(0)
    gram = known.T @ known + _RIDGE * torch.eye(_NUM_FEATURES)
    weights = torch.linalg.solve(gram, known.T @ (vectors[is_known] - mean).double())
    vectors[~is_known] = mean + (features[~is_known] @ weights).float()
