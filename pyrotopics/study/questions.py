"""What is asked of a fit, checked before any fitting."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyrotopics import formulas
from pyrotopics.analysis.estimates.groups import group_rows
from pyrotopics.analysis.estimates.units import MIN_CLUSTERS, distinct_texts, named_clusters
from pyrotopics.analysis.estimates.weights import document_weights
from pyrotopics.checks import check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.messages import option, some

MAX_GROUPS = 500


@dataclass(frozen=True)
class Questions:
    """The arguments of `report` that decide what is estimated."""

    prob: float = 0.9
    cluster: Hashable | None = None
    by: Hashable | None = None
    effects: str | None = None
    weight: Hashable = "documents"

    def __post_init__(self) -> None:
        check_positive("prob", self.prob, below=1)

    def check(self, corpus: Corpus) -> None:
        """Refuse what no fit of this corpus could answer."""
        document_weights(corpus, self.weight, notes=[])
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
            is_by_period = name == "the corpus" or rows is groups
            period = corpus.period_index if is_by_period else np.zeros(len(corpus), int)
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
