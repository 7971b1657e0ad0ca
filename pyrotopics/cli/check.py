"""`pyrotopics check`: whether the findings of a saved fit hold for other choices."""

import argparse
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyrotopics as pt
from pyrotopics.checks import check_count
from pyrotopics.cli import output
from pyrotopics.cli.commands import note_command
from pyrotopics.cli.folder import OF_THE_CHECK, Folder

if TYPE_CHECKING:
    from pyrotopics.reporting.check import Check
    from pyrotopics.study import Study

# The tables that show that a report was written with an option.
_SIGNS = {"by": "groups.csv", "effects": "effects.csv"}


def add_parser(subparsers: Any) -> None:
    summary = "fit again with other choices, and add to the results whether the findings hold"
    parser = subparsers.add_parser("check", help=summary, description=summary.capitalize() + ".")
    add = parser.add_argument
    add("results", metavar="RESULTS", help="a folder of results, or a saved fit")
    add("--effects", metavar="FORMULA", help="check these too (default: those of the report)")
    for flag in ("--cluster", "--by", "--weight"):
        add(flag, metavar="COLUMN", help="as in `fit` (default: that of the report)")
    add("--title", metavar="TEXT", help="the report's heading (default: the one that it has)")
    add("--threads", type=int, metavar="N", help="default: as many as torch uses")
    add("--device", default="auto", help="cpu, cuda or cuda:N (default: as in `fit`)")
    add("--out", metavar="DIR", help="write all results there (default: add to RESULTS)")
    add("--overwrite", action="store_true", help="replace the results that DIR holds")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    print(f"Opening {arguments.results}.", flush=True)  # the imports take seconds
    from pyrotopics.reporting.check import Check
    from pyrotopics.reporting.replication import read_record
    from pyrotopics.sensitivity.choices import each_refit
    from pyrotopics.study import Study

    if arguments.threads is not None:
        check_count("--threads", arguments.threads)
    path = Path(arguments.results).expanduser()
    path = path / "fit.zip" if path.is_dir() else path
    result = pt.load(path)
    prefix = path.name.removesuffix("fit.zip")
    has_report = prefix != path.name and path.with_name(f"{prefix}report.html").exists()
    record = read_record(path.with_name(f"{prefix}replication.json")) if has_report else None
    is_added = has_report and arguments.out is None
    if is_added:
        folder = Folder(str(path.parent), overwrite=True, prefix=prefix)
    else:
        folder = Folder(arguments.out or output.DEFAULT_FOLDER, arguments.overwrite)

    note = None
    if record is not None:
        _fill_in(arguments, record["report"])
        if is_added:
            _refuse_other_options(arguments, record["report"])
        note = record["report"]["note"]
        result.corpus.source["commands"] = record["commands"]
    elif is_added:
        _refuse_to_lose_parts(arguments, folder)
    asked = output.questions(arguments)
    asked.check(result.corpus)
    note_command(result, arguments)

    print("Fitting again with another seed, other numbers of topics and other words.", flush=True)
    fits = each_refit(result, threads=arguments.threads, device=arguments.device)
    check = Check.of(fits, asked)
    if is_added:
        _add(Study(result, asked), check, folder, output.heading(result, arguments.title), note)
    else:
        output.present(result, folder, asked, arguments.title, note, check=check)


def _fill_in(arguments: argparse.Namespace, report: dict[str, Any]) -> None:
    """Options that were not given are those with which the report was written."""
    for name in ("cluster", "by", "effects", "weight", "title"):
        if getattr(arguments, name) is None:
            setattr(arguments, name, "none" if report[name] is False else report[name])


def _refuse_other_options(arguments: argparse.Namespace, report: dict[str, Any]) -> None:
    """The report would no longer agree with the tables beside it. Effects can still be added."""
    asked = output.questions(arguments)
    for name in ("cluster", "by", "weight", *(["effects"] if report["effects"] else [])):
        if getattr(asked, name) != report[name]:
            raise ValueError(
                f"These results were written with another --{name}. Leave it out, or pass --out to "
                "write all results anew."
            )


def _refuse_to_lose_parts(arguments: argparse.Namespace, folder: Folder) -> None:
    for name, table in _SIGNS.items():
        if getattr(arguments, name) is None and (folder / "tables" / table).exists():
            raise ValueError(
                f"The report in {folder.path} was written with --{name}, but the folder does not "
                "record with what. Give its options again, or pass --out."
            )


def _add(
    study: "Study", check: "Check", folder: Folder, title: str | None, note: str | None
) -> None:
    """Only the report and the record are replaced, since the user may have edited the tables."""
    from pyrotopics.reporting.page import write_page
    from pyrotopics.reporting.replication import write_record

    draft = folder.new_draft()
    try:
        check.write(draft)
        write_page(study, draft / "report.html", title, note, check)
        write_record(study, draft / "replication.json", title, note, check.fits)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    written = ["report.html", *(name for name in OF_THE_CHECK if (draft / name).exists())]
    try:
        folder.take(draft, ["report.html", "replication.json", *OF_THE_CHECK])
    except BaseException as error:
        error.add_note(f"This command's results are in {draft}.")
        raise
    print(check.summary())
    print(
        "\nWritten; open the first in a browser:", *(folder / name for name in written), sep="\n  "
    )
