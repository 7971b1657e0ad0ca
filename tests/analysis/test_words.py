"""Top words, new documents and scores."""

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

import pyrotopics as pt
from tests.analysis.handmade import handmade

WORDS = ["common", "early", "late", "rare"]
TOPICS = np.array([[[0.5, 0.39, 0.1, 0.01], [0.5, 0.01, 0.4, 0.09]]])


@pytest.fixture(scope="module")
def result():
    counts = [[5, 5, 0, 0], [5, 4, 0, 1], [5, 0, 4, 1], [6, 0, 4, 0]]
    corpus = pt.Corpus.from_counts(counts, WORDS, times=[2000, 2000, 2001, 2001], ids=list("abcd"))
    return handmade(corpus, [[1, 0], [0.9, 0.1], [0, 1], [0.1, 0.9]], TOPICS)


@pytest.mark.parametrize(
    ("rank", "best"),
    [("probability", "common"), ("lift", "rare"), ("relevance", "late"), ("frex", "late")],
)
def test_each_rank_picks_its_word(result, rank, best):
    assert result.top_words(1, rank=rank)["word"][1] == best


def test_mutual_information_is_that_of_the_two_by_two_table(result):
    row = result.top_words(1, rank="mutual_information").iloc[0]
    table = np.array([[390, 610], [10, 990]])
    assert row["word"] == "early"
    assert row["score"] == pytest.approx(mutual_info_score(None, None, contingency=table), rel=1e-4)


def test_a_word_of_the_last_period_is_no_top_word_before_it(result):
    assert "late" not in result.top_words(period=2000)["word"].tolist()
    later = result.top_words(period="2001")
    assert set(later.loc[later["unseen"], "word"]) == {"early"}


def test_top_documents_are_named_by_id(result):
    assert result.top_documents(1, n=2)["id"].tolist() == ["c", "d"]
    assert result.top_documents(1, period=2000)["id"].tolist() == ["b", "a"]
    with pytest.raises(ValueError, match="from 0 to 1"):
        result.top_documents(2)


def test_unknown_words_are_counted_and_a_document_of_them_is_flagged(result):
    with pytest.warns(UserWarning, match="2 of 3 tokens are unknown.*NaN shares: 1"):
        shares = result.transform(["early unseen", "unseen"], times=[2000, 2000])
    assert shares.loc[0, 0] > 0.7
    assert shares.loc[1].isna().all()
    assert shares.attrs == {"unknown_tokens": 2, "without_known_words": [1]}


def test_words_are_matched_by_spelling_and_a_late_time_takes_the_last_period(result):
    other = pt.Corpus.from_counts([[3, 1]], ["late", "early"], times=[2030])
    with pytest.warns(UserWarning, match="nearest"):
        shares = result.transform(other)
    np.testing.assert_allclose(shares, result.transform(["early late late late"], times=[2001]))


def test_scores_equal_sums_by_hand(result):
    same = np.tile([0.4, 0.3, 0.2, 0.1], (1, 2, 1))
    held_out = pt.Corpus.from_counts([[0, 40, 0, 0]], WORDS, times=[2000])
    scores = handmade(result.corpus, result.doc_topics(), same).evaluate(held_out)
    assert scores["perplexity"] == pytest.approx(1 / 0.3, rel=1e-5)
    assert scores["same_words_perplexity"] == pytest.approx(1 / 0.3, rel=1e-5)
    assert scores["elbo_perplexity"] > 1 / 0.3
    assert scores["diversity"] == 0.5
    # Documents, of five, with each word: 4, 3, 2, 2. One pair never occurs.
    pairs = [(2, 4, 3), (2, 4, 2), (2, 4, 2), (1, 3, 2), (1, 2, 2)]
    total = sum(np.log(5 * both / (a * b)) / -np.log(both / 5) for both, a, b in pairs)
    assert scores["npmi"] == pytest.approx((total - 1) / 6)


def test_answers_cannot_change_the_fit(result):
    shares = result.doc_topics()
    shares.iloc[0, 0] = 7
    assert result.doc_topics().iloc[0, 0] == 1
    assert not result.topic_word().values.flags.writeable
    assert result.with_labels({0: "<b>"}).labels[0] == "<b>" != result.labels[0]
    assert "<b>" not in result.with_labels({0: "<b>"})._repr_html_()


def test_pyldavis_gets_the_documents_of_a_period(result):
    arguments = result.to_pyldavis(2001)
    assert arguments["term_frequency"].tolist() == [11, 0, 8, 1]
    np.testing.assert_allclose(arguments["doc_topic_dists"], [[0, 1], [0.1, 0.9]], atol=1e-6)


def test_a_label_repeats_no_word_of_a_phrase():
    words = ["sentiment", "emotion", "sentiment_analysis", "ai_models", "ai", "polarity", "other"]
    corpus = pt.Corpus.from_counts([[1] * 7], words)
    topics = np.array([[[0.3, 0.2, 0.15, 0.14, 0.11, 0.09, 0.01], [0.01] * 6 + [0.94]]])
    assert handmade(corpus, [[0.5, 0.5]], topics).labels[0] == "sentiment, emotion, ai_models"
