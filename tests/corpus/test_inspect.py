import argparse
import subprocess
import sys

import pytest

from pyrotopics.cli import main, reading

TABLE = """id,date,text,references
a,03/04/2020,oak trees grow,
b,05/06/2020,elm trees,a; elsewhere
c,05/06/2020,the,
"""


def test_inspect(write, capsys):
    assert main(["inspect", str(write("a.csv", TABLE)), "--day-first", "--period", "month"]) == 0
    output = capsys.readouterr().out
    for expected in (
        "text: text, time: date, id: id",
        "2020-05         0\n",
        "trees(2)",
        "1 matched",
        "1 unmatched",
        "no words left: c",
    ):
        assert expected in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Pass --day-first if the day comes first, or --month-first"),
        (["--text", "body"], "no column 'body' for --text"),
        (["--period", "0"], "--period must be"),
        (["missing.csv"], "No such file or folder: missing.csv"),
        (["--extra-stop-words", "missing.txt"], "No such file or directory: missing.txt"),
        (["--tokenizer", "builtins.len"], "must return a list of strings"),
    ],
)
def test_a_mistake_is_one_line(write, capsys, options, message):
    assert main(["inspect", str(write("a.csv", TABLE)), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert message in line


def test_options_reach_the_corpus(write):
    parser = argparse.ArgumentParser()
    reading.add_arguments(parser)

    def read(*options):
        return reading.read(parser.parse_args([str(write("a.csv", TABLE)), *map(str, options)]))

    assert read("--month-first", "--period", "2020-01,2020-04,2021").period_index.tolist() == [0, 1]
    with pytest.warns(UserWarning, match="'date' is kept as text"):
        assert read("--time", "none", "--min-df", "2").vocabulary == ["trees"]
        assert read("--time", "none", "--id", "none", "--stop-words", "none").ids == [0, 1, 2]
    assert "oak" not in read("--day-first", "--stop-words", write("stop.txt", "Oak\n")).vocabulary
    assert read("--day-first", "--extra-stop-words", "oak,elm").vocabulary == ["grow", "trees"]
    assert read("--day-first", "--stop-words", "oak,elm").vocabulary == ["grow", "the", "trees"]


def test_warnings_are_plain_lines(write):
    path = write("a.csv", "year,text\n2000,机器\n20015,elm\n")
    command = [sys.executable, "-m", "pyrotopics", "inspect", path]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    (line,) = result.stderr.splitlines()
    assert line.startswith("warning: Dropped 1 of 2 records")


def test_help_imports_neither_pandas_nor_torch():
    command = [sys.executable, "-X", "importtime", "-m", "pyrotopics", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "inspect" in result.stdout
    assert not {"pandas", "torch"} & set(result.stderr.split())


def test_the_first_year_of_counts(write, capsys):
    write("a-seq.dat", "2\n1\n1\n")
    write("vocab.txt", "oak\nelm\n")
    assert main(["inspect", str(write("a-mult.dat", "1 0:1\n1 1:2\n")), "--time", "1990"]) == 0
    assert "2 (1990 to 1991)" in capsys.readouterr().out


def test_few_long_texts_are_cut_unless_the_user_says_no(write, capsys):
    path = str(write("a.csv", "text\n" + "oak elm " * 300 + "\n" + "ash fir " * 300))
    assert main(["inspect", path]) == 0
    summary = capsys.readouterr().out
    assert "8 documents" in summary
    assert "--passage-words none keeps them whole" in summary
    assert main(["inspect", path, "--passage-words", "none"]) == 0
    assert "2 documents" in capsys.readouterr().out
