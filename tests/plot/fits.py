"""Small fits, made once, for the tests of the plots and the report."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

import pyrotopics as pt
from tests.plot import own_model

SHORT = pt.Gibbs(warmup=30, draws=20, thin=1)
SCRIPT = "<script>alert(1)</script>"
THEMES = [
    ["$\\frac$", "=sum(a1)", "</script>", "price", "cost"],
    ["机器学习", "café", "модель", "data", "model"],
    ["ship", "sail", "harbour", "wind", "mast"],
]


def frame(times):
    """Theme 0 rises and theme 2 falls. Titles, ids, words and groups are all awkward text."""
    rng, rows = np.random.default_rng(0), []
    for step, time in enumerate(times):
        rise = 0.6 * step / max(len(times) - 1, 1)
        for theme in rng.choice(3, 60, p=[0.05 + rise, 0.3, 0.65 - rise]):
            words = [
                *rng.choice(THEMES[theme], 20),
                *["steam"] * 9 * int(theme == 2 and rise > 0.59),
            ]
            rows.append((f"={len(rows)}", time, SCRIPT, " ".join(words), f"_$v{len(rows) % 2}^$"))
    return pd.DataFrame(rows, columns=["id", "year", "title", "text", "venue"])


def _corpus(times, **options):
    return pt.Corpus.from_frame(
        frame(times), text="text", tokenizer=str.split, clean=False, **options
    )


@cache
def awkward():
    """Periods of five years from 1400: the third is empty, and the last partial."""
    corpus = _corpus([1400, 1406, 1416, 1421], period=5)
    titles = {"title": pa.array([SCRIPT] * len(corpus))}  # reading would strip the tags
    corpus = replace(corpus, strings=corpus.strings | titles)
    return pt.fit(pt.UTM(3), corpus, method=SHORT, chains=2)


@cache
def monthly():
    """Sixty periods, and a hundred topics."""
    months = pd.date_range("2015-01-01", periods=60, freq="MS")
    return pt.fit(pt.UTM(100), _corpus(months, period="month"), method=pt.Gibbs(warmup=2, draws=3))


@cache
def undated():
    return pt.fit(pt.LDA(3), _corpus([2000, 2001], time=False), method=SHORT)


@cache
def confused():
    corpus, _ = pt.datasets.simulate(3, 4, 300, 60, concentration=0.3, confusions=[(2, 0, 1, 0.3)])
    return pt.fit(pt.CUTM(3), corpus, method=pt.Gibbs(warmup=150, draws=60, thin=2))


@cache
def citing():
    planted = {"citations": 5, "merges": [(1, 0, 1), (1, 2, 3)], "concentration": 0.3}
    corpus, _ = pt.datasets.simulate(4, 4, 120, 80, 40, **planted)
    return pt.fit(pt.DSNTM(4), corpus, method=pt.SVI(epochs=15, batch_size=120))


@cache
def own(times=(2000, 2001, 2002), **options):
    return pt.fit(own_model.LDA(3, **options), _corpus(times), method=pt.SVI(epochs=2))


@cache
def venues():
    """Six groups, one of them without a name. Two topics move, oppositely in two venues."""
    rng, rows = np.random.default_rng(0), []
    for year in (0, 1):
        for venue, size in {"a": 150, "b": 150, None: 40, "c": 30, "d": 5, "e": 4}.items():
            moving = [year ^ (venue == "a")] * (size // 10) * (venue in ("a", "b"))
            for theme in [*moving, *(2 + np.arange(size) % 11)]:
                words = " ".join(f"t{theme}w{word}" for word in rng.integers(0, 4, 12))
                rows.append((2000 + year, venue, words))
    corpus = pt.Corpus.from_frame(pd.DataFrame(rows, columns=["year", "venue", "text"]))
    return pt.fit(pt.LDA(13), corpus, method=pt.Gibbs(warmup=150, draws=10, thin=1))


def topic_of(result, word):
    return int(result.topic_word()[-1].sel(word=word).argmax("topic"))
