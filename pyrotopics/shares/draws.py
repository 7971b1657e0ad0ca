"""Posterior draws of Dirichlet shares under fixed topics, by collapsed Gibbs sampling."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy import uint64

from pyrotopics.compiled import compiled, new_key, substream, uniform
from pyrotopics.compiled.tables import Table, draw_column, one_hot, zero_row

_WARMUP, _THIN = 8, 2  # sweeps


def draw_shares(
    counts: sp.csr_matrix,
    topics: np.ndarray,
    alpha: np.ndarray,
    start: np.ndarray,
    num_draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draws of theta, (draws, documents, K).

    Args:
        topics: phi, (K, V).
        alpha: the prior's concentration for each document, (documents, K).
        start: shares from which the tokens' first topics are drawn, (documents, K).
    """
    words = counts.indices.repeat(counts.data).astype(np.int32)
    offsets = np.r_[0, counts.sum(1).A1.cumsum()].astype(np.int64)
    tables = [Table.of(values) for values in (topics.T.clip(1e-12), alpha, start)]
    assigned, sums = np.empty(len(words), np.int32), Table(num_draws * len(alpha), len(topics))
    _sample(offsets, words, assigned, *tables, len(topics), num_draws, new_key(rng), sums)
    draws = sums.values.reshape(num_draws, *alpha.shape)
    for draw in draws:
        gammas = np.asarray(rng.standard_gamma(draw, dtype=np.float32))
        draw[:] = gammas / gammas.sum(-1, keepdims=True).clip(min=1e-30)
    return draws


@compiled
def _sample(
    offsets: np.ndarray,
    words: np.ndarray,
    assigned: np.ndarray,
    by_word: Table,
    alpha: Table,
    start: Table,
    num_topics: int,
    num_draws: int,
    key: Any,
    concentrations: Table,
) -> None:
    num_documents = len(offsets) - 1
    for document in range(num_documents):
        counts = zero_row(alpha)
        for sweep in range(_WARMUP + _THIN * num_draws):
            stream = substream(key, sweep)
            for token in range(uint64(offsets[document]), uint64(offsets[document + 1])):
                if sweep:
                    counts -= one_hot(alpha, assigned[token])
                shares = alpha[document] + counts if sweep else start[document]
                topic = draw_column(shares * by_word[words[token]], uniform(stream, token))
                assigned[token] = topic = min(topic, num_topics - 1)
                counts += one_hot(alpha, topic)
            if sweep >= _WARMUP:
                draw = (sweep - _WARMUP) // _THIN
                concentrations[draw * num_documents + document] = alpha[document] + counts
