"""Further small fits, made once, for the tests of the report and the command line."""

import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import pyrotopics as pt
from tests.plot.fits import SHORT, citing

THEMES = {
    "sea": ["ship", "sail", "harbour", "wind", "mast"],
    "farm": ["wheat", "barn", "plough", "soil", "cattle"],
    "law": ["court", "judge", "trial", "jury", "appeal"],
    "space": ["rocket", "orbit", "moon", "launch", "probe"],
}


def papers(years, themes, size):
    """Texts of 40 words, each on one of these themes."""
    rng, rows = np.random.default_rng(years[0]), []
    for year in years:
        for row in range(size):
            text = " ".join(rng.choice(THEMES[themes[row % len(themes)]], 40))
            rows.append((f"{year}-{row}", year, text, "ab"[row // len(themes) % 2]))
    return pd.DataFrame(rows, columns=["id", "year", "text", "venue"])


@cache
def grown():
    """Keywords, covariates, vectors and passages; extended by one new theme and an empty topic."""
    parts = papers([2000, 2001], list(THEMES)[:3], 30), papers([2002], list(THEMES), 40)
    options = {"passage_words": 20, "min_df": 2, "extra_stop_words": ["paper"]}
    rng, corpora = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for name, part in zip(("old.csv", "new.csv"), parts, strict=True):
            part.to_csv(path := Path(folder, name), index=False)
            vectors = rng.normal(size=(len(part), 3))
            corpora.append(pt.read_corpus(path, document_vectors=vectors, **options))
    model = pt.UTM(3, keywords={"sea": ["ship", "sail", "kraken"]}, covariates="venue")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the unknown keyword and the empty topic
        return pt.fit(model, corpora[0], method=SHORT).extend(corpora[1], new_topics=2)


@cache
def windowed():
    """Attention on one earlier period. The third period is empty, so the last has no source."""
    corpus = citing().corpus
    corpus = corpus.select(corpus.period_index != 2)
    return pt.fit(pt.DSNTM(4, window=1), corpus, method=pt.SVI(epochs=1), reruns=0)


@cache
def authors():
    """Twenty authors, each of whom keeps to one theme. The sea gains a word in the second year."""
    frame = papers([2000, 2001], list(THEMES), 100)
    frame.loc[100::4, "text"] += " steam" * 5
    frame["author"] = "author " + (frame.index % 20).astype(str)
    return pt.fit(pt.UTM(4), pt.Corpus.from_frame(frame, min_df=2), method=SHORT, reruns=0)


@cache
def mixed(reruns=None):
    """Trends from steep to none, so that verdicts of all three kinds occur."""
    slopes, rows = np.linspace(-0.8, 0.8, 18), []
    rng = np.random.default_rng(0)
    for step in (-1, 0, 1):
        for theme in np.repeat(range(len(slopes)), np.round(24 * (1 + step * slopes)).astype(int)):
            words = " ".join(f"t{theme}w{word}" for word in rng.integers(0, 8, 12))
            rows.append((2001 + step, "ab"[len(rows) % 2], words))
    corpus = pt.Corpus.from_frame(pd.DataFrame(rows, columns=["year", "venue", "text"]))
    return pt.fit(pt.UTM(len(slopes)), corpus, method=SHORT, reruns=reruns)
