"""The probability of each fitted document's words, given all other documents.

`az.loo` cannot take a document out of the topics by importance sampling, since a rare word owes
most of its probability to that very document. With the topics integrated out, the document's tokens
can be subtracted from the counts instead. Their pull on the other tokens of the same word is then
undone by importance sampling for each word by itself, where the weights are mild.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import logsumexp

from pyrotopics.corpus.matrices import sum_by
from pyrotopics.distributions.correlated_dirichlet import times_own_matrix
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.shares.batch import Batch, Documents
from pyrotopics.shares.dirichlet import DirichletShares
from pyrotopics.shares.prior import SharePrior

_CHUNK = 2**22  # cells times topics
_PARTICLES, _SOURCE_DRAWS = 4096, 32
_JITTER = 1e-3  # nats; under a fixed prior all draws are equal, and ArviZ could fit no tail


def left_out_log_likelihood(
    posterior: Posterior,
    priors: Sequence[SharePrior],
    documents: Documents,
    rows: np.ndarray,
    num_fitted: int,
) -> np.ndarray:
    """log p(tokens | the other documents, prior) for each of `priors`, (priors, documents).

    `documents` are these `rows` of a sampler's fit. Rows from `num_fitted` on were added by
    `extend`, and are not in the counts.
    """
    draws, parts = _count_draws(posterior), []
    for chunk in documents.chunks(_CHUNK // posterior.num_topics):
        batch = documents.batch(chunk, torch.device("cpu"))
        document, topics = _token_topics(posterior, draws, batch, rows[chunk], num_fitted)
        parts.append(_by_prior(posterior.prior, priors, batch, document, topics))
    scores = np.hstack(parts)
    return scores + np.random.default_rng(0).normal(0, _JITTER, scores.shape)


def _by_prior(
    mean: SharePrior,
    priors: Sequence[SharePrior],
    batch: Batch,
    document: np.ndarray,
    topics: torch.Tensor,
) -> np.ndarray:
    """The log probability of each document's tokens under each prior, (priors, documents).

    A particle filter finds it once, under the `mean` prior. Draws of the tokens' sources carry it
    to the others, so that the filter's noise is not taken for the spread of the posterior.
    """
    from pyrotopics.ops.cpu.evidence import log_evidence  # numba is slow to import
    from pyrotopics.ops.cpu.sources import draw_sources, log_joint

    def terms(prior: SharePrior) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(prior, DirichletShares)
        likelihood, mixing = topics, prior.confusability
        if mixing is not None:
            likelihood = times_own_matrix(topics, mixing.mT, batch.period[document])
        alpha = prior.concentration(batch.period, batch.extras.get("features"))
        return likelihood.double().numpy(), alpha.double().numpy()

    offsets, at_mean = np.searchsorted(document, np.arange(len(batch) + 1)), terms(mean)
    level = log_evidence(document, np.ones_like(document), *at_mean, _PARTICLES)
    sources = draw_sources(offsets, *at_mean, _SOURCE_DRAWS)
    base = log_joint(offsets, sources, *at_mean) + np.log(_SOURCE_DRAWS)
    ratios = [logsumexp(log_joint(offsets, sources, *terms(p)) - base, 0) for p in priors]
    return level + np.stack(ratios)


def _token_topics(
    posterior: Posterior, draws: list[sp.csr_matrix], batch: Batch, rows: np.ndarray, fitted: int
) -> tuple[np.ndarray, torch.Tensor]:
    """Each token's document, and its probability under each topic, (tokens, K).

    That is given the other documents, and the earlier tokens of the same word in its own.
    """
    document, word, count = batch.words.numpy()
    eta, is_counted = float(posterior.hyperparameters.eta or 0), rows < fitted
    mean = sum(draws[1:], draws[0].astype(float)) / len(draws)
    totals = mean.sum(1).A1 + mean.shape[1] * eta
    joint = posterior.shares[rows][document] * (mean[:, word].T.toarray() + eta) / totals
    in_cell = count[:, None] * _normalised(joint)
    in_document = sum_by(document, len(rows)) @ in_cell
    totals = (totals - in_document * is_counted[:, None])[document]
    # What the rest of its document says of a cell's topic, for each token that its word has there.
    weights = ((_prior_counts(posterior.prior, batch) + in_document)[document] - in_cell) / totals

    left = eta + _counts_without(draws, word, count * is_counted[document], weights, eta)
    cell = np.repeat(np.arange(len(count)), count)
    earlier = np.arange(len(cell)) - (count.cumsum() - count)[cell]
    repeats = earlier[:, None] * _normalised(weights * left)[cell]
    return document[cell], torch.tensor((left[cell] + repeats) / totals[cell]).float()


def _count_draws(posterior: Posterior) -> list[sp.csr_matrix]:
    """The tokens by topic and word in each draw of the chains behind the estimates."""
    counts, size, sizes = posterior.topic_counts, posterior.num_topics, posterior.draws.sizes
    assert counts is not None
    starts = size * np.arange(sizes["chain"] * sizes["draw"]).reshape(sizes["chain"], -1)
    starts = starts if posterior.is_averaged is None else starts[posterior.is_averaged]
    return [counts[start : start + size] for start in starts.ravel()]


def _prior_counts(prior: SharePrior, batch: Batch) -> np.ndarray:
    """Each document's concentration, after any mixing, (documents, K)."""
    assert isinstance(prior, DirichletShares)
    shares = prior.distribution(batch.period, features=batch.extras.get("features"))
    return (shares.mean * shares.concentration.sum(-1, keepdim=True)).numpy()


def _counts_without(
    draws: list[sp.csr_matrix], word: np.ndarray, taken: np.ndarray, weights: np.ndarray, eta: float
) -> np.ndarray:
    """The mean counts of each cell's word had its `taken` tokens not been seen, (cells, K).

    In each draw those tokens are removed, from topic k in proportion to `weights[k] * count[k]`.
    The draw then weighs by the inverse of their probability under the counts that remain.
    """
    rng = np.random.default_rng(0)
    rounds = [np.flatnonzero(taken > number) for number in range(taken.max())]
    mean, log_total = np.zeros(weights.shape), np.full(len(word), -np.inf)
    for draw in draws:
        counts, log_weight = draw[:, word].T.toarray(), np.zeros(len(word))
        for cells in rounds:
            cumulative = (weights[cells] * counts[cells]).cumsum(1)
            target = rng.random((len(cells), 1)) * cumulative[:, -1:]
            counts[cells, (cumulative > target).argmax(1)] -= 1
            log_weight[cells] -= np.log((weights[cells] * (counts[cells] + eta)).sum(1))
        log_total = np.logaddexp(log_total, log_weight)
        mean += np.exp(log_weight - log_total)[:, None] * (counts - mean)
    return mean


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(1, keepdims=True)
