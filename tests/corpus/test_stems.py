import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyrotopics as pt
from pyrotopics.cli import main
from pyrotopics.corpus.building import joining
from pyrotopics.corpus.building.stemming import with_stems
from pyrotopics.corpus.text import preprocessing
from pyrotopics.reporting.sources import describe

TEXTS = ["Tariffs, tariffs, a tariff and farming", "The farms farmed; farms ran", "Beings run"]


def words(counts, vocabulary):
    return [
        {vocabulary[j]: int(n) for j, n in zip(row.indices, row.data, strict=True)}
        for row in counts
    ]


def test_a_stem_is_shown_as_its_commonest_form():
    corpus = pt.Corpus.from_texts(TEXTS, stem="English")
    assert words(corpus.counts, corpus.vocabulary) == [
        {"tariffs": 3, "farms": 1},
        {"farms": 3, "ran": 1},
        {"beings": 1, "run": 1},
    ]
    assert "English Snowball stem" in describe(corpus)


def test_forms_are_merged_before_rare_words_go():
    assert pt.Corpus.from_texts(TEXTS, stem="en", min_df=2).vocabulary == ["farms"]


def test_a_dropped_record_does_not_choose_the_form():
    corpus = pt.Corpus.from_texts(["farms", "farm farm"], times=[2000, None], stem="en")
    assert corpus.vocabulary == ["farms"]


def test_the_stemmer_names_the_stop_list_unless_one_is_given():
    texts = ["Die Häuser und das Haus", "Ein Haus"]
    assert pt.Corpus.from_texts(texts, stem="de").vocabulary == ["haus"]
    assert "und" in pt.Corpus.from_texts(texts, stem="de", stop_words=None).vocabulary


def test_phrases_and_token_lists_are_stemmed():
    texts = ["neural networks", "neural networks", "neural network"]
    corpus = pt.Corpus.from_texts(texts, stem="en", phrases=["neural networks", "neural network"])
    assert corpus.vocabulary == ["neural_networks"]
    tokens = [["cats", "the"], ["cat", "\ud800"]]
    assert pt.Corpus.from_texts(tokens, stem="en").vocabulary == ["cat", "the", "\ud800"]


@pytest.mark.parametrize("language", ["klingon", "ja", "en+fr", True, "é", ""])
def test_a_language_without_a_stemmer_is_refused(language):
    with pytest.raises(ValueError, match=r"no stemmer for.*stem='en'.*english"):
        pt.Corpus.from_texts(TEXTS, stem=language)


def test_new_texts_are_counted_in_the_fitted_forms():
    corpus = pt.Corpus.from_state(pt.Corpus.from_texts(TEXTS, stem="en").state())
    text = "running farm, being tariff; ships, shipping and ships"
    for documents in (
        [text],
        pt.Corpus.from_texts([text]),
        pt.Corpus.from_texts([text], stem="en"),
    ):
        new = corpus.conform(documents)
        assert words(new.counts, corpus.vocabulary) == [{"run": 1, "farms": 1, "tariffs": 1}]
        assert words(new.unknown, new.unknown_words) == [{"ships": 3}]


def test_the_forms_of_a_common_word_are_not_unknown():
    corpus = pt.Corpus.from_texts(["farms oak", "farm elm", "farms ash"], stem="en", max_df=2)
    new = corpus.conform(["farming oaks"])
    assert (new.counts.sum(), new.unknown_words) == (1, [])


def test_a_saved_fit_keeps_its_forms_when_the_stemmer_changes(monkeypatch):
    corpus = pt.Corpus.from_state(pt.Corpus.from_texts(TEXTS, stem="en").state())
    monkeypatch.setattr(preprocessing, "stems_of", lambda words, _: list(words))
    assert (corpus.conform(TEXTS).counts != corpus.counts).nnz == 0


def test_copies_are_known_by_their_stems_also_where_those_are_rare():
    texts = ["oak elm ships", "oak elm", "oak elm ship"]
    corpus = pt.Corpus.from_texts(texts, stem="en", min_df=2, drop_copies=True)
    more = pt.Corpus.from_texts(["oaks elm shipping", "oak elm boats"], ids=[7, 8])
    assert corpus.ids == [0, 1]
    assert joining.without_copies(corpus, more, corpus.conform(more))[0].ids == [8]


FORMS = st.sampled_from(["farm", "farms", "farming", "ship", "ships", "oak"])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(FORMS, min_size=1, max_size=5).map(" ".join), min_size=1, max_size=5))
def test_stems_from_the_counts_are_those_from_the_texts_in_any_order(texts):
    plain = pt.Corpus.from_texts(texts)
    merged, stemmed = with_stems(plain, "en"), pt.Corpus.from_texts(texts[::-1], stem="en")
    assert merged.vocabulary == stemmed.vocabulary
    assert merged.preprocessing.forms == stemmed.preprocessing.forms
    np.testing.assert_array_equal(merged.counts.toarray(), stemmed.counts.toarray()[::-1])
    np.testing.assert_array_equal(merged.lengths, plain.lengths)


def test_the_command_takes_a_stemmer(write, capsys):
    path = write("a.csv", "text,year\nfarms farm,2000\nfarms,2001\n")
    assert main(["inspect", str(path), "--stem", "en"]) == 0
    assert "farms(3)" in capsys.readouterr().out
