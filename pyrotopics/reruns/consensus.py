"""A start that finds the same topics: the consensus of quick fits on subsamples.

A topic model has many good optima, and a fit that starts at random stays in the first that it
meets. So each of many subsamples gets a quick fit of its own, called a rerun: NMF on tf-idf, and
then a few EM steps of LDA. The reruns' topics are pooled and clustered, and the means of the
clusters are the start. `posterior.deviations` uses the same fits to widen the intervals.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import torch

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import thinned
from pyrotopics.distributions import cells
from pyrotopics.reruns.clustering import cluster
from pyrotopics.reruns.nmf import OVERSAMPLING
from pyrotopics.reruns.quick_fit import (
    SideInformation,
    Subsample,
    as_probabilities,
    as_tokens,
    fold_in,
    quick_fits,
    tf_idf,
)
from pyrotopics.runtime.run import Run
from pyrotopics.runtime.threads import Map, threaded_map
from pyrotopics.shares.vector_clusters import k_means

MIN_RERUNS, MAX_RERUNS = 2, 200
MIN_DEFAULT_TEXTS, MAX_DEFAULT_TOPICS = 8, 1000  # outside these, the default is no reruns

_TOKENS_PER_TOPIC = 17_500  # in a subsample; more would cost time and change little
_DOCUMENTS_PER_TOPIC = 200  # in a subsample of long documents, which are then thinned
_MAX_TOKENS = 3_000_000
_POOLED_DOCUMENTS = 10
_MIN_EVIDENCE = 5.0  # standard errors, by which vectors must predict words
_CELL_TABLES = 5  # of cells by topics, that an E-step holds at once
_BATCH_BYTES = 2**30  # of the reruns that a GPU takes at once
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


def default_reruns(corpus: Corpus, num_topics: int) -> int:
    """Fewer for many topics, whose quick fits cost about the square of their number."""
    if num_topics > MAX_DEFAULT_TOPICS or corpus.text_index.max() + 1 < MIN_DEFAULT_TEXTS:
        return 0
    return int(np.clip(3200 // num_topics, 6, 96))


def consensus_memory(
    corpus: Corpus, num_topics: int, reruns: int, threads: int, device: torch.device
) -> int:
    """About how many bytes `find_consensus` takes on the host."""
    pooled, words = reruns * num_topics, len(corpus.vocabulary)
    at_once = threads if device.type == "cpu" else _batch_size(corpus, num_topics, device)
    fits = min(at_once, reruns) * _one_fit_memory(corpus, num_topics)
    return 6 * pooled * words + 4 * pooled**2 + fits


def consensus_gpu_memory(corpus: Corpus, num_topics: int, reruns: int, gpu: torch.device) -> int:
    """The same on a GPU: a batch of reruns, and the E-step's tables for a chunk of cells."""
    at_once = min(_batch_size(corpus, num_topics, gpu), reruns)
    chunk = min(cells.chunk_cells(num_topics, gpu), at_once * corpus.counts.nnz)
    return at_once * _one_fit_memory(corpus, num_topics) + 4 * _CELL_TABLES * chunk * num_topics


def find_consensus(
    corpus: Corpus, num_topics: int, num_reruns: int, run: Run, hints: SideInformation | None = None
) -> Consensus:
    """Fit and cluster the reruns. The result does not depend on the threads or processes."""
    hints = hints or SideInformation()
    if hints.coordinates is not None and not _explain_words(hints.coordinates, corpus, num_topics):
        hints = SideInformation(hints.seeds)
    parts = run.checkpoint.parts if run.checkpoint else {}
    reruns = np.empty((num_reruns, num_topics, len(corpus.vocabulary)), np.float16)
    saved = parts.pop("consensus", {}).get("reruns", reruns[:0])
    reruns[: len(saved)], fraction = saved, _fraction(corpus, num_topics)
    done = len(saved)
    for rerun in _reruns(corpus, num_topics, fraction, range(done, num_reruns), run, hints):
        reruns[done], done = rerun, done + 1
        if run.checkpoint and run.processes.rank == 0:
            state: Callable[[], dict] = partial(dict, reruns=reruns[:done])
            run.checkpoint.save(state, "consensus", force=done == num_reruns)
        run.report(done / num_reruns)
    parts["consensus"] = {"reruns": reruns}
    with threaded_map(run.threads) as mapped:
        return Consensus(*_agreed(reruns, hints.num_named, mapped), reruns, fraction)


def period_means(shares: np.ndarray, period: np.ndarray, num_periods: int) -> np.ndarray:
    """The mean shares of each period, where those of a thin one are drawn toward the overall."""
    totals = np.tile(_POOLED_DOCUMENTS * shares.mean(0), (num_periods, 1))
    np.add.at(totals, period, shares)
    return totals / totals.sum(1, keepdims=True)


def _token_budget(num_topics: int) -> int:
    return min(_TOKENS_PER_TOPIC * max(num_topics, 20), _MAX_TOKENS)


def _fraction(corpus: Corpus, num_topics: int) -> float:
    """Half of the texts, or fewer if they are very many."""
    by_tokens = _token_budget(num_topics) / corpus.lengths.sum()
    by_texts = _DOCUMENTS_PER_TOPIC * max(num_topics, 20) / (corpus.text_index.max() + 1)
    enough = min(by_texts, _token_budget(num_topics) / 30 / len(corpus))  # 30 tokens to a passage
    return float(min(max(by_tokens, enough), 0.5))


def _one_fit_memory(corpus: Corpus, num_topics: int) -> int:
    fraction = _fraction(corpus, num_topics)
    rows = len(corpus.vocabulary) + fraction * len(corpus)
    cells = min(fraction * corpus.counts.nnz, _token_budget(num_topics))
    return int(40 * (num_topics + OVERSAMPLING) * rows + 80 * cells)


def _batch_size(corpus: Corpus, num_topics: int, device: torch.device) -> int:
    """How many reruns go at once: one on each thread of a CPU, and many on a GPU."""
    if device.type in cells.FUSED_DEVICES:
        return 1
    return max(_BATCH_BYTES // _one_fit_memory(corpus, num_topics), 1)


def _reruns(
    corpus: Corpus,
    num_topics: int,
    fraction: float,
    numbers: range,
    run: Run,
    hints: SideInformation,
) -> Iterator[np.ndarray]:
    """Successive reruns take disjoint parts of one shuffle, so all texts count about equally."""
    text, num_tokens = corpus.text_index, corpus.lengths.sum()
    num_texts = int(text.max()) + 1
    size = max(int(fraction * num_texts), 1)

    def subsample(number: int) -> Subsample:
        shuffle, part = divmod(number, num_texts // size)
        place = run.generator(_SHUFFLE, shuffle).permutation(num_texts)
        rows = np.flatnonzero(place[text] // size == part)
        counts, rng = corpus.counts[rows], run.generator(_QUICK_FIT, number)
        if (kept := _token_budget(num_topics) / max(counts.data.sum(), 1)) < 0.9:
            counts = thinned(counts, kept, rng)
        seeds = None if hints.seeds is None else hints.seeds * (counts.data.sum() / num_tokens)
        own = SideInformation(seeds, None if hints.coordinates is None else hints.coordinates[rows])
        return Subsample(counts, own, rng)

    def fit(batch: list[int]) -> np.ndarray:
        tokens = quick_fits([subsample(number) for number in batch], num_topics, run.device)
        return (np.round(8 * np.sqrt(tokens)) / 8).astype(np.float16, "C")  # eighths compress well

    processes, at_once = run.processes, _batch_size(corpus, num_topics, run.device)
    own = [number for number in numbers if processes.owns(number)]
    batches = [own[first : first + at_once] for first in range(0, len(own), at_once)]
    with threaded_map(run.threads, run.device) as mapped:
        found = chain.from_iterable(mapped(fit, batches))
        for number in numbers:
            empty = np.zeros((num_topics, len(corpus.vocabulary)), np.float16)
            part = torch.from_numpy(next(found) if processes.owns(number) else empty)
            yield processes.sum(part.to(run.device)).cpu().numpy()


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


def _agreed(reruns: np.ndarray, num_named: int, mapped: Map) -> tuple[np.ndarray, np.ndarray]:
    """The consensus's topics and sizes. A rerun's topic weighs by its tokens."""
    roots, tokens = np.empty(reruns.shape, np.float32), np.empty(reruns.shape[:2], np.float32)

    def fill(number: int) -> None:
        counts = as_tokens(reruns[number])
        tokens[number], roots[number] = counts.sum(1) + 1, np.sqrt(as_probabilities(counts))

    list(mapped(fill, range(len(reruns))))
    return cluster(roots, tokens, num_named, mapped)
