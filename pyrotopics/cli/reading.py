"""The options that say how to read a corpus, shared by the subcommands."""

import argparse
import pkgutil
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyrotopics.messages import as_flag

if TYPE_CHECKING:
    from pyrotopics.corpus import Corpus


def _column(value: str) -> str | bool:
    return False if value == "none" else value


def _size(value: str) -> int | bool:
    if value != "none" and not value.isdecimal():
        raise argparse.ArgumentTypeError(f"{value!r} is neither a whole number nor none")
    return False if value == "none" else int(value)


def _period(value: str) -> int | str | list[str]:
    if "," in value:
        return value.split(",")
    return int(value) if value.isdecimal() else value


def _number(value: str) -> float:
    try:
        return int(value) if value.isdecimal() else float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} is not a number like 5 or 0.5") from None


def _delimiter(value: str) -> str:
    return "\t" if value in ("tab", "\\t") else value


def _tokenizer(name: str) -> Any:
    if name in ("ja", "ko", "zh"):
        return name
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"cannot import {name}: {error}") from None
    if not callable(function):
        raise argparse.ArgumentTypeError(
            f"{name} is not a function; write ja, ko, zh or module.function"
        )
    return function


# For each option of `read_corpus` that takes a value: its type, its placeholder and its help.
_OPTIONS: dict[str, dict[str, tuple[Any, str, str]]] = {
    "columns (those with usual names are found)": {
        "text": (str, "COLUMN", "the text; repeat the option to join several columns"),
        "time": (_column, "COLUMN", "the year or date, or none"),
        "id": (_column, "COLUMN", "the id, or none to number the rows"),
        "references": (_column, "COLUMN", "the ids or DOIs that a document cites, or none"),
    },
    "time": {
        "period": (_period, "STEP", "N years, quarter, month, week, day, or edges: 2000,2010,2020"),
    },
    "words": {
        "stop_words": (str, "LIST", "a language such as de or en+fr, a file of words, or none"),
        "extra_stop_words": (str, "LIST", "more words to drop: paper,results, or a file"),
        "min_df": (_number, "N", "drop words in fewer documents than this number or share"),
        "max_df": (_number, "N", "drop words in more documents than this number or share"),
        "max_words": (int, "N", "keep at most this many words"),
        "stem": (str, "LANGUAGE", "count the words that share a stem as one, such as en"),
        "passage_words": (
            _size,
            "N",
            "words in a passage, or none; default: 150 if texts are few and long",
        ),
        "tokenizer": (_tokenizer, "NAME", "ja, ko, zh, or a module.function from text to tokens"),
        "document_vectors": (str, "MODEL", "a sentence-transformers model, or a .npy file of rows"),
    },
    "files": {
        "encoding": (str, "NAME", "if not UTF-8, UTF-16 or Windows-1252"),
        "delimiter": (_delimiter, "CHARACTER", "if not a comma, semicolon, tab or bar"),
        "sheet": (str, "NAME", "the sheet of a spreadsheet"),
        "table": (str, "FILE", "a table that gives the dates of text files"),
        "pattern": (str, "PATTERN", 'how the files are named, such as "{country}_{year}"'),
        "vocabulary": (str, "FILE", "the words of a file of counts, one a line"),
    },
}

# For each switch: its group, the option that it sets, the value and its help.
_SWITCHES = {
    "--day-first": ("time", "day_first", True, "03/04/2020 is the third of April"),
    "--month-first": ("time", "day_first", False, "03/04/2020 is the fourth of March"),
    "--phrases": ("words", "phrases", True, "count 'machine translation' and such as one word"),
    "--no-clean": ("words", "clean", False, "leave in markup and repeated paragraphs"),
    "--drop-copies": ("words", "drop_copies", True, "keep only the earliest of equal texts"),
    "--no-quotes": ("files", "quotes", False, "quotation marks are ordinary characters"),
}

_NAMES = [name for group in _OPTIONS.values() for name in group]


def add_arguments(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    """Add FILE and the options for reading it, `without` some arguments of `read_corpus`."""
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a table, an export, counts, or a folder of texts"
    )
    groups = {title: parser.add_argument_group(title) for title in _OPTIONS}
    for title, options in _OPTIONS.items():
        for name, (kind, metavar, text) in options.items():
            if name in without:
                continue
            action = "append" if name == "text" else "store"
            groups[title].add_argument(
                as_flag(name), action=action, type=kind, metavar=metavar, help=text
            )
    for flag, (title, name, value, text) in _SWITCHES.items():
        if name not in without:
            add = groups[title].add_argument
            add(flag, action="store_const", dest=name, const=value, help=text)


def read(arguments: argparse.Namespace, defaults: dict[str, Any] | None = None) -> "Corpus":
    """The corpus that the arguments describe. `defaults` are arguments of `read_corpus`."""
    from pyrotopics.corpus import read_corpus

    names = [*_NAMES, *(name for _, name, _, _ in _SWITCHES.values())]
    options = {n: value for n in names if (value := getattr(arguments, n, None)) is not None}
    if (value := options.get("stop_words")) is not None:
        options["stop_words"] = _stop_words(value)
    if (value := options.get("extra_stop_words")) is not None:
        options["extra_stop_words"] = _words(value)
    if (value := options.get("document_vectors")) is not None:
        options["document_vectors"] = _vectors(value)
    if options.setdefault("passage_words", "auto") is False:
        options["passage_words"] = None
    try:
        return read_corpus(arguments.files, **(defaults or {}) | options)
    except TypeError as error:  # here, a wrong type can only come from the file or an option
        raise ValueError(str(error)) from error


def _vectors(value: str) -> Any:
    """The array in a file, or else the name of a model."""
    import numpy as np

    path = Path(value).expanduser()
    if path.suffix.lower() not in (".npy", ".npz", ".csv", ".tsv", ".pt") and not path.is_file():
        return value
    with path.open("rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise ValueError(
                f"{value} is not a .npy file of numbers ({error}). Write it with numpy.save."
            ) from None


def _stop_words(value: str) -> str | list[str] | None:
    if value == "none":
        return None
    return _words(value) if "," in value or _is_path(value) else value


def _words(value: str) -> list[str]:
    """The words in a file, or those of the value itself."""
    from pyrotopics.corpus.readers.files import File

    text = "".join(File(Path(value), value).lines()) if _is_path(value) else value
    return text.replace(",", " ").split()


def _is_path(value: str) -> bool:
    return "," not in value and bool(Path(value).suffix or Path(value).is_file())
