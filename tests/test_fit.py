"""`fit`: recovery, repeatability, isolation, refusals and long runs."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pyro
import pytest
import torch

import pyrotopics as pt
from pyrotopics.inference.mcmc import chain as mcmc
from pyrotopics.inference.resources import available_memory, usable_threads
from pyrotopics.inference.svi import trainer as svi
from pyrotopics.runtime import checkpoint, run

SHORT = pt.Gibbs(warmup=30, draws=20, thin=1)
BRIEF = pt.SVI(epochs=3, batch_size=50)


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(3, 4, 30, 60, 30, citations=2)[0]


def assert_same(first, second):
    pd.testing.assert_frame_equal(
        first.doc_topics().sort_index(), second.doc_topics().sort_index(), check_exact=True
    )
    np.testing.assert_array_equal(first.topic_word(), second.topic_word())
    pd.testing.assert_frame_equal(first.trends(), second.trends())


@pytest.mark.parametrize(
    "model", [pt.LDA(4), pt.UTM(4), pt.CUTM(4), pt.UTM(4, markov=True)], ids=repr
)
@pytest.mark.parametrize(
    "method", [pt.Gibbs(warmup=100, draws=40, thin=2), pt.SVI(epochs=25)], ids=repr
)
def test_planted_topics_and_trends_are_recovered(model, method):
    corpus, truth = pt.datasets.simulate(4, 4, 150, 120, 50, trends={0: 0.2, 1: -0.2})
    result = pt.fit(model, corpus, method=method)
    order = truth.match(result.topic_word())
    distance = np.abs(result.topic_word().values[0, order] - truth.topic_word.values[0]).sum(1) / 2
    assert distance.max() < 0.08  # 7,500 tokens a topic leave about 0.04
    trends = result.trends(prob=0.999).iloc[order]
    assert trends["verdict"].tolist() == ["rising", "falling", "unclear", "unclear"]
    assert (trends["lower"] < [0.2, -0.2, 0, 0]).all()
    assert (trends["upper"] > [0.2, -0.2, 0, 0]).all()


@pytest.mark.parametrize("method", [SHORT, BRIEF], ids=repr)
def test_the_seed_decides_and_the_order_of_rows_does_not(corpus, method):
    result = pt.fit(pt.UTM(3), corpus, method=method)
    shuffled = corpus.take(np.random.default_rng(0).permutation(len(corpus)))
    other = pt.fit(pt.UTM(3), shuffled, method=method)
    assert other.doc_topics().index.tolist() == shuffled.ids
    assert_same(result, other)
    assert not result.doc_topics().equals(
        pt.fit(pt.UTM(3), corpus, method=method, seed=1).doc_topics()
    )


@pytest.mark.parametrize("model", [pt.UTM(3), pt.CUTM(3)], ids=repr)
@pytest.mark.parametrize(("parallel", "chains"), [(False, 3), (False, 1), (True, 1)])
def test_threads_never_change_a_sampler(model, parallel, chains, monkeypatch):
    monkeypatch.setattr("pyrotopics.inference.mcmc.word_groups.num_groups", lambda _: 4)
    corpus, _ = pt.datasets.simulate(3, 2, 40, 9000, 30)
    method = pt.Gibbs(warmup=9, draws=5, thin=1, parallel=parallel)
    assert_same(*(pt.fit(model, corpus, method=method, chains=chains, threads=n) for n in (1, 3)))


@pytest.mark.slow
def test_two_processes_with_different_hash_seeds_agree():
    script = """
import pyrotopics as pt
texts = [f"apple{i % 7} pear plum{i % 3} quince fig{i % 5}".split() for i in range(60)]
corpus = pt.Corpus.from_texts(texts, times=[2000 + i % 3 for i in range(60)])
for method in (pt.Gibbs(warmup=9, draws=5), pt.SVI(epochs=3)):
    print(pt.fit(pt.UTM(3), corpus, method=method).topic_word().values.tobytes().hex())
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("method", [SHORT, BRIEF], ids=repr)
def test_global_state_and_the_arguments_are_left_alone(corpus, method):
    def state():
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            random.getstate(),
            dict(pyro.get_param_store()),
            torch.get_num_threads(),
            pyro.distributions.is_validation_enabled(),
            corpus.counts.toarray().tolist(),
        )

    with pyro.get_param_store().scope():
        pyro.param("mine", torch.ones(()))
        before = state()
        for size in (3, 5):
            result = pt.fit(pt.UTM(size), corpus, method=method, threads=3, chains=2)
            assert result.doc_topics().shape == (len(corpus), size)
        assert state() == before


@pytest.mark.parametrize(
    "change",
    [
        {"alpha": 2.0},
        {"alpha_scale": 5.0},
        {"alpha_scale": 0.1},
        {"eta": 2.0},
        {"markov": True},
        {"diagonal": 10.0},
        {"off_diagonal": 50.0},
    ],
    ids=repr,
)
@pytest.mark.parametrize("method", [SHORT, BRIEF], ids=repr)
def test_each_hyperparameter_has_an_effect(corpus, change, method):
    plain, changed = (
        pt.fit(pt.CUTM(3, **options), corpus, method=method) for options in ({}, change)
    )
    assert not np.array_equal(plain.topic_prior(), changed.topic_prior())


def test_the_settings_of_a_method_are_obeyed(corpus):
    sampled = pt.fit(pt.LDA(3), corpus, method=pt.Gibbs(warmup=10, draws=7, thin=3))
    assert sampled.history["sweep"].iloc[-1] == 31
    assert (~sampled.history["warmup"]).sum() == 7
    trained = pt.fit(pt.LDA(3), corpus, method=pt.SVI(epochs=4, batch_size=119, learning_rate=0.02))
    assert trained.history["step"].tolist() == [2, 4, 6, 8]
    assert trained.history["learning_rate"].max() == 0.02


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: pt.UTM(1), "num_topics"),
        (lambda c: pt.UTM(2.5), "num_topics"),
        (lambda c: pt.UTM(3, eta=-1), "eta"),
        (lambda c: pt.UTM(3, markov=True, alpha=1), "leave alpha out"),
        (lambda c: pt.CUTM(3, diagonal=1), "must exceed"),
        (lambda c: pt.UTM(3, training="svi"), "such as pt.SVI"),
        (lambda c: pt.LDA.paper(0), "num_topics"),
        (lambda c: pt.Gibbs(draws=0), "draws"),
        (lambda c: pt.SVI(learning_rate=float("nan")), "learning_rate"),
        (lambda c: pt.fit(pt.UTM, c), "such as pt.UTM"),
        (lambda c: pt.fit(pt.UTM(3), ["a text"]), "from_texts"),
        (lambda c: pt.fit(pt.UTM(3), c, method="mh"), "'gibbs', 'svi'"),
        (lambda c: pt.fit(pt.CUTM(3), c, method="mh", device="cuda"), "runs on the CPU"),
        (lambda c: pt.fit(pt.UTM(3), c, method="svi", device="cuda:99"), "not there"),
        (lambda c: pt.fit(pt.UTM(3), c, chains=0), "chains"),
        (lambda c: pt.fit(pt.UTM(3), c.until(1)), "shorter period"),
        (lambda c: pt.fit(pt.UTM(3), pt.Corpus.from_counts(c.counts, c.vocabulary)), "times"),
    ],
)
def test_a_mistake_is_named(corpus, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(corpus)


def test_options_replace_or_add_to_the_published_settings():
    assert pt.LDA.paper(10, eta=0.5) == pt.LDA(10, alpha=5, eta=0.5)
    assert pt.UTM.paper(markov=True) == pt.UTM(100, alpha_scale=0.1, markov=True)


def test_a_parameter_that_the_program_does_not_own_is_refused(corpus, monkeypatch):
    monkeypatch.setattr(pt.Program, "register", lambda _: pyro.param("loose", torch.ones(())))
    with pytest.raises(ValueError, match=r"pyro.param\('loose'\) is not one"):
        pt.fit(pt.LDA(3), corpus, method=pt.SVI(epochs=1))


def test_a_job_that_cannot_fit_in_memory_is_refused():
    words = [f"w{i}" for i in range(50_000)]
    corpus = pt.Corpus.from_counts(
        np.ones((2, 50_000)), words, times=["2000-01-01", "2020-01-01"], period="day"
    )
    with pytest.raises(MemoryError, match=r"GB.*longer periods"):
        pt.fit(pt.DTM(100), corpus)


@pytest.mark.parametrize("model", [pt.UTM(3), pt.CUTM(3)], ids=repr)
def test_a_learning_rate_of_ten_recovers(corpus, model):
    sound = pt.fit(model, corpus, method=pt.SVI(epochs=60))
    with pytest.warns(UserWarning, match="learning rate cut"):
        wild = pt.fit(model, corpus, method=pt.SVI(epochs=60, learning_rate=10))
    assert wild.evaluate(corpus)["perplexity"] < 1.1 * sound.evaluate(corpus)["perplexity"]


def test_a_loss_that_stays_nan_stops_with_the_reason(corpus, monkeypatch):
    loss = svi.negative_elbo
    monkeypatch.setattr(svi, "negative_elbo", lambda *arguments: loss(*arguments) * torch.nan)
    with pytest.warns(UserWarning), pytest.raises(FloatingPointError, match="NaN at step 0"):
        pt.fit(pt.UTM(3), corpus, method="svi")


@pytest.mark.parametrize("method", [SHORT, BRIEF], ids=repr)
def test_more_topics_than_words_fit(method):
    corpus, _ = pt.datasets.simulate(3, 2, 10, 30, 10)
    assert np.isfinite(pt.fit(pt.CUTM(50), corpus, method=method).prevalence()["upper"]).all()


@pytest.mark.parametrize("budget", [1, 4000])
def test_kept_draws_are_thinned_to_no_fewer_than_diagnose_needs(corpus, monkeypatch, budget):
    method = pt.Gibbs(warmup=10, draws=60, thin=1)
    full = pt.fit(pt.UTM(3), corpus, method=method)
    monkeypatch.setattr(mcmc, "DRAW_BUDGET", budget)
    bounded = pt.fit(pt.UTM(3), corpus, method=method)
    assert bounded._posterior.draws.sizes["draw"] == 20
    assert "too few" not in str(bounded.diagnose())
    np.testing.assert_array_equal(bounded.topic_word(), full.topic_word())


def test_a_large_corpus_starts_from_a_sample(monkeypatch):
    monkeypatch.setattr("pyrotopics.inference.mcmc.start._MAX_TOKENS", 10_000)
    corpus, truth = pt.datasets.simulate(4, 4, 200, 120, 50)
    method = pt.Gibbs(warmup=90, draws=20, thin=1, parallel=True)
    result = pt.fit(pt.UTM(4), corpus, method=method, reruns=0)
    found = result.doc_topics().values[:, truth.match(result.topic_word())]
    assert np.abs(found - truth.doc_topics.values).mean() < 0.05


def test_the_progress_bar_shows_the_time_left(corpus, capsys):
    pt.fit(pt.LDA(3), corpus, method=SHORT)
    assert capsys.readouterr().err == ""
    pt.fit(pt.LDA(3), corpus, method=SHORT, progress=True)
    assert "100%" in (shown := capsys.readouterr().err)
    assert "left" in shown


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (pt.UTM(3), SHORT),
        (pt.CUTM(3, markov=True), pt.Gibbs(warmup=30, draws=20, thin=1, parallel=True)),
        (pt.CUTM(3), pt.MetropolisHastings(warmup=60, draws=20, thin=1)),
        (pt.CUTM(3), pt.SVI(epochs=6, batch_size=50)),
        (pt.DSNTM(3), pt.SVI(epochs=6, batch_size=50)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_interrupted_fit_resumes_to_the_unbroken_result(
    corpus, model, method, tmp_path, monkeypatch
):
    unbroken = pt.fit(model, corpus, method=method)
    monkeypatch.setattr(checkpoint, "_MIN_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpoint, "_WORK_FOR_EACH_SAVE", 0)
    reach, stops, seen = run.Run.checkpoint_and_report, [0.3, 0.8], []

    def interrupt(self, fraction, state):
        reach(self, fraction, state)
        if self.checkpoint is None:  # a warm start
            return
        seen.append(fraction)
        if stops and fraction > stops[0]:
            stops.pop(0)
            raise KeyboardInterrupt

    monkeypatch.setattr(run.Run, "checkpoint_and_report", interrupt)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            pt.fit(model, corpus, method=method, checkpoint=tmp_path / "run")
    for _ in range(2):  # the second time, it is already finished
        assert_same(pt.fit(model, corpus, method=method, checkpoint=tmp_path / "run"), unbroken)
    assert seen == sorted(set(seen))


def test_a_checkpoint_of_another_job_is_refused(corpus, tmp_path):
    job = {"model": pt.UTM(3), "corpus": corpus, "method": SHORT, "seed": 0}
    pt.fit(**job, checkpoint=tmp_path / "run")
    others = {"model": pt.UTM(3, eta=1), "corpus": corpus.until(3), "method": pt.Gibbs(), "seed": 1}
    for name, other in others.items():
        with pytest.raises(ValueError, match=f"another {name}"):
            pt.fit(**job | {name: other}, checkpoint=tmp_path / "run")


def test_settings_may_be_numpy_integers(corpus, tmp_path):
    method = pt.Gibbs(warmup=np.int64(30), draws=np.int64(20), thin=np.int64(1))
    found = pt.fit(pt.UTM(3), corpus, method=method, checkpoint=tmp_path / "run")
    assert_same(found, pt.fit(pt.UTM(3), corpus, method=SHORT))


def test_a_checkpoint_is_refused_once_the_file_of_word_vectors_has_changed(corpus, tmp_path):
    def fit(seed):
        values = np.random.default_rng(seed).normal(size=(len(corpus.vocabulary), 2))
        lines = [f"{word} {a} {b}" for word, (a, b) in zip(corpus.vocabulary, values, strict=True)]
        (tmp_path / "vectors.txt").write_text("\n".join(lines))
        model = pt.ETM(3, embeddings=str(tmp_path / "vectors.txt"))
        return pt.fit(model, corpus, method=pt.SVI(epochs=1), checkpoint=tmp_path / "run", reruns=2)

    assert_same(fit(0), fit(0))
    with pytest.raises(ValueError, match="another input of vectors"):
        fit(1)


def test_fits_in_several_threads_give_what_each_gives_alone(corpus):
    def fit(job):
        return pt.fit(job[0], corpus, method=job[1], reruns=2)

    svi = pt.SVI(epochs=5, batch_size=20)
    jobs = [(pt.UTM(3), svi), (pt.ETM(3), svi), (pt.LDA(3), pt.Gibbs(warmup=5, draws=5))]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(fit, jobs))
    for job, result in zip(jobs, together, strict=True):
        assert_same(fit(job), result)


def test_subnormal_floats_are_flushed_during_svi_alone(corpus, monkeypatch):
    def tiny():
        return (torch.tensor(1e-30) * 1e-10).item()

    seen = []
    monkeypatch.setattr(pt.Program, "after_step", lambda *_: seen.append(tiny()))
    pt.fit(pt.LDA(3), corpus, method=pt.SVI(epochs=1), reruns=0)
    assert set(seen) == {0} and tiny() > 0


@pytest.mark.parametrize("name", ["LDA", "CUTM", "ToT", "DTM", "ETM", "DETM", "DSNTM"])
def test_a_vocabulary_of_one_word_fits(name):
    corpus = pt.Corpus.from_counts([[3]] * 20, ["oak"], times=[2000, 2001] * 10)
    result = pt.fit(getattr(pt, name)(2), corpus, method=pt.SVI(epochs=1), reruns=2)
    np.testing.assert_allclose(result.topic_word(), 1)
    assert np.isfinite(result.trends()["change"]).all()


@pytest.mark.parametrize(
    ("listing", "folder", "names"),
    [
        ("0::/slurm/job/step", "slurm/job", ("memory.max", "memory.current")),
        ("0::/", "", ("memory.max", "memory.current")),
        ("3:cpu:/\n2:memory:/a", "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes")),
    ],
)
def test_a_containers_memory_limit_counts(listing, folder, names, tmp_path):
    files = {"memory.stat": "anon 300\ninactive_file 100\n", names[0]: "1000\n", names[1]: "400\n"}
    files = {f"sys/fs/cgroup/{folder}/{name}": text for name, text in files.items()}
    files |= {"proc/self/cgroup": listing, "sys/fs/cgroup/slurm/job/step/memory.max": "max\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == 700


@pytest.mark.parametrize(
    ("listing", "files", "threads"),
    [
        ("0::/job/step", {"job/cpu.max": "150000 100000", "job/step/cpu.max": "max 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "2000000 100000"}, 8),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 8),
    ],
)
def test_the_default_threads_follow_a_quota(listing, files, threads, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_threads(tmp_path) == threads


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces this limit")
def test_a_fit_that_ulimit_would_stop_is_refused_with_the_memory_that_is_left():
    corpus, process = pt.datasets.simulate(2, 50, 4, 5000, 400)[0], psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 1_500_000_000, before[1]))
    try:
        with pytest.raises(MemoryError, match=r"of memory, and 1\.0 GB is free"):
            pt.fit(pt.DTM(200), corpus)
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
