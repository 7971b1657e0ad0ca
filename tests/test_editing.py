import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(4, 4, 60, 120, 40, trends={0: 0.3, 1: -0.3})[0]


@pytest.fixture(scope="module")
def fit(corpus):
    return pt.fit(pt.UTM(4), corpus)


def reloaded(result, tmp_path):
    result.save(tmp_path / "fit.zip")
    return pt.load(tmp_path / "fit.zip")


def test_combined_topics_add_up_and_their_intervals_come_from_summed_draws(fit, corpus, tmp_path):
    trends = fit.trends()
    pair = [trends["change"].idxmax(), trends["change"].idxmin()]
    combined = reloaded(
        fit.with_labels({pair[0]: "up"}).combine({"both": ["up", pair[1]]}), tmp_path
    )
    assert combined.num_topics == 3 and combined.labels[0] == "both"
    assert sorted(combined.labels[1:]) == sorted(np.delete(fit.labels, pair))
    np.testing.assert_allclose(combined.doc_topics()[0], fit.doc_topics()[pair].sum(axis=1), 1e-5)
    np.testing.assert_allclose(
        combined.transform(corpus)[0], fit.transform(corpus)[pair].sum(axis=1), 1e-5
    )
    np.testing.assert_allclose(combined.topic_word().sum("word"), 1, 1e-5)
    np.testing.assert_allclose(
        combined.topic_prior()[:, 0], fit.topic_prior()[:, pair].sum("topic")
    )
    draws = [result.to_arviz().posterior["share"].values for result in (fit, combined)]
    np.testing.assert_allclose(draws[1][..., 0], draws[0][..., pair].sum(-1), 1e-5)
    both = combined.trends().iloc[0]
    assert both.change == pytest.approx(trends["change"][pair].sum(), abs=1e-6)
    assert both.verdict == "unclear" and both.rerun_lower < 0 < both.rerun_upper
    assert combined.combine({"most": ["both", 1]}).doc_topics()[0].mean() > 0.7


@pytest.mark.parametrize("name", ["CUTM", "ToT", "DSNTM"])
def test_any_model_can_be_combined(name, corpus):
    method = pt.SVI(epochs=1) if name == "DSNTM" else pt.Gibbs(warmup=4, draws=10, thin=1)
    result = pt.fit(getattr(pt, name)(4), corpus, method=method, reruns=2).combine({"a": [1, 3]})
    assert len(result.trends()) == len(result.topic_quality()) == len(result.lifespans()) == 3
    if name == "CUTM":
        np.testing.assert_allclose(result.confusability().sum("topic"), 1, 1e-4)
    if name == "DSNTM":
        np.testing.assert_allclose(result.attention()[1:].values.sum((2, 3)), 1, 1e-4)


def test_a_topic_cannot_join_two_others(fit):
    with pytest.raises(ValueError, match="Topic 1 is listed under two names"):
        fit.combine({"a": [0, 1], "b": [1, 2]})
    with pytest.raises(ValueError, match="leave one topic"):
        fit.combine({"all": range(4)})


def test_a_label_stands_for_its_topic(fit):
    named = fit.with_labels({1: "trade", 2: "war", 3: "war"})
    pd.testing.assert_frame_equal(named.top_documents("trade"), fit.top_documents(1))
    with pytest.raises(ValueError, match="Topics 2 and 3 have the label 'war'"):
        named.top_documents("war")
    with pytest.raises(ValueError, match=r"No topic has the label 'trades'.*'trade'"):
        named.top_documents("trades")


def test_metadata_joins_by_id_or_by_a_column(fit, corpus, tmp_path):
    countries = pd.DataFrame({"id": corpus.ids, "country": np.arange(len(corpus)) % 12})
    regions = pd.DataFrame({"country": [str(n) for n in range(11)], "region": [*"ababababab", "c"]})
    result = fit.with_metadata(countries.sample(frac=1, random_state=0))
    with pytest.warns(UserWarning, match="no row for 11, so 20 documents"):
        result = reloaded(result.with_metadata(regions, on="country"), tmp_path)
    assert result.corpus.metadata["country"].tolist() == countries["country"].tolist()
    assert result.corpus.metadata["region"].tolist()[9:11] == ["b", "c"]
    assert "country" not in fit.corpus.metadata
    mended = pd.DataFrame({"Country": range(12), "region": [*"ababababab", "c", "d"]})
    assert result.with_metadata(mended, on="country").corpus.metadata["region"].iloc[11] == "d"
    with pytest.raises(ValueError, match="'region' already, with other values"):
        result.with_metadata(mended.assign(region="a"), on="country")
    with pytest.raises(ValueError, match="several rows for '0'"):
        result.with_metadata(pd.DataFrame({"country": [0, 0], "x": [1, 2]}), on="country")


def test_quality_and_intruders(fit):
    quality = fit.topic_quality()
    assert (quality["exclusivity"] > 0.9).all() and (quality["coherence"] > 0.1).all()
    sheet, key = fit.intrusion_test(seed=3)
    top = fit.top_words(5).groupby("topic")["word"].agg(set)
    for item, answer in zip(sheet.filter(like="word_").values, key.itertuples(), strict=True):
        assert set(item) - top[answer.topic] == {answer.intruder}
    assert sorted(key["topic"]) == [0, 1, 2, 3]
    pd.testing.assert_frame_equal(sheet, fit.intrusion_test(seed=3)[0])
