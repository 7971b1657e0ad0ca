"""What must hold in every table format."""

import unicodedata
import warnings

import numpy as np
import pandas as pd
import pytest

from pyrotopics.corpus import Corpus, read_corpus
from pyrotopics.corpus.readers import binary, rows, structured
from pyrotopics.corpus.summary import link_counts

PIECES = [
    "oak",
    "Café",
    "a,b",
    '"quoted"',
    "semi;colon",
    "line\nbreak",
    "tab\tbed",
    "机器",
    "NA",
    "the",
]


def random_table(seed, size=25):
    random = np.random.default_rng(seed)
    ids = random.permutation(size * 2)[:size].tolist()
    ids = ids if seed % 2 else [f"{number:03}" for number in ids]
    days = np.datetime64("2018-01-01") + random.integers(1500, size=size)
    return pd.DataFrame(
        {
            "id": ids,
            "text": [" ".join(random.choice(PIECES, random.integers(5))) for _ in ids],
            "date": [None if random.random() < 0.1 else day for day in days.astype(str).tolist()],
            "references": [random.choice(ids, random.integers(4)).tolist() for _ in ids],
            "score": random.integers(100, size=size),
            "venue": random.choice(["x, y", "z"], size),
        }
    ).iloc[:, random.permutation(6)]


def table(**columns):
    return pd.DataFrame({"text": "apple pear", **columns})


@pytest.mark.parametrize("seed", range(4))
def test_a_random_table_survives(seed, save, content, monkeypatch):
    for module in (binary, rows, structured):
        monkeypatch.setattr(module, "CHUNK_CHARACTERS", 2_000 if seed < 2 else 10**6)
    frame = random_table(seed)
    expected, found = Corpus.from_frame(frame), read_corpus(save(frame))
    assert content(found) == content(expected)
    assert found.ids == expected.ids
    assert found.metadata.to_dict() == expected.metadata.to_dict()
    assert len(found) + len(found.dropped) == len(frame)


def test_a_damaged_file_gives_a_message_or_accounts_for_its_rows(save):
    frame = random_table(0)
    path = save(frame)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for trial in range(20):
        place = random.integers(len(whole))
        cut = trial % 2
        path.write_bytes(whole[:place] + (b"" if cut else random.bytes(3) + whole[place + 3 :]))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.filterwarnings("ignore", "Dropped |.* texts are the same")
            try:
                corpus = read_corpus(path)
            except ValueError as error:
                assert type(error) is ValueError  # one of ours, and not a parser's
                continue
        # Only plain text can be cut between two rows and leave no trace.
        unseen = cut and path.suffix in (".csv", ".txt")
        assert unseen or caught or len(corpus) + len(corpus.dropped) == len(frame)


def test_order_does_not_matter(save, content):
    frame = table(id=list("abcd"), year=[2001, 2000, 2001, 2000], text=["aa", "bb", "cc", "dd"])
    assert content(read_corpus(save(frame))) == content(
        Corpus.from_frame(frame.sort_values("year"))
    )


def test_empty_periods_stay(save):
    periods = read_corpus(save(table(year=[2000, 2001, 2005]))).periods
    assert periods["num_documents"].tolist() == [1, 1, 0, 0, 0, 1]


def test_a_missing_year_is_dropped(save):
    corpus = read_corpus(save(table(id=list("abc"), year=[2000, None, 2001])))
    assert corpus.dropped.to_numpy().tolist() == [["b", "no time"]]
    assert corpus.times.tolist() == [2000, 2001]


@pytest.mark.parametrize("convert", [list, pd.to_datetime])
def test_midnight_parts_months(save, convert):
    path = save(table(date=convert(["2020-01-31 23:59", "2020-02-01 00:00"])))
    assert read_corpus(path, period="month").period_index.tolist() == [0, 1]


def test_ambiguous_dates_ask(save):
    path = save(table(date=["03/04/2020", "05/06/2020"]))
    with pytest.raises(ValueError, match=r"which number is the day.*day_first"):
        read_corpus(path)
    assert read_corpus(path, day_first=True, period="month").timeline.labels[0] == "2020-04"
    assert read_corpus(path, day_first=False, period="month").timeline.labels[0] == "2020-03"


def test_a_short_last_period(save):
    periods = read_corpus(save(table(year=range(2000, 2022))), period=5).periods
    assert periods["label"].tolist()[-2:] == ["2015-2019", "2020-2021"]
    assert periods["partial"].tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(("year", "kept"), [(1900, True), (20015, False)])
def test_a_stray_year_is_named(save, year, kept):
    frame = table(id=list("abcdefghijkz"), year=[*range(2010, 2021), year])
    with pytest.warns(UserWarning, match=rf"'z' \({year}\)"):
        assert ("z" in read_corpus(save(frame)).ids) == kept


@pytest.mark.parametrize(("middle", "reason"), [("of the", "no words left"), (None, "no text")])
def test_an_empty_document_shifts_nothing(save, content, middle, reason):
    frame = table(
        id=["007", "08", "9"], text=["aa", middle, "cc"], references=[[], [], ["007", "08"]]
    )
    found = content(read_corpus(save(frame)))
    assert found["words"] == {"007": {"aa": 1}, "9": {"cc": 1}}
    assert (found["dropped"], found["citations"]) == ({"08": reason}, {("9", "007")})


def test_two_documents_with_one_id(save):
    path = save(table(id=["x", "x"], text=["aa", "bb"]))
    with pytest.raises(ValueError, match="the id 'x'"):
        read_corpus(path)
    assert read_corpus(path, id=False).ids == [0, 1]


def test_no_letter_is_lost(save):
    texts = ["café 机器学习", "COVID-19 #metoo " + unicodedata.normalize("NFD", "café")]
    assert read_corpus(save(table(text=texts))).vocabulary == [
        "#metoo",
        "café",
        "covid-19",
        "机器学习",
    ]


def test_every_reference_is_accounted_for(save):
    frame = table(
        id=list("abcd"),
        year=[2000, 2001, 2001, 2002],
        doi=["10.1000/AbC", None, None, None],
        references=[
            ["d"],
            ["https://doi.org/10.1000/aBc", "a", "b", "c"],
            ["elsewhere", "Smith J, 1999, Some Book"],
            ["10.1000/ABC"],
        ],
    )
    corpus = read_corpus(save(frame))
    assert corpus.citations.sum(axis=1).tolist() == ["ad", "ba", "bc", "da"]
    assert link_counts(corpus) == {
        "to an earlier period": 2,
        "within a period": 1,
        "forward in time": 1,
        "unmatched": 2,
        "to a dropped record": 0,
        "to the document itself": 1,
        "repeated": 1,
    }


def test_a_far_longer_column_than_the_guessed_text_is_named(recwarn):
    frame = pd.DataFrame({"title": ["oak"], "text": [None], "Abstract (English)": ["elm " * 30]})
    with pytest.warns(UserWarning, match=r"title \+ text, but the column 'Abstract \(English\)'"):
        Corpus.from_frame(frame)
    assert Corpus.from_frame(frame, text="title").vocabulary == ["oak"]
    zotero = frame.set_axis(["Title", "Pages", "Abstract Note"], axis=1)
    assert Corpus.from_frame(zotero).vocabulary == ["elm", "oak"]
    assert not recwarn


def test_an_argument_of_from_texts_is_pointed_to_its_twin():
    with pytest.raises(TypeError, match="Did you mean `time`"):
        Corpus.from_frame(pd.DataFrame({"text": ["oak"]}), times="year")
