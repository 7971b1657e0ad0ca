"""From a fit to the files and the lines that a command gives. No error on the way loses the fit."""

import argparse
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pyrotopics.cli.folder import Folder
from pyrotopics.messages import quoted

if TYPE_CHECKING:
    from pyrotopics.reporting.check import Check
    from pyrotopics.result import Fit
    from pyrotopics.study import Questions, Study

DEFAULT_FOLDER = "pyrotopics-results"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    units = "the independent units, such as author, or none (default: chosen from the columns)"
    add("--cluster", metavar="COLUMN", help=units)
    add("--by", metavar="COLUMN", help="compare the groups of this column, such as party")
    add("--effects", metavar="FORMULA", help='regress the shares on this, such as "party + time"')
    add("--weight", metavar="COLUMN", help="sampling weights, or tokens to weigh texts by length")
    add("--labels", metavar="FILE", help="your names for topics: a table of topic and label")
    add("--title", metavar="TEXT", help="the report's heading")
    add("--out", default=DEFAULT_FOLDER, metavar="DIR", help="default: %(default)s")
    add("--overwrite", action="store_true", help="replace the results that DIR holds")


def questions(arguments: argparse.Namespace) -> "Questions":
    from pyrotopics.study import Questions

    if arguments.effects is not None:
        check_formula("--effects", arguments.effects)
    cluster = False if arguments.cluster == "none" else arguments.cluster
    weight = "documents" if arguments.weight is None else arguments.weight
    return Questions(cluster=cluster, by=arguments.by, effects=arguments.effects, weight=weight)


def check_formula(flag: str, formula: str) -> None:
    from pyrotopics import formulas

    if not formula.strip():
        raise ValueError(f'{flag} is empty. Give a formula, such as "party + time".')
    formulas.check(formula)


def heading(result: "Fit", title: str | None) -> str | None:
    if title is None and "name" in result.corpus.source:
        return f"Topics in {result.corpus.source['name']}"
    return title


def present(
    result: "Fit",
    folder: Folder,
    asked: "Questions | None" = None,
    title: str | None = None,
    note: str | None = None,
    shown: list[int] | None = None,
    check: "Check | None" = None,
) -> None:
    """Write everything, and then print the findings. `shown` are the topics of the curves."""
    from pyrotopics.reporting.terminal import summary
    from pyrotopics.study import Study

    draft = _saved(result, folder)
    print("Estimating, and writing the report, the tables and the figures.", flush=True)
    try:
        study = Study(result, asked)
        _write(study, draft, heading(result, title), note, shown, check)
    except BaseException as error:
        error.add_note(_advice(_only_the_fit(draft, folder)))
        raise
    try:
        folder.take(draft)
    except BaseException as error:
        error.add_note(f"This command's results, with its fit, are in {draft}.")
        raise

    print(summary(study))
    if check:
        print(f"\n{check.summary()}")
    print("\nWritten; open the first in a browser:", *folder.existing(), sep="\n  ")


def _saved(result: "Fit", folder: Folder) -> Path:
    """A new draft that holds the fit. If that fails, the fit goes to the temporary files."""
    draft = None
    try:
        draft = folder.new_draft()
        result.save(draft / "fit.zip")
    except OSError as error:
        if draft:
            shutil.rmtree(draft, ignore_errors=True)
        spare = Path(tempfile.mkdtemp(prefix="pyrotopics-"))
        try:
            result.save(spare / "fit.zip")
            error.add_note(_advice(spare / "fit.zip"))
        except OSError:
            spare.rmdir()
            error.add_note(f"The fit could not be saved in {spare.parent} either.")
        raise
    return draft


def _write(
    study: "Study",
    draft: Path,
    title: str | None,
    note: str | None,
    shown: list[int] | None,
    check: "Check | None",
) -> None:
    from pyrotopics.reporting.figures import write_figures
    from pyrotopics.reporting.page import write_page
    from pyrotopics.reporting.replication import write_record
    from pyrotopics.reporting.tables import write_tables

    write_figures(study, draft, shown)  # first, since the other tables can then have its memory
    write_page(study, draft / "report.html", title, note, check)
    write_tables(study, draft / "tables")
    write_record(study, draft / "replication.json", title, note, check and check.fits)
    if check:
        check.write(draft)


def _only_the_fit(draft: Path, folder: Folder) -> Path:
    """Keep the fit of an unfinished draft: in its usual place, if that replaces nothing."""
    with suppress(OSError, ValueError):
        shutil.rmtree(draft / "tables", ignore_errors=True)
        for path in {*draft.iterdir()} - {draft / "fit.zip"}:
            path.unlink()
        if folder.was_empty:
            folder.take(draft)
            return folder / "fit.zip"
    return draft / "fit.zip"


def _advice(path: Path) -> str:
    command = f"pyrotopics report {quoted(path)}"
    return f"The fit is saved, and nothing was replaced. To go on from it, use `{command}`."
