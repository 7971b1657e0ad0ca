import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

import pyrotopics as pt
from tests.analysis.panels import headlines


def agreement(shares, theme):
    return normalized_mutual_info_score(theme, shares.idxmax(axis=1))


@pytest.mark.parametrize(("name", "method"), [("LDA", "gibbs"), ("UTM", "svi")])
def test_vectors_carry_short_texts_through_the_fit_and_its_file(name, method, tmp_path):
    corpus, theme = headlines(np.random.default_rng(0))
    train, test = corpus.split()
    pt.fit(getattr(pt, name)(4), train, method=method).save(tmp_path / "fit.zip")
    result = pt.load(tmp_path / "fit.zip")
    assert agreement(result.doc_topics(), theme[train.ids]) > 0.7
    assert agreement(result.transform(test), theme[test.ids]) > 0.7
    assert agreement(result.extend(test).doc_topics().loc[test.ids], theme[test.ids]) > 0.7
    assert "short texts" not in [finding.kind for finding in result.diagnose()]
    with pytest.raises(ValueError, match="document vectors of size 16"):
        result.transform([["w1"]])

    # The held-out vectors know the held-out words, and so must play no part in the score.
    blind = pt.Corpus.from_counts(test.counts, test.vocabulary, times=test.times)
    assert result.evaluate(test)["perplexity"] == result.evaluate(blind)["perplexity"]


def test_without_vectors_short_texts_are_diagnosed():
    corpus, theme = headlines(np.random.default_rng(0), document_vectors=None)
    result = pt.fit(pt.LDA(4), corpus)
    assert agreement(result.doc_topics(), theme) < 0.5
    (finding,) = [finding for finding in result.diagnose() if finding.kind == "short texts"]
    assert "document_vectors" in finding.advice


def test_a_drift_of_the_vectors_is_no_trend():
    corpus, theme = headlines(np.random.default_rng(1), size=800, drift=0.1)
    corpus = corpus.select(pd.Series(theme).groupby([corpus.times, theme]).cumcount() < 36)
    assert len(corpus) == 16 * 36  # the same number for each year and theme, so no trend by chance
    assert (pt.fit(pt.UTM(4), corpus).trends()["verdict"] == "unclear").all()


@pytest.mark.parametrize("name", ["LDA", "CUTM", "ToT", "DETM"])
def test_a_text_with_a_vector_and_no_word_is_kept(name):
    texts = ["wheat farm", "navy ship", "the of"] * 20
    vectors = (
        np.tile([[1, 0], [0, 1], [1, 0]], (20, 1)) + np.random.default_rng(0).random((60, 2)) / 9
    )
    corpus = pt.Corpus.from_texts(texts, times=[2000] * 30 + [2001] * 30, document_vectors=vectors)
    assert len(corpus) == 60 and corpus.select(corpus.times > 2000).document_vectors.shape == (
        30,
        2,
    )
    result = pt.fit(
        getattr(pt, name)(2), corpus, method=pt.SVI(epochs=2) if name == "DETM" else None
    )
    assert result.trends(weight="tokens")["change"].notna().all()
    assert result.doc_topics().notna().all(axis=None)
    if name == "LDA":
        assert result.doc_topics().iloc[2, result.doc_topics().iloc[0].idxmax()] > 0.7


def test_a_model_that_is_not_installed_is_asked_for(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    monkeypatch.setenv("PYROTOPICS_CACHE", str(tmp_path))
    with pytest.raises(ImportError, match="pip install sentence-transformers"):
        pt.Corpus.from_texts(["wheat farm"] * 3, document_vectors="all-MiniLM-L6-v2")


@pytest.mark.slow
def test_a_real_model_groups_texts_that_share_no_word(monkeypatch, tmp_path):
    monkeypatch.setenv("PYROTOPICS_CACHE", str(tmp_path))
    rng = np.random.default_rng(0)
    farm = ["wheat", "barley", "harvest", "tractor", "farmer", "crop", "cattle", "orchard"]
    sea = ["ship", "sailor", "harbour", "anchor", "submarine", "fleet", "admiral", "vessel"]
    texts = [" ".join(rng.choice(words, 2, replace=False)) for words in [farm, sea] * 60]
    options = {"document_vectors": "sentence-transformers/all-MiniLM-L6-v2"}
    pt.fit(pt.LDA(2), pt.Corpus.from_texts(texts, **options)).save(tmp_path / "fit.zip")
    result = pt.load(tmp_path / "fit.zip")
    with pytest.warns(UserWarning, match="unknown words"):
        topics = result.transform(["growing maize in fields", "a warship at sea"]).idxmax(axis=1)
    assert topics.tolist() == result.doc_topics().idxmax(axis=1)[:2].tolist()
    assert topics[0] != topics[1]

    monkeypatch.setitem(sys.modules, "sentence_transformers", None)  # the cache is enough
    assert pt.Corpus.from_texts(texts, **options).document_vectors.shape == (120, 384)


def test_few_long_texts_are_diagnosed_before_anything_else():
    words = np.random.default_rng(0).integers(30, size=(6, 500))
    corpus = pt.Corpus.from_texts([" ".join(f"w{word}" for word in row) for row in words])
    findings = pt.fit(pt.LDA(3), corpus, reruns=0).diagnose()
    assert findings[0].kind == "long texts"
    assert "passage_words=150" in findings[0].advice


def eras(noise=0.15, years=60):
    """Three themes of constant size. Most words of a text are those of its era, and not of it."""
    rng = np.random.default_rng(0)
    theme, step = np.arange(480) % 3, np.arange(480) // 120
    words = 0.45 * np.kron(np.eye(5)[theme], np.full(40, 1 / 40))
    words += 0.55 * np.kron(np.eye(5)[3 + step // 2], np.full(40, 1 / 40))
    counts, vectors = (
        rng.multinomial(8, words),
        np.eye(8)[theme] + noise * rng.normal(size=(480, 8)),
    )
    given = {"times": 1950 + step * years // 3, "document_vectors": vectors, "period": years // 3}
    return pt.Corpus.from_counts(counts, [f"w{n}" for n in range(200)], **given), theme


@pytest.mark.parametrize(("name", "method"), [("UTM", "gibbs"), ("LDA", "svi")])
def test_over_decades_good_vectors_keep_topics_from_becoming_eras(name, method, tmp_path):
    corpus, theme = eras()
    train, test = corpus.split()
    pt.fit(getattr(pt, name)(3), train, method=method, reruns=4).save(tmp_path / "fit.zip")
    result = pt.load(tmp_path / "fit.zip")
    assert result.details.vectors_lead and "alpha" not in result.details.learned
    assert agreement(result.doc_topics(), theme[train.ids]) > 0.95
    assert agreement(result.transform(test), theme[test.ids]) > 0.95
    assert agreement(result.extend(test).doc_topics().loc[test.ids], theme[test.ids]) > 0.95
    assert not result.trends()["robust"].any()


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ({"noise": 3.0}, {}),
        ({"years": 9}, {}),
        ({}, {"alpha": 0.1}),
        ({}, {"markov": True}),
        ({}, {"keywords": {"first": ["w1"]}}),
        ({}, {"covariates": "time"}),
    ],
)
def test_vectors_lead_only_if_they_are_good_and_nothing_else_was_asked_for(data, options):
    assert pt.UTM(3).features(eras()[0]).recipe.vectors_lead
    assert not pt.UTM(3, **options).features(eras(**data)[0]).recipe.vectors_lead
