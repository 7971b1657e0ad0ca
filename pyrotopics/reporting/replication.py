"""The record that makes a folder of results a replication package."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pyrotopics import __version__
from pyrotopics.archive import replacing
from pyrotopics.study import Study

_LIBRARIES = ("numpy", "scipy", "pandas", "matplotlib")  # behind the tables and the figures
_TEXTS = ("cluster", "by", "effects", "weight", "title", "note")


def write_record(
    study: Study, path: Path, title: str | None, note: str | None, other_fits: Any = None
) -> None:
    """What was run, on which input and with which versions, as JSON."""
    settings, source = study.result.settings, study.result.corpus.source
    record = {
        "commands": source.get("commands", []),
        "call": settings.get("call"),
        "input": {"name": source.get("name"), "files": source.get("files")},
        "sha256": source.get("digest"),
        "device": settings["device"],
        "versions_of_the_fit": settings["versions"],
        "versions_of_the_results": {
            "pyrotopics": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _LIBRARIES},
        },
        "report": asdict(study.questions) | {"title": title, "note": note},
        "other_fits": other_fits,
    }
    with replacing(path) as file:
        file.write(json.dumps(record, indent=2).encode() + b"\n")


def read_record(path: Path) -> dict[str, Any] | None:
    """The record, or None if there is no such file."""
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_bytes())
        texts = [*record["commands"], *(record["report"][name] or "" for name in _TEXTS)]
        if not all(isinstance(text, str) for text in texts):
            raise TypeError("a command or an option is no text")
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} is not as pyrotopics wrote it ({error}). Remove it, and give the report's "
            "options again."
        ) from error
    return record
