"""How well people can read each topic."""

import numpy as np
import pandas as pd

from pyrotopics.analysis.quality.metrics import npmi_by_topic
from pyrotopics.analysis.topics.words import top_columns
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior

_TOP_WORDS = 10
_SHOWN_WORDS = 5
_CANDIDATES = 5  # of which an intruder is one, at random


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


def intrusion_test(
    posterior: Posterior, corpus: Corpus, labels: list[str], seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The word intrusion task of Chang et al. (2009): a sheet, and its key."""
    check_count("seed", seed, least=0)
    rng, topics = np.random.default_rng(seed), pooled_topics(posterior, corpus)
    top, words = top_columns(topics, _TOP_WORDS), np.array(corpus.vocabulary, object)
    items, answers = [], []
    for topic in rng.permutation(len(topics)):
        others = np.setdiff1d(top, top[topic])
        if not len(others):
            raise ValueError("The topics have the same top words, so no word can be an intruder.")
        # A top word of another topic, among the half that is least likely in this one.
        unlikely = others[np.argsort(topics[topic, others], kind="stable")]
        intruder = rng.choice(unlikely[: max(len(others) // 2, min(_CANDIDATES, len(others)))])
        items.append(words[rng.permutation([*top[topic, :_SHOWN_WORDS], intruder])])
        answers.append((topic, labels[topic], words[intruder]))
    sheet = pd.DataFrame(items).rename(columns=lambda place: f"word_{place + 1}").assign(answer="")
    key = pd.DataFrame(answers, columns=["topic", "label", "intruder"])
    for table in (sheet, key):
        table.insert(0, "item", np.arange(len(table)) + 1)
    return sheet, key
