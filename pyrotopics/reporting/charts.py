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
    if np.isnan(share):
        return "unknown"
    return "0%" if share == 0 else "<0.1%" if share < 0.0005 else f"{share:.1%}"


def points(change: float) -> str:
    """A change of share in percentage points, with its sign and at least one digit of its own."""
    if np.isnan(change):
        return "unknown"
    decimals = np.clip(-np.floor(np.log10(abs(change) / 0.0095)), 1, 6) if change else 1
    return f"{100 * change:+.{int(decimals)}f}".replace("-", "−")


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    partial: bool


@dataclass(frozen=True)
class Chart:
    """One topic's shares: SVG paths, a dot for each period, and (y, label) of the grid lines.

    `values` has, for each period with documents, the share and its interval in hundredths of a
    per cent.
    """

    line: str
    band: str
    dots: list[Dot]
    ticks: list[tuple[float, str]]
    values: list[list[int | None]]


class Axis:
    """The periods from left to right.

    Attributes:
        ticks: (x, label) of each.
        bars: an SVG path of the number of documents in each period.
        filled: (x, label, number of documents, whether it is partial) of those with documents.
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
        rows = zip(self.x.tolist(), periods.itertuples(), strict=True)
        self.filled = [(x, p.label, p.num_documents, p.partial) for x, p in rows if p.num_documents]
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

    def chart(self, prevalence: pd.DataFrame, highest: float | None = None) -> Chart:
        """From one topic's rows of `Fit.prevalence`. An empty period leaves a gap.

        The chart ends just above `highest`, by default the top of the band.
        """
        share = prevalence["share"].to_numpy()
        ends = (prevalence[f"rerun_{end}"].fillna(prevalence[end]) for end in ("lower", "upper"))
        values = np.stack([share, *ends])
        top = 1.05 * (np.nanmax(values) if highest is None else highest) or 1
        drawn = np.where(np.isnan(values), share, values).clip(max=top)
        y, low, high = (100 - 100 * drawn / top).round(1)
        filled = np.flatnonzero(prevalence["num_documents"])
        runs = np.split(filled, np.flatnonzero(np.diff(filled) > 1) + 1)
        alone = [run[0] for run in runs if len(run) == 1]
        dotted = filled if len(y) <= _MAX_DOTS else [*alone, *filled[self.partial[filled]]]
        levels = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, top)
        return Chart(
            line="".join(_path(self.x[run], y[run]) + "h0" for run in runs),  # shows a lone point
            band="".join(self._band(run, low, high) for run in runs),
            dots=[Dot(self.x[p], y[p], self.partial[p]) for p in dotted],
            ticks=[(round(100 - 100 * v / top, 1), f"{100 * v:.4g}%") for v in levels if v <= top],
            values=[
                [None if np.isnan(v) else round(1e4 * v) for v in row] for row in values.T[filled]
            ],
        )

    def _band(self, run: np.ndarray, low: np.ndarray, high: np.ndarray) -> str:
        x = self.x[run]
        if len(run) == 1:
            x, run = x + np.array([-0.5, 0.5]), run.repeat(2)
        return _path(np.r_[x, x[::-1]], np.r_[high[run], low[run[::-1]]]) + "z"


def _path(x: np.ndarray, y: np.ndarray) -> str:
    return "M" + " ".join(f"{a:.4g} {b:.4g}" for a, b in zip(x, y, strict=True))
