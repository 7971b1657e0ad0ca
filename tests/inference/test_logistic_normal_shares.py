"""Reading documents under a logistic-normal prior, against brute-force integration."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from pyrotopics.ops import devices
from pyrotopics.shares.batch import Documents
from pyrotopics.shares.logistic_normal import LogisticNormalShares

K, WORDS, DOCUMENTS, DRAWS = 4, 30, 200, 100_000
CPU = torch.device("cpu")
COVARIANCES = {
    "narrow": torch.eye(K),
    "wide": 6 * torch.eye(K),
    "correlated": torch.tensor([[3, 2.4, 0, -1], [2.4, 3, 0, -1], [0, 0, 1, 0], [-1, -1, 0, 4]]),
}


@pytest.fixture(scope="module", params=COVARIANCES)
def case(request):
    """A prior, topics, documents drawn from them, and prior draws with their log likelihoods."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        prior = LogisticNormalShares(torch.tensor([[1.0, 0, 0, -1]]), COVARIANCES[request.param])
        topics = (2 * torch.randn(1, K, WORDS)).softmax(-1)
        draws = prior.sample(torch.zeros(DRAWS + DOCUMENTS, dtype=torch.long))
    chance = (draws @ topics[0]).double().numpy()
    lengths = np.resize([0, 5, 20, 40], DOCUMENTS)
    chance /= chance.sum(1, keepdims=True)
    counts = np.random.default_rng(0).multinomial(lengths, chance[:DOCUMENTS])
    documents = Documents(sp.csr_matrix(counts), np.zeros(DOCUMENTS))
    log_weights = torch.tensor(counts @ np.log(chance[DOCUMENTS:]).T).float()
    return prior, topics, documents, draws[DOCUMENTS:], log_weights


def test_means_and_variances_are_near_the_exact_ones(case):
    prior, topics, documents, draws, log_weights = case
    mean, variance = prior.infer(documents.batch(np.arange(DOCUMENTS), CPU), topics)
    exact_mean = log_weights.softmax(-1) @ draws
    exact_variance = log_weights.softmax(-1) @ draws**2 - exact_mean**2
    # The method is an approximation, so its error is judged against the posterior's own spread.
    assert (mean - exact_mean).square().sum() < 0.05 * exact_variance.sum()
    assert (mean - exact_mean).mean(0).abs().max() < 0.01
    for length in range(4):
        assert 0.7 < variance[length::4].sum() / exact_variance[length::4].sum() < 1.4


def test_the_likelihood_is_near_the_exact_one_and_above_its_bound(case):
    prior, topics, documents, _, log_weights = case
    batch = documents.batch(np.arange(DOCUMENTS), CPU)
    exact = log_weights.logsumexp(-1) - np.log(DRAWS)
    assert (prior.log_likelihood(batch, topics) - exact).abs().mean() < 0.1  # nats
    gap = exact - prior.elbo(batch, topics)
    assert gap.min() > -0.05
    assert 0 < gap.mean() < 0.5


def test_a_document_is_read_the_same_alone_and_in_company(case):
    prior, topics, documents, *_ = case
    state = torch.get_rng_state()
    for method in (lambda *given: torch.cat(prior.infer(*given), -1), prior.log_likelihood):
        together = method(documents.batch(np.arange(8), CPU), topics)
        alone = [method(documents.batch(np.array([row]), CPU), topics) for row in range(8)]
        torch.testing.assert_close(torch.cat(alone), together, atol=1e-4, rtol=1e-4)
    assert torch.equal(torch.get_rng_state(), state)


def test_the_prior_mean_is_that_of_its_draws(case):
    prior, _, _, draws, _ = case
    assert ((prior.mean()[0] - draws.mean(0)).abs() < 4.5 * draws.std(0) / DRAWS**0.5).all()


def test_a_very_long_document_gets_its_own_proportions():
    prior = LogisticNormalShares(torch.tensor([[3.0, 0, -3]]), torch.eye(3))
    documents = Documents(sp.csr_matrix([[100, 900_000, 99_900]]), np.zeros(1))
    topics = (torch.eye(3) + 1e-9)[None]
    mean, _ = prior.infer(documents.batch(np.arange(1), CPU), topics)
    torch.testing.assert_close(mean[0], torch.tensor([1e-4, 0.9, 0.0999]), atol=1e-4, rtol=0)


def test_it_stays_on_its_device(case):
    prior, topics, documents, *_ = case
    meta = torch.device("meta")
    prior.mean()
    moved, batch = prior.to(meta), documents.batch(np.arange(8), meta)
    assert moved.infer(batch, topics.to(meta))[0].device == meta
    assert moved.elbo(batch, topics.to(meta)).shape == (8,)


def test_a_chunk_may_end_inside_a_document(case, monkeypatch):
    prior, topics, documents, *_ = case
    batch = documents.batch(np.arange(8), CPU)
    whole = prior.logits(batch, topics)
    monkeypatch.setattr(devices, "chunk_cells", lambda *_: 7)
    torch.testing.assert_close(prior.logits(batch, topics), whole)
