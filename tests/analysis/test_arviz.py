"""Leave-one-out scores and predictive checks, as ArviZ gets them."""

import numpy as np
import pandas as pd
import pytest
import torch

import pyrotopics as pt
from pyrotopics.analysis.quality import leave_one_out

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

SHORT = {"method": pt.Gibbs(warmup=60, draws=50, thin=2), "reruns": 0}


@pytest.fixture(scope="module")
def corpus():
    """Most words are rare, so a document's own tokens matter much to its topics."""
    return pt.datasets.simulate(3, 2, 150, 2000, 25, concentration=0.5)[0]


@pytest.fixture(scope="module")
def result(corpus):
    return pt.fit(pt.UTM(3), corpus, **SHORT)


def scores(result, **options):
    return result.to_arviz(log_likelihood=True, **options).log_likelihood["words"]


def test_the_score_is_that_of_a_fit_which_never_saw_the_documents(corpus, result):
    left_out = scores(result, documents=15).mean(("chain", "draw"))
    is_out = np.isin(corpus.ids, left_out["document"])
    others = pt.fit(pt.UTM(3), corpus.select(~is_out), **SHORT)
    posterior, batch = others._posterior, pt.LDA(3).build(corpus).batch(np.flatnonzero(is_out))
    tokens = corpus.lengths[is_out].sum()

    def plug_in(posterior):
        topics = torch.tensor(posterior.topics)
        return posterior.prior.log_likelihood(batch, topics).sum().item() / tokens

    ours = float(left_out.sum()) / tokens
    assert plug_in(result._posterior) - plug_in(posterior) > 0.3  # what there is to correct
    assert ours == pytest.approx(plug_in(posterior), abs=0.05)


def test_a_word_that_one_document_has_is_scored_by_the_prior_alone():
    counts = np.array([[4, 0, 0], [0, 4, 0], [0, 0, 2]])
    corpus, eta = pt.Corpus.from_counts(counts, list("abc")), 0.5
    result = pt.fit(pt.LDA(2, alpha=1e-3, eta=eta), corpus, **SHORT)
    # The other two documents fill a topic each, and the second "c" follows the first.
    by_hand = np.log(eta / (4 + 3 * eta) * (eta + 1) / (5 + 3 * eta))
    assert float(scores(result).mean(("chain", "draw"))[2]) == pytest.approx(by_hand, abs=0.3)


def test_arviz_compares_models_without_a_bad_pareto_k(corpus, result):
    import arviz as az

    fits = {"three": result, "two": pt.fit(pt.UTM(2), corpus, **SHORT)}
    data = {name: fit.to_arviz(log_likelihood=True, documents=60) for name, fit in fits.items()}
    assert (az.loo(data["three"], pointwise=True).pareto_k > 0.7).mean() < 0.1
    assert az.compare(data).index[0] == "three"


def test_the_size_of_a_chunk_hardly_changes_the_scores(result, monkeypatch):
    whole = scores(result, documents=6).mean(("chain", "draw"))
    monkeypatch.setattr(leave_one_out, "_CHUNK", 150)
    np.testing.assert_allclose(scores(result, documents=6).mean(("chain", "draw")), whole, atol=1.5)


def test_added_documents_are_not_subtracted_from_counts_that_lack_them(corpus):
    old, new = corpus.split(0.3)
    extended = pt.fit(pt.UTM(3), old, **SHORT).extend(new)
    found = scores(extended, documents=60).mean(("chain", "draw")).to_series()
    found /= pd.Series(corpus.lengths, corpus.ids)[found.index]
    is_new = found.index.isin(new.ids)
    assert found[is_new].mean() == pytest.approx(found[~is_new].mean(), abs=0.3)


def test_the_checks_pass_a_true_model_and_catch_words_that_come_in_bursts(corpus, result):
    def excess(fit):
        data = fit.to_arviz(posterior_predictive=True)
        observed, replicated = data.observed_data, data.posterior_predictive
        names = ["distinct_words", "most_repeats"]
        means = {name: replicated[name].mean("document") for name in names}
        return {n: float((observed[n].mean() - m.mean()) / m.std()) for n, m in means.items()}

    assert max(map(abs, excess(result).values())) < 4
    doubled = pt.Corpus.from_counts(2 * corpus.counts, corpus.vocabulary)
    bursty = excess(pt.fit(pt.LDA(3), doubled, **SHORT))
    assert bursty["distinct_words"] < -10 < 5 < bursty["most_repeats"]


def test_a_variational_fit_says_that_its_score_flatters_it(corpus):
    result = pt.fit(pt.UTM(3), corpus, method=pt.SVI(epochs=1), reruns=0)
    with pytest.warns(UserWarning, match="flatters"):
        assert scores(result, documents=2).shape[-1] == 2
