import csv
import json
import re
from dataclasses import dataclass
from unittest.mock import create_autospec

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pyrotopics as pt
from pyrotopics import wording
from pyrotopics.cli.folder import Folder
from pyrotopics.cli.output import present
from pyrotopics.reporting import relations
from pyrotopics.reporting.tables import write_tables
from pyrotopics.reporting.terminal import summary
from pyrotopics.study import Questions, Study
from tests.plot.fits import (
    SCRIPT,
    SHORT,
    awkward,
    citing,
    confused,
    monthly,
    own,
    topic_of,
    undated,
    venues,
)
from tests.reporting.fits import authors, grown, windowed


@pytest.fixture
def page(tmp_path):
    return lambda result, **o: pt.report(result, tmp_path / "r.html", **o).read_text("utf-8")


def part(text, start, end="</section>"):
    return text.split(f'id="{start}"')[1].split(end)[0]


def test_changes_and_warnings_come_first(page):
    result, text = awkward(), page(awkward())
    rose, fell = topic_of(result, "price"), topic_of(result, "ship")
    assert re.findall(r"#topic-(\d)", part(text, "rising", 'id="falling"')) == [str(rose)]
    assert re.findall(r"#topic-(\d)", part(text, "falling", "<details")) == [str(fell)]
    assert f"{100 * result.trends()['course_change'][rose]:+.1f}" in part(text, "rising")
    assert "1420-1421" in part(text, "warnings")
    assert text.index('id="changes"') < text.index('id="warnings"') < text.index('id="topics"')


def test_a_topic_has_its_colour_gap_partial_period_and_documents(page):
    section = part(page(awkward()), "topic-1")
    assert pt.plot.topic_color(1) in section
    assert re.search(r'class="line" d="([^"]*)"', section)[1].count("M") == 2
    assert section.count('class="partial"') == 1
    assert f"id {awkward().top_documents(1)['id'][0]}<" in section


def test_users_text_stays_text_and_nothing_is_fetched(page):
    text = page(awkward().with_labels({0: '"><img src=//x>'}), title=SCRIPT, note=SCRIPT)
    assert text.count("<script") == text.count("</script") == 2  # the curves' values, and the code
    assert "&lt;script&gt;alert(1)" in text and "机器学习" in text and "<img" not in text
    targets = re.findall(r'href="([^"]*)"', text)
    assert {t[1:] for t in targets if t != "data:,"} <= set(re.findall(r' id="([^"]*)"', text))


def test_methods_give_settings_seed_versions_and_drops(page):
    corpus = pt.Corpus.from_texts(["red fox", "the", "blue fox"], times=[2000, 2000, 2001])
    result = pt.fit(pt.UTM(2, markov=True), corpus, seed=7, method=pt.Gibbs(warmup=3, draws=2))
    text = part(page(result, prob=0.8), "methods-text", "</p>")
    for fact in ("2 documents", "left out 1 record", "markov=True", "seed 7", "3 warm-up", "80%"):
        assert fact in text
    assert f"pyrotopics {pt.__version__}" in text


def test_methods_name_our_models_and_say_how_long_training_took_and_what_was_averaged(page):
    corpus = pt.Corpus.from_texts(["red fox", "blue fox"] * 3)
    result = pt.fit(pt.ETM(2), corpus)
    text = part(page(result), "methods-text", "</p>")
    assert f"({len(result.history)} epochs, as set by a stopping rule" in text
    assert "Dieng" in text and "short Gibbs run" in text and "most typical" not in text
    assert "most typical run" in page(awkward())


def test_empty_periods_count_in_the_heading_as_in_the_methods(page):
    assert page(awkward()).count("240 documents in 5 periods") == 2


@pytest.mark.parametrize("times", [(2000, 2001, 2002), (2000,)])
def test_a_users_model_gets_the_parts_that_it_has_estimates_for(page, tmp_path, times):
    text = page(own(times))
    assert "Attention" not in text.split('id="methods"')[0].split("<main>")[1]
    assert ("no proof of influence" in text) == (len(times) > 1)
    assert ">3.3<" in part(text, "confusability") and "SVI understates" in text
    write_tables(Study(own(times)), tmp_path)
    assert not (tmp_path / "lineage.csv").exists()
    assert pd.read_csv(tmp_path / "confusability.csv")["lower"].isna().all()


def test_methods_claim_nothing_of_ours_for_a_users_model(page):
    text = page(own(attention=False))
    assert "a model of our own, LDA, with 3 topics (attention=False, warm_start=True)" in text
    assert not any(claim in text for claim in ("Blei", "Gibbs run", "Attention between"))


def test_a_subclass_keeps_its_lineage(page):
    @dataclass(frozen=True)
    class Mine(pt.DSNTM):
        pass

    text = page(pt.fit(Mine(4), citing().corpus, method=pt.SVI(epochs=1)))
    assert 'id="lineage"' in text and "learned from citations" in text


def test_an_undated_fit_has_topics_and_no_trends(page):
    text = page(undated())
    assert "have no dates" in text and "<h2>What rose" not in text
    assert text.count('class="topic"') == 3


def citations_of(text):
    return json.loads(part(text, "citations", "</script>")[1:])


def test_lineage_lists_the_tested_edges_in_order_with_all_of_their_citations(page, tmp_path):
    result, text = citing(), page(citing())
    edges = result.flows().query("is_edge and topic != source_topic")
    edges = edges.sort_values(["robust", "excess"], ascending=False)
    names = [f"{edge.topic} {edge.source_topic}" for edge in edges.itertuples()]
    assert re.findall(r'data-pair="(.*?)"', part(text, "lineage")) == names != []
    assert f"{edges['attention'].iloc[0]:.1%}" in part(text, "lineage")
    write_tables(Study(result), tmp_path)
    listed, written = citations_of(text), pd.read_csv(tmp_path / "citations.csv")
    for name, edge in zip(names, edges.itertuples(), strict=True):
        ids = result.edge_citations(None, edge.source_topic, None, edge.topic)[["citing", "cited"]]
        titles = [[listed["documents"][end][0] for end in pair] for pair in listed["edges"][name]]
        assert titles == ("Document " + ids.astype(str)).values.tolist()
        assert len(titles) == edge.num_citations
        own = written.query(f"topic == {edge.topic} and source_topic == {edge.source_topic}")
        assert own[["citing", "cited"]].values.tolist() == ids.values.tolist()


@pytest.mark.filterwarnings("ignore:The new documents have")
@pytest.mark.slow
def test_no_link_leads_to_a_topic_that_an_extension_left_empty(page):
    corpus = citing().corpus
    more = pt.Corpus.from_counts(
        corpus.counts[-40:], corpus.vocabulary, times=[2004] * 40, ids=range(9000, 9040)
    )
    text = page(citing().extend(more, new_topics=1).combine({"both": [0, 1]}))
    assert "#topic-3" not in part(text, "lineage") + part(text, "correlations")
    assert "attention of a new period started" in part(text, "methods")


def test_citations_give_a_lineage_without_dates_too(page):
    corpus = citing().corpus
    cited = corpus.citations.groupby("citing")["cited"].agg(list).reindex(corpus.ids)
    references = [own if isinstance(own, list) else [] for own in cited]
    undated = pt.Corpus.from_counts(
        corpus.counts, corpus.vocabulary, ids=corpus.ids, references=references
    )
    assert "data-pair" in part(page(pt.fit(pt.LDA(4), undated, method=SHORT, reruns=0)), "lineage")


def test_citations_that_do_not_fit_in_the_page_are_cut_evenly(page, monkeypatch):
    whole = citations_of(page(citing()))["edges"]
    monkeypatch.setattr(relations, "_MAX_DOCUMENTS", 20)
    cut = citations_of(page(citing()))
    assert len(cut["documents"]) == 20 and cut["edges"].keys() == whole.keys()
    assert sum(map(len, cut["edges"].values())) < sum(map(len, whole.values()))


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        ((-0.047, -0.094, 0.00007), "−4.7 (−9.4 to 0.0)"),
        ((0.0004, 0.0001, 0.00072), "+0.040 (+0.010 to +0.072)"),
        ((0.2, float("nan"), float("nan")), "+20.0 (no interval)"),
    ],
)
def test_an_estimate_and_its_interval_have_the_same_decimals(numbers, words):
    assert str(wording.amount(*numbers)) == words


def test_a_finding_quotes_the_means_of_its_curve_and_its_peak_keeps_its_words(page):
    result, text = awkward(), page(awkward())
    trend = result.trends().iloc[topic_of(result, "price")]
    shares = result.prevalence().query(f"topic == {trend.topic}").set_index("period")
    section = part(text, f"topic-{trend.topic}")
    for start, end in [(trend.early_start, trend.early_end), (trend.late_start, trend.late_end)]:
        own = shares.loc[start:end].dropna(subset="share")
        mean = own["share"] @ own["num_documents"] / own["num_documents"].sum()
        assert f"{mean:.1%} in {start[:4]}-{end[-4:]}" in section
    assert f'<tr data-period="{trend.peak}"><th>{trend.peak} (peak)' in section


def test_each_estimate_is_computed_once_for_all_that_a_command_writes(tmp_path, monkeypatch):
    names = "trends", "prevalence", "lifespans", "flows", "emerging", "effects", "diagnose"
    for name in names:
        method = getattr(pt.Fit, name)
        monkeypatch.setattr(pt.Fit, name, create_autospec(method, side_effect=method))
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    present(citing(), Folder(tmp_path, overwrite=False), Questions(effects="time"))
    assert [getattr(pt.Fit, name).call_count for name in names] == [1] * len(names)


@pytest.mark.parametrize("cluster", [None, False])
def test_everything_says_what_the_intervals_are_clustered_by(cluster, page):
    result, study = authors(), Study(authors(), Questions(cluster=cluster))
    text, said = page(result, cluster=cluster), "clustered by author"
    figures = pt.plot.trends(result, cluster=cluster, ax=Figure().add_subplot())
    places = part(text, "changes"), part(text, "methods-text"), summary(study), figures.get_xlabel()
    assert {said in " ".join(place.split()) for place in places} == {cluster is None}


@pytest.mark.slow
def test_groups_and_effects_are_those_of_the_fit(page, tmp_path):
    result, formula = venues(), "venue + time"
    text = page(result, by="venue", effects=formula)
    study = Study(result, Questions(by="venue", effects=formula))
    with pytest.warns(UserWarning, match="no value|missing"):
        effect = result.effects(formula).query("term == 'venue[T.b]'")["effect"].abs().max()
    means = result.doc_topics().groupby(result.corpus.metadata["venue"].fillna("(missing)")).mean()
    write_tables(study, tmp_path)
    written = pd.read_csv(tmp_path / "groups.csv").set_index(["group", "topic"])
    # Means by group undo the pull of the prior, which is slight in these texts.
    assert written["share"].unstack().to_numpy() == pytest.approx(means.to_numpy(), abs=1e-4)
    assert (written["lower"] < written["share"]).all() and (
        written["share"] < written["upper"]
    ).all()
    assert f"{means.loc['c', 0]:.1%}" in part(text, "groups") and "(missing)" in part(
        text, "groups"
    )
    moving = part(text, f"topic-{topic_of(result, 't0w0')}").split("By <bdi>")[1]
    assert "&nbsp;rose" in moving and "&nbsp;fell" in moving
    assert "b against a" in part(text, "effects") and f"{100 * effect:.1f} points" in text
    assert "80 documents" in part(text, "warnings") and "“venue + time”" in part(text, "methods")
    assert len(pd.read_csv(tmp_path / "effects.csv")) == 5 * 13
    assert len(pd.read_csv(tmp_path / "group_trends.csv")) == 6 * 13


def test_groups_need_no_dates(page):
    assert part(page(undated(), by="venue"), "groups").count("% to ") == 2 * 3


def test_methods_tell_the_source_the_values_and_every_step_after_the_fit(page):
    result = grown()
    text = page(result)
    methods, posterior = part(text, "methods-text", "</p>"), result._fitted
    for fact in (
        "200 passages of 100 documents",
        "The source was old.csv, new.csv (CSV",
        "passages of about 20 words, at the end of a sentence",
        "English stop words (1 more of our own) and words in fewer than 2 passages",
        "with 3 topics by Gibbs",
        "(“sea”: sail, ship)",
        "the covariates “venue” and on its membership in clusters of document vectors",
        f"(alpha, {posterior.prior.alpha.numpy()[:2, :3].mean():.3g} on average)",
        f"(eta, {posterior.hyperparameters.eta:.3g})",
        "the first 120 passages",
        "allowed 2 new topics, with new words, for their new themes; 1 stayed empty",
    ):
        assert fact in methods
    assert (
        "None" not in part(text, "methods") and "200 passages of 100" in text.split("</header")[0]
    )
    combined = page(result.combine({"old": [0, 1]}))
    assert "with 3 topics by" in combined and "combined 2 topics into “old”" in combined


@pytest.mark.slow
def test_methods_tell_of_a_window_and_of_topics_over_time(page):
    text = part(page(windowed()), "methods")
    assert "only to the 1 period before it" in text and "None" not in text
    result = pt.fit(
        pt.ToT(2, time_weight=0.25), awkward().corpus, method=pt.SVI(epochs=1), reruns=0
    )
    assert "raised to the power 0.25" in page(result)


def test_a_birth_is_shown_and_an_empty_topic_gets_no_words_or_documents(page, tmp_path):
    text = page(grown())
    assert re.findall(r"#topic-(\d)", part(text, "lifespans")) == ["3"]
    assert "born in 2002" in part(text, "topic-3") and "could not use it" in part(text, "topic-3")
    assert "No passage uses" in part(text, "topic-4") and "<li>" not in part(text, "topic-4")
    assert "nan" not in re.findall(r"[a-z]+", text.lower().split("<script")[0])
    write_tables(Study(grown()), tmp_path)
    assert list(pd.read_csv(tmp_path / "lifespans.csv").query("born")["topic"]) == [3]
    for name in ("top_words", "top_documents", "topic_quality"):
        assert set(pd.read_csv(tmp_path / f"{name}.csv")["topic"]) == {0, 1, 2, 3}


def test_confusability_lists_the_planted_change(page):
    assert "<td>2002</td>" in part(page(confused()), "confusability-changes")


@pytest.mark.slow
def test_a_hundred_topics_in_sixty_periods_can_be_mailed(page):
    assert len(page(monthly()).encode()) < 4.5e6


def test_a_bad_path_is_refused(tmp_path):
    with pytest.raises(ValueError, match="is a folder"):
        pt.report(awkward(), tmp_path)
    with pytest.raises(ValueError, match="no folder"):
        pt.report(awkward(), tmp_path / "missing" / "r.html")
    with pytest.raises(ValueError, match=r"name it r\.html"):
        pt.report(awkward(), tmp_path / "r.pdf")
    assert not list(tmp_path.iterdir())


def test_tables_hold_no_formula(tmp_path):
    write_tables(Study(confused()), tmp_path)
    assert len(pd.read_csv(tmp_path / "confusability.csv")) == 4 * 3 * 3
    result = awkward().with_metadata(awkward().corpus.metadata[["venue"]].add_prefix("="))
    write_tables(Study(result, Questions(by="=venue")), tmp_path)
    lines = [line for p in tmp_path.iterdir() for line in p.read_text("utf-8-sig").splitlines()]
    cells = {cell for row in csv.reader(lines) for cell in row}
    assert {"'=sum(a1)", "'=0", "'=venue", "机器学习"} <= cells
    assert not any(cell.startswith("=") for cell in cells)
    stability = pd.read_csv(tmp_path / "topics.csv", index_col="topic")["stability"]
    assert list(stability) == pytest.approx(list(awkward().stability()), rel=1e-5)
    written = pd.read_csv(tmp_path / "trends.csv")["change"]
    assert list(written) == pytest.approx(list(awkward().trends()["change"]), rel=1e-5)


def test_methods_claim_no_step_that_was_not_taken(page):
    texts = [["the", "oak"], ["and", "elm"], ["the", "ash"], []]
    corpus = pt.Corpus.from_texts(texts).select([True, True, False])
    text = page(pt.fit(pt.LDA(2), corpus, method=pt.Gibbs(warmup=4, draws=4, thin=1)))
    assert "They were chosen from a corpus of 3. The modelled text has 4 words" in text
    assert "No record was dropped" not in text


def test_a_report_takes_weights_even_if_they_empty_a_group(page):
    metadata = venues().corpus.metadata
    weights = (metadata["venue"] != "a") * (1.0 + np.arange(len(metadata)) % 3)
    result = venues().with_metadata(weights.rename("wt").to_frame())
    text = page(result, by="venue", weight="wt")
    assert "weighted by the sampling weight wt" in part(text, "methods")
    assert "<bdi>a</bdi>" not in part(text, "groups") and "<bdi>b</bdi>" in part(text, "groups")
