"""The report: one HTML file that needs nothing else."""

import os
import warnings
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from pyrotopics.analysis.clusters import ClusterWarning
from pyrotopics.analysis.diagnosis import Finding
from pyrotopics.archive import replacing
from pyrotopics.checks import check_positive
from pyrotopics.plot import selection
from pyrotopics.reporting import charts, findings, methods, relations, topics

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_MAX_MOVERS = 5


def report(
    result: "Fit",
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    note: str | None = None,
    prob: float = 0.9,
    cluster: Hashable | None = None,
) -> Path:
    """Write a fit as one HTML file that opens offline, and return its path.

    The file quotes the titles and openings of typical documents.

    Args:
        path: an .html file. One that is already there is replaced, once the new one is whole.
        title: the heading.
        note: a sentence beneath it, such as the source of the documents.
        prob: the probability of the intervals.
        cluster: as in `Fit.trends`.
    """
    selection.check_fit(result)
    check_positive("prob", prob, below=1)
    target = Path(path).expanduser()
    if target.is_dir():
        raise ValueError(f"{target} is a folder. Name a file, such as {target / 'report.html'}.")
    if target.suffix.lower() not in ("", ".html", ".htm"):
        raise ValueError(
            f"The report is an HTML page, so name it {target.with_suffix('.html').name}, not "
            f"{target.name}. For a PDF, print it from a browser."
        )
    if not target.parent.is_dir():
        raise ValueError(f"There is no folder {target.parent}. Make it, or write elsewhere.")
    page = _template().render(_contents(result, prob, cluster), title=title, note=note)
    with replacing(target) as file:
        file.write(page.encode(errors="replace"))
    return target


def _contents(result: "Fit", prob: float, cluster: Hashable | None) -> dict[str, Any]:
    corpus = result.corpus
    axis = charts.Axis(corpus.periods) if selection.has_trends(corpus) else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        described = topics.describe(result, axis, prob=prob, cluster=cluster)
    ranked = sorted(described, key=lambda topic: topic.trend.place) if axis else []
    movers = {
        section: [topic for topic in ranked if topic.trend.section == section]
        for section in ("rose", "fell", "turned", "less sure")
    }
    return {
        "settings": result.settings,
        "num_documents": len(corpus),
        "num_periods": len(corpus.periods),
        "is_dated": corpus.timeline.dated,
        "periods": selection.filled_periods(result),
        "level": f"{100 * prob:g}%",
        "axis": axis,
        "topics": described,
        "movers": movers,
        "most_movers": _MAX_MOVERS,
        "findings": [*_clustered(caught), *result.diagnose()],
        "is_checked": bool(result.settings.get("reruns")),
        "texts": findings,
        "lineage": relations.lineage(result),
        "confusability": relations.confusability(result, prob),
        "methods": methods.paragraph(result, prob, cluster),
        "facts": methods.facts(result),
    }


def _clustered(caught: list[warnings.WarningMessage]) -> list[Finding]:
    """Give the warnings again, and return that on clusters as a finding for the page."""
    for warning in caught:
        warnings.warn(warning.message, stacklevel=4)
    messages = [str(warning.message) for warning in caught if warning.category is ClusterWarning]
    advice = "Write the report again with that option before you publish."
    return [Finding("dependent documents", message, advice) for message in messages[-1:]]


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyrotopics.reporting", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": charts.percent, "points": charts.points}
    environment.filters["count"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"separators": ",:", "ensure_ascii": False}
    return environment.get_template("report.html")
