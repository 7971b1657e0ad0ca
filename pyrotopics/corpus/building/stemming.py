"""A corpus whose words are merged by their stems, from its counts alone."""

from dataclasses import replace

import numpy as np

from pyrotopics.corpus.corpus import Corpus
from pyrotopics.corpus.text.counting import stack_blocks
from pyrotopics.corpus.text.stems import commonest_forms, other_forms, stem_language, stems_of


def with_stems(corpus: Corpus, language: str) -> Corpus:
    """The same documents, with each word counted as the commonest word that has its stem.

    Unlike `stem=`, this cannot bring back the forms that were too rare for the vocabulary.
    """
    code = stem_language(language)
    words = corpus.vocabulary
    tokens = corpus.period_counts.sum(axis=0).A1
    shown = commonest_forms(words, stems_of(words, code), tokens)
    kept, columns = np.unique(shown, return_inverse=True)
    vocabulary = [words[place] for place in kept]
    forms = other_forms(words, shown, np.ones(len(words)), vocabulary)
    earlier = {form: forms.get(word, word) for form, word in corpus.preprocessing.forms.items()}
    return replace(
        corpus,
        counts=stack_blocks([corpus.counts], columns, len(vocabulary)),
        vocabulary=vocabulary,
        text_hashes=None,
        preprocessing=replace(corpus.preprocessing, stem=code, forms=earlier | forms),
    )
