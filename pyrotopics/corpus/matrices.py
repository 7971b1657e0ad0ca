"""Count matrices and vocabularies as other libraries make them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from pyrotopics.corpus.limits import MAX_TOKENS
from pyrotopics.corpus.text.vocabulary import check_size
from pyrotopics.corpus.values import is_whole
from pyrotopics.messages import option, some


def as_vocabulary(vocabulary: Any) -> list[str]:
    """Words in column order, from a list, or a mapping of columns to words or the reverse."""
    if isinstance(vocabulary, str | set | frozenset) or not isinstance(vocabulary, Iterable):
        raise TypeError("`vocabulary` must list the words in the order of the columns.")
    if isinstance(vocabulary, Mapping):
        by_column = dict(vocabulary.items())
        if not all(map(is_whole, by_column)):
            by_column = {column: word for word, column in by_column.items()}
        if by_column.keys() != set(range(len(vocabulary))):
            raise ValueError(
                f"{option('vocabulary')} must number its words 0, 1, 2 and so on, with no gap."
            )
        vocabulary = [by_column[column] for column in range(len(by_column))]
    words = [str(word) for word in vocabulary]
    check_size(len(words))
    if repeated := [repr(word) for word, times in Counter(words).items() if times > 1]:
        raise ValueError(f"The vocabulary repeats {some(repeated)}. Add up each word's columns.")
    return words


def as_counts(counts: Any, vocabulary: list[str]) -> sparse.csr_matrix:
    """A canonical int32 copy of a sparse or dense matrix, or of gensim's bags of words."""
    if isinstance(counts, pd.DataFrame) and Counter(counts.columns) == Counter(vocabulary):
        counts = counts[vocabulary]
    matrix = _as_matrix(counts, len(vocabulary))
    if matrix.shape[1] != len(vocabulary):
        transposed = matrix.shape[0] == len(vocabulary)
        raise ValueError(
            f"The counts have {matrix.shape[1]} columns for a vocabulary of {len(vocabulary)} "
            f"words. Give {'the transpose: ' * transposed}a row for each document and a column "
            "for each word."
        )
    _check_cells(matrix, vocabulary)
    parts = (matrix.data.astype(np.int32), matrix.indices.copy(), matrix.indptr.copy())
    matrix = sparse.csr_matrix(parts, matrix.shape)
    lengths = row_sums(matrix)
    if lengths.max(initial=0) > MAX_TOKENS:
        raise ValueError(
            f"Row {lengths.argmax()} of the counts has {lengths.max():,} tokens, and the limit is "
            f"{MAX_TOKENS:,}. Check that the numbers are counts of words."
        )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def row_sums(counts: sparse.csr_matrix, rows_at_once: int = 20_000) -> np.ndarray:
    """The sum of each row as int64, without a 64-bit copy of the whole matrix."""
    sums = np.zeros(counts.shape[0], np.int64)
    for row in range(0, len(sums), rows_at_once):
        offsets = counts.indptr[row : row + rows_at_once + 1]
        running = np.r_[0, np.cumsum(counts.data[offsets[0] : offsets[-1]], dtype=np.int64)]
        sums[row : row + rows_at_once] = np.diff(running[offsets - offsets[0]])
    return sums


def widened(counts: sparse.csr_matrix, num_words: int) -> sparse.csr_matrix:
    """The same cells, with empty columns for further words."""
    parts = counts.data, counts.indices, counts.indptr
    return sparse.csr_matrix(parts, (counts.shape[0], num_words))


def thinned(counts: sparse.csr_matrix, part: float, rng: np.random.Generator) -> sparse.csr_matrix:
    """A copy that keeps each token with probability `part`."""
    kept = counts.copy()
    kept.data = rng.binomial(kept.data, part).astype(kept.dtype)
    kept.eliminate_zeros()
    return kept


def _as_matrix(counts: Any, num_words: int) -> sparse.csr_matrix:
    if sparse.issparse(counts):
        return sparse.csr_matrix(counts)
    if isinstance(counts, pd.DataFrame):
        counts = counts.sparse.to_coo() if hasattr(counts, "sparse") else counts.astype(float)
        return sparse.csr_matrix(counts)
    if isinstance(counts, Iterable) and not hasattr(counts, "__array__"):
        counts = list(counts)
        first = next(chain.from_iterable(filter(np.iterable, counts)), ())
        if isinstance(first, tuple | list):
            return from_bags(counts, num_words)
    try:
        dense = np.asarray(counts)
        dense = dense if dense.dtype.kind in "iub" else dense.astype(float)
    except (TypeError, ValueError):
        dense = np.empty(0)
    if dense.ndim != 2:
        raise ValueError(
            "`counts` must be a matrix of numbers with a row for each document. "
            "For texts or token lists, use Corpus.from_texts."
        )
    return sparse.csr_matrix(dense)


def from_bags(bags: list[Any], num_words: int) -> sparse.csr_matrix:
    """A matrix from a list of (word number, count) pairs for each document."""
    offsets = np.cumsum([0, *map(len, bags)])
    columns, values = np.fromiter(map(tuple, chain.from_iterable(bags)), (float, 2)).T
    if len(wrong := np.flatnonzero(~np.isin(columns, np.arange(num_words)))):
        raise ValueError(
            f"Document {np.searchsorted(offsets, wrong[0], 'right') - 1} has word number "
            f"{columns[wrong[0]]:g}, but the vocabulary runs from 0 to {num_words - 1}. "
            "Give the vocabulary that the counts were made with."
        )
    return sparse.csr_matrix((values, columns.astype(np.int32), offsets), (len(bags), num_words))


def _check_cells(matrix: sparse.csr_matrix, vocabulary: list[str]) -> None:
    data = matrix.data
    good = data >= 0
    good &= data <= np.int64(MAX_TOKENS)
    if data.dtype.kind not in "iub":
        good &= data == np.round(data)
    if not good.all():
        cell = good.argmin()
        row, column = np.searchsorted(matrix.indptr, cell, "right") - 1, matrix.indices[cell]
        raise ValueError(
            f"The count in row {row}, column {column} ({vocabulary[column]!r}) is {data[cell]}. "
            f"Counts must be whole numbers from 0 to {MAX_TOKENS:,}, not weights such as tf-idf."
        )


def sum_by(group: np.ndarray, size: int, weights: np.ndarray | None = None) -> sparse.csr_matrix:
    """The matrix that sums documents' rows, with these weights, into `size` groups."""
    weights = np.ones(len(group), np.float32) if weights is None else weights
    return sparse.csr_matrix((weights, (group, np.arange(len(group)))), shape=(size, len(group)))


def best_matching(likeness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the one-to-one pairs with the largest sum of values in [0, 1].

    `scipy.optimize` is slow to import. Whole millionths keep this solver clear of rounding.
    """
    weights = sparse.csr_matrix(np.rint(1e6 * np.asarray_chkfinite(likeness)).astype(float) + 1)
    return min_weight_full_bipartite_matching(weights, maximize=True)


def group_means(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of the documents' rows in each group, or zeros in an empty one."""
    return sum_by(group, group.max() + 1, 1 / np.bincount(group)[group]) @ values
