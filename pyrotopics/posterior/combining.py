"""A posterior in which several topics are one."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pyrotopics.corpus import Corpus
from pyrotopics.parts import Grouping
from pyrotopics.posterior.pooling import topic_tokens
from pyrotopics.posterior.posterior import Posterior


def new_numbers(parts: list[list[int]], sizes: np.ndarray) -> np.ndarray:
    """Each topic's number, by falling size, once the topics of each part are one."""
    listed = [topic for part in parts for topic in dict.fromkeys(part)]
    if repeated := [topic for topic in listed if listed.count(topic) > 1]:
        raise ValueError(f"Topic {repeated[0]} is listed under two names. It can join only one.")
    if not all(parts):
        raise ValueError("Each name needs at least one topic.")
    topic_map = np.arange(len(sizes))
    for part in parts:
        topic_map[part] = part[0]
    topic_map = np.unique(topic_map, return_inverse=True)[1]
    if not topic_map.any():
        raise ValueError("That would leave one topic, with all of every document. Keep two.")
    return np.argsort(-np.bincount(topic_map, sizes), kind="stable").argsort()[topic_map]


def combined(posterior: Posterior, corpus: Corpus, topic_map: np.ndarray) -> Posterior:
    """Old topic k becomes a part of topic `topic_map[k]`. Words weigh by the topics' tokens."""
    sums = np.eye(topic_map.max() + 1, dtype=np.float32)[topic_map]
    tokens = topic_tokens(posterior, corpus) + 1e-6
    means = sums * tokens.sum(0)[:, None] / (tokens.sum(0) @ sums)
    tokens = tokens if len(posterior.topics) > 1 else tokens.sum(0, keepdims=True)
    weights = sums.T * tokens[:, None] / (tokens @ sums)[..., None]

    counts = posterior.topic_counts
    if counts is not None:
        by_draw = sp.kron(sp.identity(counts.shape[0] // len(topic_map)), sums.T)
        counts = (by_draw.astype(counts.dtype) @ counts).tocsr()
    return replace(
        posterior.changed(lambda part: part.combined(Grouping(sums, means))),
        topics=(weights @ posterior.topics).astype(np.float32),
        shares=posterior.shares @ sums,
        topic_counts=counts,
        calibration=None,  # it is of the fitted topics, under which new documents are read
    )
