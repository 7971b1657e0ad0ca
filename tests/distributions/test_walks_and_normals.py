"""The random walk, the autoregressive guide and the precision normal, against dense normals."""

import pytest
import torch
from torch.distributions import Independent, MultivariateNormal, Normal, kl_divergence

from pyrotopics.distributions.precision_normal import PrecisionNormal
from pyrotopics.distributions.random_walk import AutoregressiveNormal, RandomWalk

DRAWS = 20_000


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def walk_and_dense(num_periods):
    start = torch.randn(2, 3)
    times = torch.arange(num_periods)
    over_time = 1.5**2 + 0.4**2 * torch.minimum(times[:, None], times)
    covariance = torch.kron(over_time, torch.eye(6))
    dense = MultivariateNormal(start.flatten().repeat(num_periods), covariance)
    return RandomWalk(start, torch.tensor(1.5), torch.tensor(0.4), num_periods), dense


def assert_drawn_from(draws, dense):
    white = torch.linalg.solve_triangular(dense.scale_tril, (draws - dense.loc).T, upper=False)
    assert white.mean(1).abs().max() < 4.5 / DRAWS**0.5
    assert (white.cov() - torch.eye(len(white))).abs().max() < 4.5 * (2 / DRAWS) ** 0.5


@pytest.mark.parametrize("num_periods", [1, 4])
def test_a_walk_is_one_large_normal(num_periods):
    walk, dense = walk_and_dense(num_periods)
    paths = walk.sample((DRAWS,))
    assert paths.shape == (DRAWS, num_periods, 2, 3)
    assert_drawn_from(paths.flatten(1), dense)
    torch.testing.assert_close(walk.log_prob(paths[:9]), dense.log_prob(paths[:9].flatten(1)))


@pytest.mark.parametrize("num_periods", [1, 4])
def test_the_divergence_from_a_walk_is_exact(num_periods):
    walk, dense = walk_and_dense(num_periods)
    loc, scale = torch.randn(num_periods, 2, 3), torch.rand(num_periods, 2, 3) + 0.1
    expected = kl_divergence(MultivariateNormal(loc.flatten(), scale.flatten().diag() ** 2), dense)
    found = kl_divergence(Independent(Normal(loc, scale), 3), walk)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=0)


def test_each_autoregressive_step_is_normal_given_the_last():
    drive, feedback = torch.randn(4, 6) / 2, torch.randn(3, 6) / 10
    guide = AutoregressiveNormal(drive, feedback)
    paths = guide.sample((DRAWS,))
    previous, log_prob, shocks = torch.zeros(DRAWS, 3), 0, []
    for period in range(4):
        loc, log_scale = (drive[period] + previous @ feedback).chunk(2, -1)
        previous = paths[:, period]
        log_prob += Normal(loc, log_scale.exp()).log_prob(previous).sum(-1)
        shocks.append((previous - loc) / log_scale.exp())
    torch.testing.assert_close(guide.log_prob(paths), log_prob)
    assert_drawn_from(torch.cat(shocks, 1), MultivariateNormal(torch.zeros(12), torch.eye(12)))
    torch.testing.assert_close(guide.mean[1], (drive[1] + drive[0, :3] @ feedback)[:3])


def test_a_precision_normal_is_a_multivariate_normal():
    loc, root = torch.randn(4), torch.randn(4, 4).tril(-1) / 2 + (torch.rand(4) + 0.5).diag()
    normal, dense = PrecisionNormal(loc, root), MultivariateNormal(loc, None, root @ root.T)
    draws = normal.expand([DRAWS]).sample()
    assert_drawn_from(draws, dense)
    torch.testing.assert_close(normal.log_prob(draws[:9]), dense.log_prob(draws[:9]))

    mean, scale = torch.randn(5, 4), torch.rand(5, 4) + 0.1
    expected = kl_divergence(MultivariateNormal(mean, scale_tril=scale.diag_embed()), dense)
    torch.testing.assert_close(kl_divergence(Independent(Normal(mean, scale), 1), normal), expected)
