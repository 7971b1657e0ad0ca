"""The two steps of a rerun in tensor operations, so that a fit on a GPU does not wait for the CPU.

They take and give what `nmf.factorise` and `cvb0.e_step` do, and a test holds them
to those. Every sum is taken in one order, so a GPU repeats its results.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from pyrotopics.distributions import cells
from pyrotopics.shares.batch import Documents
from pyrotopics.shares.cvb0 import responsibilities

CPU = torch.device("cpu")


class Steps(NamedTuple):
    factorise: Callable[..., tuple[np.ndarray, np.ndarray]]
    e_step: Callable[..., tuple[np.ndarray, np.ndarray]]


def steps_on(device: torch.device) -> Steps:
    """The compiled steps on the CPU, and those of this module elsewhere."""
    if device.type not in cells.FUSED_DEVICES:
        return Steps(partial(factorise, device=device), partial(e_step, device=device))
    from pyrotopics.reruns import (
        cvb0,  # numba is slow to import
        nmf,
    )

    return Steps(nmf.factorise, cvb0.e_step)


def factorise(
    matrix: sp.csr_matrix, rank: int, steps: int, rng: np.random.Generator, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    from pyrotopics.reruns.nmf import nndsvd

    times, transposed_times = (_multiplier(m, device) for m in (matrix, matrix.T.tocsr()))

    def on_host(function: Callable[[Tensor], Tensor]) -> Callable[[np.ndarray], np.ndarray]:
        return lambda dense: function(_tensor(dense, device)).cpu().numpy()

    start = nndsvd(on_host(times), on_host(transposed_times), matrix.shape[1], rank, rng)
    left, right = (_tensor(part.T, device) for part in start)
    for _ in range(steps):
        _update(left, right @ right.T, times(right.T).T)
        _update(right, left @ left.T, transposed_times(left.T).T)
    return left.T.cpu().numpy(), right.cpu().numpy()


def e_step(
    counts: sp.csr_matrix,
    topics: np.ndarray,
    alpha: np.ndarray,
    start: np.ndarray,
    steps: int,
    device: torch.device,
) -> tuple[np.ndarray, np.ndarray]:
    table, by_document = _tensor(topics.T, device).clamp(min=1e-12), _tensor(start, device)
    prior, by_word = _tensor(alpha, device).expand_as(by_document), torch.zeros_like(table)
    documents = Documents(counts, np.zeros(counts.shape[0]))
    documents.counts.move(device)
    for rows in documents.chunks(cells.chunk_cells(len(topics), device)):
        document, word, count = documents.counts.take(rows, device)
        own, total = slice(rows[0], rows[-1] + 1), cells.DocumentSums(document, count, len(rows))
        guess = by_document[own] + prior[own]
        weights = responsibilities(table[word], total, prior[own], guess, steps - 1)
        by_document[own] = total(weights)
        word, order = word.sort(stable=True)
        by_word += cells.DocumentSums(word, count[order], len(table))(weights[order])
    return by_document.cpu().numpy(), by_word.T.cpu().numpy()


def _multiplier(matrix: sp.csr_matrix, device: torch.device) -> Callable[[Tensor], Tensor]:
    """`dense -> matrix @ dense`."""
    parts = matrix.indices, matrix.indptr[:-1]
    columns, offsets = (torch.tensor(part, device=device).long() for part in parts)
    options: Any = {"mode": "sum", "per_sample_weights": _tensor(matrix.data, device)}
    return lambda dense: embedding_bag(columns, dense.contiguous(), offsets, **options)


def _update(factor: Tensor, gram: Tensor, target: Tensor) -> None:
    """Set each row of `factor` in turn to its non-negative least-squares value."""
    own = gram.diagonal().clamp(min=1e-12).unsqueeze(-1)
    others, target = (gram / own).fill_diagonal_(0), (target / own).contiguous()
    for k in range(len(factor)):
        torch.clamp(target[k].addmv(factor.T, others[k], alpha=-1), min=0, out=factor[k])


def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array, np.float32), device=device)
