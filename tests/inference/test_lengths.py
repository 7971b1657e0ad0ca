"""Chains whose length adapts, and what is reported of them."""

import re
from dataclasses import replace

import numpy as np
import pytest

import pyrotopics as pt
from pyrotopics.analysis.quality import monte_carlo
from pyrotopics.inference.mcmc import lengths
from pyrotopics.inference.mcmc.lengths import Stage
from pyrotopics.posterior.convergence import monte_carlo_error, r_hat_and_ess
from pyrotopics.runtime import checkpoint, run

FIRST = Stage(warmup=20, draws=20, thin=1)


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(3, 2, 40, 15, 40, concentration=0.3, overlap=0.01)[0]


@pytest.fixture
def short_first_stage(monkeypatch):
    def settings(method, *_):
        return method.completed_by(type(method)(**FIRST._asdict()))

    monkeypatch.setattr("pyrotopics.inference.mcmc.sampler.default_settings", settings)


def stage_of(result):
    return Stage(*(result.settings["method_settings"][name] for name in Stage._fields))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("correlation", [0, 0.6, 0.9])
def test_r_hat_and_the_effective_sample_size_are_arvizs(correlation):
    import arviz as az

    draws = np.random.default_rng(0).normal(size=(4, 400))
    for step in range(1, 400):
        draws[:, step] += correlation * draws[:, step - 1]
    r_hat, ess = r_hat_and_ess(np.stack([np.exp(draws), np.zeros_like(draws)], -1))
    assert r_hat.tolist() == pytest.approx([float(az.rhat(np.exp(draws))), 1])
    assert ess.tolist() == pytest.approx([float(az.ess(np.exp(draws))), 1600], rel=0.05)


@pytest.mark.usefixtures("short_first_stage")
def test_several_chains_go_on_until_they_meet_the_target(corpus):
    result = pt.fit(pt.UTM(3), corpus, chains=2, reruns=0)
    table, stage = result.convergence(), stage_of(result)
    assert table["r_hat"].median() <= 1.01 and table["ess"].median() >= 200
    assert FIRST.sweeps <= stage.warmup < stage.sweeps <= 15 * FIRST.sweeps
    history = result.history.query("chain == 0")
    assert history["sweep"].max() == stage.sweeps
    assert history["warmup"].tolist() == (history["sweep"] <= stage.warmup).tolist()


def test_chains_that_meet_the_target_stop_and_those_that_do_not_use_their_budget(corpus):
    stage = Stage(50, 200, 2)
    chain = pt.fit(pt.UTM(3), corpus, method=pt.Gibbs(**stage._asdict()), reruns=0)._posterior

    def with_shares(shift):
        noise = np.random.default_rng(shift).normal(shift > 5, 1, chain.draws["share"].shape)
        return replace(chain, draws=chain.draws.assign(share=chain.draws["share"].copy(data=noise)))

    assert lengths.next_stage(stage, 9000, [with_shares(0), with_shares(1)], corpus) is None
    apart = [with_shares(0), with_shares(9)]
    last = lengths.next_stage(stage, 9000, apart, corpus)
    assert last.warmup == stage.sweeps and 8800 < last.sweeps <= 9000
    assert lengths.next_stage(last, 9000, apart, corpus) is None


def test_a_lone_chain_that_climbs_repeats_its_first_draws_and_then_doubles_them(
    corpus, monkeypatch
):
    monkeypatch.setattr(lengths, "still_climbing", lambda _: ["alpha"])

    def following(model, stage):
        chain = pt.fit(model, corpus, method=pt.Gibbs(**FIRST._asdict()), reruns=0)._posterior
        return lengths.next_stage(stage, 9000, [chain], corpus)

    assert following(pt.UTM(3), Stage(36, 40, 2)) == Stage(116, 40, 2)
    assert following(pt.UTM(3), Stage(116, 40, 2)) == Stage(196, 40, 4)
    assert following(pt.CUTM(3), Stage(36, 40, 2)) == Stage(116, 40, 4)


def test_one_chain_goes_on_only_while_it_climbs(monkeypatch):
    monkeypatch.setattr(monte_carlo, "SMALL_ERROR", np.inf)

    def fit(first, seed=0, **planted):
        settings = lambda method, *_: replace(method, **first._asdict())  # noqa: E731
        monkeypatch.setattr("pyrotopics.inference.mcmc.sampler.default_settings", settings)
        corpus, _ = pt.datasets.simulate(4, 4, 200, 120, 60, **planted)
        return pt.fit(pt.CUTM(4), corpus, seed=seed)

    settled = Stage(150, 40, 5)
    assert sum(stage_of(fit(settled, seed)) == settled for seed in range(4)) >= 3
    first = Stage(20, 25, 3)
    # After so short a first stage, B has begun to climb under about half of the seeds.
    results = [fit(first, seed, confusions=[(1, 2, 3, 0.4)]) for seed in range(8)]
    found = [r for r in results if (r.confusability().values * (1 - np.eye(4))).max() > 0.28]
    assert found and all(stage_of(result).warmup >= first.sweeps for result in found)


@pytest.mark.usefixtures("short_first_stage")
@pytest.mark.parametrize(("lag", "reruns"), [(False, 0), (True, 4)])
def test_adaptive_chains_resume_to_the_result_of_an_unbroken_run(
    corpus, tmp_path, monkeypatch, lag, reruns
):
    job = {"model": pt.UTM(3), "corpus": corpus, "chains": 2, "reruns": reruns, "threads": 1}
    unbroken, path = pt.fit(**job), tmp_path / "run"
    monkeypatch.setattr(checkpoint, "_WORK_FOR_EACH_SAVE", 0)
    report, stops = run.Run.checkpoint_and_report, [0.03, 0.1, 0.9]

    def interrupt(self, fraction, state):
        report(self, fraction, state)
        if stops and fraction > stops[0]:
            stops.pop(0)
            self.checkpoint.save(state, force=True)
            raise KeyboardInterrupt

    monkeypatch.setattr(run.Run, "checkpoint_and_report", interrupt)
    while stops:
        with pytest.raises(KeyboardInterrupt):
            pt.fit(**job, checkpoint=path)
    if lag:  # the second chain is then a whole stage behind
        path.with_name("run.chain1").unlink()
    for _ in range(2):  # the second time, it is already finished
        resumed = pt.fit(**job, checkpoint=path)
        assert resumed._posterior.draws.equals(unbroken._posterior.draws)
        assert resumed.doc_topics().equals(unbroken.doc_topics())
    with pytest.raises(ValueError, match="number of chains"):
        pt.fit(**job | {"chains": 3}, checkpoint=path)


def test_disputed_topics_are_named_and_the_advice_is_a_longer_chain(corpus):
    method = pt.Gibbs(warmup=1000, draws=200, thin=5)
    result = pt.fit(pt.UTM(3), corpus, method=method, chains=2, reruns=0)
    assert "not converged" not in [finding.kind for finding in result.diagnose()]
    result._posterior.draws["share"].values[0, :, :, 1] += 0.05
    finding = result.diagnose()[0]
    assert finding.topics == (1,) and "topic 1" in finding.message
    advised = Stage(*map(int, re.findall(r"=(\d+)", finding.advice)))
    assert advised.sweeps >= 4 * stage_of(result).sweeps


def test_the_monte_carlo_error_covers_a_settled_chain_and_sees_a_drift():
    draws = np.random.default_rng(0).normal(size=(1, 240, 2000))
    for step in range(1, 240):
        draws[:, step] += 0.5 * draws[:, step - 1]
    settled = draws[:, 40:]
    # In a settled chain the halves differ by two standard errors, which count twice.
    error = np.sqrt(np.mean(monte_carlo_error(settled) ** 2))
    assert error == pytest.approx(np.sqrt(17) * settled.mean(1).std(), rel=0.1)
    assert monte_carlo_error(settled + np.linspace(0, 20, 200)[:, None]).min() > 18
    assert not monte_carlo_error(np.zeros((2, 20, 3))).any()


@pytest.mark.usefixtures("short_first_stage")
def test_a_lone_chain_goes_on_within_its_budget_until_its_trends_are_precise(corpus, monkeypatch):
    monkeypatch.setattr(lengths, "still_climbing", lambda _: [])

    def fit(small_error):
        monkeypatch.setattr(monte_carlo, "SMALL_ERROR", small_error)
        return pt.fit(pt.UTM(3), corpus, reruns=8)

    first = fit(np.inf)
    assert stage_of(first) == FIRST
    table, trends = first.convergence().groupby("topic").first(), first.trends().set_index("topic")
    half_width = trends.eval("rerun_upper - rerun_lower").sort_index() / 2
    np.testing.assert_allclose(table["relative_error"], table["change_error"] / half_width)
    quick = monte_carlo._half_widths(first._posterior, corpus)
    assert (quick / half_width).between(0.6, 1.1).all()
    error = np.sqrt(np.mean((table["change_error"] / quick) ** 2))
    assert stage_of(fit(1.1 * error)) == FIRST and stage_of(fit(0.9 * error)).sweeps > FIRST.sweeps
    assert 7 * FIRST.sweeps < stage_of(fit(0)).sweeps <= 8 * FIRST.sweeps
    monkeypatch.setattr(lengths, "_PRECISION_TOKEN_VISITS", 1)
    assert stage_of(fit(0)) == FIRST
