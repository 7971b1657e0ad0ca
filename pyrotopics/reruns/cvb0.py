"""The E-step of LDA by CVB0 (Asuncion et al., 2009), compiled.

A token's responsibilities are proportional to `phi[k, word] * (alpha[k] + counts[k])`, where the
document's expected counts leave out that token. They are held for one document at a time, so
memory does not grow with the tokens.
"""

import numpy as np
import scipy.sparse as sp
from numpy import float32, uint64

from pyrotopics.compiled import compiled, lanes
from pyrotopics.compiled.lanes import (
    WIDTH,
    lane,
    load,
    maximum,
    running_sum,
    splat,
    store,
)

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
        steps: how often each document's responsibilities are updated.
    """
    num_topics = len(topics)
    table = lanes.copy(topics.T.clip(min=_MIN_PROBABILITY))
    by_document, by_word = lanes.copy(start), lanes.zeros(table.shape, float32)
    cells = counts.indptr.astype(np.int64), counts.indices.astype(np.int32, copy=False)
    _e_step(
        *cells, counts.data.astype(float32), table, lanes.copy(alpha), by_document, by_word, steps
    )
    return by_document[:, :num_topics], by_word[:, :num_topics].T


@compiled
def _e_step(
    offsets: np.ndarray,
    word: np.ndarray,
    count: np.ndarray,
    table: np.ndarray,
    alpha: np.ndarray,
    by_document: np.ndarray,
    by_word: np.ndarray,
    steps: int,
) -> None:
    width, longest = table.shape[1], 0
    for document in range(len(by_document)):
        longest = max(longest, offsets[document + 1] - offsets[document])
    weights, scale = np.zeros((longest, width), float32), np.zeros(longest, float32)

    for document in range(len(by_document)):
        first, size = offsets[document], offsets[document + 1] - offsets[document]
        row, prior = document * width, min(document, len(alpha) - 1) * width
        for cell in range(size):
            scale[cell] = 0
        for _ in range(steps):
            # A cell's responsibilities are `weights[cell] * scale[cell]`.
            for cell in range(size):
                column, total = word[uint64(first + cell)] * width, splat(0)
                for block in range(0, width, WIDTH):
                    own = load(weights, cell * width + block) * splat(scale[uint64(cell)])
                    others = maximum(load(by_document, row + block) - own, splat(0))
                    weight = (others + load(alpha, prior + block)) * load(table, column + block)
                    store(weights, cell * width + block, weight)
                    total = total + weight
                scale[uint64(cell)] = float32(1) / lane(running_sum(total), WIDTH - 1)
            for block in range(0, width, WIDTH):
                total = splat(0)
                for cell in range(size):
                    tokens = splat(scale[uint64(cell)] * count[uint64(first + cell)])
                    total = total + tokens * load(weights, cell * width + block)
                store(by_document, row + block, total)
        for cell in range(size):
            column = word[uint64(first + cell)] * width
            tokens = splat(scale[uint64(cell)] * count[uint64(first + cell)])
            for block in range(0, width, WIDTH):
                added = tokens * load(weights, cell * width + block)
                store(by_word, column + block, load(by_word, column + block) + added)
