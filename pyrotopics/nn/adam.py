"""torch's fused Adam, without the class of `torch.optim`.

That class imports torch's compiler, which takes over a second and 75 MB.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """Its moments keep their addresses, as a CUDA graph needs.

    Args:
        groups: the parameters in groups, each with its multiple of the learning rate.

    Attributes:
        rate: the learning rate. For a CUDA graph it must be a tensor.
        moments: for each parameter, the state that `torch.optim.Adam` would have.
    """

    def __init__(
        self, groups: Iterable[tuple[Iterable[Tensor], float]], betas: tuple[float, float]
    ) -> None:
        self.groups, self.betas = [(list(group), multiple) for group, multiple in groups], betas
        self.rate: float | Tensor = 1.0
        self.moments = {
            parameter: {
                "step": torch.zeros((), dtype=torch.float32, device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
            for parameters, _ in self.groups
            for parameter in parameters
        }

    def zero_grad(self) -> None:
        for parameter in self.moments:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        """Move the parameters that have a gradient."""
        for group, multiple in self.groups:
            parameters = [parameter for parameter in group if parameter.grad is not None]
            # The fused step runs through each tensor's memory, and takes no notice of its strides.
            moved = [_laid_out_as(p, self.moments[p]["exp_avg"]) for p in parameters]
            states = [self.moments[parameter] for parameter in parameters]
            adam(
                moved,
                grads=[_laid_out_as(p.grad, self.moments[p]["exp_avg"]) for p in parameters],
                exp_avgs=[state["exp_avg"] for state in states],
                exp_avg_sqs=[state["exp_avg_sq"] for state in states],
                max_exp_avg_sqs=[],
                state_steps=[state["step"] for state in states],
                fused=True,
                capturable=isinstance(self.rate, Tensor),
                amsgrad=False,
                beta1=self.betas[0],
                beta2=self.betas[1],
                lr=self.rate * multiple,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
            for parameter, values in zip(parameters, moved, strict=True):
                if values is not parameter:
                    parameter.copy_(values)


def _laid_out_as(values: Any, moment: Tensor) -> Tensor:
    """`values`, or a copy of a slice or a transpose, with the strides of `moment`."""
    if values.stride() == moment.stride():
        return values
    return torch.empty_like(moment).copy_(values)
