"""A study's main figures as files, drawn without pyplot and so without a screen."""

import warnings
from collections.abc import Iterator
from pathlib import Path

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
    with warnings.catch_warnings():  # matplotlib would warn of each letter in each figure
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for name, figure in _figures(study, topics):
            dpi = min(_DOTS_AN_INCH, _MAX_DOTS / figure.get_figheight())
            ConstrainedLayoutEngine().execute(figure)  # `savefig` would draw twice to do this
            with replacing(folder / f"{name}.png") as file:
                figure.savefig(file, format="png", dpi=dpi)
    if not style.has_letters("".join([*study.result.labels, *study.topics["words"].dropna()])):
        warn(
            "Some letters in the figures are boxes, as no font here has them. Install one, such "
            "as Noto Sans CJK. The report is not affected."
        )


def _figures(study: Study, topics: list[int] | None) -> Iterator[tuple[str, Figure]]:
    size = study.result.num_topics
    figure = Figure(vocabulary.overview_size(size))
    vocabulary.top_words(study.result, ax=figure.add_subplot())
    yield "topics", figure
    if study.trends is None or study.prevalence is None:
        return
    figure = Figure(forest.size(size, has_remarks=True))
    shares.draw_trends(study.trends, list(range(size)), study.questions.prob, figure.add_subplot())
    yield "trends", figure
    chosen, note = (topics, "") if topics else shares.most_changed(study.trends, shares.MAX_PANELS)
    figure = Figure(curves.panels_size(len(set(chosen))))
    tables, prob = [study.prevalence], study.questions.prob
    shares.draw_shares(study.result, tables, chosen, prob, [note], fig=figure)
    yield "prevalence", figure
