"""Steps of SVI that a GPU replays as CUDA graphs, without Python or a launch for each operation.

A graph holds the addresses and shapes of its tensors. So a batch is padded to sizes that only
ever grow, and copied into the tensors that the graph of its shape was captured with.
"""

import gc
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from pyrotopics.messages import warn
from pyrotopics.shares.batch import Batch

# The room that a size gets when it grows. A batch's cells vary little, and its links much.
_CELL_ROOM, _LINK_ROOM = 1.15, 2.0
_MAX_GRAPHS = 24  # each keeps its inputs, and costs three steps to make

Shape = tuple[torch.Size, ...]


def can_capture(device: torch.device) -> bool:
    return device.type == "cuda"


class Padding:
    """Fills batches up with cells of count zero, repeated periods and uncounted links."""

    def __init__(self) -> None:
        self.sizes = defaultdict[str, int](int)

    def __call__(self, batch: Batch) -> Batch:
        words, is_real = self._with_copies("cells", batch.words, _CELL_ROOM)
        words[2] *= is_real
        extras = dict(batch.extras)
        if "links" in extras:
            extras["links"] = self._with_copies("links", extras["links"], _LINK_ROOM)[0]
        size = len(batch.periods)
        power_of_two = 2 ** math.ceil(math.log2(size))  # each period costs a table of topics
        places = torch.arange(power_of_two, device=words.device).clamp(max=size - 1)
        periods = batch.periods.index_select(0, places)
        return replace(batch, words=words, periods=periods, extras=extras)

    def _with_copies(self, name: str, cells: Tensor, room: float) -> tuple[Tensor, Tensor]:
        """Cells (any, cells) in order of their document, made longer; and which are no copy.

        The copies are spread evenly, so that no document or word gets a long sum of them. They
        follow their document's own cells.
        """
        size = cells.shape[-1]
        if size > self.sizes[name]:
            self.sizes[name] = math.ceil(room * size)
        extra = self.sizes[name] - size if size else 0  # no cell has no copy
        copies = torch.arange(extra, device=cells.device) * size // max(extra, 1)
        cells = torch.cat([cells, cells.index_select(-1, copies)], -1)
        order = cells[0].argsort(stable=True)
        return cells.index_select(-1, order), order < size


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Batch
    loss: Tensor

    def replay(self, batch: Batch) -> Tensor:
        for kept, new in zip(_tensors(self.inputs), _tensors(batch), strict=True):
            kept.copy_(new)
        self.graph.replay()
        return self.loss.clone()


class CudaGraphStep:
    """Calls `step` on padded batches, by a CUDA graph from the second time that a shape comes up.

    A graph is used only if its first replay, on another batch than it was captured with, does what
    a plain step does. After a failed capture or a mismatch, all steps are plain.

    Args:
        step: takes a step and returns its loss. It must not refer to whatever holds this object,
            since a cycle would keep the graphs' memory after the fit.
        state: gives every tensor that a step changes.
    """

    def __init__(self, step: Callable[[Batch], Tensor], state: Callable[[], list[Tensor]]) -> None:
        self.step, self.state, self.is_possible = step, state, True
        self.padded = Padding()
        self.seen: dict[Shape, Batch] = {}
        self.graphs: dict[Shape, _Graph] = {}
        self.stream, self.pool = (
            _stream(torch.cuda.current_device()),
            torch.cuda.graph_pool_handle(),
        )
        self.generator = torch.cuda.default_generators[torch.cuda.current_device()]

    def __call__(self, batch: Batch) -> Tensor:
        batch = self.padded(batch)
        shape = tuple(tensor.shape for tensor in _tensors(batch))
        if shape in self.graphs:
            return self.graphs[shape].replay(batch)
        if not self.is_possible or len(self.graphs) >= _MAX_GRAPHS:
            return self._plain_step(batch)
        if shape not in self.seen:
            self.seen[shape] = batch
            return self._plain_step(batch)
        try:
            self.graphs[shape] = self._capture(self.seen.pop(shape))
        except RuntimeError as error:
            self._give_up(f"a step could not be captured ({error})")
            return self._plain_step(batch)
        return self._checked_step(self.graphs[shape], batch)

    def _plain_step(self, batch: Batch) -> Tensor:
        """On the stream of the captures, as CUDA asks of the steps before one."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self.step(batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss

    def _capture(self, batch: Batch) -> _Graph:
        """The graphs can share their memory, since a step leaves nothing there for a later one.

        A capture that fails stays on its own stream, and on torch 2.11 it leaves the generator's
        state unusable. So both are put back here.
        """
        graph, random_state = torch.cuda.CUDAGraph(), self.generator.clone_state()
        try:
            with (
                _no_garbage_collection(),
                torch.cuda.stream(torch.cuda.current_stream()),
                torch.cuda.graph(graph, self.pool, self.stream, "thread_local"),
            ):
                loss = self.step(batch)
        except BaseException:
            self.generator.graphsafe_set_state(random_state)
            raise
        return _Graph(graph, batch, loss)

    def _checked_step(self, graph: _Graph, batch: Batch) -> Tensor:
        """Replay a step, undo it, and take it again plainly, with the same random numbers."""
        state, random_state = (
            [tensor.detach() for tensor in self.state()],
            self.generator.get_state(),
        )
        before = [tensor.clone() for tensor in state]
        replayed = [graph.replay(batch), *(tensor.clone() for tensor in state)]
        for tensor, value in zip(state, before, strict=True):
            tensor.copy_(value)
        self.generator.set_state(random_state)
        loss = self._plain_step(batch)
        pairs = zip(replayed, [loss, *state], strict=True)
        if not all(torch.allclose(*pair, rtol=1e-4, atol=1e-6, equal_nan=True) for pair in pairs):
            self._give_up("a replayed step differed from a plain one")
        return loss

    def _give_up(self, reason: str) -> None:
        self.is_possible = False
        self.graphs.clear()
        self.seen.clear()
        warn(f"Going on more slowly, without CUDA graphs, since {reason}.")


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Any other graph that was collected during a capture would break it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _stream(gpu: int) -> torch.cuda.Stream:
    """One for all fits, since cuBLAS keeps a workspace for each stream for good."""
    return torch.cuda.Stream(gpu)


def _tensors(batch: Batch) -> list[Tensor]:
    values = [getattr(batch, item.name) for item in fields(batch)]
    return [value for value in values if isinstance(value, Tensor)] + list(batch.extras.values())
