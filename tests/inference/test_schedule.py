"""The stopping rule and the learning rate."""

import math

import pytest

from pyrotopics.inference.svi.schedule import Schedule


def run(schedule, loss):
    """The learning rate of every step, when `loss(step)` is the loss."""
    rates = []
    while not schedule.finished:
        steps = schedule.next_round()
        rates += map(schedule.rate, steps)
        schedule.record(steps, loss(steps.stop))
    return rates


@pytest.mark.parametrize("steps_per_epoch", [1, 15, 250])
@pytest.mark.parametrize("epochs", [0, 1, 7])
def test_given_epochs_are_run_exactly(steps_per_epoch, epochs):
    rates = run(Schedule.start(steps_per_epoch, epochs), lambda step: 5)
    assert len(rates) == steps_per_epoch * epochs
    assert all(0 < rate <= 1 for rate in rates)


@pytest.mark.parametrize("steps_per_epoch", [1, 15, 250])
def test_training_lasts_while_the_loss_falls_and_then_cools(steps_per_epoch):
    quick, slow = (
        run(
            Schedule.start(steps_per_epoch, None),
            lambda step, pace=pace: 4 + math.exp(-step / pace),
        )
        for pace in (20, 200)
    )
    assert len(quick) < 500 < 5 * 200 < len(slow)
    cooling = slow[len(slow) // 2 :]
    assert cooling == sorted(cooling, reverse=True)
    assert cooling[0] == 1
    assert cooling[-1] < 0.01


def test_a_loss_that_never_levels_off_still_ends():
    assert len(run(Schedule.start(10, None), lambda step: -step)) < 10_000
