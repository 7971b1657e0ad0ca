"""Whether the findings hold under other choices: as files, as sentences and for the report."""

import base64
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd
from matplotlib.figure import Figure

from pyrotopics import wording
from pyrotopics.archive import replacing
from pyrotopics.messages import counted
from pyrotopics.plot import checks, selection, style
from pyrotopics.reporting import figures
from pyrotopics.reporting.sources import listed
from pyrotopics.reporting.tables import write_csv
from pyrotopics.result import Fit
from pyrotopics.sensitivity.claims import Claims, outcome, tally
from pyrotopics.sensitivity.matching import MIN_SIMILARITY
from pyrotopics.study import Questions

_MAX_PRINTED = 20  # findings
_WIDTH = 100  # letters
_CAPTIONS = {
    "robustness-courses": "Each finding in every fit",
    "robustness-effects": "Each effect in every fit",
    "robustness-tree": "How the topics split and merge as their number grows",
}


class Finding(NamedTuple):
    """A clear course or effect of the fit, and a sentence on how it fared in the others."""

    topic: int
    label: str
    term: str | None
    verdict: str
    is_robust: bool
    why_not_robust: Any
    sentence: str


@dataclass(frozen=True)
class Check:
    """The tables of `robustness`, and one fit for each number of topics."""

    claims: Claims
    levels: list[Fit]

    @classmethod
    def of(cls, fits: Iterable[tuple[str, Fit]], questions: Questions) -> Self:
        """From named fits, of which the first is checked. Only the tree's are held on to."""
        levels: dict[int, Fit] = {}

        def noted() -> Iterator[tuple[str, Fit]]:
            for name, fit in fits:
                if fit.num_topics <= checks.MAX_TREE_TOPICS:
                    levels.setdefault(fit.num_topics, fit)
                yield name, fit

        options = {name: getattr(questions, name) for name in ("prob", "weight", "cluster")}
        claims = Claims.of(noted(), questions.effects, **options)
        return cls(claims, [levels[size] for size in sorted(levels)])

    @property
    def fits(self) -> dict[str, dict[str, Any]]:
        """How each fit was made, by its name."""
        return self.claims.courses.attrs["fits"]

    @cached_property
    def findings(self) -> list[Finding]:
        """The courses and then the effects, each with the robust ones first."""
        return [finding for table in self._tables.values() for finding in _findings(table)]

    @property
    def headline(self) -> str:
        others = counted(len(self.fits) - 1, "other fit")
        if not self._tables:
            is_found = self.claims.courses["matched_topics"].map(bool)
            everywhere = is_found.groupby(self.claims.courses["topic"]).all()
            return f"{everywhere.sum()} of {len(everywhere)} topics are found in all {others}."
        claims = pd.concat(map(_clear, self._tables.values()))
        kind = "robust finding" if claims["robust"].any() else "clear finding"
        claims = claims[claims["robust"]] if claims["robust"].any() else claims
        if claims.empty:
            return f"This fit has no clear finding to look for in the {others}."
        always = (claims["num_same"] == claims["num_fits"]).sum()
        matched = (claims["num_fits"] - claims["num_unmatched"]).sum()
        text = f"Of {counted(len(claims), kind)}, {always:,} held in all {others}."
        if matched and always < len(claims):
            text += (
                f" Where their topic had a counterpart, which was in {matched:,} of "
                f"{claims['num_fits'].sum():,} cases, they held in {claims['num_same'].sum():,}."
            )
        return text

    @property
    def method(self) -> str:
        """What was tried, for the methods paragraph."""
        others = list(self.fits)[1:]
        return (
            f"To check our choices we made {counted(len(others), 'other fit')} "
            f"({'; '.join(others)}). A topic's counterpart in another fit was the sum of those "
            "topics whose share correlated best with its own over the documents, if that "
            f"correlation was at least {MIN_SIMILARITY:g} and the topic had not merged with "
            f"others. {self.headline}"
        )

    def summary(self) -> str:
        """For the terminal."""
        lines = []
        for finding in self.findings[:_MAX_PRINTED]:
            term = f", effect of {finding.term}" if finding.term else ""
            standing = wording.standing(finding.verdict, finding.is_robust)
            name = style.topic_name(finding.topic, finding.label)
            lines.append(f"  {name}{term}: {finding.verdict}, {standing}. {finding.sentence}")
        if more := self.findings[_MAX_PRINTED:]:
            lines.append(f"  The report has {len(more):,} more.")
        wrapped = [textwrap.fill(line, _WIDTH, subsequent_indent="      ") for line in lines]
        return "\n".join([textwrap.fill(self.headline, _WIDTH), *wrapped])

    def write(self, folder: Path) -> None:
        """The tables, and the figures as PNG and PDF."""
        (folder / "tables").mkdir(exist_ok=True)
        tables = {"robustness": self.claims.courses, "robustness_effects": self.claims.effects}
        for name, table in tables.items():
            if table is not None:
                sums = [" ".join(map(str, topics)) for topics in table["matched_topics"]]
                write_csv(table.assign(matched_topics=sums), folder / "tables" / f"{name}.csv")
        for name, draw in self._drawings.items():
            with replacing(folder / f"{name}.png") as file:
                file.write(self._images[name])
            with replacing(folder / f"{name}.pdf") as file:
                file.write(figures.rendered(draw, "pdf"))

    @property
    def pictures(self) -> dict[str, str]:
        """Each figure as an address that holds it, by its caption."""
        return {
            _CAPTIONS[name]: f"data:image/png;base64,{base64.b64encode(image).decode()}"
            for name, image in self._images.items()
        }

    @property
    def _tables(self) -> dict[str, pd.DataFrame]:
        """Those that have claims, by the name of their figure."""
        tables = {}
        if "course" in self.claims.courses:
            tables["robustness-courses"] = self.claims.courses
        if self.claims.effects is not None:
            tables["robustness-effects"] = self.claims.effects
        return tables

    @property
    def _drawings(self) -> dict[str, figures.Drawing]:
        drawings: dict[str, figures.Drawing] = {
            name: partial(_claims, table) for name, table in self._tables.items()
        }
        if len(self.levels) > 1:
            drawings["robustness-tree"] = partial(_tree, self.levels)
        return drawings

    @cached_property
    def _images(self) -> dict[str, bytes]:
        return {name: figures.rendered(draw, "png") for name, draw in self._drawings.items()}


def _clear(table: pd.DataFrame) -> pd.DataFrame:
    claims = checks.as_effects(tally(table))
    return selection.strongest(claims[claims["verdict"] != wording.UNCLEAR], "effect")


def _findings(table: pd.DataFrame) -> Iterator[Finding]:
    keys, column = (["topic", "term"], "verdict") if "term" in table else (["topic"], "course")
    by_claim = table.groupby(keys)
    for claim in _clear(table).itertuples():
        rows = by_claim.get_group(tuple(getattr(claim, key) for key in keys))
        is_matched = rows["matched_topics"].map(bool)
        differing = rows[is_matched & (rows[column] != claim.verdict)]
        sentences = [f"It {outcome(claim)}."]
        for verdict, names in differing.groupby(differing[column].fillna("unknown"))["fit"]:
            sentences.append(f"It is “{verdict}” with {listed(names)}.")
        if not is_matched.all():
            sentences.append(
                f"The topic has no counterpart with {listed(rows['fit'][~is_matched])}."
            )
        term = getattr(claim, "term", None)
        text = " ".join(sentences)
        standing = claim.verdict, claim.robust, claim.why_not_robust
        yield Finding(claim.topic, claim.label, term, *standing, text)


def _claims(table: pd.DataFrame, in_a_column: bool) -> Figure:
    width, height = checks.claims_size(len(checks.shown_claims(table)[0]), table["fit"].nunique())
    figure = Figure((style.COLUMN_INCHES, 0.8 * height + 1) if in_a_column else (width, height))
    checks.robustness(table, ax=figure.add_subplot())
    return figure


def _tree(levels: list[Fit], in_a_column: bool) -> Figure:
    """A column would leave each topic one word, so in print it takes two."""
    width, height = checks.tree_size(levels)
    figure = Figure((2 * style.COLUMN_INCHES if in_a_column else width, height))
    checks.topic_tree(levels, ax=figure.add_subplot())
    return figure
