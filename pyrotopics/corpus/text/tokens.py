"""Texts to streams of word numbers."""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from pyrotopics.corpus.limits import MAX_WORD_TYPES
from pyrotopics.corpus.text.cleaning import RULES
from pyrotopics.corpus.text.segmenters import Tokenizer, as_function
from pyrotopics.corpus.text.stop_words import normalize_word, special_letters
from pyrotopics.corpus.values import strings
from pyrotopics.messages import option

Document = str | Sequence[str]

BOUNDARY = 0
"""The id of the empty word, which stands for punctuation, a numeral or a document's end."""

LINE_HYPHEN = "\u034f"
"""Replaces a hyphen at the end of a line, until it is known whether the word has a hyphen there.

It is the combining grapheme joiner, which stays inside a token.
"""

_PACKED_BOUNDARY = struct.pack("i", BOUNDARY)
_MAX_CACHED_PIECES = 500_000

_PATTERN = r"""
    ( (?:[{letter}]\.){{2,30}}+(?!\w)                            # u.s.
    | (?=[-\#{digit}]{{0,30}}+[{letter}])                        # not a numeral
      \#?[{letter}{digit}][{letter}{mark}{digit}]*+
      (?:[-'_&·\u200c\u200d][{letter}{mark}{digit}]++)*+         # covid-19, o'brien, r&d
      (?:(?<=\b[{letter}])(?:\+\+|\#))?                          # c++
    ) | [^{letter}{digit}\#]++ | [{digit}]++
"""
_TOKEN = regex.compile(_PATTERN.format(letter=r"\p{L}", digit=r"\p{N}", mark=r"\p{M}"), regex.X)
_ASCII_TOKEN = re.compile(_PATTERN.format(letter="a-z", digit="0-9", mark=""), re.X)  # faster
_ADDRESS = regex.compile(r"(?:https?://|\bwww\.|\b10\.\d{4,9}/)\S*|^\W*+[\w.+-]++@[\w-]++\.\w\S*")
_CLITIC = regex.compile(r"^(?:[cdjlmnst]|qu|[dn]ell|all|sull|dall|un)'(?=\p{L}{2})|'s$")
_ELIDING_LANGUAGES = ("ca", "fr", "it")
_ELISION = regex.compile(r"^(?:(?:[cdjlmnst]|\p{L}*qu|\p{L}{0,2}[aeu]ll|un|quest)')+")
_APOSTROPHE = regex.compile(r"(?:-\p{L})?'")  # also that of "chef-d'œuvre"
# Not before "and", as in "pre- and post-war".
_BROKEN_WORD = regex.compile(
    r"([-‐‑¬\u00ad])(?<=[\p{L}\p{M}].)[^\S\r\n]*+(?:\r\n?|\n)[^\S\r\n]*+(?=\w)(?!(?:and|und|oder)\s)"
)
_SYLLABLE = regex.compile(r"[\p{Han}\p{Hangul}]")
_NOT_PUNCTUATION = regex.compile(r"[^\p{P}\s]")


def split_words(piece: str, language: str | None = None, rules: int = RULES) -> list[str]:
    """The words in a run of characters without spaces, with "" for what is not a word."""
    piece = normalize_word(piece, language)
    if piece.isalpha():
        return [piece]
    if piece[:-1].isalpha() and piece[-1] in ".,;:!?)":
        return [piece[:-1], ""]
    if len(parts := piece.split()) != 1:  # such as no-break spaces, which Arrow does not cut at
        return [word for part in parts for word in split_words(part, language, rules)]
    if "/" in piece or "@" in piece or "www." in piece:
        piece = _ADDRESS.sub(" ", piece)
    words = (_ASCII_TOKEN if piece.isascii() else _TOKEN).findall(piece)
    if "'" not in piece:
        return words
    return [part for word in words for part in _without_clitics(word, language, rules)]


def _without_clitics(word: str, language: str | None, rules: int) -> list[str]:
    """Where apostrophes mark elision, a word is cut at each. Beside English, only at known ones."""
    codes = set((language or "").split("+"))
    if rules < 3 or codes.isdisjoint(_ELIDING_LANGUAGES):
        return [_CLITIC.sub("", word)]
    word = _ELISION.sub("", word).removesuffix("'s")
    return [word] if "en" in codes else _APOSTROPHE.split(word)


def mark_broken_words(text: str) -> str:
    """Join each word that is hyphenated at a line's end, with `LINE_HYPHEN` between its parts."""

    def joint(match: regex.Match[str]) -> str:
        before, after = text[match.start() - 1], text[match.end()]
        if match[1] in "¬\u00ad":
            return ""
        return "-" if after.isdigit() or (before.islower() and after.isupper()) else LINE_HYPHEN

    return _BROKEN_WORD.sub(joint, text) if "\n" in text or "\r" in text else text


def is_too_short(word: str) -> bool:
    """Whether a word is a lone letter. A Chinese or Korean character is a syllable."""
    return len(word) < 2 and not _SYLLABLE.match(word)


class Lexicon(dict[str, int]):
    """Maps words to integer ids, and gives a new word the next id."""

    def __init__(self) -> None:
        super().__init__({"": BOUNDARY})
        self.words = [""]

    def __missing__(self, word: str) -> int:
        if not isinstance(word, str):
            raise TypeError(
                f"A token must be a string, not {word!r}. For (word number, count) pairs or a "
                "matrix, use Corpus.from_counts."
            )
        if len(self.words) > MAX_WORD_TYPES:
            raise ValueError(
                f"The texts hold over {MAX_WORD_TYPES:,} different words, which is the limit. "
                f"Check that they are running text, or pass a {option('tokenizer')} that leaves "
                "out codes."
            )
        number = self[word] = len(self.words)
        self.words.append(str(word))
        return number


class _TokenCache(dict[str, bytes]):
    """Maps each whitespace-delimited piece of text to its word ids, packed as int32."""

    def __init__(self, lexicon: Lexicon, split: Callable[[str], list[str]]) -> None:
        self.lexicon, self.split = lexicon, split

    def __missing__(self, piece: str) -> bytes:
        if len(self) >= _MAX_CACHED_PIECES:
            self.clear()
        numbers = [self.lexicon[word] for word in self.split(piece)]
        packed = self[piece] = struct.pack(f"{len(numbers)}i", *numbers)
        return packed


class Encoder:
    """Turns texts and token lists into word numbers."""

    def __init__(self, tokenizer: Tokenizer | str | None, language: str | None, rules: int) -> None:
        self.tokenizer = None if tokenizer is None else as_function(tokenizer)
        self.language = language
        self.lexicon = Lexicon()
        split = _keep_token if tokenizer else partial(split_words, language=language, rules=rules)
        self._pieces = _TokenCache(self.lexicon, split)

    def encode(self, documents: Sequence[Document]) -> tuple[np.ndarray, np.ndarray]:
        """The word numbers of all documents in a row, and the offset at which each starts.

        Every document ends with a BOUNDARY.
        """
        if self.tokenizer is None and all(isinstance(document, str) for document in documents):
            return self._encode_texts(documents)
        packed = [self._pack(document) + _PACKED_BOUNDARY for document in documents]
        offsets = np.cumsum([0, *map(len, packed)]) // len(_PACKED_BOUNDARY)
        return np.frombuffer(bytearray().join(packed), np.int32), offsets

    def _encode_texts(self, texts: Sequence[Document]) -> tuple[np.ndarray, np.ndarray]:
        """Split at white space in Arrow, so that Python tokenizes each distinct piece only once."""
        ended = strings([f"{text} .".encode(errors="replace") for text in texts])
        pieces = pc.ascii_split_whitespace(
            ended if special_letters(self.language) else pc.ascii_lower(ended)
        )
        distinct = pieces.values.dictionary_encode()
        packed = list(map(self._pieces.__getitem__, distinct.dictionary.to_pylist()))
        _, ends, data = pa.array(packed, pa.large_binary()).take(distinct.indices).buffers()
        offsets = np.frombuffer(ends, np.int64)[pieces.offsets.to_numpy()] // len(_PACKED_BOUNDARY)
        return np.frombuffer(data, np.int32, offsets[-1]).copy(), offsets

    def _pack(self, document: Document) -> bytes:
        if not isinstance(document, str):
            return struct.pack(f"{len(document)}i", *map(self.lexicon.__getitem__, document))
        pieces = self._tokenize(document) if self.tokenizer else document.split()
        return b"".join(map(self._pieces.__getitem__, pieces))

    def _tokenize(self, text: str) -> Iterable[str]:
        assert self.tokenizer is not None
        tokens = self.tokenizer(text)
        if isinstance(tokens, str) or not isinstance(tokens, Iterable):
            raise TypeError(
                f"The tokenizer must return a list of strings, not a {type(tokens).__name__}."
            )
        return tokens


def _keep_token(token: Any) -> list[str]:
    """A token from the user's tokenizer stays as it is, unless it is space or punctuation."""
    if not isinstance(token, str):
        raise TypeError(f"The tokenizer must return strings, not {type(token).__name__} objects.")
    return [token if _NOT_PUNCTUATION.search(token) else ""] if token.strip() else []
