"""A corpus in sentences: where it came from, and how its texts became counts."""

from collections.abc import Iterable

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.text.preprocessing import Preprocessing
from pyrotopics.corpus.text.segmenters import PACKAGES
from pyrotopics.corpus.text.stop_words import LANGUAGES, stop_list
from pyrotopics.messages import counted


def describe(corpus: Corpus) -> str:
    sentences = (
        _documents(corpus),
        _source(corpus),
        _dropped(corpus),
        _rules(corpus),
        _words(corpus),
    )
    return " ".join(filter(None, sentences))


def unit(corpus: Corpus) -> str:
    """What a row of the corpus is."""
    return "passage" if "parent" in corpus.strings else "document"


def size(corpus: Corpus) -> str:
    """Such as "240 documents", or "17,093 passages of 237 speeches"."""
    if unit(corpus) == "document":
        return counted(len(corpus), "document")
    number, name = corpus.metadata["parent"].nunique(), corpus.source.get("texts")
    texts = f"{number:,} {name}" if name and number > 1 else counted(number, "document")
    return f"{counted(len(corpus), 'passage')} of {texts}"


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def in_brackets(remark: str) -> str:
    return f" ({remark})" if remark else ""


def _documents(corpus: Corpus) -> str:
    labels, what = corpus.timeline.labels, size(corpus)
    if not corpus.timeline.dated:
        return f"We analysed {what}, without dates."
    if len(labels) == 1:
        return f"We analysed {what} from {labels[0]}."
    return f"We analysed {what} in {len(labels):,} periods, from {labels[0]} to {labels[-1]}."


def _source(corpus: Corpus) -> str:
    source = corpus.source
    if "name" not in source:
        return ""
    details = [source["format"]] if source.get("format") else []
    if len(source.get("files", [])) > 1:
        details.append(counted(len(source["files"]), "file"))
    if "columns" in source and source.get("format") not in (None, "text files"):
        columns = source["columns"]
        details += [
            f"{role} from “{columns[role]}”" for role in ("text", "time") if role in columns
        ]
    return f"The source was {source['name']}{in_brackets('; '.join(details))}."


def _dropped(corpus: Corpus) -> str:
    if "chosen_from" in corpus.source:
        return f"They were chosen from a corpus of {corpus.source['chosen_from']:,}."
    reasons = corpus.dropped["reason"].value_counts()
    if reasons.empty:
        return "No record was dropped."
    listed = "; ".join(f"{reason}: {number:,}" for reason, number in reasons.items())
    return f"We left out {counted(reasons.sum(), 'record')} ({listed})."


def _rules(corpus: Corpus) -> str:
    if "excerpt" not in corpus.strings:  # counts, which were taken as they came
        return ""
    rules, units, removed = corpus.preprocessing, f"{unit(corpus)}s", []
    if rules.stop_words:
        removed.append(_stop_words(rules))
    if (rules.min_df or 1) > 1:
        removed.append(f"words in fewer than {rules.min_df:,} {units}")
    if rules.common_words:
        limit = f" (in more than {rules.max_df:,} {units})" if rules.max_df else ""
        removed.append(counted(len(rules.common_words), "very common word") + limit)
    removed += corpus.source.get("left_out", {})
    if rules.repeated:
        removed.append(counted(len(rules.repeated), "paragraph") + " that many texts repeat")
    if rules.max_words and len(corpus.vocabulary) >= rules.max_words:
        removed.append(f"all but the {rules.max_words:,} most widespread words")
    steps = []
    if "passages" in corpus.source:
        steps.append(f"cut the texts into passages {corpus.source['passages']}")
    if rules.passage_words:
        size = f"about {rules.passage_words:,} words"
        steps.append(f"cut the texts into passages of {size}, at the end of a sentence where near")
    if isinstance(rules.tokenizer, str):
        steps.append(f"cut the texts into words with {listed(PACKAGES[rules.tokenizer].split())}")
    elif rules.custom_tokenizer:
        steps.append("used a tokenizer of our own")
    if rules.phrases:
        steps.append(f"counted {counted(len(rules.phrases), 'phrase')} as single words")
    if rules.stem:
        language = LANGUAGES.get(rules.stem, rules.stem).title()
        steps.append(f"counted the words of each {language} Snowball stem as their commonest form")
    sentences = [f"We {listed(steps)}."] if steps else []
    return " ".join(sentences + ([f"We removed {listed(removed)}."] if removed else []))


def _stop_words(rules: Preprocessing) -> str:
    is_earlier_list = rules.rules < 3 and rules.stop_language != "en"
    if not rules.stop_language or is_earlier_list:
        return counted(len(rules.stop_words), "stop word")
    languages = [LANGUAGES.get(code, code).title() for code in rules.stop_language.split("+")]
    own = len(rules.stop_words - stop_list(rules.stop_language))
    usual = counted(len(rules.stop_words) - own, f"{listed(languages)} stop word")
    return usual + in_brackets(f"{own:,} more of our own" if own else "")


def _words(corpus: Corpus) -> str:
    frequency = corpus.counts.getnnz(axis=0)
    frequency = frequency[frequency > 0]  # a part of a corpus keeps all of its vocabulary
    text = f"{counted(len(frequency), 'word')} and {counted(corpus.counts.sum(), 'token')}"
    if corpus.preprocessing.min_df is None and (rarest := int(frequency.min())) > 1:
        text += f", and every word is in at least {rarest:,} {unit(corpus)}s"
    return f"The {'modelled text' if 'excerpt' in corpus.strings else 'corpus'} has {text}."
