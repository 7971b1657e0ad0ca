"""A GPU's first loss against the CPU's, so that a fault of the device cannot pass as a result."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from pyrotopics import ops
from pyrotopics.inference.protocol import Program
from pyrotopics.inference.svi.elbo import negative_elbo

_DOCUMENTS = 64
_TOLERANCE = 1e-3  # of the loss; rounding alone gives about a hundredth of that


@torch.no_grad()
def check_first_loss(program: Program, device: torch.device) -> None:
    """Compute one loss on both, with the CPU's random draws. The program ends on `device`."""
    size, draws = len(program.documents), list[Tensor]()
    rows = np.linspace(0, size - 1, min(size, _DOCUMENTS)).astype(np.int64)

    def loss(place: torch.device, on_draw: Callable[[Tensor], Any]) -> float:
        program.to(place).eval()
        with _OnRandomDraws(on_draw):
            return negative_elbo(program, program.batch(rows)).item()

    with ops.reference_only():  # the CPU's own loops would take seconds to compile
        expected = loss(ops.CPU, lambda drawn: draws.append(drawn.clone()))
    found = loss(device, lambda drawn: drawn.copy_(draws.pop(0)) if draws else None)
    if np.isfinite(expected) and not abs(found - expected) <= _TOLERANCE * abs(expected):
        raise RuntimeError(
            f"The first loss is {found:.6g} on {device}, and {expected:.6g} on the CPU"
        )


class _OnRandomDraws(TorchDispatchMode):
    """Calls a function on the result of every operation that draws random numbers."""

    def __init__(self, on_draw: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.on_draw = on_draw

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **kwargs or {})
        if torch.Tag.nondeterministic_seeded in function.tags and isinstance(result, Tensor):
            self.on_draw(result)
        return result
