"""Reading new documents for a saved fit, in the way that its own were read."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from pyrotopics.cli import reading
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.readers.files import expand_paths, find_files
from pyrotopics.corpus.readers.formats import find_counts
from pyrotopics.corpus.readers.replay import reading_options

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
    if old.preprocessing.custom_tokenizer and not (
        arguments.tokenizer or old.preprocessing.tokenizer
    ):
        raise ValueError(
            "The fit was made with a tokenizer, which cannot be saved. Name it with --tokenizer."
        )
    options = reading_options(old)
    if not has_vectors:
        options["recipe"] = replace(old.preprocessing, vector_model=None)
    return reading.read(arguments, options)
