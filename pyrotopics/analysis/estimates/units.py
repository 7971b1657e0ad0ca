"""What counts as independent: texts with their passages and copies, or clusters of them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import chdtri

from pyrotopics.analysis.estimates.groups import categories, column_codes, is_only_time
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.building.copies import text_hashes
from pyrotopics.corpus.matrices import group_means, sum_by
from pyrotopics.messages import counted, option

MIN_CLUSTERS = 5

_MIN_WORDS = 3  # in a copy, as texts with fewer different words are often equal by chance
_MIN_VALUES = 10  # of a column that is chosen
_FEW, _MAX_PART = 5, 0.45  # so many large values with more than this part are sources, and no units
_MIN_DESIGN_EFFECT = 1.15
_BY_CHANCE = 0.01  # that any column is chosen where none matters
_MAX_CHOSEN = 3


@dataclass(frozen=True)
class Units:
    """The number of each document's unit.

    Attributes:
        name: the metadata column whose values the units are, or None if they are texts.
        least: how many of them a group needs for an interval.
    """

    codes: np.ndarray
    name: Hashable = None
    least: int = 1

    @property
    def are_clusters(self) -> bool:
        return self.name is not None

    def of(self, rows: np.ndarray) -> np.ndarray:
        """The units of these documents, numbered without gaps."""
        return pd.factorize(self.codes[rows])[0]

    def sums(self, rows: np.ndarray) -> sp.csr_matrix:
        """The matrix that sums these documents into their units."""
        unit = self.of(rows)
        return sum_by(unit, unit.max(initial=0) + 1)


def distinct_texts(corpus: Corpus) -> Units:
    """A unit for each text, with all of its passages and with all texts of the same counts."""
    text = corpus.text_index
    hashes = text_hashes([corpus.counts], corpus.vocabulary, text)
    is_short = np.bincount(text, np.diff(corpus.counts.indptr) >= _MIN_WORDS) == 0
    hashes[is_short] = np.flatnonzero(is_short)
    return Units(pd.factorize(hashes)[0][text])


def named_clusters(corpus: Corpus, name: Hashable, texts: Units) -> Units:
    codes, values = column_codes(corpus, name, "cluster")
    check_enough(len(values), f"{option('cluster', name)} has")
    return Units(_of_whole_texts(codes, texts), name, MIN_CLUSTERS)


def check_enough(number: int, subject: str) -> None:
    if number < MIN_CLUSTERS:
        raise ValueError(
            f"{subject} {counted(number, 'cluster')}, and an interval needs at least "
            f"{MIN_CLUSTERS}. Cluster by smaller units, or leave {option('cluster')} out."
        )


def likely_clusters(corpus: Corpus, shares: np.ndarray, texts: Units) -> list[Units]:
    """The metadata columns within whose values documents clearly resemble each other, most first.

    A column's design effect is the variance of a mean over its clusters, divided by that over the
    texts. Resemblance that comes from the period does not count.
    """
    if not (candidates := list(_candidates(corpus, texts))):
        return []
    residuals = shares - group_means(corpus.period_index, shares)[corpus.period_index]
    residuals = residuals[:, residuals.any(0)].astype(np.float32)
    residuals /= np.linalg.norm(texts.sums(np.arange(len(corpus))) @ residuals, axis=0) + 1e-30
    found = {}
    for name, codes, effective in candidates:
        sums = sum_by(codes, codes.max() + 1) @ residuals
        effect = np.square(sums).sum() / max(residuals.shape[1], 1)
        if corpus.metadata[name].dtype.kind in "iuf":
            # Like values of a measure, such as age, resemble each other too. It names no units.
            size = corpus.metadata[name].nunique()
            effect -= max((sums[1:size] * sums[: size - 1]).sum() / max(residuals.shape[1], 1), 0)
        dof = effective * max(residuals.shape[1] - 1, 1)
        by_chance = chdtri(dof, _BY_CHANCE / len(candidates)) / dof
        if effect > max(_MIN_DESIGN_EFFECT, by_chance) and not is_only_time(corpus, name):
            found[name] = round(effect, 2), Units(codes, name, 2)
    ranked = sorted(found.values(), key=lambda pair: -pair[0])
    return [units for _, units in ranked[:_MAX_CHOSEN]]


def _candidates(corpus: Corpus, texts: Units) -> Iterator[tuple[Hashable, np.ndarray, float]]:
    """The columns that have many values, with their clusters and their effective number."""
    first = np.unique(texts.codes, return_index=True)[1]
    for name, codes in categories(corpus):
        sizes = np.bincount(codes[first] + 1)[1:].astype(float)
        sizes = np.sort(sizes[sizes > 0])[::-1]
        if not _MIN_VALUES <= len(sizes) < sizes.sum():
            continue
        if sizes[:_FEW].sum() <= _MAX_PART * sizes.sum() or sizes[0] <= 2 * sizes.mean():
            yield name, _of_whole_texts(codes, texts), sizes.sum() ** 2 / (sizes @ sizes)


def _of_whole_texts(codes: np.ndarray, texts: Units) -> np.ndarray:
    """A text without a value is a cluster of its own, and a copy goes with its original."""
    first = np.empty(texts.codes.max() + 1, np.int64)
    first[texts.codes[::-1]] = codes[::-1]
    return np.where(first < 0, codes.max() + 1 + np.arange(len(first)), first)[texts.codes]


def bell_mccaffrey(
    own: np.ndarray, lost: np.ndarray, cross: np.ndarray, estimate: np.ndarray
) -> np.ndarray:
    """The degrees of freedom of sums of clusters' squared scores (Bell and McCaffrey, 2002).

    If documents were independent, an estimate's scores would have covariance `diag(own) - S S'`.

    Args:
        own, lost: for each score, `own` and the diagonal of `S S'`.
        cross: for each estimate, the sum of the squares of `S' S`.
        estimate: the estimate that each score belongs to.
    """
    mean = np.bincount(estimate, own - lost, len(cross))
    spread = np.bincount(estimate, own * (own - 2 * lost), len(cross)) + cross
    return np.divide(mean**2, spread, out=np.ones(len(cross)), where=spread > 0).clip(min=1)
