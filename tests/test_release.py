"""What a new user meets: the README's examples, and an installed package."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pyrotopics.cli import main

ROOT = Path(__file__).parent.parent


def readme_blocks(language):
    text = (ROOT / "README.md").read_text("utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    return blocks


def run_readme(capsys):
    rows = [f"{2000 + row % 3},rain river flood {'gene cell ' * (row % 3)}" for row in range(30)]
    Path("papers.csv").write_text("\n".join(["year,abstract", *rows]))
    lines = [shlex.split(line, comments=True) for line in readme_blocks("sh")[0].splitlines()]
    assert {main(words[1:]) for words in lines if words[0] == "pyrotopics"} == {0}
    capsys.readouterr()
    exec("\n".join(readme_blocks("python")), {})
    assert " rose " in capsys.readouterr().out
    reports = {path.as_posix() for path in Path().rglob("*.html")}
    assert reports == {"demo-report.html", "pyrotopics-results/report.html", "report.html"}


@pytest.mark.slow
def test_the_readme_runs_as_written(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_readme(capsys)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_outside_the_checkout(source, tmp_path):
    def run(*command, **options):
        return subprocess.run(command, check=True, cwd=tmp_path, stdout=subprocess.PIPE, **options)

    pip, package = (sys.executable, "-m", "pip", "--quiet"), f"git+{ROOT.as_uri()}"
    if source == "wheel":
        shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build"))
        run(*pip, "wheel", "--no-deps", "./source")
        (package,) = tmp_path.glob("*.whl")
    run(*pip, "install", "--no-deps", "--target", "installed", package)
    installed = tmp_path / "installed" / "pyrotopics"
    assert (installed / "py.typed").is_file()

    program = "import pyrotopics.cli as cli; print(cli.__file__); raise SystemExit(cli.main())"
    environment = os.environ | {"PYTHONPATH": str(installed.parent)}
    printed = run(sys.executable, "-c", program, "demo", "--out", "out", env=environment).stdout
    assert printed.decode().startswith(str(installed))
    assert "<style>" in (tmp_path / "out" / "demo-report.html").read_text("utf-8")
