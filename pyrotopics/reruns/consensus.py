"""A start that finds the same topics: the consensus of quick fits on subsamples.

A topic model has many good optima, and a fit that starts at random stays in the first that it
meets. So each of many subsamples gets a quick fit of its own, called a rerun: NMF on tf-idf, and
then a few EM steps of LDA. The reruns' topics are pooled and clustered, and the means of the
clusters are the start. `analysis.reruns` uses the same fits to widen the intervals.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from scipy.optimize import linear_sum_assignment

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import thinned
from pyrotopics.reruns.on_device import CPU, steps_on
from pyrotopics.runtime.run import Run
from pyrotopics.shares.hyperpriors import MANY_TOPICS
from pyrotopics.shares.vector_clusters import k_means, memberships

MIN_RERUNS, MAX_RERUNS = 2, 200
MIN_DEFAULT_TEXTS, MAX_DEFAULT_TOPICS = 8, 1000  # outside these, the default is no reruns
ALPHA, ETA = 0.1, 0.05  # the priors of a quick fit

_TOKENS_PER_TOPIC = 17_500  # in a subsample; more would cost time and change little
_DOCUMENTS_PER_TOPIC = 200  # in a subsample of long documents, which are then thinned
_MAX_TOKENS = 3_000_000
_POOLED_DOCUMENTS = 10
_NMF_STEPS = 25
_EM_STEPS = 5
_LOCAL_STEPS = 3
_FOLD_IN_STEPS = 6
_VECTOR_CONCENTRATION = 5.0
_MIN_EVIDENCE = 5.0  # standard errors, by which vectors must predict words
_MAX_CLUSTERING_STEPS, _MAX_CLUSTERING_STARTS = 30, 32
_SHUFFLE, _QUICK_FIT = 10, 11  # the purposes of random streams


@dataclass(frozen=True)
class Consensus:
    """The reruns, and the topics on which they agree.

    Attributes:
        topics: (K, V).
        sizes: each topic's part of the tokens, (K,).
        reruns: the square roots of each rerun's tokens by topic and word, (R, K, V), float16.
        fraction: the part of the documents that a rerun saw.
    """

    topics: np.ndarray
    sizes: np.ndarray
    reruns: np.ndarray
    fraction: float

    def in_corpus(self, corpus: Corpus, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
        """Each topic's smoothed word counts (K, V), and its mean share of each period (T, K)."""
        rows = np.arange(0, len(corpus), 1 + corpus.lengths.sum() // _MAX_TOKENS)
        counts = self.topics * (corpus.lengths.sum() * self.sizes[:, None])
        shares = fold_in(corpus.counts[rows], self.topics, device)
        return counts, period_means(shares, corpus.period_index[rows], len(corpus.timeline))


@dataclass(frozen=True)
class SideInformation:
    """What a model knows of its topics besides the words of the documents.

    Attributes:
        seeds: the pseudo-counts of keywords for the first topics, (K, V).
        coordinates: the documents' smoothed vectors, (documents, any).
    """

    seeds: sp.csr_matrix | None = None
    coordinates: np.ndarray | None = None

    @property
    def num_named(self) -> int:
        return 0 if self.seeds is None else int((self.seeds.getnnz(1) > 0).sum())


def default_reruns(corpus: Corpus, num_topics: int) -> int:
    """Fewer for many topics, whose quick fits cost about the square of their number."""
    if num_topics > MAX_DEFAULT_TOPICS or corpus.text_index.max() + 1 < MIN_DEFAULT_TEXTS:
        return 0
    return int(np.clip(3200 // num_topics, 6, 96))


def consensus_memory(corpus: Corpus, num_topics: int, reruns: int, threads: int) -> int:
    """About how many bytes `find_consensus` takes."""
    pooled, words = reruns * num_topics, len(corpus.vocabulary)
    documents = _fraction(corpus, num_topics) * len(corpus)
    one_fit = 40 * num_topics * (words + documents) + 40 * min(corpus.counts.nnz, _MAX_TOKENS)
    return int(6 * pooled * words + 4 * pooled**2 + min(threads, reruns) * one_fit)


def find_consensus(
    corpus: Corpus, num_topics: int, num_reruns: int, run: Run, hints: SideInformation | None = None
) -> Consensus:
    """Fit and cluster the reruns. The result does not depend on the threads or processes."""
    hints = hints or SideInformation()
    if hints.coordinates is not None and not _explain_words(hints.coordinates, corpus, num_topics):
        hints = SideInformation(hints.seeds)
    parts = run.checkpoint.parts if run.checkpoint else {}
    reruns = list(parts["consensus"]["reruns"]) if "consensus" in parts else []
    fraction, numbers = _fraction(corpus, num_topics), range(len(reruns), num_reruns)
    for rerun in _quick_fits(corpus, num_topics, fraction, numbers, run, hints):
        reruns.append(rerun)
        if run.checkpoint and run.processes.rank == 0:
            is_last = len(reruns) == num_reruns
            run.checkpoint.save(lambda: {"reruns": np.stack(reruns)}, "consensus", force=is_last)
        run.report(len(reruns) / num_reruns)
    stacked = np.stack(reruns)
    reruns.clear()
    parts["consensus"] = {"reruns": stacked}
    return Consensus(*_cluster(stacked, hints.num_named), stacked, fraction)


def period_means(shares: np.ndarray, period: np.ndarray, num_periods: int) -> np.ndarray:
    """The mean shares of each period, where those of a thin one are drawn toward the overall."""
    totals = np.tile(_POOLED_DOCUMENTS * shares.mean(0), (num_periods, 1))
    np.add.at(totals, period, shares)
    return totals / totals.sum(1, keepdims=True)


def as_probabilities(counts: np.ndarray) -> np.ndarray:
    """Word probabilities from the tokens by topic and word, under the quick fits' prior."""
    smoothed = counts + ETA
    return (smoothed / smoothed.sum(-1, keepdims=True)).astype(np.float32, copy=False)


def as_topics(root_counts: np.ndarray) -> np.ndarray:
    """One rerun's word probabilities, (K, V)."""
    return as_probabilities(np.square(root_counts, dtype=np.float32))


def fold_in(counts: sp.csr_matrix, topics: np.ndarray, device: torch.device = CPU) -> np.ndarray:
    """The documents' shares under fixed topics and the quick fits' prior, (documents, K)."""
    alpha = np.full((1, len(topics)), ALPHA, np.float32)
    start = np.zeros((counts.shape[0], len(topics)), np.float32)
    tokens = steps_on(device).e_step(counts, topics, alpha, start, _FOLD_IN_STEPS)[0] + alpha
    return tokens / tokens.sum(1, keepdims=True)


def _token_budget(num_topics: int) -> int:
    return min(_TOKENS_PER_TOPIC * max(num_topics, 20), _MAX_TOKENS)


def _fraction(corpus: Corpus, num_topics: int) -> float:
    """Half of the texts, or fewer if they are very many."""
    by_tokens = _token_budget(num_topics) / corpus.lengths.sum()
    by_texts = _DOCUMENTS_PER_TOPIC * max(num_topics, 20) / (corpus.text_index.max() + 1)
    enough = min(by_texts, _token_budget(num_topics) / 30 / len(corpus))  # 30 tokens to a passage
    return float(min(max(by_tokens, enough), 0.5))


def _quick_fits(
    corpus: Corpus,
    num_topics: int,
    fraction: float,
    numbers: range,
    run: Run,
    hints: SideInformation,
) -> Iterator[np.ndarray]:
    """Successive reruns take disjoint parts of one shuffle, so all texts count about equally."""
    text = corpus.text_index
    num_texts = int(text.max()) + 1
    size = max(int(fraction * num_texts), 1)

    def fit(number: int) -> np.ndarray:
        shuffle, part = divmod(number, num_texts // size)
        place = run.generator(_SHUFFLE, shuffle).permutation(num_texts)
        rows = np.flatnonzero(place[text] // size == part)
        counts = corpus.counts[rows]
        rng = run.generator(_QUICK_FIT, number)
        if (kept := _token_budget(num_topics) / max(counts.sum(), 1)) < 0.9:
            counts = thinned(counts, kept, rng)
        seeds = None if hints.seeds is None else hints.seeds * (counts.sum() / corpus.lengths.sum())
        own = SideInformation(seeds, None if hints.coordinates is None else hints.coordinates[rows])
        tokens = _quick_fit(counts, num_topics, rng, own, run.device)
        return (np.round(8 * np.sqrt(tokens)) / 8).astype(np.float16, "C")  # eighths compress well

    pool, processes = ThreadPoolExecutor(run.threads), run.processes
    try:
        own = pool.map(fit, filter(processes.owns, numbers))
        for number in numbers:
            empty = np.zeros((num_topics, len(corpus.vocabulary)), np.float16)
            part = torch.from_numpy(next(own) if processes.owns(number) else empty)
            yield processes.sum(part.to(run.device)).cpu().numpy()
    finally:
        pool.shutdown(cancel_futures=True)


def _quick_fit(
    counts: sp.csr_matrix,
    num_topics: int,
    rng: np.random.Generator,
    hints: SideInformation,
    device: torch.device,
) -> np.ndarray:
    """The expected tokens by topic and word, (K, V)."""
    factorise, e_step = steps_on(device)
    alpha, steps = np.full((1, num_topics), ALPHA), _EM_STEPS
    if hints.coordinates is None:
        effort = _NMF_STEPS if num_topics <= MANY_TOPICS else _NMF_STEPS // 3
        weights, parts = factorise(tf_idf(counts), num_topics, effort, rng)
        shares = weights * parts.sum(1)
    else:
        shares = memberships(hints.coordinates, k_means(hints.coordinates, num_topics, 1, rng))
        parts, alpha = (counts.T @ shares).T, ALPHA / 10 + _VECTOR_CONCENTRATION * shares
    seeds = np.zeros(1, np.float32) if hints.seeds is None else hints.seeds.toarray()
    if hints.num_named:
        order, steps = _named_first(parts, seeds[: hints.num_named]), 3 * steps
        parts, shares, alpha = parts[order], shares[:, order], alpha[:, order]
        has_keyword = (counts @ (seeds[: hints.num_named] > 0).T).clip(max=1)
        parts[: hints.num_named], shares = has_keyword.T @ counts, shares * 0
    sizes = parts.sum(1, keepdims=True).clip(min=1e-9)
    topics = parts / sizes + rng.uniform(0.005, 0.015, parts.shape) / parts.shape[1]
    by_document = shares / shares.sum(1, keepdims=True).clip(min=1e-9) * counts.sum(1).A
    for _ in range(steps):
        by_document, by_word = e_step(counts, topics, alpha, by_document, _LOCAL_STEPS)
        by_word = by_word + seeds
        topics = as_probabilities(by_word)
    return by_word


def _named_first(parts: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """An order of the topics that begins with the one most like each set of keywords."""
    likeness = (seeds > 0) @ (parts / parts.sum(1, keepdims=True).clip(min=1e-9)).T
    named = linear_sum_assignment(likeness, maximize=True)[1]
    return np.concatenate([named, np.setdiff1d(np.arange(len(parts)), named)])


def _explain_words(coordinates: np.ndarray, corpus: Corpus, num_topics: int) -> bool:
    """Whether documents in one cluster of vectors have clearly more words in common than others."""
    rng = np.random.default_rng(0)
    rows = np.sort(np.unique(corpus.text_index, return_index=True)[1])  # one passage of a text
    rows = rng.permutation(rows)[:20_000]
    points, words = coordinates[rows], tf_idf(corpus.counts[rows])
    labels = (points @ k_means(points, num_topics, 1, rng).T).argmax(1)
    ordered = words[np.argsort(labels, kind="stable")]
    within, between = (part[1:].multiply(part[:-1]).sum(1).A1 for part in (ordered, words))
    error = np.sqrt((within.var() + between.var()) / len(within)) if len(within) else 0
    return len(within) > 0 and within.mean() > max(
        between.mean() + _MIN_EVIDENCE * error, 1.5 * between.mean()
    )


def tf_idf(counts: sp.csr_matrix) -> sp.csr_matrix:
    """Sublinear tf-idf, with rows of length one."""
    matrix, size = counts.astype(np.float32), counts.shape[0]
    idf = np.log((1 + size) / (1 + np.bincount(counts.indices, minlength=counts.shape[1]))) + 1
    matrix.data = (1 + np.log(matrix.data)) * idf.astype(np.float32)[matrix.indices]
    lengths = np.sqrt(matrix.power(2).sum(1).A1)
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix


def _cluster(reruns: np.ndarray, num_named: int) -> tuple[np.ndarray, np.ndarray]:
    """Spherical k-means on the square roots of all topics, which weigh by their tokens.

    It is started from one rerun's topics after another. The first `num_named` topics of every
    rerun stay together. Returns the best clusters' means and sizes.
    """
    num_topics = reruns.shape[1]
    roots = np.empty((len(reruns) * num_topics, reruns.shape[2]), np.float32)
    for rerun, rows in zip(reruns, np.split(roots, len(reruns)), strict=True):
        np.sqrt(as_topics(rerun), out=rows)
    tokens = np.concatenate([np.square(rerun, dtype=np.float32).sum(1) for rerun in reruns]) + 1
    overlap, points = roots @ roots.T, np.arange(len(roots))
    is_named = points % num_topics < num_named
    first_free, shape = min(num_named, num_topics - 1), (num_topics, len(points))

    def from_start(first: np.ndarray) -> tuple[float, sp.csr_matrix]:
        similarity, sums = overlap[first], np.zeros(shape)
        clusters = sp.csr_matrix(shape, dtype=np.float32)
        for _ in range(_MAX_CLUSTERING_STEPS):
            nearest = similarity[first_free:].argmax(0) + first_free
            labels = np.where(is_named, points % num_topics, nearest)
            if not np.bincount(labels, minlength=num_topics).all():
                labels[first] = np.arange(num_topics)  # each keeps the topic that it started from
            previous, clusters = clusters, sp.csr_matrix((tokens, (labels, points)), shape)
            if not (moves := clusters - previous).nnz:
                break
            sums += moves @ overlap  # `clusters @ overlap`, from the few topics that moved
            lengths = np.sqrt(np.bincount(labels, tokens * sums[labels, points]))
            similarity = sums / lengths[:, None]
        return lengths.sum(), clusters

    starts = np.split(points, len(reruns))[:_MAX_CLUSTERING_STARTS]
    best = max(map(from_start, starts), key=lambda found: found[0])[1]
    totals = best @ np.square(roots, out=roots)
    return totals / totals.sum(1, keepdims=True), totals.sum(1) / totals.sum()
