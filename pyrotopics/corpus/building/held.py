"""Cleaned texts, held from when they are read until their words are counted."""

import pickle
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from pyrotopics.corpus.limits import MAX_KEPT_CHARACTERS


class HeldBatches:
    """Past `MAX_KEPT_CHARACTERS`, batches are compressed in memory to about a third."""

    def __init__(self) -> None:
        self._batches: list[list[Any] | tuple[bytes, int]] = []
        self._size = 0

    @property
    def is_small(self) -> bool:
        return self._size <= MAX_KEPT_CHARACTERS

    def add(self, batch: list[Any], size: int) -> None:
        self._size += size
        if self.is_small:
            self._batches.append(batch)
        else:
            data = pickle.dumps(batch)
            self._batches.append((pa.compress(data, "zstd", asbytes=True), len(data)))

    def __iter__(self) -> Iterator[list[Any]]:
        return map(_opened, self._batches)

    def release(self) -> Iterator[list[Any]]:
        """Each batch for the last time, so that its memory is free for the counts."""
        while self._batches:
            yield _opened(self._batches.pop(0))


def _opened(batch: list[Any] | tuple[bytes, int]) -> list[Any]:
    return batch if isinstance(batch, list) else pickle.loads(pa.decompress(*batch, "zstd"))
