"""What a fit changes in torch and Pyro while it runs, and how that is kept from the user."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pyro
import torch
from threadpoolctl import threadpool_limits

from pyrotopics.messages import method_option, option

_GLOBALS = threading.RLock()


def keep_freed_memory(megabytes: int) -> None:
    """Stop glibc from giving each step's memory back to the system, only to fault it in again.

    It keeps twice the largest block of up to 32 MB that was ever freed: see mallopt(3). The page
    faults took a third of a step of SVI. No page of this block is touched.
    """
    np.empty(megabytes * 2**20, np.uint8)


@contextmanager
def own_random_state(*devices: torch.device) -> Iterator[None]:
    """Torch's generators and Pyro's handlers are global, so one thread at a time may use them."""
    with _GLOBALS, torch.random.fork_rng([device for device in devices if device.type == "cuda"]):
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
        with computing_on(device):
            yield


@contextmanager
def computing_on(device: torch.device) -> Iterator[None]:
    """The surroundings of any work on a GPU. On the CPU nothing changes."""
    try:
        with ExitStack() as stack:
            if device.type == "cuda":
                for context in _GLOBALS, torch.cuda.device(device), repeatable(), without_tf32():
                    stack.enter_context(context)
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(
            f"{device} ran out of memory. Pass a smaller batch, as in "
            f"{method_option('SVI', batch_size=128)}, use fewer topics, words or periods, "
            f"or pass {option('device', 'cpu')}."
        ) from error


@contextmanager
def without_tf32() -> Iterator[None]:
    """Products of matrices in full float32, whatever the user has set.

    torch has an older and a newer setting, and refuses to read the older while the two disagree.
    """
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    newer = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    older = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(older)
        for backend, precision in zip(backends, newer, strict=True):
            backend.fp32_precision = precision


@contextmanager
def repeatable() -> Iterator[None]:
    """CUDA adds in one order, and an LSTM does without cuDNN, which would round to TF32."""
    cudnn, deterministic = torch.backends.cudnn, torch.utils.deterministic
    mode = torch.get_deterministic_debug_mode()
    before = cudnn.enabled, deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.set_deterministic_debug_mode(max(mode, 1))  # 1 only warns where there is no such order
    cudnn.enabled = deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        cudnn.enabled, deterministic.fill_uninitialized_memory = before  # type: ignore[attr-defined]
