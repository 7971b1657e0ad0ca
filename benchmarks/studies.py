"""What options, questions, extend and many periods cost, each beside a plain fit."""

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

QUESTIONS = {
    "trends": lambda result: result.trends(),
    "flows": lambda result: result.flows(),
    "flows by words": lambda result: result.flows(links="words"),
    "merges": lambda result: result.merges(),
    "correlations": lambda result: result.correlations(),
    "word_changes": lambda result: result.word_changes(),
    "word_differences": lambda result: result.word_differences("half", 0, 1),
    "emerging": lambda result: result.emerging(),
    "pioneers": lambda result: result.pioneers(),
}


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


def million(arguments):
    """The same on a million documents with five million links, and each call's memory."""
    corpus = pt.datasets.simulate(20, 20, 50_000, 30_000, 80, citations=5.27)[0]
    result, fitting, _, most = systems.measured(lambda: pt.fit(pt.UTM(20), corpus, threads=1))
    result = result.with_metadata(pd.DataFrame({"half": np.arange(len(corpus)) % 2}, corpus.ids))
    print(f"The fit: {fitting:.0f} s and {most / 1e9:.2f} GB at most")
    for name, question in QUESTIONS.items():
        _, taken, _, peak = systems.measured(lambda ask=question: ask(result.with_labels({})))
        print(f"{name}: {taken / fitting:.1%} of its time and {peak / most:.0%} of its memory")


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


def clusters(arguments):
    """The first estimate of a fit chooses the cluster, and a second one only uses it."""
    corpus, rng = pt.datasets.simulate(20, 10, 10_000, 5000, 40)[0], np.random.default_rng(0)
    sizes = np.geomspace(3, 30_000, 30).astype(int)
    metadata = pd.DataFrame(
        {f"of{n}": rng.integers(n, size=len(corpus)).astype(str) for n in sizes}
    )
    options = {"times": corpus.times, "period": 1, "metadata": metadata}
    corpus = pt.Corpus.from_counts(corpus.counts, corpus.vocabulary, **options)
    result, fitting = seconds(lambda: pt.fit(pt.UTM(20), corpus, threads=1))
    first, second = (seconds(result.prevalence)[1] for _ in range(2))
    print(
        f"A cluster from 30 columns, 100,000 documents: {(first - second) / fitting:.1%} of the fit"
    )


def questions(arguments):
    corpus = tasks.load(arguments).corpus()
    result, fitting = seconds(lambda: pt.fit(pt.UTM(20), corpus, threads=1))
    result = result.with_metadata(pd.DataFrame({"half": np.arange(len(corpus)) % 2}, corpus.ids))
    for name, question in QUESTIONS.items():
        fresh = result.with_labels({})  # which has computed nothing yet
        taken = seconds(lambda fresh=fresh, question=question: question(fresh))[1]
        print(f"{name}: {taken / fitting:.1%} of the fit's {fitting:.1f} s")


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
    parts = {
        part.__name__: part for part in (models, effects, clusters, questions, million, periods)
    }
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
