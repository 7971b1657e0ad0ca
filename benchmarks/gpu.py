"""Every model on a GPU and on the CPU, as tables for docs/performance.md.

It needs no network. `--device cpu --small` tries the script itself on a machine without a GPU.
"""

import argparse
import time

import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

import pyrotopics as pt
from pyrotopics.inference.svi import trainer as svi
from pyrotopics.ops.devices import choose_device
from pyrotopics.posterior.alignment import match
from pyrotopics.runtime import isolation
from pyrotopics.runtime.run import Run

MODELS = ["LDA", "UTM", "CUTM", "ToT", "DTM", "ETM", "DETM", "DSNTM"]
WARM_UP, PROFILED = 30, 10  # steps


def timed(model, corpus, device, method="svi"):
    start = time.perf_counter()
    result = pt.fit(model, corpus, method=method, device=device, progress=False)
    return result, time.perf_counter() - start


def step_profile(model, corpus, device):
    """A step's milliseconds, the device's own, and the kernel that takes most of those."""
    with isolation.training(1, device):
        program = model.build(corpus).to(device)
        program.uses_param_store = False
        run = Run(np.random.SeedSequence(0), device=device)
        trainer = svi.Trainer(program, program.default_svi, run)
        trainer.take_steps(range(WARM_UP))
        start = time.perf_counter()
        trainer.take_steps(range(PROFILED))
        seconds = time.perf_counter() - start
        kind = "device" if device.type == "cuda" else "cpu"
        with profile(activities=[getattr(ProfilerActivity, device.type.upper())]) as found:
            trainer.take_steps(range(PROFILED))
    times = {event.key: getattr(event, f"self_{kind}_time_total") for event in found.key_averages()}
    busiest = max(times, key=times.get, default="none").split("<")[0][:40]
    return 1e3 * seconds / PROFILED, sum(times.values()) / 1e3 / PROFILED, f"`{busiest}`"


def row(*cells):
    texts = [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("|", " | ".join(texts), "|", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def every_model(device, size):
    corpus, _ = pt.datasets.simulate(20, 6, 1000 // size, 3000 // size, 80, citations=3)
    train, test = corpus.split()
    header(
        *("Model", "Seconds", "On the CPU", "Perplexity", "On the CPU", "Least overlap of topics"),
        *("A step, ms", "Device busy, ms", "Longest kernel"),
    )
    method = pt.SVI(epochs=10 // size + 1)
    timed(pt.DSNTM(2), test, "cpu", pt.SVI(epochs=1))  # compiles the CPU's loops
    for name in MODELS:
        model = getattr(pt, name)(20)
        fits, seconds = zip(*(timed(model, train, d, method) for d in (device, "cpu")), strict=True)
        overlap = match(*(fit.topic_word().mean("period").values for fit in fits))[1].min()
        scores = [fit.evaluate(test)["perplexity"] for fit in fits]
        row(name, *seconds, *scores, float(overlap), *step_profile(model, train, device))


def every_sampler(device, size):
    train, test = pt.datasets.simulate(20, 6, 1000 // size, 3000 // size, 80)[0].split()
    header("By Gibbs", "Seconds", "On the CPU", "Perplexity", "On the CPU")
    for name in MODELS[:4]:
        model = getattr(pt, name)(20)
        timed(model, train, device, pt.Gibbs(warmup=2, draws=2))  # compiles the kernels
        fits, seconds = zip(
            *(timed(model, train, d, "gibbs") for d in (device, "cpu")), strict=True
        )
        row(name, *seconds, *(fit.evaluate(test)["perplexity"] for fit in fits))


def large_fits(device, size):
    header("Fit", "Documents", "Seconds")
    corpus, _ = pt.datasets.simulate(20, 7, 2016 // size, 5540 // size, 80, citations=5)
    method = pt.SVI(epochs=200 // size)
    seconds = timed(pt.DSNTM.paper(), corpus, device, method)[1]
    row(f"`DSNTM.paper()`, {method.epochs} epochs", f"{len(corpus):,}", seconds)
    corpus, _ = pt.datasets.simulate(50, 20, 50_000 // size**2, 30_000 // size, 80)
    for method in "gibbs", "svi":
        seconds = timed(pt.UTM(50), corpus, device, method)[1]
        row(f"`UTM(50)` by {method}, with its reruns", f"{len(corpus):,}", seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true", help="use tiny corpora")
    arguments = parser.parse_args()
    device, size = choose_device(arguments.device, True), 50 if arguments.small else 1
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "The CPU"
    print(f"{name}, with torch {torch.__version__}, against {torch.get_num_threads()} CPU threads.")
    every_model(device, size)
    every_sampler(device, size)
    large_fits(device, size)


if __name__ == "__main__":
    main()
