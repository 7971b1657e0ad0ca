"""The report: one HTML file that needs nothing else."""

import os
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from pyrotopics.archive import replacing
from pyrotopics.plot import selection
from pyrotopics.reporting import charts, comparisons, findings, methods, relations, sources, topics
from pyrotopics.study import Questions, Study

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
    by: Hashable | None = None,
    effects: str | None = None,
) -> Path:
    """Write a fit as one HTML file that opens offline, and return its path.

    The file quotes the titles and openings of typical documents.

    Args:
        path: an .html file. One that is already there is replaced, once the new one is whole.
        title: the heading.
        note: a sentence beneath it, such as the source of the documents.
        prob: the probability of the intervals.
        cluster: as in `Fit.trends`.
        by: a metadata column, whose groups are set side by side.
        effects: a formula, as in `Fit.effects`.
    """
    selection.check_fit(result)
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
    questions = Questions(prob, cluster, by, effects)
    questions.check(result.corpus)
    write_page(Study(result, questions), target, title, note)
    return target


def write_page(study: Study, path: Path, title: str | None, note: str | None) -> None:
    page = _template().render(_contents(study), title=title, note=note)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _contents(study: Study) -> dict[str, Any]:
    result, corpus, prob = study.result, study.result.corpus, study.questions.prob
    axis = charts.Axis(corpus.periods) if study.is_over_time else None
    described = topics.describe(study, axis)
    used = [topic for topic in described if topic.share]
    ranked = sorted(used, key=lambda topic: topic.trend.place) if axis else []
    movers = {
        section: [topic for topic in ranked if topic.trend.section == section]
        for section in ("rose", "fell", "turned", "less sure")
    }
    curves = {topic.number: topic.chart.values for topic in used if topic.chart}
    return {
        "settings": result.settings,
        "size": sources.size(corpus),
        "unit": sources.unit(corpus),
        "num_periods": len(corpus.periods),
        "is_dated": corpus.timeline.dated,
        "periods": selection.filled_periods(result),
        "level": f"{100 * prob:g}%",
        "axis": axis,
        "curves": axis and {"periods": axis.filled, "values": curves},
        "topics": described,
        "used": used,
        "movers": movers,
        "most_movers": _MAX_MOVERS,
        "findings": study.diagnosis,
        "is_checked": bool(result.settings.get("reruns")),
        "texts": findings,
        "groups": comparisons.groups(study, axis),
        "effects": comparisons.effects(study),
        "lineage": relations.lineage(result),
        "confusability": relations.confusability(study),
        "methods": methods.paragraph(study),
        "facts": methods.facts(result),
    }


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
