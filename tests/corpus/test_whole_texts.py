"""The whole texts of documents, the offsets of passages, and the digest of the input."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyrotopics as pt
from pyrotopics.corpus.building import joining
from pyrotopics.corpus.text.boilerplate import ParagraphRemover
from pyrotopics.corpus.text.passages import cut_passages

NOTICE = "This message is confidential and is meant only for the person whom it names. "
TREES = ["oak", "elm", "ash", "fir", "yew", "pine", "birch", "maple"]


def prose(seed, num_sentences=30):
    rng = np.random.default_rng(seed)
    return "".join(" ".join(rng.choice(TREES, 7)).capitalize() + ". " for _ in range(num_sentences))


def reopened(corpus):
    return pt.Corpus.from_state(corpus.state())


def table(first=0):
    numbers = range(first, first + 6)
    texts = [prose(number).strip() for number in numbers]
    return pd.DataFrame({"id": [f"d{n}" for n in numbers], "year": 2000, "words": texts})


def test_whole_texts_come_from_any_file(save):
    frame = table()
    frame.loc[2, "year"] = None
    path = save(frame)
    corpus = reopened(pt.read_corpus(path, text="words"))
    expected = frame.set_index("id")["words"]
    assert corpus.whole_texts(path).to_dict() == expected.drop("d2").to_dict()
    assert corpus.whole_texts(path, ["d4", "d0"]).tolist() == expected[["d4", "d0"]].tolist()
    assert corpus.take([3]).whole_texts(frame, "d4").item() == expected["d4"]
    assert corpus.source["digest"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_whole_texts_come_from_lists_mappings_folders_and_memory(write):
    texts = [prose(0).strip(), prose(1).strip()]
    corpus = pt.Corpus.from_texts(texts)
    assert corpus.whole_texts().tolist() == reopened(corpus).whole_texts(texts).tolist() == texts
    named = reopened(pt.Corpus.from_texts(texts, ids=["a", "b"]))
    paths = [write("in/a.txt", texts[0]), write("in/b.txt", texts[1])]
    for source in ({"b": texts[1], "a": texts[0]}, paths, paths[0].parent):
        assert named.whole_texts(source).tolist() == texts
    tokens = [["oak", "elm", "ash", "fir"]]
    cut = reopened(pt.Corpus.from_texts(tokens, passage_words=2))
    assert cut.whole_texts(tokens).tolist() == ["oak elm", "ash fir"]


def test_the_wrong_source_is_refused():
    texts = ["Oaks grow slowly.", "Ships sail far."]
    corpus = reopened(pt.Corpus.from_texts(texts))
    with pytest.raises(ValueError, match="keeps no whole texts"):
        corpus.whole_texts()
    with pytest.raises(ValueError, match="text of 0 is not the one"):
        corpus.whole_texts(texts[::-1])
    with pytest.raises(ValueError, match="no text with the id '1'"):
        corpus.whole_texts(texts[:1])
    with pytest.raises(ValueError, match="no document with the id 5"):
        corpus.whole_texts(texts, [5])
    with pytest.raises(ValueError, match="made from counts"):
        pt.Corpus.from_counts([[1]], ["oak"]).whole_texts(texts)


@pytest.mark.parametrize("place", [0, 3, 10, 30])
def test_offsets_point_into_the_text_as_it_was_given(place):
    texts = [f"  {prose(n, place)}{NOTICE}{prose(10 + n, 30 - place)}" for n in range(6)]
    corpus = pt.Corpus.from_texts(texts, passage_words=70)
    assert corpus.preprocessing.repeated and len(corpus) == 18
    sliced = [texts[p.parent][p.start : p.end].strip() for p in corpus.passages.itertuples()]
    assert [text.replace(NOTICE, "").split() for text in sliced] == [
        text.split() for text in corpus.originals
    ]
    saved = reopened(corpus)
    assert saved.whole_texts(texts).tolist() == sliced
    assert replace(saved, offsets=None).whole_texts(texts).tolist() == sliced  # as in format 3


def test_added_documents_have_offsets_and_a_digest_too():
    old = pt.Corpus.from_frame(table(), text="words", passage_words=70)
    more = pt.Corpus.from_frame(table(6), text="words")
    both = joining.joined(old, more, old.conform(more), [], old.timeline)
    frame = pd.concat([table(), table(6)])
    at_once = pt.Corpus.from_frame(frame, text="words", passage_words=70)
    pd.testing.assert_frame_equal(both.passages, at_once.passages)
    pd.testing.assert_series_equal(both.whole_texts(frame), at_once.whole_texts(frame))
    assert both.source["digest"] == f"{old.source['digest']}, {more.source['digest']}"


def test_the_digest_follows_the_input_and_not_the_options():
    def digest(texts=("oak elm", "ash"), times=(2000, 2001), **options):
        return pt.Corpus.from_texts(texts, times=times, **options).source["digest"]

    assert digest() == digest(stop_words=["elm"], period=2)
    changed = [digest(("oak", " elmash")), digest(times=(2000, 2002)), digest(ids=[1, 0])]
    counted = [pt.Corpus.from_counts([[n, 1]], ["oak", "elm"]).source["digest"] for n in (1, 2)]
    assert len({digest(), *changed, *counted}) == 6


PIECES = st.sampled_from(["oak ", "Elm. ", "\n", "  ", "机器学习。", "é ", NOTICE, f"\n{NOTICE}"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(PIECES, max_size=30).map("".join), st.integers(1, 8))
def test_each_passage_lies_between_its_offsets_and_none_overlap(text, size):
    passages, offsets = cut_passages(text, size, ParagraphRemover([NOTICE.strip()]))
    edges = np.ravel(offsets)
    assert (np.diff(edges) >= 0).all() and edges[-1] <= len(text)
    for passage, (start, end) in zip(passages, offsets, strict=True):
        written = iter(text[start:end])
        assert all(character in written for character in passage)
        assert text[start:end][:1] + text[start:end][-1:] == passage[:1] + passage[-1:]
