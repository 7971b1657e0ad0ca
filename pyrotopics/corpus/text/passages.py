"""Long texts, and the passages that they are cut into."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex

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


def cut_passages(document: Document, size: int) -> list[Document]:
    """Passages of about `size` words each. Texts are cut after a sentence, if one ends nearby."""
    words = _PIECE.findall(document) if isinstance(document, str) else document
    cuts = np.linspace(0, len(words), max(1, round(len(words) / size)) + 1).astype(int).tolist()
    if isinstance(document, str):
        cuts[1:-1] = [_sentence_end(words, cut, size // 4) for cut in cuts[1:-1]]
        return ["".join(words[start:stop]) for start, stop in pairwise(cuts)]
    return [words[start:stop] for start, stop in pairwise(cuts)]


def _sentence_end(words: Sequence[str], near: int, reach: int) -> int:
    for distance in range(reach + 1):
        for cut in (near - distance, near + distance):
            if _SENTENCE_END.search(words[cut - 1]):
                return cut
    return near
