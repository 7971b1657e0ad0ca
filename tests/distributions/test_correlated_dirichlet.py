import pyro
import pytest
import torch
from pyro import poutine
from torch.distributions import Dirichlet, biject_to, kl_divergence
from torch.testing import assert_close

from pyrotopics.distributions import CorrelatedDirichlet, SourceReparam

ALPHA = torch.tensor([2.0, 3.0, 1.5], dtype=torch.float64)
MIXING = torch.tensor([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.05, 0.15, 0.8]], dtype=torch.float64)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def grid(size=700):
    """Points all over the simplex, and the area around each."""
    first, second = torch.cartesian_prod(*[(torch.arange(size).double() + 0.4) / size] * 2).T
    points = torch.stack([first, second, 1 - first - second], -1)
    return points[points[:, 2] > 0], size**-2


def test_the_density_integrates_to_one_and_to_its_moments():
    distribution = CorrelatedDirichlet(ALPHA, MIXING, validate_args=False)
    points, area = grid()
    mass = distribution.log_prob(points).exp() * area
    assert (mass == 0).any()
    assert mass.sum().item() == pytest.approx(1, abs=1e-3)
    assert_close(mass @ points, distribution.mean, atol=1e-3, rtol=0)
    assert_close(mass @ (points - distribution.mean) ** 2, distribution.variance, atol=1e-4, rtol=0)


def test_the_density_agrees_with_the_samples():
    distribution = CorrelatedDirichlet(ALPHA, MIXING, validate_args=False)
    points, area = grid()
    draws = distribution.sample((100_000,))
    cell = lambda x: ((x[:, :2] * 7).long() * torch.tensor([7, 1])).sum(1)  # noqa: E731
    expected = len(draws) * cell(points).bincount(distribution.log_prob(points).exp() * area, 49)
    assert (
        (cell(draws).bincount(minlength=49) - expected).abs() <= 4.5 * expected.sqrt() + 1
    ).all()
    log_prob = distribution.log_prob(draws)
    assert_close(log_prob, distribution.log_prob(draws.clone()))
    assert abs(log_prob.mean() + distribution.entropy()) < 4 * log_prob.std() / len(draws) ** 0.5


def test_without_mixing_it_is_the_dirichlet():
    plain, mixed = Dirichlet(ALPHA), CorrelatedDirichlet(ALPHA, torch.eye(3).double())
    value = plain.sample((50,))
    assert_close(mixed.log_prob(value), plain.log_prob(value))
    assert_close(mixed.variance, plain.variance)
    assert not isinstance(mixed, Dirichlet)


@pytest.mark.parametrize("size", [3, 100])
def test_a_small_concentration_works_in_float32(size):
    mixing = Dirichlet(100 * torch.eye(size) + 5 / size).sample()
    concentration = torch.full((size,), 0.05, requires_grad=True)
    guide = CorrelatedDirichlet(concentration, mixing, validate_args=True)
    model = CorrelatedDirichlet(torch.full((size,), 0.05), mixing.clone(), validate_args=True)
    torch.manual_seed(1)
    draws = guide.rsample((2000,))
    torch.manual_seed(1)
    sources = guide.source.rsample((2000,))
    exact = guide.source.log_prob(sources) - mixing.slogdet().logabsdet
    assert_close(model.log_prob(draws), exact)
    assert model.log_prob(draws.detach().clone()).isfinite().all()
    draws[:, 0].sum().backward()
    assert concentration.grad.isfinite().all()


def test_batches_broadcast_and_expand():
    mixings = torch.stack([MIXING, MIXING.flip(0, 1)])
    distribution = CorrelatedDirichlet(ALPHA.repeat(4, 1, 1), mixings).expand((5, 4, 2))
    value = distribution.sample((6,))
    assert value.shape == (6, 5, 4, 2, 3)
    assert distribution.mean.shape == distribution.variance.shape == (5, 4, 2, 3)
    alone = CorrelatedDirichlet(ALPHA, mixings[1]).log_prob(value[..., 1, :])
    assert_close(distribution.log_prob(value)[..., 1], alone)


def test_an_index_equals_a_matrix_for_each_member():
    mixings, index = torch.stack([MIXING, MIXING.flip(0, 1)]), torch.tensor([1, 0, 1])
    indexed = CorrelatedDirichlet(ALPHA, mixings, index=index)
    copied = CorrelatedDirichlet(ALPHA, mixings[index])
    value = indexed.sample((7,)).clone()
    assert_close(indexed.log_prob(value), copied.log_prob(value))
    assert_close(indexed.variance, copied.variance)


def test_the_gradient_at_a_fixed_draw_reaches_the_mixing():
    mixing = MIXING.clone().requires_grad_()
    distribution = CorrelatedDirichlet(ALPHA, mixing)
    value = distribution.sample((5,))
    remembered, solved = (
        torch.autograd.grad(distribution.log_prob(v).sum(), mixing)[0]
        for v in (value, value.clone())
    )
    assert_close(remembered, solved)


def test_the_kl_needs_a_shared_mixing():
    p, q = CorrelatedDirichlet(ALPHA, MIXING), CorrelatedDirichlet(ALPHA.flip(0), MIXING.clone())
    draws = p.sample((20_000,)).clone()
    ratio = p.log_prob(draws) - q.log_prob(draws)
    assert abs(kl_divergence(p, q) - ratio.mean()) < 4 * ratio.std() / len(ratio) ** 0.5
    with pytest.raises(NotImplementedError):
        kl_divergence(p, CorrelatedDirichlet(ALPHA, MIXING.flip(0, 1)))


@pytest.mark.parametrize(
    "mixing", [MIXING.T, MIXING[[0, 0, 2]], 2 * torch.eye(3).double() - MIXING, MIXING[:2]]
)
def test_a_bad_matrix_is_refused(mixing):
    with pytest.raises(ValueError, match="mixing"):
        CorrelatedDirichlet(ALPHA, mixing, validate_args=True)


def test_a_value_outside_the_hull_is_refused():
    corner = torch.tensor([0.98, 0.01, 0.01]).double()
    with pytest.raises(ValueError, match="support"):
        CorrelatedDirichlet(ALPHA, MIXING, validate_args=True).log_prob(corner)


def test_the_transform_onto_the_support_has_the_jacobian_that_it_claims():
    transform = biject_to(CorrelatedDirichlet(ALPHA, MIXING).support)
    free = torch.tensor([0.3, -1.0], dtype=torch.float64)
    jacobian = torch.autograd.functional.jacobian(lambda x: transform(x)[:-1], free)
    assert_close(transform.log_abs_det_jacobian(free, transform(free)), jacobian.slogdet()[1])
    assert_close(transform.inv(transform(free)), free)


def test_the_reparameteriser_keeps_the_density_and_an_observation():
    distribution = CorrelatedDirichlet(ALPHA, MIXING)

    @poutine.reparam(config={"theta": SourceReparam()})
    def model(observed=None):
        return pyro.sample("theta", distribution, obs=observed)

    trace = poutine.trace(model).get_trace()
    theta = trace.nodes["theta"]["value"]
    assert_close(theta, trace.nodes["theta_source"]["value"] @ MIXING)
    assert_close(trace.log_prob_sum(), distribution.log_prob(theta) + MIXING.det().log())
    assert_close(poutine.trace(model).get_trace(theta).log_prob_sum(), distribution.log_prob(theta))
