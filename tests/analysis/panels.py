"""Planted corpora whose documents have groups, clusters or any course over time."""

import numpy as np
import pandas as pd

import pyrotopics as pt


def draw_shares(means, concentration, rng):
    weights = rng.gamma(concentration * means) + 1e-12
    return weights / weights.sum(1, keepdims=True)


def planted(shares, frame, length, rng, words=30, noise=0.1, **options):
    """Documents with these shares of topics that have `words` of their own each."""
    size = shares.shape[1]
    own = 1 / (np.arange(words) + 3)
    topics = (1 - noise) * np.kron(np.eye(size), own / own.sum()) + noise / (size * words)
    counts = rng.multinomial(length, shares @ topics)
    vocabulary = [f"t{topic}w{word}" for topic in range(size) for word in range(words)]
    more = {"times": frame["year"], "period": 1, "metadata": frame.drop(columns="year")}
    return pt.Corpus.from_counts(counts, vocabulary, **more, **options)


def in_planted_order(result, size):
    """The fit's number of each planted topic."""
    first_words = [f"t{topic}w0" for topic in range(size)]
    return result.topic_word()[0].sel(word=first_words).argmax("topic").values


def panel(rng, units=40, periods=6, each=3, topics=4, effect=0.0, concentration=4):
    """Units with lasting differences, dealt at random into two groups. Returns shares and a frame.

    In group "b", topic 0 gains `effect` from topic 1.
    """
    unit, period, _ = np.indices((units, periods, each)).reshape(3, -1)
    group = rng.permutation(units) % 2
    means = 0.5 / topics + 0.5 * rng.dirichlet(np.full(topics, 2), units)
    means[:, :2] += np.outer(group, [effect, -effect])
    columns = {"year": 2000 + period, "unit": unit, "group": np.array(["a", "b"])[group[unit]]}
    return draw_shares(means[unit], concentration, rng), pd.DataFrame(columns)


def following(curve, rng, each=100, topics=5):
    """Topic 0 has these mean shares in successive years, and the others share the rest."""
    first = np.repeat(curve, each)[:, None]
    means = np.hstack([first, np.repeat((1 - first) / (topics - 1), topics - 1, 1)])
    frame = pd.DataFrame({"year": 2000 + np.repeat(np.arange(len(curve)), each)})
    return draw_shares(means, 1, rng), frame


def headlines(rng, size=600, noise=0.3, drift=0.0, **options):
    """Three words of which most say nothing, and a vector that lies near the theme's."""
    theme, year = rng.integers(4, size=size), 2000 + np.arange(size) * 4 // size
    topics = 0.5 * np.kron(np.eye(4), np.full(30, 1 / 30)) + 0.5 / 120
    vectors = np.eye(16)[theme] + noise * rng.normal(size=(size, 16))
    vectors[:, 0] += drift * (year - 2000)
    words, more = [f"w{n}" for n in range(120)], {"times": year, "document_vectors": vectors}
    return pt.Corpus.from_counts(rng.multinomial(3, topics[theme]), words, **more | options), theme
