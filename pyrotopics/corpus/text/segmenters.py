"""Tokenizers for Chinese, Japanese and Korean, from packages that the user installs."""

import logging
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import regex

from pyrotopics.corpus.text.stop_words import normalize_word
from pyrotopics.messages import option

Tokenizer = Callable[[str], Iterable[str]]

PACKAGES = {"ja": "fugashi unidic-lite", "ko": "kiwipiepy", "zh": "jieba"}
"""What `tokenizer="ja"` and the others need."""

# Two characters of which one is a letter, or one Chinese character or Korean syllable.
_WORD = regex.compile(r"[\p{Han}\p{Hangul}]|\p{L}.|.\p{L}")
# In UniDic, these are nouns, verbs, adjectives and adjectival nouns.
_JAPANESE_CONTENT = ("名詞", "動詞", "形容詞", "形状詞")
# These are numerals, and the verbs that serve as auxiliaries, as the polite まいる and いたす do.
_JAPANESE_HELPERS = ("数詞", "非自立可能", "助動詞語幹")
# In Kiwi, these are common and proper nouns, verbs, adjectives, roots, and words in other scripts.
_KOREAN_CONTENT = ("NNG", "NNP", "VV", "VA", "XR", "SL", "SH")


def advice(code: str) -> str:
    return f"Run `pip install {PACKAGES[code]}`, and pass {option('tokenizer', code)}."


def as_function(tokenizer: Tokenizer | str) -> Tokenizer:
    """The function that a `tokenizer` argument stands for."""
    if callable(tokenizer):
        return tokenizer
    if not isinstance(tokenizer, str) or tokenizer not in PACKAGES:
        raise TypeError(
            "`tokenizer` must be a function from a text to a list of strings, or one of "
            f"{', '.join(map(repr, PACKAGES))}."
        )
    try:
        split = {"ja": _japanese, "ko": _korean, "zh": _chinese}[tokenizer]()
    except ImportError as error:
        raise ImportError(f"The package {error.name} is missing. {advice(tokenizer)}") from None

    def tokenize(text: str) -> list[str]:
        words = map(normalize_word, split(text.encode(errors="replace").decode()))
        return [word if _WORD.search(word) else "." for word in words]  # which ends a phrase

    return tokenize


@cache
def _japanese() -> Tokenizer:
    import fugashi
    import unidic_lite  # noqa: F401, since fugashi does not say that it lacks its dictionary

    tagger = fugashi.Tagger()

    def base_form(word: Any) -> str:
        feature = word.feature
        if feature.pos1 not in _JAPANESE_CONTENT or feature.pos2 in _JAPANESE_HELPERS:
            return ""
        return feature.orthBase or word.surface

    def split(text: str) -> list[str]:
        # MeCab stops at a null character, and fails on a very long input.
        sentences = regex.findall(r"[^。\n\0]{1,10000}。?", text)
        return [base_form(word) for sentence in sentences for word in tagger(sentence)]

    return split


@cache
def _korean() -> Tokenizer:
    import kiwipiepy

    kiwi = kiwipiepy.Kiwi()

    def split(text: str) -> list[str]:
        tokens = kiwi.tokenize(text)
        return [token.form if token.tag.startswith(_KOREAN_CONTENT) else "" for token in tokens]

    return split


@cache
def _chinese() -> Tokenizer:
    import jieba

    jieba.setLogLevel(logging.WARNING)
    return lambda text: [word for word in jieba.lcut(text) if word.strip()]
