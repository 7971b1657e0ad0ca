"""What counts as independent: texts with their passages and copies, or clusters of them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.groups import column_codes
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.building.copies import text_hashes
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.messages import counted, option

MIN_CLUSTERS = 5  # in a column that is to give units. With fewer, an interval is of no use

_MIN_WORDS = 3  # in a copy, as texts with fewer different words are often equal by chance
_CHUNK_ROWS = 20_000  # documents that are hashed at once


@dataclass(frozen=True)
class Units:
    """The number of each document's unit.

    Attributes:
        name: the metadata column whose values the units are, or None if they are texts.
        least: how many of them an estimate needs for an interval. Where the fit chose them, two
            are enough: their interval is wide, but that of the texts would be wrong. Where the user
            named them, there is nothing to fall back on, and too few get a message.
    """

    codes: np.ndarray
    name: Hashable = None
    least: int = 2

    @property
    def are_clusters(self) -> bool:
        return self.name is not None

    @cached_property
    def are_documents(self) -> bool:
        return bool(np.bincount(self.codes).max() == 1)

    @cached_property
    def first_rows(self) -> np.ndarray:
        """The first document of each unit."""
        return np.flatnonzero(~pd.Index(self.codes).duplicated())

    def of(self, rows: np.ndarray) -> np.ndarray:
        """The units of these documents, numbered without gaps."""
        return pd.factorize(self.codes[rows])[0]

    def summer(self, rows: np.ndarray) -> Any:
        """The function that sums values of these documents into their units."""
        unit = self.of(rows)
        num_units = unit.max(initial=-1) + 1
        if num_units == len(rows):
            return lambda values: values
        return sum_by(unit, num_units).dot


def effective_number(weights: np.ndarray) -> np.ndarray:
    """How many equal weights would give a mean as precise as each column of these (Kish)."""
    return weights.sum(0) ** 2 / np.square(weights).sum(0).clip(min=1e-300)


def distinct_texts(corpus: Corpus) -> Units:
    """A unit for each text, with all of its passages and with all texts of the same counts."""
    text = corpus.text_index
    starts = range(0, len(corpus), _CHUNK_ROWS)
    blocks: Any = (corpus.counts[first : first + _CHUNK_ROWS] for first in starts)
    hashes = text_hashes(blocks, corpus.vocabulary, text)
    is_short = np.bincount(text, np.diff(corpus.counts.indptr) >= _MIN_WORDS) == 0
    hashes[is_short] = np.flatnonzero(is_short)
    return Units(pd.factorize(hashes)[0][text])


def named_clusters(corpus: Corpus, name: Hashable, texts: Units) -> Units:
    codes, values = column_codes(corpus, name, "cluster")
    check_enough(len(values), f"{option('cluster', name)} has")
    return Units(cluster_codes(codes, texts), name, MIN_CLUSTERS)


def check_enough(number: int, subject: str) -> None:
    if number < MIN_CLUSTERS:
        raise ValueError(
            f"{subject} {counted(number, 'cluster')}, and an interval needs at least "
            f"{MIN_CLUSTERS}. Cluster by smaller units, or leave {option('cluster')} out."
        )


def cluster_codes(codes: np.ndarray, texts: Units) -> np.ndarray:
    """A text without a value is a cluster of its own, and a copy goes with its original."""
    of_text = np.empty(texts.codes.max() + 1, np.int64)
    of_text[texts.codes[texts.first_rows]] = codes[texts.first_rows]
    alone = codes.max() + 1 + np.arange(len(of_text))
    return np.where(of_text < 0, alone, of_text)[texts.codes]
