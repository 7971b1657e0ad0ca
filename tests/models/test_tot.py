import numpy as np
import pytest
import torch
from pyro import poutine
from scipy import stats

import pyrotopics as pt


def test_a_token_has_the_probability_of_its_word_and_its_time():
    counts = np.array([[2, 1, 0], [0, 1, 1]])
    corpus = pt.Corpus.from_counts(counts, list("abc"), times=[2000, 2003], period=1)
    program = pt.ToT(2, time_weight=0.5).build(corpus)
    torch.manual_seed(0)
    trace = poutine.trace(program.model).get_trace(program.batch())
    trace.compute_log_prob()
    theta, phi, psi = (trace.nodes[n]["value"].double().numpy() for n in ("theta", "phi", "psi"))
    density = stats.beta.pdf(program.documents.extras["time"][:, None], *psi.T) ** 0.5
    expected = (counts * np.log(theta * density @ phi)).sum(1) + np.log([3, 2])  # the orderings
    found = trace.nodes["words"]["log_prob"] + trace.nodes["times"]["log_prob"]
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    assert program.documents.extras["time"] == pytest.approx([1 / 8, 7 / 8], abs=1e-3)


@pytest.mark.parametrize("method", ["gibbs", "svi"])
def test_topics_that_rise_and_fall_are_recovered(method):
    corpus, truth = pt.datasets.simulate(4, 6, 80, 120, 40, trends={0: 0.4, 1: -0.4})
    result = pt.fit(pt.ToT(4), corpus, method=method)
    order = truth.match(result.topic_word())
    found = result.topic_word()[0].values[order]
    assert np.sqrt(found * truth.topic_word[0].values).sum(1).min() > 0.97
    assert result.trends()["verdict"][order[:2]].tolist() == ["rising", "falling"]
    first, second = result.to_arviz().posterior["psi"].mean(["chain", "draw"]).values[order].T
    assert (first / (first + second))[0] > 0.57 > 0.43 > (first / (first + second))[1]
    assert np.abs(result.topic_prior().values[:, order] - truth.prevalence.values).mean() < 0.04
