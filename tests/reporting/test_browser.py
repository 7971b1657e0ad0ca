"""The report in the system's Chromium."""

import re
import shutil
from dataclasses import replace

import pyarrow as pa
import pytest
from playwright.sync_api import expect, sync_playwright

import pyrotopics as pt
from tests.plot.fits import SCRIPT, awkward, citing, confused, topic_of, undated, venues
from tests.reporting.fits import grown, windowed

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
        "request", lambda r: r.url.startswith((path.as_uri(), "data:")) or problems.append(r.url)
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


def expect_place(page, topic, period):
    """The address and the page agree."""
    explorer = page.locator(f"#topic-{topic} .explorer")
    expect(explorer.locator("option:checked")).to_have_text(period)
    expect(explorer.locator(".self")).to_be_in_viewport()
    assert page.evaluate("location.hash") == f"#topic-{topic}/{period}"
    return explorer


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
    page.get_by_role("button", name="Change").click()
    assert listed(page) == falling_first[::-1]
    page.get_by_role("button", name="Change").click()
    assert listed(page) == falling_first

    page.locator("#falling .mover").click()
    section = page.locator(f"#topic-{topic_of(result, 'ship')}")
    expect(section.locator("h2")).to_be_in_viewport()
    expect(section.locator(".documents b").first).to_have_text(SCRIPT)
    page.reload()
    assert listed(page) == falling_first != [0, 1, 2]


def test_the_methods_and_a_link_can_be_copied(visit):
    page = visit(citing(), "#topic-1/2002")
    for name, text in [
        ("Copy link", page.evaluate("location.href")),
        ("Copy this paragraph", page.locator("#methods-text").inner_text()),
    ]:
        page.locator("#topic-1, #methods").get_by_role("button", name=name).click()
        expect(page.get_by_role("button", name="Copied").last).to_be_visible()
        page.fill("#search", "")
        page.keyboard.press("ControlOrMeta+v")
        expect(page.locator("#search")).to_have_value(text)


def test_lineage_can_be_followed_to_all_of_its_citations(visit):
    corpus = citing().corpus
    dois = {"doi": pa.array([f"https://doi.org/10.1234/{name}" for name in corpus.ids])}
    page = visit(citing()._with(corpus=replace(corpus, strings=corpus.strings | dois)))
    page.locator("#topic-0 select").select_option(label="2003")
    source = expect_place(page, 0, "2003").locator(".source .node").first
    topic, period = re.match(r"Topic (\d+), (\d{4})", source.locator("a").inner_text()).groups()
    citations = citing().edge_citations(period, int(topic), "2003", 0)
    source.locator("summary").click()
    expect(source.locator("li")).to_have_count(len(citations))
    cited = citations["cited"].iloc[-1]
    assert len(citations) > 3
    expect(source.locator("li").last).to_contain_text(
        f"Cited: Document {cited} ({period}) doi:10.1234/{cited}"
    )
    source.locator("a").first.click()
    expect(expect_place(page, topic, period).locator(".target")).to_contain_text("Topic 0, 2003")


def test_the_address_and_the_page_agree(visit):
    page = visit(citing(), "#topic-2/2000")
    expect_place(page, 2, "2000")
    page.locator("#topic-2 select").select_option(label="2003")
    expect_place(page, 2, "2003")
    page.evaluate("history.back()")
    expect_place(page, 2, "2000")
    page.locator("#topic-table a").nth(2).click()
    expect(page.locator("#topic-2 h2")).to_be_in_viewport()
    shown = page.locator("#topic-2 option:checked").inner_text()
    page.reload()
    expect(page.locator("#topic-2 option:checked")).to_have_text(shown)

    page.evaluate("location.hash = '#topic-2/19%'")
    expect(page.locator(".notice")).to_contain_text("no period “19%”")
    expect_place(page, 2, shown)
    page.evaluate("location.hash = '#topic-22'")
    expect(page.get_by_text("There is no topic 22.")).to_be_in_viewport()


def test_the_focus_follows_the_keyboard(visit):
    page = visit(citing(), "#topic-0/2002")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(expect_place(page, 0, "2003").locator("select")).to_be_focused()
    link = page.locator("#topic-0 .source a:not([href^='#topic-0'])").first
    topic, period = link.get_attribute("href").removeprefix("#topic-").split("/")
    link.evaluate("link => link.closest('details')?.setAttribute('open', '')")
    link.press("Enter")
    expect(expect_place(page, topic, period).locator(".self")).to_be_focused()


def test_a_lineage_tells_what_it_hides_and_why_a_side_is_empty(visit):
    page = visit(windowed())
    for period, side, reason in [
        ("2000", "source", "This is the first period"),
        ("2003", "target", "This is the last period"),
        ("2003", "source", "No document lies within the 1 period before it"),
        ("2001", "target", "No document lies within the 1 period after it"),
    ]:
        page.locator("#topic-0 select").select_option(label=period)
        expect(page.locator(f"#topic-0 .{side}")).to_contain_text(reason)
    side = visit(citing(), "?again#topic-0/2003").locator("#topic-0 .source")
    expect(side).to_contain_text(f"Not shown: {12 - side.locator('.node').count()} other links")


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


def test_on_a_phone_a_touch_gives_values_and_the_place_in_a_lineage_stays_in_view(visit):
    page = visit(citing())
    page.set_viewport_size(PHONE)
    shares = citing().prevalence().query("topic == 0")
    for row, x in [(shares.iloc[0], 10), (shares.iloc[-1], 260)]:
        page.locator("#topic-0 .plot").click(position={"x": x, "y": 50})
        expect(page.locator("#topic-0 .readout")).to_contain_text(f"{row.period}: {row.share:.1%}")
    page.locator("#topic-0 .target .caption").last.scroll_into_view_if_needed()
    expect(page.locator("#topic-0 .self select")).to_be_in_viewport()
