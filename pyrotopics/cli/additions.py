"""Reading new documents for a saved fit, in the way that its own were read."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from pyrotopics.analysis.fold_in import uses_vectors
from pyrotopics.cli import reading
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.limits import MAX_WORDS
from pyrotopics.corpus.links import as_keys
from pyrotopics.corpus.readers.files import expand_paths, find_files
from pyrotopics.corpus.readers.formats import find_counts
from pyrotopics.corpus.values import counted, warn

if TYPE_CHECKING:
    from pyrotopics.result import Fit


def read(arguments: argparse.Namespace, result: "Fit") -> Corpus:
    """The new documents with all of their words. Options that were given override the fit's."""
    old, has_vectors = result.corpus, uses_vectors(result._fitted)
    if arguments.document_vectors is not None and not has_vectors:
        raise ValueError("This fit uses no document vectors. Leave out --document-vectors.")
    with find_files(expand_paths(arguments.files), arguments.encoding) as files:
        if find_counts(files):
            return _numbered_on(reading.read(arguments), old)
    if old.preprocessing.custom_tokenizer and arguments.tokenizer is None:
        raise ValueError(
            "The fit was made with a tokenizer, which cannot be saved. Name it with --tokenizer."
        )
    defaults = _text_options(old) | _layout(old)
    if has_vectors:
        defaults["document_vectors"] = old.preprocessing.vector_model
    more = reading.read(arguments, defaults)
    if "id" in more.source.get("columns", {}):
        return more
    _check_new(more, old)
    return _numbered_on(more, old)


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


def _check_new(more: Corpus, old: Corpus) -> None:
    """Without ids, only their openings and times can show that documents were added before."""
    if "excerpt" not in old.strings:
        return
    ours, theirs = (
        pd.MultiIndex.from_arrays(
            [own.strings["excerpt"].to_pylist(), *([own.dates.timestamps] if own.dates else [])]
        )
        for own in (old, more)
    )
    if known := int(theirs.isin(ours).sum()) if ours.nlevels == theirs.nlevels else 0:
        message = f"The fit already has the text and time of {counted(known, 'new document')}"
        if 2 * known > len(more):
            raise ValueError(f"{message}. Leave them out, or give the documents a column of ids.")
        warn(f"{message}. They now count twice.")


def _numbered_on(more: Corpus, old: Corpus) -> Corpus:
    """Documents that have only the numbers of their rows as ids get the numbers after the fit's."""
    names = (str(name).partition("#")[0] for name in (*old.ids, *old.dropped["id"]))
    start = 1 + max((int(name) for name in names if name.isdecimal()), default=-1)

    def moved(name: Any) -> Any:
        number, mark, passage = str(name).partition("#")
        return f"{int(number) + start}#{passage}" if mark else int(number) + start

    ids, strings = list(map(moved, more.ids)), dict(more.strings)
    metadata = more.metadata.set_axis(pd.Index(ids, name="id"))
    if "parent" in strings:
        metadata = metadata.assign(parent=metadata["parent"].map(moved))
        strings["parent"] = as_keys(metadata["parent"].tolist())
    dropped = more.dropped.assign(id=more.dropped["id"].map(moved))
    return replace(more, ids=ids, metadata=metadata, strings=strings, dropped=dropped)
