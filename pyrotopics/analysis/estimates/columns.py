"""What a metadata column is to an estimate: its units, its sources, or neither.

Units, such as authors or countries, could have been others, so an interval must allow for them.
Sources, such as a few journals, are the corpus: a trend that comes from their mix stands, and the
fixed mix is given beside it. A measure, a restated date and a description of the text are neither.
"""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtri

from pyrotopics.analysis.estimates.periods import early_and_late
from pyrotopics.analysis.estimates.units import MIN_CLUSTERS, Units, cluster_codes
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import group_means, sum_by

_MIN_DESIGN_EFFECT = 1.15  # less would widen an interval by under 7%
_BY_CHANCE = 0.01  # that any column is chosen where none matters
_MAX_CHOSEN = 3  # columns that are tried in turn, where one has too few clusters for an estimate

# Without a term that is constant within it, a column gives units only if it has many values, of
# which a few do not hold nearly half of the texts. Those would be journals, and not authors.
_MIN_VALUES = 10
_FEW_LARGEST = 5
_MAX_PART_OF_LARGEST = 0.45

# Up to so many values that hold nine tenths of the texts are few enough to be sources. Each with a
# twentieth of the texts must then occur in three quarters of the periods.
_MAX_SOURCES = 25
_MIN_COVERED = 0.9
_LARGE_SOURCE = 0.05
_MIN_RECURRENCE = 0.75

_MIN_BETWEEN = 0.8  # of a term's variance, which allows for a few speakers who change their party
_MAX_OVERLAP = 0.3  # of the texts of successive values. Presidents share one year in five
_MIN_RANK_CORRELATION = 0.98  # with the date, for a number that restates it
_MIN_LENGTH_CORRELATION = 0.5  # with the texts' lengths, for a count of something in them
# How much of a typical topic one value holds, beyond its part of the documents. That was 0.29
# to 0.36 for a column of main topics, and at most 0.05 for venues and presidents.
_MIN_CONCENTRATION = 0.2


class Evidence:
    """What the shares can say of any column.

    Attributes:
        residuals: the shares less their period's mean, for the topics that vary. Each topic's are
            scaled so that their sums over the texts have squares that add up to one.
        totals: each of those topics' shares, summed and scaled alike.
    """

    def __init__(self, corpus: Corpus, shares: np.ndarray, texts: Units) -> None:
        self.corpus = corpus
        self.shares = shares
        self.texts = texts
        means = group_means(corpus.period_index, shares).astype(np.float32)
        residuals = shares - means[corpus.period_index]
        by_text = texts.summer(np.arange(len(corpus)))(residuals)
        lengths = np.sqrt(np.einsum("dk,dk->k", by_text, by_text))
        varies = lengths > 0
        self.residuals = residuals[:, varies] / lengths[varies]
        self.totals = shares.sum(0)[varies] / lengths[varies]


@dataclass(frozen=True)
class Column:
    """A metadata column whose values could be names.

    Attributes:
        codes: each document's value, or -1. Numbers are in their order.
        false_alarms: the chance that it seems to cluster the documents if it does not.
    """

    name: Hashable
    codes: np.ndarray
    corpus: Corpus
    evidence: Evidence
    false_alarms: float

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of texts with each value."""
        codes = self.codes[self.evidence.texts.first_rows]
        return np.bincount(codes[codes >= 0], minlength=self.codes.max() + 1).astype(float)

    @cached_property
    def units(self) -> Units:
        return Units(cluster_codes(self.codes, self.evidence.texts), self.name)

    @cached_property
    def design_effect(self) -> float:
        """The variance of a mean over its clusters, divided by that over the texts.

        Resemblance that comes from the period does not count. Nor does that of like numbers, as of
        two ages, since that comes from a measure.
        """
        num_topics = max(self._sums.shape[1], 1)
        effect = np.square(self._sums).sum() / num_topics
        if self._is_number:
            sums = self._sums[: len(self.sizes)]
            by_neighbours = (sums[1:] * sums[:-1]).sum()
            effect -= max(by_neighbours, _smooth_part(sums, self.sizes)) / num_topics
        return float(effect)

    @cached_property
    def clusters_documents(self) -> bool:
        """Whether its values are things within which documents clearly resemble each other."""
        if not MIN_CLUSTERS <= np.count_nonzero(self.sizes) < self.sizes.sum():
            return False
        effective_number = self.sizes.sum() ** 2 / np.square(self.sizes).sum()
        dof = effective_number * max(self.evidence.residuals.shape[1] - 1, 1)
        by_chance = chdtri(dof, self.false_alarms) / dof
        if self.design_effect <= max(_MIN_DESIGN_EFFECT, by_chance):
            return False
        return not (self._restates_the_date or self._counts_the_text)

    @cached_property
    def is_unit(self) -> bool:
        """Whether it gives the units of a question that compares none of the metadata."""
        if not self.clusters_documents:
            return False
        if self._follows_time:  # so the time, which is compared, is constant within it
            return True
        if not self._has_many_values or self._describes_the_text:
            return False
        return not (self._has_few_that_recur and self._changes_by_its_mix)

    @cached_property
    def is_source(self) -> bool:
        """Whether it makes sense to hold its mix fixed over time."""
        if np.count_nonzero(self.sizes) >= MIN_CLUSTERS:
            is_measure = self._is_number and not self.clusters_documents
            if is_measure or self._describes_the_text:
                return False
        return not (self._restates_the_date or self._follows_time)

    def nests(self, term: pd.Series) -> bool:
        """Whether a term is all but constant within its values, and not one of them for each."""
        try:
            codes, values = pd.factorize(term)
        except (TypeError, NotImplementedError):  # lists
            return False
        is_known = (codes >= 0) & (self.codes >= 0)
        group = self.codes[is_known]
        sizes = np.bincount(group).clip(min=1)
        if term.dtype.kind in "iuf" and term.name != self.name and len(values) > 2:
            centred = term.to_numpy(float, na_value=np.nan)[is_known]
            centred = centred - centred.sum() / max(len(centred), 1)
            between = (np.bincount(group, centred) ** 2 / sizes).sum()
            return bool(between > _MIN_BETWEEN * (centred @ centred))
        if len(values) >= np.count_nonzero(self.sizes) or not is_known.any():
            return False
        # Goodman and Kruskal's tau.
        table = sum_by(group, len(sizes)) @ sum_by(codes[is_known], len(values)).T
        within = len(group) - (table.power(2).sum(1).A1 / sizes).sum()
        total = len(group) - np.square(table.sum(0).A1).sum() / len(group)
        return bool(within < (1 - _MIN_BETWEEN) * total)

    @cached_property
    def _sums(self) -> np.ndarray:
        codes = self.units.codes
        return sum_by(codes, max(codes.max() + 1, len(self.sizes))) @ self.evidence.residuals

    @property
    def _is_number(self) -> bool:
        return self.corpus.metadata[self.name].dtype.kind in "iuf"

    @property
    def _has_many_values(self) -> bool:
        sizes = np.sort(self.sizes[self.sizes > 0])[::-1]
        is_spread = sizes[:_FEW_LARGEST].sum() <= _MAX_PART_OF_LARGEST * sizes.sum()
        are_alike = sizes[0] <= 2 * sizes.mean()
        return len(sizes) >= _MIN_VALUES and (is_spread or are_alike)

    @property
    def _describes_the_text(self) -> bool:
        """Whether most topics each have a value of their own, as with subject codes.

        Nor can a column whose value changes within a text say who wrote it.
        """
        text = self.corpus.text_index
        of_text = np.zeros(text.max() + 1, self.codes.dtype)
        of_text[text] = self.codes
        if (of_text[text] != self.codes).any():
            return True
        if not self._sums.size:
            return False
        return bool(np.median(self._sums.max(0) / self.evidence.totals) > _MIN_CONCENTRATION)

    @property
    def _counts_the_text(self) -> bool:
        if not self._is_number:
            return False
        return self._rank_correlation(self.corpus.lengths) > _MIN_LENGTH_CORRELATION

    @cached_property
    def _restates_the_date(self) -> bool:
        """As the quarter, the weekday or a volume's number do."""
        if self.corpus.dates is None:
            return False
        times = self.corpus.dates.timestamps
        if (
            self._is_number
            and self._rank_correlation(times.astype(np.int64)) > _MIN_RANK_CORRELATION
        ):
            return True
        times = times[self.codes >= 0]
        day = times.astype("datetime64[D]").astype(np.int64)
        month = times.astype("datetime64[M]").astype(np.int64)
        weeks = [(day + 3) // 7, (day + 4) // 7]  # from Monday, and from Sunday
        calendar = [times.astype(np.int64), day, *weeks, day % 7, month % 12]
        calendar += [month // size for size in (1, 3, 6, 12, 60, 120)]
        codes = pd.factorize(self.codes[self.codes >= 0])[0]  # by first appearance, as those are
        return any(np.array_equal(pd.factorize(unit)[0], codes) for unit in calendar)

    def _rank_correlation(self, values: np.ndarray) -> float:
        pairs = pd.DataFrame({"code": self.codes, "value": values})[self.codes >= 0]
        return abs(pairs.corr("spearman").fillna(0).iloc[0, 1])

    @cached_property
    def _follows_time(self) -> bool:
        """Whether its values follow one another, so that they cannot be told from time."""
        if self.corpus.dates is None:
            return False
        rows = self.evidence.texts.first_rows
        rows = rows[self.codes[rows] >= 0]
        times = pd.Series(self.corpus.dates.timestamps[rows].astype(np.int64))
        by_value = times.groupby(self.codes[rows])
        # A stray text, such as a former president's, does not lengthen a value's time.
        starts = np.sort(by_value.quantile(0.05, "lower"))
        ends = np.sort(by_value.quantile(0.95, "higher"))
        num_active = np.searchsorted(starts, times, "right") - np.searchsorted(ends, times)
        return bool(np.mean(num_active > 1) < _MAX_OVERLAP)

    @property
    def _has_few_that_recur(self) -> bool:
        parts = self.sizes / self.sizes.sum()
        if np.sort(parts)[-_MAX_SOURCES:].sum() < _MIN_COVERED:
            return False
        period = self.corpus.period_index
        large = np.flatnonzero(parts >= _LARGE_SOURCE)
        present = [np.unique(period[self.codes == value]) for value in large]
        # Each period weighs by its documents, since a thin one lacks some sources by chance.
        weights = np.bincount(period) / len(period)
        return all(weights[periods].sum() >= _MIN_RECURRENCE for periods in present)

    @property
    def _changes_by_its_mix(self) -> bool:
        """Whether its mix moves the shares from early to late more than its values' own courses."""
        period = self.corpus.period_index
        parts, means = [], []
        for window in early_and_late(np.bincount(period)):
            rows = np.flatnonzero(window[period] & (self.codes >= 0))
            sizes = np.bincount(self.codes[rows], minlength=len(self.sizes))
            sums = sum_by(self.codes[rows], len(sizes)) @ self.evidence.shares[rows]
            parts.append(sizes / max(len(rows), 1))
            means.append(sums / sizes.clip(min=1)[:, None])
        in_both = np.minimum(*parts)
        by_mix = (parts[1] - parts[0]) @ (means[0] + means[1]) / 2
        changes = means[1] - means[0]
        by_values = in_both[:, None] * (changes - in_both @ changes / max(in_both.sum(), 1e-30))
        return bool(np.square(by_mix).sum() > np.square(by_values).sum())


def _smooth_part(sums: np.ndarray, sizes: np.ndarray) -> float:
    """How much of the values' squared sums a cubic in their rank explains."""
    rank = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    curves = sizes[:, None] * np.polynomial.legendre.legvander(2 * rank - 1, 3)[:, 1:]
    basis = np.linalg.qr(curves)[0]
    return float(np.square(basis.T @ sums).sum())


def metadata_columns(corpus: Corpus, shares: np.ndarray, texts: Units) -> list[Column]:
    if not (found := list(_categories(corpus))):
        return []
    evidence = Evidence(corpus, shares, texts)
    return [Column(name, codes, corpus, evidence, _BY_CHANCE / len(found)) for name, codes in found]


def units_for(columns: list[Column], compared: list[pd.Series]) -> list[Units]:
    """The clusters for a question, with the largest design effect first.

    Those within which a compared term is constant come before all others, however unequal or few
    their values are.
    """
    columns = [column for column in columns if column.clusters_documents]
    columns.sort(key=lambda column: -round(column.design_effect, 2))
    nesting = [column for column in columns if any(map(column.nests, compared))]
    names = {column.name for column in nesting}
    others = [column for column in columns if column.name not in names and column.is_unit]
    return [column.units for column in (nesting + others)[:_MAX_CHOSEN]]


def _categories(corpus: Corpus) -> Iterator[tuple[Hashable, np.ndarray]]:
    """The columns with several values that are neither dates, fractions nor lists."""
    for name, column in corpus.metadata.items():
        kind = column.dtype.kind
        if kind in "Mm" or (kind == "f" and (column.dropna() % 1).any()):
            continue
        with suppress(TypeError, NotImplementedError):  # lists
            codes, values = pd.factorize(column, sort=kind in "iuf")
            if 0 < len(values) < len(corpus) and codes.min() < codes.max():
                yield name, codes
