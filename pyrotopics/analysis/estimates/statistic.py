"""What the estimator needs to know of a statistic of the documents' shares."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import Variance
from pyrotopics.analysis.estimates.units import Units

_CHUNK_ROWS = 20_000  # documents whose shares are converted to double precision at once
_MIN_SHARE = 1e-6  # where undoing the prior's pull has taken a share below zero


class Statistic(ABC):
    """A table of numbers, (m, n), and how it is computed from the shares of some documents.

    Attributes:
        rows: the documents that it reads, in order.
        shares: their shares, (rows, K).
        summing: if it needs only some weighted sums of those shares, the matrix (sums, rows) that
            takes them. It is computed again for each rerun, and then costs little.
        reads_topics: whether other topics would change it at all.
        rerun_scale: how its spread over reruns must be scaled, beside that of a trend.
        max_values: how often it can afford to be computed for the reruns, if not for all.
    """

    rows: np.ndarray
    shares: np.ndarray
    summing: sp.csc_matrix | None = None
    reads_topics = True
    rerun_scale = 1.0
    max_values: int | None = None

    @abstractmethod
    def value(self, sums: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """The table, from `summed` shares of these topics (K, V)."""

    @abstractmethod
    def sampling_variance(self, units: Units) -> Variance:
        """What other units would have changed. It is NaN where these are too few to say."""

    def value_in(self, is_kept: np.ndarray) -> np.ndarray | None:
        """The table from only some periods, or None if it compares none.

        An entry that is about one of the other periods is NaN.
        """
        return None

    def value_without(self, is_even: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """The table if these topics took the same part of every document. Their entries are 0."""
        return self.value(self.summed(evened_out(self.shares, is_even)), topics)

    @cached_property
    def sums(self) -> np.ndarray:
        return self.summed(self.shares)

    def summed(self, values: np.ndarray, places: np.ndarray | None = None) -> np.ndarray:
        """The sums of values for all of `rows`, or for these places among them with 0 elsewhere."""
        if self.summing is not None:
            return times(self.summing if places is None else self.summing[:, places], values)
        if places is None:
            return values
        spread = np.zeros(self.shares.shape, values.dtype)
        spread[places] = values
        return spread


class LinearStatistic(Statistic):
    """Means, their differences or a regression's coefficients, with a column for each topic.

    Attributes:
        sum_period: the period of the documents in each of its sums.
    """

    summing: sp.csc_matrix
    sum_period: np.ndarray


def evened_out(shares: np.ndarray, is_even: np.ndarray) -> np.ndarray:
    """The shares of the other topics, scaled to have the same total in every document."""
    rest = shares.clip(min=_MIN_SHARE) * (~is_even & shares.any(0))
    totals = rest.sum(1, keepdims=True).clip(min=_MIN_SHARE)
    return rest * (totals.mean() / totals)


def times(matrix: sp.csc_matrix, values: np.ndarray) -> np.ndarray:
    """`matrix @ values`, without a copy of all values in the precision of the matrix."""
    if values.dtype == matrix.dtype or len(values) <= max(_CHUNK_ROWS, matrix.shape[0]):
        return matrix @ values
    size = max(_CHUNK_ROWS, matrix.shape[0])
    chunks = [slice(first, first + size) for first in range(0, len(values), size)]
    return sum(matrix[:, chunk] @ values[chunk] for chunk in chunks)  # type: ignore[return-value]


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]` for distinct rows in order, with no copy if those are all."""
    return values if len(rows) == len(values) else values[rows]
