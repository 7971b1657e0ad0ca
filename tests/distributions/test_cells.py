import pytest
import torch

from pyrotopics.distributions import cells


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(cells, "chunk_cells", lambda *_: 4)


@pytest.mark.parametrize("num_cells", [0, 3, 4, 11])
def test_products_and_their_derivatives_hold_across_chunks(num_cells):
    generator = torch.Generator().manual_seed(0)
    shares, table = (torch.rand(n, 3, generator=generator).double() for n in (2, 5))
    document, row = (torch.randint(n, (num_cells,), generator=generator) for n in (2, 5))

    def products(shares, table):
        return cells.cell_products(shares, document, table, row)

    torch.testing.assert_close(products(shares, table), (shares @ table.T)[document, row])
    inputs = shares.requires_grad_(), table.requires_grad_()
    assert torch.autograd.gradcheck(products, inputs)
    assert torch.autograd.gradgradcheck(products, inputs)


def test_single_and_double_precision_can_be_mixed():
    shares, table = torch.ones(1, 2, dtype=torch.float64) / 3, torch.ones(1, 2)
    first = torch.zeros(1, dtype=torch.long)
    assert cells.cell_products(shares, first, table, first).item() == 2 / 3
