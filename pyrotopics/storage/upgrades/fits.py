"""The steps that upgrade a saved fit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyrotopics.analysis.topics.words import LABEL_CANDIDATES, are_forms_of_one_word, label_of
from pyrotopics.archive import Tree
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.building.records import COPY
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.posterior.attention import Attention
from pyrotopics.posterior.posterior import FAMILIES


def add_what_format_1_lacks(fit: Tree) -> None:
    """It had no reruns, combined topics or vectors, and the first rules for cutting texts."""
    fit["posterior"]["reruns"] = fit["groups"] = fit["corpus"]["document_vectors"] = None
    fit["corpus"]["preprocessing"]["rules"] = 1


def keep_first_labels(fit: Tree) -> None:
    """A topic without a name was labelled by its three most relevant words, in whatever forms."""
    _keep_labels(fit, lambda *_: False)


def keep_labels_with_phrases(fit: Tree) -> None:
    """A label could repeat a word inside a phrase, as in "sentiment, sentiment_analysis"."""
    if any("_" in word for word in Corpus.from_state(fit["corpus"]).vocabulary):
        _keep_labels(fit, are_forms_of_one_word)


def _keep_labels(fit: Tree, repeats: Callable[[str, str], bool]) -> None:
    corpus, posterior = Corpus.from_state(fit["corpus"]), fit["posterior"]
    by_period = sum_by(corpus.period_index, len(corpus.timeline), corpus.lengths.astype(float))
    tokens = by_period @ posterior["shares"] + 1e-20
    seen = np.flatnonzero(corpus.counts.getnnz(0))
    topics = np.broadcast_to(posterior["topics"], (*tokens.shape, len(corpus.vocabulary)))
    counts = np.einsum("tk,tkv->kv", tokens, topics)
    if (groups := fit.get("groups")) is not None:
        counts = sum_by(groups, groups.max() + 1) @ counts
    topics = (counts / counts.sum(1, keepdims=True))[:, seen].clip(min=1e-38)
    relevance = np.log(topics) - 0.4 * np.log(counts.sum(1) @ topics)
    for topic, best in enumerate(seen[np.argsort(-relevance, kind="stable")[:, :LABEL_CANDIDATES]]):
        words = (corpus.vocabulary[word] for word in best)
        fit["labels"].setdefault(str(topic), label_of(words, repeats))


def remember_dropped_copies(fit: Tree) -> None:
    """Only the reasons for its drops show that a corpus was read with `drop_copies`."""
    corpus = fit["corpus"]
    corpus["preprocessing"]["drop_copies"] = bool((corpus["dropped"]["reason"] == COPY).any())


def split_estimates(fit: Tree) -> None:
    """Format 2 kept all that now has a part of its own in one table of estimates."""
    posterior, num_periods = fit["posterior"], len(fit["corpus"]["timeline"]["labels"])
    estimates = posterior.pop("estimates")

    def take(name: str) -> Any:
        return estimates.pop(name)["values"] if name in estimates else None

    def scalar(name: str) -> float | None:
        return None if (values := take(name)) is None else values.item()

    family = FAMILIES[posterior["family"]]
    prior = posterior["prior"] = {n: take(n) for n in family.variables if n in estimates}
    prior[family.location] = np.broadcast_to(
        prior[family.location], (num_periods, posterior["shares"].shape[1])
    )
    scalars = ["eta", "topic_variance", "trend_variance", "anchoring"]
    scalars = [name for name in scalars if name in estimates and not estimates[name]["dims"]]
    posterior["hyperparameters"] = {"eta": None} | {name: scalar(name) for name in scalars}
    posterior |= dict.fromkeys(["embeddings", "features", "keywords", "attention"])
    if "word_embeddings" in estimates:
        posterior["embeddings"] = {
            "words": take("word_embeddings"),
            "num_missing": scalar("words_without_vector"),
            "future_topics": take("future_topic_embeddings"),
        }
    if "feature_mean" in estimates:
        names = [str(name) for name in estimates if name.startswith("vector_")]
        posterior["features"] = {
            "formula": scalar("covariates"),
            "num_fitted": scalar("num_fitted"),
            "clusters": {name.removeprefix("vector_"): take(name) for name in names} or None,
            "mean": take("feature_mean"),
            "sd": take("feature_sd"),
        }
    if "keyword_label" in estimates:
        posterior["keywords"] = {
            "names": take("keyword_label"),
            "is_supported": take("keyword_support"),
            "counts": take("keyword_counts"),
        }
    citations = int(scalar("num_citations_used") or 0)
    if attention := estimates.pop("attention", None):
        kind = Attention if "lag" in attention["dims"] else Attention.from_periods
        posterior["attention"] = kind(attention["values"], citations).state()
    posterior |= {"stability": take("stability"), "is_averaged": take("averaged")}
    posterior |= {"time_range": take("time_range"), "extras": estimates}
