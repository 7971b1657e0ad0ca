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
import scipy.sparse as sp
from scipy.special import chdtri

from pyrotopics.analysis.estimates.periods import early_and_late
from pyrotopics.analysis.estimates.units import MIN_CLUSTERS, Units, cluster_codes, effective_number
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

# Of a term's variance, so much between a column's values makes them its units. Clustering matters
# long before a term is constant within them, as where some speakers change their party.
_MIN_BETWEEN = 0.3
_NEARLY_ALL = 0.8  # of a variance: the column all but determines what varies
_MAX_OVERLAP = 0.3  # of the texts of successive values. Presidents share one year in five
_MIN_RANK_CORRELATION = 0.98  # with the date, for a number that restates it
_MIN_LENGTH_CORRELATION = 0.5  # with the texts' lengths, for a count of something in them
# Of the main topic's variance, so much between values that recur makes them subject codes. Authors
# who write half of their texts on one subject reach about a quarter.
_MIN_PREDICTED = 0.5
_MAX_CODES = 2  # for each topic. More would be authors, each of whom keeps to one subject


class Evidence:
    """What the shares can say of any column.

    Attributes:
        residuals: the shares less their period's mean, for the topics that vary. Each topic's are
            scaled so that their sums over the texts have squares that add up to one.
        main_topic: that of each document.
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
        self.main_topic = shares.argmax(1)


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
    def is_unit(self) -> bool:
        """Whether it gives the units of a question that compares none of the metadata."""
        if not self._clusters_documents or self._restates_the_date or self._counts_the_text:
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
            is_measure = self._is_number and not self._clusters_documents
            if is_measure or self._counts_the_text or self._describes_the_text:
                return False
        return not (self._restates_the_date or self._follows_time)

    def is_unit_for(self, term: pd.Series) -> bool:
        """Whether it gives the units of a question that compares the values of this term.

        Values that follow one another may fill whole periods, and then cannot be seen to differ
        within any. They count all the same.
        """
        if not (self._clusters_documents or (self._has_enough_values and self._follows_time)):
            return False
        try:
            codes, values = pd.factorize(term)
        except (TypeError, NotImplementedError):  # lists
            return False
        if term.dtype.kind in "iuf" and term.name != self.name:
            between = self._part_between(term.to_numpy(float, na_value=np.nan))
        elif len(values) < np.count_nonzero(self.sizes):
            between = self._part_between_codes(codes)
        else:  # a term for each of its values leaves none to vary
            return False
        if between > _NEARLY_ALL:
            return True
        if between <= _MIN_BETWEEN or not self._clusters_documents:
            return False
        return not (self._restates_the_date or self._describes_the_text or self._counts_the_text)

    @property
    def _has_enough_values(self) -> bool:
        return bool(MIN_CLUSTERS <= np.count_nonzero(self.sizes) < self.sizes.sum())

    @cached_property
    def _clusters_documents(self) -> bool:
        """Whether the documents with one of its values clearly resemble each other."""
        if not self._has_enough_values:
            return False
        dof = effective_number(self.sizes) * max(self.evidence.residuals.shape[1] - 1, 1)
        by_chance = chdtri(dof, self.false_alarms) / dof
        return self.design_effect > max(_MIN_DESIGN_EFFECT, by_chance)

    def _part_between(self, values: np.ndarray) -> float:
        """The part of some numbers' variance that lies between its values, beyond chance."""
        is_known = np.isfinite(values) & (self.codes >= 0)
        centred = values[is_known] - values[is_known].sum() / max(is_known.sum(), 1)
        return _adjusted_r_squared(self.codes[is_known], sp.csr_matrix(centred[:, None]))

    def _part_between_codes(self, codes: np.ndarray) -> float:
        """The same for categories, which is Goodman and Kruskal's tau."""
        is_known = (codes >= 0) & (self.codes >= 0)
        indicators = sum_by(codes[is_known], max(codes.max() + 1, 1), np.ones(is_known.sum())).T
        return _adjusted_r_squared(self.codes[is_known], indicators)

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

    @cached_property
    def _describes_the_text(self) -> bool:
        """Whether it tells a text's main topic, as subject codes do.

        Nor can a column whose value changes within a text say who wrote it.
        """
        text = self.corpus.text_index
        of_text = np.zeros(text.max() + 1, self.codes.dtype)
        of_text[text] = self.codes
        if (of_text[text] != self.codes).any():
            return True
        main_topic = self.evidence.main_topic
        if effective_number(self.sizes) > _MAX_CODES * effective_number(np.bincount(main_topic)):
            return False
        predicted = self._part_between_codes(main_topic)
        return predicted > _NEARLY_ALL or (predicted > _MIN_PREDICTED and self._large_ones_recur)

    @cached_property
    def _counts_the_text(self) -> bool:
        lengths = self.corpus.lengths
        if self._is_number and self._rank_correlation(lengths) > _MIN_LENGTH_CORRELATION:
            return True
        return self._part_between(np.log1p(lengths)) > _NEARLY_ALL  # such as classes of length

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
        covered = np.sort(self.sizes)[-_MAX_SOURCES:].sum() / self.sizes.sum()
        return covered >= _MIN_COVERED and self._large_ones_recur

    @cached_property
    def _large_ones_recur(self) -> bool:
        period = self.corpus.period_index
        large = np.flatnonzero(self.sizes >= _LARGE_SOURCE * self.sizes.sum())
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


def _adjusted_r_squared(group: np.ndarray, values: sp.spmatrix) -> float:
    """Of a regression of all columns of `values` on the groups. It is zero if nothing varies."""
    sizes = np.bincount(group)
    dof = len(group) - np.count_nonzero(sizes)
    if dof < 1:
        return 0.0
    squares = values.power(2).sum()
    sums = sum_by(group, len(sizes)) @ values
    within = squares - (sums.power(2).sum(1).A1 / sizes.clip(min=1)).sum()
    total = squares - np.square(sums.sum(0).A1).sum() / len(group)
    return float(1 - within / dof / (total / (len(group) - 1))) if total > 1e-9 else 0.0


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
    nesting = [column for column in columns if any(map(column.is_unit_for, compared))]
    names = {column.name for column in nesting}
    others = [column for column in columns if column.name not in names and column.is_unit]
    for found in (nesting, others):
        found.sort(key=lambda column: -round(column.design_effect, 2))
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
