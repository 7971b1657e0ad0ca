"""What CUTM and the Markov variants find."""

import numpy as np
import pytest

import pyrotopics as pt


@pytest.mark.parametrize(
    ("method", "markov"),
    [
        (pt.Gibbs(warmup=200, draws=60, thin=4), False),
        pytest.param("gibbs", True, marks=pytest.mark.slow),
    ],
    ids=repr,
)
def test_a_planted_change_is_found_and_independent_topics_give_none(method, markov):
    model, shape = pt.CUTM(4, markov=markov), (4, 4, 200, 120, 60)
    corpus, truth = pt.datasets.simulate(*shape, confusions=[(2, 2, 3, 0.3)])
    result = pt.fit(model, corpus, method=method)
    source, topic = truth.match(result.topic_word())[2:]
    changes = result.confusability_changes()
    assert set(zip(changes["source_topic"], changes["topic"], strict=True)) == {(source, topic)}
    assert changes["period"].tolist() == ["2002"]
    entry = result.confusability(0.9).sel(period="2002", source_topic=source, topic=topic)
    assert 0.05 < entry["lower"] < entry["mean"] < entry["upper"] < 0.35

    control = pt.fit(model, pt.datasets.simulate(*shape)[0], method=method)
    assert control.confusability_changes().empty
    assert control.confusability().values[:, ~np.eye(4, dtype=bool)].mean() < 1.25 / 103.75


@pytest.mark.slow
@pytest.mark.parametrize("sampled_tokens", [10**6, 30_000])
def test_svi_ends_with_exact_draws_that_find_the_planted_entry(sampled_tokens, monkeypatch):
    monkeypatch.setattr("pyrotopics.inference.svi.exact_draws.MAX_TOKENS", sampled_tokens)
    corpus, truth = pt.datasets.simulate(4, 4, 200, 120, 60, confusions=[(2, 2, 3, 0.3)])
    result = pt.fit(pt.CUTM(4), corpus, method="svi")
    source, topic = truth.match(result.topic_word())[2:]
    entry = result.confusability(0.9).sel(period="2002", source_topic=source, topic=topic)
    assert 0.15 < entry["lower"] < entry["mean"] < entry["upper"] < 0.35
    changes = result.confusability_changes()
    assert changes[["period", "source_topic", "topic"]].values.tolist() == [["2002", source, topic]]
    control = pt.fit(pt.CUTM(4), pt.datasets.simulate(4, 4, 200, 120, 60)[0], method="svi")
    assert control.confusability_changes().empty


def test_metropolis_hastings_has_reached_a_large_confusability_when_its_warm_up_ends():
    corpus, truth = pt.datasets.simulate(4, 4, 200, 120, 60, confusions=[(2, 2, 3, 0.3)])
    method = pt.MetropolisHastings(warmup=450, draws=10, thin=1)
    result = pt.fit(pt.CUTM(4), corpus, method=method, reruns=0)
    source, topic = truth.match(result.topic_word())[2:]
    assert result.confusability()[2, source, topic] == pytest.approx(0.28, abs=0.06)


@pytest.mark.slow
def test_metropolis_hastings_and_gibbs_agree():
    corpus, _ = pt.datasets.simulate(3, 2, 30, 12, 12, concentration=2, overlap=0.02, trends={})
    model = pt.CUTM(3, alpha_scale=1.0, eta=0.1, diagonal=30, off_diagonal=3)
    lengths = {"warmup": 500, "draws": 2000, "thin": 2}
    summaries = []
    for method in (pt.Gibbs(**lengths), pt.MetropolisHastings(**lengths)):
        result = pt.fit(model, corpus, method=method)
        order = np.argsort(result.topic_word().values[0] @ np.arange(12))
        draws = result._posterior.renumbered(order).draws
        names = ("alpha", "confusability", "share")
        batches = np.hstack([draws[n].values.reshape(20, 100, -1).mean(1) for n in names])
        summaries.append((batches.mean(0), batches.var(0, ddof=1) / 20))
    (first, first_variance), (second, second_variance) = summaries
    assert (np.abs(first - second) < 4.5 * np.sqrt(first_variance + second_variance)).all()
    assert 0.15 < result.history.query("not warmup")["confusability_acceptance"].mean() < 0.8


def test_a_stalled_proposal_is_reported():
    corpus, _ = pt.datasets.simulate(20, 2, 40, 400, 400, concentration=0.5, overlap=0.3)
    method = pt.MetropolisHastings(warmup=60, draws=20, thin=1)
    with pytest.warns(UserWarning, match="theta has stalled"):
        result = pt.fit(pt.CUTM(20), corpus, method=method)
    assert "stalled proposal" in [finding.kind for finding in result.diagnose()]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["gibbs", "svi"])
def test_the_markov_link_smooths_thin_periods(method):
    errors = np.zeros(2)
    for seed in range(3):
        corpus, truth = pt.datasets.simulate(4, 20, 10, 120, trends={0: 0.3, 1: -0.3}, seed=seed)
        for markov in (False, True):
            result = pt.fit(pt.UTM(4, markov=markov), corpus, method=method)
            prior = result.topic_prior().values[:, truth.match(result.topic_word())]
            errors[int(markov)] += np.sqrt(np.mean((prior - truth.prevalence.values) ** 2))
    assert errors[1] < 2 / 3 * errors[0], errors
