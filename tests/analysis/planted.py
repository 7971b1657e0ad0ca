"""Corpora with a known flow, pair or word, each with the value that an estimate should find."""

from functools import cache

import numpy as np

import pyrotopics as pt
from pyrotopics.analysis.topics.independence import with_margins

K, PERIODS, WORDS = 6, 4, 40


def topics(common=0.05):
    """Each topic has words of its own, and `common` of it is spread over all words."""
    own = 1 / (np.arange(WORDS) + 3)
    return (1 - common) * np.kron(np.eye(K), own / own.sum()) + common / (K * WORDS)


def corpus_of(probabilities, period, length, rng, **options):
    probabilities = probabilities / probabilities.sum(1, keepdims=True)
    vocabulary = [f"t{topic}w{word}" for topic in range(K) for word in range(WORDS)]
    counts = rng.multinomial(length, probabilities)
    return pt.Corpus.from_counts(counts, vocabulary, times=2000 + period, period=1, **options)


def independent(rng, each=400):
    return rng.dirichlet(np.full(K, 0.3), PERIODS * each), np.arange(PERIODS).repeat(each)


def flow_links(shares, period, rng, rate=0.5, each=3):
    """A topic cites itself, but for the part `rate` of topic 0's citations, which go to topic 1."""
    parents = np.eye(K)
    parents[0, :2] = 1 - rate, rate
    links = []
    for number in range(1, PERIODS):
        citing, pool = np.flatnonzero(period == number).repeat(each), shares[period < number]
        source = (shares[citing] @ parents).cumsum(1) < rng.random((len(citing), 1))
        source, cited = source.sum(1).clip(max=K - 1), np.empty(len(citing), int)
        for topic, weights in enumerate(pool.T):
            own = source == topic
            cited[own] = rng.choice(len(pool), own.sum(), p=weights / weights.sum())
        links.append(np.c_[citing, cited])
    return np.concatenate(links)


def flow_excess(shares, period, links):
    """The definition, link by link."""
    citing, cited = links.T
    usual = np.array([shares[period == number].mean(0) for number in range(PERIODS)])
    return (
        shares[citing].T @ (shares[cited] - usual[period[cited]]) / shares[citing].sum(0)[:, None]
    )


def with_flow(rng, length=60, rate=0.5):
    shares, period = independent(rng)
    references = [[] for _ in period]
    for citing, cited in flow_links(shares, period, rng, rate).tolist():
        references[citing].append(cited)
    return corpus_of(shares @ topics(), period, length, rng, references=references), shares


@cache
def true_flow():
    rng = np.random.default_rng(0)
    shares, period = independent(rng, 50_000)
    return flow_excess(shares, period, flow_links(shares, period, rng))[0, 1]


def coming_together(rng, each=400):
    """Topics 0 and 1 get the same weight in a part of the documents that grows from 0 to 60%."""
    period = np.arange(PERIODS).repeat(each)
    weights = rng.gamma(0.3, size=(len(period), K)) + 1e-12
    is_tied = rng.random(len(period)) < 0.2 * period
    weights[is_tied, 1] = weights[is_tied, 0]
    return weights / weights.sum(1, keepdims=True), period


def pair_excess(shares):
    """The definition, for the documents of one period."""
    mean, correlation = shares.mean(0), np.corrcoef(shares.T)
    dirichlet = -np.sqrt(np.outer(mean / (1 - mean), mean / (1 - mean)))
    covariance = with_margins(mean, shares.var(0) / (mean * (1 - mean)))
    by_margins = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    return correlation - np.median([correlation, dirichlet, by_margins], 0)


def with_pair(rng, length=60):
    shares, period = coming_together(rng)
    return corpus_of(shares @ topics(), period, length, rng), shares


@cache
def true_pair_change():
    shares, period = coming_together(np.random.default_rng(0), 100_000)
    excess = [pair_excess(shares[period == number])[0, 1] for number in range(PERIODS)]
    return (PERIODS - 1) * np.polyfit(range(PERIODS), excess, 1)[0]


def with_word(rng, length=60, gain=0.03):
    """In topic 0, "t0w10" gains `gain` in the later half of the time, and "t0w11" in group "b"."""
    (shares, period), usual = independent(rng), topics()
    group = rng.integers(2, size=len(period))
    probabilities = shares @ usual
    for word, is_changed in [(10, period >= PERIODS / 2), (11, group == 1)]:
        moved = gain * shares[:, 0] * is_changed
        probabilities[:, word] += moved
        probabilities[:, :4] -= moved[:, None] / 4
    metadata = {"group": np.array(["a", "b"])[group]}
    return corpus_of(probabilities, period, length, rng, metadata=metadata), shares


def without_pairs(rng, is_rising=False):
    """Short texts of independent topics with many words in common. Topic 0's share may rise."""
    period, alpha = np.arange(PERIODS).repeat(400), np.full((PERIODS, K), 0.3)
    if is_rising:
        alpha[:, 0] = np.linspace(0.05, 0.9, PERIODS)
        alpha *= 0.3 * K / alpha.sum(1, keepdims=True)
    shares, words = rng.gamma(alpha[period]) + 1e-12, topics()
    words = 0.7 * words + 0.3 * words[[1, 0, 3, 2, 5, 4]]
    return corpus_of(shares @ words, period, 20, rng), shares
