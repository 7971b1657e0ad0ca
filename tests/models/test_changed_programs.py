"""The built-in programs under Pyro's automatic inference, and as users change them."""

import pickle
from dataclasses import dataclass

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro import poutine
from pyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, autoguide
from scipy import stats

import pyrotopics as pt
from pyrotopics.distributions.scaled_inverse_chi import ScaledInverseChi
from pyrotopics.models.utm import UTMProgram

ZOO = [pt.LDA, pt.UTM, pt.CUTM, pt.ToT, pt.DTM, pt.ETM, pt.DETM, pt.DSNTM]
BRIEF = {"method": pt.SVI(epochs=3), "reruns": 0}


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(3, 3, 6, 12, 20, citations=2)[0]


@pytest.fixture(autouse=True)
def own_params():
    torch.manual_seed(0)
    with pyro.get_param_store().scope(), pyro.validation_enabled():
        yield


@pytest.mark.parametrize("guide", [autoguide.AutoNormal, autoguide.AutoDelta])
@pytest.mark.parametrize("model", ZOO)
def test_an_autoguide_trains_on_the_model_as_it_is(model, guide, corpus):
    program = model(3).build(corpus)
    svi = SVI(program.model, guide(program.model), pyro.optim.Adam({"lr": 0.03}), Trace_ELBO())
    losses = [svi.step(program.batch()) for _ in range(12)]
    assert np.isfinite(losses).all() and np.mean(losses[-4:]) < np.mean(losses[:4])


@pytest.mark.parametrize("model", ZOO)
def test_nuts_moves_on_the_model_as_it_is(model, corpus):
    program = model(3).build(corpus)
    kernel = NUTS(program.model, max_tree_depth=2)
    mcmc = MCMC(kernel, num_samples=4, warmup_steps=8, disable_progbar=True)
    mcmc.run(program.batch())
    draws = mcmc.get_samples().values()
    assert all(site.isfinite().all() for site in draws) and any(s.std(0).any() for s in draws)


class Mine(UTMProgram):
    def model(self, batch):
        with poutine.condition(data={"eta": torch.tensor(0.5)}):
            super().model(batch)


class Reported(UTMProgram):
    def estimates(self):
        return super().estimates().assign(mine=1)


def utm_with(change):
    @dataclass(frozen=True)
    class Changed(pt.UTM):
        def build(self, corpus):
            return change(self, corpus)

    return Changed(3)


def with_prior(site, prior):
    def build(model, corpus):
        program = UTMProgram(model, corpus)
        program.set_prior(site, prior)
        return program

    return utm_with(build)


@pytest.mark.parametrize(
    "model", [utm_with(Mine), with_prior("alpha", lambda: dist.Gamma(2.0, 1.0))], ids=["own", "set"]
)
def test_a_kernel_never_runs_for_a_changed_model(model, corpus):
    assert pt.fit(model, corpus, reruns=0).settings["method"] == "svi"
    with pytest.raises(ValueError, match="derived for the built-in model"):
        pt.fit(model, corpus, method="gibbs")
    with pytest.raises(ValueError, match="derived for the built-in model"):
        model.build(corpus).kernel("gibbs")


def test_a_subclass_that_leaves_the_model_alone_keeps_its_kernel(corpus):
    assert utm_with(Reported).usable_methods(corpus) == ("gibbs", "svi")


def test_a_replaced_prior_changes_the_fit(corpus):
    job = {"corpus": corpus, "method": pt.SVI(epochs=80), "reruns": 0}
    result = pt.fit(with_prior("alpha", lambda: dist.Gamma(60.0, 20.0)), **job)
    assert result.details.learned["alpha"] > 4 * pt.fit(pt.UTM(3), **job).details.learned["alpha"]
    result = pt.fit(with_prior("eta", lambda: dist.Gamma(4.0, 2.0)), corpus, **BRIEF)
    assert result.details.learned["eta"] == 2


def test_a_prior_that_cannot_take_effect_is_refused(corpus):
    program = pt.UTM(3).build(corpus)
    for site in ("alpah", "theta", "words"):
        with pytest.raises(ValueError, match="one of 'alpha_scale', 'alpha', 'eta', 'phi'"):
            program.set_prior(site, lambda: dist.Exponential(1.0))
    with pytest.raises(TypeError, match="lambda"):
        program.set_prior("alpha", dist.Exponential(1.0))
    program.set_prior("phi", lambda: dist.Dirichlet(torch.ones(5)))
    with pytest.raises(ValueError, match="cannot fill"):
        program.model(program.batch())


@pytest.mark.parametrize("model", [pt.DTM, pt.DETM, pt.DSNTM])
def test_sigma_and_delta_are_sites_unless_they_are_fixed(model, corpus):
    program = model(3).build(corpus)
    scales = {"topic_scale": torch.tensor(1e-3), "trend_scale": torch.tensor(30.0)}
    sites = poutine.trace(poutine.condition(program.model, scales)).get_trace(program.batch()).nodes
    assert sites["alpha"]["value"].diff(dim=0).std() == pytest.approx(1e-3, rel=0.3)
    assert sites["eta"]["value"].diff(dim=0).std() > 5
    drawn = Predictive(poutine.uncondition(program.model), num_samples=3)(program.batch())
    assert all(len(drawn[name].unique()) == 3 for name in scales)
    fixed = model(3, topic_variance=0.1, trend_variance=0.1).build(corpus)
    assert not scales.keys() & poutine.trace(fixed.model).get_trace(fixed.batch()).nodes.keys()


@pytest.mark.parametrize("dof", [1, 40_000])
def test_the_prior_of_a_scale_is_that_of_an_inverse_gamma_variance(dof):
    prior = ScaledInverseChi(dof, torch.tensor(0.2))
    variance, draws = stats.invgamma(dof / 2, scale=dof * 0.02), prior.sample((2000,))
    assert stats.kstest(draws.square(), variance.cdf).pvalue > 0.001
    expected = variance.logpdf(draws.double().square()) + np.log(2 * draws.numpy())
    np.testing.assert_allclose(prior.log_prob(draws), expected, atol=2e-3)


@pytest.mark.parametrize("model", [pt.UTM, pt.DSNTM])
def test_the_program_of_a_fit_has_its_topics_and_its_documents(model, corpus):
    shuffled = corpus.take(np.random.default_rng(0).permutation(len(corpus)))
    result = pt.fit(model(3), shuffled, **BRIEF)
    program = result.with_labels({0: "mine"}).program
    topics = program.topics().detach().reshape(-1, 3, 12)[-1, program.topic_order]
    np.testing.assert_allclose(topics, result.topic_word()[-1], rtol=1e-5)
    assert program.batch().lengths.tolist() == shuffled.lengths.tolist()
    simulate = Predictive(poutine.uncondition(program.model), guide=program.guide, num_samples=2)
    words = simulate(program.batch([5, 1]))["words"].reshape(2, 3, -1)
    assert words[:, 2].sum() == 2 * shuffled.lengths[[5, 1]].sum()


def test_a_fit_without_a_program_says_why(corpus, tmp_path):
    result = pt.fit(pt.UTM(3), corpus, **BRIEF)
    result.save(tmp_path / "fit")
    combined = result.combine({"both": [0, 1]})
    for other in (pt.load(tmp_path / "fit"), combined, pickle.loads(pickle.dumps(result))):
        with pytest.raises(ValueError, match="not saved"):
            _ = other.program
    with pytest.raises(ValueError, match="sampler trains no guide"):
        _ = pt.fit(pt.UTM(3), corpus, method=pt.Gibbs(warmup=2, draws=2), reruns=0).program
