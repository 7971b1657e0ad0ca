"""The sweeps against the exact posterior of corpora small enough to enumerate."""

import itertools

import numpy as np
import pytest
import torch
from scipy.special import gammaln, logsumexp, softmax

import pyrotopics as pt
from pyrotopics import ops
from pyrotopics.inference.mcmc import gibbs, interleaved, word_groups
from pyrotopics.inference.mcmc.collapsed import CollapsedSweep
from pyrotopics.shares.batch import Documents
from pyrotopics.shares.dirichlet import DirichletShares

COUNTS = np.array([[2, 1], [0, 1]])
WORD, DOCUMENT, ETA = np.array([0, 0, 1, 1]), np.array([0, 0, 0, 1]), 0.4
LIMIT = 5  # standard errors


def log_polya(rows, columns, concentration):
    """log p(columns) when each row has its own Dirichlet, integrated out."""
    counts = np.zeros(concentration.shape)
    np.add.at(counts, (rows, columns), 1)
    total = concentration.sum(1)
    cells = (gammaln(concentration + counts) - gammaln(concentration)).sum()
    return cells + (gammaln(total) - gammaln(total + counts.sum(1))).sum()


def started(model, alpha, parallel=False):
    corpus = pt.Corpus.from_counts(COUNTS, ["a", "b"], times=[2000, 2001])
    kernel = model.build(corpus).kernel("gibbs", parallel=parallel)
    kernel.start(corpus.counts, corpus.period_index, np.random.default_rng(0))
    kernel.values["alpha"] = alpha
    return kernel


def worst_error(kernel, observe, exact, sweeps=12_000):
    """The largest gap between a frequency and its exact value, in Monte Carlo standard errors."""
    seen = []
    for _ in range(sweeps):
        kernel.sweep()  # the tokens alone: alpha and B stay as given
        seen.append(observe())
    batches = np.array(seen, float).reshape(40, -1, len(exact)).mean(1)
    error = np.maximum(batches.std(0, ddof=1) / np.sqrt(40), np.sqrt(exact * (1 - exact) / sweeps))
    return np.abs((batches.mean(0) - exact) / error).max()


def utm_error(parallel):
    alpha = np.array([[0.3, 1.2], [0.9, 0.5]])
    states = np.array(list(itertools.product(range(2), repeat=4)))
    exact = softmax(
        [log_polya(DOCUMENT, z, alpha) + log_polya(z, WORD, np.full((2, 2), ETA)) for z in states]
    )
    kernel = started(pt.UTM(2, eta=ETA), alpha, parallel)
    return worst_error(kernel, lambda: (states == kernel.tokens.topic.numpy()).all(1), exact)


@pytest.fixture(params=["interleaved", "by document"])
def either_sweep(request, monkeypatch):
    if request.param == "by document":
        monkeypatch.setattr(gibbs, "INTERLEAVED_TOPICS", 0)
    assert isinstance(started(pt.UTM(2), None)._collapsed, CollapsedSweep) == (
        request.param == "by document"
    )


def test_every_assignment_has_its_exact_probability(either_sweep):
    assert utm_error(parallel=False) < LIMIT


def test_so_it_has_when_the_topics_are_drawn():
    assert utm_error(parallel=True) < LIMIT


def assert_exact_only_with_drawn_masses(monkeypatch):
    assert utm_error(parallel=False) < LIMIT
    monkeypatch.setattr(word_groups, "dirichlet_draw", lambda totals, _: np.ones(totals.shape))
    assert utm_error(parallel=False) > LIMIT


def test_so_it_has_when_the_words_are_swept_in_groups(either_sweep, monkeypatch):
    monkeypatch.setattr(word_groups, "num_groups", lambda _: 2)
    assert_exact_only_with_drawn_masses(monkeypatch)


def test_so_it_has_when_the_words_are_dealt_into_subgroups(monkeypatch):
    monkeypatch.setattr(interleaved, "_WORDS_IN_A_SUBGROUP", 1)
    monkeypatch.setattr(interleaved, "_RUNS", 2)
    assert_exact_only_with_drawn_masses(monkeypatch)


def test_an_interleaved_sweep_visits_each_token_once_and_keeps_its_counts(monkeypatch):
    monkeypatch.setattr(word_groups, "num_groups", lambda _: 4)
    corpus, _ = pt.datasets.simulate(3, 2, 41, 900, 31)
    kernel = pt.UTM(19).build(corpus).kernel("gibbs")
    kernel.start(corpus.counts, corpus.period_index, np.random.default_rng(0))
    kernel.step(3)
    (offsets, word, topic), sweep = kernel._collapsed.tokens, kernel._collapsed
    visited = np.concatenate([block[:, 0] for blocks in sweep._visits for block in blocks])
    assert sorted(visited) == list(range(len(word)))
    document = np.arange(len(corpus)).repeat(np.diff(offsets))
    for table, rows in zip(sweep.counts, (word, document, sweep._subgroup[word]), strict=True):
        expected = np.zeros(table.padded.shape)
        np.add.at(expected, (rows, topic), 1)
        np.testing.assert_array_equal(table.padded, expected)
    np.testing.assert_array_equal(kernel.topic_counts(), sweep.counts.by_word.values)


def test_a_sweep_under_the_mean_topics_is_caught(monkeypatch):
    monkeypatch.setattr(ops, "gamma", lambda shapes, *_: shapes)
    assert utm_error(parallel=True) > LIMIT


@pytest.mark.parametrize(("parallel", "groups"), [(False, 1), (False, 2), (True, 1)])
@pytest.mark.slow
def test_every_source_and_topic_has_its_exact_probability(parallel, groups, monkeypatch):
    monkeypatch.setattr(word_groups, "num_groups", lambda _: groups)
    alpha = np.array([[0.6, 1.2], [0.9, 0.5]])
    mixing = np.array([[[0.7, 0.3], [0.2, 0.8]], [[0.55, 0.45], [0.35, 0.65]]])
    states = np.array(list(itertools.product(range(2), repeat=8)))
    exact = softmax(
        [
            log_polya(DOCUMENT, y, alpha)
            + np.log(mixing[DOCUMENT, y, z]).sum()
            + log_polya(z, WORD, np.full((2, 2), ETA))
            for y, z in states.reshape(-1, 2, 4)
        ]
    )
    kernel = started(pt.CUTM(2, eta=ETA), alpha, parallel)
    kernel.values["confusability"] = mixing
    observe = lambda: (states == np.r_[kernel.source, kernel.tokens.topic.numpy()]).all(1)  # noqa: E731
    assert worst_error(kernel, observe, exact, sweeps=20_000) < LIMIT


@pytest.mark.parametrize(
    ("model", "size", "parallel"),
    [(pt.UTM, 23, False), (pt.UTM, 37, False), (pt.UTM, 37, True), (pt.CUTM, 37, False)],
)
def test_topics_across_several_vector_blocks_are_drawn_exactly(model, size, parallel):
    """The last block of 16 is filled in part. The lone token of document 1 is watched."""
    rng = np.random.default_rng(3)
    alpha = np.stack([np.full(size, 1e-9), rng.uniform(0.1, 1, size)])
    alpha[0, 20] = 100  # holds document 0 in topic 20
    kernel = started(model(size, eta=ETA), alpha, parallel)
    weight = alpha[1]
    if model is pt.CUTM:
        mixing = np.stack([np.eye(size), rng.dirichlet(np.ones(size), size)])
        kernel.values["confusability"], weight = mixing, weight @ mixing[1]
    likelihood = np.where(np.arange(size) == 20, (1 + ETA) / (3 + 2 * ETA), 0.5)
    exact = weight * likelihood / (weight @ likelihood)
    assert (
        worst_error(kernel, lambda: np.arange(size) == kernel.tokens.topic.numpy()[3], exact)
        < LIMIT
    )


@pytest.mark.parametrize("mixed", [False, True])
def test_new_documents_are_read_nearly_as_the_exact_posterior_says(mixed):
    rng = np.random.default_rng(0)
    alpha, topics = np.array([[0.5, 1.0, 0.7]]), rng.dirichlet(np.ones(4), 3)
    mixing = 0.7 * np.eye(3) + 0.3 * rng.dirichlet(np.ones(3), 3) if mixed else np.eye(3)
    word = np.array([0, 0, 1, 3, 3, 3])
    states = np.array(list(itertools.product(range(3), repeat=len(word))))
    joint = [log_polya(0 * y, y, alpha) + np.log((mixing @ topics)[y, word]).sum() for y in states]
    counts = softmax(joint) @ np.eye(3)[states].sum(1)
    exact_mean = (alpha[0] + counts) / (alpha.sum() + len(word)) @ mixing

    prior = DirichletShares(*(torch.tensor(a).float() for a in [alpha, mixing[None]][: 1 + mixed]))
    corpus = pt.Corpus.from_counts([np.bincount(word)], list("abcd"))
    batch = Documents(corpus.counts, [0]).batch(np.array([0]), torch.device("cpu"))
    arguments = batch, torch.tensor(topics).float()[None]
    np.testing.assert_allclose(prior.infer(*arguments)[0][0], exact_mean, atol=0.03)
    assert prior.log_likelihood(*arguments).item() == pytest.approx(logsumexp(joint), abs=0.05)
    assert logsumexp(joint) - 2 < prior.elbo(*arguments).item() < logsumexp(joint)
