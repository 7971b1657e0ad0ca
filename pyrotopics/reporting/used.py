"""The values that a fit really used, where its settings left them open."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

import pyrotopics as pt
from pyrotopics.sensitivity.choices import is_built_in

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
    """A model of one's own may mean something else by the same names."""
    return result.details.learned if is_built_in(result.settings) else {}


def model_settings(result: "Fit") -> dict[str, Any]:
    """All settings. In a built-in model, one that was None is filled in or else left out."""
    given, details = result.settings["settings"], result.details
    if not is_built_in(result.settings):
        return given
    filled: dict[str, Any] = {n: f"{value:.3g} (learned)" for n, value in learned(result).items()}
    filled |= {"embedding_size": details.embedding_size, "window": details.window}
    if details.embedding_size:
        filled["embeddings"] = "learned from the corpus"
    if details.window is not None:
        filled["citations"] = bool(details.num_citations_used)
    if details.time_weight is not None:
        filled["time_weight"] = f"{details.time_weight:.3g}"
    values = {name: filled.get(name) if value is None else value for name, value in given.items()}
    return {name: value for name, value in values.items() if value is not None}


def device(settings: dict[str, Any]) -> str:
    """Such as "the CPU", "a GPU (cuda:0)" or "the CPU (reruns on cuda:0)"."""
    name = settings["device"]
    return name.replace("cpu", "the CPU", 1) if name.startswith("cpu") else f"a GPU ({name})"
