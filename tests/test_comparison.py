import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from pyrotopics.comparison import halves
from tests.analysis.panels import draw_shares, planted

SHORT = pt.Gibbs(warmup=40, draws=20, thin=1)


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(4, 4, 80, 80, 30, drift={0: 1.0})[0]


def test_compare_adds_lda_and_prefers_the_true_number_of_topics(corpus):
    table = pt.compare([pt.UTM(2), pt.UTM(4), pt.LDA(4)], corpus, method=SHORT).set_index("model")
    assert table.index.tolist() == ["UTM(2)", "UTM(4)", "LDA(4)", "LDA(2)"]
    assert (
        table["perplexity"]["UTM(4)"] + 3 * table["perplexity_se"].max()
        < table["perplexity"]["UTM(2)"]
    )
    assert table.loc["LDA(4)", ["vs_lda", "vs_lda_se"]].tolist() == [0, 0]
    assert 0 < table["vs_lda_se"]["UTM(4)"] < table["perplexity_se"]["UTM(4)"]
    train, test = corpus.split(0.2)
    scores = pt.fit(pt.UTM(4), train, method=SHORT).evaluate(test)
    for name in ("perplexity", "perplexity_se", "npmi", "diversity"):
        assert table[name]["UTM(4)"] == pytest.approx(scores[name])


def test_repeats_give_the_time_a_standard_error(corpus):
    table = pt.compare({"mine": pt.UTM(2)}, corpus, method=SHORT, repeats=2)
    assert table["model"].tolist() == ["mine", "LDA(2)"]
    assert (table["seconds_se"] > 0).all()


def test_a_backtest_shows_the_last_period_beside_the_model(corpus):
    table = pt.backtest(pt.UTM(4), corpus, method=SHORT)
    assert table["cutoff"].tolist() == ["2001", "2001", "2002", "2002"]
    assert table["forecaster"].tolist() == ["UTM", "same as the last period"] * 2
    np.testing.assert_array_equal(table["perplexity"][::2], table["perplexity"][1::2])
    # Static topics are the same in every period, so their past is as far off as their forecast.
    np.testing.assert_allclose(table["past_divergence"], table["divergence"])
    # The drifting topic's last words are new to a fit that never saw the last period.
    last = corpus.split(after=2002)[1]
    seen = pt.fit(pt.UTM(4), corpus, method=SHORT).evaluate(last)["perplexity"]
    assert table["perplexity"].iloc[-1] > seen
    with pytest.raises(ValueError, match="three periods"):
        pt.backtest(pt.UTM(4), corpus.until(2))


@pytest.mark.filterwarnings("ignore:.*stalled")
def test_lda_takes_its_own_method_in_place_of_one_that_it_lacks(corpus):
    method = pt.MetropolisHastings(warmup=4, draws=4, thin=1)
    table = pt.compare([pt.CUTM(2)], corpus, method=method)
    train, test = corpus.split(0.2)
    expected = pt.fit(pt.LDA(2), train).evaluate(test)["perplexity"]
    assert table["perplexity"].iloc[1] == pytest.approx(expected)


def test_a_method_that_a_later_model_lacks_is_refused_before_any_fit(corpus, monkeypatch):
    monkeypatch.setattr("pyrotopics.comparison.fit", lambda *_, **__: pytest.fail("A fit began."))
    with pytest.raises(ValueError, match="DETM's method"):
        pt.compare([pt.UTM(2), pt.DETM(2)], corpus, method="gibbs")


def test_a_year_is_not_taken_for_a_number_of_cutoffs(corpus):
    with pytest.raises(ValueError, match="a number of periods"):
        pt.backtest(pt.UTM(2), corpus, cutoffs=2002)


@pytest.mark.parametrize("option", ["method", "device"])
def test_a_mistyped_option_is_refused_for_a_users_own_lda(corpus, option):
    with pytest.raises(ValueError, match=option):
        pt.compare([pt.LDA(2)], corpus, **{option: "gibs"})


def test_a_backtest_scores_the_shares_and_the_emerging_words():
    rng, year = np.random.default_rng(0), np.arange(4).repeat(500)
    means = np.where(year[:, None] == 3, [0.6, 0.2, 0.2], 1 / 3)
    counts = planted(
        draw_shares(means, 1, rng), pd.DataFrame({"year": 2000 + year}), 50, rng
    ).counts
    new = (rng.random((2000, 2)) < 0.2) & np.c_[year >= 2, year == 2]
    words = [*map(str, range(90)), "lasting", "passing"]
    corpus = pt.Corpus.from_counts(np.c_[counts.toarray(), new], words, times=2000 + year, period=1)
    row = pt.backtest(pt.UTM(3), corpus, cutoffs=1, method=SHORT, reruns=4).iloc[0]
    assert (row["num_emerging"], row["num_stayed"]) == (2, 1)
    assert row["share_error"] == pytest.approx(2 * (0.6 - 1 / 3) / 3, abs=0.03)
    assert row["shares_inside"] == row["vs_last"] == row["vs_last_se"] == 0


def test_the_planted_number_of_topics_stands_out_among_halves():
    corpus = pt.datasets.simulate(4, 4, 80, 80, 30)[0]
    table = pt.compare([pt.LDA(size) for size in (3, 4, 8)], corpus, method=SHORT, reruns=0)
    assert table["replicated"].tolist()[1:] == [4, 4]
    assert table["supported"].tolist() == [False, True, False]
    assert "4 topics stand out" in table.attrs["notes"][0]


def test_no_topic_of_pure_noise_replicates():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(40, rng.dirichlet(np.ones(200)), 300)
    noise = pt.Corpus.from_counts(counts, [f"w{n}" for n in range(200)])
    assert not halves.replicated(noise, 4, 0).any()


@pytest.mark.parametrize(
    ("found", "sizes", "words"),
    [
        ([9.7, 15, 24], [10, 20, 40], "a range, from 10 to 40"),
        ([10, 13, 14], [10, 20], "a range, from 10 to 20"),
        ([10, 20, 40], [10, 20, 40], "No number of topics stands out"),
        ([3, 4, 4], [], "Try fewer"),
    ],
)
def test_no_best_number_is_named_without_a_clear_peak(found, sizes, words):
    chosen, note = halves.supported(pd.DataFrame({"num_topics": [10, 20, 40], "replicated": found}))
    assert chosen == sizes and words in note and "robustness" in note
