"""A fit's answers, which the page, the tables, the figures and the terminal share."""

import warnings
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.diagnosis import Finding
from pyrotopics.analysis.estimates.groups import MISSING
from pyrotopics.analysis.estimates.weights import document_weights
from pyrotopics.messages import EstimateWarning
from pyrotopics.study.questions import Questions, has_trends

if TYPE_CHECKING:
    import xarray as xr

    from pyrotopics.result import Fit

# The tables of a `Study` that have intervals.
ESTIMATES = (
    *("trends", "prevalence", "lifespans", "last_change", "word_changes", "emerging"),
    *("flows", "correlations", "correlation_trends"),
    *("groups", "group_prevalence", "group_trends", "word_differences", "effects"),
)

_MAX_PAIR_PERIODS = 500_000  # periods times pairs of topics, for the tables that need them all
_TOO_MANY = (
    "With so many topics and periods, merges, branches and the trends of correlations are left "
    "out. The methods of Fit with those names still give them."
)
_WORDS = 20
_DOCUMENTS = 10
_NO_DRAWS = (KeyError, ValueError)  # a model of one's own may give the mean alone


def filled_periods(result: "Fit") -> list[str]:
    """The labels of the periods that hold documents."""
    periods = result.corpus.periods
    return periods.loc[periods["num_documents"] > 0, "label"].tolist()


def is_cited(flows: pd.DataFrame) -> bool:
    """Whether a table of `Fit.flows` rests on citations, and not on words."""
    return bool((flows["links"] == "citations").all())


class Study:
    """A fit with its answers, each of which is computed once, when it is first needed.

    A table is that of the method of `Fit` with the same name, or None if it does not apply.
    """

    def __init__(self, result: "Fit", questions: Questions | None = None) -> None:
        self.result = result
        self.questions = questions or Questions()
        self.is_over_time = has_trends(result.corpus)
        self._has_room = len(filled_periods(result)) * result.num_topics**2 <= _MAX_PAIR_PERIODS
        self.has_reruns = bool(result.settings.get("reruns"))

    @cached_property
    def diagnosis(self) -> list[Finding]:
        return self.result.diagnose()

    @cached_property
    def notes(self) -> list[str]:
        """What the estimates had to leave out, or could not judge."""
        notes = [note for table in self.estimates for note in table.attrs.get("notes", [])]
        return list(dict.fromkeys(notes if self._has_room else [*notes, _TOO_MANY]))

    @property
    def estimates(self) -> list[pd.DataFrame]:
        """The tables that have intervals."""
        return [table for name in ESTIMATES if (table := getattr(self, name)) is not None]

    # Topics

    @cached_property
    def shares(self) -> np.ndarray:
        """Each topic's mean share. That of a topic which `extend` left empty is zero."""
        weights = document_weights(self.result.corpus, self.questions.weight, notes=[])
        return weights @ self.result.doc_topics().to_numpy() / weights.sum()

    @cached_property
    def topics(self) -> pd.DataFrame:
        """Each topic's label, share, ten words and stability."""
        words = self.top_words.query("rank <= 10").groupby("topic")["word"].agg(", ".join)
        table = pd.DataFrame({"label": self.result.labels, "share": self.shares})
        table["words"] = words
        if self.result.details.has_stability:
            table["stability"] = self.result.stability()
        return table.reset_index(names="topic")

    @cached_property
    def topic_quality(self) -> pd.DataFrame:
        return self._in_use(self.result.topic_quality())

    @cached_property
    def top_words(self) -> pd.DataFrame:
        return self._in_use(self.result.top_words(_WORDS))

    @cached_property
    def top_documents(self) -> pd.DataFrame:
        topics = np.flatnonzero(self.shares).tolist()
        tables = {topic: self.result.top_documents(topic, n=_DOCUMENTS) for topic in topics}
        return pd.concat(tables, names=["topic"]).reset_index("topic")

    # Change over time

    @cached_property
    def prevalence(self) -> pd.DataFrame | None:
        return self._over_time(self.result.prevalence)

    @cached_property
    def trends(self) -> pd.DataFrame | None:
        return self._over_time(self.result.trends)

    @cached_property
    def lifespans(self) -> pd.DataFrame | None:
        return self._over_time(self.result.lifespans)

    @cached_property
    def words_by_period(self) -> pd.DataFrame | None:
        return self.result.words_by_period(_WORDS) if self.is_over_time else None

    @cached_property
    def word_changes(self) -> pd.DataFrame | None:
        return self._over_time(self.result.word_changes)

    @cached_property
    def last_change(self) -> pd.DataFrame | None:
        """The table of `Fit.shift` between the last two periods that hold documents."""
        if not self.is_over_time:
            return None
        before, last = np.unique(self.result.corpus.period_index)[-2:].tolist()
        at = self.result.corpus.timeline.labels[last]
        return self._ask(self.result.shift, at, window=last - before)

    @cached_property
    def emerging(self) -> pd.DataFrame | None:
        return self._over_time(self.result.emerging)

    @cached_property
    def pioneers(self) -> pd.DataFrame | None:
        """Each topic's pioneers by each `rank` that the corpus allows."""
        has = {
            "ahead": len(filled_periods(self.result)) > 2,
            "cited": len(self.result.corpus.links),
        }
        tables = {r: self.result.pioneers(n=_DOCUMENTS, rank=r) for r in has if has[r]}
        return pd.concat(tables, names=["rank"]).reset_index("rank") if tables else None

    # Lineage and correlations

    @cached_property
    def flows(self) -> pd.DataFrame | None:
        """Within a single period there are flows only by citations."""
        if not (self.is_over_time or len(self.result.corpus.links)):
            return None
        return self._ask(self.result.flows, links=None if self.is_over_time else "citations")

    @cached_property
    def merges(self) -> pd.DataFrame | None:
        return self._over_time(self.result.merges) if self._has_room else None

    @cached_property
    def branches(self) -> pd.DataFrame | None:
        return self._over_time(self.result.branches) if self._has_room else None

    @cached_property
    def is_cited(self) -> bool:
        return self.flows is not None and is_cited(self.flows)

    @cached_property
    def citations(self) -> pd.DataFrame | None:
        """The table of `Fit.flow_links`, if the flows rest on citations."""
        return self.result.flow_links("citations") if self.is_cited else None

    @cached_property
    def lineage(self) -> pd.DataFrame | None:
        """The attention that is above chance, if it was learned from citations."""
        return self.result.lineage(1) if self.result.details.num_citations_used else None

    @cached_property
    def correlations(self) -> pd.DataFrame | None:
        return self._ask(self.result.correlations) if self.result.num_topics > 2 else None

    @cached_property
    def correlation_trends(self) -> pd.DataFrame | None:
        has_pairs = self.correlations is not None and self._has_room
        return self._over_time(self.result.correlations, of="trends") if has_pairs else None

    # Groups and effects

    @cached_property
    def groups(self) -> pd.DataFrame | None:
        """The table of `Fit.group_shares`."""
        by = self.questions.by
        return None if by is None else self._ask(self.result.group_shares, by)

    @cached_property
    def group_prevalence(self) -> pd.DataFrame | None:
        by = self.questions.by
        return None if by is None else self._over_time(self.result.prevalence, by=by)

    @cached_property
    def group_trends(self) -> pd.DataFrame | None:
        by = self.questions.by
        return None if by is None else self._over_time(self.result.trends, by=by)

    @cached_property
    def compared_groups(self) -> list[Hashable]:
        """The two largest groups that have a name."""
        if self.groups is None:
            return []
        sizes = self.groups.groupby("group", sort=False)["num_documents"].first()
        return sizes.drop(MISSING, errors="ignore").nlargest(2).index.tolist()

    @cached_property
    def word_differences(self) -> pd.DataFrame | None:
        """Between the `compared_groups`, whose names are `first_group` and `second_group`."""
        if len(groups := self.compared_groups) < 2:
            return None
        table = self._ask(self.result.word_differences, self.questions.by, *groups)
        return table.assign(first_group=groups[0], second_group=groups[1])

    @cached_property
    def effects(self) -> pd.DataFrame | None:
        formula = self.questions.effects
        return None if formula is None else self._ask(self.result.effects, formula)

    # Confusability

    @cached_property
    def confusability(self) -> "xr.Dataset":
        """B's mean, lower and upper. The bounds are NaN if the fit has no draws of it."""
        mean = self.result.confusability()
        try:
            return self.result.confusability(self.questions.prob)
        except _NO_DRAWS:
            return mean.to_dataset(name="mean").assign(lower=mean * np.nan, upper=mean * np.nan)

    @cached_property
    def confusability_changes(self) -> pd.DataFrame | None:
        """The largest come first. It is None if the draws are too few to judge."""
        try:
            changes = self.result.confusability_changes(self.questions.prob)
        except _NO_DRAWS:
            return None
        return changes.sort_values("change", key=abs, ascending=False)

    def _over_time(self, call: Callable[..., pd.DataFrame], **more: Any) -> pd.DataFrame | None:
        return self._ask(call, **more) if self.is_over_time else None

    def _ask(self, call: Callable[..., pd.DataFrame], *arguments: Any, **more: Any) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=EstimateWarning):  # see `notes`
            asked = self.questions
            return call(
                *arguments, prob=asked.prob, weight=asked.weight, cluster=asked.cluster, **more
            )

    def _in_use(self, table: pd.DataFrame) -> pd.DataFrame:
        """Without the empty topics, whose words and documents mean nothing."""
        return table[self.shares[table["topic"]] > 0]
