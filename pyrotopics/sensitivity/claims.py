"""A fit's courses and effects, beside those of their counterparts in other fits."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyrotopics.messages import EstimateWarning, counted
from pyrotopics.result import Fit
from pyrotopics.sensitivity.matching import JointShares, word_overlaps

_OF_TRENDS = [
    *("change", "lower", "upper", "verdict", "rerun_lower", "rerun_upper", "robust", "course"),
    *("course_robust", "course_change", "course_lower", "course_upper"),
    *("reversal", "reversal_lower", "reversal_upper", "start", "end", "cluster"),
    *("why_not_robust", "course_why_not_robust"),
]


@dataclass(frozen=True)
class Claims:
    """The tables of `robustness`.

    Attributes:
        courses: a row for each topic and fit. Without several periods it has only the matches.
        effects: a row for each topic, term and fit, if a formula was given.
    """

    courses: pd.DataFrame
    effects: pd.DataFrame | None

    @classmethod
    def of(cls, fits: Iterable[tuple[str, Fit]], formula: str | None, **options: Any) -> Self:
        """The first of the named fits is asked before the next is taken, which may be slow.

        `options` go to `Fit.trends` and `Fit.effects`.
        """
        named = iter(fits)
        name, first = next(named)
        asked = _Questions(len(np.unique(first.corpus.period_index)) > 1, formula, options)
        parts = [asked.beside(first, name, first)]
        records = {name: _record(first)}
        for name, other in named:
            with warnings.catch_warnings(action="ignore", category=EstimateWarning):  # said once
                parts.append(asked.beside(first, name, other))
            records[name] = _record(other)

        courses = _joined([part[0] for part in parts], ["topic"])
        if asked.has_trends:
            courses["same_verdict"] = _as_in_first(courses, "verdict", ["topic"])
            courses["same_course"] = _as_in_first(courses, "course", ["topic"])
        courses.attrs = {"fits": records}
        if formula is None:
            return cls(courses, None)

        effects = _joined([part[1] for part in parts], ["topic", "term"])
        effects["same_verdict"] = _as_in_first(effects, "verdict", ["topic", "term"])
        if asked.has_trends:
            keys = ["topic", "fit"]
            effects = effects.merge(courses[[*keys, "course", "same_course"]], "left", keys)
        effects.attrs = {"fits": records}
        return cls(courses, effects)


def tally(table: pd.DataFrame) -> pd.DataFrame:
    """The first fit's rows of a table of `robustness`, and how each claim fared in the others.

    `num_fits` counts the other fits, `num_same` those in which the claim holds, and `num_unmatched`
    those in which its topic has no counterpart.
    """
    if "term" in table:
        keys, column = ["topic", "term"], "same_verdict"
    else:
        keys, column = ["topic"], "same_course"
    is_first = table["fit"] == table["fit"].iloc[0]
    is_same = table[column].astype("boolean")
    counts = {
        "num_fits": ~is_first,
        "num_same": ~is_first & is_same.fillna(False).astype(bool),
        "num_unmatched": ~is_first & is_same.isna(),
    }
    totals = table[keys].assign(**counts).groupby(keys).sum()
    return table[is_first].join(totals, keys)


def outcome(claim: Any) -> str:
    """For a row of `tally`, such as "holds in 7 of 7 other fits"."""
    return f"holds in {claim.num_same} of {counted(claim.num_fits, 'other fit')}"


@dataclass(frozen=True)
class _Questions:
    has_trends: bool
    formula: str | None
    options: dict[str, Any]

    def beside(self, first: Fit, name: str, other: Fit) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The courses and the effects of what stands for each of `first`'s topics in `other`."""
        matches = _matches(first, name, other)
        trends, effects = [], []
        for summed, numbers in _with_sums(other, matches["matched_topics"].tolist()):
            places = pd.DataFrame({"topic": list(numbers), "place": list(numbers.values())})
            if self.has_trends:
                table = summed.trends(**self.options)
                trends.append(_at(places, table[["topic", *_OF_TRENDS]]))
            if self.formula is not None:
                table = summed.effects(self.formula, **self.options)
                effects.append(_at(places, table.drop(columns="label")))

        courses = matches.merge(pd.concat(trends), "left", "topic") if trends else matches
        if not effects:
            return courses, pd.DataFrame()
        terms = matches.merge(table[["term"]].drop_duplicates(), "cross")
        return courses, terms.merge(pd.concat(effects), "left", ["topic", "term"])


def _at(places: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Another fit's rows, under the numbers of the topics that they stand for."""
    rows = table.rename(columns={"topic": "place"})
    return places.astype(int).merge(rows, on="place").drop(columns="place")


def _matches(first: Fit, name: str, other: Fit) -> pd.DataFrame:
    topics = np.arange(first.num_topics)
    if other is first:
        sets: list[tuple[int, ...]] = [(topic,) for topic in topics.tolist()]
        nearest, similarity = topics, np.ones(len(topics))
    else:
        found = JointShares.of(first, other).counterparts()
        sets = [counterpart.topics for counterpart in found]
        nearest = np.array([counterpart.nearest for counterpart in found])
        similarity = np.array([counterpart.similarity for counterpart in found])
    return pd.DataFrame(
        {
            "topic": topics,
            "label": first.labels,
            "fit": name,
            "matched_topics": sets,
            "similarity": similarity,
            "matched_topic": nearest,
            "matched_label": np.array(other.labels, object)[nearest],
            "overlap": word_overlaps(first, other)[topics, nearest],
        }
    )


def _with_sums(fit: Fit, sets: list[tuple[int, ...]]) -> Iterable[tuple[Fit, dict[int, int]]]:
    """Versions of a fit in which each of these sets is one topic, with their numbers there.

    Sets that share a topic need different versions.
    """
    yield fit, {place: topics[0] for place, topics in enumerate(sets) if len(topics) == 1}
    waiting = [topics for topics in dict.fromkeys(sets) if len(topics) > 1]
    while waiting:
        names: dict[tuple[int, ...], str] = {}
        for topics in waiting:
            if not any(set(topics) & set(taken) for taken in names):
                names[topics] = f"the sum of {topics}"
        waiting = [topics for topics in waiting if topics not in names]
        summed = fit.combine({name: topics for topics, name in names.items()})
        numbers = {name: number for number, name in summed.details.names.items()}
        yield summed, {place: numbers[names[s]] for place, s in enumerate(sets) if s in names}


def _joined(tables: list[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    """One claim after another, each with its fits in their order."""
    table = pd.concat([table.reset_index(drop=True) for table in tables], ignore_index=True)
    for name in table.columns.intersection(["robust", "course_robust"]):
        table[name] = table[name].eq(True)
    claims = [pd.factorize(table[key])[0] for key in reversed(keys)]
    return table.iloc[np.lexsort(claims)].reset_index(drop=True)


def _as_in_first(table: pd.DataFrame, column: str, keys: list[str]) -> pd.Series:
    """Whether each value is that of the first fit. It is missing where either is."""
    values = table[column]
    original = values.where(table["fit"] == table["fit"].iloc[0])
    original = original.groupby([table[key] for key in keys]).transform("first")
    return (values == original).astype("boolean").where(values.notna() & original.notna())


def _record(fit: Fit) -> dict[str, object]:
    settings = fit.settings
    return {
        "model": settings["description"],
        "method": settings["method"],
        "seed": settings["seed"],
        "device": settings["device"],
        "num_documents": len(fit.corpus),
        "num_words": len(fit.corpus.vocabulary),
        "seconds": round(settings["seconds"], 1),
    }
