"""The networks against literal, dense versions of the paper's equations."""

import numpy as np
import pyro
import pytest
import torch
from torch import nn

from pyrotopics.distributions.citations import CitationCache
from pyrotopics.nn.attention import LinearRecurrence, ParallelAttention, SelfAttention
from pyrotopics.nn.encoders import WordEncoder
from pyrotopics.nn.scales import SharePrecision, StepScale

K, SIZE, HEADS = 3, 8, 2


def attention_network(has_documents, kind=SelfAttention, window=None, is_extended=True):
    window = window or len(has_documents) - 1
    network = kind(has_documents, K, 5, SIZE, HEADS, window, is_extended=is_extended)
    for parameter in network.parameters():
        nn.init.normal_(parameter, std=0.5)
    return network


def torchs_layer(network):
    layer = nn.MultiheadAttention(SIZE, HEADS)
    layer.in_proj_weight, layer.in_proj_bias = network.query_key_value.parameters()
    layer.out_proj = network.output
    return layer


@pytest.mark.parametrize("window", [2, 3])
def test_attention_equals_equations_13_to_20_by_torchs_own_layer(window):
    network = attention_network([True] * 4, window=window, is_extended=False)
    (loc, log_scale, attention), states = network(extra=2), [network.first]
    for period in range(1, 6):
        sources = torch.cat(states[::-1][:window])
        change, weights = torchs_layer(network)(states[-1], sources, sources)
        states.append(network.norm(change + states[-1]))
        if period < 4:
            torch.testing.assert_close(attention[period, :, :period].flatten(1), weights)
    torch.testing.assert_close(loc, network.loc(torch.stack(states)))
    torch.testing.assert_close(2 * log_scale, network.log_variance(torch.stack(states)))


def test_parallel_attention_is_the_same_layer_on_the_summed_innovations():
    network = attention_network([True] * 5, ParallelAttention, window=3)
    nn.init.zeros_(network.lag_bias)
    loc, _, attention = network()
    sums = [network.norm(network.first + network.innovations[:t].sum(0)) for t in range(4)]
    for t in range(1, 5):
        sources = torch.cat(sums[:t][::-1][:3])
        change, weights = torchs_layer(network)(sums[t - 1], sources, sources)
        state = network.norm(sums[t - 1] + change + network.innovations[t - 1])
        torch.testing.assert_close(loc[t], network.loc(state))
        torch.testing.assert_close(attention[t, :, :t].flatten(1), weights)


both_kinds = pytest.mark.parametrize("kind", [SelfAttention, ParallelAttention])


@both_kinds
@pytest.mark.parametrize("has_documents", [[1, 1, 1, 1, 1], [1, 0, 1, 0, 1], [0, 0, 1, 1, 0]])
def test_attention_falls_only_on_earlier_periods_with_documents(has_documents, kind):
    loc, _, attention = attention_network(list(map(bool, has_documents)), kind)(extra=3)
    allowed = [[lag < t and has_documents[t - 1 - lag] for lag in range(4)] for t in range(5)]
    allowed = torch.tensor(allowed).float()
    assert torch.equal(attention.sum((1, 3)) > 0, allowed > 0)
    torch.testing.assert_close(attention.sum((2, 3)), allowed.amax(1, True).expand(5, K))
    assert loc.shape == (8, K, 5) and loc.isfinite().all()


@both_kinds
def test_attention_never_sees_the_present_or_the_future(kind):
    network = attention_network([True] * 5, kind)
    before = network()
    with torch.no_grad():
        network.innovations[1] += torch.randn(K, SIZE)  # the state of period 2
    after = network()
    assert (after[0] != before[0]).flatten(1).any(1).tolist() == [0, 0, 1, 1, 1]
    assert (after[2] != before[2]).flatten(1).any(1).tolist() == [0, 0, 0, 1, 1]


@both_kinds
def test_the_lag_bias_counts_back_from_the_present(kind):
    network = attention_network([True] * 5, kind)
    with torch.no_grad():
        network.lag_bias[:, 1] = 1000
    assert (network()[2].sum(3)[2:].argmax(-1) == 1).all()


def test_the_ablation_is_equation_22():
    network = LinearRecurrence(3, K, 5, SIZE)
    nn.init.normal_(network.mixing)
    loc, _, attention = network(extra=1)
    states = torch.stack([network.mixing.matrix_power(t) @ network.first for t in range(4)])
    torch.testing.assert_close(loc, network.loc(states))
    assert attention is None


def test_the_sparse_encoder_equals_a_dense_one():
    counts = torch.tensor([[2, 0, 1, 0], [0, 0, 0, 7], [1, 1, 1, 1]])
    words = torch.cat([counts.nonzero().T, counts[counts > 0][None]])
    encoder, eta = WordEncoder(4, K, reads_eta=True), torch.randn(3, K)
    inputs = torch.cat([counts / counts.sum(1, keepdim=True), eta], 1)
    weights = torch.cat([encoder.word_weights, encoder.eta_weights])
    loc, log_variance = encoder.layers(inputs @ weights + encoder.bias).chunk(2, -1)
    found = encoder(words, counts.sum(1).float(), eta)
    torch.testing.assert_close(found, (loc, log_variance.exp().sqrt()))


def test_the_cache_keeps_its_totals_through_many_updates():
    period = np.array([0, 0, 2, 2, 2, 3])
    cache, expected = CitationCache(period, 4, K), torch.full((6, K), 1 / K)
    for _ in range(200):
        rows, shares = torch.randperm(6)[:3], (3 * torch.randn(3, K)).softmax(-1)
        cache.update(rows, shares)
        expected[rows] = shares
    torch.testing.assert_close(cache.shares, expected)
    totals = torch.stack([expected[period == t].double().sum(0) for t in range(4)])
    torch.testing.assert_close(cache.totals, totals)


def test_the_prior_of_a_step_variance_is_inverse_gamma():
    scale = StepScale(None, guess=0.2, weight=6)
    objectives = []
    for variance in (0.7, 0.2):
        with torch.no_grad():
            scale.log_scale.fill_(np.log(variance) / 2)
        objectives.append(-pyro.infer.Trace_ELBO().loss(scale.sample, scale.guide, "sigma"))
    variances = torch.tensor([0.7, 0.2])
    density = torch.distributions.InverseGamma(3, 3 * 0.2).log_prob(variances) + variances.log()
    assert objectives[0] - objectives[1] == pytest.approx(-density.diff().item(), abs=1e-5)


def test_a_given_share_variance_is_fixed_and_isotropic():
    precision = SharePrecision(K, 2.5)
    assert not list(precision.parameters())
    torch.testing.assert_close(precision.covariance(), 2.5 * torch.eye(K))
