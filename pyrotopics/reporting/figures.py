"""A fit's main figures as files, drawn without pyplot and so without a screen."""

import warnings
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from pyrotopics import plot
from pyrotopics.archive import replacing
from pyrotopics.plot import curves, forest, selection, shares, vocabulary

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_DOTS_AN_INCH = 150
_MAX_DOTS = 15_000  # along a side
_MISSING_LETTERS = "Glyph .* missing|Matplotlib currently does not support"


def write_figures(
    result: "Fit", paths: Mapping[str, Path], topics: list[int] | None, cluster: Hashable | None
) -> None:
    """Write "topics", and for several periods "trends" and the "prevalence" of `topics`."""
    figures = _figures(result, topics, cluster)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", _MISSING_LETTERS)
        for name, figure in figures.items():
            dpi = min(_DOTS_AN_INCH, _MAX_DOTS / figure.get_figheight())
            with replacing(paths[name]) as file:
                figure.savefig(file, format="png", dpi=dpi)
    if caught:
        warnings.warn(
            "Some letters in the figures are boxes, as no font here has them. Install one, such "
            "as Noto Sans CJK. The report is not affected.",
            stacklevel=2,
        )


def _figures(
    result: "Fit", topics: list[int] | None, cluster: Hashable | None
) -> dict[str, Figure]:
    sizes = {"topics": vocabulary.overview_size(result.num_topics)}
    if is_over_time := selection.has_trends(result.corpus):
        count = len(set(topics)) if topics else min(result.num_topics, shares.MAX_PANELS)
        sizes["trends"] = forest.size(result.num_topics)
        sizes["prevalence"] = curves.panels_size(count)
    figures = {name: Figure(size, layout="constrained") for name, size in sizes.items()}
    plot.top_words(result, ax=figures["topics"].add_subplot())
    if is_over_time:
        plot.trends(result, cluster=cluster, ax=figures["trends"].add_subplot())
        plot.prevalence(result, topics, cluster=cluster, fig=figures["prevalence"])
    return figures
