"""SVI on CUDA where there is one, and everywhere on torch's `meta` device.

A `meta` tensor has a shape but no values, so a step that reads one back, or that mixes it with a
tensor left on the host, fails. That is no proof that CUDA works.
"""

from functools import partial
from unittest import mock

import numpy as np
import pyro.infer.inspect
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import pyrotopics as pt
from pyrotopics import fitting
from pyrotopics.distributions import CorrelatedDirichlet
from pyrotopics.inference.svi import cuda_graphs, self_test
from pyrotopics.inference.svi import trainer as svi
from pyrotopics.inference.svi.elbo import negative_elbo
from pyrotopics.ops import devices
from pyrotopics.runtime.distributed import ProcessGroup

NAMES = ["LDA", "UTM", "CUTM", "ToT", "DTM", "ETM", "DETM", "DSNTM"]
MODELS = [*(getattr(pt, name)(3) for name in NAMES), pt.CUTM(3, markov=True, alpha_scale=None)]
MODELS += [
    pt.UTM(3, covariates="time", keywords={"a": ["w0"]}),
    pt.DSNTM.paper(3, embedding_size=10),
]
IDS = [*NAMES, "Markov CUTM", "UTM with covariates", "published DSNTM"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.fixture(scope="module")
def planted():
    return pt.datasets.simulate(3, 4, 100, 90, 40, citations=2)


def without_kernels(monkeypatch):
    monkeypatch.setattr(devices, "has_kernels", lambda _: False)


def take_step(model, corpus, device, resident):
    program = model.build(corpus).to(device)
    program.uses_param_store = False
    if resident:
        program.documents.counts = program.documents.counts.to(torch.device(device))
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


class Recorder(TorchDispatchMode):
    """Every operation, with each tensor as its shape and type."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        described = tree_map_only(torch.Tensor, lambda t: (t.shape, t.dtype), (args, kwargs))
        self.calls.append((str(function), described))
        return function(*args, **kwargs or {})


def loss_and_gradient(program, batch):
    torch.manual_seed(0)
    program.zero_grad()
    with pyro.validation_enabled(False):
        (loss := negative_elbo(program, batch)).backward()
    gradients = [parameter.grad.flatten().float() for parameter in program.parameters()]
    return loss.detach(), torch.cat(gradients)


def assert_alike(first, second):
    assert first[0].item() == pytest.approx(second[0].item(), rel=1e-4)
    assert (first[1] - second[1]).norm() < 2e-3 * second[1].norm()


@pytest.mark.parametrize("model", MODELS, ids=IDS)
def test_a_step_is_the_same_by_compiled_loops_by_tensors_in_chunks_and_padded(
    model, planted, monkeypatch
):
    program, _ = take_step(model, planted[0], "cpu", resident=False)
    batch = program.batch(np.arange(0, 300, 7))
    fused = loss_and_gradient(program, batch)
    with monkeypatch.context() as patch:
        patch.setattr("pyrotopics.ops.chunk_cells", lambda *_: 100)
        assert_alike(loss_and_gradient(program, batch), fused)
    without_kernels(monkeypatch)
    plain, longer = loss_and_gradient(program, batch), cuda_graphs.Padding()(batch)
    assert longer.words.shape[1] > batch.words.shape[1] and len(longer.periods) == 4
    assert_alike(fused, plain)
    assert_alike(loss_and_gradient(program, longer), plain)


@pytest.mark.parametrize("model", MODELS, ids=IDS)
def test_batches_of_one_shape_run_the_same_operations(model, planted, monkeypatch):
    """That is what a CUDA graph needs, along with no copy from or to the host."""
    without_kernels(monkeypatch)
    program, _ = take_step(model, planted[0], "cpu", resident=False)
    by_shape, rng, padded = {}, np.random.default_rng(0), cuda_graphs.Padding()
    for _ in range(6):
        batch = padded(program.batch(rng.permutation(400)[:50]))
        by_shape.setdefault(str([t.shape for t in cuda_graphs._tensors(batch)]), []).append(batch)
    records = []
    for batch in max(by_shape.values(), key=len)[:2]:
        program.zero_grad()
        with pyro.validation_enabled(False), Recorder() as recorder:
            negative_elbo(program, batch).backward()
            program.after_step()
        records.append(recorder.calls)
    assert records[0] == records[1]
    names = {name.split(".")[1] for name, _ in records[0]}
    assert not names & {"lift_fresh", "_local_scalar_dense", "nonzero", "equal", "cumsum"}
    gradients = [call for name, call in records[0] if "dirichlet_grad" in name]
    assert "float32" not in str(gradients)


@pytest.mark.parametrize("model", MODELS[:8], ids=NAMES)
def test_pyro_can_draw_the_parents_of_the_words(model, planted):
    program = model.build(planted[0])
    program.uses_param_store = False
    relations = pyro.infer.inspect.get_model_relations(program.model, (program.batch([0, 399]),))
    parents = set(relations["sample_sample"]["words"])
    is_dirichlet = "phi" in parents and parents & {"theta", "theta_source"}
    assert is_dirichlet or ("logits" in parents and parents & {"alpha", "origin"})


def test_the_gradient_of_a_dirichlet_draw_is_computed_in_double_precision():
    alpha = torch.full((3,), 1e5, requires_grad=True)
    with Recorder() as recorder:
        CorrelatedDirichlet(alpha, torch.eye(3)).rsample()[0].backward()
    (call,) = [call for name, call in recorder.calls if "dirichlet_grad" in name]
    assert "float64" in str(call) and alpha.grad.dtype == torch.float32


@pytest.mark.parametrize(
    ("built", "capability", "works"),
    [
        (["sm_75", "sm_80", "sm_90"], (8, 9), True),
        (["sm_75", "sm_80", "sm_90"], (6, 1), False),
        (["sm_75", "sm_86"], (8, 0), False),
        (["sm_80", "sm_90"], (12, 0), False),
        (["sm_90", "compute_90"], (12, 0), True),
        (["sm_100", "sm_120"], (12, 1), True),
    ],
)
def test_a_gpu_that_the_build_has_no_kernels_for_is_not_used(built, capability, works, monkeypatch):
    answers = {"is_available": True, "device_count": 1, "get_arch_list": built}
    for name, answer in (answers | {"get_device_capability": capability}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    if works:
        assert devices.choose_device("auto", True).type == "cuda"
        return
    with pytest.warns(UserWarning, match="no kernels for GPU 0"):
        assert devices.choose_device("auto", True).type == "cpu"
    with pytest.raises(ValueError, match="no kernels for GPU 0"):
        devices.choose_device("cuda", True)


def test_the_settings_for_cuda_are_put_back():
    with devices.repeatable():
        assert torch.are_deterministic_algorithms_enabled() and not torch.backends.cudnn.enabled
    assert not torch.are_deterministic_algorithms_enabled() and torch.backends.cudnn.enabled


@pytest.mark.parametrize("by_older_setting", [True, False])
def test_tf32_is_off_during_a_fit_and_then_as_the_user_set_it(by_older_setting):
    matmul = torch.backends.cuda.matmul
    with devices.without_tf32():  # which also cleans up after this test
        if by_older_setting:
            torch.set_float32_matmul_precision("high")
        else:
            matmul.fp32_precision = "tf32"
        with devices.without_tf32():
            assert matmul.fp32_precision == "ieee" and not matmul.allow_tf32
        assert matmul.fp32_precision == "tf32"
        assert not by_older_setting or torch.get_float32_matmul_precision() == "high"


def test_padding_is_spread_over_the_documents_and_words(planted):
    batch = pt.DSNTM(3).build(planted[0]).batch(np.arange(100, 400))
    longer = cuda_graphs.Padding()(batch)
    pairs = [(batch.words[:2], longer.words[:2]), (batch.extras["links"], longer.extras["links"])]
    for own, padded in pairs:
        assert padded.shape[1] > own.shape[1] + 50 and (padded[0].diff() >= 0).all()
        for before, after in zip(own, padded, strict=True):
            assert (after.bincount() <= 2 * before.bincount()).all()


@pytest.mark.parametrize("model", MODELS, ids=IDS)
def test_the_first_loss_is_compared_under_the_same_draws(model, planted, monkeypatch):
    program, _ = take_step(model, planted[0], "cpu", resident=False)

    monkeypatch.setattr(self_test, "_TOLERANCE", 1e-5)
    with pyro.validation_enabled(False):
        self_test.check_first_loss(program, torch.device("cpu"))
        factors = iter([1, 1.001])
        monkeypatch.setattr(
            self_test, "negative_elbo", lambda *a: negative_elbo(*a) * next(factors)
        )
        with pytest.raises(RuntimeError, match="The first loss is"):
            self_test.check_first_loss(program, torch.device("cpu"))


@pytest.fixture
def a_gpu(monkeypatch):
    """torch says that it has one, with 8 GB free. Whatever is sent there fails."""
    answers = {"is_available": True, "device_count": 1, "mem_get_info": (8e9, 8e9)}
    for name, answer in (answers | {"memory_reserved": 0, "memory_allocated": 0}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(devices, "missing_for_kernels", lambda _: None)
    run = fitting._run

    def failing_there(job, *arguments):
        if job.device.type == "cuda":
            raise RuntimeError("CUDA error")
        with mock.patch.object(torch.cuda, "is_available", lambda: False):
            return run(job, *arguments)

    monkeypatch.setattr(fitting, "_run", failing_there)


@pytest.mark.usefixtures("a_gpu")
def test_a_gpu_that_was_not_asked_for_gives_way_to_the_cpu(planted, monkeypatch):
    fit = partial(pt.fit, pt.LDA(3), planted[0], method=pt.SVI(epochs=1), reruns=2)
    with pytest.warns(UserWarning, match="Fitting on the CPU.*CUDA error"):
        np.testing.assert_array_equal(fit().topic_word(), fit(device="cpu").topic_word())
    with pytest.raises(RuntimeError, match="CUDA error"):
        fit(device="cuda")
    # Enough for the steps, but not for the reruns.
    free = 1.1 * pt.LDA(3).memory(planted[0], pt.SVI())
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda *_: (free, 8e9))
    with pytest.warns(UserWarning, match="GB free. Fitting on the CPU"):
        fit(reruns=96)
    with pytest.raises(MemoryError, match="memory on cuda:0"):
        fit(device="cuda", reruns=96)


@pytest.mark.usefixtures("a_gpu")
@pytest.mark.parametrize("rank", ["0", "1"])
def test_more_processes_than_gpus_all_take_the_cpu(rank, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", rank)
    with pytest.warns(UserWarning, match="2 processes on this machine needs a GPU"):
        assert devices.choose_device("auto", True).type == "cpu"
    with pytest.raises(ValueError, match="Start fewer processes"):
        devices.choose_device("cuda", True)


def test_running_out_of_device_memory_gives_advice(planted, monkeypatch):
    def exhaust(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(svi, "backward", exhaust)
    with pytest.raises(MemoryError, match="batch_size"):
        pt.fit(pt.LDA(3), planted[0], method="svi")


@needs_cuda
@pytest.mark.parametrize("model", MODELS[:-1], ids=IDS[:-1])
def test_cuda_recovers_the_topics_and_the_fit_opens_on_the_cpu(model, planted, tmp_path):
    corpus, truth = planted
    state = torch.cuda.get_rng_state()
    pt.fit(model, corpus, method="svi", device="cuda").save(tmp_path / "fit")
    assert torch.equal(torch.cuda.get_rng_state(), state)
    result = pt.load(tmp_path / "fit")
    found = result.transform(corpus).values[:, truth.match(result.topic_word())]
    assert np.abs(found - truth.doc_topics.values).mean() < 0.08


@needs_cuda
@pytest.mark.parametrize("model", MODELS, ids=IDS)
def test_cuda_graphs_repeat_themselves_and_train_as_plain_steps_do(model, planted, monkeypatch):
    def losses():
        method = pt.SVI(epochs=12, batch_size=100)
        return pt.fit(model, planted[0], method=method, device="cuda").history["loss"].to_numpy()

    replayed = losses()
    np.testing.assert_array_equal(losses(), replayed)
    monkeypatch.setattr(cuda_graphs, "_MAX_GRAPHS", 0)
    np.testing.assert_allclose(replayed, losses(), rtol=0.02)


@needs_cuda
@pytest.mark.parametrize("model", [*MODELS[:4], *MODELS[8:10]], ids=[*IDS[:4], *IDS[8:10]])
def test_cuda_samples_the_topics_repeats_itself_and_keeps_no_memory(model, planted):
    corpus, truth = planted
    first = pt.fit(model, corpus, device="cuda")
    before = torch.cuda.memory_allocated()
    second = pt.fit(model, corpus, device="cuda")
    assert torch.cuda.memory_allocated() == before and second.settings["device"] == "cuda:0"
    assert second.doc_topics().equals(first.doc_topics())
    found = first.doc_topics().values[:, truth.match(first.topic_word())]
    assert np.abs(found - truth.doc_topics.values).mean() < 0.08
