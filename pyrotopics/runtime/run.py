"""What surrounds one chain while it runs: its seed, resources, progress and checkpoint."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp
import torch

from pyrotopics import archive, ops
from pyrotopics.runtime.checkpoint import Checkpoint
from pyrotopics.runtime.distributed import ProcessGroup


@dataclass(frozen=True)
class Run:
    """The surroundings of one chain.

    Attributes:
        seed: the source of all of the chain's randomness.
        threads: how many it may use.
        device: where the fit computes.
        report: called with the fraction of the work that is done.
        checkpoint: where to save and resume, if anywhere.
        cancelled: set from another thread to stop the chain.
        processes: the processes that share the work of SVI. The first writes the checkpoint.
        resident: the counts that lie on the device, each with the matrix that it was made from.
            All runs of a fit share this list.
    """

    seed: np.random.SeedSequence
    threads: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    report: Callable[[float], None] = lambda fraction: None
    checkpoint: Checkpoint | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    processes: ProcessGroup = field(default_factory=ProcessGroup)
    resident: list[tuple[sp.csr_matrix, ops.SparseCounts]] = field(default_factory=list)

    def counts(self, matrix: sp.csr_matrix) -> ops.SparseCounts:
        """These counts on the device, to which they go only once.

        They stay on the host if they would crowd it, or if each process needs only a part of them.
        """
        for source, counts in self.resident:
            if source is matrix and counts.device == self.device:
                return counts
        counts = ops.SparseCounts.of(matrix)
        if ops.is_gpu(self.device) and self.processes.size == 1:
            counts = placed(counts, self.device)
        if ops.is_gpu(counts.device):
            self.resident.append((matrix, counts))
        return counts

    def generator(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each `purpose`, the same at every call."""
        key = (*self.seed.spawn_key, *purpose)
        return np.random.default_rng(np.random.SeedSequence(self.seed.entropy, spawn_key=key))

    def resume(self) -> archive.Tree | None:
        """The state that the checkpoint was left in, if there is one."""
        return self.checkpoint.parts.pop("state", None) if self.checkpoint else None

    def checkpoint_and_report(self, fraction: float, state: Callable[[], archive.Tree]) -> None:
        """Mark a point from which `state()` is enough to go on."""
        if self.checkpoint and self.processes.rank == 0:
            self.checkpoint.save(state, force=fraction >= 1)
        self.report(fraction)
        self.stop_if_cancelled()

    def stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise KeyboardInterrupt


def placed(counts: ops.SparseCounts, device: torch.device) -> ops.SparseCounts:
    """On the device, if three quarters of its free memory then remain for the work."""
    size = counts.word.nbytes + counts.count.nbytes
    return (
        counts.to(device) if ops.is_gpu(device) and size < ops.free_memory(device) / 4 else counts
    )
