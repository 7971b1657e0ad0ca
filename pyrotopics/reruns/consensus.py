"""A start that finds the same topics: the consensus of quick fits on subsamples.

A topic model has many good optima, and a fit that starts at random stays in the first that it
meets. So each of many subsamples gets a quick fit of its own, called a rerun: NMF on tf-idf, and
then a few EM steps of LDA. The reruns' topics are pooled and clustered, and the means of the
clusters are the start. `posterior.deviations` uses the same fits to widen the intervals.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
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

# With 32 reruns, one topic in 40 differs between two consensuses of abstracts; with 80, few do.
_SAMPLER_RERUNS = 80
# SVI takes longer anyway. With 80, 94% of DSNTM's robust verdicts came back under its worst seed.
_SVI_RERUNS = 128
_FEWEST_DEFAULT_RERUNS = 6  # which still leave the rerun variance five degrees of freedom
_POOLED_TOPICS = 2640  # of all reruns together, whose overlaps cost the square of their number
_TOKENS_PER_TOPIC = 17_500  # in a subsample; more would cost time and change little
_DOCUMENTS_PER_TOPIC = 200  # in a subsample of long documents, which are then thinned
_MAX_TOKENS = 3_000_000
_POOLED_DOCUMENTS = 10
_MIN_EVIDENCE = 5.0  # standard errors, by which vectors must predict words
_CELL_TABLES = 5  # of cells by topics, that an E-step holds at once
_BATCH_BYTES = 2**32  # of the reruns that a GPU takes at once, unless it lacks twice as much
_MIN_THINNING = 0.9  # a subsample that is hardly over its budget keeps all of its tokens
_SHUFFLE, _QUICK_FIT = 10, 11  # the purposes of random streams


@dataclass(frozen=True)
class Consensus:
    """The reruns, and the topics on which they agree.

    Attributes:
        topics: (K, V).
        sizes: each topic's part of the tokens, (K,).
        reruns: the square roots of each rerun's tokens by topic and word, (R, K, V), as float16
            on the device of the fit.
        fraction: the part of the documents that a rerun saw.
    """

    topics: np.ndarray
    sizes: np.ndarray
    reruns: Tensor
    fraction: float

    def in_corpus(self, corpus: Corpus, run: Run) -> tuple[np.ndarray, np.ndarray]:
        """Each topic's smoothed word counts (K, V), and its mean share of each period (T, K)."""
        rows = np.arange(0, len(corpus), 1 + corpus.lengths.sum() // _MAX_TOKENS)
        counts = self.topics * (corpus.lengths.sum() * self.sizes[:, None])
        sample = run.counts(corpus.counts).take(rows).to(run.device)
        shares = ops.to_numpy(fold_in(sample, ops.as_tensor(self.topics, run.device)))
        return counts, period_means(shares, corpus.period_index[rows], len(corpus.timeline))


def default_reruns(corpus: Corpus, num_topics: int, is_svi: bool = False) -> int:
    """Fewer for many topics, whose quick fits cost about the square of their number."""
    if num_topics > MAX_DEFAULT_TOPICS or corpus.text_index.max() + 1 < MIN_DEFAULT_TEXTS:
        return 0
    most = _SVI_RERUNS if is_svi else _SAMPLER_RERUNS
    return int(np.clip(_POOLED_TOPICS // num_topics, _FEWEST_DEFAULT_RERUNS, most))


def consensus_memory(
    corpus: Corpus, num_topics: int, reruns: int, threads: int, device: torch.device
) -> int:
    """About how many bytes `find_consensus` takes on the host."""
    if ops.is_gpu(device):
        return 2 * reruns * num_topics * len(corpus.vocabulary)  # for a checkpoint
    fits = min(threads, reruns) * _one_fit_memory(corpus, num_topics)
    return _pool_memory(corpus, num_topics, reruns) + fits


def consensus_gpu_memory(corpus: Corpus, num_topics: int, reruns: int, gpu: torch.device) -> int:
    """The least that it takes on a GPU: one rerun at a time, and tables for a chunk of cells."""
    chunk = min(ops.chunk_cells(num_topics, gpu), reruns * corpus.counts.nnz)
    fit = _one_fit_memory(corpus, num_topics) if reruns else 0
    return _pool_memory(corpus, num_topics, reruns) + fit + 4 * _CELL_TABLES * chunk * num_topics


def find_consensus(
    corpus: Corpus, num_topics: int, num_reruns: int, run: Run, hints: SideInformation | None = None
) -> Consensus:
    """Fit and cluster the reruns. The result does not depend on the threads or processes."""
    hints = hints or SideInformation()
    if hints.coordinates is not None and not _explain_words(hints.coordinates, corpus, num_topics):
        hints = SideInformation(hints.seeds)
    parts = run.checkpoint.parts if run.checkpoint else {}
    shape = num_reruns, num_topics, len(corpus.vocabulary)
    reruns = torch.zeros(shape, dtype=torch.float16, device=run.device)
    done, fraction = 0, _fraction(corpus, num_topics)
    if "consensus" in parts:
        saved = parts.pop("consensus")["reruns"]
        done = len(saved)
        reruns[:done] = ops.send(saved, run.device)

    def state() -> dict[str, np.ndarray]:
        return {"reruns": ops.to_numpy(reruns[:done])}

    with threaded_map(run.threads, run.device) as mapped:
        left = [number for number in range(done, num_reruns) if run.processes.owns(number)]
        found = _reruns(corpus, num_topics, fraction, left, run, hints, mapped)
        while done < num_reruns:
            if run.processes.owns(done):
                reruns[done] = next(found)
            run.processes.sum(reruns[done])
            done += 1
            if run.checkpoint and run.processes.rank == 0:
                run.checkpoint.save(state, "consensus", force=done == num_reruns)
            run.report(done / num_reruns)
        topics, sizes = _agreed(reruns, hints.num_named, mapped)
    if run.checkpoint:
        parts["consensus"] = state()
    return Consensus(ops.to_numpy(topics), ops.to_numpy(sizes), reruns, fraction)


def in_groups(reruns: Tensor) -> list[slice]:
    """Runs of the reruns that are as large as their device likes a table to be."""
    _, num_topics, num_words = reruns.shape
    size = max(ops.chunk_cells(num_topics, reruns.device) // num_words, 1)
    return [slice(first, first + size) for first in range(0, len(reruns), size)]


def period_means(shares: np.ndarray, period: np.ndarray, num_periods: int) -> np.ndarray:
    """The mean shares of each period, where those of a thin one are drawn toward the overall."""
    sums = sum_by(period, num_periods) @ shares
    totals = sums + sums.sum(0) * (_POOLED_DOCUMENTS / len(shares))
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
    """Ten dense factors, and the cells in two orders; before any are thinned away, in one."""
    fraction = _fraction(corpus, num_topics)
    rows = len(corpus.vocabulary) + fraction * len(corpus)
    taken = fraction * corpus.counts.nnz
    kept = min(taken, _token_budget(num_topics))
    return int(40 * (num_topics + OVERSAMPLING) * rows + 24 * taken + 56 * kept)


def _pool_memory(corpus: Corpus, num_topics: int, reruns: int) -> int:
    """All reruns' topics in half and in single precision, and their overlaps."""
    pooled = reruns * num_topics
    return 6 * pooled * len(corpus.vocabulary) + 4 * pooled**2


def _batch_size(corpus: Corpus, num_topics: int, device: torch.device) -> int:
    """How many reruns go at once: one on each thread of a CPU, and many on a GPU.

    The memory is halved until it fits, so that a little more or less of it changes no rounding.
    """
    if not ops.is_gpu(device):
        return 1
    memory, free = _BATCH_BYTES, ops.free_memory(device)
    while memory > max(free / 2, 1):
        memory //= 2
    return max(memory // _one_fit_memory(corpus, num_topics), 1)


def _reruns(
    corpus: Corpus,
    num_topics: int,
    fraction: float,
    numbers: list[int],
    run: Run,
    hints: SideInformation,
    mapped: Map,
) -> Iterator[Tensor]:
    """Successive reruns take disjoint parts of one shuffle, so all texts count about equally."""
    counts, text, num_tokens = run.counts(corpus.counts), corpus.text_index, corpus.lengths.sum()
    num_texts = int(text.max()) + 1
    size = max(int(fraction * num_texts), 1)

    @lru_cache(2)
    def part_of_each_document(shuffle: int) -> np.ndarray:
        place = run.generator(_SHUFFLE, shuffle).permutation(num_texts)
        return (place // size).astype(np.int32)[text]

    def subsample(number: int) -> Subsample:
        shuffle, part = divmod(number, num_texts // size)
        rows = np.flatnonzero(part_of_each_document(shuffle) == part)
        tokens = corpus.lengths[rows].sum()
        kept = float(_token_budget(num_topics) / max(tokens, 1))
        if kept >= _MIN_THINNING:
            kept = 1.0
        return Subsample(rows, kept, kept * tokens / num_tokens, run.generator(_QUICK_FIT, number))

    def fit(batch: list[int]) -> Tensor:
        tokens = quick_fits(counts, list(map(subsample, batch)), num_topics, hints, run.device)
        return tokens.sqrt_().mul_(8).round_().div_(8).half().contiguous()  # eighths compress well

    at_once = _batch_size(corpus, num_topics, run.device)
    batches = [numbers[first : first + at_once] for first in range(0, len(numbers), at_once)]
    return chain.from_iterable(mapped(fit, batches))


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


def _agreed(reruns: Tensor, num_named: int, mapped: Map) -> tuple[Tensor, Tensor]:
    """The consensus's topics and sizes. A rerun's topic weighs by its tokens."""
    roots = torch.empty_like(reruns, dtype=torch.float32)
    tokens = roots.new_empty(reruns.shape[:2])

    def fill(group: slice) -> None:
        counts = as_tokens(reruns[group])
        tokens[group] = counts.sum(2) + 1
        torch.sqrt(as_probabilities(counts), out=roots[group])

    list(mapped(fill, in_groups(reruns)))
    return cluster(roots, tokens, num_named, mapped)
