"""Speed against a peer, another checkout, or one thread, with both sides in each round.

    python benchmarks/ratios.py peer papers.csv --period 2
    python benchmarks/ratios.py threads papers.csv --period 2
    python benchmarks/ratios.py checkout papers.csv --topics 50 --against ../older
    python benchmarks/ratios.py million --against ../older

Each side runs in a process of its own, after a small job that loads its compiled code. A ratio is
the other side's time over ours, and the median of the rounds.
"""

import argparse
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import systems
import task as tasks

HERE = Path(__file__).resolve().parents[1]
MILLION_QUESTIONS = ["trends", "prevalence", "word_changes"]


def library(checkout):
    sys.path.insert(0, str(checkout))
    import pyrotopics as pt

    if not Path(pt.__file__).is_relative_to(checkout):
        sys.exit(f"{checkout} is no checkout of pyrotopics.")
    warnings.simplefilter("ignore")
    return pt


def seconds(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def fit_and_report(checkout, task, name, num_topics, threads, has_report):
    import torch
    from threadpoolctl import threadpool_limits

    pt, corpus = library(checkout), task.corpus()
    model, options = getattr(pt, name)(num_topics), {"threads": threads, "device": "cpu"}
    short = pt.Gibbs(warmup=4, draws=20, thin=1) if name == "UTM" else pt.SVI(epochs=1)
    torch.set_num_threads(threads)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(threads):
        few = corpus.take(np.arange(0, len(corpus), 1 + len(corpus) // 300))
        first = pt.fit(model, few, method=short, reruns=2, progress=False, **options)
        result, taken = seconds(lambda: pt.fit(model, corpus, progress=False, **options))
        if not has_report:
            return {f"{name}({num_topics})": taken}
        pt.report(first, Path(folder, "first.html"))
        writing = seconds(lambda: pt.report(result, Path(folder, "report.html")))[1]
    return {f"{name}({num_topics})": taken, "its report": writing}


def topica(task, num_topics):
    ((_, taken, _),) = systems.run("topica LDA", task, num_topics, 1, [None])
    return {f"UTM({num_topics})": taken}


def save_million(checkout, path, num_topics, size):
    """A short chain, since its length plays no part in the time of an answer."""
    pt = library(checkout)
    corpus = pt.datasets.simulate(num_topics, 20, size // 20, 30_000, 80)[0]
    method = pt.Gibbs(warmup=4, draws=20, thin=1)
    pt.fit(pt.UTM(num_topics), corpus, method=method, reruns=24, device="cpu").save(path)


def answers(checkout, path):
    """Each on a fit that has computed nothing yet."""
    import torch
    from threadpoolctl import threadpool_limits

    pt = library(checkout)
    result = pt.load(path)
    tiny = pt.datasets.simulate(2, 2, 100, 50, 40)[0]
    method = pt.Gibbs(warmup=4, draws=20, thin=1)
    pt.fit(pt.UTM(result.num_topics), tiny, method=method, reruns=2, device="cpu").word_changes()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        return {n: seconds(getattr(result.with_labels({}), n))[1] for n in MILLION_QUESTIONS}


def compare(ours, theirs, other, rounds):
    ratios = {}
    for _ in range(rounds):
        our_times, their_times = (systems.in_new_process(side) for side in (ours, theirs))
        for name, taken in our_times.items():
            print(f"  {name}: {taken:.2f} s against {their_times[name]:.2f} s", flush=True)
            ratios.setdefault(name, []).append(their_times[name] / taken)
    for name, values in ratios.items():
        spread = f"{min(values):.2f} to {max(values):.2f}"
        print(f"{name}: {np.median(values):.2f} times as fast as {other} ({spread})", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=["peer", "threads", "checkout", "million"])
    tasks.add_arguments(parser)
    parser.add_argument("--topics", type=int, default=20)
    parser.add_argument("--against", type=lambda text: Path(text).resolve(), metavar="CHECKOUT")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--documents", type=int, default=1_000_000, help="of `million`")
    arguments = parser.parse_args()
    other, size, rounds = arguments.against, arguments.topics, arguments.rounds
    if arguments.kind in ("checkout", "million") and other is None:
        parser.error(f"{arguments.kind} needs --against")

    if arguments.kind == "million":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "fit.zip")  # by the other checkout, as later ones open its files
            systems.in_new_process(save_million, other, path, size, arguments.documents)
            compare(partial(answers, HERE, path), partial(answers, other, path), other, rounds)
        return

    task = tasks.load(arguments)
    print(f"{task.counts.shape[0]:,} documents, {task.counts.sum():,} tokens", flush=True)

    def fit(checkout=HERE, name="UTM", threads=1, has_report=False):
        return partial(fit_and_report, checkout, task, name, size, threads, has_report)

    if arguments.kind == "peer":
        compare(fit(), partial(topica, task, size), "topica's LDA", rounds)
    elif arguments.kind == "checkout":
        compare(fit(has_report=True), fit(other, has_report=True), other, rounds)
    else:
        for name in "UTM", "DSNTM":
            compare(fit(name=name, threads=2), fit(name=name), "on one thread", rounds)


if __name__ == "__main__":
    main()
