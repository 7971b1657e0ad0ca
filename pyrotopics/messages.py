"""Warnings, and the wording of lists and numbers in messages."""

import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

# Whether messages name an option as the command line spells it.
IS_COMMAND_LINE = ContextVar("IS_COMMAND_LINE", default=False)

_NO_VALUE = object()
_SWITCHES_OFF = {"clean": "--no-clean", "quotes": "--no-quotes", "day_first": "--month-first"}


class EstimateWarning(UserWarning):
    """A note on a table of estimates, which the table also holds in `attrs["notes"]`."""


def as_flag(name: str) -> str:
    return "--topics" if name == "num_topics" else "--" + name.replace("_", "-")


def option(name: str, value: Any = _NO_VALUE) -> str:
    """An option as its user types it: "`min_df`" and "min_df=5", or "--min-df" and "--min-df 5"."""
    if not IS_COMMAND_LINE.get():
        shown = "..." if value is ... else repr(value)
        return f"`{name}`" if value is _NO_VALUE else f"{name}={shown}"
    if value is _NO_VALUE or value is True:
        return as_flag(name)
    if value is False or value is None:
        return _SWITCHES_OFF.get(name, f"{as_flag(name)} none")
    return f"{as_flag(name)} {'...' if value is ... else quoted(value)}"


def quoted(value: object) -> str:
    """A word of a command, as this system's shell takes it. cmd.exe knows no single quotes."""
    text = str(value)
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\+-]+", text):
        return text
    # A program on Windows reads a backslash before a quotation mark as an escape.
    return '"' + re.sub(r'(\\*)("|\Z)', lambda m: m[1] * 2 + m[2] * 2, text) + '"'


def method_option(name: str, **settings: Any) -> str:
    """A method of fitting with some settings, as its user types it."""
    options = [option(*setting) for setting in settings.items()]
    return " ".join(options) if IS_COMMAND_LINE.get() else f"method=pt.{name}({', '.join(options)})"


def some(values: Sequence[Any], most: int = 5) -> str:
    """The first few values, for a message."""
    shown = ", ".join(str(value)[:80] for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 word" or "2,000 words"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shorten(text: object, most: int) -> str:
    """One line of at most this many characters."""
    line = " ".join(str(text).split())
    if len(line) <= most:
        return line
    space = line.rfind(" ", most // 2, most)
    return line[: space if space > 0 else most - 1].rstrip(",") + "…"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this library."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("pyrotopics."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
