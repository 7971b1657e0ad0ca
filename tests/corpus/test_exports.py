"""The layouts of databases and of other topic-model tools."""

import json
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from pyrotopics.corpus import Corpus, read_corpus

DOI = "10.1002/(SICI)1:8<7::AID-X1>3.0.CO;2-K"
OPENALEX = "https://openalex.org/W"

WORKS = [
    {
        "id": f"{OPENALEX}1",
        "title": "Oak",
        "display_name": "Oak",
        "publication_year": 2000,
        "abstract_inverted_index": {"roots": [1], "Deep": [0, 2]},
        "referenced_works": [],
        "primary_location": {"source": {"display_name": "Trees"}},
    },
    {
        "id": f"{OPENALEX}2",
        "title": "Elm",
        "publication_year": 2001,
        "abstract_inverted_index": None,
        "referenced_works": [f"{OPENALEX}1", f"{OPENALEX}9"],
        "primary_location": None,
    },
]

TAGGED = f"""FN Clarivate Analytics Web of Science
VR 1.0
PT J
TI "Oak
AB Deep roots
   deep
PY 2000
DI {DOI}
UT WOS:1
ER

PT J
TI Elm
CR Roe A, 2000, TREES, V1, P7, DOI {DOI.lower()}
   Doe B, 1990, A BOOK
ID KEYWORD
PY 2001
UT WOS:2
ER

EF"""

EXPORTS = {
    "Scopus.csv": (
        "Title,Year,Source title,DOI,Abstract,References,EID\n"
        f"Oak,2000,Trees,{DOI},Deep roots deep. © 2000 Elsevier,,2-s2.0-1\n"
        f'Elm,2001,Trees,,[No abstract available],"Roe A., Oak, (2000) DOI: {DOI}; Doe B., '
        'A Book (1990)",2-s2.0-2\n'
    ),
    "Web of Science.txt": (
        "PT\tTI\tID\tAB\tCR\tPY\tDI\tUT\n"
        f'J\t"Oak\t\tDeep roots deep\t\t2000\t{DOI}\tWOS:1\t\n'
        f"J\tElm\tKEYWORD\t\tRoe A, 2000, DOI {DOI}; Doe B, 1990, A BOOK\t2001\t\tWOS:2\t\n"
    ),
    "Web of Science.ciw": TAGGED,
    "Web of Science.csv": (
        "Article Title,Abstract,Cited References,Publication Year,DOI,UT (Unique WOS ID)\n"
        "Oak,Deep roots deep,,2000,10.1000/a,WOS:1\n"
        'Elm,,"Roe A, 2000, DOI [10.1000/A, 10.1000/b]; Doe B, 1990",2001,,WOS:2\n'
    ),
    "OpenAlex.json": json.dumps({"meta": {"count": 2}, "results": WORKS, "group_by": []}),
    "OpenAlex.jsonl": "\n".join(json.dumps({"meta": {}, "results": [work]}) for work in WORKS),
    "OpenAlex": "\n".join(map(json.dumps, WORKS)),
    "OpenAlex.csv": (
        "id,display_name,abstract,publication_year,referenced_works\n"
        f"{OPENALEX}1,Oak,Deep roots deep,2000,\n{OPENALEX}2,Elm,,2001,W1|{OPENALEX}9\n"
    ),
    "OpenAlex.tsv": (
        "id\ttitle\tabstract_inverted_index\tpublication_year\treferenced_works\n"
        'W1\tOak\t{"Deep": [0, 2], "roots": [1]}\t2000\t\nW2\tElm\t\t2001\tW1|W9\n'
    ),
    "OpenAlex.website.csv": (
        "Work ID,Title,Year,Abstract,References\n"
        f"{OPENALEX}1,Oak,2000,Deep roots deep,\n{OPENALEX}2,Elm,2001,,{OPENALEX}1|{OPENALEX}9\n"
    ),
    "Lens.csv": (
        "Lens ID,Title,Date Published,Publication Year,Abstract,References\n"
        "000-1,Oak,,2000,Deep roots deep,\n000-2,Elm,2001-05-05,2001,,000-1; 000-9\n"
    ),
    "S2ORC.jsonl": (
        '{"paper_id": "1", "title": "Oak", "abstract": "Deep roots deep", "year": 2000, '
        '"outbound_citations": [], "inbound_citations": ["2"]}\n'
        '{"paper_id": "2", "title": "Elm", "abstract": null, "year": 2001, '
        '"outbound_citations": ["1", "9"], "inbound_citations": []}\n'
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_arguments(name, write, content):
    corpus = read_corpus(write(name, EXPORTS[name]))
    words = list(content(corpus)["words"].values())
    assert words == [{"oak": 1, "deep": 2, "roots": 1}, {"elm": 1}]
    assert corpus.strings["excerpt"].to_pylist()[0].lower().startswith("deep roots deep")
    assert (corpus.times.tolist(), corpus.links.tolist()) == ([2000, 2001], [[1, 0]])
    assert [name[-1] for name in corpus.ids] == ["1", "2"]
    assert f"({name.split('.')[0]}), 1 with" in repr(corpus)
    assert "1 unmatched" in repr(corpus)


def test_an_export_in_parts_goes_by_id(write, tmp_path):
    write("savedrecs.txt", TAGGED)
    write("savedrecs (1).txt", EXPORTS["Web of Science.txt"].replace("Elm", "Elms"), "utf-16")
    corpus = read_corpus(tmp_path)
    assert corpus.ids == corpus.dropped["id"].tolist() == ["WOS:1", "WOS:2"]


def test_a_doi_stands_in_for_an_id_that_may_have_shifted(write):
    text = EXPORTS["Scopus.csv"].replace(",,2-s2.0-1", ",Keywords,,2-s2.0-1")
    with pytest.warns(UserWarning, match="more fields"):
        corpus = read_corpus(write("a.csv", text))
    assert corpus.ids == [DOI, "2-s2.0-2"]
    assert "keywords" not in corpus.vocabulary


def test_damaged_tagged_text(write):
    with pytest.warns(UserWarning, match="cut short"):
        corpus = read_corpus(write("a.txt", TAGGED[: TAGGED.index("PY 2001")] + "UT WOS:2"))
    assert corpus.dropped["id"].tolist() == ["WOS:2"]
    with pytest.raises(ValueError, match="Line 11"):
        read_corpus(write("a.txt", TAGGED.replace("ER\n", "", 1)))


COUNTS = {
    "a.blei": ("2 0:1 2:2.0\n0\n1 1:3\n", "a.blei.vocab"),
    "docword.a.txt": ("3   \n3\n3\n1 1 1\n1 3 2\n3 2 3\n", "vocab.a.txt"),
    "a.mm": (
        "%%MatrixMarket matrix coordinate real general\n3 3 3  \n1 1 1.0\n1 3 2\n3 2 3\n",
        "a.vocab",
    ),
}


@pytest.mark.parametrize("name", COUNTS)
def test_counts(name, write, tmp_path):
    text, vocabulary = COUNTS[name]
    path = write(name, text)
    with pytest.warns(UserWarning, match="No vocabulary"):
        assert read_corpus(path).vocabulary == ["w0", "w1", "w2"]
    write(vocabulary, "oak\nelm\nash\n")
    for given in (path, tmp_path):
        corpus = read_corpus(given, time=[2000, 2001, 2002])
        assert corpus.counts.toarray().tolist() == [[1, 0, 2], [0, 3, 0]]
        assert (corpus.vocabulary, corpus.times.tolist()) == (["oak", "elm", "ash"], [2000, 2002])
    with pytest.raises(ValueError, match="vocabulary lists 2"):
        read_corpus(path, vocabulary=["oak", "elm"])
    with pytest.raises(ValueError, match="`min_df` does not apply"):
        read_corpus(path, min_df=2)
    with pytest.raises(ValueError, match="cannot be read"):
        read_corpus(write(name, text[:-4]))


def test_the_periods_of_a_dynamic_topic_model(write):
    path = write("a-mult.dat", "1 0:1\n" * 3)
    write("vocab.txt", "oak\n")
    sequence = write("a-seq.dat", "3\n1\n0\n2\n")
    assert read_corpus(sequence).periods["num_documents"].tolist() == [1, 0, 2]
    assert read_corpus(path, time=1990).times.tolist() == [1990, 1992, 1992]
    assert read_corpus(path, time=[1990, 2000, 2010]).times.tolist() == [1990, 2010, 2010]
    write("a-seq.dat", "2\n1\n1\n")
    with pytest.raises(ValueError, match=r"2 documents, and a-mult\.dat has 3"):
        read_corpus(path)


@pytest.mark.parametrize("text", ["1 99999999999:1\n", "99999999999\n3\n1\n1 1 1\n"])
def test_an_absurd_size_is_refused(write, text):
    with pytest.raises(ValueError, match="limit is"):
        read_corpus(write("a.dat", text))


@pytest.mark.parametrize(
    "text",
    [
        "7\n2\tash\t1\n1\telm\t5\n0\toak\t2\n",
        "oak\t9\nelm\t4\nash\t4\n",
        "ash 2\noak 0\nelm 1\n",
        "1 oak\n2 elm\n3 ash\n",
    ],
)
def test_a_vocabulary_with_numbers(write, text):
    corpus = read_corpus(write("a.blei", "2 0:1 2:2\n"), vocabulary=write("words.txt", text))
    assert corpus.vocabulary == ["oak", "elm", "ash"]


def test_inverted_abstracts_in_every_form(tmp_path):
    frame = pd.DataFrame([*WORKS, WORKS[1] | {"id": "3", "abstract_inverted_index": {"Ash": [0]}}])
    as_map = pd.ArrowDtype(pa.map_(pa.string(), pa.list_(pa.int32())))
    frame.to_parquet(tmp_path / "struct.parquet")
    frame.astype({"abstract_inverted_index": as_map}).to_parquet(tmp_path / "map.parquet")
    frame.to_csv(tmp_path / "printed.csv")
    frames = [frame, pd.json_normalize(frame.to_dict("records")), frame.assign(abstract=None)]
    for corpus in (*map(Corpus.from_frame, frames), *map(read_corpus, tmp_path.iterdir())):
        assert corpus.strings["excerpt"].to_pylist() == ["Deep roots Deep", "Elm", "Elm"]
        assert corpus.lengths.tolist() == [4, 1, 2]


def test_references_of_semantic_scholar(write):
    cited = [{"paperId": "a1"}, {"citedPaper": {"paperId": "b2"}}, {"paperId": None, "title": "X"}]
    papers = [
        {"paperId": name, "title": "Oak", "year": 2000, "references": cited * (name == "c3")}
        for name in ("a1", "b2", "c3")
    ]
    page, table = json.dumps({"total": 3, "data": papers}), pd.DataFrame(papers).to_csv()
    for path in (write("a.json", page), write("a.csv", table)):
        assert read_corpus(path).citations["cited"].tolist() == ["a1", "b2"]


@pytest.mark.parametrize(
    ("reference", "cited"),
    [
        ("Roe A., Oaks, elms and ash: a review, Trees, 4, pp. 1-9, (2000)", ["1"]),
        ("Roe, A., Doe, B., OAKS, ELMS AND ASH - A Review (2000) Trees, 4", ["1"]),
        ("Roe A., Les forets de l'Europe, Arbres, (2000)", ["2"]),
        ("Roe A., Oaks, elms and ash: a review, Trees, (1999)", []),
        ("Roe A., Oaks, elms and ash: a review of reviews, Trees, (2000)", []),
        ("Roe A., A long chapter on something else entirely, Les forêts de l'Europe, (2000)", []),
        ("Roe A., Editorial, Trees, (2000)", []),
    ],
)
def test_a_reference_without_a_doi(reference, cited):
    titles = [
        "Oaks, elms and ash: a review",
        "Les forêts de l’Europe; [Forests]",
        "Editorial",
        "Yew",
    ]
    columns = {"EID": list("1234"), "Year": 2000, "References": ["", "", "", reference]}
    corpus = Corpus.from_frame(pd.DataFrame({"Title": titles, **columns}))
    assert corpus.citations["cited"].tolist() == cited


def test_web_of_science_cites_by_page_and_dates_early_access(write):
    text = TAGGED.replace(f", DOI {DOI.lower()}", "").replace("PY 2001", "EA JAN 2001")
    corpus = read_corpus(write("a.txt", text.replace("PY 2000", "PY 2000\nJ9 Trees\nVL 1\nBP 7")))
    assert (corpus.links.tolist(), corpus.times.tolist()) == ([[1, 0]], [2000, 2001])


@pytest.mark.parametrize("funding", ["", "a,", "a,b,", "a,b,c,d,"])
def test_scopus_writes_any_number_of_funding_fields(write, funding):
    rows = [
        "Oak,2000,10.1000/a,a,b,,Article,2-s2.0-1",
        f"Elm,2001,,{funding}10.1000/a,Note,2-s2.0-2",
    ]
    header = "Title,Year,DOI,Funding Details,Funding Text 1,References,Document Type,EID"
    corpus = read_corpus(write("a.csv", "\n".join([header, *rows])))
    assert corpus.citations.to_numpy().tolist() == [["2-s2.0-2", "2-s2.0-1"]]
    assert corpus.metadata["Document Type"].tolist() == ["Article", "Note"]


def test_reddit(write, content):
    posts = [
        {"id": "a", "title": "Oak", "selftext": "[removed]", "created_utc": 1500000000},
        {"id": "b", "title": "Elm", "selftext": "roots", "created_utc": "1531000000"},
        {"id": "c", "title": "Ash", "selftext": "[deleted]", "created_utc": 1531000000.0},
    ]
    posts[0]["media_metadata"] = {"x1": {"status": "valid"}}
    corpus = read_corpus(write("a.jsonl", "\n".join(map(json.dumps, posts))), period="year")
    assert corpus.vocabulary == ["ash", "elm", "oak", "roots"]
    assert content(corpus)["periods"] == {"a": "2017", "b": "2018", "c": "2018"}
    assert list(corpus.metadata) == ["media_metadata"]


PUBMED = """
PMID- 1
DP  - 2000 Mar-Apr
TI  - Oak.
LID - S01 [pii]
LID - 10.1000/a [doi]
AB  - Deep roots
      deep.
PT  - Journal Article
PT  - Review

PMID- 2
DP  - 2001 Jan 5
TI  - Elm.
"""
RIS = """Provider: A Library

TY  - JOUR
ID  - 1
T1  - Oak
Y1  - 2000/03//
N2  - Deep roots
deep
DO  - 10.1000/a
ER  -

TY  - BOOK
ID  - 1
TI  - Elm
DA  - 2001/01/05/
ER  -
"""


@pytest.mark.parametrize("text", [PUBMED, RIS], ids=["PubMed", "RIS"])
def test_other_tagged_records(write, tmp_path, content, text):
    path = write("a.txt", text.replace("\n", "\r\n"))
    corpus = read_corpus(path)
    assert list(content(corpus)["words"].values()) == [
        {"oak": 1, "deep": 2, "roots": 1},
        {"elm": 1},
    ]
    assert (corpus.times.tolist(), corpus.texts("doi", [0])) == ([2000, 2001], ["10.1000/a"])
    assert read_corpus(path, period="month").period_index.tolist() == [0, 10]
    write(
        "b.txt", text.replace("- 1\n", "- 3\n").replace("- 2\n", "- 4\n").replace("/a", "/b") + "\n"
    )
    assert len(read_corpus(tmp_path)) + len(read_corpus(tmp_path).dropped) == 4


def test_ris_that_is_cut_short(write):
    with pytest.warns(UserWarning, match="cut short"):
        assert len(read_corpus(write("a.ris", RIS.removesuffix("ER  -\n")))) == 2
    with pytest.raises(ValueError, match="Line 11"):
        read_corpus(write("a.ris", RIS.replace("ER  -\n", "", 1)))


NEXIS = """Download Request: Selected Items: 1-2
Time Of Request: Monday, May 6, 2019  10:00:00

                    1 of 2 DOCUMENTS

                     The Tree Post

                  March 2, 2015 Monday
                      Late Edition

Oaks

BYLINE: A. Roe

LENGTH: 3 words

Deep ro-
ots

ROE: deep

LOAD-DATE: March 9, 2019

SUBJECT: FORESTRY (90%)

                Copyright 2015 The Tree Post

                    Dokument 2 von 2

                     Die Baumpost

                  Montag 7. März 2016

Ulmen

LÄNGE: 1 Wort

Rinde

SPRACHE: GERMAN; DEUTSCH
"""
NEXIS_IN_WORD = """Date and Time: Monday, May 6, 2019|Documents (2)|1. Oaks|2. Ulmen
Oaks|The Tree Post|March 2, 2015 Monday|Copyright 2015 The Tree Post|Length:\u00a03 words
Byline:\u00a0A. Roe|Body|Deep roots|ROE: deep|Classification|Subject: FORESTRY|End of Document
Ulmen|Die Baumpost|Montag 7. März 2016|Body|Rinde|Load-Date: March 9, 2019|End of Document"""


@pytest.mark.parametrize("name", ["news.TXT", "news.DOCX"])
def test_nexis(write, tmp_path, content, name):
    path = write(name, NEXIS)
    if name.endswith("DOCX"):
        lines = NEXIS_IN_WORD.replace("\n", "|").split("|")
        body = "".join(f"<p><r><t>{line}</t></r></p>" for line in lines)
        space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("word/document.xml", f'<document xmlns="{space}">{body}</document>')
    write("empty/README.md", "Notes")
    with pytest.warns(UserWarning, match="README"):
        corpus = read_corpus(tmp_path)
    assert content(corpus) == content(read_corpus(path))
    words = [{"oaks": 1, "deep": 2, "roots": 1, "roe": 1}, {"ulmen": 1, "rinde": 1}]
    assert list(content(corpus)["words"].values()) == words
    assert corpus.times.astype("datetime64[D]").astype(str).tolist() == ["2015-03-02", "2016-03-07"]
    assert corpus.metadata["publication"].tolist() == ["The Tree Post", "Die Baumpost"]
    assert corpus.metadata["byline"][0] == "A. Roe"
