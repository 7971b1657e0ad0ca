"""pyrotopics against other libraries, on the same data and threads, in one run.

Every ratio is their time over ours: above 1 we are faster, and below 1 we are slower.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import systems
import task as tasks

STATIC_PEERS = ["topica LDA", "tomotopy LDA", "gensim LDA", "scikit-learn LDA"]


class Bench:
    def __init__(self, arguments):
        self.task, self.arguments, self.rows = tasks.load(arguments), arguments, []
        counts = self.task.counts
        print(f"{counts.shape[0]:,} documents, {counts.shape[1]:,} words, {counts.sum():,} tokens")

    def fit(self, name, efforts=(None,), num_topics=20, threads=None):
        threads = threads or self.arguments.threads
        results = systems.in_new_process(systems.run, name, self.task, num_topics, threads, efforts)
        rows = []
        for effort, (topics, seconds, peak) in zip(efforts, results, strict=True):
            row = {"system": name, "topics": num_topics, "threads": threads}
            row |= {"effort": effort or "default", "seconds": seconds, "peak_mb": peak / 1e6}
            rows.append(row | {"perplexity": tasks.perplexity(self.task, topics)})
            text = "  {system}, K={topics}, effort {effort}, {threads} thread(s): {seconds:.1f} s, "
            print((text + "{peak_mb:.0f} MB, perplexity {perplexity:.1f}").format(**rows[-1]))
        self.rows += rows
        return rows

    def sweeps(self):
        """400 sweeps of LDA."""
        for size in (20, 100):
            (ours,), (theirs,) = (
                self.fit(n, [400], size) for n in ("LDA, sweeps alone", "tomotopy LDA")
            )
            ratio(f"400 sweeps at K={size} against tomotopy", theirs, ours)

    def many(self):
        """500 topics, with each library's usual settings."""
        (ours,), (theirs,) = (self.fit(name, num_topics=500) for name in ("LDA", "tomotopy LDA"))
        ratio("Default LDA at K=500 against 1,000 sweeps of tomotopy", theirs, ours)

    def static(self):
        """UTM against static models."""
        peers = [self.fit(name)[0] for name in self.arguments.peers]
        curve = self.fit("UTM", [30, 70, None])
        for peer in peers:
            ratio(f"Default UTM against {peer['system']}", peer, curve[-1])
        reach(min(peers, key=lambda row: row["perplexity"]), curve)

    def dynamic(self):
        """Models whose words change. Effort counts epochs after the start."""
        (peer,) = self.fit("topica DTM")
        for name in ("DETM", "DSNTM"):
            curve = self.fit(name, [1, 4, None])
            ratio(f"Default {name} against topica DTM", peer, curve[-1])
            reach(peer, curve)

    def mixing(self):
        """What CUTM's mixing costs."""
        (utm,), (cutm,) = (self.fit(name, [400], 100) for name in ("UTM", "CUTM"))
        ratio("UTM against CUTM at K=100, 400 sweeps", cutm, utm)

    def startup(self):
        """The command line's start."""
        ours, torch = _fastest("-m", "pyrotopics", "--help"), _fastest("-c", "import torch")
        ratio("pyrotopics --help against import torch", torch, ours)

    def write(self, folder):
        from matplotlib.figure import Figure

        folder.mkdir(parents=True, exist_ok=True)
        table = pd.DataFrame(self.rows)
        table.to_csv(folder / "peers.csv", index=False)
        figure = Figure(figsize=(7, 4), layout="constrained")
        ax = figure.subplots()
        chosen = table[(table["topics"] == 20) & (table["threads"] == self.arguments.threads)]
        for name, rows in chosen.sort_values("seconds").groupby("system"):
            style = "s--" if " " in name else "o-"
            ax.semilogx(rows["seconds"], rows["perplexity"], style, label=name)
        ax.set(xlabel="Seconds for a whole fit", ylabel="Held-out perplexity (lower is better)")
        figure.legend(loc="outside right upper", frameon=False)
        figure.savefig(folder / "peers.png", dpi=110)


def ratio(what, theirs, ours):
    print(f"{what}: {theirs['seconds'] / ours['seconds']:.2f} times as fast")


def reach(peer, curve):
    what = f"{curve[0]['system']} reaching {peer['system']}'s {peer['perplexity']:.1f}"
    if enough := [row for row in curve if row["perplexity"] <= peer["perplexity"]]:
        ratio(f"{what} (effort {enough[0]['effort']})", peer, enough[0])
    else:
        print(f"{what}: not reached")


def _fastest(*arguments):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    return {"seconds": min(once() for _ in range(3))}


def main():
    parts = ["sweeps", "many", "static", "dynamic", "mixing", "startup"]
    parser = argparse.ArgumentParser(description=__doc__)
    tasks.add_arguments(parser)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--peers", nargs="+", choices=STATIC_PEERS, default=STATIC_PEERS)
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    bench = Bench(arguments)
    for part in arguments.only:
        print(getattr(bench, part).__doc__)
        getattr(bench, part)()
    if bench.rows:
        bench.write(arguments.out)


if __name__ == "__main__":
    main()
