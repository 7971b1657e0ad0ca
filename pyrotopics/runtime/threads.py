"""Work that several threads share."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

Map = Callable[..., Iterator[Any]]


@contextmanager
def threaded_map(threads: int, device: torch.device | None = None) -> Iterator[Map]:
    """A `map` that keeps the order. An error or Ctrl-C drops the calls that have not begun.

    Work on a GPU `device` gets one thread, since every further one would need memory of its own.
    """
    if threads == 1 or (device is not None and device.type != "cpu"):
        yield map
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
