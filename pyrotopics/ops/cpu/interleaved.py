"""The loop of `inference.mcmc.interleaved`.

Every step reads and writes whole rows of counts, with no branch that the CPU could mispredict.
"""

from typing import Any

import numpy as np
from numpy import uint64

from pyrotopics.ops.cpu.compiling import compiled, uniform
from pyrotopics.ops.cpu.tables import Table, draw_column, one_hot, prefetch

_LOOK_AHEAD = 12  # tokens, in the time of which a row arrives from memory


@compiled
def sweep(
    topic: np.ndarray,
    by_word: Table,
    by_document: Table,
    by_subgroup: Table,
    alpha: Table,
    row: np.ndarray,
    tilts: Table | None,
    eta: float,
    smoothing: np.ndarray,
    mass: Table,
    num_topics: int,
    key: Any,
    visits: np.ndarray,
) -> None:
    """A row of `visits` has a token's number, word, document and subgroup."""
    for i in range(len(visits)):
        prefetch(by_word, visits[uint64(min(i + _LOOK_AHEAD, len(visits) - 1)), 1])
        token, w, d, g = visits[i, 0], visits[i, 1], visits[i, 2], visits[i, 3]
        single = one_hot(by_word, topic[token])
        of_word = by_word[w] - single
        of_document = by_document[d] - single
        totals = by_subgroup[g] - single
        weights = (of_word + eta) * (of_document + alpha[row[d]]) * mass[g]
        if tilts is not None:
            weights *= tilts[d]
        new = draw_column(weights / (totals + smoothing[g]), uniform(key, token))
        if new < num_topics:
            topic[token], single = new, one_hot(by_word, new)
            by_word[w], by_document[d] = of_word + single, of_document + single
            by_subgroup[g] = totals + single
