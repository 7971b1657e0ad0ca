"""Each operation against dense arithmetic, and the CPU's compiled loops against the reference."""

from contextlib import nullcontext

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy import stats

from pyrotopics import ops
from pyrotopics.ops import devices, reference


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(devices, "chunk_cells", lambda *_: 4)


@pytest.fixture(params=["compiled", "reference"])
def either_backend(request):
    with ops.reference_only() if request.param == "reference" else nullcontext():
        yield


@pytest.fixture
def matrix():
    """With an empty document and an unused word."""
    dense = np.random.default_rng(0).poisson(0.6, (9, 30))
    dense[3], dense[:, 5] = 0, 0
    return sp.csr_matrix(dense.astype(np.int32))


def random(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape))) + 0.01


def test_rows_are_cut_as_scipy_cuts_them(matrix):
    counts, dense = ops.SparseCounts.of(matrix), matrix.toarray()
    taken = counts.take(np.array([8, -1, 3, 0, 0, 2]))
    expected = dense[[8, 3, 3, 0, 0, 2]]
    np.testing.assert_array_equal(taken.to_scipy().toarray(), expected)
    np.testing.assert_array_equal(taken.transposed.to_scipy().toarray(), expected.T)
    blocks = sp.block_diag([expected[:3], expected[3:]]).toarray()
    np.testing.assert_array_equal(taken.as_blocks(2).to_scipy().toarray(), blocks)
    runs = [counts.run(rows).to_scipy() for rows in counts.row_runs(25)]
    assert len(runs) > 2 and (sp.vstack(runs) != matrix).nnz == 0
    fewer = counts.with_counts(counts.count - 1).without_zeros().to_scipy()
    assert fewer.data.min() > 0 and (fewer.toarray() == (dense - 1).clip(0)).all()
    tokens = counts.tokens()
    np.testing.assert_array_equal(tokens.offsets.diff(), dense.sum(1))
    np.testing.assert_array_equal(tokens.word.bincount(minlength=30), dense.sum(0))
    assert (tokens.offsets.diff()[tokens.order].diff() <= 0).all()


@pytest.mark.parametrize("size", [3, 20, 150])
@pytest.mark.usefixtures("either_backend")
def test_the_sparse_products_are_the_dense_ones(matrix, size):
    counts, dense = ops.SparseCounts.of(matrix), torch.tensor(matrix.toarray()).float()
    shares, table = random(9, size), random(30, size + 4)[:, :size]  # a view, with other numbers
    torch.testing.assert_close(ops.times(counts, table), dense @ table)
    torch.testing.assert_close(ops.transposed_times(counts, shares), dense.T @ shares)
    expected = shares @ table.T
    torch.testing.assert_close(ops.products(counts, shares, table), expected[dense > 0])
    if size < 150:
        tokens = table * ((dense / expected).T @ shares)
        torch.testing.assert_close(ops.word_tokens(counts, shares, table), tokens)
    with pytest.raises(ValueError, match="30 rows"):
        ops.times(counts, shares)


@pytest.mark.parametrize(("size", "step_size", "priors"), [(3, 1.0, 1), (20, 0.8, 9), (50, 1.0, 9)])
@pytest.mark.usefixtures("either_backend")
def test_the_steps_under_a_dirichlet_follow_their_formula(matrix, size, step_size, priors):
    counts, dense = ops.SparseCounts.of(matrix), torch.tensor(matrix.toarray())[..., None]
    table, alpha, guess = random(30, size) ** 4, random(priors, size), random(9, size)
    weights = torch.nn.functional.normalize(guess[:, None] * table, 1, -1)
    for _ in range(3):
        others = ((dense * weights).sum(1, keepdim=True) - weights).relu() + alpha[:, None]
        weights = weights.lerp(torch.nn.functional.normalize(others * table, 1, -1), step_size)
    by_document, by_word = (dense * weights).sum(1), (dense * weights).sum(0)
    found = ops.responsibilities(counts, table, alpha, guess, 3, step_size)
    torch.testing.assert_close(found, (by_document, weights[dense[..., 0] > 0]))
    if step_size == 1:
        arguments = counts, table, alpha, guess, 3
        torch.testing.assert_close(ops.expected_tokens(*arguments), (by_document, by_word))
        torch.testing.assert_close(ops.document_tokens(*arguments), by_document)


@pytest.mark.parametrize(("rows", "size"), [(5, 3), (150, 20)])
@pytest.mark.usefixtures("either_backend")
def test_the_update_of_a_factor_takes_each_column_in_turn(rows, size):
    factor, other = random(2, rows, size), random(2, 60, size) ** 4
    gram, target = ops.gram(other), size * random(2, rows, 60) ** 4 @ other
    torch.testing.assert_close(gram, other.mT @ other)
    expected = factor.double()
    for k in range(size):
        left = target[..., k] - (expected @ gram[..., k, None].double())[..., 0]
        expected[..., k] = (expected[..., k] + 1.7 * left / gram[:, k, k, None]).relu()
    assert (ops.hals(factor, gram, target, 1.7) - expected).norm() < 1e-4 * expected.norm()


@pytest.mark.usefixtures("either_backend")
def test_wide_and_weighted_gram_matrices():
    wide, features, weights = random(1, 7, 600), random(40, 3), (random(40, 5) - 0.5).relu()
    torch.testing.assert_close(ops.gram(wide), wide.mT @ wide)
    expected = torch.einsum("dp,dk,dq->kpq", features, weights, features)
    torch.testing.assert_close(ops.weighted_grams(features, weights).float(), expected)


def test_groups_of_any_size_and_order_are_summed():
    group, rows = np.random.default_rng(0).choice([0, 2, 2, 2, 3], 2000), random(2000, 3)
    expected = torch.zeros(5, 3).double().index_add(0, torch.tensor(group), rows.double())
    torch.testing.assert_close(ops.GroupSums(group, 5, ops.CPU)(rows), expected, rtol=1e-5, atol=0)


@pytest.mark.parametrize("shape", [0.02, 0.2, 0.9, 1.0, 7.2, 5e4])
def test_gamma_draws_have_their_distribution_for_any_threads(shape):
    shapes = torch.full((200_000,), shape)
    draws = ops.gamma(shapes, 5)
    assert draws.equal(ops.gamma(shapes, 5, ops.Workers(3)))
    levels = stats.gamma(shape).cdf(draws.double().numpy())
    floor = stats.gamma(shape).cdf(1e4 * reference.MIN_GAMMA)  # smaller draws are raised
    bins = np.histogram(levels, [0, *np.linspace(floor + 0.01, 1, 50)])
    assert stats.chisquare(bins[0], len(draws) * np.diff(bins[1])).pvalue > 1e-4
    assert abs(np.corrcoef(levels[1:], levels[:-1])[0, 1]) < 4.5 / np.sqrt(len(draws))


def test_a_gamma_draw_of_a_broken_shape_ends():
    assert ops.gamma(torch.tensor([torch.nan, torch.inf, -1.0, 0.0]), 0).shape == (4,)


@pytest.mark.parametrize("num_cells", [0, 3, 4, 11])
def test_products_and_their_derivatives_hold_across_chunks(num_cells):
    generator = torch.Generator().manual_seed(0)
    shares, table = (torch.rand(n, 3, generator=generator).double() for n in (2, 5))
    document, row = (torch.randint(n, (num_cells,), generator=generator) for n in (2, 5))

    def products(shares, table):
        return ops.cell_products(shares, document, table, row)

    torch.testing.assert_close(products(shares, table), (shares @ table.T)[document, row])
    inputs = shares.requires_grad_(), table.requires_grad_()
    assert torch.autograd.gradcheck(products, inputs)
    assert torch.autograd.gradgradcheck(products, inputs)


def test_single_and_double_precision_can_be_mixed():
    shares, table = torch.ones(1, 2, dtype=torch.float64) / 3, torch.ones(1, 2)
    first = torch.zeros(1, dtype=torch.long)
    assert ops.cell_products(shares, first, table, first).item() == 2 / 3
