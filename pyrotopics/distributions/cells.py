"""Arithmetic on tables of cells by topics, a chunk at a time.

A batch of long documents makes such a table far larger than a CPU's cache, and then each whole
temporary costs more to allocate than to fill.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

FUSED_DEVICES: tuple[str, ...] = ("cpu",)

_MIN_CELLS = 2048


def chunk_cells(num_topics: int, device: torch.device) -> int:
    """The cells in a chunk: few enough to stay in a CPU's cache, many to fill a GPU."""
    numbers = 2**19 if device.type == "cpu" else 2**26
    return max(numbers // num_topics, _MIN_CELLS)


def fused(values: Tensor) -> Any:
    """The module `compiled.cells`, if its loops can take these values, and otherwise None."""
    if values.device.type not in FUSED_DEVICES or values.dtype != torch.float32:
        return None
    if type(values) not in (Tensor, torch.nn.Parameter):  # Pyro traces its graph by a subclass
        return None
    from pyrotopics.compiled import cells  # numba is slow to import

    return cells


def as_array(values: Tensor) -> np.ndarray:
    return values.detach().contiguous().numpy()


def as_table(*parts: Tensor) -> Any:
    """A copy of these matrices, one below the other, as a `compiled.tables.Table`."""
    from pyrotopics.compiled.tables import Table

    table = Table(sum(map(len, parts)), parts[0].shape[1])
    np.concatenate([part.detach().numpy() for part in parts], out=table.values)
    return table


def in_chunks(num_topics: int, *by_cell: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Views of the same run of cells in each tensor, run after run."""
    size = chunk_cells(num_topics, by_cell[0].device)
    return zip(*(tensor.split(size) for tensor in by_cell), strict=True)


class DocumentSums:
    """Sums a value for each cell, (cells, any), over the tokens of each document.

    Unlike `index_add`, this adds in one order on every device. `document` must be sorted.
    """

    def __init__(self, document: Tensor, count: Tensor, num_documents: int) -> None:
        self.document, self.count = document, count
        self.cells = torch.arange(len(count), device=count.device)
        self.offsets = torch.searchsorted(
            document, torch.arange(num_documents, device=count.device)
        )

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each document's cells begin and the last one's end, and their counts."""
        return np.append(self.offsets.numpy(), len(self.count)), as_array(self.count.float())

    def __call__(self, values: Tensor) -> Tensor:
        count = self.count.to(values.dtype)
        return embedding_bag(self.cells, values, self.offsets, mode="sum", per_sample_weights=count)


def cell_products(shares: Tensor, document: Tensor, table: Tensor, row: Tensor) -> Tensor:
    """`(shares[document] * table[row]).sum(-1)`, with no tensor of cells by topics kept."""
    dtype = torch.promote_types(shares.dtype, table.dtype)
    return _CellProducts.apply(shares.to(dtype), document, table.to(dtype), row)


class _CellProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, shares: Tensor, document: Tensor, table: Tensor, row: Tensor) -> Tensor:
        ctx.save_for_backward(shares, document, table, row)
        ctx.loops = shares.shape[1:] == table.shape[1:] and fused(shares) and fused(table)
        if ctx.loops and _is_inside(document, len(shares)) and _is_inside(row, len(table)):
            return torch.from_numpy(
                ctx.loops.products(*map(as_array, (shares, document, table, row)))
            )
        parts = [
            table.index_select(0, rows).mul_(shares.index_select(0, documents)).sum(-1)
            for documents, rows in in_chunks(table.shape[-1], document, row)
        ]
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, None]:
        shares, document, table, row = ctx.saved_tensors
        to_shares, to_table = shares.new_zeros(shares.shape), table.new_zeros(table.shape)
        if ctx.loops:
            ctx.loops.add_rows(*map(as_array, (to_shares, document, table, row, gradient)))
            ctx.loops.add_rows(*map(as_array, (to_table, row, shares, document, gradient)))
            return to_shares, None, to_table, None
        chunks = in_chunks(table.shape[-1], document, row, gradient.unsqueeze(-1))
        for documents, rows, weights in chunks:
            to_shares.index_add_(0, documents, table.index_select(0, rows).mul_(weights))
            to_table.index_add_(0, rows, shares.index_select(0, documents).mul_(weights))
        return to_shares, None, to_table, None


def _is_inside(index: Tensor, size: int) -> bool:
    """Compiled loops check no index, so a wrong one is left for torch to refuse."""
    return not len(index) or (index.numpy().min() >= 0 and index.numpy().max() < size)
