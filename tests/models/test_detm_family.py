"""What holds for all of ETM, D-ETM, DSNTM and DTM."""

import dataclasses
import math

import numpy as np
import pyro
import pytest
import scipy.sparse as sp
import torch
from pyro import poutine
from torch.distributions import Multinomial, MultivariateNormal, Normal, kl_divergence

import pyrotopics as pt
from pyrotopics.inference.svi.elbo import negative_elbo
from pyrotopics.models import warm_start
from pyrotopics.models.logistic_normal import DynamicProgram

MODELS = {
    "etm": pt.ETM(3),
    "detm": pt.DETM(3),
    "dtm": pt.DTM(3),
    "dsntm": pt.DSNTM(3),
    "dsntm-no-attention": pt.DSNTM(3, attention=False),
    "etm-paper": pt.ETM.paper(3),
    "detm-paper": pt.DETM.paper(3),
    "dsntm-paper": pt.DSNTM.paper(3),
}
BRIEF = pt.SVI(epochs=2, batch_size=30, learning_rate=0.01)

every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(3, 4, [30, 1, 0, 30], 30, 20, citations=2)[0]


@pytest.fixture(autouse=True)
def isolated():
    with pyro.get_param_store().scope(), torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def traces(program, batch):
    guide = poutine.trace(program.guide).get_trace(batch)
    return guide, poutine.trace(poutine.replay(program.model, guide)).get_trace(batch)


@every_model
def test_stock_pyro_trains_it_and_draws_from_it(model, corpus):
    program = model.build(corpus)
    batch, elbo = program.batch(), pyro.infer.Trace_ELBO()

    def loss():
        return np.mean([elbo.loss(program.model, program.guide, batch) for _ in range(4)])

    before = loss()
    rate = 0.001 if model.published else 0.01
    svi = pyro.infer.SVI(program.model, program.guide, pyro.optim.Adam({"lr": rate}), elbo)
    for _ in range(15):
        svi.step(batch)
    assert loss() < before

    unobserved = poutine.uncondition(program.model)
    for guide in (None, program.guide):
        draws = pyro.infer.Predictive(unobserved, guide=guide, num_samples=2)(batch)
        assert draws["words"][:, 2].sum(-1).tolist() == [corpus.lengths.sum()] * 2
    assert "words" in pyro.render_model(program.model, (batch,)).source


@every_model
@pytest.mark.parametrize("rows", [[0, 30, 45], [0]])
def test_a_step_reads_nothing_back_and_mixes_no_devices(model, rows, corpus):
    program = model.build(corpus).to("meta")
    program.uses_param_store = False
    with pyro.validation_enabled(False):
        negative_elbo(program, program.batch(rows)).backward()
    program.after_step()
    assert all(parameter.grad.is_meta for parameter in program.parameters())


def test_the_loss_of_published_detm_is_equation_27(corpus):
    program, rows = pt.DETM.paper(3).build(corpus).double(), [0, 30, 45, 46]
    torch.set_default_dtype(torch.float64)
    try:
        batch = program.batch(rows)
        torch.manual_seed(1)
        found = negative_elbo(program, batch)
        torch.manual_seed(1)
        sites = poutine.trace(program.guide).get_trace(batch).nodes
    finally:
        torch.set_default_dtype(torch.float32)
    alpha, eta, logits = (sites[name]["value"] for name in ("alpha", "eta", "logits"))
    step, q = math.sqrt(0.005), sites["alpha"]["fn"].base_dist

    documents = 0
    for number, row in enumerate(rows):
        period = corpus.period_index[row]
        beta = (alpha[period] @ program.rho.vectors.T).softmax(-1)
        words = Multinomial(int(corpus.lengths[row]), logits[number].softmax(-1) @ beta)
        posterior = sites["logits"]["fn"].base_dist
        posterior = Normal(posterior.loc[number], posterior.scale[number])
        documents += words.log_prob(torch.tensor(corpus.counts[row].toarray()[0]).double())
        documents -= kl_divergence(posterior, Normal(eta[period], 1)).sum()
    divergence = kl_divergence(Normal(q.loc[0], q.scale[0]), Normal(0, 1)).sum()
    divergence += sites["eta"]["fn"].log_prob(eta) - Normal(0, 1).log_prob(eta[0]).sum()
    for t in range(1, 4):
        divergence += kl_divergence(Normal(q.loc[t], q.scale[t]), Normal(q.loc[t - 1], step)).sum()
        divergence += q.variance[t - 1].sum() / (2 * step**2)  # the expectation over alpha[t - 1]
        divergence -= Normal(eta[t - 1], step).log_prob(eta[t]).sum()
    # The divergence is a thousand times the rest, so each part is compared by itself.
    scale = len(corpus) / len(rows)
    torch.testing.assert_close(found, divergence - scale * documents, rtol=1e-6, atol=0)
    assert 1e-6 * found < 1e-3 * scale * abs(documents)


def test_the_default_model_has_the_documented_density(corpus):
    program, rows = pt.DETM(3, separation=0.7, anchoring=9).build(corpus), [0, 30, 45]
    with torch.no_grad():
        for parameter in program.parameters():
            parameter += torch.randn_like(parameter) / 50
    _, trace = traces(program, program.batch(rows))
    trace.compute_log_prob()
    found = {name: site.get("log_prob_sum") for name, site in trace.nodes.items()}
    origin, alpha, eta, logits = (
        trace.nodes[n]["value"] for n in ("origin", "alpha", "eta", "logits")
    )

    previous, step = torch.cat([origin, alpha[:-1]]), program.topic_scale()
    beta = (alpha.mean(0) @ program.rho.vectors.T).softmax(-1)
    cosines = [torch.cosine_similarity(beta[i], beta[j], 0) for i, j in [(0, 1), (0, 2), (1, 2)]]
    shares = MultivariateNormal(eta[corpus.period_index[rows]], program.share_prior().covariance)
    moved = [
        ((alpha[period] @ program.rho.vectors.T).softmax(-1) - beta) @ (beta / beta.sum(0)).T
        for period in corpus.period_index[rows]
    ]
    for_a_token = 0.003 * (1 + torch.stack(moved).square().sum(-1) / 0.003).log().mean(-1)
    expected = {
        "anchoring": -9 * (for_a_token * torch.tensor(corpus.lengths[rows])).mean() * len(corpus),
        "origin": Normal(0, 1).log_prob(origin).sum(),
        "alpha": Normal(previous, step).log_prob(alpha).sum(),
        "logits": shares.log_prob(logits).sum() * len(corpus) / 3,
        "separation": -0.7 * int(corpus.lengths.sum()) * torch.stack(cosines).square().mean(),
    }
    torch.testing.assert_close(
        {name: found[name] for name in expected}, expected, rtol=1e-4, atol=0
    )


@pytest.mark.parametrize("name", ["etm", "dsntm"])
def test_the_loss_is_pyros_and_sharing_work_with_the_guide_changes_nothing(name, corpus):
    program = MODELS[name].build(corpus)
    batch, parameters = program.batch([3, 40, 50]), list(program.parameters())

    def model_on_a_copy(batch):
        program.model(dataclasses.replace(batch))

    torch.manual_seed(1)
    ours = negative_elbo(program, batch)
    torch.manual_seed(1)
    with pyro.validation_enabled(False):
        theirs = pyro.infer.TraceMeanField_ELBO().differentiable_loss(
            model_on_a_copy, program.guide, batch
        )
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(loss, parameters) for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "count"),
    # DSNTM's published count has the query, key and value maps twice.
    [(pt.ETM, 5_111_640), (pt.DETM, 7_287_480), (pt.DSNTM, 8_022_780 - 3 * 300 * 301)],
)
def test_the_published_models_have_the_parameters_of_table_4(model, count):
    vocabulary, counts = [f"w{word}" for word in range(5540)], sp.eye(7, 5540, dtype=int)
    corpus = pt.Corpus.from_counts(counts, vocabulary, times=range(2000, 2007))
    program = model.paper(embeddings=np.ones((5540, 300))).build(corpus)
    assert sum(parameter.numel() for parameter in program.parameters()) == count


@pytest.fixture(scope="module")
def usual(corpus):
    return pt.fit(pt.DSNTM(3), corpus, method=BRIEF, threads=1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"share_variance": 1},
        {"topic_variance": 0.1},
        {"trend_variance": 1},
        {"separation": 0},
        {"anchoring": 0},
        {"warm_start": False},
        {"warm_start": False, "published": True},
        {"embedding_size": 5},
        {"train_embeddings": False},
        {"embeddings": np.eye(30)},
        {"citations": False},
        {"attention": False},
        {"window": 1},
    ],
    ids=lambda options: "-".join(options) or "none",
)
def test_each_option_has_an_effect_and_a_seed_repeats(options, corpus, usual):
    changed = pt.fit(pt.DSNTM(3, **options), corpus, method=BRIEF, threads=1)
    assert changed.topic_word().equals(usual.topic_word()) == (not options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"share_variance": 0}, "share_variance"),
        ({"topic_variance": math.nan}, "topic_variance"),
        ({"trend_variance": -1}, "trend_variance"),
        ({"separation": -1}, "separation"),
        ({"anchoring": -1}, "anchoring"),
        ({"published": True}, "warm_start=False"),
        ({"embedding_size": 1}, "embedding_size"),
        ({"embedding_size": 5, "embeddings": "file"}, "keep the size"),
        ({"citations": True, "attention": False}, "needs attention=True"),
        ({"attention": "yes"}, "attention"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        pt.DSNTM(3, **options)


def test_given_settings_are_kept_through_training(corpus):
    vectors = {word: np.arange(4.0) + row % 5 for row, word in enumerate(corpus.vocabulary[2:])}
    model = pt.DETM(3, embeddings=vectors, train_embeddings=False, topic_variance=0.25)
    with pytest.warns(UserWarning, match="2 of 30 words"):
        posterior = pt.fit(model, corpus, method=BRIEF, threads=1)._posterior
    np.testing.assert_array_equal(posterior.embeddings.words[2:], list(vectors.values()))
    assert posterior.embeddings.num_missing == 2
    assert posterior.hyperparameters.topic_variance == pytest.approx(0.25)


@pytest.mark.parametrize("model", [pt.DSNTM(50), pt.DTM.paper(50), pt.ETM(50, embedding_size=300)])
def test_more_topics_than_words_and_batches_of_one(model, corpus):
    few = corpus.take([0, 1, 30, 40, 41])
    result = pt.fit(model, few, method=pt.SVI(epochs=2, batch_size=1), threads=1)
    assert np.isfinite(result.topic_word()).all()


def test_anchoring_holds_back_words_that_pass_between_topics():
    """Five words belong to one topic in the first period, and to the other in the second."""
    rng, words = np.random.default_rng(0), np.arange(25)
    period, topic = np.indices((2, 2, 100))[:2].reshape(2, -1, 1)
    chances = (words // 10 == topic) | (words >= 20) & (topic == period)
    counts = rng.multinomial(30, chances / chances.sum(1, keepdims=True))
    corpus = pt.Corpus.from_counts(counts, list(map(str, words)), times=2000 + period[:, 0])

    def passed(anchoring):
        model = pt.DTM(2, anchoring=anchoring)
        fitted = pt.fit(model, corpus, method=pt.SVI(epochs=15), reruns=2, threads=1)
        return np.ptp(fitted.topic_word().values[..., 20:].sum(-1), axis=0).mean()

    assert passed(0) > 0.25 > passed(None) > 0.1 > passed(100)


def test_a_learning_rate_of_ten_is_cut(corpus):
    with pytest.warns(UserWarning, match="diverged"):
        result = pt.fit(pt.DSNTM(3), corpus, method=pt.SVI(epochs=3, learning_rate=10), threads=1)
    assert np.isfinite(result.topic_word()).all()
    assert np.isfinite(result.attention()).all()


@pytest.mark.filterwarnings("error:The loss diverged")
def test_a_first_batch_without_references_is_no_sign_of_divergence(monkeypatch):
    corpus, _ = pt.datasets.simulate(3, 3, 40, 60, 10, citations=10)
    monkeypatch.setattr(DynamicProgram, "shuffle", lambda self, rows, size, rng: rows)
    result = pt.fit(pt.DSNTM(3), corpus, method=pt.SVI(epochs=2, batch_size=20), threads=1)
    assert result.history["step"].tolist() == [6, 12]


@pytest.mark.parametrize("reruns", [0, 4])
def test_the_start_has_the_planted_topics_in_every_period(reruns, monkeypatch):
    corpus, truth = pt.datasets.simulate(3, 3, 200, 60, 40)
    monkeypatch.setattr(warm_start, "MAX_TOKENS", 8000)
    topics = pt.fit(pt.DETM(3), corpus, method=pt.SVI(epochs=0), reruns=reruns).topic_word()
    np.testing.assert_allclose(topics[0], topics[-1], atol=1e-6)
    assert (
        np.abs(topics.values[:, truth.match(topics)] - truth.topic_word.values).sum(-1).max() < 0.3
    )


def test_costly_topics_are_computed_for_few_periods_at_a_time():
    def periods_in_a_batch(num_words):
        corpus = pt.datasets.simulate(2, 20, 100, num_words, 2)[0]
        order = pt.DTM(10).build(corpus).shuffle(np.arange(2000), 50, np.random.default_rng(0))
        assert sorted(order) == list(range(2000))
        return np.mean([len(set(corpus.period_index[rows])) for rows in np.split(order, 40)])

    assert 2.5 < periods_in_a_batch(10_000) < 5 and periods_in_a_batch(100) > 15


@every_model
def test_the_memory_estimate_covers_the_parameters_and_follows_the_periods(model):
    def counts(num_periods):
        corpus = pt.datasets.simulate(3, num_periods, 20, 1500, 10)[0]
        return corpus, model.memory(corpus, pt.SVI())

    (corpus, few), (_, many) = counts(2), counts(30)
    held = sum(parameter.nbytes for parameter in model.build(corpus).parameters())
    assert few > 4 * held
    assert many > few
