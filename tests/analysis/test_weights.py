"""Sampling weights, in every estimate."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyrotopics as pt
from tests.analysis import planted
from tests.analysis.handmade import dated, handmade
from tests.analysis.panels import draw_shares

ESTIMATES = {
    "prevalence": ((), "share"),
    "group_shares": (("group",), "gap"),
    "difference": (("group", 0, 1), "difference"),
    "shift": ((2002,), "change"),
    "effects": (("group + time",), "effect"),
    "predicted": (("group + time", "group"), "share"),
    "correlations": ((), "correlation"),
    "word_changes": ((None, None, None, None), "before"),
    "word_differences": (("group", 0, 1), "first_rate"),
    "emerging": ((1, None), "after"),
}


def drifting(rng, size=400):
    """Two halves of a population that never change, of which the sample takes ever more of one."""
    year = np.arange(6).repeat(size)
    chance = 0.15 + 0.14 * year
    is_first = rng.random(len(year)) < chance
    shares = draw_shares(np.where(is_first[:, None], [0.6, 0.1, 0.3], [0.1, 0.6, 0.3]), 3, rng)
    return handmade(dated(2000 + year, wt=1 / np.where(is_first, chance, 1 - chance)), shares)


def test_weights_undo_a_drifting_sample_with_intervals_that_hold():
    rng = np.random.default_rng(0)
    assert drifting(rng).trends()["verdict"][0] == "rising"
    tables = [drifting(rng, 150).trends(weight="wt") for _ in range(50)]
    excluded = [table.eval("lower > 0 or upper < 0").mean() for table in tables]
    assert np.mean(excluded) == pytest.approx(0.1, abs=3 * stats.sem(excluded))
    assert set(tables[0]["weight"]) == {"wt"} and tables[0]["mix_column"].isna().all()


@pytest.mark.filterwarnings("ignore:.*the same as another")
@pytest.mark.parametrize("name", ESTIMATES)
def test_a_weight_counts_as_so_many_copies(name):
    rng = np.random.default_rng(0)
    shares, period = planted.independent(rng, 150)
    shares[::3] = shares[::3, [0, 0, 2, 3, 4, 5]] / shares[::3, [0, 0, 2, 3, 4, 5]].sum(1)[:, None]
    weight = np.where(np.arange(600) % 3 == 0, 4, rng.integers(2, size=600))
    probabilities = shares @ planted.topics()
    probabilities[::3, 0] *= 2
    counts = planted.corpus_of(probabilities, period, 400, rng).counts

    def fit(rows):
        metadata = {"group": rows % 2, "wt": weight[rows]}
        more = {"times": 2000 + period[rows], "period": 1, "metadata": metadata}
        corpus = pt.Corpus.from_counts(counts[rows], list(map(str, range(240))), **more)
        return handmade(corpus, shares[rows], planted.topics()[None])

    def values(result, **options):
        arguments, column = ESTIMATES[name]
        options |= {"n": None} if name == "word_differences" else {}
        table = getattr(result, name)(*arguments, cluster=False, **options)
        return table.set_index(["topic", "word"] if "word" in table else table.index)[column]

    copied, once = values(fit(np.arange(600).repeat(weight))), fit(np.arange(600))
    error = (values(once, weight="wt") - copied).abs().max()
    assert error < (0.02 if name == "correlations" else 1e-5) < (values(once) - copied).abs().max()


def test_a_link_weighs_by_both_of_its_ends():
    rng = np.random.default_rng(0)
    corpus, shares = planted.with_flow(rng, 1)
    weight, (citing, cited) = rng.uniform(0.2, 3, len(corpus)), corpus.links.T
    result = handmade(corpus, shares).with_metadata(pd.DataFrame({"wt": weight}, corpus.ids))
    weighted = shares[citing] * (weight[citing] * weight[cited])[:, None]
    expected = weighted.T @ shares[cited] / weighted.sum(0)[:, None]
    np.testing.assert_allclose(result.flows(weight="wt")["share"], expected.ravel(), atol=1e-5)


def test_bad_weights_are_refused_and_missing_ones_are_counted():
    columns = {"gappy": [1, 2, np.nan, 1], "minus": [1, -1, 1, 1], "name": list("abcd")}
    result = handmade(dated([2000] * 4, **columns), [[1, 0], [0, 1], [1, 0], [1, 0]])
    with pytest.warns(UserWarning, match="Left out 1 document whose weight is missing"):
        row = result.prevalence(weight="gappy").iloc[0]
    assert (row["share"], row["num_documents"]) == (pytest.approx(0.5), 3)
    for weight, message in [("minus", "negative"), ("name", "numbers"), ("wt", "has 'gappy'")]:
        with pytest.raises(ValueError, match=message):
            result.prevalence(weight=weight)
    with pytest.raises(ValueError, match="not both"):
        result.effects("minus", weight="tokens", weights="gappy")


def test_a_groups_gap_is_its_difference_from_the_others_with_the_same_interval():
    rng, group = np.random.default_rng(0), np.arange(900) % 3
    shares = draw_shares(1 / 3 + np.outer(group == 0, [0.1, -0.1, 0]), 3, rng)
    result = handmade(dated([2000] * 900, group=group, first=group == 0), shares)
    gaps, expected = result.group_shares("group")[:3], result.difference("first", True, False)
    assert gaps["verdict"].tolist() == ["higher", "lower", "unclear"]
    found = gaps[["gap", "gap_lower", "gap_upper"]]
    np.testing.assert_allclose(found, expected[["difference", "lower", "upper"]], atol=1e-3)
