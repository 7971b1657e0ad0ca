"""What a user writes means what it says, whatever the types of the columns are."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline, CubicSpline

import pyrotopics as pt
from pyrotopics.formulas import Design, corpus_variables


@pytest.fixture(scope="module")
def frame():
    rng, size = np.random.default_rng(0), 120
    return pd.DataFrame(
        {
            "party": rng.choice(["Red", "Blue", "Green"], size),
            "age": rng.integers(20, 90, size),
            "time": rng.integers(2010, 2018, size).astype(float),
            "district": rng.integers(1, 4, size),
            "won": rng.integers(0, 2, size),
            "lean": rng.uniform(-1, 3, size),
        }
    )


def coefficients(formula, frame, response):
    design = Design(formula, frame)
    solution = np.linalg.lstsq(design.matrix, np.asarray(response, float)[design.rows])[0]
    return dict(zip(design.terms, solution, strict=True))


@pytest.mark.parametrize(
    ("formula", "column", "where"),
    [
        ("party * time", "time", "mean"),
        ("party * age", "age", "mean"),
        ("party * (time + I(time**2))", "time", "mean"),
        ("party * bs(time, df=4)", "time", "mean"),
        ("party * s(age)", "age", "mean"),
        ("party * cr(age, df=4)", "age", "mean"),
        ("party * poly(age, 2)", "age", "mean"),
        ("party / age", "age", "mean"),
        ("party * age * time", "age", "mean"),
        ("party * center(age)", "age", "mean"),
        ("party * I(time - 2014)", "time", 2014),
        ("party * I(age - 0)", "age", 0),
        ("party * won", "won", 0),
        ("party * lean", "lean", 0),
    ],
)
def test_a_main_effect_is_the_gap_at_a_value_that_documents_have(frame, formula, column, where):
    at = frame[column].mean() if where == "mean" else where
    gap = 0.3 + 0.01 * (frame[column] - at)
    found = coefficients(formula, frame, gap * (frame["party"] == "Red"))
    assert found["party[T.Red]"] == pytest.approx(0.3, abs=1e-6)
    if where == "mean" and "center" not in formula:
        assert Design(formula, frame).centres[column] == pytest.approx(at)


def test_a_gap_between_groups_does_not_pass_for_a_gap_between_their_trends(frame):
    balanced = pd.concat([frame.assign(party=party) for party in ("Red", "Blue")])
    found = coefficients("party:time", balanced, balanced["party"] == "Red")
    assert found["party[Red]:time"] == pytest.approx(0, abs=1e-9)


def test_named_levels_leave_the_others_out_before_anything_is_learned(frame):
    design = Design('C(party, levels=["Red", "Blue"]) * age', frame)
    named = frame["party"] != "Green"
    assert design.rows.tolist() == np.flatnonzero(named).tolist()
    assert list(design.left_out.values()) == [(~named).sum()]
    assert design.centres == {"age": pytest.approx(frame["age"][named].mean())}
    assert np.isnan(design.of(frame)).all(1).tolist() == (~named).tolist()


@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int16", "Int8", "UInt8", "float16", "int8[pyarrow]", object]
)
def test_numbers_of_any_type_are_the_same_numbers(frame, dtype):
    formula = "I(age**2) + I(age - 50) + I(-age * age) + np.square(age) + I(age**12) + log(age)"
    age = frame["age"].to_numpy(float)
    expected = np.column_stack([age**2, age - 50, -(age**2), age**2, age**12, np.log(age)])
    np.testing.assert_allclose(
        Design(formula, frame.astype({"age": dtype})).matrix[:, 1:], expected
    )


def test_time_is_exact_at_the_start_of_each_year_and_month():
    days = [f"{year}-{day}" for year in range(1890, 2030) for day in ("01-01", "07-01", "12-31")]
    corpus = pt.Corpus.from_counts(np.ones((len(days), 2), int), ["a", "b"], times=days)
    frame = corpus_variables(corpus)
    time = frame["time"].to_numpy().reshape(-1, 3)
    assert (time[:, 0] == np.arange(1890, 2030)).all() and (time[:, 1] == time[:, 0] + 0.5).all()
    assert (np.floor(time[:, 2]) == time[:, 0]).all()
    after = Design('0 + I(time >= "2014-07-01")', frame).matrix[:, 0]
    assert after.tolist() == [day >= "2014-07-01" for day in days]


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates,
        lambda dates: dates.tz_localize("Asia/Tokyo"),
        lambda dates: dates.to_period("M"),
        lambda dates: dates.date,
        lambda dates: pd.array(dates.date, "date32[pyarrow]"),
    ],
)
def test_a_column_of_dates_has_one_slope_by_the_year(convert):
    dates = pd.DatetimeIndex(["1997-01-01", "1998-07-01", None, "2003-04-01"])
    design = Design("joined", pd.DataFrame({"joined": convert(dates)}))
    assert design.matrix[:, 1].tolist() == [1997, 1998.5, 2003.25]
    assert design.left_out == {"joined": 1}
    later = pd.DataFrame({"joined": ["2010-01-01", datetime.date(2011, 7, 1), "n/a"]})
    np.testing.assert_equal(design.of(later)[:, 1], [2010, 2011.5, np.nan])


@pytest.mark.parametrize("formula", ["bs(time, df=4)", "s(time)", "cr(time, df=4)"])
def test_a_spline_has_full_rank_and_is_held_at_the_fitted_range(frame, formula):
    design = Design(formula, frame)
    assert np.linalg.matrix_rank(design.matrix) == len(design.terms)
    beyond, ends = (pd.DataFrame({"time": years}) for years in ([1990, 2030], [2010, 2017]))
    np.testing.assert_allclose(design.of(beyond), design.of(ends))


def test_another_table_is_read_as_the_first_was(frame):
    ordered = frame.astype({"party": pd.CategoricalDtype(["Red", "Green", "Blue", "None"])})
    design = Design("party + C(district) + age", ordered)
    assert design.terms[1:3] == ["party[T.Green]", "party[T.Blue]"]
    later = {
        "party": pd.Categorical(["Blue", "Blue", "Blue", "Pink", "Green"]),
        "district": [3.0, 4, "2", 1, "2"],
        "age": ["30", 30, "n/a", 30, 41.5],
    }
    found = design.of(pd.DataFrame(later))
    assert found[[0, 4]].tolist() == [[1, 0, 1, 0, 1, 30], [1, 1, 0, 1, 0, 41.5]]
    assert np.isnan(found[1:4]).all()


@pytest.mark.parametrize("dtype", ["boolean", object, "bool[pyarrow]"])
def test_a_flag_may_have_gaps(dtype):
    gappy = pd.DataFrame({"won": pd.Series([True, None, False], dtype=dtype)})
    whole = Design("won + I(~won)", pd.DataFrame({"won": [True, False]}))
    np.testing.assert_equal(whole.of(gappy), [[1, 1, 0], [np.nan] * 3, [1, 0, 1]])
    assert Design("won", gappy).terms == ["Intercept", "won"]


def test_a_column_may_have_any_name(frame):
    names = {"party": "class", "age": "C", "district": "Treatment", "lean": "a.b", "won": "it's"}
    design = Design(
        "C(`class`) + log(C) + C(Treatment) + I(a.b) + I(`it's`)", frame.rename(columns=names)
    )
    expected = Design("C(party) + log(age) + C(district) + lean + won", frame)
    np.testing.assert_equal(design.matrix, expected.matrix)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ('C(party, levels=["Red", "Bleu"])', "level 'Bleu'. The levels are Blue, Green, Red"),
        ('C(party, Treatment("red"))', "level 'red'"),
        ('C(party, "Red")', r"as in C\(party, Treatment"),
        ("I(age^2)", r"write a power with \*\*"),
        ("age + age^2", r"inside I\(\)"),
        ("factor(party)", r"write C\(x\)"),
        ("cr(age)", r"as in cr\(time, df=4\)"),
        ("log(party)", "'party' is used as a number"),
        ("log(won)", "infinite or undefined"),
        ("home state", "in backticks"),
        ("age +", "ends too early"),
        ("age ~ party", "only the right side"),
        ("I(3)", "a value for each document"),
        ("I(age * 9**9**9**9)", "infinite"),
        ("poly(age, 1000000000)", "too high a degree"),
        ("bs(age, df=1000000000)", "too many knots"),
        ("bs(age, knots=np.arange(1e12))", "2,000 values at most"),
        ("I" + "(" * 5000 + "age" + ")" * 5000, "cannot be read"),
        ("I(" + "-" * 900 + "age)", "nested too deeply"),
        ("I(age # > 3)", "'#' is not expected"),
        ("party & won", "'&' is not expected"),
        ("party * -age", "out of place"),
        ("party 0", "missing"),
        ("2:age", "inside I"),
        ("(age + won) ** 0", "out of place"),
        ("(" + " + ".join(f"I(age + {n})" for n in range(400)) + ") ** 8", "over 2,000 terms"),
        (" * ".join(f"I(age + {n})" for n in range(40)), "8 factors at most"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_says_what_to_write(frame, formula, message):
    with pytest.raises(ValueError, match=message):
        Design(formula, frame)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("age > 30 & age < 60", "(age > 30) & (age < 60)"),
        ("age < 30 | age > 60", "(age < 30) | (age > 60)"),
        ("won == 1 | age > 40 && lean < 1", "(won == 1) | ((age > 40) & (lean < 1))"),
        ("party == 'Red' & !age > 50", "(party == 'Red') & ~(age > 50)"),
        ("age + 1 > 40 & won", "(age + 1 > 40) & (won == 1)"),
    ],
)
def test_logic_means_what_it_does_in_r(frame, written, meant):
    expected = frame.eval(meant).to_numpy(float)
    assert 0 < expected.mean() < 1
    for formula in (f"I({written})", f"np.where({written}, 1, 0)", f"{{{written}}}"):
        np.testing.assert_equal(Design(f"0 + {formula}", frame).matrix[:, 0], expected)


def test_a_level_may_hold_any_sign(frame):
    names = {"Red": "1) R&D (old", "Blue": "a | b", "Green": "it's `#`"}
    named = frame.assign(party=frame["party"].map(names))
    formula = (
        """0 + I(party == "1) R&D (old" | party == 'a | b') + party.str.lower().eq("it's `#`")"""
    )
    is_green = (frame["party"] == "Green").to_numpy()
    np.testing.assert_equal(Design(formula, named).matrix, np.column_stack([~is_green, is_green]))


def spans_alike(one, other):
    rank = np.linalg.matrix_rank
    return rank(one) == rank(other) == rank(np.column_stack([one, other]))


def test_the_knots_of_s_are_quantiles_of_all_values():
    skewed = pd.DataFrame({"x": np.random.default_rng(0).geometric(0.06, 500)})
    knots = np.quantile(skewed["x"], np.arange(1, 8) / 8)
    sequence = np.r_[[skewed["x"].min()] * 4, knots, [skewed["x"].max()] * 4]
    expected = BSpline.design_matrix(skewed["x"], sequence, 3).toarray()[:, 1:]
    np.testing.assert_allclose(Design("s(x)", skewed).matrix[:, 1:], expected, atol=1e-12)
    assert not spans_alike(
        Design("s(x, distinct=True)", skewed).matrix, Design("s(x)", skewed).matrix
    )


@pytest.mark.parametrize("seed", range(12))
def test_s_has_full_rank_whatever_the_ties(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.dirichlet(np.full(rng.integers(2, 25), 0.3))
    x = np.r_[np.arange(len(sizes)), rng.choice(len(sizes), 300, p=sizes)]
    matrix = Design("s(x)", pd.DataFrame({"x": x})).matrix
    assert np.linalg.matrix_rank(matrix) == matrix.shape[1] == min(11, len(sizes))


def hinted(formula, frame):
    with pytest.raises(ValueError) as error:
        Design(formula, frame)
    return Design(re.search("write (.*) for R's", str(error.value))[1], frame).matrix


def test_the_hints_give_what_r_gives(frame):
    frame = pd.DataFrame({"x": np.r_[frame["age"] ** 2 // 60, 30, 60]})
    x = frame["x"]
    # R's ns(x, df=4) spans the natural cubic splines with knots at the quartiles.
    natural = CubicSpline(np.quantile(x, np.arange(5) / 4), np.eye(5), bc_type="natural")
    assert spans_alike(hinted("ns(x, df=4)", frame), natural(x))
    # R's intervals are closed on the right, as those of pandas are.
    intervals = pd.get_dummies(pd.cut(x, [-np.inf, 30, 60, np.inf])).to_numpy(float)
    np.testing.assert_equal(hinted("cut(x, 3)", frame)[:, 1:], intervals[:, 1:])


def test_a_huge_interaction_is_refused_by_its_count():
    frame = pd.DataFrame({"a": np.arange(5000) % 1000, "b": np.arange(5000) // 5}).astype(str)
    with pytest.raises(ValueError, match="1,000,000 terms"):
        Design("a * b", frame)


@pytest.mark.parametrize("formula", ["age", "party * age", "log(age)", "bs(age, df=4)"])
@pytest.mark.parametrize("stray", ["85+", "<18", "about 40"])
def test_numbers_that_a_few_values_turn_into_text_are_refused(frame, formula, stray):
    mixed = frame.assign(age=frame["age"].astype(str).mask(frame["age"] > 85, stray))
    with pytest.raises(ValueError, match=re.escape(f"is text because of {stray!r}")):
        Design(formula, mixed)
    assert len(Design("C(age)", mixed).terms) == mixed["age"].nunique()


def test_a_short_scale_with_an_open_end_is_a_category(frame):
    scale = frame.assign(children=frame["district"].astype(str).replace("3", "3+"))
    assert Design("children", scale).terms[1:] == ["children[T.2]", "children[T.3+]"]
