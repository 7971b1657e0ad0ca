"""What is asked of a fit, and the answers, which the page, the tables and the terminal share."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyrotopics import formulas
from pyrotopics.analysis.diagnosis import Finding
from pyrotopics.analysis.estimates.clusters import MIN_CLUSTERS, ClusterWarning, cluster_codes
from pyrotopics.analysis.estimates.contrasts import Contrast, Estimator
from pyrotopics.analysis.estimates.estimate import Estimate, judged
from pyrotopics.analysis.estimates.groups import group_rows
from pyrotopics.checks import check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.messages import some, warn
from pyrotopics.plot.selection import has_trends
from pyrotopics.reporting.findings import findings

if TYPE_CHECKING:
    from pyrotopics.result import Fit

MAX_GROUPS = 500


@dataclass(frozen=True)
class Questions:
    """The arguments of `report` that decide what is estimated."""

    prob: float = 0.9
    cluster: Hashable | None = None
    by: Hashable | None = None
    effects: str | None = None

    def check(self, corpus: Corpus) -> None:
        """Refuse what no fit of this corpus could answer."""
        check_positive("prob", self.prob, below=1)
        groups = [] if self.by is None else list(group_rows(corpus, self.by).values())
        if self.by is not None and not 2 <= len(groups) <= MAX_GROUPS:
            raise ValueError(
                f"A report compares 2 to {MAX_GROUPS} groups, and by={self.by!r} makes "
                f"{len(groups):,}. Choose another column."
            )
        parts = {"the corpus": [np.arange(len(corpus))]} if has_trends(corpus) else {}
        parts |= {f"at least one group of {self.by!r}": groups} if groups else {}
        if self.effects is not None:
            parts["the documents with the formula's values"] = [_usable_rows(self.effects, corpus)]
        if self.cluster is None:
            return
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the estimates give it again
            codes = cluster_codes(corpus, self.cluster)
        for name, rows in parts.items():
            period = corpus.period_index * (name == "the corpus" or rows is groups)
            if not any(_has_clusters(codes[own], period[own]) for own in rows):
                raise ValueError(
                    f"With cluster={self.cluster!r} there are too few clusters in {name}. An "
                    f"interval needs {MIN_CLUSTERS}, and two in one period. Choose smaller units."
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


class Study:
    """A fit with its answers. A table that does not apply is None.

    Attributes:
        shares: each topic's mean share. That of a topic which `extend` left empty is zero.
        prevalence, trends, lifespans: of all documents. `trends` is ranked; see `findings`.
        group_shares: each group's mean share of each topic, in a first column "group".
        group_prevalence, group_trends, effects: as `Fit` gives them.
        cautions: the warnings that came with these tables.
    """

    def __init__(self, result: "Fit", questions: Questions | None = None) -> None:
        self.result, self.questions = result, questions or Questions()
        self.questions.check(result.corpus)
        self.shares = result.doc_topics().mean().to_numpy()
        self.is_over_time = has_trends(result.corpus)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self._answer(result, self.questions)
        distinct = {str(warning.message): warning.category for warning in caught}
        for message, category in distinct.items():
            warn(message, category)
        self.cautions = _cautions(distinct)

    def _answer(self, result: "Fit", asked: Questions) -> None:
        self.prevalence = self.trends = self.lifespans = self.effects = None
        self.group_shares = self.group_prevalence = self.group_trends = None
        prob, cluster, by = asked.prob, asked.cluster, asked.by
        if self.is_over_time:
            self.prevalence = result.prevalence(prob, cluster=cluster)
            trends = result.trends(prob=prob, cluster=cluster)
            self.trends = findings(trends, self.prevalence, added_topics(result))
            self.lifespans = result.lifespans(prob)
        if by is not None:
            self.group_shares = _group_shares(result, asked)
        if by is not None and self.is_over_time:
            self.group_prevalence = result.prevalence(prob, by, cluster=cluster)
            self.group_trends = result.trends(prob=prob, by=by, cluster=cluster)
        if asked.effects is not None:
            self.effects = result.effects(asked.effects, cluster=cluster, prob=prob)


def added_topics(result: "Fit") -> list[int]:
    """The topics that `extend` added, and those that they were combined into."""
    number = sum(record["topics"] for record in result.settings.get("extensions", []))
    fitted = np.arange(result._fitted.num_topics - number, result._fitted.num_topics)
    return (fitted if result._groups is None else result._groups[fitted]).tolist()


def _group_shares(result: "Fit", asked: Questions) -> pd.DataFrame:
    estimator = Estimator(result._posterior, result.corpus, asked.prob, cluster=asked.cluster)
    groups, contrasts = estimator.prevalence.by(asked.by), []
    for shares in groups.values():
        periods = np.flatnonzero(shares.sizes)
        contrasts.append(Contrast(shares, periods, [shares.sizes[periods] / shares.sizes.sum()]))
    table = judged(Estimate.joined(estimator.all_of(contrasts)), "share", asked.prob)
    sizes = [shares.sizes.sum() for shares in groups.values()]
    columns = {
        "group": [group for group in groups for _ in result.labels],
        "topic": table["topic"],
        "label": result.labels * len(groups),
        "num_documents": np.repeat(sizes, result.num_topics),
    }
    shares = table[["share", "lower", "upper", "rerun_lower", "rerun_upper"]].clip(0, 1)
    return pd.DataFrame(columns).join(shares)


def _cautions(caught: dict[str, type[Warning]]) -> list[Finding]:
    clustered = [message for message, category in caught.items() if category is ClusterWarning]
    advice = "Write the report again with that option before you publish."
    return [Finding("dependent documents", message, advice) for message in clustered[:1]] + [
        Finding("estimates", message, "")
        for message, category in caught.items()
        if category is UserWarning
    ]
