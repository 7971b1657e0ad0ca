"""Warnings, and the wording of lists and numbers in messages."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any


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
