"""How long SVI runs, and at what learning rate."""

import math
from dataclasses import dataclass, field
from typing import Self

_MAX_STEPS_IN_A_ROUND = 100
_RAMP_STEPS = 10
_COOLING_FRACTION = 0.3

# The stopping rule compares the mean loss of two successive windows of at least this many steps.
_WINDOW_STEPS = 60
_TOLERANCE = 2e-5  # of the loss, for each step
_STARTED_TOLERANCE = 6e-5  # from the consensus, where most of the gain comes as the rate falls
_USUAL_STEPS = 400
MAX_STEPS = 6000


@dataclass
class Schedule:
    """A short ramp up, a plateau, and a linear fall of the learning rate to zero.

    Training goes in rounds: an epoch, or a part of a long one. Without a fixed `end`, the fall
    begins when the loss has levelled off.

    Attributes:
        steps_per_epoch: batches in one pass over the corpus.
        end: the last step, once it is known.
        step: steps done.
        losses: the mean loss of each round so far.
        tolerance: the gain of a step, as a part of the loss, below which it has levelled off.
    """

    steps_per_epoch: int
    end: int | None
    step: int = 0
    losses: list[float] = field(default_factory=list)
    tolerance: float = _TOLERANCE

    @classmethod
    def start(cls, steps_per_epoch: int, epochs: int | None, is_started: bool = False) -> Self:
        end = None if epochs is None else epochs * steps_per_epoch
        return cls(steps_per_epoch, end, tolerance=_STARTED_TOLERANCE if is_started else _TOLERANCE)

    @property
    def finished(self) -> bool:
        return self.end is not None and self.step >= self.end

    @property
    def fraction(self) -> float:
        """How much of the work is done; a guess until the end is known."""
        if self.end is None:
            return self.step / max(_USUAL_STEPS, self._end_if_cooling_now() + _WINDOW_STEPS)
        return self.step / self.end if self.end else 1.0

    def next_round(self) -> range:
        left_in_epoch = self.steps_per_epoch - self.step % self.steps_per_epoch
        stop = self.step + min(self._round_steps, left_in_epoch)
        return range(self.step, stop if self.end is None else min(stop, self.end))

    def rate(self, step: int) -> float:
        """The multiple of the peak learning rate at this step."""
        if self.end is None:
            return min(1, (step + 1) / _RAMP_STEPS)
        ramp = (step + 1) / min(_RAMP_STEPS, self.end * _COOLING_FRACTION)
        return min(1, ramp, (self.end - step) / (self.end * _COOLING_FRACTION))

    def record(self, steps: range, loss: float) -> None:
        self.step = steps.stop
        self.losses.append(loss)
        if self.end is None and (self._has_levelled_off() or self.step >= MAX_STEPS):
            self.end = self._end_if_cooling_now()

    @property
    def _round_steps(self) -> int:
        rounds = math.ceil(self.steps_per_epoch / _MAX_STEPS_IN_A_ROUND)
        return math.ceil(self.steps_per_epoch / rounds)

    def _end_if_cooling_now(self) -> int:
        return math.ceil(self.step / (1 - _COOLING_FRACTION))

    def _has_levelled_off(self) -> bool:
        rounds = math.ceil(_WINDOW_STEPS / self._round_steps)
        if len(self.losses) < 2 * rounds:
            return False
        before, now = sum(self.losses[-2 * rounds : -rounds]), sum(self.losses[-rounds:])
        return before - now < self.tolerance * rounds * self._round_steps * abs(now)
