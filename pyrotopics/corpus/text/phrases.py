"""Runs of words that count as one, such as "machine translation"."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from pyrotopics.corpus.text.tokens import BOUNDARY, Lexicon

Phrase = tuple[str, ...]

SEPARATOR = "_"
MIN_NPMI = 0.5
MIN_COUNT = 5
MAX_PHRASES = 10_000


def find_phrases(
    streams: Iterable[np.ndarray], words: list[str], usable: np.ndarray
) -> list[Phrase]:
    """Collocations of two `usable` words, the most frequent first.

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
    keep = strong & (found.data >= max(MIN_COUNT, total / 200_000))
    chosen = zip(found.data[keep], found.row[keep], found.col[keep], strict=True)
    ranked = sorted((-count, words[left], words[right]) for count, left, right in chosen)
    return [(left, right) for _, left, right in ranked[:MAX_PHRASES]]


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
