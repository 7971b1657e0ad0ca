"""Each token's topic probabilities under fixed topics, by CVB0 (Asuncion et al., 2009).

They are proportional to `phi[k, word] * (alpha[k] + counts[k])`, where the document's expected
counts leave out that token. `compiled.cells.cvb0` is the same for the CPU.
"""

import numpy as np
import torch
from torch import Tensor

from pyrotopics.distributions.cells import DocumentSums, as_table, fused


def responsibilities(
    likelihood: Tensor,
    total: DocumentSums,
    alpha: Tensor,
    guess: Tensor,
    steps: int,
    step_size: float = 1.0,
) -> Tensor:
    """Each cell's topic probabilities, (cells, K). A step updates all cells at once.

    Args:
        likelihood: the probability of each cell's word under each topic, (cells, K).
        total: sums over each document's tokens.
        alpha: the prior of the shares, (documents, K).
        guess: the shares from which the probabilities start, up to a factor, (documents, K).
        steps: how many updates follow that start.
        step_size: the part of an update that a step takes.
    """
    if loops := fused(likelihood):
        result, cells = as_table(torch.zeros_like(likelihood)), len(likelihood)
        words = loops.Words(*total.arrays(), np.arange(cells, dtype=np.int32))
        tables = *map(as_table, (likelihood, alpha, guess)), result
        loops.cvb0(words, *tables, np.ones(cells, np.float32), steps, step_size)
        return torch.from_numpy(result.values).contiguous()
    prior = alpha.index_select(0, total.document)
    weights = _normalised(guess.index_select(0, total.document).mul_(likelihood))
    for _ in range(steps):
        others = total(weights).index_select(0, total.document).sub_(weights).relu_()
        weights.lerp_(_normalised(others.add_(prior).mul_(likelihood)), step_size)
    return weights


def _normalised(weights: Tensor) -> Tensor:
    return weights.mul_(weights.sum(-1, keepdim=True).reciprocal_())
