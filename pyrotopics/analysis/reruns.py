"""How far the documents' shares would move if the topics had come out otherwise.

Each rerun's topics are matched to the fit's, and the documents are folded in under both. The
difference is kept for each document, so that it can be averaged over any group later. In a large
corpus each document keeps that of only a few reruns, and the rest is estimated.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from pyrotopics.analysis.alignment import match
from pyrotopics.analysis.words import pooled_topics
from pyrotopics.corpus import Corpus
from pyrotopics.inference.consensus import Consensus, as_topics, fold_in
from pyrotopics.inference.on_device import CPU
from pyrotopics.inference.posterior import Posterior, Reruns

_MAX_KEPT = 24  # reruns
_MAX_BYTES = 2**26  # of deviations, unless one for each document takes more
_LEVELS = 127  # a deviation of one, as an int8
_CHUNK_ROWS = 20_000

# A fit varies less than one rerun does. These weights were set so that its intervals hold on real
# corpora: see docs/quality.md.
_SAMPLING_WEIGHT = 0.4
_CONSENSUS_WEIGHT = 1.6


def with_reruns(
    posterior: Posterior, corpus: Corpus, consensus: Consensus, threads: int, device: torch.device
) -> Posterior:
    """The posterior with its reruns, and each topic's stability among them."""
    topics, total = pooled_topics(posterior, corpus), len(consensus.reruns)
    partners, overlaps = zip(*(match(topics, as_topics(r)) for r in consensus.reruns), strict=True)
    kept = min(total, _MAX_KEPT)
    affordable = max(_MAX_BYTES // posterior.shares.size, 1)
    each = max(size for size in range(1, kept + 1) if kept % size == 0 and size <= affordable)
    matched = np.stack([consensus.reruns[r][partners[r]] for r in range(kept)])
    block = (np.arange(len(corpus)) % (kept // each)).astype(np.uint8)
    # Around the whole, a part f of the documents has (1 - f) / f times the whole's own variance.
    odds = consensus.fraction / (1 - consensus.fraction)
    reruns = Reruns(
        topics=matched,
        deviations=deviations(corpus, block, posterior.topics, matched, each, threads, device),
        block=block,
        scale=_SAMPLING_WEIGHT * odds + _CONSENSUS_WEIGHT / total,
    )
    estimates = posterior.estimates.assign(stability=("topic", np.mean(overlaps, axis=0)))
    return replace(posterior, reruns=reruns, estimates=estimates)


def deviations(
    corpus: Corpus,
    block: np.ndarray,
    topics: np.ndarray,
    reruns: np.ndarray,
    each: int,
    threads: int = 1,
    device: torch.device = CPU,
) -> np.ndarray:
    """`Reruns.deviations` for the last documents of the corpus, one for each of `block`.

    Where words change, a document's own shares are those under its period's topics. So a trend
    that arises only as words pass from one topic to another is not robust.
    """
    result, first = np.empty((len(block), each, topics.shape[1]), np.int8), len(corpus) - len(block)

    def fill(rows: np.ndarray) -> None:
        part, rng = corpus.counts[first + rows], np.random.default_rng(rows[0])
        period = corpus.period_index[first + rows].clip(max=len(topics) - 1)
        own = np.empty((len(rows), topics.shape[1]), np.float32)
        for number in np.unique(period):
            own[period == number] = fold_in(part[period == number], topics[number], device)
        for place, rerun in enumerate(np.split(reruns, len(reruns) // each)[block[rows[0]]]):
            result[rows, place] = quantised(fold_in(part, as_topics(rerun), device) - own, rng)

    by_block = [np.flatnonzero(block == number) for number in np.unique(block)]
    size = min(_CHUNK_ROWS, max(len(block) // 4, 2000))
    chunks = [c for rows in by_block for c in np.array_split(rows, math.ceil(len(rows) / size))]
    pool = ThreadPoolExecutor(threads)
    try:
        list(pool.map(fill, chunks))
    finally:
        pool.shutdown(cancel_futures=True)
    return result


def quantised(deviations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rounded at random, so that the mean of many small ones is kept."""
    noise = rng.random(deviations.shape, np.float32)
    return np.floor(_LEVELS * deviations + noise).clip(-_LEVELS, _LEVELS).astype(np.int8)


class RerunSums:
    """Weighted sums of the documents' deviations in every rerun.

    Where a document lacks a rerun, its deviation is predicted from its shares, and the residuals
    of the documents that have it are scaled up (the regression estimator of survey sampling).
    """

    def __init__(self, posterior: Posterior) -> None:
        assert posterior.reruns is not None
        self.shares, self.reruns = posterior.shares, posterior.reruns
        self.scale = self.reruns.scale
        self.num_blocks = len(self.reruns.topics) // self.reruns.deviations.shape[1]
        self.slopes = [self._slopes(block) for block in range(self.num_blocks)]

    def of(self, weights: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`weights @ deviations[rows]` as (R, m, K), and the variance (m, K) of estimating it.

        `weights` is a CSC or dense matrix, (m, rows).
        """
        shape, count = (weights.shape[0], -1, self.shares.shape[1]), self.num_blocks
        mean, block = weights @ self.shares[rows], self.reruns.block[rows]
        sums, noise = [], np.zeros(mean.shape)
        for number, slopes in enumerate(self.slopes):
            own = np.flatnonzero(block == number)
            part, total = weights[:, own], mean @ slopes
            residuals = self._observed(rows[own]) - self.shares[rows[own]] @ slopes
            sums.append((total + count * (part @ residuals)).reshape(shape))
            if count > 1:
                squares = part.power(2) if sp.issparse(part) else part**2
                noise += (count - 1) * (squares @ residuals**2).reshape(shape).mean(1)
        return np.concatenate(sums, axis=1).swapaxes(0, 1), noise

    def _observed(self, rows: np.ndarray) -> np.ndarray:
        width = self.reruns.deviations[0].size
        return self.reruns.deviations[rows].reshape(len(rows), width) / np.float32(_LEVELS)

    def _slopes(self, block: int) -> np.ndarray:
        rows = np.flatnonzero(self.reruns.block == block)[: None if self.num_blocks > 1 else 0]
        shares = self.shares[rows]
        gram = shares.T @ shares + 1e-3 * np.eye(shares.shape[1], dtype=np.float32)
        return np.linalg.solve(gram, shares.T @ self._observed(rows))


def rerun_variance(sums: np.ndarray, noise: np.ndarray, scale: float) -> np.ndarray:
    """What other topics add to the variance of estimates that deviate by `sums`, (R, ...).

    It comes from the mean absolute deviation, which one badly matched topic cannot take over.
    """
    return scale * (np.pi / 2 * np.abs(sums).mean(0) ** 2 - noise).clip(min=0)
