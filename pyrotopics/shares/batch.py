"""Minibatches of sparse documents."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyro
import scipy.sparse as sp
import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Batch:
    """The documents that one call of a model or guide sees.

    Attributes:
        indices: their rows in the corpus, (documents,).
        words: their counts, as `BagOfWords` takes them: (3, cells) of document, word and count.
        lengths: tokens in each, (documents,).
        period: the period of each, (documents,).
        periods: the distinct periods among them, in order.
        slot: each document's position in `periods`.
        corpus_size: how many documents they stand for.
        extras: further observations, for a program that adds its own.
    """

    indices: Tensor
    words: Tensor
    lengths: Tensor
    period: Tensor
    periods: Tensor
    slot: Tensor
    corpus_size: int
    extras: dict[str, Tensor] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.indices)

    def plate(self) -> Any:
        """The plate of documents, which scales this batch up to the corpus."""
        size, device = self.corpus_size, str(self.indices.device)
        return pyro.plate("documents", size, subsample=self.indices, dim=-1, device=device)


class SparseRows:
    """A CSR matrix from which rows are gathered on its own device, with nothing read back."""

    def __init__(self, matrix: sp.csr_matrix) -> None:
        self.offsets = matrix.indptr
        self.columns, self.values = _share(matrix.indices), _share(matrix.data)

    @property
    def nbytes(self) -> int:
        return self.columns.nbytes + self.values.nbytes

    def move(self, device: torch.device) -> None:
        self.columns, self.values = self.columns.to(device), self.values.to(device)

    def take(self, rows: np.ndarray, device: torch.device) -> Tensor:
        """The cells of `rows` as (3, cells): position in `rows`, column and value."""
        home = self.columns.device
        starts = self.offsets[rows].astype(np.int64)
        sizes = self.offsets[rows + 1] - starts
        total = int(sizes.sum())
        shift = send(starts - (sizes.cumsum() - sizes), home)
        position = torch.repeat_interleave(send(sizes, home), output_size=total)
        cell = torch.arange(total, device=home) + shift.index_select(0, position)
        columns, values = self.columns.index_select(0, cell), self.values.index_select(0, cell)
        return torch.stack([position, columns.long(), values.long()]).to(device, non_blocking=True)


class Documents:
    """Counts, periods and any `extras` with a row for each document, from which batches are cut."""

    def __init__(
        self, counts: sp.csr_matrix, period: np.ndarray, extras: dict[str, np.ndarray] | None = None
    ) -> None:
        self.counts, self.extras = SparseRows(counts), extras or {}
        self.period = np.asarray(period, dtype=np.int64)
        self.lengths = np.asarray(counts.sum(1)).ravel()

    def __len__(self) -> int:
        return len(self.period)

    def batch(self, rows: np.ndarray, device: torch.device) -> Batch:
        periods, slot = np.unique(self.period[rows], return_inverse=True)
        return Batch(
            indices=send(rows, device),
            words=self.counts.take(rows, device),
            lengths=send(self.lengths[rows], device).to(torch.get_default_dtype()),
            period=send(self.period[rows], device),
            periods=send(periods, device),
            slot=send(slot, device),
            corpus_size=len(self),
            extras={name: send(values[rows], device) for name, values in self.extras.items()},
        )

    def chunks(self, max_cells: int) -> list[np.ndarray]:
        """All rows, in runs of about `max_cells` cells. An empty document counts as one cell."""
        cells = self.counts.offsets[1:] + np.arange(len(self))
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(cells // max_cells)) + 1)


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """A host array on `device`, without waiting for the copy."""
    return _share(array).to(device, non_blocking=True)


def _share(array: np.ndarray) -> Tensor:
    """A tensor on the array's own memory, unless that is read-only or not contiguous."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))
