"""`report` and `extend`, and what no command may lose."""

import errno
import io
import os
import re
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import pyrotopics as pt
from pyrotopics.cli import main
from pyrotopics.cli.folder import Folder
from pyrotopics.messages import quoted
from pyrotopics.reporting import figures
from tests.plot.fits import SHORT, undated
from tests.reporting.fits import THEMES, grown, papers


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    undated().save("saved.zip")


@pytest.fixture
def no_figures(monkeypatch):
    """They take most of a command's time."""
    monkeypatch.setattr(figures, "write_figures", lambda *_: None)


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def report(*options, fit="saved.zip"):
    return main(["report", fit, "--out", "out", *options])


def disk_full(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_an_edited_table_of_topics_gives_the_labels(no_figures):
    undated().with_labels({2: "=x"}).save("saved.zip")
    assert report("--by", "venue") == 0
    table = pd.read_csv("out/tables/topics.csv")
    table.loc[1, "label"] = "Mine; all mine"
    table.to_csv("labels.csv", sep=";", index=False)
    Path("out/tables/topics.csv").chmod(0o600)
    Path("out/tables/notes.txt").write_text("mine")
    assert report("--labels", "labels.csv", fit="out") == 1
    assert report("--labels", "labels.csv", "--overwrite", fit="out") == 0
    assert pt.load("out/fit.zip").labels == [undated().labels[0], "Mine; all mine", "=x"]
    assert "Mine; all mine" in Path("out/report.html").read_text("utf-8")
    assert os.name == "nt" or Path("out/tables/topics.csv").stat().st_mode & 0o777 == 0o600
    assert Path("out/tables/notes.txt").exists() and not Path("out/tables/groups.csv").exists()
    assert {path.name for path in Path("out").iterdir()} == {
        "fit.zip",
        "replication.json",
        "report.html",
        "tables",
    }


def test_a_column_weighs_the_documents(no_figures, capsys):
    result = earlier()[1]
    texts = result.corpus.metadata["parent"].unique()
    weights = pd.DataFrame({"wt": 1.0 + 9 * (texts % 3 == 0)}, pd.Index(texts, name="id"))
    (result := result.with_metadata(weights)).save("saved.zip")
    assert report("--weight", "nope") == 1 and "nope" in capsys.readouterr().err
    assert report("--weight", "wt") == 0
    shares = pd.read_csv("out/tables/prevalence.csv")["share"].tolist()
    assert shares == pytest.approx(result.prevalence(weight="wt")["share"].tolist(), abs=1e-4)
    assert shares != pytest.approx(result.prevalence()["share"].tolist(), abs=1e-2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dsntm", "cutm"])
def test_a_fit_of_format_1_is_reported(name, no_figures):
    assert report("--by", "venue", fit=str(Path(__file__).parent / f"formats/v1/{name}.fit")) == 0
    assert "=None" not in Path("out/report.html").read_text("utf-8")


@pytest.mark.slow
def test_a_fit_with_an_empty_topic_gets_every_file(capsys):
    grown().save("saved.zip")
    assert report() == 0
    assert len(list(Path("out").iterdir())) == 10 and "could not use it" in capsys.readouterr().out


@pytest.mark.parametrize("overwrite", [pytest.param([], marks=pytest.mark.slow), ["--overwrite"]])
def test_of_two_commands_at_once_the_later_keeps_its_results_apart(overwrite, monkeypatch, capsys):
    def meanwhile(*_):
        monkeypatch.setattr(figures, "write_figures", lambda *_: None)
        assert report("--title", "First") == 0

    monkeypatch.setattr(figures, "write_figures", meanwhile)
    assert report("--title", "Second", *overwrite) == 1
    kept = re.search(r"Another command.*\n.* are in (.*)\.", capsys.readouterr().err)[1]
    assert "<h1>First" in Path("out/report.html").read_text("utf-8")
    assert "<h1>Second" in Path(kept, "report.html").read_text("utf-8")
    assert pt.load(Path(kept, "fit.zip")).labels == undated().labels


def test_a_failed_write_names_its_file_and_loses_neither_fit(monkeypatch, capsys):
    monkeypatch.setattr(Figure, "savefig", disk_full)
    assert report() == 1
    assert re.search(r"No space.*topics\.png\n.*report out/fit\.zip", capsys.readouterr().err)
    assert list(before := contents()) == [Path("out/fit.zip")]
    Path("labels.csv").write_text("0,new")
    assert report("--overwrite", "--labels", "labels.csv") == 1
    kept = re.search(r"pyrotopics report (.*)`", capsys.readouterr().err)[1]
    assert pt.load(kept).labels[0] == "new" and before.items() < contents().items()


def test_a_fit_that_cannot_be_saved_in_its_folder_is_saved_elsewhere(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Folder, "new_draft", disk_full)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert report() == 1
    kept = re.search(r"pyrotopics report (.*)`", capsys.readouterr().err)[1]
    assert pt.load(kept).labels == undated().labels


class Failing(io.StringIO):
    def __init__(self, number):
        super().__init__()
        self.number = number

    def write(self, text):
        raise OSError(self.number, os.strerror(self.number))


@pytest.mark.parametrize(("number", "status"), [(errno.EPIPE, 0), (errno.ENOSPC, 1)])
def test_results_are_written_when_nothing_can_be_printed(number, status, no_figures, monkeypatch):
    monkeypatch.setattr(sys, "stdout", Failing(number))
    monkeypatch.setattr(sys, "stderr", Failing(number))
    assert report() == status
    assert {path.name for path in Path("out").iterdir()} == {
        "fit.zip",
        "replication.json",
        "report.html",
        "tables",
    }


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS])
def test_results_are_written_without_locks_or_permissions(number, monkeypatch):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    monkeypatch.setattr(shutil, "copymode", refuse)
    for content in (b"first", b"second"):
        folder = Folder("out", overwrite=True)
        ((draft := folder.new_draft()) / "fit.zip").write_bytes(content)
        folder.take(draft)
        assert contents() == {Path("out/fit.zip"): content}


def test_an_unwritable_folder_is_tried_once(monkeypatch):
    attempts = []

    def refuse(path, *_, **__):
        attempts.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patched, pytest.raises(ValueError, match="Cannot write in"):
        patched.setattr(os, "open", refuse)
        Folder("out", overwrite=False)
    assert len(attempts) == 1


def test_on_windows_no_draft_is_private_and_advice_has_double_quotes(monkeypatch):
    Path("out").mkdir()
    Path("out/fit.zip").touch()
    folder = Folder("out", overwrite=True)
    monkeypatch.setattr(sys, "platform", "win32")
    assert folder.new_draft().stat().st_mode == Path("out").stat().st_mode
    words = ["C:\\a\\fit.zip", "C:\\my files\\", "a&b", 'C(x, "y")']
    assert " ".join(map(quoted, words)) == r'C:\a\fit.zip "C:\my files\\" "a&b" "C(x, ""y"")"'


def test_an_error_while_results_are_replaced_undoes_it(monkeypatch):
    Path("out").mkdir()
    for name in ("report.html", "fit.zip"):
        Path("out", name).write_text("old")
    folder, move = Folder("out", overwrite=True), shutil.move
    draft = folder.new_draft()
    for name in ("report.html", "fit.zip"):
        (draft / name).write_text("new")
    before = contents()
    monkeypatch.setattr(
        shutil, "move", lambda a, b: disk_full() if a == draft / "fit.zip" else move(a, b)
    )
    with pytest.raises(OSError, match="No space"):
        folder.take(draft)
    assert contents() == before


@cache
def earlier():
    """A fit without ids, whose columns and text options are not the usual ones."""
    old = papers([2000, 2001], list(THEMES)[:3], 30).rename(columns={"year": "when"})
    old = old.drop(columns="id").assign(title="noise", text=old["text"] + " paper")
    options = {"phrases": ["ship sail"], "extra_stop_words": ["paper"], "passage_words": 20}
    corpus = pt.Corpus.from_frame(old, text="text", time="when", **options)
    return old, pt.fit(pt.UTM(3), corpus, method=SHORT, reruns=0)


@pytest.mark.parametrize("is_large", [pytest.param(False, marks=pytest.mark.slow), True])
def test_new_files_are_read_as_the_old_and_keep_their_words(is_large, no_figures, monkeypatch):
    if is_large:  # then the texts are not kept, and cannot be counted again
        monkeypatch.setattr("pyrotopics.corpus.building.held.MAX_KEPT_CHARACTERS", 0)
    result = earlier()[1]
    result.save("saved.zip")
    new = papers([2002], ["sea", "sea", "space"], 300).rename(columns={"year": "when"})
    new = new.drop(columns="id").assign(title="wheat", text=new["text"] + " paper")
    new.loc[0, "text"] += " jury"
    new.to_csv("new.csv", index=False)
    assert main(["extend", "saved.zip", "new.csv", "--new-topics", "1", "--out", "out"]) == 0
    both, size = pt.load("out/fit.zip"), len(result.corpus)
    counts = pd.Series(both.corpus.counts[size:].sum(0).A1, both.corpus.vocabulary)
    assert counts["jury"] == 1 and counts["wheat"] == 0 and "paper" not in counts
    assert counts["mast"] == new["text"].str.count("mast").sum() and counts["ship_sail"] > 0
    assert both.corpus.metadata["parent"].unique().tolist() == list(range(360))
    assert both.corpus.ids[size] == "60#1" and both.trends()["end"][0] == "2002"
    assert both.labels[:3] == result.labels and both.labels[3].split(",")[0] in THEMES["space"]


def test_documents_that_the_fit_has_are_refused_even_without_ids(capsys):
    old, result = earlier()
    result.save("saved.zip")
    old.to_csv("old.csv", index=False)
    assert main(["extend", "saved.zip", "old.csv", "--out", "out"]) == 1
    assert "already has the text" in capsys.readouterr().err and not Path("out").exists()


@pytest.mark.parametrize(
    ("fit", "message"), [(undated, "--tokenizer"), (grown, "Pass them as --document-vectors")]
)
def test_what_a_fit_cannot_save_is_asked_for(fit, message, capsys):
    fit().save("saved.zip")
    papers([2003], ["sea"], 4).to_csv("new.csv", index=False)
    assert main(["extend", "saved.zip", "new.csv"]) == 1
    assert message in capsys.readouterr().err
