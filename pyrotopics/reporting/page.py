"""The report: one HTML file that needs nothing else."""

import hashlib
import os
from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from pyrotopics import wording
from pyrotopics.archive import replacing
from pyrotopics.messages import counted, shorten
from pyrotopics.plot import selection
from pyrotopics.reporting import charts, comparisons, findings, methods, relations, sources, topics
from pyrotopics.reporting.check import Check
from pyrotopics.sensitivity import beside
from pyrotopics.study import Questions, Study

if TYPE_CHECKING:
    from pyrotopics.result import Fit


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
    weight: Hashable = "documents",
    refits: "Iterable[Fit] | Mapping[str, Fit] | None" = None,
) -> Path:
    """Write a fit as one HTML file that opens offline, and return its path.

    The file quotes the titles and openings of typical documents.

    Args:
        path: an .html file. One that is already there is replaced, once the new one is whole.
        title: the heading.
        note: a sentence beneath it, such as the source of the documents.
        prob: the probability of the intervals.
        cluster: as in `Fit.trends`. By default it is chosen from the metadata.
        by: a metadata column, whose groups are set side by side.
        effects: a formula, as in `Fit.effects`.
        weight: as in `Fit.trends`, such as a metadata column of sampling weights.
        refits: other fits, such as `pt.refits(result)`, in which each finding is looked for.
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
    questions = Questions(prob, cluster, by, effects, weight)
    questions.check(result.corpus)
    check = None if refits is None else Check.of(beside(result, refits).items(), questions)
    write_page(Study(result, questions), target, title, note, check)
    return target


def write_page(
    study: Study, path: Path, title: str | None, note: str | None, check: Check | None = None
) -> None:
    page = _template().render(_contents(study, check), title=title, note=note)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _contents(study: Study, check: Check | None) -> dict[str, Any]:
    result, corpus = study.result, study.result.corpus
    axis = charts.Axis(corpus.periods) if study.is_over_time else None
    return {
        "study": study,
        "fingerprint": _fingerprint(study),
        "settings": result.settings,
        "size": sources.size(corpus),
        "unit": sources.unit(corpus),
        "level": f"{100 * study.questions.prob:g}%",
        "axis": axis,
        "curves": axis and topics.curves(study, axis),
        "topics": topics.describe(study, axis),
        "word_changes": _by_topic(findings.clear(study.word_changes, "change")),
        "word_differences": _by_topic(findings.clear(study.word_differences, "difference")),
        "groups": comparisons.groups(study, axis),
        "effects": comparisons.effects(study),
        "lineage": relations.lineage(study),
        "pairs": findings.pairs(study),
        "confusability": relations.confusability(study),
        "methods": methods.paragraph(study, check),
        "check": check,
        "facts": methods.facts(result),
    }


def _fingerprint(study: Study) -> str:
    """What tells a link to these topics from a link into another report. Labels do not count."""
    words = "\n".join(study.topics["words"].fillna(""))
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:6]


def _by_topic(rows: list[Any]) -> dict[int, list[Any]]:
    found: dict[int, list[Any]] = {}
    for row in rows:
        found.setdefault(row.topic, []).append(row)
    return found


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pyrotopics.reporting", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"wording": wording, "findings": findings}
    environment.filters |= {
        "count": "{:,}".format,
        "counted": counted,
        "percent": wording.percent,
        "rate": wording.rate,
        "shorten": shorten,
        "signed": lambda number: wording.amount(number, number, number, 1).value,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": ",:", "ensure_ascii": False}
    return environment.get_template("report.html")
