"""The report in the system's Chromium."""

import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageColor
from playwright.sync_api import expect, sync_playwright

import pyrotopics as pt
from pyrotopics.reporting import figures
from pyrotopics.reporting.tables import write_tables
from pyrotopics.study import Questions, Study
from tests.plot.fits import SCRIPT, awkward, citing, confused, topic_of, undated, venues
from tests.reporting.fits import authors, grown, mixed

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 640}
# The words of ordinary length that are drawn on more than one line.
BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const [range, broken] = [document.createRange(), []];
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/[A-Za-z]{2,20}/g)) {
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      const tops = [...range.getClientRects()].filter((box) => box.width).map((box) => box.top);
      if (new Set(tops).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@pytest.fixture(scope="module")
def browser():
    found = list(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    if not found:
        pytest.fail("No Chromium is on PATH. Install it, as with `apt-get install chromium`.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found[0], args=["--disable-gpu"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report, and afterwards requires no error, dialog or request for anything else."""
    page, problems, path = browser.new_page(), [], tmp_path / "report.html"
    page.set_default_timeout(10_000)
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda r: r.url.startswith((path.as_uri(), "data:", "blob:")) or problems.append(r.url),
    )

    def open_report(result, place="", **options):
        page.goto(pt.report(result, path, **options).as_uri() + place)
        return page

    yield open_report
    page.close()
    assert problems == []


def listed(page):
    rows = page.locator("#topic-table tbody tr:visible")
    return rows.evaluate_all("rows => rows.map((row) => +row.dataset.topic)")


def test_search_finds_a_topic_or_says_that_there_is_none(visit):
    page = visit(
        awkward().with_labels({2: "Zoë's tariff on machine_learning, or policies 自然语言"})
    )
    for query in ("ZOE", "tariffs", "Topic 2", "#2", '"tariff"', "machine-learning", "policy"):
        page.fill("#search", query)
        assert listed(page) == [2], query
    page.fill("#search", "quantum-machines")
    assert listed(page) == [2]
    expect(page.locator("#matches")).to_contain_text("These have a part of it")
    page.fill("#search", "语言")
    assert listed(page) == [2]
    for query, message in [("ariff", "No topic has “ariff”"), ("topic 22", "no topic 22")]:
        page.fill("#search", query)
        assert listed(page) == []
        expect(page.locator("#matches")).to_contain_text(message)


def test_the_order_survives_a_link_and_a_reload(visit):
    result, page = awkward(), visit(awkward())
    falling_first = result.trends().sort_values("change")["topic"].tolist()
    page.get_by_role("button", name="Straight line").click()
    assert listed(page) == falling_first[::-1]
    page.get_by_role("button", name="Straight line").click()
    assert listed(page) == falling_first

    page.locator("#falling .mover").click()
    section = page.locator(f"#topic-{topic_of(result, 'ship')}")
    expect(section.locator("h2")).to_be_in_viewport()
    expect(section.locator(".documents b").first).to_have_text(SCRIPT)
    page.reload()
    assert listed(page) == falling_first != [0, 1, 2]


def test_a_search_hides_the_other_topics_until_a_link_leads_to_one(visit):
    page = visit(awkward())
    hit, other = topic_of(awkward(), "ship"), topic_of(awkward(), "price")
    page.fill("#search", f"topic {hit}")
    assert listed(page) == [hit]
    expect(page.locator("section.topic:visible")).to_have_id(f"topic-{hit}")
    page.locator("#rising .mover").click()
    expect(page.locator(f"#topic-{other} h2")).to_be_in_viewport()
    assert listed(page) == [0, 1, 2]


def test_a_copied_link_has_no_path_and_leads_a_colleague_to_its_topic_and_period(visit):
    page = visit(awkward(), "#topic-1/1406")
    expect(page.locator("#topic-1 .readout")).to_contain_text("1405-1409")
    page.locator("#topic-1").get_by_role("button", name="Copy link").click()
    expect(page.locator(".notice code")).to_have_text(
        re.compile(r"^report.html\?report=\w{6}#topic-1/1405-1409$")
    )
    page.goto(page.url.split("#")[0])
    page.focus("#search")
    page.keyboard.press("ControlOrMeta+v")
    expect(page.locator("#topic-1 .chosen")).to_be_in_viewport()
    expect(page.locator("#topic-1 select")).to_have_value("1405-1409")

    page.get_by_role("button", name="Copy this paragraph").click()
    expect(page.get_by_role("button", name="Copied").last).to_be_visible()
    page.focus("#search")
    page.keyboard.press("ControlOrMeta+v")
    expect(page.locator("#search")).to_have_value(page.locator("#methods-text").inner_text())


def test_a_pasted_link_may_stand_in_a_sentence_but_not_come_from_another_report(visit):
    page = visit(awkward())
    own = page.locator("body").get_attribute("data-report")
    for topic, link in enumerate(
        [
            f"See report.html?report={own}#topic-0.",
            "(file:///a/report.html?sort=-change&q=war#topic-1/1406),",
            f"https://example.org/study/?report={own}#topic-2",
        ]
    ):
        page.fill("#search", link)
        expect(page.locator(f"#topic-{topic} h2")).to_be_in_viewport()
        assert not page.locator(".notice").count()
    page.fill("#search", "report.html?report=000000#topic-1")
    expect(page.locator(".notice")).to_contain_text("from another report")
    assert page.evaluate("location.hash") == "#topic-2"
    page = visit(citing(), f"?report={own}#topic-1")
    expect(page.get_by_text("from another report")).to_be_in_viewport()


def test_back_returns_to_the_place_that_was_being_read(visit):
    page = visit(citing(), "#topic-1")
    link = page.locator("#topic-1 .node a").first
    link.evaluate("link => link.scrollIntoView({block: 'center', behavior: 'instant'})")
    place = page.evaluate("scrollY")
    link.click()
    page.wait_for_function(f"scrollY !== {place}")
    page.go_back()
    page.wait_for_function(f"scrollY === {place}")
    page.wait_for_timeout(400)
    assert page.evaluate("scrollY") == place


@pytest.mark.parametrize(("reruns", "clear"), [(None, "robust"), (0, "not robust")])
def test_a_standing_finds_only_the_topics_that_have_it(visit, reruns, clear):
    page, trends = visit(mixed(reruns)), mixed(reruns).trends()
    standings = pd.Series(map(standing, trends["course"], trends["course_robust"]))
    assert {clear, "unclear"} <= set(standings)
    for query in ("robust", "Not robust", "unclear"):
        page.fill("#search", query)
        assert listed(page) == standings.index[standings == query.lower()].tolist()
    page.fill("#search", "rose robust")
    assert (
        listed(page) == trends.query("course_robust and course.str.contains('rose')").index.tolist()
    )


def test_the_address_and_the_page_agree(visit):
    page = visit(citing(), "#topic-2/2000")
    page.locator("#topic-2 select").select_option("2002")
    page.locator("#topic-2 .plot").press("ArrowRight")
    assert page.evaluate("location.hash") == "#topic-2/2003"
    page.reload()
    expect(page.locator("#topic-2 select")).to_have_value("2003")
    page.evaluate("location.hash = '#topic-2/19%'")
    expect(page.locator(".notice")).to_contain_text("no period “19%”")
    page.evaluate("location.hash = '#topic-22'")
    expect(page.get_by_text("There is no topic 22.")).to_be_in_viewport()


def test_a_flow_can_be_followed_to_all_of_its_citations(visit):
    corpus = citing().corpus
    dois = {"doi": pa.array([f"10.1234/{name}" for name in corpus.ids])}
    page = visit(citing()._with(corpus=replace(corpus, strings=corpus.strings | dois)))
    topic, source = page.locator("#lineage [data-pair]").first.get_attribute("data-pair").split()
    details = page.locator(f"#topic-{topic} [data-edge='{topic} {source}']")
    details.locator("summary").click()
    for period in (None, "2002"):
        page.locator(f"#topic-{topic} select").select_option(period or "")
        citations = citing().edge_citations(None, int(source), period, int(topic))
        expect(details.locator("li")).to_have_count(len(citations))
        last = citations.iloc[-1]
        expect(details.locator("li").last).to_contain_text(
            f"Cited: Document {last.cited} ({last.cited_period}) doi:10.1234/{last.cited}"
        )


def test_a_topic_can_be_taken_away_as_png_svg_and_csv(visit):
    result = awkward().with_labels({0: "<b>Tom & Jerry"})
    page, files = visit(result), {}
    for kind in ("PNG", "SVG", "CSV"):
        with page.expect_download() as download:
            page.locator("#topic-0").get_by_role("button", name=kind).click()
        files[kind] = download.value.path()
    expected = result.prevalence().query("topic == 0").dropna(subset="share")
    assert list(pd.read_csv(files["CSV"])["share"]) == pytest.approx(
        list(expected["share"]), abs=1e-6
    )
    assert list(pd.read_csv(files["CSV"])["lower"]) == pytest.approx(
        list(expected["rerun_lower"].fillna(expected["lower"])), abs=1e-6
    )
    assert "e-1" not in files["CSV"].read_text()
    picture = ElementTree.parse(files["SVG"]).getroot()
    assert "Topic 0: <b>Tom & Jerry" in picture.itertext()
    heights = [float(dot.get("cy")) for dot in picture.iterfind(".//{*}circle")]
    assert np.corrcoef(heights, expected["share"])[0, 1] == pytest.approx(-1, abs=1e-4)
    pixels = np.array(Image.open(files["PNG"]).convert("RGB"))
    assert (pixels == ImageColor.getrgb(pt.plot.topic_color(0))).all(-1).sum() > 1000
    assert (pixels.max(-1) < 60).mean() < 0.02

    pasted = page.locator("#topic-0 .plot").inner_html()  # without the page's styles
    page.set_content(pasted)
    expect(page.locator(".line")).to_have_css("fill", "none")
    expect(page.locator(".line")).to_have_css("stroke", "rgb(0, 114, 178)")


def test_a_printed_page_folds_no_finding_away(visit):
    page = visit(mixed())
    movers, number = page.locator(".mover"), (mixed().trends()["course"] != "unclear").sum()
    shown = "movers => movers.filter((mover) => mover.checkVisibility()).length"
    assert movers.evaluate_all(shown) < number
    page.emulate_media(media="print")
    assert movers.evaluate_all(shown) == number


def standing(verdict, is_robust):
    return "robust" if is_robust else "unclear" if verdict == "unclear" else "not robust"


def tags(page, selector):
    return page.locator(f"{selector} .tag").all_text_contents()


def drawn(ax):
    """The verdict of each topic's marker in a forest plot."""
    topics = [int(label.get_text().split(":")[0]) for label in ax.get_yticklabels()]
    fills = [(line.get_markerfacecolor(), line.get_fillstyle()) for line in ax.lines[: len(topics)]]
    words = [
        "unclear" if face == "white" else "robust" if part == "full" else "not robust"
        for face, part in fills
    ]
    return dict(zip(topics, words, strict=True))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("fit", [mixed, venues, authors, confused, citing, undated])
def test_each_claim_has_one_verdict_in_the_page_the_tables_and_the_figures(visit, fit, tmp_path):
    result = fit()
    asked = {"by": "venue", "effects": "venue"} if "venue" in result.corpus.metadata else {}
    page, study = visit(result, **asked), Study(result, Questions(**asked))
    write_tables(study, tmp_path)
    tables = {path.stem: pd.read_csv(path) for path in tmp_path.glob("*.csv")}
    assert ("trends" in tables) == (fit is not undated) == page.locator("#changes").count()
    if "trends" in tables:
        figure = figures._trends(study, False)
        check_trends(page, tables, figure.axes[0])
    if asked:
        check_groups_and_effects(page, tables, result)
    for name, place, other in [
        ("flows", "#lineage", "source_topic"),
        ("correlations", "#together", "other_topic"),
    ]:
        table = (
            tables[name].query(f"verdict == 'higher' and topic != {other}")
            if name in tables
            else []
        )
        rows = [r for r in pd.DataFrame(table).to_dict("records") if r.get("is_edge", True)]
        assert page.locator(f"{place} [data-pair]").count() == len(rows)
        for row in rows:
            own = tags(page, f"{place} [data-pair='{row['topic']} {row[other]}']")
            assert own == [standing("higher", row["robust"])]
    if fit is confused:
        changes = result.confusability_changes()
        assert page.locator("#confusability-changes tbody tr").count() == len(changes) > 0
        assert len(
            pt.plot.confusability(result, ax=Figure().add_subplot()).lines[0].get_xdata()
        ) == len(changes)
    if fit is mixed:
        assert set(tags(page, "#topic-table")) == {"robust", "not robust", "unclear"}
    if not result.settings["reruns"]:
        assert not page.locator(".tag.robust").count()


def check_trends(page, tables, ax):
    markers = drawn(ax)
    remarks = dict(zip(markers, [text.get_text() for text in ax.texts[1:]], strict=True))
    for row in tables["trends"].itertuples():
        course, line = standing(row.course, row.course_robust), standing(row.verdict, row.robust)
        own, section = f"[data-topic='{row.topic}']", f"#topic-{row.topic}"
        assert tags(page, f"#topic-table {own}") == [course, line]
        assert tags(page, f"{section} :is(p.course, .change)") == [course, line]
        lead = "#not-robust" if course == "not robust" else ":is(#rising, #falling, #turning)"
        assert tags(page, f"{lead} {own}") == ([] if course == "unclear" else [course])
        assert markers[row.topic] == course
        assert remarks[row.topic].split(":")[0] in (f"{row.course}, {course}", course)
        readout = page.locator(f"{section} .readout b").text_content().split(": ")
        assert f"peak {readout[1]} in {readout[0]}" in page.locator(section).text_content()
    for row in tables["last_change"].query("verdict != 'unclear'").itertuples():
        own = tags(page, f"#last-change [data-topic='{row.topic}']")
        assert own == [standing(row.verdict, row.robust)]


def check_groups_and_effects(page, tables, result):
    for term, rows in tables["effects"].groupby("term"):
        markers = drawn(pt.plot.effects(result, "venue", term, ax=Figure().add_subplot()))
        for row in rows.itertuples():
            own = tags(page, f"[data-term='{term}'] [data-topic='{row.topic}']")
            assert own == [standing(row.verdict, row.robust)] == [markers[row.topic]]
    for row in tables.get("group_trends", pd.DataFrame()).itertuples():
        line = page.locator(f"#topic-{row.topic} .groups tr:has(bdi:text-is('{row.venue}'))")
        assert line.locator(".verdict .tag").text_content() == standing(
            row.course, row.course_robust
        )
    gaps = tables["groups"].query("verdict != 'unclear'")
    assert sorted(tags(page, "#groups")) == sorted(map(standing, gaps["verdict"], gaps["robust"]))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("fit", [awkward, undated, confused, citing, grown, venues])
def test_the_page_fits_a_phone_and_hides_no_value(visit, fit):
    has_venue = "venue" in fit().corpus.metadata
    page = visit(fit(), **{"by": "venue", "effects": "venue"} if has_venue else {})
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate(BROKEN_WORDS) == []
    cells = page.locator("section > table > tbody td:not(:empty)")
    assert cells.evaluate_all("cells => cells.length && cells.every((c) => c.checkVisibility())")


def test_on_a_phone_a_touch_gives_values(visit):
    page = visit(citing())
    page.set_viewport_size(PHONE)
    shares = citing().prevalence().query("topic == 0")
    for row, x in [(shares.iloc[0], 10), (shares.iloc[-1], 260)]:
        page.locator("#topic-0 .plot").click(position={"x": x, "y": 50})
        expect(page.locator("#topic-0 .readout")).to_contain_text(f"{row.period}: {row.share:.1%}")
