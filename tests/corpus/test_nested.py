"""Records with fields inside fields, the pages of web services, and lists of strings."""

import json
import warnings

import pandas as pd
import pytest

from pyrotopics.corpus import Corpus, read_corpus
from pyrotopics.corpus.readers import structured
from pyrotopics.corpus.readers.replay import reading_options

WORKS = [
    {
        "DOI": "10.1000/A",
        "title": ["Oak growth in wet summers"],
        "container-title": ["Trees"],
        "issued": {"date-parts": [[1990]]},
        "created": {"date-parts": [[2012, 1, 5]]},
        "author": [{"family": "Roe"}],
    },
    {
        "DOI": "10.1000/b",
        "title": ["Elms", "Ulmen"],
        "abstract": "<jats:title>Abstract</jats:title><jats:p>Beetles</jats:p>",
        "container-title": [],
        "issued": {"date-parts": [[1991, 3, 2]]},
        "reference": [{"key": "1", "DOI": "10.1000/a"}, {"key": "2"}],
    },
    {
        "DOI": "10.1000/c",
        "title": ["Ash"],
        "issued": {"date-parts": [[1992, 11]]},
        "reference": [{"article-title": "Oak growth in wet summers", "year": "1990"}],
    },
    {
        "DOI": "10.1000/d",
        "title": ["Yew"],
        "issued": {"date-parts": [[None]]},
        "created": {"date-parts": [[2012, 1, 5]]},
    },
]


def lines(values):
    return "\n".join(map(json.dumps, values))


def page(items):
    return {"status": "ok", "message": {"facets": {}, "items": items, "query": {"start-index": 0}}}


CROSSREF = {
    "page": lambda write: read_corpus(write("a.json", json.dumps(page(WORKS), indent=1))),
    "pages": lambda write: read_corpus(
        write("a.jsonl", lines(map(page, [WORKS[:1], WORKS[1:], []])))
    ),
    "lines": lambda write: read_corpus(write("a.jsonl", lines(WORKS))),
    "dump": lambda write: read_corpus(write("a.json", json.dumps({"items": WORKS}))),
    "single works": lambda write: read_corpus(
        [write(f"{n}.json", json.dumps({"message": work})) for n, work in enumerate(WORKS)]
    ),
    "parquet": lambda write: read_corpus(write("a.parquet", pd.DataFrame(WORKS).to_parquet())),
    "frame": lambda write: Corpus.from_frame(pd.DataFrame(WORKS)),
    "normalized": lambda write: Corpus.from_frame(pd.json_normalize(WORKS)),
}


@pytest.mark.parametrize("form", CROSSREF)
def test_crossref_in_any_form(form, write, content):
    warnings.filterwarnings("ignore", "The text of 1.json")  # only that one has an abstract
    corpus = CROSSREF[form](write)
    found = content(corpus)
    assert found["periods"] == {"10.1000/A": "1990", "10.1000/b": "1991", "10.1000/c": "1992"}
    assert found["dropped"] == {"10.1000/d": "no time"}
    assert found["words"]["10.1000/b"] == {"elms": 1, "ulmen": 1, "beetles": 1}
    assert found["citations"] == {("10.1000/b", "10.1000/A"), ("10.1000/c", "10.1000/A")}
    assert corpus.texts("title", [0]) == ["Oak growth in wet summers"]
    assert corpus.metadata["container-title"].dropna().tolist() == ["Trees"]


@pytest.mark.parametrize("options", [{"period": "month"}, {"time": "issued"}])
def test_a_date_in_parts_keeps_its_month_and_day(write, options):
    corpus = read_corpus(write("a.jsonl", lines(WORKS[1:3])), **options)
    assert corpus.times.astype("datetime64[D]").astype(str).tolist() == ["1991-03-02", "1992-11-01"]


def preprint(number, *years):
    versions = [{"created": f"Mon, 2 Apr {year} 19:18:42 GMT"} for year in years]
    return {"id": f"0704.00{number}0", "abstract": "Oak", "categories": "x", "versions": versions}


def test_a_preprint_is_dated_by_its_first_version_or_by_a_path(write):
    path = write("a.json", lines([preprint(1, 2007, 2012), preprint(2, 2001)]))
    corpus = read_corpus(path, period=1)
    assert corpus.ids == ["0704.0010", "0704.0020"]
    assert pd.DatetimeIndex(corpus.times).year.tolist() == [2007, 2001]
    for name in ("versions.-1.created", "versions[-1].created"):
        last = read_corpus(path, time=name)
        assert pd.DatetimeIndex(last.times).year.tolist() == [2012, 2001]
        assert (read_corpus(path, **reading_options(last)).times == last.times).all()
    with pytest.raises(ValueError, match=r"no column 'versions\.0\.made'.*named like"):
        read_corpus(path, time="versions.0.made")
    with pytest.raises(TypeError, match="by its path"):
        read_corpus(path, time="versions.created")


def test_a_path_through_a_list_gives_every_item_in_every_chunk(write, monkeypatch, content):
    monkeypatch.setattr(structured, "CHUNK_CHARACTERS", 1)
    records = [
        {"data": [{"text": "The oaks grew tall there"}, {"text": "Elms did so too"}], "n": 1},
        {"data": [], "n": 2},
    ]
    path = write("a.jsonl", lines(records))
    corpus = read_corpus(path, text="data.text")
    assert corpus.vocabulary == ["elms", "grew", "oaks", "tall"]
    assert content(corpus)["dropped"] == {1: "no text"}
    with pytest.raises(TypeError, match=r"has fields \(text\).*path"):
        read_corpus(path, text="data")


POSTS = [{"text": "oak", "year": 2000}, {"text": "elm", "year": 2001}]


@pytest.mark.parametrize(
    "value",
    [
        {"response": {"docs": POSTS, "meta": {"hits": 2}}},
        {"data": POSTS, "includes": {"users": [{"id": 1}]}, "errors": [{"title": "Gone"}]},
        {"took": 3, "hits": {"total": 2, "hits": [{"_id": 1, "_source": p} for p in POSTS]}},
        {"kind": "Listing", "data": {"children": [{"kind": "t1", "data": p} for p in POSTS]}},
        [post | {"results": [{"text": "ash"}]} for post in POSTS],
    ],
)
def test_records_are_found_in_their_wrappers(write, value):
    corpus = read_corpus(write("a.json", json.dumps(value)))
    assert (corpus.vocabulary, corpus.times.tolist()) == (["elm", "oak"], [2000, 2001])


@pytest.mark.parametrize(
    ("cells", "vocabulary"),
    [
        ([["Oak trees"], ["Elm trees"], ["Ash"]], ["ash", "elm", "oak", "trees"]),
        ([["The oak is there.", "It was an elm."], "Ash"], ["ash", "elm", "oak"]),
        ([["Oak"], ["Elm"]], ["Elm", "Oak"]),
        ([["oak trees", "New York"], ["oak trees", "elm"]], ["New York", "elm", "oak trees"]),
    ],
)
def test_a_list_is_tokens_only_where_it_plainly_is(write, cells, vocabulary):
    corpus = read_corpus(write("a.jsonl", lines({"text": cell} for cell in cells)))
    assert corpus.vocabulary == Corpus.from_texts(cells).vocabulary == vocabulary
    assert (corpus.conform(cells).counts != corpus.counts).nnz == 0


def test_a_record_without_text_is_no_empty_page(write, content):
    records = [{"id": 1, "text": "oak", "children": []}, {"id": 2, "children": []}]
    assert content(read_corpus(write("a.jsonl", lines(records))))["dropped"] == {2: "no text"}


def test_keywords_beside_a_text_are_text():
    frame = pd.DataFrame({"abstract": ["Oak"], "keywords": [["Elm trees", "Ash"]]})
    corpus = Corpus.from_frame(frame, text=["abstract", "keywords"])
    assert corpus.vocabulary == ["ash", "elm", "oak", "trees"]
