"""Which model is loaded for the document vectors, and when its cache is used."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from pyrotopics.corpus import Corpus, read_corpus
from pyrotopics.corpus.readers.replay import reading_options


@pytest.fixture
def loaded(monkeypatch, tmp_path):
    """A stand-in for sentence-transformers, which lists what it is asked to load."""
    calls = []

    class Model:
        max_seq_length = 4

        def __init__(self, name, **options):
            calls.append((name, options))
            if options.get("local_files_only") and name != "org/downloaded":
                raise OSError("not in the cache")

        def tokenizer(self, texts, truncation, max_length):
            return {"input_ids": [text.split()[:max_length] for text in texts]}

        def encode(self, texts, show_progress_bar):
            return [[len(text), 1] for text in texts]

    module = SimpleNamespace(SentenceTransformer=Model)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)
    monkeypatch.setenv("PYROTOPICS_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return calls


def saved_with(name):
    state = Corpus.from_texts(["oak"], document_vectors=[[1, 2]]).state()
    state["preprocessing"] |= {"vector_model": name, "vector_model_is_named": True}
    return Corpus.from_state(state)


def test_texts_that_are_cut_short_are_counted_also_from_the_cache(loaded):
    for _ in range(2):
        with pytest.warns(UserWarning, match="first 4 tokens.*1 of 3 texts"):
            Corpus.from_texts(["oak " * 5, "elm " * 4, "ash"], document_vectors="model")
    assert len(loaded) == 1


def test_the_cache_notices_that_a_folder_has_changed(loaded, write):
    for weights, expected in (("a", 1), ("a", 1), ("b", 2)):
        folder = write("model/part/weights", weights).parent.parent
        Corpus.from_texts(["oak"], document_vectors=folder)
        assert len(loaded) == expected


@pytest.mark.parametrize(
    "name", ["model", "org/model", "short", "./model", "../model", "/model", "a://b"]
)
def test_a_saved_name_opens_no_folder(name, loaded, write):
    write("model/weights", "")
    write("org/model/weights", "")
    write("sentence-transformers/short/weights", "")
    corpus = saved_with(name)
    with pytest.raises(ValueError, match="If you trust that model"):
        corpus.conform(["elm"]).vectors_like(corpus)
    with pytest.raises(ValueError, match="If you trust that model"):
        read_corpus(write("new.csv", "text\nelm"), **reading_options(corpus))
    assert not loaded
    assert corpus.conform(["elm"], document_vectors=name).vectors_like(corpus).tolist() == [[3, 1]]


def test_a_saved_name_downloads_nothing(loaded):
    corpus = saved_with("org/unknown")
    with pytest.raises(ValueError, match="document_vectors='org/unknown'"):
        corpus.conform(["elm"]).vectors_like(corpus)
    corpus = saved_with("org/downloaded")
    assert corpus.conform(["elm"]).vectors_like(corpus).tolist() == [[3, 1]]
    offline = {"local_files_only": True, "trust_remote_code": False}
    assert [options for _, options in loaded] == [offline] * 2


def test_a_folder_that_the_user_named_serves_new_texts_too(loaded, write):
    corpus = Corpus.from_texts(["oak"], document_vectors=write("model/weights", "").parent)
    assert corpus.conform(["maple"]).vectors_like(corpus).tolist() == [[5, 1]]


def test_a_saved_corpus_with_impossible_values_is_refused():
    corpus = Corpus.from_texts(["oak", "elm"], references=[[], [0]])
    state = corpus.state()
    state["references"]["codes"] = np.array([7])
    with pytest.raises(ValueError, match="must be <"):
        Corpus.from_state(state)
    state = corpus.state()
    state["preprocessing"]["passage_words"] = 1e-9
    with pytest.raises((TypeError, ValueError), match="passage_words"):
        Corpus.from_state(state)
