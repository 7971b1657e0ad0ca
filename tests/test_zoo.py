"""Every model answers every question, the same way twice and after loading."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pyrotopics as pt

SAMPLE, TRAIN = pt.Gibbs(warmup=40, draws=25, thin=1), pt.SVI(epochs=4, batch_size=64)
ZOO = {
    "lda": (pt.LDA(3), SAMPLE, 1),
    "utm-chains": (pt.UTM(3), SAMPLE, 2),
    "utm-svi-chains": (pt.UTM(3), TRAIN, 2),
    "cutm": (pt.CUTM(3, markov=True), SAMPLE, 1),
    "cutm-mh": (pt.CUTM(3), pt.MetropolisHastings(warmup=40, draws=25, thin=1), 1),
    "cutm-svi": (pt.CUTM(3), TRAIN, 1),
    "tot": (pt.ToT(3), SAMPLE, 2),
    "tot-svi": (pt.ToT(3), TRAIN, 1),
    "etm": (pt.ETM(3), TRAIN, 1),
    "detm": (pt.DETM(3), TRAIN, 1),
    "dtm": (pt.DTM(3), TRAIN, 1),
    "dsntm-chains": (pt.DSNTM(3), TRAIN, 2),
}
PERIODS = ["2000", "2001", "2002", "2003", "2004"]


@pytest.fixture(scope="module")
def halves():
    return pt.datasets.simulate(3, 5, [60, 3, 0, 60, 60], 45, 30, citations=3)[0].split(0.2)


@pytest.fixture(scope="module", params=ZOO)
def result(request, halves):
    model, method, chains = ZOO[request.param]
    return pt.fit(model, halves[0], method=method, chains=chains).with_labels({1: "=mine"})


def answers(result, held_out):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = {
            "topic_word": result.topic_word(),
            "doc_topics": result.doc_topics(),
            "transform": result.transform(held_out),
            "undated": result.transform([["w0", "w1"]]),
            "topic_prior": result.topic_prior(),
            "top_words": result.top_words(4, "2003", "frex"),
            "top_documents": result.top_documents(0),
            "prevalence": result.prevalence(weight="tokens"),
            "trends": result.trends(),
            "forecast": result.forecast(2).topic_word(),
            "forecast words": result.forecast(2).top_words(3),
            "forecast shares": result.forecast(2).prevalence(),
            "history": result.history,
            "words": (result.labels, result.diagnose(), result.evaluate(held_out), repr(result)),
            "draws": result.to_arviz().posterior["share"],
        }
    if result.settings["model"] == "CUTM":
        found["confusability"] = result.confusability(0.9)
    if result.settings["model"] == "DSNTM":
        found |= {"attention": result.attention(), "lineage": result.lineage()}
    return found


def test_a_loaded_fit_gives_the_same_answers(result, halves, tmp_path):
    result.save(tmp_path / "fit")
    before, after = answers(result, halves[1]), answers(pt.load(tmp_path / "fit"), halves[1])
    for name, value in before.items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(value, after[name], check_exact=True)
        elif isinstance(value, xr.DataArray | xr.Dataset):
            xr.testing.assert_equal(value, after[name])
        else:
            assert value == after[name]


def test_the_answers_are_distributions_with_one_numbering(result, halves):
    topics, shares = result.topic_word(), result.doc_topics()
    assert topics.dims == ("period", "topic", "word")
    assert topics["period"].values.tolist() == PERIODS
    assert shares.index.tolist() == halves[0].ids
    for values in (topics, shares, result.topic_prior(), result.forecast().topic_word()):
        np.testing.assert_allclose(np.asarray(values).sum(-1), 1, atol=1e-4)
    assert shares.mean().is_monotonic_decreasing
    assert np.abs(result.transform(halves[0]) - shares).values.mean() < 0.05
    assert result.labels[1] == result.trends()["label"][1] == "=mine"


def test_prevalence_is_the_mean_of_the_documents_and_an_empty_period_is_nan(result):
    table = result.prevalence()
    assert table["period"].unique().tolist() == PERIODS
    empty, filled = table[table["period"] == "2002"], table[table["period"] != "2002"]
    assert empty[["share", "lower", "upper"]].isna().all(axis=None)
    assert (empty["num_documents"] == 0).all()
    by_hand = result.doc_topics().groupby(result.corpus.times).mean()
    found, overall = filled["share"].values.reshape(by_hand.shape), result.doc_topics().mean()
    if result.settings["model"] in ("LDA", "ETM"):  # whose prior pulls the periods together
        assert 1 < np.linalg.norm(found - overall.values) / np.linalg.norm(by_hand - overall) < 1.15
        np.testing.assert_allclose(found, by_hand, atol=0.03)
    else:
        np.testing.assert_allclose(found, by_hand, atol=1e-6)
    assert ((filled["lower"] <= filled["share"]) & (filled["share"] <= filled["upper"])).all()


@pytest.mark.filterwarnings("ignore")
def test_arviz_can_judge_it(result, monkeypatch):
    import arviz as az

    if result.settings["method"] == "svi":
        monkeypatch.setattr("pyrotopics.analysis.quality.export._MAX_DRAWS_WITH_DOCUMENTS", 10)
    data = result.to_arviz(
        log_likelihood=True,
        posterior_predictive=True,
        documents=12 if result.settings["method"] != "svi" else 6,
    )
    assert data.posterior["share"].dims == ("chain", "draw", "period", "topic")
    assert data.posterior["period"].values.tolist() == PERIODS
    assert len(az.summary(data, var_names=["share"])) == 15
    assert np.isfinite(az.ess(data, var_names=["share"])["share"]).all()
    scores = data.log_likelihood["words"]
    lengths = pd.Series(result.corpus.lengths, result.corpus.ids)[scores["document"].values]
    per_token = float(scores.mean(("chain", "draw")).sum()) / lengths.sum()
    assert -np.log(45) - 0.2 < per_token < -2
    replicated, observed = (
        data.posterior_predictive["word_counts"],
        data.observed_data["word_counts"],
    )
    assert float(replicated.sum(("period", "word")).mean()) == pytest.approx(
        float(observed.sum()), rel=0.4
    )
    if result.settings["method"] != "svi":
        elpd = getattr(az.loo(data), "elpd_loo" if az.__version__ < "1" else "elpd")
        assert 1.01 * per_token < elpd / lengths.sum() < per_token
