import numpy as np
import pytest
from scipy import stats

from pyrotopics.inference.mcmc.topic_draws import draw_weights


@pytest.mark.parametrize("eta", [0.2, 0.9, 1.0])
def test_the_weights_are_gamma_draws_and_the_totals_their_sums(eta):
    counts = np.tile(np.array([0, 1, 7, 50_000], np.int32), (50_000, 1))
    weights, totals = np.zeros(counts.shape, np.float32), np.zeros((7, 4))
    draw_weights(counts, eta, weights, totals, np.arange(7), np.uint64(5))
    for column, count in zip(weights.T, counts[0], strict=True):
        assert stats.kstest(column, stats.gamma(count + eta).cdf).pvalue > 1e-4
    np.testing.assert_allclose(totals.sum(0), weights.sum(0, dtype=float), rtol=1e-6)
    assert np.abs(np.corrcoef(weights.T) - np.eye(4)).max() < 4.5 / np.sqrt(len(counts))
