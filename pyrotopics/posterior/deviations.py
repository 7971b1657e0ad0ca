"""How far the documents' shares would move if the topics had come out otherwise.

Each rerun's topics are matched to the fit's, and the documents are folded in under both. The
difference is kept for each document, so that it can be averaged over any group later. In a large
corpus each document keeps that of only a few reruns, and the rest is estimated.
"""

import math
from dataclasses import replace

import numpy as np
import torch

from pyrotopics.corpus import Corpus
from pyrotopics.posterior.alignment import match
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.posterior.reruns import Reruns, quantised
from pyrotopics.reruns.consensus import Consensus
from pyrotopics.reruns.on_device import CPU
from pyrotopics.reruns.quick_fit import as_topics, fold_in
from pyrotopics.runtime.threads import threaded_map

_MAX_KEPT = 24  # reruns
_MAX_BYTES = 2**26  # of deviations, unless one for each document takes more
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
    with threaded_map(threads) as mapped:
        matches = list(mapped(lambda rerun: match(topics, as_topics(rerun)), consensus.reruns))
    partners, overlaps = zip(*matches, strict=True)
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
    return replace(posterior, reruns=reruns, stability=np.mean(overlaps, axis=0))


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
    with threaded_map(threads, device) as mapped:
        list(mapped(fill, chunks))
    return result
