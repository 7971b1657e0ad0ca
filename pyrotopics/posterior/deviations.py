"""How far the documents' shares would move if the topics had come out otherwise.

Each rerun's topics are matched to the fit's, and the documents are folded in under both. The
difference is kept for each document, so that it can be averaged over any group later. In a large
corpus each document keeps that of only a few reruns, and the rest is estimated.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import best_matching
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.posterior.reruns import Reruns, quantised
from pyrotopics.reruns.consensus import Consensus, in_groups
from pyrotopics.reruns.quick_fit import as_probabilities, as_tokens, fold_in
from pyrotopics.runtime.run import Run
from pyrotopics.runtime.threads import threaded_map

_MAX_KEPT = 24  # reruns
_MAX_BYTES = 2**26  # of deviations, unless one for each document takes more
# Documents are folded in a run at a time. Each run makes its own copy of every rerun's topics,
# which costs little beside so many cells for each word.
_CELLS_FOR_A_WORD = 50

# A fit varies less than one rerun does. These weights were set so that its intervals hold on real
# corpora: see docs/quality.md.
_SAMPLING_WEIGHT = 0.4
_CONSENSUS_WEIGHT = 1.6


def with_reruns(posterior: Posterior, corpus: Corpus, consensus: Consensus, run: Run) -> Posterior:
    """The posterior with its reruns, and each topic's stability among them."""
    total, device = len(consensus.reruns), run.device
    partners, overlaps = _matches(pooled_topics(posterior, corpus), consensus.reruns, run.threads)
    kept = min(total, _MAX_KEPT)
    affordable = max(_MAX_BYTES // posterior.shares.size, 1)
    each = max(size for size in range(1, kept + 1) if kept % size == 0 and size <= affordable)
    numbers = torch.arange(kept, device=device)[:, None]
    matched = consensus.reruns[numbers, ops.send(partners[:kept], device)]
    block = (np.arange(len(corpus)) % (kept // each)).astype(np.uint8)
    # Around the whole, a part f of the documents has (1 - f) / f times the whole's own variance.
    odds = consensus.fraction / (1 - consensus.fraction)
    documents = run.counts(corpus.counts), corpus.period_index, block
    reruns = Reruns(
        topics=ops.to_numpy(matched),
        deviations=deviations(*documents, posterior.topics, matched, each, run.threads),
        block=block,
        scale=_SAMPLING_WEIGHT * odds + _CONSENSUS_WEIGHT / total,
    )
    return replace(posterior, reruns=reruns, stability=overlaps.mean(0))


def _matches(topics: np.ndarray, reruns: Tensor, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Each topic's partner in each rerun, and their overlap. Both are (reruns, K)."""
    roots = ops.as_tensor(np.sqrt(topics), reruns.device)

    def match(group: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        overlaps = roots @ as_probabilities(as_tokens(reruns[group])).sqrt_().mT
        pairs = [(overlap, best_matching(overlap)) for overlap in ops.to_numpy(overlaps)]
        return [(best[1], overlap[best].clip(max=1)) for overlap, best in pairs]

    with threaded_map(threads, reruns.device) as mapped:
        matches = [found for group in mapped(match, in_groups(reruns)) for found in group]
    partners, overlaps = zip(*matches, strict=True)
    return np.array(partners, np.int64), np.array(overlaps)


def deviations(
    counts: ops.SparseCounts,
    period: np.ndarray,
    block: np.ndarray,
    topics: np.ndarray,
    reruns: Tensor,
    each: int,
    threads: int = 1,
) -> np.ndarray:
    """`Reruns.deviations` for documents with these counts, periods and blocks.

    They are computed where `reruns` lie. Where words change, a document's fitted shares are those
    under its period's topics. So a trend that arises only as words pass from one topic to another
    is not robust.
    """
    device, num_topics = reruns.device, topics.shape[1]
    fitted_topics, version = ops.as_tensor(topics, device), period.clip(max=len(topics) - 1)
    result = torch.empty(len(block), each, num_topics, dtype=torch.int8, device=device)

    def fill(rows: np.ndarray) -> None:
        rows = rows[np.argsort(version[rows], kind="stable")]
        part, rng = counts.take(rows).to(device), np.random.default_rng(rows[0])
        numbers, firsts = np.unique(version[rows], return_index=True)
        runs = map(slice, firsts.tolist(), [*firsts[1:].tolist(), len(rows)])
        pairs = zip(runs, numbers.tolist(), strict=True)
        fitted = torch.cat([fold_in(part.run(run), fitted_topics[number]) for run, number in pairs])
        first, moved = each * int(block[rows[0]]), []
        for rerun in reruns[first : first + each]:
            shares = fold_in(part, as_probabilities(as_tokens(rerun)))
            moved.append(quantised(shares.sub_(fitted), rng))
        result[ops.send(rows, device)] = torch.stack(moved, 1)

    most_cells = max(_CELLS_FOR_A_WORD * counts.num_words, ops.chunk_cells(num_topics, device))
    sizes, chunks = np.diff(counts.host_offsets) + 1, []
    for number in np.flatnonzero(np.bincount(block)):
        rows = np.flatnonzero(block == number)
        wanted = 2 * math.ceil(sizes[rows].sum() / (2 * most_cells))  # two threads get equal work
        chunks += np.array_split(rows, min(wanted, len(rows)))
    with threaded_map(threads, device) as mapped:
        list(mapped(fill, chunks))
    return ops.to_numpy(result)
