"""Posterior draws of Dirichlet shares under fixed topics, by collapsed Gibbs sampling."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from pyrotopics.compiled import compiled, new_key, substream, uniform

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
    tables = [np.ascontiguousarray(a, np.float32) for a in (topics.T.clip(1e-12), alpha, start)]
    concentrations = np.empty((num_draws, *alpha.shape), np.float32)
    _sample(offsets, words, *tables, new_key(rng), concentrations)
    draws = rng.standard_gamma(concentrations, dtype=np.float32)
    return draws / draws.sum(-1, keepdims=True).clip(min=1e-30)


@compiled
def _sample(
    offsets: np.ndarray,
    words: np.ndarray,
    by_word: np.ndarray,
    alpha: np.ndarray,
    start: np.ndarray,
    key: Any,
    concentrations: np.ndarray,
) -> None:
    size, assigned = alpha.shape[1], np.empty(len(words), np.int32)
    counts, cumulative = np.empty(size, np.float32), np.empty(size, np.float32)
    for document in range(len(alpha)):
        for k in range(size):
            counts[k] = 0
        for sweep in range(_WARMUP + _THIN * len(concentrations)):
            stream = substream(key, sweep)
            prior, weight = (alpha[document], 1) if sweep else (start[document], 0)
            for token in range(offsets[document], offsets[document + 1]):
                if sweep:
                    counts[assigned[token]] -= 1
                total, row = np.float32(0), by_word[words[token]]
                for k in range(size):
                    total += row[k] * (prior[k] + np.float32(weight) * counts[k])
                    cumulative[k] = total
                threshold, topic = total * uniform(stream, token), 0
                for k in range(size - 1):
                    topic += cumulative[k] <= threshold
                assigned[token] = topic
                counts[topic] += 1
            if sweep >= _WARMUP:
                for k in range(size):
                    concentrations[(sweep - _WARMUP) // _THIN, document, k] = counts[k] + prior[k]
