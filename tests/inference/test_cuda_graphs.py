"""`CudaGraphStep` with stand-ins for streams and graphs. That is no proof that CUDA works."""

import gc
import weakref
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch

import pyrotopics as pt
from pyrotopics.inference.svi import cuda_graphs, trainer
from pyrotopics.runtime import isolation
from pyrotopics.runtime.run import Run


class Cuda:
    """A graph notes the step while it is captured, and takes it when it is replayed.

    A capture that fails keeps its stream and spoils the generator, as torch's own does.
    """

    def __init__(self, fault=None):
        self.fault, self.capturing, self.replays = fault, None, 0
        self.current, self.is_spoiled = mock.Mock(name="default stream"), False
        generator = SimpleNamespace(
            get_state=torch.get_rng_state,
            set_state=torch.set_rng_state,
            clone_state=lambda: self.is_spoiled,
            graphsafe_set_state=lambda state: setattr(self, "is_spoiled", state),
        )
        self.default_generators, self.Stream, self.CUDAGraph = (
            [generator],
            mock.Mock,
            SimpleNamespace,
        )
        self.current_device = self.graph_pool_handle = lambda: 0

    def current_stream(self):
        return self.current

    @contextmanager
    def stream(self, stream):
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    @contextmanager
    def graph(self, graph, pool, stream, mode):
        assert not gc.isenabled()
        if self.fault == "capture":
            self.current, self.is_spoiled = stream, True
            raise RuntimeError("operation not permitted when stream is capturing")
        self.capturing = graph
        yield
        self.capturing = None

    def step_on(self, program, optimizer, batch, step=trainer.step_on):
        if self.capturing is None:
            return step(program, optimizer, batch)
        if self.fault == "stale words":
            batch = cuda_graphs.replace(batch, words=batch.words.clone())
        loss = torch.zeros(())

        def replay():
            self.replays += 1
            loss.copy_(step(program, optimizer, batch))

        self.capturing.replay = replay
        return loss


def trained(cuda, monkeypatch):
    corpus, _ = pt.datasets.simulate(3, 2, 60, 40, 20, citations=2)
    with isolation.training(1, torch.device("cpu")), monkeypatch.context() as patch:
        torch.manual_seed(0)
        program, method = pt.DSNTM(3).build(corpus), pt.SVI(batch_size=60, learning_rate=0.01)
        program.uses_param_store = False
        found = trainer.Trainer(program, method, Run(np.random.SeedSequence(0)))
        patch.setattr(cuda_graphs, "torch", mock.Mock(wraps=torch, cuda=cuda))
        patch.setattr(cuda_graphs, "_stream", lambda _: cuda.Stream())
        patch.setattr(trainer, "step_on", cuda.step_on)
        found.use_graphs()
        found.take_steps(range(14))
    torch.set_flush_denormal(False)
    return found


@pytest.mark.parametrize(
    ("fault", "message"),
    [(None, None), ("capture", "could not be captured"), ("stale words", "differed from a plain")],
)
@pytest.mark.filterwarnings("always:Going on more slowly")
def test_training_ends_as_by_plain_steps_whatever_the_graphs_do(
    fault, message, monkeypatch, recwarn
):
    cuda = Cuda(fault)
    default_stream, found = cuda.current, trained(cuda, monkeypatch)
    assert cuda.current is default_stream and not cuda.is_spoiled and gc.isenabled()
    said = [str(warning.message) for warning in recwarn if "CUDA" in str(warning.message)]
    if fault:
        assert len(said) == 1 and message in said[0] and not found.graph_step.graphs
    else:
        assert not said and cuda.replays >= 11 and len(found.graph_step.graphs) <= 2
    monkeypatch.setattr(cuda_graphs, "_MAX_GRAPHS", 0)
    plain = trained(Cuda(), monkeypatch)
    torch.testing.assert_close(found.program.state_dict(), plain.program.state_dict())


def test_the_graphs_end_with_their_trainer_and_need_no_garbage_collection(monkeypatch):
    found = trained(Cuda(), monkeypatch)
    graph_step = weakref.ref(found.graph_step)
    with cuda_graphs._no_garbage_collection():
        del found
        assert graph_step() is None
