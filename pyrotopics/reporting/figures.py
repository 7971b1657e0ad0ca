"""A study's main figures as files, drawn without pyplot and so without a screen."""

import gc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from pyrotopics.archive import replacing
from pyrotopics.messages import warn
from pyrotopics.plot import curves, forest, shares, style, vocabulary
from pyrotopics.study import Study

_DOTS_AN_INCH = 150
_MAX_DOTS = 15_000  # along a side


def write_figures(study: Study, folder: Path, topics: list[int] | None) -> None:
    """Write "topics", and for several periods "trends" and the "prevalence" of `topics`."""
    drawings: dict[str, Callable[[Study], Figure]] = {"topics": _words}
    if study.trends is not None and study.prevalence is not None:
        drawings |= {"trends": _trends, "prevalence": partial(_prevalence, topics=topics)}
    with warnings.catch_warnings():  # matplotlib would warn of each letter in each figure
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for name, draw in drawings.items():
            _write(draw(study), folder / f"{name}.png")
            gc.collect(0)  # a figure is full of cycles, and holds its pixels
    if not style.has_letters("".join([*study.result.labels, *study.topics["words"].dropna()])):
        warn(
            "Some letters in the figures are boxes, as no font here has them. Install one, such "
            "as Noto Sans CJK. The report is not affected."
        )


def _write(figure: Figure, path: Path) -> None:
    figure.set_dpi(dpi := min(_DOTS_AN_INCH, _MAX_DOTS / figure.get_figheight()))
    FigureCanvasAgg(figure)  # so that the layout and the drawing measure each text once
    ConstrainedLayoutEngine().execute(figure)  # `savefig` would draw twice to do this
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})


def _words(study: Study) -> Figure:
    figure = Figure(vocabulary.overview_size(study.result.num_topics))
    vocabulary.top_words(study.result, ax=figure.add_subplot())
    return figure


def _trends(study: Study) -> Figure:
    size = study.result.num_topics
    figure = Figure(forest.size(size, has_remarks=True))
    shares.draw_trends(study.trends, list(range(size)), study.questions.prob, figure.add_subplot())
    return figure


def _prevalence(study: Study, topics: list[int] | None) -> Figure:
    chosen, note = (topics, "") if topics else shares.most_changed(study.trends, shares.MAX_PANELS)
    figure = Figure(curves.panels_size(len(set(chosen))))
    tables, prob = [study.prevalence], study.questions.prob
    shares.draw_shares(study.result, tables, chosen, prob, [note], fig=figure)
    return figure
