"""The whole of `pyrotopics fit`, through to the report, against topica's fit alone.

Each round runs the command with nothing compiled, then again, and then topica's LDA on the same
counts and threads. Each round has another seed, since a chain that is still climbing goes on for
longer. The figures are the medians over the rounds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import systems
import task as tasks


def command(file, threads, seed, folder):
    """The seconds and the peak megabytes. numba's cache is the one in `folder`."""
    arguments = ["fit", file, "--out", folder / "results", "--overwrite", "--threads", str(threads)]
    arguments += ["--seed", str(seed)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "pyrotopics", *arguments], env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def whole_task(file):
    import pyrotopics as pt

    corpus = pt.read_corpus(file)
    return tasks.Task(list(corpus.vocabulary), corpus.counts, corpus.period_index, *[None] * 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    # A child's peak memory starts from its parent's, so this process imports little.
    task, rows = systems.in_new_process(whole_task, arguments.file), []
    print(f"{task.counts.shape[0]:,} documents, {task.counts.sum():,} tokens", flush=True)
    for seed in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            (first, first_peak), (later, peak) = (
                command(arguments.file, arguments.threads, seed, Path(folder)) for _ in range(2)
            )
        job = "topica LDA", task, 20, arguments.threads, [None]
        ((_, theirs, _),) = systems.in_new_process(systems.run, *job)
        print(f"  first run {first:.1f} s, later {later:.1f} s, topica {theirs:.1f} s", flush=True)
        rows.append([theirs / later, peak, theirs / first, first_peak])
    print(
        "The command: {:.2f} times as fast as topica's fit, with a peak of {:.0f} MB\n"
        "Its first run: {:.2f} times as fast, with a peak of {:.0f} MB".format(*np.median(rows, 0))
    )


if __name__ == "__main__":
    main()
