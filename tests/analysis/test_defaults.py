"""Corpora that would give false findings, unless the defaults allowed for their shape."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyrotopics as pt
from tests.analysis.handmade import dated, handmade
from tests.analysis.panels import draw_shares, following, in_planted_order, planted

SHORT = pt.Gibbs(warmup=60, draws=40, thin=2)

pytestmark = pytest.mark.filterwarnings("ignore:.*texts are the same as another one")


def excludes_zero(table):
    return (table["lower"] > 0) | (table["upper"] < 0)


@pytest.mark.parametrize("spread", [False, True])
def test_copies_are_one_unit(spread):
    rng, found = np.random.default_rng(0), {None: [], False: []}
    for _ in range(30):
        shares, frame = following([0.2] * 10, rng, each=30)
        rows = np.arange(len(frame)).repeat(5)
        counts = planted(shares, frame, 40, rng).counts[rows]
        years = frame["year"].values[rows] + (rng.integers(2, size=len(rows)) if spread else 0)
        corpus = pt.Corpus.from_counts(counts, list(map(str, range(150))), times=years, period=1)
        result = handmade(corpus, shares[rows])
        for cluster, rates in found.items():
            rates.append(excludes_zero(result.trends(cluster=cluster)).mean())
    assert np.mean(found[None]) == pytest.approx(0.1, abs=3 * np.sqrt(0.09 / 150))
    assert np.mean(found[False]) > 0.3


@pytest.mark.parametrize("passage_words", [100, None])
def test_one_long_text_makes_no_finding(passage_words):
    rng = np.random.default_rng(0)
    shares = np.vstack([rng.dirichlet(np.full(6, 0.3), 400), [[0.95] + [0.01] * 5]])
    words, lengths = np.array([f"w{n}" for n in range(180)]), [100] * 400 + [30_000]
    texts = [
        rng.choice(words, n, p=own.repeat(30) / 30).tolist()
        for own, n in zip(shares, lengths, strict=True)
    ]
    years = [*np.arange(2000, 2005).repeat(80), 2004]
    corpus = pt.Corpus.from_texts(texts, times=years, passage_words=passage_words)
    result = pt.fit(pt.UTM(6), corpus, method=SHORT, reruns=8)
    assert result.trends(weight="tokens")["change"].max() > 0.3
    for weight in ("documents", "tokens"):
        trends = result.trends(weight=weight)
        tables = trends, result.shift(2004, weight=weight), result.effects("time", weights=weight)
        assert not trends["course_robust"].any() and not any(t["robust"].any() for t in tables)


def test_a_trend_names_the_column_whose_mix_explains_it():
    rng, year = np.random.default_rng(0), np.arange(6).repeat(400)
    venue = np.where(rng.random(2400) < 0.46 * (year == 0), "c", rng.choice(["a", "b"], 2400))
    means = np.full((2400, 4), 0.25)
    means[:, :2] += np.outer(venue == "c", [0.2, -0.2])
    means[:, 2:] += np.outer(year - 2.5, [0.03, -0.03])
    corpus = dated(2000 + year, coin=rng.integers(2, size=2400), venue=venue)
    shares = draw_shares(means, 10, rng)
    trends = handmade(corpus, shares).trends()
    assert trends["verdict"].tolist() == ["falling", "rising", "rising", "falling"]
    assert trends["mix_column"].fillna("").tolist() == ["venue", "venue", "", ""]

    design = np.c_[np.eye(6)[year], venue == "b", venue == "c"]
    line = np.r_[5 * (np.arange(6) - 2.5) / 17.5, 0, 0] @ np.linalg.pinv(design)
    residuals = shares - design @ np.linalg.lstsq(design, shares)[0]
    half_width = stats.norm.ppf(0.95) * np.sqrt(line**2 @ residuals**2)
    row = trends.iloc[0]
    assert row["fixed_mix_change"] == pytest.approx((line @ shares)[0], abs=1e-4)
    assert row["fixed_mix_upper"] - row["fixed_mix_change"] == pytest.approx(half_width[0], 0.01)
    assert row["fixed_mix_course_lower"] < 0 < row["fixed_mix_course_upper"]


@pytest.mark.parametrize("length", [8, 15])
def test_an_effect_that_the_prior_does_not_know_keeps_its_size(length):
    rng, late = np.random.default_rng(length), np.arange(6000) % 2
    means = 0.25 + np.outer(late - 0.5, [0.08, -0.08, 0, 0])
    shares, frame = draw_shares(means, 1.5, rng), pd.DataFrame({"year": 2000 + late, "late": late})
    result = pt.fit(pt.LDA(4), planted(shares, frame, length, rng, noise=0.01), reruns=4)
    order = in_planted_order(result, 4)[:2]

    def gap(values):
        return np.subtract(*np.asarray(values)[order]) / np.subtract(*truth[:2])

    truth = shares[late == 1].mean(0) - shares[late == 0].mean(0)
    assert gap(result.doc_topics().groupby(late).mean().diff().iloc[1]) < 0.93
    # The words add an error of about 0.006 to a gap of 0.16.
    assert gap(result.effects("late")["effect"]) == pytest.approx(1, abs=0.08)
    assert gap(result.trends()["change"]) == pytest.approx(gap(result.effects("late")["effect"]))


@pytest.mark.slow
def test_copies_of_a_topic_that_trade_documents_are_not_robust():
    alarms = 0
    for seed in range(6):
        rng, year = np.random.default_rng(seed), np.arange(6).repeat(500)
        shares, lengths = rng.dirichlet(np.full(6, 0.3), 3000), np.linspace(6, 120, 6).astype(int)
        corpus = planted(shares, pd.DataFrame({"year": 2000 + year}), lengths[year], rng, words=50)
        trends = pt.fit(pt.UTM(12), corpus, seed=seed).trends()
        alarms += (trends["robust"] | trends["course_robust"]).any()
    assert alarms <= 1


def test_periods_that_lack_a_topic_do_not_hide_its_rise():
    rng, year = np.random.default_rng(0), np.arange(8).repeat(20)
    late = (year >= 4) * rng.beta(4, 6, 160)
    shares = np.c_[np.eye(2)[rng.integers(2, size=160)] * (1 - late[:, None]), late]
    corpus = planted(shares, pd.DataFrame({"year": 2000 + year}), 22, rng, words=8, noise=0)
    result = pt.fit(pt.UTM(3), corpus, reruns=8)
    row = result.trends().iloc[in_planted_order(result, 3)[2]]
    # Sixty texts give the late share of 0.4 a standard error of about 0.03.
    assert row["course"] == "rose" and row["course_upper"] - row["course_change"] < 0.1


def test_a_topic_that_came_back_did_not_die():
    def died(curve):
        shares, frame = following(curve, np.random.default_rng(0), each=60)
        shares[:, 0] = np.repeat(curve, 60) * np.tile([20] + [0] * 19, 3 * len(curve))
        shares[:120, 0] = 0.3
        return handmade(dated(frame["year"]), shares).lifespans()["died"][0]

    assert died([0.3, 0.3, *[0.001] * 8]) and not died([0.3, 0.3, *[0.001] * 7, 0.029])


@pytest.mark.slow
def test_thin_periods_of_short_mixed_texts_do_not_inflate_an_effect():
    ratios = []
    for seed in range(8):
        rng, group = np.random.default_rng(seed), np.arange(3000) % 2
        shares = draw_shares(0.25 + np.outer(group - 0.5, [0.16, -0.16, 0, 0]), 3, rng)
        frame = pd.DataFrame({"year": 2000 + np.arange(3000) // 300, "group": group})
        result = pt.fit(pt.UTM(4), planted(shares, frame, 10, rng, noise=0.01), reruns=4)
        effects = result.effects("group")["effect"].to_numpy()[in_planted_order(result, 4)]
        truth = shares[group == 1].mean(0) - shares[group == 0].mean(0)
        ratios.append((effects[0] - effects[1]) / (truth[0] - truth[1]))
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)
