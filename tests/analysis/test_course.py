import numpy as np
import pytest

from tests.analysis.handmade import dated, handmade, unanimous
from tests.analysis.panels import following

HUMP = np.interp(np.arange(8), [0, 3, 4, 7], [0.1, 0.25, 0.25, 0.1])


def trends(curve, rng, each=100):
    shares, frame = following(curve, rng, each)
    return handmade(dated(frame["year"]), shares).trends()


@pytest.mark.parametrize(
    ("curve", "course"),
    [
        (HUMP, "rose and fell"),
        (0.35 - HUMP, "fell and rose"),
        ([0.1, 0.1, 0.1, 0.3, 0.1, 0.1], "rose and fell"),
        ([0.1, 0.3, 0.3, 0.3, 0.3], "rose"),
        ([0.05, 0.2, 0.4, 0.6, 0.52], "rose"),  # the dip is clear, but slight
        ([0.3, 0.1], "fell"),
    ],
)
def test_a_course_is_named(curve, course):
    row = trends(curve, np.random.default_rng(0), each=2000).iloc[0]
    assert row["course"] == course
    assert (row["first_share"], row["last_share"]) == pytest.approx((curve[0], curve[-1]), abs=0.03)
    assert curve[int(row["peak"]) - 2000] == max(curve)


@pytest.mark.slow
def test_a_hump_is_found_and_neither_flat_shares_nor_a_plateau_turn():
    rng = np.random.default_rng(0)
    humps = [trends(HUMP, rng)["course"][0] for _ in range(40)]
    assert humps.count("rose and fell") >= 33  # 90%, less two standard errors
    flat = np.concatenate([trends([0.2] * 8, rng)["course"] for _ in range(40)])
    assert (flat != "unclear").mean() < 0.1
    plateaus = [trends([0.1, 0.2] + [0.3] * 6, rng)["course"][0] for _ in range(40)]
    assert plateaus.count("rose and fell") <= 8  # 10%, and two standard errors


def test_a_turning_window_holds_the_peak_or_the_trough():
    rng, num_turns = np.random.default_rng(0), 0
    for _ in range(15):
        curve = 0.05 + 0.4 * rng.random(14) ** 3
        shares, frame = following(curve, rng, 400)
        result = handmade(dated(frame["year"]), shares)
        curves = result.prevalence().pivot(index="period", columns="topic", values="share")
        for row in result.trends().dropna(subset="turn_start").itertuples():
            own = curves[row.topic]
            extreme = own.idxmax() if row.course == "rose and fell" else own.idxmin()
            assert row.turn_start <= extreme <= row.turn_end
            num_turns += 1
    assert num_turns > 20


def test_the_rate_of_false_courses_holds_over_the_whole_table():
    rng, alarms = np.random.default_rng(0), []
    corpus = dated(rng.integers(2000, 2014, 1500), group=rng.integers(4, size=1500))
    for _ in range(30):
        table = unanimous(corpus, rng.dirichlet(np.full(15, 0.1), 1500)).trends(by="group")
        alarms.append([(table["course"] != "unclear").any(), table["course_robust"].any()])
    rates = np.array([0.1, 0.05])
    assert (np.mean(alarms, 0) <= rates + 2 * np.sqrt(rates * (1 - rates) / 30)).all()
