"""Topics for the themes that new documents have and a fit's own topics lack.

They start from an NMF of the words that the old topics underrate, and are fitted by EM beside the
old topics, which stay fixed. Any such topic fits its own documents, so it is also fitted on halves
of them. It is kept only if it helps to predict the other half, and that half uses it clearly more
than old documents do.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch

from pyrotopics import ops
from pyrotopics.corpus.matrices import row_sums, thinned, widened
from pyrotopics.posterior.alignment import match, overlap
from pyrotopics.reruns.nmf import factorise
from pyrotopics.reruns.quick_fit import ALPHA, as_probabilities, fold_in, tf_idf

MAX_NEW_WORDS = 5000

_UNKNOWN_MASS = 0.005
_MAX_TOKENS = 3_000_000
_NMF_STEPS, _EM_STEPS, _LOCAL_STEPS = 30, 15, 2
_MIN_RATIO, _MIN_EVIDENCE = 2.0, 3.0  # of a share in new documents to that in old; standard errors
_MIN_GAIN = 0.1  # nats for each of a topic's tokens, by which it must improve predictions
_MAX_SCORED = 2000  # documents of each half
_MIN_OVERUSE = 3.0


@dataclass(frozen=True)
class NewTopics:
    """M topics over the old vocabulary and then the new `words`.

    Attributes:
        words: the places among the unknown words of those that the topics claim.
        counts: the tokens by topic and word, (M, V + words).
        halves: the same from each half of the documents, (halves, M, V + words).
        is_theme: whether a topic passed the test, (M,). The others come last, and have no tokens.
    """

    words: np.ndarray
    counts: np.ndarray
    halves: np.ndarray
    is_theme: np.ndarray


def find_new_topics(
    known: sp.csr_matrix,
    unknown: sp.csr_matrix,
    text: np.ndarray,
    old: sp.csr_matrix,
    topics: np.ndarray,
    size: int,
    rare: float,
    device: torch.device,
) -> NewTopics:
    """`size` topics for new documents with these counts, whose passages belong to each `text`.

    `old` holds the counts of some old documents, and `topics` are the fit's, (K, V). An unknown
    word is new if it is in over `rare` documents.
    """
    rng, num_known = np.random.default_rng(0), known.shape[1]
    spread = unknown.getnnz(0)
    candidates = np.argsort(-spread, kind="stable")[: (spread > rare).sum()]
    candidates = np.sort(candidates[:MAX_NEW_WORDS])
    counts = sp.hstack([known, unknown[:, candidates]], "csr", np.int32)
    is_used = (rng.random(text.max() + 1) < _MAX_TOKENS / max(counts.sum(), 1))[text]
    counts, text = counts[is_used], text[is_used]
    old = widened(old, counts.shape[1])

    # While the new topics are sought, the old ones can take new words that belong to no theme.
    fixed = np.pad(topics, ((0, 0), (0, len(candidates))))
    fixed[:, num_known:] = _UNKNOWN_MASS * spread[candidates] / max(spread[candidates].sum(), 1)
    expected = row_sums(counts) @ _shares(ops.SparseCounts.of(counts, device), fixed) @ fixed
    weights = (1 - expected / counts.sum(0).A1.clip(min=1e-9)).clip(min=0)
    whole = _fit(counts, fixed, weights, size, rng, device)

    is_first = (rng.permutation(text.max() + 1) % 2 == 0)[text]
    fits, tests = [whole], []
    for half in (is_first, ~is_first):
        found = _fit(counts[half], fixed, weights, size, rng, device)
        fits.append(found[match(as_probabilities(whole), as_probabilities(found))[0]])
        tests.append(counts[rng.permutation(np.flatnonzero(~half))[:_MAX_SCORED]])
    (whole, *halves), is_theme = _pruned(np.stack(fits), tests, fixed, counts.sum(), device)
    if is_theme.any():
        added = [as_probabilities(half[is_theme]) for half in halves]
        is_theme[is_theme] = _is_newer(tests, old, fixed, added, device)
    whole, halves = whole * is_theme[:, None], [half * is_theme[:, None] for half in halves]
    order = np.lexsort((-whole.sum(1), ~is_theme))
    is_claimed = whole[is_theme].sum(0)[num_known:] > counts.sum(0).A1[num_known:] / 2
    columns = np.concatenate([np.arange(num_known), num_known + np.flatnonzero(is_claimed)])
    return NewTopics(
        candidates[is_claimed],
        whole[order][:, columns],
        np.stack(halves)[:, order][..., columns],
        is_theme[order],
    )


def unexplained_words(
    counts: sp.csr_matrix, expected: np.ndarray, rare: float
) -> tuple[np.ndarray, float]:
    """The columns that are used far more than `expected`, and the part of all tokens that is."""
    excess = counts.sum(0).A1 - expected
    columns = np.flatnonzero(
        (excess > (_MIN_OVERUSE - 1) * expected) & (counts.getnnz(0) > rare + 2)
    )
    order = np.argsort(-excess[columns], kind="stable")
    return columns[order], float(excess[columns].sum() / max(counts.sum(), 1))


def _shares(counts: ops.SparseCounts, topics: np.ndarray) -> np.ndarray:
    return ops.to_numpy(fold_in(counts, ops.as_tensor(topics, counts.device)))


def _fit(
    counts: sp.csr_matrix,
    fixed: np.ndarray,
    weights: np.ndarray,
    size: int,
    rng: np.random.Generator,
    device: torch.device,
) -> np.ndarray:
    """The tokens by new topic and word. `weights` say how far each word is underrated."""
    if not counts.nnz:
        return np.zeros((size, counts.shape[1]), np.float32)
    cells, old = ops.SparseCounts.of(counts, device), ops.as_tensor(fixed, device).clamp(min=1e-12)
    excess = ops.as_tensor(tf_idf(counts).data * (weights + 1e-3)[counts.indices], device)
    parts = factorise(cells.with_counts(excess), size, _NMF_STEPS, [rng])[1][0].T + 1e-9
    added = 0.99 * parts / parts.sum(1, keepdim=True) + 0.01 / parts.shape[1]
    alpha = old.new_full((1, len(fixed) + size), ALPHA)
    by_document = old.new_zeros(len(cells), alpha.shape[1])
    for _ in range(_EM_STEPS):
        table, guess = torch.cat([old, added]).T, by_document + alpha
        by_document, by_word = ops.expected_tokens(cells, table, alpha, guess, _LOCAL_STEPS)
        tokens = by_word.T[len(fixed) :]
        added = as_probabilities(tokens)
    return ops.to_numpy(tokens)


def _pruned(
    fits: np.ndarray,
    tests: list[sp.csr_matrix],
    fixed: np.ndarray,
    num_tokens: int,
    device: torch.device,
) -> tuple[np.ndarray, np.ndarray]:
    """The whole's and the halves' counts, and which topics are needed to predict the `tests`.

    From the smallest on, each topic is tried against joining it to its most alike, and against
    leaving it out. So one theme does not become two, nor an old theme a new one.
    """
    rng = np.random.default_rng(0)
    seen = [thinned(test, 0.5, rng) for test in tests]
    scored = [test - part for test, part in zip(tests, seen, strict=True)]
    pairs = [
        [ops.SparseCounts.of(part, device) for part in pair]
        for pair in zip(seen, scored, strict=True)
    ]

    def score(fits: np.ndarray, is_kept: np.ndarray) -> float:
        total = 0.0
        for half, (known, cells) in zip(fits[1:], pairs, strict=True):
            both = np.vstack([fixed, as_probabilities(half[is_kept])]).clip(min=1e-12)
            topics = ops.as_tensor(both, device)
            chance = ops.products(cells, fold_in(known, topics), topics.T)
            total += (cells.count * chance.double().log()).sum().item()
        return total

    is_kept, numbers = np.ones(fits.shape[1], bool), np.arange(fits.shape[1])
    best, num_scored = score(fits, is_kept), sum(cells.sum() for cells in scored)
    margins = _MIN_GAIN * num_scored * fits[0].sum(1) / max(num_tokens, 1)
    for topic in np.argsort(fits[0].sum(1)):
        others, joined = is_kept & (numbers != topic), fits.copy()
        likeness = overlap(as_probabilities(fits[0]), as_probabilities(fits[0, topic]))
        joined[:, (likeness * others).argmax()] += fits[:, topic]
        options = [(score(fits, others), fits)]
        if others.any():
            options.append((score(joined, others), joined))
        without, simpler = max(options, key=lambda option: option[0])
        if best - without <= margins[topic]:
            best, fits, is_kept = without, simpler, others
    return fits, is_kept


def _is_newer(
    tests: list[sp.csr_matrix],
    old: sp.csr_matrix,
    fixed: np.ndarray,
    added: list[np.ndarray],
    device: torch.device,
) -> np.ndarray:
    """Whether the new documents use each added topic clearly more than the `old` ones."""

    def used(counts: sp.csr_matrix, topics: np.ndarray) -> np.ndarray:
        """The shares, less the floor that the prior gives them."""
        shares = _shares(ops.SparseCounts.of(counts, device), np.vstack([fixed, topics]))
        floor = ALPHA / (row_sums(counts) + ALPHA * shares.shape[1])
        return shares[:, len(fixed) :] - floor[:, None]

    now = np.concatenate([used(test, topics) for test, topics in zip(tests, added, strict=True)])
    before = np.mean([used(old, topics) for topics in added], axis=0)
    error = np.sqrt(now.var(0) / len(now) + before.var(0) / len(before))
    mean, earlier = now.mean(0), before.mean(0)
    return (mean > _MIN_RATIO * earlier) & (mean - earlier > _MIN_EVIDENCE * error)
