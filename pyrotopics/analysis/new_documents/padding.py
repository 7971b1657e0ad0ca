"""A posterior with room for more periods, topics and words.

A new period repeats the last one's words. A new topic has no share of the old documents, and next
to none in the prior. An old topic has next to no probability of a new word.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pyrotopics.analysis.new_documents.new_topics import NewTopics
from pyrotopics.corpus.matrices import widened
from pyrotopics.posterior.alignment import overlap
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.reruns.quick_fit import as_probabilities

_TINY = 1e-12


def padded(posterior: Posterior, num_periods: int, found: NewTopics) -> Posterior:
    added, num_words = found.counts.shape
    size = posterior.num_topics + added
    sizes = {"period": num_periods, "topic": size, "source_topic": size, "word": num_words}
    result, new = posterior.changed(lambda part: part.padded(sizes)), as_probabilities(found.counts)
    if added and result.stability is not None:
        alike = [overlap(new, as_probabilities(half)).diagonal() for half in found.halves]
        result.stability[-added:] = np.mean(alike, 0)
    if added and result.reruns is not None:
        roots = result.reruns.topics
        roots[:, -added:] = np.sqrt(found.halves)[np.arange(len(roots)) % len(found.halves)]

    topics = posterior.topics
    topics = np.pad(topics, ((0, 0), (0, added), (0, num_words - topics.shape[2])))
    topics[..., posterior.topics.shape[2] :], topics[:, posterior.num_topics :] = _TINY, new
    if len(topics) > 1:
        topics = np.pad(topics, ((0, num_periods - len(topics)), (0, 0), (0, 0)), "edge")

    counts = posterior.topic_counts
    if counts is not None and added:
        own, old = sp.csr_matrix(found.counts.round().astype(counts.dtype)), posterior.num_topics
        draws = (
            widened(counts[row : row + old], num_words) for row in range(0, counts.shape[0], old)
        )
        counts = sp.vstack([part for draw in draws for part in (draw, own)], format="csr")
    shares = np.pad(posterior.shares, ((0, 0), (0, added)))
    return replace(result, topics=topics, shares=shares, topic_counts=counts)
