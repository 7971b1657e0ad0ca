"""The E-step of LDA by CVB0, in a compiled loop."""

import numpy as np
import scipy.sparse as sp
from numpy import float32

from pyrotopics.compiled import cells
from pyrotopics.compiled.tables import Table

_MIN_PROBABILITY = 1e-12  # keeps products clear of slow subnormal floats


def e_step(
    counts: sp.csr_matrix, topics: np.ndarray, alpha: np.ndarray, start: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """The expected tokens by document and topic, (documents, K), and by topic and word, (K, V).

    Args:
        counts: documents by words.
        topics: phi, (K, V).
        alpha: the prior of the shares, (1, K) or (documents, K).
        start: a first guess at the tokens by document and topic.
        steps: how often each document's responsibilities are computed.
    """
    likelihood, by_document = Table.of(topics.T), Table.of(start + alpha.astype(float32))
    np.maximum(likelihood.padded, float32(_MIN_PROBABILITY), out=likelihood.padded)
    by_word, words = Table(*topics.T.shape), _cells(counts)
    cells.cvb0(words, likelihood, Table.of(alpha), by_document, by_word, words.count, steps - 1, 1)
    return by_document.values, by_word.values.T


def _cells(matrix: sp.csr_matrix) -> cells.Words:
    values, columns = np.asarray(matrix.data, float32), np.asarray(matrix.indices, np.int32)
    return cells.Words(matrix.indptr.astype(np.int64), values, columns)
