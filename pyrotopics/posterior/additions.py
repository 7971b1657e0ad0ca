"""What a fit keeps once `extend` has added documents to it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.parts import Part


@dataclass(frozen=True)
class Calibration(Part):
    """What puts the shares of a new document on the scale of the fitted documents' shares.

    A fit may have read its documents otherwise than it reads new ones: by a sampler, or with their
    citations. This covers the K topics that were fitted, and leaves any added ones as they are.

    Attributes:
        power, weights: calibrated shares are in proportion to `weights * shares ** power`, (K,).
        prior_ratio: the mean of the fitted prior over the mean of the fitted shares, (K,).
    """

    power: float
    weights: np.ndarray
    prior_ratio: np.ndarray

    def applied(self, shares: np.ndarray) -> np.ndarray:
        fitted, added = np.split(shares, [len(self.weights)], 1)
        moved = self.weights * fitted.astype(float) ** self.power
        moved *= fitted.sum(1, keepdims=True) / moved.sum(1, keepdims=True).clip(min=1e-300)
        return np.hstack([moved, added], dtype=np.float32)


@dataclass(frozen=True)
class UnknownWords(Part):
    """The words of added documents that the vocabulary lacked, in case a later topic takes them.

    Attributes:
        words: those of the columns. A word can have several.
        counts: with a row for each added document, (documents, words).
        rows: each one's row in the corpus, or -1 if it was dropped for having no known word.
        period: the period of each.
    """

    words: list[str]
    counts: sp.csr_matrix
    rows: np.ndarray
    period: np.ndarray

    def followed_by(self, later: Self) -> Self:
        counts = sp.block_diag([self.counts, later.counts], "csr")
        rows, period = np.append(self.rows, later.rows), np.append(self.period, later.period)
        return type(self)(self.words + later.words, counts, rows, period)

    def counts_in(self, vocabulary: list[str]) -> sp.csr_matrix:
        """The counts of those words that are in `vocabulary` by now, (documents, V)."""
        cells = self.counts.tocoo()
        columns = pd.Index(vocabulary).get_indexer(self.words)[cells.col]
        is_known, shape = columns >= 0, (len(self.rows), len(vocabulary))
        return sp.csr_matrix(
            (cells.data[is_known], (cells.row[is_known], columns[is_known])), shape
        )

    def state(self) -> dict[str, Any]:
        cells = self.counts.tocoo()
        return vars(self) | {"counts": np.stack([cells.row, cells.col, cells.data])}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        (row, column, count), shape = state["counts"], (len(state["rows"]), len(state["words"]))
        return cls(**state | {"counts": sp.csr_matrix((count, (row, column)), shape)})
