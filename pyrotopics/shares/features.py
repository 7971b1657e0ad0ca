"""What a model knows of a document besides its words and its period."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.building.conforming import Conformed
from pyrotopics.corpus.time.times import Times
from pyrotopics.formulas import Design, corpus_variables, variables
from pyrotopics.parts import Part, Variable
from pyrotopics.shares.covariates import Covariates, RefusedCovariates, covariates_from
from pyrotopics.shares.vector_clusters import VectorClusters, know_more_than_words

_HALF_UNIT = np.array([0, 15 * 86_400, 182 * 86_400])  # seconds in a day's time, a month, a year
_MARGIN = 0.005
# On 70 years of coded speeches, leading vectors bring both the trends and their signs nearer to
# those of the codes. On 11 years of headlines they help the first and harm the second.
_ERA = np.timedelta64(20 * 365, "D")


@dataclass(frozen=True)
class Features(Part):
    """How a document gets the covariates and the memberships that enter the prior of its shares.

    It is fitted once, and then replayed for the fit's own documents and for new ones.

    Attributes:
        clusters: those of the document vectors, if there are any.
        mean, sd: of each feature in the fitted documents, (P,). The covariates come first.
    """

    covariates: Covariates | RefusedCovariates | None
    clusters: VectorClusters | None
    mean: np.ndarray
    sd: np.ndarray

    @property
    def formula(self) -> str | None:
        return None if self.covariates is None else self.covariates.formula

    @property
    def vectors_lead(self) -> bool:
        """Whether the features are log memberships, whose coefficients are the identity matrix."""
        return self.clusters is not None and self.clusters.lead

    def of(self, new: Conformed, corpus: Corpus) -> np.ndarray:
        """The features of new documents, where `corpus` is the fit's, (documents, P)."""
        parts, period = [], new.periods(corpus.timeline)
        if self.covariates is not None:
            metadata = (
                pd.DataFrame(index=range(len(period))) if new.metadata is None else new.metadata
            )
            labels = pd.Categorical.from_codes(period, corpus.timeline.labels)
            parts.append(self.covariates.of_new(variables(metadata, labels, new.dates)))
        if self.clusters is not None:
            coordinates = self.clusters.coordinates(new.vectors_like(corpus), period)
            parts.append(self.clusters.features(coordinates))
        return self.standardised(np.hstack(parts))

    def of_fitted(self, corpus: Corpus, rows: np.ndarray) -> np.ndarray:
        """The features that these of the fit's documents had when they entered it."""
        parts = [] if self.covariates is None else [self.covariates.of_fitted(rows)]
        if self.clusters is not None:
            assert corpus.document_vectors is not None
            vectors, period = corpus.document_vectors[rows], corpus.period_index[rows]
            coordinates = self.clusters.coordinates(vectors, period)
            parts.append(self.clusters.features(coordinates))
        return self.standardised(np.hstack(parts))

    def fitted_covariates(self) -> np.ndarray | None:
        """The standardised covariates of all the fit's documents, if it can give any."""
        if not isinstance(self.covariates, Covariates):
            return None
        return self.standardised(self.covariates.of_fitted(slice(None)))

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """The first features, on the scale of the fit. One that is not known is average."""
        size = values.shape[1]
        return np.nan_to_num((values - self.mean[:size]) / self.sd[:size]).astype(np.float32)

    def with_documents(self, rows: np.ndarray) -> Self:
        return replace(self, covariates=self.covariates and self.covariates.with_documents(rows))

    def extended(self, corpus: Corpus, rows: np.ndarray) -> Self:
        """The same part for `corpus`, of which these last rows are new."""
        if self.covariates is None:
            return self
        added = corpus_variables(corpus).iloc[rows]
        return replace(self, covariates=self.covariates.extended(added))

    def mapped(self, function: Callable[[Variable, np.ndarray], np.ndarray]) -> Self:
        return self  # nothing in it follows the topics

    def state(self) -> dict[str, Any]:
        return vars(self) | {
            "covariates": self.covariates and self.covariates.state(),
            "clusters": self.clusters and vars(self.clusters),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        covariates = state["covariates"] and covariates_from(state["covariates"])
        clusters = state["clusters"] and VectorClusters(**state["clusters"])
        return cls(covariates, clusters, state["mean"], state["sd"])


class CorpusFeatures(NamedTuple):
    """The features of the documents that are fitted.

    Attributes:
        recipe: what the fit keeps, so that new documents can get theirs.
        values: (documents, P). Unless vectors lead, each has mean zero and variance one.
        coordinates: the documents' smoothed vectors, if there are any.
    """

    recipe: Features
    values: np.ndarray
    coordinates: np.ndarray | None


def features_of(
    corpus: Corpus, formula: str | Design | None, num_topics: int, may_lead: bool = False
) -> CorpusFeatures | None:
    """The features of a corpus, or None. A formula is fitted to it, unless it is a design.

    Words follow an era's way of speaking, so a prior that is learned from them lets topics split
    by era. In a corpus that spans decades, good vectors therefore lead, if they `may_lead`.
    """
    if formula is None and corpus.document_vectors is None:
        return None
    parts, covariates, clusters, coordinates = [], None, None, None
    if formula is not None:
        frame = corpus_variables(corpus)
        design = Design(formula, frame) if isinstance(formula, str) else formula
        covariates = Covariates.fitted(design, frame)
        parts.append(covariates.of_new(covariates.columns))
    if corpus.document_vectors is not None:
        clusters = VectorClusters.of(corpus, num_topics)
        coordinates = clusters.coordinates(corpus.document_vectors, corpus.period_index)
        if may_lead and formula is None and _spans_eras(corpus):
            clusters = replace(clusters, lead=know_more_than_words(coordinates, corpus, num_topics))
        parts.append(clusters.features(coordinates))
    values = np.hstack(parts, dtype=np.float64)
    if clusters is not None and clusters.lead:
        recipe = Features(None, clusters, np.zeros(num_topics), np.ones(num_topics))
    else:
        recipe = Features(covariates, clusters, *moments(values))
    return CorpusFeatures(recipe, recipe.standardised(values), coordinates)


def _spans_eras(corpus: Corpus) -> bool:
    if corpus.dates is None:
        return False
    seconds = corpus.dates.timestamps.astype("datetime64[s]").astype(np.int64)
    first, last = np.quantile(seconds, [0.01, 0.99])  # a stray date makes no era
    return bool(np.timedelta64(int(last - first), "s") >= _ERA)


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each feature, where it is known."""
    return np.nanmean(values, 0), np.nanstd(values, 0).clip(min=1e-6)


def time_range(corpus: Corpus) -> np.ndarray:
    """The seconds that ToT's times 0 and 1 stand for: the ends of the timeline."""
    return corpus.timeline.edges[[0, -1]].astype(np.int64).astype(float)


def scaled_times(times: Times, ends: np.ndarray) -> np.ndarray:
    """The middle of each year, month or day, scaled into (0, 1). NaN where there is none."""
    seconds = times.timestamps.astype(np.int64) + _HALF_UNIT[times.precision]
    scaled = ((seconds - ends[0]) / (ends[1] - ends[0])).clip(_MARGIN, 1 - _MARGIN)
    return np.where(np.isnat(times.timestamps), np.nan, scaled).astype(np.float32)
