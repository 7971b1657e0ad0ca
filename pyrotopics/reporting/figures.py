"""A study's main figures as files, drawn without pyplot and so without a screen."""

import gc
import io
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from pyrotopics.archive import replacing
from pyrotopics.messages import warn
from pyrotopics.plot import curves, forest, shares, style, vocabulary
from pyrotopics.study import Study

Drawing = Callable[[bool], Figure]  # from whether it is for a journal's column

_DOTS_AN_INCH = 150
_MAX_DOTS = 15_000  # along a side
_MARGIN = 0.07  # inches. Text is measured in pixels, and comes out a little wider in a PDF.
_TRUE_TYPE = 42  # journals refuse the Type 3 fonts that matplotlib embeds by default


def write_figures(study: Study, folder: Path, topics: list[int] | None) -> None:
    """Write "topics", and for several periods "trends" and the "prevalence" of `topics`.

    Each is a PNG for the screen, and a PDF as wide as a journal's column.
    """
    drawings: dict[str, Drawing] = {"topics": partial(_words, study)}
    if study.trends is not None and study.prevalence is not None:
        drawings["trends"] = partial(_trends, study)
        drawings["prevalence"] = partial(_prevalence, study, topics)
    for name, draw in drawings.items():
        for kind in ("png", "pdf"):
            with replacing(folder / f"{name}.{kind}") as file:
                file.write(rendered(draw, kind))
    if not style.has_letters("".join([*study.result.labels, *study.topics["words"].dropna()])):
        warn(
            "Some letters in the figures are boxes, as no font here has them. Install one, such "
            "as Noto Sans CJK. The report is not affected."
        )


def rendered(draw: Drawing, kind: str) -> bytes:
    """A figure as a "png" or a "pdf" file."""
    file = io.BytesIO()
    with warnings.catch_warnings(), mpl.rc_context({"pdf.fonttype": _TRUE_TYPE}):
        # matplotlib would warn of each letter in each figure
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = draw(kind == "pdf")
        figure.set_dpi(dpi := min(_DOTS_AN_INCH, _MAX_DOTS / figure.get_figheight()))
        FigureCanvasAgg(figure)  # so that the layout and the drawing measure each text once
        ConstrainedLayoutEngine(w_pad=_MARGIN).execute(figure)  # `savefig` would draw twice
        if kind == "png":
            figure.savefig(file, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
        else:  # without a date, the same command gives the same file
            figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    del figure
    gc.collect(0)  # a figure is full of cycles, and holds its pixels
    return file.getvalue()


def _words(study: Study, in_a_column: bool) -> Figure:
    width, height = vocabulary.overview_size(study.result.num_topics)
    figure = Figure((style.COLUMN_INCHES, 0.75 * height) if in_a_column else (width, height))
    vocabulary.top_words(study.result, ax=figure.add_subplot())
    return figure


def _trends(study: Study, in_a_column: bool) -> Figure:
    size = study.result.num_topics
    figure = Figure(
        forest.column_size(size) if in_a_column else forest.size(size, has_remarks=True)
    )
    shares.draw_trends(study.trends, list(range(size)), study.questions.prob, figure.add_subplot())
    return figure


def _prevalence(study: Study, topics: list[int] | None, in_a_column: bool) -> Figure:
    chosen, note = (topics, "") if topics else shares.most_changed(study.trends, shares.MAX_PANELS)
    figure = Figure(curves.panels_size(len(set(chosen)), in_a_column))
    tables, prob = [study.prevalence], study.questions.prob
    shares.draw_shares(study.result, tables, chosen, prob, [note], fig=figure)
    return figure
