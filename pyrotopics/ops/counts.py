"""Sparse counts on any device, and the same counts as a list of tokens."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from pyrotopics.ops.devices import CPU, send, to_numpy


class _ByWord(NamedTuple):
    """The cells sorted by word: where each word's begin, their documents, and their old places."""

    offsets: Tensor
    document: Tensor
    order: Tensor


@dataclass(frozen=True, eq=False)
class _Layout:
    """Where the cells are. It is worked out once for all counts that have the same cells."""

    offsets: Tensor
    word: Tensor
    num_words: int
    known_offsets: np.ndarray | None = None

    @cached_property
    def host_offsets(self) -> np.ndarray:
        """With these, rows are cut on a GPU without waiting for it."""
        return to_numpy(self.offsets) if self.known_offsets is None else self.known_offsets

    @cached_property
    def document(self) -> Tensor:
        rows = torch.arange(len(self.offsets) - 1, device=self.word.device)
        return _repeated(rows, self.offsets.diff(), len(self.word))

    @cached_property
    def by_word(self) -> _ByWord:
        if self.word.device == CPU:  # SciPy's counting sort is ten times as fast as torch's sort
            cells = np.arange(len(self.word)), self.word.numpy(), self.host_offsets
            matrix = sp.csr_matrix(cells, (len(self.offsets) - 1, self.num_words)).tocsc()
            parts = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
            return _ByWord(*map(torch.from_numpy, parts))
        word, order = self.word.sort(stable=True)
        words = torch.arange(self.num_words + 1, dtype=word.dtype, device=word.device)
        return _ByWord(torch.searchsorted(word, words), self.document[order].int(), order)


class SparseCounts:
    """Documents by words, in compressed rows. A cell is a count that is stored.

    Attributes:
        offsets: document d has the cells from `offsets[d]` to `offsets[d + 1]`, int64.
        word: each cell's column, int32.
        count: each cell's tokens, or any weight in their place.
    """

    def __init__(self, layout: _Layout, count: Tensor) -> None:
        self._layout = layout
        self.offsets = layout.offsets
        self.word = layout.word
        self.num_words = layout.num_words
        self.count = count

    @classmethod
    def of(cls, matrix: sp.csr_matrix, device: torch.device = CPU) -> Self:
        """On the CPU they share the matrix's memory."""
        offsets = matrix.indptr.astype(np.int64)
        word = send(matrix.indices.astype(np.int32, copy=False), device)
        layout = _Layout(send(offsets, device), word, matrix.shape[1], offsets)
        return cls(layout, send(matrix.data, device))

    @classmethod
    def of_cells(
        cls, document: Tensor, word: Tensor, count: Tensor, shape: tuple[int, int]
    ) -> Self:
        """From cells in the order of their `document`."""
        rows = torch.arange(shape[0] + 1, dtype=document.dtype, device=document.device)
        layout = _Layout(torch.searchsorted(document.contiguous(), rows), word.int(), shape[1])
        vars(layout)["document"] = document.long()
        return cls(layout, count)

    @classmethod
    def with_own_words(cls, document: Tensor, count: Tensor, num_documents: int) -> Self:
        """Each cell has a column to itself, for a table with a row for each cell."""
        cells = torch.arange(len(count), dtype=torch.int32, device=count.device)
        return cls.of_cells(document, cells, count, (num_documents, len(count)))

    def __len__(self) -> int:
        return self.offsets.shape[0] - 1

    @property
    def device(self) -> torch.device:
        return self.word.device

    @property
    def document(self) -> Tensor:
        """Each cell's row, int64."""
        return self._layout.document

    @property
    def host_offsets(self) -> np.ndarray:
        return self._layout.host_offsets

    @property
    def cells_by_word(self) -> Tensor:
        """The place of each cell of `transposed` among these."""
        return self._layout.by_word.order

    @cached_property
    def transposed(self) -> Self:
        """Words by documents."""
        offsets, document, order = self._layout.by_word
        return type(self)(_Layout(offsets, document, len(self)), self.count.index_select(0, order))

    def with_counts(self, count: Tensor) -> Self:
        """The same cells with other values."""
        return type(self)(self._layout, count)

    def to(self, device: torch.device) -> Self:
        if device == self.device:
            return self
        waits = device == CPU  # a copy to the host must be complete before it is read
        offsets, word, count = (
            part.to(device, non_blocking=not waits)
            for part in (self.offsets, self.word, self.count)
        )
        return type(self)(_Layout(offsets, word, self.num_words, self.host_offsets), count)

    def to_scipy(self) -> sp.csr_matrix:
        parts = to_numpy(self.count), to_numpy(self.word), self.host_offsets
        return sp.csr_matrix(parts, (len(self), self.num_words))

    def take(self, rows: np.ndarray) -> Self:
        """These documents, with nothing read back from a GPU. Row -1 is an empty document."""
        starts = self.host_offsets[rows]
        sizes = np.where(rows < 0, 0, self.host_offsets[rows + 1] - starts)
        offsets = np.concatenate([[0], sizes.cumsum()])
        shifts = send(starts - offsets[:-1], self.device)
        shift = _repeated(shifts, send(sizes, self.device), offsets[-1].item())
        cell = shift.add_(torch.arange(len(shift), device=self.device))
        word = self.word.index_select(0, cell)
        layout = _Layout(send(offsets, self.device), word, self.num_words, offsets)
        return type(self)(layout, self.count.index_select(0, cell))

    def as_blocks(self, num_blocks: int) -> Self:
        """Block-diagonal: each of so many equal runs of documents has a vocabulary to itself."""
        if num_blocks == 1:
            return self
        block = self.document // (len(self) // num_blocks)
        word = self.word + (block * self.num_words).int()
        layout = _Layout(self.offsets, word, num_blocks * self.num_words, self.host_offsets)
        return type(self)(layout, self.count)

    def without_zeros(self) -> Self:
        kept = self.count.nonzero()[:, 0]
        offsets = torch.searchsorted(kept, self.offsets)
        layout = _Layout(offsets, self.word.index_select(0, kept), self.num_words)
        return type(self)(layout, self.count.index_select(0, kept))

    def cells(self) -> Tensor:
        """(3, cells) of document, word and count, as `BagOfWords` takes them."""
        return torch.stack([self.document, self.word.long(), self.count.long()])

    def row_runs(self, max_cells: int) -> list[slice]:
        """All rows, in runs of about `max_cells` cells. An empty document counts as one cell."""
        cells = self.host_offsets[1:] + np.arange(len(self))
        ends = np.flatnonzero(np.diff(cells // max_cells)) + 1
        return [slice(*pair) for pair in pairwise([0, *ends.tolist(), len(self)])]

    def run(self, rows: slice) -> Self:
        """These successive documents, without a copy of their cells."""
        known = self.host_offsets[rows.start : rows.stop + 1]
        cells = slice(known[0].item(), known[-1].item())
        offsets = self.offsets[rows.start : rows.stop + 1] - cells.start
        layout = _Layout(offsets, self.word[cells], self.num_words, known - cells.start)
        return type(self)(layout, self.count[cells])

    def tokens(self) -> "Tokens":
        """One entry for each token, all in topic 0."""
        count = self.count.int()
        ends = torch.nn.functional.pad(count.cumsum(0), (1, 0)).index_select(0, self.offsets)
        word = _repeated(self.word, count, int(ends[-1]))
        order = ends.diff().argsort(descending=True, stable=True).int()
        return Tokens(ends, word, torch.zeros_like(word, dtype=torch.int16), order)


class Tokens(NamedTuple):
    """Every token with its topic, which a sweep changes in place.

    Attributes:
        offsets: document d has the tokens from `offsets[d]` to `offsets[d + 1]`, int64.
        word: int32.
        topic: int16.
        order: the documents from the longest down, int32.
    """

    offsets: Tensor
    word: Tensor
    topic: Tensor
    order: Tensor


def _repeated(values: Tensor, repeats: Tensor, total: int) -> Tensor:
    if values.device == CPU:  # NumPy is several times as fast, and needs no index
        return torch.from_numpy(values.numpy().repeat(repeats.numpy()))
    return values.repeat_interleave(repeats, output_size=total)
