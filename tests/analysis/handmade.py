"""Fits with given numbers, so that an answer can be checked by hand."""

import numpy as np
import pandas as pd
import xarray as xr

import pyrotopics as pt
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.posterior import Posterior


def handmade(corpus, shares, topics=None, **estimates):
    """A fit whose posterior is certain of these shares (documents, K) and topics (P, K, V)."""
    shares = np.asarray(shares, np.float32)
    size, words = shares.shape[1], len(corpus.vocabulary)
    topics = np.full((1, size, words), 1 / words) if topics is None else topics
    share = np.full((1, 20, len(corpus.timeline), size), 1 / size)
    posterior = Posterior(
        topics=np.asarray(topics, np.float32),
        shares=shares,
        uncertainty=np.zeros(len(shares), np.float32),
        family="dirichlet",
        estimates=xr.Dataset({"alpha": ("topic", np.full(size, 0.5)), **estimates}),
        draws=xr.Dataset({"share": (("chain", "draw", "period", "topic"), share)}),
        stats=xr.Dataset(),
        history=pd.DataFrame(),
    )
    return pt.Fit(corpus, posterior, Provenance.of(pt.UTM(size), pt.Gibbs(), 0, 1, "cpu", 0.0))


def dated(years, lengths=1, **columns):
    """A corpus of one repeated word, with these years and metadata."""
    texts = [["word"] * length for length in np.broadcast_to(lengths, len(years))]
    return pt.Corpus.from_frame(pd.DataFrame({"text": texts, "year": years, **columns}), period=1)
