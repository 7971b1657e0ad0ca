"""Fits with given numbers, so that an answer can be checked by hand."""

import numpy as np
import pandas as pd
import torch
import xarray as xr

import pyrotopics as pt
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.posterior import Posterior


def handmade(corpus, shares, topics=None, **parts):
    """A fit whose posterior is certain of these shares (documents, K) and topics (P, K, V)."""
    shares = np.asarray(shares, np.float32)
    size, words = shares.shape[1], len(corpus.vocabulary)
    topics = np.full((1, size, words), 1 / words) if topics is None else topics
    share = np.full((1, 20, len(corpus.timeline), size), 1 / size)
    posterior = Posterior(
        topics=np.asarray(topics, np.float32),
        shares=shares,
        uncertainty=np.zeros(len(shares), np.float32),
        prior=pt.DirichletShares(torch.full(share.shape[2:], 0.5)),
        draws=xr.Dataset({"share": (("chain", "draw", "period", "topic"), share)}),
        history=pd.DataFrame(),
        **parts,
    )
    return pt.Fit(corpus, posterior, Provenance.of(pt.UTM(size), pt.Gibbs(), 0, 1, "cpu", 0.0))


def dated(years, lengths=1, **columns):
    """A corpus of one repeated word, with these years and metadata."""
    texts = [["word"] * length for length in np.broadcast_to(lengths, len(years))]
    return pt.Corpus.from_frame(pd.DataFrame({"text": texts, "year": years, **columns}), period=1)
