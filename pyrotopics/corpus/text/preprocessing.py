"""The options for text, and what a corpus remembers of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any

from pyrotopics.corpus.limits import MAX_WORDS
from pyrotopics.corpus.text.cleaning import RULES
from pyrotopics.corpus.text.phrases import Phrase
from pyrotopics.corpus.text.segmenters import Tokenizer, as_function
from pyrotopics.corpus.text.stems import stems_of
from pyrotopics.corpus.text.stop_words import normalize_word, stop_list
from pyrotopics.corpus.text.tokens import is_too_short
from pyrotopics.corpus.values import is_whole
from pyrotopics.corpus.vectors import Encoder
from pyrotopics.messages import option


@dataclass(frozen=True)
class TextOptions:
    """How texts become counts. See `Corpus.from_texts`."""

    stop_words: str | Iterable[str] | None = "auto"
    extra_stop_words: Iterable[str] | None = None
    min_df: float | None = None
    max_df: float | None = None
    max_words: int | None = None
    phrases: bool | Iterable[str] | None = False
    stem: str | None = None
    tokenizer: Tokenizer | str | None = None
    passage_words: int | str | None = None
    clean: bool = True
    document_vectors: Any = None
    drop_copies: bool = False
    recipe: "Preprocessing | None" = None
    """Internal: the rules of a fitted corpus, which stand in for the options above."""

    @classmethod
    def from_keywords(cls, options: dict[str, Any]) -> "TextOptions":
        """The options, or an error that names the one which was probably meant."""
        known = [option.name for option in fields(cls) if option.name != "recipe"]
        for name in options.keys() - {*known, "recipe"}:
            others = {*known, "period", "time", "times", "text", "id", "ids"} - {name}
            close = get_close_matches(name, others)
            hint = f"Did you mean `{close[0]}`?" if close else f"Try {', '.join(known)}."
            raise TypeError(f"There is no option `{name}` here. {hint}")
        return cls(**options)

    def __post_init__(self) -> None:
        for name in ("min_df", "max_df"):
            value = getattr(self, name)
            is_share = isinstance(value, float) and 0 <= value <= 1
            if not (value is None or is_share or (is_whole(value) and value >= 0)):
                raise ValueError(
                    f"{option(name)} must be a whole number of documents, or a share of them from "
                    f"0.0 to 1.0: got {value!r}."
                )
        for name in ("max_words", "passage_words"):
            value = getattr(self, name)
            is_unset = value is None or (name == "passage_words" and value == "auto")
            if not (is_unset or (is_whole(value) and 1 <= value <= MAX_WORDS)):
                raise ValueError(
                    f"{option(name)} must be a whole number, 1 to {MAX_WORDS:,}: got {value!r}."
                )
        extra = self.extra_stop_words
        if isinstance(extra, str) or not isinstance(extra, Iterable | None):
            raise TypeError("`extra_stop_words` must be a list such as ['paper', 'results'].")
        if self.tokenizer is not None and not self.recipe:
            as_function(self.tokenizer)
        if isinstance(self.phrases, str) or not isinstance(self.phrases, bool | Iterable | None):
            raise TypeError("`phrases` must be True, False or a list such as ['climate change'].")


@dataclass(frozen=True)
class Preprocessing:
    """How a corpus's text was treated, so that new text can be treated in the same way.

    The fields from `stop_language` on hold the values that were really used, with defaults filled
    in. They are None where nothing applied, and in a corpus from counts or from format 1.
    """

    stop_words: frozenset[str] = field(default_factory=lambda: stop_list("en"))
    common_words: frozenset[str] = frozenset()
    """Words that `max_df` removed."""
    phrases: tuple[Phrase, ...] = ()
    clean: bool = True
    rules: int = RULES
    """The version of the rules for cutting text into words."""
    custom_tokenizer: bool = False
    tokenizer: Tokenizer | str | None = field(default=None, compare=False)
    """A language's code, or a function. That cannot be saved, so it is None after loading."""
    stop_language: str | None = None
    """The code of the built-in stop list, such as "en" or "en+fr"; None for the user's own.

    It also selects the language's rules of spelling, such as the Turkish lower case of I.
    """
    min_df: int | None = None
    max_df: int | None = None
    """Like `min_df`, a number of documents (or passages) and never a share."""
    max_words: int | None = None
    passage_words: int | None = None
    vector_model: str | None = None
    """The sentence-transformers model that gave the document vectors, if one did."""
    vector_model_is_named: bool = field(default=False, compare=False)
    """Whether the user named that model in this process. False after loading."""
    drop_copies: bool = False
    repeated: dict[str, int] = field(default_factory=dict, hash=False)
    """The repeated paragraphs that are left out, each with the number of texts that had it."""
    stem: str | None = None
    """The language of the Snowball stemmer, if words were merged by their stems."""
    forms: dict[str, str] = field(default_factory=dict, hash=False)
    """Each word that was counted as another with its stem, and that other word.

    Snowball's rules change between its releases. With these, a saved fit reads its words as it did.
    """

    @property
    def removes_paragraphs(self) -> bool:
        return self.clean and self.rules > 2

    def encoder(self) -> Encoder | None:
        """What gives further texts their vectors."""
        return Encoder(self.vector_model, self.vector_model_is_named) if self.vector_model else None

    def normalize(self, word: str) -> str:
        """A word in the spelling that the built-in tokenizer gives it."""
        return normalize_word(word, self.stop_language)

    def counted_as(self, words: Sequence[str], vocabulary: Sequence[str]) -> list[str]:
        """For each word, the form that stands for its stem, or the word itself if none does."""
        if self.stem is None:
            return list(words)
        shown = [*sorted(self.common_words), *vocabulary]
        by_stem = dict(zip(stems_of(shown, self.stem), shown, strict=True))
        known = dict(zip(shown, shown, strict=True)) | self.forms
        counted = []
        for word, stem in zip(words, stems_of(words, self.stem), strict=True):
            if word in known:
                counted.append(known[word])
            elif self.ignores(word):  # stop words go before stems are taken
                counted.append(word)
            else:
                counted.append(by_stem.get(stem, word))
        return counted

    def ignores(self, word: str) -> bool:
        """Whether a word is left out on purpose, and so is not unknown."""
        if word in self.common_words or self.normalize(word) in self.stop_words:
            return True
        return not self.custom_tokenizer and is_too_short(word)
