"""The geometry of the report's charts, in per cent of their width and height.

The template draws them as SVG that stretches to any screen while its text keeps its size. Every
path is a list of points, so that `downloads.js` can scale it to a picture of a fixed size.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from pyrotopics import wording
from pyrotopics.plot.curves import BAND_ROOM
from pyrotopics.plot.selection import spread

_MAX_DOTS = 60
_SECOND = np.timedelta64(1, "s")
_YEAR = 364 * 24 * 3600  # seconds, at least


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    partial: bool


@dataclass(frozen=True)
class Chart:
    """One topic's shares as SVG paths, with a dot for each period.

    Attributes:
        curve, band: the shares and their intervals.
        windows: a bar at the mean share of each window that the topic's course compares.
        line: the straight line whose rise is `change`.
        ticks: (y, label) of each grid line.
        is_cut: whether the band runs past the top.
    """

    curve: str
    band: str
    windows: str
    line: str
    dots: list[Dot]
    ticks: list[tuple[float, str]]
    is_cut: bool


class Axis:
    """The periods from left to right.

    Attributes:
        ticks: (x, label) of each.
        bars: an SVG path of the number of documents in each period.
        filled: (x, label) of the periods with documents.
    """

    def __init__(self, periods: pd.DataFrame) -> None:
        starts, ends = (periods[name].to_numpy("datetime64[s]") for name in ("start", "end"))
        self._first, self._last = starts[0], ends[-1]
        self._left, self._right = self._place(starts), self._place(ends)
        self._number = {label: number for number, label in enumerate(periods["label"])}
        self.x = ((self._left + self._right) / 2).round(2)
        self.partial = periods["partial"].to_numpy()
        self.most_documents = int(periods["num_documents"].max())
        self.has_gaps = not periods["num_documents"].all()
        self.bars = self._bars(periods["num_documents"].to_numpy() / self.most_documents)
        rows = zip(self.x.tolist(), periods.itertuples(), strict=True)
        self.filled = [(x, period.label) for x, period in rows if period.num_documents]
        is_yearly = (ends - starts).astype(int).min() >= _YEAR
        self.ticks = self._year_ticks() if is_yearly else self._label_ticks(periods["label"])

    def _place(self, moments: np.ndarray) -> np.ndarray:
        return 100 * (moments - self._first) / (self._last - self._first)

    def _year_ticks(self) -> list[tuple[float, str]]:
        first, last = np.array([self._first, self._last - _SECOND], "datetime64[Y]").astype(int)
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
        sides = zip(self._left + margins, self._right - margins, 100 - 100 * heights, strict=True)
        return "".join(_path([a, a, b, b], [100, y, y, 100]) for a, b, y in sides if y < 100)

    def chart(self, prevalence: pd.DataFrame, trend: Any, highest: float | None = None) -> Chart:
        """From one topic's rows of `Fit.prevalence`, and its row of `Fit.trends`.

        An empty period leaves a gap. The chart ends just above `highest`, by default the top of
        the band, unless that would flatten the curve.
        """
        share = prevalence["share"].to_numpy()
        ends = (prevalence[f"rerun_{end}"].fillna(prevalence[end]) for end in ("lower", "upper"))
        values, line = np.stack([share, *ends]), np.array([trend.line_start, trend.line_end])
        if highest is None:
            highest = np.nanmax([min(np.nanmax(values), BAND_ROOM * np.nanmax(share)), *line])
        top = 1.05 * highest or 1

        def height(shares: Any) -> np.ndarray:
            return (100 - 100 * np.minimum(shares, top) / top).round(1)

        y, low, high = height(np.where(np.isnan(values), share, values))
        filled = np.flatnonzero(prevalence["num_documents"])
        runs = np.split(filled, np.flatnonzero(np.diff(filled) > 1) + 1)
        alone = [run[0] for run in runs if len(run) == 1]
        dotted = filled if len(y) <= _MAX_DOTS else [*alone, *filled[self.partial[filled]]]
        runs = [run if len(run) > 1 else run.repeat(2) for run in runs]  # or it would not show
        levels = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, top)
        return Chart(
            curve="".join(_path(self.x[run], y[run]) for run in runs),
            band="".join(self._band(run, low, high) for run in runs),
            windows="".join(
                _path(self._extent(start, end), height([mean, mean]))
                for start, end, mean in wording.windows(trend)
            ),
            line=_path(self.x[filled[[0, -1]]], height(line)) if np.isfinite(line).all() else "",
            dots=[Dot(self.x[p], y[p], self.partial[p]) for p in dotted],
            ticks=[(float(height(v)), f"{100 * v:.4g}%") for v in levels if v <= top],
            is_cut=bool((values > top).any()),
        )

    def _extent(self, start: str, end: str) -> list[float]:
        return [self._left[self._number[start]], self._right[self._number[end]]]

    def _band(self, run: np.ndarray, low: np.ndarray, high: np.ndarray) -> str:
        x = self.x[run] + (np.array([-0.5, 0.5]) if run[0] == run[-1] else 0)
        return _path(np.r_[x, x[::-1]], np.r_[high[run], low[run[::-1]]])


def _path(x: Any, y: Any) -> str:
    return "M" + " ".join(f"{round(a, 2):g},{round(b, 1):g}" for a, b in zip(x, y, strict=True))
