"""Long texts, and the passages that they are cut into."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import regex

from pyrotopics.corpus.text.boilerplate import ParagraphRemover, without
from pyrotopics.corpus.text.tokens import Document

DEFAULT_PASSAGE_WORDS = 150
MAX_FEW_TEXTS = 1_000
MIN_LONG_WORDS = 500

_SENTENCE_END = regex.compile(r"""[.!?。！？]["'”’)]*\s*$""")
# For the length of a passage, two Chinese or Japanese characters count as a word.
_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}"
_PIECE = regex.compile(rf"(?:[{_CJK}]{{1,2}}\p{{P}}*|[^\s{_CJK}]+)\s*")
_CJK_RUN = regex.compile(rf"[{_CJK}]+")


def count_words(document: Document) -> int:
    if not isinstance(document, str):
        return len(document)
    unspaced = 0 if document.isascii() else sum(map(len, _CJK_RUN.findall(document)))
    return len(document.split()) + unspaced // 2


def are_few_and_long(lengths: Sequence[int]) -> bool:
    """Whether texts of these numbers of words are better modelled as passages.

    A long text holds most subjects, so among few of them the topics become eras or authors.
    """
    is_few = 0 < len(lengths) <= MAX_FEW_TEXTS
    return is_few and bool(np.median(lengths) >= max(MIN_LONG_WORDS, 2 * len(lengths)))


def cut_passages(
    document: Document, size: int, remove: ParagraphRemover
) -> tuple[list[Document], list[tuple[int, int]]]:
    """Passages of about `size` words each, and the start and end of each in the document.

    A text loses its repeated paragraphs first, and is cut after a sentence if one ends nearby.
    """
    if not isinstance(document, str):
        offsets = list(pairwise(_even_cuts(len(document), size)))
        return [document[start:end] for start, end in offsets], offsets
    gaps = remove.gaps(document)
    text = without(document, gaps)
    words = _PIECE.findall(text)
    cuts = _even_cuts(len(words), size)
    cuts[1:-1] = [_sentence_end(words, cut, size // 4) for cut in cuts[1:-1]]
    passages = ["".join(words[start:end]) for start, end in pairwise(cuts)]
    leading_space = len(text) - sum(map(len, passages))
    edges = accumulate(map(len, passages), initial=leading_space)
    return list(passages), [_with_gaps(start, end, gaps) for start, end in pairwise(edges)]


def _even_cuts(num_words: int, size: int) -> list[int]:
    num_passages = max(1, round(num_words / size))
    return np.linspace(0, num_words, num_passages + 1).astype(int).tolist()


def _with_gaps(start: int, end: int, gaps: list[tuple[int, int]]) -> tuple[int, int]:
    """Where a passage stood before the `gaps` were taken out of its text."""
    for gap_start, gap_end in gaps:
        if gap_start <= start:
            start += gap_end - gap_start
        if gap_start < end:
            end += gap_end - gap_start
    return start, max(start, end)


def _sentence_end(words: Sequence[str], near: int, reach: int) -> int:
    for distance in range(reach + 1):
        for cut in (near - distance, near + distance):
            if _SENTENCE_END.search(words[cut - 1]):
                return cut
    return near
