"""The `pyrotopics` command.

Each subcommand is a module with `add_parser(subparsers)`, which sets `run` to a function of the
parsed arguments. They import pandas and torch only inside `run`, so that `--help` is quick.
Under `torchrun`, only the first process calls `run`. The others call `assist`, if there is one.
"""

import argparse
import atexit
import gc
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

from pyrotopics import __version__
from pyrotopics.cli import check, demo, fit, inspect, saved
from pyrotopics.cli.streams import steady_streams
from pyrotopics.messages import IS_COMMAND_LINE

_USER_ERRORS = (ValueError, OSError, MemoryError, FloatingPointError, ImportError)


def program() -> None:
    """The command as a program. As a process of its own, it skips the second of unloading torch."""
    status = [1]
    if _owns_the_process():
        _fill_closed_streams()
        atexit.register(_leave, status)  # it runs after those of the libraries that `main` imports
    try:
        status[0] = main()
    except SystemExit as stop:  # from argparse
        status[0] = int(stop.code or 0)
    if status[0]:
        sys.exit(status[0])


def _owns_the_process() -> bool:
    """Whether Python was started to run this command, and not a program that runs it in turn."""
    started = next((word for word in sys.orig_argv[1:] if not word.startswith("-")), "")
    return Path(started).name in ("pyrotopics", "pyrotopics.exe") and not sys.flags.inspect


def _fill_closed_streams() -> None:
    """Otherwise a file of results could get the number of one, and with it a library's prints."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(number)


def _leave(status: list[int]) -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status[0])


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="pyrotopics", description="Topic models over time: what rose, what fell, how sure."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    fit.add_parser(subparsers)
    demo.add_parser(subparsers)
    inspect.add_parser(subparsers)
    saved.add_parser(subparsers)
    check.add_parser(subparsers)
    parser.set_defaults(words=sys.argv[1:] if argv is None else list(argv))
    # Arrow's own allocator would keep the 60 MB that reading took from the fit.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with _rare_garbage_collection():
        return copy_context().run(_run, parser.parse_args(argv))


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """The imports make many objects that last. Searching them again and again takes a second."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _run(arguments: argparse.Namespace) -> int:
    IS_COMMAND_LINE.set(True)
    try:
        with steady_streams(), warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, set())
            if os.environ.get("RANK", "0") in ("0", ""):
                arguments.run(arguments)
            elif "assist" in arguments:
                warnings.simplefilter("ignore")  # the first process gives the same ones
                arguments.assist(arguments)
    except _USER_ERRORS as error:
        _complain(f"error: {_describe(error)}", error)
        return 1
    except KeyboardInterrupt as error:
        _complain("interrupted", error)
        return 130
    return 0


def _complain(message: str, error: BaseException) -> None:
    """The error's notes say such things as where the fit was saved."""
    with suppress(OSError):
        print(message, *getattr(error, "__notes__", []), sep="\n", file=sys.stderr)


def _show_warning(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    """Each once, though the report, the tables and the figures may all give it."""
    gist = str(message).split(". ")[0]
    if gist not in shown:
        shown.add(gist)
        print(f"warning: {message}", file=sys.stderr)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.strerror}: {error.filename}"
    if isinstance(error, MemoryError) and not str(error):
        return "Out of memory. Use fewer documents, words or periods."
    return " ".join(str(error).splitlines())
