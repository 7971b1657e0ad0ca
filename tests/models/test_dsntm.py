"""DSNTM's citations, its cache and its forecast."""

import numpy as np
import pyro
import pytest
import torch
from pyro import poutine
from scipy.special import softmax

import pyrotopics as pt
from pyrotopics.runtime.run import Run

BRIEF = pt.SVI(epochs=4, batch_size=32)


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(3, 4, [20, 20, 0, 20], 30, 20, citations=3)[0]


@pytest.fixture(autouse=True)
def isolated():
    with pyro.get_param_store().scope(), torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def linked(references):
    texts = [["a", "b"], ["b", "c"], ["a", "c"], ["c", "d"]]
    return pt.Corpus.from_texts(texts, times=[2000, 2000, 2001, 2001], references=references)


def test_with_a_fresh_cache_the_citation_site_is_equation_33(corpus):
    program = pt.DSNTM(3).build(corpus)
    theta = (2 * torch.randn(len(corpus), 3)).softmax(-1)
    program.links.cache.fill(theta)
    rows = np.array([50, 3, 25, 41])
    model = poutine.condition(program.model, {"logits": theta[rows].log()})
    site = poutine.trace(model).get_trace(program.batch(rows)).nodes["citations"]

    attention, period = program.attention(), corpus.period_index
    expected = torch.zeros(len(corpus))
    for i, j in corpus.links:
        phi = theta[j] / theta[period == period[j]].sum(0)
        expected[i] += (theta[i] @ attention[period[i], :, period[i] - 1 - period[j]] @ phi).log()
    assert expected[rows].count_nonzero() >= 2
    torch.testing.assert_close(site["fn"].log_prob(site["value"]), expected[rows])
    assert site["is_observed"]
    assert site["scale"] == len(corpus) / len(rows)


def test_the_entropy_tempers_the_best_attention_and_is_absent_from_the_published_form(corpus):
    """If every document has one topic, the best weights are citations ** 0.8, normalised."""
    program = pt.DSNTM(8).build(corpus)
    batch = program.batch()
    theta = torch.eye(8)[torch.arange(len(corpus)) % 8].clamp(min=1e-12)
    program.links.cache.fill(theta)
    period, topic = corpus.period_index[corpus.links].T, corpus.links.T % 8
    counts = torch.zeros(4, 8, 3, 8)
    cells = torch.tensor(np.stack([period[0], topic[0], period[0] - 1 - period[1], topic[1]]))
    counts.index_put_(tuple(cells), torch.tensor(1.0), accumulate=True)

    def slope(power):
        logits = (power * counts.clamp(min=1e-20).log()).requires_grad_()
        attention = logits.flatten(2).softmax(-1).view_as(counts)
        objective = (counts * attention.log()).sum() + program.links.entropy(attention, batch).sum()
        return torch.autograd.grad(objective, logits)[0].abs().max()

    assert slope(0.8) < 1e-4 and slope(1.0) > 0.05
    for model, has_it in [(pt.DSNTM(3), True), (pt.DSNTM.paper(3, embedding_size=10), False)]:
        program = model.build(corpus)
        sites = poutine.trace(program.model).get_trace(program.batch()).nodes
        assert ("attention_prior" in sites) == has_it


def test_the_cache_changes_after_a_step_and_only_in_its_rows(corpus):
    program = pt.DSNTM(3).build(corpus)
    before = program.state_dict()["links.cache.shares"].clone()
    program.guide(program.batch([4, 44]))
    assert torch.equal(program.links.cache.shares, before)
    program.after_step()
    assert (program.links.cache.shares != before).any(1).nonzero().flatten().tolist() == [4, 44]


def test_only_links_to_earlier_periods_are_used():
    result = pt.fit(pt.DSNTM(2), linked([[2], [0], [0, 1, 3], []]), method=BRIEF, threads=1)
    assert result._posterior.attention.num_citations == 2


def test_a_window_bounds_the_attention_and_the_links_and_is_the_default_for_long_series():
    corpus = pt.datasets.simulate(2, 70, 3, 20, 10, citations=3)[0]
    with pytest.warns(UserWarning, match="attends to the 24 periods"):
        result = pt.fit(pt.DSNTM(2), corpus, method=pt.SVI(epochs=1), reruns=0)
    attention, lag = result.attention().values, np.subtract.outer(range(70), range(70))
    assert ((attention.sum((1, 3)) > 0) == ((lag > 0) & (lag <= 24))).all()
    reach = lag[tuple(corpus.period_index[corpus.links].T)]
    assert result._posterior.attention.num_citations == (reach <= 24).sum() < len(reach)
    edges = result.lineage()
    assert len(edges) == 4 * ((lag > 0) & (lag <= 24)).sum()
    assert edges["num_citations"].sum() == (reach <= 24).sum()
    np.testing.assert_allclose(
        edges.groupby(["source_period", "source_topic"])["influence"].sum(), 1
    )


def test_citations_that_cannot_be_used_are_refused_if_they_were_asked_for():
    corpus = linked([[2], [0], [], []])
    with pytest.raises(ValueError, match="none of this corpus's 2"):
        pt.fit(pt.DSNTM(2, citations=True), corpus)
    assert pt.DSNTM(2).build(corpus).parts()["attention"].num_citations == 0


def test_the_ablations_have_no_citation_site(corpus):
    for options, has_attention in [({"citations": False}, True), ({"attention": False}, False)]:
        program = pt.DSNTM(3, **options).build(corpus)
        assert "citations" not in poutine.trace(program.model).get_trace(program.batch()).nodes
        assert ("attention" in program.parts()) == has_attention


def test_the_forecast_continues_the_recurrence(corpus):
    program = pt.DSNTM.paper(3, embedding_size=10).build(corpus)
    embeddings, alpha = program.parts()["embeddings"], program.alpha_guide(extra=1)[0]
    future = embeddings.future_topics
    assert future.shape == (24, 3, 10)
    topics = program.beta(alpha).detach()
    torch.testing.assert_close(topics[:4], program.topics())
    forecast = softmax(future[0] @ embeddings.words.T, axis=-1)
    np.testing.assert_allclose(forecast, topics[4], atol=1e-6)


def test_links_in_both_directions_sharpen_the_shares_of_short_documents():
    corpus, truth = pt.datasets.simulate(3, 3, 200, 30, 5, concentration=0.3, citations=8)
    result = pt.fit(pt.DSNTM(3), corpus, method=pt.SVI(epochs=5), threads=1)
    order = truth.match(result.topic_word())
    with_links, without = (
        np.square(shares.values[:, order] - truth.doc_topics.values).sum(1)
        for shares in (result.doc_topics(), result.transform(corpus))
    )
    for period in (0, 2):  # the first is only cited, and the last only cites
        gain = (without - with_links)[corpus.period_index == period]
        assert gain.mean() > 2 * gain.std() / np.sqrt(len(gain))


def test_an_interrupted_fit_resumes_exactly(corpus, tmp_path, monkeypatch):
    def fit(**options):
        return pt.fit(pt.DSNTM(3), corpus, method=BRIEF, threads=1, **options)

    def save_and_stop(run, fraction, state):
        if run.checkpoint and fraction >= 0.5:
            run.checkpoint.save(state, force=True)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "checkpoint_and_report", save_and_stop)
        fit(checkpoint=tmp_path / "checkpoint")
    resumed, unbroken = fit(checkpoint=tmp_path / "checkpoint"), fit()
    assert resumed.attention().equals(unbroken.attention())
    assert resumed.doc_topics().equals(unbroken.doc_topics())


@pytest.mark.parametrize("attention", [True, False])
def test_the_published_guide_starts_at_the_variance_of_the_prior(corpus, attention):
    network = pt.DSNTM.paper(3, attention=attention).build(corpus).alpha_guide
    variance = (2 * network()[1]).exp()
    torch.testing.assert_close(variance, torch.full_like(variance, 0.005))
