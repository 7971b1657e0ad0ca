"""The progress bar of a fit."""

import sys
from typing import Any

import numpy as np
from tqdm import tqdm

from pyrotopics.checks import check_choice


class Progress(tqdm):
    """One bar for all chains, with the time that is left."""

    def __init__(self, name: str, chains: int, show: bool | None) -> None:
        check_choice("progress", show, (None, True, False))
        if show is None:
            show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed} done, {remaining} left"
        super().__init__(
            desc=name, total=1000, disable=not show, bar_format=layout, mininterval=0.5
        )
        self._fractions = [0.0] * chains

    def reporter(self, chain: int) -> Any:
        def report(fraction: float) -> None:
            with self.get_lock():
                self._fractions[chain] = max(fraction, self._fractions[chain])
                self.update(int(1000 * np.mean(self._fractions)) - self.n)

        return report
