"""Our holder of Adam's moments against torch's."""

import pytest
import torch

from pyrotopics.nn.adam import Adam


def test_it_takes_the_steps_of_torchs_class_and_skips_what_has_no_gradient():
    def parameters():
        return [torch.nn.Parameter(torch.arange(5.0) + shift) for shift in range(3)]

    ours, theirs = parameters(), parameters()
    own = Adam([(ours[:1], 1.0), (ours[1:], 0.5)], betas=(0.8, 0.99))
    own.rate = 0.1
    groups = [{"params": theirs[:1], "lr": 0.1}, {"params": theirs[1:], "lr": 0.05}]
    for values, optimizer in (ours, own), (theirs, torch.optim.Adam(groups, betas=(0.8, 0.99))):
        for step in range(6):
            optimizer.zero_grad()
            torch.cat(values[: 2 + step % 2]).sin().square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
    assert [moments["step"] for moments in own.moments.values()] == [6, 6, 3]


@pytest.mark.parametrize(
    "view", [lambda x: x[:, 1:3], lambda x: x[::2], lambda x: x.T, lambda x: x]
)
def test_a_view_moves_as_its_copy_does_and_nothing_else_moves(view):
    whole = torch.arange(24.0).view(4, 6)
    expected = whole.clone()
    part, copy = torch.nn.Parameter(view(whole)), torch.nn.Parameter(view(whole).clone())
    ours, theirs = Adam([([part], 1.0)], betas=(0.9, 0.999)), torch.optim.Adam([copy], lr=1.0)
    for step in range(4):
        gradient = (torch.arange(part.numel()) + step).sin().view(part.shape[::-1]).T
        part.grad, copy.grad = gradient, gradient.clone()
        ours.step()
        theirs.step()
    view(expected)[:] = copy.detach()
    torch.testing.assert_close(whole, expected)
