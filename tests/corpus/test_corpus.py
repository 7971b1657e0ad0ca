import dataclasses
import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.summary import link_counts
from pyrotopics.datasets.state_of_the_union import state_of_the_union


@pytest.fixture
def papers():
    frame = pd.DataFrame(
        {
            "id": list("abcdef"),
            "year": [2000, 2001, 2001, 2003, 2004, 2005],
            "title": ["Trees", "Graphs", "Parsing", "Words", "Topics", "Trends"],
            "abstract": [f"machine translation of {w}" for w in ["oak", "elm", "ash"] * 2],
            "references": [[], ["a"], ["b"], ["a", "zz"], ["d", "10.1000/B"], ["e", "a"]],
            "doi": [None, "10.1000/b", None, None, None, None],
            "venue": list("xyxyxy"),
        }
    )
    return Corpus.from_frame(frame, phrases=["machine translation"])


def pairs(corpus, other):
    return [corpus.ids[i] + other.ids[j] for i, j in corpus.links_to(other)]


def test_importing_needs_no_torch():
    code = "import sys, pyrotopics.corpus; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_index_gives_ids_or_times():
    frame = pd.DataFrame({"text": ["aa", "bb", "cc"]}, index=[10, 3, 7])
    assert Corpus.from_frame(frame).ids == Corpus.from_texts(frame["text"]).ids == [10, 3, 7]
    assert Corpus.from_frame(frame, id=False).ids == [0, 1, 2]
    assert len(Corpus.from_frame(frame.set_axis(pd.date_range("2020", periods=3))).timeline) == 3
    with pytest.raises(ValueError, match="the id 3"):
        Corpus.from_frame(frame.set_axis([3, 3, 7]))


def test_ids_are_of_one_type():
    assert Corpus.from_texts(["aa", "bb"], ids=np.array([4.0, 5.0])).ids == [4, 5]
    assert Corpus.from_texts(["aa", "bb"], ids=[4, "x"]).ids == ["4", "x"]
    with pytest.warns(UserWarning, match="no id"):
        assert Corpus.from_texts(["aa", "bb"], ids=["x", None]).ids == ["x", "row 2"]


def test_naming_columns():
    frame = pd.DataFrame({"Q1": ["aa"], "Q2": ["bb"], "When": [2000], "year": [1990], 5: ["x"]})
    corpus = Corpus.from_frame(frame, text=["q1", "Q2"], time="When")
    assert (corpus.vocabulary, corpus.times.tolist()) == (["aa", "bb"], [2000])
    assert list(corpus.metadata) == ["year", 5]
    with pytest.raises(ValueError, match=r"text=.*'Q1', 'Q2'"):
        Corpus.from_frame(frame)
    with pytest.raises(ValueError, match="no column 'date' for `time`"):
        Corpus.from_frame(frame, text="Q1", time="date")


def test_a_date_column_serves_periods_under_a_year():
    frame = pd.DataFrame({"text": "aa", "year": 2020, "date": ["2020-01-05", "2020-02-05"]})
    assert Corpus.from_frame(frame).timeline.labels == ["2020"]
    assert Corpus.from_frame(frame, period="month").timeline.labels == ["2020-01", "2020-02"]


def test_nothing_is_shared_with_the_input(content):
    counts, words, ids = sparse.csr_matrix(np.eye(2, dtype=np.int32)), ["a", "b"], ["x", "y"]
    times = np.array([2000, 2001])
    corpus = Corpus.from_counts(counts, words, ids=ids, times=times)
    counts.data[:], counts.indices[:], times[:], words[0], ids[0] = 9, 0, 1990, "z", "z"
    assert content(corpus)["words"] == {"x": {"a": 1}, "y": {"b": 1}}
    assert corpus.times.tolist() == [2000, 2001]
    with pytest.raises(dataclasses.FrozenInstanceError):
        corpus.ids = []


def test_counts_drop_empty_rows_and_keep_unused_words():
    counts = sparse.csr_matrix(([1, 2, 0, 4], [2, 2, 1, 0], [0, 2, 3, 4]), (3, 4))
    corpus = Corpus.from_counts(counts, list("abcd"), references=[[2], [0], [1]])
    assert corpus.counts.toarray().tolist() == [[0, 0, 3, 0], [4, 0, 0, 0]]
    assert (corpus.ids, corpus.dropped["id"].tolist()) == ([0, 2], [1])
    assert corpus.links.tolist() == [[0, 1]]
    assert link_counts(corpus)["to a dropped record"] == 1
    assert counts.nnz == 4


@pytest.mark.parametrize("bad", [-1, 0.5, np.nan, np.inf, 2**40])
@pytest.mark.parametrize("form", [np.array, sparse.coo_array, pd.DataFrame])
def test_bad_counts_name_the_cell(bad, form):
    with pytest.raises(ValueError, match=r"row 1, column 0 \('a'\)"):
        Corpus.from_counts(form(np.array([[1, 2], [bad, 1]])), ["a", "b"])


def test_counts_of_other_libraries():
    vectorizer = CountVectorizer()
    matrix = vectorizer.fit_transform(["pear apple pear", "fig"])
    bags = [[(0, 1), (2, 2.0)], [(1, 1)]]
    for counts, vocabulary in [
        (matrix, vectorizer.vocabulary_),
        (matrix, vectorizer.get_feature_names_out()),
        (iter(bags), {2: "pear", 0: "apple", 1: "fig"}),
        (matrix.toarray().tolist(), ("apple", "fig", "pear")),
    ]:
        corpus = Corpus.from_counts(counts, vocabulary)
        assert corpus.vocabulary == ["apple", "fig", "pear"]
        assert corpus.counts.toarray().tolist() == [[1, 0, 2], [0, 1, 0]]
    with pytest.raises(ValueError, match="transpose"):
        Corpus.from_counts(matrix.T, vectorizer.vocabulary_)
    with pytest.raises(ValueError, match="word number 2"):
        Corpus.from_counts(bags, ["apple", "fig"])
    with pytest.raises(ValueError, match="repeats 'a'"):
        Corpus.from_counts(matrix, list("aba"))


def test_links_equal_a_search_by_hand():
    random = np.random.default_rng(0)
    references = [random.integers(40, size=random.integers(8)).tolist() for _ in range(30)]
    corpus = Corpus.from_texts(["aa"] * 30, references=references)
    expected = {(i, j) for i, cited in enumerate(references) for j in cited if i != j < 30}
    assert corpus.links.tolist() == sorted(map(list, expected))
    assert sum(link_counts(corpus).values()) == sum(map(len, references))


@pytest.mark.parametrize(
    "cell", ["a; b", "a|b", "a, b", "['a', 'b']", '["a","b"]', "['a' 'b']", {"a", "b"}]
)
def test_references_in_one_cell(cell):
    corpus = Corpus.from_texts(["aa"] * 3, ids=list("abc"), references=[None, "", cell])
    assert pairs(corpus, corpus) == ["ca", "cb"]


def test_random_split(papers, content):
    train, test = papers.split(test=0.34, seed=1)
    assert (len(test), sorted(train.ids + test.ids)) == (2, papers.ids)
    assert content(train)["words"] | content(test)["words"] == content(papers)["words"]
    assert train.timeline.labels == test.timeline.labels == papers.timeline.labels
    assert sorted(papers.take([5, 4, 3, 2, 1, 0]).split(0.34, seed=1)[1].ids) == test.ids
    assert len({tuple(papers.split(seed=seed)[1].ids) for seed in range(5)}) > 1
    with pytest.raises(ValueError, match="after="):
        papers.split(2015)


def test_split_by_time(papers):
    train, test = papers.split(after=2002)
    assert (train.ids, test.ids) == (list("abc"), list("def"))
    assert train.timeline.labels == ["2000", "2001"]
    assert pairs(test, train) == ["da", "eb", "fa"]
    assert pairs(test, test) == ["ed", "fe"]
    assert papers.until(3).timeline.labels == ["2000", "2001", "2002"]
    assert papers.until(3).ids == list("abc")
    with pytest.raises(ValueError, match="No document is after 2005"):
        papers.split(after=2005)


def test_a_cut_inside_a_period_shortens_it():
    corpus = Corpus.from_texts(["aa"] * 10, times=range(2000, 2010), period=5)
    periods = corpus.split(after=2006)[0].periods
    assert periods["label"].tolist() == ["2000-2004", "2005-2006"]
    assert periods["partial"].tolist() == [False, True]


def test_take_renumbers(papers):
    part = papers.take([4, 1, 3])
    assert (part.ids, part.strings["title"].to_pylist()) == (
        list("ebd"),
        ["Topics", "Graphs", "Words"],
    )
    assert part.links.tolist() == [[0, 1], [0, 2]]
    assert part.metadata["venue"].to_dict() == {"e": "x", "b": "y", "d": "y"}
    assert part.period_index.tolist() == [4, 1, 3]


def test_links_to_a_corpus_built_apart(papers):
    new = Corpus.from_texts(["oak"], ids=["n"], references=[["c", "doi:10.1000/b", "q"]])
    assert pairs(new, papers) == ["nb", "nc"]


def test_conform_texts(papers):
    texts = ["Machine translation of the <b>unseen</b> oak", "unseen", None, ["oak", "Oak"]]
    new = papers.conform(texts, times=[2003, 2050, None, "2001-05-05"])
    found = [[papers.vocabulary[j] for j in row.indices] for row in new.counts]
    assert found == [["machine_translation", "oak"], [], [], ["oak"]]
    assert new.unknown_tokens.tolist() == [1, 1, 0, 1]
    with pytest.warns(UserWarning, match="nearest period.*1 document"):
        assert new.periods(papers.timeline).tolist() == [3, 5, -1, 1]
    assert papers.conform("oak elm", times=2001, ids="x").ids == ["x"]
    assert papers.conform([]).counts.shape == (0, len(papers.vocabulary))


def test_conform_a_corpus_by_spelling():
    old = Corpus.from_counts([[1, 1, 1]] * 2, ["oak", "elm", "ash"], times=[2000, 2003], period=2)
    new = old.conform(Corpus.from_counts([[5, 2, 1]], ["ash", "yew", "oak"], times=[2002]))
    assert new.counts.toarray().tolist() == [[1, 0, 5]]
    assert (new.unknown_tokens.tolist(), new.periods(old.timeline).tolist()) == ([2], [1])


def stored(value):
    """A state after a trip through JSON, .npy and Parquet."""
    if isinstance(value, dict):
        assert all(isinstance(key, str) for key in value)
        return {key: stored(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        return pd.read_parquet(io.BytesIO(value.to_parquet()))
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return np.load(io.BytesIO(buffer.getvalue()))
    return json.loads(json.dumps(value, allow_nan=False))


def texts_of(corpus):
    return [corpus.texts(name, range(len(corpus))) for name in ("title", "excerpt")]


def test_state(papers, content):
    undated = Corpus.from_counts([[1], [0]], ["a"])
    for corpus in (papers, papers.split(after=2002)[0], undated):
        loaded = Corpus.from_state(stored(corpus.state()))
        assert (content(loaded), repr(loaded)) == (content(corpus), repr(corpus))
        assert texts_of(loaded) == texts_of(corpus)
        assert loaded.preprocessing == corpus.preprocessing
        pd.testing.assert_frame_equal(loaded.periods, corpus.periods)
        pd.testing.assert_frame_equal(loaded.metadata, corpus.metadata)


def test_state_of_odd_metadata():
    odd = {"mixed": [1, "x"], 7: [{}, {}], ("a", 1): [1j, 2j], "any": [object(), None]}
    frame = pd.DataFrame({"text": ["aa", "bb"], "huge": [2**70, 1], "fine": [1.5, 2], **odd})
    metadata = Corpus.from_state(stored(Corpus.from_frame(frame).state())).metadata
    assert list(metadata) == ["huge", "fine", "mixed", 7, "('a', 1)", "any"]
    assert (metadata["mixed"].tolist(), metadata["fine"].tolist()) == (["1", "x"], [1.5, 2])


def test_a_custom_tokenizer_must_be_given_again_after_loading():
    corpus = Corpus.from_texts(["X y"], tokenizer=str.split)
    assert corpus.conform("X").counts.toarray().tolist() == [[1, 0]]
    loaded = Corpus.from_state(stored(corpus.state()))
    with pytest.raises(ValueError, match="tokenizer="):
        loaded.conform("X")
    assert loaded.conform("X", tokenizer=str.split).counts.sum() == 1
    assert loaded.conform([["X"]]).counts.sum() == 1


def test_html_is_escaped():
    corpus = Corpus.from_frame(pd.DataFrame({"text": ["aa"], "<script>": [1]}))
    assert "&lt;script&gt;" in corpus._repr_html_()
    assert "<script>" not in corpus._repr_html_()


def test_state_of_the_union():
    corpus = state_of_the_union()
    assert corpus.timeline.labels[0] == "1790-1799"
    assert corpus.periods["num_documents"].min() > 50
    assert list(corpus.metadata) == ["president", "party", "parent"]
    train, test = (set(part.metadata["parent"]) for part in corpus.split(0.2))
    assert "1895-Cleveland-1" in train | test and not train & test
    assert np.quantile(corpus.lengths, 0.01) >= 10
    slavery = corpus.counts[:, corpus.vocabulary.index("slavery")].nonzero()[0]
    assert 1845 < np.median(corpus.times[slavery]) < 1875


def test_select():
    frame = pd.DataFrame(
        {
            "id": list("abcde"),
            "text": ["oak", "elm", "ash", "yew", "fir"],
            "year": [2000, 2002, 2003, 2006, 2008],
            "references": ["", "a", "b", "b", "d"],
            "kind": pd.array(["x", "y", None, "y", "x"], "string"),
        }
    )
    corpus = Corpus.from_frame(frame, period=2)
    chosen = corpus.select(corpus.metadata["kind"] == "y")
    assert (chosen.ids, chosen.vocabulary) == (["b", "d"], corpus.vocabulary)
    assert chosen.periods["label"].tolist() == ["2002-2003", "2004-2005", "2006-2007"]
    assert chosen.periods["num_documents"].tolist() == [1, 0, 1]
    assert chosen.citations.to_numpy().tolist() == [["d", "b"]]
    assert corpus.select(corpus.times > 2005).ids == ["d", "e"]
    assert Corpus.from_texts(["oak", "elm"]).select([False, True]).ids == [1]
    for wrong in ([True], [0, 1, 2, 3, 4], list("abcde")):
        with pytest.raises(ValueError, match="True or False for each of the 5"):
            corpus.select(wrong)
    with pytest.raises(ValueError, match="no document"):
        corpus.select(corpus.times > 2020)


def test_a_series_in_another_order_is_not_paired_by_position():
    texts, times = pd.Series(["oak", "elm"], ["a", "b"]), pd.Series([2001, 2000], ["b", "a"])
    with pytest.raises(ValueError, match="`times` has the documents' index in another order"):
        Corpus.from_texts(texts, times=times)
    corpus = Corpus.from_texts(texts, times=times.reindex(texts.index))
    assert corpus.times.tolist() == [2000, 2001]
    with pytest.raises(ValueError, match="another order"):
        corpus.conform(texts, times)
    with pytest.raises(ValueError, match="another order"):
        corpus.select(times > 2000)


def test_a_frame_of_counts_keeps_its_labels():
    frame = pd.DataFrame({"oak": [1, 0], "elm": [0, 2]}, ["x", "y"])
    corpus = Corpus.from_counts(frame, ["elm", "oak"])
    assert (corpus.ids, corpus.counts.toarray().tolist()) == (["x", "y"], [[0, 1], [2, 0]])


@pytest.mark.parametrize(
    "cell",
    ["7 8", "(7, 8)", "{7,8}", "[7 8]", 'c("7", "8")', "('7', '8')", "10.1000/a 10.1000/b(1)"],
)
def test_references_as_programs_print_them(cell):
    frame = pd.DataFrame(
        {"id": [7, 8, 9], "doi": ["10.1000/a", "10.1000/b(1)", None], "references": ["", "", cell]}
    )
    assert Corpus.from_frame(frame.assign(text="oak")).citations["cited"].tolist() == [7, 8]


def test_a_column_of_numbers_and_text_is_text_before_saving_as_after():
    frame = pd.DataFrame({"text": ["aa"] * 3, "volume": [1, "x", None], "tags": [[1], "x", None]})
    metadata = Corpus.from_frame(frame).metadata
    assert metadata["volume"].dropna().tolist() == ["1", "x"]
    assert metadata["tags"].dropna().tolist() == [[1], "x"]


def test_intervals_keep_their_names_and_order_through_saving():
    frame = pd.DataFrame({"text": ["aa"] * 2, "size": pd.cut([50, 5], [2, 10, 100])})
    corpus = Corpus.from_frame(frame)
    assert corpus.metadata["size"].cat.categories.tolist() == ["(2, 10]", "(10, 100]"]
    loaded = Corpus.from_state(stored(corpus.state()))
    pd.testing.assert_frame_equal(loaded.metadata, corpus.metadata)


@pytest.mark.parametrize("form", [dict, pd.DataFrame])
def test_metadata_follows_drops_and_passages(form):
    metadata = form({"party": pd.Categorical(list("xyz")), "age": np.array([1, 2, 3])})
    texts = ["oak elm ash yew", "the", "fir"]
    corpus = Corpus.from_texts(texts, ids=list("abc"), metadata=metadata, passage_words=2)
    assert corpus.metadata.to_numpy().tolist() == [["x", 1, "a"], ["x", 1, "a"], ["z", 3, "c"]]
    assert corpus.metadata["party"].dtype == "category"
    corpus = Corpus.from_counts([[1], [0], [2]], ["oak"], metadata=metadata)
    assert corpus.metadata["age"].to_dict() == {0: 1, 2: 3}


def test_metadata_that_does_not_fit_the_documents():
    texts, table = pd.Series(["oak", "elm"], ["a", "b"]), pd.DataFrame({"age": [1, 2]}, ["b", "a"])
    for wrong in (table, {"age": table["age"]}):
        for given in ({"texts": texts}, {"texts": list(texts), "ids": ["a", "b"]}):
            with pytest.raises(ValueError, match=r"`metadata.*another order"):
                Corpus.from_texts(**given, metadata=wrong)
    with pytest.raises(ValueError, match=r"1 rows in `metadata\['age'\]` for 2 documents"):
        Corpus.from_texts(texts, metadata={"age": [1]})
    with pytest.raises(TypeError, match="DataFrame or a mapping"):
        Corpus.from_texts(texts, metadata=[1, 2])
    sorted_rows = table.set_axis([1, 0])
    assert Corpus.from_texts(list(texts), metadata=sorted_rows).metadata["age"].tolist() == [1, 2]
