"""A fit's documents as a sample: all that its estimates have in common, computed once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from pyrotopics import ops
from pyrotopics.analysis.estimates import form
from pyrotopics.analysis.estimates.columns import Column, metadata_columns
from pyrotopics.analysis.estimates.rerun_variance import RerunVariance
from pyrotopics.analysis.estimates.shrinkage import Shrinkage
from pyrotopics.analysis.estimates.units import Units, distinct_texts
from pyrotopics.analysis.new_documents.fold_in import matched_concentration, shares_from_words
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.alignment import averaged_draws
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior

_MAX_DRAWS = 24  # of the periods' shares. They give a small part of the variance to within 30%
# Draws of each document's shares. Their noise averages out over the documents, so a large sample
# needs fewer: 4 add under 5% to the variance of a correlation in abstracts.
_SHARE_DRAWS = 10
_SHARE_DRAWS_OF_MANY = 4
_MANY_DOCUMENTS = 10_000


@dataclass(frozen=True)
class Sample:
    """The documents of a fit.

    Attributes:
        posterior: with the topics as the user sees them.
        fitted: the same before any were combined.
        topic_map: the topic that each fitted one is a part of, if any were combined.
    """

    corpus: Corpus
    posterior: Posterior
    fitted: Posterior
    provenance: Provenance
    topic_map: np.ndarray | None
    labels: np.ndarray
    _last_draws: dict[bytes, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def num_topics(self) -> int:
        return len(self.labels)

    def combined(self, shares: np.ndarray) -> np.ndarray:
        """From shares of the fitted topics to those of the topics that the user sees."""
        if self.topic_map is None:
            return shares
        return shares @ np.eye(self.num_topics, dtype=np.float32)[self.topic_map]

    @cached_property
    def shrinkage(self) -> Shrinkage:
        return Shrinkage(self.fitted, self.corpus, self.provenance)

    @cached_property
    def shares(self) -> np.ndarray:
        """The documents' shares without their pull toward the prior, (documents, K)."""
        return self.combined(self.shrinkage.undone())

    @cached_property
    def from_words(self) -> Self:
        """The sample with the shares that words alone give, where the fit also saw citations."""
        if not self.fitted.uses_citations:
            return self
        shares, uncertainty = shares_from_words(self.fitted, self.corpus)
        fitted = replace(self.fitted, shares=shares, uncertainty=uncertainty)
        shown = replace(self.posterior, shares=self.combined(shares), uncertainty=uncertainty)
        return replace(self, fitted=fitted, posterior=shown)

    def measuring(self, values: np.ndarray, labels: Any) -> Self:
        """The same documents with values (documents, m) that are certain, in place of shares."""
        sample = replace(self, labels=np.array(labels, object))
        vars(sample).update(
            shares=values.astype(np.float32),
            texts=self.texts,
            columns=self.columns,
            reruns=None,
            period_ratios=[],
            is_even=np.zeros(len(labels), bool),
            has_distinctive_words=np.zeros(len(labels), bool),
        )
        return sample

    @cached_property
    def topics(self) -> np.ndarray:
        return pooled_topics(self.posterior, self.corpus)

    @cached_property
    def topics_in_use(self) -> np.ndarray:
        """All but those that `extend` left empty."""
        return self.posterior.shares.max(0) > 0

    @cached_property
    def texts(self) -> Units:
        return distinct_texts(self.corpus)

    @cached_property
    def columns(self) -> list[Column]:
        return metadata_columns(self.corpus, self.fitted.shares, self.texts)

    @cached_property
    def reruns(self) -> RerunVariance | None:
        return RerunVariance(self.posterior, self.topics) if self.posterior.reruns else None

    @cached_property
    def is_even(self) -> np.ndarray:
        """Whether each topic is spread too evenly over the texts of a period to be a subject."""
        return form.evenly_spread(self.posterior.shares, self.corpus.period_index)

    @cached_property
    def has_distinctive_words(self) -> np.ndarray:
        return self._distinctive_words.getnnz(0) > 0

    @cached_property
    def distinctive_rates(self) -> sp.csr_matrix:
        """The part of each document that is each topic's distinctive words, (documents, K)."""
        return form.word_rates(self.corpus, self._distinctive_words)

    @cached_property
    def _distinctive_words(self) -> sp.csr_matrix:
        return form.distinctive_words(self.topics, self.posterior.shares.mean(0))

    def share_draws(self, rows: np.ndarray) -> np.ndarray:
        """Draws of these documents' shares, with independent topics a priori: (draws, rows, K).

        The last ones are kept, since a report asks for the same documents twice.
        """
        if (key := rows.tobytes()) not in self._last_draws:
            self._last_draws.clear()
            self._last_draws[key] = self.combined(self._draw_shares(rows))
        return self._last_draws[key]

    def _draw_shares(self, rows: np.ndarray) -> np.ndarray:
        fitted = self.fitted
        rng = np.random.default_rng(0)
        period = self.corpus.period_index[rows]
        alpha = self._concentration[period]
        num_draws = _SHARE_DRAWS if len(rows) < _MANY_DOCUMENTS else _SHARE_DRAWS_OF_MANY
        draws = np.empty((num_draws, *alpha.shape), np.float32)
        device = ops.device_for(fitted.device, np.diff(self.corpus.counts.indptr)[rows].sum())
        version = period.clip(max=len(fitted.topics) - 1)
        with ops.computing_on(device):
            for number in np.unique(version):
                places = np.flatnonzero(version == number)
                counts = ops.SparseCounts.of(self.corpus.counts[rows[places]], device)
                arrays = fitted.topics[number].T, alpha[places], fitted.shares[rows[places]]
                table, prior, start = (ops.as_tensor(array, device) for array in arrays)
                drawn = ops.draw_shares(counts, table, prior, start, num_draws, rng)
                draws[:, places] = ops.to_numpy(drawn)
        return draws

    @cached_property
    def _concentration(self) -> np.ndarray:
        return matched_concentration(self.fitted, self.corpus) * self.fitted.shares.any(0)

    @cached_property
    def period_ratios(self) -> np.ndarray:
        """Draws of each period's shares over their mean, (draws, periods, K).

        A part of their spread is doubt about single documents. That is taken out, as it is in the
        sampling variance already. It is a small part of the spread of a topic's overall level, so
        that level and the periods' departures from it are scaled apart.
        """
        draws = averaged_draws(self.posterior, "share").astype(float)
        mean = draws.mean(0)
        errors = np.divide(draws - mean, mean, out=np.zeros_like(draws), where=mean > 1e-12)
        period = self.corpus.period_index
        shares = self.posterior.shares
        sizes = np.bincount(period, minlength=len(mean))

        uncertainty = (self.posterior.uncertainty * self.shrinkage.factor).astype(np.float32)
        by_period = sum_by(period, len(sizes), uncertainty)
        of_documents = by_period @ shares - by_period @ np.square(shares)
        of_documents = of_documents / (sizes[:, None] * mean).clip(min=1e-12) ** 2
        # A period that all but lacks a topic has huge relative errors, and no say in its level.
        parts = sizes[:, None] * mean / (sizes @ mean).clip(min=1e-30)
        level = (errors * parts).sum(1, keepdims=True)
        departures = _less_variance(errors - level, of_documents)
        level = _less_variance(level, (parts**2 * of_documents).sum(0))
        kept = np.linspace(0, len(errors) - 1, min(len(errors), _MAX_DRAWS)).astype(int)
        return 1 + (level + departures)[kept]


def _less_variance(draws: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Centred draws, scaled down so that they have so much less variance, or none."""
    return draws * np.sqrt((1 - variance / draws.var(0).clip(min=1e-30)).clip(min=0))
