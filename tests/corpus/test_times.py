import datetime

import numpy as np
import pandas as pd
import pytest

from pyrotopics.corpus import Corpus


def dated(times, **options):
    return Corpus.from_texts(["apple pear"] * len(times), times=times, **options)


def labels(corpus):
    return corpus.periods["label"].tolist()


def test_lengths_must_agree():
    with pytest.raises(ValueError, match="3 times for 4 documents"):
        Corpus.from_texts(["aa"] * 4, times=[2000, 2001, 2002])


@pytest.mark.parametrize(
    "year",
    [2015, 2015.0, "2015", " 2015 ", "2015.0", "2,015", np.int16(2015), np.datetime64("2015")],
)
def test_a_year_in_any_type(year):
    assert dated([year, 2016]).times.tolist() == [2015, 2016]


@pytest.mark.parametrize(
    "day",
    [
        "2020-04-13",
        "2020/4/13",
        "13.04.2020",
        "4/13/2020",
        "13/04/20",
        "13 April 2020",
        "Apr 13, 2020",
        "13-Apr-20",
        20200413,
        20200413235900,
        1586736000,
        "1586736000.5",
        1586736000000,
        "2020年4月13日",
        "Montag, 13. April 2020",
        "13 de abril de 2020",
        "lundi 13 avril 2020",
        "13 апреля 2020 г.",
        "2020 Apr 13",
        "2020-04-13T23:30:00-08:00",
        "Mon Apr 13 00:10:00 +0900 2020",
        "Mon, 13 Apr 2020 08:00:00 GMT",
        datetime.date(2020, 4, 13),
        pd.Timestamp("2020-04-13 00:30", tz="Asia/Tokyo"),
    ],
)
def test_a_date_in_any_spelling(day):
    corpus = dated([day, "2020-04-12"], period="day")
    assert labels(corpus) == ["2020-04-12", "2020-04-13"]
    assert corpus.period_index.tolist() == [1, 0]


def test_one_date_settles_the_order_of_day_and_month_for_all():
    assert str(dated(["03/04/2020", "13/04/2020", "2020-03-04"]).times[0]).startswith("2020-04-03")
    assert str(dated(["03/04/2020", "04/13/2020"]).times[0]).startswith("2020-03-04")
    assert str(dated(["03/04/2020", "2020-03-04"], day_first=True).times[1]).startswith(
        "2020-03-04"
    )
    with pytest.raises(ValueError, match=r"disagree.*day_first"):
        dated(["13/04/2020", "04/13/2020"])


@pytest.mark.parametrize("junk", ["soon", "today", "Mar-20", 2015.5, -5, 9999, "2020-13-45", True])
def test_what_is_not_a_time_is_dropped_aloud(junk):
    with pytest.warns(UserWarning, match="Dropped 1 of 3 records"):
        corpus = dated([2015, junk, 2016])
    assert corpus.dropped["id"].tolist() == [1]


def test_period_numbers_from_zero_are_refused():
    with pytest.raises(ValueError, match="count from 0"):
        dated([0, 1, 2])


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([2000, 2023], (24, "2000", "2023")),
        ([2000, 2024], (13, "2000-2001", "2024")),
        ([1400, 1450], (11, "1400-1404", "1450")),
        (["2020-01-01", "2021-01-01"], (2, "2020", "2021")),
        (["2020-01", "2020-03"], (3, "2020-01", "2020-03")),
        (["2020-01-15", "2023-08-02"], (15, "2020-Q1", "2023-Q3")),
        (["2020-01-15", "2020-03-02"], (8, "2020-W03", "2020-W10")),
        (["2020-01-15", "2020-01-17"], (3, "2020-01-15", "2020-01-17")),
        (["2020Q1", "2020-Q4"], (4, "2020-Q1", "2020-Q4")),
        (pd.period_range("2020-01", periods=30, freq="W"), (8, "2019-12", "2020-07")),
        (["2020-01-15", 2021], (2, "2020", "2021")),
    ],
)
def test_default_period(times, expected):
    found = labels(dated(times))
    assert (len(found), found[0], found[-1]) == expected


@pytest.mark.parametrize("period", [None, 3, "year", "quarter", "month", "week", "day"])
def test_every_document_lies_in_its_period(period):
    seconds = np.random.default_rng(0).integers(-(10**8), 10**8, 300)
    corpus = dated(seconds.astype("datetime64[s]"), period=period)
    table = corpus.periods
    own = table.iloc[corpus.period_index]
    assert ((own["start"] <= corpus.times) & (corpus.times < own["end"])).all()
    assert (table["start"].to_numpy()[1:] == table["end"].to_numpy()[:-1]).all()
    assert table["label"].is_unique
    assert corpus.timeline.following(2)["start"][0] == table["end"].iloc[-1]


def test_edges():
    with pytest.warns(UserWarning, match=r"outside the periods.*2020"):
        corpus = dated([2000, 2009, 2010, 2020], period=[2000, 2010, 2015, 2020])
    assert labels(corpus) == ["2000-2009", "2010-2014", "2015-2019"]
    assert corpus.periods["num_documents"].tolist() == [2, 1, 0]
    assert corpus.timeline.following(1)["label"].tolist() == ["2020-2024"]
    corpus = dated(["2020-03-20"], period=["2020-01-01", "2020-03-15", "2020-07-01"])
    assert labels(corpus) == ["2020-01-01 to 2020-03-14", "2020-03-15 to 2020-06-30"]


@pytest.mark.parametrize("period", [0, -1, 1.5, True, "decade", [2000], [2010, 2000]])
def test_bad_period(period):
    with pytest.raises(ValueError, match="`period`"):
        dated([2000, 2001], period=period)


def test_periods_finer_than_the_times():
    with pytest.raises(ValueError, match="only the year"):
        dated([2000, 2001], period="month")
    with pytest.warns(UserWarning, match="1 document gives only the year"):
        dated([2000, "2000-05-04"], period="month")
    with pytest.raises(ValueError, match="limit is 10,000"):
        dated(["1900-01-05", "2000-01-05"], period="day")


def test_a_period_that_the_documents_barely_enter_is_partial():
    corpus = dated(["2018-01-10", "2019-06-01", "2020-02-10"], period="year")
    assert corpus.periods["partial"].tolist() == [False, False, True]
    assert not dated(["2020Q1", "2020Q2"]).periods["partial"].any()


def test_find():
    timeline = dated([2000, 2021], period=5).timeline
    assert [timeline.find(x) for x in ("2005-2009", 2012, "2012", "2021-12-31")] == [1, 2, 2, 4]
    for outside in (1999, 2022, "spring"):
        with pytest.raises(ValueError, match="no period"):
            timeline.find(outside)
    with pytest.raises(ValueError, match="spans several"):
        dated(["2020-01", "2020-03"]).timeline.find(2020)


def test_without_times():
    corpus = Corpus.from_texts(["apple"])
    assert (labels(corpus), corpus.times, corpus.timeline.find("all")) == (["all"], None, 0)
    with pytest.raises(ValueError, match="needs times"):
        Corpus.from_texts(["apple"], period=2)


@pytest.mark.parametrize("spelling", ["Fri {}", "Friday, {}", "10:00 {}", "10:00:05 PM {}"])
def test_the_order_of_day_and_month_holds_after_a_weekday_or_clock(spelling):
    corpus = dated([spelling.format(day) for day in ("03/04/2020", "17/04/2020")], period="month")
    assert labels(corpus) == ["2020-04"]


def test_the_order_of_day_and_month_holds_with_spaces():
    assert labels(dated(["3 4 2020", "17 4 2020"], period="month")) == ["2020-04"]


def test_day_first_is_a_truth_value():
    with pytest.raises(TypeError, match="`day_first`"):
        dated(["03/04/2020"], day_first="no")


@pytest.mark.parametrize("times", [["1999-00", "2010-11", None], ["2009/10", "2010/11"]])
def test_spans_of_two_years_are_not_months(times):
    with pytest.raises(ValueError, match="spans of two years"):
        dated(times)


def test_a_month_may_look_like_a_span():
    assert labels(dated(["2010-11", "2010-12"])) == ["2010-11", "2010-12"]


def test_a_short_year_does_not_land_in_the_future():
    year = (datetime.date.today().year + 30) % 100
    with pytest.raises(ValueError, match=f"13/03/{year:02} has no century"):
        dated([f"13/03/{year:02}", "13/03/15"])


def test_more_spellings_of_years_and_quarters():
    assert dated(["2015.", "'2016"]).times.tolist() == [2015, 2016]
    assert labels(dated(["2020q1", "Q2 2020"])) == ["2020-Q1", "2020-Q2"]


def test_given_edges_mark_the_periods_that_the_times_cover_in_part():
    corpus = dated([2000, 2003, 2012], period=[1980, 1990, 2002, 2010, 2020])
    assert corpus.periods["partial"].tolist() == [False, True, False, True]


def test_day_first_holds_for_edges_and_for_new_texts():
    edges = ["01/03/2020", "01/04/2020", "01/05/2020"]
    corpus = dated(["04/03/2020", "03/04/2020"], period=edges, day_first=True)
    frame = pd.DataFrame({"text": ["aa"], "date": ["04/03/2020"]})
    assert labels(corpus) == ["2020-03", "2020-04"]
    assert labels(Corpus.from_frame(frame, period=edges, day_first=True)) == labels(corpus)
    for day_first, period in [(True, 1), (False, 0)]:
        new = corpus.conform("apple", "03/04/2020", day_first=day_first)
        assert new.periods(corpus.timeline) == [period]


@pytest.mark.parametrize(
    "months", [[201211, 201212.0], ["2012M11", "2012M12"], ["2012 Nov-Dec", "Dezember 2012"]]
)
def test_more_spellings_of_months(months):
    assert labels(dated(months)) == ["2012-11", "2012-12"]


def test_numbers_that_need_their_column():
    assert dated([2012, 2013, 201211, 43831, "Spring 2014"]).times.tolist() == [2012, 2013, 2014]
    with pytest.raises(ValueError, match="not a possible year"):
        dated([201211, 201212, 201231])
    with pytest.warns(UserWarning, match="spreadsheet.*2020-01-01"):
        assert labels(dated([43831, 43832.5])) == ["2020-01-01", "2020-01-02"]


def test_dates_before_1677():
    assert labels(dated(["1600-05-04", "4 May 1601"], period="year")) == ["1600", "1601"]
