"""How well people can read each topic."""

import numpy as np
import pandas as pd

from pyrotopics.analysis.quality.metrics import npmi_by_topic
from pyrotopics.analysis.topics.words import top_columns
from pyrotopics.corpus import Corpus
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior

_TOP_WORDS = 10


def topic_quality(posterior: Posterior, corpus: Corpus, labels: list[str]) -> pd.DataFrame:
    topics = pooled_topics(posterior, corpus)
    own = np.take_along_axis(topics / topics.sum(0), top_columns(topics, _TOP_WORDS), 1)
    return pd.DataFrame(
        {
            "topic": np.arange(len(labels)),
            "label": labels,
            "share": posterior.shares.mean(0, dtype=float),
            "coherence": npmi_by_topic(posterior, corpus, corpus.counts[:0]),
            "exclusivity": own.mean(1, dtype=float),
            "stability": np.nan if posterior.stability is None else posterior.stability,
        }
    )
