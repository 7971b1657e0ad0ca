"""Work that several threads share."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from threadpoolctl import ThreadpoolController, threadpool_limits

from pyrotopics import ops

Map = Callable[..., Iterator[Any]]

_OMP_PAUSE_SOFT = 1  # of the OpenMP standard: threads may end, and all settings stay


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


def release_idle_workers() -> None:
    """End the OpenMP workers of this thread, which torch starts again when it needs them.

    GNU OpenMP counts idle workers too. With more of them than cores, all sleep between two
    operations, and SVI in another thread is then slower on two cores than on one.
    """
    for library in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        if hasattr(library.dynlib, "omp_pause_resource_all"):  # since GCC 9
            library.dynlib.omp_pause_resource_all(_OMP_PAUSE_SOFT)
