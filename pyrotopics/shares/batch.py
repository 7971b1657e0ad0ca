"""Minibatches of sparse documents."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyro
import scipy.sparse as sp
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.corpus.matrices import row_sums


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

    def cell_counts(self) -> ops.SparseCounts:
        """The counts for a table that has a row for each cell."""
        document, _, count = self.words
        return ops.SparseCounts.with_own_words(document, count.to(self.lengths.dtype), len(self))

    def plate(self) -> Any:
        """The plate of documents, which scales this batch up to the corpus."""
        size, device = self.corpus_size, str(self.indices.device)
        return pyro.plate("documents", size, subsample=self.indices, dim=-1, device=device)


class Documents:
    """Counts, periods and any `extras` with a row for each document, from which batches are cut."""

    def __init__(
        self,
        counts: sp.csr_matrix,
        period: np.ndarray,
        extras: dict[str, np.ndarray] | None = None,
        lengths: np.ndarray | None = None,
    ) -> None:
        self.counts, self.extras = ops.SparseCounts.of(counts), extras or {}
        self.period = np.asarray(period, dtype=np.int64)
        self.lengths = row_sums(counts) if lengths is None else lengths

    def __len__(self) -> int:
        return len(self.period)

    def batch(self, rows: np.ndarray, device: torch.device) -> Batch:
        periods, slot = np.unique(self.period[rows], return_inverse=True)
        return Batch(
            indices=ops.send(rows, device),
            words=self.counts.take(rows).cells().to(device, non_blocking=True),
            lengths=ops.send(self.lengths[rows], device).to(torch.get_default_dtype()),
            period=ops.send(self.period[rows], device),
            periods=ops.send(periods, device),
            slot=ops.send(slot, device),
            corpus_size=len(self),
            extras={name: ops.send(values[rows], device) for name, values in self.extras.items()},
        )

    def chunks(self, max_cells: int) -> list[np.ndarray]:
        """All rows, in runs of about `max_cells` cells. An empty document counts as one cell."""
        return [np.arange(run.start, run.stop) for run in self.counts.row_runs(max_cells)]
