"""What is asked of a fit, and the answers, which the page, the tables and the terminal share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrotopics import formulas
from pyrotopics.analysis.diagnosis import Finding
from pyrotopics.analysis.estimates.groups import group_rows
from pyrotopics.analysis.estimates.units import MIN_CLUSTERS, distinct_texts, named_clusters
from pyrotopics.checks import check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.messages import option, some

if TYPE_CHECKING:
    import xarray as xr

    from pyrotopics.result import Fit

MAX_GROUPS = 500

_WORDS = 20
_DOCUMENTS = 10
_NO_DRAWS = (KeyError, ValueError)  # a model of one's own may give the mean alone


@dataclass(frozen=True)
class Questions:
    """The arguments of `report` that decide what is estimated."""

    prob: float = 0.9
    cluster: Hashable | None = None
    by: Hashable | None = None
    effects: str | None = None

    def __post_init__(self) -> None:
        check_positive("prob", self.prob, below=1)

    def check(self, corpus: Corpus) -> None:
        """Refuse what no fit of this corpus could answer."""
        groups = [] if self.by is None else list(group_rows(corpus, self.by).values())
        if self.by is not None and not 2 <= len(groups) <= MAX_GROUPS:
            raise ValueError(
                f"A report compares 2 to {MAX_GROUPS} groups, and {option('by', self.by)} makes "
                f"{len(groups):,}. Choose another column."
            )
        parts = {"the corpus": [np.arange(len(corpus))]} if has_trends(corpus) else {}
        parts |= {f"at least one group of {self.by!r}": groups} if groups else {}
        if self.effects is not None:
            parts["the documents with the formula's values"] = [_usable_rows(self.effects, corpus)]
        if self.cluster is None or self.cluster is False:
            return
        codes = named_clusters(corpus, self.cluster, distinct_texts(corpus)).codes
        for name, rows in parts.items():
            period = corpus.period_index * (name == "the corpus" or rows is groups)
            if not any(_has_clusters(codes[own], period[own]) for own in rows):
                raise ValueError(
                    f"With {option('cluster', self.cluster)} there are too few clusters in {name}. "
                    f"An interval needs {MIN_CLUSTERS}, and two in one period. Use smaller units."
                )


def _has_clusters(codes: np.ndarray, period: np.ndarray) -> bool:
    return len(set(codes)) >= MIN_CLUSTERS and pd.Series(codes).groupby(period).nunique().max() > 1


def _usable_rows(formula: str, corpus: Corpus) -> np.ndarray:
    """The documents that a formula can use, or an error if it has no term to estimate."""
    design = formulas.Design(formula, formulas.corpus_variables(corpus))
    terms = [place for place, term in enumerate(design.terms) if term != "Intercept"]
    if not terms:
        raise ValueError("The formula has no term. Name a column, as in 'party + time'.")
    scaled = design.matrix / np.linalg.norm(design.matrix, axis=0).clip(min=1e-300)
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    span = vectors[:, values > 1e-14 * values[-1]]
    if span.shape[1] >= len(scaled):
        raise ValueError(f"{formula!r} has as many terms as there are documents. Use fewer.")
    if (np.square(span[terms]).sum(1) < 1 - 1e-6).all():
        raise ValueError(
            "These terms are constant or collinear, so the data cannot tell them apart: "
            f"{some([design.terms[place] for place in terms], 8)}. Change the formula."
        )
    return design.rows


def has_trends(corpus: Corpus) -> bool:
    """Whether several periods hold documents."""
    return len(np.unique(corpus.period_index)) > 1


def filled_periods(result: "Fit") -> list[str]:
    """The labels of the periods that hold documents."""
    periods = result.corpus.periods
    return periods.loc[periods["num_documents"] > 0, "label"].tolist()


class Study:
    """A fit with its answers, each of which is computed once, when it is first needed.

    A table is that of the method of `Fit` with the same name, or None if it does not apply.
    """

    def __init__(self, result: "Fit", questions: Questions | None = None) -> None:
        self.result, self.questions = result, questions or Questions()
        self.is_over_time = has_trends(result.corpus)
        self._options: dict[str, Any] = {
            "prob": self.questions.prob,
            "cluster": self.questions.cluster,
        }

    @cached_property
    def diagnosis(self) -> list[Finding]:
        return self.result.diagnose()

    # Topics

    @cached_property
    def shares(self) -> np.ndarray:
        """Each topic's mean share. That of a topic which `extend` left empty is zero."""
        return self.result.doc_topics().mean().to_numpy()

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

    # Groups and effects

    @cached_property
    def groups(self) -> pd.DataFrame | None:
        """The table of `Fit.group_shares`."""
        by = self.questions.by
        return None if by is None else self.result.group_shares(by, **self._options)

    @cached_property
    def group_prevalence(self) -> pd.DataFrame | None:
        by = self.questions.by
        return None if by is None else self._over_time(self.result.prevalence, by=by)

    @cached_property
    def group_trends(self) -> pd.DataFrame | None:
        by = self.questions.by
        return None if by is None else self._over_time(self.result.trends, by=by)

    @cached_property
    def effects(self) -> pd.DataFrame | None:
        formula = self.questions.effects
        return None if formula is None else self.result.effects(formula, **self._options)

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
        return call(**self._options, **more) if self.is_over_time else None

    def _in_use(self, table: pd.DataFrame) -> pd.DataFrame:
        """Without the empty topics, whose words and documents mean nothing."""
        return table[self.shares[table["topic"]] > 0]
