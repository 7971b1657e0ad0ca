"""How well a fit predicts held-out documents, and how readable its topics are."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.analysis.new_documents.fold_in import FoldIn
from pyrotopics.analysis.topics.words import top_columns
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import row_sums, sum_by, thinned
from pyrotopics.distributions import BagOfWords
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.prior import SharePrior

_COHERENCE_WORDS = 10
_DIVERSITY_WORDS = 25
_MAX_CITING_DOCUMENTS = 2000


@dataclass(frozen=True)
class Prediction:
    """The log probability and the number of each document's scored tokens."""

    log_prob: np.ndarray
    tokens: np.ndarray

    @property
    def perplexity(self) -> float:
        return float(np.exp(-self.per_token))

    @property
    def per_token(self) -> float:
        return float(self.log_prob.sum(dtype=float) / self.tokens.sum())

    @property
    def relative_error(self) -> float:
        """The standard error of the perplexity, as a fraction of it, from sampling documents."""
        residuals = self.log_prob - self.per_token * self.tokens
        return float(np.sqrt(residuals @ residuals) / self.tokens.sum())


def predict(documents: FoldIn, seen: sp.csr_matrix, scored: sp.csr_matrix) -> Prediction:
    """Infer each document's shares from its `seen` words, and score its `scored` words."""
    shares = documents.shares(seen)

    @cache
    def shares_on(device: torch.device) -> Tensor:
        return ops.send(shares, device)

    def score(_: SharePrior, batch: Batch, topics: Tensor) -> Tensor:
        theta = shares_on(topics.device).index_select(0, batch.indices)
        return BagOfWords(theta, topics, batch.lengths, batch.period).token_log_prob(batch.words)

    log_prob = documents.map_batches(score, scored)
    return Prediction(log_prob, row_sums(scored))


def complete(documents: FoldIn, counts: sp.csr_matrix) -> Prediction:
    """Document completion: a random half of each document's tokens predicts the other half."""
    seen = thinned(counts, 0.5, np.random.default_rng(0))
    scored = counts - seen
    if not scored.nnz:
        raise ValueError("These documents have too few words of the fit's vocabulary to score.")
    return predict(documents, seen, scored)


def _filled_topics(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """The topics of the periods that have documents."""
    topics = posterior.topics
    return topics if len(topics) == 1 else topics[np.unique(corpus.period_index)]


def npmi_by_topic(posterior: Posterior, corpus: Corpus, held_out: sp.csr_matrix) -> np.ndarray:
    """The mean NPMI of pairs of top words, by documents of both sets. An unseen pair scores -1."""
    top = top_columns(_filled_topics(posterior, corpus), _COHERENCE_WORDS)
    words, top = np.unique(np.sort(top), return_inverse=True)
    occurs = sp.vstack([counts[:, words] > 0 for counts in (corpus.counts, held_out)]).tocsc()
    first, second = np.triu_indices(top.shape[-1], 1)

    @cache  # a topic has the same top words in many periods
    def mean_npmi(columns: tuple[int, ...]) -> float:
        chosen = occurs[:, list(columns)].astype(float)
        joint = (chosen.T @ chosen).toarray() / occurs.shape[0]
        both, each = joint[first, second], joint.diagonal()
        with np.errstate(divide="ignore", invalid="ignore"):
            value = np.log(both / (each[first] * each[second])) / -np.log(both)
        return float(np.select([both == 0, both == 1], [-1, 1], value).mean())

    return np.apply_along_axis(lambda columns: mean_npmi(tuple(columns)), -1, top).mean(0)


def diversity_by_topic(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """Each topic's part of the share of distinct top words: a word in m topics counts 1 / m."""
    top = top_columns(_filled_topics(posterior, corpus), _DIVERSITY_WORDS)
    return np.mean([(1 / np.bincount(words.ravel())[words]).mean(1) for words in top], axis=0)


def citation_auc(new: FoldIn, counts: sp.csr_matrix, links: np.ndarray) -> float | None:
    """How often a held-out document's real reference outranks another, earlier, fitted document."""
    posterior, corpus = new.posterior, new.corpus
    links = links[new.period[links[:, 0]] > corpus.period_index[links[:, 1]]]
    if not len(links):
        return None
    citing = np.unique(links[:, 0])
    citing = citing[:: -(-len(citing) // _MAX_CITING_DOCUMENTS)]
    shares = new.take(citing).shares(counts[citing])

    order = np.argsort(corpus.period_index, kind="stable")
    position, period = order.argsort(), corpus.period_index[order]
    mass = sum_by(corpus.period_index, len(corpus.timeline)) @ posterior.shares
    starts = np.searchsorted(period, np.arange(1, len(mass)))
    paper_shares = np.split(posterior.shares[order] / mass[period].clip(min=1e-30), starts)
    assert posterior.attention is not None
    attention, ranks = posterior.attention.weights, []
    for row, theta in zip(citing, shares, strict=True):
        now = new.period[row]
        sources = np.zeros((now, len(theta)))
        by_lag = np.tensordot(theta, attention[now], 1)[:now]
        sources[now - len(by_lag) :] = by_lag[::-1]
        chance = np.concatenate([paper_shares[t] @ sources[t] for t in range(now)])
        for cited in chance[position[links[links[:, 0] == row, 1]]]:
            ranks.append(((chance < cited).mean() + (chance <= cited).mean()) / 2)
    return float(np.mean(ranks))


def evaluate(
    posterior: Posterior, shown: Posterior, corpus: Corpus, held_out: Corpus
) -> dict[str, float]:
    """`shown` has the topics as they are reported, in which some may have been combined."""
    if not isinstance(held_out, Corpus):
        raise TypeError("evaluate takes a pt.Corpus, such as the second half of corpus.split().")
    new = corpus.conform(held_out)
    counts, documents = new.counts, FoldIn.for_scoring(posterior, corpus, new)
    completion = complete(documents, counts)
    elbo = documents.map_batches(lambda prior, *rest: prior.elbo(*rest), counts)
    unknown = float(new.unknown_tokens.sum())
    figures = {
        "perplexity": completion.perplexity,
        "perplexity_se": completion.perplexity * completion.relative_error,
        "npmi": float(npmi_by_topic(shown, corpus, counts).mean()),
        "diversity": float(diversity_by_topic(shown, corpus).mean()),
        "same_words_perplexity": predict(documents, counts, counts).perplexity,
        "elbo_perplexity": Prediction(elbo, row_sums(counts)).perplexity,
        "unknown_token_share": unknown / (unknown + float(counts.sum())),
    }
    if posterior.attention is not None:
        links = held_out.links_to(corpus)
        links[:, 0] = np.searchsorted(new.source, links[:, 0])  # a text's first passage
        auc = citation_auc(documents, counts, links)
        figures |= {} if auc is None else {"citation_auc": auc}
    return figures
