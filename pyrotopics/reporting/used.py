"""The values that a fit really used, where its settings left them open."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

import pyrotopics as pt

if TYPE_CHECKING:
    from pyrotopics.result import Fit

MODELS = {
    "LDA": "latent Dirichlet allocation (LDA; Blei, Ng and Jordan, 2003)",
    "UTM": "the Unmarkovized Time Model (UTM; Haley, Hall and Rodgers)",
    "CUTM": "the Correlated Unmarkovized Time Model (CUTM; Haley, Hall and Rodgers)",
    "ToT": "Topics over Time (ToT; Wang and McCallum, 2006)",
    "DTM": "the dynamic topic model (DTM; Blei and Lafferty, 2006)",
    "ETM": "the embedded topic model (ETM; Dieng, Ruiz and Blei, 2020)",
    "DETM": "the dynamic embedded topic model (D-ETM; Dieng, Ruiz and Blei, 2019)",
    "DSNTM": "the dynamic structured neural topic model (DSNTM; Miyamoto et al., 2023)",
}

# For each setting that is learned if it is None, how a sentence gives its estimate.
MEANINGS = {
    "alpha": "the concentration of the shares (alpha, {:.3g} on average)",
    "alpha_scale": "the scale of alpha's prior ({:.3g})",
    "eta": "the concentration of the topics' words (eta, {:.3g})",
    "topic_variance": "the variance of a step of the topics ({:.3g})",
    "trend_variance": "the variance of a step of the trends ({:.3g})",
    "share_variance": "the covariance of a document's logits (mean variance {:.3g})",
}

_TOLD_APART = ("num_topics", "keywords", "covariates", "window", "time_weight")


def is_built_in(settings: dict[str, Any]) -> bool:
    """A model of one's own may bear the name of one of ours, but hardly our settings."""
    if settings["model"] not in MODELS:
        return False
    names, given = (
        {item.name for item in fields(getattr(pt, settings["model"]))},
        settings["settings"],
    )
    return set(given) <= names and ("eta" in given or "separation" in given)


def chosen_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Those that are no default and get no sentence of their own; of a user's model, all."""
    given = settings["settings"]
    if not is_built_in(settings):  # no reader can look up its defaults
        return {name: value for name, value in given.items() if name != "num_topics"}
    defaults = {item.name: item.default for item in fields(getattr(pt, settings["model"]))}
    return {
        name: value
        for name, value in given.items()
        if name not in _TOLD_APART and value is not None and value != defaults[name]
    }


def learned(result: "Fit") -> dict[str, float]:
    """The estimate of each setting that was learned, over the fitted topics and periods."""
    settings, posterior = result.settings, result._fitted
    if not is_built_in(settings):
        return {}
    added = sum(record["documents"] for record in settings.get("extensions", []))
    periods = np.unique(result.corpus.period_index[: len(result.corpus) - added])
    size = settings["settings"]["num_topics"]
    estimates = posterior.estimates.isel(period=periods, topic=slice(size), missing_dims="ignore")
    found: dict[Any, Any] = {**posterior.draws.data_vars, **estimates.data_vars}
    if "covariance" in estimates:
        found["share_variance"] = estimates["covariance"].values.diagonal()
    names = [name for name in MEANINGS if settings["settings"].get(name, 0) is None]
    return {name: float(found[name].mean()) for name in names if name in found}


def keywords(result: "Fit") -> dict[str, list[str]]:
    """Each named topic's keywords, without those that were not in the vocabulary."""
    estimates, vocabulary = result._fitted.estimates, result.corpus.vocabulary
    if "keyword_label" not in estimates:
        return {}
    rows = zip(estimates["keyword_label"].values, estimates["keyword_counts"].values, strict=True)
    named = {str(name): [vocabulary[word] for word in np.flatnonzero(row)] for name, row in rows}
    return {name: words for name, words in named.items() if name and words}


def model_settings(result: "Fit") -> dict[str, Any]:
    """All settings. In a built-in model, one that was None is filled in or else left out."""
    given, estimates = result.settings["settings"], result._fitted.estimates
    if not is_built_in(result.settings):
        return given
    filled: dict[str, Any] = {n: f"{value:.3g} (learned)" for n, value in learned(result).items()}
    if "word_embeddings" in estimates:
        filled["embeddings"] = "learned from the corpus"
        filled["embedding_size"] = estimates["word_embeddings"].shape[-1]
    if "num_citations_used" in estimates:
        filled["citations"] = bool(estimates["num_citations_used"])
    if "time_weight" in estimates:
        filled["time_weight"] = f"{float(estimates['time_weight']):.3g}"
    filled["window"] = estimates.sizes.get("lag")
    values = {name: filled.get(name) if value is None else value for name, value in given.items()}
    return {name: value for name, value in values.items() if value is not None}
