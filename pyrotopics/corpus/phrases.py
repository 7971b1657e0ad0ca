"""Runs of words that count as one, such as "machine translation"."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from pyrotopics.corpus.tokens import BREAK, Lexicon

Phrase = tuple[str, ...]

JOINER = "_"
LEAST_NPMI = 0.5
LEAST_COUNT = 5
MOST_PHRASES = 10_000


def find_phrases(
    streams: Iterable[np.ndarray], words: list[str], usable: np.ndarray
) -> list[Phrase]:
    """Pairs of usable words that keep each other's company, the commonest first.

    A pair must have a normalised pointwise mutual information of `LEAST_NPMI`, and be seen
    `LEAST_COUNT` times and once in every 200,000 tokens.
    """
    size = len(words)
    singles, tables = np.zeros(size), [sparse.csr_matrix((size, size), dtype=np.int64)]
    for stream in streams:
        singles += np.bincount(stream, minlength=size)
        left, right = stream[:-1], stream[1:]
        keep = usable[left] & usable[right] & (left != right)
        ones = np.ones(keep.sum(), np.int64)
        tables.append(sparse.csr_matrix((ones, (left[keep], right[keep])), (size, size)))
        # A sum copies both tables, so each waits for one of like size.
        while len(tables) > 1 and 2 * tables[-1].nnz >= tables[-2].nnz:
            tables.append(tables.pop() + tables.pop())
    total, found = singles[BREAK + 1 :].sum(), sum(tables[1:], tables[0]).tocoo()
    information = np.log(found.data * total / (singles[found.row] * singles[found.col]))
    strong = information >= LEAST_NPMI * np.log(total / found.data)
    keep = strong & (found.data >= max(LEAST_COUNT, total / 200_000))
    chosen = zip(found.data[keep], found.row[keep], found.col[keep], strict=True)
    ranked = sorted((-count, words[left], words[right]) for count, left, right in chosen)
    return [(left, right) for _, left, right in ranked[:MOST_PHRASES]]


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
            starts = starts[stream[starts + offset] == number]  # a BREAK ends the stream
        stream[starts[:, None] + np.arange(len(numbered[index]))] = BREAK
        stream[starts] = lexicon[JOINER.join(phrases[index])]
