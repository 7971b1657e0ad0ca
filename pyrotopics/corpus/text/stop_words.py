"""Words that carry no topic, and the spelling in which words are compared.

The lists in `stop_lists` hold only function words and the commonest fillers. Most published lists
also hold words such as "system", "état" and "trabajo", which carry topics.
"""

import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from pyrotopics.messages import option

LANGUAGES = {
    "ar": "arabic", "bg": "bulgarian", "ca": "catalan", "cs": "czech", "da": "danish",
    "de": "german", "el": "greek", "en": "english", "es": "spanish", "fa": "persian",
    "fi": "finnish", "fr": "french", "gu": "gujarati", "he": "hebrew", "hi": "hindi",
    "hu": "hungarian", "id": "indonesian", "it": "italian", "ja": "japanese", "ko": "korean",
    "ms": "malaysian", "nb": "norwegian", "nl": "dutch", "pl": "polish", "pt": "portuguese",
    "ro": "romanian", "ru": "russian", "sk": "slovak", "sv": "swedish", "tr": "turkish",
    "uk": "ukrainian", "vi": "vietnamese", "zh": "chinese",
}  # fmt: skip

_PLAIN = str.maketrans({"’": "'", "‐": "-", "‑": "-", "™": " ", "\u00ad": None, "\ufeff": None})
_ARABIC_MARKS = dict.fromkeys("\u0640\u064b\u064c\u064d\u064e\u064f\u0650\u0651\u0652\u0670", "")
# Letters that a language writes in two ways, or whose lower case is not the usual one.
_LETTERS = {
    "ar": _ARABIC_MARKS,
    "fa": _ARABIC_MARKS | {"ي": "ی", "ك": "ک"},
    "he": dict.fromkeys([*map(chr, range(0x591, 0x5BE)), "\u05c1", "\u05c2"], ""),
    "ro": {"ş": "ș", "Ş": "ș", "ţ": "ț", "Ţ": "ț"},
    "tr": {"I": "ı"},
}


def normalize_word(word: str, language: str | None = None) -> str:
    """One spelling for a word, whatever its case, accents' encoding or kind of apostrophe."""
    if letters := special_letters(language):
        word = unicodedata.normalize("NFC", word).translate(letters)
    if word.isascii():
        return word.lower()
    word = unicodedata.normalize("NFKC", word.translate(_PLAIN)).lower()
    return word.replace("i\u0307", "i")  # lowering Turkish İ leaves a second dot


@cache
def special_letters(language: str | None) -> dict[int, str]:
    """The table for `str.translate` that a code such as "tr" or "en+tr" adds to normalisation."""
    tables = (_LETTERS.get(code, {}) for code in (language or "").split("+"))
    return {ord(letter): usual for table in tables for letter, usual in table.items()}


def stop_list(choice: str | Iterable[str] | None, language: str | None = None) -> frozenset[str]:
    """The words for a `stop_words` argument: a language code, the words themselves, or None."""
    if choice is None:
        return frozenset()
    if isinstance(choice, str):
        language = language_code(choice)
        choice = [word for code in language.split("+") for word in _of_language(code)]
        if {"en", "tr"} <= set(language.split("+")):  # English "It" is then lowered to "ıt"
            choice += [word.title() for word in _of_language("en")]
    if not isinstance(choice, Iterable):
        raise TypeError(f"`stop_words` must be a language code, a list or None: got {choice!r}.")
    return frozenset(normalize_word(str(word), language) for word in choice)


def language_code(choice: str) -> str:
    """The codes of the languages in a `stop_words` argument: "English+DE" gives "en+de"."""
    codes = {name: code for code, name in LANGUAGES.items()}
    return "+".join(codes.get(language, language) for language in choice.lower().split("+"))


def _of_language(language: str) -> list[str]:
    if language not in LANGUAGES:
        raise ValueError(
            f"There is no stop list for {language!r}. Give {option('stop_words')} a list of words, "
            f"None, or one of these codes: {', '.join(LANGUAGES)}."
        )
    return files(__package__).joinpath("stop_lists", f"{language}.txt").read_text("utf-8").split()
