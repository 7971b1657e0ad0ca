"""Sums over groups of documents, such as periods."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from pyrotopics.ops import reference
from pyrotopics.ops.counts import SparseCounts

_RUN = 256  # documents that are added in float32, which keeps about five digits of their sum


class GroupSums:
    """Adds up the rows of each group in one order, first in short runs and then in float64.

    The runs also give a GPU many sums to take side by side, where the groups are few and large.
    """

    def __init__(self, group: np.ndarray, num_groups: int, device: torch.device) -> None:
        order = np.argsort(group, kind="stable")
        edges = np.concatenate([[0], np.bincount(group, minlength=num_groups).cumsum()])
        runs = np.union1d(edges, np.arange(0, len(group), _RUN))
        self._runs = _ones(order, runs, device)
        self._groups = _ones(np.arange(len(runs) - 1), np.searchsorted(runs, edges), device)

    def __call__(self, rows: Tensor) -> Tensor:
        """From (documents, any) to float64 (groups, any)."""
        return reference.times(self._groups, reference.times(self._runs, rows).double())


def _ones(columns: np.ndarray, offsets: np.ndarray, device: torch.device) -> SparseCounts:
    parts = np.ones(len(columns), np.float32), columns, offsets
    return SparseCounts.of(sp.csr_matrix(parts, (len(offsets) - 1, len(columns))), device)
