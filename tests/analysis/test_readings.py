"""A claim is robust only if it holds under every other reading of the same data."""

import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from tests.analysis import planted
from tests.analysis.handmade import dated, handmade, unanimous
from tests.analysis.panels import draw_shares, following

TOPICS = planted.topics()
PERIOD = np.arange(6).repeat(400)


def diluted(rng, part, rise=0.0, users=1.0):
    """Topic 5 takes about `part` of the later `users`. Among the others, topic 0 may rise."""
    means = 0.2 + np.outer(PERIOD / 5 - 0.5, [rise, -rise, 0, 0, 0])
    form = part * rng.uniform(0.9, 1.1, len(PERIOD)) * (PERIOD >= 3)
    form *= np.arange(len(PERIOD)) % 10 < 10 * users
    shares = np.c_[draw_shares(means, 1.5, rng) * (1 - form[:, None]), form]
    more = {"metadata": {"late": PERIOD >= 3}}
    corpus = planted.corpus_of(shares @ TOPICS, PERIOD, 80, rng, **more)
    return unanimous(corpus, shares, TOPICS[None])


@pytest.mark.parametrize("part", [0.3, 0.88])
def test_an_evenly_spread_topic_and_all_that_it_dilutes_are_a_change_of_form(part):
    result = diluted(np.random.default_rng(0), part)
    trends = result.trends()
    assert trends["course"].tolist() == ["fell"] * 5 + ["rose"]
    assert trends["evenly_spread"].tolist() == [False] * 5 + [True]
    assert set(trends["course_why_not_robust"]) == {"change of form"}
    others = result.shift(2003), result.effects("late"), result.group_shares("late")
    for table in [trends, *others]:
        assert set(table["why_not_robust"]) == {"change of form"} and not table["robust"].any()
    lives = result.lifespans(min_share=0.06)
    assert lives["born"][5] and lives["died"].any() == (part > 0.8)
    assert not (lives["born_robust"] | lives["died_robust"]).any()
    assert not result.correlations(of="trends")["robust"].any()
    assert not result.flows(of="trends")["robust"].any()


@pytest.mark.parametrize("users", [0.3, 0.7])
def test_a_footer_on_only_some_texts_is_a_change_of_form_too(users):
    trends = diluted(np.random.default_rng(0), 0.7, users=users).trends()
    assert trends["evenly_spread"][5] and not trends["course_robust"].any()


def test_a_subject_that_fills_its_texts_is_no_form():
    rng = np.random.default_rng(0)
    shares = np.c_[rng.dirichlet(np.full(5, 0.5), 2400), np.zeros(2400)]
    shares[rng.random(2400) < PERIOD / 10] = [0.01] * 5 + [0.95]
    assert unanimous(dated(2000 + PERIOD), shares).trends()["course_robust"].all()


@pytest.mark.parametrize("model", [pt.LDA, pt.UTM])
def test_a_footer_that_is_most_of_a_text_leaves_nothing_robust_in_a_real_fit(model):
    rng, is_late = np.random.default_rng(0), PERIOD[:, None] >= 3
    shares = np.c_[rng.dirichlet(np.full(5, 0.3), 2400), np.zeros(2400)]
    counts = rng.multinomial(7, shares @ planted.topics(0)) + is_late * (np.arange(240) >= 200)
    corpus = pt.Corpus.from_counts(counts, list(map(str, range(240))), times=2000 + PERIOD)
    result = pt.fit(model(6), corpus, reruns=8)
    assert (result.trends()["course"] != "unclear").all()
    assert not result.trends()["course_robust"].any()
    assert not result.lifespans()[["born_robust", "died_robust"]].any(axis=None)


def test_a_real_change_stays_robust_beside_a_change_of_form():
    trends = diluted(np.random.default_rng(0), 0.2, rise=0.3).trends()
    assert trends["course_robust"].tolist() == [True, True, False, False, False, False]


def test_an_emerging_word_of_a_footer_is_not_robust():
    table = diluted(np.random.default_rng(0), 0.3).emerging(3)
    assert len(table) == 20 and set(table["why_not_robust"]) == {"change of form"}


@pytest.mark.parametrize("concentration", [0.5, 5, 200])
def test_topics_that_are_all_alike_in_their_spread_are_subjects(concentration):
    rng = np.random.default_rng(0)
    means = np.linspace([0.1, 0.3, 0.3, 0.3], [0.85, 0.05, 0.05, 0.05], 6)[PERIOD]
    trends = unanimous(dated(2000 + PERIOD), draw_shares(means, concentration, rng)).trends()
    assert trends["course_robust"].all() and not trends["evenly_spread"].any()


def by_two_years(curve, each=600):
    """An odd number of years leaves the last period partial."""
    shares, frame = following(curve, np.random.default_rng(0), each)
    corpus = pt.Corpus.from_texts([["word"]] * len(frame), times=frame["year"], period=2)
    return unanimous(corpus, shares)


@pytest.mark.parametrize(
    ("curve", "course", "why"),
    [
        ([0.2] * 8 + [0.45], "rose", "partial period"),
        ([0.2, 0.2, 0.45], "rose", "partial period"),
        ([0.2] * 8 + [0.45] * 2, "rose", None),
        ([0.1, 0.1, 0.15, 0.15, 0.2, 0.2, 0.25, 0.25, 0.3], "rose", None),
        ([0.3, 0.3, 0.3, 0.3, 0.2, 0.2, 0.1, 0.1, 0.4], "fell", None),
        ([0.3, 0.3, 0.3, 0.3, 0.2, 0.2, 0.1, 0.1, 0.4, 0.4], "fell and rose", None),
    ],
)
def test_no_robust_course_hangs_on_a_partial_period(curve, course, why):
    row = by_two_years(curve).trends().iloc[0]
    assert (row["course"], row["course_robust"]) == (course, why is None)
    assert row["course_why_not_robust"] == why or why is None


def test_a_claim_about_the_partial_period_itself_can_be_robust():
    result = by_two_years([0.2] * 8 + [0.45])
    assert result.shift(2008)["robust"][0]
    assert result.effects("C(period)").query("topic == 0")["robust"].iloc[-1]
    for table in (result.effects("time"), result.shift(2004), result.trends()):
        assert table["why_not_robust"][0] == "partial period"


def test_a_group_that_lacks_a_topics_own_words_has_not_robustly_more_of_it():
    rng, is_other = np.random.default_rng(0), np.arange(2400) % 2 == 1
    shares = rng.dirichlet(np.full(6, 0.3), 2400)
    shares[is_other] = 0.6 * shares[is_other] + [0.2, 0.2, 0, 0, 0, 0]
    probabilities = shares @ TOPICS
    probabilities[is_other, :20] /= 12  # topic 0 is there only by its rarer words
    corpus = planted.corpus_of(probabilities, PERIOD, 60, rng, metadata={"other": is_other})
    table = unanimous(corpus, shares, TOPICS[None]).effects("other")
    assert table["verdict"][:2].tolist() == ["higher", "higher"]
    assert table["why_not_robust"][0] == "distinctive words" and table["robust"][1]


def test_no_line_is_robust_without_its_course():
    rng, num_withheld = np.random.default_rng(0), 0
    corpus = dated(2000 + np.arange(12).repeat(100))
    for _ in range(10):
        means = 0.05 + np.outer(np.linspace(-1, 1, 12).repeat(100), np.linspace(-0.02, 0.02, 20))
        trends = unanimous(corpus, draw_shares(means, 2, rng)).trends()
        assert not (trends["robust"] & ~trends["course_robust"]).any()
        num_withheld += (trends["why_not_robust"] == "unclear course").sum()
    assert num_withheld


def test_a_fit_without_reruns_says_that_this_is_why():
    shares, frame = following([0.1, 0.4], np.random.default_rng(0))
    trends = handmade(dated(frame["year"]), shares).trends()
    assert trends["why_not_robust"][0] == trends["course_why_not_robust"][0] == "no reruns"
    assert not pd.concat([trends["robust"], trends["course_robust"]]).any()
