"""`pyrotopics fit` and `pyrotopics demo`: from documents to a report, figures and tables."""

import argparse
import os
import re
import tempfile
import textwrap
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyrotopics as pt
from pyrotopics.checks import check_choice, check_count
from pyrotopics.cli import reading
from pyrotopics.cli.reading import as_flag

if TYPE_CHECKING:
    from pyrotopics.result import Fit

MODELS = ("lda", "utm", "cutm", "tot", "dtm", "etm", "detm", "dsntm")

# For each setting of a method: its type and its help.
_SETTINGS = {
    "warmup": (int, "sweeps of a sampler before its first draw"),
    "draws": (int, "draws that a sampler keeps"),
    "thin": (int, "sweeps for each draw"),
    "epochs": (int, "passes of SVI over the corpus"),
    "batch_size": (int, "documents in a step of SVI"),
    "learning_rate": (float, "the peak rate of SVI"),
}
_DEMO_TOPICS = 30
# The demo's picture shows the topic that each of these words belongs to most.
_DEMO_WORDS = (
    *("indians", "navy", "constitution", "tariff", "gold", "corporations"),
    *("soviet", "energy", "health"),
)
_DEMO_CREDIT = "Texts from the American Presidency Project (Gerhard Peters and John T. Woolley)"


def add_parser(subparsers: Any) -> None:
    """Add both subcommands."""
    summary = "fit a model to a file, print what rose and fell, and write a report"
    parser = subparsers.add_parser("fit", help=summary, description=summary.capitalize() + ".")
    _add_fit_arguments(parser)
    reading.add_arguments(parser)
    parser.set_defaults(run=run)

    summary = "do the same for the State of the Union addresses since 1790"
    description = "Fit UTM to the State of the Union addresses, and write a report."
    demo = subparsers.add_parser("demo", help=summary, description=description)
    demo.add_argument("--out", default=".", metavar="DIR", help="the folder (default: this one)")
    demo.set_defaults(run=run_demo)


def _add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", type=str.lower, choices=MODELS, help="default: utm, or lda for a single period")
    add("--topics", type=int, default=20, metavar="K", help="their number (default: 20)")
    add("--markov", action="store_true", help="link each period to the last, in utm and cutm")

    add = parser.add_argument_group("fitting (the defaults follow the corpus)").add_argument
    add("--method", choices=("gibbs", "mh", "svi"), help="default: the model's best")
    for name, (kind, text) in _SETTINGS.items():
        add(as_flag(name), type=kind, metavar="N", help=text)
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--chains", type=int, default=1, metavar="N", help="independent runs (default: 1)")
    add(
        "--reruns", type=int, metavar="N", help="quick fits on subsamples; 0 for none (default: 32)"
    )
    add("--threads", type=int, metavar="N", help="default: as many as torch uses; 1 for small SVI")
    add("--device", default="auto", help="where SVI runs: cpu, cuda, cuda:1 or auto")
    add("--checkpoint", metavar="FILE", help="lets the same command resume after an interruption")

    add = parser.add_argument_group("output").add_argument
    add("--cluster", metavar="COLUMN", help="the independent units, such as country or author")
    add("--out", default="pyrotopics-results", metavar="DIR", help="default: %(default)s")
    add("--overwrite", action="store_true", help="replace the results that DIR holds")


@dataclass(frozen=True)
class Folder:
    """Where the results go. Every name starts with `prefix`."""

    path: Path
    prefix: str = ""

    NAMES = ("report.html", "trends.png", "prevalence.png", "topics.png", "tables", "fit.zip")

    def __truediv__(self, name: str) -> Path:
        return self.path / f"{self.prefix}{name}"

    def existing(self) -> list[Path]:
        return [self / name for name in self.NAMES if (self / name).exists()]

    def check(self, overwrite: bool) -> None:
        """Refuse a place that cannot take the results, without making anything."""
        places = (self.path, *self.path.absolute().parents)
        nearest = next(place for place in places if os.path.lexists(place))
        if not nearest.is_dir():
            raise ValueError(f"{nearest} is not a folder. Give --out a folder, new or existing.")
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise ValueError(
                f"Cannot write in {nearest}: {error.strerror}. Choose another --out."
            ) from error
        for path in self.existing():
            if path.is_dir() != (path == self / "tables"):
                raise ValueError(f"{path} is in the way. Move it, or choose another --out.")
            if not overwrite:
                raise ValueError(f"{path} exists. Pass --overwrite, or choose another --out.")


def run(arguments: argparse.Namespace) -> None:
    from pyrotopics.analysis.clusters import cluster_codes
    from pyrotopics.plot.selection import has_trends

    folder = Folder(Path(arguments.out).expanduser())
    folder.check(arguments.overwrite)
    model, options = _model(arguments, arguments.model or "utm"), _options(arguments)
    method = _method(arguments, model, options["device"])
    checkpoint = _checkpoint(arguments.checkpoint, folder)
    corpus = reading.read(arguments)
    if arguments.model is None and not has_trends(corpus):
        model = _model(arguments, "lda")
    print(corpus, flush=True)
    if arguments.cluster is not None:
        cluster_codes(corpus, arguments.cluster)  # refused now, not after the fit
    if checkpoint:
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
    result = pt.fit(model, corpus, method=method, checkpoint=checkpoint, **options)
    _present(
        result, folder, cluster=arguments.cluster, title=f"Topics in {_subject(arguments.files)}"
    )


def run_demo(arguments: argparse.Namespace) -> None:
    folder = Folder(Path(arguments.out).expanduser(), "demo-")
    folder.check(overwrite=True)
    print("Reading the State of the Union addresses, paragraph by paragraph.", flush=True)
    corpus = pt.datasets.state_of_the_union()
    print(f"{corpus}\nFitting. The first run also compiles the sampler.", flush=True)
    result = pt.fit(pt.UTM(_DEMO_TOPICS), corpus)
    shown = result.topic_word()[0].sel(word=list(_DEMO_WORDS)).argmax("topic").values.tolist()
    _present(result, folder, shown, title="The State of the Union", note=_DEMO_CREDIT)


def _model(arguments: argparse.Namespace, name: str) -> Any:
    check_count("--topics", arguments.topics, least=2)
    if arguments.markov and name not in ("utm", "cutm"):
        raise ValueError(f"--markov is for utm and cutm with several periods, not for {name}.")
    options = {"markov": True} if arguments.markov else {}
    return getattr(pt, "ToT" if name == "tot" else name.upper())(arguments.topics, **options)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    from pyrotopics.fitting import MAX_CHAINS
    from pyrotopics.inference.consensus import MAX_RERUNS, MIN_RERUNS

    check_count("--seed", arguments.seed, least=0)
    check_count("--chains", arguments.chains, most=MAX_CHAINS)
    if arguments.threads is not None:
        check_count("--threads", arguments.threads)
    if arguments.reruns:
        check_count("--reruns, unless it is 0,", arguments.reruns, MIN_RERUNS, MAX_RERUNS)
    names = ("seed", "reruns", "chains", "threads", "device")
    return {name: getattr(arguments, name) for name in names}


def _method(arguments: argparse.Namespace, model: Any, device: str) -> Any:
    from pyrotopics.inference.methods import METHODS
    from pyrotopics.inference.resources import choose_device

    name = arguments.method or model.methods[0]
    check_choice(f"--method for {type(model).__name__}", name, model.methods)
    given = {key: value for key in _SETTINGS if (value := getattr(arguments, key)) is not None}
    known = [item.name for item in fields(METHODS[name]) if item.name in _SETTINGS]
    if unknown := [as_flag(key) for key in given if key not in known]:
        usable = ", ".join(map(as_flag, known))
        raise ValueError(f"{unknown[0]} does not go with --method {name}, which takes {usable}.")
    method = METHODS[name](**given)
    choose_device(device, method)
    return method


def _checkpoint(name: str | None, folder: Folder) -> Path | None:
    """The file, which may be in the folder for the results even if that is yet to be made."""
    if name is None:
        return None
    path = Path(name).expanduser().resolve()
    taken = [(folder / result).resolve() for result in folder.NAMES] + [folder.path.resolve()]
    if path.is_dir() or path in taken:
        raise ValueError(
            f"--checkpoint must be a file of its own, such as run.checkpoint, not {name}."
        )
    if not (path.parent.is_dir() or path.parent == folder.path.resolve()):
        raise ValueError(f"There is no folder {path.parent} for --checkpoint. Make it first.")
    return path


def in_flags(message: str) -> str:
    """A message of the library, with the arguments of `pt.fit` spelled as options too."""
    message = re.sub(r"method=pt\.\w+\(([^)]*)\)", lambda call: call[1].replace(",", ""), message)
    names = "|".join([*_SETTINGS, "method", "chains", "device", "reruns", "cluster"])
    keyword = rf"(?<!\S)({names})='?([\w:]+(?:\.\d+)?)'?"
    return reading.in_flags(re.sub(keyword, lambda pair: f"{as_flag(pair[1])} {pair[2]}", message))


def _subject(files: list[str]) -> str:
    return Path(files[0]).resolve().name if len(files) == 1 else f"{len(files)} files"


def _present(
    result: "Fit",
    folder: Folder,
    shown: list[int] | None = None,
    cluster: str | None = None,
    **heading: str,
) -> None:
    from pyrotopics.reporting.figures import write_figures
    from pyrotopics.reporting.tables import write_tables
    from pyrotopics.reporting.terminal import summary

    folder.path.mkdir(parents=True, exist_ok=True)
    result.save(folder / "fit.zip")  # first, so that nothing later can lose the long work
    pt.report(
        result,
        folder / "report.html",
        title=heading["title"],
        note=heading.get("note"),
        cluster=cluster,
    )
    write_tables(result, folder / "tables", cluster)
    figures = {name: folder / f"{name}.png" for name in ("topics", "trends", "prevalence")}
    write_figures(result, figures, shown, cluster)

    print(summary(result, cluster))
    for finding in result.diagnose():
        print(f"\n{textwrap.fill(in_flags(repr(finding)), 96, break_on_hyphens=False)}")
    print("\nWritten; open the first in a browser:", *folder.existing(), sep="\n  ")
