"""Which of the words that were met are kept."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import regex

from pyrotopics.corpus.limits import MAX_WORDS
from pyrotopics.corpus.text.preprocessing import TextOptions
from pyrotopics.corpus.text.segmenters import advice
from pyrotopics.corpus.text.stop_words import LANGUAGES, stop_list
from pyrotopics.corpus.vectors import ENGLISH_MODEL, MULTILINGUAL_MODEL
from pyrotopics.messages import option, warn

DEFAULT_MAX_WORDS = 50_000
MIN_DOCUMENTS_TO_FILTER = 50
"""In fewer documents, no word is too rare or too common by default."""
MIN_TOKENS_TO_FILTER = 10_000
"""In a smaller corpus most words are rare, so the default `min_df` would empty documents."""

_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]{7}|[\p{Thai}\p{Lao}\p{Khmer}]{20}")
_KANA = regex.compile(r"\p{Hiragana}")
_HAN = regex.compile(r"\p{Han}")
_HANGUL = regex.compile(r"\p{Hangul}")
_KATAKANA = regex.compile(r"[\p{Katakana}ー]+")


def default_min_df(num_documents: int) -> int:
    """How many documents must have a word: 1 under 50 documents, 5 from 2,000, 50 at a million."""
    for size, min_df in ((MIN_DOCUMENTS_TO_FILTER, 1), (500, 2), (2_000, 3)):
        if num_documents < size:
            return min_df
    return max(5, num_documents // 20_000)


def choose_words(
    words: Sequence[str], frequency: np.ndarray, num_documents: int, options: TextOptions, raw: bool
) -> tuple[list[int], dict[str, Any]]:
    """The words to keep, in alphabetical order, and the fields of `Preprocessing` that say why.

    `frequency` is how many documents have each word. Only `raw` text is filtered by default.
    """
    min_df = default_min_df(num_documents) if raw and frequency.sum() >= MIN_TOKENS_TO_FILTER else 1
    if options.min_df is not None:
        min_df = max(1, math.ceil(_in_documents(options.min_df, num_documents)))
    frequent = frequency >= min_df
    max_df = None
    if options.max_df is not None:
        max_df = math.floor(_in_documents(options.max_df, num_documents))
    elif raw and num_documents >= MIN_DOCUMENTS_TO_FILTER:
        # If over 2% of the vocabulary is this common, such words carry the topics: keep them.
        is_small_part = (frequency > num_documents // 2).sum() * 50 <= frequent.sum()
        max_df = num_documents // 2 if is_small_part else None
    common = frequency > (num_documents if max_df is None else max_df)
    kept = sorted(np.flatnonzero(frequent & ~common).tolist(), key=words.__getitem__)
    if frequency.any() and not kept:
        raise ValueError(
            f"No word is left: none is in at least {min_df:,} of the {num_documents:,} documents "
            f"without being too common. Lower {option('min_df')}, or raise {option('max_df')}."
        )
    max_words = options.max_words or (DEFAULT_MAX_WORDS if raw else None)
    commonest = np.sort(np.argsort(-frequency[kept], kind="stable")[:max_words])
    check_size(len(commonest))
    return [kept[index] for index in commonest], {
        "common_words": frozenset(words[index] for index in np.flatnonzero(common).tolist()),
        "min_df": min_df,
        "max_df": max_df,
        "max_words": max_words and int(max_words),
    }


def _in_documents(limit: float, num_documents: int) -> float:
    return round(limit * num_documents, 9) if isinstance(limit, float) else limit


def check_size(num_words: int) -> None:
    if num_words > MAX_WORDS:
        raise ValueError(
            f"The vocabulary has {num_words:,} words, and the limit is {MAX_WORDS:,}. Leave out "
            f"the rare ones, as {option('min_df')} or {option('max_words')} do for text."
        )


def check_spacing(words: Sequence[str], frequency: np.ndarray) -> None:
    """Refuse text in a script without spaces, whose "words" would be whole clauses."""
    letters = frequency * np.fromiter(map(len, words), np.int64, len(words))
    clauses = [
        index
        for index, word in enumerate(words)
        if not word.isascii() and _UNSPACED.search(word) and not _KATAKANA.fullmatch(word)
    ]
    share = letters[clauses].sum() / max(1, letters.sum())
    if share <= 0.02:
        return
    sample = "".join(words[index] for index in clauses[:1000])
    if _KANA.search(sample):
        language, fix = "Japanese", advice("ja")
    elif _HAN.search(sample):
        language, fix = "Chinese", advice("zh")
    else:
        function = option("tokenizer", "pythainlp.word_tokenize").replace("'", "")  # no string
        language, fix = "Thai, Lao or Khmer", f"For Thai, install pythainlp and pass {function}."
    message = (
        f"{share:.0%} of the text looks {language}, which has no spaces between its words, and "
        f"needs a tokenizer. {fix}"
    )
    if share > 0.5:
        raise ValueError(message)
    warn(message)


def check_korean(words: Sequence[str], frequency: np.ndarray) -> bool:
    """Warn of Korean that no tokenizer has cut, and say whether the text is such."""
    is_korean = [not word.isascii() and bool(_HANGUL.search(word)) for word in words]
    if 2 * frequency[is_korean].sum() <= frequency.sum():
        return False
    warn(
        "The text looks Korean, in which particles and endings make many words of one. "
        f"{advice('ko')} For document vectors, take a multilingual model such as "
        f"'{MULTILINGUAL_MODEL}'."
    )
    return True


def check_language(words: Sequence[str], frequency: np.ndarray) -> None:
    """Warn if the commonest words are another language's stop words."""
    if code := _other_language(words, frequency):
        warn(
            f"The text looks {LANGUAGES[code].title()}, but English stop words were removed. Pass "
            f"{option('stop_words', code)}, or {option('stop_words', 'en+' + code)} for a mixture."
        )


def suggested_model(words: Sequence[str], frequency: np.ndarray, language: str | None) -> str:
    """A model of document vectors that knows the language of these words."""
    non_ascii = frequency[[not word.isascii() for word in words]].sum()
    is_english = language in (None, "en") and 20 * non_ascii < frequency.sum()
    is_english = is_english and not _other_language(words, frequency)
    return ENGLISH_MODEL if is_english else MULTILINGUAL_MODEL


def _other_language(words: Sequence[str], frequency: np.ndarray) -> str | None:
    commonest = {words[index] for index in np.argsort(-frequency)[:30] if frequency[index]}
    hits = {code: len(commonest & stop_list(code)) for code in LANGUAGES if code != "en"}
    code = max(hits, key=hits.__getitem__)
    return code if hits[code] >= 10 else None
