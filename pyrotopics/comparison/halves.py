"""How many topics the data support: those that are found in both of two halves of the texts."""

from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import best_matching
from pyrotopics.fitting import fit
from pyrotopics.inference.methods import Gibbs
from pyrotopics.models.lda import LDA
from pyrotopics.reruns.consensus import default_reruns

NUM_PAIRS = 3

_MIN_COSINE = 0.6  # on real abstracts, different themes stay far below it
_MIN_TOKENS = 20  # of a word. A rarer one falls to its topic by chance in each half.
_MIN_SIZE = 0.05  # of an equal share. A smaller topic is empty.

# A quick fit is the consensus of a few reruns, and then a short chain. The consensus alone misses
# faint topics, since each rerun sees a quarter of the texts. Under learned priors, the chain would
# fit the accidents of its half, and on 3,000 abstracts half as many of 28 topics would replicate.
_RERUNS = 24
_CHAIN = Gibbs(warmup=10, draws=40, thin=1)
_ALPHA, _ETA = 0.4, 0.5

# A number stands out if nearly all its topics are found twice, and larger numbers find few more.
_NEARLY_ALL = 0.85
_FEW_MORE = 1.15


def replicated(corpus: Corpus, num_topics: int, seed: int, **options: Any) -> np.ndarray:
    """How many topics both halves have, in each of several splits. `options` go to `fit`."""
    model = LDA(num_topics, alpha=_ALPHA, eta=_ETA)
    tokens = corpus.period_counts.sum(0).A1
    counts = []
    for pair in range(seed, seed + NUM_PAIRS):
        directions = []
        for half in corpus.split(0.5, seed=pair):
            reruns = min(default_reruns(half, num_topics), _RERUNS)
            result = fit(model, half, method=_CHAIN, seed=pair, reruns=reruns, **options)
            is_used = result._posterior.shares.mean(0) >= _MIN_SIZE / num_topics
            directions.append(_directions(result._posterior.topics[0][is_used], tokens))
        counts.append(_num_shared(*directions))
    return np.array(counts, float)


def supported(table: pd.DataFrame) -> tuple[list[int], str]:
    """The numbers of topics that a table of `compare` supports, and a sentence that says so."""
    found = table.groupby("num_topics")["replicated"].first()
    sizes, counts = found.index.to_numpy(), found.to_numpy()
    best = int(np.argmax(2 * counts - sizes))  # the replicated topics less the others
    larger = counts[best + 1 :]
    has_levelled_off = len(larger) > 0 and larger.max() <= _FEW_MORE * counts[best]
    if has_levelled_off and counts[best] >= _NEARLY_ALL * sizes[best]:
        return [int(sizes[best])], (
            f"Of the numbers tried, {sizes[best]} topics stand out: nearly all of them replicate, "
            "and larger numbers find hardly any more."
        )

    good = sizes[2 * counts >= sizes].tolist()
    advice = "pt.robustness checks that your findings do not depend on the number."
    if not good:
        return [], f"At each number tried, most topics do not replicate. Try fewer. {advice}"
    span = f"a range, from {good[0]} to {good[-1]}" if len(good) > 1 else f"{good[0]} topics"
    return good, (
        f"No number of topics stands out. Of those tried, the data support {span}, where most "
        f"topics replicate. {advice}"
    )


def _directions(topics: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """The square roots of the topics, less the corpus's direction, at a length of one.

    Any two topics are alike in the words that all use, and in the floor that their prior gives to
    every word. So both are taken out.
    """
    is_judged = tokens >= min(_MIN_TOKENS, np.quantile(tokens[tokens > 0], 0.75))
    roots = np.sqrt(topics - topics.min(1, keepdims=True))[:, is_judged]
    common = np.sqrt(tokens[is_judged] / tokens[is_judged].sum())
    roots = roots - np.outer(roots @ common, common)
    return roots / np.linalg.norm(roots, axis=1, keepdims=True).clip(min=1e-12)


def _num_shared(first: np.ndarray, second: np.ndarray) -> int:
    """The alike ones of the one-to-one matches. A theme that both halves repeat counts once."""
    cosines = first @ second.T
    rows, columns = best_matching((1 + cosines.clip(-1, 1)) / 2)
    is_alike = cosines[rows, columns] > _MIN_COSINE
    first, second = first[rows[is_alike]], second[columns[is_alike]]
    is_repeat = np.minimum(first @ first.T, second @ second.T) > _MIN_COSINE
    return int((~np.tril(is_repeat, -1).any(1)).sum())
