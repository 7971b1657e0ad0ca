"""What covariates, keywords, effects, extend and many periods cost, each beside a plain fit."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import systems
import task as tasks

import pyrotopics as pt


def seconds(function):
    start = time.process_time()
    return function(), time.process_time() - start


def with_columns(corpus, count):
    values = np.random.default_rng(0).normal(size=(len(corpus), count))
    metadata = pd.DataFrame(values).add_prefix("x").assign(unit=np.arange(len(corpus)) % 500)
    options = {"times": corpus.times, "period": 1, "metadata": metadata}
    formula = " + ".join(metadata.columns[:count])
    return pt.Corpus.from_counts(corpus.counts, corpus.vocabulary, **options), formula


def models(arguments):
    corpus, formula = with_columns(tasks.load(arguments).corpus(), 10)
    plain, usual = seconds(lambda: pt.fit(pt.UTM(20), corpus, threads=1))
    words = plain.top_words(3).groupby("topic")["word"].agg(list)
    keywords = {f"topic {topic}": words[topic] for topic in range(0, 20, 4)}
    for name, value in {"covariates": formula, "keywords": keywords}.items():
        model = pt.UTM(20, **{name: value})
        _, taken = seconds(lambda model=model: pt.fit(model, corpus, threads=1))
        print(f"UTM with {name} takes {taken / usual:.2f} times as long as without ({usual:.1f} s)")

    old, new = corpus.split(1 / 11)
    fitted = pt.fit(pt.UTM(20), old, threads=1)
    for count in (0, 3):
        _, taken = seconds(lambda count=count: fitted.extend(new, new_topics=count))
        print(f"A tenth more, with {count} new topics: {usual / taken:.1f} times as fast as a fit")


def effects(arguments):
    """The fit is the shortest that is of any use, so a default one only takes longer."""
    corpus, formula = with_columns(pt.datasets.simulate(50, 10, 10_000, 5000, 40)[0], 30)
    method = pt.Gibbs(warmup=10, draws=10, thin=1)
    result, fitting = seconds(
        lambda: pt.fit(pt.LDA(50), corpus, method=method, reruns=8, threads=1)
    )
    _, taken, before, peak = systems.measured(lambda: result.effects(formula, cluster="unit"))
    print(
        f"effects on 100,000 documents, 50 topics and 30 terms: {taken:.1f} s against "
        f"{fitting:.1f} for the fit, and {(peak - before) / 1e6:.0f} MB"
    )


def periods(arguments):
    def work():
        with tempfile.TemporaryDirectory() as folder:
            result = pt.fit(pt.DSNTM(20), corpus, method=pt.SVI(epochs=1), threads=1)
            result.merges(), result.branches()
            return pt.report(result, Path(folder, "report.html")).stat().st_size

    corpus, _ = pt.datasets.simulate(20, 300, 10, 2000, 80, citations=3)
    size, taken, _, peak = systems.measured(work)
    print(f"300 periods: {taken:.0f} s, {peak / 1e9:.2f} GB at most, a page of {size / 1e6:.1f} MB")


def main():
    parts = {part.__name__: part for part in (models, effects, periods)}
    parser = argparse.ArgumentParser(description=__doc__)
    tasks.add_arguments(parser)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tiny, formula = with_columns(pt.datasets.simulate(2, 2, 10, 10, 5)[0], 1)
    method = pt.Gibbs(warmup=3, draws=3)
    pt.fit(pt.UTM(2, covariates=formula), tiny, method=method).transform(tiny)  # loads the loops
    for part in arguments.only:
        parts[part](arguments)


if __name__ == "__main__":
    main()
