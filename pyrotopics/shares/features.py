"""What a model knows of a document besides its words and its period."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pyrotopics import formulas
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.building.conforming import Conformed
from pyrotopics.corpus.time.times import Times
from pyrotopics.messages import counted, some, warn
from pyrotopics.parts import Part
from pyrotopics.shares.vector_clusters import VectorClusters, memberships

MAX_FEATURES = 500  # of covariates

_HALF_UNIT = np.array([0, 15 * 86_400, 182 * 86_400])  # seconds in a day's time, a month, a year
_MARGIN = 0.005


@dataclass(frozen=True)
class Features(Part):
    """How a document gets the covariates and the memberships that enter the prior of its shares.

    Attributes:
        formula: that of the covariates, if there are any.
        num_fitted: how many documents the fit had before any were added.
        clusters: those of the document vectors, if there are any.
        mean, sd: of each feature in the fitted documents, (P,).
    """

    formula: str | None
    num_fitted: int
    clusters: VectorClusters | None
    mean: np.ndarray
    sd: np.ndarray

    def of(self, new: Conformed, corpus: Corpus) -> np.ndarray:
        """The features of new documents, where `corpus` is the fit's, (documents, P)."""
        parts, period = [], new.periods(corpus.timeline)
        if self.formula is not None:
            metadata = (
                pd.DataFrame(index=range(len(period))) if new.metadata is None else new.metadata
            )
            labels = pd.Categorical.from_codes(period, corpus.timeline.labels)
            parts.append(self.covariates(formulas.variables(metadata, labels, new.dates), corpus))
        if self.clusters is not None:
            coordinates = self.clusters.coordinates(new.vectors_like(corpus), period)
            parts.append(memberships(coordinates, self.clusters.centres))
        return self.standardised(np.hstack(parts))

    def covariates(self, frame: pd.DataFrame, corpus: Corpus) -> np.ndarray:
        """The terms of the formula for the documents in `frame`."""
        assert self.formula is not None
        fitted = formulas.corpus_variables(corpus).head(self.num_fitted)
        return _covariates(formulas.Design(self.formula, fitted), frame)

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """The first features, on the scale of the fit. One that is not known is average."""
        size = values.shape[1]
        return np.nan_to_num((values - self.mean[:size]) / self.sd[:size]).astype(np.float32)

    def state(self) -> dict[str, Any]:
        return vars(self) | {"clusters": self.clusters and vars(self.clusters)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(
            **state | {"clusters": state["clusters"] and VectorClusters(**state["clusters"])}
        )


class CorpusFeatures(NamedTuple):
    """The features of the documents that are fitted.

    Attributes:
        recipe: what the fit keeps, so that new documents can get theirs.
        values: each with mean zero and variance one, (documents, P).
        coordinates: the documents' smoothed vectors, if there are any.
    """

    recipe: Features
    values: np.ndarray
    coordinates: np.ndarray | None


def features_of(corpus: Corpus, covariates: str | None, num_topics: int) -> CorpusFeatures | None:
    """The features of a corpus, or None."""
    if covariates is None and corpus.document_vectors is None:
        return None
    parts, clusters, coordinates = [], None, None
    if covariates is not None:
        frame = formulas.corpus_variables(corpus)
        parts.append(_covariates(formulas.Design(covariates, frame), frame))
    if corpus.document_vectors is not None:
        clusters = VectorClusters.of(corpus, num_topics)
        coordinates = clusters.coordinates(corpus.document_vectors, corpus.period_index)
        parts.append(memberships(coordinates, clusters.centres))
    values = np.hstack(parts, dtype=np.float64)
    mean, scale = np.nanmean(values, 0), np.nanstd(values, 0).clip(min=1e-6)
    recipe = Features(covariates, len(corpus), clusters, mean, scale)
    return CorpusFeatures(recipe, recipe.standardised(values), coordinates)


def _covariates(design: formulas.Design, frame: pd.DataFrame) -> np.ndarray:
    """The terms that vary, with NaN for a document that has a missing or a new value."""
    is_used = np.ptp(design.matrix, axis=0) > 0
    if not 0 < is_used.sum() <= MAX_FEATURES:
        raise ValueError(
            f"covariates={design.formula!r} has {is_used.sum():,} terms that differ between "
            f"documents. It needs from 1 to {MAX_FEATURES}."
        )
    values = design.of(frame)[:, is_used]
    if missing := int(np.isnan(values[:, 0]).sum()):
        warn(
            f"A value of {some(design.used, 10)} is missing or new in "
            f"{counted(missing, 'document')}. Their prior is that of an average document."
        )
    return values


def time_range(corpus: Corpus) -> np.ndarray:
    """The seconds that ToT's times 0 and 1 stand for: the ends of the timeline."""
    return corpus.timeline.edges[[0, -1]].astype(np.int64).astype(float)


def scaled_times(times: Times, ends: np.ndarray) -> np.ndarray:
    """The middle of each year, month or day, scaled into (0, 1). NaN where there is none."""
    seconds = times.timestamps.astype(np.int64) + _HALF_UNIT[times.precision]
    scaled = ((seconds - ends[0]) / (ends[1] - ends[0])).clip(_MARGIN, 1 - _MARGIN)
    return np.where(np.isnat(times.timestamps), np.nan, scaled).astype(np.float32)
