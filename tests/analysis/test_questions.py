"""Flows, correlations and words: against their definitions, planted truth and placebos."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import gammaln
from sklearn.feature_extraction.text import TfidfTransformer

import pyrotopics as pt
from pyrotopics import ops
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.analysis.lineage import flows, neighbours
from pyrotopics.analysis.topics.independence import with_margins
from pyrotopics.analysis.topics.word_uses import Uses
from tests.analysis import planted
from tests.analysis.handmade import handmade
from tests.analysis.panels import in_planted_order

SHORT = {"method": pt.Gibbs(warmup=60, draws=30, thin=2), "reruns": 8}


def known(make, seed=0, **options):
    corpus, shares = make(np.random.default_rng(seed), **options)
    return handmade(corpus, shares, planted.topics()[None])


def fitted(make, seed=0, **options):
    result = pt.fit(pt.UTM(6), make(np.random.default_rng(seed), **options)[0], seed=seed, **SHORT)
    return result, in_planted_order(result, 6).tolist()


def square(table, column):
    return table.pivot(index="topic", columns="source_topic", values=column).to_numpy()


def holds(row, truth):
    return row["lower"] < truth < row["upper"]


# Flows


def test_flows_equal_their_definition_in_every_form():
    result = known(planted.with_flow)
    shares, corpus = result.doc_topics().values, result.corpus
    period, pairs = corpus.period_index, corpus.links
    pooled = result.flows()
    np.testing.assert_allclose(
        square(pooled, "excess"), planted.flow_excess(shares, period, pairs), atol=1e-5
    )
    np.testing.assert_allclose(pooled["excess"], pooled["share"] - pooled["chance"], atol=1e-6)
    by_period = result.flows(of="periods")
    assert by_period.query("period == '2000'")["excess"].isna().all()
    last = planted.flow_excess(shares, period, pairs[period[pairs[:, 0]] == 3])
    for table in (by_period.query("period == '2003'"), result.flows(start=2003)):
        np.testing.assert_allclose(square(table, "excess"), last, atol=1e-5)
    first = square(by_period.query("period == '2001'"), "excess")
    np.testing.assert_allclose(
        square(result.flows(of="trends"), "change"), last - first, atol=0.002
    )
    edge = pooled.query("topic == 0 and source_topic == 1").iloc[0]
    assert len(result.edge_citations(None, 1, None, 0)) == edge["num_citations"]
    assert len(result.flow_links()) == pooled["num_citations"].sum() == len(pairs)


def test_the_error_of_a_flow_is_its_spread_over_corpora():
    tables = [known(planted.with_flow, seed, length=1).flows(cluster=False) for seed in range(25)]
    excess, upper = (np.array([t[name] for t in tables]) for name in ("excess", "upper"))
    ratio = np.mean((upper - excess) / 1.645, 0) / excess.std(0, ddof=1)
    assert np.median(ratio) == pytest.approx(1.05, abs=0.2)


def test_a_merge_is_an_edge_in_each_period_that_has_it_for_any_model():
    corpus, truth = pt.datasets.simulate(6, 5, 400, 120, 40, citations=5, merges=[(3, 0, 1)])
    result = pt.fit(pt.LDA(6), corpus, **SHORT)
    topic, source = truth.match(result.topic_word())[:2]
    merges = result.merges()
    found = set(merges[["period", "topic", "source_topic"]].itertuples(index=False, name=None))
    assert found == set(itertools.product(["2003", "2004"], [topic], [topic, source]))
    assert merges["robust"].all() and merges["attention"].isna().all()
    assert set(result.branches()["source_label"]) == {result.labels[source]}


def test_one_much_cited_paper_makes_no_flow():
    rng = np.random.default_rng(0)
    shares, period = planted.independent(rng)
    shares[0] = np.eye(6)[1]
    references = [[int(rng.integers(400)), 0][: 1 + (own.argmax() == 0)] for own in shares]
    corpus = planted.corpus_of(shares @ planted.topics(), period, 20, rng, references=references)
    row = handmade(corpus, shares).flows().iloc[1]
    assert row["excess"] > 0.2 and row["num_citations"] > 200
    assert row["verdict"] == "unclear" and not row["is_edge"]


def test_many_citations_are_sampled_and_all_are_counted(monkeypatch):
    whole = known(planted.with_flow).flows()
    monkeypatch.setattr(flows, "_MAX_LINKS", whole["num_citations"].sum() // 4)
    with pytest.warns(UserWarning, match="from a random"):
        part = known(planted.with_flow).flows()
    assert part["num_citations"].equals(whole["num_citations"])
    width = part.eval("upper - lower")
    assert (width / whole.eval("upper - lower")).median() > 1.3
    assert ((part["excess"] - whole["excess"]).abs() < width).all()


@pytest.mark.parametrize("chunk_cells", [2**22, 2**10])
def test_links_by_words_are_the_five_nearest_of_earlier_periods(chunk_cells, monkeypatch):
    monkeypatch.setattr(neighbours, "_MIN_CHUNK_CELLS", chunk_cells)
    rng, years = np.random.default_rng(0), np.random.default_rng(1).integers(2000, 2004, 400)
    counts = rng.poisson(0.5, (400, 60))
    corpus = pt.Corpus.from_counts(counts, list(map(str, range(60))), times=years, period=1)
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    cosine = vectors @ vectors.T * (years[:, None] > years)
    rows = np.flatnonzero(years > 2000)
    expected = {(row, other) for row in rows for other in np.argsort(-cosine[row])[:5]}
    result = handmade(corpus, rng.dirichlet([1, 1], 400))
    assert set(map(tuple, result.flow_links()[["citing", "cited"]].values)) == expected
    table = result.flows()
    assert set(table["links"]) == {"words"} and table["num_citations"].sum() == len(expected)
    with pytest.raises(ValueError, match="links='words'"):
        result.flows(links="citations")


@pytest.mark.parametrize("growth", [1, 7])
def test_neither_more_forerunners_nor_longer_texts_make_a_trend_of_flows(growth):
    rng, period = np.random.default_rng(0), np.arange(12).repeat(200)
    shares, lengths = (
        rng.dirichlet(np.full(6, 0.3), 2400),
        np.linspace(8, 8 * growth, 12).astype(int),
    )
    corpus = planted.corpus_of(shares @ planted.topics(), period, lengths[period], rng)
    table = handmade(corpus, shares, planted.topics()[None]).flows(of="trends")
    z = (1.645 * table["change"] / (table["upper"] - table["change"]))[::7]  # each topic's own
    assert (table["verdict"] == "unclear").all() and abs(z.mean()) < 3 / np.sqrt(6)


def test_topics_that_come_to_resemble_each_other_have_a_trend_of_flows():
    rng, period = np.random.default_rng(0), np.arange(8).repeat(400)
    shares, topics = rng.dirichlet(np.full(6, 0.3), 3200), planted.topics()
    is_mixed = (rng.random(3200) < period / 8) & (shares.argmax(1) == 0)
    shares[is_mixed] = 0.5 * (shares[is_mixed] + np.eye(6)[1])
    corpus = planted.corpus_of(shares @ topics, period, 40, rng)
    assert handmade(corpus, shares, topics[None]).flows(of="trends")["verdict"][1] == "rising"


# Correlations


def test_draws_of_shares_have_the_moments_of_the_enumerated_posterior():
    topics, alpha, words = (
        np.array([[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]]),
        np.array([0.4, 0.9]),
        [0, 0, 1, 2],
    )
    assignments = np.array(list(itertools.product(range(2), repeat=4)))
    concentration = np.eye(2)[assignments].sum(1) + alpha
    weights = topics[assignments, words].prod(1) * np.exp(gammaln(concentration).sum(1))
    first, total = concentration[:, 0], alpha.sum() + 4
    expected = [first / total, first * (first + 1) / (total * (total + 1))]
    counts, tiled = sp.csr_matrix(np.tile([2, 1, 1], (20_000, 1))), np.tile(alpha, (20_000, 1))
    arrays = (ops.as_tensor(array, ops.CPU) for array in (topics.T, tiled, tiled))
    draws = ops.draw_shares(ops.SparseCounts.of(counts), *arrays, 1, np.random.default_rng(0))
    draws = draws[0, :, 0].numpy()
    for values, moment in zip([draws, draws**2], expected, strict=True):
        error = values.std() / np.sqrt(len(values))
        assert values.mean() == pytest.approx(np.average(moment, weights=weights), abs=3.5 * error)


def test_correlations_of_long_texts_are_those_of_their_shares():
    result = known(planted.with_pair, length=600)
    shares, table = result.doc_topics().values, result.correlations(of="periods")
    last = table.query("period == '2003'")
    expected = planted.pair_excess(shares[-400:])[last["topic"], last["other_topic"]]
    np.testing.assert_allclose(last["excess"], expected, atol=0.02)
    np.testing.assert_allclose(result.correlations(start=2003)["excess"], expected, atol=0.02)
    assert len(last) == 15 and set(last["num_documents"]) == {400}
    assert result.correlations(of="trends").query("verdict == 'rising'")[
        "other_topic"
    ].tolist() == [1]


@pytest.mark.parametrize(("is_rising", "of"), [(False, "pooled"), (True, "trends")])
def test_neither_common_words_nor_a_trend_makes_a_pair(is_rising, of):
    table = fitted(planted.without_pairs, is_rising=is_rising)[0].correlations(of=of)
    assert not table["robust"].any() and table["excess"].abs().max() < 0.08


def test_the_covariance_of_independent_topics_is_that_of_a_simulation():
    rng, size = np.random.default_rng(0), 200_000
    for _ in range(4):
        amounts = rng.gamma(10 ** rng.uniform(-1, 0.7, 6), 10 ** rng.uniform(-1, 0, 6), (size, 6))
        shares = amounts / amounts.sum(1, keepdims=True)
        mean = shares.mean(0)
        covariance = with_margins(mean, shares.var(0) / (mean * (1 - mean)))
        sd = np.sqrt(covariance.diagonal())
        found = covariance / np.outer(sd, sd)
        np.testing.assert_allclose(found, np.corrcoef(shares.T), atol=4 / np.sqrt(size))


def test_topics_that_are_in_nearly_every_text_are_no_pair():
    rng, period = np.random.default_rng(0), np.arange(4).repeat(600)
    amounts = rng.gamma([2, 2, 0.12, 0.12, 0.12, 0.12], [0.1, 0.1, 1, 1, 1, 1], (2400, 6))
    shares = amounts / amounts.sum(1, keepdims=True)
    corpus = planted.corpus_of(shares @ planted.topics(), period, 200, rng)
    table = handmade(corpus, shares, planted.topics()[None]).correlations()
    assert table["correlation"][0] > -0.1  # for equally bursty topics, chance would be -0.3
    assert (table["verdict"] == "unclear").all()


def test_a_sprinkled_topic_goes_with_neither_of_two_that_exclude_each_other():
    rng, period = np.random.default_rng(0), np.arange(4).repeat(200)
    sprinkled = rng.beta(2 + 2 * period, 8)[:, None]
    shares = np.c_[np.eye(2)[rng.integers(2, size=800)] * (1 - sprinkled), sprinkled]
    corpus = planted.corpus_of(shares @ planted.topics()[:3], period, 60, rng)
    table = handmade(corpus, shares, planted.topics()[None, :3]).correlations()
    assert table["excess"].abs().max() < 1e-3


def test_each_group_has_its_own_pairs():
    rng, period, group = np.random.default_rng(0), np.arange(4).repeat(2000), np.arange(8000) % 2
    amounts = rng.gamma(0.3, size=(8000, 6)) + 1e-12
    amounts[np.arange(8000), 1 + group] = amounts[:, 0]
    shares, more = amounts / amounts.sum(1, keepdims=True), {"metadata": {"group": group}}
    corpus = planted.corpus_of(shares @ planted.topics(), period, 100, rng, **more)
    table = handmade(corpus, shares, planted.topics()[None]).correlations(by="group")
    found = table.query("verdict == 'higher' and excess > 0.07")[["group", "topic", "other_topic"]]
    assert found.values.tolist() == [[0, 0, 1], [1, 0, 2]]
    assert len(table) == 30 and set(table["num_documents"]) == {4000}


# Words


def test_the_variance_of_a_rate_is_the_sandwich_over_units():
    rng = np.random.default_rng(0)
    counts, totals, unit = rng.poisson(1, (60, 3)), rng.uniform(5, 9, 60), rng.integers(12, size=60)
    sides = [np.arange(25), np.arange(25, 60)]
    scores = np.vstack(
        [
            sign
            * (counts[rows] - np.outer(totals[rows], counts[rows].sum(0) / totals[rows].sum()))
            / totals[rows].sum()
            for sign, rows in zip((-1, 1), sides, strict=True)
        ]
    )
    uses = Uses(np.arange(60), (np.arange(60) >= 25) * 1, sp.csr_matrix(counts * 1.0), totals)
    variance, dof = uses.variance(Units(unit, "unit"), np.array([-1, 1]))
    sizes = [np.bincount(unit[rows], totals[rows]) for rows in sides]
    fewer = min(size.sum() ** 2 / (size @ size) for size in sizes)
    assert fewer - 1 <= dof <= 11
    expected = (pd.DataFrame(scores).groupby(unit).sum() ** 2).sum()
    np.testing.assert_allclose(variance * (fewer - 1) / fewer, expected)


def test_a_word_that_rose_and_a_word_of_one_group_are_found_and_no_other():
    result, order = fitted(planted.with_word)
    rose = result.word_changes().query("robust and change > 0")
    assert rose[["topic", "word"]].values.tolist() == [[order[0], "t0w10"]]
    assert rose["change"].item() == pytest.approx(0.03, abs=3 * 0.0045)
    assert (rose["after"] - rose["before"]).item() == pytest.approx(rose["change"].item())
    table = result.word_differences("group", "b", "a", topic=order[0], n=1)
    assert table.query("verdict == 'higher'")["word"].tolist() == ["t0w11"]
    assert (table["first_rate"] - table["second_rate"]).values == pytest.approx(
        table["difference"].values
    )
    assert len(result.word_changes(n=None)) > 200 and result.word_changes(order[3]).empty


def test_a_late_topic_is_tested_within_its_own_time_and_an_untested_one_says_so():
    rng, period = np.random.default_rng(0), np.arange(9).repeat(200)
    amounts = rng.gamma(0.3, size=(1800, 6)) + 1e-12
    amounts[period < 5, 0] = amounts[period != 4, 1] = 1e-9
    shares = amounts / amounts.sum(1, keepdims=True)
    probabilities = shares @ planted.topics()
    probabilities[:, 10] += 0.08 * shares[:, 0] * (period >= 7)
    result = handmade(
        planted.corpus_of(probabilities, period, 60, rng), shares, planted.topics()[None]
    )
    with pytest.warns(UserWarning, match="No word of topic 1 could be tested"):
        assert result.word_changes(1).empty
    table = result.word_changes()
    (row,) = table.query("verdict == 'rising'").itertuples()
    assert (row.word, row.early_start, row.late_end) == ("t0w10", "2005", "2008")
    assert [number > 0 for number in table.attrs["num_tested"]] == [True, False, *[True] * 4]


def test_the_habits_of_a_few_speakers_make_no_change_but_leave_a_real_one():
    found = []
    for seed in range(8):
        rng, speaker = np.random.default_rng(seed), np.arange(12).repeat(150)
        shares = rng.dirichlet(np.full(6, 0.3), 1800)
        habits = rng.lognormal(0, 0.25, (12, 240))
        habits[8:, 10] *= 6
        probabilities = shares @ planted.topics() * habits[speaker]
        corpus = planted.corpus_of(probabilities, speaker // 2, 80, rng, metadata={"by": speaker})
        table = handmade(corpus, shares, planted.topics()[None]).word_changes(cluster="by")
        found.append(table.query("verdict == 'rising'")["word"].tolist())
    assert sum("t0w10" in words for words in found) >= 6
    assert sum(bool(set(words) - {"t0w10"}) for words in found) <= 2


def test_emerging_words_take_as_many_periods_as_a_test_needs():
    rng, period = np.random.default_rng(0), np.repeat(np.arange(5), [300, 300, 300, 300, 3])
    shares = rng.dirichlet(np.full(6, 0.3), 1203)
    result = handmade(planted.corpus_of(shares @ planted.topics(), period, 30, rng), shares)
    assert set(result.emerging(n=None)["late_start"]) == {"2003"}
    with pytest.warns(UserWarning, match="No word could be tested"):
        assert result.emerging(1, n=None).empty


def test_a_burst_in_a_few_texts_is_no_change():
    rng = np.random.default_rng(0)
    shares, period = planted.independent(rng)
    counts = planted.corpus_of(shares @ planted.topics(), period, 60, rng).counts.toarray()
    counts[-3:, 10] += 200
    corpus = pt.Corpus.from_counts(
        counts, list(map(str, range(240))), times=2000 + period, period=1
    )
    assert handmade(corpus, shares, planted.topics()[None]).word_changes().empty


@pytest.mark.parametrize("growth", [1, 3])
def test_a_new_word_is_emerging_and_longer_texts_make_no_other(growth):
    rng = np.random.default_rng(0)
    shares, period = planted.independent(rng)
    probabilities = shares @ planted.topics()
    probabilities[:, 39] = 0.05 * shares[:, 0] * (period == 3)
    corpus = planted.corpus_of(probabilities, period, np.where(period == 3, 20 * growth, 20), rng)
    (row,) = handmade(corpus, shares, planted.topics()[None]).emerging().itertuples()
    assert (row.word, row.topic, row.first_period, row.before) == ("t0w39", 0, "2003", 0)
    assert row.after_count == corpus.counts[:, 39].nnz == round(400 * row.after)


def test_a_pioneer_used_the_later_words_early():
    texts = (
        [["old"] * 30] * 40 + [["new"] * 30] + [["old"] * 15 + ["new"] * 15] + [["new"] * 30] * 20
    )
    years, references = [2000] * 20 + [2001] * 22 + [2002] * 20, [[]] * 42 + [[41]] * 20
    with pytest.warns(UserWarning, match="the same"):
        corpus = pt.Corpus.from_texts(texts, times=years, references=references, max_df=1.0)
    result = handmade(corpus, np.tile([0.6, 0.4], (62, 1)))
    assert result.pioneers(0, n=2)["id"].tolist() == [40, 41]
    assert result.pioneers(rank="cited")[["id", "num_citations"]].values.tolist() == [[41, 20]]
    everything = result.pioneers(n=None)
    assert everything["ahead"].notna().tolist() == (everything["period"] == "2001").tolist()


@pytest.mark.slow
def test_planted_answers_are_robust_and_their_intervals_hold():
    rows = []
    for seed in range(10):
        result, (one, other, *_) = fitted(planted.with_flow, seed)
        rows.append((result.flows().iloc[6 * one + other], planted.true_flow()))
        result, order = fitted(planted.with_pair, seed)
        pairs = result.correlations(of="trends").set_index(["topic", "other_topic"])
        rows.append((pairs.loc[tuple(sorted(order[:2]))], planted.true_pair_change()))
        result, (one, *_) = fitted(planted.with_word, seed)
        rows.append((result.word_changes(one).set_index("word").loc["t0w10"], 0.03))
        table = result.word_differences("group", "b", "a", topic=one)
        rows.append((table.set_index("word").loc["t0w11"], 0.03))
    assert np.mean([row["robust"] for row, _ in rows]) >= 0.9
    assert np.mean([holds(*pair) for pair in rows]) >= 0.9 - 2.5 * np.sqrt(0.09 / len(rows))
