"""How well the samplers mix on a corpus, and whether CUTM's methods find a planted confusability.

python benchmarks/chains.py text aan.parquet
python benchmarks/chains.py planted
"""

import argparse
import time

import numpy as np
import pandas as pd

import pyrotopics as pt

PLANTED = 0.3


def timed(model, corpus, **options):
    start = time.process_time()
    return pt.fit(model, corpus, threads=1, **options), time.process_time() - start


def holds_the_trends(short, long):
    """For each topic of `long`, whether the rerun interval of its match holds its change."""
    pairs = pt.robustness([long, short])["matched_topic"].to_numpy()[1::2]
    own, change = short.trends().iloc[pairs], long.trends()["change"].to_numpy()
    return (own["rerun_lower"].to_numpy() <= change) & (change <= own["rerun_upper"].to_numpy())


def on_text(arguments):
    import arviz as az

    frame = pd.read_parquet(arguments.file).query("year >= @arguments.since")
    frame = frame.sample(arguments.documents, random_state=0)[["id", "text", "year"]]
    corpus = pt.Corpus.from_frame(frame, text="text", time="year", period=arguments.period)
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
    parser.add_argument("what", choices=["text", "planted"])
    parser.add_argument("file", nargs="?", help="a Parquet file with id, text and year")
    parser.add_argument("--since", type=int, default=1998, help="leave out earlier years")
    parser.add_argument("--period", type=int, default=2, help="years in a period")
    parser.add_argument("--documents", type=int, default=2500, help="the size of a random sample")
    parser.add_argument("--topics", type=int, default=10)
    parser.add_argument("--seeds", type=int, choices=range(1, 7), default=4)
    arguments = parser.parse_args()
    {"text": on_text, "planted": planted}[arguments.what](arguments)
