"""The commands behind a fit, which it keeps so that its results can be made again."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from pyrotopics.messages import quoted

if TYPE_CHECKING:
    from pyrotopics.result import Fit


def note_command(result: "Fit", arguments: argparse.Namespace) -> None:
    """Add this one. Results are handed on, so of a full path it keeps only the last name."""
    words = ["pyrotopics"]
    for word in arguments.words:
        flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        if Path(value).is_absolute() or value.startswith("~/"):
            value = Path(value).name or value
        words.append(quoted(flag + equals + value))
    command = " ".join(words).encode(errors="replace").decode()  # a file's name may be any bytes
    commands = result.corpus.source.get("commands", [])
    if command not in commands[-1:]:
        result.corpus.source["commands"] = [*commands, command]
