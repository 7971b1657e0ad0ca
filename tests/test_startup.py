"""What a process pays before and after its fit."""

import subprocess
import sys

import pytest

_FITS = """
import sys
import pyrotopics as pt
corpus, _ = pt.datasets.simulate(3, 3, 20, 30, 20, citations=2)
short = pt.SVI(epochs=1)
for model, method in (pt.UTM(3), pt.Gibbs(warmup=2, draws=4)), (pt.DSNTM(3), short):
    pt.fit(model, corpus, method=method, reruns=2, device="cpu").trends()
print(*sys.modules)
"""


def test_a_fit_imports_none_of_the_slow_modules_that_it_does_not_need():
    modules = subprocess.check_output([sys.executable, "-c", _FITS], text=True).split()
    assert "numba" in modules
    slow = {"torch._dynamo", "sympy", "scipy.optimize", "scipy.stats", "matplotlib", "arviz"}
    assert not slow.intersection(modules)


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [("--version", 0, "pyrotopics "), ("fit", 2, "usage:"), ("inspect no.csv", 1, "error:")],
)
def test_the_quick_exit_keeps_the_status_and_the_output(arguments, status, said, tmp_path):
    command = [sys.executable, "-m", "pyrotopics", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == status and said in done.stdout + done.stderr


def test_it_also_keeps_a_traceback_and_the_exit_handlers_of_libraries():
    code = """
import atexit, sys
sys.orig_argv[1:] = ["-m", "pyrotopics"]
from pyrotopics import cli
cli.main = lambda: (atexit.register(print, "handled"), 1 / 0)
cli.program()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, "handled\n") and "ZeroDivision" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("rest", [">&-", ">&- 2>&-", "| true"])
def test_a_command_needs_no_reader(rest, tmp_path):
    (tmp_path / "a.csv").write_text("text\noak\n")
    command = f'{{ "$0" -m pyrotopics inspect a.csv; echo $? > status; }} {rest}'
    done = subprocess.run(["sh", "-c", command, sys.executable], cwd=tmp_path, capture_output=True)
    assert (done.stderr, (tmp_path / "status").read_text()) == (b"", "0\n")


def test_a_program_that_runs_the_command_goes_on_and_keeps_its_files(tmp_path):
    code = """
import runpy, sys
log = open("log", "w")
sys.argv = ["pyrotopics", "--version"]
runpy.run_module("pyrotopics", run_name="__main__")
log.write("went on")
sys.exit(7)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (done.returncode, (tmp_path / "log").read_text()) == (7, "went on")
