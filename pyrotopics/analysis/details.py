"""What a fit really used and learned, where its settings left that open."""

from dataclasses import dataclass

import numpy as np

from pyrotopics.analysis.new_documents.fold_in import uses_vectors
from pyrotopics.corpus import Corpus
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.posterior import Posterior

_LEARNED = ("alpha", "alpha_scale", "eta", "topic_variance", "trend_variance", "share_variance")


@dataclass(frozen=True)
class Details:
    """What a methods paragraph must say beside `Fit.settings`. None marks what a model lacks.

    Attributes:
        learned: the mean estimate of each setting that was left to the fit, such as "alpha".
        keywords: each named topic's keywords, without those that the vocabulary lacks.
        covariates: the formula of the covariates in the prior of the shares.
        uses_vectors: whether that prior depends on document vectors.
        time_weight: the power of ToT's density of times.
        anchoring: the weight of the penalty that keeps words in their topics.
        embedding_size: the length of the words' embeddings.
        window: the number of earlier periods that a topic attends to.
        num_citations_used: the citations from which the attention was learned.
        has_confusability, has_stability: whether the methods of those names have an answer.
        added_topics: the topics that `extend` added, or that these were combined into.
        num_empty_topics: how many of the added topics no document uses.
        num_parts: for each topic, the number of fitted topics that it combines.
        names: the labels that were given to topics, by number.
    """

    learned: dict[str, float]
    keywords: dict[str, list[str]]
    covariates: str | None
    uses_vectors: bool
    time_weight: float | None
    anchoring: float
    embedding_size: int | None
    window: int | None
    num_citations_used: int
    has_confusability: bool
    has_stability: bool
    added_topics: list[int]
    num_empty_topics: int
    num_parts: list[int]
    names: dict[int, str]


def details(
    posterior: Posterior,
    corpus: Corpus,
    provenance: Provenance,
    topic_map: np.ndarray | None,
    names: dict[int, str],
) -> Details:
    """`posterior` has the topics as they were fitted, and `topic_map` combines them."""
    estimates, size = posterior.estimates, posterior.num_topics
    topic_map = np.arange(size) if topic_map is None else topic_map
    first_added = size - sum(record["topics"] for record in provenance.extensions or [])
    embeddings = estimates.get("word_embeddings")
    window = estimates.sizes.get("lag", len(corpus.timeline) - 1)
    return Details(
        learned=_learned(posterior, corpus, provenance, first_added),
        keywords=_keywords(posterior, corpus),
        covariates=estimates["covariates"].item() if "covariates" in estimates else None,
        uses_vectors=uses_vectors(posterior),
        time_weight=float(estimates["time_weight"]) if "time_weight" in estimates else None,
        anchoring=float(estimates.get("anchoring", 0)),
        embedding_size=None if embeddings is None else embeddings.shape[-1],
        window=window if "attention" in estimates else None,
        num_citations_used=int(estimates.get("num_citations_used", 0)),
        has_confusability="confusability" in estimates,
        has_stability="stability" in estimates,
        added_topics=topic_map[first_added:].tolist(),
        num_empty_topics=int((~posterior.shares[:, first_added:].any(0)).sum()),
        num_parts=np.bincount(topic_map).tolist(),
        names=dict(names),
    )


def _learned(
    posterior: Posterior, corpus: Corpus, provenance: Provenance, num_topics: int
) -> dict[str, float]:
    """Means over the topics and the periods that were fitted, without those of `extend`."""
    added = sum(record["documents"] for record in provenance.extensions or [])
    fitted = np.unique(corpus.period_index[: len(corpus) - added])
    estimates = posterior.estimates.isel(
        period=fitted, topic=slice(num_topics), missing_dims="ignore"
    )
    found = {**posterior.draws.data_vars, **estimates.data_vars}
    if "covariance" in estimates:
        found["share_variance"] = estimates["covariance"].values.diagonal()
    names = [name for name in _LEARNED if provenance.settings.get(name, 0) is None]
    return {name: float(found[name].mean()) for name in names if name in found}


def _keywords(posterior: Posterior, corpus: Corpus) -> dict[str, list[str]]:
    estimates, vocabulary = posterior.estimates, corpus.vocabulary
    if "keyword_label" not in estimates:
        return {}
    rows = zip(estimates["keyword_label"].values, estimates["keyword_counts"].values, strict=True)
    named = {str(name): [vocabulary[word] for word in np.flatnonzero(row)] for name, row in rows}
    return {name: words for name, words in named.items() if name and words}
