from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pyrotopics as pt
from tests.analysis.handmade import dated, handmade

SHORT = pt.Gibbs(warmup=30, draws=20, thin=1)


@pytest.fixture(scope="module")
def fit():
    corpus = pt.datasets.simulate(4, 4, 60, 120, 40, trends={0: 0.3, 1: -0.3})[0]
    return pt.fit(pt.UTM(4), corpus, method=SHORT, reruns=4)


@pytest.fixture(scope="module")
def parts():
    """Five topics. The first rises and the second falls, so that their sum is flat."""
    rng, step = np.random.default_rng(0), np.arange(1500) // 300
    party = rng.integers(2, size=1500)
    means = np.column_stack([1 + step, 5 - step, 3 + 3 * party, 3 + 0 * step, 6 - 3 * party])
    shares = np.array([rng.dirichlet(row / 10) for row in means])
    return dated(2000 + step, party=np.array(["a", "b"])[party]), shares


def merged(shares, *groups):
    return np.column_stack([shares[:, list(group)].sum(1) for group in groups])


def test_one_saved_fit_is_checked_under_seven_other_choices(fit, tmp_path):
    fit.save(tmp_path / "fit.zip")
    table = pt.robustness(pt.load(tmp_path / "fit.zip"), threads=2)
    made = pd.DataFrame(table.attrs["fits"]).T
    assert table.groupby("fit", sort=False).size().to_dict() == dict.fromkeys(made.index, 4)
    assert made["model"].tolist() == [f"UTM({size})" for size in (4, 4, 3, 6, 8, 4, 4, 4)]
    assert made["seed"].tolist() == [0, 1] + [0] * 6
    assert (made["num_words"].iloc[-3:] < 120).all()
    moved = fit.trends().query("abs(change) > 0.2")["topic"]
    others = table[table["topic"].isin(moved) & (table["fit"] != "3 topics")]
    assert len(others) == 14 and others["same_course"].fillna(False).all()
    # Neither the threads nor the saving changes anything.
    pd.testing.assert_frame_equal(table, pt.robustness(pt.refits(fit, threads=1)))


def test_stems_and_keywords_carry_over_to_the_other_fits():
    rng = np.random.default_rng(0)
    themes = [["farm", "farms", "farming", "wheat", "crop"], ["ship", "ships", "navy", "sea"]]
    texts = [" ".join(rng.choice(themes[n % 2], 12)) for n in range(40)]
    corpus = pt.Corpus.from_texts(texts, times=[2000] * 20 + [2001] * 20)
    model = pt.LDA(2, keywords={"land": ["farms", "crop"]})
    fits = pt.refits(pt.fit(model, corpus, method=SHORT, reruns=0))
    assert len(fits["stems"].corpus.vocabulary) == 6
    assert all(len(other.details.keywords["land"]) == 2 for other in fits.values())
    stems = pt.robustness(fits).query("fit == 'stems'")
    assert (stems["similarity"] > 0.95).all() and (stems["overlap"] > 0.95).all()


def test_a_model_of_ones_own_is_asked_for(fit):
    @dataclass(frozen=True)
    class Mine(pt.LDA):
        pass

    result = pt.fit(Mine(2), fit.corpus, method=pt.Gibbs(warmup=1, draws=2, thin=1), reruns=0)
    with pytest.raises(ValueError, match="model=model"):
        pt.robustness(result)
    assert pt.refits(result, model=Mine(2))["4 topics"].settings["description"] == "Mine(4)"


def test_a_split_is_followed_and_judged_by_its_sum(parts):
    corpus, shares = parts
    coarse = handmade(corpus, merged(shares, [0, 1], [2], [3], [4]))
    row = pt.robustness({"coarse": coarse, "fine": handmade(corpus, shares)}).iloc[1]
    assert row["matched_topics"] == (0, 1) and row["similarity"] == pytest.approx(1)
    assert row["course"] == "unclear" and row["same_course"]
    assert row["change"] == pytest.approx(coarse.trends()["change"][0], abs=1e-5)


def test_a_topic_is_not_confirmed_by_a_larger_one_that_it_merged_into():
    """The small topic varies so much that it correlates well with the whole."""
    rng = np.random.default_rng(0)
    small = 0.5 * (rng.random(600) < np.linspace(0.05, 0.35, 600))
    shares = np.column_stack([small, (1 - small[:, None]) * rng.dirichlet([9, 12, 12], 600)])
    corpus = dated(2000 + np.arange(600) // 150)
    fits = [handmade(corpus, shares), handmade(corpus, merged(shares, [0, 1], [2], [3]))]
    row = pt.robustness(fits).iloc[1]
    assert row["similarity"] > 0.7 and row["matched_topics"] == ()
    assert row[["same_course", "same_verdict", "change"]].isna().all()


def test_unrelated_shares_have_no_counterpart(parts):
    corpus, shares = parts
    shuffled = handmade(corpus, np.random.default_rng(1).permutation(shares))
    table = pt.robustness({"a": handmade(corpus, shares), "b": shuffled}, effects="party")
    other = table.query("fit == 'b'")
    assert len(other) == 5 and (other["similarity"] < 0.2).all()
    assert other[["same_course", "same_verdict", "effect"]].isna().all(axis=None)


def test_the_same_sign_of_a_line_is_not_the_same_course():
    rng, step = np.random.default_rng(0), np.arange(1200) // 200
    corpus, noise = dated(2000 + step), 0.6 * rng.random(1200)
    curves = [[0, 4, 8, 12, 16, 20], [0, 8, 24, 28, 16, 10]]
    first = [noise + np.array(curve)[step] / 100 for curve in curves]
    row = pt.robustness([handmade(corpus, np.column_stack([s, 1 - s])) for s in first]).iloc[1]
    assert row["course"] == "rose and fell" and row["same_verdict"] and not row["same_course"]


def test_effects_are_judged_for_each_term(parts):
    corpus, shares = parts
    coarse = handmade(corpus, merged(shares, [0], [1], [2, 3], [4]))
    table = pt.robustness({"a": coarse, "b": handmade(corpus, shares)}, effects="party + time")
    expected = coarse.effects("party + time").sort_values("topic", kind="stable")
    assert set(expected) <= set(table) and table["same_verdict"].all()
    for _, rows in table.groupby("fit"):
        assert rows["term"].tolist() == expected["term"].tolist()
        np.testing.assert_allclose(rows["effect"], expected["effect"], atol=1e-5)
    ax = pt.plot.robustness(table, ax=Figure().add_subplot())
    assert len(ax.get_yticklabels()) == (expected["verdict"] != "unclear").sum()


def test_fits_of_other_passages_are_compared_by_whole_texts():
    rng = np.random.default_rng(0)
    themes = np.array([[f"{name}{letter}" for letter in "abcdefgh"] for name in ("xx", "yy")])
    runs = [
        [rng.choice(themes[int(rng.random() < p)], 10) for _ in range(8)] for p in rng.random(40)
    ]
    texts, years = [" ".join(np.concatenate(run)) for run in runs], [2000, 2001] * 20
    corpora = [pt.Corpus.from_texts(texts, times=years, passage_words=n) for n in (10, 40, None)]
    fits = [pt.fit(pt.LDA(2), corpus, method=SHORT, reruns=2) for corpus in corpora]
    assert (pt.robustness(fits)["similarity"] > 0.95).all()


def test_fits_of_other_documents_are_compared_on_the_first_ones(fit):
    """The second half has the ids of the first, as corpora without ids do."""
    corpus, fits = fit.corpus, []
    for rows in (slice(0, None, 2), slice(1, None, 2)):
        half = pt.Corpus.from_counts(
            corpus.counts[rows], corpus.vocabulary, times=corpus.times[rows]
        )
        fits.append(pt.fit(pt.LDA(4), half, method=SHORT, reruns=4))
    assert (pt.robustness(fits)["similarity"] > 0.9).all()


def test_the_tree_joins_each_topic_to_its_parts(parts):
    corpus, shares = parts
    coarse = handmade(corpus, merged(shares, [0, 3], [1], [2, 4]))
    ax = pt.plot.topic_tree([handmade(corpus, shares), coarse], ax=Figure().add_subplot())
    topic_at = {text.xy: int(text.get_text().split(":")[0]) for text in ax.texts}
    lines = ax.collections[0].get_segments()
    edges = {(topic_at[0, line[0, 1]], topic_at[1, round(line[-1, 1], 9)]) for line in lines}
    assert edges == {(0, 0), (0, 3), (1, 1), (2, 2), (2, 4)}
    with pytest.raises(ValueError, match="different numbers of topics"):
        pt.plot.topic_tree([coarse, coarse])


def test_sampling_weights_reach_every_fit(parts):
    corpus, shares = parts
    weights = pd.Series(1 + 9 * shares[:, 0], corpus.metadata.index, name="w")
    fits = [handmade(corpus, shares).with_metadata(weights) for _ in range(2)]
    expected = fits[0].trends(weight="w")["change"].repeat(2)
    np.testing.assert_allclose(pt.robustness(fits, weight="w")["change"], expected)


def test_a_topic_is_not_confirmed_by_one_that_gathers_a_little_of_all_others():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(12, 0.3), 600)
    gathered = np.column_stack([shares[:, 0] + 0.2 * shares[:, 1:].sum(1), 0.8 * shares[:, 1:]])
    corpus = dated(2000 + np.arange(600) // 150)
    table = pt.robustness({"a": handmade(corpus, shares), "b": handmade(corpus, gathered)})
    assert table.query("fit == 'b'")["matched_topics"].tolist()[:2] == [(), (1,)]
