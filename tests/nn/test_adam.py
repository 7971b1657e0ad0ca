"""Our holder of Adam's moments against torch's."""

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
