"""Word vectors from the corpus itself: a factorisation of positive PMI."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

MAX_CONTEXTS = 2048
_MAX_CELLS = 4_000_000
_MAX_DOCUMENTS = 100_000
_CONTEXT_BLOCK = 128
_CONTEXT_SMOOTHING = 0.75
_SPARE_DIRECTIONS = 16
_POWER_STEPS = 2
_LENGTH = 3.0


def corpus_vectors(counts: sp.csr_matrix, size: int, *, with_frequency: bool = True) -> Tensor:
    """Vectors of shape (V, size), in which words that share documents lie close together.

    They have length 3, or are zero for a word that meets no other; so are the coordinates past the
    rank of a small vocabulary. `with_frequency` makes the last one the centred log frequency.
    """
    size -= with_frequency
    directions = _principal_directions(_positive_pmi(_presence(counts)), size)
    directions = _LENGTH * torch.nn.functional.normalize(directions, dim=-1)
    padded = torch.nn.functional.pad(directions, (0, size - directions.shape[-1]))
    return torch.cat([padded, log_frequency(counts)[:, None]], -1) if with_frequency else padded


def log_frequency(counts: sp.csr_matrix) -> Tensor:
    """The centred log of each word's count plus a half, (V,)."""
    logs = np.log(np.asarray(counts.sum(0)).ravel() + 0.5)
    return torch.tensor(logs - logs.mean(), dtype=torch.float32)


def _presence(counts: sp.csr_matrix) -> sp.csc_matrix:
    """Which words each document has, for a fixed sample of a large corpus."""
    total = counts.shape[0]
    size = min(_MAX_DOCUMENTS, int(np.ceil(total * _MAX_CELLS / counts.nnz)))
    if size < total:
        counts = counts[np.sort(np.random.default_rng(0).choice(total, size, replace=False))]
    return (counts > 0).astype(np.float32).tocsc()


def _positive_pmi(presence: sp.csc_matrix) -> Tensor:
    """Of each word with each of the most widespread words, (V, contexts)."""
    contexts = np.argsort(-np.diff(presence.indptr), kind="stable")[:MAX_CONTEXTS]
    together = np.empty((presence.shape[1], len(contexts)), np.float32)
    for start in range(0, len(contexts), _CONTEXT_BLOCK):
        block = slice(start, start + _CONTEXT_BLOCK)
        together[:, block] = presence.T @ presence[:, contexts[block]].toarray(order="C")
    together[contexts, np.arange(len(contexts))] = 0

    ratio = torch.from_numpy(together)
    word_totals, context_weights = ratio.sum(1, keepdim=True), ratio.sum(0) ** _CONTEXT_SMOOTHING
    ratio.div_(word_totals).div_(context_weights / context_weights.sum())
    return ratio.nan_to_num_(0).clamp_(min=1).log_()


def _principal_directions(matrix: Tensor, size: int) -> Tensor:
    """The rows of `matrix` along its leading right singular vectors, by randomised SVD."""
    rank = min(size + _SPARE_DIRECTIONS, matrix.shape[1])
    basis = torch.randn(matrix.shape[1], rank, generator=torch.Generator().manual_seed(0))
    for _ in range(_POWER_STEPS + 1):
        basis = torch.linalg.qr(matrix.T @ (matrix @ basis)).Q
    projected = matrix @ basis
    rotation = torch.linalg.eigh((projected.T @ projected).double()).eigenvectors.flip(-1)
    return projected @ rotation[:, :size].float()
