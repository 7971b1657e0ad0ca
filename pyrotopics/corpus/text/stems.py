"""Words that share a Snowball stem, each shown as the commonest of them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pyrotopics.corpus.text.phrases import SEPARATOR
from pyrotopics.corpus.text.stop_words import LANGUAGES, language_code
from pyrotopics.messages import option


def stem_language(choice: Any) -> str | None:
    """The code of the language in a `stem` argument, such as "en" for "English"."""
    if choice is None or choice is False:
        return None
    if not isinstance(choice, str) or not has_stemmer(language_code(choice)):
        import Stemmer

        raise ValueError(
            f"There is no stemmer for {choice!r}. Give one language, as in {option('stem', 'en')}. "
            f"There are stemmers for {', '.join(Stemmer.algorithms())}."
        )
    return language_code(choice)


def has_stemmer(language: str) -> bool:
    """Whether Snowball has a stemmer for a code such as "en", or a name such as "basque"."""
    try:
        _stemmer(language)
    except (KeyError, UnicodeError):
        return False
    return True


def _stemmer(language: str) -> Any:
    import Stemmer

    # Each word is stemmed once, so a cache would only cost time.
    return Stemmer.Stemmer(LANGUAGES.get(language, language), maxCacheSize=0)


def stems_of(words: Iterable[str], language: str | None) -> list[str]:
    """The stem of each word, or without a language the word. A phrase is stemmed word by word."""
    if language is None:
        return list(words)
    stemmer = _stemmer(language)
    stems = []
    for word in words:
        parts = word.encode(errors="replace").decode().split(SEPARATOR)  # JSON has lone surrogates
        stems.append(SEPARATOR.join(stemmer.stemWords(parts)) or word)
    return stems


def commonest_forms(words: Sequence[str], stems: Sequence[str], tokens: np.ndarray) -> np.ndarray:
    """For each word, the place of the word with its stem that has the most `tokens`.

    Ties go to the shorter word and then by the alphabet, so the documents' order does not matter.
    """
    ranks = [(-count, len(word), word) for count, word in zip(tokens.tolist(), words, strict=True)]
    commonest: dict[str, int] = {}
    for place, stem in enumerate(stems):
        if stem not in commonest or ranks[place] < ranks[commonest[stem]]:
            commonest[stem] = place
    return np.array([commonest[stem] for stem in stems], np.int64)


def other_forms(
    words: Sequence[str], shown: np.ndarray, tokens: np.ndarray, kept: Iterable[str]
) -> dict[str, str]:
    """Each word that occurs and is counted as another of the `kept` words, with that word."""
    kept = set(kept)
    is_merged = (shown != np.arange(len(words))) & (tokens > 0)
    pairs = ((words[place], words[shown[place]]) for place in np.flatnonzero(is_merged).tolist())
    return dict(sorted(pair for pair in pairs if pair[1] in kept))
