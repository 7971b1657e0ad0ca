"""Steps of SVI that a GPU replays as CUDA graphs, without Python or a launch for each operation.

A graph holds the addresses and shapes of its tensors. So a batch is padded to one of a few shapes,
and copied into the tensors that the graph of that shape was captured with.
"""

import math
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import fields, replace

import torch
from torch import Tensor

from pyrotopics.shares.batch import Batch

_GROWTH = 1.25  # from one size to the next
_WARM_UP = 3  # plain steps of a shape, before it is captured
_MAX_GRAPHS = 24


def padded(batch: Batch) -> Batch:
    """The same documents, with cells of count zero, repeated periods and uncounted links."""
    words, extras = _repeating_last(batch.words, _GROWTH), dict(batch.extras)
    words[2, batch.words.shape[1] :] = 0
    if "links" in extras:
        extras["links"] = _repeating_last(extras["links"], 2)
    return replace(batch, words=words, periods=_repeating_last(batch.periods, 2), extras=extras)


class Replay:
    """Calls `step` on padded batches, by a CUDA graph once their shape has come up a few times."""

    def __init__(self, step: Callable[[Batch], Tensor]) -> None:
        self.step, self.is_possible = step, True
        self.seen = Counter[tuple[torch.Size, ...]]()
        self.graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, Batch, Tensor]] = {}
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def __call__(self, batch: Batch) -> Tensor:
        batch = padded(batch)
        shape = tuple(tensor.shape for tensor in _tensors(batch))
        self.seen[shape] += 1
        if self.seen[shape] == _WARM_UP + 1 and self.is_possible and len(self.graphs) < _MAX_GRAPHS:
            self._capture(shape, batch)
        if shape not in self.graphs:
            return self._plain_step(batch)
        graph, inputs, loss = self.graphs[shape]
        for kept, new in zip(_tensors(inputs), _tensors(batch), strict=True):
            kept.copy_(new)
        graph.replay()
        return loss.clone()

    def _plain_step(self, batch: Batch) -> Tensor:
        """On the stream of the captures, as CUDA asks of the steps before one."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self.step(batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss

    def _capture(self, shape: tuple[torch.Size, ...], batch: Batch) -> None:
        """The graphs can share their memory, since a step leaves nothing there for a later one."""
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, self.pool, self.stream, "thread_local"):
                loss = self.step(batch)
        except RuntimeError as error:
            self.is_possible = False
            warnings.warn(f"Going on more slowly, without CUDA graphs: {error}", stacklevel=2)
        else:
            self.graphs[shape] = graph, batch, loss


def _repeating_last(values: Tensor, growth: float) -> Tensor:
    """Lengthened along the last axis, to the next power of `growth`."""
    size = values.shape[-1]
    length = max(math.ceil(growth ** math.ceil(math.log(size, growth))), size) if size else 0
    return values.index_select(-1, torch.arange(length, device=values.device).clamp(max=size - 1))


def _tensors(batch: Batch) -> list[Tensor]:
    values = [getattr(batch, item.name) for item in fields(batch)]
    return [value for value in values if isinstance(value, Tensor)] + list(batch.extras.values())
