"""Fits with given numbers, so that an answer can be checked by hand."""

import numpy as np
import pandas as pd
import torch
import xarray as xr

import pyrotopics as pt
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.posterior.reruns import Reruns


def unanimous(corpus, shares, topics=None):
    """The same with reruns that all agree, so that a finding can be robust."""
    size, words = np.shape(shares)[1], len(corpus.vocabulary)
    tokens = np.full((size, words), 100) if topics is None else 1e6 * np.asarray(topics)[0]
    roots = np.tile(np.sqrt(tokens), (4, 1, 1)).astype(np.float16)
    deviations = np.zeros((len(corpus), 4, size), np.int8)
    reruns = Reruns(roots, deviations, np.zeros(len(corpus), np.uint8), scale=0.0)
    return handmade(corpus, shares, topics, reruns=reruns)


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
