"""The `covariates` of earlier formats.

Format 2 kept only their formula, and fitted it to the metadata at each use. Formats 2 and 3 read
formulas by the first version of the rules.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.archive import Tree
from pyrotopics.corpus import Corpus
from pyrotopics.formulas import Design, corpus_variables
from pyrotopics.formulas.columns import Kind, kind_of
from pyrotopics.inference.job import Job
from pyrotopics.shares.covariates import Covariates, RefusedCovariates
from pyrotopics.shares.features import features_of, moments


def store_the_design(fit: Tree) -> None:
    """The terms must have the means and the spreads that were saved, or they are refused."""
    if (features := fit["posterior"]["features"]) is None:
        return
    formula, num_fitted = features.pop("formula"), features.pop("num_fitted")
    features["covariates"] = None
    if formula is None:
        return
    corpus, clusters = Corpus.from_state(fit["corpus"]), features["clusters"]
    size = len(features["mean"]) - (len(clusters["centres"]) if clusters else 0)
    try:
        design = _first_design(str(formula), corpus, num_fitted)
        covariates = Covariates.fitted(design, corpus_variables(corpus))
        mean, sd = moments(covariates.of_fitted(slice(num_fitted)))
        if len(mean) != size or not _is_plain(design, fit):
            _check_same(mean, sd, features["mean"][:size], features["sd"][:size])
    except (TypeError, ValueError) as error:
        features["covariates"] = RefusedCovariates(str(formula), str(error)).state()
    else:
        features["covariates"] = covariates.state()


def keep_first_rules(fit: Tree) -> None:
    """A formula goes on to mean what it did when it was fitted."""
    covariates = (fit["posterior"]["features"] or {}).get("covariates") or {}
    if "design" in covariates:
        covariates["design"]["rules"] = 1


def with_design_of_format(job: Job, version: int) -> Job:
    """The job with the features that the coefficients in a checkpoint of this format belong to."""
    model: Any = job.model
    if getattr(model, "covariates", None) is None:
        return job
    if version < 3:
        design = _first_design(model.covariates, job.corpus, len(job.corpus))
    else:
        design = Design(model.covariates, corpus_variables(job.corpus), rules=1)
    features = features_of(job.corpus, design, model.num_topics)
    return replace(job, model=model.with_features(job.corpus, features))


def _first_design(formula: str, corpus: Corpus, num_fitted: int) -> Design:
    """Nothing was centred, all but numbers were categories, and all years were equally long."""
    has_dates = corpus.dates is not None and corpus.dates.values().dtype.kind == "M"

    def kind(column: pd.Series) -> Kind:
        if column.name == "time" and has_dates:
            return {"type": "mean years"}
        is_number = pd.api.types.is_numeric_dtype(column.infer_objects())
        return kind_of(column if is_number else column.astype("category"))

    table = corpus_variables(corpus).head(num_fitted)
    return Design(formula, table, as_written=True, kind=kind, rules=1)


def _is_plain(design: Design, fit: Tree) -> bool:
    """Whether the terms are the columns themselves, which no filling of gaps has changed.

    `extend` could change the order of the categories.
    """
    has_call = re.search(r"[\w`]\s*\(|\{", re.sub(r"\bC\(\w+\)", "", design.formula))
    return not has_call and not fit["provenance"].get("extensions")


def _check_same(mean: np.ndarray, sd: np.ndarray, old_mean: np.ndarray, old_sd: np.ndarray) -> None:
    tolerance = 1e-5 * old_sd + 1e-7 * np.abs(old_mean)
    if (
        len(mean) != len(old_mean)
        or not (np.abs([mean - old_mean, sd - old_sd]) <= tolerance).all()
    ):
        raise ValueError(
            "They no longer give the terms that were fitted: either the metadata was changed "
            "afterwards, or the release that saved the fit misread the formula."
        )
