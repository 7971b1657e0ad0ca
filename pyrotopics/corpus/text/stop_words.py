"""Words that carry no topic, and the spelling in which words are compared.

The lists come from the `stop-words` package, except for English: its list, like scikit-learn's,
holds words such as "system", "computer" and "state". This one has only function words and the
commonest fillers.
"""

import unicodedata
from collections.abc import Iterable
from functools import cache

import stop_words

_ENGLISH = """
a about above across after afterwards again against ago al albeit all almost alone along already
also although always am among amongst an and another any anybody anyone anything anyway anywhere
are aren't around as at away be became because become becomes becoming been before behind being
below beside besides between beyond both but by came can can't cannot cf come comes could couldn't
despite did didn't do does doesn't doing don't done down due during e.g. each eg either else
elsewhere enough especially et etc even ever every everybody everyone everything everywhere except
few first five for former four from further furthermore get gets getting give given gives go goes
going gone got had hadn't has hasn't have haven't having he he'd he'll hence her here hereafter
hereby herein heretofore hers herself herewith him himself his hitherto how however i i'd i'll i'm
i've i.e. ie if ii iii in indeed inside instead into is isn't it it'll its itself iv just last
latter least less let like likewise made mainly make makes making many may maybe me meanwhile might
more moreover most mostly mr mrs much must mustn't my myself namely nearly neither never
nevertheless next no nobody none nonetheless nor not nothing now nowhere of off often on once one
ones only onto or other others otherwise ought our ours ourselves out over own particularly per
perhaps put quite rather really respectively said same say says seem seemed seems several shall she
she'd she'll should shouldn't since so some somebody somehow someone something sometimes somewhat
somewhere still such take taken takes than that the their theirs them themselves then thence there
thereafter thereby therefore therein thereof thereon thereto these they they'd they'll they're
they've this those though three through throughout thus till to together too took toward towards
two under unless unlike until unto up upon us use used uses using usually various versus very via
viz vs was wasn't we we'd we'll we're we've well went were weren't what whatever when whence
whenever where whereas whereby wherein wherever whether which whichever while whilst who whoever
whom whose why will with within without won't would wouldn't yes yet you you'd you'll you're you've
your yours yourself yourselves
"""

LANGUAGES = dict(sorted(stop_words.LANGUAGE_MAPPING.items()))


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
            choice += _ENGLISH.title().split()
    if not isinstance(choice, Iterable):
        raise TypeError(f"`stop_words` must be a language code, a list or None: got {choice!r}.")
    return frozenset(normalize_word(str(word), language) for word in choice)


def language_code(choice: str) -> str:
    """The codes of the languages in a `stop_words` argument: "English+DE" gives "en+de"."""
    codes = {name: code for code, name in LANGUAGES.items()}
    return "+".join(codes.get(language, language) for language in choice.lower().split("+"))


def _of_language(language: str) -> list[str]:
    if language == "en":
        return _ENGLISH.split()
    if language not in LANGUAGES:
        raise ValueError(
            f"There is no stop list for {language!r}. Give `stop_words` a list of words, None, "
            f"or one of these codes: {', '.join(LANGUAGES)}."
        )
    return stop_words.get_stop_words(language)
