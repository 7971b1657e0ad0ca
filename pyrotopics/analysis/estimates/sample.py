"""A fit's documents as a sample: all that its estimates have in common, computed once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pyrotopics import ops
from pyrotopics.analysis.estimates.rerun_variance import RerunVariance
from pyrotopics.analysis.estimates.shrinkage import Shrinkage
from pyrotopics.analysis.estimates.units import Units, distinct_texts, likely_clusters
from pyrotopics.analysis.new_documents.fold_in import matched_concentration, shares_from_words
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.alignment import averaged_draws
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior

_MAX_DRAWS = 24
_SHARE_DRAWS = 10
_MAX_KEPT_SHARES = 500_000  # documents times topics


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
        return self.combined(self.shrinkage.undone(self.fitted.shares))

    @cached_property
    def from_words(self) -> Self:
        """The sample with the shares that words alone give, where the fit also saw citations."""
        if not self.fitted.uses_citations:
            return self
        shares, uncertainty = shares_from_words(self.fitted, self.corpus)
        fitted = replace(self.fitted, shares=shares, uncertainty=uncertainty)
        shown = replace(self.posterior, shares=self.combined(shares), uncertainty=uncertainty)
        return replace(self, fitted=fitted, posterior=shown)

    @cached_property
    def topics(self) -> np.ndarray:
        return pooled_topics(self.posterior, self.corpus)

    @cached_property
    def texts(self) -> Units:
        return distinct_texts(self.corpus)

    @cached_property
    def clusters(self) -> list[Units]:
        return likely_clusters(self.corpus, self.fitted.shares, self.texts)

    @cached_property
    def reruns(self) -> RerunVariance | None:
        return RerunVariance(self.posterior, self.topics) if self.posterior.reruns else None

    @property
    def num_draws(self) -> int:
        return len(self._ratios)

    def draws(self, rows: np.ndarray, shares: np.ndarray) -> Iterator[np.ndarray]:
        """These documents' `shares`, moved by the doubt that the posterior has of all together."""
        period = self.corpus.period_index[rows]
        return (shares * ratio[period] for ratio in self._ratios)

    def share_draws(self, rows: np.ndarray) -> np.ndarray:
        """Draws of these documents' shares, with independent topics a priori: (draws, rows, K)."""
        is_all = np.array_equal(rows, np.arange(len(self.corpus)))
        is_kept = is_all and self.fitted.shares.size <= _MAX_KEPT_SHARES
        return self._all_share_draws if is_kept else self._draw_shares(rows)

    @cached_property
    def _all_share_draws(self) -> np.ndarray:
        return self._draw_shares(np.arange(len(self.corpus)))

    def _draw_shares(self, rows: np.ndarray) -> np.ndarray:
        fitted, corpus, rng = self.fitted, self.corpus, np.random.default_rng(0)
        period = corpus.period_index[rows]
        alpha = matched_concentration(fitted, corpus)[period] * fitted.shares.any(0)
        draws = np.empty((_SHARE_DRAWS, *alpha.shape), np.float32)
        version = period.clip(max=len(fitted.topics) - 1)
        for number in np.unique(version):
            own = version == number
            counts = ops.SparseCounts.of(corpus.counts[rows[own]])
            arrays = fitted.topics[number].T, alpha[own], fitted.shares[rows[own]]
            table, prior, start = (ops.as_tensor(array, ops.CPU) for array in arrays)
            draws[:, own] = ops.draw_shares(counts, table, prior, start, _SHARE_DRAWS, rng).numpy()
        return self.combined(draws)

    @cached_property
    def _ratios(self) -> np.ndarray:
        """Draws of each period's shares over their mean, (draws, periods, K).

        A part of their spread is doubt about single documents. That is taken out, as it is in the
        sampling variance already.
        """
        draws = averaged_draws(self.posterior, "share").astype(float)
        errors = draws / draws.mean(0).clip(min=1e-12) - (draws.mean(0) > 1e-12)
        period, shares = self.corpus.period_index, self.posterior.shares
        sizes = np.bincount(period, minlength=draws.shape[1])
        level = np.average(errors, 1, sizes)[:, None]
        noise = self.posterior.uncertainty * self.shrinkage.factor
        noise = sum_by(period, len(sizes), noise) @ (shares * (1 - shares))
        noise = noise / (sizes[:, None] * draws.mean(0)).clip(min=1e-12) ** 2
        common = (1 - noise / (errors - level).var(0).clip(min=1e-30)).clip(min=0)
        level_noise = (sizes / sizes.sum()) ** 2 @ noise
        of_level = (1 - level_noise / level.var(0).clip(min=1e-30)).clip(min=0)
        errors = level * np.sqrt(of_level) + (errors - level) * np.sqrt(common)
        kept = np.linspace(0, len(errors) - 1, min(len(errors), _MAX_DRAWS)).astype(int)
        return (1 + errors[kept]).astype(np.float32)
