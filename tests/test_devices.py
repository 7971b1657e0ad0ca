"""SVI on CUDA where there is one, and everywhere on torch's `meta` device.

A `meta` tensor has a shape but no values, so a step that reads one back, or that mixes it with a
tensor left on the host, fails. That is no proof that CUDA works.
"""

import numpy as np
import pyro
import pytest
import torch

import pyrotopics as pt
from pyrotopics.inference import svi
from pyrotopics.inference.distributed import ProcessGroup

NAMES = ["LDA", "UTM", "CUTM", "ToT", "DTM", "ETM", "DETM", "DSNTM"]
MODELS = [*(getattr(pt, name)(3) for name in NAMES), pt.CUTM(3, markov=True, alpha_scale=None)]
IDS = [*NAMES, "Markov CUTM"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.fixture(scope="module")
def planted():
    return pt.datasets.simulate(3, 4, 100, 90, 40, citations=2)


def take_step(model, corpus, device, resident):
    program = model.build(corpus).to(device)
    program.uses_param_store = False
    if resident:
        program.documents.counts.move(torch.device(device))
    return program, lambda: svi.backward(program, np.arange(0, len(corpus), 7), ProcessGroup())


@pytest.mark.parametrize("resident", [True, False])
@pytest.mark.parametrize("model", MODELS, ids=IDS)
def test_a_step_stays_on_its_device(model, resident, planted, monkeypatch):
    # torch has no Dirichlet sampler for meta tensors; only the shapes matter here.
    monkeypatch.setattr(torch, "_sample_dirichlet", torch.empty_like)
    monkeypatch.setattr(torch, "_dirichlet_grad", lambda value, *_: torch.empty_like(value))
    program, step = take_step(model, planted[0], "meta", resident)
    with pyro.validation_enabled(False):
        assert step().is_meta
    program.after_step()
    assert all(tensor.is_meta for tensor in program.state_dict().values())
    assert [name for name, value in program.named_parameters() if value.grad is None] == []


def test_running_out_of_device_memory_gives_advice(planted, monkeypatch):
    def exhaust(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(svi, "backward", exhaust)
    with pytest.raises(MemoryError, match="batch_size"):
        pt.fit(pt.LDA(3), planted[0], method="svi")


@needs_cuda
@pytest.mark.parametrize("model", MODELS, ids=IDS)
def test_cuda_recovers_the_topics_and_the_fit_opens_on_the_cpu(model, planted, tmp_path):
    corpus, truth = planted
    state = torch.cuda.get_rng_state()
    pt.fit(model, corpus, method="svi", device="cuda").save(tmp_path / "fit")
    assert torch.equal(torch.cuda.get_rng_state(), state)
    result = pt.load(tmp_path / "fit")
    found = result.transform(corpus).values[:, truth.match(result.topic_word())]
    assert np.abs(found - truth.doc_topics.values).mean() < 0.08
