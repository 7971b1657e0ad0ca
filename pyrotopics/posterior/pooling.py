"""The topics' sizes and words, summed over documents and periods."""

import numpy as np

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.posterior.posterior import Posterior


def topic_tokens(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """The expected tokens of each period in each topic, (periods, K)."""
    lengths = corpus.lengths.astype(np.float32)
    return sum_by(corpus.period_index, len(corpus.timeline), lengths) @ posterior.shares


def pooled_topics(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """Each topic's words over all periods, which weigh by the topic's tokens in them: (K, V)."""
    if len(posterior.topics) == 1:
        return posterior.topics[0]
    tokens = topic_tokens(posterior, corpus) + 1e-20  # a topic may have none
    return np.einsum("tk,tkv->kv", tokens / tokens.sum(0), posterior.topics)
