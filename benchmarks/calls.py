"""The seconds of every public call and command, at three sizes and three numbers of topics.

The sizes are tried at the middle K, and the K at the middle size, on simulated texts with citations
and metadata. Each answer is asked of a fit that has computed nothing yet. The table is written to
benchmarks/calls.md, from the slowest call down.
"""

import argparse
import inspect
import io
import platform
import sys
import tempfile
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

import pyrotopics as pt
from pyrotopics import cli

PERIODS, LENGTH, WORDS = 9, 50, 6000
MOST_REFITTED = 10_000  # documents; a call that makes many fits takes that many times `fit`
REFITTING = {"compare", "backtest", "refits", "robustness", "pyrotopics check"}
REFITTING |= {"plot.comparison", "plot.robustness", "plot.topic_tree"}
BY_CUTM = {"confusability", "confusability_changes", "confusability_over_time"}
BY_DSNTM = {"attention", "lineage"}
OPTIONS = {"threads": 1, "device": "cpu", "progress": False}


class Case:
    """One corpus, as files and as a `Corpus`, with its fits. Later calls use what earlier made."""

    def __init__(self, size, num_topics, folder):
        self.num_topics, self.folder, self.made = num_topics, folder, {}
        table = texts(size, num_topics)
        is_new = table["year"] == table["year"].max()
        self.file, self.new_file = folder / "old.parquet", folder / "new.parquet"
        table[~is_new].to_parquet(self.file)
        table[is_new].to_parquet(self.new_file)
        self.new = pt.read_corpus(self.new_file, references="references", period=1)

    def calls(self):
        """Each name with its call. What it returns is in `made` before the next is listed."""
        made, folder, model = self.made, self.folder, pt.UTM(self.num_topics)

        def read():
            return pt.read_corpus(self.file, references="references", period=1)

        def short_fit(kind, method):
            options = OPTIONS | {"method": method, "reruns": 4}
            return lambda: pt.fit(kind(self.num_topics), made["read_corpus"], **options)

        yield "read_corpus", read
        corpus = made["read_corpus"]
        yield "fit", lambda: pt.fit(model, corpus, **OPTIONS)
        yield "fit, 30 sweeps of CUTM", short_fit(pt.CUTM, pt.Gibbs(warmup=10, draws=20, thin=1))
        yield "fit, an epoch of DSNTM", short_fit(pt.DSNTM, pt.SVI(epochs=1))
        yield "compare", lambda: pt.compare([model], corpus, **OPTIONS)
        yield "backtest", lambda: pt.backtest(model, corpus, cutoffs=1, **OPTIONS)
        yield "refits", lambda: pt.refits(made["fit"], **OPTIONS)
        yield "robustness", lambda: pt.robustness({"first": self.fresh(), **made["refits"]})
        yield "report", lambda: pt.report(self.fresh(), folder / "report.html")
        arguments = self.arguments()
        for prefix, owner in ("", pt.Fit), ("plot.", pt.plot):
            for name in public(owner):
                yield prefix + name, self.answer(getattr(owner, name), name, arguments)
        yield "load", lambda: pt.load(folder / "fit.zip")
        yield from self.commands()

    def fresh(self, name=""):
        if name in BY_CUTM:
            return self.made["fit, 30 sweeps of CUTM"].with_labels({})
        return self.made["fit, an epoch of DSNTM" if name in BY_DSNTM else "fit"].with_labels({})

    def arguments(self):
        """A value for each argument that some call requires."""
        result, corpus = self.made["fit"], self.made["read_corpus"]
        periods = corpus.timeline.labels
        return {
            "by": "group",
            "first": "a",
            "second": "b",
            "formula": "group + x",
            "along": "x",
            "topic": 0,
            "source_topic": 1,
            "period": periods[-1],
            "source_period": periods[0],
            "corpus": self.new,
            "documents": self.new,
            "path": self.folder / "fit.zip",
            "labels": {0: "first"},
            "topics": {"both": [0, 1]},
            "at": periods[len(periods) // 2],
            "words": corpus.vocabulary[:3],
            "frame": pd.DataFrame({"y": np.arange(len(corpus))}, corpus.ids),
            "table": self.made.get("compare"),
            "fits": {"first": result, **self.made.get("refits", {})},
            "with_codes": result.coding_sheet(20).assign(code="a"),
            "intrusion_score": result.intrusion_test()[0].assign(answer=1),
        }

    def answer(self, function, name, arguments):
        """The call with its required arguments. A figure is also drawn."""
        parameters = inspect.signature(function).parameters.values()
        required = [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]

        def call():
            given = arguments | {"sheet": arguments.get(name)}
            given["self"] = given["result"] = self.fresh(name)
            found = function(*(given[argument] for argument in required))
            if hasattr(found, "savefig"):
                found.savefig(io.BytesIO())

        return call

    def commands(self):
        results, reading = self.folder / "results", ["--references", "references", "--period", 1]
        on_one_thread = ["--threads", 1, "--device", "cpu"]
        lines = [
            ["inspect", self.file, *reading],
            [
                "fit",
                self.file,
                *reading,
                "--topics",
                self.num_topics,
                *on_one_thread,
                "--out",
                results,
            ],
            ["report", self.folder / "fit.zip", "--out", self.folder / "again"],
            ["extend", self.folder / "fit.zip", self.new_file, "--out", self.folder / "more"],
            ["check", results, *on_one_thread],
        ]
        for line in lines:
            yield f"pyrotopics {line[0]}", lambda line=line: command(line)


def command(line):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        status = cli.main([str(word) for word in line])
    if status:
        raise RuntimeError(errors.getvalue())


def public(owner):
    names = [name for name in dir(owner) if not name.startswith("_")]
    return [name for name in names if inspect.isfunction(getattr(owner, name))]


def texts(size, num_topics):
    """With one more period, for `extend`."""
    rise = {0: 1 / num_topics}
    simulated = pt.datasets.simulate(
        num_topics, PERIODS + 1, size // PERIODS, WORDS, LENGTH, trends=rise, citations=3
    )[0]
    rng, counts = np.random.default_rng(0), simulated.counts
    letters = np.array(list("bcdfghklmnprstvz"))
    words = np.array(["".join(word) for word in rng.choice(letters, (WORDS, 7))], object)
    tokens = np.split(words[counts.indices.repeat(counts.data)], simulated.lengths.cumsum()[:-1])
    references = [[] for _ in tokens]
    for citing, cited in simulated.links.tolist():
        references[citing].append(f"d{cited}")
    return pd.DataFrame(
        {
            "id": [f"d{number}" for number in range(len(tokens))],
            "text": [" ".join(rng.permutation(text)) for text in tokens],
            "year": 2000 + simulated.period_index,
            "references": references,
            "group": rng.choice(list("abc"), len(tokens)),
            "x": rng.normal(size=len(tokens)),
        }
    )


def timed(size, num_topics):
    """A call that fails is named, and the others go on."""
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        case = Case(size, num_topics, Path(folder))
        for name, call in case.calls():
            if name in REFITTING and size > MOST_REFITTED:
                continue
            start = time.process_time()
            try:
                case.made[name] = call()
            except Exception as error:
                print(f"  {name} failed: {error!r}", file=sys.stderr)
                times[name] = np.inf
            else:
                times[name] = time.process_time() - start
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=3, default=[2000, 9000, 45_000])
    parser.add_argument("--topics", type=int, nargs=3, default=[7, 27, 60])
    parser.add_argument("--out", type=Path, default=Path(__file__).with_suffix(".md"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    sizes, topics, columns = arguments.sizes, arguments.topics, {}
    cases = sorted({(size, topics[1]) for size in sizes} | {(sizes[1], k) for k in topics})
    with threadpool_limits(1):
        timed(300, topics[0])  # imports, and compiles what does not depend on K
        for size, num_topics in cases:
            tiny = pt.datasets.simulate(2, 2, 50, 50, 20)[0]
            for model in pt.UTM(num_topics), pt.ETM(num_topics):
                pt.fit(model, tiny, reruns=2, method=pt.SVI(epochs=1), **OPTIONS)
            name = f"{size:,} documents, K={num_topics}"
            columns[name] = timed(size, num_topics)
            print(f"{name}: {sum(columns[name].values()):.0f} s", flush=True)

    table = pd.DataFrame(columns)
    lines = [
        f"Seconds on one thread of {platform.machine()}, by `python benchmarks/calls.py`. A call "
        f"that makes several fits is timed up to {MOST_REFITTED:,} documents.",
        "",
        f"| Call | {' | '.join(table.columns)} |",
        "|---" * (1 + len(columns)) + "|",
    ]
    for name, row in table.loc[table.max(axis=1).sort_values(ascending=False).index].iterrows():
        cells = [f"{value:.2f}".replace("nan", "").replace("inf", "failed") for value in row]
        lines.append(f"| `{name}` | {' | '.join(cells)} |")
    arguments.out.write_text("\n".join(lines) + "\n")
    print(*lines, sep="\n")
    sys.exit(bool(np.isinf(table.to_numpy()).any()))


if __name__ == "__main__":
    main()
