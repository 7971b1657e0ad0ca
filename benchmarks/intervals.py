"""How often 90% intervals cover the shares that generated a corpus, and find its trends."""

import argparse
import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pyrotopics as pt

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.analysis import panels

NUM_PERIODS, WORDS_A_TOPIC, LENGTH = 5, 40, 50
OF = ("prevalence", "trends")


def fitted(name, num_topics, sizes, seed, **planted):
    corpus, truth = pt.datasets.simulate(
        num_topics,
        NUM_PERIODS,
        sizes,
        WORDS_A_TOPIC * num_topics,
        LENGTH,
        citations=3 * (name == "DSNTM"),
        seed=seed,
        **planted,
    )
    result = pt.fit(getattr(pt, name)(num_topics), corpus, seed=seed, threads=1)
    return result, truth, truth.match(result.topic_word())


def coverage(name, num_topics, size, runs):
    """The fraction of (period, topic) intervals that hold the generating share, in each run."""
    fractions = []
    for seed in range(runs):
        result, truth, order = fitted(name, num_topics, size, seed)
        bounds = result.prevalence()[["lower", "upper"]].to_numpy().T
        lower, upper = bounds.reshape(2, NUM_PERIODS, num_topics)[..., order]
        fractions.append(((lower <= truth.prevalence) & (truth.prevalence <= upper)).mean().item())
    return np.array(fractions)


def false_trends(name, runs):
    """The fractions of trend intervals that exclude zero, and of verdicts, for flat shares."""
    fits = (fitted(name, 10, [30, 53, 95, 169, 300], seed, trends={})[0] for seed in range(runs))
    tables = [result.trends() for result in fits]
    questions = ["lower > 0 or upper < 0", "verdict != 'unclear'"]
    return np.array([[table.eval(question).mean() for table in tables] for question in questions])


def found_rise(name, runs):
    """Whether a rise of ten points is called rising, in each run."""
    fits = (fitted(name, 5, 200, seed, trends={0: 0.1}) for seed in range(runs))
    return np.array([result.trends()["verdict"][order[0]] == "rising" for result, _, order in fits])


def clustered(name, runs):
    """The fraction of intervals that exclude zero, for 40 units dealt at random into two groups."""
    rng, rates = np.random.default_rng(0), []
    for seed in range(runs):
        result = pt.fit(
            getattr(pt, name)(4), panels.planted(*panels.panel(rng), 50, rng), seed=seed
        )
        tables = [result.difference("group", "a", "b", of=of) for of in OF]
        rates.append([table.eval("lower > 0 or upper < 0").mean() for table in tables])
    return np.array(rates).T


def courses(name, curve, runs):
    """The courses of five topics in each run, the one that follows `curve` first."""
    rng, found = np.random.default_rng(0), []
    for seed in range(runs):
        corpus = panels.planted(*panels.following(curve, rng), LENGTH, rng)
        result = pt.fit(getattr(pt, name)(5), corpus, seed=seed, threads=1)
        found.append(result.trends()["course"][panels.in_planted_order(result, 5)])
    return np.array(found)


def widening(name, runs):
    """The rerun interval's width over the plain one, for the worst topic of each run."""
    tables = (fitted(name, 5, 200, seed)[0].trends() for seed in range(runs))
    return np.array([t.eval("(rerun_upper - rerun_lower) / (upper - lower)").max() for t in tables])


def show(what, values):
    error = values.std(ddof=1) / np.sqrt(len(values))
    print(f"{what}: {values.mean():.1%} ± {error:.1%} in {len(values)} runs", flush=True)


def shares(name, intervals):
    for num_topics, size in itertools.product((4, 10), (5, 50, 500)):
        values = coverage(name, num_topics, size, max(intervals // (NUM_PERIODS * num_topics), 2))
        show(f"{name}, K={num_topics}, {size} documents a period, coverage", values)
    show(f"{name}, a rise of ten points is found", found_rise(name, 20))


def flat(name, intervals):
    excluded, verdicts = false_trends(name, intervals // 10)
    show(f"{name}, flat shares, intervals that exclude zero", excluded)
    show(f"{name}, flat shares, topics with a verdict", verdicts)


def reruns(name, intervals):
    show(f"{name}, the widest rerun interval over the plain one", widening(name, 10))


def effects(name, intervals):
    """Units are dealt anew in each run, so the planted effect is the truth."""
    rng = np.random.default_rng(0)
    for length, effect in itertools.product((15, 60), (0.08, 0)):
        truth, tables, ratios = np.array([effect, -effect, 0, 0]), [], []
        for seed in range(intervals // 4):
            shares, frame = panels.panel(rng, effect=effect)
            corpus = panels.planted(shares, frame, length, rng)
            result = pt.fit(getattr(pt, name)(4, covariates="group"), corpus, seed=seed)
            table = result.effects("group", cluster="unit")
            tables.append(table.iloc[panels.in_planted_order(result, 4)].assign(truth=truth))
            # The error that the true shares would leave has mean zero, and is taken out.
            gap = np.diff(pd.DataFrame(shares).groupby(frame["group"]).mean(), axis=0)[0]
            ratios.append((tables[-1]["effect"] - gap + truth) @ truth / max(truth @ truth, 1e-9))
        what = f"{name}, {length} tokens, an effect of {effect}"
        covered = [table.eval("lower <= truth <= upper").mean() for table in tables]
        show(f"{what}, intervals that hold the truth", np.array(covered))
        if effect:
            show(f"{what}, the estimate over the truth", np.array(ratios))


def drift(name, intervals):
    """Headlines of flat shares, whose vectors all move by a tenth of a topic's length a year."""
    rng, rates = np.random.default_rng(0), []
    for seed in range(intervals // 4):
        corpus, _ = panels.headlines(rng, drift=0.1)
        trends = pt.fit(getattr(pt, name)(4), corpus, seed=seed, reruns=4).trends()
        rates.append((trends["verdict"] != "unclear").mean())
    show(f"{name}, drifting vectors, topics with a verdict", np.array(rates))


def births(name, intervals):
    rng, dated, claimed = np.random.default_rng(0), [], []
    for seed in range(intervals // 20):
        birth, death = rng.integers(2, 7, 2)
        weights = np.ones((8, 5))
        weights[:birth, 0] = weights[death:, 1] = 0
        means = np.repeat(weights / weights.sum(1, keepdims=True), 100, 0)
        frame = pd.DataFrame({"year": np.repeat(np.arange(2000, 2008), 100)})
        corpus = panels.planted(panels.draw_shares(means, 1, rng), frame, LENGTH, rng)
        result = pt.fit(getattr(pt, name)(5), corpus, seed=seed)
        born, dead = result.lifespans().iloc[panels.in_planted_order(result, 5)[:2]].itertuples()
        dated += [born.first_period == str(2000 + birth), dead.last_period == str(1999 + death)]

        old, new = pt.datasets.simulate(5, 8, 100, seed=seed)[0].split(after=2005)
        with warnings.catch_warnings(action="ignore"):
            extended = pt.fit(getattr(pt, name)(5), old, seed=seed).extend(new, new_topics=3)
        claimed.append(extended.lifespans()["first_period"][5:].notna().any())
    show(f"{name}, births and deaths in the right period", np.array(dated))
    show(f"{name}, extensions without a new theme that claim a birth", np.array(claimed))


def clusters(name, intervals):
    for of, rates in zip(OF, clustered(name, intervals // 4), strict=True):
        show(f"{name}, random groups, differences of {of} that exclude zero", rates)


def course(name, intervals):
    flat = courses(name, [0.2] * 8, intervals // 5)
    show(f"{name}, flat shares with a course", (flat != "unclear").mean(1))
    hump = courses(name, np.interp(range(8), [0, 3, 4, 7], [0.1, 0.25, 0.25, 0.1]), intervals // 5)
    show(f"{name}, a hump is found", hump[:, 0] == "rose and fell")


def main():
    parts = {
        part.__name__: part
        for part in (shares, flat, reruns, clusters, course, effects, drift, births)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["UTM"])
    parser.add_argument("--intervals", type=int, default=1000, help="for each figure")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name, part in itertools.product(arguments.models, arguments.only):
        parts[part](name, arguments.intervals)


if __name__ == "__main__":
    main()
