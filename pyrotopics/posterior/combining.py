"""A posterior in which several topics are one."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import xarray as xr
from scipy.special import logsumexp

from pyrotopics.corpus import Corpus
from pyrotopics.posterior.pooling import topic_tokens
from pyrotopics.posterior.posterior import Posterior

# Along these axes a variable adds up. Along any other axis of topics it is averaged.
_SUMMED = {
    "share": "topic",
    "alpha": "topic",
    "keyword_counts": "topic",
    "confusability": "topic",
    "attention": "source_topic",
}


def new_numbers(parts: list[list[int]], sizes: np.ndarray) -> np.ndarray:
    """Each topic's number, by falling size, once the topics of each part are one."""
    listed = [topic for part in parts for topic in dict.fromkeys(part)]
    if repeated := [topic for topic in listed if listed.count(topic) > 1]:
        raise ValueError(f"Topic {repeated[0]} is listed under two names. It can join only one.")
    if not all(parts):
        raise ValueError("Each name needs at least one topic.")
    groups = np.arange(len(sizes))
    for part in parts:
        groups[part] = part[0]
    groups = np.unique(groups, return_inverse=True)[1]
    if not groups.any():
        raise ValueError("That would leave one topic, with all of every document. Keep two.")
    return np.argsort(-np.bincount(groups, sizes), kind="stable").argsort()[groups]


def combined(posterior: Posterior, corpus: Corpus, groups: np.ndarray) -> Posterior:
    """Old topic k becomes a part of topic `groups[k]`. Words weigh by the topics' tokens."""
    sums = np.eye(groups.max() + 1, dtype=np.float32)[groups]
    tokens = topic_tokens(posterior, corpus) + 1e-6
    means = sums * tokens.sum(0)[:, None] / (tokens.sum(0) @ sums)
    tokens = tokens if len(posterior.topics) > 1 else tokens.sum(0, keepdims=True)
    weights = sums.T * tokens[:, None] / (tokens @ sums)[..., None]

    def merge(dataset: xr.Dataset) -> xr.Dataset:
        # Averaged embeddings would not give the averaged words, so a forecast repeats the last.
        dataset = dataset.drop_vars(["future_topic_embeddings", "keyword_label"], errors="ignore")
        return xr.Dataset({n: _merged(a, sums, means) for n, a in dataset.items()})

    counts, reruns = posterior.topic_counts, posterior.reruns
    if counts is not None:
        by_draw = sp.kron(sp.identity(counts.shape[0] // len(groups)), sums.T)
        counts = (by_draw.astype(counts.dtype) @ counts).tocsr()
    if reruns is not None:
        parts = [reruns.deviations[..., part > 0].sum(-1, np.int16) for part in sums.T]
        reruns = replace(
            reruns,
            topics=np.sqrt(sums.T @ np.square(reruns.topics, dtype=np.float32)).astype(np.float16),
            deviations=np.stack(parts, -1).clip(-127, 127).astype(np.int8),
        )
    return replace(
        posterior,
        topics=(weights @ posterior.topics).astype(np.float32),
        shares=posterior.shares @ sums,
        estimates=merge(posterior.estimates),
        draws=merge(posterior.draws),
        topic_counts=counts,
        reruns=reruns,
    )


def _merged(array: xr.DataArray, sums: np.ndarray, means: np.ndarray) -> xr.Variable:
    values = array.values
    for axis, dim in enumerate(array.dims):
        if dim not in ("topic", "source_topic"):
            continue
        parts: list[Any] = [values.compress(part > 0, axis) for part in sums.T]
        if array.name == "eta":  # logits
            parts = [logsumexp(part, axis) for part in parts]
        elif values.dtype.kind == "b":
            parts = [part.any(axis) for part in parts]
        elif _SUMMED.get(str(array.name)) == dim:
            parts = [part.sum(axis) for part in parts]
        elif values.dtype.kind == "i":
            parts = [part.min(axis) for part in parts]
        else:
            parts = [
                np.average(p, axis, w[s > 0])
                for p, w, s in zip(parts, means.T, sums.T, strict=True)
            ]
        values = np.stack(parts, axis)
    return xr.Variable(array.dims, values)
