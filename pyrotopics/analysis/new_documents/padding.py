"""A posterior with room for more periods, topics and words.

A new period repeats the last. A new topic has no share of the old documents, and next to none in
the prior. An old topic has next to no probability of a new word.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import xarray as xr

from pyrotopics.analysis.new_documents.new_topics import NewTopics
from pyrotopics.corpus.matrices import widened
from pyrotopics.posterior.alignment import overlap
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.reruns.consensus import as_probabilities

_TINY = 1e-12
_FOR_A_NEW_TOPIC: dict[Any, Any] = {
    "alpha": 1e-6,
    "eta": -25,
    "psi": 1,
    "keyword_label": "",
    "keyword_support": True,
}


def padded(posterior: Posterior, num_periods: int, found: NewTopics) -> Posterior:
    added, num_words = found.counts.shape
    size = posterior.num_topics + added
    sizes = {"period": num_periods, "topic": size, "source_topic": size, "word": num_words}
    estimates = posterior.estimates.drop_vars("future_topic_embeddings", errors="ignore")
    estimates, new = _padded(estimates, sizes), as_probabilities(found.counts)
    if "stability" in estimates and added:
        alike = [overlap(new, as_probabilities(half)).diagonal() for half in found.halves]
        estimates["stability"].values[-added:] = np.mean(alike, 0)

    topics = posterior.topics
    topics = np.pad(topics, ((0, 0), (0, added), (0, num_words - topics.shape[2])))
    topics[..., posterior.topics.shape[2] :], topics[:, posterior.num_topics :] = _TINY, new
    if len(topics) > 1:
        topics = np.pad(topics, ((0, num_periods - len(topics)), (0, 0), (0, 0)), "edge")

    counts, reruns = posterior.topic_counts, posterior.reruns
    if counts is not None and added:
        own, old = sp.csr_matrix(found.counts.round().astype(counts.dtype)), posterior.num_topics
        draws = (
            widened(counts[row : row + old], num_words) for row in range(0, counts.shape[0], old)
        )
        counts = sp.vstack([part for draw in draws for part in (draw, own)], format="csr")
    if reruns is not None and added:
        roots = np.pad(reruns.topics, ((0, 0), (0, added), (0, len(found.words))))
        roots[:, -added:] = np.sqrt(found.halves)[np.arange(len(roots)) % len(found.halves)]
        deviations = np.pad(reruns.deviations, ((0, 0), (0, 0), (0, added)))
        reruns = replace(reruns, topics=roots, deviations=deviations)
    return replace(
        posterior,
        topics=topics,
        shares=np.pad(posterior.shares, ((0, 0), (0, added))),
        estimates=estimates,
        draws=_padded(posterior.draws, sizes),
        topic_counts=counts,
        reruns=reruns,
    )


def _padded(dataset: xr.Dataset, sizes: dict[Any, int]) -> xr.Dataset:
    arrays = {}
    for name, array in dataset.drop_vars("attention", errors="ignore").items():
        values = array.values
        for axis, dim in enumerate(array.dims):
            widths = np.zeros((array.ndim, 2), int)
            widths[axis, 1] = sizes.get(dim, values.shape[axis]) - values.shape[axis]
            fill = {"constant_values": np.array(_FOR_A_NEW_TOPIC.get(name, 0), values.dtype)}
            options: Any = {"mode": "edge"} if dim == "period" else fill
            values = np.pad(values, widths, **options)
        if name in ("confusability", "covariance"):  # a new topic stands alone
            new = np.arange(array.sizes["topic"], sizes["topic"])
            values[..., new, new] = values.max() if name == "covariance" else 1
        arrays[name] = array.dims, values
    return xr.Dataset(arrays)
