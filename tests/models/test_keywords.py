import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from pyrotopics.models.keywords import keywords_in
from tests.analysis.panels import following, planted


@pytest.fixture(scope="module")
def corpus():
    rng = np.random.default_rng(0)
    return planted(*following([0.1, 0.1], rng, each=150), 40, rng)


def planted_topics(result, label):
    words = result.top_words(8).query(f"topic == {result.labels.index(label)}")["word"]
    return set(words.str[:2])


@pytest.mark.parametrize(
    ("name", "method", "reruns"),
    [("LDA", "gibbs", 0), ("UTM", "svi", None), ("CUTM", "gibbs", None), ("UTM", "gibbs", None)],
)
def test_a_named_topic_gathers_the_rest_of_its_theme(corpus, name, method, reruns):
    model = getattr(pt, name)(5, keywords={"small": ["t0w5", "t0w9"], "other": ["t3w7"]})
    result = pt.fit(model, corpus, method=method, reruns=reruns)
    assert planted_topics(result, "small") == {"t0"} and planted_topics(result, "other") == {"t3"}
    assert result.labels[-1] == "small"  # numbers go by falling share
    assert result.doc_topics()[4].mean() == pytest.approx(0.1, abs=0.04)


def test_keywords_that_name_no_theme_are_flagged_and_not_filled(corpus):
    rng = np.random.default_rng(2)
    counts = np.hstack([corpus.counts.toarray(), rng.random((len(corpus), 3)) < 0.05])
    noisy = pt.Corpus.from_counts(counts, [*corpus.vocabulary, "x", "y", "z"])
    result = pt.fit(pt.LDA(6, keywords={"none": ["x", "y", "z"]}), noisy)
    (finding,) = [f for f in result.diagnose() if f.kind == "unsupported keywords"]
    assert finding.topics == (result.labels.index("none"),)
    assert result.doc_topics()[finding.topics[0]].mean() < 0.02


def test_missing_keywords_are_named_with_the_reason():
    texts = pd.Series(["the Tariff on wool", "a tariff on steel", "the navy", "navy ships"] * 5)
    corpus = pt.Corpus.from_texts(texts)
    with pytest.warns(UserWarning, match=r"'the' \(a stop word\), 'quota' \(in "):
        pt.LDA(2, keywords={"trade": ["Tariff", "the", "quota"]}).build(corpus)
    with pytest.raises(ValueError, match="No keyword of 'trade'"):
        pt.fit(pt.LDA(2, keywords={"trade": ["quota"]}), corpus)


def test_an_asterisk_stands_for_any_characters():
    texts = ["bank banks loan", "banker embankment river", "bankers loan overdraft", "river draft"]
    corpus = pt.Corpus.from_texts(texts * 5)

    def found(*words):
        counts = keywords_in(corpus, {"money": words}, 2).counts[0]
        return {corpus.vocabulary[place] for place in np.flatnonzero(counts)}

    assert found("Bank*") == {"bank", "banks", "banker", "bankers"}
    assert found("*draft", "b*er", "loan") == {"draft", "overdraft", "banker", "loan"}
    with pytest.warns(UserWarning, match=r"'\[bl\]\*' \(no word of the vocabulary fits it\)"):
        assert found("[bl]*", "loan") == {"loan"}
    with pytest.raises(ValueError, match="Write more of it out"):
        found("*")
