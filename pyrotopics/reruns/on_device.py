"""The two steps of a rerun in tensor operations, so that a fit on a GPU does not wait for the CPU.

They take and give what those of `on_cpu` do, and a test holds them to those. Many reruns go at
once, as the blocks of one block-diagonal matrix. Every sum is taken in one order, so a GPU repeats
its results.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from pyrotopics.distributions import cells
from pyrotopics.reruns import nmf
from pyrotopics.shares.batch import Documents
from pyrotopics.shares.cvb0 import responsibilities

CPU = torch.device("cpu")


class Steps(NamedTuple):
    factorise: Callable[..., list[tuple[np.ndarray, np.ndarray]]]
    e_step: Callable[..., tuple[np.ndarray, np.ndarray]]


def steps_on(device: torch.device) -> Steps:
    """The compiled steps on the CPU, and those of this module elsewhere."""
    if device.type not in cells.FUSED_DEVICES:
        return Steps(partial(factorise, device=device), partial(e_step, device=device))
    from pyrotopics.reruns import on_cpu  # numba is slow to import

    return Steps(on_cpu.factorise, on_cpu.e_step)


def block_diagonal(matrices: list[sp.csr_matrix]) -> sp.csr_matrix:
    """`scipy.sparse.block_diag` of equally wide matrices, without its detour through COO."""
    if len(matrices) == 1:
        return matrices[0]
    stacked, width = sp.vstack(matrices, format="csr"), matrices[0].shape[1]
    shift = np.repeat(np.arange(len(matrices)) * width, [matrix.nnz for matrix in matrices])
    parts = stacked.data, stacked.indices + shift, stacked.indptr
    return sp.csr_matrix(parts, (stacked.shape[0], len(matrices) * width))


def factorise(
    matrices: list[sp.csr_matrix],
    rank: int,
    steps: int,
    rngs: list[np.random.Generator],
    device: torch.device,
) -> list[tuple[np.ndarray, np.ndarray]]:
    heights, width = [matrix.shape[0] for matrix in matrices], matrices[0].shape[1]
    whole = block_diagonal([_with_height(matrix, max(heights)) for matrix in matrices])
    times, transposed_times = _products(whole, device)
    basis = _tensor(np.stack([nmf.random_basis(width, rank, rng) for rng in rngs]), device)
    left, right = nmf.nndsvd(times, transposed_times, basis, rank, torch)
    for step_size in nmf.step_sizes(steps):
        left = _updated(left, right.mT @ right, times(right), step_size)
        right = _updated(right, left.mT @ left, transposed_times(left), step_size)
    found = zip(left.cpu().numpy(), right.mT.cpu().numpy(), heights, strict=True)
    return [(weights[:height], parts) for weights, parts, height in found]


def e_step(
    counts: sp.csr_matrix,
    topics: np.ndarray,
    alpha: np.ndarray,
    start: np.ndarray,
    steps: int,
    eta: float = 0.0,
    *,
    device: torch.device,
) -> tuple[np.ndarray, np.ndarray]:
    """`topics` may also be (K, blocks, V), for `counts` that have so many blocks."""
    table, by_document = _tensor(np.moveaxis(topics, 0, -1), device) + eta, _tensor(start, device)
    table = (table / table.sum(-2, keepdim=True) if eta else table).flatten(0, -2).clamp(min=1e-12)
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


def _with_height(matrix: sp.csr_matrix, height: int) -> sp.csr_matrix:
    """With empty rows after its own."""
    offsets = np.pad(matrix.indptr, (0, height - matrix.shape[0]), mode="edge")
    return sp.csr_matrix((matrix.data, matrix.indices, offsets), (height, matrix.shape[1]))


def _products(matrix: sp.csr_matrix, device: torch.device) -> tuple[nmf.Product, nmf.Product]:
    """Products of each block, and of its transpose, with its part of a (blocks, rows, any)."""

    def times(column: Tensor, offsets: Tensor, value: Tensor, dense: Tensor) -> Tensor:
        table = dense.flatten(0, 1).contiguous()
        sums = embedding_bag(column, table, offsets, mode="sum", per_sample_weights=value)
        return sums.unflatten(0, (len(dense), -1))

    offsets, column = (
        torch.tensor(a, device=device).long() for a in (matrix.indptr, matrix.indices)
    )
    row = torch.repeat_interleave(offsets.diff(), output_size=matrix.nnz)
    value, (by_column, order) = _tensor(matrix.data, device), column.sort(stable=True)
    starts = torch.searchsorted(by_column, torch.arange(matrix.shape[1], device=device))
    return partial(times, column, offsets[:-1], value), partial(
        times, row[order], starts, value[order]
    )


def _updated(factor: Tensor, gram: Tensor, target: Tensor, step_size: float) -> Tensor:
    """Each column of `factor` stepped in turn toward its non-negative least-squares value."""
    rates = step_size / gram.diagonal(dim1=-2, dim2=-1).clamp(min=1e-12).unsqueeze(-1)
    columns, gram, target = factor.mT.contiguous(), rates * gram, rates * target.mT
    for k in range(gram.shape[-1]):
        own = slice(k, k + 1)
        columns[:, own].add_(target[:, own].baddbmm(gram[:, own], columns, alpha=-1)).relu_()
    return columns.mT


def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array, np.float32), device=device)
