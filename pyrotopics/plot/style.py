"""The look that all figures share: colours, text and frames."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pyrotopics.checks import check_count
from pyrotopics.messages import shorten
from pyrotopics.wording import clustering

# Six colours of Okabe and Ito's palette, and two dark ones of Paul Tol's.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#332288", "#56b4e9", "#882255")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", "--", ":", "-.")
INK, MUTED, FAINT = "#222222", "#666666", "#dddddd"

# Used, where they are installed, for the letters that the user's font lacks.
_FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("WenQuanYi Zen Hei", "Droid Sans Fallback", "PingFang SC", "Hiragino Sans"),
    *("Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI"),
)
COLUMN_INCHES = 3.4  # the width of a journal's column

_NOTE_LETTERS_AN_INCH = 16
_NARROW_INCHES = 5.5  # below it, full labels would leave no room for the data


class _Layout(ConstrainedLayoutEngine):
    """A constrained layout that first lets a plot fit its text to a figure that was resized."""

    def __init__(self, size: tuple[float, float]) -> None:
        super().__init__()
        self.size = size
        self.arrangements: list[Callable[[], None]] = []

    def execute(self, fig: Figure) -> Any:
        # While a figure is saved with a tight box, its size changes, but no layout is executed.
        if (size := tuple(fig.get_size_inches())) != self.size:
            self.size = size
            for arrange in self.arrangements:
                arrange()
        return super().execute(fig)


def topic_color(topic: int) -> str:
    """The colour of a topic in every plot and in the report. It repeats after eight topics."""
    check_count("topic", topic, least=0)
    return PALETTE[topic % len(PALETTE)]


def literal(**options: Any) -> dict[str, Any]:
    """Text properties under which a user's text, in any script, is drawn as it is written."""
    family = [*mpl.rcParams["font.family"], *_installed_fallbacks()]
    return {"parse_math": False, "usetex": False, "fontfamily": family, "size": "small"} | options


@cache
def _installed_fallbacks() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _FALLBACK_FONTS if name in installed]


def has_letters(text: str) -> bool:
    """Whether the fonts of `literal` can draw all of this text."""
    families = (font_manager.FontProperties(family=[name]) for name in literal()["fontfamily"])
    fonts = [font_manager.get_font(font_manager.findfont(family)) for family in families]
    letters = {ord(letter) for letter in text if not letter.isspace()}
    return all(any(font.get_char_index(letter) for font in fonts) for letter in letters)


def topic_name(topic: int, label: str, most: int = 40) -> str:
    """The topic's number and label, so that colour is never the only cue."""
    return shorten(f"{topic}: {label}", most)


def share_of(weight: Any) -> str:
    """What a share means under this `weight`."""
    if weight in ("documents", "tokens"):
        return f"share of {weight}"
    return f"share (weighted by {shorten(weight, 20)})"


def title_topic(ax: Axes, topic: int, labels: list[str]) -> None:
    ax.set_title(topic_name(topic, labels[topic], 60), **literal(loc="left", size=None))


def edge(is_robust: bool, strength: float, color: str) -> dict[str, Any]:
    """The look of an edge of a graph, whose `strength` is from 0 to 1."""
    look = {"fill": False, "color": color, "alpha": 0.7, "zorder": 2}
    return look | ({"lw": 0.8 + 4.5 * strength} if is_robust else {"lw": 0.8, "ls": (0, (4, 3))})


def bands(table: pd.DataFrame, prob: float) -> str:
    """How to read the bands that show this table's intervals."""
    paler = "; the paler ones also allow for the topics coming out otherwise"
    paler = paler if table["rerun_lower"].notna().any() else ""
    return f"Bands are {100 * prob:g}% intervals{paler}. {clustering(table)}"


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return _new_figure(width, height).add_subplot() if ax is None else ax


def figure_or_new(fig: FigureBase | None, width: float, height: float) -> Any:
    if fig is not None and not isinstance(fig, FigureBase):
        raise TypeError(f"fig must be a matplotlib Figure, not a {type(fig).__name__}.")
    if fig is not None and fig.axes:
        raise ValueError("fig already has axes. Pass an empty figure or subfigure.")
    return _new_figure(width, height) if fig is None else fig


def _new_figure(width: float, height: float) -> Figure:
    from matplotlib import pyplot  # picks a backend, which callers with a figure do not need

    return pyplot.figure(figsize=(width, height), layout=_Layout((width, height)))


def now_and_after_resizing(ax: Axes, arrange: Callable[[], None]) -> None:
    """Call `arrange`, and again whenever a figure that we made is drawn at a new size."""
    arrange()
    if isinstance(engine := ax.figure.get_layout_engine(), _Layout):
        engine.arrangements.append(arrange)


def room(target: Any) -> float:
    """The width in inches of a figure, or of an axes together with its labels."""
    figure = target.figure if isinstance(target, Axes) else target
    width = figure.bbox.width / figure.dpi
    if not isinstance(target, Axes):
        return width
    if (place := target.get_subplotspec()) is None:
        return width * target.get_position().width
    return width * len(place.colspan) / place.get_gridspec().ncols


def is_narrow(target: Any) -> bool:
    return room(target) < _NARROW_INCHES


def wrapped(sentences: Iterable[str], inches: float) -> str:
    """As one paragraph of this width, in the font of a note."""
    letters = max(int(inches * _NOTE_LETTERS_AN_INCH), 20)
    return textwrap.fill(" ".join(filter(None, sentences)), letters)


def frame(ax: Axes, *sides: str, grid: Any = None) -> None:
    """Keep only these sides of the frame. `grid` is "x", "y", "both" or None."""
    for side, spine in ax.spines.items():
        spine.set(visible=side in sides, color=MUTED)
    ax.tick_params(labelsize="small", color=MUTED, length=3)
    ax.tick_params(left="left" in sides, bottom="bottom" in sides)
    ax.grid(False)
    if grid:
        ax.grid(axis=grid, color=FAINT, linewidth=0.5)
    ax.set_axisbelow(True)


def as_percent(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.4g}%"))


def size_in_points(ax: Axes) -> tuple[float, float]:
    scale = 72 / ax.figure.dpi
    return scale * ax.bbox.width, scale * ax.bbox.height


def add_note(target: Any, sentences: Iterable[str]) -> None:
    """Say beneath a figure, or an axes without an x label, how to read it."""
    text = wrapped(sentences, target.bbox.width / target.figure.dpi)
    write = target.set_xlabel if isinstance(target, Axes) else target.supxlabel
    write(text, **literal(color=MUTED, size="x-small"))


def add_legend(target: Any, handles: list[Any], labels: Iterable[object], **options: Any) -> Any:
    """A legend whose labels may be a user's text."""
    size = "x-small" if is_narrow(target) else "small"
    legend = target.legend(handles, ["."] * len(handles), frameon=False, fontsize=size, **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=shorten(label, 44), **literal(size=size))
    return legend


def add_groups(target: Any, groups: Sequence[Any], where: str) -> None:
    """A legend of the dashes and markers that tell these groups apart, if there are any."""
    if groups:
        looks = zip(DASHES[: len(groups)], MARKERS, strict=False)
        handles = [Line2D([], [], color=INK, ls=dashes, marker=m, ms=4) for dashes, m in looks]
        columns = 2 if is_narrow(target) else 4
        add_legend(target, handles, groups, loc=where, ncols=columns, handlelength=3)
