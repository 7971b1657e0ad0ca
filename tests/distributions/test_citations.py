"""The citation likelihood against the paper's sum over every pair of documents."""

import pytest
import torch

from pyrotopics.distributions.citations import Citable, Citations

PERIOD = torch.tensor([0, 0, 0, 1, 1, 2, 2, 2])
ROWS = torch.tensor([7, 3, 0, 5])
LINKS = torch.tensor([[0, 0, 0, 1, 3], [0, 2, 4, 1, 3]])
NUM_LINKS = torch.tensor([3, 1, 0, 1])


@pytest.fixture
def parts():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        shares = (2 * torch.randn(8, 3)).softmax(-1).double()
        attention = torch.rand(3, 3, 2, 3).double() * torch.ones(3, 2).tril(-1)[:, None, :, None]
        attention /= attention.sum((2, 3), keepdim=True).clamp(min=1e-9)
        yield shares, attention


def citable(shares):
    return Citable(shares, PERIOD, torch.zeros(3, 3).double().index_add(0, PERIOD, shares))


def every_pair(citing_shares, shares, attention):
    """Equations 32 and 33, one term at a time: (citing, cited)."""
    chance = torch.zeros(len(ROWS), len(PERIOD)).double()
    for i, row in enumerate(ROWS):
        for j, period in enumerate(PERIOD):
            phi = shares[j] / shares[period == PERIOD].sum(0)
            for k in range(3 * (period < PERIOD[row])):
                for source in range(3):
                    weight = attention[PERIOD[row], k, PERIOD[row] - 1 - period, source]
                    chance[i, j] += citing_shares[i, k] * weight * phi[source]
    return chance


def test_value_and_gradient_equal_the_dense_sum(parts):
    shares, attention = parts
    inputs = shares[ROWS].requires_grad_(), attention.requires_grad_()
    citations = Citations(inputs[0], PERIOD[ROWS], NUM_LINKS, attention, citable(shares))
    chance = every_pair(inputs[0], shares, attention)
    expected = torch.stack([chance[i, LINKS[1, LINKS[0] == i]].log().sum() for i in range(4)])
    found = citations.log_prob(LINKS)
    torch.testing.assert_close(chance.sum(1), (PERIOD[ROWS] > 0).double())
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), inputs) for x in (found, expected)))


def test_draws_follow_the_dense_probabilities(parts):
    shares, attention = parts
    draws = 20_000
    num_links = draws * (PERIOD[ROWS] > 0)
    links = Citations(shares[ROWS], PERIOD[ROWS], num_links, attention, citable(shares)).sample()
    frequency = torch.bincount(links[0] * 8 + links[1], minlength=32).view(4, 8) / draws
    chance = every_pair(shares[ROWS], shares, attention)
    assert ((frequency - chance).abs() <= 4.5 * (chance * (1 - chance) / draws).sqrt()).all()


def test_a_batch_without_links_has_probability_one(parts):
    shares, attention = parts
    citations = Citations(shares[ROWS], PERIOD[ROWS], 0 * NUM_LINKS, attention, citable(shares))
    assert citations.log_prob(LINKS[:, :0]).tolist() == [0, 0, 0, 0]
