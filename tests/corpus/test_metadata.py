import datetime

import numpy as np
import pandas as pd
import pytest

from pyrotopics import archive
from pyrotopics.corpus import Corpus, read_corpus
from pyrotopics.corpus.building import joining
from pyrotopics.corpus.metadata import with_metadata


def corpus_of(start=0, **columns):
    size = len(next(iter(columns.values()))) if columns else 4
    return Corpus.from_texts(["oak"] * size, ids=range(start, start + size), metadata=columns)


def values(column):
    return [None if pd.isna(cell) else cell for cell in column]


def extended(old, new):
    return joining.joined(old, new, old.conform(new), [], old.timeline)


def reloaded(corpus, folder):
    archive.write(folder / "corpus", corpus.state(), kind="corpus", version=1)
    return Corpus.from_state(archive.read(folder / "corpus", kind="corpus", version=1)[0])


def by_every_route(cells, write):
    frame = pd.DataFrame({"text": "oak", "x": pd.Series(cells, dtype=object)})
    yield read_corpus(write("table.csv", frame.to_csv(index=False))).metadata["x"]
    yield read_corpus(write("a.json", frame.to_json(orient="records"))).metadata["x"]
    yield Corpus.from_frame(frame).metadata["x"]
    yield corpus_of(x=cells).metadata["x"]
    yield with_metadata(corpus_of(y=cells), frame[["x"]], None).metadata["x"]
    yield corpus_of().conform(frame["text"], metadata={"x": cells}).metadata["x"]


@pytest.mark.parametrize("separator", [",", ", ", "\t"])
def test_a_bare_na_is_missing_and_a_quoted_one_is_text(write, separator):
    rows = [
        ['"id"', '"text"', '"country"', '"party"'],
        ["NA", '"oak ""NA"",\nelm"', '"NA"', "NA"],
        ["b", '"elm"', "NA", '"NA"'],
        ["c", "ash", "n/a", "None"],
    ]
    corpus = read_corpus(write("r.csv", "\n".join(map(separator.join, rows))))
    assert corpus.ids == ["NA", "b", "c"]
    assert values(corpus.metadata["country"]) == ["NA", None, None]
    assert values(corpus.metadata["party"]) == [None, "NA", "None"]


def test_without_quotes_every_na_is_bare(write):
    path = write("r.tsv", 'text\tparty\n"oak\tNA\nelm\tRed')
    assert values(read_corpus(path, quotes=False).metadata["party"]) == [None, "Red"]


@pytest.mark.parametrize(
    "spelling", ["n/a", "NA", " ", "", "-", ".", "?", "Unknown", "#N/A", "None"]
)
def test_a_spelling_of_missing_among_numbers(spelling, write):
    for column in by_every_route([35, spelling, 4.5], write):
        assert column.dtype.kind == "f"
        assert values(column) == [35, None, 4.5]


@pytest.mark.parametrize(
    ("cells", "expected", "kind"),
    [
        (["Red", "", " ", "unknown"], ["Red", None, None, "unknown"], "O"),
        ([True, None, False], [True, None, False], "b"),
        (["007", "8"], ["007", "8"], "O"),
        (["2009-10", "2010-11"], ["2009-10", "2010-11"], "O"),
        (["Spring 2015", "Fall 2015"], ["Spring 2015", "Fall 2015"], "O"),
        (["Room 2015", "May 2015"], ["Room 2015", "May 2015"], "O"),
        (["1.2.10", "1.2.13"], ["1.2.10", "1.2.13"], "O"),
    ],
)
def test_types_are_the_same_by_every_route(cells, expected, kind, write):
    for column in by_every_route(cells, write):
        assert (values(column), column.dtype.kind) == (expected, kind)


@pytest.mark.parametrize(
    "spelling", ["1997-09-13", "1997-09-13T00:00:00Z", "13/09/1997", "13 September 1997"]
)
def test_a_second_column_of_dates(spelling, write):
    for column in by_every_route([spelling, "n/a"], write):
        assert values(column) == [pd.Timestamp(1997, 9, 13), None]


def test_dates_as_objects_and_dates_that_are_ambiguous():
    assert corpus_of(x=[datetime.date(1997, 9, 13), None]).metadata["x"].dtype.kind == "M"
    with pytest.warns(UserWarning, match="'x' is kept as text.*day_first"):
        assert corpus_of(x=["03/04/2020"]).metadata["x"].tolist() == ["03/04/2020"]
    corpus = Corpus.from_texts(["oak"], metadata={"x": ["03/04/2020"]}, day_first=True)
    assert corpus.metadata["x"].tolist() == [pd.Timestamp(2020, 4, 3)]


def test_what_a_frame_holds_as_text_stays_text():
    metadata = corpus_of(
        code=["1", "2"], country=["NA", "ZA"], kind=pd.Categorical(["", "a"])
    ).metadata
    assert values(metadata["code"]) == ["1", "2"]
    assert values(metadata["country"]) == ["NA", "ZA"]
    assert metadata["kind"].cat.categories.tolist() == ["a"]


def levels(cells, categories):
    return pd.Categorical(cells, categories, ordered=True)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (np.int8([1]), [2], np.int8([1, 2])),
        (np.int8([1]), [300], np.int64([1, 300])),
        (np.uint8([1]), [-1], np.int64([1, -1])),
        ([1], [2.5], [1, 2.5]),
        ([1], ["2", "n/a"], pd.array([1, 2, None], "Int64")),
        ([1], ["n/a"], pd.array([1, None], "Int64")),
        ([1], ["2"], [1, 2]),
        ([True], [False, None], pd.array([True, False, None], "boolean")),
        ([True], [0], [True, False]),
        (["1a"], [2, np.nan], ["1a", "2", None]),
        ([None], [True], pd.array([None, True], "boolean")),
        (levels(["z"], ["z", "a"]), ["b", "a"], levels(["z", "b", "a"], ["z", "a", "b"])),
        (levels([3], [3, 1]), ["2", "n/a"], levels([3, 2, None], [3, 1, 2])),
        (levels(["3"], ["3", "1"]), [1], levels(["3", "1"], ["3", "1"])),
        (levels(["z"], ["z"]), levels(["b"], ["c", "b"]), levels(["z", "b"], ["z", "c", "b"])),
    ],
)
def test_a_column_keeps_its_type_through_extending_and_saving(old, new, expected, tmp_path):
    first = reloaded(corpus_of(x=pd.Series(old)), tmp_path)
    both = extended(first, corpus_of(1, x=pd.Series(new)))
    for corpus in (both, reloaded(both, tmp_path)):
        pd.testing.assert_series_equal(
            corpus.metadata["x"], pd.Series(expected, corpus.metadata.index, name="x")
        )


def test_a_column_that_one_part_lacks_keeps_its_type():
    with pytest.warns(UserWarning, match="have no x"):
        metadata = extended(corpus_of(x=[1]), corpus_of(1, y=[True])).metadata
    assert metadata.dtypes.tolist() == ["Int64", "boolean"]
    assert (values(metadata["x"]), values(metadata["y"])) == ([1, None], [None, True])


def test_numbers_that_become_text_are_named():
    with pytest.warns(UserWarning, match="'x' becomes text.*'12a'"):
        both = extended(corpus_of(x=[1]), corpus_of(1, x=["3", "12a"]))
    assert both.metadata["x"].tolist() == ["1", "3", "12a"]


def test_filling_gaps_keeps_the_categories():
    corpus = corpus_of(x=levels(["z", None, None], ["z", "a"]))
    filled = with_metadata(corpus, {"x": ["z", "a", "b"]}, None).metadata["x"]
    assert filled.array.equals(levels(["z", "a", "b"], ["z", "a", "b"]))


@pytest.mark.parametrize("key", ["doc_id", "speech"])
def test_a_table_in_another_order_is_never_joined_by_row_number(key):
    table = pd.DataFrame({key: [3, 1, 0, 2], "party": list("dbac")})
    with pytest.raises(ValueError, match=f"on='{key}'"):
        with_metadata(corpus_of(), table, None)
    assert with_metadata(corpus_of(), table, key).metadata["party"].tolist() == list("abcd")
    by_index = with_metadata(corpus_of(), table.rename_axis("id"), None)
    assert by_index.metadata["party"].tolist() == list("dbac")
    read = Corpus.from_frame(pd.DataFrame({key: range(4), "text": "oak"}), id=key)
    assert with_metadata(read, table, None).metadata["party"].tolist() == list("abcd")


def test_a_key_among_the_metadata_is_noticed():
    corpus = corpus_of(name=list("wxyz"))
    table = pd.DataFrame({"name": list("zyxw"), "age": [40, 30, 20, 10]})
    with pytest.raises(ValueError, match="on='name'"):
        with_metadata(corpus, table, None)
    in_order = table[::-1].reset_index(drop=True)
    assert with_metadata(corpus, in_order, None).metadata["age"].tolist() == [10, 20, 30, 40]
