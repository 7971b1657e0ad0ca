"""What a fit really used and learned, where its settings left that open."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrotopics.corpus import Corpus
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.shares.dirichlet import DirichletShares
from pyrotopics.shares.logistic_normal import LogisticNormalShares

_LEARNED = ("alpha", "alpha_scale", "eta", "topic_variance", "trend_variance", "share_variance")


@dataclass(frozen=True)
class Details:
    """What a methods paragraph must say beside `Fit.settings`. None marks what a model lacks.

    Attributes:
        learned: the mean estimate of each setting that was left to the fit, such as "alpha".
        keywords: each named topic's keywords, without those that the vocabulary lacks.
        covariates: the formula of the covariates in the prior of the shares.
        uses_vectors: whether that prior depends on document vectors.
        vectors_lead: whether they alone set it, so that alpha was not learned.
        time_weight: the power of ToT's density of times.
        anchoring: the weight of the penalty that keeps words in their topics.
        embedding_size: the length of the words' embeddings.
        window: the number of earlier periods that a topic attends to.
        num_citations_used: the citations from which the attention was learned.
        attention_power: below one if a reward on its entropy tempered the attention.
        has_confusability, has_stability: whether the methods of those names have an answer.
        confusability_is_understated: whether B is from SVI's guide, without any exact draws.
        added_topics: the topics that `extend` added, or that these were combined into.
        num_empty_topics: how many of the added topics no document uses.
        num_parts: for each topic, the number of fitted topics that it combines.
        names: the labels that were given to topics, by number.
    """

    learned: dict[str, float]
    keywords: dict[str, list[str]]
    covariates: str | None
    uses_vectors: bool
    vectors_lead: bool
    time_weight: float | None
    anchoring: float
    embedding_size: int | None
    window: int | None
    num_citations_used: int
    attention_power: float
    has_confusability: bool
    confusability_is_understated: bool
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
    prior, size = posterior.prior.state(), posterior.num_topics
    topic_map = np.arange(size) if topic_map is None else topic_map
    first_added = size - sum(record["topics"] for record in provenance.extensions or [])
    embeddings, features, attention = posterior.embeddings, posterior.features, posterior.attention
    return Details(
        learned=_learned(posterior, corpus, provenance, first_added),
        keywords=_keywords(posterior, corpus),
        covariates=None if features is None else features.formula,
        uses_vectors=posterior.uses_vectors,
        vectors_lead=features is not None and features.vectors_lead,
        time_weight=None if posterior.time_range is None else float(prior["time_weight"]),
        anchoring=posterior.hyperparameters.anchoring or 0.0,
        embedding_size=None if embeddings is None else embeddings.words.shape[-1],
        window=None if attention is None else attention.window,
        num_citations_used=0 if attention is None else attention.num_citations,
        attention_power=1.0 if attention is None else attention.power,
        has_confusability=posterior.confusability is not None,
        confusability_is_understated=posterior.confusability is not None and not posterior.stats,
        has_stability=posterior.stability is not None,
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
    scalars = {name: v for name, v in vars(posterior.hyperparameters).items() if v is not None}
    found: dict[Any, Any] = {**posterior.draws.data_vars, **scalars}
    vectors_lead = posterior.features is not None and posterior.features.vectors_lead
    if isinstance(posterior.prior, DirichletShares) and not vectors_lead:
        found["alpha"] = posterior.prior.alpha.numpy()[fitted, :num_topics]
    if isinstance(posterior.prior, LogisticNormalShares):
        found["share_variance"] = posterior.prior.covariance.numpy().diagonal()[:num_topics]
    names = [name for name in _LEARNED if provenance.settings.get(name, 0) is None]
    return {name: float(np.mean(found[name])) for name in names if name in found}


def _keywords(posterior: Posterior, corpus: Corpus) -> dict[str, list[str]]:
    keywords, vocabulary = posterior.keywords, corpus.vocabulary
    if keywords is None:
        return {}
    rows = zip(keywords.names, keywords.counts, strict=True)
    named = {str(name): [vocabulary[word] for word in np.flatnonzero(row)] for name, row in rows}
    return {name: words for name, words in named.items() if name and words}
