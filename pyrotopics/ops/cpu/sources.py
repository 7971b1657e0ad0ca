"""The source topic of each token, with the shares integrated out and the topics known.

Document d has the tokens from `offsets[d]` to `offsets[d + 1]`. `likelihood` is the probability of
each token given its source, (tokens, K), and `alpha` the concentration, (documents, K).
"""

import numpy as np

from pyrotopics.ops.cpu.compiling import compiled, uniform

_WARMUP, _THIN = 20, 4  # sweeps
_KEY = np.uint64(1)


@compiled
def draw_sources(
    offsets: np.ndarray, likelihood: np.ndarray, alpha: np.ndarray, num_draws: int
) -> np.ndarray:
    """Gibbs draws, (draws, tokens)."""
    draws, source = (
        np.empty((num_draws, len(likelihood)), np.int16),
        np.empty(len(likelihood), np.int16),
    )
    counts, cumulative = np.zeros(alpha.shape), np.empty(alpha.shape[1])
    for sweep in range(_WARMUP + num_draws * _THIN):
        for document in range(len(alpha)):
            for token in range(offsets[document], offsets[document + 1]):
                if sweep:
                    counts[document, source[token]] -= 1
                total = 0.0
                for k in range(len(cumulative)):
                    total += (alpha[document, k] + counts[document, k]) * likelihood[token, k]
                    cumulative[k] = total
                target = total * uniform(_KEY, sweep * len(source) + token)
                source[token] = np.searchsorted(cumulative, target)
                counts[document, source[token]] += 1
        if sweep >= _WARMUP:
            draws[(sweep - _WARMUP) // _THIN] = source
    return draws


@compiled
def log_joint(
    offsets: np.ndarray, sources: np.ndarray, likelihood: np.ndarray, alpha: np.ndarray
) -> np.ndarray:
    """log p(tokens, sources) of each document in each draw of the sources, (draws, documents)."""
    result = np.zeros((len(sources), len(alpha)))
    for document in range(len(alpha)):
        start, mass = offsets[document], alpha[document].sum()
        for draw in range(len(sources)):
            urn = alpha[document].copy()
            for token in range(start, offsets[document + 1]):
                k = sources[draw, token]
                chance = urn[k] / (mass + token - start)
                result[draw, document] += np.log(chance * likelihood[token, k])
                urn[k] += 1
    return result
