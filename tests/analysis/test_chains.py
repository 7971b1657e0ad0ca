"""Alignment, stability and `diagnose`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.alignment import combine_chains
from tests.analysis.handmade import dated, handmade
from tests.plot import own_model

SHORT = pt.Gibbs(warmup=100, draws=60, thin=2)


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(3, 3, 100, 90, 50)[0]


def kinds(result):
    return {finding.kind: finding for finding in result.diagnose()}


def test_a_relabelled_chain_is_aligned_in_every_variable(corpus):
    chain = pt.fit(pt.CUTM(3), corpus, method=SHORT)._posterior
    both = combine_chains([chain.renumbered(np.array([2, 0, 1])), chain], corpus)
    np.testing.assert_allclose(both.stability, 1, atol=1e-5)
    np.testing.assert_array_equal(both.shares, chain.shares)
    for name, draws in both.draws.items():
        np.testing.assert_array_equal(draws, np.concatenate([chain.draws[name]] * 2))
    np.testing.assert_array_equal(both.topic_counts[:180].toarray(), chain.topic_counts.toarray())


def test_unlike_topics_are_never_averaged_and_are_called_unstable(corpus):
    good = pt.fit(pt.UTM(3), corpus, method=SHORT, reruns=0)
    topics = good._posterior.topics.copy()
    topics[0, 2] = np.eye(90)[0]
    both = combine_chains([good._posterior, replace(good._posterior, topics=topics)], corpus)
    result = pt.Fit(corpus, both, good._provenance)
    np.testing.assert_array_equal(result.topic_word(), good.topic_word())
    assert both.draws.sizes["chain"] == 2
    assert kinds(result)["unstable topics"].topics == (2,)


def test_a_sound_fit_has_no_findings(corpus):
    result = pt.fit(pt.UTM(3), corpus, method=pt.Gibbs(warmup=50, draws=150, thin=6), chains=3)
    assert result.diagnose() == []
    assert (result.stability() > 0.99).all()


@pytest.mark.parametrize("method", ["gibbs", "svi"])
def test_spare_topics_are_named(corpus, method):
    found = kinds(pt.fit(pt.LDA(10), corpus, method=method))
    named = [found[kind] for kind in ("dead topics", "duplicate topics") if kind in found]
    assert len({topic for finding in named for topic in finding.topics}) >= 7
    assert "about 3 topics" in named[0].advice


@pytest.mark.parametrize(
    ("method", "chains"),
    [
        (pt.Gibbs(warmup=0, draws=20, thin=1), 1),
        (pt.Gibbs(warmup=0, draws=20, thin=1), 2),
        (pt.SVI(epochs=4), 1),
    ],
)
def test_a_fit_that_was_cut_short_has_not_converged(method, chains):
    corpus, _ = pt.datasets.simulate(6, 3, 300, 300, 20, trends={0: 0.25, 1: -0.25})
    result = pt.fit(pt.UTM(6), corpus, method=method, chains=chains, reruns=0)
    assert "not converged" in kinds(result)


def test_thin_periods_are_named():
    corpus, _ = pt.datasets.simulate(2, 3, [50, 4, 50], 20, 10)
    assert (
        "period 2001 (4)" in kinds(pt.fit(pt.UTM(2), corpus, method=SHORT))["thin periods"].message
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("model", [pt.LDA(4), pt.UTM(4), pt.CUTM(4)], ids=repr)
def test_four_chains_agree_on_well_separated_topics(model):
    import arviz as az
    import matplotlib

    corpus, _ = pt.datasets.simulate(4, 4, 100, 200, 60)
    data = pt.fit(model, corpus, chains=4).to_arviz()
    r_hat = np.concatenate([value.values.ravel() for value in az.rhat(data).data_vars.values()])
    assert (r_hat < 1.05).mean() >= 0.95
    matplotlib.use("Agg")
    assert az.plot_trace(data, var_names=["eta"]) is not None


def test_a_site_by_word_goes_to_arviz_for_the_chosen_words():
    corpus, _ = pt.datasets.simulate(3, 2, 10, 40, 10)
    result = pt.fit(own_model.LDA(3), corpus, method=pt.SVI(epochs=1))
    words = [corpus.vocabulary[7], corpus.vocabulary[2]]
    logits = result.to_arviz(words=words).posterior["logits"].isel(chain=0, draw=0)
    expected = np.log(result.topic_word()[0].sel(word=words))
    np.testing.assert_allclose(logits.diff("word"), expected.diff("word"), atol=1e-5)


@pytest.mark.parametrize(
    ("epochs", "steps", "advice"),
    [(None, 300, None), (None, 9000, "epochs=18"), (9, 300, "Raise epochs")],
)
def test_a_falling_loss_is_a_fault_unless_the_stopping_rule_ended_training(epochs, steps, advice):
    made = handmade(dated([2000] * 2), [[0.9, 0.1], [0.1, 0.9]])
    history = {"step": np.linspace(1, steps, 9), "epoch": range(1, 10), "loss": [2] * 8 + [1.9]}
    provenance = Provenance.of(pt.UTM(2), pt.SVI(epochs=epochs), 0, 1, "cpu", 0.0)
    posterior = replace(made._posterior, history=pd.DataFrame(history))
    findings = pt.Fit(made.corpus, posterior, provenance).diagnose()
    found = [finding.advice for finding in findings if finding.kind == "not converged"]
    assert [advice in text for text in found] == ([True] if advice else [])


def test_topics_that_the_user_combined_are_no_duplicates():
    corpus, _ = pt.datasets.simulate(2, 2, 150, 100, 40)
    result = pt.fit(pt.LDA(8), corpus, reruns=4)
    assert "duplicate topics" in kinds(result)
    pairs = {f"part {number}": [number, number + 4] for number in range(4)}
    assert "duplicate topics" not in kinds(result.combine(pairs))
