import csv
import json
import re
from dataclasses import dataclass

import pandas as pd
import pytest

import pyrotopics as pt
from pyrotopics.reporting.tables import write_tables
from tests.plot.fits import SCRIPT, awkward, citing, confused, monthly, own, topic_of, undated


@pytest.fixture
def page(tmp_path):
    return lambda result, **o: pt.report(result, tmp_path / "r.html", **o).read_text("utf-8")


def part(text, start, end="</section>"):
    return text.split(f'id="{start}"')[1].split(end)[0]


def test_changes_and_warnings_come_first(page):
    result, text = awkward(), page(awkward())
    rose, fell = topic_of(result, "price"), topic_of(result, "ship")
    assert re.findall(r"#topic-(\d)", part(text, "rising", 'id="falling"')) == [str(rose)]
    assert re.findall(r"#topic-(\d)", part(text, "falling")) == [str(fell)]
    assert f"{100 * result.trends()['change'][rose]:+.1f}" in part(text, "rising")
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
    assert text.count("<script") == text.count("</script") == 1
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
    assert "weak evidence" in part(text, "lineage")
    assert part(text, "lineage").count("100.0%") == 3 * (len(times) > 1)
    assert "3.3%" in part(text, "confusability") and "SVI understates" in text
    write_tables(own(times), tmp_path)
    assert len(pd.read_csv(tmp_path / "lineage.csv")) == 3 * (len(times) - 1)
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


def test_lineage_holds_the_fits_edges_and_their_first_citations(page):
    result = citing()
    graph = json.loads(part(page(result), "graph", "</script>")[1:])
    table = result.lineage().set_index(["source_period", "source_topic", "period", "topic"])
    assert len(graph["edges"]) >= 12
    for source, target, attention, _, _, count, examples in graph["edges"]:
        edge = [x for n in (source, target) for x in (graph["periods"][n // 4], n % 4)]
        assert attention == pytest.approx(table.loc[tuple(edge), "attention"], abs=1e-3)
        citations = result.edge_citations(*edge)
        assert count == len(citations)
        expected = [f"Document {name}" for name in citations[["citing", "cited"]].iloc[0]]
        assert [graph["titles"][place] for place in examples[0]] == expected


def test_confusability_lists_the_planted_change(page):
    assert "<td>2002</td>" in part(page(confused()), "confusability-changes")


@pytest.mark.slow
def test_a_hundred_topics_in_sixty_periods_can_be_mailed(page):
    assert len(page(monthly()).encode()) < 3e6


def test_a_bad_path_is_refused(tmp_path):
    with pytest.raises(ValueError, match="is a folder"):
        pt.report(awkward(), tmp_path)
    with pytest.raises(ValueError, match="no folder"):
        pt.report(awkward(), tmp_path / "missing" / "r.html")
    with pytest.raises(ValueError, match=r"name it r\.html"):
        pt.report(awkward(), tmp_path / "r.pdf")
    assert not list(tmp_path.iterdir())


def test_tables_hold_no_formula_and_none_of_an_earlier_fit(tmp_path):
    write_tables(confused(), tmp_path)
    assert len(pd.read_csv(tmp_path / "confusability.csv")) == 4 * 3 * 3
    write_tables(awkward(), tmp_path)
    assert not (tmp_path / "confusability.csv").exists()
    lines = [line for p in tmp_path.iterdir() for line in p.read_text("utf-8-sig").splitlines()]
    cells = {cell for row in csv.reader(lines) for cell in row}
    assert {"'=sum(a1)", "'=0", "机器学习"} <= cells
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
