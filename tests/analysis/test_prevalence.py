import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from tests.analysis.handmade import dated, handmade


def draw_shares(means, rng):
    return np.stack([rng.dirichlet([mean, 1 - mean]) for mean in means])


@pytest.mark.parametrize("size", [5, 60])
def test_the_interval_is_that_of_a_literal_bayesian_bootstrap(size):
    rng = np.random.default_rng(0)
    years = np.repeat([2000, 2001], [size, 300])
    shares = draw_shares(np.where(years == 2000, 0.55, 0.4), rng)
    row = handmade(dated(years), shares).prevalence().iloc[0]
    own, pseudo = np.tile(shares[:size, 0], (40_000, 1)), rng.choice(shares[:, 0], (40_000, 3))
    means = (rng.dirichlet(np.ones(size + 3), 40_000) * np.hstack([own, pseudo])).sum(1)
    lower, upper = np.quantile(means, [0.05, 0.95])
    pull = shares[:size, 0].mean() - means.mean()
    expected = lower + min(pull, 0), upper + max(pull, 0)
    np.testing.assert_allclose(
        row[["lower", "upper"]].astype(float), expected, atol=0.1 * means.std()
    )


def test_a_thin_period_that_is_unlike_the_rest_is_still_covered():
    rng, years = np.random.default_rng(0), np.repeat([2000, 2001], [300, 8])
    corpus, mean = dated(years), np.where(years == 2001, 0.4, 0.02)
    firsts = rng.beta(40 * mean, 40 * (1 - mean), (100, len(years)))
    rows = [handmade(corpus, np.c_[first, 1 - first]).prevalence().iloc[2] for first in firsts]
    assert np.mean([row["lower"] < 0.4 < row["upper"] for row in rows]) > 0.9 - 3 * 0.03


def test_the_table_says_whether_documents_or_tokens_weigh():
    result = handmade(dated([2000] * 10, [91] + [1] * 9), [[1, 0]] + [[0, 1]] * 9)
    for weight, share in [("documents", 0.1), ("tokens", 0.91)]:
        row = result.prevalence(weight=weight).iloc[0]
        assert (row["weight"], row["share"]) == (weight, pytest.approx(share))


def test_a_straight_line_has_its_exact_change_across_a_gap():
    years = np.repeat([2000, 2001, 2005], [10, 200, 50])
    first = 0.2 + 0.05 * (years - 2000)
    result = handmade(dated(years), np.c_[first, 1 - first])
    np.testing.assert_allclose(result.trends()["change"], [0.25, -0.25], atol=1e-3)
    np.testing.assert_allclose(result.trends(start=2001)["change"], [0.2, -0.2], atol=1e-3)
    with pytest.raises(ValueError, match="two periods"):
        result.trends(start=2005, end=2000)


def test_the_line_of_a_late_topic_does_not_start_below_zero():
    years = np.repeat([2000, 2001, 2002, 2003], 100)
    first = np.where(years == 2003, 0.2, 0)
    row = handmade(dated(years), np.c_[first, 1 - first]).trends().iloc[0]
    assert row["change"] == pytest.approx(0.14, abs=1e-3)  # the free line runs from -0.04
    assert row["verdict"] == "rising"


def test_a_thin_period_hardly_tilts_the_line():
    years = np.repeat([2000, 2001, 2002, 2003], [1, 300, 300, 300])
    first = np.where(years == 2000, 1, 0.3)
    assert abs(handmade(dated(years), np.c_[first, 1 - first]).trends()["change"][0]) < 0.03


def test_flat_shares_in_a_growing_corpus_are_rarely_called_a_trend():
    rng, years = np.random.default_rng(0), np.repeat(np.arange(2000, 2005), [20, 35, 63, 112, 200])
    corpus = dated(years)
    tables = [
        handmade(corpus, rng.dirichlet(np.full(10, 0.1), len(years))).trends() for _ in range(100)
    ]
    excluded = np.mean([(table["lower"] > 0) | (table["upper"] < 0) for table in tables])
    assert abs(excluded - 0.1) < 4 * np.sqrt(0.09 / 1000)
    assert np.mean([(table["verdict"] != "unclear").any() for table in tables]) < 0.1 + 3 * 0.03


@pytest.fixture(scope="module")
def venues():
    years, venue = np.tile(np.repeat([2000, 2001, 2002], 200), 2), np.repeat(["up", "down"], 600)
    means = 0.5 + 0.2 * (years - 2001) * np.where(venue == "up", 1, -1)
    column = pd.Series(venue).mask(np.arange(1200) == 0)
    return handmade(dated(years, venue=column), draw_shares(means, np.random.default_rng(0)))


def test_two_venues_with_opposite_trends_both_show(venues):
    assert venues.trends()["verdict"][0] == "unclear"
    trends = venues.trends(by="venue").query("topic == 0").set_index("venue")
    assert trends["verdict"].to_dict() == {
        "down": "falling",
        "up": "rising",
        "(missing)": "unclear",
    }
    table = venues.prevalence(by="venue").query("topic == 0")
    assert table["period"].is_monotonic_increasing
    assert table["num_documents"].sum() == 1200


def test_the_difference_between_two_groups_has_its_interval(venues):
    levels = venues.difference("venue", "up", "down", prob=0.999).query("topic == 0")
    assert levels["verdict"].tolist() == ["lower", "unclear", "higher"]
    assert ((levels["lower"] < [-0.4, 0, 0.4]) & (levels["upper"] > [-0.4, 0, 0.4])).all()
    slope = venues.difference("venue", "up", "down", of="trends", prob=0.999).iloc[0]
    assert 0.6 < slope["lower"] < 0.8 < slope["upper"] < 1


def test_a_wrong_column_or_group_is_named(venues):
    with pytest.raises(ValueError, match="which has 'venue'"):
        venues.prevalence(by="journal")
    with pytest.raises(ValueError, match="'down', 'up'"):
        venues.difference("venue", "up", "sideways")
    with pytest.raises(ValueError, match="between 0 and 1"):
        venues.prevalence(prob=90)


def test_passages_of_one_document_count_as_one_draw():
    shares = draw_shares([0.4] * 20, np.random.default_rng(0))
    texts, years = [["word"] * 100] * 20, [2000] * 20
    whole = pt.Corpus.from_texts(texts, times=years)
    cut = pt.Corpus.from_texts(texts, times=years, passage_words=20)
    assert len(cut) == 100
    intervals = [
        handmade(corpus, np.repeat(shares, len(corpus) // 20, 0)).prevalence()[["lower", "upper"]]
        for corpus in (whole, cut)
    ]
    np.testing.assert_allclose(*intervals, atol=1e-6)


@pytest.mark.parametrize("by", ["label", "verdict", "weight", "lower", "topic", "group", "sd"])
def test_groups_survive_a_name_that_the_table_uses(by):
    corpus = dated([2000, 2000, 2001, 2001], **{by: list("abab")})
    result = handmade(corpus, [[0.2, 0.8], [0.5, 0.5], [0.6, 0.4], [0.5, 0.5]])
    for ask in (result.prevalence, result.trends):
        plain, grouped = ask(), ask(by=by)
        assert list(grouped) == ["group" if by in plain else by, *plain]
        assert set(grouped.iloc[:, 0]) == {"a", "b"}


@pytest.mark.parametrize("size", [2, 8, 20])
@pytest.mark.slow
def test_thin_groups_of_flat_shares_are_rarely_called_a_trend(size):
    rng, runs, alarms = np.random.default_rng(0), 20, 0
    for _ in range(runs):
        corpus = dated(rng.integers(2000, 2006, 20 * size), g=np.arange(20 * size) // size)
        table = handmade(corpus, rng.dirichlet(np.full(7, 0.1), len(corpus))).trends(by="g")
        alarms += (table["verdict"] != "unclear").any()
        assert (table["num_documents"] == size).all()
        assert table["lower"].min() >= -1 and table["upper"].max() <= 1
    assert alarms / runs < 0.1 + 2 * np.sqrt(0.09 / runs)


def test_two_documents_make_no_difference_between_groups():
    corpus = dated([2000] * 100, g=["a", "b", *["c"] * 98])
    first = np.r_[1, np.zeros(89), np.ones(10)]
    table = handmade(corpus, np.c_[first, 1 - first]).difference("g", "a", "b")
    assert (table["verdict"] == "unclear").all()


def test_the_forecast_of_a_slow_and_noisy_rise_holds_its_continuation():
    years = np.repeat(np.arange(2000, 2010), 100)
    first = np.tile(np.arange(100), 10) < 20 + 2 * (years - 2000)
    table = handmade(dated(years), np.c_[first, ~first]).forecast(10).prevalence()
    assert (table.query("topic == 0")["upper"] > 0.38 + 0.02 * np.arange(1, 11)).all()


def test_a_forecast_needs_times():
    result = handmade(pt.Corpus.from_texts([["word"]]), [[0.5, 0.5]])
    with pytest.raises(ValueError, match="Give the corpus times"):
        result.forecast()
