"""The tables of lineage, from attention that is given."""

import numpy as np
import pytest

import pyrotopics as pt
from pyrotopics.posterior.attention import Attention
from tests.analysis.handmade import handmade

TOPIC = np.array([0, 1, 2, 2, 0, 0, 0, 1, 2])
YEARS = [2000] * 4 + [2002] * 5


def example(citations=1):
    """In 2002, topic 0 draws on topics 0 and 1; the others on themselves. 2001 is empty."""
    references = [[]] * 4 + [[0, 1]] * 3 + [[1, 4], [2]]
    corpus = pt.Corpus.from_counts(
        np.eye(3)[TOPIC], list("abc"), times=YEARS, references=references
    )
    attention = np.zeros((3, 3, 3, 3), np.float32)
    attention[2, :, 0] = [[0.5, 0.4, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]
    topics = (0.97 * np.eye(3) + 0.01)[None]
    return handmade(
        corpus, np.eye(3)[TOPIC], topics, attention=Attention.from_periods(attention, citations)
    )


def test_lift_influence_and_citations_equal_sums_by_hand():
    edges = example().lineage()
    assert len(edges) == 9
    assert edges.groupby("topic")["lift"].is_monotonic_decreasing.all()
    edge = edges.query("topic == 0 and source_topic == 1").iloc[0]
    assert (edge["source_period"], edge["period"], edge["num_citations"]) == ("2000", "2002", 3)
    assert edge["lift"] == pytest.approx(0.4 / (1 / 4))
    assert edge["influence"] == pytest.approx(0.4 * 3 / (0.4 * 3 + 0.8 + 0.1))
    assert edges["num_citations"].sum() == 8  # the link within 2002 is left out
    assert len(example().lineage(min_lift=1.5)) == 4


def test_the_citations_behind_an_edge_are_listed():
    table = example().edge_citations(2000, 1, 2002, 0)
    assert table[["citing", "cited"]].values.tolist() == [[4, 1], [5, 1], [6, 1]]
    within = example().edge_citations(None, 0, None, 1)
    assert within[["citing", "cited"]].values.tolist() == [[7, 4]]


def test_citation_auc_counts_the_documents_that_a_reference_outranks():
    new = pt.Corpus.from_counts(
        [[0, 50, 0]], list("abc"), times=[2002], ids=[99], references=[[1, 2]]
    )
    # Document 1 outranks the other three. Document 2 ties with 3 for the last place.
    assert example().evaluate(new)["citation_auc"] == pytest.approx((3.5 / 4 + 1 / 4) / 2)
