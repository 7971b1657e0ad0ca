"""Threads and memory: what a fit may use, and whether that is enough."""

import math
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import SVI, Method, Sampling
from pyrotopics.inference.protocol import TopicModel
from pyrotopics.posterior.posterior import DRAW_BUDGET

_THREADS_PAY_FROM = 4_000_000  # tokens times topics
# Address space that a fit maps and hardly touches: the compiler, and its threads' stacks and heaps.
_UNTOUCHED = 500_000_000
_CPU_FILES = {  # the quota and its period, in version 2 of cgroups and in version 1
    "": ("cpu.max",),
    "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us"),
}
_MEMORY_FILES = {  # likewise the limit and the use
    "": ("memory.max", "memory.current"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes"),
}


def default_threads(model: TopicModel, corpus: Corpus, method: Method) -> int:
    """torch's own number within any quota of CPU time; but one for a small job by SVI.

    torch follows `OMP_NUM_THREADS` and the cores that the process may use, but no quota.
    """
    is_small = corpus.lengths.sum() * model.num_topics < _THREADS_PAY_FROM
    return 1 if is_small and isinstance(method, SVI) else usable_threads()


def usable_threads(root: Path = Path("/")) -> int:
    """torch's threads, or fewer if a container or a Slurm job has the time of fewer cores."""
    threads = torch.get_num_threads()
    for controller, folder in _cgroups(root, _CPU_FILES):
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            numbers = " ".join((folder / name).read_text() for name in _CPU_FILES[controller])
            quota, period = map(int, numbers.split())
            if quota > 0:  # version 1 writes -1 for none
                threads = min(threads, math.ceil(quota / period))
    return threads


def available_memory(root: Path = Path("/")) -> int:
    """Free bytes, within the limits of a container, a Slurm job, `ulimit -v` and `ulimit -d`."""
    free = psutil.virtual_memory().available
    for controller, folder in _cgroups(root, _MEMORY_FILES):
        with suppress(OSError, ValueError):  # no such file, or a limit of "max"
            limit, used = (int((folder / name).read_text()) for name in _MEMORY_FILES[controller])
            free = min(free, limit - used + _cached_files(folder))
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            limit = process.rlimit(kind)[0]
            if limit != psutil.RLIM_INFINITY:
                free = min(free, max(limit - taken - _UNTOUCHED, 0))
    return free


def _cgroups(root: Path, controllers: Container[str]) -> Iterator[tuple[str, Path]]:
    """The folders in which Linux keeps these limits of this process, and of the groups above it."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, names, group = line.split(":", 2)
        for controller in names.split(","):
            if controller in controllers:
                for level in (Path(group), *Path(group).parents):
                    yield controller, root / "sys/fs/cgroup" / controller / str(level).lstrip("/")


def _cached_files(folder: Path) -> int:
    """They count as used, but give way."""
    stat = folder / "memory.stat"
    sizes = dict(map(str.split, stat.read_text().splitlines())) if stat.exists() else {}
    names = ("active_file", "inactive_file")
    return sum(int(sizes.get(f"total_{name}", sizes.get(name, 0))) for name in names)


def host_memory(
    model: TopicModel,
    corpus: Corpus,
    method: Method,
    chains: int,
    at_once: int,
    device: torch.device,
    for_reruns: int,
) -> int:
    """About how many bytes a job takes, whose chains run on `device`, `at_once` at a time."""
    topics, words, periods = model.num_topics, len(corpus.vocabulary), len(corpus.timeline)
    shares = 4 * len(corpus) * topics
    draws = min(4 * DRAW_BUDGET, 1000 * topics * (words + periods * topics))
    answers = shares + draws + 4 * topics * words * (periods if model.changing_words else 1)
    working = 2 * shares + (0 if ops.is_gpu(device) else model.memory(corpus, method))
    for_chains = (chains + 1) * answers + _chains_in_memory(method, chains, at_once) * working
    return max(for_chains + for_reruns // 3, for_reruns)  # a third of those stays to the end


def gpu_memory(model: TopicModel, corpus: Corpus, method: Method, chains: int) -> int:
    """About how many bytes the chains take on a GPU."""
    if not isinstance(method, Sampling):
        return model.memory(corpus, method)
    shares = 4 * len(corpus) * model.num_topics
    each = model.memory(corpus, method) + shares
    # The counts, the running sums from which the tokens are listed, and the shares of one draw.
    common = 8 * corpus.counts.nnz + max(16 * corpus.counts.nnz, 6 * shares)
    return _chains_in_memory(method, chains, 1) * each + common


def _chains_in_memory(method: Method, chains: int, at_once: int) -> int:
    """Chains whose length adapts wait for each other."""
    return chains if isinstance(method, Sampling) and method.is_adaptive else at_once


def check_room(
    model: TopicModel, corpus: Corpus, chains: int, needed: int, free: int, device: torch.device
) -> None:
    """Refuse a job that cannot fit, before any of it is built. The sizes are in bytes."""
    if needed <= free:
        return
    memory = f"memory on {device}" if ops.is_gpu(device) else "memory"
    raise MemoryError(
        f"{type(model).__name__} with {model.num_topics} topics, {len(corpus.vocabulary):,} words, "
        f"{len(corpus.timeline):,} periods and {len(corpus):,} documents would need about "
        f"{needed / 1e9:,.1f} GB of {memory}, and {free / 1e9:,.1f} GB is free. Use longer periods "
        "(period=), fewer words (max_words=), fewer topics"
        f"{' or fewer chains' if chains > 1 else ''}."
    )
