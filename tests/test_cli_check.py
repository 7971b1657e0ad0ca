"""`check`, and the folder of results as a replication package."""

import hashlib
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from pyrotopics.cli import main
from pyrotopics.reporting import figures
from tests.plot.fits import undated

QUICK = ["--topics", "3", "--warmup", "20", "--draws", "20", "--thin", "1", "--reruns", "4"]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    corpus = pt.datasets.simulate(3, 4, 40, 45, 30, trends={0: 0.4, 1: -0.4})[0]
    words = np.array(corpus.vocabulary)
    texts = [" ".join(words.repeat(row)) for row in corpus.counts.toarray()]
    frame = pd.DataFrame({"text": texts, "year": corpus.times, "party": ["<b>", "c"] * 80})
    frame.to_csv(folder / "texts.csv", index=False)
    asked = ["--by", "party", "--effects", "party + time", "--title", "My title"]
    assert main(["fit", str(folder / "texts.csv"), *QUICK, *asked, f"--out={folder / 'out'}"]) == 0
    return folder


@pytest.fixture
def out(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fitted, tmp_path / "copy"))
    return Path("out")


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "rendered", lambda *_: b"")


def test_check_adds_to_the_report_and_loses_nothing(out, capsys):
    (out / "tables" / "topics.csv").write_text("edited by hand")
    fit = (out / "fit.zip").read_bytes()
    assert main(["check", "out"]) == 0
    assert "fell, robust. It holds in" in capsys.readouterr().out
    page = (out / "report.html").read_text()
    for part in (
        "My title",
        'id="groups"',
        'id="effects"',
        "we made 7 other fits (seed 1; 2 topics",
    ):
        assert part in page
    assert page.count('src="data:image/png') == 3 and "of 7 other fits." in page
    table = pd.read_csv(out / "tables" / "robustness.csv")
    assert len(table) == 3 * 8 and len(pd.read_csv(out / "tables" / "robustness_effects.csv")) == 48
    assert (out / "tables" / "topics.csv").read_text() == "edited by hand"
    assert (out / "fit.zip").read_bytes() == fit
    record = json.loads((out / "replication.json").read_text())
    assert record["commands"][1:] == ["pyrotopics check out"] and len(record["other_fits"]) == 8


def test_the_recorded_command_gives_the_same_tables_and_names_no_folder(out, fitted, no_figures):
    record = json.loads((out / "replication.json").read_text())
    assert record["sha256"] == hashlib.sha256(Path("texts.csv").read_bytes()).hexdigest()
    assert record["versions_of_the_fit"]["pyrotopics"] == pt.__version__
    page = (out / "report.html").read_text()
    assert fitted.name not in str(record) + page and record["sha256"] in page
    errors = pt.load(out / "fit.zip").convergence()["relative_error"]
    assert "on the CPU" in page and f"at the median, and at most {errors.max():.0%}." in page
    first = out.rename("first")
    assert main(shlex.split(record["commands"][0])[1:]) == 0
    assert (out / "tables/trends.csv").read_bytes() == (first / "tables/trends.csv").read_bytes()


@pytest.mark.parametrize("name", ["trends", "prevalence", "topics"])
def test_a_pdf_is_a_column_wide_and_has_real_fonts(fitted, name):
    pdf = (fitted / "out" / f"{name}.pdf").read_bytes()
    assert float(re.search(rb"MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(3.4 * 72)
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_a_report_with_other_or_unknown_options_is_not_replaced(out, capsys):
    assert main(["check", "out", "--weight", "tokens"]) == 1
    assert "another --weight" in capsys.readouterr().err
    (out / "replication.json").write_text("{}")
    assert (
        main(["check", "out"]) == 1 and "is not as pyrotopics wrote it" in capsys.readouterr().err
    )
    (out / "replication.json").unlink()
    assert main(["check", "out"]) == 1 and "was written with --by" in capsys.readouterr().err


def test_a_lone_fit_without_dates_gets_all_results(out, no_figures, capsys):
    undated().save("mine.fit")
    assert main(["check", "mine.fit", "--out", "new"]) == 0
    assert "of 3 topics are found in all" in capsys.readouterr().out
    assert Path("new/fit.zip").exists() and Path("new/tables/robustness.csv").exists()


def test_a_report_from_python_takes_other_fits(out, no_figures):
    result = pt.load(out / "fit.zip")
    other = pt.fit(pt.LDA(3), result.corpus, method=pt.Gibbs(warmup=9, draws=9, thin=1), reruns=2)
    page = pt.report(result, "r.html", refits={"mine": result, "<i>LDA": other}).read_text()
    assert "It holds in 1 of 1 other fit." in page and "<i>LDA" not in page
