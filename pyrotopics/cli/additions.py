"""Reading new documents for a saved fit, in the way that its own were read."""

import argparse
from typing import TYPE_CHECKING, Any

from pyrotopics.cli import reading
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.limits import MAX_WORDS
from pyrotopics.corpus.readers.files import expand_paths, find_files
from pyrotopics.corpus.readers.formats import find_counts

if TYPE_CHECKING:
    from pyrotopics.result import Fit


def read(arguments: argparse.Namespace, result: "Fit") -> Corpus:
    """The new documents with all of their words. Options that were given override the fit's."""
    old, has_vectors = result.corpus, result.details.uses_vectors
    if arguments.document_vectors is not None and not has_vectors:
        raise ValueError("This fit uses no document vectors. Leave out --document-vectors.")
    with find_files(expand_paths(arguments.files), arguments.encoding) as files:
        if find_counts(files):
            return reading.read(arguments)
    if old.preprocessing.custom_tokenizer and arguments.tokenizer is None:
        raise ValueError(
            "The fit was made with a tokenizer, which cannot be saved. Name it with --tokenizer."
        )
    defaults = _text_options(old) | _layout(old)
    if has_vectors:
        defaults["document_vectors"] = old.preprocessing.vector_model
    return reading.read(arguments, defaults)


def _text_options(old: Corpus) -> dict[str, Any]:
    """No word is too rare or too common: the fit's own vocabulary decides."""
    rules = old.preprocessing
    return {
        "min_df": 1,
        "max_df": 1.0,
        "max_words": MAX_WORDS,
        "stop_words": rules.stop_language,
        "extra_stop_words": sorted(rules.stop_words),
        "phrases": [" ".join(phrase) for phrase in rules.phrases],
        "clean": rules.clean,
        "passage_words": rules.passage_words,
    }


def _layout(old: Corpus) -> dict[str, Any]:
    """The columns of a plain table; those of a database's export are recognised anew."""
    source, options = old.source, dict[str, Any]()
    if source.get("layout") == "table" and source.get("format") != "text files":
        options = {role: name for role, name in source.get("columns", {}).items() if role != "doi"}
        options |= {"text": options["text"].split(" + ")} if "text" in options else {}
    if "pattern" in source:
        options["pattern"] = source["pattern"]
    return options | ({} if old.timeline.dated else {"time": False})
