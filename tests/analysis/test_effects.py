import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import pyrotopics as pt
from tests.analysis.handmade import handmade
from tests.analysis.panels import in_planted_order, panel, planted


def known(shares, frame):
    """A fit whose shares are these, with no doubt about them."""
    return handmade(planted(shares, frame, 50, np.random.default_rng(0)), shares)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    shares, frame = panel(rng, units=20, periods=4, each=2, effect=0.08)
    shares = shares.astype(np.float32)
    frame = frame.assign(age=rng.normal(50, 10, len(frame)), size=rng.uniform(1, 3, len(frame)))
    return known(shares, frame), frame.assign(y=shares[:, 0].astype(float), time=frame["year"])


def standard_errors(table, freedom):
    return (table["upper"] - table["effect"]).values / stats.t.ppf(0.95, freedom)


@pytest.mark.parametrize("weights", [None, "size"])
@pytest.mark.parametrize("formula", ["group * age", "age + C(time)"])
def test_estimates_and_hc2_errors_are_those_of_statsmodels(data, formula, weights):
    result, frame = data
    table = result.effects(formula, weights=weights, cluster=False).query("topic == 0")
    weights = frame[weights] if weights else np.ones(len(frame))
    frame = frame.assign(age=frame["age"] - frame["age"].mean())
    peer = smf.wls(f"y ~ {formula}", frame, weights=weights).fit(cov_type="HC2")
    order = np.argsort(peer.params.values[1:])
    table = table.sort_values("effect")
    assert table["effect"].values == pytest.approx(peer.params.values[1:][order], rel=1e-6)
    assert table["std_error"].values == pytest.approx(peer.bse.values[1:][order], rel=1e-6)


def test_clustered_errors_are_cr2_by_its_definition(data):
    result, frame = data
    design = np.column_stack([np.ones(len(frame)), frame["group"] == "b", frame["age"]])
    inverse = np.linalg.inv(design.T @ design)
    residuals = frame["y"].values - design @ inverse @ design.T @ frame["y"].values
    meat = np.zeros((3, 3))
    for rows in frame.groupby("unit").indices.values():
        values, vectors = np.linalg.eigh(
            np.eye(len(rows)) - design[rows] @ inverse @ design[rows].T
        )
        score = design[rows].T @ (vectors / np.sqrt(values)) @ vectors.T @ residuals[rows]
        meat += np.outer(score, score)
    table = result.effects("group + age", cluster="unit").query("topic == 0")
    expected = np.sqrt(np.diag(inverse @ meat @ inverse))[1:]
    assert table["std_error"].values == pytest.approx(expected, rel=1e-6)
    # Twenty clusters in two equal groups leave about 18 degrees of freedom.
    assert standard_errors(table, 18)[0] == pytest.approx(expected[0], rel=0.01)


def test_rows_and_terms_that_cannot_be_used_are_named(data):
    result, frame = data
    more = pd.DataFrame({"gappy": frame["age"].mask(frame.index < 7), "twice": 2 * frame["age"]})
    result = result.with_metadata(more)
    with pytest.warns(UserWarning, match=r"Left out 7 documents with missing values \(gappy: 7\)"):
        assert set(result.effects("gappy", cluster="unit")["num_documents"]) == {len(frame) - 7}
    with pytest.warns(UserWarning, match="collinear.*age, twice"):
        table = result.effects("age + twice + group", cluster="unit")
    assert table.dropna(subset="effect")["term"].unique().tolist() == ["group[T.b]"]
    with pytest.warns(UserWarning, match="rest on a single cluster"):
        table = result.effects("age + C(unit)", cluster="unit")
    assert table.dropna(subset="lower")["term"].unique().tolist() == ["age"]
    with pytest.raises(ValueError, match=r"'agee', which is not a column. It can use age"):
        result.effects("agee")


def test_predicted_shares_average_over_the_other_terms(data):
    result, frame = data
    table = result.predicted("group + bs(age, df=4)", "group", cluster="unit").query("topic == 0")
    peer = smf.ols("y ~ group + bs(age, df=4)", frame).fit()
    expected = [peer.predict(frame.assign(group=group)).mean() for group in "ab"]
    assert table["share"].values == pytest.approx(expected, rel=1e-6)


def test_a_shift_is_the_difference_of_the_means_on_each_side(data):
    result, frame = data
    row = result.shift(2002, window=1, cluster="unit").iloc[0]
    before, after = frame.groupby("year")["y"].mean()[[2001, 2002]]
    assert [row.before, row.after, row.change] == pytest.approx([before, after, after - before])
    with pytest.raises(ValueError, match="no document before 2000"):
        result.shift(2000)


@pytest.mark.parametrize("method", ["gibbs", "svi"])
def test_an_effect_on_short_texts_keeps_its_size_with_or_without_covariates(method):
    rng = np.random.default_rng(1)
    shares, frame = panel(rng, each=4, effect=0.1)
    corpus = planted(shares, frame, 10, rng)
    truth = np.diff(pd.Series(shares[:, 0] - shares[:, 1]).groupby(frame["group"]).mean())[0]

    def effect(result):
        effects = result.effects("group", cluster="unit")["effect"].values
        return -np.diff(effects[in_planted_order(result, 4)[:2]])[0]

    result = pt.fit(pt.LDA(4, covariates="group"), corpus, method=method)
    # Ten tokens give the gap between two shares a variance of about 0.5 / 10 in one document.
    error = np.sqrt(0.05 * 4 / len(frame)) / 0.9
    assert effect(result) == pytest.approx(truth, abs=2.5 * error)
    assert effect(pt.fit(pt.LDA(4), corpus)) == pytest.approx(truth, abs=2.5 * error)

    gap = result.transform([["t2w0"]] * 2, metadata={"group": ["a", "b"]}).diff().iloc[1]
    assert gap[in_planted_order(result, 4)[0]] > 0.03


def test_the_formula_of_a_model_cannot_run_code():
    with pytest.raises(ValueError, match="not among its functions"):
        pt.LDA(4, covariates="I(__import__('os').getcwd())")
