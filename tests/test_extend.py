import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from tests.analysis.panels import draw_shares, in_planted_order, planted

MODELS = ["LDA", "UTM", "CUTM", "ToT", "DTM", "ETM", "DETM", "DSNTM"]


def documents(years, means, rng, prefix, each=80, **options):
    """Four planted topics. A corpus has only the words that it uses, as if it had been read."""
    frame = pd.DataFrame({"year": np.repeat(years, each)})
    shares = draw_shares(np.tile(means, (len(frame), 1)), 1, rng)
    whole = planted(shares, frame, 50, rng)
    size = 30 * np.count_nonzero(means)
    ids = [f"{prefix}{row}" for row in range(len(frame))]
    counts, words = whole.counts[:, :size], whole.vocabulary[:size]
    return pt.Corpus.from_counts(counts, words, times=frame["year"], ids=ids, period=1, **options)


@pytest.fixture(scope="module")
def old():
    rng = np.random.default_rng(0)
    references = [[f"old{rng.integers(row - row % 80 or 1)}"] for row in range(240)]
    return documents([2000, 2001, 2002], [0.5, 0.3, 0.2, 0], rng, "old", references=references)


@pytest.fixture(scope="module")
def fit(old):
    return pt.fit(pt.UTM(3), old)


@pytest.fixture(scope="module")
def with_a_theme():
    references = [[f"old{row}"] for row in range(160)]
    rng = np.random.default_rng(1)
    return documents([2003, 2004], [0.3, 0.2, 0.2, 0.3], rng, "new", references=references)


@pytest.mark.filterwarnings("ignore:The new documents have 1 clear")
@pytest.mark.parametrize("name", MODELS)
def test_every_model_keeps_the_past_and_finds_the_new_theme(name, old, with_a_theme, tmp_path):
    model = getattr(pt, name)(3)
    method = pt.SVI(epochs=3) if model.methods == ("svi",) else pt.Gibbs(warmup=8, draws=20, thin=1)
    before = pt.fit(model, old, method=method, reruns=4)
    before.extend(with_a_theme, new_topics=2).save(tmp_path / "fit.zip")
    after = pt.load(tmp_path / "fit.zip")

    assert after.num_topics == 5 and after.labels[:3] == before.labels
    np.testing.assert_array_equal(after.doc_topics().iloc[:240, :3], before.doc_topics())
    kept = after.prevalence().query("period < '2003' and topic < 3")
    np.testing.assert_allclose(kept["share"], before.prevalence()["share"], atol=1e-7)  # float32
    words = after.topic_word().sel(word=old.vocabulary)[:3, :3]
    np.testing.assert_array_equal(words, before.topic_word())

    assert set(after.top_words(5).query("topic == 3")["word"].str[:2]) == {"t3"}
    assert after.doc_topics().iloc[240:, 3].mean() == pytest.approx(0.3, abs=0.08)
    spans = after.lifespans()
    assert spans["first_period"].tolist()[:4] == ["2000", "2000", "2000", "2003"]
    assert spans["born"].tolist() == [False, False, False, True, False]
    assert after.trends()["verdict"].tolist()[3:] == ["rising", "unclear"]
    assert after.transform(with_a_theme).values == pytest.approx(
        after.doc_topics().iloc[240:].values, abs=0.02
    )
    assert np.isfinite(after.evaluate(with_a_theme)["perplexity"])
    assert after.forecast().topic_word().shape == (1, 5, len(after.corpus.vocabulary))
    assert after.to_arviz().posterior["share"].shape[2:] == (5, 5)
    assert "new themes" not in [finding.kind for finding in after.diagnose()]
    if name == "DSNTM":
        attention = after.attention()
        np.testing.assert_allclose(attention[3:].sum(["source_period", "source_topic"]), 1, 1e-4)
        # All new citations go to the first two periods.
        assert attention[4, :4, :2].sum(["source_period", "source_topic"]).mean() > 0.3
        assert after.lineage().query("period == '2004'")["num_citations"].sum() == 80
        # A new topic has no share of the old periods, where all of these references lie.
        assert 0.2 < after.evaluate(with_a_theme)["citation_auc"] < 0.8


def test_without_new_topics_the_new_words_are_named(fit, with_a_theme):
    (finding,) = [f for f in fit.extend(with_a_theme).diagnose() if f.kind == "new themes"]
    assert "t3w0" in finding.message and "t0w" not in finding.message


def test_new_periods_without_a_new_theme_show_their_shares_and_no_birth(fit):
    more = documents([2003, 2004], [0.1, 0.3, 0.6, 0], np.random.default_rng(2), "new", each=200)
    with pytest.warns(UserWarning, match="0 clear new themes"):
        extended = fit.extend(more, new_topics=3)
    assert not extended.lifespans()["born"].any()
    assert "new themes" not in [finding.kind for finding in extended.diagnose()]
    order = in_planted_order(fit, 3)
    shares = extended.doc_topics().iloc[240:].mean().values
    assert shares[order] == pytest.approx([0.1, 0.3, 0.6], abs=0.05)
    assert extended.topic_prior()[-1].values[order] == pytest.approx([0.1, 0.3, 0.6], abs=0.08)
    trends = extended.trends().iloc[order]
    assert trends["verdict"].tolist() == ["falling", "unclear", "rising"]
    assert trends["robust"].tolist() == [True, False, True]


def test_a_combined_fit_can_be_extended_twice(fit, with_a_theme):
    combined = fit.combine({"both": [0, 1]}).extend(with_a_theme, new_topics=1)
    more = documents([2004, 2006], [0.3, 0.2, 0.2, 0.3], np.random.default_rng(3), "late")
    twice = combined.extend(more)
    assert twice.labels == combined.labels and twice.labels[0] == "both"
    assert twice.corpus.periods["num_documents"].tolist() == [80, 80, 80, 80, 160, 0, 80]
    np.testing.assert_array_equal(twice.doc_topics().iloc[:400], combined.doc_topics())
    assert twice.lifespans().loc[2, ["first_period", "last_period"]].tolist() == ["2003", "2006"]


def same_counts_twice(each):
    """Texts of 40 tokens from overlapping topics, in 2000 to 2004 and again five years later."""
    rng, words = np.random.default_rng(0), [f"w{word}" for word in range(150)]
    topics = (rng.dirichlet(np.full(150, 0.1), 4) + rng.dirichlet(np.full(150, 0.5))) / 2
    group, period = rng.integers(2, size=5 * each), np.repeat(range(5), each)
    shares = draw_shares(
        np.array([[0.45, 0.3, 0.17, 0.08], [0.35, 0.4, 0.17, 0.08]])[group], 2, rng
    )
    counts, main = rng.multinomial(40, shares @ topics), shares.argmax(1)
    sources = [
        np.flatnonzero((period < t) & (main == k)) for t, k in zip(period, main, strict=True)
    ]
    cited = [rng.choice(rows, 3).tolist() if len(rows) else [] for rows in sources]
    options = {"metadata": pd.DataFrame({"group": group}), "period": 1}
    later = {"times": 2005 + period, "ids": range(5 * each, 10 * each)}
    return (
        pt.Corpus.from_counts(counts, words, times=2000 + period, references=cited, **options),
        pt.Corpus.from_counts(counts, words, **later, **options),
    )


SAMPLE = pt.Gibbs(warmup=40, draws=30, thin=1)


@pytest.mark.parametrize(
    ("model", "method", "each"),
    [
        (pt.LDA(4), SAMPLE, 150),
        (pt.UTM(4), SAMPLE, 900),  # more than a period's prior is first fitted to
        (pt.UTM(4), pt.SVI(epochs=15), 150),
        (pt.UTM(4, alpha=0.5), SAMPLE, 150),
        (pt.UTM(4, covariates="group"), SAMPLE, 150),
        (pt.CUTM(4), SAMPLE, 150),
        (pt.ToT(4), SAMPLE, 150),
        (pt.DSNTM(4), pt.SVI(epochs=10), 150),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_same_counts_at_later_dates_make_no_shift(model, method, each):
    old, new = same_counts_twice(each)
    before = pt.fit(model, old, method=method, reruns=2)
    after = before.extend(new)
    assert after.shift(2005)["change"].abs().max() < 0.004
    np.testing.assert_array_equal(after.doc_topics().iloc[: len(old)], before.doc_topics())
    np.testing.assert_allclose(after.transform(new), after.doc_topics().iloc[len(old) :], atol=1e-5)


@pytest.mark.filterwarnings("ignore:Dropped .* with no word that the fit knows")
@pytest.mark.parametrize("is_mixed", [True, False])
def test_a_theme_that_gets_its_topic_one_extension_late_is_born_on_time(fit, is_mixed, tmp_path):
    """Unless it is mixed with others, its documents have no known word and are dropped."""
    rng = np.random.default_rng(5)

    def arriving(year):
        shares = draw_shares(np.tile([0.3, 0.2, 0.2, 0.3], (150, 1)), 1 if is_mixed else 1e-3, rng)
        counts = rng.multinomial(50, shares @ np.kron(np.eye(4), np.full(30, 1 / 30)))
        words = [f"t{topic}w{word}" for topic in range(4) for word in range(30)]
        ids = [f"{year}-{row}" for row in range(150)]
        return pt.Corpus.from_counts(counts, words, times=[year] * 150, ids=ids)

    fit.extend(arriving(2003)).save(tmp_path / "fit.zip")
    once = pt.load(tmp_path / "fit.zip")
    twice = once.extend(arriving(2004), new_topics=1)
    assert twice.lifespans().loc[3, ["first_period", "born"]].tolist() == ["2003", True]
    np.testing.assert_array_equal(
        twice.doc_topics().iloc[: len(once.corpus), :3], once.doc_topics()
    )


def test_missing_metadata_and_new_topics_that_take_over_are_told(fit):
    more = documents([2003], [0.1, 0.1, 0.1, 0.7], np.random.default_rng(4), "new")
    named = fit.with_metadata(pd.DataFrame({"party": "Red"}, index=fit.corpus.ids))
    with pytest.warns(UserWarning, match="new documents have no party"):
        extended = named.extend(more, new_topics=1)
    assert "large new topics" in [finding.kind for finding in extended.diagnose()]


def test_what_cannot_join_is_refused_by_name(fit, old):
    with pytest.raises(ValueError, match="ids already: 'old0'"):
        fit.extend(old)
    early = documents([1990], [0.5, 0.3, 0.2, 0], np.random.default_rng(0), "early", each=2)
    with pytest.raises(ValueError, match="earlier: 'early0'"):
        fit.extend(early)
    with pytest.raises(TypeError, match=r"pt\.Corpus"):
        fit.extend(["some text"])


def test_texts_are_cut_into_passages_as_the_fitted_ones_were():
    rng = np.random.default_rng(0)
    themes = [["wheat", "barley", "farm", "plough"], ["navy", "ship", "sail", "harbour"]]

    def text():
        parts = [" ".join(rng.choice(themes[rng.integers(2)], 20)) for _ in range(3)]
        return "\n\n".join(f"{part}." for part in parts)

    texts, years = [text() for _ in range(60)], np.repeat([2000, 2001], 30)
    corpus = pt.Corpus.from_texts(texts, times=years, passage_words=20, max_df=1.0)
    result = pt.fit(pt.UTM(2), corpus)
    by_text = result.doc_topics().groupby(corpus.metadata["parent"].values).mean()
    assert result.transform(texts, years).values == pytest.approx(by_text.values, abs=0.02)

    more = pt.Corpus.from_texts(texts[:4], times=[2002] * 4, ids=range(100, 104), max_df=1.0)
    extended = result.extend(more)
    assert extended.corpus.metadata["parent"].tolist()[-12:] == np.repeat(more.ids, 3).tolist()


def test_births_and_deaths_are_dated():
    rng = np.random.default_rng(0)
    weights = np.ones((8, 5))
    weights[:3, 0] = weights[5:, 1] = 0
    means = np.repeat(weights / weights.sum(1, keepdims=True), 100, 0)
    frame = pd.DataFrame({"year": np.repeat(np.arange(2000, 2008), 100)})
    result = pt.fit(pt.UTM(5), planted(draw_shares(means, 1, rng), frame, 40, rng))
    order = in_planted_order(result, 5)
    spans = result.lifespans().iloc[order]
    assert spans["first_period"].tolist() == ["2003", "2000", "2000", "2000", "2000"]
    assert spans["last_period"].tolist() == ["2007", "2004", "2007", "2007", "2007"]
    assert spans["born"].sum() == spans["died"].sum() == 1
    assert result.prevalence().query(f"topic == {order[0]}")["share"][:3].max() < 0.005


def test_the_rows_of_a_file_without_ids_are_numbered_on(tmp_path):
    def read(year):
        rows = [f"{year},{'wheat farm' if row % 2 else 'navy ship'} n{row}" for row in range(10)]
        (tmp_path / "texts.csv").write_text("\n".join(["year,text", *rows]))
        return pt.read_corpus(tmp_path / "texts.csv")

    result = pt.fit(pt.LDA(2), read(2000), method=pt.Gibbs(warmup=5, draws=5))
    assert result.extend(read(2001)).corpus.ids == list(range(20))
    with pytest.raises(ValueError, match="already has the text and time of 10"):
        result.extend(read(2000))
