import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy import linalg, stats

import pyrotopics as pt
from pyrotopics.analysis.estimates import variances
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.period_means import PeriodMeans
from pyrotopics.analysis.estimates.strata import UnitMeans
from tests.analysis.handmade import dated, handmade, unanimous
from tests.analysis.panels import draw_shares, panel


def known(shares, frame):
    return handmade(dated(frame["year"], **frame.drop(columns="year")), shares)


def cr2(design, values, cluster, contrast):
    """Bell and McCaffrey's variance and degrees of freedom, straight from their matrices."""
    bread = np.linalg.pinv(design.T @ design)
    residual_maker = np.eye(len(design)) - design @ bread @ design.T
    columns = []
    for rows in (np.flatnonzero(cluster == name) for name in np.unique(cluster)):
        adjustment = linalg.fractional_matrix_power(residual_maker[np.ix_(rows, rows)], -0.5).real
        columns.append(residual_maker[:, rows] @ adjustment @ design[rows] @ bread @ contrast)
    scores = np.array(columns)
    spectrum = np.linalg.eigvalsh(scores @ scores.T)
    return np.square(scores @ values).sum(0), spectrum.sum() ** 2 / np.square(spectrum).sum()


def test_the_variance_of_cell_means_is_cr2():
    rng = np.random.default_rng(0)
    period, group, cluster = rng.integers([3, 2, 9], size=(150, 3)).T
    shares, slope = rng.dirichlet([1, 2, 3], 150), np.array([-1, 0.2, 0.8])
    groups = [np.flatnonzero(group == 0), np.flatnonzero(group == 1)]
    sample = handmade(dated(2000 + period, unit=cluster), shares)._sample
    estimator = Estimator(sample, cluster="unit")
    means = UnitMeans(PeriodMeans(estimator, groups).strata, estimator.units[0])
    found = means.squared_scores(sp.csr_matrix(np.r_[slope, -slope]), (1 - means.leverage) ** -0.5)
    expected = cr2(np.eye(6)[3 * group + period], shares, cluster, np.r_[slope, -slope])
    np.testing.assert_allclose(found[0][0], expected[0], rtol=1e-4)
    assert found[1].item() == pytest.approx(expected[1])


@pytest.mark.parametrize("is_exact", [True, False])
def test_the_variance_of_a_regression_is_cr2_with_at_most_its_dof(is_exact, monkeypatch):
    if not is_exact:
        monkeypatch.setattr(variances, "_MAX_CROSS_WORK", 0)
    rng = np.random.default_rng(0)
    cluster, x = rng.integers(30, size=200) ** 2 // 30, rng.normal(size=200)
    side, shares = cluster % 2, rng.dirichlet([1, 2, 3], 200)
    result = handmade(dated([2000] * 200, unit=cluster, x=x, side=side), shares)
    row = result.effects("side + x", cluster="unit").iloc[0]
    variance, dof = cr2(np.c_[np.ones(200), side, x], shares, cluster, np.array([0, 1, 0]))
    assert row["std_error"] == pytest.approx(np.sqrt(variance[0]), rel=1e-4)
    widening = (row["upper"] - row["effect"]) / row["std_error"] / stats.t.ppf(0.95, dof)
    assert widening == pytest.approx(1) if is_exact else 1 < widening < 1.03


def test_groups_dealt_at_random_differ_as_often_as_the_interval_says():
    rng, excluded = np.random.default_rng(0), {None: [], False: []}
    for _ in range(40):
        result = known(*panel(rng, periods=2, each=12))
        for cluster, found in excluded.items():
            table = result.difference("group", "a", "b", cluster=cluster)
            found.append(((table["lower"] > 0) | (table["upper"] < 0)).mean())
    assert abs(np.mean(excluded[None]) - 0.1) < 3 * stats.sem(excluded[None])
    assert np.mean(excluded[False]) > 0.25


def test_a_period_of_two_clusters_has_an_interval_that_holds_and_is_of_use():
    rng, share = np.random.default_rng(0), np.interp(range(20), [0, 10, 19], [0.03, 0.3, 0.05])
    truth, unit = np.c_[share, np.outer(1 - share, [0.5, 0.3, 0.2])], np.arange(40).repeat(50)
    frame, held, widths = pd.DataFrame({"year": 2000 + unit // 2, "unit": unit}), [], []
    for _ in range(20):
        shares = draw_shares(draw_shares(truth.repeat(2, 0), 40, rng)[unit], 20, rng)
        table = known(shares, frame).prevalence(cluster="unit").assign(truth=truth.ravel())
        held.append(table.eval("lower <= truth <= upper").mean())
        widths.append(table.eval("upper - lower").mean())
    assert np.mean(held) > 0.9 - 3 * stats.sem(held)
    with_known_variance = 2 * 1.645 * np.sqrt(truth * (1 - truth) / 41 / 2).mean()
    assert np.mean(widths) < 1.25 * with_known_variance  # by its own t, it is three times that


def chosen(result):
    (name,) = set(result.prevalence()["cluster"])
    return name


@pytest.mark.filterwarnings("error")
def test_the_column_of_units_is_chosen_and_every_table_names_it():
    rng = np.random.default_rng(0)
    shares, frame = panel(rng, each=20)
    result = known(shares, frame.assign(luck=rng.integers(30, size=len(frame))))
    calls = [
        ("prevalence",),
        ("trends",),
        ("difference", "group", "a", "b"),
        ("shift", 2003),
        ("effects", "group"),
        ("predicted", "group", "group"),
        ("lifespans",),
        ("group_shares", "group"),
    ]
    for name, *arguments in calls:
        call = getattr(result, name)
        pd.testing.assert_frame_equal(call(*arguments), call(*arguments, cluster="unit"))
        assert set(call(*arguments)["cluster"]) == {"unit"}
        assert set(call(*arguments, cluster=False)["cluster"]) == {None}
    assert "clustered by 'unit'" in repr(result)


@pytest.mark.parametrize(
    "kind", ["few", "few large", "year", "month name", "volume", "measure", "none"]
)
def test_a_column_that_names_no_units_is_not_chosen(kind):
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2000-01-01") + pd.to_timedelta(rng.integers(7305, size=3000), "D")
    column = {
        "few": rng.integers(5, size=3000),
        "few large": rng.choice(list("abcdefghijklmnopqrst"), 3000, p=[0.125] * 4 + [1 / 32] * 16),
        "year": dates.strftime("FY%y"),
        "month name": dates.month_name(),
        "volume": (dates - dates.min()).days // 200,
        "measure": rng.integers(20, 80, size=3000),
        "none": rng.integers(40, size=3000),
    }[kind]
    codes = pd.factorize(column, sort=True)[0]
    means = rng.dirichlet(np.full(4, 50_000 if kind == "none" else 3), codes.max() + 1)
    if kind == "measure":
        means = np.linspace([0.1, 0.2, 0.3, 0.4], [0.4, 0.3, 0.2, 0.1], len(means))
    texts, shares = [["word"]] * 3000, draw_shares(means[codes], 4, rng)
    corpus = pt.Corpus.from_texts(texts, times=dates, period=10, metadata={"x": np.array(column)})
    assert chosen(handmade(corpus, shares)) is None


@pytest.mark.filterwarnings("error")
def test_a_question_about_single_units_falls_back_on_their_texts():
    result = known(*panel(np.random.default_rng(0), each=8))
    assert chosen(result) == "unit"
    for name, *arguments in [("difference", "unit", 0, 1), ("prevalence", 0.9, "unit")]:
        call = getattr(result, name)
        pd.testing.assert_frame_equal(call(*arguments), call(*arguments, cluster=False))
    table = result.effects("time + C(unit)").set_index("term")
    assert table["lower"].notna().all()
    assert set(table.loc["time", "cluster"]) == {"unit"}
    assert set(table.drop("time")["cluster"]) == {None}


def test_few_clusters_widen_the_interval_and_too_few_are_refused():
    rng = np.random.default_rng(0)
    shares, frame = panel(rng, units=60, topics=30)
    luck = {f"of{size}": rng.integers(size, size=len(frame)) for size in (4, 5, 60)}
    result = known(shares, frame.assign(day=frame["year"], **luck))
    few, many = (result.trends(cluster=c).eval("upper - lower").mean() for c in ("of5", "of60"))
    assert 1.1 < few / many < 1.4  # t quantiles of 2.13 and 1.67
    for cluster, message in [
        ("of4", "at least 5"),
        ("day", "never two in one period"),
        ("x", "not a column"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.trends(cluster=cluster)
    with pytest.raises(ValueError, match="groups have fewer"):
        result.trends(by="unit", cluster="unit")
    with pytest.raises(ValueError, match="fewer than 5 clusters"):
        result.difference("unit", 0, 1, cluster="unit")


def test_documents_without_a_cluster_and_groups_with_few_are_reported():
    shares, frame = panel(np.random.default_rng(0))
    gappy, region = frame["unit"].where(frame["unit"] > 0), np.where(frame["unit"] < 2, "x", "y")
    result = known(shares, frame.assign(gappy=gappy, region=region))
    with pytest.warns(UserWarning, match="missing for 18 documents"):
        assert result.trends(cluster="gappy")["upper"].notna().all()
    with pytest.warns(UserWarning, match="1 of 2 groups"):
        table = result.trends(by="region", cluster="unit")
    assert table["upper"].isna().tolist() == (table["region"] == "x").tolist()
    assert table["change"].notna().all()


def venues(rng, number=40, size=2000):
    """Venues of very unequal size that all recur, each with its own lasting shares."""
    sizes = 1 / np.arange(1, number + 1) ** 1.2
    venue = rng.choice(number, size, p=sizes / sizes.sum())
    shares = draw_shares(0.1 + 0.6 * rng.dirichlet(np.full(4, 3), number)[venue], 3, rng)
    return shares, pd.DataFrame(
        {"year": rng.integers(2000, 2006, size), "venue": venue.astype(str)}
    )


@pytest.mark.parametrize("number", [8, 40])
def test_a_column_within_which_the_term_is_constant_gives_the_units(number):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(20):
        shares, frame = venues(rng, number)
        side = (rng.permutation(number) % 2)[frame["venue"].astype(int)]
        result = known(
            shares, frame.assign(side=side, wealth=side + frame["venue"].astype(int) / 7)
        )
        table = result.effects("side")
        alarms.append((table["verdict"] != "unclear").any())
    assert np.mean(alarms) <= 0.1 + 2 * np.sqrt(0.09 / 20)
    others = [result.effects("wealth"), result.group_shares("side"), result.trends(by="side")]
    others += [result.difference("side", 0, 1), result.correlations(by="side")]
    assert all(set(found["cluster"]) == {"venue"} for found in [table, *others])
    assert chosen(result) is None


def test_a_term_need_not_be_quite_constant_within_its_units():
    rng = np.random.default_rng(0)
    shares, frame = venues(rng)
    side = (frame["venue"].astype(int) % 2) ^ (rng.random(len(frame)) < 0.12)
    result = known(shares, frame.assign(side=side, luck=rng.integers(2, size=len(frame))))
    assert set(result.effects("side")["cluster"]) == {"venue"}
    assert set(result.effects("luck")["cluster"]) == {None}


@pytest.mark.parametrize("kind", [int, str])
def test_presidents_are_the_units_of_their_party_although_each_fills_whole_periods(kind):
    rng, year = np.random.default_rng(0), np.arange(48).repeat(30)
    shares = draw_shares(rng.dirichlet(np.full(4, 5), 12)[year // 4], 3, rng)
    columns = {"president": (33 + year // 4).astype(kind), "party": year // 4 % 2}
    result = handmade(dated(1950 + year, **columns), shares)
    assert set(result.effects("party")["cluster"]) == {"president"}


def test_a_few_sources_whose_mix_changes_leave_the_trend_standing():
    rng, year = np.random.default_rng(0), np.arange(6).repeat(600)
    is_new = rng.random(3600) < 0.2 + 0.12 * year
    source = 6 * is_new + rng.integers(6, size=3600)
    means = 0.25 + np.outer(is_new - 0.5, [0.2, -0.2, 0, 0])
    corpus = dated(2000 + year, source=np.array(list("abcdefghijkl"))[source])
    row = unanimous(corpus, draw_shares(means, 3, rng)).trends().iloc[0]
    assert (row["cluster"], row["course_robust"], row["mix_column"]) == (None, True, "source")
    assert row["fixed_mix_course_lower"] < 0 < row["fixed_mix_course_upper"]


@pytest.mark.parametrize("kind", ["own courses", "prolific", "successive", "specialists"])
def test_units_stay_units_although_their_mix_changes(kind):
    rng, year = np.random.default_rng(0), np.arange(24).repeat(100)
    unit = rng.integers(15, size=2400)
    if kind == "prolific":
        unit[(year >= 16) & (rng.random(2400) < 0.4)] = 15
    elif kind == "successive":
        unit = np.searchsorted([7, 9, 10, 17, 19, 22], year, "right")
    elif kind == "specialists":
        unit = (year / 2 + rng.uniform(0, 4, 2400)).astype(int)
    levels = rng.dirichlet(np.full(4, 0.7 if kind == "specialists" else 8), (2, 16))
    late = (year[:, None] / 23) * (kind == "own courses")
    shares = draw_shares((1 - late) * levels[0, unit] + late * levels[1, unit], 3, rng)
    more = {
        "times": 2000 + year,
        "period": 6,
        "metadata": {"unit": np.char.add("u", unit.astype(str))},
    }
    assert chosen(handmade(pt.Corpus.from_texts([["word"]] * 2400, **more), shares)) == "unit"


@pytest.mark.parametrize("kind", ["main topic", "its label", "length", "class", "citations"])
def test_a_column_that_describes_the_text_changes_nothing(kind):
    rng, year = np.random.default_rng(0), np.arange(6).repeat(400)
    shares = draw_shares(1 / 12 + np.outer(year - 2.5, np.linspace(-0.02, 0.02, 12)), 1.5, rng)
    lengths = rng.poisson(20 + 40 * shares[:, 0] + 25 * shares[:, 1] ** 0.2)
    column = {
        "main topic": shares.argmax(1),
        "its label": np.array(list("abcdefghijkl"))[shares.argmax(1)],
        "length": lengths,
        "class": pd.qcut(lengths, 12).astype(str),
        "citations": rng.poisson(np.exp(1 + 3 * shares[:, 0] + rng.normal(size=2400))),
    }[kind]
    plain, joined = (
        unanimous(dated(2000 + year, lengths, **c), shares) for c in ({}, {"x": column})
    )
    assert plain.trends()["course_robust"].sum() >= 6
    pd.testing.assert_frame_equal(joined.trends(), plain.trends())


def test_speakers_who_follow_one_another_are_no_mix():
    rng, year = np.random.default_rng(0), np.arange(24).repeat(40)
    rising = 0.05 + 0.025 * year + 0.1 * (year // 8 == 1)
    shares = draw_shares(np.c_[rising, (1 - rising) / 2, (1 - rising) / 2], 5, rng)
    more = {
        "times": 1980 + year,
        "period": 5,
        "metadata": {"speaker": np.array(list("abc"))[year // 8]},
    }
    trends = handmade(pt.Corpus.from_texts([["word"]] * 960, **more), shares).trends()
    assert trends["course"][0] == "rose" and trends["mix_column"].isna().all()
