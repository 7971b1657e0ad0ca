"""Work that several threads share."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from pyrotopics import ops

Map = Callable[..., Iterator[Any]]


@contextmanager
def threaded_map(threads: int, device: torch.device = ops.CPU) -> Iterator[Map]:
    """A `map` that keeps the order. An error or Ctrl-C drops the calls that have not begun.

    Work on a GPU `device` gets one thread, since every further one would need memory of its own.
    """
    with single_threaded():
        if threads == 1 or ops.is_gpu(device):
            yield map
            return
        pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def single_threaded() -> Iterator[None]:
    """torch and BLAS use only the thread that calls them, so no number of threads changes a sum."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(before)
