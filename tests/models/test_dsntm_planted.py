"""Default fits find what was planted, and nothing in a control."""

import numpy as np
import pytest

import pyrotopics as pt

pytestmark = pytest.mark.slow


def fit(model, **planted):
    """A fit, the truth, and the fit's number for each planted topic."""
    corpus, truth = pt.datasets.simulate(model.num_topics, **planted)
    result = pt.fit(model, corpus, threads=1)
    return result, truth, truth.match(result.topic_word())


def distance(first, second):
    """The probability that has to move to make one distribution the other."""
    return np.abs(first - second).sum(-1) / 2


def edges(table, order):
    """(period, topic, source_topic) in the planted numbering."""
    planted = np.argsort(order)
    return set(
        zip(table["period"], planted[table["topic"]], planted[table["source_topic"]], strict=True)
    )


@pytest.mark.parametrize(
    "model", [pt.DETM(5), pt.DSNTM(5), pt.DTM(5)], ids=lambda m: type(m).__name__
)
def test_drift_is_found_in_its_topic_and_in_no_other(model):
    result, truth, order = fit(model, drift={0: 1})
    topics, planted = result.topic_word().values[:, order], truth.topic_word.values
    moved, planted_move = distance(topics[0], topics[-1]), distance(planted[0, 0], planted[-1, 0])
    assert 0.6 * planted_move < moved[0] < 1.1 * planted_move
    assert moved[1:].max() < 0.15 * planted_move
    assert (topics[-1, 0] - topics[0, 0]).argmax() == (planted[-1, 0] - planted[0, 0]).argmax()
    assert result.trends().set_index("topic")["lower"][order[0]] > 0


def test_a_merge_is_found():
    result, _, order = fit(pt.DSNTM(6), merges=[(3, 0, 1)], citations=5)
    expected = {(period, 0, source) for period in ("2003", "2004", "2005") for source in (0, 1)}
    assert edges(result.merges(), order) == expected


def test_a_branch_is_found():
    result, _, order = fit(pt.DSNTM(6), branches=[(3, 2, 4)], citations=5)
    planted, later = (result.branches().query(f"period {sign} '2003'") for sign in ("==", "!="))
    assert edges(planted, order) == {("2003", 2, 2), ("2003", 4, 2)}
    assert planted["robust"].all()
    # From then on all documents have some of the new topic, and cite it for that part.
    assert set(later["source_topic"]) <= {order[4]}
    assert (later.query("topic != source_topic")["excess"] < planted["excess"].min() / 3).all()


def test_a_control_has_no_merge_and_no_branch():
    result, *_ = fit(pt.DSNTM(6), citations=5)
    assert result.merges().empty
    assert result.branches().empty
    assert result.attention().sum("source_period")[1:].values.diagonal(0, 1, 2).min() > 0.8


def test_svi_alone_finds_the_topics_from_a_random_start():
    result, truth, order = fit(pt.ETM(4, warm_start=False))
    assert distance(result.topic_word().values[:, order], truth.topic_word.values).max() < 0.1


def test_a_tiny_corpus_trains_to_the_end_without_a_warning(recwarn):
    result, *_ = fit(pt.DETM(4), documents_per_period=5)
    assert not [warning for warning in recwarn if "diverged" in str(warning.message)]
    assert result.history["loss"].iloc[-10:].mean() < result.history["loss"].iloc[:10].mean()


@pytest.mark.parametrize("model", [pt.DETM, pt.DSNTM])
def test_intervals_cover_the_generating_shares(model):
    covered = []
    for seed, (num_topics, documents) in enumerate([(4, 50), (10, 50), (4, 500), (10, 500)]):
        result, truth, order = fit(
            model(num_topics), documents_per_period=documents, citations=3, seed=seed
        )
        table, shares = result.prevalence(prob=0.9), truth.prevalence.values
        lower, upper = (
            table[end].values.reshape(shares.shape)[:, order] for end in ("lower", "upper")
        )
        covered.extend(((lower <= shares) & (shares <= upper)).ravel())
    assert abs(np.mean(covered) - 0.9) < 3 * np.sqrt(0.9 * 0.1 / len(covered))
