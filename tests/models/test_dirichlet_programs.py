"""LDA, UTM and CUTM as Pyro programs, under Pyro's own tools."""

import numpy as np
import pyro
import pytest
import torch
from pyro import poutine
from scipy import special, stats

import pyrotopics as pt
from pyrotopics.inference.svi.elbo import negative_elbo

MODELS = [
    pt.LDA(3),
    pt.LDA(3, alpha=0.5, eta=0.2),
    pt.UTM(3),
    pt.UTM(3, markov=True, alpha_scale=None),
    pt.CUTM(3),
    pt.CUTM(3, markov=True),
    pt.ToT(3),
]


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(3, 3, 15, 30, 20)[0]


@pytest.fixture(autouse=True)
def own_params():
    torch.manual_seed(0)
    with pyro.get_param_store().scope(), pyro.validation_enabled():
        yield


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_stock_svi_lowers_the_loss(model, corpus):
    program = model.build(corpus)
    svi = pyro.infer.SVI(
        program.model, program.guide, pyro.optim.Adam({"lr": 0.01}), pyro.infer.Trace_ELBO()
    )
    losses = np.array([svi.step(program.batch()) for _ in range(100)])
    before, after = losses[:15], losses[-15:]
    assert before.mean() - after.mean() > 3 * np.sqrt((before.var() + after.var()) / 15)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_predictive_and_render_model_work(model, corpus):
    program = model.build(corpus)
    batch = program.batch([4, 0, 30])
    draws = pyro.infer.Predictive(program.model, guide=program.guide, num_samples=5)(batch)
    assert draws["theta"].shape == (5, 3, 3)
    invented = pyro.infer.Predictive(poutine.uncondition(program.model), num_samples=2)(batch)
    assert invented["words"].reshape(2, 3, -1)[:, 2].sum() == 2 * batch.lengths.sum()
    graph = pyro.render_model(program.model, model_args=(batch,)).source
    shares = ["theta_source", "confusability"] if isinstance(model, pt.CUTM) else ["theta"]
    assert all(f"{site} -> words" in graph for site in [*shares, "phi"])


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_loss_is_that_of_pyros_mean_field_elbo(model, corpus):
    program = model.build(corpus)
    batch = program.batch([1, 20, 44])
    torch.manual_seed(1)
    ours = negative_elbo(program, batch).item()
    torch.manual_seed(1)
    theirs = pyro.infer.TraceMeanField_ELBO().loss(program.model, program.guide, batch)
    assert ours == pytest.approx(theirs, rel=1e-5)


def dirichlet_kl(q, p):
    expected_log = special.digamma(q) - special.digamma(q.sum())
    log_beta = lambda a: special.gammaln(a).sum() - special.gammaln(a.sum())  # noqa: E731
    return log_beta(p) - log_beta(q) + (q - p) @ expected_log


def test_the_elbo_of_a_minibatch_equals_a_sum_by_hand(corpus):
    program, rows = pt.UTM(3, alpha_scale=0.1).build(corpus), [2, 17, 40]
    batch = program.batch(rows)
    torch.manual_seed(1)
    loss = negative_elbo(program, batch).item()
    torch.manual_seed(1)
    sites = poutine.trace(program.guide).get_trace(batch).nodes
    array = lambda tensor: tensor.detach().double().numpy()  # noqa: E731
    alpha, eta, phi, theta = (array(sites[n]["value"]) for n in ("alpha", "eta", "phi", "theta"))
    phi /= phi.sum(1, keepdims=True)

    guide = program.guides["alpha"]
    q_alpha = stats.lognorm(array(guide.log_scale.exp()), scale=array(guide.loc.exp()))
    elbo = (stats.gamma(1, scale=0.1).logpdf(alpha) - q_alpha.logpdf(alpha)).sum()
    elbo += stats.gamma(1, scale=0.1).logpdf(eta)
    elbo += sum(stats.dirichlet(np.full(30, eta)).logpdf(row) + np.log(row).sum() for row in phi)
    topic_of_word = phi / phi.sum(0)
    elbo += 0.06 * corpus.counts.sum(0).A1 @ stats.entropy(topic_of_word)
    for row, shares, gamma in zip(
        rows, theta, array(sites["theta"]["fn"].concentration), strict=True
    ):
        counts, probability = corpus.counts[row].toarray()[0], shares @ phi
        fit = stats.multinomial(counts.sum(), probability / probability.sum()).logpmf(counts)
        elbo += len(corpus) / 3 * (fit - dirichlet_kl(gamma, alpha[corpus.period_index[row]]))
    assert loss == pytest.approx(-elbo, rel=1e-4)


@pytest.mark.parametrize(
    ("model", "name"), [*((model, "gibbs") for model in MODELS), (pt.CUTM(3), "mh")], ids=repr
)
def test_stock_mcmc_drives_the_kernel_and_its_draws_fit_the_model(model, name, corpus):
    program = model.build(corpus)
    batch, kernel, runs = program.batch(), program.kernel(name), []
    for _ in range(2):
        torch.manual_seed(0)
        mcmc = pyro.infer.MCMC(kernel, num_samples=6, warmup_steps=30, disable_progbar=True)
        mcmc.run(batch)
        runs.append(mcmc.get_samples())
    torch.testing.assert_close(*runs)
    prior = poutine.trace(program.model).get_trace(batch)
    latent = {n: prior.nodes[n]["value"].shape for n in prior.stochastic_nodes}
    del latent["topics"], latent["documents"]
    latent["theta"] = prior.nodes["theta"]["value"].shape  # in CUTM it follows from its source
    assert {site: value.shape[1:] for site, value in runs[0].items()} == latent
    last = poutine.condition(program.model, {site: value[-1] for site, value in runs[0].items()})
    assert poutine.trace(last).get_trace(batch).log_prob_sum().isfinite()


def test_two_programs_train_side_by_side(corpus):
    for size in (3, 5, 3):
        program = pt.LDA(size).build(corpus)
        before = program.topics().detach().clone()
        svi = pyro.infer.SVI(
            program.model, program.guide, pyro.optim.Adam({}), pyro.infer.Trace_ELBO()
        )
        svi.step(program.batch())
        assert not torch.equal(program.topics(), before)


@pytest.mark.parametrize("method", ["gibbs", "svi"])
def test_a_tiny_eta_on_a_large_vocabulary_stays_finite(method):
    corpus, _ = pt.datasets.simulate(2, 2, 10, 50_000, 20)
    model = pt.LDA(2, eta=1 / 50_000)
    program = model.build(corpus)
    assert np.isfinite(pyro.infer.Trace_ELBO().loss(program.model, program.guide, program.batch()))
    settings = pt.SVI(epochs=5) if method == "svi" else pt.Gibbs(warmup=5, draws=5, thin=1)
    assert np.isfinite(pt.fit(model, corpus, method=settings).topic_word()).all()
