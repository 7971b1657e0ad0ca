"""Geweke's joint test: alternating a kernel with fresh words must leave the prior unchanged.

The prior is drawn from the Pyro model, so this also holds each kernel to the model it claims.
"""

import numpy as np
import pytest
import torch
from pyro import poutine

import pyrotopics as pt
from pyrotopics.inference.mcmc import gibbs, hyperparameters, interleaved, metropolis, times

NUM_WORDS, LENGTHS, YEARS = 4, [3, 5, 2, 4, 4], [2000, 2000, 2001, 2003, 2003]
LIMIT = 4.5  # standard errors; each case compares about fifteen means

SOFT = {"diagonal": 3.0, "off_diagonal": 2.4, "alpha_scale": 1.0}
KEYWORDS = {"keywords": {"first": ["a"]}}
CASES = {
    "lda": (pt.LDA(3, alpha_scale=1.0), "gibbs", {}),
    "utm": (pt.UTM(3, alpha_scale=1.0), "gibbs", {}),
    "cutm": (pt.CUTM(3, **SOFT), "gibbs", {}),
    "tot": (pt.ToT(3, alpha_scale=1.0, time_weight=1.0), "gibbs", {}),
    "utm-covariates": (pt.UTM(3, alpha_scale=1.0, covariates="x"), "gibbs", {}),
    "lda-covariates": (pt.LDA(3, alpha_scale=1.0, covariates="x + I(x**2)"), "gibbs", {}),
    "lda-keywords": (pt.LDA(3, alpha_scale=1.0, **KEYWORDS), "gibbs", {}),
    "utm-keywords": (pt.UTM(3, alpha_scale=1.0, **KEYWORDS), "gibbs", {"parallel": True}),
    "cutm-keywords": (pt.CUTM(3, **SOFT, **KEYWORDS), "gibbs", {}),
    "utm-learned-scale": (pt.UTM(3, alpha_scale=None), "gibbs", {}),
    "utm-parallel": (pt.UTM(3, alpha_scale=1.0, eta=0.5), "gibbs", {"parallel": True}),
    "tot-parallel": (pt.ToT(3, alpha_scale=1.0, time_weight=1.0), "gibbs", {"parallel": True}),
    "covariates-parallel": (
        pt.UTM(3, alpha_scale=1.0, covariates="x"),
        "gibbs",
        {"parallel": True},
    ),
    "utm-markov": (pt.UTM(3, alpha_scale=1.0, markov=True), "gibbs", {}),
    "cutm-parallel": (pt.CUTM(3, eta=0.5, **SOFT), "gibbs", {"parallel": True}),
    "cutm-markov": (pt.CUTM(3, markov=True, **SOFT), "gibbs", {}),
    "cutm-mh": (pt.CUTM(3, eta=0.5, **SOFT), "mh", {}),
    "cutm-markov-mh": (pt.CUTM(3, eta=0.5, markov=True, **SOFT), "mh", {}),
}


@pytest.fixture(autouse=True)
def gentle_priors(monkeypatch):
    """With links near 200 the periods move as one, and a short chain could show nothing."""
    monkeypatch.setattr("pyrotopics.shares.hyperpriors.LINK_LOG_MEAN", np.log(4))
    monkeypatch.setattr("pyrotopics.shares.hyperpriors.LINK_LOG_SD", 0.7)
    # These make covariates matter, keep ToT's weights even, and give a keyword two pseudo-counts.
    monkeypatch.setattr("pyrotopics.shares.hyperpriors.FEATURE_LOG_MEAN", np.log(0.6))
    monkeypatch.setattr("pyrotopics.shares.hyperpriors.FEATURE_LOG_SD", 0.4)
    monkeypatch.setattr("pyrotopics.shares.hyperpriors.PSI_LOG_SD", 0.17)
    monkeypatch.setattr("pyrotopics.models.keywords._WEIGHT", 0.1)
    monkeypatch.setattr("pyrotopics.models.keywords._is_a_theme", lambda *_: True)


def build(model):
    counts = np.zeros((len(LENGTHS), NUM_WORDS), int)
    counts[:, 0] = LENGTHS
    corpus = pt.Corpus.from_counts(
        counts, list("abcd"), times=YEARS, period=1, metadata={"x": [-2, 1, 0, 2, 2]}
    )
    return corpus, model.build(corpus)


def statistics(sites, theta, words):
    """Bounded or light-tailed functions of one joint draw. `words` is documents by words."""
    alpha = np.atleast_2d(sites["alpha"])
    values = {
        "alpha": np.log(alpha).mean(),
        "first alpha": np.sqrt(alpha[0]).mean(),
        "last alpha": np.sqrt(alpha[-1]).mean(),
        "alpha's change": np.abs(
            np.sqrt(alpha[-1]) - np.sqrt(alpha[max(len(alpha) - 2, 0)])
        ).mean(),
        "purity": (theta**2).sum(1).mean(),
        "theta with alpha": (theta[0] * alpha[0]).sum() / alpha[0].sum(),
        "likeness of documents": theta[3] @ theta[4],
        "repeated words": (words**2).sum(),
        "shared words": words[0] @ words[1],
        "words with theta": (words[3] @ words[4]) * (theta[3] @ theta[4]),
    }
    values |= {n: np.log(sites[n]).mean() for n in sites if n.endswith(("eta", "link", "scale"))}
    values |= {"first word": words[:, 0].sum(), "it with theta": words[:, 0] @ theta[:, 0]}
    if "coefficients" in sites:
        values["size of coefficients"] = np.abs(sites["coefficients"]).mean()
        values["theta with them"] = (theta[4] - theta[0]) @ sites["coefficients"][0]
    if "psi" in sites:
        logs = np.log(sites["psi"])
        values["psi"], values["size of psi"] = logs.mean(), np.abs(logs).mean()
        values["theta with psi"] = (theta[4] - theta[0]) @ (logs[:, 0] - logs[:, 1])
        values["early with late"] = (theta[0] + theta[1]) @ (theta[3] + theta[4])
    if "confusability" in sites:
        mixing = sites["confusability"]
        values["diagonal"] = np.trace(mixing, axis1=1, axis2=2).mean()
        values["spread of rows"] = (mixing**2).sum(-1).mean()
        values["B's change"] = np.abs(mixing[-1] - mixing[-2]).mean()
        values["theta with B"] = theta[0] @ mixing[0].mean(0)
    return {name: float(value) for name, value in values.items()}


def from_the_prior(program, size):
    """Draws, and their weights. ToT's times stay fixed, so a draw weighs by their likelihood."""
    model, batch, rows, weights = poutine.uncondition(program.model), program.batch(), [], []
    program.uses_param_store = False
    for _ in range(size):
        nodes = poutine.trace(model).get_trace(batch).nodes
        sites = {name: nodes[name]["value"].numpy() for name in program.priors.site_dims}
        document, word, count = nodes["words"]["value"].numpy()
        words = np.zeros((len(LENGTHS), NUM_WORDS))
        np.add.at(words, (document, word), count)
        rows.append(statistics(sites, nodes["theta"]["value"].numpy(), words))
        weights.append(nodes["times"]["fn"].log_factor.sum().exp() if "times" in nodes else 1)
    weights = np.array(weights) / np.sum(weights)
    assert 1 / (weights @ weights) > size / 8  # with uneven weights, the errors come out too small
    return rows, weights


def from_the_kernel(kernel, corpus, size):
    rng, rows = np.random.default_rng(1), []
    kernel.start(corpus.counts, corpus.period_index, np.random.default_rng(2))
    document = np.repeat(np.arange(len(LENGTHS)), LENGTHS)
    for number in range(size + 100):
        kernel.step(1 + number % 2)  # CUTM also draws B between the sweeps of a step
        # Redraw the words given the tokens' topics and eta, with phi from its prior.
        phi = hyperparameters.dirichlet_draw(kernel.seeds.toarray() + kernel.values["eta"], rng)
        word = rng.multinomial(1, phi[kernel.tokens.topic.numpy()]).argmax(1).astype(np.int32)
        kernel._adopt(kernel.tokens._replace(word=torch.from_numpy(word)))
        words = np.zeros((len(LENGTHS), NUM_WORDS))
        np.add.at(words, (document, word), 1)
        rows.append(statistics(kernel.sites(), kernel.draw_shares(), words))
    return rows[100:]


def z_scores(case, size):
    model, name, options = CASES[case]
    torch.manual_seed(0)
    corpus, program = build(model)
    with torch.no_grad():
        prior, weights = from_the_prior(program, size if case.startswith("tot") else size // 4)
    chain = from_the_kernel(program.kernel(name, **options), corpus, size)
    scores = {}
    for key in prior[0]:
        independent = np.array([row[key] for row in prior])
        batches = np.array([row[key] for row in chain]).reshape(25, -1).mean(1)
        mean = weights @ independent
        error = np.sqrt(weights**2 @ (independent - mean) ** 2 + batches.var(ddof=1) / len(batches))
        scores[key] = (batches.mean() - mean) / max(error, 1e-12)
    return scores


@pytest.mark.parametrize("case", ["utm"])
def test_kernel_keeps_the_joint_distribution(case):
    scores = z_scores(case, 4000)
    assert max(map(abs, scores.values())) < LIMIT, scores


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_kernel_keeps_the_joint_distribution_in_a_long_run(case):
    scores = z_scores(case, 15_000)
    assert max(map(abs, scores.values())) < LIMIT, scores


@pytest.mark.slow
@pytest.mark.parametrize("case", ["tot", "utm-covariates"])
@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(gibbs, "INTERLEAVED_TOPICS", 0), (interleaved, "_WORDS_IN_A_SUBGROUP", 2)],
)
def test_so_does_the_sweep_for_many_topics_and_that_with_subgroups(
    case, module, name, value, monkeypatch
):
    monkeypatch.setattr(module, name, value)
    scores = z_scores(case, 15_000 if case == "tot" else 8000)
    assert max(map(abs, scores.values())) < LIMIT, scores


@pytest.mark.slow
def test_the_papers_proposals_keep_the_joint_distribution_by_themselves(monkeypatch):
    monkeypatch.setattr(metropolis.MetropolisKernel, "_draw_source_shares", lambda _: None)
    scores = z_scores("cutm-mh", 10_000)
    assert max(map(abs, scores.values())) < LIMIT, scores


@pytest.mark.slow
def test_a_broken_alpha_step_is_caught(monkeypatch):
    draw = hyperparameters.draw_alpha
    monkeypatch.setattr(
        hyperparameters,
        "draw_alpha",
        lambda v, tables, rates, rng: draw(v, tables, 1.3 * rates, rng),
    )
    assert max(map(abs, z_scores("utm", 4000).values())) > LIMIT


@pytest.mark.slow
def test_a_sweep_that_ignores_the_times_is_caught(monkeypatch):
    monkeypatch.setattr(times.TimeGibbsKernel, "topic_weights", lambda _: None)
    assert max(map(abs, z_scores("tot", 15_000).values())) > LIMIT


@pytest.mark.slow
def test_floors_on_eta_and_alpha_keep_the_joint_distribution(monkeypatch):
    monkeypatch.setattr("pyrotopics.shares.hyperpriors.MANY_TOPICS", 2)
    monkeypatch.setattr("pyrotopics.models.dirichlet._MIN_ETA", 1)
    monkeypatch.setattr("pyrotopics.models.dirichlet._MIN_ALPHA_TOTAL", 150)
    priors = build(CASES["lda"][0])[1].priors
    assert priors.min_eta == 0.15 and priors.min_alpha > 0.3
    scores = z_scores("lda", 10_000)
    assert max(map(abs, scores.values())) < LIMIT, scores


@pytest.mark.slow
def test_the_proposal_without_its_hastings_ratio_is_caught(monkeypatch):
    density = hyperparameters.dirichlet_log_density
    monkeypatch.setattr(
        hyperparameters,
        "confusability_log_prior",
        lambda mixing, prior, link: density(mixing, np.broadcast_to(prior, mixing.shape)),
    )
    monkeypatch.setattr(hyperparameters, "dirichlet_log_density", lambda value, _: 0)
    assert max(map(abs, z_scores("cutm-mh", 4000).values())) > LIMIT
