"""How often the defaults avoid false findings, and find planted flows, pairs and words."""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from intervals import show

import pyrotopics as pt

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.analysis import panels, planted


def fitted(model, corpus, seed):
    return pt.fit(model, corpus, seed=seed, threads=1)


def excludes_zero(table):
    return table.eval("lower > 0 or upper < 0").mean()


def any_robust(table):
    return (table["robust"] | table["course_robust"]).any()


def copies(runs):
    rng, tables = np.random.default_rng(0), []
    for seed in range(runs):
        once = panels.planted(*panels.following([0.2] * 6, rng, each=50), 50, rng)
        rows = np.arange(len(once)).repeat(5)
        corpus = pt.Corpus.from_counts(
            once.counts[rows], once.vocabulary, times=once.times[rows], period=1
        )
        tables.append(fitted(pt.UTM(5), corpus, seed).trends())
    show(
        "Five copies of flat texts, intervals that exclude zero",
        np.array([*map(excludes_zero, tables)]),
    )
    show("The same, robust trends", np.array([table["robust"].mean() for table in tables]))


def spare_topics(runs):
    alarms, year = [], np.arange(6).repeat(500)
    for seed in range(runs // 2):
        rng, lengths = np.random.default_rng(seed), np.linspace(6, 120, 6).astype(int)[year]
        shares = rng.dirichlet(np.full(6, 0.3), len(year))
        corpus = panels.planted(shares, pd.DataFrame({"year": 2000 + year}), lengths, rng, words=50)
        alarms.append(any_robust(fitted(pt.UTM(12), corpus, seed).trends()))
    show("12 topics for 6 flat ones in growing texts, any robust trend", np.array(alarms))


def short_texts(runs):
    """The error that the true shares would leave has mean zero, and is taken out of the ratio."""
    late, truth = np.arange(2000) % 2, np.array([0.08, -0.08, 0, 0, 0])
    for length in (8, 15):
        rng, ratios, held = np.random.default_rng(length), [], []
        for seed in range(runs):
            shares = panels.draw_shares(0.2 + np.outer(late - 0.5, truth), 1.5, rng)
            topics = rng.dirichlet(np.full(500, 0.05), 5)
            counts, words = rng.multinomial(length, shares @ topics), list(map(str, range(500)))
            options = {"times": 2000 + late, "period": 1, "metadata": {"late": late}}
            result = fitted(pt.LDA(5), pt.Corpus.from_counts(counts, words, **options), seed)
            order = (topics @ result.topic_word().sel(word=words)[0].values.T).argmax(1)
            tables = result.effects("late").iloc[order], result.trends().iloc[order]
            gap = shares[late == 1].mean(0) - shares[late == 0].mean(0)
            ratios.append((tables[0]["effect"] - gap + truth) @ truth / (truth @ truth))
            held.append([((t["lower"] < truth) & (t["upper"] > truth)).mean() for t in tables])
        show(f"An effect in {length} tokens, the estimate over the truth", np.array(ratios))
        for name, values in zip(("effects", "trends"), np.transpose(held), strict=True):
            show(f"The same, intervals of {name} that hold it", values)


def found(name, rows, truth):
    table = pd.DataFrame(rows)
    show(f"{name}, robust", table["robust"].to_numpy(float))
    show(
        f"{name}, intervals that hold it",
        ((table["lower"] < truth) & (table["upper"] > truth)).values,
    )


def planted_fits(make, runs, **options):
    for seed in range(runs):
        result = fitted(pt.UTM(6), make(np.random.default_rng(seed), **options)[0], seed)
        yield result, panels.in_planted_order(result, 6).tolist()


def flows(runs):
    fits = planted_fits(planted.with_flow, runs)
    rows = [result.flows().iloc[6 * order[0] + order[1]] for result, order in fits]
    found("A flow", rows, planted.true_flow())


def pairs(runs):
    rows = [
        result.correlations(of="trends").set_index(["topic", "other_topic"]).loc[*sorted(order[:2])]
        for result, order in planted_fits(planted.with_pair, runs)
    ]
    found("A pair that comes together", rows, planted.true_pair_change())
    for name, of in [("Independent topics", "pooled"), ("A topic that only rises", "trends")]:
        fits = planted_fits(planted.without_pairs, runs, is_rising=of == "trends")
        alarms = [result.correlations(of=of)["robust"].any() for result, _ in fits]
        show(f"{name}, any robust pair", np.array(alarms))


def words(runs):
    changes, differences = [], []
    for result, (topic, *_) in planted_fits(planted.with_word, runs):
        changes.append(result.word_changes(topic, n=None).set_index("word").loc["t0w10"])
        table = result.word_differences("group", "b", "a", topic=topic, n=None)
        differences.append(table.set_index("word").loc["t0w11"])
    found("A word that rises", changes, 0.03)
    found("A word of one group", differences, 0.03)


def main():
    parts = {p.__name__: p for p in (copies, spare_topics, short_texts, flows, pairs, words)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60, help="for each figure")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.only:
        parts[part](arguments.runs)


if __name__ == "__main__":
    main()
