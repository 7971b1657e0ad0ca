"""Runs of words that count as one, such as "machine translation"."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from pyrotopics.corpus.text.tokens import BOUNDARY, Lexicon

Phrase = tuple[str, ...]

SEPARATOR = "_"
MIN_NPMI = 0.5
MIN_COUNT = 5
MAX_PHRASES = 10_000


def find_phrases(
    streams: Sequence[np.ndarray], words: list[str], usable: np.ndarray
) -> list[Phrase]:
    """Collocations of three `usable` words, and then those of two, the most frequent first."""
    pairs, least = _find_pairs(streams, words, usable)
    ranked = sorted((-count, words[left], words[right]) for left, right, count in pairs.tolist())
    triples = sorted(
        (-count, *(words[number] for number in numbers))
        for *numbers, count in _find_triples(streams, pairs, least).tolist()
    )
    return [tuple(phrase) for _, *phrase in (*triples[:MAX_PHRASES], *ranked[:MAX_PHRASES])]


def _find_pairs(
    streams: Sequence[np.ndarray], words: list[str], usable: np.ndarray
) -> tuple[np.ndarray, float]:
    """Rows of two words and their count, and the least count that a phrase needs.

    A pair must have a normalised pointwise mutual information of `MIN_NPMI`, and be seen
    `MIN_COUNT` times and once in every 200,000 tokens.
    """
    size = len(words)
    singles, tables = np.zeros(size), [sparse.csr_matrix((size, size), dtype=np.int64)]
    for stream in streams:
        singles += np.bincount(stream, minlength=size)
        left, right = stream[:-1], stream[1:]
        keep = usable[left] & usable[right] & (left != right)
        ones = np.ones(keep.sum(), np.int64)
        tables.append(sparse.csr_matrix((ones, (left[keep], right[keep])), (size, size)))
        # Adding only matrices of similar size keeps the total cost at n log n.
        while len(tables) > 1 and 2 * tables[-1].nnz >= tables[-2].nnz:
            tables.append(tables.pop() + tables.pop())
    total, found = singles[BOUNDARY + 1 :].sum(), sum(tables[1:], tables[0]).tocoo()
    information = np.log(found.data * total / (singles[found.row] * singles[found.col]))
    strong = information >= MIN_NPMI * np.log(total / found.data)
    least = max(MIN_COUNT, total / 200_000)
    keep = strong & (found.data >= least)
    return np.column_stack([found.row, found.col, found.data])[keep], least


def _find_triples(streams: Sequence[np.ndarray], pairs: np.ndarray, least: float) -> np.ndarray:
    """Rows of three words and their count: two `pairs` that overlap in most uses of one of them."""
    known, overlaps = pd.Index(pairs[:, 0] << 32 | pairs[:, 1]), [np.zeros(0, np.int64)]
    for stream in streams:
        numbers = known.get_indexer(stream[:-1].astype(np.int64) << 32 | stream[1:])
        first, second = numbers[:-1], numbers[1:]
        keep = (first >= 0) & (second >= 0) & (stream[:-2] != stream[2:])
        overlaps.append(first[keep] << 32 | second[keep])
    both, counts = np.unique(np.concatenate(overlaps), return_counts=True)
    first, second = pairs[both >> 32], pairs[both & 0xFFFFFFFF]
    keep = (counts >= least) & (2 * counts > np.minimum(first[:, 2], second[:, 2]))
    return np.column_stack([first[:, :2], second[:, 1], counts])[keep]


def merge_phrases(stream: np.ndarray, phrases: Sequence[Phrase], lexicon: Lexicon) -> None:
    """Put each phrase in place of its words. Of two that overlap, the earlier in the list wins."""
    if not phrases:
        return
    numbered = [[lexicon[word] for word in phrase] for phrase in phrases]
    pairs = stream[:-1].astype(np.int64) << 32 | stream[1:]
    order = np.argsort(pairs)
    openings = np.array([numbers[0] << 32 | numbers[1] for numbers in numbered])
    firsts, lasts = np.searchsorted(pairs[order], [openings, openings + 1])
    for index in np.flatnonzero(lasts > firsts).tolist():
        starts = order[firsts[index] : lasts[index]]
        for offset, number in enumerate(numbered[index]):
            starts = starts[stream[starts + offset] == number]  # a BOUNDARY ends the stream
        stream[starts[:, None] + np.arange(len(numbered[index]))] = BOUNDARY
        stream[starts] = lexicon[SEPARATOR.join(phrases[index])]
