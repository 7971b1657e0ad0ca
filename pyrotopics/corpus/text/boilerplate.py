"""Paragraphs that many texts repeat word for word, such as a footer or a disclaimer.

Texts are compared sentence by sentence, since many files have lost their line breaks. A repeated
paragraph is a run of sentences that each occur in many different texts.
"""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby

import numpy as np
import pandas as pd

MIN_BYTES = 50
"""A shorter run, such as "Thank you very much.", is ordinary language."""
MIN_OWN_SHARE = 0.2
"""A text with less than this that is its own is a near copy, such as a signed form letter."""

_ENDS = {". ": ".\n", "? ": "?\n", "! ": "!\n", '." ': '."\n', "” ": "”\n"}
_UNSPACED_ENDS = "。！？"


def min_repeats(num_texts: int) -> int:
    """How many texts must have a paragraph: 5 of 100, 50 of 10,000, and 500 of a million."""
    return max(5, math.ceil(math.sqrt(num_texts) / 2))


def sentences(text: str) -> list[str]:
    """The sentences and lines of a text. Each is followed there by exactly one more character."""
    for end, marked in _ENDS.items():
        if end[-2] in text:  # one character is found many times faster than two
            text = text.replace(end, marked)
    if not text.isascii():
        for end in _UNSPACED_ENDS:
            text = text.replace(end, "\n")
    return text.split("\n")


class ParagraphFinder:
    """Keeps 12 bytes for each sentence of the texts that are added, and none of their text."""

    def __init__(self) -> None:
        self._hashes, self._lengths = array("q"), array("i")
        self._texts, self._ends = array("q"), array("q")

    def add(self, text: str) -> None:
        own = list(filter(None, map(str.strip, sentences(text))))
        self._hashes.extend(map(hash, own))
        self._lengths.extend(map(len, own))
        self._texts.append(hash(text))
        self._ends.append(len(self._hashes))

    def find(self, texts: Iterable[str]) -> list[str]:
        """The repeated paragraphs, with a sentence on each line. `texts` are those that were added.

        They are read again only if some sentence is frequent.
        """
        is_distinct = ~pd.Index(np.asarray(self._texts)).duplicated()
        least = min_repeats(int(is_distinct.sum()))
        frequent, is_witness = self._frequent(is_distinct, least)
        found: Counter[str] = Counter()
        for text, is_needed in zip(texts if frequent else (), is_witness.tolist(), strict=False):
            if is_needed:
                runs = _runs(text, lambda sentence: hash(sentence) in frequent)
                found.update({"\n".join(run) for _, _, run in runs})
        return sorted(paragraph for paragraph, count in found.items() if count >= least)

    def _frequent(self, is_distinct: np.ndarray, least: int) -> tuple[set[int], np.ndarray]:
        """The hashes of the frequent sentences, and which texts have them beside their own."""
        hashes, lengths, ends = map(np.asarray, (self._hashes, self._lengths, self._ends))
        values, counts = np.unique(hashes, return_counts=True)
        places = np.flatnonzero(pd.Index(hashes).isin(values[counts >= least]))
        rows = pd.DataFrame({"hash": hashes[places], "length": lengths[places]})
        rows["text"] = np.searchsorted(ends, places, side="right")
        rows = rows[is_distinct[rows["text"]]]
        rows = rows[rows.groupby("hash")["text"].transform("nunique") >= least]
        shared = np.bincount(rows["text"], rows["length"], len(ends))
        total = np.diff(np.r_[0, np.cumsum(lengths)][ends], prepend=0)
        is_long = 3 * shared >= MIN_BYTES  # a character has up to three bytes
        is_witness = is_long & (shared <= (1 - MIN_OWN_SHARE) * total)
        return set(rows["hash"][is_witness[rows["text"]]].tolist()), is_witness


class ParagraphRemover:
    """Takes paragraphs out of texts, and counts the texts that had each."""

    def __init__(self, paragraphs: Collection[str]) -> None:
        self.counts = dict.fromkeys(paragraphs, 0)
        self._known = {line for paragraph in paragraphs for line in paragraph.split("\n")}
        self._by_longest: dict[str, list[str]] = {}
        for paragraph in self.counts:
            self._by_longest.setdefault(max(paragraph.split("\n"), key=len), []).append(paragraph)

    def __call__(self, text: str) -> str:
        """The text without the paragraphs. One that has nothing else is a copy, and stays whole."""
        if not self._known or self._known.isdisjoint(map(str.strip, sentences(text))):
            return text
        kept, had, place = [], set(), 0
        for start, stop, run in _runs(text, self._known.__contains__):
            kept.append(text[place:start])
            place, lines = stop, "\n".join(run)
            had |= {p for line in run for p in self._by_longest.get(line, ()) if p in lines}
        rest = "".join([*kept, text[place:]])
        if not any(map(str.isalpha, rest)):
            return text
        for paragraph in had:
            self.counts[paragraph] += 1
        return rest


def _runs(text: str, is_known: Callable[[str], bool]) -> Iterator[tuple[int, int, list[str]]]:
    """The start, stop and sentences of each run of known sentences that is long enough."""
    spans, place = [], 0
    for piece in sentences(text):
        if sentence := piece.strip():
            spans.append((place, place + len(piece) + 1, sentence))
        place += len(piece) + 1
    for known, group in groupby(spans, lambda span: is_known(span[2])):
        if known:
            starts, stops, run = zip(*group, strict=True)
            if len(" ".join(run).encode(errors="replace")) >= MIN_BYTES:
                yield starts[0], stops[-1], list(run)
