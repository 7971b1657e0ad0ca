"""How well the samplers mix on a corpus, and whether CUTM's methods find a planted confusability.

python benchmarks/chains.py text aan.parquet
python benchmarks/chains.py error aan.parquet
python benchmarks/chains.py planted
"""

import argparse
import time

import numpy as np
import pandas as pd

import pyrotopics as pt
from pyrotopics.posterior.alignment import match

PLANTED = 0.3


def timed(model, corpus, **options):
    start = time.process_time()
    return pt.fit(model, corpus, threads=1, **options), time.process_time() - start


def matched_trends(short, long):
    """The trends of both fits, in the order of the topics of `short`."""
    partners = match(*(fit.topic_word().values[0] for fit in (short, long)))[0]
    own, other = (fit.trends().set_index("topic").sort_index() for fit in (short, long))
    return own, other.iloc[partners].reset_index(drop=True)


def holds_the_trends(short, long):
    """For each topic, whether the rerun interval of `short` holds the change of `long`."""
    own, other = matched_trends(short, long)
    return other["change"].between(own["rerun_lower"], own["rerun_upper"]).to_numpy()


def sample_of(arguments):
    frame = pd.read_parquet(arguments.file).query("year >= @arguments.since")
    frame = frame.sample(arguments.documents, random_state=0)[["id", "text", "year"]]
    return pt.Corpus.from_frame(frame, text="text", time="year", period=arguments.period)


def error(arguments):
    """The Monte Carlo error that a default chain reports, and its distance from a long one."""
    corpus, model, rows = sample_of(arguments), pt.UTM(arguments.topics), []
    for seed in range(arguments.seeds):
        short = timed(model, corpus, seed=seed)[0]
        sweeps = int(short.history["sweep"].max())
        method = pt.Gibbs(warmup=2 * sweeps, draws=100, thin=8 * sweeps // 100)
        own, other = matched_trends(short, timed(model, corpus, method=method, seed=seed)[0])
        found = (own["change"] - other["change"]) / own.eval("(rerun_upper - rerun_lower) / 2")
        reported = short.convergence().groupby("topic")["relative_error"].first()
        rows.append(pd.DataFrame({"reported": reported, "found": found}))
        print(f"  seed {seed}: {sweeps} sweeps", flush=True)
    table = pd.concat(rows)
    print("Root mean square, in half-widths:", np.sqrt((table**2).mean()).round(2).to_dict())
    print(
        f"Rerun intervals that hold the long chain's change: {(table.found.abs() <= 1).mean():.0%}"
    )


def on_text(arguments):
    import arviz as az

    corpus = sample_of(arguments)
    for model in (pt.UTM(arguments.topics), pt.CUTM(arguments.topics)):
        short, seconds = zip(*(timed(model, corpus, seed=s) for s in range(6)), strict=True)
        print(model)
        for seed in range(arguments.seeds):
            long, long_seconds = timed(model, corpus, chains=4, seed=seed)
            loo = az.loo(long.to_arviz(log_likelihood=True), pointwise=True)
            held = np.mean([holds_the_trends(fit, long) for fit in short], 1)
            row = long.convergence()[["r_hat", "ess"]].median().to_dict() | {
                "times one chain": long_seconds / np.median(seconds),
                "bad Pareto k": float((loo.pareto_k > 0.7).mean()),
                "trends held, same seed": held[seed],
                "other seeds": np.delete(held, seed).mean(),
            }
            print(f"  seed {seed}:", ", ".join(f"{k} {v:.3f}" for k, v in row.items()), flush=True)


def planted(_):
    rows = []
    for seed in range(5):
        confusions = [(2, 2, 3, PLANTED)]
        corpus, truth = pt.datasets.simulate(4, 4, 200, 120, 60, confusions=confusions, seed=seed)
        for method in pt.CUTM.methods:
            result, seconds = timed(pt.CUTM(4), corpus, method=method, seed=seed)
            source, topic = truth.match(result.topic_word())[2:]
            entry = result.confusability(0.9).sel(period="2002", source_topic=source, topic=topic)
            row = {name: float(value) for name, value in entry.items()}
            holds = row["lower"] <= PLANTED <= row["upper"]
            rows.append({"method": method, "seed": seed, **row, "holds": holds, "seconds": seconds})
    print(pd.DataFrame(rows).set_index(["method", "seed"]).sort_index().round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["text", "error", "planted"])
    parser.add_argument("file", nargs="?", help="a Parquet file with id, text and year")
    parser.add_argument("--since", type=int, default=1998, help="leave out earlier years")
    parser.add_argument("--period", type=int, default=2, help="years in a period")
    parser.add_argument("--documents", type=int, default=2500, help="the size of a random sample")
    parser.add_argument("--topics", type=int, default=10)
    parser.add_argument("--seeds", type=int, choices=range(1, 7), default=4)
    arguments = parser.parse_args()
    {"text": on_text, "error": error, "planted": planted}[arguments.what](arguments)
