"""How well a fit predicts held-out documents, and how readable its topics are."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch

from pyrotopics.analysis.reading import ask, mean_shares
from pyrotopics.analysis.words import sum_by, top_columns
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.conforming import Conformed
from pyrotopics.corpus.matrices import row_sums
from pyrotopics.distributions import BagOfWords
from pyrotopics.inference.posterior import Posterior

_COHERENCE_WORDS = 10
_DIVERSITY_WORDS = 25
_MOST_CITING_DOCUMENTS = 2000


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


def predict(
    posterior: Posterior,
    corpus: Corpus,
    seen: sp.csr_matrix,
    scored: sp.csr_matrix,
    period: np.ndarray,
) -> Prediction:
    """Infer each document's shares from its `seen` words, and score its `scored` words."""
    shares = torch.from_numpy(ask(mean_shares, posterior, corpus, seen, period))
    log_prob = ask(
        lambda _, batch, topics: BagOfWords(
            shares[batch.indices], topics, batch.lengths, batch.period
        ).token_log_prob(batch.words),
        posterior,
        corpus,
        scored,
        period,
    )
    return Prediction(log_prob, row_sums(scored))


def complete(
    posterior: Posterior, corpus: Corpus, counts: sp.csr_matrix, period: np.ndarray
) -> Prediction:
    """Document completion: a random half of each document's tokens predicts the other half."""
    seen = counts.copy()
    seen.data = np.random.default_rng(0).binomial(seen.data, 0.5).astype(seen.dtype)
    scored = counts - seen
    seen.eliminate_zeros()
    if not scored.nnz:
        raise ValueError("These documents have too few words of the fit's vocabulary to score.")
    return predict(posterior, corpus, seen, scored, period)


def _filled_topics(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """The topics of the periods that have documents."""
    topics = posterior.topics
    return topics if len(topics) == 1 else topics[np.unique(corpus.period_index)]


def npmi_by_topic(posterior: Posterior, corpus: Corpus, held_out: sp.csr_matrix) -> np.ndarray:
    """The mean NPMI of pairs of top words, by documents of both sets. An unseen pair scores -1."""
    top = top_columns(_filled_topics(posterior, corpus), _COHERENCE_WORDS)
    words, top = np.unique(top, return_inverse=True)
    occurs = sp.vstack([counts[:, words] > 0 for counts in (corpus.counts, held_out)]).tocsc()
    first, second = np.triu_indices(top.shape[-1], 1)

    def mean_npmi(columns: np.ndarray) -> float:
        chosen = occurs[:, columns].astype(float)
        joint = (chosen.T @ chosen).toarray() / occurs.shape[0]
        both, each = joint[first, second], joint.diagonal()
        with np.errstate(divide="ignore", invalid="ignore"):
            value = np.log(both / (each[first] * each[second])) / -np.log(both)
        return float(np.select([both == 0, both == 1], [-1, 1], value).mean())

    return np.apply_along_axis(mean_npmi, -1, top).mean(0)


def diversity_by_topic(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """Each topic's part of the share of distinct top words: a word in m topics counts 1 / m."""
    top = top_columns(_filled_topics(posterior, corpus), _DIVERSITY_WORDS)
    return np.mean([(1 / np.bincount(words.ravel())[words]).mean(1) for words in top], axis=0)


def citation_auc(
    posterior: Posterior, corpus: Corpus, new: Conformed, links: np.ndarray
) -> float | None:
    """How often a held-out document's real reference outranks another, earlier, fitted document."""
    links = links[new.period_index[links[:, 0]] > corpus.period_index[links[:, 1]]]
    if not len(links):
        return None
    citing = np.unique(links[:, 0])
    citing = citing[:: -(-len(citing) // _MOST_CITING_DOCUMENTS)]
    shares = ask(mean_shares, posterior, corpus, new.counts[citing], new.period_index[citing])

    order = np.argsort(corpus.period_index, kind="stable")
    position, period = order.argsort(), corpus.period_index[order]
    mass = sum_by(corpus.period_index, len(corpus.timeline)) @ posterior.shares
    starts = np.searchsorted(period, np.arange(1, len(mass)))
    paper_shares = np.split(posterior.shares[order] / mass[period], starts)
    attention, ranks = posterior.estimates["attention"].values, []
    for row, theta in zip(citing, shares, strict=True):
        now = new.period_index[row]
        sources = np.tensordot(theta, attention[now], 1)
        chance = np.concatenate([paper_shares[t] @ sources[t] for t in range(now)])
        for cited in chance[position[links[links[:, 0] == row, 1]]]:
            ranks.append(((chance < cited).mean() + (chance <= cited).mean()) / 2)
    return float(np.mean(ranks))


def evaluate(posterior: Posterior, corpus: Corpus, held_out: Corpus) -> dict[str, float]:
    if not isinstance(held_out, Corpus):
        raise TypeError("evaluate takes a pt.Corpus, such as the second half of corpus.split().")
    new = corpus.conform(held_out)
    counts, period = new.counts, new.period_index
    completion = complete(posterior, corpus, counts, period)
    elbo = ask(lambda prior, *rest: prior.elbo(*rest), posterior, corpus, counts, period)
    unknown = float(new.unknown_tokens.sum())
    figures = {
        "perplexity": completion.perplexity,
        "perplexity_se": completion.perplexity * completion.relative_error,
        "npmi": float(npmi_by_topic(posterior, corpus, counts).mean()),
        "diversity": float(diversity_by_topic(posterior, corpus).mean()),
        "same_words_perplexity": predict(posterior, corpus, counts, counts, period).perplexity,
        "elbo_perplexity": Prediction(elbo, row_sums(counts)).perplexity,
        "unknown_token_share": unknown / (unknown + float(counts.sum())),
    }
    if "attention" in posterior.estimates:
        auc = citation_auc(posterior, corpus, new, held_out.links_to(corpus))
        figures |= {} if auc is None else {"citation_auc": auc}
    return figures
