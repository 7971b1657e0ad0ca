"""What the reproductions of both papers share: the corpus, kept fits, tables and figures."""

import argparse
import re
import sys
import time
from pathlib import Path

import numpy as np
from scipy import stats

import pyrotopics as pt


def parser(description, parts, *, period, topics):
    result = argparse.ArgumentParser(description=description)
    add = result.add_argument
    add("file", help="a corpus, in any format that pt.read_corpus takes")
    add("--period", type=int, default=period, help="years in a period (default: %(default)s)")
    add("--years", type=int, nargs=2, metavar=("FIRST", "LAST"), help="leave out other years")
    add("--seq-year", type=int, help="for LDA-C counts: the year of the -seq.dat's first period")
    add("--min-df", type=int, help="the fewest documents that a word may be in")
    add("--topics", type=int, default=topics, help="(default: %(default)s)")
    add("--reruns", type=int, help="quick fits for the consensus start (default: as in pt.fit)")
    add("--threads", type=int, default=1, help="(default: %(default)s)")
    add("--only", nargs="+", choices=parts, help="run these parts alone")
    add("--out", type=Path, help="the folder for results (default: build/ and the file's name)")
    return result


class Experiment:
    """One corpus and its split. Fits are kept in the folder, so a second run starts from them."""

    def __init__(self, arguments, paper):
        sys.stdout.reconfigure(line_buffering=True)
        self.arguments, self.num_topics = arguments, arguments.topics
        self.options = {"threads": arguments.threads, "reruns": arguments.reruns}
        self.folder = arguments.out or Path("build", f"{paper}-{Path(arguments.file).stem}")
        (self.folder / "fits").mkdir(parents=True, exist_ok=True)
        self.corpus = _read(arguments)
        self.train, self.test = self.corpus.split(0.2)
        print(self.corpus)

    def run(self, parts):
        for part in self.arguments.only or parts:
            print(f"\n{getattr(self, part).__doc__}")
            getattr(self, part)()

    def fit(self, name, model, seed=0, method=None):
        """A fit to the training documents, and the CPU seconds that it took."""
        stem = re.sub(r"\W+", "-", f"{name} {model.num_topics} {seed}".lower())
        path, clock = (self.folder / "fits" / f"{stem}.{suffix}" for suffix in ("fit", "seconds"))
        if path.exists() and _is_same((kept := pt.load(path)).corpus, self.train):
            return kept, float(clock.read_text())
        start = time.process_time()
        result = pt.fit(model, self.train, method=method, seed=seed, **self.options)
        seconds = time.process_time() - start
        clock.write_text(str(seconds))
        result.save(path)
        return result, seconds

    def table(self, name, table):
        table.to_csv(self.folder / f"{name}.csv")
        print(table.to_string(na_rep="", float_format="{:.4g}".format))

    def figure(self, name, drawn):
        drawn.figure.savefig(self.folder / f"{name}.png", dpi=100)
        print(f"Wrote {self.folder / name}.png")


def half_width(values):
    """Of the 95% interval of a mean, by Student's t."""
    return stats.t.ppf(0.975, len(values) - 1) * values.sem() if len(values) > 1 else np.nan


def _read(arguments):
    period = arguments.period
    if arguments.years:
        first, last = arguments.years
        period = [*range(first, last + 1, period), last + 1]
    options = {"period": period, "time": arguments.seq_year, "min_df": arguments.min_df}
    return pt.read_corpus(arguments.file, **{k: v for k, v in options.items() if v is not None})


def _is_same(one, other):
    return (
        one.vocabulary == other.vocabulary
        and one.periods.equals(other.periods)
        and one.citations.equals(other.citations)
        and not (one.counts != other.counts).nnz
    )
