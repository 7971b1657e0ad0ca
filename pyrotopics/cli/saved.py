"""`pyrotopics report` and `pyrotopics extend`: from a saved fit to new results, without fitting."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyrotopics as pt
from pyrotopics.checks import check_count
from pyrotopics.cli import output, reading
from pyrotopics.cli.commands import note_command
from pyrotopics.cli.folder import Folder

if TYPE_CHECKING:
    from pyrotopics.result import Fit

# The fit has settled these for all of its documents.
_FIXED = (
    *("period", "stop_words", "extra_stop_words", "min_df", "max_df", "max_words"),
    *("passage_words", "phrases", "stem", "clean"),
)


def add_parser(subparsers: Any) -> None:
    """Add both subcommands."""
    summary = "write the results of a saved fit again, as with new labels, groups or effects"
    report = subparsers.add_parser("report", help=summary, description=summary.capitalize() + ".")
    report.set_defaults(run=run_report)
    summary = "add new documents to a saved fit, under the same topics"
    extend = subparsers.add_parser("extend", help=summary, description=summary.capitalize() + ".")
    extend.set_defaults(run=run_extend)
    for parser in (report, extend):
        parser.add_argument("fit", metavar="FIT", help="a fit.zip, or the folder that holds it")
        output.add_arguments(parser)
    extend.add_argument(
        "--new-topics", type=int, default=0, metavar="N", help="allow N more, for new themes"
    )
    reading.add_arguments(extend, without=_FIXED)


def run_report(arguments: argparse.Namespace) -> None:
    print(f"Opening {arguments.fit}.", flush=True)  # the imports take seconds
    folder, asked = Folder(arguments.out, arguments.overwrite), output.questions(arguments)
    result = _labelled(_load(arguments.fit), arguments.labels)
    asked.check(result.corpus)
    note_command(result, arguments)
    output.present(result, folder, asked, arguments.title)


def run_extend(arguments: argparse.Namespace) -> None:
    print(f"Opening {arguments.fit}.", flush=True)
    from pyrotopics.analysis.new_documents.extension import MAX_NEW_TOPICS
    from pyrotopics.cli import additions, naming

    folder, asked = Folder(arguments.out, arguments.overwrite), output.questions(arguments)
    check_count("--new-topics", arguments.new_topics, least=0, most=MAX_NEW_TOPICS)
    result, labels = _load(arguments.fit), {}
    if arguments.labels is not None:
        size = result.num_topics + arguments.new_topics
        labels = naming.read_labels(arguments.labels, size, result.labels)
    asked.check(result.corpus)
    more = additions.read(arguments, result)
    print(more, flush=True)
    extended = result.extend(more, new_topics=arguments.new_topics).with_labels(labels)
    note_command(extended, arguments)
    output.present(extended, folder, asked, arguments.title)


def _load(name: str) -> "Fit":
    path = Path(name).expanduser()
    return pt.load(path / "fit.zip" if path.is_dir() else path)


def _labelled(result: "Fit", name: str | None) -> "Fit":
    from pyrotopics.cli.naming import read_labels

    if name is None:
        return result
    return result.with_labels(read_labels(name, result.num_topics, result.labels))
