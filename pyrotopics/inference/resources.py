"""Threads, devices and memory: what a fit may use, and whether that is enough."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import SVI, Method
from pyrotopics.inference.protocol import TopicModel
from pyrotopics.posterior.posterior import DRAW_BUDGET

_THREADS_PAY_FROM = 4_000_000  # tokens times topics
_CGROUP_FILES = {  # the limit and the use, in version 2 and in version 1
    "": ("memory.max", "memory.current"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes"),
}


def default_threads(model: TopicModel, corpus: Corpus, method: Method) -> int:
    """torch's own number, which follows `OMP_NUM_THREADS`; but one for a small job by SVI."""
    is_small = corpus.lengths.sum() * model.num_topics < _THREADS_PAY_FROM
    return 1 if is_small and isinstance(method, SVI) else torch.get_num_threads()


def available_memory(root: Path = Path("/")) -> int:
    """Free bytes, within the limits of a container or a Slurm job, which Linux keeps as cgroups."""
    free, listing = psutil.virtual_memory().available, root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        for level in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / controller / str(level).lstrip("/")
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                limit, used = (int((folder / n).read_text()) for n in _CGROUP_FILES[controller])
                free = min(free, limit - used + _cached_files(folder))
    return free


def _cached_files(folder: Path) -> int:
    """They count as used, but give way."""
    stat = folder / "memory.stat"
    sizes = dict(map(str.split, stat.read_text().splitlines())) if stat.exists() else {}
    names = ("active_file", "inactive_file")
    return sum(int(sizes.get(f"total_{name}", sizes.get(name, 0))) for name in names)


def check_memory(
    model: TopicModel,
    corpus: Corpus,
    method: Method,
    chains: int,
    at_once: int,
    device: torch.device,
    for_reruns: int,
    on_gpu: int,
) -> None:
    """Refuse a job that cannot fit, before any of it is built. The last two are in bytes."""
    topics, words, periods = model.num_topics, len(corpus.vocabulary), len(corpus.timeline)
    working = model.memory(corpus, method)
    shares = 4 * len(corpus) * topics
    draws = min(4 * DRAW_BUDGET, 1000 * topics * (words + periods * topics))
    answers = shares + draws + 4 * topics * words * (periods if model.changing_words else 1)
    on_host = (chains + 1) * answers + at_once * (
        2 * shares + (working if device.type == "cpu" else 0)
    )

    on_host = max(on_host + for_reruns // 3, for_reruns)
    limits = [("memory", on_host, available_memory())]
    if device.type == "cuda":
        limits.append((f"memory on {device}", on_gpu, ops.free_memory(device)))
    for what, needed, free in limits:
        if needed > free:
            raise MemoryError(
                f"{type(model).__name__} with {topics} topics, {words:,} words, {periods:,} "
                f"periods and {len(corpus):,} documents would need about {needed / 1e9:,.1f} GB of "
                f"{what}, and {free / 1e9:,.1f} GB is free. Use longer periods (period=), "
                f"fewer words (max_words=), fewer topics{' or fewer chains' if chains > 1 else ''}."
            )
