"""What a model knows of a document besides its words and its period."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import xarray as xr

from pyrotopics import formulas
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.time.times import Times
from pyrotopics.messages import counted, some, warn
from pyrotopics.shares.vector_clusters import VectorClusters, memberships

MAX_FEATURES = 500  # of covariates

_HALF_UNIT = np.array([0, 15 * 86_400, 182 * 86_400])  # seconds in a day's time, a month, a year
_MARGIN = 0.005


@dataclass(frozen=True)
class Features:
    """The covariates and the memberships of the vectors, in the prior of each document's shares.

    Attributes:
        values: each with mean zero and variance one, (documents, P).
        constants: what the fit keeps, so that new documents can get theirs.
        coordinates: the documents' smoothed vectors, if there are any.
    """

    values: np.ndarray
    constants: xr.Dataset
    coordinates: np.ndarray | None


_latest: WeakKeyDictionary[Corpus, tuple[int, VectorClusters, np.ndarray]] = WeakKeyDictionary()


def features_of(corpus: Corpus, covariates: str | None, num_topics: int) -> Features | None:
    """The features of a corpus, or None. Its vectors are clustered once for all chains."""
    if covariates is None and corpus.document_vectors is None:
        return None
    parts, constants, coordinates = [], xr.Dataset({"num_fitted": len(corpus)}), None
    if covariates is not None:
        frame = formulas.corpus_variables(corpus)
        parts.append(_covariates(formulas.Design(covariates, frame), frame))
        constants["covariates"] = np.array(covariates)
    if corpus.document_vectors is not None:
        if _latest.get(corpus, [None])[0] != num_topics:
            clusters = VectorClusters.of(corpus, num_topics)
            placed = clusters.coordinates(corpus.document_vectors, corpus.period_index)
            _latest[corpus] = num_topics, clusters, placed
        _, clusters, coordinates = _latest[corpus]
        parts.append(memberships(coordinates, clusters.centres))
        constants.update(clusters.to_dataset())
    values = np.hstack(parts, dtype=np.float64)
    mean, scale = np.nanmean(values, 0), np.nanstd(values, 0).clip(min=1e-6)
    constants.update({"feature_mean": ("feature", mean), "feature_sd": ("feature", scale)})
    return Features(standardised(values, constants), constants, coordinates)


def standardised(values: np.ndarray, constants: xr.Dataset) -> np.ndarray:
    """Features on the scale of the fit. One that is not known is average."""
    mean, scale = (
        constants[name].values[: values.shape[1]] for name in ("feature_mean", "feature_sd")
    )
    return np.nan_to_num((values - mean) / scale).astype(np.float32)


def covariates_like(corpus: Corpus, constants: xr.Dataset, frame: pd.DataFrame) -> np.ndarray:
    """The terms of a fit's formula for the documents in `frame`."""
    formula = str(constants["covariates"].item())
    formulas.check_safe(formula)
    fitted = formulas.corpus_variables(corpus).head(int(constants["num_fitted"]))
    return _covariates(formulas.Design(formula, fitted), frame)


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
