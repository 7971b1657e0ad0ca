"""How a topic's words differ between two sets of documents.

A document's count of a word is divided among the topics in proportion to `theta[k] * phi[k, word]`.
A word's rate in a topic then rests on the word's real uses, in any model.
"""

from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics import ops
from pyrotopics.analysis.estimates.estimate import Variance
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.groups import two_groups
from pyrotopics.analysis.estimates.periods import (
    early_and_late,
    filled_periods,
    period_mask,
    window_labels,
)
from pyrotopics.analysis.estimates.statistic import Statistic, take
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.analysis.estimates.verdicts import (
    CHANGES,
    LEVELS,
    estimate_table,
    laid_out,
    withhold,
)
from pyrotopics.analysis.topics.word_uses import MIN_USES, Uses, moderated, strongest
from pyrotopics.posterior.pooling import topic_tokens

FEW_USES = "few uses"

_MIN_TOKENS = 20  # of a word in a topic; rarer ones only cost the others their power
# A robust word has so many times the tokens and the uses that a test needs. One that only just has
# them goes untested in another fit.
_ROBUST_MARGIN = 1.2
_MAX_DOCUMENTS = 100_000  # on each side, past which they are sampled
_MIN_SHARE = 1e-6  # a rerun's deviations can take a share below zero
# So few tokens add nothing to a variance: of a word in a document, and of a whole topic in one.
_NEGLIGIBLE_WORD = 0.01
_NEGLIGIBLE_TOPIC = 0.25
# Past so many cells times topics, the rates are computed for only some reruns. The intervals
# allow for that by their degrees of freedom.
_MAX_WORK = 100_000_000
_FEW_VALUES = 12
# A topic with less of its tokens than this in the first or the last third of the time was hardly
# there, and what it has is the prior's doing. The thirds of its own tokens are compared instead.
_MIN_PRESENCE = 0.03
_MIN_OWN_WINDOW = 0.1  # of its tokens, in each of those


@dataclass(frozen=True)
class Sides:
    """The documents that each topic has on the two sides of a comparison.

    Attributes:
        rows: the documents, in order.
        stratum: the period or the group of each.
        masks: whether a stratum is on a side for a topic, (2, strata, K).
    """

    rows: np.ndarray
    stratum: np.ndarray
    masks: np.ndarray


class SideTokens:
    """Divides the tokens on each side among the topics. The counts go to the device once."""

    def __init__(self, estimator: Estimator, sides: Sides) -> None:
        corpus = estimator.corpus
        self.weights = np.ones(len(sides.rows), np.float32)
        if not estimator.is_weight("tokens"):  # rates are by tokens already
            self.weights[:] = estimator.weights[sides.rows]
        self.num_cells = int(np.diff(corpus.counts.indptr)[sides.rows].sum())
        self.device = ops.device_for(estimator.sample.fitted.device, self.num_cells)
        masks, kind = np.unique(sides.masks.swapaxes(0, 1), axis=0, return_inverse=True)
        self.parts = []
        for number, mask in enumerate(masks):
            if len(places := np.flatnonzero(kind.ravel()[sides.stratum] == number)):
                counts = corpus.counts[sides.rows[places]].astype(np.float32)
                counts.data *= self.weights[places].repeat(np.diff(counts.indptr))
                self.parts.append((places, counts, ops.SparseCounts.of(counts, self.device), mask))

    def __call__(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """Each side's tokens by word and topic, (2, V, K)."""
        tokens = np.zeros((2, *topics.T.shape), np.float32)
        with ops.computing_on(self.device):
            table = ops.as_tensor(topics.T, self.device)
            for places, _, counts, mask in self.parts:
                own_shares = ops.as_tensor(shares[places], self.device).clamp_(min=_MIN_SHARE)
                found = ops.to_numpy(ops.word_tokens(counts, own_shares, table))
                for side in np.flatnonzero(mask.any(1)):
                    tokens[side] += found * mask[side]
        return tokens

    def ratios(self, shares: np.ndarray, topics: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Each part's `counts / (shares @ topics)`, and the tokens by document and topic."""
        ratios = []
        tokens = np.zeros(shares.shape, np.float32)
        with ops.computing_on(self.device):
            table = ops.as_tensor(topics.T, self.device)
            for places, matrix, counts, _ in self.parts:
                own_shares = ops.as_tensor(shares[places], self.device)
                expected = ops.products(counts, own_shares, table).clamp_(min=1e-30)
                divided = counts.with_counts(counts.count / expected)
                tokens[places] = ops.to_numpy(own_shares * ops.times(divided, table))
                parts = ops.to_numpy(divided.count), matrix.indices, matrix.indptr
                ratios.append(type(matrix)(parts, matrix.shape))
        return ratios, tokens


class WordRates(Statistic):
    """The rate on the second side less that on the first, for each tested topic and word, (1, m).

    Args:
        sides_in: gives the sides from only some periods, if they are sides in time.

    Attributes:
        topic, word: of each test.
        counted, rates: the word's tokens in the topic on each side, and their part of it, (2, m).
        num_uses: how many independent uses those tokens are worth.
    """

    _SIGNS = np.array([-1, 1])

    def __init__(
        self,
        estimator: Estimator,
        sides: Sides,
        sides_in: Callable[[np.ndarray], Sides] | None = None,
    ) -> None:
        self._estimator = estimator
        self._sample = estimator.sample.from_words
        self._sides_in = sides_in
        self._tokens = SideTokens(estimator, sides)
        self.rows = sides.rows
        self.shares = take(self._sample.posterior.shares, self.rows)
        if self._tokens.num_cells * self.shares.shape[1] > _MAX_WORK:
            self.max_values = _FEW_VALUES

        tokens = self._tokens(self.shares, self._sample.topics)
        self._uses = []
        columns = []
        for topic, (words, uses) in enumerate(self._by_topic(tokens.sum(0).T >= _MIN_TOKENS)):
            variance, number = uses.pooled(estimator.texts, self._SIGNS)
            is_tested = number >= MIN_USES
            self._uses.append((uses, is_tested))
            found = np.full(len(words), topic), words, variance, number
            columns.append([values[is_tested] for values in found])
        self.topic, self.word, self._least, self.num_uses = map(
            np.hstack, zip(*columns, strict=True)
        )
        self.counted = tokens[:, self.word, self.topic].astype(float)
        self.rates = self._rates(tokens)

    def value(self, sums: np.ndarray, topics: np.ndarray) -> np.ndarray:
        if sums is self.shares:  # as fitted
            return np.diff(self.rates, axis=0)
        return np.diff(self._rates(self._tokens(sums, topics)), axis=0)

    def value_in(self, is_kept: np.ndarray) -> np.ndarray | None:
        if self._sides_in is None:
            return None
        sides = self._sides_in(is_kept)
        shares = take(self._sample.posterior.shares, sides.rows)
        tokens = SideTokens(self._estimator, sides)(shares, self._sample.topics)
        return np.diff(self._rates(tokens), axis=0)

    def value_without(self, is_even: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """A rate within one topic does not depend on how large another is."""
        return np.diff(self.rates, axis=0) * ~is_even[self.topic]

    def sampling_variance(self, units: Units) -> Variance:
        """The larger of the sandwich and the permutation variance, as a side may lack the word."""
        variances, dofs = [], []
        for uses, is_tested in self._uses:
            variance, dof = uses.variance(units, self._SIGNS)
            variances.append(variance[is_tested])
            dofs.append(dof)
        variance, dof = np.concatenate(variances), np.array(dofs)[self.topic]
        if units.are_clusters:
            variance, dof = moderated(variance, dof, self._least)
        return np.maximum(variance, self._least)[None], dof

    def _rates(self, tokens: np.ndarray) -> np.ndarray:
        totals = tokens.sum(1, dtype=float).clip(min=1e-9)
        return tokens[:, self.word, self.topic] / totals[:, self.topic]

    def _by_topic(self, is_common: np.ndarray) -> Iterator[tuple[np.ndarray, Uses]]:
        """For each topic, its common words and the documents' tokens of them."""
        topics = self._sample.topics
        shares = self.shares.clip(min=_MIN_SHARE)
        blocks, totals = self._tokens.ratios(shares, topics)
        ratios = sp.vstack([*blocks, sp.csr_matrix((0, topics.shape[1]), dtype=np.float32)], "csr")
        places = np.concatenate([[], *(part[0] for part in self._tokens.parts)]).astype(int)
        side = np.full(shares.shape, -1, np.int8)
        for part_places, _, _, mask in self._tokens.parts:
            side[part_places] = np.where(mask.any(0), mask.argmax(0), -1)
        is_user = (side >= 0) & (totals > _NEGLIGIBLE_TOPIC * self._tokens.weights[:, None])
        is_user = np.ascontiguousarray(is_user[places].T)
        for topic, words in enumerate(map(np.flatnonzero, is_common)):
            users = places[is_user[topic]]
            counts = ratios[is_user[topic]][:, words]
            counts.data *= shares[users, topic].repeat(np.diff(counts.indptr))
            counts.data *= topics[topic, words][counts.indices]
            counts.data *= counts.data > _NEGLIGIBLE_WORD
            counts.eliminate_zeros()
            yield words, Uses(self.rows[users], side[users, topic], counts, totals[users, topic])


def word_changes_table(
    estimator: Estimator, topic: int | None, start: Any, end: Any, n: int | None
) -> pd.DataFrame:
    corpus = estimator.corpus
    period = corpus.period_index
    is_asked = period_mask(corpus, filled_periods(corpus, start, end, least=2))
    sizes = np.bincount(period[estimator.weights > 0], minlength=len(is_asked)) * is_asked
    tokens = topic_tokens(estimator.sample.posterior, corpus)

    def sides_in(is_kept: np.ndarray, estimator: Estimator) -> Sides:
        thirds = early_and_late(sizes * is_kept)
        masks = _windows(thirds, tokens * (sizes * is_kept > 0)[:, None])
        between = masks.max((0, 2)) & ~thirds.max(0)
        parts = [estimator.counted(np.flatnonzero(mask[period])) for mask in (*thirds, between)]
        rows = np.sort(np.concatenate([estimator.sampled(part, _MAX_DOCUMENTS) for part in parts]))
        return Sides(rows, period[rows], masks)

    sides = sides_in(is_asked, estimator)
    silent = copy(estimator)
    silent.notes = []
    found = WordRates(estimator, sides, lambda is_kept: sides_in(is_kept, silent))
    table = _table(estimator, found, ("before", "after", "change"), topic, n)
    early, late = sides.masks.swapaxes(1, 2)[:, table["topic"]]
    return table.assign(**window_labels(corpus, early=early, late=late))


def _windows(thirds: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Each topic's early and late periods, (2, periods, K), from its `tokens` (periods, K)."""
    parts = tokens / tokens.sum(0).clip(min=1e-30)
    middle = parts.cumsum(0) - parts / 2
    of_topics = np.array([middle < 1 / 3, middle > 2 / 3]) & (parts > _MIN_PRESENCE)
    is_absent = (thirds @ parts).min(0) < _MIN_PRESENCE
    has_own = is_absent & ((of_topics * parts).sum(1).min(0) >= _MIN_OWN_WINDOW)
    return np.where(has_own, of_topics, thirds[..., None])


def word_differences_table(
    estimator: Estimator, by: Hashable, first: Any, second: Any, topic: int | None, n: int | None
) -> pd.DataFrame:
    groups = two_groups(estimator.groups(by), by, first, second)
    first_rows, second_rows = (estimator.sampled(rows, _MAX_DOCUMENTS) for rows in groups)
    rows = np.union1d(first_rows, second_rows)
    masks = np.eye(2, dtype=bool)[..., None].repeat(estimator.sample.num_topics, 2)
    found = WordRates(estimator, Sides(rows, np.isin(rows, first_rows).astype(int), masks))
    table = _table(estimator, found, ("second", "first", "difference"), topic, n)
    for suffix in ("", "_count"):
        place = table.columns.get_loc(f"second{suffix}")
        table.insert(place, f"first{suffix}", table.pop(f"first{suffix}"))
    return table.rename(columns={"first": "first_rate", "second": "second_rate"})


def _table(
    estimator: Estimator,
    found: WordRates,
    names: tuple[str, str, str],
    topic: int | None,
    n: int | None,
) -> pd.DataFrame:
    """All topics are tested together, so a word's verdict is the same in every table.

    Args:
        names: of the columns of the two rates, and of their difference.
    """
    sample = estimator.sample
    estimate = estimator.estimate(found)[0]
    verdicts = CHANGES if names[2] == "change" else LEVELS
    table = estimate_table(estimate, names[2], estimator.prob, verdicts, are_many=True)
    room = np.minimum(found.counted.sum(0) / _MIN_TOKENS, found.num_uses / MIN_USES)
    withhold(table, room < _ROBUST_MARGIN, FEW_USES)
    keys = {"topic": found.topic, "word": np.array(estimator.corpus.vocabulary, object)[found.word]}
    keys |= dict(zip(names[:2], found.rates, strict=True))
    counts = {f"{name}_count": side for name, side in zip(names[:2], found.counted, strict=True)}
    table = laid_out(keys, table, **counts, label=sample.labels[found.topic])
    order = np.lexsort((estimate.with_reruns().p_values(), estimate.value < 0, found.topic))
    table = table.iloc[order[np.isfinite(estimate.variance[order])]]

    num_tested = np.bincount(table["topic"], minlength=sample.num_topics)
    if topic is not None:
        table = table[table["topic"] == topic]
    if table.empty:
        estimator.notes.append(
            f"No word of {'any topic' if topic is None else f'topic {topic}'} could be tested for "
            f"a {names[2]}, for lack of tokens or of texts on one side."
        )
    table = strongest(table, n, ["topic", "verdict"])
    table.attrs["num_tested"] = num_tested.tolist()
    return table
