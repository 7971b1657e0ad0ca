"""Which topics draw on which.

Over all links from a document i to a document j, `share[k, l]` is the mean of `theta[j, l]`,
weighted by `theta[i, k]`. `chance` is the same with the mean shares of j's period for `theta[j]`.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import OTHER_TOPICS, Variance, satterthwaite
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.pairs import (
    PairsOverTime,
    PairStatistic,
    pairs_table,
    products_by_span,
)
from pyrotopics.analysis.estimates.statistic import take
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.analysis.estimates.variances import sandwich
from pyrotopics.analysis.lineage.links import Links
from pyrotopics.analysis.new_documents.fold_in import sample_by_period
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.posterior.pooling import topic_tokens

_MIN_WEIGHT = 3  # links from a topic, for its flows to be estimated
_MAX_LINKS = 500_000  # past which the citing documents are sampled
# A period's mean shares come from as many documents as it could have links, or at least so many.
_MIN_FOR_A_MEAN = 1000
# Links between documents of the two topics, for an edge, so that a reader can look at some.
_MIN_LINKS = {"pooled": 5, "periods": 3}


class Flows(PairStatistic):
    """The excess of `share` over `chance`, with a row for each citing topic.

    Attributes:
        citing, cited: the places among `rows` of each link's ends.
    """

    def __init__(self, links: Links, over: PairsOverTime) -> None:
        estimator = over.estimator
        period = estimator.corpus.period_index
        self.over = over
        pairs = links.pairs[
            (over.span[links.pairs[:, 0]] >= 0) & (estimator.weights[links.pairs[:, 1]] > 0)
        ]
        if len(pairs) > _MAX_LINKS:
            asked = np.flatnonzero(over.span >= 0)
            asked = estimator.sampled(asked, max(len(asked) * _MAX_LINKS // len(pairs), 1))
            pairs = pairs[np.isin(pairs[:, 0], asked, kind="table")]
        eligible = estimator.counted(links.rows)
        for_means = eligible[sample_by_period(period[eligible], max(len(pairs), _MIN_FOR_A_MEAN))]
        self.rows = np.union1d(for_means, pairs)
        self.shares = take(links.shares, np.searchsorted(links.rows, self.rows))
        self.members = over.members(self.rows)
        self.period = period[self.rows]

        weight = estimator.weights[self.rows].astype(np.float32)
        self.citing, self.cited = np.searchsorted(self.rows, pairs.T)
        self.link_weight = weight[self.citing] * weight[self.cited]
        self.link_weight /= self.link_weight.sum() / max(len(pairs), 1) or 1
        self.matrix = sp.csr_matrix(
            (self.link_weight, (self.citing, self.cited)), 2 * self.rows.shape
        )
        self._linked = self.matrix @ np.ones((len(self.rows), 1), np.float32)
        weight *= np.isin(self.rows, for_means)
        self.mean_weight = (weight / np.bincount(self.period, weight)[self.period]).astype(
            np.float32
        )
        self._period_means = sum_by(self.period, self.period.max() + 1, self.mean_weight)

        totals = products_by_span(self.shares, self._linked, self.members)[..., 0]
        self.sizes = np.where(totals >= _MIN_WEIGHT, totals, 0)
        self.weights = over.weights(self.sizes)

    def excess(self, shares: np.ndarray) -> np.ndarray:
        return self.of_cited(shares, shares - self.of_periods(shares))

    def of_cited(self, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The mean of the cited documents' `values` for each citing topic, (spans, K, K)."""
        sums = products_by_span(shares, self.matrix @ values, self.members)
        return sums / products_by_span(shares, self._linked, self.members).clip(min=1)

    def of_periods(self, shares: np.ndarray) -> np.ndarray:
        """The mean shares of each document's period."""
        return (self._period_means @ shares)[self.period]

    def sampling_variance(self, units: Units) -> Variance:
        centred = self.shares - self.of_periods(self.shares)
        excess = self.of_cited(self.shares, centred).astype(np.float32)
        parts = [self._two_way(units, spans, centred, excess) for spans in self.over.tables]
        variance, dof = np.concatenate(parts, axis=1)
        return variance, dof

    def _two_way(
        self, units: Units, spans: np.ndarray, centred: np.ndarray, excess: np.ndarray
    ) -> np.ndarray:
        """Both ends of a link are sampled, so the variance sums over both (Cameron et al., 2011).

        A document also moves its period's mean, which matters only if all periods cite it.
        """
        span = self.over.span[self.rows[self.citing]]
        is_inside = np.isin(span, spans)
        span = span[is_inside]
        citing = self.citing[is_inside]
        cited = self.cited[is_inside]
        in_means = np.flatnonzero(self.mean_weight)
        if self.over.of == "periods":
            in_means = in_means[:0]
        by_citing = units.summer(self.rows[citing])
        by_cited = units.summer(self.rows[np.append(cited, in_means)])
        of_cited = centred[cited]
        on_means = self.mean_weight[in_means, None] * centred[in_means]
        result = np.full((2, *excess.shape[1:]), np.nan)
        for topic in np.flatnonzero(self.weights[spans].any(0)):
            of_spans = self.weights[:, topic] / self.sizes[:, topic].clip(min=1)
            weight = of_spans.astype(np.float32)[span] * self.link_weight[is_inside]
            weight *= self.shares[citing, topic]
            scores = weight[:, None] * (of_cited - excess[span, topic])
            to_periods = np.bincount(self.period[cited], weight, self.period.max() + 1)
            through_means = -to_periods.astype(np.float32)[self.period[in_means], None] * on_means
            first = sandwich(by_citing(scores), units)
            second = sandwich(by_cited(np.vstack([scores, through_means])), units)
            in_both = np.min([np.einsum("lk,lk->k", scores, scores), first[0], second[0]], axis=0)
            result[:, topic] = first[0] + second[0] - in_both, satterthwaite(first, second)
        return result


def flows_table(estimator: Estimator, links: Links, start: Any, end: Any, of: str) -> pd.DataFrame:
    over = PairsOverTime(estimator, start, end, of)
    flows = Flows(links, over)
    share = flows.of_cited(flows.shares, flows.shares).clip(0, 1)
    chance = flows.of_cited(flows.shares, flows.of_periods(flows.shares)).clip(0, 1)
    levels = {"share": share, "chance": chance, "excess": share - chance}
    table = pairs_table(over, [flows.shown(levels, "source", np.ones(share.shape[1:], bool))])
    span = over.span[links.pairs[:, 0]]
    row = np.ravel_multi_index((span[span >= 0], *links.topics[span >= 0].T), share.shape)
    table["num_citations"] = np.bincount(row % len(table), minlength=len(table))
    table["links"] = links.kind
    table["attention"] = _attention(estimator, over)
    if links.note:
        estimator.notes.append(links.note)
    if of == "periods":
        return _with_edges(table, flows_table(estimator, links, start, end, "pooled"))
    if of == "pooled":
        table["is_edge"] = _is_edge(table, table["verdict"] == "higher", of)
    return table


def _with_edges(table: pd.DataFrame, pooled: pd.DataFrame) -> pd.DataFrame:
    """An edge of the pooled periods is one in each period in which its interval is above zero."""
    pooled = pooled.iloc[table.index % len(pooled)].reset_index(drop=True)
    is_clear = (table["verdict"] == "higher") | (pooled["is_edge"] & (table["lower"] > 0))
    is_edge = _is_edge(table, is_clear, "periods")
    is_robust = is_edge & (table["robust"] | (pooled["robust"] & (table["rerun_lower"] > 0)))
    reasons = table["why_not_robust"].fillna(pooled["why_not_robust"]).fillna(OTHER_TOPICS)
    reasons = reasons.where(is_edge & ~is_robust)
    return table.assign(is_edge=is_edge, edge_robust=is_robust, edge_why_not_robust=reasons)


def _is_edge(table: pd.DataFrame, is_clear: pd.Series, of: str) -> pd.Series:
    return is_clear & (table["num_citations"] >= _MIN_LINKS[of])


def _attention(estimator: Estimator, over: PairsOverTime) -> np.ndarray | float:
    """The model's own attention on each source topic, with its earlier periods summed."""
    posterior = estimator.sample.posterior
    if (attention := posterior.attention) is None:
        return np.nan
    weights = attention.weights.sum(2)[over.periods]
    if over.of == "periods":
        return np.where(weights.any(-1, keepdims=True), weights, np.nan).ravel()
    sums = np.einsum("tk,tkl->kl", topic_tokens(posterior, estimator.corpus)[over.periods], weights)
    return (sums / np.where(sums.any(1), sums.sum(1), np.nan)[:, None]).ravel()


def junctions_table(estimator: Estimator, links: Links, shared: str) -> pd.DataFrame:
    """The edges that have their period and their `shared` end in common with another."""
    options = estimator.prob, estimator.cluster, hash(estimator.weights.tobytes())
    if options not in links.edges:
        links.edges[options] = flows_table(estimator, links, None, None, "periods").query("is_edge")
    elif links.note:
        estimator.notes.append(links.note)
    edges = links.edges[options]
    edges = edges[edges.duplicated(["period", shared], keep=False)]
    edges = edges.assign(
        lift=edges["share"] / edges["chance"],
        robust=edges["edge_robust"],
        why_not_robust=edges["edge_why_not_robust"],
    )
    period = pd.Index(estimator.corpus.timeline.labels).get_indexer(edges["period"])
    order = np.lexsort((-edges["excess"], ~edges["robust"], edges[shared], period))
    columns = ["period", "topic", "source_topic", "attention", "lift", "num_citations", "label"]
    columns += ["source_label", "excess", "lower", "upper", "rerun_lower", "rerun_upper", "robust"]
    return edges.iloc[order][[*columns, "why_not_robust", "links", "cluster"]].reset_index(
        drop=True
    )
