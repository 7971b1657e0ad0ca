"""Replicated documents, and the statistics by which they are set against the real ones."""

import numpy as np
import torch
from torch import Tensor

from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.prior import SharePrior

CHECKS = {
    "word_counts": ("period", "word"),
    "distinct_words": ("document",),
    "most_repeats": ("document",),
}


def replicate(prior: SharePrior, topics: np.ndarray, batch: Batch) -> Tensor:
    """New words for documents of the same periods, lengths and features, with new shares."""
    features = [batch.extras["features"]] if "features" in batch.extras else []
    shares = prior.sample(batch.period, *features)
    return BagOfWords(shares, torch.from_numpy(topics), batch.lengths, batch.period).sample()


class Checks:
    """Statistics of the words of a batch's documents, whether real or replicated.

    "word_counts" are those of the words `columns` by period. Each document has its number of
    "distinct_words" and the "most_repeats" of one word.
    """

    def __init__(self, corpus: Corpus, batch: Batch, columns: np.ndarray) -> None:
        self.period, self.shape = batch.period.numpy(), (len(corpus.timeline), len(columns))
        self.position = np.full(len(corpus.vocabulary), -1)
        self.position[columns] = np.arange(len(columns))

    def of(self, words: Tensor) -> dict[str, np.ndarray]:
        document, word, count = words[:, words[2] > 0].numpy()
        totals, most = np.zeros(self.shape, np.int64), np.zeros(len(self.period), np.int64)
        shown = self.position[word] >= 0
        np.add.at(totals, (self.period[document[shown]], self.position[word[shown]]), count[shown])
        np.maximum.at(most, document, count)
        return {
            "word_counts": totals,
            "distinct_words": np.bincount(document, minlength=len(most)),
            "most_repeats": most,
        }
