"""Arithmetic on tables of cells by topics, a chunk at a time.

A batch of long documents makes such a table far larger than a CPU's cache, and then each whole
temporary costs more to allocate than to fill.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_MIN_CELLS = 2048


def chunk_cells(num_topics: int, device: torch.device) -> int:
    """The cells in a chunk: few enough to stay in a CPU's cache, many to fill a GPU."""
    numbers = 2**19 if device.type == "cpu" else 2**26
    return max(numbers // num_topics, _MIN_CELLS)


def in_chunks(num_topics: int, *by_cell: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Views of the same run of cells in each tensor, run after run."""
    size = chunk_cells(num_topics, by_cell[0].device)
    return zip(*(tensor.split(size) for tensor in by_cell), strict=True)


class DocumentSums:
    """Sums a value for each cell, (cells, any), over the tokens of each document.

    Unlike `index_add`, this adds in one order on every device. `document` must be sorted.
    """

    def __init__(self, document: Tensor, count: Tensor, num_documents: int) -> None:
        self.count, self.cells = count, torch.arange(len(count), device=count.device)
        self.offsets = torch.searchsorted(
            document, torch.arange(num_documents, device=count.device)
        )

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
        parts = [
            table.index_select(0, rows).mul_(shares.index_select(0, documents)).sum(-1)
            for documents, rows in in_chunks(table.shape[-1], document, row)
        ]
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, None]:
        shares, document, table, row = ctx.saved_tensors
        to_shares, to_table = torch.zeros_like(shares), torch.zeros_like(table)
        chunks = in_chunks(table.shape[-1], document, row, gradient.unsqueeze(-1))
        for documents, rows, weights in chunks:
            to_shares.index_add_(0, documents, table.index_select(0, rows).mul_(weights))
            to_table.index_add_(0, rows, shares.index_select(0, documents).mul_(weights))
        return to_shares, None, to_table, None
