"""What is dropped, what is counted only once, and what the user is told."""

import warnings

import pandas as pd
import pytest

from pyrotopics.corpus import Corpus, read_corpus

SCOPUS = "Title,Year,DOI,Abstract,References,EID\n"
OPENALEX = "id,title,publication_year,doi,abstract,referenced_works\n"


def messages(build, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        build(*arguments, **options)
    return [str(each.message) for each in caught]


def test_one_warning_says_how_many_and_why():
    texts, times = ["oak", "elm", "", "the", "ash"], [2000, None, 2000, 2000, "soon"]
    (message,) = messages(Corpus.from_texts, texts, times=times, ids=list("abcde"))
    assert message.startswith(
        "Dropped 4 of 5 records; no time: 1, with id 'b'; no text: 1, with id 'c'; no words left: "
        "1, with id 'd'; time is not a possible year or date: 1, with id 'e' (soon). Write"
    )
    assert messages(Corpus.from_texts, ["oak elm of the"], passage_words=2) == [
        "Dropped 1 passage with no words left."
    ]
    assert messages(Corpus.from_texts, ["oak", "oak", "elm"]) == []


@pytest.mark.parametrize("options", [{}, {"passage_words": 2}])
def test_copied_texts(options):
    letter = "Save our ancient oak woods"
    texts = [letter, "Elm trees fall ill", f"{letter.upper()}! http://a.org/1", letter, "the"]
    options |= {"times": [2001, 2001, 2000, 2002, 2002], "ids": list("abcde")}
    message = messages(Corpus.from_texts, texts, **options)[0]
    assert message.startswith("3 of 4 texts are the same") and "drop_copies=True" in message
    dropped = Corpus.from_texts(texts, drop_copies=True, **options).dropped
    assert dropped["id"][dropped["reason"] == "copy of an earlier text"].tolist() == ["a", "d"]


def test_a_work_in_two_databases_is_kept_once_with_all_its_links(write, content):
    scopus = SCOPUS + (
        "Oak,2000,10.1000/A,,,s1\n"
        "The slow growth of elms,2001,,roots,,s2\n"
        "Editorial,2001,,leaves,,s3\n"
        "Ash,2002,10.1000/c,bark,10.1000/b,s4\n"
    )
    openalex = OPENALEX + (
        "W1,Oaks,1999,https://doi.org/10.1000/a,acorns,\n"
        "W2,The Slow Growth of Elms.,2001,10.1000/b,roots,W1\n"
        "W3,Editorial,2001,,twigs,W2\n"
    )
    found = content(read_corpus([write("a.csv", scopus), write("b.csv", openalex)]))
    assert found["dropped"] == {
        "s1": "same DOI as another record",
        "W2": "same title and year as another record",
    }
    assert found["citations"] == {("s2", "W1"), ("W3", "s2"), ("s4", "s2")}


def test_a_shared_doi_does_not_make_one_work(write):
    chapters = SCOPUS + "Oak,2000,10.1000/book,roots,,s1\nElm,2000,10.1000/book,bark,,s2\n"
    other = OPENALEX + "W1,Ash,2000,10.1000/book,twigs,\n"
    assert len(read_corpus([write("a.csv", chapters), write("b.csv", other)])) == 3
    paragraphs = pd.DataFrame({"title": "Oak", "doi": "10.1000/a", "text": ["roots", "bark"]})
    assert len(Corpus.from_frame(paragraphs)) == 2
    paths = [write(name, paragraphs.assign(part=name).to_csv()) for name in ("c.csv", "d.csv")]
    assert len(read_corpus(paths)) == 4


def test_an_empty_year_comes_from_another_date(save):
    dates = ["1990-01-01", "04/13/2001", None]
    corpus = read_corpus(
        save(pd.DataFrame({"text": "oak", "year": [2000, None, None], "date": dates}))
    )
    assert (corpus.times.tolist(), len(corpus.dropped)) == ([2000, 2001], 1)
