"""The layouts of databases and of other topic-model tools."""

import json

import pytest

from pyrotopics.corpus import read_corpus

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
