"""Paragraphs that many texts repeat word for word, such as a footer or a disclaimer.

Texts are compared sentence by sentence, since many files have lost their line breaks. A repeated
paragraph is a run of sentences that each occur in many different texts.
Token lists are not searched.
"""

import math
import re
from array import array
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from itertools import accumulate, compress, count, islice

import numpy as np
import pandas as pd
import regex

MIN_BYTES = 50
"""A shorter run, such as "Thank you very much.", is ordinary language."""
MIN_OWN_SHARE = 0.2
"""A text with less than this that is its own is a near copy if its own part is a signature."""

_SAMPLED_TEXTS = 25  # of those that share the same sentences, to see what most of them add
_PLAIN_WORD = regex.compile(r"(?<![\w@.])\p{Ll}{2,}\b(?![@.]\w)|\p{Lo}{4}")  # not in an address
_FEW_SENTENCES = 8  # searching a text for these is faster than cutting it into sentences
_ENDS = {f"{end} ": f"{end}\n" for end in (".", "?", "!", '."', ".)", "”", "|")}
_UNSPACED_ENDS = "。！？।؟۔"
_LOST_SPACE = re.compile(r"\.(?=[A-Z])(?<=[a-z]{2}\.)")  # as in text that was scraped from a page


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
    return _LOST_SPACE.sub("\n", text).split("\n")


class ParagraphFinder:
    """Keeps 12 bytes for each sentence of the texts that are added, and none of their text."""

    def __init__(self) -> None:
        self._hashes, self._lengths = array("q"), array("i")
        self._texts, self._ends = array("q"), array("q")

    def add(self, text: str) -> None:
        own = _stripped(text)
        self._hashes.extend(map(hash, own))
        self._lengths.extend(map(len, own))
        self._texts.append(hash(text))
        self._ends.append(len(self._hashes))

    def find(self, texts: Callable[[], Iterable[str]]) -> list[str]:
        """The repeated paragraphs, with a sentence on each line.

        `texts` gives those that were added. They are gone through only if sentences repeat.
        """
        runs = _frequent_runs(*self._frequent_sentences(texts))
        wanted, spans = runs.groupby("text").indices, runs[["first", "last"]].to_numpy()
        paragraphs = []
        for number, own in _sentences_of(wanted, texts):
            paragraphs += ["\n".join(own[a : b + 1]) for a, b in spans[wanted[number]]]
        return sorted(filter(_is_long, paragraphs))

    def _frequent_sentences(self, texts: Callable[[], Iterable[str]]) -> tuple[pd.DataFrame, int]:
        """Their hash, text and place in it, apart from copies, and how many texts make frequent."""
        hashes, lengths, ends = map(np.asarray, (self._hashes, self._lengths, self._ends))
        is_distinct = ~pd.Index(np.asarray(self._texts)).duplicated()
        least = min_repeats(int(is_distinct.sum()))
        values, counts = np.unique(hashes, return_counts=True)
        found = np.flatnonzero(pd.Index(hashes).isin(values[counts >= least]))
        numbers = np.searchsorted(ends, found, side="right")
        places = found - np.r_[0, ends][numbers]
        rows = pd.DataFrame({"hash": hashes[found], "text": numbers, "place": places}, found)
        rows = _in_many_texts(rows[is_distinct[numbers]], least)
        shared = np.bincount(rows["text"], lengths[rows.index], len(ends))
        total = np.diff(np.r_[0, np.cumsum(lengths)][ends], prepend=0)
        has_little_else = (shared > (1 - MIN_OWN_SHARE) * total)[rows["text"]]
        return rows[~rows["text"].isin(_near_copies(rows[has_little_else], texts))], least


def _near_copies(rows: pd.DataFrame, texts: Callable[[], Iterable[str]]) -> pd.Index:
    """Of the texts that are mostly these sentences, the form letters.

    The others are short texts with a long footer. Texts with the same sentences are judged
    together, by whether most of them have something of their own to say.
    """
    forms = rows.groupby("text")["hash"].sum()
    sample = forms.groupby(forms).head(_SAMPLED_TEXTS)
    repeated = set(rows["hash"])
    says_more = {
        number: _is_prose(" ".join(line for line in own if hash(line) not in repeated))
        for number, own in _sentences_of(set(sample.index), texts)
    }
    votes = pd.Series(says_more, dtype=float).groupby(sample).mean()
    return forms.index[forms.map(votes) <= 0.5]


def _is_prose(text: str) -> bool:
    """Unlike a name and an address, it has words in lower case or, as a headline, no number."""
    is_headline = len(text.split()) >= 6 and not any(map(str.isdigit, text))
    return is_headline or len(_PLAIN_WORD.findall(text)) >= 4


def _sentences_of(
    numbers: Collection[int], texts: Callable[[], Iterable[str]]
) -> Iterable[tuple[int, list[str]]]:
    for number, text in enumerate(islice(texts(), max(numbers, default=-1) + 1)):
        if number in numbers:
            yield number, _stripped(text)


def _frequent_runs(rows: pd.DataFrame, least: int) -> pd.DataFrame:
    """For each run of frequent sentences that is frequent itself, one place where it stands."""
    is_first = (rows["text"].diff() != 0) | (rows["place"].diff() != 1)
    runs = rows.groupby(is_first.cumsum()).agg(
        hash=("hash", "sum"),
        text=("text", "first"),
        first=("place", "min"),
        last=("place", "max"),
    )
    return _in_many_texts(runs, least).drop_duplicates("hash")


def _in_many_texts(rows: pd.DataFrame, least: int) -> pd.DataFrame:
    return rows[rows.groupby("hash")["text"].transform("nunique") >= least]


def _stripped(text: str) -> list[str]:
    return list(filter(None, map(str.strip, sentences(text))))


def _is_long(paragraph: str) -> bool:
    return len(paragraph.encode(errors="replace")) >= MIN_BYTES


def without(text: str, gaps: list[tuple[int, int]]) -> str:
    """The text without the characters from the start to the end of each gap."""
    kept, place = [], 0
    for start, end in gaps:
        kept.append(text[place:start])
        place = end
    return "".join(kept) + text[place:]


class ParagraphRemover:
    """Takes paragraphs out of texts, and counts the texts that had each."""

    def __init__(self, paragraphs: Collection[str]) -> None:
        self.counts = dict.fromkeys(paragraphs, 0)
        self._known = {line for paragraph in paragraphs for line in paragraph.split("\n")}
        self._by_opening: dict[str, list[str]] = {}
        for paragraph in self.counts:
            self._by_opening.setdefault(paragraph.partition("\n")[0], []).append(paragraph)
        self._cached_removal = lru_cache(256)(self._removal)

    def __call__(self, text: str) -> str:
        """The text without the paragraphs."""
        return without(text, self.gaps(text))

    def gaps(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each part to leave out. A text with nothing else is a copy."""
        if not (span := self._span(text)):
            return []
        found, had = self._cached_removal(text[span])
        gaps = [(span.start + start, span.start + end) for start, end in found]
        if not any(map(str.isalpha, without(text, gaps))):
            return []
        for paragraph in had:
            self.counts[paragraph] += 1
        return gaps

    def _span(self, text: str) -> slice | None:
        """The part of a text that may hold paragraphs. For a footer, it is much the same in all.

        It has three more characters on each side, apart from spaces, which show if a sentence ends.
        """
        if len(self._known) > _FEW_SENTENCES:
            return slice(0, len(text))
        start, stop = len(text), 0
        for line in self._known:
            if (first := text.find(line)) >= 0:
                start, stop = min(start, first), max(stop, text.rfind(line) + len(line))
        if not stop:
            return None
        before, after = len(text[:start].rstrip()), len(text[stop:].lstrip())
        return slice(max(before - 3, 0), len(text) - after + 3)

    def _removal(self, text: str) -> tuple[list[tuple[int, int]], set[str]]:
        """The start and end of each run of paragraphs in a text, and the paragraphs that it had."""
        pieces = sentences(text)
        lines = list(map(str.strip, pieces))
        if self._known.isdisjoint(lines):
            return [], set()
        ends = [0, *accumulate(map(len, pieces))]
        gaps, had = [], set()
        for first, stop in self._runs(lines):
            if _is_long(run := "\n".join(filter(None, lines[first:stop]))):
                gaps.append((ends[first] + first, min(ends[stop] + stop, len(text))))
                had.update(self._held_by(run))
        return gaps, had

    def _runs(self, lines: list[str]) -> list[list[int]]:
        """The start and stop of each run of known sentences, with any blank lines among them."""
        runs: list[list[int]] = []
        for number in compress(count(), map(self._known.__contains__, lines)):
            if runs and not any(lines[runs[-1][1] : number]):
                runs[-1][1] = number + 1
            else:
                runs.append([number, number + 1])
        return runs

    def _held_by(self, run: str) -> list[str]:
        """The paragraphs that a run of sentences is, or else holds."""
        if run in self.counts:
            return [run]
        return [p for line in run.split("\n") for p in self._by_opening.get(line, ()) if p in run]
