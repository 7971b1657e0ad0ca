import re
import subprocess
import sys
import time
from contextvars import copy_context

import numpy as np
import pytest

import pyrotopics as pt
from pyrotopics.cli import main
from pyrotopics.cli.fit import MODELS
from pyrotopics.messages import IS_COMMAND_LINE, method_option, option
from tests.plot.fits import frame, topic_of

SAMPLER = ["--warmup", "20", "--draws", "12", "--thin", "1"]


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame([2000, 2002, 2004]).to_csv("papers.csv", index=False)
    return lambda *options: main(["fit", "papers.csv", "--topics", "3", "--out", "a/b", *options])


@pytest.mark.parametrize(
    "model",
    [pytest.param(m, marks=[] if m in ("utm", "dsntm") else pytest.mark.slow) for m in MODELS],
)
def test_a_model_prints_its_trends_and_writes_everything(fit, model, tmp_path, capsys):
    length = SAMPLER if model in ("lda", "utm", "cutm", "tot") else ["--epochs", "2"]
    assert fit("--model", model, "--period", "2", "--seed", "5", *length) == 0
    result, out = pt.load("a/b/fit.zip"), tmp_path / "a" / "b"
    assert (result.settings["model"], result.settings["seed"]) == (
        model.upper().replace("TOT", "ToT"),
        5,
    )
    top = result.trends().nlargest(1, "course_change").iloc[0]
    claim = f"{100 * top.course_change:+.1f} ({100 * top.course_lower:+.1f} to"
    assert claim in capsys.readouterr().out
    assert {"report.html", "trends.png", "prevalence.png"} < {path.name for path in out.iterdir()}
    tables = {path.stem for path in (out / "tables").iterdir()}
    assert {"flows", "merges", "correlations", "word_changes", "emerging", "pioneers"} < tables


def test_an_undated_file_gets_lda_and_replaces_results_only_when_told(fit, tmp_path, capsys):
    (out := tmp_path / "a" / "b").mkdir(parents=True)
    (out / "trends.png").write_text("earlier")
    assert fit("--time", "none", *SAMPLER) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (out / "trends.png").read_text() == "earlier"
    assert fit("--time", "none", "--overwrite", *SAMPLER) == 0
    assert "no trends" in capsys.readouterr().out
    assert pt.load(out / "fit.zip").settings["model"] == "LDA"
    assert (out / "topics.png").exists() and not (out / "trends.png").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out papers.csv/results", "papers.csv is not a folder"),
        ("--topics 0", "--topics must be"),
        ("--chains 0", "--chains must be"),
        ("--draws 0", "draws must be"),
        ("--model dsntm --method gibbs", "--method for DSNTM"),
        ("--model etm --markov", "--markov is for"),
        ("--model etm --covariates venue", "--covariates is for lda or utm"),
        ("--model dtm --document-vectors v.npy", "--document-vectors is for lda or utm"),
        ("--effects venue+(", "Cannot use the formula"),
        ("--effects=", "--effects is empty"),
        ("--covariates share~venue", "only the right side"),
        ("--keywords missing.txt", "missing.txt"),
        ("--labels papers.csv", "Line 2 of papers.csv"),
        ("--document-vectors papers.csv", "not a .npy file"),
        ("--epochs 3", "--epochs does not go with --method gibbs"),
        ("--batch-size 3", "--batch-size does not go with --method gibbs"),
        ("--device cuda", "pass --device cpu."),
        ("--checkpoint c/d", "no folder"),
        ("--checkpoint a/b/fit.zip", "a file of its own"),
        ("--model dtm --device abacus", "abacus"),
    ],
)
def test_a_mistake_is_one_line_before_the_file_is_read(fit, options, message, tmp_path, capsys):
    assert fit(*options.split()) == 1
    out, err = capsys.readouterr()
    assert message in err and err.count("\n") == 1
    assert out == "Reading papers.csv.\n" and not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    ("name", "in_python", "in_a_shell"),
    [
        (lambda: option("min_df"), "`min_df`", "--min-df"),
        (lambda: option("by", "my group"), "by='my group'", "--by 'my group'"),
        (lambda: option("reruns", 0), "reruns=0", "--reruns 0"),
        (lambda: option("time", False), "time=False", "--time none"),
        (lambda: option("day_first", False), "day_first=False", "--month-first"),
        (lambda: option("text", ...), "text=...", "--text ..."),
        (lambda: method_option("Gibbs", thin=2), "method=pt.Gibbs(thin=2)", "--thin 2"),
    ],
)
def test_advice_names_an_option_as_its_user_types_it(name, in_python, in_a_shell):
    command = copy_context()
    command.run(IS_COMMAND_LINE.set, True)
    assert (name(), command.run(name)) == (in_python, in_a_shell)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--by Venue", "--by Venue is not a column"),
        ("--text text --by title", "makes 1."),
        ("--effects year", "The documents' date is `time`"),
        ("--text text --effects title", "no term"),
        ("--effects time+I(2*time)", "collinear"),
        ("--cluster venue", "2 clusters"),
    ],
)
def test_a_question_without_an_answer_is_refused_before_the_fit(
    fit, options, message, monkeypatch, capsys
):
    monkeypatch.setattr(pt, "fit", lambda *_, **__: pytest.fail("The fit began."))
    assert fit(*options.split()) == 1
    assert message in capsys.readouterr().err


def test_a_missing_extra_is_one_line(fit, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    monkeypatch.setenv("PYROTOPICS_CACHE", str(tmp_path))
    assert fit("--document-vectors", "all-MiniLM-L6-v2") == 1
    error = capsys.readouterr().err
    assert "pip install" in error and error.count("\n") == 1


def test_keywords_covariates_vectors_labels_groups_and_effects(fit, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("pyrotopics.reporting.figures.write_figures", lambda *_: None)  # for speed
    (tmp_path / "keywords.txt").write_text("sea: ship, sail\n")
    (tmp_path / "labels.csv").write_text("sea,Seafaring\n")
    np.save("vectors.npy", np.random.default_rng(0).normal(size=(180, 4)))
    options = "--keywords keywords.txt --covariates venue --document-vectors vectors.npy --reruns 0"
    options += " --labels labels.csv --by venue --effects venue --title Mine"
    assert fit(*options.split(), *SAMPLER) == 0
    result, out = pt.load("a/b/fit.zip"), capsys.readouterr().out
    assert result.labels[topic_of(result, "ship")] == "Seafaring"
    assert result.settings["settings"]["covariates"] == "venue"
    assert result.corpus.document_vectors.shape == (180, 4)
    assert "Keywords of sea: ship, sail" in out and "Effects in venue" in out and "by venue" in out
    assert "<h1>Mine</h1>" in (tmp_path / "a/b/report.html").read_text("utf-8")
    assert {"groups", "effects"} < {path.stem for path in (tmp_path / "a/b/tables").iterdir()}


@pytest.mark.parametrize(("method", "fits"), [("gibbs", 0), ("svi", 1)])
def test_a_later_process_only_helps_to_fit(fit, method, fits, tmp_path, monkeypatch, capsys):
    calls = []
    monkeypatch.setattr(pt, "fit", lambda *job, **_: calls.append(job))
    monkeypatch.setenv("RANK", "1")
    assert fit("--method", method) == main(["demo"]) == main(["inspect", "papers.csv"]) == 0
    assert len(calls) == fits and capsys.readouterr() == ("", "")
    assert [path.name for path in tmp_path.iterdir()] == ["papers.csv"]


@pytest.mark.slow
def test_under_torchrun_the_results_come_once(fit, tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "-m"]
    command += ["pyrotopics", "fit", "papers.csv", "--topics", "3", "--model", "etm"]
    command += ["--epochs", "2", "--reruns", "0", "--device", "cpu"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.count("Corpus of") == done.stdout.count("Written;") == 1
    assert len(list((tmp_path / "pyrotopics-results").iterdir())) == 10


def test_settings_reach_the_fit_and_a_checkpoint_may_lie_among_the_results(fit, tmp_path):
    svi = "--method svi --epochs 1 --batch-size 50 --learning-rate 0.02 --checkpoint a/b/run"
    assert fit(*svi.split()) == 0
    used = pt.load("a/b/fit.zip").settings["method_settings"]
    assert used == {"epochs": 1, "batch_size": 50, "learning_rate": 0.02}
    assert (tmp_path / "a" / "b" / "run").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("length", ["--warmup 9000 --draws 20", "--model detm --epochs 300"])
def test_a_killed_command_resumes_to_the_tables_of_an_unbroken_one(fit, length, tmp_path):
    options = [*length.split(), "--topics", "3", "--checkpoint", "run", "--out", "resumed"]
    command = [sys.executable, "-m", "pyrotopics", "fit", "papers.csv", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "run").exists():
            time.sleep(0.01)
        process.kill()
    assert (tmp_path / "run").exists() and not (tmp_path / "resumed").exists()
    assert fit(*options) == fit(*length.split()) == 0
    resumed, unbroken = (
        {path.name: path.read_bytes() for path in (tmp_path / out / "tables").iterdir()}
        for out in ("resumed", "a/b")
    )
    assert "trends.csv" in resumed and resumed == unbroken


def test_help_imports_neither_torch_nor_pandas():
    command = [sys.executable, "-X", "importtime", "-m", "pyrotopics", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "demo" in done.stdout and "argparse" in imported
    assert not imported & {"torch", "pandas"}


@pytest.mark.slow
def test_the_demo_finds_health_care_rising_and_indian_lands_falling(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    result = pt.load("demo-fit.zip")
    topics = result.topic_word()[0].sel(word=["health", "indians"]).argmax("topic").values
    assert list(result.trends()["verdict"][topics]) == ["rising", "falling"]
    assert "Rose" in capsys.readouterr().out
    text = (tmp_path / "demo-report.html").read_text("utf-8")
    assert "American Presidency Project" in text.split('id="methods"')[1]
    assert re.search(r"passages of \d+ speeches", text.split("</header>")[0])
