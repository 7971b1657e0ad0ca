"""Whole fits and answers through the code that a GPU runs, on a simulated one."""

import gc
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import pyrotopics as pt
from pyrotopics import ops
from pyrotopics.inference.svi import exact_draws
from pyrotopics.ops import devices
from pyrotopics.reruns import clustering, consensus
from pyrotopics.runtime import run
from tests.ops.simulated_gpu import DEVICE, OnGpu, SimulatedGpu

pytest.importorskip("triton")

SHORT = pt.Gibbs(warmup=16, draws=10, thin=2)
KEYWORDS = {"first": ["w0", "w1"]}


@cache
def planted(per_period=60):
    return pt.datasets.simulate(3, 3, per_period, 60, 40, citations=2)


@pytest.fixture
def gpu(monkeypatch):
    return SimulatedGpu(monkeypatch)


def fit(model, corpus=None, **options):
    options = {"method": SHORT, "reruns": 4, "device": "cuda"} | options
    return pt.fit(model, planted()[0] if corpus is None else corpus, **options)


def assert_recovered(result):
    truth = planted()[1]
    found = result.doc_topics().values[:, truth.match(result.topic_word())]
    assert np.abs(found - truth.doc_topics.values).mean() < 0.08


def large_uploads(gpu, corpus):
    """Of integers, with about as many entries as the corpus has cells."""
    kinds = torch.int16, torch.int32, torch.int64
    return [size for kind, size in gpu.uploads if kind in kinds and size > corpus.counts.nnz / 4]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (pt.LDA(3, keywords=KEYWORDS), {}),
        (pt.UTM(3, covariates="time"), {}),
        (pt.UTM(3, markov=True), {"chains": 2}),
        (pt.UTM(3), {"reruns": 0, "method": replace(SHORT, warmup=90)}),
        (pt.CUTM(3, keywords=KEYWORDS), {}),
        (pt.CUTM(3, markov=True), {}),
        (pt.ToT(3), {}),
    ],
    ids=["keywords", "covariates", "chains", "no reruns", "CUTM", "Markov CUTM", "ToT"],
)
def test_the_sampler_finds_the_planted_topics_there(gpu, model, options):
    result = fit(model, **options)
    assert_recovered(result)
    assert result.settings["device"] == "meta" and result.settings["method_settings"]["parallel"]
    assert gpu.launches["sweep"] > 36 and gpu.launches["count"] > 20


def test_so_it_does_with_document_vectors(gpu):
    corpus, truth = planted()
    noise = np.random.default_rng(0).normal(0, 0.05, (len(corpus), 8))
    vectors = np.pad(truth.doc_topics.values, ((0, 0), (0, 5))) + noise
    given = {"times": 2000 + corpus.period_index, "period": 1, "document_vectors": vectors}
    result = fit(pt.UTM(3), pt.Corpus.from_counts(corpus.counts, corpus.vocabulary, **given))
    assert result._posterior.uses_vectors
    assert (np.sqrt(truth.topic_word.values[0]) @ np.sqrt(result.topic_word().values[0]).T).max(
        1
    ).min() > 0.95


def test_auto_takes_it_for_a_large_corpus_and_a_longer_chain(gpu, monkeypatch):
    monkeypatch.setattr("pyrotopics.inference.mcmc.lengths._STARTED_TOKEN_VISITS", 1)
    monkeypatch.setattr("pyrotopics.inference.mcmc.lengths._GPU_SWEEPS", 160)
    monkeypatch.setattr("pyrotopics.inference.mcmc.sampler.next_stage", lambda *_: None)
    small = fit(pt.LDA(3), method=None, device="auto")
    monkeypatch.setattr(devices, "GPU_FROM_TOKENS", 1000)
    large = fit(pt.LDA(3), method=None, device="auto")
    assert (small.settings["device"], large.settings["device"]) == ("cpu", "meta")
    assert large.history["sweep"].max() > small.history["sweep"].max()
    for method in pt.MetropolisHastings(warmup=2, draws=2), replace(SHORT, parallel=False):
        assert fit(pt.CUTM(3), method=method, device="auto").settings["device"] == "cpu"
        with pytest.raises(ValueError, match="runs on the CPU"):
            fit(pt.CUTM(3), method=method)


@pytest.mark.parametrize("model", [pt.UTM(3), pt.CUTM(3)], ids=["UTM", "CUTM"])
def test_the_counts_go_up_once_and_the_reads_do_not_grow(model, gpu, monkeypatch):
    monkeypatch.setattr(clustering, "_MAX_STEPS", 1)  # how many it takes depends on the data

    def reads(corpus, thin=1, reruns=4):
        gpu.reads.clear()
        gpu.uploads.clear()
        fit(model, corpus, method=pt.Gibbs(warmup=4, draws=3, thin=thin), reruns=reruns)
        return dict(gpu.reads)

    small, large = planted(200)[0], planted(600)[0]
    reads(small)  # the kernels are checked
    usual = reads(small)
    assert large_uploads(gpu, small) == [small.counts.nnz] * 2  # the words, and their counts
    assert reads(small, thin=20) == reads(small, reruns=12) == reads(large) == usual


@pytest.mark.parametrize("method", [SHORT, pt.SVI(epochs=1)], ids=["Gibbs", "SVI"])
@pytest.mark.usefixtures("gpu")
def test_a_fit_compiles_nothing_for_the_cpu_and_keeps_no_memory(method, monkeypatch):
    modules, module = set(), devices._module
    monkeypatch.setattr(devices, "_module", lambda name: modules.add(name) or module(name))
    fit(pt.UTM(3), method=method)  # the imports of a first fit leave cycles of frames
    gc.collect()
    gc.disable()  # a cycle would keep the memory until some later collection
    try:
        result = fit(pt.UTM(3), method=method)
        kept = [value.shape for value in gc.get_objects() if type(value) is OnGpu]
    finally:
        gc.enable()
    assert result.settings["device"] == "meta" and "cpu" not in modules and not kept


@pytest.mark.parametrize("keywords", [None, KEYWORDS])
def test_the_reruns_are_the_cpus_in_batches_that_fit(keywords, monkeypatch):
    corpus = pt.Corpus.from_texts(
        [
            np.repeat(planted()[0].vocabulary, row).tolist() * 2
            for row in planted()[0].counts.toarray()
        ],
        passage_words=30,
    )
    monkeypatch.setattr(consensus, "_MAX_TOKENS", 4000)  # so that they are thinned
    monkeypatch.setattr(consensus, "_fraction", lambda *_: 0.5)
    monkeypatch.setattr(devices, "_GPU_CHUNK", 1)
    for name in "uniform", "binomial":  # the CPU's random numbers
        monkeypatch.setattr(f"pyrotopics.ops.{name}", with_host_draws(getattr(ops, name)))
    expected = fit(pt.LDA(3, keywords=keywords), corpus, reruns=5, device="cpu")
    gpu = SimulatedGpu(monkeypatch)
    monkeypatch.setattr(consensus, "_BATCH_BYTES", 2 * consensus._one_fit_memory(corpus, 3))
    found = fit(pt.LDA(3, keywords=keywords), corpus, reruns=5)
    assert gpu.reads["nonzero"] >= 3
    reruns = [result._posterior.reruns for result in (found, expected)]
    order = [np.sqrt(r.topic_word().values[0]) for r in (expected, found)]
    order = (order[0] @ order[1].T).argmax(1)
    np.testing.assert_allclose(reruns[0].topics[:, order], reruns[1].topics, atol=0.26)  # eighths


def with_host_draws(function):
    def draw(first, *rest):
        if isinstance(first, torch.Tensor):
            return function(first.cpu(), *rest).to(first.device)
        return function(first, rest[0], torch.device("cpu")).to(rest[1])

    return draw


@pytest.mark.parametrize("name", ["UTM", "CUTM", "DTM", "DSNTM"])
def test_svi_trains_there_and_cutm_draws_there(name, gpu, monkeypatch):
    monkeypatch.setattr(exact_draws, "MAX_TOKENS", 5000)
    monkeypatch.setattr("pyrotopics.inference.mcmc.sampler.default_settings", lambda *_: SHORT)
    monkeypatch.setattr("pyrotopics.inference.mcmc.sampler.next_stage", lambda *_: None)
    monkeypatch.setattr("pyrotopics.inference.svi.guide_summary._DRAWS", 20)
    result = fit(getattr(pt, name)(3), method=pt.SVI(epochs=2))
    assert_recovered(result)
    assert gpu.uploads.count((torch.int32, planted()[0].counts.nnz)) == 2
    assert (gpu.launches["sweep"] > 30) == (name == "CUTM")
    assert result.program.device.type == "cpu"


@pytest.mark.parametrize("model", [pt.UTM(3), pt.CUTM(3)], ids=["UTM", "CUTM"])
@pytest.mark.usefixtures("gpu")
def test_a_checkpoint_resumes_there_exactly_and_also_on_the_cpu(model, tmp_path, monkeypatch):
    unbroken, report = fit(model), run.Run.checkpoint_and_report

    def interrupt(self, fraction, state):
        report(self, fraction, state)
        if fraction > 0.7:
            self.checkpoint.save(state, force=True)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run.Run, "checkpoint_and_report", interrupt)
        fit(model, checkpoint=tmp_path / "run")
    (tmp_path / "copy").write_bytes((tmp_path / "run").read_bytes())
    resumed = fit(model, checkpoint=tmp_path / "run")
    pd.testing.assert_frame_equal(resumed.doc_topics(), unbroken.doc_topics())
    assert_recovered(fit(model, checkpoint=tmp_path / "copy", device="cpu"))


def test_without_triton_the_reruns_take_plain_torch_and_the_sampler_the_cpu(monkeypatch):
    gpu = SimulatedGpu(monkeypatch, kernels=None)
    with pytest.warns(UserWarning, match="Triton is not installed. The sampler runs on the CPU"):
        result = fit(pt.UTM(3))
    assert_recovered(result)
    assert result.settings["device"] == "cpu (reruns on meta)" and gpu.uploads
    assert result.correlations()["correlation"].notna().all()
    with pytest.warns(UserWarning, match="plain torch"):
        assert_recovered(fit(pt.UTM(3), method=pt.SVI(epochs=2)))


@pytest.mark.filterwarnings("ignore:The new documents have 0 clear")
@pytest.mark.parametrize("name", ["UTM", "CUTM", "ToT", "DSNTM"])
def test_new_documents_are_read_there_as_on_the_cpu(name, gpu):
    old, new = planted()[0].split(after=planted()[0].timeline.labels[1])
    method = pt.SVI(epochs=1) if name == "DSNTM" else SHORT
    here = fit(getattr(pt, name)(3), old, method=method, device="cpu")
    there = pt.Fit(old, replace(here._posterior, device="meta"), here._provenance)
    questions = [
        lambda result: result.transform(old),
        lambda result: list(result.evaluate(old).values()),
    ]
    if name == "UTM":
        questions.append(lambda result: result.extend(new, new_topics=1).doc_topics())
    for question in questions:
        gpu.uploads.clear()
        expected = question(here)
        assert not gpu.uploads
        np.testing.assert_allclose(question(there), expected, rtol=2e-3, atol=2e-3)
        assert gpu.uploads


def test_the_answers_over_cells_are_the_cpus(gpu):
    corpus = planted(200)[0]
    here = fit(pt.UTM(3), corpus, device="cpu")
    questions = [
        (lambda result: result.correlations()["correlation"], 0.05),  # from other draws
        (lambda result: result.word_changes(n=None).sort_values(["topic", "word"])["change"], 1e-5),
        (lambda result: result.word_history(["w0"], topic=0)["rate"], 1e-5),
        (lambda result: result.flows(links="words").select_dtypes(float).iloc[:, 0], 0.05),
    ]
    for question, tolerance in questions:
        there = pt.Fit(corpus, replace(here._posterior, device="meta"), here._provenance)
        gpu.uploads.clear()
        with ops.computing_on(DEVICE):
            found = question(there)
        np.testing.assert_allclose(found, question(here), atol=tolerance)
        assert gpu.uploads


@pytest.mark.slow
def test_a_whole_fit_runs_on_tritons_own_kernels(monkeypatch):
    gpu = SimulatedGpu(monkeypatch, kernels="triton")
    for name in "cvb0", "hals", "sweep", "count":  # `test_kernels.py` runs these
        monkeypatch.setattr(f"pyrotopics.ops.cuda.checks.check_{name}", lambda *_: None)
    counts = np.kron(np.eye(2, dtype=int), np.ones((4, 3), int))
    corpus = pt.Corpus.from_counts(counts, list("abcdef"), times=[2000, 2001] * 4)
    for model in pt.UTM(2), pt.CUTM(2):
        result = fit(model, corpus, method=pt.Gibbs(warmup=2, draws=4, thin=1), reruns=2)
        leader = result.doc_topics().values.argmax(1)
        assert (leader[:4] == leader[0]).all() and (leader[4:] == 1 - leader[0]).all()
    assert gpu.launches.keys() == {"cvb0", "hals", "sweep", "count"}
