"""What surrounds one chain while it runs: its seed, resources, progress and checkpoint."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch

from pyrotopics import archive
from pyrotopics.runtime.checkpoint import Checkpoint
from pyrotopics.runtime.distributed import ProcessGroup


@dataclass(frozen=True)
class Run:
    """The surroundings of one chain.

    Attributes:
        seed: the source of all of the chain's randomness.
        threads: how many it may use.
        device: where SVI computes.
        report: called with the fraction of the work that is done.
        checkpoint: where to save and resume, if anywhere.
        cancelled: set from another thread to stop the chain.
        processes: the processes that share the work of SVI. The first writes the checkpoint.
    """

    seed: np.random.SeedSequence
    threads: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    report: Callable[[float], None] = lambda fraction: None
    checkpoint: Checkpoint | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    processes: ProcessGroup = field(default_factory=ProcessGroup)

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
