"""The `pyrotopics` command.

Each subcommand is a module with `add_parser(subparsers)`, which sets `run` to a function of the
parsed arguments. They import pandas and torch only inside `run`, so that `--help` is quick.
"""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from pyrotopics import __version__
from pyrotopics.cli import fit, inspect

_USER_ERRORS = (ValueError, OSError, MemoryError, FloatingPointError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="pyrotopics", description="Topic models over time: what rose, what fell, how sure."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    fit.add_parser(subparsers)
    inspect.add_parser(subparsers)
    return _run(parser.parse_args(argv))


def _run(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # words may be in any script
    try:
        with warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, set())
            status = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except _USER_ERRORS as error:
        print(f"error: {_describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return status or 0


def _show_warning(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    """Each once, though the report, the tables and the figures may all give it."""
    gist = str(message).split(". ")[0]
    if gist not in shown:
        shown.add(gist)
        print(f"warning: {fit.in_flags(str(message))}", file=sys.stderr)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.strerror}: {error.filename}"
    if isinstance(error, MemoryError) and not str(error):
        return "Out of memory. Use fewer documents, words or periods."
    return fit.in_flags(str(error))
