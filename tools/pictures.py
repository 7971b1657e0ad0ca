"""Redraw the pictures in docs/images: `python tools/pictures.py`. It needs Chromium on PATH."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import pyrotopics as pt
from pyrotopics.cli import main

IMAGES = Path(__file__).parent.parent / "docs" / "images"


def photograph(page_file, picture):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 760})
        page.goto(page_file.as_uri())
        page.screenshot(path=picture)


def redraw(demo):
    """From the folder that `pyrotopics demo` wrote."""
    shutil.copyfile(demo / "demo-prevalence.png", IMAGES / "demo.png")
    photograph(demo / "demo-report.html", IMAGES / "report.png")
    result = pt.load(demo / "demo-fit.zip")
    money = int(result.topic_word()[0].sel(word="gold").argmax("topic"))
    plots = {
        "top_words": pt.plot.top_words(result, money),
        "lineage": pt.plot.lineage(result, money),
        "correlations": pt.plot.correlations(result),
    }
    for name, ax in plots.items():
        ax.figure.savefig(IMAGES / f"{name}.png", dpi=110)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if status := main(["demo", "--out", folder]):
            raise SystemExit(status)
        redraw(Path(folder))
