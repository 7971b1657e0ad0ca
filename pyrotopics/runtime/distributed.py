"""Training in several processes, as under `torchrun`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
import torch.distributed as distributed
from torch import Tensor, nn


def is_launched_with_others() -> bool:
    """Whether `torchrun` or the user has set up a group of processes."""
    is_joined = distributed.is_available() and distributed.is_initialized()
    return is_joined or int(os.environ.get("WORLD_SIZE", 1)) > 1


@dataclass(frozen=True)
class ProcessGroup:
    """The processes that train one program together. A lone process is a group of one.

    All of them go through the same batches. Process `rank` holds and computes every `size`-th
    document of the corpus, and the parts are summed. It also makes every `size`-th rerun.
    """

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        """The process group that exists, or that `torchrun` has described in the environment."""
        if not distributed.is_available():
            return cls()
        if is_launched_with_others() and not distributed.is_initialized():
            if device.type == "cuda":
                torch.cuda.set_device(device)  # or each process's NCCL would start on GPU 0
                distributed.init_process_group("nccl", device_id=device)
            else:
                distributed.init_process_group("gloo")
        if not distributed.is_initialized():
            return cls()
        return cls(distributed.get_rank(), distributed.get_world_size())

    def owns(self, rows: Any) -> Any:
        return rows % self.size == self.rank

    def broadcast(self, module: nn.Module) -> None:
        """Give every process the first one's parameters and buffers."""
        if self.size > 1:
            for tensor in module.state_dict().values():
                shared = tensor.contiguous()
                distributed.broadcast(shared, 0)
                tensor.copy_(shared)

    def sum(self, part: Tensor) -> Tensor:
        """The sum over the processes, in place."""
        if self.size > 1:
            distributed.all_reduce(part)
        return part

    def sum_gradients(self, parameters: Iterable[nn.Parameter]) -> None:
        """Replace each gradient by its sum over the processes, in one message."""
        if self.size == 1:
            return
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in trained]
        total = self.sum(torch.cat([part.flatten() for part in parts]))
        totals = total.split([part.numel() for part in parts])
        for parameter, part, summed in zip(trained, parts, totals, strict=True):
            parameter.grad = part.copy_(summed.view(part.shape))

    def gather(self, rows: np.ndarray, own: Tensor) -> Tensor:
        """A value for each of `rows`, from each process's values for those that it owns."""
        if self.size == 1:
            return own
        places = torch.from_numpy(np.flatnonzero(self.owns(rows))).to(own.device)
        whole = own.new_zeros(len(rows), *own.shape[1:])
        return self.sum(whole.index_copy_(0, places, own[: len(places)]))
