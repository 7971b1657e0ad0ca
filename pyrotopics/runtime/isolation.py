"""What a fit changes in torch and Pyro while it runs, and how that is kept from the user."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import pyro
import torch
from threadpoolctl import threadpool_limits

from pyrotopics import ops
from pyrotopics.ops.devices import GLOBALS


def keep_freed_memory(megabytes: int) -> None:
    """Stop glibc from giving each step's memory back to the system, only to fault it in again.

    It keeps twice the largest block of up to 32 MB that was ever freed: see mallopt(3). The page
    faults took a third of a step of SVI. No page of this block is touched.
    """
    np.empty(megabytes * 2**20, np.uint8)


@contextmanager
def own_random_state(*devices: torch.device) -> Iterator[None]:
    """Torch's generators and Pyro's handlers are global, so one thread at a time may use them."""
    with GLOBALS, torch.random.fork_rng([device for device in devices if device.type == "cuda"]):
        yield


@contextmanager
def training(threads: int, device: torch.device) -> Iterator[None]:
    """The surroundings of SVI. Enter them in a new thread, which ends with the fit.

    Subnormal floats are very slow on some CPUs, and are flushed to zero. That setting belongs to a
    thread and to the workers that it starts, and could not be taken back from those.
    """
    keep_freed_memory(30)
    with own_random_state(device), ExitStack() as stack:
        stack.enter_context(pyro.get_param_store().scope())
        stack.enter_context(pyro.validation_enabled(False))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(threadpool_limits(threads))
        torch.set_flush_denormal(True)
        torch.set_num_threads(threads)
        with ops.computing_on(device):
            yield
