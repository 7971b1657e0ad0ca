"""The only choice of a device, and of the code that runs on it."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyrotopics.messages import method_option, option, warn

CPU = torch.device("cpu")

# Below this the CPU is done in a second or two, which is less than a GPU takes to start.
GPU_FROM_TOKENS = 200_000

# torch's settings and generators, and Pyro's handlers, are global: one thread at a time uses them.
GLOBALS = threading.RLock()

# The numbers in a table of cells by topics: few enough for a CPU's cache, many to fill a GPU.
_CPU_CHUNK, _GPU_CHUNK = 2**19, 2**26
_MIN_CHUNK_CELLS = 2048  # or the calls would cost more than the work
_OLDEST_TRITON_CHIP = (7, 5)  # the compute capability from which the kernels are known to compile

# Pyro traces a model's graph by a subclass, which compiled code would drop.
_PLAIN: tuple[type, ...] = (Tensor, torch.nn.Parameter)
_IS_REFERENCE_ONLY = ContextVar("_IS_REFERENCE_ONLY", default=False)


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """A host array on `device`, without waiting for the copy. The CPU shares its memory."""
    shared = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    return shared.to(device, non_blocking=True)


def as_tensor(array: Any, device: torch.device) -> Tensor:
    """The same as float32."""
    return send(np.asarray(array, np.float32), device)


def to_numpy(values: Tensor) -> np.ndarray:
    """On a GPU this waits for all work before it. The CPU shares its memory."""
    return values.detach().cpu().numpy()


def is_gpu(device: torch.device) -> bool:
    return device.type != "cpu"


def chunk_cells(num_topics: int, device: torch.device) -> int:
    """How many cells to take at once, where each needs a row of K numbers."""
    numbers = _GPU_CHUNK if is_gpu(device) else _CPU_CHUNK
    return max(numbers // num_topics, _MIN_CHUNK_CELLS)


def backend(*values: Tensor) -> Any:
    """The module whose operations suit these tensors: `cpu`, `cuda` or `reference`."""
    is_plain = all(type(part) in _PLAIN and part.dtype == torch.float32 for part in values)
    device = values[0].device
    if is_plain and not _IS_REFERENCE_ONLY.get() and has_kernels(device):
        return kernels_of(device)
    return _module("reference")


def kernels_of(device: torch.device) -> Any:
    return _module("cuda" if is_gpu(device) else "cpu")


@cache
def _module(name: str) -> Any:
    """numba and Triton are slow to import, so that waits until here."""
    return import_module(f"pyrotopics.ops.{name}")


def has_kernels(device: torch.device) -> bool:
    """Whether compiled code runs there, without which no sampler does."""
    return not is_gpu(device) or missing_for_kernels(device) is None


@cache
def missing_for_kernels(device: torch.device) -> str | None:
    """What keeps Triton from running on this GPU, if anything."""
    if device.type != "cuda":
        return "it is no CUDA GPU"
    if torch.cuda.get_device_capability(device) < _OLDEST_TRITON_CHIP:
        return "it is too old for Triton"
    try:
        # Starting the driver builds a small C module, as each kernel will.
        import_module("triton").runtime.driver.active.get_current_target()
    except ImportError:
        return "Triton is not installed"
    except Exception as error:  # each compiler, and the lack of one, fails in its own way
        return f"Triton needs a C compiler and Python's headers ({error})"
    return None


@contextmanager
def reference_only() -> Iterator[None]:
    """Plain torch in place of compiled code, in this thread."""
    token = _IS_REFERENCE_ONLY.set(True)
    try:
        yield
    finally:
        _IS_REFERENCE_ONLY.reset(token)


def choose_device(device: str | torch.device, wants_gpu: bool) -> torch.device:
    """The user's `device`, checked. "auto" is a GPU if the job `wants_gpu` and one can be used."""
    if device == "auto":
        device = "cuda" if wants_gpu and torch.cuda.is_available() else "cpu"
        if device == "cuda" and (fault := _too_few_gpus() or _fault(_local_rank())):
            warn(f"{fault} Fitting on the CPU.")
            device = "cpu"
    kind, _, number = str(device).partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdigit():
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    if kind == "cpu":
        return CPU
    if not number and torch.cuda.device_count() and (fault := _too_few_gpus()):
        raise ValueError(f"{fault} Start fewer processes, or pass {option('device', 'cpu')}.")
    index = int(number) if number else _local_rank()
    if index >= torch.cuda.device_count():
        raise ValueError(
            f"{option('device', device)} is not there: torch sees {torch.cuda.device_count()} CUDA "
            f"GPUs. Install a CUDA build of torch, or pass {option('device', 'cpu')}."
        )
    if fault := _fault(index):
        raise ValueError(f"{fault} Install a build that has, or pass {option('device', 'cpu')}.")
    return torch.device("cuda", index)


def device_for(fitted_on: str, num_cells: int) -> torch.device:
    """Where an answer goes over this many cells: on the fit's GPU, if it is there and pays."""
    found = re.fullmatch(r"cuda:(\d{1,3})", str(fitted_on))
    if found is None or num_cells < GPU_FROM_TOKENS or not torch.cuda.is_available():
        return CPU
    index = int(found[1])
    if index >= torch.cuda.device_count() or _fault(index):
        return CPU
    device = torch.device("cuda", index)
    # A cell takes 8 bytes, and 40 while cells are sorted. A chunk has up to eight tables.
    has_room = free_memory(device) > 48 * num_cells + 8 * 4 * _GPU_CHUNK
    return device if has_room else CPU


def free_memory(gpu: torch.device) -> int:
    """Free bytes. CUDA counts as used what torch only keeps for later."""
    kept = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return torch.cuda.mem_get_info(gpu)[0] + kept


def generator(device: torch.device, key: Any) -> torch.Generator:
    """A stream that leaves torch's global ones alone."""
    return torch.Generator(device if device.type == "cuda" else CPU).manual_seed(int(key))


def seed_torch(seed: int, device: torch.device) -> None:
    """torch's own streams: the CPU's, and that of this one GPU."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


@contextmanager
def computing_on(device: torch.device) -> Iterator[None]:
    """The surroundings of any work on a GPU. On the CPU nothing changes."""
    try:
        with ExitStack() as stack:
            if device.type == "cuda":
                for context in GLOBALS, torch.cuda.device(device), repeatable(), without_tf32():
                    stack.enter_context(context)
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(
            f"{device} ran out of memory. Use fewer topics, words or periods, or pass "
            f"{option('device', 'cpu')}. SVI can also take smaller batches, as in "
            f"{method_option('SVI', batch_size=128)}."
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


@contextmanager
def in_any_order() -> Iterator[None]:
    """For a sum of integers, which `repeatable` would have CUDA sort first, to no purpose."""
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(0)
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)


def _local_rank() -> int:
    """torchrun gives each process a GPU."""
    return int(os.environ.get("LOCAL_RANK", "0"))


def _too_few_gpus() -> str | None:
    """NCCL refuses two processes on one GPU, and all must agree on where they run."""
    processes = max(int(os.environ.get("LOCAL_WORLD_SIZE", "1")), _local_rank() + 1)
    if processes <= (gpus := torch.cuda.device_count()):
        return None
    return f"Each of the {processes} processes on this machine needs a GPU, and torch sees {gpus}."


def _fault(index: int) -> str | None:
    """Why this build of torch cannot use a GPU that it sees.

    Binary code runs on later GPUs of its own major version, and PTX on all later ones.
    """
    if torch.version.cuda is None or index >= torch.cuda.device_count():
        return None
    major, minor = torch.cuda.get_device_capability(index)
    built = torch.cuda.get_arch_list()
    for kind, first, last in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(built)):
        if (int(first), int(last)) <= (major, minor) and (kind == "compute" or int(first) == major):
            return None
    return (
        f"This build of torch has no kernels for GPU {index} (sm_{major}{minor})."
        if built
        else None
    )
