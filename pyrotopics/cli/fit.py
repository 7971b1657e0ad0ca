"""`pyrotopics fit`: from documents to a report, figures and tables."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyrotopics as pt
from pyrotopics.checks import check_choice, check_count
from pyrotopics.cli import output, reading
from pyrotopics.cli.commands import note_command
from pyrotopics.cli.folder import NAMES, Folder
from pyrotopics.messages import as_flag, some

if TYPE_CHECKING:
    from pyrotopics.corpus import Corpus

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
# The options that only some models take.
_ONLY_FOR = {
    "markov": ("utm", "cutm"),
    "keywords": ("lda", "utm", "cutm", "tot"),
    "covariates": ("lda", "utm"),
    "document_vectors": ("lda", "utm"),
    "window": ("dsntm",),
}


def add_parser(subparsers: Any) -> None:
    summary = "fit a model to a file, print what rose and fell, and write a report"
    parser = subparsers.add_parser("fit", help=summary, description=summary.capitalize() + ".")
    _add_fit_arguments(parser)
    output.add_arguments(parser)
    reading.add_arguments(parser)
    parser.set_defaults(run=run, assist=assist)


def _add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", type=str.lower, choices=MODELS, help="default: utm, or lda for a single period")
    add("--topics", type=int, default=20, metavar="K", help="their number (default: 20)")
    add("--markov", action="store_true", help="link each period to the last, in utm and cutm")
    add(
        "--keywords",
        metavar="FILE",
        help="topics that you name, a line each: trade: tariff, export",
    )
    add("--covariates", metavar="FORMULA", help="metadata for the prior of shares, in lda and utm")
    add("--window", type=int, metavar="N", help="the earlier periods that dsntm attends to")

    add = parser.add_argument_group("fitting (the defaults follow the corpus)").add_argument
    add("--method", choices=("gibbs", "mh", "svi"), help="default: the model's best")
    for name, (kind, text) in _SETTINGS.items():
        add(as_flag(name), type=kind, metavar="N", help=text)
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--chains", type=int, default=1, metavar="N", help="independent runs (default: 1)")
    add(
        "--reruns",
        type=int,
        metavar="N",
        help="quick fits on subsamples; 0 for none (default: 80, or 128 for SVI)",
    )
    add("--threads", type=int, metavar="N", help="default: as many as torch uses; 1 for small SVI")
    default = "a GPU if there is one, which the Gibbs sampler takes from 200,000 tokens on"
    add("--device", default="auto", help=f"cpu, cuda or cuda:N (default: {default})")
    add("--checkpoint", metavar="FILE", help="lets the same command resume after an interruption")


def run(arguments: argparse.Namespace) -> None:
    print(f"Reading {some(arguments.files, 3)}.", flush=True)  # the imports take seconds
    from pyrotopics.cli.naming import read_labels
    from pyrotopics.reporting.used import device

    folder, asked = Folder(arguments.out, arguments.overwrite), output.questions(arguments)
    model, options = _job(arguments)
    options["checkpoint"] = checkpoint = _checkpoint(arguments.checkpoint, folder)
    keywords, labels = getattr(model, "keywords", None) or {}, {}
    if arguments.labels is not None:
        labels = read_labels(arguments.labels, arguments.topics, list(keywords))
    model, corpus = _read(arguments, model)
    print(corpus, flush=True)
    for name, words in keywords.items():
        print(f"Keywords of {name}: {', '.join(words)}", flush=True)
    asked.check(corpus)
    if checkpoint:
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
    print(f"Fitting {type(model).__name__} with {model.num_topics} topics.", flush=True)
    result = pt.fit(model, corpus, **options).with_labels(labels)
    print(f"Fitted on {device(result.settings)}.", flush=True)
    note_command(result, arguments)
    output.present(result, folder, asked, arguments.title)


def assist(arguments: argparse.Namespace) -> None:
    """What a process other than the first does under `torchrun`: its part of a fit by SVI."""
    model, options = _job(arguments)
    if isinstance(options["method"], pt.SVI):
        model, corpus = _read(arguments, model)
        if arguments.checkpoint is not None:  # every process resumes from it; the first writes it
            Path(arguments.checkpoint).expanduser().parent.mkdir(parents=True, exist_ok=True)
        pt.fit(model, corpus, progress=False, checkpoint=arguments.checkpoint, **options)


def _job(arguments: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """The model and the options of `pt.fit`, checked as far as they can be without the corpus."""
    from pyrotopics.cli.naming import read_keywords

    keywords = None if arguments.keywords is None else read_keywords(arguments.keywords)
    model, options = _model(arguments, arguments.model or "utm", keywords), _options(arguments)
    return model, options | {"method": _method(arguments, model, options["device"])}


def _read(arguments: argparse.Namespace, model: Any) -> tuple[Any, "Corpus"]:
    """The corpus, and LDA in place of the default model if it has only one period."""
    from pyrotopics.study import has_trends

    corpus = reading.read(arguments)
    if arguments.model is None and not has_trends(corpus):
        model = _model(arguments, "lda", model.keywords)
    return model, corpus


def _model(arguments: argparse.Namespace, name: str, keywords: Any) -> Any:
    check_count("--topics", arguments.topics, least=2)
    values = {option: getattr(arguments, option) for option in _ONLY_FOR} | {"keywords": keywords}
    given = {
        key: value for key, value in values.items() if value is not None and value is not False
    }
    for option in given:
        if name not in (models := _ONLY_FOR[option]):
            condition = " with several periods" if option == "markov" else ""
            usable = " or ".join(models) + condition
            raise ValueError(f"{as_flag(option)} is for {usable}, not for {name}.")
    if "covariates" in given:
        output.check_formula("--covariates", given["covariates"])
    given.pop("document_vectors", None)  # they belong to the corpus
    return getattr(pt, "ToT" if name == "tot" else name.upper())(arguments.topics, **given)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    from pyrotopics.inference.job import MAX_CHAINS
    from pyrotopics.reruns.consensus import MAX_RERUNS, MIN_RERUNS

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
    from pyrotopics.ops.devices import choose_device

    name = arguments.method or model.methods[0]
    check_choice(f"--method for {type(model).__name__}", name, model.methods)
    given = {key: value for key in _SETTINGS if (value := getattr(arguments, key)) is not None}
    known = [item.name for item in fields(METHODS[name]) if item.name in _SETTINGS]
    if unknown := [as_flag(key) for key in given if key not in known]:
        usable = ", ".join(map(as_flag, known))
        raise ValueError(f"{unknown[0]} does not go with --method {name}, which takes {usable}.")
    method = METHODS[name](**given)
    choose_device(device, wants_gpu=False)  # to refuse one that is not there
    return method


def _checkpoint(name: str | None, folder: Folder) -> Path | None:
    """The file, which may be in the folder for the results even if that is yet to be made."""
    if name is None:
        return None
    path = Path(name).expanduser().resolve()
    taken = [(folder / result).resolve() for result in NAMES] + [folder.path.resolve()]
    if path.is_dir() or path in taken:
        raise ValueError(
            f"--checkpoint must be a file of its own, such as run.checkpoint, not {name}."
        )
    if not (path.parent.is_dir() or path.parent == folder.path.resolve()):
        raise ValueError(f"There is no folder {path.parent} for --checkpoint. Make it first.")
    return path
