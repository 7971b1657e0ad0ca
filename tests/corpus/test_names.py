"""Times and metadata from the names of files."""

import pytest

from pyrotopics.cli import main
from pyrotopics.corpus import Corpus, read_corpus

PATTERN = "{country}_{session}_{year}"


@pytest.fixture
def speeches(write, tmp_path):
    for name in ("NA_25_1970", "Session 26/FRA_26_1971", "United_States_26_1971"):
        write(f"speeches/{name}.txt", "Oak trees grow. Elm trees fall.")
    return tmp_path / "speeches"


@pytest.mark.parametrize("pattern", [PATTERN, PATTERN + ".TXT", "{country}_{session:d}_{Year}"])
def test_fields_become_time_and_metadata(speeches, pattern):
    corpus = read_corpus(speeches, pattern=pattern)
    assert corpus.times.tolist() == [1970, 1971, 1971]
    assert corpus.metadata.to_dict("list") == {
        "country": ["NA", "FRA", "United_States"],
        "session": [25, 26, 26],
    }


def test_passages_inherit_the_fields_and_saving_keeps_them(speeches):
    corpus = read_corpus(speeches, pattern=PATTERN, passage_words=3)
    loaded = Corpus.from_state(corpus.state())
    assert loaded.metadata["session"].tolist() == [25, 25, 26, 26, 26, 26]
    assert loaded.source["pattern"] == PATTERN


def test_a_name_that_does_not_fit_is_named(speeches, write):
    write("speeches/A note 1999.txt", "Ash")
    with pytest.warns(UserWarning, match="A note 1999"):
        corpus = read_corpus(speeches, pattern=PATTERN)
    assert corpus.dropped.to_numpy().tolist() == [["A note 1999", "name does not fit the pattern"]]
    assert corpus.metadata["session"].tolist() == [25, 26, 26]
    with pytest.raises(ValueError, match=r"No name fits.*NA_25_1970"):
        read_corpus(speeches, pattern="{year}-{country}")


@pytest.mark.parametrize(
    ("name", "pattern", "options", "period"),
    [
        ("x/05 March 2020 oak.txt", "{day} {month} {year} {kind}", {}, "2020-03-05"),
        ("x/oak202003.md", "{kind}{year}{month}", {}, "2020-03"),
        ("x/2020-03-05_oak.txt", "{date}_{kind}", {}, "2020-03-05"),
        ("oak/1999_2020.txt", "{kind}/*_{year}", {}, "2020"),
        ("x/oak_1999_2020.txt", "{kind}_{}_{term}", {"time": "term"}, "2020"),
        ("x/oak 2020.txt", "{kind} *", {}, "2020"),
    ],
)
def test_where_the_time_stands(write, name, pattern, options, period):
    corpus = read_corpus(write(name, "Elm"), pattern=pattern, **options)
    assert corpus.timeline.labels == [period]
    assert corpus.metadata.to_dict("list") == {"kind": ["oak"]}


def test_a_name_that_splits_in_two_ways(write):
    with pytest.warns(UserWarning, match="several ways.*'title': 'old_oaks'"):
        read_corpus(write("roe_old_oaks.txt", "Elm"), pattern="{author}_{title}")


def test_a_table_adds_to_the_fields(speeches, write):
    table = write("about.csv", "file,region\nFRA_26_1971,Europe\n")
    corpus = read_corpus(speeches, pattern=PATTERN, table=table)
    assert corpus.metadata.dropna().to_numpy().tolist() == [["FRA", 26, "Europe"]]
    assert len(corpus) == 3


def test_the_names_of_tables(write):
    paths = [write(name, "text\nleaf\n") for name in ("oak-2000.csv", "elm-2001.csv")]
    corpus = read_corpus(paths, pattern="{kind}-{wave}", time="wave")
    assert (corpus.times.tolist(), corpus.metadata["kind"].tolist()) == (
        [2000, 2001],
        ["oak", "elm"],
    )
    with pytest.raises(ValueError, match=r"do not fit.*elm-2001\.csv"):
        read_corpus(paths, pattern="oak-{year}")


@pytest.mark.parametrize("pattern", ["{year", "{a}_{a}", "{a b}", "{year:%Y}", "{text}"])
def test_a_bad_pattern(speeches, pattern):
    with pytest.raises(ValueError, match="`pattern` must have"):
        read_corpus(speeches, pattern=pattern)


def test_the_command_line(speeches, capsys):
    assert main(["inspect", str(speeches), "--pattern", PATTERN]) == 0
    assert "metadata country, session" in capsys.readouterr().out


def test_the_source_has_no_folders_and_survives_a_selection(speeches, write):
    corpus = read_corpus(speeches)
    for part in (corpus, corpus.select([True, True, False]), corpus.split(0.5)[1]):
        assert (part.source["name"], part.source["format"]) == ("speeches", "text files")
        assert part.source["files"][1] == "FRA_26_1971.txt"
    parts = [write("a.csv", "Title,EID\nOak,1\n"), write("b.jsonl", '{"text": "elm", "id": 2}')]
    source = read_corpus(parts).source
    assert (source["name"], source["format"]) == ("a.csv, b.jsonl", "Scopus CSV and JSON")
