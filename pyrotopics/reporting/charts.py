"""The geometry of the report's charts, in per cent of their width and height.

The template draws them as SVG that stretches to any screen while its text keeps its size.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from pyrotopics.plot.selection import spread

_MAX_DOTS = 60
_YEAR = 364 * 24 * 3600  # seconds, at least


def percent(share: float) -> str:
    return "<0.1%" if share < 0.0005 else f"{share:.1%}"


def points(change: float) -> str:
    """A change of share in percentage points, with its sign."""
    text = f"{100 * change:+.{2 if abs(change) < 0.00095 else 1}f}"
    return text.replace("-", "−")


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    partial: bool
    text: str


@dataclass(frozen=True)
class Chart:
    """One topic's shares: SVG paths, a dot for each period, and (y, label) of the grid lines."""

    line: str
    band: str
    dots: list[Dot]
    ticks: list[tuple[float, str]]


class Axis:
    """The periods from left to right.

    Attributes:
        ticks: (x, label) of each.
        bars: an SVG path of the number of documents in each period.
    """

    def __init__(self, periods: pd.DataFrame) -> None:
        starts, ends = (periods[name].to_numpy("datetime64[s]") for name in ("start", "end"))
        self._first, self._last = starts[0], ends[-1]
        self._left, self._right = self._place(starts), self._place(ends)
        self.x = ((self._left + self._right) / 2).round(2)
        self.partial = periods["partial"].to_numpy()
        self.most_documents = int(periods["num_documents"].max())
        self.has_gaps = not periods["num_documents"].all()
        self.bars = self._bars(periods["num_documents"].to_numpy() / self.most_documents)
        is_yearly = (ends - starts).astype(int).min() >= _YEAR
        self.ticks = self._year_ticks() if is_yearly else self._label_ticks(periods["label"])

    def _place(self, moments: np.ndarray) -> np.ndarray:
        return 100 * (moments - self._first) / (self._last - self._first)

    def _year_ticks(self) -> list[tuple[float, str]]:
        first, last = np.array([self._first, self._last - 1]).astype("datetime64[Y]").astype(int)
        locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=True)
        years = np.array(locator.tick_values(first + 1970, last + 1970), int)
        years = years[(years >= first + 1970) & (years <= last + 1970)]
        places = self._place((years - 1970).astype("datetime64[Y]") + np.timedelta64(182, "D"))
        return list(zip(places.round(2).tolist(), map(str, years), strict=True))

    def _label_ticks(self, labels: pd.Series) -> list[tuple[float, str]]:
        shown = spread(list(zip(self.x.tolist(), labels, strict=True)), 3)
        return [(x, label.split(" to ")[0]) for x, label in shown]

    def _bars(self, heights: np.ndarray) -> str:
        margins = 0.08 * (self._right - self._left)
        sides = zip(self._left + margins, self._right - margins, heights, strict=True)
        return "".join(f"M{a:.4g} 100V{100 - 100 * h:.3g}H{b:.4g}V100z" for a, b, h in sides if h)

    def chart(self, prevalence: pd.DataFrame) -> Chart:
        """From one topic's rows of `Fit.prevalence`. An empty period leaves a gap."""
        prevalence = prevalence.assign(
            lower=prevalence["rerun_lower"].fillna(prevalence["lower"]),
            upper=prevalence["rerun_upper"].fillna(prevalence["upper"]),
        )
        top = 1.05 * prevalence["upper"].max()
        y, low, high = (100 - 100 * prevalence[["share", "lower", "upper"]] / top).values.T.round(1)
        filled = np.flatnonzero(prevalence["num_documents"])
        runs = np.split(filled, np.flatnonzero(np.diff(filled) > 1) + 1)
        alone = [run[0] for run in runs if len(run) == 1]
        dotted = filled if len(y) <= _MAX_DOTS else [*alone, *filled[self.partial[filled]]]
        rows = list(prevalence.itertuples())
        levels = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, top)
        return Chart(
            line="".join(_path(self.x[run], y[run]) + "h0" for run in runs),  # shows a lone point
            band="".join(self._band(run, low, high) for run in runs),
            dots=[Dot(self.x[p], y[p], self.partial[p], _tip(rows[p])) for p in dotted],
            ticks=[(round(100 - 100 * v / top, 1), f"{100 * v:.4g}%") for v in levels if v <= top],
        )

    def _band(self, run: np.ndarray, low: np.ndarray, high: np.ndarray) -> str:
        x = self.x[run]
        if len(run) == 1:
            x, run = x + np.array([-0.5, 0.5]), run.repeat(2)
        return _path(np.r_[x, x[::-1]], np.r_[high[run], low[run[::-1]]]) + "z"


def _path(x: np.ndarray, y: np.ndarray) -> str:
    return "M" + " ".join(f"{a:.4g} {b:.4g}" for a, b in zip(x, y, strict=True))


def _tip(row: pd.Series) -> str:
    interval = f"{percent(row.lower)} to {percent(row.upper)}"
    return f"{row.period}: {percent(row.share)} ({interval}), n = {row.num_documents:,}"
