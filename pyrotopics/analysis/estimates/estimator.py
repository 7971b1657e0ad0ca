"""One way from a statistic of the documents' shares to its estimate, and to whether it is robust.

A claim is robust if it holds under other topics, and under each of the `READINGS` of the same data.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from pyrotopics.analysis.estimates.columns import units_for
from pyrotopics.analysis.estimates.estimate import Estimate, satterthwaite
from pyrotopics.analysis.estimates.groups import group_rows
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.estimates.statistic import LinearStatistic, Statistic
from pyrotopics.analysis.estimates.units import Units, named_clusters
from pyrotopics.analysis.estimates.weights import document_weights
from pyrotopics.checks import check_positive
from pyrotopics.messages import counted

FORM = "change of form"
PARTIAL = "partial period"
WORDS = "distinctive words"

# An evenly spread topic takes more from general topics than from narrow ones, so scaling the
# others alike leaves an error. In texts with recognition errors it was up to the size of the
# correction itself, which is thus two standard errors.
_CORRECTION_ERROR = 0.5


def _without_even_topics(sample: Sample, statistic: Statistic, main: Estimate) -> Estimate | None:
    """A footer or recognition errors make a topic of their own, which dilutes all others."""
    if not sample.is_even.any():
        return None
    value = statistic.value_without(sample.is_even, sample.topics)
    error = _CORRECTION_ERROR * (value - main.value)
    return Estimate(value, main.variance + error**2, main.dof)


def _without_partial_periods(
    sample: Sample, statistic: Statistic, main: Estimate
) -> Estimate | None:
    """A part of a period may be one season, or one conference."""
    is_whole = ~np.array(sample.corpus.timeline.partial)
    if is_whole.all() or (value := statistic.value_in(is_whole)) is None:
        return None
    return Estimate(value, main.variance, main.dof)


def _by_distinctive_words(sample: Sample, statistic: Statistic, main: Estimate) -> Estimate | None:
    """Texts that no topic fits are spread over the topics all the same, by their general words.

    A few words say less than all do, so only the direction has to agree.
    """
    if not isinstance(statistic, LinearStatistic) or not sample.has_distinctive_words.any():
        return None
    rates = sample.distinctive_rates
    if len(statistic.rows) < rates.shape[0]:
        rates = rates[statistic.rows]
    value = statistic.value((statistic.summing.tocsr() @ rates).toarray(), sample.topics)
    return Estimate(np.where(sample.has_distinctive_words, value, np.nan), np.zeros(value.shape))


READINGS: dict[str, Callable[[Sample, Statistic, Estimate], Estimate | None]] = {
    FORM: _without_even_topics,
    PARTIAL: _without_partial_periods,
    WORDS: _by_distinctive_words,
}


class Estimator:
    """Estimates the statistics of one call, and keeps what the user should be told of them.

    Args:
        prob: the probability of the intervals.
        cluster: a metadata column, None to choose one, or False for independent texts.
        weight: "documents", "tokens", or sampling weights as a metadata column or as numbers.

    Attributes:
        weights: the weight of each document. One of zero leaves it out.
        units: what is taken as independent. An estimate uses the first that is enough for it.
        texts: the units if there is no cluster.
        notes: what was left out, or has no interval.
    """

    def __init__(
        self, sample: Sample, prob: float = 0.9, cluster: Hashable = None, weight: Any = "documents"
    ) -> None:
        check_positive("prob", prob, below=1)
        self.sample = sample
        self.corpus = sample.corpus
        self.prob = prob
        self.cluster = cluster
        self.weight = weight
        self.notes: list[str] = []
        self.weights = document_weights(self.corpus, weight, self.notes)
        self.texts = Units(self.corpus.text_index) if cluster is False else sample.texts
        self.units = [self.texts]
        if cluster is None:
            self.compare()
        elif cluster is not False:
            self.units = [named_clusters(self.corpus, cluster, self.texts)]
            if missing := int(self.corpus.metadata[cluster].isna().sum()):
                documents = counted(missing, "document")
                self.notes.append(
                    f"{cluster!r} is missing for {documents}, which count as independent."
                )

    @property
    def named_cluster(self) -> Hashable:
        """The column that the user named as the cluster, if any."""
        return self.units[-1].name

    def compare(self, *names: Hashable) -> None:
        """Choose the units for a question that compares the values of these metadata columns."""
        if self.cluster is None:
            compared = [self.corpus.metadata[name] for name in names]
            columns = [c for c in self.sample.columns if not self.is_weight(c.name)]
            self.units = [*units_for(columns, compared), self.texts]

    def is_weight(self, name: Hashable) -> bool:
        return isinstance(self.weight, Hashable) and name == self.weight

    def groups(self, by: Hashable) -> dict[Hashable, np.ndarray]:
        """The documents of each value of the column `by`, which the question then compares."""
        groups = group_rows(self.corpus, by)
        if by is not None:
            self.compare(by)
        return {name: self.counted(rows) for name, rows in groups.items()}

    def counted(self, rows: np.ndarray) -> np.ndarray:
        """Those of these documents that have a weight."""
        return rows[self.weights[rows] > 0]

    def sampled(self, rows: np.ndarray, most: int) -> np.ndarray:
        """These documents, or a random `most` of them, which a note then tells of."""
        if len(rows) <= most:
            return rows
        self.notes.append(f"This is estimated from a random {most:,} of {len(rows):,} documents.")
        return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))

    def estimate(self, statistic: Statistic, readings: Iterable[str] = READINGS) -> Estimate:
        """Its value, with its variances and its values under these other readings."""
        sample = self.sample
        value = statistic.value(statistic.sums, sample.topics)
        estimate = self._with_sampling_variance(statistic, value)
        if isinstance(statistic, LinearStatistic):
            estimate = self._with_posterior_variance(statistic, estimate)
        if sample.reruns is not None:
            variance, dof = sample.reruns.variance(statistic, value)
            estimate = replace(estimate, rerun_variance=variance, rerun_dof=dof)
        others = {name: READINGS[name](sample, statistic, estimate) for name in readings}
        return replace(estimate, readings={name: e for name, e in others.items() if e is not None})

    def _with_sampling_variance(self, statistic: Statistic, value: np.ndarray) -> Estimate:
        """Each entry takes the first of the units that are enough for it."""
        variance = np.full(value.shape, np.nan)
        dof = np.full(value.shape, np.inf)
        cluster = np.full(value.shape, None)
        is_open = np.ones(value.shape, bool)
        for units in self.units:
            new_variance, new_dof = statistic.sampling_variance(units)
            np.copyto(variance, new_variance, where=is_open)
            np.copyto(dof, new_dof, where=is_open)
            cluster[is_open] = units.name
            is_open = np.isnan(variance) & np.isfinite(value)
            if not is_open.any():
                break
        variance[np.isnan(value)] = np.nan
        return Estimate(value, variance, dof, cluster=cluster)

    def _with_posterior_variance(self, statistic: LinearStatistic, estimate: Estimate) -> Estimate:
        """The posterior's doubt about a period's shares moves all of its documents together."""
        sample = self.sample
        added = np.zeros(estimate.value.shape)
        for ratio in sample.period_ratios:
            drawn = statistic.value(statistic.sums * ratio[statistic.sum_period], sample.topics)
            added += (drawn - estimate.value) ** 2 / len(sample.period_ratios)
        dof = satterthwaite((estimate.variance, estimate.dof), (added, np.inf))
        return replace(estimate, variance=estimate.variance + added, dof=dof)
